"""CIF text as blocks of columns, parsed by gemmi after mending the slips that common writers make."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gemmi

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_ATOMS
from atomatic_wf.structures.io.formats.common import Line, content_lines, shown, to_float

_WANTED = re.compile(
    r"(?<!\S)_(atom_site[_.](?!aniso)|atom_type[_.]symbol|cell[_.](length|angle|volume|formula)"
    r"|chemical_formula[_.]sum|space_group|symmetry[_.])",
    re.IGNORECASE,
)
_MAX_VALUES = 30 * MAX_ATOMS
LENGTH_TAGS = [f"_cell_length_{axis}" for axis in "abc"]
ANGLE_TAGS = [f"_cell_angle_{angle}" for angle in ("alpha", "beta", "gamma")]
DOT = "."  # "does not apply", which some writers put for a coordinate of zero


@dataclass(frozen=True)
class Block:
    """Tags are in lower case, with `_` for `.`. A single value is a column of one, and unknown is ""."""

    name: str
    columns: dict[str, list[str]]

    def column(self, *tags: str) -> list[str] | None:
        """Return the values of the first of these tags that has any."""
        return next((self.columns[tag] for tag in tags if any(self.columns.get(tag, ()))), None)

    def text(self, *tags: str) -> str:
        """Return the first value of the first of these tags that has any, or an empty text."""
        return (self.column(*tags) or [""])[0]

    def number(self, tag: str) -> float | None:
        """Return a tag's value as a number, or None if it is missing or unknown."""
        return number(self.text(tag), tag) if self.text(tag) else None


def number(value: str, what: str) -> float:
    """Read a CIF number, without the uncertainty of 3.615(2). A fraction such as 1/3 will do as well."""
    top, slash, bottom = re.sub(r"\(\d*\)?$", "", value).partition("/")
    numerator, denominator = to_float(top), to_float(bottom) if slash else 1
    if numerator is None or not denominator:
        raise InputError(f"{what} should be a number, but is {shown(value) if value else 'unknown'}.")
    return numerator / denominator


def parse(text: str) -> list[Block]:
    """Return the file's blocks, with only the items that describe a structure."""
    pieces, last_number, values = [], 1, 0
    for line in _wanted_lines(text):
        # Lines keep their numbers, so that the parser's messages point at the file.
        pieces.append("\n" * (line.number - last_number) + re.sub(r"[^\t -~]", "?", line.text))
        last_number = line.number
        values += len(line.words)
        if values > _MAX_VALUES:
            raise InputError(f"It holds far more values than the limit of {MAX_ATOMS:,} atoms needs.")
    try:
        document = gemmi.cif.read_string("".join(pieces) + "\n", check_level=0)
    except (ValueError, RuntimeError) as error:
        place = re.sub(r"^\w+:(\d+)\S*", r"line \1:", str(error))
        raise InputError(
            f"It is not valid CIF ({place[:150]}). Is it cut off, or a quote left open?"
        ) from None
    return [Block(block.name.strip(), _columns(block)) for block in document]


def _columns(block: gemmi.cif.Block) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for item in block:
        pair: Any = item.pair
        if item.loop and item.loop.length() > MAX_ATOMS:
            raise InputError(f"It lists {item.loop.length():,} sites; the limit is {MAX_ATOMS:,} atoms.")
        if item.loop:
            tags, values = item.loop.tags, item.loop.values
        elif pair:
            tags, values = pair[:1], pair[1:]
        else:
            continue
        names = [tag.lower().replace(".", "_") for tag in tags]
        for index, name in enumerate(names):
            kept = (DOT,) if name.startswith("_atom_site_fract") else ()
            column = [v if v in kept else gemmi.cif.as_string(v).strip() for v in values[index :: len(names)]]
            is_vital = name.startswith(("_cell_length", "_cell_angle", "_atom_site_fract"))
            if is_vital and columns.get(name, column) != column:
                raise InputError(f"It gives {name} twice, with different values. Is a data_ line missing?")
            columns[name] = column if any(column) else columns.get(name, column)
    return columns


def _wanted_lines(text: str) -> Iterator[Line]:
    """Yield only the items that describe the structure, so that a slip in the references does no harm."""
    loop_header: list[Line] = []
    keep = False
    for line in _with_data_line(text):
        lower = line.text.lower()
        words = lower.partition("#")[0].split()
        passed: list[Line] = []
        if lower.startswith("data_"):
            loop_header, keep = [], False
            passed = [_block_heading(line)]
        elif lower.startswith("loop_") and _are_tags(words[1:]):
            loop_header, keep = [line], False
        elif lower.startswith("loop_"):  # with its values on the same line
            loop_header, keep = [], bool(_WANTED.search(lower))
            passed = [line] if keep else []
        elif loop_header and _are_tags(words):
            loop_header.append(line)
        else:
            if lower[0] == "_":  # GULP leaves a loop empty before such an item
                loop_header, keep = [], bool(_WANTED.search(lower))
            elif loop_header:
                keep = any(_WANTED.search(tag.text) for tag in loop_header)
            passed = [*loop_header, Line(line.number, _quoted(line.text))] if keep else []
            loop_header = []
        yield from passed


def _with_data_line(text: str) -> Iterator[Line]:
    if not re.search(r"^[ \t]*data_", text, re.IGNORECASE | re.MULTILINE):
        yield Line(1, "data_unnamed")
    yield from _without_text_fields(text)


def _block_heading(line: Line) -> Line:
    name = "_".join(line.text[5:].split("#")[0].split()) or "unnamed"
    return Line(line.number, f"data_{name} ")  # the blank parts it from an item on the same line


def _are_tags(words: list[str]) -> bool:
    return all(word[0] == "_" for word in words)


def _without_text_fields(text: str) -> Iterator[Line]:
    """Yield the lines without comments, with each field between two semicolons as one quoted value."""
    field: list[Line] = []
    for line in content_lines(text):
        if line.text[0] == ";" and field:
            value = " ".join(part.text for part in field)[1:200].replace('"', "").strip()
            yield Line(field[0].number, f'"{value}"')
            field = []
            if line.text[1:].strip():
                yield Line(line.number, line.text[1:].strip())
        elif line.text[0] == ";" or field:
            field = [*field[:3], line]  # no field that we use is longer
        elif line.text[0] != "#":
            yield line
    if field:
        raise InputError(f"The text that starts with ; on line {field[0].number} never ends. Is it cut off?")


def _quoted(line: str) -> str:
    """Put quotes round a value with blanks in it, such as F m -3 m or x, y, z."""
    if line.startswith("_"):
        tag, *rest = line.split(None, 1)
        value = re.split(r"\s#", rest[0])[0].strip() if rest else ""
        if (
            not value
            or value[0] in "#_'\""
            or value in ("?", ".")
            or re.search(r"\s_[a-z]+[_.]", value, re.I)
        ):
            return line
        return f"{tag} '{value}'"
    if line.count(",") >= 2 and re.fullmatch(r"[-+xyzXYZ0-9/., \t]+", line):
        return re.sub(r" ?([-+,]) ?", r"\1", re.sub(r"^(\d+) ", "\\1\t", " ".join(line.split())))
    return line
