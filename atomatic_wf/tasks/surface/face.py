"""One face's slabs: their calculations, their energy, and what may be wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.calculators.methods import slab_methods
from atomatic_wf.physics.host import (
    defect_goal,
)
from atomatic_wf.physics.slabs.cutting import Termination
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import Request
from atomatic_wf.workflow.uncertainty.sums import CellEnergy, Sum, per_atom

_J_M2_PER_EV_A2 = 16.02176634
MAX_TERMINATIONS = 8
_LARGE_MOVE_A = 1.0


@dataclass(frozen=True)
class Face:
    """A face, with the bulk cell in its orientation and the slabs to relax."""

    name: str
    bulk: Structure
    terminations: list[Termination]
    slabs: list[Structure]  # of the first few terminations; none where all are polar
    is_alloy: bool = False
    n_depths: int = 1  # slabs in a row for each termination: a random alloy is cut at every depth


def requests_for(face: Face, material: Material) -> list[Request]:
    """Return the request for the face's bulk cell, and then those for its slabs."""
    calculator = material.calculator
    open_slab = face.slabs[0].replace(pbc=[True, True, False])
    slab_method, bulk_method = slab_methods(calculator, open_slab, face.bulk, material.gap)
    return [
        Request(f"({face.name}) bulk", face.bulk, bulk_method),
        *(
            Request(f"({face.name}) slab {number}", slab, slab_method, defect_goal(calculator))
            for number, slab in enumerate(face.slabs, start=1)
        ),
    ]


def energy_sum(face: Face, best: int, requests: list[Request], outcomes: list[Outcome]) -> Sum:
    """Return the energies behind a face's value: each slab of its best termination, and then its bulk."""
    bulk, *slabs = (
        CellEnergy.of(own.label, found, own.method) for own, found in zip(requests, outcomes, strict=True)
    )
    slabs = slabs[best * face.n_depths : (best + 1) * face.n_depths]
    per_area = _J_M2_PER_EV_A2 / (2 * float(np.linalg.norm(np.cross(*slabs[0].structure.cell[:2]))))
    terms = [(per_area / len(slabs), slab) for slab in slabs]
    return terms + per_atom(bulk, -per_area * len(slabs[0].structure))


def surface_energy(slab: Outcome, bulk: Outcome) -> float:
    """Return that of one slab, in J/m²."""
    area = np.linalg.norm(np.cross(*slab.structure.cell[:2]))
    excess = slab.energy - bulk.energy * len(slab.structure) / len(bulk.structure)
    return float(excess / (2 * area) * _J_M2_PER_EV_A2)


def doubts_about(face: Face, best: int, relaxed: list[Outcome], energy: float) -> Iterator[str]:
    """Yield the warnings on a face's best termination."""
    if not face.terminations[best].is_symmetric:
        yield (
            f"({face.name}) is the mean of the two unlike faces that one cut opens; any dipole between them "
            "is not corrected for."
        )
    if len(face.terminations) > MAX_TERMINATIONS:
        yield (
            f"Of the {len(face.terminations)} terminations of ({face.name}), only the {MAX_TERMINATIONS} "
            "through the widest gaps were tried."
        )
    own = range(best * face.n_depths, (best + 1) * face.n_depths)
    shifts = [relaxed[index].structure.positions - face.slabs[index].positions for index in own]
    moved = np.linalg.norm(shifts, axis=2).max()
    if moved > _LARGE_MOVE_A:
        yield (
            f"In the ({face.name}) slab an atom moved by {moved:.1f} Å: the crystal may be unstable "
            "or strained."
        )
    if energy <= 0:
        yield (
            f"The energy of ({face.name}) is not positive: the crystal is unstable, or the settings "
            "too coarse."
        )
