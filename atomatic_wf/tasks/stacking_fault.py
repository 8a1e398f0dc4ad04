"""The task `stacking_fault`: half of a (111) slab slides over the other."""

from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, TypedDict

import numpy as np
from pydantic import Field
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.errors import InputError
from atomatic_wf.physics.host import MAX_SUPERCELL_ATOMS, defect_goal, prepare_host
from atomatic_wf.physics.slabs.cutting import terminations
from atomatic_wf.physics.slabs.slab_task import Faces, SlabTask
from atomatic_wf.prose import values_of
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import PURE_NUMBER, DefectForceLimit, MethodUsed
from atomatic_wf.workflow.task import Calculating, Request, Values, Workload
from atomatic_wf.workflow.task_parts import HasCells, HasCurves

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MJ_M2_PER_EV_A2 = 16_021.76634
_VACUUM_A = 12.0
_OPEN = (True, True, False)


class StackingFaultOutput(TypedDict):
    """What `stacking_fault` gives."""

    intrinsic_mJ_m2: Annotated[float, "After one partial Burgers vector"]
    unstable_mJ_m2: Annotated[float, "The highest on the way there"]
    shifts: Annotated[list[float], "In partial Burgers vectors, a/6 ⟨112⟩", PURE_NUMBER]
    energies_mJ_m2: Annotated[list[float], "At those"]
    faults_mJ_m2: NotRequired[Annotated[list[float], "Of a random alloy: each intrinsic fault in the mean"]]
    n_layers: Annotated[int, "Of the slab"]
    defect_force_limit_eV_A: DefectForceLimit
    method: MethodUsed


