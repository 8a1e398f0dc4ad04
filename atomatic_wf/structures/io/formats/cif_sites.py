"""The sites that a CIF lists: their elements, coordinates and moments, with disorder refused."""

import re
from dataclasses import dataclass

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.ase_atoms import DISORDER_ADVICE, OCCUPANCY_TOLERANCE
from atomatic_wf.structures.core.formula import ELEMENTS as ALL_ELEMENTS
from atomatic_wf.structures.io.formats.cif_syntax import DOT, Block, number
from atomatic_wf.structures.io.formats.common import label_element, shown

DEUTERIUM = "D"
ELEMENTS = ALL_ELEMENTS[:100]  # no crystal holds a heavier one: NH4 and NO3 are not nihonium and nobelium
_WATER_OR_HYDROXYL = re.compile(r"wat|h2o|o-?h", re.IGNORECASE)


@dataclass(frozen=True)
class Site:
    """One row of a CIF's list of atoms, before symmetry gives its images."""

    label: str
    symbol: str  # an element, or D
    coordinates: np.ndarray
    multiplicity: int | None
    moment: np.ndarray  # μB along unit vectors of a, b and c


def has_sites(block: Block) -> bool:
    """Tell whether the block lists atoms with coordinates."""
    return block.column("_atom_site_fract_x", "_atom_site_cartn_x") is not None


def has_moments(block: Block) -> bool:
    """Tell whether the block lists magnetic moments."""
    return any(tag.startswith("_atom_site_moment") for tag in block.columns)


def stated_formula(block: Block) -> dict[str, float]:
    """Return the amounts in _chemical_formula_sum, or nothing if that is not a plain list of elements."""
    text = block.text("_chemical_formula_sum")[:500]
    amounts: dict[str, float] = {}
    for word in text.split():
        whole = re.fullmatch(r"([A-Za-z]{1,2})([0-9]*\.?[0-9]*)", word)
        is_element = whole and whole[1].capitalize() in ELEMENTS and (" " in text or not word.isupper())
        terms = [whole.groups()] if whole and is_element else re.findall(r"([A-Z][a-z]?)([0-9.]*)", word)
        if "".join(map("".join, terms)) != word:
            return {}
        for letters, amount in terms:
            symbol = "H" if letters == DEUTERIUM else letters.capitalize()
            if symbol not in ELEMENTS or not re.fullmatch(r"|[0-9]+\.?[0-9]*|\.[0-9]+", amount):
                return {}
            amounts[symbol] = amounts.get(symbol, 0) + float(amount or 1)
    return {symbol: amount for symbol, amount in amounts.items() if amount}


def read_sites(block: Block, cell: np.ndarray, warnings: list[str]) -> list[Site]:
    """Return the occupied sites, in fractions of the given cell, and add any doubts to `warnings`."""
    kind = "fract" if block.column("_atom_site_fract_x") else "cartn"
    count = len(block.columns[f"_atom_site_{kind}_x"])

    def column(*names: str) -> list[str]:
        values = block.column(*(f"_atom_site_{name}" for name in names)) or [""] * count
        if len(values) != count:
            raise InputError(f"Its _atom_site_{names[0]} has {len(values)} values for {count} sites.")
        return values

    labels, types, occupancies, flags = map(column, ("label", "type_symbol", "occupancy", "calc_flag"))
    multiplicities = column("symmetry_multiplicity", "site_symmetry_multiplicity")
    axes = [column(f"{kind}_{axis}") for axis in "xyz"]
    moments = _moments(block, cell, labels)
    expected = {*stated_formula(block), *map(label_element, block.column("_atom_type_symbol") or ())}
    to_fractional = np.eye(3) if kind == "fract" else np.linalg.inv(cell)
    sites, remarks = [], {}
    for index in range(count):
        label = labels[index] or types[index]
        occupancy = number(occupancies[index] or "1", f"The occupancy of site {shown(label)}")
        if occupancy == 0 or flags[index].lower() == "dum":
            remarks["Sites with no occupancy, or marked as dummies, were left out."] = True
            continue
        if abs(occupancy - 1) > OCCUPANCY_TOLERANCE:
            raise InputError(
                f"It is disordered: site {shown(label)} has partial occupancy ({occupancy:g}). "
                + DISORDER_ADVICE
            )
        symbol, remark = _element(types[index], labels[index], expected)
        remarks[remark] = True
        written = [axis[index] for axis in axes]
        if DOT in written:
            remarks["Coordinates written as a lone dot were taken to be zero."] = True
        point = [
            0 if text == DOT else number(text, f"A coordinate of site {shown(label)}") for text in written
        ]
        multiplicity = int(multiplicities[index]) if multiplicities[index].isdecimal() else None
        sites.append(
            Site(label, symbol, point @ to_fractional, multiplicity, moments.get(label, np.zeros(3)))
        )
    warnings += [remark for remark in remarks if remark][:5]
    counts_hydrogen = any(value not in ("", "0") for value in column("attached_hydrogens"))
    if counts_hydrogen and all(site.symbol != "H" for site in sites):
        warnings.append("The file counts hydrogen atoms that it gives no positions for, so they are missing.")
    return sites


