"""The work functions of a slab's two faces, from the potential in its vacuum."""

from dataclasses import dataclass

import numpy as np

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.electrostatics import Electrostatics, PotentialFound
from atomatic_wf.calculators.methods import dipole_corrected
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import Calculating, Request, calculate
from atomatic_wf.workflow.uncertainty.part import Aim

WORK_FUNCTION_AIM = Aim(0.025)
METHODS_TEXT = "Work functions are from the mean electrostatic potential in the vacuum."
_FLAT_EV = 0.03  # over the ångström around the place where it is read
_CLEAR_OF_THE_STEP_A = 1.5  # that the dipole correction puts in the middle of the vacuum
_MORE_VACUUM_A = 6.0
_LEAST_GAP_EV = 0.3  # a metal's mesh may show a smaller one


@dataclass(frozen=True)
class WorkFunctions:
    """What it takes to bring an electron out through the lower and the upper face."""

    eV: tuple[float, float]
    is_flat: bool
    has_gap: bool  # it is then counted from the highest filled state
    method: Method

    def remarked_on(self, material: Material, name: str) -> Material:
        """Return the material with what must be said of them."""
        if not self.is_flat:
            material = material.warned(
                f"The potential beyond {name} is not flat, even with more vacuum, so its work function is "
                "unsure."
            )
        if self.has_gap:
            material = material.noted(
                "With a gap, the work function counts from the highest filled state. That is the ionisation "
                "energy, which PBE gives too small."
            )
        return material


def work_functions(
    label: str, slab: Structure, method: Method, calculator: Calculator, has_like_faces: bool
) -> Calculating[WorkFunctions]:
    """Find those of a slab in the xy plane. If its potential is not flat, it gets more vacuum once."""
    method = method if has_like_faces else dipole_corrected(calculator, method)
    for added_A, name in (0.0, label), (_MORE_VACUUM_A, f"{label} with more vacuum"):
        potential = yield from calculate(Request(name, _centred(slab, added_A), method, Electrostatics()))
        found = _read_off(potential, method, has_like_faces)
        if found.is_flat:
            break
    return found


def _centred(slab: Structure, added_A: float) -> Structure:
    """Return the slab in the middle of a cell that is higher by so much."""
    cell, heights = slab.cell + np.diag([0, 0, added_A]), slab.positions[:, 2]
    shift = [0, 0, (cell[2, 2] - heights.min() - heights.max()) / 2]
    return slab.replace(cell=cell, positions=slab.positions + shift)


def _read_off(found: PotentialFound, method: Method, has_like_faces: bool) -> WorkFunctions:
    """Read the vacuum level in the middle of the vacuum, or with unlike faces on each side of it."""
    height, profile = found.structure.cell[2, 2], found.profile_eV
    grid = height * np.arange(len(profile)) / len(profile)
    away = 0 if has_like_faces else _CLEAR_OF_THE_STEP_A
    around = [
        np.interp(place + np.array([-0.5, 0, 0.5]), grid, profile, period=height) for place in (away, -away)
    ]
    top, bottom = found.highest_filled_eV, found.lowest_empty_eV
    has_gap = top is not None and bottom is not None and bottom - top > _LEAST_GAP_EV
    level = top if has_gap and top is not None else found.fermi_level_eV
    below, above = (float(own[1] - level) for own in around)
    return WorkFunctions((below, above), bool(np.ptp(around, axis=1).max() < _FLAT_EV), has_gap, method)
