"""Write a structure as a block of a CIF."""

from collections import Counter

import numpy as np
from ase.cell import Cell

from atomatic_wf.structures.core.value import Structure
from atomatic_wf.structures.io.formats.cif_syntax import ANGLE_TAGS, LENGTH_TAGS


def write(structure: Structure, name: str) -> str:
    """Return one block in P1, with moments as a magnetic CIF gives them."""
    # CIF cells are right-handed. Inverting the vectors along with the coordinates leaves each atom in place.
    scaled = structure.scaled_positions * np.sign(np.linalg.det(structure.cell)) + 0.0
    counts = Counter(structure.symbols)
    parameters = zip(LENGTH_TAGS + ANGLE_TAGS, Cell(structure.cell).cellpar(), strict=True)
    lines = [f"data_{name}", f"_chemical_formula_sum '{' '.join(f'{s}{n}' for s, n in counts.items())}'"]
    lines += [f"{tag} {value:.12f}" for tag, value in parameters]
    lines += ["_symmetry_space_group_name_H-M 'P 1'", "_symmetry_Int_Tables_number 1"]
    lines += ["loop_", "_symmetry_equiv_pos_as_xyz", "'x, y, z'", "loop_"]
    lines += [
        f"_atom_site_{tag}" for tag in ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy")
    ]
    labels = [f"{symbol}{index}" for index, symbol in enumerate(structure.symbols, 1)]
    for label, symbol, (x, y, z) in zip(labels, structure.symbols, scaled, strict=True):
        lines.append(f"{label} {symbol} {x:.12f} {y:.12f} {z:.12f} 1")
    if structure.magmoms is not None:
        lines += ["loop_", "_atom_site_moment_label", *(f"_atom_site_moment_crystalaxis_{x}" for x in "xyz")]
        lines += [f"{label} 0 0 {m}" for label, m in zip(labels, structure.magmoms.tolist(), strict=True)]
    return "\n".join(lines) + "\n"
