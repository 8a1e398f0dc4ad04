"""What all DFT codes share: the user's settings, and the rules that choose a mesh, a smearing and moments.

A code extends `Dft` with the members under "What a code supplies". Tasks reach it through this class and
through the functions of `methods.py` and `references.py`, so a new code needs no change to any task.
"""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeGuard

import numpy as np
from pydantic import Field, field_validator, model_validator
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator, Knowledge, Method, Purpose
from atomatic_wf.calculators.dispersion import HELP, Dispersion, is_none
from atomatic_wf.calculators.goals import BaseGoal, Gap
from atomatic_wf.calculators.hubbard import element_of, ions_that_need_U
from atomatic_wf.calculators.isolated import is_isolated
from atomatic_wf.calculators.mesh import credible_gap, mesh_for_spacing, spacing_for_gap
from atomatic_wf.calculators.moments import SEED_MUB, may_have_lone_electron
from atomatic_wf.calculators.parts import HasUsualSettings, ShiftsReferences
from atomatic_wf.calculators.protocols import PROTOCOLS, Protocol
from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Structure

_STARTING_MOMENTS = dict.fromkeys(("Cr", "Mn", "Fe"), 3.0) | {"Co": 2.0, "Ni": 1.0, "Eu": 7.0, "Gd": 7.0}

_Count = Annotated[int, Field(ge=1, le=200)]
_Shell = Annotated[str, Field(pattern=r"^[A-Z][a-z]?-[1-7][spdf]$")]
Cutoffs = tuple[float, ...]  # in the code's own order and unit


class Smearing(NamedTuple):
    """How the occupations are spread about the Fermi level."""

    kind: Literal["gaussian", "cold"]
    width_Ry: float


_NARROW = Smearing("gaussian", 0.005)


@dataclass(frozen=True)
class Scf:
    """What the shared rules chose for a self-consistent calculation. A code turns it into its method."""

    mesh: list[int]
    smearing: Smearing | None  # None for fixed occupations
    threshold_per_atom_Ry: float
    purpose: Purpose | Literal["survey", "gap"] = "standard"  # `gap` is a survey that gives nothing else


