"""Where LAMMPS and its potentials are: the user's own, else copies in the user's cache."""

import hashlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from atomatic_wf.calculators import conda
from atomatic_wf.config import cache_folder, read_section
from atomatic_wf.errors import AtomaticError, InputError
from atomatic_wf.writing import replace_file

CORES = "{cores}"
_VERSION = "2025.07.22"
# conda-forge's build comes without the potentials, so they are taken from Debian's package.
_POTENTIALS = "pool/main/l/lammps/lammps-data_20220106.git7586adbb6a+ds1-2_all.deb"
_POTENTIALS_SHA256 = "a85fe3d7cd7481fce3e64ab7c4251608efa6166c13520dcbb35b8003a6f8ac28"
_MIRRORS = ("https://deb.debian.org/debian", "https://archive.debian.org/debian")


class LammpsConfig(BaseModel):
    """The `[lammps]` table."""

    model_config = ConfigDict(extra="forbid")

    command: str | None = None
    potentials: Path | None = None


def own_command() -> list[str] | None:
    """Return the user's command for LAMMPS, configured or on the PATH. It may hold {cores}."""
    given = read_section(LammpsConfig, "lammps").command
    if given is None:
        return next(([found] for found in map(shutil.which, ("lmp", "lmp_serial")) if found), None)
    try:
        return shlex.split(given) or None
    except ValueError as error:
        raise InputError(f"The LAMMPS command {given!r} cannot be read: {error}.") from None


def is_installed() -> bool:
    """Tell whether there is a LAMMPS to run, the user's own or the cache's."""
    return bool(own_command()) or conda.is_installed(_prefix())


def command(cores: int = 1) -> list[str]:
    """Return the command that starts LAMMPS on that many cores, and install it on first need."""
    own = own_command()
    if own:
        return [word.replace(CORES, str(cores)) for word in own]
    conda.install_packages([f"lammps =={_VERSION} cpu*nompi*"], _prefix())
    return [str(_prefix() / "bin" / "lmp")]


def environment() -> dict[str, str]:
    """Return the environment for a run, with one thread for each rank."""
    return os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def version() -> str:
    """Return the name and date that LAMMPS gives itself. It is started once to ask."""
    return _version(tuple(command()))


@cache
def _version(words: tuple[str, ...]) -> str:
    try:
        argv = [*words, "-log", "none"]
        ran = subprocess.run(argv, input="", capture_output=True, text=True, env=environment(), timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"LAMMPS cannot be started: {error}. Check command under [lammps].") from None
    found = re.search(r"LAMMPS \((.+)\)", ran.stdout)
    if not found:
        raise InputError(f"{words[-1]} does not answer as LAMMPS: {ran.stderr[-300:]} Check [lammps].")
    return f"LAMMPS {found[1]}"


def included_potential(name: str) -> Path | None:
    """Return the path of a file that comes with LAMMPS. Letter case does not matter."""
    for folder in _own_folders():
        found = _named(folder, name)
        if found:
            return found
    return _named(install_potentials(), name)


def present_potentials() -> list[Path]:
    """Return those of the files that come with LAMMPS that are on this machine already."""
    paths: list[Path] = []
    for folder in (*_own_folders(), _fetched_potentials()):
        paths += folder.glob("*")
    return paths


def install_potentials() -> Path:
    """Fetch the files that come with LAMMPS into the cache, once, and return their folder."""
    folder = _fetched_potentials()
    if not (folder / ".complete").exists():
        package = _download()
        # The last member of its ar archive is an xz stream.
        start = package.rindex(b"data.tar.xz") + 60
        with tarfile.open(fileobj=io.BytesIO(package[start:]), mode="r:xz") as archive:
            for member in archive:
                path = Path(member.name)
                file = archive.extractfile(member) if path.parent.name == "potentials" else None
                if file:
                    replace_file(folder / path.name, file.read())
        (folder / ".complete").touch()
    return folder


def _download() -> bytes:
    import httpx

    print("Fetching the potentials that come with LAMMPS from Debian (10 MB, once)", file=sys.stderr)
    problem = ""
    for mirror in _MIRRORS:
        try:
            content = httpx.get(f"{mirror}/{_POTENTIALS}", timeout=60, follow_redirects=True).content
        except (httpx.HTTPError, ValueError) as error:  # the second is for a proxy of unknown kind
            problem = f": {error}"
            continue
        if hashlib.sha256(content).hexdigest() == _POTENTIALS_SHA256:
            return content
    raise AtomaticError(
        f"The potentials that come with LAMMPS could not be fetched{problem}. Give the potential's path, or "
        "their folder as potentials under [lammps] in the configuration file."
    )


def _own_folders() -> list[Path]:
    given = [read_section(LammpsConfig, "lammps").potentials, os.environ.get("LAMMPS_POTENTIALS")]
    beside = [Path(word).parents[1] for word in (own_command() or [])[-1:] if len(Path(word).parents) > 1]
    shared = [prefix / "share" / "lammps" / "potentials" for prefix in (*beside, Path("/usr"))]
    return [Path(folder).expanduser() for folder in given if folder] + shared


def _named(folder: Path, name: str) -> Path | None:
    return next((path for path in folder.glob("*") if path.name.lower() == name.lower()), None)


def _fetched_potentials() -> Path:
    return cache_folder() / "lammps-potentials"


def _prefix() -> Path:
    return cache_folder() / f"lammps-{_VERSION}"
