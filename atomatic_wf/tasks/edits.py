"""Steps that change the atoms without calculating."""

from typing import ClassVar

from pydantic import Field

from atomatic_wf.structures import edit
from atomatic_wf.structures.molecules import with_usual_spin
from atomatic_wf.structures.value import Imported, Structure
from atomatic_wf.tasks.base import Calculating
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.procedures.description import Description, describe
from atomatic_wf.tasks.structure import StructureTask

Triple = tuple[int, int, int]


class Edit(StructureTask):
    keeps_crystal: ClassVar[bool] = True

    def run(self, material: Material) -> Calculating[tuple[Material, Description]]:
        yield from ()
        edited = self.preview(material.structure)
        material = material.with_structure(edited.structure).warned(*edited.warnings)
        if not self.keeps_crystal:
            material = material.knowing(relaxed_with=None, cell_is_relaxed=False, survey=None, converged=None)
        return material, describe(material.structure)


class Supercell(Edit):
    """Repeat the cell.

    The original atoms come first, in their order.
    """

    repeat: Triple | tuple[Triple, Triple, Triple] = Field(description="Such as [2, 2, 2], or a 3×3 matrix")

    def preview(self, structure: Structure) -> Imported:
        return Imported(edit.supercell(structure, self.repeat))


class Substitute(Edit):
    """Put another element on some sites, or on a random fraction of them.

    A fraction is of the `replacing` atoms. One that the cell cannot hold is refused, with the nearest that it
    can. Moments, tags, charges and constraints stay with their sites.
    """

    element: str = Field(description="The new element")
    sites: list[int] | None = Field(None, description="Which atoms, counted from 0")
    fraction: float | None = Field(None, ge=0, le=1, description="Or: this share of the sites")
    replacing: str | None = Field(None, description="Only sites of this element")
    seed: int = Field(0, ge=0, description="For the random choice")

    usual_parameters = ("fraction",)

    keeps_crystal: ClassVar[bool] = False

    def preview(self, structure: Structure) -> Imported:
        return _respun(structure, edit.substitute(structure, **self.model_dump()))


class Remove(Edit):
    """Take atoms out.

    For the energy of a missing atom, use the task that builds its own supercells.
    """

    sites: list[int] | None = Field(None, description="Which atoms, counted from 0")
    element: str | None = Field(None, description="Or: all of this element")

    keeps_crystal: ClassVar[bool] = False

    def preview(self, structure: Structure) -> Imported:
        return _respun(structure, edit.remove(structure, **self.model_dump()))


class Primitive(Edit):
    """The primitive cell.

    It keeps the orientation. Atoms that differ in moment, tag, mass, charge or constraint are distinct sites,
    so an antiferromagnet keeps its magnetic cell.
    """

    def preview(self, structure: Structure) -> Imported:
        return edit.primitive(structure)


class Conventional(Edit):
    """The conventional cell.

    It is turned so that a lies along x.
    """

    def preview(self, structure: Structure) -> Imported:
        return edit.conventional(structure)


def _respun(before: Structure, edited: Imported) -> Imported:
    """A molecule's spin does not survive a change of its atoms."""
    return with_usual_spin(edited) if before.multiplicity else edited
