"""The Cartesian axes that IEEE Std 176 gives a crystal."""

from typing import Any

import numpy as np

_POLAR_ORTHORHOMBIC = range(25, 47)
# Trigonal groups in the 312 and 31m settings; X must be the twofold axis, or the normal of the mirror.
_TWOFOLD_ACROSS_A = (149, 151, 153, 157, 159, 162, 163)


def ieee_axes(found: Any) -> np.ndarray:
    """Return the rows X, Y and Z for a spglib dataset, in the frame of spglib's standard cell."""
    a, b, c = found.std_lattice
    number = found.number
    if number <= 2:
        c, a, b = sorted(_shortest_vectors(found.std_lattice), key=_length)
        a, b = _obtuse(a, c), _obtuse(b, c)
        if np.cross(a, b) @ c < 0:
            a, c = -a, -c
    elif number <= 15:
        c, a = sorted(_shortest_vectors(found.std_lattice, periodic=(True, False, True))[::2], key=_length)
        a = _obtuse(a, c)
    elif number in _POLAR_ORTHORHOMBIC:
        a = min(a, b, key=_length)
    elif number <= 74:
        c, a, b = sorted(found.std_lattice, key=_length)
    elif number in _TWOFOLD_ACROSS_A:
        a = np.cross(c, a)
    z = c / np.linalg.norm(c)
    y = np.cross(z, a) / np.linalg.norm(np.cross(z, a))
    return np.array([np.cross(y, z), y, z])


def _length(vector: np.ndarray) -> float:
    return round(float(np.linalg.norm(vector)), 6)


def _obtuse(vector: np.ndarray, to: np.ndarray) -> np.ndarray:
    return -vector if vector @ to > 0 else vector


def _shortest_vectors(cell: np.ndarray, periodic: tuple[bool, ...] = (True, True, True)) -> np.ndarray:
    from ase.geometry import minkowski_reduce

    return np.array(minkowski_reduce(cell, pbc=periodic)[0])
