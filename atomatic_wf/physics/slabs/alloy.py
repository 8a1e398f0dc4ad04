"""A random alloy's slabs: those of its parent lattice, filled with the alloy's own atoms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.physics.parent_lattice import Parent
from atomatic_wf.physics.slabs.cutting import oriented_cell, plane_cell, upright
from atomatic_wf.structures.core.edit import supercell
from atomatic_wf.structures.core.reduction import bare
from atomatic_wf.structures.core.underlying_lattice import nearest_sites
from atomatic_wf.structures.core.value import Structure


@dataclass(frozen=True)
class RandomAlloy:
    """An alloy's atoms, each with the site of the parent lattice that it belongs to."""

    structure: Structure
    parent: Structure  # the lattice's primitive cell, at the alloy's density
    ideal: Structure  # for each atom its site in the parent, in a cell that is an exact supercell of it
    displacements: np.ndarray  # from those sites to the atoms

    @classmethod
    def on(cls, lattice: Parent, structure: Structure) -> "RandomAlloy | None":
        """Find each atom's site. Return None if no kind of site is shared by two elements."""
        repeat = np.rint(lattice.cell @ lattice.rotation.T @ np.linalg.inv(lattice.primitive.cell))
        scale = (structure.volume / abs(np.linalg.det(repeat @ lattice.primitive.cell))) ** (1 / 3)
        parent = lattice.primitive.deformed(scale * np.eye(3))
        cell = repeat @ parent.cell
        positions = structure.scaled_positions @ cell

        def misfit(origin: np.ndarray) -> tuple[float, int]:
            kinds, misses = nearest_sites(parent, positions - origin)
            n_replaced = int(np.sum(parent.numbers[kinds] != structure.numbers))
            return round(float(np.linalg.norm(misses - misses.mean(axis=0), axis=1).mean()), 4), n_replaced

        origin = min(positions[0] - parent.positions, key=misfit)
        origin = origin + nearest_sites(parent, positions - origin)[1].mean(axis=0)
        kinds, displacements = nearest_sites(parent, positions - origin)
        ideal = Structure(parent.numbers[kinds], positions - origin - displacements, cell)
        if len(set(zip(kinds, structure.numbers, strict=True))) == len(parent):
            return None
        if len(np.unique(np.round(ideal.scaled_positions + 1e-7, 5) % 1, axis=0)) < len(ideal):
            raise InputError(
                "The alloy's atoms have left the sites of its parent lattice, so it has no such faces. "
                "Build it on a lattice in which it is stable."
            )
        return cls(structure, parent, ideal, displacements)


class AlloyFace:
    """One of the parent's lattice planes, laid through the alloy. `normal` is in the parent's frame."""

    def __init__(self, alloy: RandomAlloy, normal: np.ndarray) -> None:
        self._alloy = alloy
        self._parent_bulk = oriented_cell(alloy.parent, normal)
        self._turn = upright(plane_cell(alloy.parent.cell, normal))
        ideal_cell = plane_cell(alloy.ideal.cell, normal)
        own_cell = np.rint(ideal_cell @ np.linalg.inv(alloy.ideal.cell)) @ alloy.structure.cell
        self._period = ideal_cell @ self._turn.T
        repeat = np.rint(self._period @ np.linalg.inv(self._parent_bulk.cell)).astype(int)

        self.bulk = bare(alloy.structure).replace(cell=own_cell).deformed(upright(own_cell))
        self.in_plane_repeat = np.vstack([repeat[:2], [0, 0, 1]])  # of the parent's slab
        self.n_depths = int(repeat[2, 2])  # the parent's periods along the normal, in one of the alloy's
        self.strain = np.linalg.solve(self._period, self.bulk.cell)  # which keeps the plane in xy

    def filled(self, parent_slab: Structure, depth: int) -> Structure:
        """Widen a slab of the parent, and put on its sites the atoms that lie `depth` periods further up."""
        wide = supercell(parent_slab, self.in_plane_repeat)
        offset = self._offset(parent_slab) + depth * self._parent_bulk.cell[2]
        atoms = self._atoms_at(wide.positions + offset)
        positions = (wide.positions + self._alloy.displacements[atoms] @ self._turn.T) @ self.strain
        cell = [*self.bulk.cell[:2], wide.cell[2] * self.strain[2, 2]]
        return self.bulk.take(atoms).replace(cell=cell, positions=positions, fixed=wide.fixed)

    def _offset(self, parent_slab: Structure) -> np.ndarray:
        """Find the shift that puts a slab back on the sites of the crystal that it was cut from."""
        bulk = self._parent_bulk
        for offset in bulk.positions - parent_slab.positions[0]:
            kinds, misses = nearest_sites(bulk, parent_slab.positions + offset)
            if np.abs(misses).max() < 1e-3 and (bulk.numbers[kinds] == parent_slab.numbers).all():
                return np.asarray(offset)
        raise ValueError("the slab was not cut from this face of the parent")

    def _atoms_at(self, sites: np.ndarray) -> np.ndarray:
        from scipy.spatial import KDTree

        tree = KDTree(self._scaled_sites % 1 % 1, boxsize=1)  # twice, since −1e-17 % 1 is 1
        return np.asarray(tree.query(sites @ np.linalg.inv(self._period))[1])

    @cached_property
    def _scaled_sites(self) -> np.ndarray:
        return np.asarray(self._alloy.ideal.positions @ self._turn.T @ np.linalg.inv(self._period))
