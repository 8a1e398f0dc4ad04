"""Whether atoms form a bulk crystal, a layer, a wire or a molecule, whatever cell they come in."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from ase.data import chemical_symbols, covalent_radii

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.formula import NONMETALS, molecular_formula
from atomatic_wf.structures.core.neighbours import Pairs, nearest_pairs, reduced_vectors
from atomatic_wf.structures.core.value import Structure

# Two atoms touch within the sum of these radii: 4.1 Å for Cu, and 4.9 Å for C (graphite has 3.35 Å).
# Non-metals reach further because layers and molecules are held at van der Waals distances.
_CONTACT_RADII = np.where(
    [symbol in NONMETALS for symbol in chemical_symbols], covalent_radii + 1.7, 1.15 * covalent_radii + 0.55
)
_SHAPES = ("a cluster or molecule", "a wire", "a slab", "a bulk crystal")


def require_bulk(structure: Structure, what: str) -> None:
    """Refuse a slab, wire or cluster. `what` names the calculation, as in "an equation of state"."""
    dimensions = periodic_dimensions(structure)
    if dimensions == 3:
        return
    if structure.pbc.all():
        cause = f"vacuum separates its periodic images{_vacuum_width(structure, dimensions)}"
    else:
        axes = ", ".join(axis for axis, periodic in zip("abc", structure.pbc, strict=True) if not periodic)
        cause = f"it is not periodic along {axes}, so it borders on vacuum"
    raise InputError(
        f"{what[:1].upper()}{what[1:]} needs a bulk crystal, but {structure.composition} is "
        f"{_SHAPES[dimensions]}: {cause}. The result would depend on the amount of vacuum. "
        "Give the bulk crystal instead."
    )


def periodic_dimensions(structure: Structure) -> int:
    """Count the directions in which touching atoms go on for ever: 3 in bulk, 2 in a slab, 1 in a wire."""
    return connected_dimensions(structure, _CONTACT_RADII)


def connected_dimensions(structure: Structure, radii_by_element: np.ndarray) -> int:
    """Count the directions in which atoms that touch within these radii go on for ever."""
    loops = _loops(structure, radii_by_element).astype(float)
    return int(np.linalg.matrix_rank(loops.T @ loops))


def linked_dimensions(n_atoms: int, links: Pairs) -> int:
    """Count the directions in which chains of these links go on for ever."""
    return int(np.linalg.matrix_rank(_loop_translations(n_atoms, links)))


def require_dimensions(structure: Structure, accepted: tuple[int, ...], what: str) -> None:
    """Refuse a structure whose periodic dimensions are not accepted. `what` names the calculation."""
    if accepted == (3,):
        require_bulk(structure, what)
    elif len(accepted) < len(_SHAPES) and periodic_dimensions(structure) not in accepted:
        found = periodic_dimensions(structure)
        needed = " or ".join(_SHAPES[dimensions] for dimensions in accepted)
        raise InputError(f"{what} needs {needed}, but {structure.composition} is {_SHAPES[found]}.")


def true_formula(structure: Structure) -> str:
    """Return the formula as `Structure` does, but do not reduce that of a molecule in a periodic box."""
    is_reduced = structure.formula != structure.composition
    if is_reduced and periodic_dimensions(structure) == 0:
        return molecular_formula(Counter(structure.symbols))
    return structure.formula


@dataclass(frozen=True)
class Plane:
    """The orientation and size of a layer."""

    normal: np.ndarray  # a unit vector
    area: float  # of the cell, in Å²
    thickness: float  # between the outer atoms, in Å


def plane_of(layer: Structure) -> Plane:
    """Return the plane of a structure with two periodic dimensions, along whichever axes its vacuum lies."""
    basis = reduced_vectors(layer.cell[layer.pbc])
    if len(basis) == 2:
        across = np.cross(*basis)
    else:
        loops = _loops(layer)
        spans = np.cross(loops[np.abs(loops).sum(axis=1).argmax()], loops)
        miller = spans[np.abs(spans).sum(axis=1).argmax()]
        across = np.linalg.inv(basis) @ (miller // np.gcd.reduce(miller)) * layer.volume
    area = float(np.linalg.norm(across))
    normal = across / area * np.sign(across[np.abs(across).argmax()]) + 0.0
    heights = layer.positions @ normal
    if len(basis) == 2:
        return Plane(normal, area, float(np.ptp(heights)))
    period = layer.volume / area
    heights = np.sort(heights % period)
    return Plane(normal, area, float(period - np.diff(heights, append=heights[0] + period).max()))


def shape_name(structure: Structure) -> str | None:
    """Return what a structure is if it is not bulk, such as "a slab"."""
    dimensions = periodic_dimensions(structure)
    return _SHAPES[dimensions] if dimensions < 3 else None


def _loops(structure: Structure, radii_by_element: np.ndarray = _CONTACT_RADII) -> np.ndarray:
    if not structure.pbc.any():
        return np.zeros((0, 3), dtype=int)
    radii = radii_by_element[structure.numbers]
    pairs = nearest_pairs(structure, 2 * radii.max(), per_atom=40)
    touching = pairs.distance < radii[pairs.first] + radii[pairs.second]
    return _loop_translations(len(structure), Pairs(*(column[touching] for column in pairs)))


def _loop_translations(count: int, bonds: Pairs) -> np.ndarray:
    """Return the lattice translations that chains of bonds lead to, by a union–find that tracks images."""
    root = np.arange(count)
    image = np.zeros((count, 3), dtype=np.int32)  # which image of each atom is joined to its root
    first, second, shift, _ = bonds
    while (apart := np.flatnonzero(root[first] != root[second])).size:
        i, j = first[apart], second[apart]
        high, low = np.maximum(root[i], root[j]), np.minimum(root[i], root[j])
        offset = (image[j] - image[i] - shift[apart]) * np.where(root[i] == high, 1, -1)[:, None]
        np.minimum.at(root, high, low)
        chosen = root[high] == low
        image[high[chosen]] = offset[chosen]
        while (root[root] != root).any():
            image, root = image + image[root], root[root]
    return image[first] + shift - image[second]


def _vacuum_width(structure: Structure, dimensions: int) -> str:
    if dimensions != 2:
        return ""
    reciprocal = np.linalg.inv(reduced_vectors(structure.cell)).T
    heights = np.sort(structure.positions @ reciprocal.T % 1, axis=0)
    gaps = np.diff(heights, axis=0, append=heights[:1] + 1).max(axis=0) / np.linalg.norm(reciprocal, axis=1)
    return f" ({gaps.max():.1f} Å between the outer atoms)" if gaps.max() > 3 else ""
