"""Tests on a table's rows, such as bulk_modulus_GPa>150."""

import operator
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

from atomatic_wf.errors import InputError, suggest

ELEMENT = "element"  # no column, but any element of the formula
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str
    texts: tuple[str, ...]  # as it was typed, then other spellings that it may be stored under

    @property
    def number(self) -> float | None:
        with suppress(ValueError):
            return float(self.texts[0])
        return None

    @property
    def truth(self) -> str:
        wanted = self.texts[0].lower()
        return {"yes": "true", "no": "false"}.get(wanted, wanted)

    def holds(self, row: dict[str, Any]) -> bool:
        """A row without the value fails."""
        if self.column == ELEMENT:
            return bool(row.get("formula")) and (self.texts[0] in elements_of(row["formula"])) == (
                self.sign == "="
            )
        value, compare = row.get(self.column), _COMPARISONS[self.sign]
        if isinstance(value, bool):
            return compare(str(value).lower(), self.truth)
        if isinstance(value, str):
            return (
                (value in self.texts) == (self.sign == "=")
                if self.sign in ("=", "!=")
                else compare(value, self.texts[0])
            )
        if value is not None and self.number is None:
            raise InputError(f"{self.column} holds numbers, and '{self.texts[0][:60]}' is none.")
        return value is not None and compare(value, self.number)


def parse_condition(text: str, columns: Collection[str]) -> Condition:
    parts = re.fullmatch(r"\s*([^<>=!]+?)\s*(<=|>=|!=|==|=|<|>)\s*(.+?)\s*", text)
    if parts is None:
        raise InputError(f"'{text[:80]}' is no condition. Write it as bulk_modulus_GPa>150 or step=eos.")
    column, sign = find_column(parts[1], [*columns, ELEMENT]), parts[2].replace("==", "=")
    if column == ELEMENT and sign not in ("=", "!="):
        raise InputError(f"'{text[:80]}': an element is there (=) or not (!=).")
    return Condition(column, sign, _spellings(column, parts[3]))


def find_column(name: str, columns: Collection[str]) -> str:
    found = [column for column in columns if column.lower() == name.strip().lower()]
    if not found:
        raise InputError(f"The table has no column '{name[:60]}'. {suggest(name, columns)}")
    return found[0]


def elements_of(formula: str) -> set[str]:
    return set(re.findall("[A-Z][a-z]?", formula))


def _spellings(column: str, typed: str) -> tuple[str, ...]:
    if column == "date":
        try:
            return (date.fromisoformat(typed).isoformat(),)
        except ValueError:
            raise InputError(f"'{typed[:60]}' is no date. Write it as 2026-01-31.") from None
    if column == ELEMENT:
        from atomatic_wf.structures.names import element_symbol

        return (element_symbol(typed),)
    if column == "formula":
        from atomatic_wf.structures.named import formula_of

        return (typed, formula_of(typed) or typed)
    if column == "calculator":
        from atomatic_wf.calculators import ALIASES

        return (typed, ALIASES.get(typed.lower(), typed.lower()))
    return (typed, typed.lower()) if column in ("task", "state") else (typed,)
