"""The user's own ASE calculators. Only the configuration file and entry points can name the code to run."""

import json
import sys
from contextlib import chdir
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from atomatic_wf.calculators.ase_driver import compute_with_ase
from atomatic_wf.calculators.base import Calculator, Goal, Method, Outcome, Purpose
from atomatic_wf.calculators.checksums import checksum, require_unchanged
from atomatic_wf.config import config_path, read_config, read_section
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.errors import InputError
from atomatic_wf.structures.value import Structure

ENTRY_POINT_GROUP = "atomatic.calculators"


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
    max_force_eV_A: float = Field(1e-3, gt=0)
    max_stress_GPa: float = Field(0.01, gt=0)


def registered_names() -> list[str]:
    configured = read_config().get("calculators", {})
    if not isinstance(configured, dict):
        raise InputError(f"{config_path()}: calculators must be tables, such as [calculators.mace].")
    return sorted({*configured, *entry_points(group=ENTRY_POINT_GROUP).names})


class Custom(Calculator):
    """An ASE calculator that the user registered."""

    stress_is_trusted: ClassVar[bool] = False

    def check(self, structure: Structure) -> None:
        served = _registration(self.name).elements
        if served is not None and (outside := sorted(set(structure.elements) - set(served))):
            raise InputError(
                f"The calculator {self.name} is registered for {', '.join(served)}, "
                f"not {', '.join(outside)}. Use another calculator."
            )

    def method(self, structure: Structure, gap: float | None, purpose: Purpose = "standard") -> Method:
        return _identity(self.name)

    def tolerances(self) -> tuple[float, float]:
        registration = _registration(self.name)
        return registration.max_force_eV_A, registration.max_stress_GPa

    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        n_atoms = len(structure) * n_cells
        return 30.0 * n_atoms**2 if _registration(self.name).expensive else 0.05 * n_atoms

    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        registration = _registration(self.name)
        return {"max_cores": registration.cores, "expensive": registration.expensive}

    @classmethod
    def compute(cls, structure: Structure, method: Method, goal: Goal) -> Outcome:
        name = method["calculator"]
        require_unchanged(f"The calculator {name}", method, _identity(name))
        # File-based calculators write where they stand.
        with current_attempt().scratch() as folder, chdir(folder):
            calculator = resolve_name(method["factory"])(**_registration(name).arguments)
            return compute_with_ase(calculator, structure, goal)


def _registration(name: str) -> Registration:
    registration = read_section(Registration, "calculators", name)
    if registration.factory is None:
        offered = entry_points(group=ENTRY_POINT_GROUP, name=name)
        if not offered:
            raise InputError(f'{config_path()}: calculators.{name} needs factory = "module:callable".')
        registration.factory = next(iter(offered)).value
    for file in registration.files:
        if not file.is_absolute() or not file.is_file():
            raise InputError(
                f"{config_path()}: calculators.{name}.files: {file} is no absolute path to a file."
            )
    return registration


def _identity(name: str) -> Method:
    import hashlib

    registration = _registration(name)
    factory = str(registration.factory)
    try:
        module = sys.modules[resolve_name(factory).__module__]
    except (ImportError, AttributeError) as error:
        raise InputError(f"The calculator {name}: cannot import {factory} ({error}).") from error
    package = sys.modules[module.__name__.partition(".")[0]]
    source = [Path(module.__file__)] if getattr(module, "__file__", None) and module.__file__ else []
    arguments = json.dumps(registration.arguments, sort_keys=True, default=str)
    return {
        "calculator": name,
        "factory": factory,
        "version": f"{package.__name__} {getattr(package, '__version__', '')} {registration.version}".strip(),
        # Hashed, because the arguments of a hosted model may hold a key.
        "arguments_sha256": hashlib.sha256(arguments.encode()).hexdigest(),
        "files_sha256": [checksum(file) for file in [*source, *registration.files]],
    }
