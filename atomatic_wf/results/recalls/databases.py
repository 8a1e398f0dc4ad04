"""Entries of databases that were taken for another crystal."""

import hashlib
import re

from atomatic_wf.errors import InputError
from atomatic_wf.results.recalls import Recall
from atomatic_wf.results.stored_job import StoredJob

_PART_OF_CELL = re.compile(rb'"site_coordinate_span"\s*:\s*"(?!(molecular_)?unit_cell")')


def _only_part_of_its_cell(result: StoredJob) -> str | None:
    if result.task == "structure" and _PART_OF_CELL.search(_reply_behind(result)):
        return "The entry lists only a part of its cell, such as the asymmetric unit, which was not expanded."
    return None


def _reply_behind(result: StoredJob) -> bytes:
    """Give the database's reply, or the JSON file, that a structure was read from."""
    step = result.planned
    if step is None or step.sha256 is None:
        return b""
    if step.file:
        return result.flow.record.files.get(step.file, b"") if step.file.lower().endswith(".json") else b""
    for content in result.flow.record.files.values():
        if hashlib.sha256(content).hexdigest() == step.sha256:
            return content
    return b""


def _not_what_was_searched(result: StoredJob) -> str | None:
    if result.task != "structure" or not {"database", "formula"} <= result.parameters.keys():
        return None
    from atomatic_wf.structures.io.databases import composition_of

    asked = result.parameters["formula"]
    try:
        is_other = composition_of(asked) != composition_of(str(result.formula))
    except InputError:
        return None
    return f"The database was asked for {asked}, and gave {result.formula}." if is_other else None


RECALLS = (Recall(_only_part_of_its_cell), Recall(_not_what_was_searched))
