"""Voigt notation: xx, yy, zz, yz, xz, xy. Strains carry engineering shear, twice the tensor's."""

import numpy as np

_ROWS, _COLUMNS = [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]
_INDEX = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])
_HALVE_SHEAR = np.array([1, 1, 1, 0.5, 0.5, 0.5])


def strain_matrix(strain: np.ndarray) -> np.ndarray:
    """Return the symmetric 3×3 tensor of a strain's six components."""
    return (strain * _HALVE_SHEAR)[_INDEX]


def stress_rotation(rotation: np.ndarray) -> np.ndarray:
    """Return the 6×6 matrix M that turns a stress. M⁻ᵀ turns a strain, and M C Mᵀ a stiffness."""
    return (rotation @ np.eye(6)[:, _INDEX] @ rotation.T)[:, _ROWS, _COLUMNS].T


def rotate_stress(stress: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Return the six components of a stress in the turned frame."""
    return stress_rotation(rotation) @ np.asarray(stress)
