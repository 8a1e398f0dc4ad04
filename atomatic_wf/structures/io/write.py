"""Write structures in the format that a file's name implies, and say what that format cannot hold."""

import gzip
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.paths import user_path
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.writing import replace_file

_FORMAT_OF_SUFFIX = {
    ".cif": "CIF", ".mcif": "CIF", ".vasp": "POSCAR", ".poscar": "POSCAR", ".contcar": "POSCAR",
    ".xyz": "XYZ", ".extxyz": "XYZ", ".traj": "trajectory",
}  # fmt: skip
_OTHER_EXPORTS = {".csv", ".tsv", ".json", ".yaml", ".yml", ".md", ".h5", ".png", ".svg", ".pdf", ".html"}
_FIELD_NAMES = {
    "magmoms": "magnetic moments",
    "fixed": "constraints",
    "tags": "tags",
    "masses": "masses",
    "charges": "charges",
    "charge": "total charge",
}
_CANNOT_HOLD = {
    "CIF": ("fixed", "tags", "masses", "charges", "charge"),
    "POSCAR": ("magmoms", "tags", "masses", "charges", "charge"),
}
_VACUUM_A = 15.0


def is_structure_path(path: str | os.PathLike[str]) -> bool:
    """Tell whether the file's name implies a format in which structures are written."""
    return _format(Path(path)) is not None


def holds_frames(path: Path) -> bool:
    """Tell whether the format that the name implies can hold a trajectory."""
    return _format(path) not in ("CIF", "POSCAR")


def write_structure(structure: Structure, path: str | os.PathLike[str]) -> list[str]:
    """Write the structure, and return warnings about what the format cannot hold."""
    return write_structures([structure], path)


def write_structures(structures: Sequence[Structure], path: str | os.PathLike[str]) -> list[str]:
    """Write the structures as frames or blocks, whole or not at all, and return warnings on what is lost."""
    target = user_path(path)
    kind = _format(target)
    if kind is None:
        raise InputError(f"{target.name} names no structure format. Use .cif, .xyz, .traj, .vasp or POSCAR.")
    if not structures:
        raise InputError("There is no structure to write.")
    if kind == "POSCAR" and len(structures) > 1:
        raise InputError(f"A POSCAR holds one structure, not {len(structures)}. Use .xyz, .cif or .traj.")
    warnings: list[str] = []
    data = _encode(kind, [_fit_to_format(structure, kind, warnings) for structure in structures], warnings)
    replace_file(target, gzip.compress(data, mtime=0) if target.suffix.lower() == ".gz" else data)
    return list(dict.fromkeys(warnings))


def _format(path: Path) -> str | None:
    name = path.name.lower().removesuffix(".gz")
    suffix = Path(name).suffix
    if suffix in _FORMAT_OF_SUFFIX or suffix in _OTHER_EXPORTS:
        return _FORMAT_OF_SUFFIX.get(suffix)
    return "POSCAR" if re.search("poscar|contcar", name) else None


def _fit_to_format(structure: Structure, kind: str, warnings: list[str]) -> Structure:
    if kind not in _CANNOT_HOLD:
        return structure
    lost = [_FIELD_NAMES[name] for name in _CANNOT_HOLD[kind] if np.any(getattr(structure, name))]
    if lost:
        warnings.append(f"{kind} cannot hold the {' or '.join(lost)}; extended XYZ (.xyz) can.")
    if structure.pbc.all():
        return structure
    warnings.append(
        f"{kind} is always periodic, so the open directions became periodic, with vacuum; extended XYZ "
        "(.xyz) keeps them open."
    )
    return _boxed(structure)


def _boxed(structure: Structure) -> Structure:
    """Return a periodic cell with enough vacuum along each open direction that images stay apart."""
    from ase.cell import Cell

    cell = Cell(structure.cell).complete().array
    heights = 1 / np.linalg.norm(np.linalg.inv(cell), axis=0)
    extents = np.ptp(structure.scaled_positions, axis=0) * heights
    too_tight = ~structure.pbc & (heights < extents + _VACUUM_A / 2)
    cell[too_tight] *= ((extents + _VACUUM_A) / heights)[too_tight, None]
    return structure.replace(cell=cell, pbc=[True] * 3, charge=0, multiplicity=None)


def _encode(kind: str, structures: list[Structure], warnings: list[str]) -> bytes:
    if kind == "trajectory":
        from atomatic_wf.structures.io.formats import trajectory

        return trajectory.write(structures)
    if kind == "CIF":
        from atomatic_wf.structures.io.formats import cif_writing

        suffixes = [f"_{index}" for index in range(len(structures))] if len(structures) > 1 else [""]
        return "\n".join(
            cif_writing.write(s, s.formula + end) for s, end in zip(structures, suffixes, strict=True)
        ).encode()
    from atomatic_wf.structures.io.formats import poscar, xyz

    write = poscar.write if kind == "POSCAR" else xyz.write
    texts = []
    for structure in structures:
        text, remarks = write(structure)
        texts.append(text)
        warnings += remarks
    return "".join(texts).encode()
