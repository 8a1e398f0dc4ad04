"""From a protocol, a crystal and its gap to everything that pw.x is told."""

import math
import re
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np

from atomatic_wf.calculators.anions import anion_shifts
from atomatic_wf.calculators.base import Calculator, Diagnosis, Knowledge, Method, Purpose
from atomatic_wf.calculators.conda import is_installed
from atomatic_wf.calculators.dynamics import Dynamics
from atomatic_wf.calculators.electrons import BandStructure, FieldResponse
from atomatic_wf.calculators.espresso import hybrids, installation, versions
from atomatic_wf.calculators.espresso.bands import run_bands
from atomatic_wf.calculators.espresso.corrections import METAL_SHIFTS, MOLECULE_SHIFTS
from atomatic_wf.calculators.espresso.cost import Basis, irreducible_points, scf_seconds
from atomatic_wf.calculators.espresso.methods_text import methods_text
from atomatic_wf.calculators.espresso.orbitals import check_shell
from atomatic_wf.calculators.espresso.parameters import check_parameters
from atomatic_wf.calculators.espresso.pseudopotentials import find_pseudopotential, usual_file
from atomatic_wf.calculators.espresso.response import run_response
from atomatic_wf.calculators.espresso.run import run_dynamics, run_espresso, scheduling
from atomatic_wf.calculators.espresso.settings import EspressoSettings
from atomatic_wf.calculators.gap_remarks import gap_remarks, obstacle
from atomatic_wf.calculators.goals import BaseGoal, Gap, Goal, GoalResult
from atomatic_wf.calculators.hubbard import USUAL_U_EV, correlated_ions
from atomatic_wf.calculators.isolated import in_box, is_isolated, isolation_parameters, vacuum_for
from atomatic_wf.calculators.mesh import mesh_for_spacing, meshes_for_strains
from atomatic_wf.errors import InputError
from atomatic_wf.prose import listed
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.value import Structure

_SURVEY_SPACING = 0.36
_RESPONSE_SPACINGS = (1.5, 1.0, 0.72, 0.52)  # in units of the usual one
_NARROW_SMEARING = {"occupations": "smearing", "smearing": "gaussian", "degauss": 0.005}
_GAP_FORMERS = {*"H He B C N O F Ne Si P S Cl Ar Ge As Se Br Kr Sn Sb Te I Xe Rn".split()}  # noqa: SIM905
_WITHOUT_PULAY_STRESS = {"Si"}  # measured at SSSP's cutoffs: it moves their volumes by under 0.05 %
_FOR_ONE_CELL = (
    "nbnd",
    "tot_charge",
    "tot_magnetization",
    "nr1",
    "nr2",
    "nr3",
    "nr1s",
    "nr2s",
    "nr3s",
    "nqx1",
    "nqx2",
    "nqx3",
)
_SHIFTS_ENERGY = re.compile(r"ecut|input_dft|vdw_corr|london|dftd3|xdm|ts_vdw|exx_fraction|screening|hubbard")


