"""Single points from one LAMMPS process that stays open, and dynamics that runs inside LAMMPS."""

import base64
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
from ase.stress import full_3x3_to_voigt_6_stress

from atomatic_wf.calculators.dynamics import SAMPLE_EVERY, THERMOSTAT_STEPS, Dynamics, Segment
from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.calculators.lammps import installation
from atomatic_wf.calculators.lammps.box import START, Box
from atomatic_wf.calculators.lammps.potential import Potential
from atomatic_wf.calculators.relaxation.search import SinglePoint
from atomatic_wf.engine.context import current_attempt, read_tail
from atomatic_wf.errors import CalculationError
from atomatic_wf.structures.value import Structure

_GPA_PER_BAR = 1e-4
_OPTIONS = ["-suffix", "opt", "-nocite"]  # the faster variant of a style, where there is one
_RESULTS = " ".join(f"$({name}:%.16g)" for name in ("pe", "pxx", "pxy", "pxz", "pyy", "pyz", "pzz"))
_HEADER_LINES = 9  # of a dump's frame


@contextmanager
def single_points(potential: Potential) -> Iterator[SinglePoint]:
    """The process ends with its input, so also when this one is killed."""
    attempt, argv = current_attempt(), [*installation.command(), *_OPTIONS, "-screen", "none"]

    def measure(structure: Structure) -> Outcome:
        assert program.stdin and program.stdout
        box = Box(structure)
        commands = [
            *START,
            "read_data atoms.data",
            *box.forces_by(potential, folder),
            "thermo_style custom pe pxx pxy pxz pyy pyz pzz",
            "dump forces all custom 1 forces.dump fx fy fz",
            "dump_modify forces sort id format float %.16g",
            "run 0 post no",
            "undump forces",
            f'print "{_RESULTS}" append /dev/stdout',
        ]
        script = _write_inputs(folder, {"atoms.data": box.data(), "in.lammps": "\n".join(commands) + "\n"})
        with suppress(BrokenPipeError):
            program.stdin.write(f"clear\n{script}".encode())
        if not (answer := program.stdout.readline().split()):
            raise _failure(folder / "log.lammps")
        energy, xx, xy, xz, yy, yz, zz = map(float, answer)
        stress = -_GPA_PER_BAR * box.turn @ [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]] @ box.turn.T
        forces = np.loadtxt(folder / "forces.dump", skiprows=_HEADER_LINES, ndmin=2) @ box.turn.T
        return Outcome(structure, energy, forces, full_3x3_to_voigt_6_stress(stress) * structure.pbc.all())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        attempt.scratch() as folder,
        subprocess.Popen(argv, bufsize=0, cwd=folder, env=installation.environment(), **pipes) as program,  # type: ignore[call-overload]
    ):
        yield measure


def run_dynamics(potential: Potential, structure: Structure, goal: Dynamics) -> Segment:
    attempt, box = current_attempt(), Box(structure)
    with attempt.scratch() as folder:
        if goal.memory:
            (folder / "before.restart").write_bytes(base64.b64decode(goal.memory))
            start, files = ["box tilt large", "read_restart before.restart"], {}
        else:
            start, files = [*START, "read_data atoms.data"], {"atoms.data": box.data(goal.velocities_A_ps)}
        commands = [*start, *box.forces_by(potential, folder), *_dynamics_commands(goal)]
        _write_inputs(folder, files | {"in.lammps": "\n".join(commands) + "\n"})
        argv = [*installation.command(attempt.cores), *_OPTIONS, "-log", "none", "-in", "in.lammps"]
        status = attempt.run(argv, cwd=folder, stdout=folder / "out", env=installation.environment())
        attempt.attach("log.lammps", (folder / "out").read_text(errors="replace"))
        if status:
            raise _failure(folder / "out", " If atoms were lost, give a smaller timestep_fs.")
        samples = np.loadtxt(folder / "samples", ndmin=2)[:, 1:] * [1, 1, _GPA_PER_BAR, 1]
        last = np.loadtxt(folder / "last.dump", skiprows=_HEADER_LINES, ndmin=2)
        frames = _frames(folder / "frames.dump", len(structure), goal.n_steps // goal.frame_every)
        memory = base64.b64encode((folder / "after.restart").read_bytes()).decode()
    samples = samples[-(goal.n_steps // SAMPLE_EVERY) :]
    cell = structure.cell * (samples[-1, 3] / structure.volume) ** (1 / 3)
    to_fractions = (box.cell @ box.turn.T @ np.linalg.inv(structure.cell)).round()
    end = structure.replace(cell=cell, positions=last[:, :3] @ to_fractions @ cell)
    return Segment(end, last[:, 3:] @ box.turn.T, samples, frames @ to_fractions.astype(np.float32), memory)


def _dynamics_commands(goal: Dynamics) -> list[str]:
    timestep, temperature, bar = goal.timestep_fs / 1000, goal.temperature_K, goal.pressure_GPa / _GPA_PER_BAR
    thermostat = f"temp {temperature} {temperature} {THERMOSTAT_STEPS * timestep:g}"
    barostat = f"iso {bar} {bar} {10 * THERMOSTAT_STEPS * timestep:g} flip no"
    integrator = {"nve": "nve", "nvt": f"nvt {thermostat}", "npt": f"npt {thermostat} {barostat}"}
    return [
        "reset_timestep 0",
        f"timestep {timestep}",
        "neighbor 1.0 bin",
        "neigh_modify every 1 delay 0 check yes",
        f"fix move all {integrator[goal.ensemble]}",
        *(f"variable {name} equal {name}" for name in ("temp", "pe", "press", "vol")),
        f"fix samples all ave/time {SAMPLE_EVERY} 1 {SAMPLE_EVERY} v_temp v_pe v_press v_vol "
        'file samples format " %.16g"',
        f"dump frames all custom {goal.frame_every} frames.dump xsu ysu zsu",
        'dump_modify frames sort id delay 1 format line "%.7f %.7f %.7f"',
        f"run {goal.n_steps}",
        "write_dump all custom last.dump xsu ysu zsu vx vy vz modify sort id format float %.16g",
        "write_restart after.restart",
    ]


def _frames(path: Path, n_atoms: int, count: int) -> np.ndarray:
    frames = np.empty((count, n_atoms, 3), dtype=np.float32)
    with path.open() as lines:
        for frame in frames:
            frame[:] = np.loadtxt(islice(lines, _HEADER_LINES, _HEADER_LINES + n_atoms))
    return frames


def _write_inputs(folder: Path, files: dict[str, str]) -> str:
    """Returns the script. The record keeps the last of each."""
    for name, text in files.items():
        (folder / name).write_text(text)
        current_attempt().attach(name, text)
    return files["in.lammps"]


def _failure(log: Path, advice: str = "") -> CalculationError:
    lines = read_tail(log).splitlines()
    cause = next((line for line in lines if line.startswith("ERROR")), "\n".join(lines[-5:]))
    return CalculationError(f"LAMMPS stopped: {cause}.{advice}")
