"""Run pw.x until a Goal is met, recovering from its usual failures and recording each attempt."""

import math
import os
import re
import shutil
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from atomatic_wf.calculators.ase_driver import as_ase_calculator
from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.checksums import require_unchanged
from atomatic_wf.calculators.dynamics import Dynamics, Segment
from atomatic_wf.calculators.espresso import installation, recovery
from atomatic_wf.calculators.espresso.densities import Densities
from atomatic_wf.calculators.espresso.extrapolation import carry_density
from atomatic_wf.calculators.espresso.input_file import input_text, starting_moments
from atomatic_wf.calculators.espresso.isolated import in_box
from atomatic_wf.calculators.espresso.output_file import PwOutput
from atomatic_wf.calculators.espresso.parallel import Needs
from atomatic_wf.calculators.espresso.pseudopotentials import find_pseudopotential
from atomatic_wf.calculators.espresso.versions import BANNER, check_can_do, forget_version
from atomatic_wf.calculators.goals import Goal, Outcome
from atomatic_wf.calculators.relaxation.search import meet_goal
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.engine.cores import core_budget, memory_budget_MB
from atomatic_wf.engine.slurm.profiles import active_profile
from atomatic_wf.errors import CalculationError
from atomatic_wf.structures.value import Structure

_SAVE = Path("out", "pwscf.save")


def run_espresso(structure: Structure, method: Method, goal: Goal) -> Outcome:
    given, attempt = structure, current_attempt()
    if "vacuum_A" in method:
        structure = in_box(structure, method["vacuum_A"])
    shared = attempt.shared_folder if Densities.suit(method) else None
    densities = Densities(shared, structure, method) if shared else None
    with attempt.scratch() as folder:
        # In another cell, orbitals would be in other plane waves.
        runner = _Runner(structure, method, folder, keeps_orbitals=goal.move == "ions")
        runner.last = densities.fetch(structure, folder / _SAVE) if densities else None
        outcome = meet_goal(runner.single_point, structure, goal)
        if densities:
            densities.keep(outcome.structure, folder / _SAVE)
    if "vacuum_A" in method:
        outcome.structure = outcome.structure.replace(cell=given.cell)
    outcome.attempts = runner.attempts
    outcome.warnings = list(dict.fromkeys(runner.warnings + _magnetic_warnings(outcome, method)))
    return outcome


def run_dynamics(structure: Structure, method: Method, goal: Dynamics) -> Segment:
    with current_attempt().scratch() as folder:
        runner = _Runner(structure, method, folder, keeps_orbitals=goal.ensemble != "npt")
        atoms = structure.to_atoms()
        atoms.calc = as_ase_calculator(runner.single_point, structure)
        segment = goal.meet(atoms)
    segment.warnings = list(dict.fromkeys(runner.warnings))
    return segment


def scheduling(structure: Structure, method: Method) -> dict[str, Any]:
    program, profile = installation.find_program(), active_profile()
    needs = Needs(in_box(structure, method["vacuum_A"]) if "vacuum_A" in method else structure, method)
    ranks = needs.layout(profile.cores if profile else core_budget()).ranks
    return {
        "max_cores": ranks if program.is_parallel or program.origin == "executor" else 1,
        "memory_MB": round(needs.orbitals_MB + needs.pool_MB),
        "expensive": True,
    }


