"""pw.x input, with every `ibrav`. ASE's reader knows only ibrav = 0, and evaluates no arithmetic."""

import ast
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from ase.data import atomic_numbers

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_ATOMS
from atomatic_wf.structures.core.ase_atoms import collinear_moments
from atomatic_wf.structures.core.value import Imported, Structure, check_atom_count
from atomatic_wf.structures.io.formats.common import (
    Choices,
    Line,
    content_lines,
    shown,
    to_flag,
    to_float,
    to_numbers,
)
from atomatic_wf.structures.io.formats.espresso_lattices import bravais_cell
from atomatic_wf.structures.io.formats.espresso_species import (
    Species,
    element_of_label,
    find_species,
    with_masses,
)

BOHR_A = 0.529177210903  # as pw.x has it
_CARD = re.compile(
    r"(atomic_(?:species|positions|forces|velocities)|(?:additional_)?k_points|cell_parameters|occupations"
    r"|constraints|solvents|hubbard|total_charge)(?![\w\s(),]*=)\W*(\w*)",
    re.IGNORECASE,
)
_ARITHMETIC: dict[type, Callable[..., float]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: operator.pow, ast.USub: operator.neg, ast.UAdd: operator.pos,
}  # fmt: skip

Card = tuple[str, list[Line]]  # its option, such as "crystal", and its rows


class _System:
    """The &SYSTEM namelist."""

    def __init__(self, text: str) -> None:
        bare = re.sub(r"""'[^'\n]*'|"[^"\n]*"|[!#].*""", " ", text).lower()
        found = re.search(r"&system\b([^/&]{0,100000})([/&]?)(\d?)", bare)
        if found is None or not found[2]:
            raise InputError("It has no complete &SYSTEM namelist.")
        if found[3]:
            raise InputError("Its &SYSTEM holds a fraction, which pw.x does not evaluate. Write a decimal.")
        _, *parts = re.split(r"\b([a-z]\w*) ?(?:\( ?(\d+)[\d, :]*\))? ?=", " ".join(found[1].split()))
        self._values: dict[tuple[str, int], str] = {}
        for name, first, values in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            for index, value in enumerate(values.replace(",", " ").split(), int(first or 1)):
                self._values[name, index] = value

    def has(self, name: str) -> bool:
        return any(key == name for key, _ in self._values)

    def is_true(self, name: str) -> bool:
        return bool(to_flag(self._values.get((name, 1), "")))

    def number(self, name: str, index: int = 1) -> float:
        text = self._values.get((name, index), "0")
        is_split = name in ("a", "b", "c") and (name, 2) in self._values  # by a decimal comma
        value = to_float(text)
        if value is None or is_split:
            raise InputError(f"Its {name} should be one number with a decimal point, not {shown(text)}.")
        return value


def read(text: str, choices: Choices) -> Imported:
    """Read the cell, atoms, constraints and starting moments, and none of the calculation's settings."""
    cards = _cards(content_lines(text, "!#"))
    system = _System(text)
    if "atomic_positions" not in cards:
        raise InputError("It has no ATOMIC_POSITIONS card.")
    unit, rows = cards["atomic_positions"]
    if unit == "crystal_sg" or system.number("space_group"):
        raise InputError("It gives Wyckoff positions (crystal_sg), which are not read. Give pw.x's output.")
    check_atom_count(int(system.number("nat")) or len(rows))
    if system.has("nat") and len(rows) != system.number("nat"):
        raise InputError(f"It sets nat = {system.number('nat'):g}, but lists {len(rows)} positions.")
    cell, alat, notes = _cell(system, cards.get("cell_parameters"))
    if not unit:
        notes.append("ATOMIC_POSITIONS names no unit, so it is alat, as for pw.x.")
    species = dict(map(_species, cards.get("atomic_species", ("", []))[1]))
    structure = atoms_of_card(rows, unit or "alat", cell, alat, species)
    imported = Imported(structure, notes)
    _add_magnetism(imported, system, species, rows)
    if system.number("tot_charge"):
        imported.warnings.append("Its tot_charge was left out: the structure is neutral.")
    if "constraints" in cards:
        imported.warnings.append("Its CONSTRAINTS card was dropped: only fixed atoms and axes are kept.")
    imported.notes.append("Only the structure was taken, and none of the settings of the calculation.")
    return imported


