"""One k-mesh for a range of pressures, so that the energies lie on one curve."""

from typing import Any

import numpy as np

from atomatic_wf.calculators.base import Method
from atomatic_wf.structures.core.value import Structure

SharedMesh = dict[str, Any]
_SAME_DENSITY = 1.5  # a cell that needs this many times the points is another phase, or has become a metal


def shared_mesh(method: Method, structure: Structure) -> SharedMesh | None:
    """Return the method's mesh with the shape of the cell that it is for, or None if it has no mesh."""
    return {"kpoints": method["kpoints"], "shape": _shape(structure)} if "kpoints" in method else None


def with_shared_mesh(method: Method, structure: Structure, shared: SharedMesh | None) -> Method:
    """Return the method with the shared mesh, unless the cell has become another or needs a finer one."""
    if shared is None or not np.allclose(_shape(structure), shared["shape"], rtol=0.25):
        return method
    is_enough = np.all(np.array(method["kpoints"]) < _SAME_DENSITY * np.array(shared["kpoints"]))
    return method | {"kpoints": shared["kpoints"]} if is_enough else method


def _shape(structure: Structure) -> list[float]:
    lengths = np.linalg.norm(structure.cell, axis=1) / structure.volume ** (1 / 3)
    return [len(structure), *np.round(lengths, 3).tolist()]
