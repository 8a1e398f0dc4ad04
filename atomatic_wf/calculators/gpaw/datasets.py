"""GPAW's PAW datasets: their electrons and cutoffs. benchmarks/gpaw_cutoffs.py makes the table."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from atomatic_wf.structures.core.value import Structure

# The datasets that GPAW's generator makes for each run, by its own recipe for that many electrons. Cu's
# shipped one has 11, and gives a volume that is 1.2 % too large.
MADE = {"Cu": 19}


class Dataset(NamedTuple):
    """One element's."""

    valence: float
    cutoff_eV: float  # for `balanced`


@cache
def datasets() -> dict[str, Dataset]:
    """Return them by element."""
    with Path(__file__).with_suffix(".csv").open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file)
        return {row["element"]: Dataset(float(row["valence"]), float(row["cutoff_eV"])) for row in rows}


def n_valence(structure: Structure) -> float:
    """Count the electrons outside the frozen cores of the neutral atoms."""
    return sum(datasets()[symbol].valence for symbol in structure.symbols)
