"""The adsorption energies on a thinner slab, for less than a whole run."""

from typing import Any

from atomatic_wf.calculators.goals import Goal
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.stored import SUMS
from atomatic_wf.workflow.task import Calculating, Request, Values
from atomatic_wf.workflow.uncertainty.sums import CellEnergy, cells_in, changes

_SAME_PLANE_A = 0.2


def with_same_vibrations(
    cold_run: Calculating[tuple[Material, Values]], output: Values
) -> Calculating[Values]:
    """Return the output of a run at 0 K, with free energies that have moved as its energies have.

    Vibrations hardly feel the slab's thickness, and their own scatter could hide the change in energy.
    """
    _, cold = yield from cold_run
    before, after, free = output["site_energies_eV"], cold["site_energies_eV"], {}
    for site, value in output["site_free_energies_eV"].items():
        if site in after:
            free[site] = value + after[site] - before[site]
    if not free:
        return cold
    warm = {"site_free_energies_eV": free, "adsorption_free_energy_eV": min(free.values())}
    return {**cold, **warm, "temperature_K": output["temperature_K"]}


def without_lowest_plane(output: Values) -> Calculating[Values]:
    """Take that plane off the relaxed cells. It is a fixed one, so little would relax."""
    slabs = [cell for cell in cells_in(output[SUMS]) if cell.structure.pbc.any()]
    requests = []
    for slab in slabs:
        heights = slab.structure.positions[:, 2]
        thinner = slab.structure.take(heights > heights.min() + _SAME_PLANE_A)
        requests.append(Request(slab.label, thinner, slab.method, Goal(needs_stress=False)))
    outcomes = yield requests
    thinned = {
        slab: CellEnergy.of(slab.label, outcome, slab.method)
        for slab, outcome in zip(slabs, outcomes, strict=True)
    }

    changed: dict[str, Any] = {SUMS: {}}
    for place, change in changes(output[SUMS], {old: new.eV for old, new in thinned.items()}).items():
        changed[SUMS][place] = [(factor, thinned.get(cell, cell)) for factor, cell in output[SUMS][place]]
        if len(place) == 1:
            changed[str(place[0])] = output[str(place[0])] + change
        else:
            key, site = map(str, place)
            changed.setdefault(key, {})[site] = output[key][site] + change
    return {**output, **changed}