class Dft(HasUsualSettings, ShiftsReferences):
    """A density-functional code. Its methods hold their mesh as `kpoints`.

    A task may add `mesh_cell`. The mesh is then that of a supercell, and `mesh.folded_points` lists it.
    """

    protocol: Literal["fast", "balanced", "stringent"] = Field(
        "balanced", description="Accuracy against cost"
    )
    kspacing_per_A: float | None = Field(None, ge=0.02, description="Largest k-point spacing, with 2π")
    kpoints: tuple[_Count, _Count, _Count] | None = Field(
        None, description="Mesh of the standard primitive cell"
    )
    magnetic: bool | None = Field(
        None, description="Spin-polarise; by default as moments or elements suggest"
    )
    hubbard_U_eV: dict[_Shell, float] = Field(
        {}, description="DFT+U, such as {Ni-3d: 6.2}, or `none`; default: on V to Cu in oxides and halides"
    )
    dispersion: Dispersion = Field(None, description=HELP)

    knowledge: ClassVar[frozenset[Knowledge]] = frozenset({"moments", "charge", "molecules", "free_atoms"})
    shift_source: ClassVar[str] = "corrections fitted to measured enthalpies for these settings"

    @field_validator("hubbard_U_eV", mode="before")
    @classmethod
    def _none_is_no_U(cls, given: Any) -> Any:
        return {} if is_none(given) else given

    @model_validator(mode="after")
    def _check_one_mesh(self) -> Self:
        if self.kpoints and self.kspacing_per_A:
            raise ValueError("give kpoints or kspacing_per_A, not both.")
        return self

    # What a code supplies

    cutoff_names: ClassVar[tuple[str, ...]]  # the keys of its cutoffs in an output, with their unit
    usual_U_eV: ClassVar[dict[str, float]]  # for each of `hubbard.METALS`; it depends on the projectors

    @abstractmethod
    def method_for(self, structure: Structure, scf: Scf) -> Method:
        """Return the method that does this calculation, with the user's own parameters on top."""

    @abstractmethod
    def cutoffs(self, structure: Structure) -> Cutoffs:
        """Return the cutoffs that this structure gets, that of the wave functions first."""

    @abstractmethod
    def with_cutoffs(self, cutoffs: Cutoffs) -> Self:
        """Return these settings with those cutoffs for every structure."""

    @abstractmethod
    def cutoffs_in(self, method: Method) -> Cutoffs:
        """Return the cutoffs of one of its methods."""

    @abstractmethod
    def loosened(self, method: Method) -> Method:
        """Return the method with a threshold of self-consistency that is only good for predictions."""

    @abstractmethod
    def dipole_corrected(self, method: Method) -> Method:
        """Return the method for a slab with unlike faces, which lies in the middle of its cell along z."""

    @classmethod
    @abstractmethod
    def has_dipole_correction(cls, method: Method) -> bool:
        """Tell whether one of its methods has that correction."""

    @classmethod
    @abstractmethod
    def energy_scale(cls, method: Method, elements: Collection[str]) -> dict[str, Any]:
        """Return the part of one of its methods that sets the zero of energy for those elements."""

    # What a code overrides if it has parameters or limits of its own

    def on_finer_grid(self, method: Method) -> Method:
        """Return the method with less of the force that its grid puts on an atom, if that can be had."""
        return method

    def charged(self, method: Method, structure: Structure, charge_e: int) -> Method:
        """Return the method for the cell with that charge, and with spin if an electron is then unpaired."""
        if charge_e:
            raise InputError(f"{self.title()} cannot charge a periodic cell.")
        return method

    def for_energy_alone(self, method: Method, n_atoms: int) -> Method:
        """Return the method with a threshold of self-consistency that leaves about 0.1 meV for each atom."""
        return self.loosened(method)

    def scaled(self, method: Method, cutoff: float, smearing: float) -> Method:
        """Return the method with its cutoffs, and a metal's smearing, times those factors."""
        return method

    def smearing_in(self, method: Method) -> float:
        """Return the width of the smearing in one of its methods, in Ry."""
        return 0.0

    def has_usual_cutoffs(self, method: Method) -> bool:
        """Tell whether a method has the cutoffs whose errors are in `protocol_errors.py`, or higher ones."""
        return False

    def knobs_given(self) -> set[str]:
        """Return those of `mesh`, `cutoff` and `smearing` that the user has set."""
        return {"mesh"} if self.kpoints or self.kspacing_per_A else set()

    def is_pbe(self) -> bool:
        """Tell whether the functional is PBE, for which the usual settings and the corrections hold."""
        return True

    def wanted_spin(self) -> bool | None:
        """Return whether the user asked for spin or forbade it, or None if neither."""
        return self.magnetic

    def with_free_spin(self) -> Self:
        """Return these settings with the spin left to each structure."""
        return self.model_copy(update={"magnetic": None})

    def one_cell_settings(self) -> dict[str, Any]:
        """Return the given settings that would mean something else in another cell, such as a charge."""
        return {}

    def has_pulay_stress(self, structure: Structure) -> bool:
        """Tell whether its stress may differ from the slope of its energy, as with a finite basis."""
        return True

    def lack_of_forces(self, elements: Collection[str]) -> str | None:
        """Say why these settings give only energies. Their methods then hold `has_forces: False`."""
        return None

    def obstacle(self, goal: type[BaseGoal], structure: Structure) -> str | None:
        """Say why these settings, or this installation, cannot meet a kind of goal that it has."""
        return None

    # The shared rules

    @override
    def title(self) -> str:
        return "DFT"

    @override
    def knows(self, what: Knowledge) -> bool:
        return bool(self.dispersion) if what == "dispersion" else super().knows(what)

    @override
    def open_settings(self) -> set[str]:
        return {"hubbard_U_eV", "dispersion"} if self.is_pbe() else set()

    @override
    def tolerances(self) -> tuple[float, float]:
        return self.accuracy.max_force, self.accuracy.max_stress

    @override
    def describe(self, structure: Structure) -> dict[str, Any]:
        described: dict[str, Any] = dict(zip(self.cutoff_names, self.cutoffs(structure), strict=True))
        if not self.kpoints:
            described["kspacing_if_metal_per_A"] = self.spacing(None)
            described["kspacing_if_gapped_per_A"] = self.spacing(1.0)
        return described | {"magnetic": any(self.moments(structure))}

    @override
    def method(self, structure: Structure, gap: Gap, purpose: Purpose = "standard") -> Method:
        if purpose != "standard":
            self.check_other_cells()
        threshold = self.accuracy.conv_thr_per_atom
        if is_isolated(structure):
            return self.method_for(structure, Scf([1, 1, 1], _NARROW, threshold))

        width = credible_gap(gap, structure)
        smearing: Smearing | None = None
        if width is None:
            smearing = self.metal_smearing
        elif width == 0 or purpose == "defect" or any(self.moments(structure)):
            smearing = _NARROW  # fixed occupations would also fix the total moment
        if purpose == "supercell":
            # The forces from one displaced atom are no larger in a large cell, so neither may the noise be.
            threshold /= max(len(structure) / 4, 1)
        return self.method_for(structure, Scf(self.mesh(structure, width), smearing, threshold, purpose))

    def check_other_cells(self) -> None:
        """Raise InputError if a setting fits only the primitive cell, and no supercell or slab."""
        if self.kpoints:
            raise InputError(
                "kpoints is the primitive cell's mesh. For supercells and slabs, give kspacing_per_A."
            )
        for name, value in self.one_cell_settings().items():
            if value:  # no charge and no moment suit any cell
                raise InputError(
                    f"{name} is a value for the primitive cell, and would be wrong in this task's "
                    "supercells or slabs. Leave it out: moments, bands and grids then follow each cell."
                )

    @property
    def accuracy(self) -> Protocol:
        """Return the numbers behind the name in `protocol`."""
        return PROTOCOLS[self.protocol]

    @property
    def metal_smearing(self) -> Smearing:
        """Return the smearing of whatever has no clear gap."""
        return Smearing("cold", self.accuracy.smearing)

    def spacing(self, gap_eV: float | None) -> float:
        """Return the largest spacing of k-points, in 1/Å with 2π. A metal's gap is None."""
        return self.kspacing_per_A or spacing_for_gap(self.accuracy, gap_eV)

    def mesh(self, structure: Structure, gap_eV: float | None) -> list[int]:
        """Return the number of k-points along each axis. A metal's gap is None."""
        return list(self.kpoints or mesh_for_spacing(structure, self.spacing(gap_eV)))

    def moments(self, structure: Structure) -> list[float]:
        """Return each atom's starting moment in μB. If all are zero, the calculation has no spin."""
        wanted, given = self.wanted_spin(), structure.magmoms
        has_moments = given is not None and given.any()
        if wanted is False:
            return [0.0] * len(structure)
        if structure.multiplicity and not has_moments:
            return [round((structure.multiplicity - 1) / len(structure), 4)] * len(structure)
        if given is not None and (has_moments or not wanted):
            return (np.round(given, 2) + 0.0).tolist()

        starting = _STARTING_MOMENTS
        with_U = self.elements_with_U - set(starting)
        if with_U:  # a U opens no gap in CuO or V2O3 without spin
            starting = starting | dict.fromkeys(with_U.intersection(ions_that_need_U(structure)), 1.0)
        moments = [starting.get(symbol, 1.0 if wanted else 0.0) for symbol in structure.symbols]
        # A charge or a total moment of the user's own makes the count of electrons theirs.
        if not any(moments) and not fits_one_cell(self) and may_have_lone_electron(structure):
            return [SEED_MUB] * len(structure)
        return moments

    @property
    def elements_with_U(self) -> set[str]:
        """Return the elements that have a Hubbard U on one of their shells."""
        return {element_of(shell) for shell in self.hubbard_U_eV}

    def has_U(self, structure: Structure) -> bool:
        """Tell whether a Hubbard U acts on any atom of this structure."""
        return not self.elements_with_U.isdisjoint(structure.elements)

    def with_U_on(self, elements: Collection[str]) -> Self:
        """Return these settings without the Hubbard U of any other element."""
        kept = {shell: U for shell, U in self.hubbard_U_eV.items() if element_of(shell) in elements}
        return self.model_copy(update={"hubbard_U_eV": kept})


