"""What a potential's file is, and the commands that load it. No text of the user's reaches a command."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ase.data import chemical_symbols

from atomatic_wf.config import cache_folder
from atomatic_wf.errors import InputError
from atomatic_wf.text import decode
from atomatic_wf.writing import replace_file

# By the end of the name: the pair style, and the words of one entry.
_THREE_BODY = {
    ".sw": ("sw", 14),
    ".tersoff": ("tersoff", 17),
    ".tersoff.mod": ("tersoff/mod", 20),
    ".tersoff.modc": ("tersoff/mod/c", 21),
    ".tersoff.zbl": ("tersoff/zbl", 21),
}
_EAM = (".eam", ".alloy", ".fs", ".setfl", ".set")
_MEAM_ENTRY = re.compile(r"^\s*'?(\w+)'?\s+'\w+'\s+[\d.]+\s+\d+", re.MULTILINE)
_MOST_IN_OWN_LIBRARY = 8


@dataclass(frozen=True)
class Potential:
    style: str
    elements: tuple[str, ...]
    texts: tuple[str, ...]  # the potential's, and a MEAM library's

    @property
    def citation(self) -> str | None:
        """As the headers give it."""
        found = (re.search(r"CITATION:(.*?)(?:[A-Z]{4,}:|$)", text, re.MULTILINE) for text in self.texts)
        cited = (" ".join(match[1].split())[:200] for match in found if match)
        return next((text for text in cited if text.lower() not in ("", "unknown")), None)

    def commands(self, symbols: list[str], folder: Path) -> list[str]:
        """For these types of atom. It writes its files under plain names."""
        names = ["potential", "library"][: len(self.texts)]
        for name, text in zip(names, self.texts, strict=True):
            if not (folder / name).exists():
                (folder / name).write_text(text, encoding="ascii", errors="replace")
        types = " ".join(symbols)
        if self.style == "eam":
            files = "potential"
        elif self.style != "meam":
            files = f"potential {types}"
        elif len(names) == 1:
            files = f"potential {symbols[0]} NULL {types}"
        else:
            files = f"library {' '.join(self.elements)} potential {types}"
        return [f"pair_style {self.style}", f"pair_coeff * * {files}"]


def keep(content: bytes) -> str:
    """Returns its checksum. Calculations read this copy, so that the user's file may change or go."""
    digest = hashlib.sha256(content).hexdigest()
    if not is_kept(digest):
        replace_file(_copy(digest), content)
    return digest


def is_kept(digest: str) -> bool:
    return _copy(digest).exists()


def needs_library(name: str, digest: str) -> bool:
    return name.lower().endswith(".meam") and not _MEAM_ENTRY.search(_text(digest))


@lru_cache(maxsize=8)
def read_potential(name: str, digests: tuple[str, ...], order: tuple[str, ...] | None) -> Potential:
    texts, lower = tuple(map(_text, digests)), name.lower()
    if lower.endswith(_EAM):
        style, elements = _eam(name, texts[0])
    elif lower.endswith(".meam"):
        style, elements = "meam", _meam_elements(name, texts, order)
    elif ending := next((ending for ending in _THREE_BODY if lower.endswith(ending)), None):
        style, length = _THREE_BODY[ending]
        words = re.sub("#.*", "", texts[0]).split()
        if not words or len(words) % length or not all(word[0].isalpha() for word in words[::length]):
            raise InputError(f"{name} is no {style} file, whose entries have {length} words each.")
        elements = words[::length]
    else:
        endings = ", ".join([".eam", ".eam.alloy", ".eam.fs", ".meam", *_THREE_BODY])
        raise InputError(f"The name of the potential {name[:80]} must end in one of {endings}.")
    if not (known := tuple(dict.fromkeys(symbol for symbol in elements if symbol in chemical_symbols))):
        raise InputError(f"{name} names no chemical element.")
    return Potential(style, known, texts)


def _eam(name: str, text: str) -> tuple[str, list[str]]:
    """The count of its numbers tells the three formats apart. LAMMPS would misread one as another."""
    lines = re.sub("#.*", "", text).splitlines()
    try:
        _, *elements = lines[3].split()
        if not elements[0][0].isalpha():
            return "eam", [chemical_symbols[int(lines[1].split()[0])]]
        n_embedding, _, n_radial = map(float, lines[4].split()[:3])
    except (IndexError, ValueError):
        raise InputError(f"{name} lacks the header of an EAM file.") from None
    n = len(elements)
    tables = round((len(" ".join(lines[5:]).split()) - n * (4 + n_embedding)) / max(n_radial, 1), 1)
    for style, n_densities in ("eam/alloy", n), ("eam/fs", n * n):
        if tables == n_densities + n * (n + 1) // 2:
            return style, elements
    raise InputError(f"{name} does not hold the tables that its header announces. It may be cut short.")


def _meam_elements(name: str, texts: tuple[str, ...], order: tuple[str, ...] | None) -> list[str]:
    """A parameter file refers to them by number."""
    listed = _MEAM_ENTRY.findall(texts[-1])
    if len(texts) == 1:
        return listed
    in_name = re.findall("[A-Z][a-z]?", name.partition(".")[0])
    elements = list(order or (listed if len(listed) <= _MOST_IN_OWN_LIBRARY else in_name))
    if not elements or not set(elements) <= set(listed) & set(chemical_symbols):
        raise InputError(f"Give element_order: the library's elements, as {name} numbers them.")
    return elements


def _text(digest: str) -> str:
    if not is_kept(digest):
        raise InputError("The potential is no longer in the cache. Submit the document again.")
    return "\n".join(decode(_copy(digest).read_bytes()).splitlines()) + "\n"


def _copy(digest: str) -> Path:
    return cache_folder() / "potentials" / digest
