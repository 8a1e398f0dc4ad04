"""The report: one HTML page about some flows and results."""

from collections.abc import Iterable
from pathlib import Path

from atomatic_wf.api.flows import Flow, Result
from atomatic_wf.errors import InputError
from atomatic_wf.paths import user_path
from atomatic_wf.present.report.page import write_page

__all__ = ["write_report"]


def write_report(items: Flow | Result | Iterable[Flow | Result], path: str | Path) -> Path:
    """Write one self-contained HTML page about these flows and results, and return its path.

    >>> from atomatic_wf import Project
    >>> write_report(Project("study").run("eos", "Au"), "gold.html").name
    'gold.html'
    """
    given = [items] if isinstance(items, Flow | Result) else list(items)
    if not given or not all(isinstance(item, Flow | Result) for item in given):
        raise InputError("A report needs flows or results. project.get(ID) gives one from its ID.")
    return write_page([item.stored for item in given], user_path(path))
