"""ASE's EMT with our neighbour search. In a small cell ASE's own search takes four fifths of its time."""

import numpy as np
from ase import Atoms
from ase.calculators.emt import EMT
from typing_extensions import override

from atomatic_wf.structures.core.neighbours import nearest_pairs, pair_vectors
from atomatic_wf.structures.core.value import Structure

_MOST_ATOMS = 32
_ALL = 2_000  # neighbours of one atom


class QuickEmt(EMT):
    """EMT that gives ASE's numbers, and finds the neighbours in a small cell sooner."""

    @override
    def initialize(self, atoms: Atoms) -> None:
        super().initialize(atoms)
        if len(atoms) <= _MOST_ATOMS:
            self.nl = _Neighbours(self.rc_list)  # type: ignore[assignment]


class _Neighbours:
    """What EMT uses of `ase.neighborlist.NeighborList`."""

    def __init__(self, cutoff: float) -> None:
        self._cutoff = cutoff

    def update(self, atoms: Atoms) -> None:
        structure = Structure(atoms.numbers, atoms.positions, atoms.cell.array, atoms.pbc)
        self._pairs = pairs = nearest_pairs(structure, self._cutoff, per_atom=_ALL)
        across = pair_vectors(structure, pairs) - atoms.positions[pairs.second] + atoms.positions[pairs.first]
        self._offsets = np.rint(across @ np.linalg.pinv(structure.cell))

    def get_neighbors(self, atom: int) -> tuple[np.ndarray, np.ndarray]:
        own = self._pairs.first == atom
        return self._pairs.second[own], self._offsets[own]
