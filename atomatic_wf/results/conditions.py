"""Tests on a table's rows, such as bulk_modulus_GPa>150."""

import operator
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

from atomatic_wf.errors import InputError, suggest
from atomatic_wf.quantities import format_value, is_uncertainty
from atomatic_wf.results.rows import GIVEN, OUTPUT, SET_POINTS, Row
from atomatic_wf.units import find_unit

ELEMENT = "element"  # no column, but any element of the formula
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {"<": operator.lt, ">": operator.gt}
# A test of the first column is also met by an equal value in the second.
_STAND_INS = {
    "state": f"{OUTPUT}state",
    "space_group": "space_group_number",
    **{column: GIVEN + column for column in SET_POINTS},
}
_RELATIVE_NOISE = 1e-7
_LEAST_PRESSURE_NOISE_GPA, _MOST_PRESSURE_NOISE_GPA = 0.005, 0.5


@dataclass(frozen=True)
class Condition:
    """One test of a column, whose `sign` is one of =, !=, <, <=, > and >=."""

    column: str
    sign: str
    texts: tuple[str, ...]  # as it was typed, then other spellings that it may be stored under

    @property
    def number(self) -> float | None:
        """The typed value as a number, or None if it is none."""
        with suppress(ValueError):
            return float(self.texts[0])
        return None

    @property
    def truth(self) -> str:
        """The typed value as it is compared with a boolean, so that "Yes" is "true"."""
        wanted = self.texts[0].lower()
        return {"yes": "true", "no": "false"}.get(wanted, wanted)

    @property
    def stand_in(self) -> str:
        """The other column in which an equal value meets the test, or else its own."""
        return _STAND_INS.get(self.column, self.column)

    @property
    def margin(self) -> float:
        """The distance from the typed number beyond which no number counts as equal to it."""
        margin = 0.1 * abs(self.number or 0) + _noise_at_zero(self.column)
        return margin + _MOST_PRESSURE_NOISE_GPA if self.column == "pressure_GPa" else margin

    def holds(self, row: Row) -> bool:
        """Tell whether the row passes this test. A row without the value fails."""
        if self.column == ELEMENT:
            if not row.get("formula"):
                return False
            return (self.texts[0] in elements_of(row["formula"])) == (self.sign == "=")
        value = row.get(self.column)
        if value is None:
            return False
        if isinstance(value, bool):
            value, wanted = str(value).lower(), self.truth
            is_same = is_shown_so = value == wanted
        elif isinstance(value, str):
            value, wanted = comparable_text(self.column, value), self.texts[0]
            is_same = is_shown_so = value in self.texts
        else:
            return self._holds_for_number(value, row)
        return self._outcome(value, wanted, is_same or self._is_met_by_stand_in(row), is_shown_so)

    def _holds_for_number(self, value: float, row: Row) -> bool:
        wanted = self.number
        if wanted is None:
            raise InputError(f"{self.column} holds numbers, and '{self.texts[0][:60]}' is none.")
        is_same = value == wanted or self._is_met_by_stand_in(row)
        if isinstance(value, int):
            return self._outcome(value, wanted, is_same, is_shown_so=False)
        is_same = is_same or abs(value - wanted) < self._noise(wanted, row)
        is_shown_so = float(format_value(self.column, value)) == wanted
        return self._outcome(value, wanted, is_same, is_shown_so)

    def _outcome(self, value: Any, wanted: Any, is_same: bool, is_shown_so: bool) -> bool:
        """A number that is only printed as the typed one meets =, <= and >=, and is still more or less."""
        is_equal = is_same or is_shown_so
        if self.sign == "!=":
            return not is_equal
        if self.sign == "=" or (is_equal and self.sign.endswith("=")):
            return is_equal
        return not is_same and _ORDERS[self.sign[0]](value, wanted)

    def _is_met_by_stand_in(self, row: Row) -> bool:
        other = row.get(self.stand_in) if self.stand_in != self.column else None
        return other is not None and (other in self.texts or other == self.number)

    def _noise(self, wanted: float, row: Row) -> float:
        """Return how far a calculated number may be from a round one that it stands for."""
        if self.column == "pressure_GPa" and row.get(self.stand_in) is None:
            left_by_relaxation = row.get("residual_stress_GPa") or 0
            return min(_LEAST_PRESSURE_NOISE_GPA + left_by_relaxation, _MOST_PRESSURE_NOISE_GPA)
        return _RELATIVE_NOISE * abs(wanted) if wanted else _noise_at_zero(self.column)


