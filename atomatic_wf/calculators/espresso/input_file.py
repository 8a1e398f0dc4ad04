"""Write a pw.x input."""

from typing import Any

import numpy as np
from ase.data import atomic_masses, atomic_numbers
from ase.units import Bohr, Ry

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.espresso.parameters import NAMELISTS, namelist_of
from atomatic_wf.calculators.goals import Goal
from atomatic_wf.errors import CalculationError
from atomatic_wf.structures.value import Structure

_CALCULATION = {"nothing": "scf", "ions": "relax", "shape": "vc-relax", "cell": "vc-relax"}
_MAX_SPECIES = 10  # compiled into pw.x


def starting_moments(structure: Structure, method: Method) -> np.ndarray:
    if method["moments"] is None:
        return np.zeros(len(structure))
    if method["moments"] == "structure" and structure.magmoms is not None:
        return structure.magmoms
    return np.array([method["moments"][symbol] for symbol in structure.symbols])


def held_axes(structure: Structure) -> np.ndarray:
    """The Cartesian components that may not move, which is all that pw.x can hold."""
    if structure.fixed is None:
        return np.zeros((len(structure), 3), dtype=bool)
    partly = structure.fixed.any(axis=1) & ~structure.fixed.all(axis=1)
    skewed = not np.allclose(structure.cell, np.diag(np.diag(structure.cell)), atol=1e-6)
    if structure.fixed_along == "lattice" and partly.any() and skewed:
        raise CalculationError(
            "pw.x holds atoms along Cartesian axes only, and this file holds some along skewed lattice "
            "vectors. Fix or free those atoms entirely."
        )
    return structure.fixed


def input_text(
    structure: Structure, method: Method, goal: Goal, parameters: dict[str, Any], valences: dict[str, float]
) -> str:
    labels, species = _species(structure, starting_moments(structure, method))
    values = {
        "calculation": _CALCULATION[goal.move],
        "outdir": "out",
        "pseudo_dir": ".",
        "disk_io": "minimal",
        "tstress": "vacuum_A" not in method,
        "tprnfor": True,
        "ibrav": 0,
        "nat": len(structure),
        "ntyp": len(species),
        **_stopping_rules(goal, len(structure)),
        **parameters,
    }
    if method["moments"] is not None:
        for index, (element, moment) in enumerate(species.values(), start=1):
            # A fraction of the valence; from 1 upward pw.x would read all of them in μB.
            values[f"starting_magnetization({index})"] = round(
                float(np.clip(moment / valences[element], -0.9, 0.9)), 4
            )

    lines = []
    for namelist in NAMELISTS:
        entries = [
            f"  {key} = {_fortran(value)}" for key, value in values.items() if namelist_of(key) == namelist
        ]
        lines += [f"&{namelist.upper()}", *entries, "/"]
    lines.append("ATOMIC_SPECIES")
    for label, (element, _) in species.items():
        lines.append(f"{label} {atomic_masses[atomic_numbers[element]]:.4f} {element}.upf")
    lines += ["CELL_PARAMETERS angstrom", *map(_vector, structure.cell), "ATOMIC_POSITIONS angstrom"]
    for label, position, held in zip(labels, structure.positions, held_axes(structure), strict=True):
        lines.append(
            f"{label} {_vector(position)}" + (" {:d} {:d} {:d}".format(*~held * 1) if held.any() else "")
        )
    mesh = ["K_POINTS automatic", "{} {} {} 0 0 0".format(*method["kpoints"])]
    lines += ["K_POINTS gamma"] if "vacuum_A" in method else mesh  # real orbitals, at half the cost
    hubbard = [
        f"U {label}-{manifold.partition('-')[2]} {value}"
        for manifold, value in method["hubbard_U_eV"].items()
        for label, (element, _) in species.items()
        if manifold.partition("-")[0] == element
    ]
    return "\n".join([*lines, *(["HUBBARD ortho-atomic", *hubbard] if hubbard else []), ""])


def _stopping_rules(goal: Goal, n_atoms: int) -> dict[str, Any]:
    if goal.move == "nothing":
        return {}
    rules: dict[str, Any] = {
        "nstep": goal.max_steps,
        "forc_conv_thr": goal.max_force_eV_A * Bohr / Ry / 3**0.5,  # pw.x judges components, not lengths
        "etot_conv_thr": 1e-5 * n_atoms,
        "trust_radius_min": 1e-5,
    }
    if goal.move != "ions":
        # In kbar, and half the limit, to leave room for the change of basis at the final cell.
        rules |= {"press": goal.pressure_GPa * 10, "press_conv_thr": goal.max_stress_GPa * 5}
        rules["cell_dofree"] = "shape" if goal.move == "shape" else "all"
    return rules


def _species(structure: Structure, moments: np.ndarray) -> tuple[list[str], dict[str, tuple[str, float]]]:
    """A label for each atom. Atoms of one element with different moments must be different species."""
    for step in (0.01, 0.5, 2.0):
        rounded = np.sign(moments) * np.ceil(np.round(np.abs(moments), 2) / step - 1e-6) * step + 0.0
        kinds = list(zip(structure.symbols, rounded.tolist(), strict=True))
        distinct = list(dict.fromkeys(kinds))
        if len(distinct) <= _MAX_SPECIES:
            break
    else:
        raise CalculationError(
            f"pw.x takes {_MAX_SPECIES} kinds of atom (element and moment), not {len(distinct)}."
        )
    elements = [element for element, _ in distinct]
    label = {
        kind: kind[0] + (str(n) if elements.count(kind[0]) > 1 else "") for n, kind in enumerate(distinct)
    }
    return [label[kind] for kind in kinds], {label[kind]: kind for kind in distinct}


def _vector(vector: np.ndarray) -> str:
    return " ".join(f"{value:.12f}" for value in vector)


def _fortran(value: Any) -> str:
    if isinstance(value, bool):
        return f".{str(value).lower()}."
    return f"'{value}'" if isinstance(value, str) else f"{value:.10g}"
