"""The Bravais lattices that pw.x numbers with `ibrav`, as its input description (INPUT_PW) defines them."""

from collections.abc import Sequence

import numpy as np

from atomatic_wf.errors import InputError


def bravais_cell(ibrav: int, celldm: Sequence[float]) -> np.ndarray:
    """Return the lattice vectors in units of a. `celldm` is a, b/a, c/a and three cosines."""
    _, b, c, cos4, cos5, cos6 = celldm
    # An impossible angle gives NaN, which matters only if this lattice uses it.
    with np.errstate(all="ignore"):
        sin4, sin5, sin6 = np.sqrt(1 - np.square([cos4, cos5, cos6]))
        tx, ty, tz = np.sqrt([(1 - cos4) / 2, (1 - cos4) / 6, (1 + 2 * cos4) / 3])
        height = np.sqrt(1 + 2 * cos4 * cos5 * cos6 - cos4**2 - cos5**2 - cos6**2) / sin6
        sideways = (cos4 - cos5 * cos6) / sin6
    u, v = (tz - 2 * 2**0.5 * ty) / 3**0.5, (tz + 2**0.5 * ty) / 3**0.5
    h = 0.5
    # Rows in units of a, b and c along x, y and z.
    cubic: dict[int, list[list[float]]] = {
        1: [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        2: [[-h, 0, h], [0, h, h], [-h, h, 0]],
        3: [[h, h, h], [-h, h, h], [-h, -h, h]],
        -3: [[-h, h, h], [h, -h, h], [h, h, -h]],
        5: [[tx, -ty, tz], [0, 2 * ty, tz], [-tx, -ty, tz]],
        -5: [[u, v, v], [v, u, v], [v, v, u]],
    }
    uniaxial: dict[int, list[list[float]]] = {
        4: [[1, 0, 0], [-h, 3**0.5 / 2, 0], [0, 0, 1]],
        6: cubic[1],
        7: [[h, -h, h], [h, h, h], [-h, -h, h]],
    }
    general: dict[int, list[list[float]]] = {
        8: cubic[1],
        9: [[h, h, 0], [-h, h, 0], [0, 0, 1]],
        -9: [[h, -h, 0], [h, h, 0], [0, 0, 1]],
        91: [[1, 0, 0], [0, h, -h], [0, h, h]],
        10: [[h, 0, h], [h, h, 0], [0, h, h]],
        11: cubic[3],
        12: [[1, 0, 0], [b * cos4, sin4, 0], [0, 0, 1]],
        -12: [[1, 0, 0], [0, 1, 0], [c * cos5, 0, sin5]],
        13: [[h, 0, -h], [b * cos4, sin4, 0], [h, 0, h]],
        -13: [[h, h, 0], [-h, h, 0], [c * cos5, 0, sin5]],
        14: [[1, 0, 0], [b * cos6, sin6, 0], [c * cos5, 0, height]],
    }
    for lattices, lengths in (cubic, (1, 1, 1)), (uniaxial, (1, 1, c)), (general, (1, b, c)):
        if ibrav in lattices:
            cell = np.array(lattices[ibrav]) * lengths
            if ibrav == 14:
                cell[2, 1] = c * sideways
            if min(lengths) <= 0 or not np.isfinite(cell).all():
                raise InputError(
                    f"With ibrav = {ibrav}, celldm (or B, C and the cosines) is missing or wrong."
                )
            return cell
    raise InputError(f"pw.x has no ibrav = {ibrav}.")
