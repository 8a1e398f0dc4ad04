"""The parts of tasks that work on earlier results, and so decide how a document goes on."""

from typing import Any, ClassVar, Self

from pydantic import PrivateAttr

from atomatic_wf.workflow.inputs import Input
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import Task, Values


class Decides(Task):
    """A task whose result decides what it hands on, so that the steps after it are planned once it has run.

    One that hands on some of its candidates lists them in its output under `stored.CHOSEN`, the best first.
    """

    chosen_keys: ClassVar[tuple[str, ...]] = ()  # the outputs that it gives each of them, if it gives any

    def most_chosen(self, n_candidates: int) -> int:
        """Return the largest number of branches that it can hand on."""
        return 1


class MatchesInputs(Task):
    """A task that takes one branch of each step that it names, like with like, for each result."""


class NamesResults(Task):
    """A task with an expression, whose steps and jobs are its operands."""

    _operands: list[Input] = PrivateAttr(default_factory=list)

    @property
    def expression_text(self) -> str:
        """The expression, as the user wrote it."""
        raise NotImplementedError

    def with_operands(self, operands: list[Input]) -> Self:
        """Return a copy that holds the results that its expression names."""
        copy = self.model_copy()
        copy.hold_operands(operands)
        return copy

    def hold_operands(self, operands: list[Input]) -> None:
        """Keep them beside its parameters, which alone are stored. Only `with_operands` calls this."""
        self._operands = operands

    def expected_unit(self) -> str:
        """Return the unit of the expression's value, or raise InputError, before its operands have run."""
        raise NotImplementedError


class Selects(Decides, NamesResults):
    """A task that hands on some candidates as they are, each with its own outputs and warnings."""

    def grouping_keys(self) -> list[str]:
        """Return the ranged values for each of which it chooses separately."""
        raise NotImplementedError


def chosen_entry(
    candidate: Input, material: Material | None = None, output: Values | None = None
) -> dict[str, Any]:
    """Describe a candidate that is handed on. With no material, the step's own is meant."""
    entry: dict[str, Any] = {"position": candidate.position, "label": candidate.label}
    if material is not None:
        entry["value"] = material.to_value(output or {})
    return entry
