"""Pseudopotential files and their cutoffs.

sssp.csv lists SSSP 1.1.2 (PBE) with its recommended cutoffs:
Prandini et al., npj Comput. Mater. 4, 72 (2018).
"""

import csv
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from atomatic_wf.calculators.checksums import checksum
from atomatic_wf.calculators.espresso.installation import EspressoConfig, ase_setting, sssp_prefix
from atomatic_wf.config import read_section
from atomatic_wf.errors import InputError

# By protocol, as in aiida-quantumespresso.
LIBRARIES = {"fast": "efficiency", "balanced": "efficiency", "stringent": "precision"}


@dataclass(frozen=True)
class Pseudopotential:
    """An element's UPF file, with what SSSP's table says of it."""

    path: Path
    cutoffs: tuple[float, float] | None  # Ry, for wavefunctions and density; None outside SSSP
    sssp_md5: str | None

    @property
    def md5(self) -> str:
        """Return the checksum of the file as it is on disk."""
        return checksum(self.path, "md5")

    @property
    def is_norm_conserving(self) -> bool:
        """Tell whether it is neither ultrasoft nor PAW. For SSSP the file need not be installed."""
        if self.sssp_md5:
            return "oncv" in self.path.name.lower()
        text = self.path.read_text(errors="replace")
        return bool(re.search(r'pseudo_type\s*=\s*"\s*(NC|SL)|^\s*(NC|SL)\s+Norm', text, re.MULTILINE))

    @property
    def valence(self) -> float:
        """Return the number of electrons that the file leaves outside the core."""
        text = self.path.read_text(errors="replace")
        found = re.search(r'z_valence\s*=\s*"\s*([\d.eE+-]+)|([\d.eE+-]+)\s+Z valence', text)
        if found is None:
            raise InputError(f"{self.path} is no UPF pseudopotential: it states no valence.")
        return float(found[1] or found[2])


@cache
def _table() -> dict[tuple[str, str], dict[str, str]]:
    with Path(__file__).with_name("sssp.csv").open(newline="") as file:
        return {(row["library"], row["element"]): row for row in csv.DictReader(file)}


def usual_valence(element: str) -> float:
    """Return the valence electrons of SSSP's file for the element, which need not be installed."""
    return float(_table().get(("efficiency", element), {"valence": "12"})["valence"])


def usual_file(element: str) -> str:
    """Return the name of the file that the default protocol takes."""
    return _table()["efficiency", element]["file"]


def find_pseudopotential(element: str, library: str) -> Pseudopotential:
    """Return the element's file. This installs nothing, so a file in the cache may still be missing."""
    config = read_section(EspressoConfig, "espresso")
    row = _table().get((library, element))
    name = config.pseudopotentials.get(element) or (row and row["file"])
    if not name:
        raise InputError(
            f"SSSP has no pseudopotential for {element}. "
            "Name a file under [espresso.pseudopotentials] in the configuration."
        )
    path = _locate(name, element, library, config)
    if row is None or path.name != row["file"]:
        return Pseudopotential(path, None, None)
    return Pseudopotential(path, (float(row["ecutwfc_Ry"]), float(row["ecutrho_Ry"])), row["md5"])


def _locate(name: str, element: str, library: str, config: EspressoConfig) -> Path:
    folders = (
        [config.pseudo_dir]
        if config.pseudo_dir
        else [os.environ.get("ESPRESSO_PSEUDO"), ase_setting("pseudo_dir")]
    )
    for folder in (Path(folder).expanduser().absolute() for folder in folders if folder):
        for path in (folder / name, folder / library / name):
            if path.is_file():
                return path
    if element in config.pseudopotentials and Path(name).is_absolute() and Path(name).is_file():
        return Path(name)
    if config.pseudo_dir or element in config.pseudopotentials:
        raise InputError(
            f"The pseudopotential {name} for {element} is not in pseudo_dir ({config.pseudo_dir}). "
            "Put it there, or name another under [espresso.pseudopotentials] in the configuration."
        )
    return sssp_prefix() / "share" / "sssp" / library / name
