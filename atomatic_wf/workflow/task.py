"""What a task is: parameters, a description of itself, and a generator that asks for calculations.

`results = yield requests` makes each request a job of its own (see jobs.py). The generator is replayed
from its start after each batch, so it must be deterministic and have no side effects.

What only some tasks need is in task_parts.py.
"""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypedDict

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypeVar

from atomatic_wf.calculators.base import Calculator, Knowledge, Method
from atomatic_wf.calculators.goals import Analysis, BaseGoal, Goal, GoalResult, Outcome
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.workflow.material import Material

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
R = TypeVar("R", bound=GoalResult, default=Outcome)
Values = Mapping[str, Any]  # an output as it was stored, perhaps by a release that had fewer keys
ANY_SHAPE = (0, 1, 2, 3)


@dataclass(frozen=True)
class Request(Generic[R]):
    """One calculation that a task asks for. It becomes a job, and is reused."""

    label: str  # names the job, and its failure
    structure: Structure
    method: Method
    goal: BaseGoal[R] = field(default_factory=Goal)  # type: ignore[arg-type]
    is_estimate: bool = False  # only guides later calculations, so its warnings are not passed on
    may_fail: bool = False  # if it does, its CalculationError is given in place of its result


Calculating = Generator[list[Request[Any]], list[Any], T]


@dataclass(frozen=True)
class Workload:
    """A guess of what a step costs if nothing can be reused."""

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
    """The output of a task that declares none."""


class Task(BaseModel):
    """A subclass describes itself, and the schema, help, parser, report and manual follow from that.

    The first paragraph of its docstring is its help, and the rest is its page in the manual. Its fields
    are its parameters; one of the type `Input` or `Inputs` names further steps or jobs.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # What it gives. `Output` is a TypedDict, in which each value is Annotated with its meaning, and with
    # its unit if the key ends in none.
    Output: ClassVar[type] = NoOutput
    headline: ClassVar[tuple[str, ...]] = ()  # the keys that tables and the agent show
    title: ClassVar[str | None] = None  # of its plots; else its name

    # What it takes.
    dimensions: ClassVar[tuple[int, ...]] = (3,)  # 0 a molecule, 1 a wire, 2 a layer, 3 a bulk crystal
    for_other_shapes: ClassVar[str] = ""  # a sentence that ends the refusal of any other
    needs_relaxed: ClassVar[bool] = True  # `atomatic run` puts a relax step before it
    takes_structure: ClassVar[bool] = True  # false for one that works on its `Inputs` alone

    # What it asks of a calculator.
    calculates: ClassVar[bool] = True
    goals: ClassVar[tuple[type[BaseGoal], ...]] = (Goal,)  # the kinds that it asks for
    needs: ClassVar[tuple[Knowledge, ...]] = ()  # what its calculator must know of
    # Where no calculator is named: a potential must have been measured to be right for these quantities
    # (see calculators/potential_errors.py). A task that names none gets EMT if it trusts that, else DFT.
    measured_as: ClassVar[tuple[str, ...]] = ()
    trusts_emt: ClassVar[bool] = True
    default_calculator: ClassVar[str | None] = None  # takes the place of that choice

    # Patterns for what people ask, each with the output that answers it, or None for the whole headline.
    # They match whole words in any case, and a space matches a hyphen. An output may hold a group, as \1.
    phrases: ClassVar[dict[str, str | None]] = {}
    usual_parameters: ClassVar[tuple[str, ...]] = ()  # a model is told of these, and of the required ones

    def asked_goals(self) -> tuple[type[BaseGoal], ...]:
        """Return its `goals`, with any that its parameters add."""
        return self.goals

    def measured_quantities(self) -> tuple[str, ...]:
        """Return those of `measured_as` that it gives with these parameters."""
        return self.measured_as

    def preview(self, structure: Structure) -> Imported:
        """Return the atoms that this step will hand on, or raise InputError, before anything runs."""
        return Imported(structure)

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        """Guess the cost of this step. By default it is that of one single point."""
        return Workload(1, calculator.core_seconds(structure, 1))

    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        """Yield batches of requests, and return the material for the next step with this one's output."""
        raise NotImplementedError

    @classmethod
    def summary(cls, output: Values) -> dict[str, Any]:
        """Return the few values that tables and the agent show. By default they are the headline's."""
        return {key: output[key] for key in cls.headline if key in output}

    @classmethod
    def methods_text(cls, outputs: list[Values]) -> str:
        """Return the task's sentences in a report, for all of its results there."""
        return ""

    @classmethod
    def plot(cls, figure: "Figure", output: Values) -> None:
        """Draw one result. A task that leaves this out has no plot."""
        raise NotImplementedError


def has_plot(task: type[Task]) -> bool:
    """Tell whether the task draws its results."""
    return any("plot" in vars(base) for base in task.__mro__ if base is not Task)


def lack_in(calculator: Calculator, task: Task) -> str | None:
    """Say what the task needs and the calculator cannot do, in words that follow the calculator's title."""
    for goal in task.asked_goals():
        if not issubclass(goal, (*calculator.goals, Analysis)):
            return f"cannot compute {goal.kind.partition('/')[0].replace('_', ' ')}"
    for what in task.needs:
        if not calculator.knows(what):
            return f"knows nothing of {what.replace('_', ' ')}"
    return None


def calculate(request: Request[R]) -> Calculating[R]:
    """Ask for one calculation, and return its result. Use it with `yield from`."""
    return (yield [request])[0]


def relaxation_goal(calculator: Calculator, move: Any, **changes: Any) -> Goal:
    """Return the goal of relaxing what `move` names, to the calculator's tolerances."""
    if move == "nothing":
        return Goal()
    force, stress = calculator.tolerances()
    return Goal(move, **{"max_force_eV_A": force, "max_stress_GPa": stress, "max_steps": 500, **changes})


def pressure_if_any(output: Values) -> dict[str, float]:
    """Return the pressure as an entry for a summary, or nothing if it is zero."""
    return {"pressure_GPa": output["pressure_GPa"]} if output["pressure_GPa"] else {}
