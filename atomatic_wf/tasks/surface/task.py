"""The task `surface`: slabs against the bulk that they are cut from."""

import math
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, TypedDict

import numpy as np
from pydantic import BeforeValidator, Field
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.electrostatics import Electrostatics
from atomatic_wf.calculators.goals import BaseGoal, Goal
from atomatic_wf.calculators.methods import scf_runs_to_relax_ions
from atomatic_wf.calculators.sampling import sampling
from atomatic_wf.errors import InputError
from atomatic_wf.physics.host import (
    MAX_SUPERCELL_ATOMS,
    defect_goal,
    is_costly,
    may_be_insulator,
    prepare_host,
)
from atomatic_wf.physics.slabs.cutting import terminations
from atomatic_wf.physics.slabs.miller import face_names
from atomatic_wf.physics.slabs.slab_task import Faces, SlabTask
from atomatic_wf.physics.slabs.work_functions import METHODS_TEXT, WORK_FUNCTION_AIM
from atomatic_wf.physics.slabs.wulff import draw_wulff_shape, wulff_shape
from atomatic_wf.prose import listed
from atomatic_wf.structures.core.symmetry import operations
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.tasks.surface.face import (
    MAX_TERMINATIONS,
    Face,
    doubts_about,
    energy_sum,
    requests_for,
    surface_energy,
)
from atomatic_wf.tasks.surface.thinner import thinner_by_periods
from atomatic_wf.tasks.surface.work_function import add_work_functions, of_each_face
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import PURE_NUMBER, DefectForceLimit, MethodUsed
from atomatic_wf.workflow.stored import SUMS
from atomatic_wf.workflow.task import Calculating, Values, Workload
from atomatic_wf.workflow.task_parts import HasCells
from atomatic_wf.workflow.uncertainty.part import Aim, HasUncertainty, Knob, Notch
from atomatic_wf.workflow.uncertainty.values import Numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SurfaceOutput(TypedDict):
    """What `surface` gives."""

    surface_energy_J_m2: Annotated[dict[str, float], "Face → its lowest termination's"]
    slabs: Annotated[
        dict[str, dict[str, Any]],
        "Face → `n_atoms`, `thickness_A`, `terminations_J_m2`, `has_like_faces`, the k-mesh, a random "
        "alloy's `cuts_J_m2`, and unlike faces' `work_functions_eV`",
    ]
    work_function_eV: NotRequired[
        Annotated[dict[str, float], "With DFT: face → its work function; of unlike faces, the lower"]
    ]
    wulff_fractions: NotRequired[
        Annotated[
            dict[str, float], "Face → its share of a particle's area, if these faces close one", PURE_NUMBER
        ]
    ]
    wulff_polygons_A: NotRequired[Annotated[dict[str, Any], "Face → the corners of each facet, to any scale"]]
    defect_force_limit_eV_A: DefectForceLimit
    method: MethodUsed


