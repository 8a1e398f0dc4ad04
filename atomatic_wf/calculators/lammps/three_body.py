"""Tersoff and Stillinger-Weber files, which have one entry for each triple of elements."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from typing_extensions import override

from atomatic_wf.calculators.lammps.potential import Potential, element_of_label, labels_by_element
from atomatic_wf.calculators.lammps.potential_file import PotentialFile, is_number
from atomatic_wf.errors import InputError

Entries = dict[tuple[str, ...], list[float]]  # by the three labels

# By style: how many numbers an entry has, and which of them scales the repulsion of a pair.
_N_NUMBERS = {"sw": 11, "tersoff": 14, "tersoff/mod": 17, "tersoff/mod/c": 18, "tersoff/zbl": 18}
_REPULSION = {"sw": 6, "tersoff": 13, "tersoff/mod": 10, "tersoff/mod/c": 10, "tersoff/zbl": 13}
_HEAVIEST_NUCLEUS = 118


@dataclass(frozen=True, kw_only=True)
class ThreeBodyPotential(Potential):
    """A Tersoff or Stillinger–Weber potential, with the numbers of each triple."""

    entries: Entries

    @override
    def check(self, elements: Sequence[str]) -> None:
        for triple in self._triples(elements):
            if triple not in self.entries:
                raise InputError(
                    f"{self.name} has no entry for {' '.join(triple)}, so it cannot describe "
                    f"{' with '.join(elements)}. Use another potential."
                )

    @override
    def missing_part(self, elements: Sequence[str]) -> str | None:
        reason = super().missing_part(elements)
        repulsions = [self.entries[triple][_REPULSION[self.style]] for triple in self._triples(elements)]
        if repulsions and not reason and not any(repulsions):
            return "its two-body terms are zero, so another pair style must supply them"
        return reason

    def _triples(self, elements: Sequence[str]) -> list[tuple[str, ...]]:
        return list(product([self.label(element) for element in elements], repeat=3))


def is_three_body(file: PotentialFile) -> bool:
    """Tell whether it starts with three labels and a number."""
    words = []
    for line in file.lines[:4]:
        words += line.words
    return [is_number(word) for word in words[:4]] == [False, False, False, True]


def read_three_body(file: PotentialFile, chosen: Sequence[str]) -> ThreeBodyPotential:
    """Read the entries, and tell the style by their numbers. `chosen` picks among an element's labels."""
    entries = _read_entries(file)
    styles = []
    for style in _N_NUMBERS:
        if all(_fits(style, numbers) for numbers in entries.values()):
            styles.append(style)
    if not styles:
        counts = " or ".join(map(str, sorted({len(numbers) for numbers in entries.values()})))
        raise InputError(
            f"The entries of {file.name} have {counts} numbers, which are not those of a "
            "Stillinger–Weber file (11) or a Tersoff file (14, 17 or 18, starting with 1 or 3). It is cut "
            "short, or of a kind that is not supported, such as Vashishta or EDIP."
        )
    elements = {triple[0]: element_of_label(triple[0]) for triple in entries}
    return ThreeBodyPotential(
        style=styles[0] if len(styles) == 1 else _style_by_name(file.name),
        files=(file,),
        header=file.comments,
        labels=labels_by_element(file.name, elements, chosen),
        entries=entries,
    )


def _read_entries(file: PotentialFile) -> Entries:
    entries: Entries = {}
    labels: list[str] = []
    numbers: list[float] = []
    for line in file.lines:
        for position, word in enumerate(line.words):
            if is_number(word) and len(labels) == 3:
                numbers.append(float(word))
                entries[tuple(labels)] = numbers
            elif numbers and position == 0 and word[0].isalpha():
                labels, numbers = [word], []
            elif len(labels) < 3 and not is_number(word):
                labels.append(word)
            else:
                raise InputError(
                    f"Line {line.number} of {file.name} has '{word[:40]}' out of place. An entry of a "
                    "Tersoff or Stillinger–Weber file is three elements and then numbers; other kinds are "
                    "not supported."
                )
    return entries


def _fits(style: str, numbers: list[float]) -> bool:
    """Other styles have as many numbers, but not a whole exponent first and a cutoff in the same place."""
    if len(numbers) != _N_NUMBERS[style]:
        return False
    if style == "sw":
        return True
    cutoff, half_width = numbers[7:9] if style.startswith("tersoff/mod") else numbers[10:12]
    if numbers[0] not in (1, 3) or not 0 <= half_width <= cutoff:
        return False
    if style == "tersoff/zbl":
        return all(1 <= charge <= _HEAVIEST_NUCLEUS for charge in numbers[14:16])
    return True


def _style_by_name(name: str) -> str:
    """Tell the style by the file's name, for the rare numbers that suit both styles with 18 of them."""
    for ending, style in (".zbl", "tersoff/zbl"), (".modc", "tersoff/mod/c"):
        if name.lower().endswith(ending):
            return style
    raise InputError(
        f"The numbers of {name} suit both tersoff/zbl and tersoff/mod/c. Let its name end in .zbl or .modc."
    )
