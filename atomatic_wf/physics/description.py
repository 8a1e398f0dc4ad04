"""What every step that hands on a new structure says of it."""

from typing import Annotated, NotRequired, TypedDict

import numpy as np

from atomatic_wf.structures.core.flat import plane_constants
from atomatic_wf.structures.core.geometry import bonds_and_angles, density, neighbour_distances
from atomatic_wf.structures.core.shapes import periodic_dimensions, plane_of
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.outputs import PURE_NUMBER
from atomatic_wf.workflow.task import Values

STRUCTURE_HEADLINE = (
    "n_atoms",
    "space_group_number",
    "lattice_A",
    "volume_per_atom_A3",
    "nearest_neighbour_A",
)
_SMALL_MOLECULE = 30  # atoms
_MOST_IN_HEADLINE = 6


class Description(TypedDict):
    """The part of an output that describes a structure."""

    n_atoms: Annotated[int, "In the cell as given"]
    composition: Annotated[str, "Such as Ga4As4"]
    dimensions: Annotated[int, "3 in a bulk crystal, 2 in a layer or slab, 1 in a wire, 0 in a molecule"]
    space_group_number: Annotated[int | None, "Null unless all three axes are periodic, as are the next two"]
    space_group: Annotated[str | None, "Its symbol"]
    volume_per_atom_A3: Annotated[float | None, "Of the cell"]
    lattice_A: Annotated[list[float] | None, "a, b and c of the conventional cell; of a layer, a and b"]
    angles_deg: Annotated[list[float] | None, "Its α, β and γ"]
    density_g_cm3: Annotated[float | None, "Of a bulk crystal"]
    nearest_neighbour_A: Annotated[float | None, "The shortest distance between two atoms, if below 6 Å"]
    neighbour_distances_A: Annotated[dict[str, float], "The same for each pair of elements, such as Ga-As"]
    plane_normal: NotRequired[Annotated[list[float], "Of a layer: a unit vector", PURE_NUMBER]]
    area_per_atom_A2: NotRequired[Annotated[float, "Of a layer"]]
    thickness_A: NotRequired[Annotated[float, "Of a layer, between its outer atoms"]]
    bonds_A: NotRequired[Annotated[dict[str, float], "Of a molecule of up to 30 atoms, such as O0-H1"]]
    bond_angles_deg: NotRequired[Annotated[dict[str, float], "Of such a molecule, such as H1-O0-H2"]]
    charge_e: NotRequired[Annotated[int, "Of a molecule"]]
    multiplicity: NotRequired[Annotated[int | None, "Of a molecule: 2S + 1, or null if it is not fixed"]]


def describe(structure: Structure) -> Description:
    """Return the structure's symmetry and sizes, as far as its shape has them."""
    group, dimensions = space_group(structure), periodic_dimensions(structure)
    has_cell = bool(structure.pbc.all())
    distances = neighbour_distances(structure)
    described: Description = {
        "n_atoms": len(structure),
        "composition": structure.composition,
        "dimensions": dimensions,
        "space_group_number": group.number if group else None,
        "space_group": group.symbol if group else None,
        "volume_per_atom_A3": structure.volume / len(structure) if has_cell else None,
        "lattice_A": lattice_constants(structure) if has_cell else None,
        "angles_deg": group.angles_deg if group else None,
        "density_g_cm3": density(structure) if dimensions == 3 else None,
        "nearest_neighbour_A": min(distances.values(), default=None),
        "neighbour_distances_A": distances,
    }
    if dimensions == 2:
        plane = plane_of(structure)
        described["plane_normal"], described["thickness_A"] = plane.normal.tolist(), plane.thickness
        described["area_per_atom_A2"] = plane.area / len(structure)
        described["lattice_A"] = described["lattice_A"] or plane_constants(structure)
    if dimensions == 0:
        described["charge_e"], described["multiplicity"] = structure.charge, structure.multiplicity
        if len(structure) <= _SMALL_MOLECULE:
            described["bonds_A"], described["bond_angles_deg"] = bonds_and_angles(structure)
    return described


def lattice_constants(structure: Structure) -> list[float]:
    """Return a, b and c of the conventional cell, or of the given cell if it has no space group."""
    group = space_group(structure)
    return group.lattice_A if group else np.linalg.norm(structure.cell, axis=1).tolist()


def shape_summary(output: Values) -> dict[str, object]:
    """Return what takes the place of a lattice in the headline of a layer or a molecule."""
    summary = {key: output[key] for key in ("area_per_atom_A2", "thickness_A", "charge_e") if output.get(key)}
    if (output.get("multiplicity") or 1) > 1:
        summary["multiplicity"] = output["multiplicity"]
    for key, digits in (("bonds_A", 3), ("bond_angles_deg", 1)):
        kinds: dict[float, str] = {}  # the first of each: benzene has twelve bonds, and two lengths
        for name, value in output.get(key, {}).items():
            kinds.setdefault(round(value, digits), name)
        if 0 < len(kinds) <= _MOST_IN_HEADLINE:
            summary[key] = {name: output[key][name] for name in kinds.values()}
    return summary
