"""CASTEP's .cell, .castep and .geom files."""

import re

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.ase_atoms import DISORDER_ADVICE
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.structures.io.formats.common import Choices, shown
from atomatic_wf.structures.io.formats.through_ase import chosen_frame, frames_in, read_output, tidy

_LENGTH_UNITS = ("ANG", "BOHR", "A0", "NM", "CM", "M")
_GEOMETRY = ("LATTICE_CART", "LATTICE_ABC", "POSITIONS_FRAC", "POSITIONS_ABS")
_KEPT = (*_GEOMETRY, "SPECIES_MASS", "IONIC_CONSTRAINTS")


def read_cell(text: str, choices: Choices) -> Imported:
    """Read the lattice, positions, masses and constraints of a .cell file."""
    clean = "\n".join(tidy(text.upper(), "#!;"))
    blocks = re.findall(rf"%BLOCK +({'|'.join(_KEPT)})\n([^%]*)%ENDBLOCK", clean)
    names = [name for name, _ in blocks]
    if sorted(name[0] for name in names if name in _GEOMETRY) != ["L", "P"]:
        raise InputError("It needs one whole block for the lattice, and one for the positions.")
    if "MIXTURE" in clean:
        raise InputError(f"It is disordered: it has mixed sites. {DISORDER_ADVICE}")
    lines = []
    for name, body in blocks:
        rows = body.splitlines()
        if name in _GEOMETRY and rows and len(rows[0].split()) == 1 and rows[0] not in _LENGTH_UNITS:
            raise InputError(f"Its unit {shown(rows[0])} is none of {', '.join(_LENGTH_UNITS).lower()}.")
        rows = [
            re.sub(r"^(\d+ +)?([A-Z]{2})(?=[ :])", lambda at: (at[1] or "") + at[2].capitalize(), row)
            for row in rows
        ]
        lines += [f"%BLOCK {name}", *rows, f"%ENDBLOCK {name}"]
    # At a lower tolerance ASE would start CASTEP, to ask it for its keywords.
    frames = frames_in("\n".join(lines) + "\n", "castep-cell", calculator_args={"keyword_tolerance": 3})
    return chosen_frame(frames, choices)


def read_log(text: str, choices: Choices) -> Imported:
    """Read one geometry from a .castep file, by default the last."""
    if "Mixture" in text:
        raise InputError(f"It is disordered: it has mixed sites. {DISORDER_ADVICE}")
    if re.search(r"output +length unit +: (?!A\b)", text):
        raise InputError("Its lengths are not in Å. Give the run's .cell or .geom file.")
    text = re.sub(r"(?m) +$", "", text)
    return read_output(text, "castep-castep", choices, "Total time", "treating system as spin-polarized")


def read_geom(text: str, choices: Choices) -> Imported:
    """Read one frame of a .geom file, by default the last."""
    rows = [line for line in tidy(text) if "<--" in line]
    counts = [frame.count("<-- R") for frame in "\n".join(rows).split("<-- E")[1:]]
    if len(set(counts)) != 1 or sum(row.endswith("<-- F") for row in rows) != sum(counts):
        raise InputError("Its frames do not all hold the same atoms and forces. Is it cut off?")
    body = "\n".join(f"\n0\n{row}" if row.endswith("<-- E") else row for row in rows if "<-- c" not in row)
    return chosen_frame(frames_in(f"BEGIN header\n\nEND header\n{body}\n\n", "castep-geom"), choices)
