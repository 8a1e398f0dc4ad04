"""What is stored of a result of `md`."""

from typing import Annotated, Any, NotRequired, TypedDict

from atomatic_wf.workflow.outputs import PURE_NUMBER, MethodUsed

_ERROR = "Its standard error"


class MdOutput(TypedDict):
    """What `md` gives."""

    state: Annotated[str, "At the end: `crystal`, `liquid` or `disordered`; `solid` if it had no clear order"]
    state_by_element: Annotated[dict[str, str], "Element → the same, or `diffusing` if it moves in a solid"]
    temperature_K: Annotated[float, "The mean without the equilibration, as are the next"]
    temperature_error_K: Annotated[float, _ERROR]
    pressure_GPa: Annotated[float | None, "With the atoms' motion; null for a slab, as is the volume"]
    pressure_error_GPa: Annotated[float | None, _ERROR]
    volume_per_atom_A3: Annotated[float | None, "Fixed, except in NPT"]
    volume_error_per_atom_A3: Annotated[float | None, _ERROR]
    lattice_A: Annotated[list[float] | None, "The mean a, b and c of a crystal's conventional cell"]
    lattice_error_A: Annotated[list[float] | None, "Their standard errors"]
    angles_deg: Annotated[list[float] | None, "Its mean α, β and γ"]
    angles_error_deg: Annotated[list[float] | None, "Their standard errors"]
    total_energy_per_atom_eV: Annotated[float, "Potential and kinetic"]
    total_energy_error_per_atom_eV: Annotated[float, _ERROR]
    diffusion_cm2_s: Annotated[float | None, "Of all atoms; null where they, or a main element, stay put"]
    diffusion_in_cell_cm2_s: Annotated[
        float | None, "The same, before a liquid's correction for the cell's size"
    ]
    diffusion_error_cm2_s: Annotated[float | None, _ERROR]
    diffusion_by_element_cm2_s: Annotated[dict[str, float | None], "Element → its own"]
    diffusion_error_by_element_cm2_s: Annotated[dict[str, float | None], "Their standard errors"]
    energy_drift_per_atom_eV: Annotated[float | None, "In NVE: of the total energy, over the run"]
    series: Annotated[
        dict[str, Any],
        "`time_ps`, `temperature_K`, `pressure_GPa`, `volume_per_atom_A3` and `total_energy_per_atom_eV`, "
        "in up to 500 means",
    ]
    radial_distribution: Annotated[dict[str, Any], "`distance_A` and `g`", PURE_NUMBER]
    mean_squared_displacement: Annotated[dict[str, Any], "`time_ps` and `displacement_A2`"]
    displacement_by_element_A2: Annotated[dict[str, Any], "Element → its own, at the same times"]
    adsorbate_moved_A: NotRequired[
        Annotated[dict[str, float], "On a slab: element → how far along it one ended from its start, at most"]
    ]
    fit_window_ps: Annotated[list[float] | None, "Of the diffusion coefficient"]
    fit_window_by_element_ps: Annotated[dict[str, Any], "Element → that of its own"]
    ensemble: Annotated[str, "As it was run"]
    cell_shape: Annotated[str, "`free` or `fixed`, at the end"]
    n_atoms: Annotated[int, "In the supercell"]
    time_ps: Annotated[float, "With the equilibration"]
    equilibration_ps: Annotated[float, "Left out of all means"]
    timestep_fs: Annotated[float, "As it was run"]
    frame_interval_ps: Annotated[float, "Of the stored trajectory"]
    method: MethodUsed
