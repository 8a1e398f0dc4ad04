"""Which failures of a turn a later try has made good. They are not listed, and do not fail the command."""

from dataclasses import dataclass, field

from atomatic_wf.agent.history import Turn
from atomatic_wf.api.flows import Flow, Result
from atomatic_wf.api.project import Project
from atomatic_wf.errors import AtomaticError


@dataclass
class Mended:
    """The jobs and flows whose failure need not be told."""

    job_ids: set[str] = field(default_factory=set)
    flow_ids: set[str] = field(default_factory=set)  # those of which nothing is missing any more


def mended_in(turn: Turn, project: Project) -> Mended:
    """Find the failures for which all that they kept from finishing has finished in a later flow."""
    mended = Mended()
    failed = {r["flow_id"] for r in turn.reports if "flow_id" in r and r["state"] in ("failed", "cancelled")}
    if not failed:
        return mended
    try:
        flows = [project.flow(flow_id) for flow_id in turn.flow_ids]
        results = [flow.results for flow in flows]
    except AtomaticError:  # a flow that was removed meanwhile mends nothing
        return mended

    for position, flow in enumerate(flows):
        if flow.id not in failed:
            continue
        finished_later = []
        for later in results[position + 1 :]:
            finished_later += [result for result in later if result.state == "finished"]
        own = results[position]
        missing = _still_missing(flow, own, finished_later)
        mended.job_ids |= {result.id for result in own} - missing
        if not missing:
            mended.flow_ids.add(flow.id)
    return mended


def _still_missing(flow: Flow, results: list[Result], finished_later: list[Result]) -> set[str]:
    """Give the last steps that were never made up for, and the steps that lead to them."""
    unfinished = {result.id: result for result in results if result.state != "finished"}
    to_visit = []
    for result in unfinished.values():
        is_last = flow.stored.graph.is_last(result.id)
        if is_last and not any(_answers_the_same(result, later) for later in finished_later):
            to_visit.append(result.id)
    missing: set[str] = set()
    while to_visit:
        job_id = to_visit.pop()
        if job_id in unfinished and job_id not in missing:
            missing.add(job_id)
            to_visit += unfinished[job_id].parent_ids
    return missing


def _answers_the_same(failed: Result, later: Result) -> bool:
    """A second try may change the calculator and the settings, but not the material or its conditions."""
    if failed.stored.planned is None or later.stored.planned is None:
        return False
    is_same_material = failed.formula in (None, later.formula)  # a file that cannot be read has no formula
    is_same_pressure = failed.stored.planned.pressure_GPa == later.stored.planned.pressure_GPa
    is_same_temperature = failed.parameters.get("temperature_K") == later.parameters.get("temperature_K")
    return failed.task == later.task and is_same_material and is_same_pressure and is_same_temperature
