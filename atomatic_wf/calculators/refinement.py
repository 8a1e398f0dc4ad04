"""DFT's two knobs of numerical accuracy, `cutoff` and `mesh`: where they stand, and how to turn them."""

from typing import Any

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.dft import Dft, as_dft, is_dft
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.mesh import credible_gap, mesh_for_spacing
from atomatic_wf.calculators.sampling import sampling
from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Structure


def knobs_of(calculator: Calculator | type[Calculator]) -> dict[str, tuple[str, ...]]:
    """Return the knobs of a calculator or of its class, each with its keys in `resolution`."""
    code = calculator if isinstance(calculator, type) else type(calculator)
    return {"cutoff": code.cutoff_names, "mesh": ("kpoints",)} if issubclass(code, Dft) else {}


def resolution(calculator: Calculator, method: Method) -> dict[str, Any]:
    """Return where the knobs stand in one of the calculator's methods."""
    if not is_dft(calculator):
        return {}
    return dict(zip(calculator.cutoff_names, calculator.cutoffs_in(method), strict=True)) | sampling(method)


def refined(calculator: Calculator, structure: Structure, gap: Gap, knob: str) -> Calculator:
    """Return these settings one notch finer in one of their knobs."""
    dft = as_dft(calculator)
    if knob == "cutoff":
        cutoffs = dft.cutoffs(structure)
        raised = round(cutoffs[0] * 1.2)
        return dft.with_cutoffs(tuple(round(raised * cutoff / cutoffs[0]) for cutoff in cutoffs))
    if dft.kpoints:
        raise InputError("converge chooses the mesh itself: give kspacing_per_A in place of kpoints.")
    spacing = finer = dft.spacing(credible_gap(gap, structure))
    while mesh_for_spacing(structure, finer) == mesh_for_spacing(structure, spacing):
        finer = round(finer * 0.8, 4)
    return dft.model_copy(update={"kspacing_per_A": finer})