def _noise_at_zero(column: str) -> float:
    """Return half of the unit's last usual digit. Errors and given values get none, as they may be small."""
    unit = find_unit(column)
    if unit is None or unit.decimals is None or is_uncertainty(column) or column.startswith(GIVEN):
        return 0.0
    if column == "pressure_GPa":
        return _LEAST_PRESSURE_NOISE_GPA
    return 0.5 * 10.0**-unit.decimals


def comparable_text(column: str, text: str) -> str:
    """Spell a space group in one way, so that P6₃/mmc, p63/mmc and P 6_3/m m c are the same."""
    if not column.endswith("space_group"):
        return text
    plain = unicodedata.normalize("NFKC", text).lower().replace("−", "-")
    with_minus_for_bar = re.sub(r"(\d)[\u0304\u0305]", r"-\1", plain)
    return re.sub(r"[\s_]", "", with_minus_for_bar)


def parse_condition(text: str, columns: Collection[str]) -> Condition:
    """Read a test such as bulk_modulus_GPa>150, whose column must be one of those given."""
    parts = re.fullmatch(r"\s*([^<>=!]+?)\s*(<=|>=|!=|==|=|<|>)\s*(.+?)\s*", text)
    if parts is None:
        raise InputError(f"'{text[:80]}' is no condition. Write it as bulk_modulus_GPa>150 or step=eos.")
    column, sign = find_column(parts[1], [*columns, ELEMENT]), parts[2].replace("==", "=")
    if column == ELEMENT and sign not in ("=", "!="):
        raise InputError(f"'{text[:80]}': an element is there (=) or not (!=).")
    return Condition(column, sign, _spellings(column, parts[3]))


def meets_all(row: Row, conditions: Iterable[Condition]) -> bool:
    """Tell whether the row passes every one of the tests."""
    return all(condition.holds(row) for condition in conditions)


def find_column(name: str, columns: Collection[str]) -> str:
    """Return the column of that name. Case matters only where it tells columns apart, as Co from CO."""
    name = name.strip()
    if name in columns:
        return name
    # A table leaves out a given value that its plain column repeats.
    for wanted in (name.lower(), name.lower().removeprefix(GIVEN)):
        found = list(dict.fromkeys(column for column in columns if column.lower() == wanted))
        if len(found) > 1:
            raise InputError(f"'{name[:60]}' may be the column {' or '.join(found)}. Write it in its case.")
        if found:
            return found[0]
    raise InputError(f"The table has no column '{name[:60]}'. {suggest(name, columns)}")


def elements_of(formula: str) -> set[str]:
    """Return the symbols of the elements in a formula."""
    return set(re.findall("[A-Z][a-z]?", formula))


def _spellings(column: str, typed: str) -> tuple[str, ...]:
    """Return the typed value in each form in which that column may hold it."""
    if column == "date":
        try:
            return (date.fromisoformat(typed).isoformat(),)
        except ValueError:
            raise InputError(f"'{typed[:60]}' is no date. Write it as 2026-01-31.") from None
    if column == ELEMENT:
        from atomatic_wf.structures.core.spelling import element_symbol

        return (element_symbol(typed),)
    if column == "formula":
        from atomatic_wf.structures.build.by_name import formula_of

        return (typed, formula_of(typed) or typed)
    if column == "calculator":
        from atomatic_wf.calculators import ALIASES

        return (typed, ALIASES.get(typed.lower(), typed.lower()))
    return (comparable_text(column, typed), typed.lower())
