"""A CIF's symmetry operations, from its list or its space group's name, and the orbits that they give."""

import re
from dataclasses import dataclass

import gemmi
import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.io.formats.cif_syntax import Block, number
from atomatic_wf.structures.io.formats.common import shown

_MAX_OPERATIONS = 20_000
_SAME_SITE_A = 0.1  # images this close are one atom on a special position, given with few digits
_TERM = re.compile(r"([+-]?)([0-9.]+(?:/[0-9]+)?)?\*?([xyz])?")


@dataclass(frozen=True)
class Symmetry:
    """The operations of a space group, or of a magnetic one, in one setting."""

    rotations: np.ndarray  # on fractional coordinates
    translations: np.ndarray
    time_reversals: np.ndarray  # ±1
    name: str = ""  # of the setting, if the operations came from a name
    is_magnetic: bool = False

    def __len__(self) -> int:
        return len(self.rotations)

    def fits(self, cell: np.ndarray) -> bool:
        """Tell whether the operations keep the cell's lengths and angles."""
        metric = cell @ cell.T
        change = self.rotations.transpose(0, 2, 1) @ metric @ self.rotations - metric
        return bool((np.abs(change) < 0.02 * np.sqrt(np.outer(metric.diagonal(), metric.diagonal()))).all())

    def orbit(self, site: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a site's distinct images, and for each the operation that gives it."""
        offsets = self.rotations @ site + self.translations - site
        offsets -= np.rint(offsets)
        # The mean of the coinciding images is the special position itself: 0.3333 becomes 1/3.
        site = site + offsets[np.linalg.norm(offsets @ cell, axis=1) < _SAME_SITE_A].mean(axis=0)
        images = self.rotations @ site + self.translations
        images -= np.floor(images + 1e-9)
        distinct = np.sort(np.unique(point_keys(images), return_index=True)[1])
        return images[distinct], distinct


def point_keys(points: np.ndarray) -> np.ndarray:
    """Return integers that are equal for equal points. The odd offset keeps decimals off the bins' edges."""
    return (np.floor(points * 10_000 + 0.4142).astype(np.int64) % 10_000) @ [1, 10**4, 10**8]


def identity() -> Symmetry:
    """Return the symmetry of P1."""
    return _parse(["x,y,z"])


def symmetry_of(operations: list[str]) -> Symmetry:
    """Read operations such as "-x,y+1/2,z", which must form a group."""
    if len(operations) > _MAX_OPERATIONS:
        raise InputError(f"It has more than {_MAX_OPERATIONS:,} symmetry operations.")
    symmetry = _parse(operations)
    _require_group(symmetry)
    return symmetry


def listed_symmetry(block: Block) -> Symmetry | None:
    """Return the operations that the block lists, which must form a group; or None if it lists none."""
    magnetic = block.column("_space_group_symop_magn_operation_xyz")
    listed = magnetic or block.column("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
    if listed is None:
        return None
    points = _parse(listed)
    centrings = _parse(block.column("_space_group_symop_magn_centering_xyz") or ["x,y,z"])
    if len(points) * len(centrings) > _MAX_OPERATIONS:
        raise InputError(f"It has more than {_MAX_OPERATIONS:,} symmetry operations.")
    symmetry = Symmetry(
        np.tile(points.rotations, (len(centrings), 1, 1)),
        (centrings.translations[:, None] + points.translations).reshape(-1, 3),
        np.outer(centrings.time_reversals, points.time_reversals).ravel(),
        is_magnetic=bool(magnetic),
    )
    _require_group(symmetry)
    return symmetry


def group_name(block: Block) -> str:
    """Return the block's Hermann–Mauguin symbol, else its group's number, else an empty text."""
    name = block.text(
        "_space_group_name_h-m_alt", "_symmetry_space_group_name_h-m", "_space_group_name_h-m_full"
    )
    if name and "unknown" not in name.lower():
        return name
    return block.text("_space_group_it_number", "_symmetry_int_tables_number")


def named_symmetries(block: Block, cell: np.ndarray) -> list[Symmetry]:
    """Return the settings that the file's name or number for its space group may mean, given its cell."""
    hall = block.text("_space_group_name_hall", "_symmetry_space_group_name_hall")
    if hall:
        try:
            by_hall = _from_gemmi(gemmi.symops_from_hall(hall), f"Hall symbol {shown(hall)}")
            if by_hall.fits(cell):
                return [by_hall]
        except (RuntimeError, ValueError):
            pass  # the Hermann–Mauguin symbol may still tell
    name = group_name(block)
    # ICSD marks the origin choices with S and Z, and a rhombohedral group's axes with H, HR or R.
    name = re.sub(r"\s*\(origin (?:choice )?([12])\)", r":\1", name, flags=re.IGNORECASE)
    name = re.sub(r"(?<=.)\s*Z$", ":2", re.sub(r"(?<=.)\s*S$", ":1", name, flags=re.I), flags=re.I)
    name = re.sub(r"[_()]", "", re.sub(r"^(R.*?)[\s:]*(HR|H|R)$", r"\1", name, flags=re.IGNORECASE))
    group = gemmi.find_spacegroup_by_name(name) if name and len(name) < 30 else None
    if group is None or (name.isdecimal() and not 1 <= int(name) <= 230):
        return []
    origin = name.partition(":")[2].strip() or block.text(
        "_space_group_it_coordinate_system_code", "_symmetry_space_group_setting"
    )
    settings = {other.xhm(): other for other in gemmi.spacegroup_table() if other.hm == group.hm}
    if group.ext in ("1", "2") and origin in ("1", "2"):
        settings = {label: other for label, other in settings.items() if other.ext == origin}
    candidates = [_from_gemmi(setting.operations(), label) for label, setting in settings.items()]
    return [candidate for candidate in candidates if candidate.fits(cell)]


def _from_gemmi(operations: gemmi.GroupOps, name: str) -> Symmetry:
    matrices = np.array([operation.float_seitz() for operation in operations])
    return Symmetry(matrices[:, :3, :3], matrices[:, :3, 3], np.ones(len(matrices)), name)


def _parse(operations: list[str]) -> Symmetry:
    """Read operations such as `-y+1/2,x,z`, with a fourth part for time reversal in a magnetic CIF."""
    matrices, reversals = np.zeros((len(operations), 3, 4)), np.ones(len(operations))
    for index, operation in enumerate(operations):
        parts = re.sub(r"\s", "", operation.lower()).split(",")
        refusal = InputError(f"Its symmetry operation {shown(operation)} should be like '-y+1/2, x, z'.")
        if len(parts) < 3 or parts[3:] not in ([], ["+1"], ["1"], ["-1"]):
            raise refusal
        for row, part in enumerate(parts[:3]):
            for text in re.split(r"(?<=.)(?=[+-])", part):
                term = _TERM.fullmatch(text)
                if term is None or not (term[2] or term[3]):
                    raise refusal
                size = number(term[2] or "1", f"A term of {shown(operation)}")
                matrices[index, row, "xyz".index(term[3]) if term[3] else 3] += (
                    -size if term[1] == "-" else size
                )
        if abs(abs(np.linalg.det(matrices[index, :, :3])) - 1) > 1e-6:
            raise refusal
        reversals[index] = -1 if parts[3:] == ["-1"] else 1
    shifts = matrices[:, :, 3]
    exact = np.rint(shifts * 24) / 24  # 0.333 stands for 1/3
    return Symmetry(matrices[:, :, :3], np.where(np.abs(shifts - exact) < 1e-3, exact, shifts), reversals)


def _require_group(symmetry: Symmetry) -> None:
    """A list with operations missing would silently give a cell with atoms missing."""
    general_point = np.array([0.1234, 0.2917, 0.4073])
    images = symmetry.rotations @ general_point + symmetry.translations
    known = point_keys(images)
    for image in images[np.linspace(0, len(images) - 1, 8, dtype=int)]:
        if not np.isin(point_keys(symmetry.rotations @ image + symmetry.translations), known).all():
            raise InputError("Its symmetry operations do not form a group: some are missing or mistyped.")
