"""What the bands say of the gap."""

import numpy as np

from atomatic_wf.calculators.band_edges import frontier, gap_among
from atomatic_wf.calculators.electrons import BandEnergies
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.physics.band_path import BandPath, typeset
from atomatic_wf.tasks.bands.output import Edges

_EQUAL_EV = 2e-3
_CLOSE_CALL_EV = 0.05


def edges_of(found: BandEnergies, path: BandPath) -> Edges:
    """Return the gap, where its edges lie, and the nearest states at each special point."""
    gap = gap_among(found.energies_eV, found.n_electrons)
    edges: Edges = {
        "gap_eV": 0.0,
        "direct_gap_eV": 0.0,
        "is_direct": None,
        "is_metal": gap.is_metal,
        "valence_maximum": None,
        "conduction_minimum": None,
        "valence_maximum_point": None,
        "conduction_minimum_point": None,
        "valence_eV": None,
        "conduction_eV": None,
    }
    if gap.is_metal:
        return edges
    valence, conduction = frontier(found.energies_eV, found.n_electrons)
    top = valence.max()
    edges["valence_maximum"], edges["valence_maximum_point"] = path.locate(found.points[valence.argmax()])
    edges["conduction_minimum"], edges["conduction_minimum_point"] = path.locate(
        found.points[conduction.argmin()]
    )
    # The first match lies on the path. A later one, on the mesh, may have only interpolated energies.
    places = {
        label: np.round(np.abs(found.points - k).sum(axis=1), 6).argmin()
        for label, k in path.special_points.items()
    }
    edges["valence_eV"] = {label: round(valence[place] - top, 4) for label, place in places.items()}
    edges["conduction_eV"] = {label: round(conduction[place] - top, 4) for label, place in places.items()}
    if gap.eV:
        below, above = valence, conduction
        if not found.has_spin_orbit:  # only then does each state have a spin to keep
            below, above = _around(found.energies_eV, top + gap.eV / 2)
        edges["gap_eV"], edges["direct_gap_eV"] = gap.eV, float((above - below).min())
        edges["is_direct"] = edges["direct_gap_eV"] - gap.eV < _EQUAL_EV
    return edges


def gaps_by_spin(energies: np.ndarray, level: float) -> dict[str, float]:
    """Return each spin's gap around a level that parts the filled states from the empty ones."""
    below, above = _around(energies, level)
    is_crossed = np.ptp((energies < level).sum(axis=2), axis=0) > 0
    widths = np.where(is_crossed, 0, above.min(axis=0) - below.max(axis=0))
    return {spin: Gap.of_width(width).eV or 0.0 for spin, width in zip(("up", "down"), widths, strict=True)}


def close_call(edges: Edges, has_spin_orbit: bool) -> str | None:
    """Return a note if a small strain or another method may turn the verdict on a direct gap."""
    margin = edges["direct_gap_eV"] - edges["gap_eV"]
    if edges["is_direct"] is False and margin < _CLOSE_CALL_EV:
        cause = "a small strain" if has_spin_orbit else "a small strain or spin–orbit coupling"
        return f"The gap is indirect by only {margin:.3f} eV, so {cause} may make it direct."
    if not edges["is_direct"]:
        return None
    rivals = {label: -energy for label, energy in (edges["valence_eV"] or {}).items()}
    for label, energy in (edges["conduction_eV"] or {}).items():
        rivals[label] = min(
            own for own in (rivals[label], energy - edges["gap_eV"], np.inf) if own > _EQUAL_EV
        )
    label = min(rivals, key=rivals.__getitem__)
    if rivals[label] < _CLOSE_CALL_EV:
        return (
            f"A state at {typeset(label)} lies only {rivals[label]:.3f} eV from the edge, so a small "
            "strain may make the gap indirect."
        )
    return None


def _around(energies: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return by point and spin the nearest state below the level, and the nearest above."""
    is_below = energies < level
    return np.where(is_below, energies, -np.inf).max(axis=2), np.where(is_below, np.inf, energies).min(axis=2)
