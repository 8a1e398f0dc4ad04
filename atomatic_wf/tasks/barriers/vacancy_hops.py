"""The hops of a vacancy."""

from typing import NamedTuple

import numpy as np

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.physics.barriers import band
from atomatic_wf.physics.host import defect_goal
from atomatic_wf.structures.core.neighbours import Pairs, nearest_pairs, pair_vectors
from atomatic_wf.structures.core.reduction import Reduction
from atomatic_wf.structures.core.shapes import linked_dimensions
from atomatic_wf.structures.core.symmetry import atom_images, operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.task import Calculating, Request

_REACH = 1.13  # of the shortest hop: zinc's two, and not bcc's second
_MOST_HOPS = 12


class VacancyHop(NamedTuple):
    """One way in which an atom can fill a vacancy."""

    name: str
    site_name: str
    site: int
    vector: np.ndarray  # from the vacancy to the atom that fills it


def vacancy_hops(reduction: Reduction, sites: dict[str, int]) -> list[VacancyHop]:
    """Return the inequivalent hops into these sites."""
    primitive, hops = reduction.primitive, list[VacancyHop]()
    symmetry, pairs = operations(primitive), nearest_pairs(primitive, 8.0, 200)
    images, vectors = atom_images(primitive, symmetry), pair_vectors(primitive, pairs)
    for name, site in sites.items():
        own = np.flatnonzero(
            (pairs.first == site) & (primitive.numbers[pairs.second] == primitive.numbers[site])
        )
        own = own[pairs.distance[own] < _REACH * pairs.distance[own].min(initial=8.0)]
        for pair in sorted(own, key=lambda n: (round(pairs.distance[n], 4), *np.round(-vectors[n], 4))):
            turned = symmetry.cartesian @ vectors[pair]
            is_known = _holds_any(hops, images[:, site], turned)
            is_known_backwards = _holds_any(hops, images[:, pairs.second[pair]], -turned)
            if not (is_known or is_known_backwards):
                hops.append(
                    VacancyHop(_named(name, vectors[pair], primitive, hops), name, site, vectors[pair])
                )
    if not 0 < len(hops) <= _MOST_HOPS:
        raise InputError(
            f"It has {len(hops)} inequivalent hops, and migration takes 1 to {_MOST_HOPS}. Give an "
            f"element, or use `neb`."
        )
    return hops


def directions_crossed(primitive: Structure, hop: VacancyHop) -> int:
    """Count the directions in which a vacancy gets ever further by this hop and its equivalents alone."""
    symmetry, pairs = operations(primitive), nearest_pairs(primitive, 8.0, 200)
    starts, turned = atom_images(primitive, symmetry)[:, hop.site], symmetry.cartesian @ hop.vector
    is_like_it = np.zeros(len(pairs.first), dtype=bool)
    vectors = pair_vectors(primitive, pairs)
    for start, vector in zip(starts, turned, strict=True):
        is_like_it |= (pairs.first == start) & (np.abs(vectors - vector).max(axis=1) < 0.01)
    return linked_dimensions(len(primitive), Pairs(*(column[is_like_it] for column in pairs)))


def vacancy_band(
    n_images: int | None, cell: Structure, hop: VacancyHop, calculator: Calculator, method: Method
) -> Calculating[band.Band]:
    """Relax both ends of the hop in that supercell, and the path between them."""
    start = cell.take(np.arange(len(cell)) != hop.site)
    offsets = (start.positions - cell.positions[hop.site] - hop.vector) @ np.linalg.inv(cell.cell)
    is_mover = np.abs(offsets - np.rint(offsets)).max(axis=1) < 1e-4
    if not is_mover.any():
        raise CalculationError(
            "In so small a supercell the vacancy's neighbour is its own image. Enlarge it."
        )
    end = start.replace(positions=start.positions - np.outer(is_mover, hop.vector))
    goal = defect_goal(calculator)
    first, last = yield [
        Request("first end", start, method, goal),
        Request("final end", end, method, goal),
    ]
    n_images = n_images or band.usual_images(calculator)
    return (yield from band.relax_band(first, last, n_images, calculator, method))


def _holds_any(hops: list[VacancyHop], sites: np.ndarray, vectors: np.ndarray) -> bool:
    """Tell whether one of the hops goes from one of these sites along that site's vector."""
    return any(
        ((sites == hop.site) & (np.abs(vectors - hop.vector).max(axis=1) < 0.01)).any() for hop in hops
    )


def _named(site: str, vector: np.ndarray, primitive: Structure, earlier: list[VacancyHop]) -> str:
    turns = np.trace(operations(primitive).cartesian, axis1=1, axis2=2)
    is_hexagonal = bool(np.isclose(np.abs(turns), 2, atol=1e-3).any())
    name = f"{site} by {np.linalg.norm(vector):.2f} Å"
    if is_hexagonal:
        name += " in the basal plane" if abs(vector[2]) < 0.01 else " out of the basal plane"
    count = sum(hop.name.startswith(name) for hop in earlier)
    return f"{name} ({count + 1})" if count else name
