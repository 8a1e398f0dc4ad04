"""VASP's POSCAR and CONTCAR, with element names (version 5 and later) or without (version 4).

ASE's reader is not used: it takes missing names from a neighbouring POTCAR or guesses them from the title
without saying so, and ignores atoms beyond the stated counts.
"""

import re
from collections import Counter
from itertools import groupby, islice, takewhile

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.fixed_axes import reexpress
from atomatic_wf.structures.core.formula import ELEMENTS, count_atoms
from atomatic_wf.structures.core.materials import CRYSTALS
from atomatic_wf.structures.core.value import Imported, Structure, check_atom_count
from atomatic_wf.structures.io.formats.common import (
    HOW_TO_NAME_ELEMENTS,
    Choices,
    Line,
    content_lines,
    label_element,
    leading_floats,
    shown,
    to_flag,
    to_numbers,
)

_MAX_TITLE_LINES = 5
_MAX_HEADER_LINES = 100
_MAX_RUNS = 10  # of equal elements, each of which needs its own entry in the POTCAR


def looks_like(head: str) -> bool:
    """Tell whether the text starts with a title, a scale, three vectors and counts of atoms."""
    return _scale_index(list(islice(content_lines(head, "!#"), 20))) is not None


def read(text: str, choices: Choices) -> Imported:
    """Read the cell, atoms and selective dynamics, and say where the element names came from."""
    unread = content_lines(text, "!#")
    lines = list(islice(unread, _MAX_HEADER_LINES))
    if re.search(r"configuration\s*=", text[:5000], re.IGNORECASE):
        raise InputError("It is an XDATCAR. Leave `format` out, or give xdatcar.")
    start = _scale_index(lines)
    start = 1 if start is None else start  # so that the faulty line is the one reported
    if len(lines) < start + 7:
        raise InputError("It ends before the atoms' positions. Is it cut off?")
    title = " ".join(text[:2000].split("\n")[: lines[start].number - 1])
    cell, scale = _cell(lines[start : start + 4])
    names, counts, rest = _species(lines[start + 4 :])
    rest += islice(unread, 2 * sum(counts))
    is_selective = rest[0].text[0] in "sS"
    mode, *rest = rest[1:] if is_selective else rest
    if mode.text[0] not in "cCkKdDfF":
        raise mode.error("Direct or Cartesian")
    rows = _position_rows(rest, sum(counts))
    coordinates = np.array([row.floats(3, "three coordinates") for row in rows])
    symbols, notes, warnings = _elements(names, counts, rows, title, choices)
    structure = Structure(
        numbers=np.repeat(to_numbers(symbols), counts),
        positions=coordinates * scale if mode.text[0] in "cCkK" else coordinates @ cell,
        cell=cell,
        fixed=np.array([_fixed_axes(row) for row in rows]) if is_selective else None,
        fixed_along="lattice",
    )
    if lines[start].text.startswith("-"):
        notes.append("The negative scale factor was taken as the cell's volume.")
    if any(any(leading_floats(line.words[:3])) for line in rest[len(rows) : 2 * len(rows) + 8]):
        notes.append("What follows the positions, such as velocities, was left out.")
    return Imported(structure, notes, warnings)


