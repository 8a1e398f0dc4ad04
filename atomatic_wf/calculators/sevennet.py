"""The calculator `sevennet`: a machine-learned potential, with its published weights."""

from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Literal

from ase.data import chemical_symbols
from pydantic import Field
from typing_extensions import override

from atomatic_wf.calculators.anions import anion_shifts
from atomatic_wf.calculators.ase_calculator import AseCalculator
from atomatic_wf.calculators.base import Diagnosis, Knowledge, Method
from atomatic_wf.calculators.calibration import Calibration
from atomatic_wf.calculators.checksums import checksum
from atomatic_wf.calculators.dispersion import HELP, Dispersion, dispersion_text
from atomatic_wf.calculators.parts import HasUsualSettings, ShiftsReferences
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.errors import InputError
from atomatic_wf.prose import Citation, values_of
from atomatic_wf.structures.core.neighbours import nearest_pairs
from atomatic_wf.structures.core.value import Structure

_WEIGHTS = {
    "7net-l3i5": "SevenNet_l3i5/checkpoint_l3i5.pth",
    "7net-0": "SevenNet_0__11Jul2024/checkpoint_sevennet_0.pth",
}
_PAPER = Citation(
    "Y. Park, J. Kim, S. Hwang and S. Han, J. Chem. Theory Comput. 20, 4857 (2024)",
    "10.1021/acs.jctc.4c00190",
)
# The Materials Project, whose data it was fitted to, computes oxides and fluorides of these metals with a
# Hubbard U, and the metals without. These are the shifts in eV that join the two scales, from A. Wang et al.,
# Sci. Rep. 11, 15496 (2021); they were fitted together with those of the anions.
_HUBBARD_SHIFTS = {
    "V": 1.7, "Cr": 1.999, "Mn": 1.668, "Fe": 2.256, "Co": 1.638, "Ni": 2.541, "Mo": 3.202, "W": 4.438,
}  # fmt: skip
_ANION_SHIFTS = {"O": 0.687, "F": 0.462, "Cl": 0.614, "N": 0.361, "H": 0.179}
_CUTOFF_A = 5.0
_LOOSEST_SOLID_A3 = 200  # for each atom; more is a free atom in a box
_SMALL_CELL = 200  # atoms; below this, threads and a place in a queue cost more than they give
_LOADED_MB, _MB_PER_PAIR = 600, 0.33  # measured on Si, Cu and diamond
_PAIRS_PER_DENSITY, _USUAL_DENSITY = 524, 0.08  # the Å³ within its cutoff; atoms per Å³


