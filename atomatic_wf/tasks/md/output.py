from typing import Annotated, Any, TypedDict

from atomatic_wf.tasks.outputs import PURE_NUMBER, MethodUsed

_ERROR = "Its standard error"


class MdOutput(TypedDict):
    state: Annotated[str, "At the end: `crystal`, `liquid` or `disordered`; `solid` if it had no clear order"]
    temperature_K: Annotated[float, "The mean, without the equilibration; likewise the next"]
    temperature_error_K: Annotated[float, _ERROR]
    pressure_GPa: Annotated[float, "With the atoms' motion"]
    pressure_error_GPa: Annotated[float, _ERROR]
    volume_per_atom_A3: Annotated[float, "Fixed, except in NPT"]
    volume_error_per_atom_A3: Annotated[float, _ERROR]
    total_energy_per_atom_eV: Annotated[float, "Potential and kinetic"]
    total_energy_error_per_atom_eV: Annotated[float, _ERROR]
    diffusion_cm2_s: Annotated[float | None, "Of all atoms; null where they are not diffusing"]
    diffusion_error_cm2_s: Annotated[float | None, _ERROR]
    diffusion_by_element_cm2_s: Annotated[dict[str, float | None], "Element → its own"]
    energy_drift_per_atom_eV: Annotated[float | None, "In NVE: of the total energy, over the run"]
    series: Annotated[
        dict[str, Any],
        "`time_ps`, `temperature_K`, `pressure_GPa`, `volume_per_atom_A3` and `total_energy_per_atom_eV`, "
        "in up to 500 means",
    ]
    radial_distribution: Annotated[dict[str, Any], "`distance_A` and `g`", PURE_NUMBER]
    mean_squared_displacement: Annotated[dict[str, Any], "`time_ps` and `displacement_A2`"]
    fit_window_ps: Annotated[list[float] | None, "Of the diffusion coefficient"]
    ensemble: Annotated[str, "As it was run"]
    n_atoms: Annotated[int, "In the supercell"]
    time_ps: Annotated[float, "With the equilibration"]
    equilibration_ps: Annotated[float, "Left out of all means"]
    timestep_fs: Annotated[float, "As it was run"]
    frame_interval_ps: Annotated[float, "Of the stored trajectory"]
    method: MethodUsed
