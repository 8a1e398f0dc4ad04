"""How many ranks a calculation can use, in how many pools, and how much memory they need."""

import math
from typing import NamedTuple

from ase.units import Bohr

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.espresso.cost import grid_points
from atomatic_wf.calculators.espresso.pseudopotentials import usual_valence
from atomatic_wf.calculators.mesh import count_irreducible, folded_points
from atomatic_wf.structures.core.symmetry import Operations, operations
from atomatic_wf.structures.core.value import Structure

_SHARING_GAIN = 0.7  # n ranks that share one k-point's plane waves are n to this power as fast
_RANK_MB = 80


class Layout(NamedTuple):
    """A number of MPI ranks, and of the pools among which pw.x shares out the k-points."""

    ranks: int
    pools: int


class Needs:
    """An estimate of a calculation's k-points and memory, from which its layout follows."""

    def __init__(self, structure: Structure, method: Method, n_points: int | None = None) -> None:
        """Estimate them for the method's mesh, or for `n_points` wave vectors in its place."""
        parameters = method["parameters"]
        n_spins = parameters.get("nspin", 1)
        self.n_points = n_spins * (n_points or _count_points(structure, method))
        self.most_in_pool = min(2 * len(structure), 32)
        volume = structure.volume / Bohr**3
        orbital_MB = 16e-6 * volume * parameters["ecutwfc"] ** 1.5 / (6 * math.pi**2)
        n_bands = max(0.6 * sum(map(usual_valence, structure.symbols)) + 4, parameters.get("nbnd", 0))
        grid_MB = 8e-6 * grid_points(structure.volume, parameters["ecutrho"], parameters)
        self.orbitals_MB = self.n_points * n_bands * orbital_MB
        self.pool_MB = _RANK_MB + (7 * n_bands + 40 * len(structure)) * orbital_MB + 80 * n_spins * grid_MB

    def layout(self, cores: int, uses_all: bool = False, memory_MB: float = math.inf) -> Layout:
        """Return the quickest layout with no rank that adds nothing. Each pool has its own density."""
        most_pools = int(min(self.n_points, cores, max((memory_MB - self.orbitals_MB) / self.pool_MB, 1)))
        choices = []
        for pools in range(1, most_pools + 1):
            if not uses_all:
                choices.append(Layout(pools * min(cores // pools, self.most_in_pool), pools))
            elif cores % pools == 0:
                choices.append(Layout(cores, pools))
        return min(choices, key=lambda choice: (round(self._time(choice), 6), choice.ranks))

    def _time(self, layout: Layout) -> float:
        sharing = min(layout.ranks // layout.pools, self.most_in_pool)
        return float(math.ceil(self.n_points / layout.pools) / sharing**_SHARING_GAIN)


def _count_points(structure: Structure, method: Method) -> int:
    without_symmetry = method["parameters"].get("nosym", False)
    if "mesh_cell" in method:
        symmetry = Operations.identity() if without_symmetry else operations(structure, symprec=1e-5)
        return len(folded_points(method["kpoints"], method["mesh_cell"], symmetry.integer)[0])
    is_shifted = method.get("mesh_is_shifted", False)
    return count_irreducible(structure, method["kpoints"], without_symmetry, is_shifted)
