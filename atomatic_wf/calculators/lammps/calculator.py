from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from atomatic_wf.calculators.ase_driver import as_ase_calculator
from atomatic_wf.calculators.base import Calculator, Diagnosis, Knowledge, Method, Purpose
from atomatic_wf.calculators.checksums import require_unchanged
from atomatic_wf.calculators.dynamics import Dynamics
from atomatic_wf.calculators.goals import AseGoal, BaseGoal, Gap, Goal, GoalResult
from atomatic_wf.calculators.lammps import installation
from atomatic_wf.calculators.lammps.potential import Potential, is_kept, keep, needs_library, read_potential
from atomatic_wf.calculators.lammps.run import run_dynamics, single_points
from atomatic_wf.calculators.relaxation.search import meet_goal
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.prose import Citation, listed, values_of
from atomatic_wf.structures.value import Structure

_PAPER = Citation(
    "A. P. Thompson et al., Comput. Phys. Commun. 271, 108171 (2022)", "10.1016/j.cpc.2021.108171"
)
_ATOMS_PER_CORE = 2_000

Checksum = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Lammps(Calculator):
    """An empirical `potential` file, for dynamics and large cells."""

    potential: str | None = Field(
        None, max_length=1000, description="A path, or a file that comes with LAMMPS: Cu_mishin1.eam.alloy"
    )
    library: str | None = Field(
        None, max_length=1000, description="For MEAM; default: library.meam beside it"
    )
    element_order: list[str] | None = Field(None, max_length=20, description="As a MEAM file numbers them")
    checksums: list[Checksum] = Field([])  # of those files; the planner sets them

    note: ClassVar[str] = "An empirical potential holds only for what it was fitted to."
    goals: ClassVar[tuple[type[BaseGoal], ...]] = (Goal, AseGoal)
    knowledge: ClassVar[frozenset[Knowledge]] = frozenset({"free_atoms"})
    volume_step: ClassVar[float] = 0.01

    def with_files(self, read: Callable[[str], bytes | None]) -> Self:
        if self.potential is None or (self.checksums and all(map(is_kept, self.checksums))):
            return self
        checksums = [keep(_content(self.potential, read))]
        if needs_library(self.potential, checksums[0]):
            library = self.library or str(Path(self.potential).with_name("library.meam"))
            checksums.append(keep(_content(library, read)))
        elif self.library or self.element_order:
            raise InputError("library and element_order go only with a MEAM parameter file.")
        if self.checksums not in ([], checksums):
            raise InputError(f"{self.potential} is not the file that checksums names. Leave those out.")
        return self.model_copy(update={"checksums": checksums})

    def served_elements(self) -> tuple[str, ...] | None:
        return self._potential.elements if self.checksums else None

    def check(self, structure: Structure) -> None:
        potential = self._potential
        if potential.style == "meam" and len(potential.texts) == 1 and len(structure.elements) > 1:
            raise InputError("A MEAM library alone describes pure elements. Give the alloy's parameter file.")
        super().check(structure)

    def title(self) -> str:
        return f"The potential {Path(self.potential or '').name}"

    def describe(self, structure: Structure) -> dict[str, Any]:
        return {"pair_style": self._potential.style}

    def diagnose(self) -> Diagnosis:
        if not installation.is_installed():
            return Diagnosis("absent", "installed on first need, or now by `atomatic setup lammps`")
        return Diagnosis("ok", f"{installation.version()} at {installation.command()[-1]}")

    @classmethod
    def methods_text(cls, methods: list[Method]) -> str:
        potentials = listed(
            f"{method['potential']} ({method['citation'] or 'its header cites no source'})"
            for method in methods
        )
        return f"Energies and forces came from {values_of(methods, 'version')} {_PAPER}, with {potentials}."

    def method(self, structure: Structure, gap: Gap, purpose: Purpose = "standard") -> Method:
        return {
            "calculator": self.name,
            "version": installation.version(),
            "potential": Path(str(self.potential)).name,
            "pair_style": self._potential.style,
            "element_order": self.element_order,
            "sha256": self.checksums,
            "citation": self._potential.citation,
        }

    def tolerances(self) -> tuple[float, float]:
        return 1e-4, 1e-3

    def strain(self, gap: Gap) -> float:
        return 0.002

    def prepare(self, elements: set[str]) -> None:
        installation.version()
        if self.potential is None:  # `atomatic setup`
            installation.install_potentials()

    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        return (4e-6 if self._potential.style.startswith("eam") else 2e-5) * len(structure) * n_cells

    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        cores = len(structure) // _ATOMS_PER_CORE
        is_parallel = installation.CORES in " ".join(installation.own_command() or [])
        return {"max_cores": cores if is_parallel else 1, "expensive": True} if cores else {}

    @classmethod
    def compute(cls, structure: Structure, method: Method, goal: Goal | AseGoal) -> GoalResult:
        require_unchanged("LAMMPS", method["version"], installation.version())
        potential = _read(method["potential"], method["sha256"], method["element_order"])
        if isinstance(goal, Dynamics):
            return run_dynamics(potential, structure, goal)
        with single_points(potential) as measure:
            if isinstance(goal, Goal):
                return meet_goal(measure, structure, goal)
            atoms = structure.to_atoms()
            atoms.calc = as_ase_calculator(measure, structure)
            return goal.meet(atoms)

    @property
    def _potential(self) -> Potential:
        if self.potential is None:
            raise InputError("lammps needs a potential, as in calculator.potential=Cu_mishin1.eam.alloy.")
        return _read(Path(self.potential).name, self.checksums, self.element_order)


def _read(name: str, checksums: list[str], order: list[str] | None) -> Potential:
    return read_potential(name, tuple(checksums), tuple(order) if order else None)


def _content(name: str, read: Callable[[str], bytes | None]) -> bytes:
    if (content := read(name)) is not None:
        return content
    if "/" in name:
        raise InputError(f"The potential {name[:200]} does not exist.")
    if path := installation.included_potential(name):
        return path.read_bytes()
    hint = suggest(name, sorted(path.name for path in installation.install_potentials().glob("[!.]*")))
    raise InputError(f"The potential {name[:80]} is neither a file here nor one of LAMMPS's. {hint}")
