"""XYZ and extended XYZ.

ASE's reader is not used: it takes `lattice=` in lower case for a cluster, stops at a blank line, and attaches
the file's old energy as if it had been computed.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.ase_atoms import (
    DISORDER_ADVICE,
    OCCUPANCY_TOLERANCE,
    charge_and_spin,
    collinear_moments,
    is_axis_aligned,
)
from atomatic_wf.structures.core.formula import ELEMENTS
from atomatic_wf.structures.core.value import Imported, Structure, check_atom_count
from atomatic_wf.structures.io.formats.common import (
    HOW_TO_NAME_ELEMENTS,
    Choices,
    Line,
    choose_frame,
    content_lines,
    label_element,
    leading_floats,
    shown,
    to_flag,
    to_float,
    to_numbers,
)

_KEY_VALUE = re.compile(
    r"""(?<![^\s"'])["']?([\w-]+)["']?\s*=\s*("[^"]*"|'[^']*'|\{[^{}]*\}|\[[][\s\w,.+-]*\]|\S+)"""
)
# Field → the columns that may hold it, best first. The first is the one that ASE and we write.
_OPTIONAL_COLUMNS = {
    "magmoms": ("initial_magmoms", "magmoms", "magmom", "magnetic_moments"),
    "tags": ("tags",),
    "masses": ("masses", "mass"),
    "charges": ("initial_charges", "charges", "charge"),
}


def looks_like(head: str) -> bool:
    """Tell whether the text starts with a count, followed by an atom or an extended header."""
    lines = list(islice(content_lines(head), 3))
    return len(lines) > 1 and lines[0].text.isdecimal() and any(map(_is_atom_or_header, lines[1:]))


def read(text: str, choices: Choices) -> Imported:
    """Read one frame, by default the last, with its cell and the columns that a structure can hold."""
    starts = _frame_starts(text)
    index, warnings = choose_frame(len(starts), choices.frame)
    start, end = starts[index], [*starts, len(text)][index + 1]
    comment, rows, vectors = _frame(
        content_lines(text[start:end], first_number=text.count("\n", 0, start) + 1)
    )
    header = {key.lower(): value.strip("\"'") for key, value in _KEY_VALUE.findall(comment)}
    table = _Table(header.get("properties"), rows)
    cell, pbc, notes = _cell(header, comment, vectors)
    positions = table.floats("pos", "positions")
    if positions is None or positions.shape[1:] != (3,):
        raise InputError("Its Properties lack the positions, pos:R:3.")
    if "bohr" in comment.lower() and "properties" not in header:
        raise InputError("Its comment line speaks of Bohr, but XYZ files are in Å. Convert it.")
    shares = table.floats("occupancy", "occupancies")
    stated_shares = [float(share) for share in re.findall(r'\\"[A-Z][a-z]?\\": ([0-9.]+)', comment)]
    if np.abs(np.append(stated_shares, 1 if shares is None else shares) - 1).max() > OCCUPANCY_TOLERANCE:
        raise InputError(f"It is disordered: it has partial occupancy. {DISORDER_ADVICE}")
    fields: dict[str, Any] = {name: table.floats(*columns) for name, columns in _OPTIONAL_COLUMNS.items()}
    if fields["magmoms"] is not None and fields["magmoms"].ndim == 2:
        fields["magmoms"] = collinear_moments(fields["magmoms"])
    fields |= {"fixed": table.fixed(), "fixed_along": header.get("fixed_along", "cartesian").lower()}
    if not any(pbc):
        fields |= charge_and_spin(header)
    structure = Structure(_numbers(table, choices), positions, cell, pbc, **fields)
    unused = table.unused() + [key for key in ("energy", "stress", "virial") if key in header]
    if unused:
        notes.append(f"Left out, as every result is computed afresh: {', '.join(unused)[:200]}.")
    return Imported(structure, notes, warnings)


