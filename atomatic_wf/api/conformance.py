"""Checks that a task or a calculator keeps to what the rest of atomatic expects of it."""

import re
import tempfile
from collections.abc import Iterable, Iterator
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
        first, second = (
            project.run(name, *materials, calculator=calculator, settings=settings).results[-1]
            for _ in range(2)
        )
        _require_none(name, [first.error or first.state] if first.state != "finished" else [])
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
    push = np.zeros((len(crystal), 3))
    push[0] = [0.6, 0.0, 0.8]
    crystal = crystal.replace(positions=crystal.positions + 0.1 * push)
    calculator.check(crystal)
    method = calculator.method(crystal, Gap())

    def compute(structure: Structure) -> Outcome:
        outcome = calculator.compute(structure, method, Goal())
        assert isinstance(outcome, Outcome)
        return outcome

    centre, step = compute(crystal), 0.005
    moved = [compute(crystal.replace(positions=crystal.positions + s * push)).energy for s in (-step, step)]
    strained = [compute(crystal.deformed(np.diag([1 + s, 1, 1]))).energy for s in (step, -step)]
    derivatives = {
        "force (eV/Å)": (np.sum(centre.forces * push), (moved[0] - moved[1]) / (2 * step)),
        "stress (GPa)": (
            centre.stress[0],
            (strained[0] - strained[1]) / (2 * step * crystal.volume) * GPA_PER_EV_A3,
        ),
    }
    faults = [
        f"its {what} is {given:.4g}, where its energies give {expected:.4g}"
        for what, (given, expected) in derivatives.items()
        if not np.isclose(given, expected, rtol=0.05, atol=2e-3)
    ]
    if method != named_calculator(name).method(crystal, Gap()):
        faults.append("its method differs from one call to the next, so nothing would be reused")
    if not type(calculator).__doc__:
        faults.append("it has no docstring, which is its help")
    _require_none(name, faults)


def _description_faults(task: type[Task]) -> Iterator[str]:
    declared = declared_outputs(task.Output)
    if not task.__doc__:
        yield "it has no docstring, which is its help"
    yield from (
        f"the parameter {key} has no description" for key, f in task.model_fields.items() if not f.description
    )
    yield from (
        f"the parameter {key} has the name of a step's own key"
        for key in task.model_fields.keys() & {"id", "task", "structure", "calculator", "each"}
    )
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
    yield from departures(
        task.Output, {k: v for k, v in output.items() if not any(k in keys for keys in knobs)}
    )
    if second.to_dict()["output"] != output or (first.stored.status.total and not second.cached):
        yield "a second run differs from the first: it must be deterministic"
    if not first.summary:
        yield "its headline is empty, so tables would show nothing"
    methods_of([first.stored])
    if first.has_plot:
        first.figure()


def _require_none(name: str, faults: Iterable[str]) -> None:
    if found := list(faults):
        raise AssertionError(f"{name}: " + "; ".join(found))