class HasHybridBands(Dft):
    """A code whose `BandStructure` may have screened exchange and spin–orbit coupling."""

    @abstractmethod
    def with_functional(self, name: Literal["pbe", "pbesol"]) -> Self:
        """Return these settings with that functional."""

    @abstractmethod
    def exchange_seconds(self, structure: Structure, mesh: list[int]) -> float:
        """Estimate the cost of the exchange at one wave vector, with the filled states of that mesh."""

    def hybrid_mesh(self, structure: Structure, gap: Gap) -> list[int]:
        """Return the mesh of the filled states. Screened exchange has a short range, so it is coarse."""
        spacing = self.kspacing_per_A or 1.25 * self.spacing(max(gap.eV or 0, 1.0))
        return list(self.kpoints or mesh_for_spacing(structure, spacing))

    def hybrid_method(self, structure: Structure, gap: Gap) -> Method:
        """Return the method of the density and the states on which the hybrid's bands rest."""
        scf = Scf(
            self.hybrid_mesh(structure, gap), Smearing("gaussian", 0.001), self.accuracy.conv_thr_per_atom
        )
        return self.with_functional("pbe").method_for(structure, scf)


def is_dft(calculator: Calculator) -> TypeGuard[Dft]:
    """Tell whether it is a DFT code: costly and noisy, with a mesh and cutoffs."""
    return isinstance(calculator, Dft)


def as_dft(calculator: Calculator) -> Dft:
    """Return the calculator of a step that only DFT can do, or raise InputError."""
    if not is_dft(calculator):
        raise InputError(f"{calculator.title()} has no electrons. Use DFT.")
    return calculator


def takes_moments(calculator: Calculator) -> bool:
    """Tell whether the magnetic order changes any calculator's results, with its settings."""
    if is_dft(calculator):
        return calculator.wanted_spin() is not False
    return calculator.knows("moments")


def fits_one_cell(calculator: Calculator) -> bool:
    """Tell whether a setting, such as a total charge, would mean something else in a smaller cell."""
    return is_dft(calculator) and any(calculator.one_cell_settings().values())
