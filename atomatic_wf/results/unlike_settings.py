"""The settings in which results differ, so that unlike ones never look alike side by side."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from atomatic_wf.calculators.sampling import mesh_text
from atomatic_wf.results.stored_job import StoredJob

PREFIX = "calculator."  # of their columns
MESH, POTENTIAL, CHECKSUMS = f"{PREFIX}mesh", f"{PREFIX}potential", f"{PREFIX}checksums"


def settings_of(result: StoredJob) -> dict[str, Any]:
    """Flat, and without those that its variant shows already."""
    given = dict(result.planned.settings or {}) if result.planned else {}
    given |= given.pop("parameters", {})
    shown = ("name", *result.variant, *result.variant.get("parameters", ()))
    return {
        PREFIX + key: value if isinstance(value, str | int | float) else json.dumps(value)
        for key, value in given.items()
        if key not in shown and value not in (None, {})
    } | ({MESH: mesh} if (mesh := mesh_text(result.value.get("method", {}))) else {})


def unlike_columns(rows: Sequence[dict[str, Any]]) -> set[str]:
    """Within one calculator. Each material and task has its own mesh, so that counts only among like ones."""
    columns = {column for row in rows for column in row if column.startswith(PREFIX)}
    seen = defaultdict(set)
    for row in rows:
        for column in columns:
            if column != MESH or row.get(MESH):
                group = (row["formula"], row["task"]) if column == MESH else ()
                seen[column, row["calculator"], group].add(row.get(column))
    unlike = {column for (column, *_), values in seen.items() if len(values) > 1}
    return unlike - {CHECKSUMS} if _names_tell_files_apart(rows) else unlike


def _names_tell_files_apart(rows: Sequence[dict[str, Any]]) -> bool:
    files = {(row[POTENTIAL], row.get(CHECKSUMS)) for row in rows if POTENTIAL in row}
    return len(files) == len({name for name, _ in files})


def unlike_settings(results: Sequence[StoredJob]) -> list[dict[str, Any]]:
    """For each result, those of its settings that are not the same in all."""
    rows = [
        {"formula": r.formula, "task": r.task, "calculator": r.calculator, **settings_of(r)} for r in results
    ]
    unlike = unlike_columns(rows)
    return [{key.removeprefix(PREFIX): value for key, value in row.items() if key in unlike} for row in rows]
