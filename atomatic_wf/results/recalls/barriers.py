"""Stored barriers that may be too low."""

import numpy as np

from atomatic_wf.results.recalls import Recall
from atomatic_wf.results.stored_job import StoredJob

_BODY_CENTRED_CUBIC = 229


def top_in_a_dip(result: StoredJob) -> str | None:
    """A hop in bcc usually has two humps, and symmetry could hold the climbing image between them."""
    if result.task != "migration":
        return None
    hop = result.output["hops"][result.output["hop"]]
    halfway = hop["distances_A"][int(np.argmax(hop["energies_eV"]))] / hop["distances_A"][-1]
    if "top_found_by" in hop or abs(halfway - 0.5) > 0.02:
        return None
    from atomatic_wf.structures.core.symmetry import space_group

    group = space_group(result.structure())
    if group is None or group.number != _BODY_CENTRED_CUBIC:
        return None
    return "the band's top lies halfway, where a hop in bcc often has a dip, so the barrier may be too low."


RECALLS = (Recall(top_in_a_dip),)
