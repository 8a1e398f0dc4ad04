"""Measured values with their sources, for a material or beside a result."""

import csv
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf.quantities import label_of, significant, unit_of, with_symbol
from atomatic_wf.structures.core.formula import count_atoms
from atomatic_wf.workflow.measurements import Measurement
from atomatic_wf.workflow.registry import all_tasks, find_task

if TYPE_CHECKING:
    from atomatic_wf.api.results import Result

# From MaxGrossmann/mbpt_benchmark (MIT licence), which gives the article of each.
_GAPS = Path(__file__).with_name("measured_band_gaps.csv")
_FAR = 0.25


@dataclass(frozen=True)
class MeasuredValue(Measurement):
    @property
    def text(self) -> str:
        """With no more digits than its source has."""
        digits = min(f"{self.value:g}", significant(self.value, 4), key=len)
        return with_symbol(digits, unit_of(self.key))

    def __str__(self) -> str:
        return f"{label_of(self.key, short=False)} = {self.text} ({self.phase}; {self.source})"


def measured_values(material: str) -> list[MeasuredValue]:
    from atomatic_wf.structures.build.by_name import formula_of

    return _of_formula(formula_of(material) or material)


@lru_cache(maxsize=64)
def _of_formula(formula: str) -> list[MeasuredValue]:
    found = [entry for task in all_tasks().values() for entry in task.measurements(formula)]
    found += [
        Measurement(formula, "gap_eV", float(row["gap_eV"]), f"doi:{row['doi']}", row["mp_id"])
        for row in _gaps().get(_composition(formula), [])
    ]
    return [MeasuredValue(**vars(entry)) for entry in found]


def measured_beside(result: "Result") -> list[MeasuredValue]:
    """Those of its outputs, if it is of the same phase and under no pressure."""
    step = result._planned
    if not (step and step.calculator and step.formula and result._value) or step.pressure_GPa:
        return []
    keys = {*result.output, *(["a_A"] if {"lattice_A", "volume_per_atom_A3"} <= set(result.output) else [])}
    found = [entry for entry in _of_formula(step.formula) if entry.key in keys]
    if not found or not (group := result._space_group):
        return []
    gaps = [entry for entry in found if entry.key == "gap_eV"]
    if gaps and not _may_be_measured_phase(result, step.formula, group.number, len(gaps)):
        gaps = []
    return [entry for entry in found if entry.space_group_number == group.number] + gaps


def measured_unasked(result: "Result") -> list[MeasuredValue]:
    """Those that an answer gives in any case: above all, those that its headline is far from."""
    if result.state != "finished" or not (task := find_task(result.task)):
        return []
    headline = result.summary

    def is_far(entry: MeasuredValue) -> bool:
        ours = headline.get(entry.key)
        return isinstance(ours, float) and abs(ours - entry.value) > _FAR * abs(entry.value)

    return [entry for entry in measured_beside(result) if task.shows_measured or is_far(entry)]


def _may_be_measured_phase(result: "Result", formula: str, group_number: int, n_phases: int) -> bool:
    """The table of gaps names its phases only by their IDs. A single one is taken to be the usual phase."""
    from atomatic_wf.structures.build.crystals import build
    from atomatic_wf.structures.core.materials import USUAL_PROTOTYPE
    from atomatic_wf.structures.core.symmetry import space_group

    if len(result.output.get("lattice_A") or ()) == 2:  # a layer
        return False
    usual = space_group(build(formula).structure) if formula in USUAL_PROTOTYPE and n_phases == 1 else None
    return usual is None or usual.number == group_number


@cache
def _gaps() -> dict[Any, list[dict[str, str]]]:
    gaps: dict[Any, list[dict[str, str]]] = {}
    with _GAPS.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            gaps.setdefault(_composition(row["formula"]), []).append(row)
    return gaps


def _composition(formula: str) -> Any:
    """The same however the formula is ordered, and whatever multiple it is."""
    counts = count_atoms(formula)
    if not counts:
        return formula
    return frozenset((element, round(count / sum(counts.values()), 6)) for element, count in counts.items())
