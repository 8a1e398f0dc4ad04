"""Build a crystal's primitive cell from its formula, and say what was assumed."""

from collections.abc import Sequence
from dataclasses import replace
from math import gcd

import numpy as np
from ase.data import atomic_numbers, covalent_radii

from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.measured import build_measured, find_measured
from atomatic_wf.structures.build.prototypes import CATALOGUE, Prototype, is_prototype, prototype_name
from atomatic_wf.structures.build.site_order import elements_by_site
from atomatic_wf.structures.core.checks import validate
from atomatic_wf.structures.core.formula import NONMETALS, count_atoms
from atomatic_wf.structures.core.materials import (
    CRYSTALS,
    OWN_SITES,
    REMARKS,
    RIVALS,
    USUAL_PROTOTYPE,
)
from atomatic_wf.structures.core.measured_crystals import MeasuredCrystal
from atomatic_wf.structures.core.neighbours import nearest_pairs
from atomatic_wf.structures.core.spelling import (
    ELEMENT_NAMES,
    MEASURED_PHASES,
    MOLECULES,
    POLYMORPH_NAMES,
    as_name,
    element_symbol,
    normalise_formula,
)
from atomatic_wf.structures.core.value import Imported, Structure

PROTOTYPES = tuple(CATALOGUE)
ESTIMATED = "estimated from atomic sizes"  # in the note on a lattice that was never measured

_PLAUSIBLE_VOLUMES = (0.62, 1.6)  # of the measured or estimated one

# Å³ per atom of metals whose own lattices are not in the table, or are too open to stand for an alloy.
_METALLIC_VOLUMES = {"Mn": 12.2, "Ga": 19.6, "Sn": 27.0, "Hg": 23.4, "Sm": 33.2, "U": 20.7, "Pu": 20.0}
# Covalent radii understate the first, and overstate the second (groups 3 to 6 and the f block) as cations.
_NOBLE_GASES = frozenset({"He", "Ne", "Ar", "Kr", "Xe", "Rn"})
_EARLY_METALS = frozenset([*range(21, 25), *range(39, 43), *range(57, 75), *range(89, 104)])


def known_prototype(formula: str) -> str | None:
    """Return the prototype that `build` chooses when it is given none."""
    formula = normalise_formula(formula)
    measured = find_measured(formula, None)
    return measured.phase if measured else USUAL_PROTOTYPE.get(formula)


def known_phases(formula: str) -> list[str]:
    """Return the prototypes in which a reduced formula has been measured."""
    return [*CRYSTALS.get(formula, ()), *(crystal.phase for crystal in MEASURED_PHASES.get(formula, ()))]


def usual_constants(formula: str, prototype: str) -> tuple[float, float]:
    """Return the a and c, in Å, that `build` gives a reduced formula in one of the catalogue's prototypes."""
    a, c, _ = _lattice_constants(formula, prototype, _assign_sites(formula, prototype, ()), None, None)
    return a, c


def usual_rivals(formula: str) -> list[str]:
    """Return the prototypes worth trying for it, the usual one first."""
    formula = normalise_formula(formula)
    usual = known_prototype(formula)
    others = RIVALS.get(usual or "", ()) if formula != "C" else ()
    known = CRYSTALS.get(formula) or known_phases(formula)  # few would wait for coesite beside quartz
    return list(dict.fromkeys(filter(None, [usual, *known, *others])))


def build(
    formula: str,
    prototype: str | None = None,
    a: float | None = None,
    c: float | None = None,
    site_order: Sequence[str] = (),
) -> Imported:
    """Build the primitive cell of a material, by formula or name. `a` and `c` are conventional, in Å.

    Of elements with equal amounts, those in `site_order` take the prototype's sites first.
    """
    formula, named_prototype = POLYMORPH_NAMES.get(as_name(formula)) or (normalise_formula(formula), None)
    asked = prototype or named_prototype
    measured = find_measured(formula, asked)
    if measured:
        return _as_measured(measured, a, c, site_order)
    if asked and formula in MEASURED_PHASES and not is_prototype(asked):
        raise InputError(
            f"There is no prototype '{asked[:40]}'. {formula} is known as {', '.join(known_phases(formula))}."
        )
    return _in_prototype(formula, asked, a, c, site_order)


def _as_measured(
    crystal: MeasuredCrystal, a: float | None, c: float | None, site_order: Sequence[str]
) -> Imported:
    if site_order:
        raise InputError(
            f"{crystal.formula} is built with its measured sites, so site_order needs a prototype."
        )
    built = build_measured(crystal, a, c)
    if a is not None or c is not None:
        volume_ratio = built.structure.volume / build_measured(crystal).structure.volume
        built.warnings += density_doubts(crystal.phase, volume_ratio, a or 0)
    return built


