"""Which library entries a MEAM parameter file numbers 1, 2, …, as far as the evidence tells.

The library's own order is no evidence, and a name such as MgCa.meam is weak: there are published files whose
own Ec and re show the other order.
"""

from collections.abc import Sequence
from typing import NamedTuple

from atomatic_wf.calculators.lammps import meam_clues as clues
from atomatic_wf.calculators.lammps.meam_files import Entry, Library, Parameters
from atomatic_wf.errors import InputError

_WHERE_TO_LOOK = "They stand between the two files in the pair_coeff command that its authors give."


class EntryOrder(NamedTuple):
    """The library's entries as the parameter file numbers them, and any doubts about that."""

    entries: list[Entry]
    warnings: list[str]


def establish_order(parameters: Parameters, library: Library, given: Sequence[str]) -> EntryOrder:
    """Return the order that the user, the header, LAMMPS's examples or the file's values give.

    The user's order and the header's must agree with each other, and with the file's numbers.
    """
    name = parameters.file.name
    in_header = clues.order_in_header(parameters, library)
    in_example = clues.order_in_example(parameters, library)
    warnings = []
    if given:
        entries = _named_entries(parameters, library, given, "element_order")
        _check_numbers(parameters, library, entries, "element_order")
        _check_against_header(parameters, library, entries, in_header)
        warnings = _weak_objections(parameters, library, entries, in_header)
    elif in_header:
        entries = _named_entries(parameters, library, in_header, f"The header of {name}")
        _check_numbers(parameters, library, entries, "its header")
    elif in_example:
        entries = [library[entry] for entry in in_example]
    else:
        entries = _infer(parameters, library)
    for index, entry in enumerate(entries, 1):
        if len(parameters.numbers_of(index)) > 1 and not clues.n_agreeing(parameters, index, entry):
            warnings.append(
                f"What {name} states for {entry.name}, {_stated(parameters, index)}, is not in the library's "
                "entry. Check that this library is the one that came with it."
            )
    return EntryOrder(entries, warnings)


def _named_entries(
    parameters: Parameters, library: Library, names: Sequence[str], source: str
) -> list[Entry]:
    """A name is an entry's, or the symbol of an element that has only one entry."""
    entries = []
    for name in names:
        matches = [entry for entry in library.values() if entry.element == name.capitalize()]
        if name in library and library[name].element:
            matches = [library[name]]
        if len(matches) != 1:
            choices = matches or [entry for entry in library.values() if entry.element]
            raise InputError(
                f"{source} names {name[:40]}, which is no entry of the library. Give the library that came "
                f"with it, or element_order from among {', '.join(_names(choices))}."
            )
        entries += matches
    if len(set(_names(entries))) < len(entries):
        raise InputError(f"{source} names an entry twice: {_listed(entries)}.")
    if len(entries) < parameters.n_elements:
        raise InputError(
            f"{parameters.file.name} numbers {parameters.n_elements} elements, and {source} must name them "
            "all, even those that the structure lacks."
        )
    return entries


def _fitting(parameters: Parameters, index: int, library: Library, likely: list[Entry]) -> list[Entry]:
    """One number may match a stranger by chance, so it decides only among the likely entries."""
    is_strong = len(parameters.numbers_of(index)) > 1
    return clues.fitting_entries(parameters, index, library.values() if is_strong else likely)


def _check_numbers(parameters: Parameters, library: Library, entries: list[Entry], source: str) -> None:
    for index, entry in enumerate(entries, 1):
        fitting = _fitting(parameters, index, library, entries)
        if fitting and entry.element not in _elements(fitting):
            raise InputError(
                f"By {source}, element {index} of {parameters.file.name} is {entry.name}, but the file's own "
                f"{_stated(parameters, index)} is the library's {' or '.join(_names(fitting))}. Correct "
                f"{source}, or remove it."
            )


