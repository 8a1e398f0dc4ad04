import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.dynamics import SAMPLE_EVERY, Dynamics, Ensemble, Segment
from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Gap, Goal
from atomatic_wf.calculators.methods import dynamics_for, own_thermostat
from atomatic_wf.calculators.relaxation.volume import guess_modulus
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.physics.crystal import prepare_crystal
from atomatic_wf.physics.host import Repeat, SupercellTask, supercell_matrix
from atomatic_wf.physics.phonons.lattice import primitive_with_masses, shortest_period, vibrating_kinds
from atomatic_wf.prose import Citation, listed, values_of
from atomatic_wf.structures.core.edit import supercell
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.symmetry import operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.tasks.md.analysis import spacing
from atomatic_wf.tasks.md.chain import REPEATED, Chain, ShapeGuard, first_velocities, segment_lengths
from atomatic_wf.tasks.md.order import Order
from atomatic_wf.tasks.md.output import MdOutput
from atomatic_wf.tasks.md.record import Record
from atomatic_wf.workflow.material import Change, Material
from atomatic_wf.workflow.task import Calculating, Values, Workload
from atomatic_wf.workflow.task_parts import (
    ChangesStructure,
    DynamicsTask,
    HasCurves,
    HasFrames,
    TakesManyRounds,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SEGMENTS = 1_000
_PREPARING_STEPS = 500
_MOST_UNASKED_SECONDS = 600
_HOTTEST_K = 20_000
_SMALLEST_SNAPSHOT = 30  # atoms; a cell with fewer, or with any symmetry, is taken for a crystal
_BUSSI = Citation(
    "G. Bussi, D. Donadio and M. Parrinello, J. Chem. Phys. 126, 014101 (2007)", "10.1063/1.2408420"
)
_FELLER = Citation(
    "S. E. Feller, Y. Zhang, R. W. Pastor and B. R. Brooks, J. Chem. Phys. 103, 4613 (1995)",
    "10.1063/1.470648",
)


class Md(SupercellTask, DynamicsTask, ChangesStructure, TakesManyRounds, HasCurves, HasFrames):
    """Molecular dynamics of a crystal or its melt: means with errors, radial distribution and diffusion.

    ```yaml
    calculator: {name: lammps, potential: Cu_mishin1.eam.alloy}
    steps:
      - {task: structure, formula: Cu}
      - {task: relax, structure: structure}
      - {task: md, structure: relax, temperature_K: 1500, from_melt: true, time_ps: 20}
    ```

    Where no calculator is named it takes [the best potential that was measured](../defaults.md#dynamics).
    The nuclei are classical.

    | | LAMMPS | EMT | SevenNet | DFT |
    |---|---|---|---|---|
    | default edge (Å), time (ps) | 18, 10 | 10, 10 | 10, 2 | 7, 2 |
    | thermostat | Nosé–Hoover chain | Bussi | Bussi | Bussi |
    | barostat | Martyna–Tobias–Klein | Langevin piston | the same | the same |

    - **The cell.** One that is already that large is used as it is. NPT holds the pressure of the last
      `relax`. NVT and NVE keep the cell.
    - **Its shape.** In NPT all edges and angles of a crystal are free, unless it is cubic. A liquid or a
      glass keeps its shape. So does a crystal that melts: that segment is run again, in the shape that it
      began with. Give `cell_shape: free` for a cubic crystal that may become another.
    - **Each element** has its own state, displacement and diffusion. A crystal lasts while any element with
      5 % of the atoms keeps its order, and the others' motion is measured against the stillest of those.
    - **The start.** NVE follows 500 steps with a thermostat. `from_melt` first heats the fixed cell, hotter
      every 500 steps, until it has melted. A perfect crystal stays solid far above its melting point.
    - **Errors** allow for correlation. Diffusion is the slope of the mean squared displacement once atoms
      have left their cages, without the drift of the centre of mass. It is not corrected for the cell's size,
      which makes that of a hundred atoms about a fifth too low.
    - **The length.** If you give no `time_ps` and the run proves too short or not in equilibrium, it is
      doubled, and all before counts as equilibration. That is done up to three times, within ten
      core-minutes in all.
    - **Segments.** The run is up to 1,000 jobs of about a minute or less. A kill loses one, a longer run
      reuses a shorter one's, and the same seed gives the same run on the same machine.
    - **The trajectory** is in those jobs, and `atomatic export JOB -o run.xyz` writes it, unwrapped. The step
      hands on the last frame.

    ## Checks

    Each of these is a warning: a crystal that melts, loses its order or changes its shape by 6 %, a melt that
    does not diffuse, a run that is too short or not in equilibrium, a displacement that is not linear in
    time, a liquid whose fixed cell holds it over 1 GPa from its pressure, and in NVE an energy that changes
    by 1 % of the kinetic energy.
    """

    temperature_K: float = Field(
        300.0, gt=0, le=_HOTTEST_K, description="Of the thermostat, or of NVE's start"
    )
    ensemble: Ensemble = Field("npt", description="What is held")
    cell_shape: Literal["free", "fixed"] | None = Field(
        None, description="In NPT; default: free for a crystal that is not cubic"
    )
    time_ps: float | None = Field(None, gt=0, le=1e6, description="With the equilibration; default: 10 or 2")
    equilibration_ps: float | None = Field(None, ge=0, description="Default: a quarter of the time")
    from_melt: bool = Field(False, description="Melt the crystal first, for a liquid")
    supercell: Repeat | None = Field(None, description="Repeats of the conventional cell")
    timestep_fs: float | None = Field(
        None, ge=0.01, le=20, description="Default: 2; 1 with atoms lighter than Ne, and 0.5 with H"
    )
    seed: int = Field(0, ge=0, le=2**31, description="For the velocities and the thermostat")

    Output = MdOutput
    measured_as = ("elastic", "lattice", "bulk_modulus", "phonons", "cohesive_energy")
    title = "Molecular dynamics"
    headline = (
        "state",
        "temperature_K",
        "temperature_error_K",
        "volume_per_atom_A3",
        "volume_error_per_atom_A3",
        "pressure_GPa",
        "diffusion_cm2_s",
        "diffusion_error_cm2_s",
    )
    goals = (Goal, Dynamics)
    most_rounds = 3 * _MOST_SEGMENTS
    phrases = {
        r"(?:molecular dynamics|(?-i:MD|md))(?: (?:run|simulation)s?)?": None,
        r"(?:self )?diffusi(?:on (?:coefficient|constant)s?|vit(?:y|ies))": "diffusion_cm2_s",
        r"(?:radial|pair) (?:distribution|correlation)(?: functions?)?|mean squared? displacements?": None,
    }
    usual_parameters = ("temperature_K", "from_melt")

    @model_validator(mode="after")
    def _shape_can_be_free(self) -> Self:
        if self.cell_shape == "free" and (self.ensemble != "npt" or self.from_melt):
            raise ValueError("cell_shape: free needs ensemble: npt, and a solid. Leave it out.")
        return self

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = reduce_cell(structure).primitive
        cell = self._cell(structure, primitive, calculator)
        seconds = _seconds_per_step(calculator, primitive, cell)
        n_steps = self._steps(cell, seconds)[0] + _PREPARING_STEPS * (
            2 * self.from_melt + (self.ensemble == "nve")
        )
        n_segments = len(list(segment_lengths(n_steps, seconds)))
        n_frames = n_steps / _frame_every(cell, seconds)
        return Workload(n_segments, n_steps * seconds, _disk_bytes(len(cell), n_steps, n_frames, n_segments))

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, MdOutput]]:
        material = (yield from prepare_crystal(material)).material
        calculator, primitive = material.calculator, primitive_with_masses(material.structure)
        cell = self._cell(material.structure, primitive, calculator)
        seconds, timestep = _seconds_per_step(calculator, primitive, cell), self._timestep(cell)
        n_steps, n_left_out = self._steps(cell, seconds)
        modulus = guess_modulus(cell) + 4 * abs(material.context.pressure_GPa)
        goal = Dynamics(
            ensemble=self.ensemble,
            temperature_K=self.temperature_K,
            pressure_GPa=material.context.pressure_GPa,
            stiffness_eV=math.ceil(modulus * cell.volume / GPA_PER_EV_A3),
            timestep_fs=timestep,
            n_steps=0,
            frame_every=_frame_every(cell, seconds),
            seed=[self.seed],
            velocities_A_ps=first_velocities(cell, self.temperature_K, self.seed),
        )
        # A gap may close in a hot or molten cell.
        method = calculator.method(cell, Gap(), "defect")
        goal = dynamics_for(calculator, cell, goal)
        chain, order = Chain(cell, method, goal, seconds), _starting_order(primitive, cell)
        if self.from_melt:
            yield from self._melt(chain, order)
        if self.ensemble == "nve":
            yield from chain.prepare("warming", self.temperature_K, _PREPARING_STEPS)
        unit = _conventional_cell(primitive).cell
        if np.array_equal(cell.positions, material.structure.positions):  # it lies as it was given
            unit = unit @ reduce_cell(cell, vibrating_kinds(cell)).rotation
        record, guard = Record(cell, unit, goal, n_steps, n_left_out), ShapeGuard(chain, order)
        run_segment = guard.segment if self._frees_shape(primitive, order) else chain.segment
        most_steps, n_done, number = self._most_steps(n_steps, seconds, goal), 0, 0
        held: list[Segment] = []  # to be analysed again, as part of a longer run
        while True:
            for length in segment_lengths(n_steps, seconds, n_done):
                number += 1
                segment = yield from run_segment(f"segment {number}", length)
                record.add(segment)
                if n_steps < most_steps:
                    held.append(segment)
            output, warnings = record.analysed(order, self.from_melt)
            if not record.needs_more_time or n_steps >= most_steps:
                break
            n_done, n_steps = n_steps, 2 * n_steps
            n_left_out = n_done if self.equilibration_ps is None else n_left_out
            record = Record(cell, unit, goal, n_steps, n_left_out)
            for earlier in held:
                record.add(earlier)

        if guard.n_repeated and output["state"] == "crystal":
            warnings.append(
                f"In {guard.n_repeated} of {number} segments the crystal gave way while the cell's shape was "
                "free, so they were run again in a fixed one. It is unstable, or its supercell is too small."
            )
        is_confined = self.ensemble != "npt" and output["state"] == "liquid"
        if is_confined and abs(output["pressure_GPa"] - goal.pressure_GPa) > 1:
            warnings.append(
                f"In its fixed cell the liquid is under {output['pressure_GPa']:.1f} GPa. ensemble: npt "
                "lets it expand."
            )
        output |= {
            "ensemble": self.ensemble,
            "cell_shape": "free" if chain.goal.shape_is_free else "fixed",
            "n_atoms": len(cell),
            "time_ps": n_steps * timestep / 1000,
            "equilibration_ps": n_left_out * timestep / 1000,
            "timestep_fs": timestep,
            "frame_interval_ps": goal.frame_every * timestep / 1000,
            "method": chain.method,
        }
        last_cell = segment.sampled_cells()[-1]  # a piston may have moved once more since
        last = cell.replace(cell=last_cell, positions=chain.structure.scaled_positions % 1 @ last_cell)
        material = material.with_structure(last, Change.HEATING)
        return material.warned(*warnings).noted(_note(output)), cast(MdOutput, output)

    def _most_steps(self, n_steps: int, seconds: float, goal: Dynamics) -> int:
        """Return how long a run of the default length may go on, if that proves too short."""
        if self.time_ps or n_steps % goal.frame_every:
            return n_steps
        most = n_steps
        while most < 8 * n_steps and 2 * most * seconds <= _MOST_UNASKED_SECONDS:
            most *= 2
        return most

    def _frees_shape(self, primitive: Structure, order: Order) -> bool:
        """Heat strains a cubic crystal alike in all directions, and nothing holds a liquid's shape."""
        if self.ensemble != "npt" or self.from_melt or not order.exists:
            return False
        if self.cell_shape:
            return self.cell_shape == "free"
        traces = np.trace(operations(primitive).cartesian, axis1=1, axis2=2)
        is_cubic = np.mean(traces**2) < 1.5  # this counts the kinds of direction: 1, 2, 3, 5 or 9
        return not is_cubic

    def _melt(self, chain: Chain, order: Order) -> Calculating[None]:
        temperature = min(max(2 * self.temperature_K, 1000), _HOTTEST_K)
        while temperature <= _HOTTEST_K:
            before = chain.structure.positions
            yield from chain.prepare(f"melting at {temperature:.0f} K", temperature, _PREPARING_STEPS)
            moved = np.median(np.linalg.norm(chain.structure.positions - before, axis=1))
            if moved > 0.6 * spacing(chain.structure) and not order.is_kept(chain.structure.scaled_positions):
                return
            temperature = round(1.4 * temperature)
        raise CalculationError(f"The crystal did not melt up to {_HOTTEST_K:,} K. Give a larger supercell.")

    def _cell(self, given: Structure, primitive: Structure, calculator: Calculator) -> Structure:
        is_quick = calculator.core_seconds(primitive, 1) < 1e-4 * len(primitive)
        length = 7 if is_dft(calculator) else 18 if is_quick else 10
        if self.supercell is None and shortest_period(given) >= length:
            return given.replace(fixed=None)
        unit = _conventional_cell(primitive)
        counts = self.supercell or np.ceil(length / np.round(np.linalg.norm(unit.cell, axis=1), 4)).astype(
            int
        )
        if len(cell := supercell(unit, counts)) < 2:
            raise InputError("One atom cannot move against itself. Give a larger supercell.")
        return cell

    def _timestep(self, cell: Structure) -> float:
        lightest = cell.atomic_masses.min()
        return self.timestep_fs or (0.5 if lightest < 3.5 else 1.0 if lightest < 20 else 2.0)

    def _steps(self, cell: Structure, seconds: float) -> tuple[int, int]:
        """In all, and of equilibration."""
        time = self.time_ps or (2 if seconds > 0.01 * len(cell) else 10)
        total, left_out = (
            SAMPLE_EVERY * math.ceil(round(1000 * span / self._timestep(cell) / SAMPLE_EVERY, 6))
            for span in (time, time / 4 if self.equilibration_ps is None else self.equilibration_ps)
        )
        if total - left_out < (least := 2 * _frame_every(cell, seconds)):
            raise InputError(f"The run needs {least} steps or more after its equilibration. Raise time_ps.")
        if any(islice(segment_lengths(total, seconds), _MOST_SEGMENTS, None)):
            raise InputError(
                f"That run would be over {_MOST_SEGMENTS:,} jobs. Lower time_ps, and go on from its last "
                f"frame."
            )
        return total, left_out

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        shown = {key: value for key, value in super().summary(output).items() if value}
        if output.get("cell_shape") == "free" and output["state"] == "crystal":
            shown |= {"lattice_A": output["lattice_A"], "angles_deg": output["angles_deg"]}
        moving = _diffusing(output)
        if not moving:
            return shown | {"atoms": "not diffusing"}
        if len(output["diffusion_by_element_cm2_s"]) == 1:
            return shown
        if len(moving) < len(output["diffusion_by_element_cm2_s"]):
            shown["atoms"] = f"{listed(moving)} diffusing"
        for key in "diffusion_by_element_cm2_s", "diffusion_error_by_element_cm2_s":
            if key in output:
                shown[key] = {element: output[key][element] for element in moving}
        return shown

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        ensembles = {output["ensemble"] for output in outputs}
        thermostats = [own_thermostat(output["method"]) for output in outputs]
        controls = (
            sorted(set(filter(None, thermostats)))
            if all(thermostats)
            else [f"stochastic velocity rescaling {_BUSSI}"]
            + [f"a Langevin piston {_FELLER}"] * ("npt" in ensembles)
        )
        shapes = {output.get("cell_shape") for output in outputs}
        shape = ""
        if "free" in shapes:
            whose = "The cell's" if len(shapes) == 1 else "In some of the runs the cell's"
            shape = f" {whose} edges and angles were free."
        return (
            f"Molecular dynamics ({listed(sorted(map(str.upper, ensembles)))}) of "
            f"{values_of(outputs, 'n_atoms')} atoms ran for {values_of(outputs, 'time_ps')} ps in steps of "
            f"{values_of(outputs, 'timestep_fs')} fs, controlled by {' and '.join(controls)}.{shape} The "
            f"first {values_of(outputs, 'equilibration_ps')} ps were left out, and errors are standard "
            "errors that allow for correlation."
        )

    @classmethod
    @override
    def curves(cls, output: Values) -> dict[str, dict[str, Any]]:
        names = {"series": "series", "rdf": "radial_distribution", "msd": "mean_squared_displacement"}
        curves = {name: dict(output[key]) for name, key in names.items()}
        by_element = output.get("displacement_by_element_A2", {})
        if len(by_element) > 1:
            curves["msd"] |= {f"displacement_{element}_A2": own for element, own in by_element.items()}
        return curves

    @classmethod
    @override
    def frames(cls, output: Values, calculations: Iterable[tuple[str, Values]]) -> Iterator[Structure]:
        stored = dict(calculations)
        every = round(1000 * output["frame_interval_ps"] / output["timestep_fs"] / SAMPLE_EVERY)
        number = 1
        while f"segment {number}" in stored:
            label = f"segment {number}"
            segment = Segment.from_dict(stored.get(label + REPEATED, stored[label]))
            for frame, cell in zip(segment.frames, segment.sampled_cells()[every - 1 :: every], strict=True):
                yield segment.structure.replace(cell=cell, positions=frame @ cell)
            number += 1

    @classmethod
    @override
    def plot(cls, figure: "Figure", output: Values) -> None:
        from atomatic_wf.tasks.md.plot import plot_md

        plot_md(figure, output)


