"""The branches that go on from a step that decides: those that it chose, or all that it might choose."""

from dataclasses import replace
from typing import Any

from atomatic_wf.structures.core.shapes import true_formula
from atomatic_wf.workflow.block_parts import Selects
from atomatic_wf.workflow.material import NO_ATOMS, Material
from atomatic_wf.workflow.planning.planned import Chosen, Guess, PlannedStep
from atomatic_wf.workflow.registry import task_class
from atomatic_wf.workflow.stored import CHOSEN


def handed_on(result: PlannedStep) -> list[PlannedStep]:
    """Return the branches that later steps start from."""
    if result.value is not None:
        return _really_chosen(result, result.value) if result.candidates else [result]
    if result.uuid:  # it has had its turn
        return [replace(result, atoms=None, most_chosen=0, is_undecided=True)]
    if result.atoms is None or not result.candidates:
        return [result]
    return _all_that_might_be_chosen(result)


def with_value(branch: PlannedStep, value: dict[str, Any]) -> PlannedStep:
    """Return the branch with what its job really gave in place of what was guessed."""
    material = Material.from_value(value)
    context = material.context
    return replace(
        branch,
        value=value,
        atoms=material.structure,
        parent_lattice=context.parent_lattice,
        pressure_GPa=context.pressure_GPa,
    )


def _really_chosen(result: PlannedStep, value: dict[str, Any]) -> list[PlannedStep]:
    branches = []
    for place, entry in enumerate(value[CHOSEN]):
        branch = with_value(_branch(result, entry["position"]), entry.get("value", value))
        if branch.atoms and branch.atoms is not NO_ATOMS:
            branch.formula = true_formula(branch.atoms)
        if "value" in entry:
            branch.chosen = Chosen(place, result.candidates[entry["position"]])
        branches.append(branch)
    return branches


def _all_that_might_be_chosen(result: PlannedStep) -> list[PlannedStep]:
    branches = []
    for position, candidate in enumerate(result.candidates):
        if candidate.atoms is not None:
            branch = _branch(result, position)
            branch.guesses = (*result.guesses, Guess(result, position, result.most_chosen))
            branches.append(branch)
    return branches


def _branch(result: PlannedStep, position: int) -> PlannedStep:
    """Return one candidate, under the name of the step that hands it on."""
    candidate = result.candidates[position]
    if issubclass(task_class(result.task), Selects):
        branch = replace(candidate, step=result.step, uuid=result.uuid, chosen=None, source=None, value=None)
    else:  # it was relaxed with the deciding step's calculator, and at its pressure
        branch = replace(
            result,
            formula=candidate.formula,
            atoms=candidate.atoms,
            parent_lattice=candidate.parent_lattice,
            origin=candidate.origin,
            usual_order=candidate.usual_order,
        )
    narrowed = [key for key in candidate.variant if key not in result.variant]
    branch.variant = candidate.variant | result.variant
    branch.ancestry = candidate.ancestry | result.ancestry | {f"{result.step} chose": position}
    branch.choices = candidate.choices | result.choices | {result.step: narrowed}
    branch.most_chosen, branch.candidates = 0, []
    return branch
