"""Finds the numbers in a text, each with its unit and the precision that it claims."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# As written in prose, and as it ends an output's name. Longer spellings come first.
_UNITS = {
    r"(?:Å|Å|\\AA\}?|A|angstroms?)(?:³|\^?\{?3\}?)|cubic [aå]ngstr[oö]ms?": "A3",
    r"Å|Å|\\AA|[AaÅå]ngstr[oö]ms?|A(?! [a-z]{2})": "A",
    r"GPa|gpa|Gpa|gigapascals?": "GPa",
    r"eV|electron[ -]?volts?": "eV",
    r"THz|terahertz": "THz",
    r"J ?/ ?m(?:²|\^?2)|J m(?:⁻²|\^?-2)": "J_m2",
    r"J ?/ ?\(?(?:K\W?mol|mol\W?K)\)?": "J_K_mol",
    r"kJ ?/ ?mol": "kJ_mol",
    r"g ?/ ?cm(?:³|\^?3)": "g_cm3",
    r"km ?/ ?s": "km_s",
    r"m ?/ ?s": "m_s",
    r"[μµ]_?B": "muB",
    r"%|percent": "percent",
    r"°C": "celsius",
    r"°|degrees?": "deg",
    r"K|kelvin": "K",
    r"cm(?:⁻¹|\^?-1)": "per_cm",
    r"times|-?fold": "ratio",
} | {
    unit: unit for unit in ("meV", "Ry", "Ha", "nm", "pm", "bohr", "MPa", "TPa", "Pa", "kbar", "Mbar", "N/m")
}
_UNIT = re.compile(
    r"(?:[\s*$~{}]|\\[,; ]|\\text|\\mathrm){0,8}(?:" + "|".join(f"({p})" for p in _UNITS) + r")(?![A-Za-z])"
)
_WORD = (
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}teen|hundred|thousand"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
)
_NUMBER = re.compile(
    r"(?<![^\W_])(?<![\d.^])(?<![A-Za-z]_)(?<!_\{)(?P<sign>(?<![\w)])[-−–](?=[\d.]))?"
    r"(?P<digits>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)(?:[eE](?P<exponent>[-+]?\d{1,2}))?"
    rf"|\b(?P<spelled>(?i:{_WORD}(?:[ -](?:and |point )?{_WORD})*))\b"
)
# Names that hold digits: paths, IDs and space groups.
_NAMES = re.compile(
    r"(?<![\w/])(?:~|\.\.?)?/[A-Za-z_.][^\s`*)]*|[\w./-]+\.(?:png|pdf|svg|csv|cif|xyz|vasp|json|html)\b"
    r"|\b[PIFRC][a-z]{0,2}-?\d[_\d]*[a-z/]+\d?\b|\b7net\S*"
)


class Number(NamedTuple):
    value: float  # NaN for one that is spelled out, which nothing can match
    tolerance: float
    unit: str | None
    is_integer: bool
    start: int
    end: int  # after the unit


def find_numbers(text: str) -> Iterator[Number]:
    masked = _NAMES.sub(lambda match: " " * len(match[0]), text)
    position = 0
    while match := _NUMBER.search(masked, position):
        found = _UNIT.match(masked, match.end())
        unit = list(_UNITS.values())[(found.lastindex or 1) - 1] if found else None
        position = found.end() if found else match.end()
        if match["spelled"]:
            if unit not in (None, "A", "ratio"):
                yield Number(float("nan"), 0, unit, False, match.start(), position)
            continue
        whole, _, decimals = match["digits"].replace(",", "").partition(".")
        scale = 10.0 ** int(match["exponent"] or 0)
        # 170 may be 173.8 to two figures, but 200 is no rounding of it.
        zeros = min(len(whole) - len(whole.rstrip("0")), max(len(whole) - 2, 0), 30)
        tolerance = 0.5 * scale * 10.0 ** (-len(decimals) if decimals else zeros)
        value = float(f"{whole}.{decimals}") * scale * (-1 if match["sign"] else 1)
        yield Number(value, tolerance, unit, not decimals and scale == 1, match.start(), position)
