"""Entries of public databases, by their ID or their formula."""

import re
from collections import Counter
from typing import Any

from atomatic_wf.errors import InputError
from atomatic_wf.structures.io.optimade_service import Fetched, Service

_ENTRY = re.compile(r"(?P<mp>(?:mp|mvc)-[0-9a-z]{1,12})|(?:cod[-: ]?)?(?P<cod>[1-9]\d{6})", re.IGNORECASE)
_MOST_LISTED = 12


def is_entry(text: str) -> bool:
    """Tell whether the text has the form of an ID of the Materials Project or of COD."""
    return _ENTRY.fullmatch(text.strip()) is not None


def fetch_entry(entry: str, database: str | None) -> Fetched:
    """Download one entry. Its database may be left out where the form of its ID tells."""
    entry = entry.strip()
    known = _ENTRY.fullmatch(entry)
    if known and known.lastgroup and (database or known.lastgroup).lower() == known.lastgroup:
        entry, database = known[known.lastgroup].lower(), known.lastgroup
    if database is None:
        raise InputError(f"'{entry}' is no ID of the Materials Project or of COD. Name its database.")
    return Service(database).entry(entry)[0]


def fetch_formula(formula: str, database: str) -> Fetched:
    """Download the one entry with this formula. Where there are several, the user must choose."""
    wanted, service = composition_of(formula), Service(database)
    entries = list(service.search(_filters(wanted)))
    # Servers are not trusted to have applied the filter, and the one by elements lets every ratio through.
    found = [entry for entry in entries if _may_be(entry, wanted)]
    if len(found) == 1 and service.is_complete:
        fetched, entry = service.entry(str(found[0].get("id")))
        if _may_be(entry, wanted):
            return fetched
        found, entries = [], [entry]
    if not found:
        others = "; ".join(map(_with_formula, entries[:3]))
        among = "" if service.is_complete else f" among the first {len(entries)} that it gave"
        rest = f" It answered with other materials, such as {others}." if entries else ""
        raise InputError(f"The database {database} has no entry for {formula}{among}.{rest}")
    listed = "; ".join(map(_described, found[:_MOST_LISTED])) + ("; …" if found[_MOST_LISTED:] else "")
    number = f"{'' if service.is_complete else 'at least '}{len(found)}"
    raise InputError(
        f"The database {database} has {number} entries for {formula}. Choose one, as `entry`: {listed}."
    )


def composition_of(formula: str) -> dict[str, int]:
    """Give the smallest whole amounts of a formula or a name, in alphabetical order."""
    from atomatic_wf.structures.core.formula import count_atoms, reduced_counts
    from atomatic_wf.structures.core.spelling import normalise_formula

    return dict(sorted(reduced_counts(count_atoms(normalise_formula(formula)) or {}).items()))


def _filters(wanted: dict[str, int]) -> list[str]:
    """COD cannot filter by formula, so the second choice is by elements."""
    formula = "".join(symbol if count == 1 else f"{symbol}{count}" for symbol, count in wanted.items())
    elements = ",".join(f'"{symbol}"' for symbol in wanted)
    return [
        f'chemical_formula_reduced="{formula}"',
        f"elements HAS ALL {elements} AND nelements={len(wanted)}",
    ]


def _may_be(entry: dict[str, Any], wanted: dict[str, int]) -> bool:
    """An entry that cannot be read stays a candidate, so that the user hears what is wrong with it."""
    from atomatic_wf.structures.core.formula import reduced_counts
    from atomatic_wf.structures.io.formats.optimade import from_entry

    try:
        symbols = from_entry(entry).structure.symbols
    except InputError:
        return True
    return dict(reduced_counts(Counter(symbols))) == wanted


def _with_formula(entry: dict[str, Any]) -> str:
    from atomatic_wf.structures.io.formats.optimade import from_entry

    return f"{from_entry(entry).structure.formula} ({str(entry.get('id'))[:60]})"


def _described(entry: dict[str, Any]) -> str:
    from atomatic_wf.structures.core.near_symmetry import group_symbol
    from atomatic_wf.structures.io.formats.optimade import from_entry

    name = str(entry.get("id"))[:60]
    try:
        structure = from_entry(entry).structure
    except InputError as error:
        return f"{name} ({'disordered' if 'disordered' in str(error) else 'unreadable'})"
    if not structure.pbc.all():
        return f"{name} (no bulk crystal)"
    return f"{name} ({group_symbol(structure)}, {structure.volume / len(structure):.2f} Å³/atom)"
