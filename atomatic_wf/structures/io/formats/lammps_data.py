"""LAMMPS data files. Elements come from the user, from type labels or comments, or from masses."""

import re

import numpy as np
from ase.data import atomic_masses, atomic_numbers
from ase.units import Bohr

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_ATOMS
from atomatic_wf.structures.core.formula import ELEMENTS
from atomatic_wf.structures.core.value import Imported, Structure, check_atom_count
from atomatic_wf.structures.io.formats.common import (
    HOW_TO_NAME_ELEMENTS,
    Choices,
    Line,
    content_lines,
    label_element,
    leading_floats,
    shown,
    to_numbers,
)

# Atom style → the columns of the type, the charge and x.
_STYLES = {
    "atomic": (1, None, 2),
    "charge": (1, 2, 3),
    "molecular": (2, None, 3),
    "bond": (2, None, 3),
    "angle": (2, None, 3),
    "full": (2, 3, 4),
}
_LENGTH_UNITS_A = {"metal": 1.0, "real": 1.0, "electron": Bohr}  # the others have other masses too, or none
_UNITS = re.compile(r"\bunits\s*[=:]?\s*(lj|real|metal|si|cgs|electron|micro|nano)\b", re.IGNORECASE)
_WANTED_SECTIONS = ("atoms", "masses", "atom type labels")
_SECTION = re.compile(r"([a-z]+(?: [a-z]+){0,2})", re.IGNORECASE)


def read(text: str, choices: Choices) -> Imported:
    """Read the box and the atoms, in the order of their IDs, and say how their elements were told."""
    header, sections, comments = _split(text)
    units = _UNITS.search(text.lstrip()[:300])
    scale, note = length_unit(units[1] if units else None)
    count, type_count = (int(header.get(key, [0])[0]) for key in ("atoms", "atom types"))
    check_atom_count(count)
    if not 0 < type_count <= 10_000:
        raise InputError("Its header should give the number of atom types.")
    heading, *rows = sections.get("atoms") or [Line(0, "")]
    if len(rows) != count:
        raise InputError(f"Its header announces {count} atoms, but its Atoms section has {len(rows)}.")
    labels = {row.words[-1]: row.words[0] for row in sections.get("atom type labels", [])[1:]}
    type_of = {str(kind): kind for kind in range(1, type_count + 1)}
    type_of |= {label: type_of[kind] for label, kind in labels.items() if kind in type_of}
    style, notes = _style(comments.get(heading.number, ""), rows, type_of)
    type_column, charge_column, x_column = _STYLES[style]
    rows.sort(key=lambda row: row.floats(1, "an atom's ID"))
    positions = np.array([row.floats(3, f"an atom in the {style} style", x_column) for row in rows])
    for row in rows:
        if row.words[type_column] not in type_of:
            raise row.error(f"an atom with a type from 1 to {type_count}")
    types = np.array([type_of[row.words[type_column]] for row in rows])

    mass_rows = {type_of.get(row.words[0], 0): row for row in sections.get("masses", [])[1:]}
    masses = {kind: row.floats(1, "a type and its mass", 1)[0] for kind, row in mass_rows.items()}
    names = {kind: comments.get(row.number, "") for kind, row in mass_rows.items()}
    names |= {type_of[label]: label for label in labels if label in type_of}
    given = choices.elements_for(type_count)
    used = sorted(set(types.tolist()))
    symbols = {
        t: given[t - 1] if given else element_of_type(t, names.get(t, ""), masses.get(t)) for t in used
    }
    source = "as given" if given else "from their masses and labels"
    notes.append(f"Atom types, {source}: {', '.join(f'{t} is {s}' for t, s in symbols.items())[:300]}.")
    notes.append(f"{note} The box was taken to be periodic.")

    numbers = to_numbers([symbols[kind] for kind in types])
    atom_masses = np.array([masses.get(t, atomic_masses[z]) for t, z in zip(types, numbers, strict=True)])
    charges = (
        np.array([row.floats(1, "a charge", charge_column)[0] for row in rows]) if charge_column else None
    )
    cell, origin = _box(header)
    structure = Structure(
        numbers,
        scale * (positions - origin),
        scale * cell,
        masses=None if np.allclose(atom_masses, atomic_masses[numbers], rtol=0.01) else atom_masses,
        charges=charges if charges is not None and charges.any() else None,
        tags=types if len(set(symbols.values())) < len(symbols) else None,
    )
    if structure.tags is not None:
        notes.append("Several types share an element, so the types were kept as tags.")
    unused = [name for name in sections if name not in _WANTED_SECTIONS]
    if unused:
        notes.append(f"These sections were left out: {', '.join(unused)[:200]}.")
    return Imported(structure, notes)


def length_unit(units: str | None) -> tuple[float, str]:
    """Return the length of a unit in this LAMMPS unit style, in Å, and a note that says so."""
    if units is None:
        return 1, "Lengths were taken to be in Å (units metal or real)."
    if units.lower() not in _LENGTH_UNITS_A:
        raise InputError(f"It is in the units {shown(units)}, which are not read. Write it in metal or real.")
    return _LENGTH_UNITS_A[units.lower()], f"It is in the units {units.lower()}."


