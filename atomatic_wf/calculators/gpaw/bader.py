"""The density of all electrons from GPAW, and its division among the atoms by the program bader."""

import numpy as np
from ase.units import Bohr

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.electrons import AtomicCharges
from atomatic_wf.calculators.goals import Goal
from atomatic_wf.calculators.gpaw import installation
from atomatic_wf.calculators.gpaw.ground_state import centre_shift, run_goal
from atomatic_wf.calculators.gpaw.session import Session
from atomatic_wf.calculators.isolated import in_box
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.errors import CalculationError
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.structures.io.cube import cube_text

_MOST_POINTS = 25e6
_VACUUM_DENSITY = "1e-5"  # below it there is only noise, whose countless maxima would take bader minutes


def run_bader(gpaw: Session, structure: Structure, method: Method) -> AtomicCharges:
    """Divide the density on a fine grid, and on a coarser one for its error."""
    outcome, _ = run_goal(gpaw, structure, method, Goal(needs_stress=False))
    cell = in_box(structure, method["vacuum_A"]) if "vacuum_A" in method else structure
    cell = cell.replace(positions=cell.positions + centre_shift(cell, method))
    kept = gpaw.ask("density", refinement=2)["density"]
    rough = fine = _electrons(gpaw, cell, kept)
    if 8 * kept.size < _MOST_POINTS:
        fine = _electrons(gpaw, cell, gpaw.ask("density", refinement=4)["density"])
    else:
        rough = _electrons(gpaw, cell, gpaw.ask("density", refinement=1)["density"])
    return AtomicCharges(fine[0], rough[0], fine[1], cell, kept.astype(np.float32), warnings=outcome.warnings)


def _electrons(gpaw: Session, cell: Structure, density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each atom's electrons, and its volume in Å³."""
    folder, attempt = gpaw.folder, current_attempt()
    (folder / "density.cube").write_text(cube_text(cell, density))
    argv = [installation.bader_program(), "-b", "weight", "-vac", _VACUUM_DENSITY, "density.cube"]
    if attempt.run(argv, cwd=folder, stdout=folder / "bader.txt") or not (folder / "ACF.dat").exists():
        raise CalculationError(f"bader failed. Its last lines:\n{attempt.last_output[-500:]}")
    attempt.attach(f"ACF-{len(density)}.dat", (folder / "ACF.dat").read_text())
    table = np.loadtxt(folder / "ACF.dat", skiprows=2, max_rows=len(cell), ndmin=2)
    (folder / "ACF.dat").unlink()
    return table[:, 4], table[:, 6] * Bohr**3
