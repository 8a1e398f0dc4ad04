"""What is installed and configured, and whether it works."""

import os
import platform
import shutil
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec

from atomatic_wf import __version__, engine
from atomatic_wf.api.project import Project
from atomatic_wf.calculators import BUILT_IN, calculator_class, canonical_name
from atomatic_wf.calculators.conda import is_installed
from atomatic_wf.calculators.custom import registered_names
from atomatic_wf.calculators.espresso import installation
from atomatic_wf.calculators.espresso.pseudopotentials import find_pseudopotential
from atomatic_wf.config import config_path, read_config
from atomatic_wf.engine.slurm.profiles import load_profile
from atomatic_wf.errors import AtomaticError, InputError
from atomatic_wf.structures.build import build

Finding = tuple[str, str]  # "ok" or "absent", and the detail


def set_up(name: str) -> str:
    name = canonical_name(name)
    calculator = calculator_class(name)(name=name)
    if name in BUILT_IN:
        calculator.check(build("Al").structure)
    calculator.prepare({"Al"})
    return _calculator(name)[1]


def check_installation(project: str | None) -> list[dict[str, str]]:
    checks: dict[str, Callable[[], Finding]] = {
        "atomatic": _versions,
        "configuration": lambda: ("ok" if read_config() else "absent", str(config_path())),
        "cores": lambda: ("ok", str(engine.core_budget())),
        "project": lambda: _project(project),
        "model": _model,
        **{name: partial(_calculator, name) for name in BUILT_IN},
    }
    try:
        checks |= {name: partial(_calculator, name) for name in registered_names()}
        checks |= {
            f"executor {name}": partial(_executor, name) for name in read_config().get("executors", {})
        }
    except InputError:
        pass  # reported under "configuration"
    findings = []
    for part, check in checks.items():
        try:
            state, detail = check()
        except AtomaticError as error:
            state, detail = "broken", str(error)
        findings.append({"part": part, "state": state, "detail": detail})
    return findings


def _versions() -> Finding:
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("jobflow", "ase", "h5py", "pyiron_base", "langgraph")
    )
    return "ok", f"{__version__} on Python {platform.python_version()}; {libraries}"


def _project(path: str | None) -> Finding:
    folder = Project(path).path
    if not os.access(next(parent for parent in (folder, *folder.parents) if parent.exists()), os.W_OK):
        raise InputError(f"{folder} cannot be written to. Choose another with --project.")
    return ("ok", str(folder)) if folder.exists() else ("absent", f"{folder} is made by the first submission")


def _model() -> Finding:
    if model := os.environ.get("ATOMATIC_MODEL"):
        return "ok", f"{model}; OPENAI_API_KEY is {'set' if os.environ.get('OPENAI_API_KEY') else 'not set'}"
    return "absent", "$ATOMATIC_MODEL is not set, so the built-in parser reads requests"


def _calculator(name: str) -> Finding:
    if name == "sevennet" and find_spec("sevenn") is None:
        return "absent", "optional: pip install '.[mlip]'"
    if name != "espresso":
        return "ok", calculator_class(name)(name=name).method(build("Al").structure, None)["version"]
    program = installation.find_program()
    if program.origin == "cache" and not is_installed(installation.cache_prefix()):
        return "absent", "installed on first need, or now by `atomatic setup espresso`"
    folder = find_pseudopotential("Al", "efficiency").path.parent
    return (
        "ok",
        f"pw.x {program.version()} at {program.executable} (from {program.origin}); SSSP in {folder}",
    )


def _executor(name: str) -> Finding:
    profile = load_profile(name)
    if not shutil.which("sbatch"):
        return "absent", "Slurm's sbatch is not on this machine"
    return "ok", f"{profile.cores} cores a job for {profile.time}"
