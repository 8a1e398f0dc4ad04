"""The units that people and models write, and the names that pint has for them."""

import re
import unicodedata

from atomatic_wf.errors import InputError, suggest

# The first spelling is the one that is printed.
_SPELLINGS = {
    "angstrom": "Å A Ang angstrom angstroms ångström ångströms Angström 埃",
    "bohr": "bohr",
    "electron_volt": "eV electronvolt electronvolts эВ 电子伏特 电子伏",
    "rydberg": "Ry rydberg",
    "hartree": "Ha hartree",
    "gigapascal": "GPa gigapascal gigapascals ГПа 吉帕",
    "kilobar": "kbar kilobar kilobars кбар",
    "kelvin": "K kelvin",
    "bohr_magneton": "μB μ_B muB",
    "elementary_charge": "e",
    "coulomb": "C coulomb",
    "volt": "V volt volts",
    "electron_mass": "m_e",
    "boltzmann_constant": "k_B kB",
    "degree": "° deg degree degrees",
    "percent": "% percent",
    "mole": "mol mole",
    "atom": "atom atoms",
    "dalton": "amu",
}
_AS_IN_PINT = """pm nm μm mm cm m km meV keV mRy mJ J kJ erg cal kcal Pa kPa MPa TPa bar Mbar atm psi ksi
    mN N dyn Hz GHz THz fs ps ns s g kg W rad ppm mV mAh"""
PINT_NAMES = {word: name for name, words in _SPELLINGS.items() for word in words.split()} | {
    word: word for word in _AS_IN_PINT.split()
}
# Case tells a megapascal from a millipascal, and K from k. Elsewhere it is free.
_CASELESS = {word.lower(): word for word in PINT_NAMES if len(word) > 1 and word[0] not in "mM"}

_WORD = "|".join(
    f"(?i:{re.escape(word)})" if word.lower() in _CASELESS else re.escape(word)
    for word in sorted([*PINT_NAMES, "Å", "µB", "µm"], key=len, reverse=True)  # two code points each
)
_FACTOR = rf"(?:{_WORD})(?:(?:\^|\*\*)[-−]?\d|\^\{{[-−]?\d\}}|⁻?[¹²³]|[23]|[-−]1)?(?![A-Za-z_\d]|\.\d)"
_GROUP = rf"(?:{_FACTOR}|\({_FACTOR}(?:[ *·⋅]{_FACTOR})*\))"
# Such as GPa, Å³/atom, J/(K mol), kJ mol⁻¹ or 1/cm, in running text.
UNIT_PATTERN = rf"(?:1/)?{_FACTOR}(?:(?: ?[/*·⋅] ?| per | (?=\w+[⁻^]))(?:{_GROUP}))*"


def unit_factors(text: str) -> list[tuple[str, int]]:
    """Return pint's name and the power of each factor. All that follows a slash divides, as in J/K mol."""
    plain = unicodedata.normalize("NFKC", text[:80]).replace("−", "-").replace(" per ", "/")
    plain = re.sub(r"\*\*|[\^{}]", "", plain)
    factors = []
    for position, part in enumerate(plain.split("/")):
        for word in re.findall(r"[^\s*·⋅()]+", part):
            name, power = re.fullmatch(r"(.*?)(-?\d)?", word).groups()  # type: ignore[union-attr]
            known = name if name in PINT_NAMES else _CASELESS.get(name.lower())
            if known:
                factors.append((PINT_NAMES[known], int(power or 1) * (-1 if position else 1)))
            elif word != "1":
                hint = suggest(name, [word for word in PINT_NAMES if word.isascii()])
                raise InputError(f"'{word}' is no unit that is known here. {hint}")
    return factors


def symbol_of(pint_name: str) -> str | None:
    """Return the spelling that is printed, where pint's own is not."""
    return _SPELLINGS[pint_name].split()[0] if pint_name in _SPELLINGS else None
