"""The task `charges`: Bader's charges, and the density behind them."""

from collections.abc import Iterable
from typing import Annotated, Any, TypedDict

import numpy as np
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.electrons import AtomicCharges, BaderAnalysis
from atomatic_wf.calculators.goals import Goal
from atomatic_wf.physics.survey import gap_of, survey
from atomatic_wf.prose import Citation
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.symmetry import operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import MethodUsed
from atomatic_wf.workflow.task import ANY_SHAPE, Calculating, Request, Values, Workload, calculate
from atomatic_wf.workflow.task_parts import HasDensity
from atomatic_wf.workflow.uncertainty.part import FOR_EVIDENCE, Aim, HasUncertainty
from atomatic_wf.workflow.uncertainty.values import Numbers

_LABEL = "density of all electrons"
_MOST_ATOMS_SHOWN = 8
_WEIGHTS = Citation("M. Yu and D. R. Trinkle, J. Chem. Phys. 134, 064111 (2011)", "10.1063/1.3553716")


class BaderOutput(TypedDict):
    """What `charges` gives."""

    charges_e: Annotated[np.ndarray, "The nucleus less the electrons around it, in your order"]
    mean_charge_e: Annotated[dict[str, float], "Element → the mean over its atoms"]
    atomic_volumes_A3: Annotated[np.ndarray, "In your order; at a surface they reach far into the vacuum"]
    method: MethodUsed


class Charges(HasDensity, HasUncertainty):
    """Bader charges of the atoms, and the electron density, by DFT.

    GPAW gives the density of all electrons, and the program `bader` divides it along its surfaces of zero
    flux. It takes crystals, layers and molecules. `atomatic export JOB -o density.cube` writes the density
    of the primitive cell.

    ## Checks

    The error bar is the change from a grid that is half as fine. Charges that do not add up to the cell's,
    within 0.01 e for each atom, are a warning.
    """

    Output = BaderOutput
    title = "Bader charges"
    headline = ("mean_charge_e",)
    dimensions = ANY_SHAPE
    goals = (Goal, BaderAnalysis)
    trusts_emt = False
    default_calculator = "gpaw"
    aims = {r"charges_e|mean_charge_e": Aim()}
    varied_knobs = ()
    phrases = {r"(?:bader|atomic|partial) (?:charges?|analysis)|(?:charge|electron) density": None}

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = reduce_cell(structure).primitive
        return Workload(2, 3 * calculator.core_seconds(primitive, len(operations(primitive))))

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        reduction = reduce_cell(material.structure)
        primitive, sites = reduction.primitive, reduction.sites
        if material.context.survey is None:
            found = yield from survey(material.calculator, primitive)
            material = material.knowing(survey=gap_of(found).to_dict())
        method = material.method(primitive)
        divided = yield from calculate(Request(_LABEL, primitive, method, BaderAnalysis()))
        left = primitive.numbers.sum() - divided.electrons.sum() - primitive.charge
        if abs(left) > 0.01 * len(primitive):
            material = material.warned(
                f"The charges add up wrongly, by {left:.2f} e. Give a higher cutoff_eV."
            )
        return material, {
            **_charges(material.structure, divided.electrons[sites]),
            "atomic_volumes_A3": divided.volumes_A3[sites],
            "method": method,
            FOR_EVIDENCE: _charges(material.structure, divided.rough_electrons[sites]),
        }

    @override
    def scatter(self, material: Material, output: Values) -> Numbers:
        rough = self.numbers({**output, **output[FOR_EVIDENCE]})
        return {place: abs(value - rough[place]) for place, value in self.numbers(output).items()}

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        differ = len(np.unique(np.round(output["charges_e"], 2))) > len(output["mean_charge_e"])
        is_shown = differ and len(output["charges_e"]) <= _MOST_ATOMS_SHOWN
        return super().summary(output) | ({"charges_e": output["charges_e"]} if is_shown else {})

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        return f"Bader's charges are from the density of all electrons, by the method of weights {_WEIGHTS}."

    @classmethod
    @override
    def density(cls, calculations: Iterable[tuple[str, Values]]) -> tuple[Structure, np.ndarray]:
        found = AtomicCharges.from_dict(dict(calculations)[_LABEL])
        return found.cell, found.density_per_A3


def _charges(structure: Structure, electrons: np.ndarray) -> dict[str, Any]:
    charges, symbols = structure.numbers - electrons, np.array(structure.symbols)
    means = {element: float(charges[symbols == element].mean()) for element in structure.elements}
    return {"charges_e": charges, "mean_charge_e": means}
