"""What a user may set of pw.x besides the settings of all DFT codes, and what that comes to."""

import re
from collections.abc import Collection
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, field_validator, model_validator
from typing_extensions import override

from atomatic_wf.calculators.base import Knowledge
from atomatic_wf.calculators.dft import Cutoffs, Dft
from atomatic_wf.calculators.espresso.parameters import check_parameters, namelist_by_parameter
from atomatic_wf.calculators.espresso.pseudopotentials import LIBRARIES, Pseudopotential, find_pseudopotential
from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Structure

_FOR_ONE_CELL = re.compile(r"nbnd|tot_charge|tot_magnetization|nr[123]s?|nqx[123]")


class EspressoSettings(Dft):
    """The part of the calculator `espresso` that reads and changes its settings."""

    parameters: dict[str, Any] = Field({}, description="Any pw.x parameters, such as {ecutwfc: 60}")

    cutoff_names: ClassVar[tuple[str, ...]] = ("ecutwfc_Ry", "ecutrho_Ry")

    @model_validator(mode="before")
    @classmethod
    def _gather_pw_parameters(cls, given: Any) -> Any:
        """`ecutwfc: 60` is short for `parameters: {ecutwfc: 60}`."""
        others = set(given) - set(cls.model_fields) if isinstance(given, dict) else set()
        loose = {key: given[key] for key in others if key in namelist_by_parameter()}
        if not loose or not isinstance(given.get("parameters", {}), dict):
            return given
        twice = set(loose) & set(given.get("parameters", {}))
        if twice:
            raise ValueError(f"the pw.x parameter {twice.pop()} is given twice.")
        kept = {key: value for key, value in given.items() if key not in loose}
        return {**kept, "parameters": {**given.get("parameters", {}), **loose}}

    @field_validator("parameters")
    @classmethod
    def _check_parameters(cls, given: dict[str, Any]) -> dict[str, Any]:
        return check_parameters(given)

    @model_validator(mode="after")
    def _check_conflicts(self) -> Self:
        if self.magnetic is not None and self.parameters.get("nspin") == (1 if self.magnetic else 2):
            raise ValueError("magnetic and nspin contradict each other; give only magnetic.")
        if self.dispersion and self._has_own_dispersion():
            raise ValueError(
                "dispersion would be counted twice: leave out it, or pw.x's own parameters for it."
            )
        return self

    @override
    def knows(self, what: Knowledge) -> bool:
        return super().knows(what) or (what == "dispersion" and self._has_own_dispersion())

    @override
    def open_settings(self) -> set[str]:
        if {"vdw_corr", "london", "xdm"}.isdisjoint(self.parameters):
            return super().open_settings()
        return super().open_settings() - {"dispersion"}  # also where those parameters turn it off

    @override
    def is_pbe(self) -> bool:
        return self.parameters.get("input_dft", "pbe").lower() == "pbe"

    @override
    def wanted_spin(self) -> bool | None:
        return self.parameters["nspin"] == 2 if "nspin" in self.parameters else self.magnetic

    @override
    def with_free_spin(self) -> Self:
        parameters = {name: value for name, value in self.parameters.items() if name != "nspin"}
        return super().with_free_spin().model_copy(update={"parameters": parameters})

    @override
    def one_cell_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.parameters.items() if _FOR_ONE_CELL.fullmatch(name)}

    @override
    def cutoffs(self, structure: Structure) -> tuple[float, float]:
        files = self.pseudopotentials(structure.elements).values()
        unknown = [file.path.name for file in files if file.cutoffs is None]
        if unknown and not {"ecutwfc", "ecutrho"} <= set(self.parameters):
            raise InputError(f"{unknown[0]} is not in SSSP, so give the calculator ecutwfc and ecutrho (Ry).")
        if unknown:
            return self.parameters["ecutwfc"], self.parameters["ecutrho"]
        for_waves, for_density = np.max([file.cutoffs for file in files if file.cutoffs], axis=0).tolist()
        cutoff = self.parameters.get("ecutwfc", for_waves)
        return cutoff, self.parameters.get("ecutrho", cutoff * for_density / for_waves)  # in SSSP's ratio

    @override
    def with_cutoffs(self, cutoffs: Cutoffs) -> Self:
        parameters = self.parameters | {"ecutwfc": cutoffs[0], "ecutrho": cutoffs[1]}
        return self.model_copy(update={"parameters": check_parameters(parameters)})

    @property
    def library(self) -> str:
        """Return the part of SSSP that the protocol takes."""
        return LIBRARIES[self.protocol]

    def pseudopotentials(self, elements: Collection[str]) -> dict[str, Pseudopotential]:
        """Return the file of each element, which may not be installed yet."""
        return {element: find_pseudopotential(element, self.library) for element in elements}

    def _has_own_dispersion(self) -> bool:
        given = self.parameters
        is_corrected = (
            str(given.get("vdw_corr", "none")).lower() != "none" or given.get("london") or given.get("xdm")
        )
        return bool(is_corrected or re.search("vdw|vv10|beef", given.get("input_dft", "").lower()))
