"""The calculator `gpaw`, put together from the other modules of this folder."""

import math
from collections.abc import Collection
from typing import Any, ClassVar, Literal, Self

from pydantic import Field
from typing_extensions import override

from atomatic_wf.calculators import conda
from atomatic_wf.calculators.base import Diagnosis, Method
from atomatic_wf.calculators.dft import Cutoffs, HasHybridBands, Scf
from atomatic_wf.calculators.dispersion import dispersion_text
from atomatic_wf.calculators.dynamics import Dynamics
from atomatic_wf.calculators.electrons import BaderAnalysis, BandStructure
from atomatic_wf.calculators.electrostatics import Electrostatics
from atomatic_wf.calculators.goals import BaseGoal, Goal, GoalResult
from atomatic_wf.calculators.gpaw import installation
from atomatic_wf.calculators.gpaw.bader import run_bader
from atomatic_wf.calculators.gpaw.bands import run_bands
from atomatic_wf.calculators.gpaw.datasets import MADE, datasets, n_valence
from atomatic_wf.calculators.gpaw.ground_state import run_dynamics, run_electrostatics, run_goal
from atomatic_wf.calculators.gpaw.session import identity, running_gpaw
from atomatic_wf.calculators.hubbard import correlated_ions
from atomatic_wf.calculators.isolated import in_box, is_isolated, vacuum_for
from atomatic_wf.calculators.materials_project import MP_SOURCE, MP_U_EV, shifts_of_anions, shifts_of_metals
from atomatic_wf.calculators.mesh import GAP_FORMERS, guess_irreducible
from atomatic_wf.calculators.moments import moments_entry
from atomatic_wf.calculators.parts import StartsProgram
from atomatic_wf.calculators.sampling import mesh_text
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.errors import InputError
from atomatic_wf.prose import Citation, listed, values_of
from atomatic_wf.structures.core.value import Structure

_PAPER = Citation("J. J. Mortensen et al., J. Chem. Phys. 160, 092503 (2024)", "10.1063/5.0182685")
_PBE = Citation(
    "J. P. Perdew, K. Burke and M. Ernzerhof, Phys. Rev. Lett. 77, 3865 (1996)", "10.1103/PhysRevLett.77.3865"
)
_PBESOL = Citation(
    "J. P. Perdew et al., Phys. Rev. Lett. 100, 136406 (2008)", "10.1103/PhysRevLett.100.136406"
)
_FUNCTIONALS = {"pbe": f"PBE {_PBE}", "pbesol": f"PBEsol {_PBESOL}"}
_CUTOFF_FACTORS = {"fast": 0.75, "balanced": 1.0, "stringent": 1.4}
_POINTS_PER_A3_EV = 0.0125  # of the orbitals' grid, for each Å³ and eV to the power 1.5
_SMALL_CELL = 8  # atoms; up to here, more ranks cost more than they give


