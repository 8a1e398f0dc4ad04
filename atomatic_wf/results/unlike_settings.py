"""The settings in which results differ, so that unlike ones never look alike side by side."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from atomatic_wf.calculators.sampling import mesh_text
from atomatic_wf.results.stored_job import StoredJob

PREFIX = "calculator."  # of their columns
_MESH, _POTENTIAL, _CHECKSUMS = f"{PREFIX}mesh", f"{PREFIX}potential", f"{PREFIX}checksums"


def settings_of(result: StoredJob) -> dict[str, Any]:
    """Return the cells of its calculator's settings and its mesh, without those that its variant shows."""
    given = dict(result.planned.settings or {}) if result.planned else {}
    given |= given.pop("parameters", {})
    shown = ("name", *result.variant, *result.variant.get("parameters", ()))
    cells = {}
    for key, value in given.items():
        if key not in shown and value not in (None, {}):
            cells[PREFIX + key] = value if isinstance(value, str | int | float) else json.dumps(value)
    mesh = mesh_text(result.value.get("method", {}))
    if mesh:
        cells[_MESH] = mesh
    return cells


def unlike_columns(rows: Sequence[dict[str, Any]]) -> set[str]:
    """Return the columns of settings in which rows of one calculator differ."""
    columns = {column for row in rows for column in row if column.startswith(PREFIX)}
    unlike = {column for column in columns if _differs(column, rows)}
    return unlike - {_CHECKSUMS} if _names_tell_files_apart(rows) else unlike


def _differs(column: str, rows: Sequence[dict[str, Any]]) -> bool:
    """Each material and task has its own mesh, so meshes are compared only among like rows."""
    values = defaultdict(set)
    for row in rows:
        if column != _MESH:
            values[row["calculator"]].add(row.get(column))
        elif row.get(_MESH):
            values[row["calculator"], row["formula"], row["task"]].add(row[_MESH])
    return any(len(of_group) > 1 for of_group in values.values())


def _names_tell_files_apart(rows: Sequence[dict[str, Any]]) -> bool:
    files = {(row[_POTENTIAL], row.get(_CHECKSUMS)) for row in rows if _POTENTIAL in row}
    return len(files) == len({name for name, _ in files})


def unlike_settings(results: Sequence[StoredJob]) -> list[dict[str, Any]]:
    """Return, for each result, those of its settings that are not the same in all."""
    rows = []
    for result in results:
        kind = {"formula": result.formula, "task": result.task, "calculator": result.calculator}
        rows.append(kind | settings_of(result))
    unlike = unlike_columns(rows)
    settings = []
    for row in rows:
        settings.append({key.removeprefix(PREFIX): value for key, value in row.items() if key in unlike})
    return settings