def _element(type_symbol: str, label: str, expected: set[str | None]) -> tuple[str, str]:
    """Return a site's element, and a warning if there is doubt about it."""
    name = type_symbol or label
    if _WATER_OR_HYDROXYL.match(name):
        return "O", "Water or hydroxyl sites were read as oxygen: check that the file lists their hydrogen."
    elements = {word.capitalize() for word in re.findall(r"[A-Za-z]+", name)} & set(ELEMENTS)
    run_together = re.fullmatch(r"([A-Z][a-z]?)([A-Z][a-z])\d*", name)
    if (len(elements) > 1 and re.search(r"[/+,]\s*[\d.]*\s*[A-Za-z]|\d\.\d", name)) or (
        run_together and len({*run_together.groups()} & set(ELEMENTS)) == 2
    ):
        raise InputError(f"It is disordered: {shown(name)} is a mixed site. {DISORDER_ADVICE}")
    letters = re.match(r"[A-Za-z]*", name)
    start = letters[0] if letters else ""
    if start.upper() == DEUTERIUM:
        return DEUTERIUM, ""
    if type_symbol and start.capitalize() in ELEMENTS:
        return start.capitalize(), "The spins in the type symbols were left out." if "spin" in name else ""
    # A label only starts with its element: Ca1 is calcium, CA1 may be carbon, and Ow1 is oxygen.
    readings = [
        symbol for symbol in dict.fromkeys([start[:2].capitalize(), start[:1].upper()]) if symbol in ELEMENTS
    ]
    confirmed = [symbol for symbol in readings if symbol in expected]
    if not readings or (not confirmed and re.match(r"[A-Z][a-z]{2}|V[Aa]\b", start)):
        raise InputError(f"Site {shown(name)} names no element. Give each site an _atom_site_type_symbol.")
    symbol = (confirmed or readings)[0]
    if len(confirmed) == 1 or start == symbol or (len(readings) == 1 and start.capitalize() == symbol):
        return symbol, ""
    is_plain = len(symbol) == 2 and start.startswith(symbol)
    return symbol, "" if is_plain else f"Sites labelled {shown(start)} were taken to be {symbol}."


def _moments(block: Block, cell: np.ndarray, labels: list[str]) -> dict[str, np.ndarray]:
    if not has_moments(block):
        return {}
    owners = block.column("_atom_site_moment_label") or []
    for kind in ("crystalaxis", "cartn"):
        columns = [block.column(f"_atom_site_moment_{kind}_{axis}") or [] for axis in "xyz"]
        if owners and all(len(column) == len(owners) for column in columns) and set(owners) <= set(labels):
            moments = np.array([_components(column) for column in columns]).T
            if kind == "cartn":
                moments = moments @ np.linalg.inv(cell / np.linalg.norm(cell, axis=1, keepdims=True))
            return dict(zip(owners, moments, strict=True))
    raise InputError("It is a magnetic CIF whose moments are not given by site label and x, y and z.")


def _components(column: list[str]) -> list[float]:
    return [number(value, "A magnetic moment") for value in column]
