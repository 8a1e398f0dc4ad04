"""Space groups and their operations, through spglib."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from atomatic_wf.structures.core.value import Structure

SYMPREC = 1e-3  # Å: above the rounding of published coordinates, below any physical distortion
_MAX_ATOMS = 5_000  # the search is quadratic
_MANY_ATOMS = 100


@dataclass(frozen=True)
class SpaceGroup:
    """A space group, with the lengths and angles of the crystal's conventional cell."""

    number: int
    symbol: str
    lattice_A: list[float]
    angles_deg: list[float]


@dataclass(frozen=True)
class Operations:
    """A cell's symmetry operations: as integer matrices with translations, and as Cartesian matrices."""

    integer: np.ndarray
    translations: np.ndarray
    cartesian: np.ndarray

    def __len__(self) -> int:
        return len(self.integer)

    @classmethod
    def identity(cls) -> "Operations":
        """Return the operations of a structure with no symmetry."""
        return cls(np.eye(3, dtype=int)[None], np.zeros((1, 3)), np.eye(3)[None])


def site_types(structure: "Structure") -> np.ndarray:
    """Return one integer per atom, equal where element and magnetic moment are."""
    moments = np.zeros(len(structure)) if structure.magmoms is None else np.round(structure.magmoms, 2) + 0.0
    return np.unique(np.column_stack([structure.numbers, moments]), axis=0, return_inverse=True)[1].ravel()


def dataset(structure: "Structure", types: np.ndarray, symprec: float = SYMPREC) -> Any:
    """Return spglib's dataset, or None for what is no three-dimensional crystal or is too large to search."""
    if not np.all(structure.pbc) or len(structure) > _MAX_ATOMS:
        return None
    kinds = np.unique(types, return_inverse=True)[1]
    if len(structure) > _MANY_ATOMS:
        kinds = _by_surroundings(structure, kinds, symprec)
    arrays = (structure.cell, structure.scaled_positions, kinds)
    return _search(*(np.asarray(array, dtype=float).tobytes() for array in arrays), symprec)


def _by_surroundings(structure: "Structure", kinds: np.ndarray, symprec: float) -> np.ndarray:
    """spglib tries every atom of the rarest kind as an origin. The neighbours of a defect are few.

    Atoms are parted only across gaps in their distances that symmetry within `symprec` cannot bridge.
    """
    from atomatic_wf.structures.core.neighbours import nearest_pairs

    count, least_gap = len(structure), 6 * symprec
    reach = 1.6 * (structure.volume / count) ** (1 / 3)
    pairs = nearest_pairs(structure, reach, per_atom=40)
    nearest = np.full(count, reach)
    np.minimum.at(nearest, pairs.first, pairs.distance)
    ordered = np.sort(nearest)
    labels = [kinds, np.searchsorted(ordered[:-1][np.diff(ordered) > least_gap], nearest)]
    distances = np.append(np.sort(pairs.distance), reach)
    gaps = np.diff(distances)
    if gaps.max(initial=0) > least_gap and np.bincount(pairs.first).max() < 40:
        labels.append(np.bincount(pairs.first[pairs.distance <= distances[gaps.argmax()]], minlength=count))
    return np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()


@lru_cache(maxsize=1024)  # each step of a plan, and each replay of a task, asks about the same few cells
def _search(lattice: bytes, scaled: bytes, types: bytes, symprec: float) -> Any:
    import spglib

    rows = (np.frombuffer(data).reshape(-1, 3) for data in (lattice, scaled))
    cell: Any = (*rows, np.frombuffer(types).astype(int))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        try:
            return spglib.get_symmetry_dataset(cell, symprec=symprec)
        except spglib.SpglibError:
            return None


def space_group(structure: "Structure") -> SpaceGroup | None:
    """Return the crystallographic space group, which ignores moments, with its conventional cell."""
    from ase.cell import Cell

    found = dataset(structure, structure.numbers)
    if found is None:
        return None
    parameters = Cell(found.std_lattice).cellpar().tolist()
    return SpaceGroup(int(found.number), str(found.international), parameters[:3], parameters[3:])


def operations(structure: "Structure", symprec: float = SYMPREC) -> Operations:
    """Return the operations that also keep every moment."""
    return operations_of(structure, site_types(structure), symprec)


def operations_of(structure: "Structure", types: np.ndarray, symprec: float) -> Operations:
    """Return the operations that take each atom to one of the same type, within `symprec` Å."""
    found = dataset(structure, types, symprec)
    if found is None:
        return Operations.identity()
    cartesian = structure.cell.T @ found.rotations @ np.linalg.inv(structure.cell.T)
    return Operations(found.rotations, found.translations, cartesian)


def atom_images(structure: "Structure", symmetry: Operations) -> np.ndarray:
    """Return, for each operation, the atom that each atom is taken to."""
    if len(symmetry) == 1:
        return np.arange(len(structure))[None]
    scaled = structure.scaled_positions
    images = []
    for rotation, translation in zip(symmetry.integer, symmetry.translations, strict=True):
        offsets = (scaled @ rotation.T + translation)[:, None] - scaled[None]
        images.append(np.linalg.norm((offsets - np.rint(offsets)) @ structure.cell, axis=2).argmin(axis=1))
    return np.array(images)


def free_parameters(structure: "Structure") -> tuple[int, int]:
    """Count the numbers that symmetry leaves free in the cell (1 if cubic), and among the ions."""
    # Strict, so that a cell which is only nearly symmetric is still relaxed in full.
    symmetry = operations(structure, symprec=1e-6)
    if len(symmetry) == 1:
        return 6, 3 * len(structure) - 3
    traces = np.trace(symmetry.cartesian, axis1=1, axis2=2)
    traces_of_squares = np.trace(symmetry.cartesian @ symmetry.cartesian, axis1=1, axis2=2)
    unmoved = (atom_images(structure, symmetry) == np.arange(len(structure))).sum(axis=1)
    # The mean character counts a representation's symmetric modes; rigid translations do not count.
    return round(np.mean(traces**2 + traces_of_squares) / 2), round(np.mean((unmoved - 1) * traces))
