"""The parameters of a `structure` step, from which the planner reads or builds its atoms."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, field_validator

from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.molecules import with_charge_and_spin
from atomatic_wf.structures.core.checks import parse_structure
from atomatic_wf.structures.core.edit import with_moments
from atomatic_wf.structures.core.magnetic_orders import Order, with_order
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.workflow.task import Task

Moment = Annotated[float, Field(ge=-20, le=20)]

MODELS_OWN_SITES = (
    "A language model wrote this crystal's sites and constants, which were checked against no measurement."
)
_CONSTANTS = ("a_A", "b_A", "c_A", "alpha_deg", "beta_deg", "gamma_deg")
# For each source, the parameters that go with nothing else.
_ONLY_WITH = {
    ("formula",): "prototype site_order",
    ("formula", "space_group"): "a_A c_A",
    ("formula", "smiles"): "seed",
    ("space_group",): "sites b_A alpha_deg beta_deg gamma_deg",
    ("space_group", "smiles"): "written_by",
    ("file",): "format block frame elements",
}


def _keep_bracket_atom(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Keep YAML's reading of an unquoted [O] from passing as a range, whose one SMILES would be water."""
    is_one = isinstance(value, list) and len(value) == 1 and isinstance(value[0], str)
    if is_one and re.fullmatch(r"\d*[A-Z][a-z]?(H\d?)?([+-]+\d?)?", value[0]):
        return value
    return validate(value)


