"""What is installed and configured, and whether it works."""

import os
import platform
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from atomatic_wf import __version__, calculators, engine
from atomatic_wf.api.project import Project
from atomatic_wf.calculators import calculator_names, named_calculator
from atomatic_wf.calculators.base import Calculator, Diagnosis
from atomatic_wf.calculators.custom import configured_names
from atomatic_wf.calculators.executors import executor_profile
from atomatic_wf.config import config_path, read_config
from atomatic_wf.errors import AtomaticError, InputError
from atomatic_wf.installed import Plugin, plugins
from atomatic_wf.workflow import registry
from atomatic_wf.workflow.task import Task


def set_up(name: str) -> str:
    """Install a calculator if it is missing, and return what `doctor` says of it."""
    named_calculator(name).prepare({"Al"})
    found = _calculator(name)
    if found.state != "ok":
        raise InputError(f"{name} is not installed ({found.detail}).")
    return found.detail


def check_installation(project: str | None) -> list[dict[str, str]]:
    """Return the name, the state and the details of each part. No broken part hides another."""
    checks: dict[str, Callable[[], Diagnosis]] = {
        "atomatic": _versions,
        "configuration": lambda: Diagnosis("ok" if read_config() else "absent", str(config_path())),
        "cores": lambda: Diagnosis("ok", str(engine.core_budget())),
        "project": lambda: _project(project),
        "model": _model,
    }
    for name in calculators.BUILT_IN:
        checks[name] = partial(_calculator, name)
    for name, plugin in plugins().items():
        checks[f"plug-in {name}"] = partial(_plugin, plugin)
    with suppress(InputError):  # a broken configuration is reported under its own name
        for name in [*calculator_names(), *configured_names()]:
            checks[name] = partial(_calculator, name)
        for name in read_config().get("executors", {}):
            checks[f"executor {name}"] = partial(_executor, name)

    findings = []
    for part, check in checks.items():
        try:
            state, detail = check()
        except AtomaticError as error:
            state, detail = "broken", str(error)
        findings.append({"part": part, "state": state, "detail": detail})
    return findings


def _versions() -> Diagnosis:
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("jobflow", "ase", "h5py", "pyiron_base", "langgraph")
    )
    return Diagnosis("ok", f"{__version__} on Python {platform.python_version()}; {libraries}")


def _project(path: str | None) -> Diagnosis:
    folder = Project(path).path
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    if not os.access(existing, os.W_OK):
        raise InputError(f"{folder} cannot be written to. Choose another with --project.")
    if folder.exists():
        return Diagnosis("ok", str(folder))
    return Diagnosis("absent", f"{folder} is made by the first submission")


def _model() -> Diagnosis:
    model = os.environ.get("ATOMATIC_MODEL")
    if not model:
        return Diagnosis("absent", "$ATOMATIC_MODEL is not set, so the built-in parser reads requests")
    key_state = "set" if os.environ.get("OPENAI_API_KEY") else "not set"
    return Diagnosis("ok", f"{model}; OPENAI_API_KEY is {key_state}")


def _calculator(name: str) -> Diagnosis:
    return named_calculator(name).diagnose()


def _plugin(plugin: Plugin) -> Diagnosis:
    if plugin.offered is None:
        raise plugin.refusal()
    is_task = issubclass(plugin.offered, Task)
    if not is_task and not issubclass(plugin.offered, Calculator):
        raise replace(plugin, problem="is neither a Task nor a Calculator").refusal()
    if is_task and plugin.name == "structure":
        raise replace(plugin, problem="has the one name that cannot be taken, so it is not used").refusal()
    detail = f"a {'task' if is_task else 'calculator'} of {plugin.package}"
    if plugin.name in (registry.BUILT_IN if is_task else calculators.BUILT_IN):
        detail += ", in place of the built-in one"
    return Diagnosis("ok", detail)


def _executor(name: str) -> Diagnosis:
    profile = executor_profile(name)
    if not shutil.which("sbatch"):
        return Diagnosis("absent", "Slurm's sbatch is not on this machine")
    return Diagnosis("ok", f"{profile.cores} cores a job for {profile.time}")
