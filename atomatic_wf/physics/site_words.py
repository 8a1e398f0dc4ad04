"""Read which atoms are meant by words such as "top layer" or "nearest neighbour of Ni"."""

import re
from itertools import product
from typing import Annotated

import numpy as np
from ase.data import atomic_numbers
from pydantic import Field
from typing_extensions import TypeAliasType

from atomatic_wf.errors import InputError
from atomatic_wf.physics.slabs.given import laid_flat
from atomatic_wf.physics.slabs.parts import is_adsorbed, layer_numbers
from atomatic_wf.structures.core.edit import checked_sites
from atomatic_wf.structures.core.neighbours import nearest_pairs, reduced_vectors, wrapped_positions
from atomatic_wf.structures.core.shapes import periodic_dimensions
from atomatic_wf.structures.core.value import Structure

# Under a name of its own the list is hidden from documents, so that a list of phrases is a range.
_SiteNumbers = TypeAliasType("_SiteNumbers", list[int])
Sites = _SiteNumbers | Annotated[str, Field(max_length=200)]
SITES_HELP = "Numbers from 0, or words: `top layer`, `first Cu`, `nearest neighbour of Ni`"

_UNDERSTOOD = (
    "Give numbers such as [0, 5], or one of: all; Cu; first Cu; last Cu; one Cu; site 5; adsorbate; free; "
    "top layer; bottom 2 layers; middle layer; layer 2; one O in top layer; nearest neighbour of Ni; second "
    "neighbours of first Ni; nearest O neighbour of Ti. Join several with 'and'."
)
_SHELLS = {"nearest": 1, "first": 1, "next": 2, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "sixth": 6}
_COUNTS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_NEIGHBOURS = (
    rf"(?P<shell>{'|'.join(_SHELLS)})(?: nearest)?(?: (?P<element>[a-z]{{1,2}}))? "
    r"neighbou?r(?P<plural>s?) of (?P<centre>.+?)(?: in (?P<within>.+))?"
)
_SHELL_GAP = 1.04  # a distance that is this many times the last begins a new shell
_SURROUNDINGS_A = 5.0
_ALIKE = 0.03


def chosen_sites(structure: Structure, given: list[int] | str) -> list[int]:
    """Return the numbers of the atoms that are meant, rising, or raise InputError."""
    if not isinstance(given, str):
        return checked_sites(structure, given).tolist()
    words = [word for word in given.lower().replace("-", " ").split() if word not in ("the", "atom", "atoms")]
    is_chosen = np.zeros(len(structure), dtype=bool)
    for phrase in " ".join(words).split(" and "):
        is_chosen |= _meant_by(phrase, structure)
    return np.flatnonzero(is_chosen).tolist()


def _meant_by(phrase: str, structure: Structure) -> np.ndarray:
    """Tell for each atom whether one phrase means it."""
    neighbours = re.fullmatch(_NEIGHBOURS, phrase)
    if neighbours:
        return _neighbours(neighbours, structure)
    single = re.fullmatch(r"(first|last|one) (?:of |in )?(.+)", phrase)
    if single and not single[2].startswith("layer"):
        atoms = np.flatnonzero(_meant_by(single[2], structure))
        if single[1] == "one":
            _require_alike(phrase, structure, atoms, np.zeros(len(structure)))
        return np.asarray(np.arange(len(structure)) == atoms[-1 if single[1] == "last" else 0])

    is_meant = np.ones(len(structure), dtype=bool)
    for part in phrase.split(" in "):
        is_meant &= _group(part, structure)
    if not is_meant.any():
        raise InputError(f"No atom of {structure.composition} is meant by '{phrase}'.")
    return is_meant


def _group(phrase: str, structure: Structure) -> np.ndarray:
    name = phrase.removeprefix("all ")
    if name == "free" and structure.fixed is not None:
        return np.asarray(~structure.fixed.any(axis=1))
    if name in ("all", "free"):
        return np.ones(len(structure), dtype=bool)
    if name.capitalize() in atomic_numbers:
        return np.asarray(structure.numbers == atomic_numbers[name.capitalize()])
    if name in ("adsorbate", "adsorbates"):
        return is_adsorbed(_flat(structure, name))
    if re.fullmatch(r"site [0-9]+", name):
        return np.isin(np.arange(len(structure)), checked_sites(structure, [int(name.split()[1])]))
    return _layers(name, structure)


