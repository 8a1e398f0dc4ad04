"""Tabulated embedded-atom files: funcfl, setfl, Finnis-Sinclair, eam/he and ADP.

LAMMPS would misread one of these as another, so the tables are walked here as it walks them, and the format
is the one that ends where the file does.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from ase.data import chemical_symbols
from typing_extensions import override

from atomatic_wf.calculators.lammps.potential import Potential, element_of_label, labels_by_element
from atomatic_wf.calculators.lammps.potential_file import DataLine, PotentialFile, is_number
from atomatic_wf.errors import InputError

_MOST_HEADER_LINES = 40
_LONGEST_LINE = 1022  # LAMMPS cuts a longer one in two, even within a number
_ANIONS = ("O", "F", "Cl", "Br", "I")


@dataclass(frozen=True, kw_only=True)
class EamPotential(Potential):
    """A potential of tabulated embedding, density and pair functions."""

    empty_pairs: frozenset[frozenset[str]]  # the labels whose pair function is zero throughout

    @override
    def missing_part(self, elements: Sequence[str]) -> str | None:
        reason = super().missing_part(elements)
        if reason:
            return reason
        anions = [element for element in elements if element in _ANIONS]
        if anions and len(elements) > 1:
            return f"an EAM file for compounds of {anions[0]} is as a rule half of a potential with charges"
        pairs = list(combinations(elements, 2)) or [(element, element) for element in elements]
        for first, second in pairs:
            if frozenset((self.label(first), self.label(second))) in self.empty_pairs:
                return f"its {first}–{second} pair function is zero, so another pair style must supply it"
        return None

    def _arguments(self, types: list[str]) -> str:
        return "potential" if self.style == "eam" else super()._arguments(types)


class _Head(NamedTuple):
    """The line that names the elements, or gives the atomic number, and the line with the tables' sizes."""

    species: DataLine
    grid: DataLine

    @property
    def is_funcfl(self) -> bool:
        return is_number(self.species.words[1])

    @property
    def labels(self) -> list[str]:
        count, *names = self.species.words
        return [chemical_symbols[int(count)]] if self.is_funcfl else names[: int(count)]

    @property
    def n_embedding(self) -> int:
        return int(self.grid.words[0])

    @property
    def n_radial(self) -> int:
        return int(self.grid.words[2])


class _MisfitError(Exception):
    """The tables are not laid out as this format has them."""


class _Tables:
    """Each table starts on a new line, and what is left of its last line is skipped."""

    def __init__(self, lines: list[DataLine]) -> None:
        self.lines, self.position = lines, 0

    def skip_element_line(self) -> None:
        """It holds an atomic number and a mass, and mostly a lattice constant and a lattice."""
        words = self._next_line()
        if len(words) < 2 or not words[0].isdecimal() or not is_number(words[1]):
            raise _MisfitError

    def read(self, size: int) -> list[str]:
        words: list[str] = []
        while len(words) < size:
            words += self._next_line()
        return words[:size]

    def rest(self) -> list[DataLine]:
        return self.lines[self.position :]

    def _next_line(self) -> list[str]:
        if self.position == len(self.lines):
            raise _MisfitError
        self.position += 1
        return self.lines[self.position - 1].words


class _Layout(NamedTuple):
    style: str
    tables: list[list[str]]
    pair_tables: dict[frozenset[str], list[str]]
    rest: list[DataLine]


def is_eam(file: PotentialFile) -> bool:
    """Tell whether the file starts with a line of elements and a line with the sizes of tables."""
    return _find_head(file) is not None


def read_eam(file: PotentialFile, chosen: Sequence[str]) -> EamPotential:
    """Find the format whose tables fill the file, and check them.

    `chosen` picks among an element's labels.
    """
    head = _find_head(file)
    assert head is not None
    layout = _fitting_layout(file, head)
    _check_numbers(file, head, layout)
    _refuse_concentration_term(file, layout)
    empty_pairs = [pair for pair, table in layout.pair_tables.items() if not np.array(table, float).any()]
    titles = file.text.split("\n", head.species.number - 1)[:-1]
    return EamPotential(
        style=layout.style,
        files=(_with_header_in_place(file, head),),
        header="\n".join([*titles, file.comments]),
        labels=labels_by_element(
            file.name, {label: element_of_label(label) for label in head.labels}, chosen
        ),
        empty_pairs=frozenset(empty_pairs),
    )


def _find_head(file: PotentialFile) -> _Head | None:
    lines = file.lines[:_MOST_HEADER_LINES]
    for species, grid in pairwise(lines):
        if _is_species_line(species.words) and _is_grid_line(grid.words):
            return _Head(species, grid)
    return None


