"""Symmetries that a crystal nearly has."""

from collections.abc import Iterator

from atomatic_wf.structures.core.reduction import distinct_sites, reduce_cell
from atomatic_wf.structures.core.symmetry import operations_of, space_group
from atomatic_wf.structures.core.value import Structure

_TOLERANCES_A = (0.05, 0.02, 0.008, 0.003)


def higher_symmetries(structure: Structure, than: Structure | None = None) -> Iterator[Structure]:
    """Yield the same cell, made exactly symmetric in each way that it nearly is, the highest first.

    Each has more symmetry than the structure, or than `than`, another geometry of this cell.
    """
    types = distinct_sites(structure)
    counts = {min(count_operations(structure), count_operations(than or structure))}
    for tolerance in _TOLERANCES_A:
        count = len(operations_of(structure, types, tolerance))
        if count == min(counts) and tolerance == _TOLERANCES_A[0]:
            return
        if count > min(counts) and count not in counts:
            counts.add(count)
            reduction = reduce_cell(structure, symprec=tolerance)
            yield reduction.expand(reduction.primitive)


def count_operations(structure: Structure) -> int:
    """Count the symmetry operations that hold exactly."""
    return len(operations_of(structure, distinct_sites(structure), 1e-5))


def group_symbol(structure: Structure) -> str:
    """Return the symbol of the space group, or P1 where none can be found."""
    group = space_group(structure)
    return group.symbol if group else "P1"