class _Runner:
    """One job's runs. A remedy that helped stays in force for the later ones."""

    def __init__(self, structure: Structure, method: Method, folder: Path, keeps_orbitals: bool) -> None:
        self.method, self.folder, self.keeps_orbitals = method, folder, keeps_orbitals
        self.last: Structure | None = None  # whose density the next run can start from; none after a failure
        self.parameters: dict[str, Any] = dict(method["parameters"])
        self.attempts: list[dict[str, Any]] = []
        self.warnings: list[str] = []
        self.program = installation.find_program()
        has_U = any(shell.partition("-")[0] in structure.elements for shell in method["hubbard_U_eV"])
        check_can_do(method["version"].removeprefix("pw.x "), self.parameters, has_U)  # release 0.1 did not
        self.files = {
            element: find_pseudopotential(element, method["library"]) for element in structure.elements
        }
        for element, file in self.files.items():
            require_unchanged(
                f"The checksum of {file.path}", method["pseudopotentials"][element]["md5"], file.md5
            )
            # Links under plain names keep paths, and whatever they contain, out of the input.
            (folder / f"{element}.upf").symlink_to(file.path)
            if file.sssp_md5 not in (None, file.md5):
                self.warnings.append(f"{file.path.name} differs from the SSSP file of that name.")
        self.valences = {element: file.valence for element, file in self.files.items()}
        self.filled_bands = math.ceil(sum(self.valences[symbol] for symbol in structure.symbols) / 2)
        self.expects_gap = self.parameters["occupations"] == "fixed" and method["moments"] is None
        if self.expects_gap:
            # Without pw.x's random admixture, GaAs needs up to three times fewer iterations. A start
            # that misses a filled state shows as overlapping bands, so one empty band is computed too.
            self.parameters = {"startingwfc": "atomic", "nbnd": self.filled_bands + 1} | self.parameters
        self.log_tail = ""

    def single_point(self, structure: Structure) -> Outcome:
        seen: list[recovery.Fault] = []
        while True:
            output, text, problem = self._run(structure)
            if output is not None and self.expects_gap and output.bands_overlap:
                if self.parameters["startingwfc"] == "atomic":
                    self.parameters["startingwfc"] = "atomic+random"
                    self.attempts[-1] |= {"problem": "bands overlap", "remedy": "startingwfc = atomic+random"}
                    continue
                self.warnings.append(
                    "The gap closed in a calculation with fixed occupations. Give occupations: smearing."
                )
            if output is not None and not output.top_band_is_occupied:
                if output.functional != "PBE" and "input_dft" not in self.parameters:
                    self.warnings.append(
                        f"The pseudopotentials set the functional to {output.functional}, not PBE."
                    )
                self.last = structure
                return output.outcome(structure)
            failure = recovery.TOO_FEW_BANDS if output is not None else recovery.recognise(text)
            if failure is None:
                self._fail(recovery.error_message(text) or problem)
            if failure is recovery.TOO_FEW_BANDS:
                had = max(self.filled_bands, output.n_bands if output else 0)
                remedy: dict[str, Any] = {"nbnd": max(had + 4, round(had * 1.25))}
            else:
                remedy = recovery.next_remedy(
                    failure, seen.count(failure), self.parameters, self.method["overridden"]
                )
            if not remedy or len(seen) == recovery.MAX_REMEDIES:
                self._fail(f"{failure.cause[0].upper()}{failure.cause[1:]}, in {len(seen) + 1} attempts")
            seen.append(failure)
            self._apply(failure, remedy)

    def _apply(self, failure: recovery.Fault, remedy: dict[str, Any]) -> None:
        changes = ", ".join(f"{key} = {value}" for key, value in remedy.items())
        self.attempts[-1] |= {"problem": failure.cause, "remedy": changes}
        self.warnings.append(
            f"pw.x was run again with {changes} ({failure.cause}); thresholds are unchanged."
        )
        current_attempt().log(self.warnings[-1])
        self.parameters |= remedy

    def _run(self, structure: Structure) -> tuple[PwOutput | None, str, str]:
        attempt, folder = current_attempt(), self.folder
        name = f"pw{len(self.attempts) + 1}"
        self.attempts.append({"files": name, "problem": None, "remedy": None})
        parameters = (
            self.parameters | self._start(structure) | {"disk_io": "low" if self.keeps_orbitals else "nowf"}
        )
        results = folder / _SAVE / "data-file-schema.xml"
        written = input_text(structure, self.method, parameters, self.valences)
        attempt.attach(f"{name}.in", written)
        (folder / "pw.in").write_text(written)
        argv, settings = (
            [*self._command(structure), "-in", "pw.in"],
            installation.run_environment(self.program),
        )
        status = attempt.run(argv, cwd=folder, stdout=folder / "pw.out", env=os.environ | settings)
        text = (folder / "pw.out").read_text(errors="replace")
        attempt.attach(f"{name}.out", text)
        self.log_tail = _tail(text)
        self._check_program(text)
        if cause := recovery.lasting_cause(text, status):
            self._fail(cause)
        if status != 0 or "convergence NOT achieved" in text:
            return None, text, f"pw.x ended with status {status}"
        try:
            return PwOutput(text, results), text, ""
        except CalculationError as error:
            return None, text, str(error)

    def _start(self, structure: Structure) -> dict[str, Any]:
        last, self.last, save = self.last, None, self.folder / _SAVE
        if last and carry_density(save, last, structure, {e: file.path for e, file in self.files.items()}):
            # What is left of this start's error lies along the very response that is being measured.
            start = {"startingpot": "file", "conv_thr": self.parameters["conv_thr"] / 10}
            return start | ({"startingwfc": "file"} if any(save.glob("wfc*")) else {})
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return {}

    def _command(self, structure: Structure) -> list[str]:
        attempt, program = current_attempt(), self.program
        if attempt.cores == 1 or {"-nk", "-npool", "-npools"} & set(program.command):
            return program.argv(attempt.cores)
        memory = math.inf if attempt.on_cluster else memory_budget_MB() * attempt.cores / core_budget()
        # A launcher that is not told the number starts as many ranks as the job has.
        needs = Needs(structure, self.method | {"parameters": self.parameters})
        ranks, pools = needs.layout(attempt.cores, not program.is_parallel, memory)
        return [*program.argv(ranks), "-nk", str(pools)]

    def _check_program(self, text: str) -> None:
        versions = BANNER.findall(text)
        if len(versions) > 1:
            raise CalculationError(
                f"{len(versions)} separate copies of pw.x ran in place of one, so its "
                "launcher does not fit its "
                "MPI. With srun, add --mpi=pmix or --mpi=pmi2 to the command; or use its own mpirun."
            )
        if versions and self.method["version"] != f"pw.x {versions[0]}":
            forget_version(self.program)
            require_unchanged("pw.x", self.method["version"], f"pw.x {versions[0]}")

    def _fail(self, cause: str) -> NoReturn:
        raise CalculationError(f"{cause.rstrip('.')}. The end of pw.x's log:\n{self.log_tail}")


def _tail(text: str) -> str:
    """The last lines that say something: not the timing table, nor MPI's notice of the abort."""
    text = re.split(r"\n\s+init_run\s+:|\n-{60,}\nMPI_ABORT", text)[0]
    return "\n".join([line.rstrip() for line in text.splitlines() if line.strip(" %")][-10:])


def _magnetic_warnings(outcome: Outcome, method: Method) -> list[str]:
    if outcome.magmoms is None or outcome.structure.multiplicity:
        return []
    started = starting_moments(outcome.structure, method)
    kept = np.abs(outcome.magmoms) > 0.05
    symbols = np.array(outcome.structure.symbols)
    warnings = []
    if collapsed := sorted(set(symbols[(np.abs(started) >= 0.3) & ~kept])):
        warnings.append(f"The magnetic moments on {', '.join(collapsed)} collapsed to zero.")
    if len(set(np.sign(started * outcome.magmoms)[kept & (np.abs(started) >= 0.3)])) > 1:
        warnings.append("Some magnetic moments changed sign, so the order is not the one given.")
    return warnings
