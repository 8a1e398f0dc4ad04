"""The calculator `espresso`, put together from the other modules of this folder."""

from collections.abc import Collection
from typing import Any, ClassVar

from typing_extensions import override

from atomatic_wf.calculators.base import Diagnosis, Method
from atomatic_wf.calculators.conda import is_installed
from atomatic_wf.calculators.dft import Cutoffs, Scf
from atomatic_wf.calculators.dynamics import Dynamics
from atomatic_wf.calculators.electrons import BandStructure, FieldResponse
from atomatic_wf.calculators.electrostatics import Electrostatics
from atomatic_wf.calculators.espresso import hybrids, installation, limits, versions
from atomatic_wf.calculators.espresso.bands import run_bands
from atomatic_wf.calculators.espresso.corrections import USUAL_U_EV, fitted_shifts
from atomatic_wf.calculators.espresso.cost import single_point_seconds
from atomatic_wf.calculators.espresso.method import DIPOLE_FIELD, energy_scale, pw_method
from atomatic_wf.calculators.espresso.methods_text import methods_text
from atomatic_wf.calculators.espresso.potential import run_electrostatics
from atomatic_wf.calculators.espresso.pseudopotentials import find_pseudopotential
from atomatic_wf.calculators.espresso.response import run_response
from atomatic_wf.calculators.espresso.run import run_dynamics, run_espresso, scheduling
from atomatic_wf.calculators.espresso.settings import EspressoSettings
from atomatic_wf.calculators.goals import BaseGoal, Goal, GoalResult
from atomatic_wf.calculators.parts import StartsProgram
from atomatic_wf.structures.core.value import Structure

_WITHOUT_PULAY_STRESS = {"Si"}  # measured at SSSP's cutoffs: it moves their volumes by under 0.05 %


