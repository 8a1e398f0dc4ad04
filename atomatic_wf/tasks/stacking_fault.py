from typing import TYPE_CHECKING, Annotated, Any, TypedDict

import numpy as np
from pydantic import Field

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.errors import InputError
from atomatic_wf.prose import values_of
from atomatic_wf.structures.reduction import reduce_cell
from atomatic_wf.structures.symmetry import space_group
from atomatic_wf.structures.value import Imported, Structure
from atomatic_wf.tasks.base import Calculating, Request, Values, Workload, calculate
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.outputs import PURE_NUMBER, DefectForceLimit, MethodUsed
from atomatic_wf.tasks.procedures.host import SupercellTask, defect_goal, prepare_host

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MJ_M2_PER_EV_A2 = 16_021.76634
_VACUUM_A = 12.0


class StackingFaultOutput(TypedDict):
    intrinsic_mJ_m2: Annotated[float, "After one partial Burgers vector"]
    unstable_mJ_m2: Annotated[float, "The highest on the way there"]
    shifts: Annotated[list[float], "In partial Burgers vectors, a/6 ⟨112⟩", PURE_NUMBER]
    energies_mJ_m2: Annotated[list[float], "At those"]
    n_layers: Annotated[int, "Of the slab"]
    defect_force_limit_eV_A: DefectForceLimit
    method: MethodUsed


class StackingFault(SupercellTask):
    """The generalised stacking-fault curve of an fcc metal, with its intrinsic and unstable energies.

    The upper half of a (111) slab slides along ⟨112⟩, and every layer is free along the normal. After seven
    shifts, one more is computed at the top of a spline through them.

    ## Checks

    - Any other lattice is refused, and so is a pressure.
    - Each of these is a warning: a negative intrinsic energy, a curve with no top, EMT, and with DFT a
      k-mesh, which is not checked.
    """

    layers: int = Field(12, ge=6, le=120, description="Of the slab")

    Output = StackingFaultOutput
    title = "Stacking faults"
    headline = ("intrinsic_mJ_m2", "unstable_mJ_m2")
    trusts_emt = False
    phrases = {
        r"(intrinsic|unstable) stacking fault(?: energ(?:y|ies))?": r"\1_mJ_m2",
        r"(?:generali[sz]ed )?stacking faults?(?: (?:energ(?:y|ies)|curves?)){0,2}": None,
    }
    topic = "stacking fault"

    def preview(self, structure: Structure) -> Imported:
        primitive = reduce_cell(structure).primitive
        group = space_group(primitive)
        if len(primitive) > 1 or not group or group.number != 225:
            raise InputError(f"stacking_fault is for fcc elements, which this {structure.formula} is not.")
        return Imported(structure)

    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        if pressure_GPa:
            raise InputError(f"A slab cannot hold {pressure_GPa:g} GPa. Relax at 0 GPa for this.")

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        slab = self._slab(reduce_cell(structure).primitive, 0).replace(pbc=[True, True, False])
        return Workload(8, 8 * 5 * calculator.core_seconds(slab, 4))

    def run(self, material: Material) -> Calculating[tuple[Material, StackingFaultOutput]]:
        material = (yield from prepare_host(material)).material
        calculator, primitive = material.calculator, reduce_cell(material.structure).primitive
        perfect = self._slab(primitive, 0)
        method = calculator.method(perfect.replace(pbc=[True, True, False]), material.gap, "defect")

        def request(shift: float) -> Request:
            return Request(
                f"shift {shift:.3f}", self._slab(primitive, shift), method, defect_goal(calculator)
            )

        shifts = np.linspace(0, 1, 7).tolist()
        totals = {
            shift: found.energy
            for shift, found in zip(shifts, (yield list(map(request, shifts))), strict=True)
        }
        fine, smooth = _spline(shifts, list(totals.values()))
        if np.abs((top := float(fine[smooth.argmax()])) - np.array(shifts)).min() > 0.01:
            totals[top] = (yield from calculate(request(top))).energy
        area = np.linalg.norm(np.cross(*perfect.cell[:2]))
        energies = [(totals[shift] - totals[0]) / area * _MJ_M2_PER_EV_A2 for shift in sorted(totals)]
        return material.warned(*_warnings(energies, calculator)), {
            "intrinsic_mJ_m2": energies[-1],
            "unstable_mJ_m2": max(energies),
            "shifts": sorted(totals),
            "energies_mJ_m2": energies,
            "n_layers": self.layers,
            "defect_force_limit_eV_A": defect_goal(calculator).max_force_eV_A,
            "method": method,
        }

    def _slab(self, primitive: Structure, shift: float) -> Structure:
        bond = (2**0.5 * primitive.volume) ** (1 / 3)
        a, b = bond * np.array([[1, 0, 0], [0.5, 3**0.5 / 2, 0]])
        levels, gap = np.arange(self.layers), bond * (2 / 3) ** 0.5
        # Each layer lies one partial vector beside the last, and the fault adds another.
        aside = (levels + shift * (levels >= self.layers // 2)) % 3
        return primitive.take(0 * levels).replace(
            cell=[a, b, [0, 0, levels[-1] * gap + _VACUUM_A]],
            positions=np.outer(aside, (a + b) / 3) + np.outer(levels * gap + _VACUUM_A / 2, [0, 0, 1]),
            fixed=[[True, True, False]] * self.layers,
        )

    @classmethod
    def methods_text(cls, outputs: list[Values]) -> str:
        return (
            f"Stacking-fault energies are those of (111) slabs of {values_of(outputs, 'n_layers')} layers, "
            "whose halves were shifted along ⟨112⟩ and whose layers relaxed along the normal."
        )

    @classmethod
    def curves(cls, output: Values) -> dict[str, dict[str, Any]]:
        return {"fault": {"shift": output["shifts"], "energy_mJ_m2": output["energies_mJ_m2"]}}

    @classmethod
    def cell_labels(cls, output: Values) -> dict[str, str]:
        top = output["shifts"][np.argmax(output["energies_mJ_m2"])]
        return {"intrinsic": "shift 1.000", "unstable": f"shift {top:.3f}"}

    @classmethod
    def plot(cls, figure: "Figure", output: Values) -> None:
        axes = figure.subplots()
        [line] = axes.plot(*_spline(output["shifts"], output["energies_mJ_m2"]))
        axes.plot(output["shifts"], output["energies_mJ_m2"], "o", color=line.get_color())
        axes.axhline(0, color="0.85", linewidth=0.8, zorder=0)
        axes.set(xlabel="Shift (a/6 ⟨112⟩)", ylabel="Fault energy (mJ/m²)")


def _spline(shifts: list[float], energies: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """Symmetry makes both ends flat."""
    from scipy.interpolate import CubicSpline

    fine = np.linspace(0, 1, 201)
    return fine, CubicSpline(shifts, energies, bc_type="clamped")(fine)


def _warnings(energies: list[float], calculator: Calculator) -> list[str]:
    warnings = list(filter(None, [calculator.phase_doubt]))
    if energies[-1] < 0:
        warnings.append("The intrinsic energy is negative: with this calculator, hcp is lower than fcc.")
    if max(energies) == energies[-1]:
        warnings.append("The curve rises all the way, so the fault is not even metastable.")
    if "mesh" in calculator.knobs:
        warnings.append(
            "A stacking fault needs a dense k-mesh, and this one was not checked. Range over its spacing."
        )
    return warnings
