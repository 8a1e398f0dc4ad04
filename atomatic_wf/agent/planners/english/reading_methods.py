"""Finds the calculators of a request, their settings, and where it is to run."""

import re

from atomatic_wf.agent.planners.english import vocabulary as words
from atomatic_wf.agent.planners.english.phrases import (
    take_calculators,
)
from atomatic_wf.agent.planners.english.scanner import Scanner
from atomatic_wf.calculators import QUICK, calculator_names
from atomatic_wf.config import read_config


def take_methods(scanner: Scanner) -> None:
    """Take the settings, the calculators and the executor."""
    for match in scanner.phrases(words.PROTOCOL):
        group = match.lastindex or 0
        scanner.take(match.span(group), "protocol", match[group].lower())
    scanner.take_phrases(words.WITHOUT_DISPERSION, "dispersion", "none")
    scanner.take_phrases(words.WITHOUT_U, "without U", True)
    for match in scanner.phrases(words.DISPERSION):
        scanner.take(match.span(), "dispersion", "d3bj" if match[1] else "d3")
    scanner.take_phrases(words.PBESOL, "calculator", "pbesol")
    _take_other_codes(scanner)
    take_calculators(scanner)
    _take_quick(scanner)
    _take_executors(scanner)


def _take_other_codes(scanner: Scanner) -> None:
    """Take a code that is not installed as a calculator, to be refused; in "a VASP file" it is a format."""
    for match in scanner.phrases(words.OTHER_CALCULATORS):
        name = match[0].lower()
        if name in map(str.lower, calculator_names()):
            continue
        if name.startswith("hse") and re.search(r"gap|band|mass|split", scanner.text, re.IGNORECASE):
            continue  # it is a parameter of `bands`
        if re.match(r"[ -](\0|file|format|input|output)", scanner.rest[match.end() :]):
            scanner.take(match.span())
        else:
            scanner.take(match.span(), "calculator", name)


def _take_executors(scanner: Scanner) -> None:
    for name in read_config().get("executors", {}):
        pattern = rf"\b(on|to|via|executor) (the )?{re.escape(name)}( cluster)?\b"
        for match in re.finditer(pattern, scanner.rest):
            scanner.take(match.span(), "executor", name)
    scanner.take_phrases(r"(?:on|to) (?:the|our|my) (?:slurm )?cluster|slurm", "executor", "")


def _take_quick(scanner: Scanner) -> None:
    """Alone, the word asks for the best cheap calculator. Beside DFT it asks for the fast protocol."""
    for match in scanner.phrases(words.QUICK):
        named = set(scanner.values("calculator")) - {QUICK}
        if scanner.values("protocol") or named - {"espresso", "pbesol"}:
            scanner.take(match.span())
        elif named or scanner.values("dispersion"):
            scanner.take(match.span(), "protocol", "fast")
        else:
            scanner.take(match.span(), "calculator", QUICK)
