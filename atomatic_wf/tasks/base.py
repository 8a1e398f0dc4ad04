"""What a task is: parameters, and a generator that asks for calculations and returns a result.

`outcomes = yield requests` makes each request a job of its own (see jobs.py). The generator is replayed
from its start after each batch, so it must be deterministic and have no side effects.
"""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict

from atomatic_wf.calculators.base import Calculator, Goal, Method, Outcome
from atomatic_wf.structures.value import Imported, Structure
from atomatic_wf.tasks.material import Material

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
Output = dict[str, Any]


@dataclass(frozen=True)
class Request:
    label: str  # names the job, and its failure
    structure: Structure
    method: Method
    goal: Goal = field(default_factory=Goal)
    is_estimate: bool = False  # only guides later calculations, so its warnings are not passed on


Calculating = Generator[list[Request], list[Outcome], T]


@dataclass(frozen=True)
class Workload:
    n_calculations: int = 0
    core_seconds: float = 0.0


class Task(BaseModel):
    """The docstring of a subclass, and the descriptions of its fields, are its help text."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    calculates: ClassVar[bool] = True
    needs_relaxed: ClassVar[bool] = True  # `atomatic run` puts a relax step before it
    headline: ClassVar[tuple[str, ...]] = ()  # the keys of the output that tables and the agent show
    has_plot: ClassVar[bool] = False

    def preview(self, structure: Structure) -> Imported:
        """Before anything runs: the atoms that this step hands on, or InputError if it cannot be done."""
        return Imported(structure)

    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        calculator.check(structure)

    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        """Raise InputError if this cannot be done at the pressure that earlier steps relaxed to."""

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        return Workload()

    def run(self, material: Material) -> Calculating[tuple[Material, Output]]:
        raise NotImplementedError

    @classmethod
    def summary(cls, output: Output) -> Output:
        return {key: output[key] for key in cls.headline if key in output}

    @classmethod
    def plot(cls, figure: "Figure", output: Output) -> None:
        raise NotImplementedError


def calculate(request: Request) -> Calculating[Outcome]:
    return (yield [request])[0]


def relaxation_goal(calculator: Calculator, move: Any, **changes: Any) -> Goal:
    if move == "nothing":
        return Goal()
    force, stress = calculator.tolerances()
    return Goal(move, **{"max_force_eV_A": force, "max_stress_GPa": stress, "max_steps": 500, **changes})
