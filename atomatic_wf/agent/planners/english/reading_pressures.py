"""Finds the pressures of a request, and tells them from moduli, which have the same unit."""

import re

from atomatic_wf.agent.planners.english.scanner import Scanner

_GPA_PER_UNIT = {"gpa": 1, "gigapascal": 1, "mpa": 1e-3, "tpa": 1e3, "kbar": 0.1, "kilobar": 0.1, "mbar": 100}
_MOST_PRESSURES, _USUAL_STEPS = 1_000, 4
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,2})?"
_UNIT = rf"(?:{'|'.join(unit for unit in _GPA_PER_UNIT if unit != 'mbar')}|(?-i:Mbar))s?"
_RANGE = re.compile(
    rf"(?<![\w.])(?:from |(?P<between>between ))?(?P<low>{_NUMBER})(?: ?(?P<low_unit>{_UNIT}))?"
    rf"(?(between) and |(?: (?:up )?to | ?[-–] ?))(?P<high>{_NUMBER}) ?(?P<unit>{_UNIT})"
    r"(?:,? (?:in |with )?(?:(?:a )?steps?(?: of)? |increments of |every )?"
    rf"(?P<step>{_NUMBER})(?: ?(?P<step_unit>{_UNIT}))?(?: steps)?)?(?!\w)",
    re.IGNORECASE,
)
_LIST = re.compile(
    rf"(?<![\w.])(?:p ?= ?)?((?:{_NUMBER}(?:, ?|,? (?:and|or|vs) )){{0,100}}{_NUMBER})[ -]?({_UNIT})(?!\w)",
    re.IGNORECASE,
)
_THE_WORD_PRESSURE = (
    r"(?:against |as (?:a )?functions? of )?(?:hydrostatic |external |applied |high )?"
    r"pressures?(?! derivative)"
)
_CHANGES = re.compile(r"\b(change|raise|increase|lower|reduce)\b", re.IGNORECASE)
_BEFORE_PRESSURE = re.compile(
    r"(\b(at|under|pressures?( of| is)?|(compress|squeez|relax)\w*\b.*\bto)( about| around)?|@)[ :=]*$",
    re.IGNORECASE,
)
_BEFORE_MODULUS = re.compile(
    r"(\b(is|was|be|above|below|over|than|exceeds?|near|around|gives?|got|says?|reports?|measured|literature"
    r"|experiment\w*|value|close to|compared? (to|with)|modulus of)( of| the| about)?|[=<>≈~]) ?$",
    re.IGNORECASE,
)


def take_pressures(scanner: Scanner) -> None:
    """Take ranges and lists of pressures, in GPa whatever their unit was."""
    for match in _RANGE.finditer(scanner.rest):
        # In "change it from 10 to 20 GPa" only the second is meant.
        if _CHANGES.search(scanner.text[: match.start()]):
            scanner.take(match.span(), "pressure", _in_gpa(match["high"], match["unit"]))
        elif not _is_modulus(scanner, match):
            _take_range(scanner, match)
    for match in _LIST.finditer(scanner.rest):
        if re.search(r"\d,\d", match[1]) and match[1].count(",") == 1:
            scanner.take(match.span(), "obstacle", f"'{match[0]}' could be one pressure or two. Use a point.")
        elif not _is_modulus(scanner, match):
            values = re.findall(_NUMBER, match[1], re.IGNORECASE)
            scanner.take(match.span(), "pressure", *(_in_gpa(value, match[2]) for value in values))
    scanner.take_phrases(r"(?:ambient|zero|atmospheric|no|without(?: any| the)?) pressure", "pressure", 0.0)
    if scanner.values("pressure"):
        scanner.take_phrases(_THE_WORD_PRESSURE)


def _take_range(scanner: Scanner, match: re.Match[str]) -> None:
    low = _in_gpa(match["low"], match["low_unit"] or match["unit"])
    high = _in_gpa(match["high"], match["unit"])
    step = (high - low) / _USUAL_STEPS
    if match["step"]:
        step = _in_gpa(match["step"], match["step_unit"] or match["unit"])
    if step > 0 and 0 < (high - low) / step <= _MOST_PRESSURES:
        count = int((high - low) / step + 1e-9) + 1
        scanner.take(match.span(), "pressure", *(round(low + index * step, 9) for index in range(count)))
        return
    scanner.take(match.span(), "pressure", low, high)
    scanner.take(match.span(), "obstacle", f"Give rising pressures, in at most {_MOST_PRESSURES:,} steps.")


def _is_modulus(scanner: Scanner, match: re.Match[str]) -> bool:
    """Tell whether the number is a modulus, as in "is it above 100 GPa?" and "the measured 167 GPa"."""
    before, after = scanner.text[: match.start()][-100:], scanner.text[match.end() :]
    is_pressure = _BEFORE_PRESSURE.search(before) or re.match(r" (of )?(\w+ )?pressure", after)
    return not is_pressure and _BEFORE_MODULUS.search(before) is not None


def _in_gpa(number: str, unit: str) -> float:
    return round(float(number) * _GPA_PER_UNIT[unit.lower().removesuffix("s")], 9)
