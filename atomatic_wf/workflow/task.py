"""What a task is: parameters, a description of itself, and a generator that asks for calculations.

`results = yield requests` makes each request a job of its own (see jobs.py). The generator is replayed
from its start after each batch, so it must be deterministic and have no side effects.
"""

from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypedDict

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypeVar

from atomatic_wf.calculators.base import Calculator, Knowledge, Method
from atomatic_wf.calculators.goals import BaseGoal, Goal, GoalResult, Outcome
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.measurements import Measurement

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
R = TypeVar("R", bound=GoalResult, default=Outcome)
Values = Mapping[str, Any]  # an output as it was stored, perhaps by a release that had fewer keys
ANY_SHAPE = (0, 1, 2, 3)


@dataclass(frozen=True)
class Request(Generic[R]):
    label: str  # names the job, and its failure
    structure: Structure
    method: Method
    goal: BaseGoal[R] = field(default_factory=Goal)  # type: ignore[arg-type]
    is_estimate: bool = False  # only guides later calculations, so its warnings are not passed on


Calculating = Generator[list[Request[Any]], list[Any], T]


@dataclass(frozen=True)
class Workload:
    n_calculations: int = 0
    core_seconds: float = 0.0
    disk_bytes: float = 0.0  # what it adds to the project, where that is much, as for a trajectory

    def __add__(self, other: "Workload") -> "Workload":
        return Workload(
            self.n_calculations + other.n_calculations,
            self.core_seconds + other.core_seconds,
            self.disk_bytes + other.disk_bytes,
        )


class NoOutput(TypedDict):
    pass


