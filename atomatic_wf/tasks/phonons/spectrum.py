"""What a lattice's force constants say: frequencies, stability and heat."""

import numpy as np

from atomatic_wf.calculators.electrons import Polarisation
from atomatic_wf.physics.phonons.lattice import (
    INTERPOLATION_NOISE_THZ,
    NOISE_THZ,
    Lattice,
    shortest_period,
    vibrating_cell,
)
from atomatic_wf.physics.response import Response
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.tasks.phonons.output import Spectrum, Splitting


def spectrum_of(lattice: Lattice, temperature: float) -> tuple[Spectrum, list[str]]:
    """Return the frequencies, the stability and the heat at that temperature, with their warnings."""
    points, bands = lattice.path.special_points, lattice.bands()
    at_points = dict(zip(points, lattice.frequencies(list(points.values())), strict=True))
    at_points["G"] = next(iter(lattice.at_zone_centre().values()))
    on_mesh, exact = lattice.run_mesh(), lattice.frequencies(lattice.commensurate_points())
    everywhere = np.concatenate([found.ravel() for found in (bands["frequencies_THz"], on_mesh, exact)])
    lowest = everywhere.min()
    stable: bool | None = None  # where only interpolated modes are imaginary
    if exact.min() < -NOISE_THZ:
        stable = False
    elif lowest > -INTERPOLATION_NOISE_THZ:
        stable = True
    warnings = _warnings(lattice, stable, lowest)
    there = {} if stable is False else lattice.thermal_properties([temperature])
    heat = {key: float(values[0]) for key, values in there.items()}
    return {
        "frequencies_THz": at_points,
        "interpolated": [label for label, point in points.items() if not lattice.is_commensurate(point)],
        "stable": stable,
        "lowest_frequency_THz": lowest,
        "highest_frequency_THz": everywhere.max(),
        "temperature_K": temperature,
        "heat_capacity_J_K_mol": heat.get("heat_capacity_J_K_mol"),
        "entropy_J_K_mol": heat.get("entropy_J_K_mol"),
        "free_energy_kJ_mol": heat.get("free_energy_kJ_mol"),
        "bands": bands,
        "dos": lattice.density_of_states(),
        "thermal": lattice.thermal_properties(range(0, 1001, 20)) if there else None,
        "phonopy_version": lattice.version,
    }, warnings


def _warnings(lattice: Lattice, stable: bool | None, lowest: float) -> list[str]:
    warnings = []
    if stable is False:
        warnings.append(
            "The crystal is dynamically unstable: it has imaginary modes, given as negative, down to "
            f"{lowest:.2f} THz. It has no thermal properties."
        )
    elif lowest < -NOISE_THZ / 2:
        undecided = "So stability is undecided, and the thermal properties leave them out"
        verdict = "They were taken for noise" if stable else undecided
        warnings.append(
            f"Imaginary modes, down to {lowest:.2f} THz, appear only between the supercell's own wave "
            f"vectors, where frequencies are interpolated. {verdict}; supercell: "
            f"{lattice.deciding_repeat()} would tell."
        )
    period = shortest_period(lattice.supercell)
    if period < 6:
        warnings.append(
            f"The supercell repeats after only {period:.1f} Å, so the interpolated bands, "
            "the density of states and the thermal properties are rough."
        )
    return warnings


def splitting_of(
    lattice: Lattice, tensors: Polarisation, spectrum: Spectrum, response: Response, structure: Structure
) -> Splitting:
    """Return the modes at Γ by direction, and the dielectric tensors in the structure's own frame."""
    transverse = lattice.frequencies([[0, 0, 0]])[0]
    # A soft mode would give the ions a response without bound.
    is_stiff = spectrum["stable"] is not False and transverse[3] > 2 * NOISE_THZ
    static = tensors.dielectric + lattice.ionic_dielectric(tensors.born_charges_e) if is_stiff else None
    rotation = vibrating_cell(structure).rotation
    return {
        "transverse_at_G_THz": transverse,
        "at_G_from_THz": lattice.at_zone_centre(),
        "born_charges_e": response.tensors.born_charges_e,
        "dielectric_electronic": response.tensors.dielectric,
        "dielectric_static": None if static is None else np.round(rotation.T @ static @ rotation, 5) + 0.0,
        "static_dielectric_constant": None if static is None else np.trace(static) / 3,
    }