class StructureSource(Task):
    """Where a workflow's first atoms come from. The task `structure` extends this."""

    formula: str | None = Field(
        None, max_length=200, description="Crystal, molecule or layer: Au, GaAs, water, graphene"
    )
    prototype: str | None = Field(
        None,
        max_length=60,
        description="Lattice or phase for the formula: fcc, rocksalt, 4H …; or molecule, atom, monolayer",
    )
    a_A: float | None = Field(None, gt=0, le=1000, description="Conventional lattice constant a")
    c_A: float | None = Field(None, gt=0, le=1000, description="Conventional lattice constant c")
    space_group: int | Annotated[str, Field(max_length=60)] | None = Field(
        None, description="Number or symbol, with sites and constants: 224, P63/mmc, Fd-3m:2"
    )
    sites: dict[str, Any] | list[Any] | Annotated[str, Field(max_length=100_000)] | None = Field(
        None, description="Fractional, one of each kind: {Cu: [0.25, 0.25, 0.25], O: [0, 0, 0]}"
    )
    b_A: float | None = Field(None, gt=0, le=1000, description="With space_group, if it leaves b free")
    alpha_deg: float | None = Field(None, gt=0, lt=180, description="With space_group: between b and c")
    beta_deg: float | None = Field(None, gt=0, lt=180, description="With space_group: between a and c")
    gamma_deg: float | None = Field(None, gt=0, lt=180, description="With space_group: between a and b")
    smiles: Annotated[Annotated[str, Field(max_length=2000)] | None, WrapValidator(_keep_bracket_atom)] = (
        Field(None, description="One molecule of up to 150 atoms: CCO")
    )
    seed: int | None = Field(None, ge=0, le=2**30, description="For a random alloy or a conformer; default 0")
    written_by: Literal["model"] | None = Field(
        None, description="Marks sites or a SMILES string as a language model's own; the agent sets it"
    )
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
        None, description="Default: the known one, as for NiO; `none` sets none, and `search` tries several"
    )
    charge_e: int | None = Field(None, ge=-10, le=10, description="A molecule's charge")
    multiplicity: int | None = Field(
        None, ge=1, le=40, description="A molecule's 2S + 1; default: its usual one"
    )

    @field_validator("smiles")
    @classmethod
    def _refuse_bracket_atom(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError(f'[{value[0]}] was read as a list. Put it in quotes: "[{value[0]}]".')
        return value

    @property
    def is_from_database(self) -> bool:
        """Whether the atoms must be fetched."""
        return bool(self.entry or self.database)

    def check_source(self) -> None:
        """Raise InputError unless the parameters name one source, and all of them go with it."""
        sources = [self.smiles, self.space_group, self.file, self.entry, self.atoms, self.job]
        is_spelled_out = self.smiles is not None or self.space_group is not None
        if not is_spelled_out:  # beside those two, a formula is only a check
            sources.append(self.formula)
        if self.sites is not None and self.space_group is None:
            raise InputError("sites needs a space_group. If they are all the atoms of the cell, give P1.")
        if sum(source is not None for source in sources) != 1:
            raise InputError(
                "give exactly one of formula, file, entry, job and atoms, or smiles or space_group."
            )
        if self.space_group is not None and self.sites is None:
            raise InputError("space_group needs sites, such as {Na: [0, 0, 0], Cl: [0.5, 0.5, 0.5]}.")
        self._check_companions(is_spelled_out)

    def _check_companions(self, is_spelled_out: bool) -> None:
        is_built = self.prototype or self.a_A or self.c_A or self.site_order or self.seed or is_spelled_out
        if self.database and (is_built or not (self.entry or self.formula)):
            raise InputError("database goes only with an entry, or with a bare formula.")
        if self.magnetic_order not in (None, "none") and (self.magmoms_muB is not None or self.job):
            raise InputError("magnetic_order goes with neither magmoms_muB nor job. Leave one out.")
        for key in ("magmoms_muB", "charge_e", "multiplicity"):
            if self.job is not None and getattr(self, key) is not None:
                raise InputError(
                    f"{key} cannot change a stored job. Export its structure and give that file."
                )
        given = set(self.model_dump(exclude_none=True)) - ({"formula"} if is_spelled_out else set())
        for sources, keys in _ONLY_WITH.items():
            for key in keys.split():
                if key in given and given.isdisjoint(sources):
                    alone = "a formula alone" if is_spelled_out and sources == ("formula",) else None
                    raise InputError(f"{key} goes only with {alone or ' or '.join(sources)}; leave it out.")

    def load(self, file_content: bytes | None) -> Imported:
        """Read or build the atoms. That is done before submission, so the job is given only those."""
        first = imported = self._atoms(file_content)
        if self.magnetic_order:
            imported = with_order(imported, self.magnetic_order)
        if self.magmoms_muB is not None:
            imported.structure = with_moments(imported.structure, self.magmoms_muB)
        if self.formula is None or not imported.structure.pbc.any() or self.charge_e or self.multiplicity:
            imported = with_charge_and_spin(imported, self.charge_e, self.multiplicity)
        # A random alloy keeps its parent lattice.
        return replace(first, structure=imported.structure, notes=imported.notes, warnings=imported.warnings)

    def _atoms(self, file_content: bytes | None) -> Imported:
        if self.smiles is not None:
            from atomatic_wf.structures.build.smiles import build_from_smiles

            molecule = build_from_smiles(self.smiles, self.formula, self.seed or 0)
            if self.written_by:
                molecule.notes[0] += " A language model wrote the string."
            return molecule
        if self.space_group is not None:
            from atomatic_wf.structures.build.from_sites import build_from_sites

            constants = self.model_dump(include=set(_CONSTANTS), exclude_none=True)
            crystal = build_from_sites(self.space_group, self.sites, constants, self.formula)
            if self.written_by:
                crystal.warnings.insert(0, MODELS_OWN_SITES)
            return crystal
        if self.formula is not None and not self.is_from_database:
            from atomatic_wf.structures.build.by_name import build_named

            order = self.site_order or ()
            return build_named(self.formula, self.prototype, self.a_A, self.c_A, order, self.seed)
        if self.atoms is not None:
            return Imported(parse_structure(self.atoms))
        from atomatic_wf.structures.io.read import read_structure

        assert file_content is not None
        options = self.model_dump(include={"format", "block", "frame", "elements"})
        return read_structure(file_content, self.file or "entry.json", **options)