def _conventional_cell(primitive: Structure) -> Structure:
    return supercell(primitive, supercell_matrix(primitive, (1, 1, 1), 0))


def _starting_order(primitive: Structure, cell: Structure) -> Order:
    if len(primitive) > _SMALLEST_SNAPSHOT and len(operations(primitive)) == 1:
        return Order(cell, independent_share=len(primitive) / len(cell))
    return Order(cell)


def _seconds_per_step(calculator: Calculator, primitive: Structure, cell: Structure) -> float:
    return calculator.core_seconds(primitive, 1, max(len(cell) // len(primitive), 1))


def _disk_bytes(n_atoms: int, n_steps: int, n_frames: float, n_segments: int) -> float:
    """Return what a run stores. The sizes are measured ones, with LAMMPS's restart files."""
    frames, samples = 12 * n_atoms * n_frames, 100 * n_steps / SAMPLE_EVERY
    # A segment's records hold its start and its end, and name the segments before it.
    one_segment = 70_000 + 330 * n_atoms + 65 * n_segments
    return frames + samples + n_segments * one_segment


def _frame_every(cell: Structure, seconds: float) -> int:
    """It divides the length of every whole segment."""
    first = next(segment_lengths(10**6, seconds))
    return min(first, 10 if seconds > 0.01 * len(cell) else 100 if len(cell) > 1000 else 50)


def _diffusing(output: Values) -> list[str]:
    return [element for element, value in output["diffusion_by_element_cm2_s"].items() if value]


def _note(output: Values) -> str:
    ran = f"{output['n_atoms']} atoms ran for {output['time_ps']:g} ps in {output['ensemble'].upper()}"
    moving = _diffusing(output)
    if output["state"] != "liquid" and moving:
        solid = "crystal" if output["state"] == "crystal" else "solid"
        verb = "diffuses" if len(moving) == 1 else "diffuse"
        return f"{ran}. It is a {solid} in which {listed(moving)} {verb}."
    if output["state"] == "crystal":
        return f"{ran}, and did not melt; a perfect crystal stays solid far above its melting point."
    return f"{ran}. Diffusion is not corrected for the size of the cell."