def _add_magnetism(
    imported: Imported, system: _System, species: dict[str, Species], rows: list[Line]
) -> None:
    structure = imported.structure
    if system.has("starting_magnetization") and (system.number("nspin") > 1 or system.is_true("noncolin")):
        imported.structure = structure.replace(magmoms=_moments(system, species, rows))
        imported.notes.append(
            "It is magnetic. The moments are starting_magnetization: in μB if any is 1 or more, as from QE "
            "7.3, and else times the outer electrons."
        )
    elif system.number("nspin") == 2:
        imported.warnings.append(
            "It is spin-polarised, but gives no starting_magnetization to take moments from."
        )
    elif system.number("nspin") == 1:
        imported.structure = structure.replace(magmoms=np.zeros(len(structure)))
        imported.notes.append("It sets nspin = 1, so it is kept non-magnetic.")


def atoms_of_card(
    rows: list[Line], unit: str, cell: np.ndarray, alat: float, species: dict[str, Species]
) -> Structure:
    """Read the rows of an ATOMIC_POSITIONS card, which pw.x also prints in its output."""
    to_cartesian = {
        "crystal": cell,
        "alat": alat * np.eye(3),
        "bohr": BOHR_A * np.eye(3),
        "angstrom": np.eye(3),
    }
    if unit not in to_cartesian:
        raise InputError(f"Its positions' unit {shown(unit)} is none of {', '.join(to_cartesian)}.")
    symbols, masses, coordinates, fixed = [], [], [], []
    for row in rows:
        label, *words = row.text.replace(",", " ").split() or [""]
        values = [_evaluate(word) for word in words[:3]]
        if len(words) not in (3, 6) or None in values or not set(words[3:]) <= {"0", "1"}:
            raise row.error("an element, three coordinates and perhaps three flags (0 or 1)")
        symbol, mass = species.get(label.lower()) or (element_of_label(label), 0.0)
        if symbol is None:
            raise row.error("a label that starts with an element")
        symbols.append(symbol)
        masses.append(mass)
        coordinates.append(values)
        fixed.append([flag == "0" for flag in words[3:] or "111"])
    check_atom_count(len(symbols))
    positions = np.array(coordinates) @ to_cartesian[unit]
    return with_masses(Structure(to_numbers(symbols), positions, cell, fixed=np.array(fixed)), masses)


def _species(row: Line) -> tuple[str, Species]:
    label, mass, file, *_ = [*row.text.replace(",", " ").split(), "", "", ""]
    return label.lower(), find_species(label, to_float(mass) or 0, file.strip("'\""))


def _cards(lines: Iterable[Line]) -> dict[str, Card]:
    cards: dict[str, Card] = {}
    rows: list[Line] = []
    for line in lines:
        card = _CARD.match(line.text)
        if card:
            rows = []
            if card[1].lower() in cards:
                raise InputError(f"It has two {card[1].upper()} cards. Keep one.")
            cards[card[1].lower()] = (card[2].lower(), rows)
        elif line.text[0] in "&/" or line.text.upper() == "EOF":
            rows = []
        else:
            rows.append(line)
            if len(rows) > 2 * MAX_ATOMS:
                raise InputError(f"A card is longer than the limit of {MAX_ATOMS:,} atoms allows.")
    return cards


