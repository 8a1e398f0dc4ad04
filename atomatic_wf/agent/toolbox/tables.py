"""Chosen fields of every result of a flow, as one bounded table."""

from atomatic_wf.agent.toolbox.reports import MAX_ROWS, Report, ResultRow, without_blanks
from atomatic_wf.agent.toolbox.result_reports import distinct_warnings, result_row, rounded
from atomatic_wf.errors import InputError
from atomatic_wf.present.columns.cells import Cells
from atomatic_wf.present.columns.names import Study, split_names
from atomatic_wf.prose import unique
from atomatic_wf.results.stored import StoredFlow, StoredResult

_MOST_ROWS = 60
_MOST_VALUES = 300


def table_report(flow: StoredFlow, chosen: list[StoredResult], fields: list[str], offset: int) -> Report:
    """Return a row for each chosen result of the steps that have one of the fields."""
    if not chosen:
        raise InputError(f"Flow {flow.id} has no result of that formula and step.")
    study = Study(chosen, flow.any_result)
    names = unique(name for field in split_names(fields) for name in study.expanded(field, chosen))
    if len(names) > MAX_ROWS:
        raise InputError(f"These are {len(names)} columns. Ask for at most {MAX_ROWS} at a time.")
    keys = _keys_by_job(study, names)
    with_keys = [result for result in chosen if result.id in keys]
    steps = {result.step for result in with_keys if _has_own_field(study.cells(result), keys[result.id])}
    listed = [result for result in with_keys if result.step in steps] or with_keys
    shown = listed[max(offset, 0) :][: min(_MOST_ROWS, _MOST_VALUES // max(len(names), 1))]

    rows = [_row(study.cells(result), keys[result.id]) for result in shown]
    report = Report(flow_id=flow.id, state=flow.state, results=rows, is_table=True)
    report["warnings"] = distinct_warnings(shown)
    if len(shown) < len(listed):
        report["more"] = f"{len(shown)} of {len(listed)} rows shown: `atomatic table {flow.id}` has all."
        report["hint"] = "`offset` gives other rows."
    return without_blanks(report)


def _keys_by_job(study: Study, names: list[str]) -> dict[str, list[str]]:
    keys: dict[str, list[str]] = {}
    for name in names:
        key, results = study.narrowed(name, study.results)
        steps = study.steps_with(key, results)
        if not steps:
            study.refuse(key, results)
        for own in steps.values():
            for result in own:
                keys.setdefault(result.id, []).append(key)
    return keys


def _has_own_field(cells: Cells, keys: list[str]) -> bool:
    """Tell whether any key is an output. The formula and ranged values are in every step, and pick none."""
    for key in keys:
        cell = cells.single(key)
        if cell and cell.path and not cells.is_ranged(key):
            return True
    return False


def _row(cells: Cells, keys: list[str]) -> ResultRow:
    """Name each value as an expression would, so that the model can cite it."""
    row = result_row(cells.result)
    row["values"], row["left_out"], row["text"], row["warnings"] = {}, {}, "", []
    row["step"] = cells.result.step
    for key in keys:
        cell = cells.single(key)
        if cell is None or key in ("job_id", "step", "task", "formula", "calculator", "state"):
            continue
        if not cell.path or cells.is_ranged(key):
            row.setdefault("variant", {}).setdefault(key, cell.value)
            continue
        name = cell.path[0] + "".join(f'["{part}"]' for part in cell.path[1:])
        row["values"][name] = rounded(cell.value)
        if name == "value":
            row["values"]["unit"] = cell.unit
    return without_blanks(row)
