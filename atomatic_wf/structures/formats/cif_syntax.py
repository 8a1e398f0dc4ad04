"""CIF text as blocks of columns, parsed by gemmi after mending the slips that common writers make."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import gemmi

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_ATOMS
from atomatic_wf.structures.formats.common import shown, split_lines, to_float

_WANTED = ("_atom_site_", "_atom_type_symbol", "_cell_", "_chemical_formula_", "_space_group", "_symmetry_")
_MAX_WORDS = 10_000_000  # the parser keeps each as a string


@dataclass(frozen=True)
class Block:
    """Tags are in lower case, with `_` for `.`. A single value is a column of one, and unknown is ""."""

    name: str
    columns: dict[str, list[str]]

    def column(self, *tags: str) -> list[str] | None:
        return next((self.columns[tag] for tag in tags if any(self.columns.get(tag, ()))), None)

    def text(self, *tags: str) -> str:
        return (self.column(*tags) or [""])[0]

    def number(self, tag: str) -> float | None:
        return number(self.text(tag), tag) if self.text(tag) else None


def number(value: str, what: str) -> float:
    """A CIF number, without the uncertainty of 3.615(2). A fraction such as 1/3 will do as well."""
    top, slash, bottom = re.sub(r"\(\d*\)?$", "", value).partition("/")
    numerator, denominator = to_float(top), to_float(bottom) if slash else 1
    if numerator is None or not denominator:
        raise InputError(f"{what} should be a number, but is {shown(value) if value else 'unknown'}.")
    return numerator / denominator


def parse(text: str) -> list[Block]:
    mended = "\n".join(_mend(split_lines(text))) + "\n"
    try:
        document = gemmi.cif.read_string(mended, check_level=0)
    except (ValueError, RuntimeError) as error:
        place = re.sub(r"^\w+:(\d+)\S*", r"line \1:", str(error))
        raise InputError(
            f"It is not valid CIF ({place[:150]}). Is it cut off, or a quote left open?"
        ) from None
    return [Block(block.name.strip(), _columns(block)) for block in document]


def _columns(block: gemmi.cif.Block) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for item in block:
        tags = [item.pair[0]] if item.pair else item.loop.tags if item.loop else []
        names = [tag.lower().replace(".", "_") for tag in tags]
        if not any(name.startswith(_WANTED) for name in names):
            continue
        if item.loop and item.loop.length() > MAX_ATOMS:
            raise InputError(f"It lists {item.loop.length():,} sites; the limit is {MAX_ATOMS:,} atoms.")
        values = [item.pair[1]] if item.pair else item.loop.values
        for index, name in enumerate(names):
            column = [gemmi.cif.as_string(value).strip() for value in values[index :: len(names)]]
            is_vital = name.startswith(("_cell_length", "_cell_angle", "_atom_site_fract"))
            if is_vital and columns.get(name, column) != column:
                raise InputError(f"It gives {name} twice, with different values. Is a data_ line missing?")
            columns[name] = column if any(column) else columns.get(name, column)
    return columns


def _mend(lines: list[str]) -> Iterator[str]:
    """One line out for each line in, so that messages can point at them."""
    in_text = False
    in_block = False
    has_header = any(line.lstrip()[:5].lower() == "data_" for line in lines)
    words = 0
    for raw in lines:
        line = re.sub(r"[^\t -~]", "?", raw).strip()
        if raw.startswith(";") or line == ";":
            in_text = not in_text
        elif in_text:
            line = " " + line
        elif line[:5].lower() == "data_":
            in_block = True
            line = "data_" + ("_".join(line[5:].split("#")[0].split()) or "unnamed")
        elif not in_block and not has_header and line.lower().startswith(("_", "loop_")):
            in_block = True
            line = f"data_unnamed {_quoted(line)}"
        elif not in_block:
            line = ""  # a title or a copyright notice without its #
        else:
            words += line.count(" ") - line.count("  ") + line.count("\t") + 1
            line = _quoted(line)
        if words > _MAX_WORDS:
            raise InputError("It holds far more values than a structure within the limit on atoms needs.")
        yield line


def _quoted(line: str) -> str:
    """Put quotes round a value with blanks in it, such as F m -3 m or x, y, z."""
    if line.startswith("_"):
        tag, *rest = line.split(None, 1)
        value = rest[0] if rest else ""
        if not value or value[0] in "#_" or re.search(r"\s_[a-z]+[_.]", value):
            return line
        if value[0] in "'\"":
            # What is of no use to us must not spoil the file: O'Neill's titles, or a quote left open.
            return line if tag.lower().replace(".", "_").startswith(_WANTED) else f"{tag} ?"
        value = re.split(r"\s#", value)[0].replace('"', "").strip()
        return f'{tag} "{value}"' if value not in ("?", ".") else line
    if line.count(",") >= 2 and re.fullmatch(r"[-+xyzXYZ0-9/., \t]+", line):
        return re.sub(r" ?([-+,]) ?", r"\1", re.sub(r"^(\d+) ", "\\1\t", " ".join(line.split())))
    return line
