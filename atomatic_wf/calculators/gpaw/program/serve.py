"""Answer requests with GPAW, until the input ends.

Each request is one line of JSON, whose `do` names a method of `Worker`. Its arrays are written to
answer.npz, and then a line says that it is done.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import gpaw
import numpy as np
from ase import Atoms
from ase.data import atomic_numbers
from ase.units import Hartree
from gpaw.mpi import broadcast, serial_comm, world
from gpaw.new.ase_interface import GPAW
from gpaw.xc.functional import XCFunctional

sys.path.insert(0, "")  # `gpaw python` does not put the script's folder there
from states import BandSolver

Answer = dict[str, Any]
_GENTLE = {"mixer": {"beta": 0.02, "nmaxold": 8, "weight": 100}, "maxiter": 600}


class Worker:
    """Holds the last ground state, from which the next one starts."""

    def __init__(self) -> None:
        self._calculator: Any = None
        self._solver: BandSolver | None = None
        self._log = Path("gpaw.txt").open("a") if world.rank == 0 else None  # noqa: SIM115

    def describe(self) -> Answer:
        """Give the version, and a checksum of the PAW datasets."""
        digest = hashlib.sha256()
        for folder in gpaw.setup_paths:
            for path in sorted(Path(folder).glob("*.PBE*")):
                digest.update(path.read_bytes())
        return {"version": gpaw.__version__, "datasets": digest.hexdigest()}

    def make_dataset(self, element: str, n_electrons: int) -> Answer:
        """Write a PAW dataset by GPAW's own recipe. It then goes by the name `made`."""
        from gpaw.atom.generator2 import generate, parameters

        if world.rank == 0:
            projectors, radius = parameters[f"{element}{n_electrons}"]
            local = {"r0": 0.9 * radius, "v0": None, "nderiv0": 5}  # as `gpaw dataset` chooses them
            made = generate(
                element, atomic_numbers[element], projectors, [radius], xc="PBE", output=self._log, **local
            )
            made.make_paw_setup("made").write_xml()
        world.barrier()
        gpaw.setup_paths.insert(0, ".")
        return {}

    def ground_state(
        self,
        atoms: Answer,
        parameters: Answer,
        damping: Answer | None,
        needs_stress: bool,
        is_for_bands: bool,
    ) -> Answer:
        """Converge the density. For bands, each rank holds all of it, and later takes its share of points."""
        geometry = Atoms(**atoms)
        if is_for_bands:  # the exchange wants complex states, even if only Γ is asked for
            mode = parameters["mode"] | {"force_complex_dtype": True}
            parameters = parameters | {"communicator": serial_comm, "mode": mode}
        remedy = self._converge(geometry, parameters)
        calculator, zero = self._calculator, np.zeros(6)
        answer = {
            "energy": calculator.get_potential_energy(geometry, force_consistent=True),
            "forces": calculator.get_forces(geometry),
            "stress": calculator.get_stress(geometry) if needs_stress else zero,
            "eigenvalues": calculator.eigenvalues().transpose(1, 0, 2),
            "fermi_level": Hartree * np.mean(calculator.dft.ibzwfs.fermi_levels),
            "n_electrons": calculator.get_number_of_electrons(),
            "remedy": remedy,
            "version": gpaw.__version__,
        }
        if calculator.get_number_of_spins() == 2:
            answer["moments"] = calculator.get_magnetic_moments(geometry)
            answer["total_moment"] = calculator.get_magnetic_moment(geometry)
        if damping:
            from dftd3.ase import DFTD3

            dispersion = DFTD3(**damping, realspace_cutoff={"width2": 2.0})
            answer["energy"] += dispersion.get_potential_energy(geometry)
            answer["forces"] += dispersion.get_forces(geometry)
            answer["stress"] = answer["stress"] + (dispersion.get_stress(geometry) if needs_stress else zero)
        return answer

    def _converge(self, geometry: Atoms, parameters: Answer) -> str:
        """Return the remedy that it took, if any."""
        remedy = ""
        if self._calculator is not None and self._calculator.get_number_of_bands() != parameters["nbands"]:
            self._calculator = None
        for _ in range(4):
            is_fresh = self._calculator is None
            try:
                if is_fresh:
                    self._calculator = GPAW(txt=self._log, **parameters)
                self._calculator.get_potential_energy(geometry)
                return remedy
            except gpaw.ConvergenceError:
                if remedy:
                    raise
                remedy, parameters = "gentler mixing", parameters | _GENTLE
            except ValueError as error:  # the atoms have left the symmetry, or the k-points lack it
                if is_fresh and "symmetr" not in str(error):
                    raise
                if is_fresh:
                    parameters = parameters | {"symmetry": {"point_group": False}}
            self._calculator = None
        raise RuntimeError("GPAW could not be started with these settings.")

    def potential(self) -> Answer:
        """Give an electron's electrostatic energy on a grid, in eV."""
        return {"potential": self._calculator.get_electrostatic_potential()}

    def density(self, refinement: int) -> Answer:
        """Give the density of all electrons on a grid, in 1/Å³."""
        return {"density": self._calculator.get_all_electron_density(gridrefinement=refinement)}

    def bands(self, points: list[list[float]], **how: Any) -> Answer:
        """Give what `BandSolver.solve` does."""
        self._solver = self._solver or BandSolver(self._calculator)
        own = self._solver.solve(points[world.rank :: world.size], **how)
        shares = [broadcast(own if rank == world.rank else None, rank) for rank in range(world.size)]
        rows = [shares[number % world.size][number // world.size] for number in range(len(points))]
        return {key: np.array([row[key] for row in rows]) for key in rows[0]} | {
            "orbitals": self._solver.orbitals
        }


def main() -> None:
    """Read requests on the first rank, and answer them together."""
    XCFunctional.get_setup_name = lambda _: "PBE"  # PBEsol has no datasets of its own
    worker = Worker()
    while line := broadcast(sys.stdin.readline() if world.rank == 0 else None):
        request = json.loads(line)
        answer = getattr(worker, request.pop("do"))(**request)
        if world.rank == 0:
            np.savez("answer.npz", **answer)
            print("atomatic: done", flush=True)


if __name__ == "__main__":
    main()
