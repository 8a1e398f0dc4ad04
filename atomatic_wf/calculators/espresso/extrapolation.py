"""Carry a density over to a nearby geometry, as pw.x does only within one run.

The free atoms' densities move with the atoms, and the rest, which the bonds make, moves with the cell.
"""

import re
from functools import cache
from pathlib import Path

import numpy as np
from ase.units import Bohr

from atomatic_wf.structures.core.value import Structure

_SAME_SHELL = 1e-8  # as in pw.x, in (2π/a)²
_REACH_BOHR = 10.0  # of an atom's density, as in pw.x
_WAVENUMBERS = np.arange(0, 60, 0.02)  # 1/bohr


def carry_density(save: Path, old: Structure, new: Structure, files: dict[str, Path]) -> bool:
    """Rewrite the density in pw.x's `save` folder. False if there is none."""
    from scipy.io import FortranFile

    def carried(miller: np.ndarray, total: np.ndarray, *moments: np.ndarray) -> list[np.ndarray]:
        order, dilution = _order_in(new.cell, miller), old.volume / new.volume
        total = (total - _of_atoms(old, miller, files)) * dilution + _of_atoms(new, miller, files)
        return [miller[order], total[order], *(dilution * moment[order] for moment in moments)]

    path = save / "charge-density.hdf5"
    if not path.exists():
        path = save / "charge-density.dat"
    if not path.exists():
        return False
    if path.suffix == ".hdf5":
        import h5py

        with h5py.File(path, "r+") as file:
            miller, *densities = (
                file[name] for name in ("MillerIndices", "rhotot_g", "rhodiff_g") if name in file
            )
            miller[:], *waves = carried(miller[:], *(density[:].view(complex) for density in densities))
            for density, values in zip(densities, waves, strict=True):
                density[:] = values.view(float)
    else:
        with FortranFile(path) as file:
            sizes, axes, indices = file.read_ints(np.int32), file.read_reals(), file.read_ints(np.int32)
            records = carried(
                indices.reshape(-1, 3), *(file.read_reals().view(complex) for _ in range(sizes[2]))
            )
        with FortranFile(path, "w") as file:
            for record in (sizes, axes, *records):
                file.write_record(record)
    return True


def _order_in(cell: np.ndarray, miller: np.ndarray) -> np.ndarray:
    """pw.x reads plane waves by their place in the file: by length in its own cell, and then by index."""
    squares = ((miller @ np.linalg.inv(cell).T * np.linalg.norm(cell[0])) ** 2).sum(axis=1)
    by_length, shells = np.argsort(squares), np.zeros(len(miller), dtype=int)
    shells[by_length] = np.cumsum(np.diff(squares[by_length], prepend=0) > _SAME_SHELL)
    return np.lexsort([*miller.T[::-1], shells])


def _of_atoms(structure: Structure, miller: np.ndarray, files: dict[str, Path]) -> np.ndarray:
    lengths = 2 * np.pi * Bohr * np.linalg.norm(miller @ np.linalg.inv(structure.cell).T, axis=1)
    shapes = {
        element: np.interp(lengths, _WAVENUMBERS, _form_factor(path)) for element, path in files.items()
    }
    reach = np.abs(miller).max()
    indices, density = (miller + reach).T, np.zeros(len(miller), dtype=complex)
    for symbol, position in zip(structure.symbols, structure.scaled_positions, strict=True):
        x, y, z = np.exp(-2j * np.pi * np.outer(position, np.arange(-reach, reach + 1)))
        density += shapes[symbol] * x[indices[0]] * y[indices[1]] * z[indices[2]]
    return density * Bohr**3 / structure.volume


@cache
def _form_factor(path: Path) -> np.ndarray:
    """Return the transform of a free atom's density. It is zero for a file that lists none."""
    text = path.read_text(errors="replace")
    tables = [re.search(rf"<{tag}(?:\s[^>]*)?>([^<]*)", text) for tag in ("PP_R", "PP_RAB", "PP_RHOATOM")]
    try:
        radii, weights, shells = np.array([table[1].split() for table in tables if table], dtype=float)
    except ValueError:
        return 0 * _WAVENUMBERS
    inside = radii < _REACH_BOHR
    return np.sinc(np.outer(_WAVENUMBERS, radii[inside]) / np.pi) @ (weights * shells)[inside]
