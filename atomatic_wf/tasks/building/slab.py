"""The task `slab`."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from typing_extensions import override

from atomatic_wf.errors import InputError
from atomatic_wf.physics.description import Description
from atomatic_wf.physics.editing import Built, Edit
from atomatic_wf.physics.slabs.building import UpperFace, most_faithful_slab, named_face, upper_faces
from atomatic_wf.physics.slabs.given import USUAL_VACUUM_A, with_vacuum
from atomatic_wf.physics.slabs.miller import OneFace
from atomatic_wf.physics.slabs.slab_task import USUAL_LAYERS, USUAL_THICKNESS_A, CutsFaces, Faces, Size
from atomatic_wf.structures.core.edit import supercell
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Change, Material
from atomatic_wf.workflow.task import Calculating, Values


class SlabOutput(Description):
    """What `slab` gives."""

    miller: Annotated[str, "The face"]
    n_layers: Annotated[int, "Planes of atoms"]
    termination: Annotated[str, "The formula of the top layer; of a random alloy, that of its parent's"]
    vacuum_A: Annotated[float, "Between the outer atoms of the slab and of its image"]


class Slab(Edit, CutsFaces):
    """Cut a slab from a crystal, with vacuum along z.

    It has the lattice of the crystal that it is given, so `relax` that first if you will calculate on it.
    Any cell of the crystal gives the same slab, and faces are named as for [`surface`](surface.md).

    ```bash
    atomatic run slab Pt --set slab.miller=111 --set slab.size=3x3 --set slab.layers=4
    ```

    A layer is a plane of atoms, and planes within 0.2 Å are one. So a bilayer of Si(111) counts as two, and
    an O–Ti₂O₂–O sheet of rutile (110) as three. `layers` is met exactly, counted from the top. `thickness_A`
    is rounded up to whole periods of the crystal, which keep its composition. With neither, the slab has at
    least four layers and 7 Å.

    Where a face has several terminations, a note lists them. The first has no dipole, if any has none, and
    is cut through the widest gap.

    A [random alloy](sqs.md) has its parent lattice's faces. Its slab is made of whole periods of the alloy,
    with at least the area that `size` asks for.

    A later `relax` moves only the atoms, so that the slab keeps the crystal's lattice; `cell: plane` frees
    that. [Building geometries](../geometries.md) has examples.

    ## Checks

    Each of these is a warning: a polar termination, and a number of layers that changes the composition.
    """

    miller: OneFace | None = Field(None, description='The face, such as "111"; default: as for `surface`')
    size: Size = Field((1, 1), description="Repeats of the face's primitive cell, such as [3, 3]")
    layers: int | None = Field(None, ge=1, le=10_000, description="Planes of atoms")
    thickness_A: float | None = Field(None, gt=0, le=10_000, description="Or: at least this thickness")
    vacuum_A: float = Field(USUAL_VACUUM_A, ge=6, le=1000, description="Between the slab and its image")
    fixed_layers: int = Field(0, ge=0, description="So many of the lowest layers are fixed")
    termination: str | None = Field(None, max_length=60, description="The top layer, such as TiO2")
    axes: Literal["standard", "given"] = Field("standard", description="Those that `miller` refers to")

    Output = SlabOutput
    headline = ("composition", "miller", "n_layers", "vacuum_A")
    dimensions = (3,)
    usual_parameters = ("miller", "size", "layers")
    change = Change.CRYSTAL

    @model_validator(mode="after")
    def _has_one_thickness(self) -> Self:
        if self.layers and self.thickness_A:
            raise ValueError("give either layers or thickness_A, not both.")
        return self

    @override
    def preview(self, structure: Structure) -> Built:
        faces = self.faces_of(structure, self.axes == "given")
        miller = self.miller or faces.usual()[0]
        choices = upper_faces(faces.bulk(miller))
        face = named_face(choices, self.termination)
        n_layers = self._count_layers(face)
        narrow = face.slab(n_layers, self.fixed_layers)
        slab = self._widened(narrow, faces, miller)

        built = Built(slab, faces.notes(f"The slab holds {slab.composition}."), faces.doubts([miller]))
        built.found = {
            "miller": miller,
            "n_layers": n_layers,
            "termination": face.name,
            "vacuum_A": self.vacuum_A,
        }
        if len(choices) > 1 and not self.termination:
            others = ", ".join(other.name for other in choices[1:8])
            built.notes.append(f"The top layer is {face.name}. Give termination for another: {others}.")
        if face.termination.is_polar:
            built.warnings.append(
                f"This termination of ({miller}) is polar. Unless its charge is made up for, the energy "
                "grows with the thickness."
            )
        if narrow.formula != face.termination.unit.formula:
            built.warnings.append(
                f"{n_layers} layers make {narrow.formula}, not {face.termination.unit.formula}. A multiple "
                f"of {face.planes_in_period} keeps the composition, and so does thickness_A."
            )
        return built

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        return super().run(material.knowing(is_cut_slab=True))

    def _count_layers(self, face: UpperFace) -> int:
        if self.layers:
            count = self.layers
        elif self.thickness_A:
            count = face.layers_for(1, self.thickness_A)
        else:
            count = face.layers_for(USUAL_LAYERS, USUAL_THICKNESS_A)
        if self.fixed_layers > count:
            raise InputError(f"fixed_layers is {self.fixed_layers}, but the slab has only {count} layers.")
        return count

    def _widened(self, narrow: Structure, faces: Faces, miller: str) -> Structure:
        """Return the slab at its size and with its vacuum, and filled with a random alloy's atoms."""
        alloy, repeat = faces.through_alloy(miller), self.size
        if alloy:
            filled = most_faithful_slab(narrow, alloy)
            count = math.ceil(math.sqrt(math.prod(self.size) * len(narrow) / len(filled)) - 1e-9)
            narrow, repeat = filled, (count, count)
        slab = with_vacuum(supercell(narrow, [*repeat, 1]), self.vacuum_A)
        slab = slab.replace(positions=(slab.scaled_positions + 1e-12) % 1 @ slab.cell)
        return slab.take(slab.positions[:, 2].round(3).argsort(kind="stable"))
