"""One segment of molecular dynamics: its goal, its result, and how any ASE calculator meets it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from ase import units

from atomatic_wf.calculators.goals import AseGoal, GoalResult
from atomatic_wf.errors import CalculationError
from atomatic_wf.plain import pack_array
from atomatic_wf.structures.value import Structure

if TYPE_CHECKING:
    from ase import Atoms

Ensemble = Literal["nve", "nvt", "npt"]
SAMPLE_EVERY = 10  # steps
THERMOSTAT_STEPS = 50  # its time constant
_PISTON_ANGLE = 2 * np.pi * SAMPLE_EVERY / 250  # its period is about 250 steps
_PS = 1000 * units.fs


@dataclass
class Segment(GoalResult):
    structure: Structure  # at its end, with no atom wrapped
    velocities_A_ps: np.ndarray
    samples: np.ndarray  # rows of K, potential energy in eV, GPa and Å³
    frames: np.ndarray  # fractional coordinates, unwrapped
    memory: str = ""  # what else the program needs to go on

    def __post_init__(self) -> None:
        if not np.isfinite(self.samples).all():
            raise CalculationError("The dynamics blew up. Give a smaller timestep_fs.")

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"frames": pack_array(self.frames)}


@dataclass(frozen=True)
class Dynamics(AseGoal[Segment]):
    """With ASE: Bussi's thermostat and a Langevin piston, whose speed is all that a segment must remember."""

    kind: ClassVar[str] = "dynamics/1"
    result: ClassVar[type[GoalResult]] = Segment

    ensemble: Ensemble
    temperature_K: float
    pressure_GPa: float
    stiffness_eV: float  # a guess of B·V, which only sets the piston's mass
    timestep_fs: float
    n_steps: int  # like the next, a multiple of SAMPLE_EVERY
    frame_every: int
    seed: list[int]
    velocities_A_ps: np.ndarray
    memory: str = ""

    def meet(self, atoms: "Atoms") -> Segment:
        from ase.constraints import FixCom
        from ase.md.bussi import Bussi
        from ase.md.verlet import VelocityVerlet

        atoms.set_constraint(FixCom())
        atoms.set_velocities(self.velocities_A_ps / _PS)
        generator, timestep = np.random.default_rng(self.seed), self.timestep_fs * units.fs
        integrator = (
            VelocityVerlet(atoms, timestep)
            if self.ensemble == "nve"
            else Bussi(atoms, timestep, self.temperature_K, THERMOSTAT_STEPS * timestep, rng=generator)
        )
        samples, frames, growth = [], [], float(self.memory or 0)
        for step in range(1, self.n_steps + 1):
            integrator.step()
            if step % self.frame_every == 0:
                frames.append(atoms.get_scaled_positions(wrap=False))
            if step % SAMPLE_EVERY == 0:
                pressure = -atoms.get_stress(include_ideal_gas=True)[:3].mean() / units.GPa
                energy, temperature = atoms.get_potential_energy(), atoms.get_temperature()
                samples.append([temperature, energy, pressure, atoms.get_volume()])
                if self.ensemble == "npt":
                    growth = self._piston(growth, atoms, pressure, generator.standard_normal())
                    atoms.set_cell(atoms.cell * np.exp(growth / 3), scale_atoms=True)
                    atoms.set_momenta(atoms.get_momenta() * np.exp(-growth / 3))
        end = Structure(atoms.numbers, atoms.positions, atoms.cell.array)
        shaped = np.array(frames, dtype=np.float32).reshape(-1, len(atoms), 3)
        return Segment(end, atoms.get_velocities() * _PS, np.array(samples), shaped, repr(growth))

    def _piston(self, growth: float, atoms: "Atoms", pressure_GPa: float, noise: float) -> float:
        """The change of ln V at this sample, given the last."""
        mobility, thermal = _PISTON_ANGLE**2 / self.stiffness_eV, units.kB * self.temperature_K
        # The centre of mass is held, but its share of the kinetic pressure belongs to the ensemble.
        growth += mobility * ((pressure_GPa - self.pressure_GPa) * units.GPa * atoms.get_volume() + thermal)
        kept = np.exp(-_PISTON_ANGLE / 3)
        return float(kept * growth + np.sqrt((1 - kept**2) * mobility * thermal) * noise)