def _layers(phrase: str, structure: Structure) -> np.ndarray:
    outer = re.fullmatch(rf"(top|bottom) (?:layer|([1-9][0-9]*|{'|'.join(_COUNTS)}) layers?)", phrase)
    numbered = re.fullmatch(r"layer ([1-9][0-9]*)", phrase)
    if phrase == "middle layer":  # of an even number, the upper of the two
        layers = layer_numbers(_flat(structure, phrase))
        return np.asarray(layers == (layers.max() + 1) // 2)
    if outer:
        side, first, last = outer[1], 1, _COUNTS.get(outer[2]) or int(outer[2] or 1)
    elif numbered:
        side, first, last = "top", int(numbered[1]), int(numbered[1])
    else:
        raise InputError(f"The sites '{phrase[:60]}' are not understood. {_UNDERSTOOD}")
    layers = layer_numbers(_flat(structure, phrase))
    if last > layers.max() + 1:
        raise InputError(f"There is no '{phrase}': the slab has {layers.max() + 1} layers.")
    depths = layers.max() + 1 - layers if side == "top" else layers + 1
    return np.asarray((layers >= 0) & (first <= depths) & (depths <= last))


def _flat(structure: Structure, phrase: str) -> Structure:
    if periodic_dimensions(structure) != 2:
        raise InputError(f"Only a slab or a layer has '{phrase}', and {structure.composition} is neither.")
    return laid_flat(structure.replace(fixed=None))


def _neighbours(words: re.Match[str], structure: Structure) -> np.ndarray:
    """Return a whole shell around some atoms, or one atom of it if all of them are alike."""
    is_centre = _meant_by(words["centre"], structure)
    is_wanted = np.ones(len(structure), dtype=bool)
    for restriction in filter(None, [words["element"], words["within"]]):
        is_wanted &= _meant_by(restriction, structure)
    distances = _distances_to(structure, is_centre)
    nearest = distances.min(axis=1)

    ordered = np.sort(distances[is_wanted][distances[is_wanted] > 1e-6])
    ends = np.append(ordered[:-1][ordered[1:] > _SHELL_GAP * ordered[:-1]], ordered[-1:])
    limits, shell = [1e-6, *ends], _SHELLS[words["shell"]]
    if shell > len(ends):
        raise InputError(f"{structure.composition} has no '{words[0]}'. Make a larger supercell first.")
    atoms = np.flatnonzero(is_wanted & (nearest > limits[shell - 1]) & (nearest <= limits[shell]))
    if not len(atoms):
        raise InputError(
            f"The cell is too small for a '{words[0]}': through its boundary, that atom is a nearer one too. "
            "Make a larger supercell first."
        )
    if not words["plural"]:
        is_near = nearest <= limits[shell] + _SURROUNDINGS_A
        _require_alike(words[0], structure, atoms, nearest, is_near)
        atoms = atoms[:1]
    return np.isin(np.arange(len(structure)), atoms)


def _distances_to(structure: Structure, is_centre: np.ndarray) -> np.ndarray:
    """Return each atom's distances to the images of a single centre, or to the nearest of several."""
    from scipy.spatial import KDTree

    positions, basis = wrapped_positions(structure), reduced_vectors(structure.cell[structure.pbc])
    shifts = np.array(list(product((-1, 0, 1), repeat=len(basis)))) @ basis
    images = (positions[is_centre] + shifts[:, None]).reshape(-1, 3)
    count = len(images) if is_centre.sum() == 1 else 1
    return np.asarray(KDTree(images).query(positions, k=range(1, count + 1))[0])


def _require_alike(
    phrase: str, structure: Structure, atoms: np.ndarray, marks: np.ndarray, is_near: np.ndarray | None = None
) -> None:
    """Refuse to choose between atoms whose surroundings differ.

    `marks` tells further between the atoms around them, and only those that `is_near` are looked at.
    """
    near = np.arange(len(structure)) if is_near is None else np.flatnonzero(is_near)
    prints = _fingerprints(structure.take(near), marks[near])[np.searchsorted(near, atoms)]
    is_other = np.abs(prints - prints[0]).max(axis=1) > _ALIKE
    if is_other.any():
        one, other = atoms[0], atoms[is_other.argmax()]
        raise InputError(
            f"'{phrase}' could be site {one} ({structure.symbols[one]}) or site {other} "
            f"({structure.symbols[other]}), which are not equivalent. Name an element or a layer, as in "
            f"'nearest O neighbour of Ni in top layer', or give a number, as in [{one}]."
        )


def _fingerprints(structure: Structure, marks: np.ndarray) -> np.ndarray:
    """Return a row for each atom that is the same for equivalent ones, and changes smoothly with geometry.

    It lists the atom's element, and then a weight for each neighbour in falling order. A weight falls to
    zero with the distance, and is scrambled by the neighbour's element, moment and mark.
    """
    pairs = nearest_pairs(structure, _SURROUNDINGS_A, per_atom=100)
    kinds = structure.numbers + (0 if structure.magmoms is None else 0.37 * structure.magmoms)
    scrambled = (1 + 0.4 * np.sin(1.7 * kinds)) * (1 + 0.4 * np.cos(marks))
    weights = (_SURROUNDINGS_A - pairs.distance) * scrambled[pairs.second]
    order = np.lexsort([-weights, pairs.first])
    owners = pairs.first[order]
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    prints = np.zeros((len(structure), ranks.max(initial=0) + 2))
    prints[:, 0], prints[owners, ranks + 1] = kinds, weights[order]
    return prints