def _is_species_line(words: list[str]) -> bool:
    if len(words) < 2 or not words[0].isdecimal() or not 0 < int(words[0]) < len(chemical_symbols):
        return False
    return is_number(words[1]) or len(words) > int(words[0])


def _is_grid_line(words: list[str]) -> bool:
    if len(words) < 5 or not all(map(is_number, words[:5])):
        return False
    return all(size.isdecimal() and int(size) > 1 for size in (words[0], words[2]))


def _fitting_layout(file: PotentialFile, head: _Head) -> _Layout:
    lines = [line for line in file.lines if line.number > head.grid.number]
    if head.is_funcfl:
        styles = ["eam"]
    elif _has_negative_densities(head):
        styles = ["eam/he"]
    else:
        styles = ["eam/alloy", "eam/fs", "adp"]
    for style in styles:
        try:
            layout = _walk(style, head, _Tables(lines))
        except _MisfitError:
            continue
        if sum(len(line.words) for line in layout.rest) < head.n_radial / 2:
            return layout
    raise InputError(
        f"{file.name} does not hold the tables that its header announces, as any kind of EAM or ADP file. "
        "It may be cut short."
    )


def _has_negative_densities(head: _Head) -> bool:
    """A sixth number on the line of sizes is eam/he's highest density, below which its table starts."""
    words = head.grid.words
    if len(words) < 6 or not is_number(words[5]):
        return False
    return 0 < float(words[5]) < (head.n_embedding - 1.5) * float(words[1])


def _walk(style: str, head: _Head, reader: _Tables) -> _Layout:
    labels, tables, pair_tables = head.labels, [], {}
    n_densities = len(labels) if style in ("eam/fs", "eam/he") else 1
    for _ in labels:
        if style != "eam":
            reader.skip_element_line()
        tables.append(reader.read(head.n_embedding))
        tables += [reader.read(head.n_radial) for _ in range(n_densities)]
    for row, first in enumerate(labels):
        for second in labels[: row + 1]:
            pair_tables[frozenset((first, second))] = reader.read(head.n_radial)
    tables += pair_tables.values()
    if style == "adp":  # a dipole and a quadrupole function for each pair
        tables += [reader.read(head.n_radial) for _ in range(2 * len(pair_tables))]
    return _Layout(style, tables, pair_tables, reader.rest())


def _check_numbers(file: PotentialFile, head: _Head, layout: _Layout) -> None:
    for table in layout.tables:
        try:
            np.array(table, float)
        except ValueError:
            word = next(word for word in table if not is_number(word))
            line = next(line for line in file.lines if line.number > head.grid.number and word in line.words)
            raise InputError(f"Line {line.number} of {file.name} has '{word[:40]}' for a number.") from None
    for number, text in enumerate(file.text.split("\n"), 1):
        if number > head.grid.number and len(text) > _LONGEST_LINE:
            raise InputError(
                f"Line {number} of {file.name} is longer than the {_LONGEST_LINE} characters that LAMMPS "
                "reads. Break it."
            )


def _refuse_concentration_term(file: PotentialFile, layout: _Layout) -> None:
    """An eam/cd file is a setfl file that ends with the degree and the coefficients of a polynomial."""
    if not layout.rest:
        return
    degree, *coefficients = layout.rest[-1].words
    if re.fullmatch("[1-9][0-9]?", degree) and len(coefficients) == int(degree) + 1:
        raise InputError(
            f"{file.name} is a concentration-dependent EAM (eam/cd), which is not supported: its tables are "
            "only part of the potential without the polynomial in its last line. Use another potential."
        )


def _with_header_in_place(file: PotentialFile, head: _Head) -> PotentialFile:
    """LAMMPS skips a fixed count of titles, so one more or fewer, or a blank line, must not reach it."""
    lines = file.text.split("\n")
    n_titles = 1 if head.is_funcfl else 3
    titles, rest = lines[: head.species.number - 1], lines[head.species.number - 1 :]
    if len(titles) != n_titles:
        titles = [title for title in titles if title.strip()][:n_titles]
        titles += ["#"] * (n_titles - len(titles))
    if not head.is_funcfl and len(head.species.words) > len(head.labels) + 1:
        rest[0] = f"{len(head.labels)} {' '.join(head.labels)}"  # without the remark that follows them
    titles = [
        title[: _LONGEST_LINE // 4] if len(title.encode()) > _LONGEST_LINE else title for title in titles
    ]
    return replace(file, text="\n".join([*titles, *rest]))