def write(structure: Structure) -> tuple[str, list[str]]:
    """Return one frame of extended XYZ, and warnings on what other programs would misread in it."""
    columns: dict[str, Any] = {"species:S:1": structure.symbols, "pos:R:3": structure.positions}
    for name, (column, *_) in _OPTIONAL_COLUMNS.items():
        values = getattr(structure, name)
        if values is not None:
            columns[f"{column}:{'I' if name == 'tags' else 'R'}:1"] = values
    if structure.fixed is not None:
        width = 3 if structure.has_partly_fixed_atoms else 1
        columns[f"move_mask:L:{width}"] = np.where(structure.fixed[:, :width], "F", "T")
    header = [f'Lattice="{_joined(structure.cell)}"'] if structure.cell.any() else []
    header += [f"Properties={':'.join(columns)}", f'pbc="{_joined(np.where(structure.pbc, "T", "F"))}"']
    if structure.multiplicity:
        header.append(f"charge={structure.charge} multiplicity={structure.multiplicity}")
    warnings = []
    if structure.fixed_along == "lattice":
        header.append("fixed_along=lattice")
        if not is_axis_aligned(structure.cell):
            warnings.append(
                "Some atoms are fixed along lattice vectors, and other programs will take those for x, y and "
                "z. POSCAR holds such constraints."
            )
    rows = (" ".join(map(_joined, row)) for row in zip(*columns.values(), strict=True))
    return "\n".join([str(len(structure)), " ".join(header), *rows]) + "\n", warnings


def _joined(values: Any) -> str:
    return " ".join(map(str, np.ravel(values).tolist()))


def _is_atom(line: Line) -> bool:
    words = line.words[:4]
    return len(leading_floats(words[1:])) == 3 and bool(label_element(words[0]) or words[0].isdecimal())


def _is_atom_or_header(line: Line) -> bool:
    is_atom = len(leading_floats(line.words[1:4])) == 3
    return is_atom or bool(re.search("(properties|lattice) *=", line.text, re.IGNORECASE))


def _frame_starts(text: str) -> list[int]:
    """Return where in the text each frame's count of atoms is."""
    first = next(content_lines(text))
    if not first.text.isdecimal():
        raise first.error("the number of atoms")
    # A comment may be a bare number too, so it is passed over with its count.
    return [
        count.start() for count in re.finditer(r"^[ \t]*\d+[ \t]*$(\n[ \t]*\d+[ \t]*$)?", text, re.MULTILINE)
    ]


def _frame(lines: Iterator[Line]) -> tuple[str, list[Line], list[list[float]]]:
    """Return the comment, the atoms' rows, and the lattice vectors that some append as VEC1 and so on."""
    first = next(lines)
    count = int(first.text)
    check_atom_count(count)
    rows = list(islice(lines, count + 10))
    vectors = [row.floats(3, "a lattice vector", 1) for row in rows[-3:] if row.text[:3].upper() == "VEC"]
    rows = rows[: len(rows) - len(vectors)]
    comment = ""
    if rows and (not _is_atom(rows[0]) or (rows[0].number == first.number + 1 and len(rows) > count)):
        comment = rows.pop(0).text
    if len(rows) > count:
        raise InputError(f"Line {first.number} announces {count} atoms, but more lines follow.")
    if len(rows) < count:
        advice = " If it is cut off, choose an earlier `frame`." if first.number > 2 else ""
        raise InputError(f"Line {first.number} announces {count} atoms, but only {len(rows)} follow.{advice}")
    return comment, rows, vectors


