"""Per-axis constraints when the axes change."""

import numpy as np


def reexpress(fixed: np.ndarray, old_axes: np.ndarray, new_axes: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the constraints along other axes (rows), and how many atoms were freed as theirs do not fit.

    An atom may move in the span of its free axes, so a constraint fits if new axes have the same span.
    """
    components = new_axes @ np.linalg.inv(old_axes)
    uses = np.abs(components) > 1e-7 * np.abs(components).max(axis=1, keepdims=True)
    new_fixed = (fixed[:, None, :] & uses).any(axis=2)
    fits = new_fixed.sum(axis=1) == fixed.sum(axis=1)
    return new_fixed & fits[:, None], int((~fits).sum())
