"""LAMMPS text dumps. ASE would take a type for an atomic number, and any mass for the nearest element."""

import re

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Imported, check_atom_count
from atomatic_wf.structures.io.formats.common import (
    HOW_TO_NAME_ELEMENTS,
    Choices,
    choose_frame,
    label_element,
    shown,
)
from atomatic_wf.structures.io.formats.lammps_data import element_of_type, length_unit
from atomatic_wf.structures.io.formats.through_ase import chosen_frame, frames_in, tidy

_POSITIONS = [("x", "y", "z"), ("xs", "ys", "zs"), ("xu", "yu", "zu"), ("xsu", "ysu", "zsu")]


def read(text: str, choices: Choices) -> Imported:
    """Read one frame, by default the last. Its elements come from the user, its names or its masses."""
    frames = re.split(r"(?im)^ *ITEM: *TIMESTEP *$", text)[1:]
    index, notes = choose_frame(len(frames), choices.frame)
    items = {}
    for item in re.split(r"(?im)^ *ITEM: *", frames[index])[1:]:
        heading, *rows = tidy(item)
        items[heading.split()[0].lower()] = (heading.lower().split(), rows)
    if not {"number", "box", "atoms"} <= set(items):
        raise InputError("Its frame lacks the number of atoms, the box or the atoms. Is it cut off?")
    (_, *columns), rows = items["atoms"]
    count = int(items["number"][1][0])
    check_atom_count(count)
    table = [dict(zip(columns, row.split(), strict=False)) for row in rows]
    if len(table) != count or any(len(row.split()) != len(columns) for row in rows):
        raise InputError(f"Its frame does not hold {count} whole atoms. If it is cut off, choose `frame` -2.")
    axes = next((names for names in _POSITIONS if set(names) <= set(columns)), None)
    if axes is None:
        raise InputError("It has no columns x, y and z, nor their scaled or unwrapped kinds.")

    kept = [column for column in ("id", *axes, "q") if column in columns]
    symbols = _symbols(table, choices)
    box, bounds = items["box"]
    bounded = re.fullmatch(r"box bounds((?: xy xz yz| abc origin)?)((?: pp| [fsm]{2}){3})?", " ".join(box))
    if bounded is None:
        raise InputError(f"Its box's heading, {shown(' '.join(box))}, is not one that LAMMPS writes.")
    lines = [
        "ITEM: TIMESTEP",
        "0",
        "ITEM: NUMBER OF ATOMS",
        str(count),
        f"ITEM: BOX BOUNDS{bounded[1]}{bounded[2] or ' pp pp pp'}",
    ]
    lines += [*bounds, f"ITEM: ATOMS element {' '.join(kept)}"]
    for symbol, row in zip(symbols, table, strict=True):
        lines.append(" ".join([symbol, *(row[column] for column in kept)]))
    (atoms,) = frames_in("\n".join(lines) + "\n", "lammps-dump-text")
    if "s" not in axes[0]:
        atoms.positions -= atoms.get_celldisp().ravel()
    units = re.search(r"(?i)ITEM: *UNITS\s+(\w+)", text)
    scale, note = length_unit(units[1] if units else None)
    atoms.set_cell(scale * atoms.cell.array, scale_atoms=True)
    if "mass" in columns:
        masses = [float(row["mass"]) for row in sorted(table, key=lambda row: int(row.get("id", 0)))]
        atoms.set_masses(None if np.allclose(masses, atoms.get_masses(), rtol=0.01) else masses)
    imported = chosen_frame([atoms], Choices())
    imported.notes += [*notes, note]
    return imported


def _symbols(table: list[dict[str, str]], choices: Choices) -> list[str]:
    first = table[0]
    if "type" in first and choices.elements is not None:
        types = [int(row["type"]) for row in table]
        given = choices.elements_for(max(*types, len(choices.elements))) or []
        if min(types) < 1:
            raise InputError("It has an atom type below 1.")
        return [given[kind - 1] for kind in types]
    kinds = {(row.get("type", "1"), row.get("element", ""), row.get("mass")) for row in table}
    # Unless it is told otherwise, LAMMPS calls every type C.
    is_unnamed = {name.upper() for _, name, _ in kinds} == {"C"} and (len(kinds) > 1 or "mass" in first)
    found: dict[tuple[str, str, str | None], str] = {}
    for kind, name, mass in kinds:
        symbol = label_element(name)
        if mass is not None:
            found[kind, name, mass] = element_of_type(int(kind), "" if is_unnamed else name, float(mass))
        elif symbol and not is_unnamed:
            found[kind, name, mass] = symbol
        else:
            raise InputError(f"It does not tell the element of type {shown(kind)}. {HOW_TO_NAME_ELEMENTS}")
    return [found[row.get("type", "1"), row.get("element", ""), row.get("mass")] for row in table]