def _check_against_header(
    parameters: Parameters, library: Library, entries: list[Entry], in_header: list[str]
) -> None:
    if not in_header or not set(in_header) <= library.keys():
        return
    for entry, name in zip(entries, in_header, strict=False):
        # A header that says Ni leaves the user to say which of the entries for Ni.
        if name not in (entry.name, entry.element):
            raise InputError(
                f"element_order is {_listed(entries)}, but the header of {parameters.file.name} says "
                f"{' '.join(in_header)}. Leave element_order out, or correct the header."
            )


def _weak_objections(
    parameters: Parameters, library: Library, entries: list[Entry], in_header: list[str]
) -> list[str]:
    """Warn where the files suggest another order, but cannot prove the user's wrong."""
    if in_header and set(in_header) <= library.keys():
        return []
    try:
        suggested = establish_order(parameters, library, ()).entries
    except InputError:
        return []
    if _names(entries)[: len(suggested)] == _names(suggested):
        return []
    return [
        f"element_order is {_listed(entries)}, but {parameters.file.name} seems to go with "
        f"{_listed(suggested)}. If it does, every number is wrong."
    ]


def _infer(parameters: Parameters, library: Library) -> list[Entry]:
    """Narrow each number's candidates by the file's values, by what the others took, and by its name."""
    name, n_elements = parameters.file.name, parameters.n_elements
    everything = [entry for entry in library.values() if entry.element]
    in_name = clues.elements_in_name(name, library)
    likely = everything
    if len(in_name) >= n_elements:
        likely = [entry for entry in everything if entry.element in in_name]

    candidates = []
    for index in range(1, n_elements + 1):
        fitting = _fitting(parameters, index, library, likely) or likely
        candidates.append([entry for entry in fitting if entry in likely] or fitting)
    candidates = _without_taken(candidates)
    if len(in_name) == n_elements and not _library_disputes(in_name, everything):
        candidates = _in_order(candidates, in_name)

    mentioned = clues.entries_mentioned(parameters, library)
    entries = []
    for index, choices in enumerate(candidates, 1):
        if len(_elements(choices)) == 1:
            choices = [entry for entry in choices if entry.name in mentioned] or choices
        if len(choices) != 1:
            raise InputError(
                f"{name} numbers its elements, and nothing in it tells whether {index} is "
                f"{' or '.join(_names(choices or everything)[:12])}. Give element_order: the names of its "
                f"{n_elements} entries in the library, in the file's order. {_WHERE_TO_LOOK}"
            )
        entries += choices
    return entries


def _without_taken(candidates: list[list[Entry]]) -> list[list[Entry]]:
    """An element that one number must be is no candidate for another."""
    candidates = list(candidates)
    for _ in candidates:
        for position, choices in enumerate(candidates):
            others = candidates[:position] + candidates[position + 1 :]
            taken = {other[0].element for other in others if len(_elements(other)) == 1}
            candidates[position] = [entry for entry in choices if entry.element not in taken]
    return candidates


def _library_disputes(in_name: list[str], entries: list[Entry]) -> bool:
    """Tell whether the library has just these elements, and in another order than the name."""
    in_library = [entry.element for entry in entries]
    return len(in_library) == len(in_name) and in_library != in_name


def _in_order(candidates: list[list[Entry]], elements: list[str]) -> list[list[Entry]]:
    """Narrow the candidates to this order, if it is possible as a whole."""
    narrowed = []
    for choices, element in zip(candidates, elements, strict=True):
        narrowed.append([entry for entry in choices if entry.element == element])
    return narrowed if all(narrowed) else candidates


def _stated(parameters: Parameters, index: int) -> str:
    numbers = parameters.numbers_of(index)
    stated = [f"{keyword}({index},{index}) = {value:g}" for keyword, value in numbers.items()]
    return " with ".join(stated) or f"lattce({index},{index}) = {parameters.lattice_of(index)}"


def _names(entries: list[Entry]) -> list[str]:
    return [entry.name for entry in entries]


def _elements(entries: list[Entry]) -> set[str | None]:
    return {entry.element for entry in entries}


def _listed(entries: list[Entry]) -> str:
    return " ".join(_names(entries))