class Espresso(EspressoSettings, StartsProgram):
    """DFT with Quantum ESPRESSO (PBE), for any element."""

    phrases: ClassVar[str] = r"density functional(?: theory)?|pw\.x|pwscf|pbe|ab initio|first principles?"
    goals: ClassVar[tuple[type[BaseGoal], ...]] = (
        Goal,
        Dynamics,
        BandStructure,
        FieldResponse,
        Electrostatics,
    )
    program: ClassVar[str] = installation.IN_EXECUTOR
    usual_U_eV: ClassVar[dict[str, float]] = USUAL_U_EV

    # What it can do

    @override
    def check(self, structure: Structure) -> None:
        limits.check_structure(self, structure)

    @override
    def obstacle(self, goal: type[BaseGoal], structure: Structure) -> str | None:
        return limits.obstacle(self, goal, structure)

    @override
    def lack_of_forces(self, elements: Collection[str]) -> str | None:
        if not hybrids.is_hybrid(self.parameters):
            return None
        return hybrids.lack_of_forces(self.pseudopotentials(elements))

    @override
    def doubts(self, structure: Structure) -> list[str]:
        doubts = super().doubts(structure)
        files = self.pseudopotentials(structure.elements).values()
        if not self.is_pbe() and any(file.sssp_md5 for file in files):
            doubts.append(
                f"input_dft = {self.parameters['input_dft']} runs on SSSP's pseudopotentials, which were "
                "made with PBE. For numbers to publish, name matching ones under [espresso] in the "
                "configuration file."
            )
        return doubts

    @override
    def has_pulay_stress(self, structure: Structure) -> bool:
        is_sssp = all(file.sssp_md5 for file in self.pseudopotentials(structure.elements).values())
        is_as_measured = is_sssp and {"ecutwfc", "ecutrho"}.isdisjoint(self.parameters)
        return not (is_as_measured and _WITHOUT_PULAY_STRESS.issuperset(structure.elements))

    @override
    def reference_shifts(self, compound: Structure) -> dict[str, float]:
        return fitted_shifts(self, compound)

    # What it says of itself

    @override
    def describe(self, structure: Structure) -> dict[str, Any]:
        return {"library": f"SSSP {self.library}"} | super().describe(structure)

    @override
    def diagnose(self) -> Diagnosis:
        program = installation.find_program()
        if program.origin == "cache" and not is_installed(installation.cache_prefix()):
            return Diagnosis("absent", "installed on first need, or now by `atomatic setup espresso`")
        folder = find_pseudopotential("Al", "efficiency").path.parent
        found = f"pw.x {versions.find_version(program)} at {program.executable} (from {program.origin})"
        return Diagnosis("ok", f"{found}; SSSP in {folder}")

    @classmethod
    @override
    def methods_text(cls, methods: list[Method]) -> str:
        return methods_text(methods)

    # Its methods

    @override
    def method_for(self, structure: Structure, scf: Scf) -> Method:
        settings = self
        if scf.purpose in ("survey", "gap"):
            settings = self.model_copy(update={"parameters": hybrids.without_exact_exchange(self.parameters)})
        version = versions.find_version(installation.find_program())
        settings.prepare(set(structure.elements))
        return pw_method(settings, structure, scf, version)

    @override
    def cutoffs_in(self, method: Method) -> Cutoffs:
        return method["parameters"]["ecutwfc"], method["parameters"]["ecutrho"]

    @override
    def loosened(self, method: Method) -> Method:
        return method | {"parameters": method["parameters"] | {"conv_thr": 1e-7}}

    @override
    def on_finer_grid(self, method: Method) -> Method:
        parameters = method["parameters"]
        if "ecutrho" in method["overridden"]:  # it is kept, and only the points in space get denser
            return method | {"grid_factor": 1.5}
        return method | {"parameters": parameters | {"ecutrho": 1.5 * parameters["ecutrho"]}}

    @override
    def for_energy_alone(self, method: Method, n_atoms: int) -> Method:
        threshold = max(round(5e-6 * n_atoms, 9), method["parameters"]["conv_thr"])
        return method | {"parameters": method["parameters"] | {"conv_thr": threshold}}

    @override
    def scaled(self, method: Method, cutoff: float, smearing: float) -> Method:
        parameters = dict(method["parameters"])
        if cutoff != 1:
            parameters |= {name: round(cutoff * parameters[name], 1) for name in ("ecutwfc", "ecutrho")}
        if smearing != 1 and self.smearing_in(method) >= 0.01:
            parameters["degauss"] = round(smearing * parameters["degauss"], 5)
        return method | {"parameters": parameters}

    @override
    def smearing_in(self, method: Method) -> float:
        return float(method["parameters"].get("degauss", 0.0))

    @override
    def has_usual_cutoffs(self, method: Method) -> bool:
        files = self.pseudopotentials(method["pseudopotentials"]).values()
        cutoff, density = self.cutoffs_in(method)
        return all(own.cutoffs and cutoff >= own.cutoffs[0] and density >= own.cutoffs[1] for own in files)

    @override
    def knobs_given(self) -> set[str]:
        knobs = {"ecutwfc": "cutoff", "ecutrho": "cutoff", "degauss": "smearing"}
        return super().knobs_given() | {knob for name, knob in knobs.items() if name in self.parameters}

    @override
    def dipole_corrected(self, method: Method) -> Method:
        return method | {"parameters": DIPOLE_FIELD | method["parameters"]}

    @classmethod
    @override
    def has_dipole_correction(cls, method: Method) -> bool:
        return bool(method["parameters"].get("dipfield"))

    @override
    def charged(self, method: Method, structure: Structure, charge_e: int) -> Method:
        parameters = method["parameters"] | ({"tot_charge": charge_e} if charge_e else {})
        files = self.pseudopotentials(structure.elements)
        n_electrons = round(sum(files[symbol].valence for symbol in structure.symbols)) - charge_e
        if method["moments"] is not None or n_electrons % 2 == 0:
            return method | {"parameters": parameters}
        moments = dict.fromkeys(structure.elements, round(1 / len(structure), 4))
        return method | {"parameters": parameters | {"nspin": 2, "tot_magnetization": 1}, "moments": moments}

    @classmethod
    @override
    def energy_scale(cls, method: Method, elements: Collection[str]) -> dict[str, Any]:
        return energy_scale(method)

    # Running it

    @override
    def prepare(self, elements: set[str]) -> None:
        program = installation.find_program()
        files = [file.path for file in self.pseudopotentials(elements).values()]
        if program.origin == "cache" or any(installation.sssp_prefix() in file.parents for file in files):
            installation.install_sssp()
        version = versions.known_version(program)
        if version:
            versions.check_can_do(version, self.parameters, bool(elements & self.elements_with_U))

    @override
    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        return single_point_seconds(self, structure, n_operations, n_cells)

    @override
    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        return scheduling(structure, method)

    @classmethod
    @override
    def compute(cls, structure: Structure, method: Method, goal: Any) -> GoalResult:
        if isinstance(goal, BandStructure):
            return run_bands(structure, method, goal)
        if isinstance(goal, FieldResponse):
            return run_response(structure, method)
        if isinstance(goal, Electrostatics):
            return run_electrostatics(structure, method, goal)
        if isinstance(goal, Dynamics):
            return run_dynamics(structure, method, goal)
        return run_espresso(structure, method, goal)
