"""The hard stops before a flow starts, and its key. All read the plan, however the document was spelled."""

import hashlib
import json
from typing import TYPE_CHECKING, Any

from atomatic_wf.agent.toolbox import own_structures
from atomatic_wf.config import read_config
from atomatic_wf.errors import InputError, suggest

if TYPE_CHECKING:
    from atomatic_wf.agent.settings import AgentSettings
    from atomatic_wf.workflow.planning.plan import Plan


def parse_document(document: dict[str, Any] | str) -> dict[str, Any]:
    """Return a model's document as it is to be planned, also where it was sent as text."""
    if isinstance(document, str):
        from atomatic_wf.workflow.documents.loading import parse_text

        document = parse_text(document)
    if not isinstance(document, dict):
        raise InputError('The document must be an object: {"steps": [...]}.')
    if _keys(document) & {"space_group", "smiles"}:
        return own_structures.labelled_and_relaxed(document)
    return document


def refuse_coordinates(plan: "Plan") -> None:
    """Refuse a plan in which a model has written atoms of its own, or uses its own sites unrelaxed."""
    for step in plan.steps:
        if step.parameters.get("atoms") is not None or "positions_a" in _keys(step.parameters):
            raise InputError(
                "Coordinates cannot be written here. Give a formula, a file or a job ID, or else smiles, or "
                "space_group with sites."
            )
    own_structures.refuse_unrelaxed(plan)
    own_structures.refuse_guessed_lattice(plan)


def refuse_clean_hosts(plan: "Plan") -> None:
    """Refuse a step that a model meant for a covered slab or a defect's cell, which it would not get."""
    from atomatic_wf.workflow.planning.clean_host import ON_CLEAN_HOST

    for step in plan.steps:
        for warning in step.given_warnings:
            if ON_CLEAN_HOST in warning:
                raise InputError(
                    f"step '{step.step}': {warning} For the clean one, start from its `relax` step."
                )


def check_executor(executor: str | None) -> None:
    """Refuse the name of a cluster that the configuration has no profile for."""
    profiles = read_config().get("executors", {})
    if executor and executor not in profiles:
        hint = suggest(executor, profiles) or "The configuration file has none under [executors]."
        raise InputError(f"There is no cluster profile '{executor}'. {hint}")


def reason_for_approval(
    core_hours: float | None, disk_GB: float, settings: "AgentSettings", executor: str | None
) -> str | None:
    """Return why the user must approve a flow, or None if it may start unasked."""
    limit, disk_limit = settings.approval_core_hours, settings.approval_disk_GB
    if executor:
        return f"This flow is bound for the cluster '{executor}', so it needs approval."
    if core_hours is None:
        return "The cost of this flow is not known, so it needs approval."
    if core_hours > limit:
        return f"About {core_hours:.3g} core-hours is over the limit of {limit:g}, so it needs approval."
    if disk_GB > disk_limit:
        return f"About {disk_GB:.3g} GB of disk is over the limit of {disk_limit:g}, so it needs approval."
    return None


def replay_key(plan: "Plan", scope: str, executor: str | None) -> str:
    """Return a key that is the same for a replayed call, and changes once an input file is edited."""
    content = json.dumps([scope, executor, plan.step_records()], sort_keys=True, default=str)
    return hashlib.sha256(content.encode()).hexdigest()


def _keys(value: Any) -> set[str]:
    if isinstance(value, dict):
        return {str(key).strip().lower() for key in value}.union(*map(_keys, value.values()))
    return set().union(*map(_keys, value)) if isinstance(value, list) else set()
