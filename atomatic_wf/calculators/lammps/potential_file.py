"""One file of a potential, of any format: its text, and what its comments say."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from atomatic_wf.errors import InputError
from atomatic_wf.structures.io.files import unpacked
from atomatic_wf.text import decode

# What word processors, PDF files and DOS leave behind. LAMMPS mends some of it, and misreads the rest.
_PASTED = {
    "[\u2010-\u2015\u2212\u02d7]": "-",
    "[‘’]": "'",
    "[\ufeff\u200b\u2060\x1a]|ï»¿": "",
    r"[^\S\n\t]": " ",
}
_LONGEST_CITATION = 200


class DataLine(NamedTuple):
    """A line that holds more than a comment."""

    number: int  # from 1
    words: list[str]


@dataclass(frozen=True)
class PotentialFile:
    """A file's name, its cleaned text, and the source that it cites."""

    name: str
    text: str  # as LAMMPS is given it
    citation: str | None

    @cached_property
    def lines(self) -> list[DataLine]:
        """Return the lines that hold data, cut into words and without their comments."""
        lines = []
        for number, line in enumerate(self.text.split("\n"), 1):
            words = line.partition("#")[0].split()
            if words:
                lines.append(DataLine(number, words))
        return lines

    @cached_property
    def comments(self) -> str:
        """Return all that stands after a #, line by line."""
        return "\n".join(re.findall("#(.*)", self.text))


def read_file(name: str, content: bytes) -> PotentialFile:
    """Decode a file, and mend only its line ends and pasted signs, so that a plain file keeps its bytes."""
    try:
        text = decode(unpacked(content))
    except InputError as error:
        raise InputError(f"The potential {name} cannot be read. {error}") from None
    text = re.sub(r"\r*\n|\r", "\n", text).rstrip("\0")
    citation = _citation(text)
    if not text.isascii() or "\x1a" in text:
        for pattern, plain in _PASTED.items():
            text = re.sub(pattern, plain, text)
    return PotentialFile(name, text.removesuffix("\n") + "\n", citation)


def is_number(word: str) -> bool:
    """Tell whether LAMMPS would read the word as a number."""
    return re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", word) is not None


def _citation(text: str) -> str | None:
    found = re.search(r"CITATION:(.*?)(?:[A-Z]{4,}:|$)", text, re.MULTILINE)
    cited = " ".join(found[1].split())[:_LONGEST_CITATION] if found else ""
    return None if cited.lower() in ("", "unknown") else cited