class Gpaw(HasHybridBands, StartsProgram):
    """DFT for hybrid band gaps."""

    xc: Literal["pbe", "pbesol"] = Field(
        "pbe", description="The functional of energies; both take PBE's datasets"
    )
    cutoff_eV: float | None = Field(
        None, ge=100, le=3000, description="Of the plane waves; default: 400 to 700"
    )

    goals: ClassVar[tuple[type[BaseGoal], ...]] = (
        Goal,
        Dynamics,
        BandStructure,
        Electrostatics,
        BaderAnalysis,
    )
    program: ClassVar[str] = installation.IN_EXECUTOR
    cutoff_names: ClassVar[tuple[str, ...]] = ("cutoff_eV",)
    usual_U_eV: ClassVar[dict[str, float]] = MP_U_EV
    shift_source: ClassVar[str] = f"{MP_SOURCE}, which were not fitted for GPAW"

    # What it can do

    @override
    def served_elements(self) -> tuple[str, ...]:
        return tuple(datasets())

    @override
    def check(self, structure: Structure) -> None:
        super().check(structure)
        if structure.volume < 1e-6 and structure.pbc.any():
            raise InputError("GPAW needs three cell vectors. Give the open directions a length, with vacuum.")
        if (structure.multiplicity or 1) > 1 and not any(self.moments(structure)):
            raise InputError(
                f"{structure.formula} has unpaired electrons, so it needs spin. Leave out magnetic."
            )

    @override
    def is_pbe(self) -> bool:
        return self.xc == "pbe"

    @override
    def open_settings(self) -> set[str]:
        return {"hubbard_U_eV", "dispersion"}

    @override
    def with_functional(self, name: Literal["pbe", "pbesol"]) -> Self:
        return self.model_copy(update={"xc": name})

    @override
    def reference_shifts(self, compound: Structure) -> dict[str, float]:
        if not self.is_pbe():
            return {}
        with_U = [
            own for own in correlated_ions(compound) if self.hubbard_U_eV.get(f"{own}-3d") == MP_U_EV[own]
        ]
        metals = {metal: shift for metal, shift in shifts_of_metals(compound).items() if metal in with_U}
        return shifts_of_anions(compound) | metals

    # What it says of itself

    @override
    def title(self) -> str:
        return "GPAW"

    @override
    def diagnose(self) -> Diagnosis:
        launch = installation.find_launch()
        if launch.origin == "cache" and not conda.is_installed(installation.prefix()):
            return Diagnosis("absent", "installed on first need, or now by `atomatic setup gpaw`")
        return Diagnosis("ok", f"{identity()['version']}, by {' '.join(launch.argv(1))}")

    @classmethod
    @override
    def methods_text(cls, methods: list[Method]) -> str:
        functionals = listed(_FUNCTIONALS[method["xc"]] for method in methods)
        occupations = listed(
            "{} smearing of {} Ry".format(*method["smearing"]) if method["smearing"] else "fixed occupations"
            for method in methods
        )
        sentences = [
            "Density-functional calculations used the projector augmented waves of "
            f"{values_of(methods, 'version')} {_PAPER}, with {functionals} and the PBE datasets "
            f"({values_of(methods, 'datasets')}).",
            f"Plane waves reached {values_of(methods, 'cutoff_eV')} eV, on meshes of "
            f"{listed(map(mesh_text, methods))} k-points through Γ, with {occupations}.",
            dispersion_text(methods),
        ]
        made = [
            f"{element} with {count} valence electrons"
            for method in methods
            for element, count in method.get("made_datasets", {}).items()
        ]
        if made:
            sentences.append(f"GPAW's generator made the dataset for {listed(made)}.")
        if any(method["moments"] is not None for method in methods):
            sentences.append("Magnetic cells were spin-polarised.")
        values = [f"{U} eV on {shell}" for method in methods for shell, U in method["hubbard_U_eV"].items()]
        if values:
            sentences.append(f"The Hubbard U was {listed(values)}, on projectors that are not normalised.")
        return " ".join(filter(None, sentences))

    # Its methods

    @override
    def method_for(self, structure: Structure, scf: Scf) -> Method:
        is_free_atom = is_isolated(structure) and len(structure) == 1
        method: Method = {
            "calculator": self.name,
            **identity(),
            "xc": self.xc,
            "cutoff_eV": self.cutoffs(structure)[0],
            "kpoints": scf.mesh,
            "smearing": scf.smearing and list(scf.smearing),
            # Turning an atom's open shell costs next to nothing, so a tight threshold is never met.
            "threshold_per_atom_Ry": 1e-6 if is_free_atom else min(scf.threshold_per_atom_Ry, 1e-5),
            "hubbard_U_eV": self.with_U_on(structure.elements).hubbard_U_eV,
            "moments": moments_entry(structure, self.moments(structure)),
        }
        if self.dispersion:
            method |= {"dispersion": self.dispersion, "dispersion_terms": "pairs"}
        if made := {element: MADE[element] for element in structure.elements if element in MADE}:
            method["made_datasets"] = made
        return method | ({"vacuum_A": vacuum_for(structure)} if is_isolated(structure) else {})

    @override
    def cutoffs(self, structure: Structure) -> Cutoffs:
        usual = max(datasets()[element].cutoff_eV for element in structure.elements)
        return (self.cutoff_eV or _CUTOFF_FACTORS[self.protocol] * usual,)

    @override
    def with_cutoffs(self, cutoffs: Cutoffs) -> Self:
        return self.model_copy(update={"cutoff_eV": float(cutoffs[0])})

    @override
    def cutoffs_in(self, method: Method) -> Cutoffs:
        return (method["cutoff_eV"],)

    @override
    def loosened(self, method: Method) -> Method:
        return method | {"threshold_per_atom_Ry": 1e-7}

    @override
    def scaled(self, method: Method, cutoff: float, smearing: float) -> Method:
        scaled = method | {"cutoff_eV": round(cutoff * method["cutoff_eV"], 1)}
        if smearing != 1 and self.smearing_in(method) >= 0.01:
            scaled["smearing"] = [method["smearing"][0], round(smearing * method["smearing"][1], 5)]
        return scaled

    @override
    def smearing_in(self, method: Method) -> float:
        return float(method["smearing"][1]) if method["smearing"] else 0.0

    @override
    def knobs_given(self) -> set[str]:
        return super().knobs_given() | ({"cutoff"} if self.cutoff_eV else set())

    @override
    def dipole_corrected(self, method: Method) -> Method:
        return method | {"dipole_correction": True}

    @classmethod
    @override
    def has_dipole_correction(cls, method: Method) -> bool:
        return bool(method.get("dipole_correction"))

    @override
    def charged(self, method: Method, structure: Structure, charge_e: int) -> Method:
        charged = method | ({"charge_e": charge_e} if charge_e else {})
        if method["moments"] is None and (n_valence(structure) - charge_e) % 2:
            charged |= {
                "moments": dict.fromkeys(structure.elements, 1 / len(structure)),
                "has_unpaired_electron": True,
            }
        return charged

    @classmethod
    @override
    def energy_scale(cls, method: Method, elements: Collection[str]) -> dict[str, Any]:
        keys = "calculator", "datasets", "xc", "cutoff_eV", "hubbard_U_eV", "dispersion", "dispersion_terms"
        made = method.get("made_datasets", {})
        shipped = [element for element in MADE if element in elements and element not in made]
        return {key: method.get(key) for key in keys} | {"shipped in place of made datasets": shipped}

    # Running it

    @override
    def prepare(self, elements: set[str]) -> None:
        installation.find_launch().argv(1)

    @override
    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        n_points = 0.5
        if is_isolated(structure):
            structure = in_box(structure, vacuum_for(structure))
        else:
            mesh = self.mesh(structure, 1.0 if GAP_FORMERS & set(structure.elements) else None)
            n_points = guess_irreducible(structure, mesh, n_operations, n_cells)
        n_points *= 2 if any(self.moments(structure)) else 1
        n_bands, grid = n_cells * n_valence(structure) / 1.7 + 4, n_cells * self._grid_points(structure)
        orbitals = n_points * (0.03 + 1.3e-6 * n_bands * grid * (1 + n_bands / 150))
        return 1.5 + 0.4 * n_cells * len(structure) + orbitals + 1e-4 * grid

    @override
    def exchange_seconds(self, structure: Structure, mesh: list[int]) -> float:
        n_filled = n_valence(structure) / 2
        n_pairs = n_filled * (min(n_filled, 2 * len(structure)) + 2 * len(structure) + 1)
        return math.prod(mesh) * (1.5e-3 + 1.2e-8 * n_pairs * self._grid_points(structure))

    def _grid_points(self, structure: Structure) -> float:
        return _POINTS_PER_A3_EV * structure.volume * self.cutoffs(structure)[0] ** 1.5

    @override
    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        launch = installation.find_launch()
        is_parallel = launch.origin == "executor" or installation.CORES in " ".join(launch.command)
        boxed = in_box(structure, method["vacuum_A"]) if "vacuum_A" in method else structure
        orbitals_MB = (
            16e-6 * math.prod(method["kpoints"]) * n_valence(structure) / 8 * self._grid_points(boxed)
        )
        most = max(len(structure) // 2, 1) if is_parallel and len(structure) > _SMALL_CELL else 1
        return {
            "max_cores": most,
            "memory_MB": round(300 + 1e-3 * self._grid_points(boxed) + orbitals_MB),
            "expensive": True,
        }

    @classmethod
    @override
    def compute(cls, structure: Structure, method: Method, goal: Any) -> GoalResult:
        with running_gpaw(current_attempt().cores) as gpaw:
            if isinstance(goal, BandStructure):
                return run_bands(gpaw, structure, method, goal)
            if isinstance(goal, Dynamics):
                return run_dynamics(gpaw, structure, method, goal)
            if isinstance(goal, Electrostatics):
                return run_electrostatics(gpaw, structure, method, goal)
            if isinstance(goal, BaderAnalysis):
                return run_bader(gpaw, structure, method)
            return run_goal(gpaw, structure, method, goal)[0]
