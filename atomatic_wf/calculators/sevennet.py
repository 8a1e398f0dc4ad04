from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from atomatic_wf.calculators.ase_driver import compute_with_ase
from atomatic_wf.calculators.base import Calculator, Goal, Method, Outcome, Purpose
from atomatic_wf.calculators.checksums import checksum, require_unchanged
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.errors import InputError
from atomatic_wf.structures.value import Structure

_WEIGHTS = {
    "7net-l3i5": "SevenNet_l3i5/checkpoint_l3i5.pth",
    "7net-0": "SevenNet_0__11Jul2024/checkpoint_sevennet_0.pth",
}
_TRAINED_NUMBERS = {*range(1, 84), *range(89, 95)}
_SMALL_CELL = 200  # atoms; below this, threads and a place in a queue cost more than they give


class SevenNet(Calculator):
    """A machine-learned potential fitted to PBE: seconds for most elements. Needs the `mlip` extra."""

    model: Literal["7net-l3i5", "7net-0"] = Field("7net-l3i5", description="Which published weights")

    note: ClassVar[str] = "SevenNet is a machine-learned estimate of DFT, often 10 to 30 % too soft."

    def check(self, structure: Structure) -> None:
        _weights(self.model)
        pairs = zip(structure.symbols, structure.numbers, strict=True)
        if outside := sorted({symbol for symbol, number in pairs if number not in _TRAINED_NUMBERS}):
            raise InputError(f"SevenNet was not trained on {', '.join(outside)}. Use another calculator.")

    def method(self, structure: Structure, gap: float | None, purpose: Purpose = "standard") -> Method:
        return {"calculator": self.name, "model": self.model, **_identity(self.model)}

    def tolerances(self) -> tuple[float, float]:
        return 5e-4, 5e-3  # single precision

    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        return 0.05 * len(structure) * n_cells

    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        return {"max_cores": 8, "expensive": True} if len(structure) > _SMALL_CELL else {}

    @classmethod
    def compute(cls, structure: Structure, method: Method, goal: Goal) -> Outcome:
        import torch

        identity = _identity(method["model"])
        require_unchanged("SevenNet", {key: method[key] for key in identity}, identity)
        torch.set_num_threads(current_attempt().cores)
        calculator = _load(method["model"], identity["weights_sha256"])
        calculator.reset()
        current_attempt().log(f"SevenNet runs on {calculator.device}")
        return compute_with_ase(calculator, structure, goal)


def _weights(model: str) -> Path:
    # Found without importing sevenn: that takes seconds, and torch does not survive a fork.
    package = find_spec("sevenn")
    if package is None or package.origin is None:
        raise InputError("sevennet needs the mlip extra. In atomatic's folder, run: pip install '.[mlip]'")
    return Path(package.origin).parent / "pretrained_potentials" / _WEIGHTS[model]


def _identity(model: str) -> dict[str, str]:
    return {"weights_sha256": checksum(_weights(model)), "version": f"sevenn {version('sevenn')}"}


@cache
def _load(model: str, weights_sha256: str) -> Any:
    """Once per worker; `auto` takes a GPU when there is one."""
    from sevenn.calculator import SevenNetCalculator

    return SevenNetCalculator(str(_weights(model)), device="auto")
