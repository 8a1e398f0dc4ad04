"""From `ase.Atoms`, with nothing dropped in silence."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from ase import Atoms

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Structure, check_atom_count

OCCUPANCY_TOLERANCE = 1e-3
DISORDER_ADVICE = "Calculations need an ordered cell: make a supercell, then substitute or remove atoms."


def from_atoms(atoms: Atoms, warn: Callable[[str], None] | None = None) -> Structure:
    """Return the atoms as a structure, and tell `warn` what cannot be kept.

    A calculator's results never are.
    """
    warn = warn or (lambda message: None)
    check_atom_count(len(atoms))
    _refuse_disorder(atoms)
    magmoms = atoms.arrays.get("initial_magmoms")
    if np.any(atoms.arrays.get("momenta", 0)):
        warn("The velocities were dropped.")
    return Structure(
        numbers=atoms.numbers,
        positions=atoms.positions,
        cell=atoms.cell.array,
        pbc=atoms.pbc,
        magmoms=collinear_moments(magmoms) if magmoms is not None and magmoms.ndim == 2 else magmoms,
        tags=atoms.arrays.get("tags"),
        masses=atoms.arrays.get("masses"),
        charges=atoms.arrays.get("initial_charges"),
        **_fixed_fields(atoms, warn),
        **({} if atoms.pbc.any() else charge_and_spin(atoms.info)),
    )


def charge_and_spin(info: Mapping[str, Any]) -> dict[str, Any]:
    """Return a molecule's fields, from the `charge` and `multiplicity` of an ASE `info` or an XYZ comment."""
    fields = {}
    for key in info.keys() & {"charge", "multiplicity"}:
        if not re.fullmatch(r"[-+]?\d{1,4}(\.0*)?", str(info[key])):
            raise InputError(f"The molecule's {key} must be a whole number, not {str(info[key])[:20]!r}.")
        fields[key] = int(float(info[key]))
    return fields


def collinear_moments(vectors: np.ndarray) -> np.ndarray:
    """Return the signed sizes of moments on one axis, whose direction matters only for spin–orbit."""
    sizes = np.linalg.norm(vectors, axis=1)
    if not sizes.any():
        return sizes
    axis = vectors[sizes.argmax()] / sizes.max()
    axis = axis * np.sign(axis[np.abs(axis).argmax()])
    along = vectors @ axis
    if not np.allclose(vectors, np.outer(along, axis), atol=0.01):
        raise InputError(
            "The magnetic moments are non-collinear, and only collinear magnetism is supported. "
            "Give each atom one signed moment."
        )
    return along


def _refuse_disorder(atoms: Atoms) -> None:
    """ASE keeps one element per site, and hides the rest of a disordered site in these places."""
    sites = atoms.info.get("occupancy")
    shares = np.ravel(atoms.arrays.get("occupancy", [])).tolist()
    if isinstance(sites, dict):
        for site in sites.values():
            shares += [share / len(site) for share in site.values()]
    if any(not isinstance(share, str) and abs(share - 1) > OCCUPANCY_TOLERANCE for share in shares):
        raise InputError(f"The structure is disordered: it has partial occupancy. {DISORDER_ADVICE}")


def _fixed_fields(atoms: Atoms, warn: Callable[[str], None]) -> dict[str, Any]:
    fixed = np.zeros((len(atoms), 3), dtype=bool)
    frames = set()
    for constraint in atoms.constraints:
        held = _held_axes(constraint, atoms.cell.array)
        if held is None:
            warn(
                f"The {type(constraint).__name__} constraint was dropped: only fixed atoms and axes are kept."
            )
            continue
        frame, mask = held
        if mask.any() and not mask.all():
            frames.add(frame)
        fixed[constraint.index] |= mask
    if len(frames) > 1 and not is_axis_aligned(atoms.cell.array):
        raise InputError("Atoms are fixed along both Cartesian axes and lattice vectors. Use one kind.")
    return {"fixed": fixed, "fixed_along": min(frames, default="cartesian")}


def is_axis_aligned(cell: np.ndarray) -> bool:
    """Tell whether a, b and c lie along x, y and z, so that both kinds of fixed axes mean the same."""
    return bool(np.allclose(cell, np.diag(np.diag(cell)), atol=1e-8))


def _held_axes(constraint: Any, cell: np.ndarray) -> tuple[str, np.ndarray] | None:
    from ase.constraints import FixAtoms, FixCartesian, FixedLine, FixedPlane, FixScaled

    if isinstance(constraint, FixAtoms):
        return "cartesian", np.ones(3, dtype=bool)
    if isinstance(constraint, FixCartesian | FixScaled):
        return "lattice" if isinstance(constraint, FixScaled) else "cartesian", np.asarray(constraint.mask)
    if isinstance(constraint, FixedLine | FixedPlane):
        is_line = isinstance(constraint, FixedLine)
        # A line runs along a lattice vector; a plane's normal runs along a reciprocal one.
        for frame, axes in ("cartesian", np.eye(3)), ("lattice", cell if is_line else np.linalg.pinv(cell).T):
            parallel = np.linalg.norm(np.cross(axes, constraint.dir), axis=1) < 1e-8
            if parallel.sum() == 1:
                return frame, ~parallel if is_line else parallel
    return None
