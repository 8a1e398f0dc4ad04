"""Finds the numbers in a text, by their digits and units alone, so that its language does not matter."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from atomatic_wf.errors import InputError
from atomatic_wf.workflow.expressions.conversion import converted, with_units
from atomatic_wf.workflow.expressions.spellings import UNIT_PATTERN

_LARGEST_COUNT = 12  # "2 jobs" and "a 6×6 tensor" are not physics
_MARKS = str.maketrans("٫．٬，−–⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "..,,--0123456789-", "{}\u00a0\u202f\u2009")
_DIGITS = r"\d{1,3}(?:[,.٬\u00a0\u202f\u2009]\d{3})+(?!\d)(?:[.,٫]\d+)?|\d+(?:(?:[.,٫．]|\{,\})\d+)?|\.\d+"
_EXPONENT = (
    r"[eE](?P<e>[-+−]?\d{1,2})\b| ?(?:[×x·]|\\times) ?10(?P<power>\^\{?[-−]?\d{1,2}\}?|[⁻⁰¹²³⁴-⁹]{1,3})"
)
_WORD = (
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}teen|hundred|thousand"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
)
_NUMBER = re.compile(
    r"(?<![A-Za-z\d^])(?<![A-Za-z\d][_.])(?<![_^]\{)"
    rf"(?P<sign>(?<![A-Za-z\d)])[-−–])?(?P<digits>{_DIGITS})(?:{_EXPONENT})?"
    rf"|\b(?i:{_WORD}(?:[ -](?:and |point )?{_WORD}){{0,8}})\b|[〇零一二三四五六七八九十百千万点]{{2,20}}"
)
# After any Markdown or LaTeX that lies between. "A" before a word is an article.
_UNIT = re.compile(
    rf"(?:[ \u00a0\u202f\u2009*$~{{}}]|\\[,; ]|\\text|\\mathrm){{0,8}}(?!A [a-z]{{2}})({UNIT_PATTERN})"
)
# Names that hold digits: addresses, paths, space groups, faces and years in citations.
_NAMES = re.compile(
    r"\b(?:doi:? ?|https?://)\S+|\b10\.\d{4,5}/\S+|\bmp-\d+|(?<![\w/])(?:~|\.\.?)?/[A-Za-z_.][^\s`*)]*"
    r"|\b[\w./-]{1,200}\.(?:png|pdf|svg|csv|cif|xyz|vasp|json|html)\b|\b\d{4}-\d\d-\d\d\b"
    r"|\b[PIFRC][a-z]{0,2}-?\d[_\d]*[a-z/]+\d?\b|(?<=[A-Za-z,] )(?:19|20)\d\d\)|\((?:19|20)\d\d\)"
    r"|[(\[{<（](?:-?[0-4][ ,]?){3,4}[)\]}>）]",
    re.ASCII,
)


class Comparable(NamedTuple):
    """One way to read a typed number."""

    value: float
    tolerance: float  # half of its last digit


class TypedNumber(NamedTuple):
    """A number in a text, with all that is needed to compare it with a result."""

    text: str  # with its unit
    candidates: list[Comparable]  # two for 1,738; none for one that is spelled out
    unit: str
    has_sign: bool
    is_physical: bool

    def distance_to(self, value: float, unit: str) -> float:
        """Return how far the value is in units of this number's rounding, so at most 1 for a match.

        A number without a sign matches either sign, as "lower by 0.01 eV" is said of −0.01 eV.
        """
        if self.unit:
            value *= _factor(unit, self.unit)
        if not self.has_sign:
            value = abs(value)
        distances = [abs(value - other.value) / (other.tolerance * 1.001) for other in self.candidates]
        return min((distance for distance in distances if not math.isnan(distance)), default=math.inf)

    def matches(self, value: float, unit: str) -> bool:
        """Tell whether the value, in this number's unit and to its digits, is this number."""
        return self.distance_to(value, unit) <= 1


def find_numbers(text: str) -> Iterator[TypedNumber]:
    """Yield each number of the text with its unit, passing over digits that are part of a name."""
    text, end = _NAMES.sub(lambda name: " " * len(name[0]), text), 0
    for match in _NUMBER.finditer(text):
        if match.start() < end:  # within the last one's unit
            continue
        after = _UNIT.match(text, match.end())
        unit = after[1] if after and not after[1].startswith("atom") else ""
        end = after.end() if after and unit else match.end()
        candidates = _candidates(match) if match["digits"] else []
        is_name = re.match(r"[A-Za-z]", text[end : end + 1]) and (match["digits"] or "").isdigit()  # 3d, 2D
        is_large = any(r.tolerance != 0.5 or abs(r.value) > _LARGEST_COUNT for r in candidates)
        is_physical = bool(unit or (is_large and not is_name))
        shown = match[0] + (unit if unit == "°" else f" {unit}").rstrip()
        yield TypedNumber(shown, candidates, unit, bool(match["sign"]), is_physical)


def _candidates(match: re.Match[str]) -> list[Comparable]:
    """Read the last mark as the decimal one, and a comma before three digits also as parting thousands."""
    digits = match["digits"].translate(_MARKS)[:60]
    whole, decimals = re.fullmatch(r"(.*?)(?:[.,](\d+))?", digits).groups("")  # type: ignore[union-attr]
    whole = re.sub(r"[.,]", "", whole)
    power = (match["e"] or match["power"] or "0").translate(_MARKS)
    scale = 10.0 ** int(power.lstrip("^"))
    sign = -1 if match["sign"] else 1
    value = sign * float(f"{whole or 0}.{decimals}") * scale
    candidates = [Comparable(value, 0.5 * 10.0 ** -len(decimals) * scale)]
    if len(decimals) == 3 and int(whole or 0) and "," in digits:
        candidates.append(Comparable(sign * float(whole + decimals) * scale, 0.5 * scale))
    return candidates


@lru_cache(maxsize=1024)
def _factor(unit: str, to: str) -> float:
    """Return NaN where the units do not fit. A pure number is no percentage: any would match by chance."""
    if unit == to:
        return 1
    try:
        return float(converted(with_units(1.0, unit), to).magnitude) if unit else math.nan
    except InputError:
        return math.nan
