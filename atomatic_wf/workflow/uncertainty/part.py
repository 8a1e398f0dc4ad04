"""What a task declares so that its numbers get error bars, and are refined until they meet a tolerance."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, field_validator

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.goals import BaseGoal, Goal
from atomatic_wf.errors import suggest
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import Calculating, Task, Values
from atomatic_wf.workflow.uncertainty.values import (
    Numbers,
    Place,
    Uncertainties,
    named_values,
    numbers_in,
)

COMMON_PARAMETERS = {"tolerance", "max_core_hours"}
# In an output, for `sketch` and `scatter` alone. It is not stored.
FOR_EVIDENCE = "for_evidence"
_MOST_NUMBERS = 200  # of one key; beyond that only those of the headline get an error bar


class Aim(NamedTuple):
    """How well one key of an output is wanted by default."""

    share: float | None = None  # of its value; with None it has an error bar, and no tolerance
    small: float = 0.0  # a value below this counts as this, wherever a share of it is taken
    quantity: str | None = None  # whose measured error is the method's; see calculators/potential_errors.py
    power: float = 1.0  # of that quantity: 3 for a volume


@dataclass(frozen=True)
class Notch:
    """One setting of a knob."""

    size: float  # it grows as the setting gets finer
    text: str  # such as "108 sites"
    parameters: dict[str, Any] = field(default_factory=dict)  # of the task
    shortcut: Callable[[], Calculating[Values]] | None = None  # gives its output for less than a whole run


@dataclass(frozen=True)
class Knob:
    """A parameter that leaves a numerical error, such as the size of a supercell."""

    name: str
    now: Notch
    coarser: Notch | None  # tried for evidence; where there is none, a potential tries the finer one
    finer: Notch | None
    order: float  # the error falls as the size to the power of minus this
    is_given: bool = False  # by the user, so that only a `tolerance` turns it
    known: Numbers | None = None  # its errors, where the run itself tells them
    exact: tuple[Place, ...] = ()  # the numbers that do not depend on it, or the start of their places
    lends_cells: bool = False  # its coarser run also serves to try the calculator's knobs, for less


class HasUncertainty(Task):
    """A task whose numbers get error bars. `run` is one run, and the mechanism makes any others.

    Where its numbers are sums of energies, `run` lists those in its output under `stored.SUMS`.
    """

    tolerance: dict[str, Annotated[float, Field(gt=0)]] | None = Field(
        None, description="Output → the numerical uncertainty to refine it to, as in {C44_GPa: 0.5}"
    )
    max_core_hours: float | None = Field(None, ge=0, description="The most that refining may add")

    aims: ClassVar[dict[str, Aim]]  # by a pattern for keys of the output or the summary
    varied_goals: ClassVar[tuple[type[BaseGoal], ...]] = (Goal,)  # those that DFT's knobs act on
    varied_knobs: ClassVar[tuple[str, ...]] = ("mesh", "cutoff", "smearing")  # of those, the ones that count
    metal_mesh_order: ClassVar[float] = 3  # the swings with a metal's k-mesh fall as n to minus this power
    feels_smearing: ClassVar[bool] = False  # so much that a metal's usual one is tried by default

    @field_validator("tolerance", mode="before")
    @classmethod
    def _names_own_outputs(cls, given: Any) -> Any:
        examples = [key for key in (*cls.headline, *cls.Output.__annotations__) if cls.aim_for(key)]
        if given is not None and not isinstance(given, dict):
            raise ValueError(f"say which output it is for, as in {{{examples[0]}: {str(given)[:20]}}}.")
        for key in given or {}:
            if not cls.aim_for(str(key)):
                raise ValueError(f"'{str(key)[:60]}' has no error bar here. {suggest(str(key), examples)}")
        return given

    def knobs(self, material: Material, output: Values) -> list[Knob]:
        """Return the task's own knobs, as they stand in the run that gave this output."""
        return []

    def scatter(self, material: Material, output: Values) -> Numbers:
        """Return the errors that no knob lowers."""
        return {}

    def own_method_errors(self, output: Values) -> Numbers:
        """Return the errors of a method that the task chose itself. They take the place of the table's."""
        return {}

    def seeks_evidence(self, structure: Structure, calculator: Calculator) -> bool:
        """Tell whether it makes further calculations for an error bar if no `tolerance` asks for them."""
        return True

    def expected_runs(self, structure: Structure, calculator: Calculator) -> float:
        """Guess what it costs with its default tolerances, in units of its first run."""
        return 1.25

    def sketch(self, material: Material, output: Values) -> Calculating[Values]:
        """Find the output again as cheaply as can be. The mechanism changes the method of each request."""
        _, again = yield from self.run(without_energies(material))
        return again

    def numbers_beside_sums(self, material: Material, output: Values) -> Calculating[Numbers]:
        """Find again those numbers that are no sums of energies, in a task whose other numbers are."""
        yield from ()
        return {}

    def concluded(self, material: Material, output: Values, found: Uncertainties) -> tuple[Material, Values]:
        """Return the result, with whatever follows from its error bars."""
        return material, output

    def starts_again_from(self, start: Material, end: Material) -> Material:
        """Return the material for further runs. By default it keeps what the first run found out."""
        return replace(end, warnings=start.warnings) if self.takes_structure else start

    def at(self, notch: Notch) -> Self:
        """Return the task with a knob at that setting."""
        return self.model_copy(update=notch.parameters)

    def own_parameters(self) -> dict[str, Any]:
        """Return its parameters without those that all such tasks have."""
        return self.model_dump(exclude=COMMON_PARAMETERS)

    @classmethod
    def aim_for(cls, key: str) -> Aim | None:
        """Return the aim for a key, or None if that key gets no error bar."""
        return next((aim for pattern, aim in cls.aims.items() if re.fullmatch(pattern, key)), None)

    @classmethod
    def numbers(cls, output: Values) -> Numbers:
        """Return the numbers that get an error bar, under all the names that tables give them."""
        summary = cls.summary(output)
        numbers: Numbers = {}
        for key, value in named_values(output, summary).items():
            if cls.aim_for(key):
                own = numbers_in(value, (key,))
                numbers |= own if len(own) <= _MOST_NUMBERS else numbers_in(summary.get(key), (key,))
        return numbers


def without_energies(material: Material) -> Material:
    """Return the material without the results that a run would take over, as they are of another method."""
    return material.knowing(reference=None, calculated=None)
