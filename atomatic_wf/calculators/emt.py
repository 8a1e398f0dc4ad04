from typing import ClassVar

from atomatic_wf.calculators.ase_driver import compute_with_ase
from atomatic_wf.calculators.base import Calculator, Goal, Method, Outcome, Purpose
from atomatic_wf.errors import InputError
from atomatic_wf.structures.value import Structure

# ASE also accepts H, C, N and O, whose parameters are for demonstrations only.
EMT_ELEMENTS = ("Al", "Ni", "Cu", "Pd", "Ag", "Pt", "Au")


class Emt(Calculator):
    """Effective-medium theory: instant and rough, for Al, Ni, Cu, Pd, Ag, Pt, Au and their alloys."""

    note: ClassVar[str] = "EMT is a quick, rough model; use DFT for numbers to publish."
    volume_step: ClassVar[float] = 0.01

    def check(self, structure: Structure) -> None:
        if outside := [element for element in structure.elements if element not in EMT_ELEMENTS]:
            raise InputError(
                f"EMT cannot describe {', '.join(outside)}: it serves only {', '.join(EMT_ELEMENTS)}. "
                "Use the calculator espresso (DFT) or sevennet."
            )

    def method(self, structure: Structure, gap: float | None, purpose: Purpose = "standard") -> Method:
        import ase

        return {"calculator": self.name, "version": f"ase {ase.__version__}"}

    def tolerances(self) -> tuple[float, float]:
        return 1e-5, 1e-4

    def strain(self, gap: float | None) -> float:
        return 0.002

    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        return 5e-4 * len(structure) * n_cells

    @classmethod
    def compute(cls, structure: Structure, method: Method, goal: Goal) -> Outcome:
        from ase.calculators.emt import EMT

        return compute_with_ase(EMT(), structure, goal)
