"""What is put on the surface, how it stands there, and what has become of it."""

from dataclasses import dataclass

import numpy as np
from ase.data import covalent_radii

from atomatic_wf.errors import InputError
from atomatic_wf.structures.molecules import build_molecule, free_atom
from atomatic_wf.structures.names import ELEMENT_NAMES, as_name, element_symbol
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.adsorption.sites import lateral_distances

_DIATOMIC = ("H", "N", "O", "F", "Cl")
_BINDS_FIRST = ("S", "P", "N", "O", "C")
_TILT = np.radians(25)
_BONDED, _BROKEN, _GONE = 1.25, 1.5, 1.9  # of the sum of covalent radii


@dataclass(frozen=True)
class Adsorbate:
    standing: Structure  # its first atom is the one that binds, at the origin
    reference: Structure
    share: float  # of the reference

    @classmethod
    def named(cls, text: str, anchor: str | None, from_atom: bool) -> "Adsorbate":
        is_element = as_name(text) in ELEMENT_NAMES.values()  # "oxygen" on a surface is the atom
        given = free_atom(element_symbol(text)) if is_element else build_molecule(text).structure
        if len(given) > 1:
            return cls(_upright(given, anchor), given, 1)
        if given.formula in _DIATOMIC and not from_atom:
            return cls(given, build_molecule(f"{given.formula}2").structure, 0.5)
        return cls(given, given, 1)

    @property
    def reference_text(self) -> str:
        kind = (
            "the free {} atom"
            if len(self.reference) == 1
            else "½ {}"
            if self.share < 1
            else "the free {} molecule"
        )
        return kind.format(self.reference.formula)

    def on(self, slab: Structure, place: np.ndarray) -> Structure:
        """Lowered until one of its atoms touches the slab."""
        heights = [slab.positions[:, 2].max() + 0.5]
        for number, (x, y, z) in zip(self.standing.numbers, self.standing.positions, strict=True):
            bonds = covalent_radii[slab.numbers] + covalent_radii[number]
            aside = lateral_distances(slab.positions, place + np.array([x, y]), slab.cell[:2, :2])
            heights += list((slab.positions[:, 2] + np.sqrt(np.abs(bonds**2 - aside**2)) - z)[aside < bonds])
        count = len(self.standing)
        return Structure(
            np.append(slab.numbers, self.standing.numbers),
            np.vstack([slab.positions, self.standing.positions + np.append(place, max(heights))]),
            slab.cell,
            magmoms=None if slab.magmoms is None else np.append(slab.magmoms, np.zeros(count)),
            fixed=None if slab.fixed is None else np.vstack([slab.fixed, np.zeros((count, 3), bool)]),
        )

    def fate(self, covered: Structure) -> str | None:
        """What became of it, unless it lies whole on the surface."""
        count, atoms = len(self.standing), covered.to_atoms()
        radii = covalent_radii[covered.numbers]
        own = covered.positions[-count:]
        bonds = radii[-count:, None] + radii[-count:]
        before = np.linalg.norm(self.standing.positions[:, None] - self.standing.positions, axis=2)
        if (
            (before < _BONDED * bonds) & (np.linalg.norm(own[:, None] - own, axis=2) > _BROKEN * bonds)
        ).any():
            return "dissociated"
        reach = atoms.get_all_distances(mic=True)[-count:, :-count] / (radii[-count:, None] + radii[:-count])
        if reach.min() > _GONE:
            return "left the surface"
        return (
            "sank below the surface" if own[:, 2].max() < covered.positions[:-count, 2].max() - 1.2 else None
        )


def _upright(molecule: Structure, anchor: str | None) -> Structure:
    from scipy.spatial.transform import Rotation

    usual = (
        "C"
        if molecule.formula in ("CO", "CN", "CS")
        else next((e for e in _BINDS_FIRST if e in molecule.elements), None)
    )
    symbol = element_symbol(anchor) if anchor else usual or molecule.symbols[molecule.numbers.argmax()]
    if symbol not in molecule.elements:
        raise InputError(f"{molecule.formula} has no {symbol} to bind by.")
    first = molecule.symbols.index(symbol)
    molecule = molecule.take([first, *(n for n in range(len(molecule)) if n != first)])
    positions = molecule.positions - molecule.positions[0]
    _, extents, axes = np.linalg.svd(positions)
    up = positions.sum(axis=0) if np.linalg.norm(positions.sum(axis=0)) > 0.1 else axes[-1]
    positions = Rotation.align_vectors([0, 0, 1], up)[0].apply(positions)
    if extents[1] > 0.05:  # upright, symmetry would keep it from lying down
        positions = Rotation.from_rotvec(_TILT * np.array([0.8, 0.6, 0])).apply(positions)
    return molecule.replace(positions=np.round(positions, 8))