def _in_prototype(
    formula: str, asked: str | None, a: float | None, c: float | None, site_order: Sequence[str]
) -> Imported:
    name = prototype_name(asked) if asked else _usual_prototype(formula)
    entry = _entry(formula, name)
    sites = _assign_sites(formula, name, site_order)
    usual = _crystal(entry, sites, *_lattice_constants(formula, name, sites, None, None)[:2])
    a, c, origin = _lattice_constants(formula, name, sites, a, c)
    structure = _crystal(entry, sites, a, c)
    validate(structure)

    lattice = f"a = {a:.4g} Å" + (f", b = {a * entry.b_over_a:.4g} Å" if entry.b_over_a != 1 else "")
    lattice += f", c = {c:.4g} Å" if entry.c_over_a else ""
    reason = "" if asked else " (its known structure)"
    sentences = [f"Built {formula} in the {name} prototype{reason}, with {lattice} ({origin})."]
    is_usual = name == USUAL_PROTOTYPE.get(formula)
    if len(sites) > 1 and (site_order or not is_usual):
        places = []
        for symbol, orbit in zip(sites, entry.sites, strict=True):
            coordinates = ", ".join(f"{x:.3g}" for x in orbit[0])
            places.append(f"{symbol} at ({coordinates})")
        sentences.append(f"Sites in space group {entry.space_group}: {', '.join(places)}.")
    if entry.has_free_coordinates:
        sentences.append("Its internal coordinates start at typical values.")
    if is_usual and formula in REMARKS:
        sentences.append(REMARKS[formula])
    warnings = density_doubts(name, structure.volume / usual.volume, a)
    return Imported(structure, [" ".join(sentences)], warnings)


def _entry(formula: str, name: str) -> Prototype:
    """Return the prototype, with this crystal's own sites and b/a where they are known."""
    entry, known = CATALOGUE[name], CRYSTALS.get(formula, {}).get(name)
    b_over_a = known.b / known.a if known and known.b else entry.b_over_a
    return replace(entry, sites=OWN_SITES.get((formula, name), entry.sites), b_over_a=b_over_a)


def density_doubts(name: str, volume_ratio: float, a: float) -> list[str]:
    """Warn if given constants make a crystal of this prototype far smaller or larger than is usual."""
    if _PLAUSIBLE_VOLUMES[0] < volume_ratio < _PLAUSIBLE_VOLUMES[1]:
        return []
    advice = "a_A and c_A are those of the conventional cell, in Å."
    if name == "L10" and volume_ratio < 1:
        advice = (
            "L10 takes the a of the four-atom, fcc-like cell. If yours is that of the two-atom cell, which "
            f"results report, give a_A = {a * 2**0.5:.4g}."
        )
    return [
        f"These lattice constants give {volume_ratio:.2g} times the volume that such atoms take. {advice}"
    ]


def _usual_prototype(formula: str) -> str:
    if formula in USUAL_PROTOTYPE:
        return USUAL_PROTOTYPE[formula]
    if formula in MOLECULES:
        element = formula.capitalize()
        raise InputError(
            f"{formula} is {MOLECULES[formula]}, not a known crystal. For {ELEMENT_NAMES[element]}, write "
            f"{element}; otherwise give a prototype or a structure file."
        )
    fitting = ", ".join(CRYSTALS.get(formula) or _fitting_prototypes(formula))
    elements = count_atoms(formula) or ()
    if len(elements) > 1 and all(map(metallic_volume, elements)):
        fitting = "; ".join(filter(None, [fitting, "for a random alloy fcc, bcc or hcp"]))
    way_out = f"Name a prototype ({fitting}) or give" if fitting else "No prototype fits it, so give"
    label = f"{formula} ({ELEMENT_NAMES[formula]})" if formula in ELEMENT_NAMES else formula
    raise InputError(
        f"No crystal structure is known for {label}. {way_out} space_group with sites and a_A, a structure "
        "file, or for a molecule its smiles."
    )


