"""How far the potentials were measured to be off. `python -m benchmarks.potential_errors` measures it."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from atomatic_wf.calculators import is_users_own, load_calculator
from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.parts import with_files
from atomatic_wf.errors import InputError


class Quantity(NamedTuple):
    """A property on which potentials were measured, and the error that is tolerated in it."""

    in_words: str
    tolerance: float  # the error up to which a value counts as right
    is_relative: bool = (
        True  # else errors are in the table's unit, since its values lie on both sides of zero
    )


# The tolerances are about PBE's own errors, since within those DFT would be no better.
QUANTITIES = {
    "lattice": Quantity("lattice constant", 0.01),
    "compression": Quantity("volume at 50 GPa", 0.02),
    "bulk_modulus": Quantity("bulk modulus", 0.10),
    "elastic": Quantity("elastic constants", 0.15),
    "phonons": Quantity("phonons", 0.07),
    "thermal_expansion": Quantity("thermal expansion", 0.15),
    "cohesive_energy": Quantity("cohesive energy", 0.10),
    "vacancy": Quantity("vacancy energy", 0.10),
    "migration": Quantity("migration barrier", 0.10),
    "surface": Quantity("surface energies", 0.10),
    "stacking_fault": Quantity("stacking fault energy", 0.15),
    "formation_energy": Quantity("formation energy", 0.10),
    "adsorption": Quantity("adsorption energies", 0.10, is_relative=False),
}
COMPRESSION_GPA = 50
PBE = "pbe"  # stands for DFT in `misses_in`: the published PBE values against the measured ones


@dataclass(frozen=True)
class Miss:
    """A potential's error in one value of one crystal."""

    potential: str  # a calculator's name, or lammps:FILE
    quantity: str
    formula: str
    space_group: int
    part: str  # such as C44 or (111)
    value: float
    reference: float  # the measured value or PBE's, whichever is nearer
    reference_is_measured: bool
    unit: str

    @property
    def error(self) -> float:
        """Return the size of the error: as a share of the reference, or in eV where that may be near zero."""
        difference = abs(self.value - self.reference)
        return difference / abs(self.reference) if QUANTITIES[self.quantity].is_relative else difference

    @property
    def in_tolerances(self) -> float:
        """Return the error as a multiple of its quantity's tolerance."""
        return self.error / QUANTITIES[self.quantity].tolerance

    @property
    def is_right(self) -> bool:
        """Tell whether the error lies within its quantity's tolerance."""
        return self.in_tolerances <= 1

    @property
    def percent(self) -> str:
        """Return the error as text, with its unit."""
        return error_text(self.error, self.quantity)

    @property
    def within(self) -> str:
        """Return words such as "within 5 % of experiment"."""
        return f"within {self.percent} of {'experiment' if self.reference_is_measured else 'PBE'}"

    @property
    def subject(self) -> str:
        """Return words such as "the bulk modulus of Cu"."""
        return f"the {QUANTITIES[self.quantity].in_words} of {self.formula}"


def error_text(error: float, quantity: str) -> str:
    """Return an error in this quantity as text, in per cent or in eV."""
    if not QUANTITIES[quantity].is_relative:
        return f"{error:.2f} eV"
    return f"{100 * error:.0f} %" if error > 0.02 else f"{max(100 * error, 0.1):.1f} %"


def misses_for(formula: str) -> list[Miss]:
    """Return the worst miss of each potential in each quantity, for crystals of this formula."""
    return _worst_by_formula().get(formula, [])


@cache
def misses_in(potential: str, quantity: str) -> list[Miss]:
    """Return the potential's miss in every value of that quantity."""
    return [
        miss
        for miss in (_of_pbe() if potential == PBE else _table())
        if (miss.potential, miss.quantity) == (potential, quantity)
    ]


def calculator_in_table(potential: str) -> Calculator:
    """Return that potential. A file is the one that comes with LAMMPS, never a user's of the same name."""
    name, _, file = potential.partition(":")
    if is_users_own(name):
        raise InputError(f"The name {name} is taken by a calculator of your own, which was not measured.")
    calculator = load_calculator({"name": name, "potential": file} if file else {"name": name})
    return with_files(calculator, lambda name: None)


def table_name(calculator: Calculator) -> str:
    """Return its name in the table. One with settings of its own, such as other weights, is not in it."""
    if is_users_own(calculator.name):
        return ""
    return calculator.name if calculator.model_dump(exclude_defaults=True).keys() == {"name"} else ""


def name_with_file(calculator: Calculator) -> str:
    """Return its name in the table, also where it is LAMMPS with a file that comes with it."""
    name = f"{calculator.name}:{calculator.model_dump().get('potential')}"
    if (
        name in _potentials()
        and not is_users_own(calculator.name)
        and calculator == calculator_in_table(name)
    ):
        return name
    return table_name(calculator)


@cache
def _potentials() -> set[str]:
    return {miss.potential for miss in _table()}


@cache
def _of_pbe() -> list[Miss]:
    misses = {}
    for row in _rows():
        if row["measured"] and row["pbe"]:
            miss = _miss_in(row | {"calculator": PBE, "value": row["pbe"], "pbe": ""})
            misses[miss.quantity, miss.formula, miss.space_group, miss.part] = miss
    return list(misses.values())


@cache
def _worst_by_formula() -> dict[str, list[Miss]]:
    worst = {}
    for miss in sorted(_table(), key=lambda miss: miss.error):
        worst[miss.potential, miss.quantity, miss.formula, miss.space_group] = miss
    by_formula: dict[str, list[Miss]] = {}
    for miss in _table():
        if worst[miss.potential, miss.quantity, miss.formula, miss.space_group] is miss:
            by_formula.setdefault(miss.formula, []).append(miss)
    return by_formula


@cache
def _table() -> list[Miss]:
    return [_miss_in(row) for row in _rows()]


def _rows() -> list[dict[str, str]]:
    with Path(__file__).with_suffix(".csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _miss_in(row: dict[str, str]) -> Miss:
    misses = []
    for column in ("measured", "pbe"):
        if row[column]:
            where = (row["calculator"], row["quantity"], row["formula"], int(row["space_group"]), row["part"])
            values = (float(row["value"]), float(row[column]))
            misses.append(Miss(*where, *values, column == "measured", row["unit"]))
    return min(misses, key=lambda miss: miss.error)
