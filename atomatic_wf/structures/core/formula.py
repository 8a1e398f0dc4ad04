"""Chemical formulas: counting their atoms, and writing them reduced and in the usual order."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from math import gcd

from ase.data import chemical_symbols

from atomatic_wf.structures.core.materials import CRYSTALS

ELEMENTS = tuple(chemical_symbols[1:])

# Metals by rising Pauling electronegativity, then the others in IUPAC's sequence for binary compounds.
_METAL_ORDER = (
    "Fr Cs Rb K Ba Ra Na Sr Li Ca La Ac Yb Ce Pr Pm Nd Sm Eu Gd Tb Dy Y Ho Er Tm Lu Pu Am Cm Bk Cf Es Fm Md "
    "No Lr Th Hf Mg Zr Sc Np U Ta Pa Ti Mn Be Nb Al Tl V Zn Cr Cd In Ga Fe Co Cu Tc Re Ni Ag Sn Po Hg Bi Mo "
    "Ru Pd Os Ir Rh Pt Pb W Au Rf Db Sg Bh Hs Mt Ds Rg Cn Nh Fl Mc Lv"
)
_NONMETAL_ORDER = "Og Rn Xe Kr Ar Ne He B Si Ge C Sb As P N H Te Se S Ts At I Br O Cl F"
_RANK = {symbol: rank for rank, symbol in enumerate(f"{_METAL_ORDER} {_NONMETAL_ORDER}".split())}
NONMETALS = frozenset(_NONMETAL_ORDER.split())

_TERM = re.compile(r"([A-Z][a-z]?|\))([1-9][0-9]{0,5})?|\(")


def count_atoms(formula: str) -> Counter[str] | None:
    """Return the atoms of a correctly capitalised formula such as Ca(OH)2, or None if it is not one."""
    groups: list[Counter[str]] = [Counter()]
    position = 0
    while position < len(formula):
        term = _TERM.match(formula, position)
        if term is None:
            return None
        position, symbol, count = term.end(), term[1], int(term[2] or 1)
        if symbol is None:
            groups.append(Counter())
        elif symbol == ")" and len(groups) > 1:
            for element, inner_count in groups.pop().items():
                groups[-1][element] += inner_count * count
        elif symbol in _RANK:
            groups[-1][symbol] += count
        else:
            return None
    return groups[0] if len(groups) == 1 and groups[0] else None


def reduced_counts(counts: Mapping[str, int]) -> dict[str, int]:
    """Return the smallest whole ratio, with the elements in the order that a formula gives them."""
    divisor = gcd(*counts.values())
    reduced = {symbol: count // divisor for symbol, count in counts.items()}
    order = _customary_orders().get(frozenset(reduced.items())) or _order_by_rule(reduced)
    return {symbol: reduced[symbol] for symbol in order}


def reduced_formula(counts: Mapping[str, int]) -> str:
    """Return the formula with the smallest whole amounts, such as GaAs."""
    return _spell(reduced_counts(counts))


def full_formula(counts: Mapping[str, int]) -> str:
    """Return the contents of a cell, such as Ga4As4."""
    return _spell({symbol: counts[symbol] for symbol in reduced_counts(counts)})


def molecular_formula(counts: Mapping[str, int]) -> str:
    """Return a molecule's formula, such as H2O or NH3. Organic ones are in Hill's order."""
    order = (
        ["C", "H", *sorted(counts.keys() - {"C", "H"})]
        if {"C", "H"} <= counts.keys()
        else _order_by_rule(counts)
    )
    formula = _spell({symbol: counts[symbol] for symbol in order})
    return {"HO": "OH", "HS": "SH", "CHN": "HCN"}.get(formula, formula)


def _spell(counts: Mapping[str, int]) -> str:
    return "".join(symbol + (str(count) if count > 1 else "") for symbol, count in counts.items())


@cache
def _customary_orders() -> dict[frozenset[tuple[str, int]], list[str]]:
    known = (count_atoms(formula) for formula in CRYSTALS)
    return {frozenset(counts.items()): list(counts) for counts in known if counts}


def _order_by_rule(counts: Mapping[str, int]) -> list[str]:
    rank: dict[str, float] = {symbol: _RANK[symbol] for symbol in counts}
    if "Al" in counts and NONMETALS.isdisjoint(counts) and 2 * counts["Al"] <= sum(counts.values()):
        rank["Al"] = _RANK["Og"]  # aluminides: Ni3Al and CuAl, but Al2Cu
    if "O" in counts:
        for large_cation in {"Ag", "Tl", "Pb", "Bi"} & counts.keys():  # PbTiO3, BiFeO3
            rank[large_cation] = _RANK["Th"] + rank[large_cation] / len(_RANK)
    return sorted(counts, key=rank.__getitem__)