def _ratio(orbits: list[np.ndarray]) -> list[int]:
    sizes = [len(orbit) for orbit in orbits]
    return [size // gcd(*sizes) for size in sizes]


def _fitting_prototypes(formula: str) -> list[str]:
    counts = sorted((count_atoms(formula) or {}).values())
    return [name for name, entry in CATALOGUE.items() if sorted(_ratio(entry.orbits())) == counts]


def _assign_sites(formula: str, name: str, site_order: Sequence[str]) -> dict[str, np.ndarray]:
    """Each element takes the sites that match its amount; equal amounts go as asked, or else by size."""
    counts = dict(count_atoms(formula) or {})
    orbits = _entry(formula, name).orbits()
    ratio = _ratio(orbits)
    if sorted(ratio) != sorted(counts.values()):
        needs = f"elements in the ratio {':'.join(map(str, ratio))}" if len(ratio) > 1 else "a single element"
        fitting = ", ".join(_fitting_prototypes(formula))
        way_out = f"These prototypes fit: {fitting}." if fitting else "Give a structure file."
        raise InputError(f"The {name} prototype needs {needs}, which {formula} does not have. {way_out}")
    asked = [element_symbol(text) for text in site_order]
    if len(set(asked)) < len(asked) or not set(asked) <= set(counts):
        raise InputError(f"site_order takes the elements of {formula}, each at most once.")
    unplaced = list(dict.fromkeys([*asked, *elements_by_site(counts, name)]))
    sites = {}
    for amount, orbit in zip(ratio, orbits, strict=True):
        symbol = next(symbol for symbol in unplaced if counts[symbol] == amount)
        unplaced.remove(symbol)
        sites[symbol] = orbit
    return sites


def _lattice_constants(
    formula: str, name: str, sites: dict[str, np.ndarray], a: float | None, c: float | None
) -> tuple[float, float, str]:
    """Return a, c, and where they came from."""
    entry, measured = CATALOGUE[name], CRYSTALS.get(formula, {}).get(name)
    for label, length in ("a", a), ("c", c):
        if length is not None and not 0 < length < 1000:
            raise InputError(f"The lattice constant {label} must be a positive length in Å, not {length}.")
    if c is not None and entry.c_over_a is None and c != a:
        raise InputError(f"The {name} prototype is cubic, so it takes a but no c.")
    c_over_a = measured.c / measured.a if measured and measured.c else entry.c_over_a or 1.0
    if a is not None:
        return a, c or a * c_over_a, "as set" if c or not entry.c_over_a else "a as set, c/a assumed"
    if c is not None:
        return c / c_over_a, c, "c as set, c/a assumed"
    if measured:
        return measured.a, measured.a * c_over_a, "measured, as a starting value"
    a = _estimate_a(entry, sites, c_over_a)
    return a, a * c_over_a, f"{ESTIMATED}, as a starting value"


def _crystal(entry: Prototype, sites: dict[str, np.ndarray], a: float, c: float) -> Structure:
    cell = entry.cell(a, c)
    numbers = []
    for symbol, orbit in sites.items():
        numbers += [atomic_numbers[symbol]] * len(orbit)
    return Structure(np.array(numbers), np.vstack(list(sites.values())) @ cell, cell)


def _estimate_a(entry: Prototype, sites: dict[str, np.ndarray], c_over_a: float) -> float:
    unit = _crystal(entry, sites, 1.0, c_over_a)
    volumes = [metallic_volume(symbol) for symbol in unit.symbols]
    if entry.close_packed and all(volumes):
        return (sum(volumes) / unit.volume) ** (1 / 3)
    # Fit the bonds to covalent radii. By Pauling's rule a bond lengthens by 0.6 Å for each tenfold of bonds.
    pairs = nearest_pairs(unit, 1.2, per_atom=12)
    first, second = unit.numbers[pairs.first], unit.numbers[pairs.second]
    bonded = (first != second) | (len(sites) == 1)
    shortest = bonded & (pairs.distance < 1.08 * pairs.distance[bonded].min())
    coordination = np.bincount(pairs.first[shortest]).max()
    lengths = covalent_radii[first[shortest]] + covalent_radii[second[shortest]]
    stretch = 0.6 * np.log10(coordination / 4)
    if _NOBLE_GASES.issuperset(sites):
        stretch = 1.7
    elif not NONMETALS.isdisjoint(sites) and not _EARLY_METALS.isdisjoint(unit.numbers.tolist()):
        stretch = -0.15 if {"O", "F"}.isdisjoint(sites) else -0.27
    return float((lengths.mean() + stretch) / pairs.distance[shortest].mean())


def metallic_volume(symbol: str) -> float:
    """Return a metal's Å³ per atom, or 0 where there is none to go by."""
    if symbol in _METALLIC_VOLUMES or symbol in NONMETALS or symbol not in USUAL_PROTOTYPE:
        return _METALLIC_VOLUMES.get(symbol, 0.0)
    name, a, c, _ = CRYSTALS[symbol][USUAL_PROTOTYPE[symbol]]
    return abs(np.linalg.det(CATALOGUE[name].cell(a, c or a))) / len(CATALOGUE[name].orbits()[0])
