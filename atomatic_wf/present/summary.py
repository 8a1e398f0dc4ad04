"""A table with a row for each headline number, beside its error bars and the measured value."""

from pathlib import Path
from typing import Any

from atomatic_wf.errors import InputError
from atomatic_wf.present.html import material_name
from atomatic_wf.present.table_files import write_table
from atomatic_wf.quantities import label_of, unit_of
from atomatic_wf.results.rows import Row
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.workflow.uncertainty.values import LATTICE_COLUMNS, named_values, numbers_in

_SUFFIXES = (".csv", ".tsv", ".json")


def export_summary(results: list[StoredResult], path: Path) -> None:
    """Write that table. A step that failed keeps a row, and one that only builds a structure has none."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path.name}: a summary's name must end in one of {', '.join(_SUFFIXES)}.")
    rows: list[Row] = []
    for result in results:
        if result.calculator or result.task in ("calculate", "xrd") or result.error:
            rows += _rows_of(result)
    if not rows:
        raise InputError("Nothing was calculated here, so there is no summary. Export the plain table.")
    write_table(rows, path)


def _rows_of(result: StoredResult) -> list[Row]:
    whose = {"material": material_name(result), "calculator": result.calculator, "step": result.step}
    numbers = _numbers_of(result) if result.state == "finished" else []
    blank = dict.fromkeys(("quantity", "part", "value", "uncertainty", "method_uncertainty", "unit"))
    blank |= dict.fromkeys(("measured", "measured_source"))
    remarks = {
        "job_id": result.id,
        "state": result.state,
        "warnings": " | ".join(result.warnings) or None,
        "error": result.error,
    }
    return [whose | blank | number | remarks for number in numbers or [{}]]


def _numbers_of(result: StoredResult) -> list[Row]:
    """Return the cells for each number of the headline. A lattice gives a, b and c."""
    fields, keys = named_values(result.output, result.summary), []
    for key in result.summary:
        keys += [name for name in LATTICE_COLUMNS if name in fields] if key == "lattice_A" else [key]
    rows = []
    for key in keys:
        errors = result.uncertainties.get(key, {})
        numerical, of_method = (numbers_in(errors.get(part)) for part in ("numerical", "method"))
        for place, value in numbers_in(result.summary.get(key, fields[key])).items():
            rows.append(
                {
                    "quantity": label_of(key, short=False),
                    "part": " ".join(place) or None,
                    "value": value,
                    "uncertainty": numerical.get(place),
                    "method_uncertainty": of_method.get(place),
                    "unit": result.output.get("unit") if key == "value" else unit_of(key),
                    **_measured(result, key),
                }
            )
    return rows


def _measured(result: StoredResult, key: str) -> dict[str, Any]:
    for entry in result.measured:
        if entry.key == key:
            return {"measured": entry.value, "measured_source": entry.origin}
    return {}
