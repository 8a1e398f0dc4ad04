"""Formal charges of ions, from a formula alone."""

from collections.abc import Mapping
from itertools import product

# Most electronegative first.
_ANIONS = {"F": -1, "O": -2, "Cl": -1, "N": -3, "Br": -1, "I": -1, "S": -2, "Se": -2, "Te": -2}
_HALOGENS = ("F", "Cl", "Br", "I")
# The commonest first.
_STATES = {
    (1,): "H Li Na K Rb Cs Ag",
    (2,): "Be Mg Ca Sr Ba Zn Cd",
    (3,): "B Al Ga In Sc Y La Pr Nd Sm Gd Tb Dy Ho Er Tm Yb Lu",
    (4,): "C Si Ge Zr Hf Th",
    (5,): "Ta P As",
    (2, 1): "Cu Hg",
    (2, 3): "Ni Co",
    (2, 4): "Pb Pd Pt",
    (2, 3, 4): "Mn",
    (3, 1): "Tl Au",
    (3, 2): "Fe Eu",
    (3, 4, 6): "Cr Rh",
    (3, 5): "Bi Sb",
    (4, 2): "Sn",
    (4, 3): "Ti Ce Ru Ir",
    (5, 4, 3): "V Nb N",
    (6, 4, 5): "Mo W U S Se Te",
}
_CATIONS: dict[str, tuple[int, ...]] = {}
for _states, _elements in _STATES.items():
    _CATIONS |= dict.fromkeys(_elements.split(), _states)


def formal_charges(counts: Mapping[str, int]) -> dict[str, float] | None:
    """Return the commonest neutral set of charges, or None for no salt or an unclear formula."""
    first = next((element for element in _ANIONS if element in counts), None)
    anions = {
        element: _ANIONS[element] for element in counts if element == first or element in ("O", *_HALOGENS)
    }
    cations = [element for element in counts if element not in anions]
    if first is None or not cations or len(cations) > 6 or not set(cations) <= set(_CATIONS):
        return None

    def excess(charges: Mapping[str, float]) -> float:
        return sum(counts[element] * charge for element, charge in charges.items())

    ranks = sorted(product(*(range(len(_CATIONS[element])) for element in cations)), key=sum)
    sets: list[dict[str, float]] = []
    for rank in ranks:
        positive = {element: _CATIONS[element][n] for element, n in zip(cations, rank, strict=True)}
        sets.append({**anions, **positive})
    neutral = next((charges for charges in sets if not excess(charges)), None)
    if neutral:
        return neutral
    variable = [element for element in cations if len(_CATIONS[element]) > 1]
    if len(variable) != 1:
        return None
    mean = sets[0][variable[0]] - excess(sets[0]) / counts[variable[0]]  # of a mixed valence
    states = _CATIONS[variable[0]]
    return sets[0] | {variable[0]: mean} if min(states) < mean < max(states) else None
