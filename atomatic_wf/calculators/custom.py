"""The user's own ASE calculators. Only the configuration file and entry points can name the code to run."""

import hashlib
import json
import sys
from contextlib import chdir
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, NoReturn

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import override

from atomatic_wf.calculators.ase_calculator import AseCalculator
from atomatic_wf.calculators.base import Knowledge, Method
from atomatic_wf.calculators.calibration import Calibration
from atomatic_wf.calculators.checksums import checksum
from atomatic_wf.calculators.goals import AseGoal, Goal, GoalResult
from atomatic_wf.config import config_path, read_config, read_section
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.errors import InputError
from atomatic_wf.installed import printing_to_standard_error
from atomatic_wf.prose import values_of
from atomatic_wf.structures.core.value import Structure

_ENTRY_POINT_GROUP = "atomatic.calculators"


class Registration(BaseModel):
    """A `[calculators.NAME]` table."""

    model_config = ConfigDict(extra="forbid")

    factory: str | None = Field(None, pattern=r"^[\w.]+:[\w.]+$")  # else the entry point of that name
    arguments: dict[str, Any] = {}
    elements: list[str] | None = None
    files: list[Path] = []
    version: str = ""
    cores: int = Field(1, ge=1)
    expensive: bool = False
    knows: list[Knowledge] = ["molecules"]
    max_force_eV_A: float = Field(1e-3, gt=0)
    max_stress_GPa: float = Field(0.01, gt=0)


def configured_names() -> list[str]:
    """Return the names of the `[calculators.NAME]` tables in the configuration."""
    configured = read_config().get("calculators", {})
    if not isinstance(configured, dict):
        raise InputError(f"{config_path()}: calculators must be tables, such as [calculators.mine].")
    return list(configured)


def registered_names() -> list[str]:
    """Return the names of the user's own calculators, from the configuration and from entry points."""
    return sorted({*configured_names(), *_offered_factories()})


@cache
def _offered_factories() -> dict[str, str]:
    return {entry.name: entry.value for entry in entry_points(group=_ENTRY_POINT_GROUP)}


class Custom(AseCalculator):
    """An ASE calculator that the user registered."""

    calibration: ClassVar[Calibration] = Calibration(stress_is_trusted=False)

    @override
    def make(self) -> Any:
        registration = _registration(self.name)
        return resolve_name(str(registration.factory))(**registration.arguments)

    @override
    def identity(self) -> dict[str, Any]:
        return _identity(self.name)

    def only_method(self) -> None:
        """Return None, since its table also sets tolerances and limits, which the method does not hold."""

    @override
    def knows(self, what: Knowledge) -> bool:
        return what in _registration(self.name).knows

    @override
    def served_elements(self) -> list[str] | None:
        return _registration(self.name).elements

    @classmethod
    @override
    def methods_text(cls, methods: list[Method]) -> str:
        factories, versions = values_of(methods, "factory"), values_of(methods, "version")
        return f"Energies and forces came from the ASE calculator {factories} ({versions})."

    @override
    def tolerances(self) -> tuple[float, float]:
        registration = _registration(self.name)
        return registration.max_force_eV_A, registration.max_stress_GPa

    @override
    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        n_atoms = len(structure) * n_cells
        return 30.0 * n_atoms**2 if _registration(self.name).expensive else 0.05 * n_atoms

    @override
    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        registration = _registration(self.name)
        return {"max_cores": registration.cores, "expensive": registration.expensive}

    @classmethod
    @override
    def compute(cls, structure: Structure, method: Method, goal: Goal | AseGoal) -> GoalResult:
        # File-based calculators write where they stand.
        with current_attempt().scratch() as folder, chdir(folder):
            return super().compute(structure, method, goal)


class Missing(Custom):
    """A calculator that a stored job names, and that is neither installed nor registered any more."""

    model_config = ConfigDict(extra="allow")

    @override
    def served_elements(self) -> NoReturn:
        raise InputError(f"The calculator {self.name} is not installed. Install it again, or name another.")

    identity = served_elements

    @override
    def knows(self, what: Knowledge) -> bool:
        return False  # so that another calculator can go on from its results


def _registration(name: str) -> Registration:
    registration = read_section(Registration, "calculators", name)
    if registration.factory is None:
        if name not in _offered_factories():
            raise InputError(f'{config_path()}: calculators.{name} needs factory = "module:callable".')
        registration.factory = _offered_factories()[name]
    for file in registration.files:
        if not file.is_absolute() or not file.is_file():
            raise InputError(
                f"{config_path()}: calculators.{name}.files: {file} is no absolute path to a file."
            )
    return registration


def _identity(name: str) -> dict[str, Any]:
    registration = _registration(name)
    factory = str(registration.factory)
    try:
        with printing_to_standard_error():
            module = sys.modules[resolve_name(factory).__module__]
    except (ImportError, AttributeError, SystemExit) as error:
        raise InputError(f"The calculator {name}: cannot import {factory} ({error}).") from error
    package = sys.modules[module.__name__.partition(".")[0]]
    source = [Path(module.__file__)] if getattr(module, "__file__", None) and module.__file__ else []
    arguments = json.dumps(registration.arguments, sort_keys=True, default=str)
    return {
        "factory": factory,
        "version": f"{package.__name__} {getattr(package, '__version__', '')} {registration.version}".strip(),
        # Hashed, because the arguments of a hosted model may hold a key.
        "arguments_sha256": hashlib.sha256(arguments.encode()).hexdigest(),
        "files_sha256": [checksum(file) for file in [*source, *registration.files]],
    }
