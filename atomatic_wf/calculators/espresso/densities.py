"""The densities of a flow's last calculations, for a like geometry to start from.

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
from atomatic_wf.structures.core.value import Structure

_FILES = ("charge-density.*", "paw.txt")
_MOST_KEPT = 40
_NEAR = 0.1  # Å for a shift, and as much for a strain
_LEAVE_DENSITY_ALIKE = (
    "conv_thr",
    "occupations",
    "smearing",
    "degauss",
    "mixing_beta",
    "mixing_mode",
    "ecutrho",
)


class Densities:
    """The kept densities of calculations with the same atoms, files and parameters as this one."""

    def __init__(self, folder: Path, structure: Structure, method: Method) -> None:
        parameters = {k: v for k, v in method["parameters"].items() if k not in _LEAVE_DENSITY_ALIKE}
        kind = [structure.numbers.tolist(), method["pseudopotentials"], parameters]
        self._folder = folder
        self._key = hashlib.sha256(json.dumps(kind, sort_keys=True).encode()).hexdigest()

    @staticmethod
    def suit(method: Method) -> bool:
        """Tell whether the method may start from another density: not if that may decide the state found."""
        is_plain = method["moments"] is None and not method["hubbard_U_eV"] and "vacuum_A" not in method
        return is_plain and "startingpot" not in method["parameters"]

    def fetch(self, structure: Structure, save: Path) -> Structure | None:
        """Copy the nearest to where pw.x looks for it, and return its geometry."""
        with suppress(OSError, ValueError):  # there is none, or another job has just cleared it away
            found = [(_distance(entry, structure), entry) for entry in self._folder.glob(f"{self._key}-*")]
            distance, nearest = min(found)
            if distance < _NEAR:
                shutil.copytree(nearest, save)
                return _geometry(save)
        return None

    def keep(self, structure: Structure, save: Path) -> None:
        """Move the density out of pw.x's `save` folder for later jobs, and drop the oldest that are kept."""
        with suppress(OSError):  # a full disk is no reason to lose a result
            token = secrets.token_hex(8)
            draft = self._folder / token
            draft.mkdir(parents=True)
            for pattern in _FILES:
                for file in save.glob(pattern):
                    file.rename(draft / file.name)
            (draft / "structure.json").write_text(json.dumps(structure.to_dict()))
            draft.rename(self._folder / f"{self._key}-{token}")
            by_age = sorted(self._folder.glob("*-*"), key=lambda entry: entry.stat().st_mtime)
            for old in by_age[:-_MOST_KEPT]:
                shutil.rmtree(old.rename(self._folder / secrets.token_hex(8)))


def _geometry(entry: Path) -> Structure:
    return Structure.from_dict(json.loads((entry / "structure.json").read_text()))


def _distance(entry: Path, structure: Structure) -> float:
    step = step_between(_geometry(entry), structure)
    return float(np.abs(step).max() + 1e-3 * np.linalg.norm(step))
