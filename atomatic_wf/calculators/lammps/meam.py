"""A MEAM potential: a parameter file with its library, or a library alone for pure elements."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from typing_extensions import override

from atomatic_wf.calculators.lammps.former_methods import implied_order
from atomatic_wf.calculators.lammps.meam_clues import is_library_of_lammps
from atomatic_wf.calculators.lammps.meam_files import Library, Parameters, read_library, read_parameters
from atomatic_wf.calculators.lammps.meam_order import establish_order
from atomatic_wf.calculators.lammps.potential import Labels, Potential, labels_by_element
from atomatic_wf.calculators.lammps.potential_file import PotentialFile
from atomatic_wf.errors import InputError

# The forms of the density in second-neighbour MEAM, whose screening is always in a parameter file.
_IBAR_WITH_PARAMETERS = (3, -5)


@dataclass(frozen=True, kw_only=True)
class MeamPotential(Potential):
    """A MEAM parameter file, with the library entries that its numbers stand for."""

    parameters: Parameters
    library: Library
    order: list[str]  # the names of the entries that the parameter file numbers 1, 2, …
    implied_order: list[str]  # what a stored method without an element_order stands for

    @override
    def missing_part(self, elements: Sequence[str]) -> str | None:
        for first, second in combinations(elements, 2):
            if not self.parameters.has_pair(self._index(first), self._index(second)):
                return f"it says nothing of the pair {first}–{second}, for which LAMMPS would take defaults"
        return super().missing_part(elements)

    @override
    def order_for_method(self) -> list[str] | None:
        return None if self.implied_order[: len(self.order)] == self.order else self.order

    def _index(self, element: str) -> int:
        return self.order.index(self.label(element)) + 1

    def _arguments(self, types: list[str]) -> str:
        return f"library {' '.join(self.order)} potential {' '.join(types)}"


@dataclass(frozen=True, kw_only=True)
class MeamLibraryAlone(Potential):
    """A MEAM library with no parameter file, which describes only pure elements."""

    library: Library

    @override
    def check(self, elements: Sequence[str]) -> None:
        if len(elements) > 1:
            raise InputError("A MEAM library alone describes pure elements. Give the alloy's parameter file.")
        super().check(elements)

    @override
    def missing_part(self, elements: Sequence[str]) -> str | None:
        for element in elements:
            if self.library[self.label(element)].ibar in _IBAR_WITH_PARAMETERS:
                return (
                    f"it is a MEAM library, and its {self.label(element)} is of a kind that comes with a "
                    "parameter file. Give that file as the potential"
                )
        return super().missing_part(elements)

    @override
    def doubts(self) -> list[str]:
        if is_library_of_lammps(self.library):
            return []
        return [
            f"{self.name} is a MEAM library, and runs with LAMMPS's default screening and cutoff. If a "
            "parameter file came with it, the result is wrong: give that file as the potential."
        ]

    def _arguments(self, types: list[str]) -> str:
        return f"potential {types[0]} NULL {' '.join(types)}"


def read_meam(file: PotentialFile, library_file: PotentialFile, given: Sequence[str]) -> MeamPotential:
    """Read both files, and settle the order of the entries. `given` is the user's element_order."""
    parameters, library = read_parameters(file), read_library(library_file)
    entries, warnings = establish_order(parameters, library, given)
    labels: Labels = {}
    for entry in entries:
        labels.setdefault(str(entry.element), []).append(entry.name)
    return MeamPotential(
        style="meam",
        files=(file, library_file),
        header=file.comments,
        labels=labels,
        warnings=tuple(warnings),
        parameters=parameters,
        library=library,
        order=[entry.name for entry in entries],
        implied_order=implied_order(file.name, library_file),
    )


def read_library_alone(file: PotentialFile, chosen: Sequence[str]) -> MeamLibraryAlone:
    """Read a library as a potential. `chosen` picks among several entries of one element."""
    library = read_library(file)
    labels = labels_by_element(file.name, {name: entry.element for name, entry in library.items()}, chosen)
    return MeamLibraryAlone(style="meam", files=(file,), header=file.comments, labels=labels, library=library)