class Task(BaseModel):
    """A subclass describes itself, and the schema, help, parser, report and manual follow from that.

    The first paragraph of its docstring is its help, and the rest is its page in the manual. Its fields
    are its parameters; one of the type `Input` or `Inputs` names further steps or jobs.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # A TypedDict. Each value is Annotated with its meaning, and with its unit if the key ends in none.
    Output: ClassVar[type] = NoOutput
    headline: ClassVar[tuple[str, ...]] = ()  # the keys that tables and the agent show
    title: ClassVar[str | None] = None  # of its plots; else its name

    dimensions: ClassVar[tuple[int, ...]] = (3,)  # 0 a molecule, 1 a wire, 2 a layer, 3 a bulk crystal
    calculates: ClassVar[bool] = True
    needs_forces: ClassVar[bool] = True  # or a stress; false for one that can do with energies alone
    needs_relaxed: ClassVar[bool] = True  # `atomatic run` puts a relax step before it
    suits_given_cell: ClassVar[bool] = False  # "don't relax" in a request can only mean: no such step
    relaxed_by: ClassVar[dict[str, Any]] = {}  # that step's parameters
    in_place_of: ClassVar[str | None] = (
        None  # a task whose phrases mean this one, for the shapes that this takes
    )
    takes_structure: ClassVar[bool] = True  # false for one that works on its `Inputs` alone
    changes_structure: ClassVar[bool] = False  # it is there for the structure that it hands on
    goals: ClassVar[tuple[type[BaseGoal], ...]] = (Goal,)  # the kinds that it asks for
    needs: ClassVar[tuple[Knowledge, ...]] = ()  # what its calculator must know of
    # Where no calculator is named: a potential must have been measured to be right for these quantities
    # (see calculators/potential_errors.py). A task that names none gets EMT if it trusts that, else DFT.
    measured_as: ClassVar[tuple[str, ...]] = ()
    trusts_emt: ClassVar[bool] = True
    default_calculator: ClassVar[str | None] = None  # takes the place of that choice
    is_dynamics: ClassVar[bool] = False  # too long for DFT, so it gets the best potential
    most_rounds: ClassVar[int] = 200  # of batches, beyond which it is taken never to end
    shows_measured: ClassVar[bool] = False  # an answer gives the measured value unasked
    checked_against: ClassVar[str | None] = None  # a task whose result `cross_check` is given

    # Patterns for what people ask, each with the output that answers it, or None for the whole headline.
    # They match whole words in any case, and a space matches a hyphen. An output may hold a group, as \1.
    phrases: ClassVar[dict[str, str | None]] = {}
    # Patterns for further words, each with the parameters that it sets. Text there may hold a group.
    parameter_phrases: ClassVar[dict[str, dict[str, Any]]] = {}
    fillers: ClassVar[str] = ""  # a pattern for words that add nothing, once a phrase has asked for it
    hints: ClassVar[str] = ""  # stems that a paraphrase would hold; they limit a small model's choice
    topic: ClassVar[str | None] = None  # its name in everyday words, for a small model
    usual_parameters: ClassVar[tuple[str, ...]] = ()  # a model is told of these, and of the required ones

    def preview(self, structure: Structure) -> Imported:
        """Before anything runs: the atoms that this step hands on, or InputError if it cannot be done."""
        return Imported(structure)

    def starting_from(self, material: Material) -> Self:
        """Return the task with what it needs of the context in `preview`, the checks and `workload`."""
        return self

    def parent_lattice_after(self, material: Material) -> dict[str, Any] | None:
        """Return the context's record of a random alloy's lattice, as this step will hand it on."""
        return material.context.parent_lattice

    def structure_names(self) -> list[str]:
        """Files, steps or jobs in its parameters, of which it needs only the atoms."""
        return []

    def with_structures(self, found: Mapping[str, Imported]) -> Self:
        """With those atoms in place of their names."""
        return self

    @classmethod
    def as_one_range(cls, tasks: list[Self], calculator: Calculator) -> dict[str, Any]:
        """Parameters that all of a step's sets of parameters must share, for their results to compare."""
        return {}

    def branches(self, structure: Structure) -> list[tuple[Self, dict[str, Any]]]:
        """For a step that gives several results of one start: each one's parameters, and its variant."""
        return [(self, {})]

    def pressure_after(self, pressure_GPa: float) -> float:
        """Given that of its start."""
        return pressure_GPa

    @classmethod
    def usual_candidates(cls, materials: list[str]) -> list[str]:
        """For a request in words: its materials, such as "hcp Cu", with the rivals that it leaves unsaid."""
        return materials

    @classmethod
    def system_steps(cls, elements: list[str]) -> list[dict[str, Any]]:
        """For a request that names only elements, as in Cu-Au: steps that give its candidates."""
        raise NotImplementedError

    @classmethod
    def asked_parameters(cls, outputs: list[str], pressures_GPa: list[float]) -> dict[str, Any]:
        """For a request in words that asks for these outputs."""
        return {}

    def added_elements(self) -> tuple[str, ...]:
        """Those that it brings itself, which a default calculator must serve too."""
        return ()

    def lack_in(self, calculator: Calculator) -> str | None:
        """Say what this task needs and the calculator cannot do, in words that follow its title."""
        for goal in self.goals:
            if not issubclass(goal, calculator.goals):
                return f"cannot compute {goal.kind.partition('/')[0].replace('_', ' ')}"
        for what in self.needs:
            if not calculator.knows(what):
                return f"knows nothing of {what.replace('_', ' ')}"
        return None

    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        calculator.check(structure)

    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        """Raise InputError if this cannot be done at the pressure that earlier steps relaxed to."""

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        """A guess of the cost; by default, that of one single point."""
        return Workload(1, calculator.core_seconds(structure, 1))

    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        raise NotImplementedError

    @classmethod
    def summary(cls, output: Values) -> dict[str, Any]:
        return {key: output[key] for key in cls.headline if key in output}

    @classmethod
    def methods_text(cls, outputs: list[Values]) -> str:
        """Its sentences in a report, for all of its results there."""
        return ""

    @classmethod
    def measurements(cls, formula: str) -> list[Measurement]:
        """Measured values of its outputs, which `show` and the agent give beside a result."""
        return []

    @classmethod
    def cross_check(cls, output: Values, other: Values) -> list[str]:
        """Warnings, given a result of the task `checked_against` for the same structure and calculator.

        It is made on reading, so that neither step waits for the other.
        """
        return []

    @classmethod
    def curves(cls, output: Values) -> dict[str, dict[str, Any]]:
        """For `export --curve`: by name, columns of equal length whose names end in their units."""
        return {}

    @classmethod
    def cell_labels(cls, output: Values) -> dict[str, str]:
        """For `export --cell`: by name, the label of the calculations that relaxed it, or its first words."""
        return {}

    @classmethod
    def frames(cls, output: Values, calculations: Iterable[tuple[str, Values]]) -> Iterator[Structure]:
        """For `export`: its trajectory or path, given the label and result of each of its calculations."""
        raise NotImplementedError

    @classmethod
    def overlay(cls, figure: "Figure", outputs: Mapping[str, Values]) -> None:
        """Draw several results on shared axes, each under its label. Without it, trends are drawn."""
        raise NotImplementedError

    @classmethod
    def plot(cls, figure: "Figure", output: Values) -> None:
        raise NotImplementedError

    @classmethod
    def has_plot(cls) -> bool:
        return cls.defines("plot")

    @classmethod
    def defines(cls, method: str) -> bool:
        return any(method in vars(base) for base in cls.__mro__ if base is not Task)


def calculate(request: Request[R]) -> Calculating[R]:
    return (yield [request])[0]


def relaxation_goal(calculator: Calculator, move: Any, **changes: Any) -> Goal:
    if move == "nothing":
        return Goal()
    force, stress = calculator.tolerances()
    return Goal(move, **{"max_force_eV_A": force, "max_stress_GPa": stress, "max_steps": 500, **changes})


def pressure_if_any(output: Values) -> dict[str, float]:
    """For a summary."""
    return {"pressure_GPa": output["pressure_GPa"]} if output["pressure_GPa"] else {}
