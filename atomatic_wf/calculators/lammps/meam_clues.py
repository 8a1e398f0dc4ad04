"""What a MEAM parameter file gives away about the library entries that its numbers 1, 2, … stand for."""

import re
from collections.abc import Iterable

from atomatic_wf.calculators.lammps.meam_files import Entry, Library, Parameters
from atomatic_wf.calculators.lammps.potential import ELEMENTS

# The files that come with LAMMPS, by fingerprint, and the entries that they were made for.
# Cu.meam and Ni.meam differ only in their names.
_OF_LAMMPS = {
    "677376cd0eeb": [["Cu"], ["Ni4"]],
    "38e0740d6a1f": [["Si", "C"]],
    "ec5c0719be79": [["WL"]],
    "a2d7909c85cc": [["AlS", "SiS", "MgS", "CuS", "FeS"]],
}
_SAME = 0.005  # Ni and Co, the closest of the usual pairs, differ by 0.9 % in Ec
_NAME = r"[A-Z][A-Za-z0-9]*"
_PAIR_COEFF = re.compile(r"pair_coeff\s+\*\s+\*\s+(?:meam\S*\s+)?\S+\s+(.+)")
_USE_WITH = re.compile(rf"(?i:use with) ((?:{_NAME}[ ,]+)+)from")
_ORDER = re.compile(rf"(?i:\border\b)[^:=\n]*[:=]\s*((?:{_NAME}\b[ ,]*)+)$", re.MULTILINE)
# "(1) V (2) Ni", "ID 1 = N" and "1: Ti, 2: C", but not the reference "(1) W. Ko".
_NUMBER_FIRST = re.compile(rf"(?<![\w.,])(\d)\s*(?:\)|=|:|->)\s*({_NAME})\b(?![.-])")
_NUMBER_LAST = re.compile(rf"\b({_NAME})\s*=\s*(\d)(?![\w.])")


def comes_with_lammps(parameters: Parameters) -> bool:
    """Tell, by its values, whether this is one of the parameter files in LAMMPS's own distribution."""
    return parameters.fingerprint in _OF_LAMMPS


def is_library_of_lammps(library: Library) -> bool:
    """Tell, by entries that no other has, whether this is the library in LAMMPS's own distribution."""
    return library.keys() >= {"Ni4", "Si97"}


def order_in_example(parameters: Parameters, library: Library) -> list[str]:
    """Return the entries that LAMMPS itself runs this file with, or none."""
    orders = _OF_LAMMPS.get(parameters.fingerprint, [])
    in_name = elements_in_name(parameters.file.name, library)
    for order in orders:
        if not set(order) <= library.keys():
            continue
        if len(orders) == 1 or [library[name].element for name in order] == in_name:
            return order
    return []


def order_in_header(parameters: Parameters, library: Library) -> list[str]:
    """Return the names that the comments give in so many words, or none. The library may lack them."""
    comments = parameters.file.comments
    known = library.keys() | ELEMENTS
    orders = []
    for found in _PAIR_COEFF.findall(comments):
        orders.append(_leading_names(found.split()))
    for found in _USE_WITH.findall(comments):
        orders.append(found.replace(",", " ").split())
    for found in _ORDER.findall(comments):
        names = found.replace(",", " ").split()
        if known.issuperset(names):
            orders.append(names)
    orders.append(_numbered(_NUMBER_FIRST.findall(comments), known))
    orders.append(_numbered([(number, name) for name, number in _NUMBER_LAST.findall(comments)], known))
    return next((order for order in orders if len(order) >= parameters.n_elements), [])


def entries_mentioned(parameters: Parameters, library: Library) -> set[str]:
    """Return entries such as Ni4, which are no bare symbol, that the file's name or comments hold."""
    words = re.findall(_NAME, f"{parameters.file.name} {parameters.file.comments}")
    return {word for word in words if word in library and word not in ELEMENTS}


def elements_in_name(name: str, library: Library) -> list[str]:
    """Return Fe and C for Fe3C_Liyanage_2014.meam, Fe-C.meam or fec.meam, if the library has both."""
    served = {entry.element for entry in library.values() if entry.element}
    pieces = re.findall("[A-Za-z][A-Za-z0-9]*", name)
    elements: list[str] = []
    for piece in pieces:
        symbols = re.findall("[A-Z][a-z]*|[a-z]+", piece)
        if piece in library and library[piece].element:
            elements.append(str(library[piece].element))
        elif served.issuperset(symbols):
            elements += symbols
    if not elements and pieces:
        spellings = _spellings(pieces[0][:16], served)
        elements = spellings[0] if len(spellings) == 1 else []
    return list(dict.fromkeys(elements))


def n_agreeing(parameters: Parameters, index: int, entry: Entry) -> int:
    """Count the numbers that the file states for one element and that the entry has too."""
    stated = parameters.numbers_of(index)
    return sum(abs(entry.numbers[keyword] / value - 1) < _SAME for keyword, value in stated.items())


def fitting_entries(parameters: Parameters, index: int, entries: Iterable[Entry]) -> list[Entry]:
    """Return those that agree best with what the file states for one element, and in most of it.

    There may be none, since a file may state nothing, or override its library.
    """
    n_stated, lattice = len(parameters.numbers_of(index)), parameters.lattice_of(index)
    candidates = [entry for entry in entries if entry.element and lattice in (None, entry.lattice)]
    if not n_stated:
        return candidates if lattice else []
    counts = [n_agreeing(parameters, index, entry) for entry in candidates]
    best = max(counts, default=0)
    if best <= n_stated / 2:
        return []
    return [entry for entry, count in zip(candidates, counts, strict=True) if count == best]


def _leading_names(words: list[str]) -> list[str]:
    """In a pair_coeff command the entries stand before the parameter file's name."""
    names = []
    for word in words:
        if word == "NULL" or word in names or not re.fullmatch(_NAME, word):
            break
        names.append(word)
    return names


def _numbered(pairs: list[tuple[str, str]], known: set[str]) -> list[str]:
    by_number = {int(number): name for number, name in pairs if name in known}
    if sorted(by_number) != list(range(1, len(by_number) + 1)):
        return []
    return [by_number[number] for number in sorted(by_number)]


def _spellings(word: str, symbols: set[str]) -> list[list[str]]:
    """Return every way to spell the word from symbols, whatever its case."""
    if not word:
        return [[]]
    spellings = []
    for symbol in symbols:
        if word.lower().startswith(symbol.lower()):
            spellings += [[symbol, *rest] for rest in _spellings(word[len(symbol) :], symbols)]
    return spellings
