"""Single points from one LAMMPS process that stays open, and what every run of LAMMPS shares."""

import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from ase.stress import full_3x3_to_voigt_6_stress

from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.calculators.lammps import installation
from atomatic_wf.calculators.lammps.box import START, Box
from atomatic_wf.calculators.lammps.potential import Potential
from atomatic_wf.calculators.relaxation.search import SinglePoint
from atomatic_wf.engine.context import current_attempt, read_tail
from atomatic_wf.errors import CalculationError
from atomatic_wf.structures.core.value import Structure

GPA_PER_BAR = 1e-4
OPTIONS = ["-suffix", "opt", "-nocite"]  # the faster variant of a style, where there is one
_RESULTS = " ".join(f"$({name}:%.16g)" for name in ("pe", "pxx", "pxy", "pxz", "pyy", "pyz", "pzz"))
HEADER_LINES = 9  # of a dump's frame


@contextmanager
def single_points(potential: Potential) -> Iterator[SinglePoint]:
    """Start LAMMPS, and give a function that computes one structure with it.

    The process ends with its input, so also when this one is killed.
    """
    attempt, argv = current_attempt(), [*installation.command(), *OPTIONS, "-screen", "none"]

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
        script = write_inputs(folder, {"atoms.data": box.data(), "in.lammps": "\n".join(commands) + "\n"})
        with suppress(BrokenPipeError):
            program.stdin.write(f"clear\n{script}".encode())
        answer = program.stdout.readline().split()
        if not answer:
            raise failure(folder / "log.lammps", program.wait())
        energy, xx, xy, xz, yy, yz, zz = map(float, answer)
        stress = -GPA_PER_BAR * box.turn @ [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]] @ box.turn.T
        forces = np.loadtxt(folder / "forces.dump", skiprows=HEADER_LINES, ndmin=2) @ box.turn.T
        voigt = full_3x3_to_voigt_6_stress(stress) if structure.pbc.all() else np.zeros(6)
        return Outcome(structure, energy, forces, voigt)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        attempt.scratch() as folder,
        subprocess.Popen(argv, bufsize=0, cwd=folder, env=installation.environment(), **pipes) as program,  # type: ignore[call-overload]
    ):
        yield measure


def write_inputs(folder: Path, files: dict[str, str]) -> str:
    """Write the files, and return the script among them. The record keeps the last of each name."""
    for name, text in files.items():
        (folder / name).write_text(text)
        current_attempt().attach(name, text)
    return files["in.lammps"]


def failure(log: Path, status: int) -> CalculationError:
    """Say why LAMMPS ended with that status: by its own error, or else by the signal that it got."""
    text = read_tail(log)
    error = re.search(r"^ERROR.*", text, re.MULTILINE)
    if error:
        return CalculationError(f"LAMMPS stopped: {error[0]}.")
    # A shell or mpirun passes a signal on as 128 plus its number.
    number = -status if status < 0 else status - 128
    if number == signal.SIGKILL or re.search(r"[Ss]ignal:? 9\b|: Killed\b|oom.kill", text):
        return CalculationError(
            "LAMMPS was killed from outside: by a person, by a queue's limit, or for lack of memory. "
            "`atomatic resume` goes on from the last job that finished."
        )
    if number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXCPU):
        return CalculationError(
            f"LAMMPS was stopped from outside, by {signal.Signals(number).name}. `atomatic resume` goes on "
            "from the last job that finished."
        )
    how = f"status {status}"
    if number in list(signal.Signals):
        how = signal.Signals(number).name
    last_lines = "\n".join(text.splitlines()[-5:])
    return CalculationError(f"LAMMPS ended with {how}, and gave no reason. Its last lines:\n{last_lines}")
