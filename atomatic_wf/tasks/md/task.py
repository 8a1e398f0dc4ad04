"""The task `md`: its parameters, and how its results are shown."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dynamics import SAMPLE_EVERY, Dynamics, Ensemble, Segment
from atomatic_wf.calculators.goals import Goal
from atomatic_wf.errors import InputError
from atomatic_wf.physics.crystal import prepare_crystal
from atomatic_wf.physics.dynamics import slabs
from atomatic_wf.physics.dynamics.chain import HOTTEST_K, REPEATED, Chain
from atomatic_wf.physics.dynamics.order import Order, is_cubic, starting_order
from atomatic_wf.physics.dynamics.sizes import MOST_SEGMENTS, Sizes, conventional_cell
from atomatic_wf.physics.host import Repeat, SupercellTask
from atomatic_wf.physics.phonons.lattice import primitive_with_masses, vibrating_kinds
from atomatic_wf.structures.core.flat import is_free_standing, is_layer
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.tasks.md import error_bars, wording
from atomatic_wf.tasks.md.output import MdOutput
from atomatic_wf.tasks.md.record import Record
from atomatic_wf.tasks.md.run import PREPARING_STEPS, Run, melt
from atomatic_wf.workflow.material import Change, Material
from atomatic_wf.workflow.task import Calculating, Values, Workload
from atomatic_wf.workflow.task_parts import (
    ChangesStructure,
    DynamicsTask,
    HasCurves,
    HasFrames,
    TakesManyRounds,
)
from atomatic_wf.workflow.uncertainty.part import Aim, HasUncertainty, Knob
from atomatic_wf.workflow.uncertainty.values import Numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Md(
    SupercellTask, DynamicsTask, ChangesStructure, TakesManyRounds, HasCurves, HasFrames, HasUncertainty
):
    """Molecular dynamics of a crystal, melt or slab: means with errors, radial distribution and diffusion.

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
    - **A slab or layer** runs in NVT or NVE, with at least 15 Å of vacuum, and its fixed atoms stay. It is
      repeated in its plane, unless it has fixed atoms or an adsorbate and you give no `supercell`. It has no
      pressure or volume, and its diffusion is that in the plane.
    - **Each element** has its own state, displacement and diffusion. A crystal lasts while any element with
      5 % of the atoms keeps its order, and the others' motion is measured against the stillest of those.
    - **The start.** NVE follows 500 steps with a thermostat. `from_melt` first heats the fixed cell, hotter
      every 500 steps, until it has melted. A perfect crystal stays solid far above its melting point.
    - **Errors** allow for correlation. Diffusion is the slope of the mean squared displacement once atoms
      have left their cages, without the drift of the centre of mass. A `tolerance` doubles the time.
    - **The cell's size.** A liquid's atoms drag their own periodic images (Yeh and Hummer, J. Phys. Chem. B
      108, 15873 (2004)). With the viscosity from the Stokes–Einstein relation of simple liquids, N atoms
      diffuse too slowly by the share N^(−1/3), and that is corrected. A fifth of the correction joins the
      error bar; with non-metals, half of it. A solid gets none.
    - **The length.** If you give no `time_ps` and the run proves too short or not in equilibrium, it is
      doubled, and all before counts as equilibration. That is done up to three times, within ten
      core-minutes in all.
    - **Segments.** The run is a chain of jobs of about a minute or less. A kill loses one, a longer run
      reuses a shorter one's, and the same seed gives the same run on the same machine. Only cost and disk
      limit its length: one that would have over 1,000 jobs gets longer ones, with ten frames each.
    - **The trajectory** is in those jobs, and `atomatic export JOB -o run.xyz` writes it, unwrapped. The step
      hands on the last frame.

    ## Checks

    Each of these is a warning: a crystal that melts, loses its order or changes its shape by 6 %, a melt that
    does not diffuse, a run that is too short or not in equilibrium, a displacement that is not linear in
    time, a liquid whose fixed cell holds it over 1 GPa from its pressure, and in NVE an energy that changes
    by 1 % of the kinetic energy.
    """

    temperature_K: float = Field(
        300.0, gt=0, le=HOTTEST_K, description="Of the thermostat, or of NVE's start"
    )
    ensemble: Ensemble | None = Field(None, description="What is held; default: npt, or nvt for a slab")
    cell_shape: Literal["free", "fixed"] | None = Field(
        None, description="In NPT; default: free for a crystal that is not cubic"
    )
    time_ps: float | None = Field(None, gt=0, le=1e6, description="With the equilibration; default: 10 or 2")
    equilibration_ps: float | None = Field(None, ge=0, description="Default: a quarter of the time")
    from_melt: bool = Field(False, description="Melt the crystal first, for a liquid")
    supercell: Repeat | None = Field(
        None, description="Repeats of the conventional cell; of a slab, the first two count"
    )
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
    aims = dict.fromkeys(error_bars.ERROR_KEYS, Aim())
    dimensions = (2, 3)
    varied_knobs = ()
    goals = (Goal, Dynamics)
    most_rounds = 3 * MOST_SEGMENTS
    phrases = {
        r"(?:molecular dynamics|(?-i:MD|md))(?: (?:run|simulation)s?)?": None,
        r"(?:self )?diffusi(?:on (?:coefficient|constant)s?|vit(?:y|ies))": "diffusion_cm2_s",
        r"(?:radial|pair) (?:distribution|correlation)(?: functions?)?|mean squared? displacements?": None,
    }
    usual_parameters = ("temperature_K", "from_melt")

    @model_validator(mode="after")
    def _shape_can_be_free(self) -> Self:
        if self.cell_shape == "free" and (self.ensemble not in (None, "npt") or self.from_melt):
            raise ValueError("cell_shape: free needs ensemble: npt, and a solid. Leave it out.")
        return self

    @override
    def preview(self, structure: Structure) -> Imported:
        if is_layer(structure) and (self.ensemble == "npt" or self.cell_shape == "free"):
            raise InputError(
                "A pressure would only squeeze the vacuum of a slab or layer. Give ensemble: nvt."
            )
        return Imported(structure)

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = reduce_cell(structure).primitive
        sizes = Sizes.choose(structure, primitive, calculator, self.supercell, self.timestep_fs)
        sizes = sizes.for_run_of(self.time_ps)
        n_steps, _ = sizes.steps(self.time_ps, self.equilibration_ps)
        if self.from_melt:
            n_steps += 2 * PREPARING_STEPS
        if self.ensemble == "nve":
            n_steps += PREPARING_STEPS
        return sizes.workload(n_steps)

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, MdOutput]]:
        is_slab = is_layer(material.structure)
        if not is_slab or is_free_standing(material.structure):
            material = (yield from prepare_crystal(material, or_layer=True)).material
        given, primitive = material.structure, primitive_with_masses(material.structure)
        sizes = Sizes.choose(given, primitive, material.calculator, self.supercell, self.timestep_fs)
        sizes = sizes.for_run_of(self.time_ps)
        n_steps, n_left_out = sizes.steps(self.time_ps, self.equilibration_ps)
        ensemble = self.ensemble or ("nvt" if is_slab else "npt")
        watched = slabs.open_along_z(sizes.cell) if is_slab else sizes.cell
        chain = Chain.start(material, sizes.cell, sizes.pace, self.temperature_K, self.seed, ensemble)
        order = starting_order(primitive, watched)
        unit = watched.cell if is_slab else _unit_in(sizes.cell, given, primitive)
        new_record = partial(Record, watched, unit, chain.goal)

        if self.from_melt:
            yield from melt(chain, order)
        if self.ensemble == "nve":
            yield from chain.prepare("warming", self.temperature_K, PREPARING_STEPS)
        frees_shape = ensemble == "npt" and self._frees_shape(primitive, order)
        run = Run(chain, sizes, order, frees_shape, n_steps, n_left_out)
        output, warnings = yield from run.until_trusted(
            new_record,
            most_steps=n_steps if self.time_ps else sizes.most_steps(n_steps),
            keeps_equilibration=self.equilibration_ps is not None,
            is_from_melt=self.from_melt,
        )

        output |= {
            "ensemble": ensemble,
            "cell_shape": "free" if chain.goal.shape_is_free else "fixed",
            "n_atoms": len(sizes.cell),
            "time_ps": sizes.in_ps(run.n_steps),
            "equilibration_ps": sizes.in_ps(run.n_left_out),
            "timestep_fs": sizes.timestep_fs,
            "frame_interval_ps": sizes.in_ps(sizes.frame_every),
            "method": chain.method,
        }
        output |= error_bars.in_endless_liquid(output, watched)
        last = run.last_frame(sizes.cell)
        if is_slab:
            output = slabs.without_bulk_values(output)
            output["adsorbate_moved_A"] = slabs.adsorbate_moves(sizes.cell, last)
        warnings += wording.confined_liquid(output, material.context.pressure_GPa)
        material = material.with_structure(last, Change.HEATING)
        return material.warned(*warnings).noted(wording.note(output)), cast(MdOutput, output)

    @override
    def seeks_evidence(self, structure: Structure, calculator: Calculator) -> bool:
        return False  # its own statistics are that

    @override
    def knobs(self, material: Material, output: Values) -> list[Knob]:
        return [error_bars.time_knob(output)]

    @override
    def scatter(self, material: Material, output: Values) -> Numbers:
        return error_bars.of_size_correction(output)

    @override
    def starts_again_from(self, start: Material, end: Material) -> Material:
        return start

    def _frees_shape(self, primitive: Structure, order: Order) -> bool:
        """Tell whether the shape is free. Heat strains a cube evenly, and nothing holds a liquid's shape."""
        if self.from_melt or not order.exists:
            return False
        if self.cell_shape:
            return self.cell_shape == "free"
        return not is_cubic(primitive)

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        return wording.summary(super().summary(output), output)

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        return wording.methods_text(outputs)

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


def _unit_in(cell: Structure, given: Structure, primitive: Structure) -> np.ndarray:
    """Return the vectors of the conventional cell, in the frame of the cell that runs."""
    unit = conventional_cell(primitive).cell
    if np.array_equal(cell.positions, given.positions):  # it lies as it was given
        return np.asarray(unit @ reduce_cell(cell, vibrating_kinds(cell)).rotation)
    return unit