class StackingFault(SlabTask, HasCurves, HasCells):
    """The generalised stacking-fault curve of an fcc metal, with its intrinsic and unstable energies.

    The upper half of a (111) slab slides along ⟨112⟩, and every layer is free along the normal. After seven
    shifts, one more is computed at the top of a spline through them.

    For a [random alloy](sqs.md) on the fcc lattice, the curve is the mean over every (111) plane of its cell
    and the three directions of slip. The perfect and the faulted slab are relaxed in full. In between, atoms
    keep their places in the plane, so the unstable energy is an upper bound.

    ## Checks

    - Any other lattice is refused, and so is a pressure.
    - Each of these is a warning: a negative intrinsic energy, a curve with no top, and with DFT a k-mesh,
      which is not checked.
    """

    layers: int = Field(12, ge=6, le=120, description="Of the slab")

    Output = StackingFaultOutput
    measured_as = ("stacking_fault",)
    title = "Stacking faults"
    headline = ("intrinsic_mJ_m2", "unstable_mJ_m2")
    phrases = {
        r"(intrinsic|unstable) stacking fault(?: energ(?:y|ies))?": r"\1_mJ_m2",
        r"(?:generali[sz]ed )?stacking faults?(?: (?:energ(?:y|ies)|curves?)){0,2}": None,
    }

    @override
    def preview(self, structure: Structure) -> Imported:
        faces = self.faces_of(structure)
        group = space_group(faces.primitive)
        if len(faces.primitive) > 1 or not group or group.number != 225:
            raise InputError(
                f"stacking_fault is for fcc elements and their random alloys, not this {structure.formula}."
            )
        return Imported(structure, faces.notes("The energies are means over its (111) planes."))

    @override
    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        if pressure_GPa:
            raise InputError(f"A slab cannot hold {pressure_GPa:g} GPa. Relax at 0 GPa for this.")

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        slabs, slips = self._perfect_slabs(self.faces_of(structure))
        count = len(slabs) * (1 + 7 * len(slips))
        return Workload(count, count * 5 * calculator.core_seconds(slabs[0].replace(pbc=_OPEN), 4))

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, StackingFaultOutput]]:
        material = (yield from prepare_host(material)).material
        calculator, faces = material.calculator, self.faces_of(material.structure)
        slabs, slips = self._perfect_slabs(faces)
        method = calculator.method(slabs[0].replace(pbc=_OPEN), material.gap, "defect")
        area = np.linalg.norm(np.cross(*slabs[0].cell[:2]))
        goal = defect_goal(calculator)
        perfect = yield [Request("shift 0.000", slab, method, goal) for slab in slabs]

        def fault_energies(shifts: list[float]) -> Calculating[dict[float, np.ndarray]]:
            """Return for each shift the energies in mJ/m² by slab and direction."""
            requests = []
            for shift, relaxed, slip in product(shifts, perfect, slips):
                if faces.alloy:
                    slab = _slipped(relaxed.structure, shift * slip, self.layers, is_held=shift < 1)
                else:
                    slab = self._slab(faces.primitive, shift)
                requests.append(Request(f"shift {shift:.3f}", slab, method, goal))
            outcomes = yield requests
            totals = np.reshape([found.energy for found in outcomes], (len(shifts), len(slabs), len(slips)))
            excess = totals - [[relaxed.energy] for relaxed in perfect]
            return dict(zip(shifts, excess / area * _MJ_M2_PER_EV_A2, strict=True))

        shifts = np.linspace(0, 1, 7).tolist()
        found = {0.0: np.zeros(1)} | (yield from fault_energies(shifts[1:]))
        fine, smooth = _spline(shifts, [float(found[shift].mean()) for shift in shifts])
        top = float(fine[smooth.argmax()])
        if np.abs(top - np.array(shifts)).min() > 0.01:
            found |= yield from fault_energies([top])
        energies = [float(found[shift].mean()) for shift in sorted(found)]
        output: StackingFaultOutput = {
            "intrinsic_mJ_m2": energies[-1],
            "unstable_mJ_m2": max(energies),
            "shifts": sorted(found),
            "energies_mJ_m2": energies,
            "n_layers": self.layers,
            "defect_force_limit_eV_A": goal.max_force_eV_A,
            "method": method,
        }
        if faces.alloy:
            output["faults_mJ_m2"] = found[1].ravel().tolist()
        return material.warned(*_warnings(energies, calculator)), output

    def _perfect_slabs(self, faces: Faces) -> tuple[list[Structure], np.ndarray]:
        """Return the slabs to average over, and the partial Burgers vectors by which each one slips."""
        alloy = faces.through_alloy("111")
        if not alloy:
            slab = self._slab(faces.primitive, 0)
            return [slab], slab.cell[:2].sum(axis=0, keepdims=True) / 3
        bulk = faces.bulk("111")
        if self.layers * len(alloy.bulk) > MAX_SUPERCELL_ATOMS * alloy.n_depths:
            raise InputError(f"The slab would hold over {MAX_SUPERCELL_ATOMS:,} atoms. Lower layers.")
        parent_slab = terminations(bulk)[0].slab(self.layers, _VACUUM_A)
        # Each layer lies one partial vector beside the last. The other two are a third of a turn from it.
        partial = complex(*bulk.cell[2, :2]) * np.exp(2j * np.pi * np.arange(3) / 3)
        slips = np.column_stack([partial.real, partial.imag, np.zeros(3)]) @ alloy.strain
        return [alloy.filled(parent_slab, depth) for depth in range(alloy.n_depths)], slips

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
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        text = (
            f"Stacking-fault energies are those of (111) slabs of {values_of(outputs, 'n_layers')} layers, "
            "whose halves were shifted along ⟨112⟩ and whose layers relaxed along the normal."
        )
        if any("faults_mJ_m2" in output for output in outputs):
            text += (
                " For random alloys they are means over planes and directions, with both ends fully relaxed."
            )
        return text

    @classmethod
    @override
    def curves(cls, output: Values) -> dict[str, dict[str, Any]]:
        return {"fault": {"shift": output["shifts"], "energy_mJ_m2": output["energies_mJ_m2"]}}

    @classmethod
    @override
    def cell_labels(cls, output: Values) -> dict[str, str]:
        top = output["shifts"][np.argmax(output["energies_mJ_m2"])]
        return {"intrinsic": "shift 1.000", "unstable": f"shift {top:.3f}"}

    @classmethod
    @override
    def plot(cls, figure: "Figure", output: Values) -> None:
        axes = figure.subplots()
        [line] = axes.plot(*_spline(output["shifts"], output["energies_mJ_m2"]))
        axes.plot(output["shifts"], output["energies_mJ_m2"], "o", color=line.get_color())
        axes.axhline(0, color="0.85", linewidth=0.8, zorder=0)
        axes.set(xlabel="Shift (a/6 ⟨112⟩)", ylabel="Fault energy (mJ/m²)")


def _slipped(slab: Structure, slip: np.ndarray, n_layers: int, is_held: bool) -> Structure:
    """Move the upper half of an alloy's slab. Where the fault would slide away, atoms keep their x and y."""
    ranks = slab.positions[:, 2].argsort().argsort()
    is_upper = ranks >= len(slab) // n_layers * (n_layers // 2)
    fixed = [[True, True, False]] * len(slab) if is_held else None
    return slab.replace(positions=slab.positions + np.outer(is_upper, slip), fixed=fixed)


def _spline(shifts: list[float], energies: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """Return a smooth curve through the points, with the flat ends that symmetry demands."""
    from scipy.interpolate import CubicSpline

    fine = np.linspace(0, 1, 201)
    return fine, CubicSpline(shifts, energies, bc_type="clamped")(fine)


def _warnings(energies: list[float], calculator: Calculator) -> list[str]:
    warnings = []
    if energies[-1] < 0:
        warnings.append("The intrinsic energy is negative: with this calculator, hcp is lower than fcc.")
    if max(energies) == energies[-1]:
        warnings.append("The curve rises all the way, so the fault is not even metastable.")
    if is_dft(calculator):
        warnings.append(
            "A stacking fault needs a dense k-mesh, and this one was not checked. Range over its spacing."
        )
    return warnings