class SevenNet(AseCalculator, HasUsualSettings, ShiftsReferences):
    """A machine-learned potential fitted to PBE: seconds for most elements. Needs the `mlip` extra."""

    model: Literal["7net-l3i5", "7net-0"] = Field("7net-l3i5", description="Which published weights")
    dispersion: Dispersion = Field(None, description=HELP)

    phrases: ClassVar[str] = (
        r"sevenn|7net"
        r"|(?:machine learn(?:ed|ing|t)|ml|neural network)(?: interatomic)? (?:potential"
        r"|force field|model)"
    )
    note: ClassVar[str] = "SevenNet is a machine-learned estimate of DFT."
    shift_source: ClassVar[str] = "the corrections of Wang et al., Sci. Rep. 11, 15496 (2021)"
    calibration: ClassVar[Calibration] = Calibration(least_volume_ratio=0.75)
    elements: ClassVar[tuple[str, ...]] = (*chemical_symbols[1:84], *chemical_symbols[89:95])

    @override
    def make(self) -> Any:
        import torch

        torch.set_num_threads(current_attempt().cores)
        calculator = _load(self.model, self.identity()["weights_sha256"])
        calculator.reset()
        current_attempt().log(f"SevenNet runs on {calculator.device}")
        if not self.dispersion:
            return calculator
        from dftd3.ase import DFTD3

        damping = {"d3": "d3zero", "d3bj": "d3bj"}[self.dispersion]
        # Without a width, pairs that cross the cutoff make the stress jump.
        return DFTD3(method="pbe", damping=damping, realspace_cutoff={"width2": 2.0}).add_calculator(
            calculator
        )

    @override
    def identity(self) -> dict[str, Any]:
        self._require_extra()
        versions = f"sevenn {version('sevenn')}" + (f", dftd3 {version('dftd3')}" if self.dispersion else "")
        return {"weights_sha256": checksum(_weights(self.model)), "version": versions}

    @override
    def knows(self, what: Knowledge) -> bool:
        return bool(self.dispersion) if what == "dispersion" else super().knows(what)

    @override
    def open_settings(self) -> set[str]:
        return {"dispersion"}

    def _method(self) -> Method:
        """Leave out what is not set, as the stored keys do."""
        return {key: value for key, value in super()._method().items() if value is not None}

    @override
    def check(self, structure: Structure) -> None:
        self._require_extra()
        super().check(structure)

    @override
    def doubts(self, structure: Structure) -> list[str]:
        doubts = super().doubts(structure)
        is_solid = structure.pbc.all() and structure.volume / len(structure) < _LOOSEST_SOLID_A3
        if is_solid and not len(nearest_pairs(structure, _CUTOFF_A, per_atom=1).distance):
            doubts.append(
                f"The atoms of {structure.formula} lie beyond SevenNet's reach of {_CUTOFF_A:g} Å, so it "
                "sees no force and keeps any cell. Use DFT."
            )
        return doubts

    def _require_extra(self) -> None:
        _weights(self.model)
        if self.dispersion and not find_spec("dftd3"):
            raise InputError("dispersion needs dftd3. In atomatic's folder, run: pip install '.[mlip]'")

    @override
    def title(self) -> str:
        return "SevenNet"

    @override
    def diagnose(self) -> Diagnosis:
        return (
            super().diagnose()
            if find_spec("sevenn")
            else Diagnosis("absent", "optional: pip install '.[mlip]'")
        )

    @classmethod
    @override
    def methods_text(cls, methods: list[Method]) -> str:
        return (
            f"Energies and forces came from the machine-learned potential SevenNet {_PAPER} "
            f"({values_of(methods, 'version')}, weights {values_of(methods, 'model')}). "
            f"{dispersion_text(methods)}"
        ).strip()

    @override
    def reference_shifts(self, compound: Structure) -> dict[str, float]:
        shifts = anion_shifts(compound, _ANION_SHIFTS)
        if "O" in compound.elements or "F" in compound.elements:
            shifts |= {metal: shift for metal, shift in _HUBBARD_SHIFTS.items() if metal in compound.elements}
        return shifts

    @override
    def tolerances(self) -> tuple[float, float]:
        return 5e-4, 5e-3  # single precision

    @override
    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        density = len(structure) / structure.volume if structure.pbc.all() else _USUAL_DENSITY
        n_pairs = len(structure) * max(_PAIRS_PER_DENSITY * density, 20)
        large = {"max_cores": 8, "expensive": True} if len(structure) > _SMALL_CELL else {}
        return {"memory_MB": round(_LOADED_MB + _MB_PER_PAIR * n_pairs)} | large


def _weights(model: str) -> Path:
    # Found without importing sevenn: that takes seconds, and torch does not survive a fork.
    package = find_spec("sevenn")
    if package is None or package.origin is None:
        raise InputError("sevennet needs the mlip extra. In atomatic's folder, run: pip install '.[mlip]'")
    return Path(package.origin).parent / "pretrained_potentials" / _WEIGHTS[model]


@cache
def _load(model: str, weights_sha256: str) -> Any:
    """Load the model once for each worker. The device `auto` takes a GPU when there is one."""
    from sevenn.calculator import SevenNetCalculator

    return SevenNetCalculator(str(_weights(model)), device="auto")