class Espresso(EspressoSettings):
    """DFT with Quantum ESPRESSO (PBE, SSSP): minutes to hours, for any element."""

    phrases: ClassVar[str] = r"density functional(?: theory)?|pw\.x|pwscf|pbe|ab initio|first principles?"
    knowledge: ClassVar[frozenset[Knowledge]] = frozenset({"moments", "charge", "molecules", "free_atoms"})
    goals: ClassVar[tuple[type[BaseGoal], ...]] = (Goal, Dynamics, BandStructure, FieldResponse)
    is_self_consistent: ClassVar[bool] = True
    knobs: ClassVar[dict[str, tuple[str, ...]]] = {
        "cutoff": ("ecutwfc_Ry", "ecutrho_Ry"),
        "mesh": ("kpoints",),
    }
    shift_source: ClassVar[str] = "corrections fitted to measured enthalpies for these settings"
    mesh_advice: ClassVar[str] = (
        "The balanced protocol, with no mesh given, checks it; a smaller kspacing_per_A goes further."
    )

    def title(self) -> str:
        return "DFT"

    def check(self, structure: Structure) -> None:
        if structure.volume < 1e-6 and structure.pbc.any():
            raise InputError("pw.x needs three cell vectors. Give the open directions a length, with vacuum.")
        if (structure.multiplicity or 1) > 1 and not any(self._moments(structure)):
            raise InputError(
                f"{structure.formula} has a multiplicity of {structure.multiplicity}, so it needs spin. "
                "Leave out magnetic and nspin, or give another multiplicity."
            )
        if twice := isolation_parameters(structure).keys() & self.parameters.keys() & set(_FOR_ONE_CELL):
            raise InputError(
                f"{min(twice)} follows from the molecule's charge_e and multiplicity. Give those."
            )
        self._cutoffs(structure)
        for element, file in self._pseudopotentials(structure).items():
            for shell in self._with_U_on([element]).hubbard_U_eV:
                check_shell(shell, file)

    def knows(self, what: Knowledge) -> bool:
        if what != "dispersion":
            return super().knows(what)
        return bool(self.dispersion) or self._has_own_dispersion

    def doubts(self, structure: Structure) -> list[str]:
        functional = self.parameters.get("input_dft", "pbe")
        is_sssp = any(file.sssp_md5 for file in self._pseudopotentials(structure).values())
        doubt = (
            f"input_dft = {functional} runs on SSSP's pseudopotentials, which were made with PBE. For "
            "numbers to publish, name matching ones under [espresso] in the configuration file."
        )
        return super().doubts(structure) + [doubt] * (is_sssp and functional.lower() != "pbe")

    def obstacle(self, goal: type[BaseGoal], structure: Structure) -> str | None:
        if totals := [name for name in ("tot_charge", "tot_magnetization") if self.parameters.get(name)]:
            n_primitive = len(reduce_cell(structure).primitive)
            if n_primitive < len(structure):
                return (
                    f"{totals[0]} could be meant for these {len(structure)} atoms, or for the primitive "
                    f"cell of {n_primitive}, which is what is computed. Start from a `primitive` step, "
                    "and give the value for that cell."
                )
        return obstacle(goal, self.parameters, self._has_U(structure))

    def lack_of_forces(self, elements: Collection[str]) -> str | None:
        if not hybrids.is_hybrid(self.parameters):
            return None
        return hybrids.lack_of_forces({e: find_pseudopotential(e, self._protocol.library) for e in elements})

    def fits_one_cell(self) -> bool:
        return bool(self._for_one_cell)

    def gap_remarks(self, structure: Structure, has_gap: bool) -> tuple[list[str], list[str]]:
        return gap_remarks(structure, has_gap, self._has_U(structure))

    def check_other_cells(self) -> None:
        if self.kpoints:
            raise InputError(
                "kpoints is the primitive cell's mesh. For supercells and slabs, give kspacing_per_A."
            )
        if self._for_one_cell:
            raise InputError(
                f"{self._for_one_cell[0]} is a value for the primitive cell, and would be wrong in this "
                "task's supercells or slabs. Leave it out: moments, bands and grids then follow each cell."
            )

    @property
    def _for_one_cell(self) -> list[str]:
        """The given parameters that change with the cell. No charge and no moment suit any cell."""
        return [name for name in _FOR_ONE_CELL if self.parameters.get(name)]

    def diagnose(self) -> Diagnosis:
        program = installation.find_program()
        if program.origin == "cache" and not is_installed(installation.cache_prefix()):
            return Diagnosis("absent", "installed on first need, or now by `atomatic setup espresso`")
        folder = find_pseudopotential("Al", "efficiency").path.parent
        found = f"pw.x {versions.find_version(program)} at {program.executable} (from {program.origin})"
        return Diagnosis("ok", f"{found}; SSSP in {folder}")

    @classmethod
    def methods_text(cls, methods: list[Method]) -> str:
        return methods_text(methods)

    @classmethod
    def energy_scale(cls, method: Method) -> dict[str, Any]:
        shifting = {key: value for key, value in method["parameters"].items() if _SHIFTS_ENERGY.match(key)}
        return {key: method[key] for key in ("calculator", "library", "hubbard_U_eV")} | shifting

    def prepare(self, elements: set[str]) -> None:
        program = installation.find_program()
        files = [find_pseudopotential(element, self._protocol.library).path for element in elements]
        if program.origin == "cache" or any(installation.sssp_prefix() in file.parents for file in files):
            installation.install_sssp()
        if version := versions.known_version(program):
            versions.check_can_do(version, self.parameters, bool(elements & self._with_hubbard_U))

    def describe(self, structure: Structure) -> dict[str, Any]:
        wavefunctions, density = self._cutoffs(structure)
        described = {
            "library": f"SSSP {self._protocol.library}",
            "ecutwfc_Ry": wavefunctions,
            "ecutrho_Ry": density,
        }
        spacings = {
            "kspacing_if_metal_per_A": self._spacing(None),
            "kspacing_if_gapped_per_A": self._spacing(1.0),
        }
        return described | ({} if self.kpoints else spacings) | {"magnetic": any(self._moments(structure))}

    def method(self, structure: Structure, gap: Gap, purpose: Purpose = "standard") -> Method:
        if purpose != "standard":
            self.check_other_cells()
        if is_isolated(structure):
            chosen = _NARROW_SMEARING | isolation_parameters(structure)
            method = self._method(structure, [1, 1, 1], chosen, self._protocol.conv_thr_per_atom)
            return method | {"vacuum_A": vacuum_for(structure)}
        width = _credible(gap, structure)
        mesh = list(self.kpoints or mesh_for_spacing(structure, self._spacing(width)))
        if width is None:
            chosen = self._cold_smearing
        elif width == 0 or purpose == "defect" or any(self._moments(structure)):
            chosen = dict(_NARROW_SMEARING)  # fixed occupations would also fix the total moment
        else:
            chosen = {"occupations": "fixed"}
        if purpose == "defect":
            chosen |= {"mixing_mode": "local-TF", "mixing_beta": 0.4}
        # The forces from one displaced atom are no larger in a large cell, so neither may the noise be.
        tighter = max(len(structure) / 4, 1) if purpose == "supercell" else 1
        return self._method(structure, mesh, chosen, self._protocol.conv_thr_per_atom / tighter)

    def elastic_methods(self, structure: Structure, gap: Gap) -> list[Method]:
        method = self.method(structure, gap)
        if self.kpoints or not self.feels_fermi_surface(structure, gap):
            return [method]
        is_users_choice = self.kspacing_per_A or self.protocol == "fast"
        densities = (1.4,) if is_users_choice else (1.0, 1.4, 2.0)
        spacings, n_spins = [self._spacing(None) / d for d in densities], method["parameters"].get("nspin", 1)
        return [method | {"kpoints": mesh} for mesh in meshes_for_strains(structure, spacings, n_spins)]

    def response_methods(self, structure: Structure, gap: Gap) -> list[Method]:
        """Shifted meshes, since a point at the edge of the gap counts for far too much."""
        method = self.model_copy(update={"dispersion": None}).method(structure, gap)  # D3 moves no electron
        spacings = [self._spacing(gap.eV) * factor for factor in _RESPONSE_SPACINGS]
        meshes = [self.kpoints] if self.kpoints else [mesh_for_spacing(structure, s, True) for s in spacings]
        distinct = dict.fromkeys(map(tuple, meshes))
        return [method | {"kpoints": list(mesh), "mesh_is_shifted": True} for mesh in distinct]

    def slab_methods(self, slab: Structure, bulk: Structure, gap: Gap) -> tuple[Method, Method]:
        """They share the k-points in the plane."""
        for_slab, for_bulk = super().slab_methods(slab, bulk, gap)
        return for_slab, for_bulk | {"kpoints": [*for_slab["kpoints"][:2], for_bulk["kpoints"][2]]}

    def dipole_corrected(self, method: Method) -> Method:
        field = {"tefield": True, "dipfield": True, "edir": 3, "eamp": 0.0, "emaxpos": 0.97, "eopreg": 0.06}
        return method | {"parameters": field | method["parameters"]}

    def feels_fermi_surface(self, structure: Structure, gap: Gap) -> bool:
        return _credible(gap, structure) is None

    def has_pulay_stress(self, structure: Structure) -> bool:
        files = self._pseudopotentials(structure).values()
        is_as_measured = all(file.sssp_md5 for file in files) and not {"ecutwfc", "ecutrho"} & set(
            self.parameters
        )
        return not (is_as_measured and _WITHOUT_PULAY_STRESS.issuperset(structure.elements))

    def survey_method(self, structure: Structure) -> Method | None:
        if is_isolated(structure):
            return None
        mesh = mesh_for_spacing(structure, _SURVEY_SPACING, even=True)
        cheap = self.model_copy(update={"parameters": hybrids.without_exact_exchange(self.parameters)})
        return cheap._method(structure, mesh, {**_NARROW_SMEARING, "degauss": 0.01}, 1e-6)

    def rough_method(self, method: Method) -> Method | None:
        mesh = [math.ceil(count / 2) for count in method["kpoints"]]
        if np.prod(method["kpoints"]) < 100:
            return None
        return {**method, "kpoints": mesh, "parameters": {**method["parameters"], "conv_thr": 1e-7}}

    def refined(self, structure: Structure, gap: Gap, knob: str) -> "Espresso":
        if knob == "cutoff":
            cutoff, density = self._cutoffs(structure)
            raised = {
                "ecutwfc": round(cutoff * 1.2),
                "ecutrho": round(round(cutoff * 1.2) * density / cutoff),
            }
            return self.model_copy(update={"parameters": check_parameters(self.parameters | raised)})
        if self.kpoints:
            raise InputError("converge chooses the mesh itself: give kspacing_per_A in place of kpoints.")
        spacing = finer = self._spacing(_credible(gap, structure))
        while mesh_for_spacing(structure, finer) == mesh_for_spacing(structure, spacing):
            finer = round(finer * 0.8, 4)
        return self.model_copy(update={"kspacing_per_A": finer})

    def resolution(self, method: Method) -> dict[str, Any]:
        cutoffs = {f"{name}_Ry": method["parameters"][name] for name in ("ecutwfc", "ecutrho")}
        return cutoffs | self.sampling(method)

    def reference_doubts(self) -> list[str]:
        doubt = (
            f"The same Hubbard U acts on pure {listed(sorted(self._with_hubbard_U))}, which it describes "
            "poorly, and no fitted correction makes up for that here."
        )
        return [doubt] if self.hubbard_U_eV else []

    def reference_shifts(self, compound: Structure) -> dict[str, float]:
        if not self._is_pbe:
            return {}
        shifts = anion_shifts(compound, MOLECULE_SHIFTS)
        for metal in correlated_ions(compound):
            has_usual_U = self.hubbard_U_eV.get(f"{metal}-3d") == USUAL_U_EV[metal]
            is_fitted_file = self._pseudopotentials(compound)[metal].path.name == usual_file(metal)
            if has_usual_U and is_fitted_file and metal in METAL_SHIFTS:
                shifts[metal] = METAL_SHIFTS[metal]
        return shifts

    def for_metallic(self, elements: Collection[str]) -> "Espresso":
        return self._with_U_on(self._with_hubbard_U - set(elements))

    def _with_U_on(self, elements: Collection[str]) -> "Espresso":
        kept = {shell: U for shell, U in self.hubbard_U_eV.items() if shell.partition("-")[0] in elements}
        return self.model_copy(update={"hubbard_U_eV": kept})

    def for_reference(self, compound: Structure, reference: Structure) -> "Espresso":
        for_one_cell = [name for name in self.parameters if name in _FOR_ONE_CELL]
        if for_one_cell or self.kpoints:
            raise InputError(
                f"{(for_one_cell or ['kpoints'])[0]} suits one cell, not all that are compared. "
                "Leave it out; kspacing_per_A sets the mesh of every cell."
            )
        parameters = self.parameters | dict(zip(("ecutwfc", "ecutrho"), self._cutoffs(compound), strict=True))
        magnetic = self.magnetic
        if not reference.pbc.any():  # a molecule keeps its own spin: O2 is a triplet whatever the oxide is
            parameters.pop("nspin", None)
            magnetic = None
        changed = {"parameters": check_parameters(parameters), "magnetic": magnetic}
        return self._with_U_on(reference.elements).model_copy(update=changed)

    def alike(self, structures: list[Structure]) -> list[Calculator]:
        """At the highest cutoffs of any. Those that have them keep their settings, and so their results."""
        present = list({number for structure in structures for number in structure.numbers.tolist()})
        whole = Structure(np.array(present), np.zeros((len(present), 3)), np.eye(3))
        calculators: list[Calculator] = []
        for structure in structures:
            raised = self.for_reference(whole, structure)
            has_them = structure.pbc.any() and self._cutoffs(structure) == self._cutoffs(whole)
            calculators.append(self._with_U_on(structure.elements) if has_them else raised)
        return calculators

    def tolerances(self) -> tuple[float, float]:
        return self._protocol.max_force, self._protocol.max_stress

    def strain(self, gap: Gap) -> float:
        return 0.01 if gap.eV is None else 0.005

    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        n_spins = 2 if any(self._moments(structure)) else 1
        files = self._pseudopotentials(structure).values()
        basis = Basis(*self._cutoffs(structure), self.parameters, all(f.is_norm_conserving for f in files))
        if is_isolated(structure):
            boxed = in_box(structure, vacuum_for(structure))
            return scf_seconds(boxed, 1, n_spins, 1, basis) / 2  # orbitals at Γ are real
        gap = 1.0 if _GAP_FORMERS & set(structure.elements) else None
        mesh = list(self.kpoints or mesh_for_spacing(structure, self._spacing(gap)))
        n_points = n_spins * irreducible_points(structure, mesh, n_operations, n_cells)
        return scf_seconds(structure, n_cells, n_points, max(math.prod(mesh) / n_cells, 1), basis)

    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        return scheduling(structure, method)

    @classmethod
    def compute(cls, structure: Structure, method: Method, goal: Any) -> GoalResult:
        if isinstance(goal, BandStructure):
            return run_bands(structure, method, goal)
        if isinstance(goal, FieldResponse):
            return run_response(structure, method)
        if isinstance(goal, Dynamics):
            return run_dynamics(structure, method, goal)
        return run_espresso(structure, method, goal)

    def _method(
        self, structure: Structure, mesh: list[int], chosen: dict[str, Any], conv_thr: float
    ) -> Method:
        version = versions.find_version(installation.find_program())
        self.prepare(set(structure.elements))
        cutoff, density = self._cutoffs(structure)
        moments = self._moments(structure)
        if "occupations" in self.parameters or {"degauss", "smearing"} & set(self.parameters):
            smeared = self.parameters.get("occupations", "smearing") == "smearing"
            unsmeared = {key: value for key, value in chosen.items() if key not in self._cold_smearing}
            chosen = unsmeared | (self._cold_smearing if smeared else {})
        if any(moments):
            chosen = {"nspin": 2, "mixing_beta": 0.4} | chosen
        defaults: dict[str, Any] = {
            "ecutwfc": cutoff,
            "ecutrho": density,
            "conv_thr": conv_thr * len(structure),
        }
        if self.dispersion:
            damping = {"d3": 3, "d3bj": 4}[self.dispersion]
            defaults |= {"vdw_corr": "dft-d3", "dftd3_version": damping, "dftd3_threebody": False}
        return {
            "calculator": self.name,
            "version": f"pw.x {version}",
            "library": self._protocol.library,
            "pseudopotentials": {
                element: {"file": file.path.name, "md5": file.md5}
                for element, file in self._pseudopotentials(structure).items()
            },
            "kpoints": mesh,
            **({"dispersion": self.dispersion} if self.dispersion else {}),
            **({"has_forces": False} if self.lack_of_forces(structure.elements) else {}),
            "parameters": defaults | chosen | self.parameters,
            "overridden": sorted(self.parameters),
            "hubbard_U_eV": self.hubbard_U_eV,
            # By element where the structure has none of its own, so that one method fits related cells.
            "moments": None
            if not any(moments)
            else "structure"
            if structure.magmoms is not None and structure.magmoms.any()
            else dict(zip(structure.symbols, moments, strict=True)),
        }


def _credible(gap: Gap, structure: Structure) -> float | None:
    """A mesh can miss the small pockets of metals such as Ca, so among metals only a clear gap counts."""
    is_clear = gap.eV is not None and (gap.eV >= 0.5 or _GAP_FORMERS & set(structure.elements))
    return gap.eV if is_clear else None
