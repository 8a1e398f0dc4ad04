"""Checks that a task or a calculator keeps to what the rest of atomatic expects of it."""

import re
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from atomatic_wf.api.flows import Result
from atomatic_wf.api.project import Project
from atomatic_wf.calculators import named_calculator
from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Gap, Goal, Outcome
from atomatic_wf.calculators.refinement import knobs_of
from atomatic_wf.present.methods import methods_of
from atomatic_wf.structures.build.by_name import build_named
from atomatic_wf.structures.core.edit import supercell
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.outputs import declared_outputs, departures
from atomatic_wf.workflow.registry import task_class
from atomatic_wf.workflow.task import Task

_STEP = 0.005  # of a central difference, in Å and as a strain
_KEYS_OF_A_STEP = ("id", "task", "structure", "calculator", "each")


def check_task(
    name: str,
    *materials: Any,
    calculator: str | dict[str, Any] | None = None,
    settings: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Run an installed task twice, as `Project.run` would, and raise AssertionError for whatever is amiss.

    It checks the task's description, its output against that, that a second run reuses every calculation
    and gives the same output, and that the plot and the methods text can be made. Returns the output.

    >>> check_task("static", "Cu")["n_atoms"]
    1
    """
    task = task_class(name)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        first = project.run(name, *materials, calculator=calculator, settings=settings).results[-1]
        if first.state != "finished":
            raise AssertionError(f"{name}: {first.error or first.state}")
        second = project.run(name, *materials, calculator=calculator, settings=settings).results[-1]
        _require_none(name, [*_description_faults(task), *_result_faults(task, first, second)])
    return dict(first.output)


def check_calculator(name: str, formula: str) -> None:
    """Try an installed calculator on a distorted crystal, and raise AssertionError for whatever is amiss.

    Its forces and stress must be the derivatives of its energy, in ASE's units, and its method must be
    the same each time.

    >>> check_calculator("emt", "Cu")
    """
    calculator = named_calculator(name)
    crystal = supercell(build_named(formula).structure, [2, 1, 1]).deformed(0.98 * np.eye(3))
    push = np.zeros((len(crystal), 3))  # a unit vector on the first atom
    push[0] = [0.6, 0.0, 0.8]
    crystal = crystal.replace(positions=crystal.positions + 0.1 * push)
    calculator.check(crystal)
    method = calculator.method(crystal, Gap())

    def compute(structure: Structure) -> Outcome:
        outcome = calculator.compute(structure, method, Goal())
        assert isinstance(outcome, Outcome)
        return outcome

    faults = list(_derivative_faults(compute, crystal, push))
    if method != named_calculator(name).method(crystal, Gap()):
        faults.append("its method differs from one call to the next, so nothing would be reused")
    if not type(calculator).__doc__:
        faults.append("it has no docstring, which is its help")
    _require_none(name, faults)


def _derivative_faults(
    compute: Callable[[Structure], Outcome], crystal: Structure, push: np.ndarray
) -> Iterator[str]:
    """Hold the force along `push`, and the stress along x, against central differences of the energy."""

    def slope(changed: Callable[[float], Structure]) -> float:
        return (compute(changed(_STEP)).energy - compute(changed(-_STEP)).energy) / (2 * _STEP)

    centre = compute(crystal)
    force = -slope(lambda distance: crystal.replace(positions=crystal.positions + distance * push))
    stress = slope(lambda strain: crystal.deformed(np.diag([1 + strain, 1, 1]))) / crystal.volume
    comparisons = [
        ("force (eV/Å)", np.sum(centre.forces * push), force),
        ("stress (GPa)", centre.stress[0], stress * GPA_PER_EV_A3),
    ]
    for what, given, expected in comparisons:
        if not np.isclose(given, expected, rtol=0.05, atol=2e-3):
            yield f"its {what} is {given:.4g}, where its energies give {expected:.4g}"


def _description_faults(task: type[Task]) -> Iterator[str]:
    if not task.__doc__:
        yield "it has no docstring, which is its help"
    for key, field in task.model_fields.items():
        if not field.description:
            yield f"the parameter {key} has no description"
        if key in _KEYS_OF_A_STEP:
            yield f"the parameter {key} has the name of a step's own key"
    yield from _phrase_faults(task)


def _phrase_faults(task: type[Task]) -> Iterator[str]:
    declared = declared_outputs(task.Output)
    for key in filter(None, [*task.headline, *task.phrases.values()]):
        if key not in declared and "\\" not in key:  # one with a group is of the summary
            yield f"{key} is in its headline or phrases, and not in its Output"
    for pattern in task.phrases:
        try:
            re.compile(pattern)
        except re.error as error:
            yield f"the pattern {pattern!r} is not valid: {error}"


def _result_faults(task: type[Task], first: Result, second: Result) -> Iterator[str]:
    output = first.to_dict()["output"]
    # A calculator's knobs are named by the calculator.
    knobs = knobs_of(named_calculator(first.calculator)).values() if first.calculator else ()
    knob_keys = {key for keys in knobs for key in keys}
    yield from departures(task.Output, {key: value for key, value in output.items() if key not in knob_keys})
    if second.to_dict()["output"] != output or (first.stored.status.total and not second.cached):
        yield "a second run differs from the first: it must be deterministic"
    if not first.summary:
        yield "its headline is empty, so tables would show nothing"
    methods_of([first.stored])
    if first.has_plot:
        first.figure()


def _require_none(name: str, faults: list[str]) -> None:
    if faults:
        raise AssertionError(f"{name}: " + "; ".join(faults))
