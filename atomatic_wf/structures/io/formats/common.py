"""What the readers share: the user's choices, numbers, element labels and frames."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.formula import ELEMENTS
from atomatic_wf.structures.core.spelling import element_symbol

_MAX_LINES = 4_000_000
_MAX_LINE_LENGTH = 100_000
HOW_TO_NAME_ELEMENTS = "Name them in order with `elements`, as in --set structure.elements=[Ga,As]."
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eEdD][+-]?[0-9]+)?")


@dataclass(frozen=True)
class Choices:
    """What the user said about a file that leaves something open."""

    block: str | int | None = None
    frame: int | None = None
    elements: Sequence[str] | None = None

    def elements_for(self, count: int) -> list[str] | None:
        """Return the symbols that the user gave for that many kinds of atom, or None if none were given."""
        if self.elements is None:
            return None
        if len(self.elements) != count:
            raise InputError(f"It has {count} kinds of atom, but `elements` names {len(self.elements)}.")
        return [element_symbol(element) for element in self.elements]


class Line(NamedTuple):
    """One line of a file, which knows its number for messages."""

    number: int  # counting from 1, as editors do
    text: str

    @property
    def words(self) -> list[str]:
        """Return the line cut at its blanks."""
        return self.text.split()

    def error(self, expected: str) -> InputError:
        """Return the error that says what this line should have held."""
        return InputError(f"Line {self.number} should hold {expected}, but reads {shown(self.text)}.")

    def floats(self, count: int, expected: str, start: int = 0) -> list[float]:
        """Return that many numbers from the word at `start` on, or raise the error for `expected`."""
        values = leading_floats(self.words[start : start + count])
        if len(values) < count:
            raise self.error(expected)
        return values


def content_lines(text: str, comment_marks: str = "", first_number: int = 1) -> Iterator[Line]:
    """Yield the lines that hold something besides comments, one by one so that a refusal comes early."""
    if text.count("\n") > _MAX_LINES:
        raise InputError(f"It has more than {_MAX_LINES:,} lines, which is the limit.")
    number, counted = first_number, 0
    for match in re.finditer(r"\S.*", text):
        number += text.count("\n", counted, match.start())
        counted = match.end()
        if counted - match.start() > _MAX_LINE_LENGTH:
            raise InputError(f"Line {number} has more than {_MAX_LINE_LENGTH:,} characters, the limit.")
        content = match[0]
        for mark in comment_marks:
            content = content.partition(mark)[0]
        if content:
            yield Line(number, content.rstrip())


def shown(text: object) -> str:
    """Return a piece of a file, short and printable enough for a message."""
    plain = " ".join(str(text)[:200].split())
    return repr(plain if len(plain) <= 60 else plain[:57] + "...")


def to_float(word: str) -> float | None:
    """Return a finite number as C or Fortran writes it, else None."""
    if not _NUMBER.fullmatch(word):
        return None
    value = float(word.lower().replace("d", "e"))
    return value if math.isfinite(value) else None


def leading_floats(words: Sequence[str]) -> list[float]:
    """Return the numbers that the words start with, up to the first word that is none."""
    values = []
    for word in words:
        value = to_float(word)
        if value is None:
            break
        values.append(value)
    return values


def to_flag(word: str) -> bool | None:
    """Return a logical value such as T, .FALSE. or 1, else None."""
    flags = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}
    return flags.get(word.strip(".").lower())


def label_element(label: str) -> str | None:
    """Return the element of a species label such as Fe, FE, Fe2, Fe_pv, Fe3+ or Fe/a1b2c3."""
    letters = re.match(r"[A-Za-z]*", label)
    symbol = letters[0].capitalize() if letters else ""
    return symbol if symbol in ELEMENTS else None


def to_numbers(symbols: Sequence[str]) -> np.ndarray:
    """Return the atomic numbers of these chemical symbols."""
    return np.array([atomic_numbers[symbol] for symbol in symbols], dtype=int)


def choose_frame(count: int, frame: int | None) -> tuple[int, list[str]]:
    """Return the index of the frame to read, and a sentence that says so if there was a choice."""
    if count < 1:
        raise InputError("It holds no structure.")
    if frame is None:
        rule = (
            f"The file has {count} frames, and the last was taken; `frame` chooses another (0 is the first)."
        )
        return count - 1, [rule] if count > 1 else []
    if not -count <= frame < count:
        raise InputError(f"There is no `frame` {frame}: the frames are numbered 0 to {count - 1}.")
    return frame % count, []
