"""The parameters of a `structure` step, from which the planner reads or builds its atoms."""

from typing import Annotated, Any

from pydantic import Field

from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.molecules import with_charge_and_spin
from atomatic_wf.structures.core.checks import parse_structure
from atomatic_wf.structures.core.edit import with_moments
from atomatic_wf.structures.core.magnetic_orders import Order, with_order
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.workflow.task import Task

Moment = Annotated[float, Field(ge=-20, le=20)]


class StructureSource(Task):
    """Where a workflow's first atoms come from. The task `structure` extends this."""

    formula: str | None = Field(
        None, max_length=200, description="Crystal, molecule or layer: Au, GaAs, water, graphene"
    )
    prototype: str | None = Field(
        None,
        max_length=60,
        description="Lattice for the formula: fcc, hcp, rocksalt …; or molecule, atom, monolayer",
    )
    a_A: float | None = Field(None, gt=0, le=1000, description="Conventional lattice constant a")
    c_A: float | None = Field(None, gt=0, le=1000, description="Conventional lattice constant c")
    site_order: list[str] | None = Field(
        None, max_length=10, description="Elements of equal amount, in the order of the prototype's sites"
    )
    file: str | None = Field(None, max_length=4096, description="Path or glob, relative to the document")
    format: str | None = Field(None, description="The file's format, if it is not recognised")
    block: str | int | None = Field(None, description="Which block of a CIF")
    frame: int | None = Field(None, description="Which frame of a trajectory")
    elements: list[str] | None = Field(None, description="Element names, for a file that lacks them")
    entry: Annotated[str, Field(coerce_numbers_to_str=True)] | None = Field(
        None, max_length=100, description="A database's ID: mp-149, or a COD number"
    )
    database: str | None = Field(None, max_length=40, description="Which one; with a formula, it is searched")
    job: str | None = Field(None, description="The ID of a stored job")
    atoms: dict[str, Any] | None = Field(None, description="The structure itself; from Python, an ase.Atoms")
    magmoms_muB: list[Moment] | dict[str, Moment] | None = Field(
        None, description="Starting moments, by site or by element"
    )
    magnetic_order: Order | None = Field(
        None, description="Default: the known one, as for NiO; `none` sets none"
    )
    charge_e: int | None = Field(None, ge=-10, le=10, description="A molecule's charge")
    multiplicity: int | None = Field(
        None, ge=1, le=40, description="A molecule's 2S + 1; default: its usual one"
    )

    @property
    def is_from_database(self) -> bool:
        """Whether the atoms must be fetched."""
        return bool(self.entry or self.database)

    def check_source(self) -> None:
        """Raise InputError unless the parameters name one source, and all of them go with it."""
        if (
            sum(source is not None for source in (self.formula, self.file, self.entry, self.atoms, self.job))
            != 1
        ):
            raise InputError("give exactly one of formula, file, entry, job and atoms.")
        is_built = self.prototype or self.a_A or self.c_A or self.site_order
        if self.database and (is_built or not (self.entry or self.formula)):
            raise InputError("database goes only with an entry, or with a bare formula.")
        if self.magnetic_order not in (None, "none") and (self.magmoms_muB is not None or self.job):
            raise InputError("magnetic_order goes with neither magmoms_muB nor job. Leave one out.")
        for key in ("magmoms_muB", "charge_e", "multiplicity"):
            if self.job is not None and getattr(self, key) is not None:
                raise InputError(
                    f"{key} cannot change a stored job. Export its structure and give that file."
                )
        for source, keys in {
            "formula": "prototype a_A c_A site_order",
            "file": "format block frame elements",
        }.items():
            for key in keys.split():
                if getattr(self, key) is not None and getattr(self, source) is None:
                    raise InputError(f"{key} goes only with {source}; leave it out.")

    def load(self, file_content: bytes | None) -> Imported:
        """Read or build the atoms. That is done before submission, so the job is given only those."""
        if self.is_from_database:
            from atomatic_wf.structures.io.read import read_structure

            assert file_content is not None
            imported = read_structure(file_content, "entry.json")
        elif self.formula is not None:
            from atomatic_wf.structures.build.by_name import build_named

            imported = build_named(self.formula, self.prototype, self.a_A, self.c_A, self.site_order or ())
        elif self.atoms is not None:
            imported = Imported(parse_structure(self.atoms))
        else:
            from atomatic_wf.structures.io.read import read_structure

            assert file_content is not None and self.file is not None
            options = self.model_dump(include={"format", "block", "frame", "elements"})
            imported = read_structure(file_content, self.file, **options)
        if self.magnetic_order:
            imported = with_order(imported, self.magnetic_order)
        if self.magmoms_muB is not None:
            imported.structure = with_moments(imported.structure, self.magmoms_muB)
        if self.formula is None or not imported.structure.pbc.any() or self.charge_e or self.multiplicity:
            imported = with_charge_and_spin(imported, self.charge_e, self.multiplicity)
        return imported