def write(structure: Structure) -> tuple[str, list[str]]:
    """Return the text of a POSCAR, and warnings on what had to be changed for it."""
    warnings = []
    if np.count_nonzero(np.diff(structure.numbers)) >= max(_MAX_RUNS, len(structure.elements)):
        _, first, kinds = np.unique(structure.numbers, return_index=True, return_inverse=True)
        structure = structure.take(np.argsort(first[kinds], kind="stable"))
        warnings.append("The atoms were grouped by element, as VASP needs, so their numbers differ.")
    fixed, lost = structure.fixed, 0
    if fixed is not None and structure.fixed_along == "cartesian":
        fixed, lost = reexpress(fixed, np.eye(3), structure.cell)
    # Runs of equal elements keep the atoms in order, so that site numbers stay valid.
    runs = [(symbol, len(list(run))) for symbol, run in groupby(structure.symbols)]
    lines = [structure.composition, "1.0", *map(_triple, structure.cell)]
    lines.append(" ".join(f"{symbol:>4}" for symbol, _ in runs))
    lines.append(" ".join(f"{count:>4}" for _, count in runs))
    lines += ["Direct"] if fixed is None else ["Selective dynamics", "Direct"]
    for index, position in enumerate(structure.scaled_positions):
        flags = "" if fixed is None else "".join(" F" if held else " T" for held in fixed[index])
        lines.append(_triple(position) + flags)
    if lost:
        warnings.append(
            f"POSCAR fixes atoms only along lattice vectors, so {lost} atoms that were fixed along other "
            "directions are free in it. Extended XYZ keeps them."
        )
    if np.linalg.det(structure.cell) < 0:
        warnings.append("The cell is left-handed. VASP needs two of its lattice vectors swapped.")
    return "\n".join(lines) + "\n", warnings


def _triple(vector: np.ndarray) -> str:
    return " ".join(f"{value + 0.0:21.16f}" for value in vector)


def _is_counts(line: Line) -> bool:
    return line.words[0].isdecimal()


def _scale_index(lines: list[Line]) -> int | None:
    """Return where the scale factor is. The title above it may be blank, a number, or more than one line."""
    for start in (1, 0, *range(2, _MAX_TITLE_LINES + 1)):
        sizes = [len(leading_floats(line.words[:4])) for line in lines[start : start + 4]]
        if sizes not in ([1, 3, 3, 3], [3, 3, 3, 3]):
            continue
        after = lines[start + 4 : start + 7]
        counts = next((index for index, line in enumerate(after) if _is_counts(line)), None)
        # With a blank title, the counts "1 1 3" could pass for the third vector and "Direct" for names.
        if counts == 0 or (counts and not re.match("dir|car|sel", after[0].text, re.IGNORECASE)):
            return start
    return None


def _cell(lines: list[Line]) -> tuple[np.ndarray, np.ndarray]:
    scale = np.array(leading_floats(lines[0].words))
    if len(scale) not in (1, 3) or not scale.all() or (len(scale) == 3 and scale.min() < 0):
        raise lines[0].error("the scale factor")
    vectors = np.array([line.floats(3, "a lattice vector") for line in lines[1:]])
    if scale[0] < 0:
        volume = abs(np.linalg.det(vectors))
        if volume < 1e-12:
            raise InputError("The cell is degenerate: its vectors lie in one plane.")
        scale = (-scale / volume) ** (1 / 3)
    return vectors * scale, scale


def _species(lines: list[Line]) -> tuple[list[str], list[int], list[Line]]:
    """Return the names, the counts and the remaining lines. VASP wraps both lists after twenty entries."""
    name_lines = list(takewhile(lambda line: line.text[0].isalpha(), lines))
    rest = lines[len(name_lines) :]
    count_lines = list(takewhile(_is_counts, rest[: max(len(name_lines), 1)]))
    if not count_lines or len(rest) < len(count_lines) + 2:
        raise (rest or lines)[0].error("the number of atoms of each element, followed by their positions")
    words = " ".join(line.text for line in count_lines).split()
    counts = [int(word) for word in takewhile(str.isdecimal, words)]
    if leading_floats(words[len(counts) :]):
        raise count_lines[0].error("whole numbers of atoms")
    check_atom_count(sum(counts))
    names = " ".join(line.text for line in name_lines).split()
    if names and len(names) != len(counts):
        raise InputError(f"Line {lines[0].number} names {len(names)} elements for {len(counts)} counts.")
    return names, counts, rest[len(count_lines) :]


