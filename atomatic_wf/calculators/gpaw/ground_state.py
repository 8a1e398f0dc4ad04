"""Energies, forces and stress from a running GPAW, and the goals that need no more than a ground state."""

import math
from typing import Any

import numpy as np
from ase.units import Rydberg

from atomatic_wf.calculators.ase_driver import as_ase_calculator
from atomatic_wf.calculators.band_edges import gap_of_fillings
from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.checksums import require_unchanged
from atomatic_wf.calculators.dynamics import Dynamics, Segment
from atomatic_wf.calculators.electrostatics import Electrostatics, PotentialFound
from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Goal, Outcome
from atomatic_wf.calculators.gpaw.datasets import n_valence
from atomatic_wf.calculators.gpaw.session import Session
from atomatic_wf.calculators.hubbard import element_of
from atomatic_wf.calculators.isolated import in_box
from atomatic_wf.calculators.moments import magnetic_warnings, starting_moments
from atomatic_wf.calculators.relaxation.search import meet_goal
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.structures.core.wave_vectors import held_wave_vectors

FUNCTIONALS = {"pbe": "PBE", "pbesol": "GGA_X_PBE_SOL+GGA_C_PBE_SOL"}
# An insulator's charge does not slosh, so this saves a fifth to a half of the steps that GPAW's own takes.
_BOLD_MIXING = {"beta": 0.35, "nmaxold": 10, "weight": 20}
_LEAST_FOR_METALS_RY = 0.01


