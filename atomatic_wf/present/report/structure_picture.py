"""A structure as a small SVG: shaded balls in their cell, drawn from back to front."""

from contextlib import suppress
from itertools import combinations, product

import numpy as np
from ase.data import atomic_numbers, covalent_radii
from ase.data.colors import jmol_colors
from ase.utils import rotate

from atomatic_wf.errors import InputError
from atomatic_wf.present.html import Html, tag
from atomatic_wf.structures.core.edit import conventional
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.structures.core.value import Structure

_MOST_ATOMS = 500
_VIEW = rotate("-18z,-74x") * [1, -1, 1]  # c upward, seen a little from above; SVG's y points down
_CORNERS = np.array(list(product((0, 1), repeat=3)))


def structure_picture(structure: Structure) -> Html:
    """Draw a structure, a crystal in its conventional cell, with a caption and a key to the colours."""
    if len(structure) > _MOST_ATOMS:
        return tag("p", f"{structure.composition} has too many atoms to draw; atomatic export writes it.")
    group = space_group(structure)
    caption = structure.composition
    if group:
        with suppress(InputError):  # its constraints do not fit that cell, so the given one is drawn
            structure = conventional(structure).structure
        caption = f"{structure.composition}, {group.symbol} ({group.number})"
    key = []
    for element in structure.elements:
        key += [tag("span", " ●", style=f"color:{_colour(atomic_numbers[element], 0.85)}"), element]
    return tag(
        "figure", _svg(structure, caption), tag("figcaption", caption, tag("br"), key), class_="structure"
    )


def _svg(structure: Structure, description: str) -> Html:
    atoms, positions = _with_boundary_images(structure)
    points = positions @ _VIEW
    corners = _CORNERS @ structure.cell @ _VIEW
    shapes = _balls(points, structure.numbers[atoms]) + _edges(corners)
    shapes.sort(key=lambda depth_and_shape: depth_and_shape[0])
    on_page = np.vstack([points, corners])[:, :2]
    low, high = on_page.min(axis=0), on_page.max(axis=0)
    frame = [*(low - 1), *(high - low + 2)]  # with a margin of 1 Å
    return tag(
        "svg",
        [_shading(number) for number in np.unique(structure.numbers)],
        [shape for _, shape in shapes],
        viewBox=" ".join(f"{value:.2f}" for value in frame),
        role="img",
        aria_label=description,
    )


def _balls(points: np.ndarray, numbers: np.ndarray) -> list[tuple[float, Html]]:
    """Return a circle for each atom, with its height above the page."""
    radii = 0.5 * covalent_radii[numbers].clip(0.6, 1.6)
    balls = []
    for (x, y, z), radius, number in zip(points, radii, numbers, strict=True):
        circle = tag("circle", cx=f"{x:.2f}", cy=f"{y:.2f}", r=f"{radius:.2f}", fill=f"url(#ball{number})")
        balls.append((z, circle))
    return balls


def _edges(corners: np.ndarray) -> list[tuple[float, Html]]:
    """Return a line for each edge of the cell, with a height that puts it behind the atoms at its ends."""
    edges = []
    for first, second in combinations(range(8), 2):
        if np.abs(_CORNERS[first] - _CORNERS[second]).sum() == 1:
            (x1, y1, z1), (x2, y2, z2) = np.round(corners[[first, second]], 2)
            line = tag(
                "line", x1=x1, y1=y1, x2=x2, y2=y2, stroke="#7b8794", vector_effect="non-scaling-stroke"
            )
            edges.append((min(z1, z2) - 0.01, line))
    return edges


def _with_boundary_images(structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """An atom on a face of the cell is drawn on the opposite face too."""
    if not structure.pbc.all():
        return np.arange(len(structure)), structure.positions
    scaled = (structure.scaled_positions + 0.02) % 1 - 0.02 + _CORNERS[:, None]
    corner, atom = np.nonzero((scaled < 1.02).all(axis=2))
    return atom, scaled[corner, atom] @ structure.cell


def _shading(number: int) -> Html:
    stops = [(0, "white"), (0.4, _colour(number, 1.0)), (1, _colour(number, 0.55))]
    return tag(
        "radialGradient",
        [tag("stop", offset=offset, stop_color=colour) for offset, colour in stops],
        id=f"ball{number}",
        fx=0.33,
        fy=0.3,
    )


def _colour(number: int, brightness: float) -> str:
    red, green, blue = np.rint(255 * brightness * jmol_colors[min(number, len(jmol_colors) - 1)]).astype(int)
    return f"#{red:02x}{green:02x}{blue:02x}"
