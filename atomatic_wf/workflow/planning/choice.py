"""What one result of a step starts from."""

from dataclasses import dataclass, field

from atomatic_wf.workflow.documents.validation import Variant
from atomatic_wf.workflow.planning.planned import PlannedInput, PlannedStep


@dataclass(frozen=True)
class Choice:
    """One way to pick a step's parent, its parameters and its named inputs."""

    parent: PlannedStep | None
    inherited: Variant  # the ranged values of the steps before it
    operands: tuple[PlannedInput, ...] = ()  # the results that its parameters were computed from
    inputs: dict[str, list[PlannedInput]] = field(default_factory=dict)
    own: Variant = field(default_factory=dict)
    named_jobs: tuple[str, ...] = ()
    error: str | None = None  # why the step has no branch to give for this start

    @property
    def starts(self) -> list[PlannedStep]:
        """The parent and the inputs, whose atoms the step works on."""
        starts = [self.parent] if self.parent else []
        for inputs in self.inputs.values():
            starts += [given.branch for given in inputs]
        return starts

    def variant(self, step_id: str, more: Variant | None = None) -> Variant:
        """Return all its ranged values. One whose name is taken gets the step's id before it."""
        variant = dict(self.inherited)
        for key, value in (self.own | (more or {})).items():
            variant[f"{step_id}.{key}" if key in self.inherited else key] = value
        return variant
