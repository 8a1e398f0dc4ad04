"""What a user may set of pw.x, and what that comes to for a structure."""

import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator, model_validator

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dispersion import HELP, Dispersion, is_none
from atomatic_wf.calculators.espresso.parameters import check_parameters, namelist_by_parameter
from atomatic_wf.calculators.espresso.pseudopotentials import Pseudopotential, find_pseudopotential
from atomatic_wf.calculators.hubbard import ions_that_need_U
from atomatic_wf.calculators.protocols import PROTOCOLS, Protocol
from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Structure

_WIDE_GAP = 2.5  # eV
_STARTING_MOMENTS = dict.fromkeys(("Cr", "Mn", "Fe"), 3.0) | {"Co": 2.0, "Ni": 1.0, "Eu": 7.0, "Gd": 7.0}

Count = Annotated[int, Field(ge=1, le=200)]


class EspressoSettings(Calculator):
    protocol: Literal["fast", "balanced", "stringent"] = Field(
        "balanced", description="Accuracy against cost"
    )
    kspacing_per_A: float | None = Field(None, ge=0.02, description="Largest k-point spacing, with 2π")
    kpoints: tuple[Count, Count, Count] | None = Field(
        None, description="Mesh of the standard primitive cell"
    )
    magnetic: bool | None = Field(
        None, description="Spin-polarise; by default as moments or elements suggest"
    )
    hubbard_U_eV: dict[Annotated[str, Field(pattern=r"^[A-Z][a-z]?-[1-7][spdf]$")], float] = Field(
        {}, description="DFT+U, such as {Ni-3d: 6.2}, or `none`; default: on V to Cu in oxides and halides"
    )
    dispersion: Dispersion = Field(None, description=HELP)
    parameters: dict[str, Any] = Field({}, description="Any pw.x parameters, such as {ecutwfc: 60}")

    @model_validator(mode="before")
    @classmethod
    def _gather_pw_parameters(cls, given: Any) -> Any:
        """`ecutwfc: 60` is short for `parameters: {ecutwfc: 60}`."""
        others = set(given) - set(cls.model_fields) if isinstance(given, dict) else set()
        loose = {key: given[key] for key in others if key in namelist_by_parameter()}
        if not loose or not isinstance(given.get("parameters", {}), dict):
            return given
        if twice := set(loose) & set(given.get("parameters", {})):
            raise ValueError(f"the pw.x parameter {twice.pop()} is given twice.")
        kept = {key: value for key, value in given.items() if key not in loose}
        return {**kept, "parameters": {**given.get("parameters", {}), **loose}}

    @field_validator("hubbard_U_eV", mode="before")
    @classmethod
    def _none_is_no_U(cls, given: Any) -> Any:
        return {} if is_none(given) else given

    @field_validator("parameters")
    @classmethod
    def _check_parameters(cls, given: dict[str, Any]) -> dict[str, Any]:
        return check_parameters(given)

    @model_validator(mode="after")
    def _check_conflicts(self) -> "EspressoSettings":
        if self.kpoints and self.kspacing_per_A:
            raise ValueError("give kpoints or kspacing_per_A, not both.")
        if self.magnetic is not None and self.parameters.get("nspin") == (1 if self.magnetic else 2):
            raise ValueError("magnetic and nspin contradict each other; give only magnetic.")
        if self.dispersion and self._has_own_dispersion:
            raise ValueError(
                "dispersion would be counted twice: leave out it, or pw.x's own parameters for it."
            )
        return self

    def takes_moments(self) -> bool:
        return self.magnetic is not False and self.parameters.get("nspin") != 1

    def open_settings(self) -> set[str]:
        """The usual values are those for PBE."""
        if not self._is_pbe:
            return set()
        return {"hubbard_U_eV"} if self._sets_own_dispersion else {"hubbard_U_eV", "dispersion"}

    @property
    def _is_pbe(self) -> bool:
        return self.parameters.get("input_dft", "pbe").lower() == "pbe"

    @property
    def _sets_own_dispersion(self) -> bool:
        """Also where pw.x's parameters turn it off."""
        return not {"vdw_corr", "london", "xdm"}.isdisjoint(self.parameters)

    @property
    def _protocol(self) -> Protocol:
        return PROTOCOLS[self.protocol]

    @property
    def _has_own_dispersion(self) -> bool:
        given = self.parameters
        is_corrected = (
            str(given.get("vdw_corr", "none")).lower() != "none" or given.get("london") or given.get("xdm")
        )
        return bool(is_corrected or re.search("vdw|vv10|beef", given.get("input_dft", "").lower()))

    @property
    def _with_hubbard_U(self) -> set[str]:
        return {shell.partition("-")[0] for shell in self.hubbard_U_eV}

    @property
    def _cold_smearing(self) -> dict[str, Any]:
        return {"occupations": "smearing", "smearing": "cold", "degauss": self._protocol.smearing}

    def _has_U(self, structure: Structure) -> bool:
        return not self._with_hubbard_U.isdisjoint(structure.elements)

    def _spacing(self, gap: float | None) -> float:
        if self.kspacing_per_A or gap is None:
            return self.kspacing_per_A or self._protocol.metal_spacing
        # The wider the gap, the smoother the bands.
        return self._protocol.gapped_spacing * (0.65 if gap == 0 else 1.3 if gap > _WIDE_GAP else 1.0)

    def _pseudopotentials(self, structure: Structure) -> dict[str, Pseudopotential]:
        return {
            element: find_pseudopotential(element, self._protocol.library) for element in structure.elements
        }

    def _cutoffs(self, structure: Structure) -> tuple[float, float]:
        files = self._pseudopotentials(structure).values()
        unknown = [file.path.name for file in files if file.cutoffs is None]
        if unknown and not {"ecutwfc", "ecutrho"} <= set(self.parameters):
            raise InputError(f"{unknown[0]} is not in SSSP, so give the calculator ecutwfc and ecutrho (Ry).")
        usual, usual_density = np.max([file.cutoffs or (1, 1) for file in files], axis=0).tolist()
        cutoff = self.parameters.get("ecutwfc", usual)
        return cutoff, self.parameters.get("ecutrho", cutoff * usual_density / usual)

    def _moments(self, structure: Structure) -> list[float]:
        wanted = self.magnetic if "nspin" not in self.parameters else self.parameters["nspin"] == 2
        if wanted is False:
            return [0.0] * len(structure)
        if structure.multiplicity and (structure.magmoms is None or not structure.magmoms.any()):
            return [round((structure.multiplicity - 1) / len(structure), 4)] * len(structure)
        if structure.magmoms is not None and (not wanted or structure.magmoms.any()):
            return (np.round(structure.magmoms, 2) + 0.0).tolist()
        starting = _STARTING_MOMENTS
        if with_U := self._with_hubbard_U - set(starting):  # a U opens no gap in CuO or V2O3 without spin
            starting = starting | dict.fromkeys(with_U.intersection(ions_that_need_U(structure)), 1.0)
        return [starting.get(symbol, 1.0 if wanted else 0.0) for symbol in structure.symbols]
