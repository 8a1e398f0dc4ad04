"""Methods for special uses, from any calculator. A potential has one method, and gives that for all."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from atomatic_wf.calculators import calculator_that_made
from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.dft import Dft, Scf, Smearing, is_dft
from atomatic_wf.calculators.dynamics import Dynamics
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.isolated import is_isolated
from atomatic_wf.calculators.mesh import credible_gap, mesh_for_spacing
from atomatic_wf.calculators.moments import SEED_MUB
from atomatic_wf.calculators.parts import RunsOwnDynamics
from atomatic_wf.calculators.sampling import mesh_of
from atomatic_wf.structures.core.value import Structure

_SURVEY_SPACING = 0.36


def survey_method(calculator: Calculator, structure: Structure) -> Method | None:
    """Return a cheap first calculation that finds the gap, where the method depends on it."""
    if not is_dft(calculator) or is_isolated(structure):
        return None
    mesh = mesh_for_spacing(structure, _SURVEY_SPACING, even=True)
    return calculator.method_for(structure, Scf(mesh, Smearing("gaussian", 0.01), 1e-6, "survey"))


def gap_survey_method(calculator: Calculator, structure: Structure) -> Method | None:
    """Return a survey that only tells the gap before the ions move, on no finer mesh than theirs."""
    if not is_dft(calculator) or is_isolated(structure):
        return None
    if _is_seeded(calculator, structure):
        return None  # so loose a run would end before the electron has taken its side
    usual = mesh_for_spacing(structure, _SURVEY_SPACING, even=True)
    mesh = np.minimum(usual, calculator.mesh(structure, None)).tolist()
    return calculator.method_for(structure, Scf(mesh, Smearing("gaussian", 0.01), 3e-4, "gap"))


def rough_method(calculator: Calculator, method: Method) -> Method | None:
    """Return a several times cheaper method that is good for predictions, if there is one."""
    if not is_dft(calculator) or math.prod(mesh_of(method)) < 100:
        return None
    return calculator.loosened(method) | {"kpoints": [math.ceil(count / 2) for count in mesh_of(method)]}


def on_mesh_of(method: Method, supercell: np.ndarray) -> Method:
    """Return a supercell's method, with the same k-points, for the cell that this matrix repeats."""
    return method | {"mesh_cell": supercell.tolist()}


def scf_runs_to_relax_ions(n_free_atoms: int = 2) -> float:
    """Guess how many whole SCF runs DFT's relaxation in a fixed cell costs, with its cheap early steps."""
    return min(2.5 + 0.2 * n_free_atoms, 8.0)


def has_pulay_stress(calculator: Calculator, structure: Structure) -> bool:
    """Tell whether the stress may differ from the slope of the energy, as with a finite basis."""
    return is_dft(calculator) and calculator.has_pulay_stress(structure)


def feels_fermi_surface(calculator: Calculator, structure: Structure, gap: Gap) -> bool:
    """Tell whether the elastic constants may need a far denser mesh than the volume does."""
    return is_dft(calculator) and credible_gap(gap, structure) is None


def usual_strain(calculator: Calculator, gap: Gap) -> float:
    """Return a strain that stands well above the noise, which DFT has more of in a metal."""
    return 0.01 if is_dft(calculator) and gap.eV is None else calculator.calibration.strain


def response_method(calculator: Calculator, structure: Structure, gap: Gap) -> Method:
    """Return the method for the response to a field.

    Its mesh is shifted, since a point at the edge of the gap counts for far too much.
    """
    if not is_dft(calculator):
        return calculator.method(structure, gap)
    method = calculator.model_copy(update={"dispersion": None}).method(structure, gap)  # D3 moves no electron
    mesh = list(calculator.kpoints or mesh_for_spacing(structure, calculator.spacing(gap.eV), even=True))
    return method | {"kpoints": mesh, "mesh_is_shifted": True}


def slab_methods(calculator: Calculator, slab: Structure, bulk: Structure, gap: Gap) -> tuple[Method, Method]:
    """Return methods for a slab and for the bulk cell that it is cut from, such that their errors cancel."""
    for_slab, for_bulk = calculator.method(slab, gap, "defect"), calculator.method(bulk, gap, "defect")
    if is_dft(calculator):  # they share the k-points in the plane
        for_bulk = for_bulk | {"kpoints": [*mesh_of(for_slab)[:2], mesh_of(for_bulk)[2]]}
    return for_slab, for_bulk


def paired_method(calculator: Calculator, cell: Structure, host_gap: Gap) -> Method:
    """Return the method for a defect's cell, with no spin yet for an odd electron: its charge decides."""
    if _is_seeded(calculator, cell):
        cell = cell.replace(magmoms=np.zeros(len(cell)))
    return calculator.method(cell, host_gap, "defect")


def _is_seeded(calculator: Calculator, cell: Structure) -> bool:
    """Tell whether the cell has spin only because it may hold a lone electron."""
    return is_dft(calculator) and cell.magmoms is None and set(calculator.moments(cell)) == {SEED_MUB}


def with_odd_electron(calculator: Calculator, method: Method, cell: Structure, host_gap: Gap) -> Method:
    """Return the method for a neutral defect, with spin if it leaves an insulator an odd electron."""
    return calculator.charged(method, cell, 0) if is_dft(calculator) and host_gap.eV else method


def dipole_corrected(calculator: Calculator, method: Method) -> Method:
    """Return the method for a slab with unlike faces, which lies in the middle of its cell along z."""
    return calculator.dipole_corrected(method) if is_dft(calculator) else method


def has_dipole_correction(method: Method) -> bool:
    """Tell whether a stored method corrects for a slab's dipole."""
    code = calculator_that_made(method)
    return issubclass(code, Dft) and code.has_dipole_correction(method)


def energy_scale(method: Method, elements: Collection[str]) -> dict[str, Any]:
    """Return the part of a method that sets the zero of energy. Total energies compare if it is equal."""
    code = calculator_that_made(method)
    return code.energy_scale(method, elements) if issubclass(code, Dft) else method


def dynamics_for(calculator: Calculator, cell: Structure, goal: Dynamics) -> Dynamics:
    """Return the goal of dynamics as this calculator must be asked for it in that cell."""
    return calculator.own_dynamics(cell, goal) if isinstance(calculator, RunsOwnDynamics) else goal


def own_thermostat(method: Method) -> str | None:
    """Name what held the temperature and pressure under a stored method, or return None if ASE did."""
    code = calculator_that_made(method)
    return code.thermostat if issubclass(code, RunsOwnDynamics) else None
