"""The element behind a pw.x species. pw.x takes it from the pseudopotential, whatever the label."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from ase.data import atomic_masses, atomic_numbers

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.structures.io.formats.common import label_element, shown


class Species(NamedTuple):
    """What a label of ATOMIC_SPECIES stands for."""

    element: str
    mass: float  # 0 where it is left to the pseudopotential


def element_of_label(label: str) -> str | None:
    """Return the element that a label such as Fe, Fe1, Fe_up or FeU starts with."""
    return (
        label_element(label) or label_element(label[:2]) or (label_element(label[0]) if label[1:2] else None)
    )


def find_species(label: str, mass: float, file: str) -> Species:
    """Tell the element by its pseudopotential's name. If the label differs, the mass decides."""
    named = re.match(r"[A-Za-z]{1,2}(?![A-Za-z])", PurePosixPath(file).name)
    by_label, by_file = element_of_label(label), label_element(named[0]) if named else None
    readings = list(dict.fromkeys(filter(None, [by_file, by_label, label_element(label[:1])])))
    fitting = [e for e in readings if abs(mass / atomic_masses[atomic_numbers[e]] - 1) < 0.1]
    if by_file and (by_file in (by_label, *fitting) or not fitting):
        return Species(by_file, mass)
    if by_file:
        raise InputError(
            f"Its species {shown(label)} has the mass of {fitting[0]}, but the pseudopotential "
            f"{shown(file)}. Mend one."
        )
    if not readings:
        raise InputError(
            f"Neither the label nor the pseudopotential of its species {shown(label)} names an element."
        )
    return Species((fitting or readings)[0], mass)


def with_masses(structure: Structure, masses: list[float]) -> Structure:
    """Return the structure with these masses. An SCF needs none, so one of 1 or less only fills the place."""
    usual = structure.atomic_masses
    given = np.where(np.array(masses) > 1, masses, usual)
    return structure if np.allclose(given, usual, rtol=0.01) else structure.replace(masses=given)
