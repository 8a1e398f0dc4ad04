"""Stored steps that started from a hull, and so got a structure that nobody meant."""

from contextlib import suppress

from atomatic_wf.errors import AtomaticError
from atomatic_wf.results.recalls import Recall
from atomatic_wf.results.stored_job import StoredJob


def started_from_a_hull(result: StoredJob) -> str | None:
    """A hull handed on its first candidate, stable or not, under the name of the whole system."""
    parent_id = result.planned.parent_job if result.planned else None
    with suppress(AtomaticError):  # a parent that is gone is for `verify` to report
        if parent_id and result.other_job(parent_id).task == "hull":
            return "it started from a hull, and so is that of the first candidate, whatever its formula says."
    return None


RECALLS = (Recall(started_from_a_hull, mended_in=(0, 4)),)
