"""The usual path through a Brillouin zone. Wave vectors are fractions of the reciprocal vectors."""

import re
import warnings
from collections.abc import Callable
from itertools import chain, pairwise, product
from typing import Any

import numpy as np

from atomatic_wf.prose import Citation
from atomatic_wf.structures.core.flat import is_layer
from atomatic_wf.structures.core.symmetry import SYMPREC, operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.task import Values

SEEKPATH = Citation(
    "Y. Hinuma, G. Pizzi, Y. Kumagai, F. Oba and I. Tanaka, Comput. Mater. Sci. 128, 140 (2017)",
    "10.1016/j.commatsci.2016.10.015",
)
_RENAMED = {"GAMMA": "G", "G": "G_1"}  # some zones have a point G of their own
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉", "_")
_GREEK = {"G": "Γ", "SIGMA": "Σ", "DELTA": "Δ", "LAMBDA": "Λ"}
_NEAR_PER_A = 0.012


class BandPath:
    """The segments between the special points of a primitive cell's zone, with their lengths."""

    def __init__(self, primitive: Structure, kinds: np.ndarray) -> None:
        """`kinds` tells apart the atoms that no symmetry may relate."""
        self._primitive = primitive
        self._reciprocal = 2 * np.pi * np.linalg.inv(primitive.cell).T
        self.segments = _in_plane(primitive) if is_layer(primitive) else _in_bulk(primitive, kinds)
        self.special_points = dict(chain.from_iterable(self.segments))
        self.lengths = [float(np.linalg.norm((b - a) @ self._reciprocal)) for (_, a), (_, b) in self.segments]

    def sample(self, count_for: Callable[[float], int]) -> tuple[list[np.ndarray], dict[str, Any]]:
        """Return each segment's points, and the axis. Where segments meet, a distance appears twice."""
        ticks, labels = np.cumsum([0.0, *self.lengths]), [self.segments[0][0][0]]
        points, distances = [], []
        for index, ((first, start), (last, end)) in enumerate(self.segments):
            count = count_for(self.lengths[index])
            points.append(np.linspace(start, end, count))
            distances.append(np.linspace(ticks[index], ticks[index + 1], count))
            labels[-1:] = [first if labels[-1] == first else f"{labels[-1]}|{first}", last]
        axis = {
            "labels": labels,
            "label_distances_per_A": ticks,
            "distances_per_A": np.concatenate(distances),
        }
        return points, axis

    def locate(self, point: np.ndarray) -> tuple[str, np.ndarray]:
        """Say in words where a point lies, and return the image of it that the words describe."""
        turned = point @ np.unique(operations(self._primitive).integer, axis=0)
        turned = np.vstack([turned, -turned])
        images = ((turned - np.rint(turned))[:, None] + list(product((0, -1, 1), repeat=3))).reshape(-1, 3)
        for label, special in self.special_points.items():
            if np.linalg.norm((images - special) @ self._reciprocal, axis=1).min() < _NEAR_PER_A:
                return typeset(label), special
        for (first, start), (last, end) in self.segments:
            offsets, along = (images - start) @ self._reciprocal, (end - start) @ self._reciprocal
            shares = np.clip(offsets @ along / (along @ along), 0, 1)
            misses = np.linalg.norm(offsets - np.outer(shares, along), axis=1)
            if misses.min() < _NEAR_PER_A:
                share = shares[misses.argmin()]
                words = f"between {typeset(first)} and {typeset(last)} ({share:.0%} of the way)"
                return words, start + share * (end - start)
        return "off the path", images[np.linalg.norm(images @ self._reciprocal, axis=1).argmin()]


def _in_plane(primitive: Structure) -> list[list[tuple[str, np.ndarray]]]:
    from ase.cell import Cell
    from ase.dft.kpoints import parse_path_string

    flat = Cell(primitive.cell * [[1], [1], [0]]).bandpath(npoints=0, pbc=[True, True, False])
    segments: list[list[tuple[str, np.ndarray]]] = []
    for line in parse_path_string(flat.path):
        points = [(name, flat.special_points[name]) for name in line]
        segments += map(list, pairwise(points))
    return segments


def _in_bulk(primitive: Structure, kinds: np.ndarray) -> list[list[tuple[str, np.ndarray]]]:
    import seekpath

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a lattice lies on the border of two conventions
        cell = (primitive.cell, primitive.scaled_positions, kinds + 1)
        found = seekpath.get_path_orig_cell(cell, symprec=SYMPREC)
    segments = []
    for ends in found["path"]:
        segments.append([(_RENAMED.get(end, end), np.array(found["point_coords"][end])) for end in ends])
    return segments


def typeset(label: str) -> str:
    """Return a label as it is printed. A bare G is Γ, but G_0 is another point."""
    return re.sub(r"\bG\b|SIGMA|DELTA|LAMBDA", lambda name: _GREEK[name[0]], label).translate(_SUBSCRIPTS)


def path_columns(axis: Values) -> dict[str, np.ndarray]:
    """Return the first two columns of a table of bands: the distance, and any label there."""
    distances, ticks = np.array(axis["distances_per_A"]), np.array(axis["label_distances_per_A"])
    nearest = np.abs(distances[:, None] - ticks).argmin(axis=1)
    labels = np.where(np.abs(distances - ticks[nearest]) < 1e-9, np.array(axis["labels"])[nearest], "")
    return {"distance_per_A": distances, "label": labels}


def draw_bands(axes: Any, axis: Values, values: Any, onto: Values | None = None, **style: Any) -> Any:
    """Draw the bands, and return one of their lines. With `onto`, stretch each segment to that axis's."""
    ticks = axis["label_distances_per_A"], (onto or axis)["label_distances_per_A"]
    distances = np.interp(axis["distances_per_A"], *ticks)
    # The path may jump between segments, and a NaN lifts the pen there.
    joints = np.flatnonzero(np.diff(distances) < 1e-12) + 1
    lifted = (np.insert(np.array(array), joints, np.nan, axis=0) for array in (distances, values))
    return axes.plot(*lifted, linewidth=1.1, **style)[0]


def mark_path(axes: Any, axis: Values, ylabel: str) -> None:
    """Put the special points on the x axis, and a line at zero."""
    axes.set_xticks(axis["label_distances_per_A"], map(typeset, axis["labels"]), fontsize=8)
    axes.set(xlim=(0, axis["distances_per_A"][-1]), ylabel=ylabel)
    axes.grid(axis="x", color="0.85")
    axes.axhline(0, color="0.6", linewidth=0.8)
