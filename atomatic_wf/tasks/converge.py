from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.volume_search import scaled
from atomatic_wf.errors import CalculationError
from atomatic_wf.structures.reduction import reduce_cell
from atomatic_wf.structures.symmetry import operations
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Calculating, Output, Request, Workload
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.procedures.crystal import BulkTask
from atomatic_wf.tasks.procedures.survey import survey

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each quantity's key in the table, its unit and its default tolerance.
_QUANTITIES = {
    "energy": ("energy_per_atom_eV", "eV/atom", 0.001),
    "pressure": ("pressure_GPa", "GPa", 0.05),
    "bulk_modulus": ("bulk_modulus_GPa", "GPa", 1.0),
}


class Converge(BulkTask):
    """Raise the DFT cutoff, then the mesh, until a quantity settles. Later steps use the settings found."""

    quantity: Literal["energy", "pressure", "bulk_modulus"] = Field("energy", description="What must settle")
    tolerance: float | None = Field(None, gt=0, description="Default: 0.001 eV/atom, 0.05 GPa, 1 GPa")
    max_levels: int = Field(8, ge=2, le=20, description="Fail after this many settings of each")

    needs_relaxed: ClassVar[bool] = False
    has_plot: ClassVar[bool] = True
    headline: ClassVar[tuple[str, ...]] = ("ecutwfc_Ry", "ecutrho_Ry", "kpoints")

    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        calculator.check(structure)
        calculator.refined(structure, None, "mesh")

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = reduce_cell(structure).primitive
        count = 6 * len(self._ratios)
        return Workload(count, 3 * count * calculator.core_seconds(primitive, len(operations(primitive))))

    def run(self, material: Material) -> Calculating[tuple[Material, Output]]:
        structure, calculator = reduce_cell(material.structure).primitive, material.calculator
        found = yield from survey(calculator, structure)
        gap = found.gap if found else None
        table: list[dict[str, Any]] = []
        for knob in ("cutoff", "mesh"):
            calculator = yield from self._raise(knob, calculator, structure, gap, table)
        method = calculator.method(structure, gap)
        output = {
            **_settings(method),
            "quantity": self.quantity,
            "tolerance": self._tolerance,
            "table": {column: [row[column] for row in table] for column in table[0]},
            "method": method,
        }
        return material.knowing(converged=calculator.model_dump(mode="json"), survey={"gap_eV": gap}), output

    def _raise(
        self,
        knob: str,
        calculator: Calculator,
        structure: Structure,
        gap: float | None,
        table: list[dict[str, Any]],
    ) -> Calculating[Calculator]:
        """The cheapest setting that agrees with the finer ones after it."""
        key, unit, _ = _QUANTITIES[self.quantity]
        # A metal's values swing with the mesh, so two neighbours can agree by chance.
        n_agreeing = 3 if knob == "mesh" and gap is None else 2
        tried, values = [], []
        for level in range(self.max_levels):
            method = calculator.method(structure, gap)
            points = yield [
                Request(f"{knob} {level + 1}", scaled(structure, ratio), method) for ratio in self._ratios
            ]
            modulus = (points[0].pressure - points[-1].pressure) / 0.04
            measured = {"energy": points[0].energy / len(structure), "pressure": points[0].pressure}
            tried.append(calculator)
            values.append(measured.get(self.quantity, modulus))
            table.append({"varied": knob, **_settings(method), key: values[-1]})
            if len(values) >= n_agreeing and np.ptp(values[-n_agreeing:]) < self._tolerance:
                return tried[-n_agreeing]
            calculator = calculator.refined(structure, gap, knob)
        raise CalculationError(
            f"The {self.quantity} did not settle within {self._tolerance:g} {unit} as the {knob} rose "
            f"({', '.join(f'{value:.5f}' for value in values)}). Raise max_levels or the tolerance."
        )

    @property
    def _ratios(self) -> tuple[float, ...]:
        return (0.98, 1.02) if self.quantity == "bulk_modulus" else (1.0,)

    @property
    def _tolerance(self) -> float:
        return self.tolerance or _QUANTITIES[self.quantity][2]

    @classmethod
    def plot(cls, figure: "Figure", output: Output) -> None:
        key, unit, _ = _QUANTITIES[output["quantity"]]
        table = output["table"]
        knobs = [("cutoff", "ecutwfc_Ry", "Cutoff (Ry)"), ("mesh", "kpoints", "k-point mesh")]
        for axes, (knob, column, label) in zip(figure.subplots(1, 2), knobs, strict=True):
            rows = [index for index, varied in enumerate(table["varied"]) if varied == knob]
            names = ["×".join(f"{n:g}" for n in np.atleast_1d(table[column][row])) for row in rows]
            changes = np.array(table[key])[rows] - table[key][rows[-1]]
            chosen = [table[column][row] for row in rows].index(output[column])
            axes.axhspan(-output["tolerance"], output["tolerance"], color="0.9", label="tolerance")
            axes.plot(names, changes, "o-")
            axes.plot(chosen, changes[chosen], "*", markersize=14, label="chosen")
            axes.set(xlabel=label, ylabel=f"{output['quantity'].replace('_', ' ')} − finest ({unit})")
            axes.legend()


def _settings(method: dict[str, Any]) -> dict[str, Any]:
    parameters = method["parameters"]
    return {
        "ecutwfc_Ry": parameters["ecutwfc"],
        "ecutrho_Ry": parameters["ecutrho"],
        "kpoints": method["kpoints"],
    }
