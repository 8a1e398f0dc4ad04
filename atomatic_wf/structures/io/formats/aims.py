"""FHI-aims: geometry.in, and the output."""

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.structures.io.formats.common import Choices, content_lines, label_element
from atomatic_wf.structures.io.formats.through_ase import chosen_frame, frames_in, read_output

_KEPT = ("atom", "atom_frac", "lattice_vector", "initial_moment", "constrain_relaxation")
_HARMLESS = ("velocity", "initial_charge", "hessian", "trust_radius", "symmetry_")


def read_input(text: str, choices: Choices) -> Imported:
    """Read a geometry.in. Each line is checked here, as ASE passes over any that it does not know."""
    lines = []
    for line in content_lines(text, "#"):
        words = line.text.lower().split()
        if words[0] in ("atom", "atom_frac"):
            symbol = label_element(words[4]) if len(words) == 5 else None
            if not symbol:
                raise line.error("three coordinates and an element")
            words[1:] = [*map(repr, line.floats(3, "three coordinates", 1)), symbol]
        elif words[0] == "lattice_vector":
            words[1:] = map(repr, line.floats(3, "a lattice vector", 1))
        elif words[0] not in _KEPT and not words[0].startswith(_HARMLESS):
            raise line.error(f"one of {', '.join(_KEPT)}")
        if words[0] in _KEPT:
            lines.append(" ".join(words))
    keywords = [line.split()[0] for line in lines]
    if keywords.count("lattice_vector") != (3 if {"lattice_vector", "atom_frac"} & set(keywords) else 0):
        raise InputError("It needs three lattice_vector lines, or none and Cartesian atoms.")
    return chosen_frame(frames_in("\n".join(lines) + "\n", "aims"), choices)


def read_log(text: str, choices: Choices) -> Imported:
    """Read one geometry from the output of a run, by default the last."""
    return read_output(text, "aims-output", choices, "Have a nice day", "Spin polarized calculation")
