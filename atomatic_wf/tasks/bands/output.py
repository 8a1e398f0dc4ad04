"""What is stored of a result of `bands`."""

from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np

from atomatic_wf.workflow.outputs import PURE_NUMBER, MethodUsed


class Edges(TypedDict):
    """The part of the output that describes the gap."""

    gap_eV: Annotated[float, "0 for a metal, and where bands touch"]
    direct_gap_eV: Annotated[float, "The least at one wave vector, in a magnet within one spin; 0 if no gap"]
    is_direct: Annotated[bool | None, "Whether those two are equal; null if there is no gap"]
    is_metal: Annotated[bool, "Whether bands overlap; those that only touch, as in graphene, do not"]
    valence_maximum: Annotated[str | None, "Where it lies, in words; null for a metal, as are the next five"]
    conduction_minimum: Annotated[str | None, "Where it lies, in words"]
    valence_maximum_point: Annotated[np.ndarray | None, "In fractions of the reciprocal vectors", PURE_NUMBER]
    conduction_minimum_point: Annotated[
        np.ndarray | None, "In fractions of the reciprocal vectors", PURE_NUMBER
    ]
    valence_eV: Annotated[dict[str, float] | None, "Label → the highest filled state there"]
    conduction_eV: Annotated[dict[str, float] | None, "Label → the lowest empty state there"]


class BandsOutput(Edges):
    """What `bands` gives."""

    pbe_gap_eV: NotRequired[Annotated[float, "In the same cell, with no hybrid and no spin–orbit coupling"]]
    exchange_fraction: NotRequired[Annotated[float, "Of the hybrid; 0 for PBE", PURE_NUMBER]]
    has_spin_orbit: NotRequired[Annotated[bool, "Each state then has a band of its own"]]
    lattice_from: NotRequired[Annotated[str, "With the hybrid: `measured`, `PBEsol`, `PBE` or `given`"]]
    split_off_eV: NotRequired[Annotated[float, "Below a fourfold valence maximum at Γ"]]
    electron_masses_m_e: NotRequired[
        Annotated[list[float] | None, "The principal ones, ascending; null for a flat band"]
    ]
    hole_masses_m_e: NotRequired[
        Annotated[Any, "Likewise; where bands meet, Cartesian direction → their masses, the heaviest first"]
    ]
    gap_by_spin_eV: NotRequired[Annotated[dict[str, float], "`up` and `down`; in a half-metal only one is 0"]]
    magnetic_moment_per_atom_muB: NotRequired[Annotated[float, "With spin"]]
    site_moments_muB: NotRequired[Annotated[np.ndarray, "With spin, in your order"]]
    states_at_fermi_level_per_eV: Annotated[float, "For one atom and both spins; 0 unless it is a metal"]
    bands: Annotated[
        dict[str, Any],
        "`energies_eV` by spin, point and band; `distances_per_A`, `labels`, `label_distances_per_A`",
    ]
    dos: Annotated[
        dict[str, Any],
        "`energies_eV`; `states_per_eV` of one atom, by spin; `projected_per_eV`, by orbital too",
    ]
    dos_mesh: Annotated[list[int], "Behind the density of states"]
    cell_A: Annotated[np.ndarray, "The primitive vectors, to which labels and wave vectors belong"]
    lattice_A: Annotated[list[float], "a, b and c of the conventional cell; of a layer, a and b"]
    pressure_GPa: Annotated[float, "That of the last relaxation"]
    method: MethodUsed
