"""Finds the temperatures of a request, and the units that it wants its answer in."""

import re

from atomatic_wf.agent.planners.english.scanner import Scanner
from atomatic_wf.workflow.expressions.spellings import UNIT_PATTERN

_ROOM_TEMPERATURE_K = 300.0
_NUMBER = r"-?\d+(?:\.\d+)?"
_TEMPERATURES = re.compile(
    rf"(?<![\w.,])(?:t ?= ?)?((?:{_NUMBER}(?:, |,? (?:and|or|vs) )){{0,100}}{_NUMBER}) ?(k|kelvin|° ?c)"
    r"(?!\w|[ -](?:point|mesh|grid))",
    re.IGNORECASE,
)
_UNIT = re.compile(rf"\b(?i:in|into|to)(?: units of)? (?!atom)({UNIT_PATTERN})(?: of atoms)?(?!\w)")


def take_temperatures(scanner: Scanner) -> None:
    """Take the temperatures, in kelvin whatever their unit was."""
    for match in _TEMPERATURES.finditer(scanner.rest):
        zero = 273.15 if match[2].startswith("°") else 0
        values = (round(float(number) + zero, 6) for number in re.findall(_NUMBER, match[1]))
        scanner.take(match.span(), "temperature", *values)
    scanner.take_phrases(r"zero (?:kelvin|temperature)|absolute zero", "temperature", 0.0)
    scanner.take_phrases(r"(?:room|ambient) temperature", "temperature", _ROOM_TEMPERATURE_K)


def take_units(scanner: Scanner) -> None:
    """Take the units that the answer is wanted in, as in "in kJ/mol"."""
    for match in _UNIT.finditer(scanner.rest):
        scanner.take(match.span(), "unit", match[1])
