"""The lower convex hull of formation energies."""

import numpy as np

_FLAT = 1e-9


def lower_facets(fractions: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Rows of points. Every element must be there, with a lowest energy of zero."""
    from scipy.spatial import ConvexHull

    if (n_elements := fractions.shape[1]) == 1:
        return np.array([[energies.argmin()]])
    low = np.flatnonzero(energies <= 0)
    # A lid above the middle gives the hull a volume, even if no compound is stable.
    points = np.vstack(
        [np.column_stack([fractions[low, 1:], energies[low]]), [1 / n_elements] * (n_elements - 1) + [1]]
    )
    facets = low[[facet for facet in ConvexHull(points).simplices if len(low) not in facet]]
    return np.asarray(facets[np.abs(np.linalg.det(fractions[facets])) > _FLAT])


def decompositions(fractions: np.ndarray, facets: np.ndarray) -> list[dict[int, float]]:
    """For each point, the share of its atoms in each point of the facet below it."""
    inverses, found = np.linalg.inv(fractions[facets]), []
    for composition in fractions:
        shares = composition @ inverses
        below = shares.min(axis=1).argmax()
        found.append(
            {int(i): float(s) for i, s in zip(facets[below], shares[below], strict=True) if s > _FLAT}
        )
    return found


def depth_below(fractions: np.ndarray, energies: np.ndarray, index: int) -> float:
    """Return how far a compound lies below the lowest mixture of all other compositions."""
    from scipy.optimize import linprog

    others = np.abs(fractions - fractions[index]).max(axis=1) > _FLAT
    mixture = linprog(energies[others], A_eq=fractions[others].T, b_eq=fractions[index])
    return max(float(mixture.fun - energies[index]), 0.0)
