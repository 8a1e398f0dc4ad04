"""The measured values that stand beside a result."""

from atomatic_wf.results.stored_job import StoredJob
from atomatic_wf.workflow.measured import MeasuredValue, measured_for_formula
from atomatic_wf.workflow.registry import find_task
from atomatic_wf.workflow.task_parts import HasMeasurements

_FAR = 0.25  # of the measured value


def measured_beside(result: StoredJob) -> list[MeasuredValue]:
    """Return the measured values of its outputs, if it is of the same phase and under no pressure."""
    step = result.planned
    if not (step and step.calculator and step.formula and result.value) or step.pressure_GPa:
        return []
    keys = set(result.output)
    if {"lattice_A", "volume_per_atom_A3"} <= keys:
        keys.add("a_A")
    found = [entry for entry in measured_for_formula(step.formula) if entry.key in keys]
    group = result.space_group if found else None
    if group is None:
        return []
    gaps = [entry for entry in found if entry.key == "gap_eV"]
    if gaps and not _may_be_measured_phase(result, step.formula, group.number, len(gaps)):
        gaps = []
    return [entry for entry in found if entry.space_group_number == group.number] + gaps


def measured_unasked(result: StoredJob) -> list[MeasuredValue]:
    """Return the measured values that an answer gives unasked, above all those far from the headline."""
    task = find_task(result.task) if result.state == "finished" else None
    if task is None:
        return []
    headline = result.summary

    def is_far(entry: MeasuredValue) -> bool:
        ours = headline.get(entry.key)
        return isinstance(ours, float) and abs(ours - entry.value) > _FAR * abs(entry.value)

    shows_all = issubclass(task, HasMeasurements) and task.shows_measured
    return [entry for entry in measured_beside(result) if shows_all or is_far(entry)]


def _may_be_measured_phase(result: StoredJob, formula: str, group_number: int, n_phases: int) -> bool:
    """The table of gaps names its phases only by their IDs. A single one is taken to be the usual phase."""
    from atomatic_wf.structures.build.crystals import build
    from atomatic_wf.structures.core.materials import USUAL_PROTOTYPE
    from atomatic_wf.structures.core.symmetry import space_group

    if len(result.output.get("lattice_A") or ()) == 2:  # a layer
        return False
    if formula not in USUAL_PROTOTYPE or n_phases > 1:
        return True
    usual = space_group(build(formula).structure)
    return usual is None or usual.number == group_number
