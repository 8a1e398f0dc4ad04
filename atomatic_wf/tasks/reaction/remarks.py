"""The warnings and the note of a reaction."""

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.references import reference_doubts
from atomatic_wf.prose import listed
from atomatic_wf.structures.core.shapes import true_formula
from atomatic_wf.tasks.reaction.energies import Cell
from atomatic_wf.tasks.reaction.output import ReactionOutput

MANY_ATOMS = 12  # for each unit of the result; the error of a mesh is then multiplied by that many


def doubts_of_cells(cells: list[Cell], inherited: set[str], calculator: Calculator) -> list[str]:
    """Return what was found wrong with each cell here, and any doubt about comparing them."""
    warnings = []
    for cell in cells:
        warnings += [f"{cell.name}: {text}" for text in cell.material.warnings if text not in inherited]
        if len(cell.structure.elements) == 1:
            warnings += reference_doubts(cell.material.calculator)
    formulas = [true_formula(cell.structure) for cell in cells]
    doubt = calculator.calibration.doubt_between(formulas) if len(set(formulas)) > 1 else None
    return [*warnings, doubt] if doubt else warnings


def doubts_of_meshes(cells: list[Cell], amounts: list[float], calculator: Calculator) -> list[str]:
    """Warn of large cells whose k-meshes differ, since a small error per atom adds up in them."""
    n_atoms = [abs(amount) * len(cell.structure) for cell, amount in zip(cells, amounts, strict=True)]
    large = []
    for cell, count in zip(cells, n_atoms, strict=True):
        if count >= MANY_ATOMS and cell.structure.pbc.any():
            large.append(cell)
    if not _have_unlike_meshes(large, calculator):
        return []
    return [
        f"{listed(cell.name for cell in large)} have unlike k-meshes, whose errors do not cancel: 1 meV/atom "
        f"makes {max(n_atoms) / 1000:.2g} eV here. Give them cells of one shape, or a finer mesh."
    ]


def note_on(
    cells: list[Cell], n_given: int, output: ReactionOutput, calculator: Calculator, shifted_eV: float
) -> list[str]:
    """Return one note on all that the reaction did unasked, or none. The given cells come first."""
    said = []
    relaxed = [cell.name for cell in cells[:n_given] if cell.was_relaxed_here]
    if relaxed:
        said.append(f"Relaxed first, as nothing had computed them: {listed(relaxed)}.")
    again = [cell.name for cell in cells[:n_given] if cell.was_relaxed_again]
    if again:
        said.append(f"Relaxed again, with the settings that all must share: {listed(again)}.")
    if output["references"]:
        added = listed(f"{element} ({phase})" for element, phase in output["references"].items())
        said.append(f"Added for the balance: {added}.")
    if abs(shifted_eV) > 1e-4:
        amounts = listed(f"{element} by {shift:+.3g} eV" for element, shift in output["shifts_eV"].items())
        said.append(f"Corrections shift {amounts}, which changes the result by {shifted_eV:+.3g} eV.")
    if _have_unlike_meshes([cell for cell in cells if cell.structure.pbc.any()], calculator):
        said.append("Each phase has a k-mesh of its own.")
    return [" ".join(said)] if said else []


def _have_unlike_meshes(cells: list[Cell], calculator: Calculator) -> bool:
    return is_dft(calculator) and len({tuple(cell.mesh) for cell in cells}) > 1
