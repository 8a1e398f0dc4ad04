"""The one way a record reaches the disk: whole, once, and with a checksum.

A sealed file is an HDF5 file whose 512-byte user block names its kind, its format and a SHA-256 of the rest.
HDF5 tools skip that block, and damaged bytes are caught before they reach the HDF5 library.
"""

import errno
import hashlib
import os
import re
from pathlib import Path

from atomatic_wf.errors import StoreError
from atomatic_wf.store.sharing import make_shared_folder, share

FORMAT_VERSION = 1
_SEAL_BYTES = 512
_SEAL = re.compile(rb"atomatic (\w+) record\nformat (\d+)\nsha256 ([0-9a-f]{64})\n\0*")


class NewerFormatError(StoreError):
    """The file is sound, but a later release wrote it, so it must not be treated as damaged."""


class DamagedRecordError(StoreError):
    """The file's bytes are not those that were written."""


def seal(kind: str, image: bytes) -> bytes:
    """Return an HDF5 image behind a block that names its kind, its format and its checksum."""
    text = f"atomatic {kind} record\nformat {FORMAT_VERSION}\nsha256 {hashlib.sha256(image).hexdigest()}\n"
    return text.encode().ljust(_SEAL_BYTES, b"\0") + image


def unseal(kind: str, content: bytes, source: object) -> bytes:
    """Return the HDF5 image within a sealed file. `source` names the file in errors."""
    match = _SEAL.fullmatch(content[:_SEAL_BYTES])
    if not match or match[1].decode() != kind:
        raise DamagedRecordError(f"{source} is damaged: it does not begin like an atomatic {kind} file.")
    if int(match[2]) > FORMAT_VERSION:
        raise NewerFormatError(f"{source} has format {int(match[2])}. Update atomatic to read it.")
    image = content[_SEAL_BYTES:]
    if hashlib.sha256(image).hexdigest() != match[3].decode():
        raise DamagedRecordError(f"{source} is damaged: its checksum does not match.")
    return image


def write_once(path: Path, content: bytes, staging: Path) -> bool:
    """Make `path` appear whole and durably. False if it exists already, and then it is left as it is."""
    temporary = staging / f"{os.urandom(8).hex()}.part"
    try:
        try:
            with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            share(temporary)
            written = _publish(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)
        sync_folder(path.parent)
    except OSError as error:
        raise StoreError(f"{path} could not be written: {error.strerror}.") from error
    return written


def _publish(temporary: Path, path: Path) -> bool:
    try:
        os.link(temporary, path)  # unlike a rename, this never replaces a finished record
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EXDEV):
            raise
        if path.exists():  # some file systems have no hard links
            return False
        temporary.rename(path)
    return True


def sync_folder(folder: Path) -> None:
    """Make the folder's list of names survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Create a folder and its parents so that they survive a power cut."""
    if not folder.is_dir():
        make_folder(folder.parent)
        make_shared_folder(folder)
        sync_folder(folder.parent)