def _cell(system: _System, card: Card | None) -> tuple[np.ndarray, float, list[str]]:
    """Return the cell and alat in Å, and notes."""
    if not system.has("ibrav") and card is None:
        raise InputError("It gives neither ibrav nor CELL_PARAMETERS.")
    ibrav = int(system.number("ibrav"))
    celldm = [system.number("celldm", index) for index in range(1, 7)]
    alat = celldm[0] * BOHR_A
    if system.number("a"):
        if alat:
            raise InputError("It gives both celldm and A. pw.x takes only one.")
        alat = system.number("a")
        ab, ac, bc = (system.number(name) for name in ("cosab", "cosac", "cosbc"))
        celldm = [alat, system.number("b") / alat, system.number("c") / alat]
        celldm += [bc, ac, ab] if ibrav == 14 else [ab, ac, 0]
    if ibrav and card:
        raise InputError(f"It gives both ibrav = {ibrav} and CELL_PARAMETERS. Keep one.")
    if alat < 0 or (not alat and (ibrav or (card and card[0] == "alat"))):
        raise InputError("It needs a positive lattice parameter, celldm(1) or A.")
    if ibrav:
        notes = [f"The cell is ibrav = {ibrav}, with a = {alat:.4f} Å."]
        if ibrav == -13:
            notes.append("pw.x before 6.5 gave this lattice other vectors; today's were used.")
        return alat * bravais_cell(ibrav, celldm), alat, notes
    return _cell_of_card(card, alat)


def _cell_of_card(card: Card | None, alat: float) -> tuple[np.ndarray, float, list[str]]:
    """Read CELL_PARAMETERS. `alat` is 0 if &SYSTEM gives no lattice parameter."""
    if card is None or len(card[1]) != 3:
        raise InputError("With ibrav = 0 it needs CELL_PARAMETERS with three vectors.")
    is_stated = card[0] not in ("", "cubic", "hexagonal")  # the last two are old options, not units
    usual_unit = "alat" if alat else "bohr"
    unit = card[0] if is_stated else usual_unit
    scales = {"alat": alat, "bohr": BOHR_A, "angstrom": 1.0}
    if unit not in scales:
        raise InputError(f"Its cell's unit {shown(unit)} is none of {', '.join(scales)}.")
    if alat and unit != "alat":
        raise InputError(f"It gives the lattice parameter twice: celldm(1) or A, and a cell in {unit}.")
    rows = [Line(row.number, re.sub(r",(?!\d)", " ", row.text)) for row in card[1]]
    cell = scales[unit] * np.array([row.floats(3, "a lattice vector") for row in rows])
    notes = [] if is_stated else [f"CELL_PARAMETERS names no unit, so it is {unit}, as for pw.x."]
    return cell, alat or float(np.linalg.norm(cell[0])), notes


def _moments(system: _System, species: dict[str, Species], rows: list[Line]) -> np.ndarray:
    indices = range(1, len(species) + 1)
    sizes = np.array([system.number("starting_magnetization", index) for index in indices])
    labels = [row.words[0].lower() for row in rows]
    unknown = set(labels) - set(species)
    if unknown:
        raise InputError(f"Its ATOMIC_SPECIES lacks {shown(min(unknown))}.")
    if np.abs(sizes).max() < 1:  # a share of the valence charge
        sizes *= [_outer_electrons(atomic_numbers[element]) for element, _ in species.values()]
    if system.is_true("noncolin"):
        tilt = np.radians([system.number("angle1", index) for index in indices])
        turn = np.radians([system.number("angle2", index) for index in indices])
        directions = np.column_stack([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)])
        sizes = collinear_moments(sizes[:, None] * directions)
    return sizes[[list(species).index(label) for label in labels]]


def _outer_electrons(number: int) -> int:
    """Count the electrons outside closed shells. The pseudopotential, which may count more, is not here."""
    return number - max(closed for closed in (0, 2, 10, 18, 30, 36, 48, 54, 68, 80, 86) if closed < number)


def _evaluate(word: str) -> float | None:
    """Return a coordinate, which pw.x lets be arithmetic such as 1/3 or 1/2*3^(-1/2)."""
    value = to_float(word)
    if value is not None or not re.fullmatch(r"[-+*/^().0-9edED]{1,60}", word):
        return value

    def compute(node: Any) -> float:
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return float(node.value)
        operands = [node.operand] if isinstance(node, ast.UnaryOp) else [node.left, node.right]
        return float(_ARITHMETIC[type(node.op)](*map(compute, operands)))

    try:
        return compute(ast.parse(word.lower().replace("d", "e").replace("^", "**"), mode="eval").body)
    except (SyntaxError, ArithmeticError, AttributeError, KeyError, TypeError):
        return None
