"""A potential of any format, and the commands that load it.

Of the user's text only the labels of atoms reach a command, and only those that are plain words.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ase.data import chemical_symbols

from atomatic_wf.calculators.lammps.header import other_part
from atomatic_wf.calculators.lammps.potential_file import PotentialFile
from atomatic_wf.errors import InputError

PLAIN_LABEL = re.compile(r"[A-Za-z][A-Za-z0-9_()+.-]{0,30}")
ELEMENTS = frozenset(chemical_symbols[1:])
_PLAIN_NAMES = ("potential", "library")

Labels = dict[str, list[str]]  # by element: what the file calls it, as Si(B) and Si(C)


@dataclass(frozen=True, kw_only=True)
class Potential:
    """What potentials of all formats share. A subclass adds the checks of its own format."""

    style: str
    files: tuple[PotentialFile, ...]  # the potential's, and a MEAM library's
    header: str
    labels: Labels
    warnings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Return the name of its main file."""
        return self.files[0].name

    @property
    def elements(self) -> tuple[str, ...]:
        """Return the elements that it has parameters for."""
        return tuple(self.labels)

    @property
    def citation(self) -> str | None:
        """Return the source that the header of one of its files cites, if any does."""
        return next((file.citation for file in self.files if file.citation), None)

    def label(self, element: str) -> str:
        """Return what the file calls this element, or raise InputError if that is nothing or unclear."""
        choices = self.labels.get(element)
        if not choices:
            served = ", ".join(self.labels)
            raise InputError(f"{self.name} cannot describe {element}: it serves only {served}.")
        if len(choices) > 1:
            raise InputError(
                f"{self.name} has several sets of parameters for {element}: {', '.join(choices)}. "
                f"Choose one, as in element_order: ['{choices[-1]}']."
            )
        return choices[0]

    def check(self, elements: Sequence[str]) -> None:
        """Raise InputError if LAMMPS could not run these elements together."""
        for element in elements:
            self.label(element)

    def missing_part(self, elements: Sequence[str]) -> str | None:
        """Say why the file, which LAMMPS would run, seems to be only part of the potential for these."""
        return other_part(self.name, self.header, is_mixture=len(elements) > 1)

    def doubts(self) -> list[str]:
        """Return the warnings that go with any result of this potential."""
        return list(self.warnings)

    def order_for_method(self) -> list[str] | None:
        """Return the element_order that a calculation must be given, where the user gave none."""
        return None

    def commands(self, symbols: list[str], folder: Path) -> list[str]:
        """Write its files under plain names, and return the commands that load it for these types of atom."""
        for name, file in zip(_PLAIN_NAMES, self.files, strict=False):
            if not (folder / name).exists():
                (folder / name).write_text(file.text, encoding="utf-8")
        types = [self.label(symbol) for symbol in symbols]
        return [f"pair_style {self.style}", f"pair_coeff * * {self._arguments(types)}"]

    def _arguments(self, types: list[str]) -> str:
        return f"potential {' '.join(types)}"


def element_of_label(label: str) -> str | None:
    """Return Si for Si, SI, Si2 and Si(B)."""
    if not PLAIN_LABEL.fullmatch(label):
        return None
    letters = re.split("[^A-Za-z]", label)[0].capitalize()
    return letters if letters in ELEMENTS else None


def labels_by_element(name: str, elements: dict[str, str | None], chosen: Sequence[str]) -> Labels:
    """Group a file's labels, given with their elements. The user's choice wins, and then the bare symbol."""
    labels: Labels = {}
    for label, element in elements.items():
        if element:
            labels.setdefault(element, []).append(label)
    if not labels:
        raise InputError(f"{name} names no chemical element: its atoms are {', '.join(elements)[:200]}.")
    for label in chosen:
        if not elements.get(label) and label not in labels:
            known = ", ".join(known for known, element in elements.items() if element)
            raise InputError(f"element_order names {label[:40]}, but {name} has only {known}.")
    for element, choices in labels.items():
        picked = [label for label in choices if label in chosen]
        bare = [label for label in choices if label == element]
        labels[element] = picked or bare or choices
    return labels
