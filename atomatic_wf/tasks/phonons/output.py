"""What is stored of a result of `phonons`."""

from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np

from atomatic_wf.workflow.outputs import PURE_NUMBER, MethodUsed


class Spectrum(TypedDict):
    """The part of the output that the force constants give."""

    frequencies_THz: Annotated[
        dict[str, np.ndarray], "Label → ascending frequencies; imaginary ones are negative"
    ]
    interpolated: Annotated[
        list[str], "The labels that are not commensurate with the supercell, so less exact"
    ]
    stable: Annotated[
        bool | None, "False for a mode below −0.05 THz at a commensurate point; null for −0.1 THz elsewhere"
    ]
    lowest_frequency_THz: Annotated[float, "Over the path and a mesh"]
    highest_frequency_THz: Annotated[float, "Over the path and a mesh"]
    temperature_K: Annotated[float, "That of the next three, which are null if unstable"]
    heat_capacity_J_K_mol: Annotated[float | None, "At constant volume, per mole of formula units"]
    entropy_J_K_mol: Annotated[float | None, "Per mole of formula units"]
    free_energy_kJ_mol: Annotated[float | None, "Of the vibrations, with their zero-point energy"]
    thermal: Annotated[dict[str, np.ndarray] | None, "Those three at `temperatures_K`, from 0 to 1000"]
    bands: Annotated[
        dict[str, Any], "`distances_per_A`, `frequencies_THz`, `labels`, `label_distances_per_A`"
    ]
    dos: Annotated[dict[str, np.ndarray], "`frequencies_THz`, and `states_per_THz` for one atom"]
    phonopy_version: Annotated[str, "As used"]


class Splitting(TypedDict):
    """The part of the output that a polar insulator's response to a field adds."""

    transverse_at_G_THz: NotRequired[
        Annotated[np.ndarray, "This and the next five come with LO–TO splitting"]
    ]
    at_G_from_THz: NotRequired[
        Annotated[dict[str, np.ndarray], "Label → the frequencies at Γ, coming from that point"]
    ]
    born_charges_e: NotRequired[Annotated[np.ndarray, "As `dielectric` gives them"]]
    dielectric_electronic: NotRequired[Annotated[np.ndarray, "As `dielectric` gives it", PURE_NUMBER]]
    dielectric_static: NotRequired[
        Annotated[np.ndarray | None, "With the ions' part, at fixed strain; null if unstable", PURE_NUMBER]
    ]
    static_dielectric_constant: NotRequired[Annotated[float | None, "A third of its trace", PURE_NUMBER]]


class PhononsOutput(Spectrum, Splitting):
    """What `phonons` gives."""

    pressure_GPa: Annotated[float, "That of the last relaxation"]
    supercell_A: Annotated[np.ndarray, "Its edges"]
    n_sites: Annotated[int, "Atoms in the supercell"]
    displacement_A: Annotated[float, "As used"]
    by_frozen_waves: Annotated[bool, "Whether waves in small cells stood for the supercell"]
    method: MethodUsed
