"""Which element takes which site of a prototype, where their amounts do not tell."""

from collections.abc import Mapping
from itertools import permutations, product

from ase.data import atomic_numbers, covalent_radii

from atomatic_wf.structures.build.ionic_radii import cation_radii
from atomatic_wf.structures.core.formula import NONMETALS

_ANIONS = {"H": -1, "F": -1, "Cl": -1, "Br": -1, "I": -1, "O": -2, "S": -2, "Se": -2, "Te": -2, "N": -3}
_ALKALI_METALS = frozenset({"Li", "Na", "K", "Rb", "Cs"})
_MAIN_GROUP_METALS = frozenset({"Al", "Ga", "In", "Tl", "Sn", "Pb", "Bi", "Po"})


def elements_by_site(counts: Mapping[str, int], prototype: str) -> list[str]:
    """Order the elements so that, of those with equal amounts, the first suits the prototype's first site.

    `counts` is in the formula's order and fits the prototype. That order stays where swapping two elements
    gives the same crystal, as in rocksalt or a Heusler alloy.
    """
    if prototype == "nickelarsenide":
        return sorted(counts, key=_anion_likeness)
    if prototype == "olivine":
        return _olivine_order(counts)
    if prototype.endswith("perovskite") or prototype in ("lithiumniobate", "layered-oxide"):
        return _largest_first(counts)
    return list(counts)


def _anion_likeness(symbol: str) -> int:
    """Rank a nonmetal above a main-group metal, and that above any other metal: PtSn is like NiAs."""
    if symbol in NONMETALS:
        return 2
    return 1 if symbol in _MAIN_GROUP_METALS else 0


def _largest_first(counts: Mapping[str, int]) -> list[str]:
    """Put the larger of the two tied elements first, since the smaller one belongs in the octahedron."""
    *tied, commonest = sorted(counts, key=counts.__getitem__)

    def size_difference(pair: tuple[str, ...]) -> float:
        return max(radii[pair[0]] - radii[pair[1]] for radii in _possible_radii(counts))

    return [*max(permutations(tied), key=size_difference), commonest]


def _olivine_order(counts: Mapping[str, int]) -> list[str]:
    """Put the smallest in the tetrahedron, and an alkali metal or else the next smallest at the origin."""
    radii = _possible_radii(counts)[0]
    smallest, *octahedral = sorted(radii, key=radii.__getitem__)
    octahedral.sort(key=lambda symbol: symbol not in _ALKALI_METALS)
    return [*octahedral, smallest, max(counts, key=counts.__getitem__)]


def _possible_radii(counts: Mapping[str, int]) -> list[dict[str, float]]:
    """Return the radii of the tied elements, for each set of their charges that makes the crystal neutral.

    With no such set, each cation has its lowest charge. In what is no salt of them, such as an antiperovskite
    or an alloy, they have their covalent radii.
    """
    *tied, commonest = sorted(counts, key=counts.__getitem__)
    ions = {symbol: cation_radii(symbol) for symbol in tied}
    if commonest not in _ANIONS or not all(ions.values()):
        return [{symbol: covalent_radii[atomic_numbers[symbol]] for symbol in tied}]
    neutral = []
    for charges in product(*ions.values()):
        if sum(charges) + counts[commonest] * _ANIONS[commonest] == 0:
            neutral.append(
                {symbol: ions[symbol][charge] for symbol, charge in zip(tied, charges, strict=True)}
            )
    return neutral or [{symbol: max(ions[symbol].values()) for symbol in tied}]
