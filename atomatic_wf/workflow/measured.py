"""The measured values of a material, each with its source."""

import csv
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from atomatic_wf.quantities import label_of, significant, unit_of, with_symbol
from atomatic_wf.structures.core.formula import count_atoms
from atomatic_wf.workflow.measurements import Measurement
from atomatic_wf.workflow.registry import all_tasks
from atomatic_wf.workflow.task_parts import HasMeasurements

# From MaxGrossmann/mbpt_benchmark (MIT licence), which gives the article of each.
_GAPS = Path(__file__).with_name("measured_band_gaps.csv")


@dataclass(frozen=True)
class MeasuredValue(Measurement):
    """A measurement that can be printed."""

    @property
    def text(self) -> str:
        """Return the value and its unit, with no more digits than its source has."""
        digits = min(f"{self.value:g}", significant(self.value, 4), key=len)
        return with_symbol(digits, unit_of(self.key))

    def __str__(self) -> str:
        return f"{label_of(self.key, short=False)} = {self.text} ({self.phase}; {self.source})"


def measured_values(material: str) -> list[MeasuredValue]:
    """Return all that is known of a material, given by its name or its formula."""
    from atomatic_wf.structures.build.by_name import formula_of

    return measured_for_formula(formula_of(material) or material)


@lru_cache(maxsize=64)
def measured_for_formula(formula: str) -> list[MeasuredValue]:
    """Return the measurements that the tasks offer for this formula, and its band gaps."""
    found = []
    for task in all_tasks().values():
        if issubclass(task, HasMeasurements):
            found += task.measurements(formula)
    for row in _gaps().get(_composition(formula), []):
        found.append(Measurement(formula, "gap_eV", float(row["gap_eV"]), f"doi:{row['doi']}", row["mp_id"]))
    return [MeasuredValue(**vars(entry)) for entry in found]


@cache
def _gaps() -> dict[Any, list[dict[str, str]]]:
    gaps: dict[Any, list[dict[str, str]]] = {}
    with _GAPS.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            gaps.setdefault(_composition(row["formula"]), []).append(row)
    return gaps


def _composition(formula: str) -> Any:
    """Return what is the same however the formula is ordered, and whatever multiple it is."""
    counts = count_atoms(formula)
    if not counts:
        return formula
    return frozenset((element, round(count / sum(counts.values()), 6)) for element, count in counts.items())
