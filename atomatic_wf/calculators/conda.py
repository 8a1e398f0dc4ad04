"""Install programs from conda-forge into a folder, with no conda on the machine."""

import asyncio
import fcntl
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from atomatic_wf.errors import AtomaticError

CHANNEL = "conda-forge"
_COMPLETE = ".atomatic-complete"


def is_installed(prefix: Path) -> bool:
    """Tell whether an installation into this folder ran to its end."""
    return (prefix / _COMPLETE).exists()


def install_packages(specs: list[str], prefix: Path) -> None:
    """Install the packages unless the folder is complete. A second installer or a kill does no harm."""
    if is_installed(prefix):
        return
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_installed(prefix):
            return
        shutil.rmtree(prefix, ignore_errors=True)
        print(f"Installing {', '.join(specs)} from conda-forge into {prefix} (once)", file=sys.stderr)
        try:
            # A thread of its own, because the caller may already be inside an event loop.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(asyncio.run, _install(specs, prefix)).result()
        except AtomaticError:
            raise
        except Exception as error:
            raise AtomaticError(
                f"Could not install {', '.join(specs)} from conda-forge: {error}. "
                "Check the network and the free disk space, and try again."
            ) from error
        (prefix / _COMPLETE).touch()


async def _install(specs: list[str], prefix: Path) -> None:
    from rattler import Subdir, VirtualPackage, install, solve
    from rattler.exceptions import SolverError

    here = Subdir.current()
    try:
        platforms = [here, Subdir("noarch")]
        records = await solve([CHANNEL], specs, platforms=platforms, virtual_packages=VirtualPackage.detect())
    except SolverError as error:
        raise AtomaticError(
            f"conda-forge has no build of {', '.join(specs)} for this machine ({here}): "
            f"{' '.join(str(error).split())[:300]} Install the program yourself, and name it in the "
            "configuration (docs/calculators.md)."
        ) from error
    await install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=True)
