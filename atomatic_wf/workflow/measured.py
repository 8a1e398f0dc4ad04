"""The measured values of a material, each with its source."""

import csv
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from atomatic_wf.quantities import label_of, significant, unit_of, with_symbol
from atomatic_wf.structures.core.formula import count_atoms
from atomatic_wf.structures.core.spelling import POLYMORPH_NAMES, as_name
from atomatic_wf.workflow.measurements import Measurement
from atomatic_wf.workflow.registry import all_tasks
from atomatic_wf.workflow.task_parts import HasMeasurements

# From MaxGrossmann/mbpt_benchmark (MIT licence), which gives the article of each.
_GAPS = Path(__file__).with_name("measured_band_gaps.csv")
_VALUES = Path(__file__).with_name("measured_values.csv")  # docs/measured.md describes its sources


@dataclass(frozen=True)
class MeasuredValue(Measurement):
    """A measurement that can be printed."""

    @property
    def text(self) -> str:
        """Return the value and its unit, with no more digits than its source has."""
        digits = min(f"{self.value:g}", significant(self.value, 4), key=len)
        return with_symbol(digits, unit_of(self.key))

    @property
    def origin(self) -> str:
        """Say in words what was measured, when, and by whom."""
        return f"{self.phase}{self._when}; {self.source}"

    @property
    def _when(self) -> str:
        return "" if self.temperature_K is None else f" at {self.temperature_K:g} K"

    def __str__(self) -> str:
        return f"{label_of(self.key, short=False)} = {self.text}{self._when} ({self.phase}; {self.source})"


def measured_values(material: str) -> list[MeasuredValue]:
    """Return all that is known of a material. A name such as `diamond` leaves out the other phases."""
    from atomatic_wf.structures.build.by_name import formula_of

    known = measured_for_formula(formula_of(material) or material)
    name = as_name(material)
    phase = POLYMORPH_NAMES[name][1] if name in POLYMORPH_NAMES else name
    groups = {entry.space_group_number for entry in known if entry.phase == phase}
    if not groups and name not in POLYMORPH_NAMES:
        return known
    return [entry for entry in known if entry.space_group_number in {None, *groups}]


@lru_cache(maxsize=64)
def measured_for_formula(formula: str) -> list[MeasuredValue]:
    """Return what the tasks offer for this formula, the table's values, which win, and its band gaps."""
    composition = _composition(formula)
    tabulated = [_from_row(formula, row) for row in _rows_by_composition(_VALUES).get(composition, [])]
    taken = {(entry.space_group_number, entry.key) for entry in tabulated}

    found = []
    for task in all_tasks().values():
        if issubclass(task, HasMeasurements):
            offered = task.measurements(formula)
            found += [entry for entry in offered if (entry.space_group_number, entry.key) not in taken]
    found += tabulated
    for row in _rows_by_composition(_GAPS).get(composition, []):
        found.append(Measurement(formula, "gap_eV", float(row["gap_eV"]), f"doi:{row['doi']}", row["mp_id"]))
    return [MeasuredValue(**vars(entry)) for entry in found]


def _from_row(formula: str, row: dict[str, str]) -> Measurement:
    """The note leads the source, so that it is seen wherever the value is cited."""
    return Measurement(
        formula=formula,
        key=row["key"],
        value=float(row["value"]),
        source=f"{row['note']}; {row['source']}" if row["note"] else row["source"],
        phase=row["phase"],
        space_group_number=int(row["space_group_number"]),
        temperature_K=float(row["temperature_K"]) if row["temperature_K"] else None,
        task=row["task"] or None,
        primitive_atoms=int(row["primitive_atoms"]),
    )


@cache
def _rows_by_composition(table: Path) -> dict[Any, list[dict[str, str]]]:
    rows: dict[Any, list[dict[str, str]]] = {}
    with table.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            rows.setdefault(_composition(row["formula"]), []).append(row)
    return rows


@lru_cache(maxsize=1024)
def _composition(formula: str) -> Any:
    """Return what is the same however the formula is ordered, and whatever multiple it is."""
    counts = count_atoms(formula)
    if not counts:
        return formula
    return frozenset((element, round(count / sum(counts.values()), 6)) for element, count in counts.items())
