"""The parts of a methods paragraph, which tasks and calculators write about themselves."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

CITATION_MARK = re.compile(r"⟦([^⟦⟧|]*)\|([^⟦⟧|]*)⟧")
_MOST_LISTED = 8


@dataclass(frozen=True)
class Citation:
    """A paper. In a methods text, `f"… {citation}."` becomes its number in the report's references."""

    reference: str
    doi: str

    def __str__(self) -> str:
        return f"⟦{self.reference}|{self.doi}⟧"


def unique(values: Iterable[Any]) -> list[Any]:
    """Return the values without repeats, in the order in which they first come."""
    return list(dict.fromkeys(values))


def listed(values: Iterable[Any]) -> str:
    """Return the distinct values in words, and many numbers as their range."""
    distinct = sorted(set(values))
    words = [f"{value:.4g}" if isinstance(value, float) else str(value) for value in distinct]
    words = list(dict.fromkeys(words))
    if len(words) > 3 and not isinstance(distinct[0], str):
        return f"{words[0]} to {words[-1]}"
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED:] = [f"{len(words) - _MOST_LISTED} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def values_of(rows: Iterable[Mapping[str, Any]], key: str) -> str:
    """Return, in words, the distinct values that these rows have for a key."""
    return listed(row[key] for row in rows if row.get(key) is not None)


def with_subscripts(formula: str) -> str:
    """Return Al₂O₃ for Al2O3."""
    return formula.translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))
