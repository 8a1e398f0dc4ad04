"""Stored bands whose direct gap was taken between the wrong states."""

from atomatic_wf.results.recalls import Recall
from atomatic_wf.results.stored_job import StoredJob


def split_edges(result: StoredJob) -> str | None:
    """With spin–orbit coupling, the two states of each pair were treated as if they had unlike spins."""
    if result.task != "bands" or not result.output.get("has_spin_orbit"):
        return None
    output = result.output
    if output["is_direct"] is False and output["valence_maximum"] == output["conduction_minimum"]:
        return "the gap is called indirect, but may be direct, and the direct gap too large."
    return None


RECALLS = (Recall(split_edges, (0, 6)),)
