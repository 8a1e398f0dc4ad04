from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from atomatic_wf.errors import InputError
from atomatic_wf.structures.checks import parse_structure
from atomatic_wf.structures.symmetry import space_group
from atomatic_wf.structures.value import Imported, Structure
from atomatic_wf.tasks.base import Calculating, Output, Task
from atomatic_wf.tasks.material import Material

STRUCTURE_HEADLINE = ("n_atoms", "space_group_number", "lattice_A", "volume_per_atom_A3")
Moment = Annotated[float, Field(ge=-20, le=20)]


def describe(structure: Structure) -> Output:
    """A cluster has no space group, lattice or volume."""
    group = space_group(structure)
    periodic = bool(structure.pbc.all())
    return {
        "n_atoms": len(structure),
        "composition": structure.composition,
        "space_group_number": group.number if group else None,
        "space_group": group.symbol if group else None,
        "volume_per_atom_A3": structure.volume / len(structure) if periodic else None,
        "lattice_A": group.lattice_A
        if group
        else np.linalg.norm(structure.cell, axis=1)
        if periodic
        else None,
        "angles_deg": group.angles_deg if group else None,
    }


class ImportStructure(Task):
    """Start from a formula or a file."""

    formula: str | None = Field(None, max_length=200, description="Element or compound: Au, gold, GaAs")
    prototype: str | None = Field(
        None, max_length=60, description="Lattice for the formula: fcc, hcp, rocksalt …"
    )
    a_A: float | None = Field(None, gt=0, le=1000, description="Conventional lattice constant a")
    c_A: float | None = Field(None, gt=0, le=1000, description="Conventional lattice constant c")
    file: str | None = Field(None, max_length=4096, description="Path or glob, relative to the document")
    format: str | None = Field(None, description="The file's format, if it is not recognised")
    block: str | int | None = Field(None, description="Which block of a CIF")
    frame: int | None = Field(None, description="Which frame of a trajectory")
    elements: list[str] | None = Field(None, description="Element names, for a file that lacks them")
    job: str | None = Field(None, description="The ID of a stored job")
    atoms: dict[str, Any] | None = Field(None, description="The structure itself; from Python, an ase.Atoms")
    magmoms_muB: list[Moment] | dict[str, Moment] | None = Field(
        None, description="Starting moments, by site or by element"
    )

    calculates: ClassVar[bool] = False
    needs_relaxed: ClassVar[bool] = False
    headline: ClassVar[tuple[str, ...]] = STRUCTURE_HEADLINE

    def check_source(self) -> None:
        if sum(source is not None for source in (self.formula, self.file, self.atoms, self.job)) != 1:
            raise InputError("give exactly one of formula, file, job and atoms.")
        if self.job is not None and self.magmoms_muB is not None:
            raise InputError(
                "magmoms_muB cannot change a stored job. Export its structure and give that file."
            )
        for source, keys in {"formula": "prototype a_A c_A", "file": "format block frame elements"}.items():
            for key in keys.split():
                if getattr(self, key) is not None and getattr(self, source) is None:
                    raise InputError(f"{key} goes only with {source}; leave it out.")

    def load(self, file_content: bytes | None) -> Imported:
        """Done before submission, so the job itself is given only the atoms."""
        if self.formula is not None:
            from atomatic_wf.structures.build import build

            imported = build(self.formula, self.prototype, self.a_A, self.c_A)
        elif self.atoms is not None:
            imported = Imported(parse_structure(self.atoms))
        else:
            from atomatic_wf.structures.read import read_structure

            assert file_content is not None and self.file is not None
            options = self.model_dump(include={"format", "block", "frame", "elements"})
            imported = read_structure(file_content, self.file, **options)
        if self.magmoms_muB is not None:
            imported.structure = imported.structure.replace(
                magmoms=_moments(self.magmoms_muB, imported.structure)
            )
        return imported

    def run(self, material: Material) -> Calculating[tuple[Material, Output]]:
        yield from ()
        return material, describe(material.structure)


def _moments(given: list[float] | dict[str, float], structure: Structure) -> list[float]:
    if isinstance(given, dict):
        if absent := sorted(set(given) - set(structure.elements)):
            raise InputError(
                f"magmoms_muB names {', '.join(absent)}, which {structure.formula} does not hold."
            )
        return [given.get(symbol, 0.0) for symbol in structure.symbols]
    if len(given) != len(structure):
        raise InputError(
            f"magmoms_muB has {len(given)} values for {len(structure)} atoms. Give one for each."
        )
    return given