class Surface(SlabTask, HasCells, HasUncertainty):
    """Surface energies from relaxed, unreconstructed slabs; of several terminations, the lowest.

    (E(slab) − N·e(bulk)) / 2A, with all ions relaxed. The bulk is computed in the slab's orientation, with
    the same k-points in the plane. Every slab has the crystal's composition, and up to eight inequivalent
    terminations are relaxed. With EMT, Cu has 1.044 (111), 1.134 (100) and 1.229 J/m² (110).

    `miller` takes `111`, `"(1 1 1)"`, `"1-10"`, `"0001"` or a list of them. Indices refer to the conventional
    cell that `lattice_A` reports, whatever cell is given. For L1₀ that is the two-atom cell, in which the
    close-packed face is (101). If the same indices would name another plane in your cell, a warning gives
    the face in your axes, and `axes: given` counts in those.

    Where a crystal has several settings, which swap faces such as (10-11) and (01-11), it takes the one along
    your cell's vectors, else the one with a along x and c along z, else the one in which (10-11) or (210) is
    the stronger reflection.

    A [random alloy](sqs.md) has the faces of its parent lattice. It is cut between every two planes of its
    cell, and the energy is the mean of those cuts, so no element segregates. Its slabs are as wide as the
    cell's period in that plane.

    With several faces it also gives their Wulff shape, which is that of a large particle at rest. Faces that
    were not computed cannot appear on it. With EMT, Au has 78.5 % (111) and 21.5 % (100).

    With DFT each face also gets its work function, from one more single point. `work_function: true` adds its
    error bar. Where the slab has a gap, it is the ionisation energy, counted from the highest filled state.
    Unlike faces have one each, found with a dipole correction. For a layer, or a slab of your own, there is
    the task [`work_function`](work_function.md).

    | crystal | default faces |
    |---|---|
    | cubic | 111, 100, 110 |
    | hexagonal, trigonal | 0001, 10-10, 11-20 |
    | tetragonal | 001, 100, 110, 101 |
    | others | 100, 010, 001 |

    ## Checks

    - Where a cut opens two unlike faces, as for Cu₃Au(100) or SrTiO₃(100), the value is their mean, with a
      warning. That energy has no dipole correction.
    - A polar face, such as MgO(111), GaAs(100) or, by its formal charges, LaAlO₃(100), is refused if asked
      for, and left out of the default with a warning.
    - An atom that moves by over 1 Å, an energy that is not positive, and a crystal whose faces may
      reconstruct are warnings.
    - A potential that is not flat in the vacuum is computed again with 6 Å more. If it stays so, that is a
      warning.
    - A pressure is refused.
    """

    miller: Annotated[list[str], BeforeValidator(face_names), Field(min_length=1, max_length=50)] | None = (
        Field(None, description='Faces of the conventional cell, such as ["111", "100"]; default: low-index')
    )
    axes: Literal["standard", "given"] = Field(
        "standard", description="`given` counts the indices in the cell as you gave it"
    )
    thickness_A: float | None = Field(None, ge=2, le=200, description="At least; default: 20, or 12 with DFT")
    vacuum_A: float = Field(12.0, ge=6, le=100, description="Between the outer atoms of two slabs")
    work_function: bool | None = Field(None, description="True calls for DFT; default: with DFT")

    Output = SurfaceOutput
    measured_as = ("surface",)
    title = "Surface energies"
    for_other_shapes = "The task `work_function` gives that of a slab or layer as it is."
    headline = ("surface_energy_J_m2", "work_function_eV", "wulff_fractions")
    aims = {"surface_energy_J_m2": Aim(0.05, 0.5, "surface"), "work_function_eV": WORK_FUNCTION_AIM}
    varied_goals = (Goal, Electrostatics)
    phrases = {
        r"surface (?:formation |free )?energ(?:y|ies)": "surface_energy_J_m2",
        r"wulff (?:shapes?|constructions?)": "wulff_fractions",
    }
    usual_parameters = ("miller", "work_function")

    @override
    def asked_goals(self) -> tuple[type[BaseGoal], ...]:
        return (*self.goals, Electrostatics) if self.work_function else self.goals

    @override
    def preview(self, structure: Structure) -> Imported:
        faces = self.faces_of(structure, self.axes == "given")
        notes = faces.notes("Each face's energy is the mean over its planes, without segregation.")
        return Imported(structure, notes, faces.doubts(self.miller or faces.usual()))

    @override
    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        if pressure_GPa:
            raise InputError(
                f"A surface borders on vacuum, which cannot hold {pressure_GPa:g} GPa. Relax at 0 GPa for it."
            )

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        faces = [face for face in self._faces(structure, calculator) if face.slabs]
        slabs = []
        for face in faces:
            slabs += [slab.replace(pbc=[True, True, False]) for slab in face.slabs]
        n_steps = scf_runs_to_relax_ions() + 2 if is_dft(calculator) else 8
        seconds = sum(n_steps * calculator.core_seconds(slab, 4) for slab in slabs)
        return Workload(len(faces) + len(slabs), seconds)

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        self.check_pressure(material.structure, material.context.pressure_GPa)
        material = (yield from prepare_host(material)).material
        faces = self._faces(material.structure, material.calculator)
        requests = {face.name: requests_for(face, material) for face in faces if face.slabs}
        outcomes = iter((yield list(chain.from_iterable(requests.values()))))

        energies, described, sums = {}, {}, {}
        for face in faces:
            if not face.slabs:
                material = material.warned(f"({face.name}) is polar, so it has no surface energy of its own.")
                continue
            bulk, *slabs = (next(outcomes) for _ in requests[face.name])
            cuts = np.reshape([surface_energy(slab, bulk) for slab in slabs], (-1, face.n_depths))
            found = cuts.mean(axis=1).tolist()
            best = int(np.argmin(found))
            energies[face.name] = found[best]
            sums["surface_energy_J_m2", face.name] = energy_sum(
                face, best, requests[face.name], [bulk, *slabs]
            )
            described[face.name] = {
                "n_atoms": len(face.slabs[0]),
                "thickness_A": len(face.slabs[0]) / len(face.bulk) * face.bulk.cell[2, 2],
                "terminations_J_m2": sorted(found),
                "has_like_faces": face.terminations[best].is_symmetric and not face.is_alloy,
                **sampling(requests[face.name][1].method),
            }
            if face.is_alloy:
                described[face.name]["cuts_J_m2"] = cuts[best].tolist()
            material = material.warned(*doubts_about(face, best, slabs, found[best]))
        if may_be_insulator(material.structure, material.gap):
            material = material.warned(
                "The surfaces keep the crystal's period. Covalent ones often reconstruct, which lowers "
                "the energy."
            )
        output: dict[str, Any] = {
            "surface_energy_J_m2": energies,
            "slabs": described,
            **self._particle(material.structure, energies),
            "defect_force_limit_eV_A": defect_goal(material.calculator).max_force_eV_A,
            "method": next(iter(requests.values()))[1].method,
            SUMS: sums,
        }
        if self.work_function is not False and Electrostatics in material.calculator.goals:
            material = yield from add_work_functions(material, output)
        return material, output

    @override
    def numbers_beside_sums(self, material: Material, output: Values) -> Calculating[Numbers]:
        found = (yield from of_each_face(output, material.calculator)) if self.work_function else {}
        return {("work_function_eV", face): min(own.eV) for face, own in found.items()}

    def _on_thinner_slabs(self, material: Material, output: Values) -> Calculating[Values]:
        """Return the output for those, with work functions only if they were asked for."""
        thinner = yield from thinner_by_periods(output, 1 / 1.5, material.calculator)
        found = yield from self.numbers_beside_sums(material, thinner)
        return {**thinner, "work_function_eV": {face: value for (_, face), value in found.items()}}

    @override
    def knobs(self, material: Material, output: Values) -> list[Knob]:
        thickness = self._thickness(material.structure, material.calculator)
        is_by_dft = is_dft(material.calculator)
        faces = output["slabs"].values()
        now = Notch(thickness, f"about {thickness:.0f} Å")
        thinner, thicker = (
            Notch(size, f"about {size:.0f} Å", {"thickness_A": size})
            for size in (thickness / 1.5, thickness * 1.5)
        )
        if is_by_dft and not any("cuts_J_m2" in face for face in faces):
            thinner = replace(thinner, shortcut=partial(self._on_thinner_slabs, material, output))
        # Electrons in a metal's slab feel both faces from far, by L⁻²; a potential's atoms do not. DFT's
        # thinner slab is not relaxed again, which overstates the change, and so takes one power more.
        order = 3 if is_by_dft else 4
        return [Knob("thickness", now, thinner, thicker, order, bool(self.thickness_A), lends_cells=True)]

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        slabs = list(chain.from_iterable(output["slabs"].values() for output in outputs))
        thicknesses = listed(round(slab["thickness_A"]) for slab in slabs)
        text = f"Surface energies are those of relaxed, unreconstructed slabs {thicknesses} Å thick."
        if any("cuts_J_m2" in slab for slab in slabs):
            text += " For random alloys they are the mean over all cuts of the cell, without segregation."
        if any("work_function_eV" in output for output in outputs):
            text += f" {METHODS_TEXT}"
        return text

    @classmethod
    @override
    def cell_labels(cls, output: Values) -> dict[str, str]:
        return {face: f"({face}) slab" for face in output["surface_energy_J_m2"]}

    @classmethod
    @override
    def plot(cls, figure: "Figure", output: Values) -> None:
        energies = output["surface_energy_J_m2"]
        if "wulff_polygons_A" in output:
            figure.set_size_inches(9, 4.4)
            axes = figure.add_subplot(1, 2, 1)
            draw_wulff_shape(figure.add_subplot(1, 2, 2, projection="3d"), output["wulff_polygons_A"])
        else:
            axes = figure.subplots()
        bars = axes.bar([f"({name})" for name in energies], list(energies.values()), width=0.55)
        axes.bar_label(bars, fmt="%.3f", padding=3)
        axes.set(xlabel="Face", ylabel="Surface energy (J/m²)", xlim=(-1, len(energies)))
        axes.margins(y=0.1)

    def _particle(self, structure: Structure, energies: dict[str, float]) -> dict[str, Any]:
        """Return the Wulff shape's part of the output. One face alone tells nothing of it."""
        if len(energies) < 2:
            return {}
        faces = self.faces_of(structure, self.axes == "given")
        normals = {name: faces.normal(name) for name in energies}
        shape = wulff_shape(operations(faces.primitive).cartesian, normals, energies)
        return {"wulff_fractions": shape.fractions, "wulff_polygons_A": shape.polygons} if shape else {}

    def _thickness(self, structure: Structure, calculator: Calculator) -> float:
        primitive = self.faces_of(structure, self.axes == "given").primitive
        return self.thickness_A or (12 if is_costly(calculator, primitive) else 20)

    def _faces(self, structure: Structure, calculator: Calculator) -> list[Face]:
        crystal = self.faces_of(structure, self.axes == "given")
        thickness = self._thickness(structure, calculator)
        faces = [self._face(crystal, name, thickness) for name in self.miller or crystal.usual()]
        polar = [f"({face.name})" for face in faces if not face.slabs]
        if len(polar) == len(faces) or (polar and self.miller):
            raise InputError(
                f"{structure.formula} is polar across {', '.join(polar)}: every stoichiometric slab has a "
                "dipole, and the energy of any other depends on chemical potentials. Give a non-polar "
                "face as miller."
            )
        return faces

    def _face(self, crystal: Faces, name: str, thickness: float) -> Face:
        lattice, alloy = crystal.bulk(name), crystal.through_alloy(name)
        bulk = alloy.bulk if alloy else lattice
        n_periods = math.ceil(thickness / bulk.cell[2, 2] - 1e-6)
        if n_periods * len(bulk) > MAX_SUPERCELL_ATOMS:
            raise InputError(
                f"The ({name}) slab would hold over {MAX_SUPERCELL_ATOMS:,} atoms. Lower thickness_A or "
                "the indices."
            )
        cuts, slabs = terminations(lattice), []
        for cut in cuts[:MAX_TERMINATIONS]:
            if alloy:
                parent_slab = cut.slab(n_periods * alloy.n_depths, self.vacuum_A)
                slabs += [alloy.filled(parent_slab, depth) for depth in range(alloy.n_depths)]
            else:
                slabs.append(cut.slab(n_periods, self.vacuum_A))
        return Face(name, bulk, cuts, slabs, alloy is not None, alloy.n_depths if alloy else 1)