def _cell(
    header: dict[str, str], comment: str, vectors: list[list[float]]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    cell = np.zeros((3, 3))
    if "lattice" in header:
        values = [to_float(word) for word in re.findall(r"[^][{}\s,]+", header["lattice"])]
        if len(values) != 9 or None in values:
            raise InputError(f"Its Lattice should be nine numbers in quotes, not {shown(header['lattice'])}.")
        cell = np.reshape(np.array(values), (3, 3))
    elif vectors:
        cell[: len(vectors)] = vectors
    if "pbc" in header:
        flags = [to_flag(word) for word in re.findall(r"\w+", header["pbc"])]
        if len(flags) not in (1, 3) or None in flags:
            raise InputError(f'Its pbc should be like "T T F", not {shown(header["pbc"])}.')
        return cell, np.resize(np.array(flags), 3), []
    if cell.any():
        return (
            cell,
            np.asarray(cell.any(axis=1)),
            ["The file gives no pbc, so it is periodic along its lattice vectors."],
        )
    unread = f' Its comment, {shown(comment)}, gives no Lattice="…".' if re.search(r"\d", comment) else ""
    return cell, np.zeros(3, dtype=bool), [f"The file has no cell, so it is not periodic.{unread}"]


class _Table:
    """The atoms' rows, cut into the columns that Properties names."""

    def __init__(self, properties: str | None, rows: list[Line]) -> None:
        parts = (properties or "species:S:1:pos:R:3").lower().split(":")
        if len(parts) % 3 or not all(width.isdecimal() for width in parts[2::3]):
            raise InputError(f"Its Properties, {shown(properties)}, should be triples such as pos:R:3.")
        self.rows = rows
        self._spans: dict[str, tuple[int, int]] = {}
        self._used = {"z", "id"}
        total = 0
        for name, width in zip(parts[::3], map(int, parts[2::3]), strict=True):
            self._spans[name] = (total, width)
            total += width
        for row in rows:
            if len(row.words) < total or (properties and len(row.words) > total and "#" not in row.text):
                raise row.error(f"{total} columns" if properties else "an element and three coordinates")

    def _span(self, *names: str) -> tuple[int, int] | None:
        name = next((name for name in names if name in self._spans), "")
        self._used.add(name)
        return self._spans.get(name)

    def unused(self) -> list[str]:
        return [name for name in self._spans if name not in self._used]

    def words(self, *names: str) -> list[str] | None:
        span = self._span(*names)
        return [row.words[span[0]].strip("\"'") for row in self.rows] if span else None

    def floats(self, *names: str) -> np.ndarray | None:
        span = self._span(*names)
        if span is None:
            return None
        start, width = span
        values = np.array([row.floats(width, f"numbers for {names[0]}", start) for row in self.rows])
        return values[:, 0] if width == 1 else values

    def fixed(self) -> np.ndarray | None:
        span = self._span("move_mask", "selective_dynamics")
        if span is None:
            return None
        start, width = span
        flags = [list(map(to_flag, row.words[start : start + width])) for row in self.rows]
        if width not in (1, 3) or any(None in row for row in flags):
            raise InputError("Its move_mask should be one or three columns of T or F.")
        return np.broadcast_to(~np.array(flags), (len(flags), 3))


def _numbers(table: _Table, choices: Choices) -> np.ndarray:
    labels = table.words("species", "element", "symbols") or table.words("z", "numbers")
    are_types = labels is None
    labels = labels or table.words("type")
    if labels is None:
        raise InputError("Its Properties lack the elements, species:S:1.")
    kinds = sorted(set(labels), key=lambda label: (len(label), label))
    if all(kind.isdecimal() for kind in kinds):
        symbols = choices.elements_for(len(kinds))
        # LAMMPS writes its types 1, 2, … where others write atomic numbers.
        are_types |= [int(kind) for kind in kinds] == list(range(1, len(kinds) + 1))
        if symbols is None and (are_types or not all(1 <= int(kind) <= len(ELEMENTS) for kind in kinds)):
            raise InputError(f"It has atom types, but no element names. {HOW_TO_NAME_ELEMENTS}")
        symbols = symbols or [ELEMENTS[int(kind) - 1] for kind in kinds]
    else:
        symbols = [label_element(kind) or "" for kind in kinds]
        if "" in symbols:
            row = table.rows[labels.index(kinds[symbols.index("")])]
            raise row.error("an element's symbol")
        if choices.elements is not None:
            raise InputError("It names its elements itself, so leave out `elements`.")
    symbol_of = dict(zip(kinds, symbols, strict=True))
    return to_numbers([symbol_of[label] for label in labels])
