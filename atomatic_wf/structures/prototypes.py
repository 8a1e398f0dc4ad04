"""Crystal prototypes as a space group and its occupied sites, and the primitive cells that they give."""

import re
import warnings
from dataclasses import dataclass

import numpy as np

from atomatic_wf.errors import InputError, suggest

Site = tuple[float, float, float]
_IDEAL = (8 / 3) ** 0.5
_ORIGIN, _CENTRE, _QUARTER = (0, 0, 0), (0.5, 0.5, 0.5), (0.25, 0.25, 0.25)
_HCP = (1 / 3, 2 / 3, 0.25)

# Primitive vectors in terms of the conventional ones. "C" is L1₀, which is described by its fcc-like cell.
_CENTRINGS = {
    "P": np.eye(3),
    "F": (1 - np.eye(3)) / 2,
    "I": 0.5 - np.eye(3),
    "C": np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2]]) / 2,
    "R": np.array([[2, 1, 1], [-1, 1, 1], [-1, -2, 1]]) / 3,
}
# Space group → its setting in spglib's database (the Hall number), and its centring.
_SETTINGS = {
    123: (400, "C"), 136: (419, "P"), 139: (424, "I"), 141: (426, "I"), 154: (443, "P"), 166: (458, "R"),
    167: (460, "R"), 186: (480, "P"), 187: (481, "P"), 191: (485, "P"), 194: (488, "P"), 205: (501, "P"),
    216: (512, "F"), 221: (517, "P"), 223: (520, "P"), 225: (523, "F"), 227: (525, "F"), 229: (529, "I"),
}  # fmt: skip


@dataclass(frozen=True)
class Prototype:
    space_group: int
    sites: tuple[tuple[Site, ...], ...]  # for each element, one point of each orbit, in the conventional cell
    aliases: str = ""
    c_over_a: float | None = None  # None for a cubic cell
    close_packed: bool = False  # metals keep about their own volumes in it
    has_free_coordinates: bool = False  # those given are typical, and a relaxation settles them

    def cell(self, a: float, c: float) -> np.ndarray:
        """The primitive cell, with the conventional a along x and c along z."""
        b = [-a / 2, a * 3**0.5 / 2, 0] if 143 <= self.space_group <= 194 else [0, a, 0]
        return _CENTRINGS[_SETTINGS[self.space_group][1]] @ np.array([[a, 0, 0], b, [0, 0, c]])

    def orbits(self) -> list[np.ndarray]:
        """Each element's fractional positions in the primitive cell."""
        import spglib

        hall_number, centring = _SETTINGS[self.space_group]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about spglib's own error handling
            operations = spglib.get_symmetry_from_database(hall_number)
        assert operations is not None
        orbits = []
        for sites in self.sites:
            points = np.vstack(
                [operations["rotations"] @ site + operations["translations"] for site in sites]
            )
            points = points @ np.linalg.inv(_CENTRINGS[centring])
            points -= np.floor(points + 1e-9)
            _, distinct = np.unique(np.rint(points * 1e6), axis=0, return_index=True)
            orbits.append(points[distinct])
        return orbits


def _metallic(group: int, sites: list[list[Site]], aliases: str, c_over_a: float | None = None) -> Prototype:
    return Prototype(group, tuple(map(tuple, sites)), aliases, c_over_a, close_packed=True)


def _bonded(
    group: int, sites: list[list[Site]], aliases: str, c_over_a: float | None = None, free: bool = False
) -> Prototype:
    return Prototype(group, tuple(map(tuple, sites)), aliases, c_over_a, has_free_coordinates=free)