def _split(text: str) -> tuple[dict[str, list[float]], dict[str, list[Line]], dict[int, str]]:
    """Return the header's values by keyword, each section's lines, and the comments by line number."""
    header: dict[str, list[float]] = {}
    sections: dict[str, list[Line]] = {}
    comments = {}
    section = ""
    for line in content_lines(text):
        content, _, comment = line.text.partition("#")
        words = content.split()
        if not words:
            continue
        # Words above the header are the title.
        if "atoms" in header and _SECTION.fullmatch(" ".join(words)):
            section = " ".join(words).lower()
            sections.setdefault(section, [])
        if section in _WANTED_SECTIONS:
            sections[section].append(Line(line.number, content))
            comments[line.number] = comment.strip()
            if len(sections[section]) > MAX_ATOMS + 1:
                raise InputError(f"A section is longer than the limit of {MAX_ATOMS:,} atoms allows.")
        elif not section and (values := leading_floats(words)):
            header[" ".join(words[len(values) :]).lower()] = values
            check_atom_count(int(header.get("atoms", [1])[0]))
        elif not section and "atoms" in header:
            raise line.error("numbers and a keyword of the header")
    return header, sections, comments


def _style(comment: str, rows: list[Line], type_of: dict[str, int]) -> tuple[str, list[str]]:
    stated = re.split(r"[\s/]", comment.lower())[0]
    if stated in _STYLES:
        odd = [row for row in rows if len(row.words) - _STYLES[stated][2] not in (3, 6)]
        if odd:
            raise odd[0].error(f"an atom in the {stated} style")
        return stated, []
    if stated in ("sphere", "spin", "dipole", "ellipsoid", "hybrid", "electron", "body", "template"):
        raise InputError(f"Its atom style {stated} is not read. These are: {', '.join(_STYLES)}.")

    fitting = []
    for style in ("atomic", "charge", "molecular", "full"):
        if all(_fits_style(row.words, style, type_of) for row in rows):
            fitting.append(style)
    if len(fitting) != 1:
        raise InputError("Its atom style cannot be told from its columns. Name it, as in 'Atoms # charge'.")
    return fitting[0], [f"The file names no atom style; its columns fit {fitting[0]}."]


def _fits_style(words: list[str], style: str, type_of: dict[str, int]) -> bool:
    type_column, _, x_column = _STYLES[style]
    has_whole_images = all(flag.lstrip("+-").isdecimal() for flag in words[x_column + 3 :])
    return len(words) - x_column in (3, 6) and words[type_column] in type_of and has_whole_images


def element_of_type(kind: int, name: str, mass: float | None) -> str:
    """Return the element that an atom type's name and mass agree on, or raise InputError."""
    # A force field's "CA" or "ho" is no element, so a name that is not spelled like one must fit the mass.
    word = (name.split() or [""])[0]
    named = label_element(word)
    is_dummy = mass is None or mass == 1
    if named and mass and abs(atomic_masses[atomic_numbers[named]] / mass - 1) < 0.05:
        return named
    if word in ELEMENTS and (is_dummy or word == "H"):
        return word
    if mass and not is_dummy:
        misses = np.abs(atomic_masses[1:95] - mass)
        best, second = np.argsort(misses)[:2]
        if misses[best] < _mass_tolerance(mass) < misses[second]:
            if word in ELEMENTS and len(word) == 2:
                conflict = f"Atom type {kind} is called {word}, but has the mass of {ELEMENTS[best]}."
                raise InputError(f"{conflict} {HOW_TO_NAME_ELEMENTS}")
            return ELEMENTS[best]
    reason = f"its mass, {mass:g}, does not tell" if mass else "it has no mass"
    label = f" ({shown(name)})" if name else ""
    raise InputError(
        f"It has no element name for atom type {kind}{label}, and {reason}. {HOW_TO_NAME_ELEMENTS}"
    )


def _mass_tolerance(mass: float) -> float:
    """Return how far a mass may be from its element's, by the digits that it is given with."""
    if mass % 1 == 0:
        return 0.5
    if mass == round(mass, 1):
        return 0.11
    # Strict, since a united atom such as CH2 (14.027) lies close to nitrogen (14.007).
    return 0.012 if mass < 20 else 0.06


def _box(header: dict[str, list[float]]) -> tuple[np.ndarray, np.ndarray]:
    def entry(keyword: str, size: int) -> list[float]:
        if len(header.get(keyword, ())) != size:
            raise InputError(f"Its header needs {size} numbers before '{keyword}'.")
        return header[keyword]

    if "avec" in header:
        origin = entry("abc origin", 3) if "abc origin" in header else [0, 0, 0]
        return np.array([entry(f"{axis}vec", 3) for axis in "abc"]), np.array(origin)
    low, high = np.array([entry(f"{axis}lo {axis}hi", 2) for axis in "xyz"]).T
    cell = np.diag(high - low)
    if any("xy" in keyword or "yz" in keyword for keyword in header):
        cell[[1, 2, 2], [0, 0, 1]] = entry("xy xz yz", 3)
    return cell, low
