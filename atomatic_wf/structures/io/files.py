"""From a path to bytes to clean text, within the limit on size."""

import gzip
import os
import stat
import zlib
from io import BytesIO

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_STRUCTURE_FILE_BYTES
from atomatic_wf.paths import with_home
from atomatic_wf.text import decode

_TOO_LARGE = f"larger than {MAX_STRUCTURE_FILE_BYTES // 2**20} MiB, the limit for a structure file"
_OTHER_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh91AY": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
# What word processors, web pages and DOS leave behind.
_PASTED = {
    "\r\r\n": "\n", "\r\n": "\n", "\r": "\n", "\f": "\n", "\u2028": "\n", "\ufeff": "", "ï»¿": "",
    "\u200b": "", "\x1a": "", "\xa0": " ", "\u2009": " ", "\u202f": " ", "−": "-", "–": "-",
    "‘": "'", "’": "'", "“": '"', "”": '"', "\t": " ",
    "\0": "\ufffd",  # harmless in a title, and it spoils a number
}  # fmt: skip


def load_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return a file's bytes as they are on disk, and refuse what is no ordinary file or is too large."""
    try:
        file = with_home(path)
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
            raise InputError(f"{path} is {kind}. Give an ordinary structure file.")
        if status.st_size > MAX_STRUCTURE_FILE_BYTES:
            raise InputError(f"{path} is {_TOO_LARGE}.")
        with file.open("rb") as stream:
            return stream.read(MAX_STRUCTURE_FILE_BYTES + 1)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None


def unpacked(data: bytes) -> bytes:
    """Return the contents of a file that may be gzipped, whatever its name."""
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    for magic, archive in _OTHER_ARCHIVES.items():
        if data.startswith(magic):
            raise InputError(f"It is a {archive} archive. Unpack it first; only gzip is read directly.")
    if len(data) > MAX_STRUCTURE_FILE_BYTES:
        raise InputError(f"It is {_TOO_LARGE}.")
    return data


def _gunzip(data: bytes) -> bytes:
    try:
        with gzip.open(BytesIO(data)) as stream:
            # Measure first, in small pieces, so that refusing a bomb takes no memory.
            while stream.read(2**20):
                if stream.tell() > MAX_STRUCTURE_FILE_BYTES:
                    raise InputError(f"Unpacked, it is {_TOO_LARGE}.")
            stream.seek(0)
            return stream.read()
    except (OSError, EOFError, zlib.error):
        raise InputError("It is a damaged or incomplete gzip file.") from None


def plain_text(data: bytes) -> str:
    """Return a structure file's text, with plain line ends, blanks, quotes and minus signs."""
    text = decode(data)
    for pasted, plain in _PASTED.items():
        text = text.replace(pasted, plain)
    if not text or text.isspace():
        raise InputError("It is empty.")
    return text
