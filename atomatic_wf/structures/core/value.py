"""The structure that tasks pass around and the store keeps: an immutable, lossless value."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from ase.data import atomic_masses, chemical_symbols
from numpy.typing import ArrayLike

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_ATOMS
from atomatic_wf.structures.core.formula import full_formula, molecular_formula, reduced_formula

if TYPE_CHECKING:
    from ase import Atoms

# Field → key in the stored form, type, and the shape of one atom's entry.
_PER_ATOM: dict[str, tuple[str, type, tuple[int, ...]]] = {
    "numbers": ("numbers", int, ()),
    "positions": ("positions_A", float, (3,)),
    "magmoms": ("magmoms_muB", float, ()),
    "tags": ("tags", int, ()),
    "masses": ("masses_amu", float, ()),
    "charges": ("charges_e", float, ()),
    "fixed": ("fixed", bool, (3,)),
}
FIELD_OF_KEY = {key: name for name, (key, _, _) in _PER_ATOM.items()} | {
    "cell_A": "cell",
    "pbc": "pbc",
    "fixed_along": "fixed_along",
    "charge_e": "charge",
    "multiplicity": "multiplicity",
}


@dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """Atoms in a cell. The arrays are read-only copies, and an optional one is None when not given."""

    numbers: np.ndarray
    positions: np.ndarray  # Cartesian, Å
    cell: np.ndarray  # lattice vectors as rows, Å
    pbc: np.ndarray = field(default_factory=lambda: np.ones(3, dtype=bool))
    magmoms: np.ndarray | None = None  # collinear, μB; all zeros means "not magnetic"
    tags: np.ndarray | None = None
    masses: np.ndarray | None = None
    charges: np.ndarray | None = None
    fixed: np.ndarray | None = None  # n×3, True where an atom may not move
    fixed_along: Literal["cartesian", "lattice"] = "cartesian"
    charge: int = 0  # of a molecule, in e
    multiplicity: int | None = None  # of a molecule: 2S + 1; None where it is left to the calculator

    def __post_init__(self) -> None:
        count = len(self.numbers) if np.iterable(self.numbers) else 0
        check_atom_count(count)
        layout = {name: (key, kind, (count, *shape)) for name, (key, kind, shape) in _PER_ATOM.items()}
        layout |= {"cell": ("cell_A", float, (3, 3)), "pbc": ("pbc", bool, (3,))}
        for name, (key, kind, shape) in layout.items():
            value = getattr(self, name)
            if value is not None or name in ("positions", "cell", "pbc"):
                object.__setattr__(self, name, _frozen_array(value, key, kind, shape))
        if self.numbers.min() < 1 or self.numbers.max() >= len(chemical_symbols):
            raise InputError(
                "The structure has atoms that are no chemical element (a dummy or vacancy site)."
            )
        if self.fixed_along not in ("cartesian", "lattice"):
            raise InputError("The structure's fixed_along must be 'cartesian' or 'lattice'.")
        if self.charge or self.multiplicity is not None:
            self._check_charge_and_spin()
        # One spelling for one meaning, so that equal structures have equal stored forms.
        if self.fixed is not None and not self.fixed.any():
            object.__setattr__(self, "fixed", None)
        if not self.has_partly_fixed_atoms:
            object.__setattr__(self, "fixed_along", "cartesian")

    def _check_charge_and_spin(self) -> None:
        if self.pbc.any():
            raise InputError("Only a molecule has a charge or a multiplicity. Give it with no periodic cell.")
        if type(self.charge) is not int or type(self.multiplicity or 0) is not int:
            raise InputError("A molecule's charge_e and multiplicity must be whole numbers.")
        unpaired = self.n_electrons % 2 if self.multiplicity is None else self.multiplicity - 1
        if not 0 <= unpaired <= self.n_electrons or (self.n_electrons - unpaired) % 2 or not self.n_electrons:
            raise InputError(
                f"{self.formula} with a charge of {self.charge} has {self.n_electrons} electrons, so it "
                f"cannot have the multiplicity {self.multiplicity}. An odd number of electrons needs an "
                "even one."
            )

    def __len__(self) -> int:
        return len(self.numbers)

    def __repr__(self) -> str:
        return f"Structure({self.composition}, {self.volume:.3f} Å³)"

    @property
    def symbols(self) -> list[str]:
        """Return each atom's chemical symbol, in the atoms' order."""
        return [chemical_symbols[number] for number in self.numbers.tolist()]

    @property
    def elements(self) -> tuple[str, ...]:
        """Return the distinct symbols, in alphabetical order."""
        return tuple(sorted(set(self.symbols)))

    @property
    def formula(self) -> str:
        """Return the formula, reduced and in the usual order: GaAs. A molecule's is not reduced: C6H6."""
        return (reduced_formula if self.pbc.any() else molecular_formula)(Counter(self.symbols))

    @property
    def composition(self) -> str:
        """Return what the cell holds: Ga4As4."""
        return full_formula(Counter(self.symbols)) if self.pbc.any() else self.formula

    @property
    def n_electrons(self) -> int:
        """Return the number of all electrons, those of the cores included."""
        return int(self.numbers.sum()) - self.charge

    @property
    def atomic_masses(self) -> np.ndarray:
        """Return each atom's mass in u: the given one, or else its element's standard one."""
        return atomic_masses[self.numbers] if self.masses is None else self.masses

    @property
    def volume(self) -> float:
        """Return the cell's volume in Å³, which is zero for a molecule with no cell."""
        return abs(float(np.linalg.det(self.cell)))

    @property
    def scaled_positions(self) -> np.ndarray:
        """Return fractional coordinates, not wrapped. A missing lattice vector counts as a unit vector."""
        from ase.cell import Cell

        return np.linalg.solve(Cell(self.cell).complete().array.T, self.positions.T).T

    @property
    def has_partly_fixed_atoms(self) -> bool:
        """Tell whether any atom is fixed along some axes and free along others."""
        return self.fixed is not None and bool((self.fixed.any(axis=1) & ~self.fixed.all(axis=1)).any())

    def replace(self, **fields: Any) -> Structure:
        """Return a copy with these fields changed, and checked as any new structure is."""
        return dataclasses.replace(self, **fields)

    def take(self, indices: ArrayLike) -> Structure:
        """Return these atoms (indices, which may repeat, or a mask) with all that belongs to them."""
        chosen = np.asarray(indices)
        check_atom_count(chosen.size)
        arrays = {name: getattr(self, name) for name in _PER_ATOM}
        taken = {name: array[chosen] for name, array in arrays.items() if array is not None}
        return self.replace(multiplicity=None, **taken)

    def deformed(self, gradient: ArrayLike) -> Structure:
        """Return the structure under a homogeneous deformation gradient F, which takes r to F·r."""
        transposed = np.asarray(gradient, dtype=float).T
        return self.replace(cell=self.cell @ transposed, positions=self.positions @ transposed)

    def to_atoms(self) -> Atoms:
        """Return a new `ase.Atoms` with all that the structure holds, and no calculator."""
        from ase import Atoms

        atoms = Atoms(
            numbers=self.numbers,
            positions=self.positions,
            cell=self.cell.copy(),
            pbc=self.pbc,
            magmoms=self.magmoms,
            tags=self.tags,
            masses=self.masses,
            charges=self.charges,
            info={"charge": self.charge, "multiplicity": self.multiplicity} if self.multiplicity else {},
        )
        if self.fixed is not None:
            from ase.constraints import FixAtoms, FixCartesian, FixScaled

            fix_partly = FixScaled if self.fixed_along == "lattice" else FixCartesian
            for mask in np.unique(self.fixed[self.fixed.any(axis=1)], axis=0):
                indices = np.flatnonzero((self.fixed == mask).all(axis=1))
                atoms.constraints.append(FixAtoms(indices) if mask.all() else fix_partly(indices, mask))
        return atoms

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form: plain lists, with absent fields left out."""
        fields = {key: getattr(self, name) for key, name in FIELD_OF_KEY.items()}
        stored = {key: array.tolist() for key, array in fields.items() if isinstance(array, np.ndarray)}
        stored |= {key: fields[key] for key in ("charge_e", "multiplicity") if fields[key]}
        if self.fixed is not None:
            stored["fixed_along"] = self.fixed_along
        return stored

    @staticmethod
    def from_dict(stored: Mapping[str, Any]) -> Structure:
        """Rebuild a structure from our own records. `checks.parse_structure` reads what people write."""
        return Structure(**{FIELD_OF_KEY[key]: value for key, value in stored.items()})


@dataclass
class Imported:
    """A structure, what was found or assumed on the way to it, and what may be wrong with it."""

    structure: Structure
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check_atom_count(count: int) -> None:
    """Call this before making room for that many atoms."""
    if count < 1:
        raise InputError("The structure has no atoms.")
    if count > MAX_ATOMS:
        raise InputError(f"The structure would have {count:,} atoms; the limit is {MAX_ATOMS:,}.")


def _frozen_array(value: ArrayLike, key: str, kind: type, shape: tuple[int, ...]) -> np.ndarray:
    what = {int: "whole numbers", float: "finite numbers", bool: "true or false values"}[kind]
    refusal = InputError(f"The structure's {key} must be {'×'.join(map(str, shape))} {what}.")
    try:
        given = np.asarray(value)
    except ValueError:
        raise refusal from None
    if given.shape != shape or given.dtype.kind not in "biuf" or not np.isfinite(given).all():
        raise refusal
    if given.dtype == kind and given.flags.owndata and not given.flags.writeable:
        return given  # another structure's
    with np.errstate(invalid="ignore"):
        array: np.ndarray = given.astype(kind, order="C")
    if kind is not float and (not np.array_equal(array, given) or (np.abs(given) >= 2**53).any()):
        raise refusal
    array.flags.writeable = False
    return array
