"""The densities of a flow's last calculations, for a like geometry to start from. It saves a third of an SCF.

They are scratch: a result is the same without them, within the SCF's threshold.
"""

import hashlib
import json
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.relaxation.coordinates import step_between
from atomatic_wf.structures.value import Structure

_FILES = ("charge-density.*", "ekin-density.*", "paw.txt")
_MOST_KEPT = 40
_SAME_SHELL = 1e-8  # as in pw.x, in (2π/a)²
_NEAR = 0.1  # Å for a shift, and as much for a strain
_LEAVE_DENSITY_ALIKE = ("conv_thr", "occupations", "smearing", "degauss", "mixing_beta", "mixing_mode")


class Densities:
    def __init__(self, folder: Path, structure: Structure, method: Method) -> None:
        parameters = {k: v for k, v in method["parameters"].items() if k not in _LEAVE_DENSITY_ALIKE}
        kind = [structure.numbers.tolist(), method["pseudopotentials"], parameters]
        self._folder, self._key = (
            folder,
            hashlib.sha256(json.dumps(kind, sort_keys=True).encode()).hexdigest(),
        )

    @staticmethod
    def suit(method: Method) -> bool:
        """Not where the start may decide which state is found."""
        is_plain = method["moments"] is None and not method["hubbard_U_eV"] and "vacuum_A" not in method
        return is_plain and "startingpot" not in method["parameters"]

    def fetch(self, structure: Structure, save: Path) -> bool:
        """Copy the nearest to where pw.x looks for it."""
        with suppress(OSError, ValueError):  # there is none, or another job has just cleared it away
            found = [(_distance(entry, structure), entry) for entry in self._folder.glob(f"{self._key}-*")]
            distance, nearest = min(found)
            if distance < _NEAR:
                shutil.copytree(nearest, save)
                return True
        return False

    def keep(self, structure: Structure, save: Path) -> None:
        with suppress(OSError):  # a full disk is no reason to lose a result
            token = secrets.token_hex(8)
            (draft := self._folder / token).mkdir(parents=True)
            for file in (file for pattern in _FILES for file in save.glob(pattern)):
                file.rename(draft / file.name)
            (draft / "structure.json").write_text(json.dumps(structure.to_dict()))
            draft.rename(self._folder / f"{self._key}-{token}")
            for old in sorted(self._folder.glob("*-*"), key=lambda entry: entry.stat().st_mtime)[
                :-_MOST_KEPT
            ]:
                shutil.rmtree(old.rename(self._folder / secrets.token_hex(8)))


def _distance(entry: Path, structure: Structure) -> float:
    known = Structure.from_dict(json.loads((entry / "structure.json").read_text()))
    step = step_between(known, structure)
    return float(np.abs(step).max() + 1e-3 * np.linalg.norm(step))


def fit_to_cell(save: Path, cell: np.ndarray) -> bool:
    """Sort a density's plane waves as pw.x does for this cell: it reads them by their place in the file.

    False unless it is an HDF5 file, which not every pw.x writes.
    """
    import h5py

    files = list(save.glob("*-density.hdf5"))
    for path in files:
        with h5py.File(path, "r+") as file:
            miller = file["MillerIndices"][:]
            squares = ((miller @ np.linalg.inv(cell).T * np.linalg.norm(cell[0])) ** 2).sum(axis=1)
            by_length, shells = np.argsort(squares), np.zeros(len(miller), dtype=int)
            shells[by_length] = np.cumsum(np.diff(squares[by_length], prepend=0) > _SAME_SHELL)
            order = np.lexsort([*miller.T[::-1], shells])
            for name in file:
                file[name][:] = file[name][:].reshape(len(miller), -1)[order].reshape(file[name].shape)
    return bool(files)