def _position_rows(lines: list[Line], count: int) -> list[Line]:
    found = sum(
        1 for _ in takewhile(lambda line: len(leading_floats(line.words[:3])) == 3, lines[: 2 * count])
    )
    if found < min(count, len(lines)):
        raise lines[found].error(f"the three coordinates of atom {found + 1} of {count}")
    if found > count:
        # Only velocities may follow: after a blank line, and where blank lines are everywhere, all of them.
        blank_before = [lines[i].number > lines[i - 1].number + 1 for i in range(1, count + 1)]
        if blank_before[-1] and (found == 2 * count or not any(blank_before[:-1])):
            found = count
    if found != count:
        amount = f"only {found}" if found < count else "more"
        raise InputError(f"Its counts add up to {count} atoms, but it lists {amount} positions.")
    return lines[:count]


def _fixed_axes(row: Line) -> list[bool]:
    flags = [to_flag(word) for word in row.words[3:6]]
    if len(flags) < 3 or None in flags:
        raise row.error("three coordinates and three flags (T or F) for selective dynamics")
    return [not free for free in flags]


def _elements(
    names: list[str], counts: list[int], rows: list[Line], title: str, choices: Choices
) -> tuple[list[str], list[str], list[str]]:
    """Return one element per count, with notes and warnings on where they came from."""
    given = choices.elements_for(len(counts))
    named = [symbol for symbol in map(label_element, names) if symbol]
    labelled = _elements_from_labels(rows, counts)
    if len(named) == len(counts):
        if given and given != named:
            raise InputError(f"It names {' '.join(named)}, but `elements` says {' '.join(given)}.")
        conflict = "The labels after the positions differ from the line of element names, which was used."
        return named, [], [conflict] if labelled and labelled != named else []
    if given:
        return given, [f"The elements ({' '.join(given)}) are those given."], []
    if names:
        raise InputError(f"Not all of {shown(' '.join(names))} are elements. {HOW_TO_NAME_ELEMENTS}")
    if labelled:
        return labelled, [f"The element names ({' '.join(labelled)}) came from the positions' labels."], []
    titled = _elements_from_title(title, counts)
    if titled:
        found = " ".join(f"{symbol}{count}" for symbol, count in zip(titled, counts, strict=True))
        note = f"The file has no element names, so they came from its title: {found}."
        return titled, [], [f"{note} If that is wrong, name them with `elements`."]
    raise InputError(
        f"It has no element names (VASP 4 kept them in the POTCAR), and its title {shown(title)} does not "
        f"give them. {HOW_TO_NAME_ELEMENTS} Or add a line of names above the counts."
    )


def _elements_from_labels(rows: list[Line], counts: list[int]) -> list[str] | None:
    labels = []
    for row in rows:
        extra = row.words[3:]
        if len(extra) >= 3 and None not in map(to_flag, extra[:3]):
            extra = extra[3:]
        symbol = label_element(extra[0]) if extra else None
        labels.append(symbol or "")
    groups = [set(group) for group in np.split(np.array(labels), np.cumsum(counts)[:-1])]
    return [str(group.pop()) for group in groups] if all(labels) and {*map(len, groups)} == {1} else None


def _elements_from_title(title: str, counts: list[int]) -> list[str] | None:
    words = re.findall(r"[A-Za-z0-9]+", title[:200])
    if len(words) == len(counts) and all(word.capitalize() in ELEMENTS for word in words):
        return [word.capitalize() for word in words]
    # FCC, B2 and the "In" or "As" that starts a sentence only look like formulas.
    formulas = [
        word
        for word in words
        if count_atoms(word)
        and (not word.isupper() or word in CRYSTALS or word in ELEMENTS)
        and (word not in ("In", "As", "At", "No", "I", "He", "Be", "K") or len(counts) > 1)
    ]
    amounts = count_atoms("".join(formulas)) or Counter()
    if len(amounts) != len(counts) or 0 in counts:
        return None
    in_proportion = len({amount / count for amount, count in zip(amounts.values(), counts, strict=True)}) == 1
    return list(amounts) if in_proportion or set(formulas) <= set(ELEMENTS) else None
