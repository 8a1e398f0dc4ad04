"""Warnings for stored results that an earlier release may have got wrong. Records never change.

Each module here has a tuple `RECALLS`, and is found without being listed. A recall's `doubt` is given one
finished step of a flow that an earlier release submitted, as a `StoredJob`, and returns a warning or None.
Its `parameters`, `output`, `planned.settings` and `value` may lack keys that later releases added.

A recall should be narrow, since a warning on a right number teaches people to ignore warnings. It says only
what may be wrong; the advice to run it again is added here, and the steps that start from the result inherit
the warning. CHANGELOG.md lists each recall.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from atomatic_wf.results.flow_outline import Release
from atomatic_wf.results.stored_job import StoredJob

LATEST_MEND: Release = (0, 6)  # the results of this release, and of later ones, are not looked at


@dataclass(frozen=True)
class Recall:
    """A check of stored steps, which applies to the flows of releases before `mended_in`."""

    doubt: Callable[[StoredJob], str | None]
    mended_in: Release = (0, 3)


def own_recalls(result: StoredJob) -> list[str]:
    """Return the warnings for this step alone, leaving aside the steps before it."""
    warnings = []
    for recall in _all_recalls():
        if result.flow.release >= recall.mended_in:
            continue
        doubt = recall.doubt(result)
        if doubt:
            warnings.append(f"Recalled: {doubt} Run it again from its start with this release.")
    return warnings


@cache
def _all_recalls() -> list[Recall]:
    recalls = []
    for module in pkgutil.iter_modules(__path__):
        recalls += import_module(f"{__name__}.{module.name}").RECALLS
    return recalls