CATALOGUE = {
    "fcc": _metallic(225, [[_ORIGIN]], "A1 ccp facecenteredcubic"),
    "bcc": _metallic(229, [[_ORIGIN]], "A2 bodycenteredcubic"),
    "hcp": _metallic(194, [[_HCP]], "A3 hexagonalclosepacked", _IDEAL),
    "dhcp": _metallic(194, [[_ORIGIN, _HCP]], "", 2 * _IDEAL),
    "bct": _metallic(139, [[_ORIGIN]], "A6 bodycenteredtetragonal", 1.52),
    "sc": _bonded(221, [[_ORIGIN]], "Ah simplecubic"),
    "diamond": _bonded(227, [[_ORIGIN]], "A4 diamondcubic alphatin"),
    "beta-tin": _bonded(141, [[_ORIGIN]], "A5 whitetin betasn", 0.546),
    "arsenic": _bonded(166, [[(0, 0, 0.231)]], "A7", 2.65, free=True),
    "graphite": _bonded(194, [[(0, 0, 0.25), _HCP]], "A9", 2.72),
    "rocksalt": _bonded(225, [[_ORIGIN], [_CENTRE]], "B1 NaCl halite sodiumchloride"),
    "cesiumchloride": _metallic(221, [[_ORIGIN], [_CENTRE]], "B2 CsCl caesiumchloride"),
    "zincblende": _bonded(216, [[_ORIGIN], [_QUARTER]], "B3 zb zincblend sphalerite 3C"),
    "wurtzite": _bonded(186, [[(1 / 3, 2 / 3, 0)], [(1 / 3, 2 / 3, 0.377)]], "B4 wz", _IDEAL, free=True),
    "nickelarsenide": _bonded(194, [[_ORIGIN], [_HCP]], "B81 NiAs nickeline", 1.55),
    "tungstencarbide": _bonded(187, [[_ORIGIN], [(1 / 3, 2 / 3, 0.5)]], "Bh WC", 0.976),
    "L10": _metallic(123, [[_ORIGIN], [(0.5, 0, 0.5)]], "CuAu AuCu", 0.96),
    "L11": _metallic(166, [[_ORIGIN], [(0, 0, 0.5)]], "CuPt", 4.85),
    "fluorite": _bonded(225, [[_ORIGIN], [_QUARTER]], "C1 CaF2 antifluorite"),
    "pyrite": _bonded(205, [[_ORIGIN], [(0.385, 0.385, 0.385)]], "C2", free=True),
    "rutile": _bonded(136, [[_ORIGIN], [(0.305, 0.305, 0)]], "C4", 0.66, free=True),
    "anatase": _bonded(141, [[_ORIGIN], [(0, 0, 0.208)]], "C5", 2.51, free=True),
    "molybdenite": _bonded(194, [[_HCP], [(1 / 3, 2 / 3, 0.621)]], "C7 MoS2", 3.9, free=True),
    "quartz": _bonded(154, [[(0.470, 0, 2 / 3)], [(0.414, 0.267, 0.786)]], "alphaquartz", 1.1, free=True),
    "C15": _metallic(227, [[_ORIGIN], [(0.625, 0.625, 0.625)]], "MgCu2 cubiclaves"),
    "aluminiumdiboride": _bonded(191, [[_ORIGIN], [(1 / 3, 2 / 3, 0.5)]], "C32 AlB2", 1.1),
    "L12": _metallic(221, [[_ORIGIN], [(0, 0.5, 0.5)]], "Cu3Au AuCu3"),
    "D03": _metallic(225, [[_ORIGIN], [_CENTRE, _QUARTER]], "DO3"),
    "D019": _metallic(194, [[_HCP], [(5 / 6, 2 / 3, 0.25)]], "DO19", _IDEAL / 2),
    "D022": _metallic(139, [[_ORIGIN], [(0, 0, 0.5), (0, 0.5, 0.25)]], "DO22", 2.1),
    "A15": _metallic(223, [[_ORIGIN], [(0.25, 0, 0.5)]], "Cr3Si"),
    "corundum": _bonded(167, [[(0, 0, 0.352)], [(0.306, 0, 0.25)]], "D51", 2.73, free=True),
    "perovskite": _bonded(221, [[_ORIGIN], [_CENTRE], [(0.5, 0.5, 0)]], "E21 cubicperovskite"),
    "heusler": _metallic(225, [[_QUARTER], [_CENTRE], [_ORIGIN]], "L21 fullheusler"),
    "spinel": _bonded(227, [[_ORIGIN], [(0.625, 0.625, 0.625)], [(0.388, 0.388, 0.388)]], "H11", free=True),
}


def _key(name: str) -> str:
    plain = name.lower().translate(str.maketrans("₀₁₂₃₉", "01239")).replace("centred", "centered")
    return re.sub(r"[\s_-]", "", plain.replace("β", "beta").replace("α", "alpha"))


_BY_KEY = {_key(alias): name for name, entry in CATALOGUE.items() for alias in (name, *entry.aliases.split())}


def is_prototype(text: str) -> bool:
    return _key(text) in _BY_KEY


def prototype_name(text: str) -> str:
    """The catalogue's name for a prototype given by any alias, in any case."""
    if _key(text) not in _BY_KEY:
        raise InputError(f"There is no prototype '{text[:40]}'. {suggest(text[:40], CATALOGUE)}")
    return _BY_KEY[_key(text)]
