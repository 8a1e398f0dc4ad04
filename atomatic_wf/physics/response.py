"""An insulator's Born charges and dielectric tensor, on ever finer meshes until they stand still."""

from dataclasses import dataclass

import numpy as np

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.electrons import FieldResponse, Polarisation
from atomatic_wf.calculators.methods import response_methods
from atomatic_wf.structures.core.reduction import Reduction, reduce_cell
from atomatic_wf.structures.core.symmetry import operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import Calculating, Request, Workload

_AGREEING = 0.02  # of the largest component
_SCF_RUNS_IN_BOTH = 9  # the cost of the first two meshes


@dataclass(frozen=True)
class Response:
    """The response to a field, for the atoms of the material and in its frame."""

    tensors: Polarisation
    charge_sum_e: float  # what was taken off to make the cell neutral
    mesh_change: float | None
    method: Method

    def in_cell(self, reduction: Reduction) -> Polarisation:
        """Return the tensors for the atoms of a reduced cell, in its frame."""
        return _turned(self.tensors, reduction.rotation, reduction.firsts)

    @property
    def warnings(self) -> list[str]:
        """A warning if the mesh was too coarse, or none."""
        if self.mesh_change is None and self.charge_sum_e < 0.05:
            return []
        if self.mesh_change is not None and self.mesh_change <= _AGREEING:
            return []
        sign = (
            f"the last finer mesh changed them by {self.mesh_change:.0%}"
            if self.mesh_change
            else f"the charges sum to {self.charge_sum_e:.2f} e"
        )
        return [f"The dielectric tensor and the Born charges are not converged: {sign}. Give a finer k-mesh."]


def response_workload(primitive: Structure, calculator: Calculator) -> Workload:
    """Guess the cost of the first two meshes, which mostly suffice."""
    return Workload(2, _SCF_RUNS_IN_BOTH * calculator.core_seconds(primitive, len(operations(primitive))))


def field_response(material: Material) -> Calculating[Response]:
    """Compute the response on ever finer meshes, until two agree or none is left."""
    reduction = reduce_cell(material.structure)
    methods = response_methods(material.calculator, reduction.primitive, material.gap)
    requests = [
        Request(f"field response {number}", reduction.primitive, method, FieldResponse())
        for number, method in enumerate(methods, start=1)
    ]
    found: list[Polarisation] = list((yield requests[:2]))
    while len(found) < len(requests) and _change(*found[-2:]) > _AGREEING:
        found += yield [requests[len(found)]]
    return Response(
        _turned(_neutral(found[-1]), reduction.rotation.T, reduction.sites),
        float(np.abs(found[-1].born_charges_e.sum(axis=0)).max()),
        _change(*found[-2:]) if len(found) > 1 else None,
        methods[len(found) - 1],
    )


def _change(coarse: Polarisation, fine: Polarisation) -> float:
    charges = _neutral(coarse).born_charges_e, _neutral(fine).born_charges_e
    pairs = [(coarse.dielectric, fine.dielectric), charges]
    return max(float(np.abs(new - old).max() / max(np.abs(new).max(), 1)) for old, new in pairs)


def _neutral(found: Polarisation) -> Polarisation:
    return Polarisation(found.dielectric, found.born_charges_e - found.born_charges_e.mean(axis=0))


def _turned(found: Polarisation, rotation: np.ndarray, atoms: np.ndarray) -> Polarisation:
    dielectric, charges = (
        np.round(rotation @ tensor @ rotation.T, 5) + 0.0
        for tensor in (found.dielectric, found.born_charges_e[atoms])
    )
    return Polarisation(dielectric, charges)
