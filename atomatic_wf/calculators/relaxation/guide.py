"""A potential that shows a costly relaxation the way and the curvature. It decides no number."""

from typing import TYPE_CHECKING

import numpy as np

from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.calculators.relaxation.coordinates import gradient, longest_shift, moved, projected
from atomatic_wf.calculators.relaxation.curvature import Curvature, Secant
from atomatic_wf.calculators.relaxation.early_steps import SinglePoint
from atomatic_wf.calculators.relaxation.springs import spring_hessian
from atomatic_wf.structures.core.value import Structure

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_DISAGREEMENT = 0.6  # of the true forces
_REACH_A = 0.4  # so that it cannot lead an atom into another valley
_STRIDE_A, _MOST_STRIDES = 0.15, 20
_PROBE_A, _MOST_PROBES = 0.02, 200
_SHARE_OF_SPRINGS = 0.05  # keeps the steps finite where the potential is flat


def guided_step(guide: SinglePoint, here: Outcome, basis: "csr_array") -> np.ndarray | None:
    """Return the way to the guide's minimum, once its forces are shifted to be the true ones here.

    It is None if the guide gets these forces wrong, as it may for a charged or magnetic structure.
    """
    slope = projected(gradient(here), basis)
    offset = slope - _slope(guide, here.structure, basis)
    if np.linalg.norm(offset) > _MOST_DISAGREEMENT * np.linalg.norm(slope):
        return None
    springs, enough = spring_hessian(here.structure), 0.03 * np.linalg.norm(slope)
    way, secants = np.zeros_like(slope), list[Secant]()
    for _ in range(_MOST_STRIDES):
        stride = Curvature(springs, secants).newton_step(slope, basis)
        stride *= min(1, _STRIDE_A / longest_shift(stride))
        if longest_shift(way + stride) > _REACH_A:
            break
        way += stride
        before, slope = slope, _slope(guide, moved(here.structure, way), basis) + offset
        secants.insert(0, Secant(stride, slope - before))
        if np.linalg.norm(slope) < enough:
            break
    return way


def guided_hessian(guide: SinglePoint, structure: Structure, basis: "csr_array") -> "csr_array":
    """Return the guide's curvature within the basis, made positive. Many coordinates get only springs."""
    from scipy.sparse import csr_array

    springs = spring_hessian(structure)
    if basis.shape[1] > _MOST_PROBES:
        return springs
    columns, at_rest = basis.toarray(), _slope(guide, structure, basis)
    changes = [_slope(guide, moved(structure, _PROBE_A * column), basis) - at_rest for column in columns.T]
    within = np.array(changes) @ columns / _PROBE_A
    stiffnesses, modes = np.linalg.eigh((within + within.T) / 2)
    modes = columns @ modes
    return csr_array((modes * np.abs(stiffnesses)) @ modes.T) + _SHARE_OF_SPRINGS * springs


def _slope(guide: SinglePoint, structure: Structure, basis: "csr_array") -> np.ndarray:
    return projected(gradient(guide(structure)), basis)