class GroundStates:
    """The single points of one job, each of which starts from the one before."""

    def __init__(
        self, gpaw: Session, method: Method, symmetry: dict[str, bool], is_for_bands: bool = False
    ) -> None:
        self._gpaw, self._method, self._symmetry, self._is_for_bands = gpaw, method, symmetry, is_for_bands
        self.needs_stress = "vacuum_A" not in method and not method.get("dipole_correction")
        self.last: dict[str, Any] = {}  # GPAW's last answer
        self.warnings: list[str] = []
        self._n_more_bands = 0
        for element, n_electrons in method.get("made_datasets", {}).items():
            gpaw.ask("make_dataset", element=element, n_electrons=n_electrons)

    def single_point(self, structure: Structure) -> Outcome:
        """Return the converged result. If the smearing reaches the highest band, more bands are taken."""
        found = self._ask(structure)
        while not _is_top_band_empty(found, self._method):
            self._n_more_bands += max(found["eigenvalues"].shape[2] // 3, 4)
            found = self._ask(structure)
        if found["remedy"]:
            self.warnings.append(f"GPAW was run again with {found['remedy']}; thresholds are unchanged.")
        return Outcome(
            structure,
            found["energy"],
            found["forces"] - found["forces"].mean(axis=0),  # the grid's pull on the whole is no force
            GPA_PER_EV_A3 * found["stress"],
            gap_of_fillings(found["eigenvalues"], found["n_electrons"], found.get("total_moment", 0.0)),
            found.get("moments"),
            found.get("total_moment"),
            has_stress=self.needs_stress,
        )

    def _ask(self, structure: Structure) -> dict[str, Any]:
        method = self._method
        parameters: dict[str, Any] = {**_parameters(structure, method), "symmetry": self._symmetry}
        parameters["nbands"] += self._n_more_bands
        damping = method.get("dispersion") and {
            "params_tweaks": {"method": method["xc"], "atm": False},  # pairs alone, as with the other codes
            "damping": _DAMPINGS[method["dispersion"]],
        }
        self.last = self._gpaw.ask(
            "ground_state",
            atoms=_atoms(structure, method),
            parameters=parameters,
            damping=damping,
            needs_stress=self.needs_stress,
            is_for_bands=self._is_for_bands,
        )
        require_unchanged("GPAW", method["version"], f"GPAW {self.last['version']}")
        return self.last

    def all_warnings(self, outcome: Outcome) -> list[str]:
        """Return those of the runs, and those of the outcome's moments."""
        return list(dict.fromkeys(self.warnings + magnetic_warnings(outcome, self._method)))


_DAMPINGS = {"d3": "d3zero", "d3bj": "d3bj"}
_WHOLE_SYMMETRY, _NO_SYMMETRY = {"symmorphic": False}, {"point_group": False}


def _is_top_band_empty(found: dict[str, Any], method: Method) -> bool:
    if not method["smearing"]:
        return True
    reach = found["fermi_level"] + 2 * Rydberg * method["smearing"][1]
    return bool(found["eigenvalues"][:, :, -1].min() >= reach)


def run_goal(gpaw: Session, structure: Structure, method: Method, goal: Goal) -> tuple[Outcome, GroundStates]:
    """Compute a single point or a relaxation."""
    boxed = in_box(structure, method["vacuum_A"]) if "vacuum_A" in method else structure
    # A free atom's open shell is not spherical.
    states = GroundStates(gpaw, method, _NO_SYMMETRY if "vacuum_A" in method else _WHOLE_SYMMETRY)
    states.needs_stress &= goal.needs_stress
    outcome = meet_goal(states.single_point, boxed, goal)
    if "vacuum_A" in method:
        outcome.structure = outcome.structure.replace(cell=structure.cell)
    outcome.warnings = states.all_warnings(outcome)
    return outcome, states


def run_dynamics(gpaw: Session, structure: Structure, method: Method, goal: Dynamics) -> Segment:
    """Run one segment of dynamics, in which ASE moves the atoms."""
    states, atoms = GroundStates(gpaw, method, _NO_SYMMETRY), structure.to_atoms()
    atoms.calc = as_ase_calculator(states.single_point, structure)
    segment = goal.meet(atoms)
    segment.warnings = list(dict.fromkeys(states.warnings))
    return segment


def run_electrostatics(
    gpaw: Session, structure: Structure, method: Method, goal: Electrostatics
) -> PotentialFound:
    """Relax the ions if that is asked for, and read the potential."""
    outcome, states = run_goal(gpaw, structure, method, goal.of_ground_state)
    last = states.last
    potential = gpaw.ask("potential")["potential"]
    return PotentialFound.of(
        outcome, potential, last["fermi_level"], last["eigenvalues"], last["n_electrons"]
    )


def centre_shift(structure: Structure, method: Method) -> np.ndarray:
    """Return what is added to the positions, since GPAW wants a molecule in the middle of its box."""
    if "vacuum_A" not in method:
        return np.zeros(3)
    return (
        np.diag(structure.cell) / 2 - (structure.positions.min(axis=0) + structure.positions.max(axis=0)) / 2
    )


def _atoms(structure: Structure, method: Method) -> dict[str, Any]:
    is_boxed = "vacuum_A" in method
    return {
        "numbers": structure.numbers,
        "positions": structure.positions + centre_shift(structure, method),
        "cell": structure.cell,
        "pbc": [not is_boxed, not is_boxed, not (is_boxed or method.get("dipole_correction"))],
        "magmoms": starting_moments(structure, method),
    }


def _parameters(structure: Structure, method: Method) -> dict[str, Any]:
    """Return GPAW's own arguments for the method."""
    density = method["threshold_per_atom_Ry"] ** 0.5  # per electron; the energy errs by its square
    parameters = {
        "mode": {"name": "pw", "ecut": method["cutoff_eV"]},
        "xc": FUNCTIONALS[method["xc"]],
        "kpts": _kpoints(method),
        "nbands": _count_bands(structure, method),
        "occupations": _occupations(structure, method),
        "convergence": {"density": density, "energy": density / 3, "eigenstates": 10 * density**2},
        "charge": method.get("charge_e", structure.charge),
        "spinpol": method["moments"] is not None,
        "setups": _setups(method),
    }
    is_metal = method["smearing"] and method["smearing"][1] >= _LEAST_FOR_METALS_RY
    if not is_metal and method["moments"] is None:
        parameters["mixer"] = _BOLD_MIXING
    return parameters | ({"poissonsolver": {"dipolelayer": "xy"}} if method.get("dipole_correction") else {})


def _setups(method: Method) -> dict[str, str]:
    """Name each dataset that is not the shipped one, or has a Hubbard U."""
    names = dict.fromkeys(method.get("made_datasets", {}), "made")
    for shell, U in method["hubbard_U_eV"].items():
        names[element_of(shell)] = f"{names.get(element_of(shell), '')}:{shell[-1]},{U},0"
    return names


def _count_bands(structure: Structure, method: Method) -> int:
    filled = math.ceil((n_valence(structure) + np.abs(starting_moments(structure, method)).sum()) / 2)
    return filled + (max(filled // 4, 6) if method["smearing"] else max(filled // 10, 3))


def _kpoints(method: Method) -> Any:
    if "mesh_cell" not in method:
        return {"size": method["kpoints"], "gamma": True}
    points, count = held_wave_vectors(np.diag(method["kpoints"]) @ np.array(method["mesh_cell"]))
    return (points / count + 0.5) % 1 - 0.5


def _occupations(structure: Structure, method: Method) -> dict[str, Any]:
    fixed = (
        {"fixmagmom": True}
        if (structure.multiplicity or 1) > 1 or method.get("has_unpaired_electron")
        else {}
    )
    if not method["smearing"]:
        return {"width": 0.0} | fixed
    kind, width = method["smearing"]
    shape = {"name": "marzari-vanderbilt"} if kind == "cold" else {"name": "methfessel-paxton", "order": 0}
    return shape | {"width": Rydberg * width} | fixed
