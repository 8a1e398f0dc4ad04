"""Settings and corrections under which the energies of different materials may be subtracted."""

from collections.abc import Collection

import numpy as np

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.parts import ShiftsReferences
from atomatic_wf.errors import InputError
from atomatic_wf.prose import listed
from atomatic_wf.structures.core.value import Structure


def for_reference(calculator: Calculator, compound: Structure, reference: Structure) -> Calculator:
    """Return settings for an element whose energy is subtracted from the compound's, or raise InputError."""
    if not is_dft(calculator):
        return calculator
    if calculator.one_cell_settings() or calculator.kpoints:
        name = next(iter(calculator.one_cell_settings()), "kpoints")
        raise InputError(
            f"{name} suits one cell, not all that are compared. "
            "Leave it out; kspacing_per_A sets the mesh of every cell."
        )
    own = calculator.with_cutoffs(calculator.cutoffs(compound)).with_U_on(reference.elements)
    # A molecule keeps its own spin: O2 is a triplet whatever the oxide is.
    return own if reference.pbc.any() else own.with_free_spin()


def alike(calculator: Calculator, structures: list[Structure]) -> list[Calculator]:
    """Return settings for each structure under which their energies compare, or raise InputError.

    All get the highest cutoffs of any. Those that have them keep their settings, and so their results.
    """
    if not is_dft(calculator):
        return [calculator] * len(structures)
    present = np.unique(np.concatenate([structure.numbers for structure in structures]))
    whole = Structure(present, np.zeros((len(present), 3)), np.eye(3))
    calculators: list[Calculator] = []
    for structure in structures:
        raised = for_reference(calculator, whole, structure)
        has_them = structure.pbc.any() and calculator.cutoffs(structure) == calculator.cutoffs(whole)
        calculators.append(calculator.with_U_on(structure.elements) if has_them else raised)
    return calculators


def for_metallic(calculator: Calculator, elements: Collection[str]) -> Calculator:
    """Return settings for a phase in which these elements are no ions, and so take no Hubbard U."""
    if not is_dft(calculator):
        return calculator
    return calculator.with_U_on(calculator.elements_with_U - set(elements))


def reference_doubts(calculator: Calculator) -> list[str]:
    """Return warnings for energies of pure elements that were computed with a compound's settings."""
    if not is_dft(calculator) or not calculator.hubbard_U_eV:
        return []
    return [
        f"The same Hubbard U acts on pure {listed(sorted(calculator.elements_with_U))}, which it describes "
        "poorly, and no fitted correction makes up for that here."
    ]


def reference_shifts(calculator: Calculator, compound: Structure) -> dict[str, float]:
    """Return, by element, the eV to add to its energy per atom to bring it onto this compound's scale."""
    return calculator.reference_shifts(compound) if isinstance(calculator, ShiftsReferences) else {}


def shift_source(calculator: Calculator) -> str | None:
    """Say where the calculator's shifts come from, in words that end the phrase "shifted by …"."""
    return calculator.shift_source if isinstance(calculator, ShiftsReferences) else None
