"""Stiffness tensors as 6×6 arrays: which strains determine one, its fit, and its moduli."""

from itertools import combinations_with_replacement, product
from typing import cast

import numpy as np

from atomatic_wf.physics.elasticity.output import Derived, Moduli
from atomatic_wf.physics.voigt import strain_matrix, stress_rotation
from atomatic_wf.structures.core.geometry import density
from atomatic_wf.structures.core.value import Structure

_HBAR_OVER_K = 7.638232577e-12  # K·s
_UNIT = np.eye(6)
_CANDIDATES = [*_UNIT, *(normal + shear for normal, shear in product(_UNIT[:3], _UNIT[3:]))]
_ZERO = 1e-2  # far above the 1e-3 by which a nearly symmetric cell's rotations may be off


def allowed_tensors(rotations: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the symmetric 6×6 matrices that these rotations leave unchanged."""
    turns = np.array([stress_rotation(rotation) for rotation in rotations])
    units = np.array([np.outer(_UNIT[i], _UNIT[j]) for i, j in combinations_with_replacement(range(6), 2)])
    units = units + units.transpose(0, 2, 1)
    averaged = np.mean(turns[:, None] @ units[None] @ turns.transpose(0, 2, 1)[:, None], axis=0)
    _, weights, basis = np.linalg.svd(averaged.reshape(len(units), 36), full_matrices=False)
    return basis[weights > _ZERO].reshape(-1, 6, 6)


def strain_patterns(rotations: np.ndarray) -> list[np.ndarray]:
    """Return the fewest strains that determine the tensor; each is applied with both signs.

    Each is the one that adds most, and among those the one that keeps most symmetry, which costs least.
    """
    basis = allowed_tensors(rotations)

    def rank(strains: list[np.ndarray]) -> int:
        return int(np.linalg.matrix_rank(_design(basis, np.array(strains)), tol=_ZERO)) if strains else 0

    chosen: list[np.ndarray] = []
    while rank(chosen) < len(basis):
        chosen.append(
            max(_CANDIDATES, key=lambda new: (rank([*chosen, new]), operations_kept(rotations, new)))
        )
    return chosen


def operations_kept(rotations: np.ndarray, strain: np.ndarray) -> int:
    """Count the rotations that survive the strain."""
    matrix = strain_matrix(strain)
    return int(
        (np.abs(rotations @ matrix @ rotations.transpose(0, 2, 1) - matrix).max(axis=(1, 2)) < _ZERO).sum()
    )


def fit_tensor(rotations: np.ndarray, strains: np.ndarray, stresses: np.ndarray) -> np.ndarray:
    """Return the tensor of this symmetry that best gives these stresses under these strains."""
    basis = allowed_tensors(rotations)
    weights = np.linalg.lstsq(_design(basis, strains), stresses.ravel(), rcond=None)[0]
    return np.round(np.tensordot(weights, basis, 1), 8) + 0.0


def _design(basis: np.ndarray, strains: np.ndarray) -> np.ndarray:
    return np.einsum("bij,sj->sib", basis, strains).reshape(-1, len(basis))


def independent_constants(rotations: np.ndarray, tensor: np.ndarray) -> dict[str, float]:
    """Return the constants that symmetry does not tie to earlier ones: C11, C12 and C44 if it is cubic."""
    basis = allowed_tensors(rotations)
    chosen: list[tuple[int, int]] = []
    for pair in combinations_with_replacement(range(6), 2):
        columns = np.array([basis[:, i, j] for i, j in [*chosen, pair]])
        if np.linalg.matrix_rank(columns, tol=_ZERO) > len(chosen):
            chosen.append(pair)
    return {f"C{i + 1}{j + 1}": float(tensor[i, j]) for i, j in chosen}


def softest_mode(tensor: np.ndarray) -> float:
    """Return the lowest eigenvalue (Mandel's, so the same in any frame). It is positive if stable."""
    weights = np.sqrt([1, 1, 1, 2, 2, 2])
    return float(np.linalg.eigvalsh(tensor * np.outer(weights, weights))[0])


def moduli(tensor: np.ndarray) -> Moduli:
    """Return the Voigt, Reuss and Hill averages for a polycrystal."""

    def sums(matrix: np.ndarray) -> tuple[np.float64, ...]:
        return np.trace(matrix[:3, :3]), matrix[[0, 0, 1], [1, 2, 2]].sum(), np.trace(matrix[3:, 3:])

    axial, lateral, shear = sums(tensor)
    voigt = (axial + 2 * lateral) / 9, (axial - lateral + 3 * shear) / 15
    axial, lateral, shear = sums(np.linalg.pinv(tensor))
    with np.errstate(divide="ignore", invalid="ignore"):
        reuss = 1 / (axial + 2 * lateral), 15 / (4 * axial - 4 * lateral + 3 * shear)
        bulk, shear = np.mean([voigt, reuss], axis=0)
        return {
            "bulk_modulus_GPa": bulk,
            "shear_modulus_GPa": shear,
            "youngs_modulus_GPa": 9 * bulk * shear / (3 * bulk + shear),
            "poisson_ratio": (3 * bulk - 2 * shear) / (6 * bulk + 2 * shear),
            "bulk_modulus_voigt_GPa": float(voigt[0]),
            "bulk_modulus_reuss_GPa": float(reuss[0]),
            "shear_modulus_voigt_GPa": float(voigt[1]),
            "shear_modulus_reuss_GPa": float(reuss[1]),
        }


def derived(tensor: np.ndarray, constants: dict[str, float], structure: Structure) -> Derived:
    """Return the ratios, the speeds of sound and the Debye temperature, which need a stable crystal."""
    hill, rho = moduli(tensor), density(structure)
    if softest_mode(tensor) <= 0:
        return cast(Derived, dict.fromkeys(Derived.__annotations__) | {"density_g_cm3": rho})
    bulk, shear = hill["bulk_modulus_GPa"], hill["shear_modulus_GPa"]
    longitudinal, transverse = 1e3 * np.sqrt(np.array([bulk + 4 / 3 * shear, shear]) / rho)
    mean = ((2 / transverse**3 + 1 / longitudinal**3) / 3) ** (-1 / 3)
    wavenumber = (6 * np.pi**2 * len(structure) / structure.volume) ** (1 / 3) * 1e10
    is_cubic = constants.keys() == {"C11", "C12", "C44"}
    return {
        "density_g_cm3": rho,
        "pugh_ratio": bulk / shear,
        "zener_ratio": 2 * constants["C44"] / (constants["C11"] - constants["C12"]) if is_cubic else None,
        "longitudinal_velocity_m_s": longitudinal,
        "transverse_velocity_m_s": transverse,
        "mean_velocity_m_s": mean,
        "debye_temperature_K": _HBAR_OVER_K * mean * wavenumber,
    }


def youngs_modulus(tensor: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return Young's modulus along each unit vector."""
    x, y, z = directions.T
    stresses = np.array([x * x, y * y, z * z, y * z, x * z, x * y]).T
    return 1 / np.einsum("ni,ij,nj->n", stresses, np.linalg.pinv(tensor), stresses)
