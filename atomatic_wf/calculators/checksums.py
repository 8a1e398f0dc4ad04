"""Checksums of the files that a result depends on: pseudopotentials, weights, potentials."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from atomatic_wf.errors import CalculationError


def checksum(path: Path, algorithm: str = "sha256") -> str:
    """Return a file's digest in hexadecimal. The file is read again only if it has changed."""
    status = path.stat()
    return _checksum(path, algorithm, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=256)
def _checksum(path: Path, algorithm: str, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def require_unchanged(what: str, planned: Any, found: Any) -> None:
    """Fail the job if something is not as planned, so that no result is stored under a false identity."""
    if planned != found:
        raise CalculationError(
            f"{what} changed after this step was planned ({planned} is now {found}). Submit it again."
        )
