"""From the bytes of a user's file to text."""

import re

from atomatic_wf.errors import InputError

# Among only these, what is neither UTF-8 nor UTF-16 or UTF-32 is Windows-1252, however short the file.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode(content: bytes) -> str:
    """Return the text of a file in any usual encoding. A title in another script spoils only itself."""
    import chardet

    encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)["encoding"]
    if encoding is None:
        raise InputError("It is a binary file, or a damaged one. Save it as UTF-8 text.")
    return content.decode(encoding, errors="replace")


def readable(text: str) -> str:
    """Return the text without surrogates, as which Python keeps the Latin-1 letters of a file's name."""
    return re.sub("[\ud800-\udfff]", lambda found: chr(ord(found[0]) & 0xFF | 0x80), text)
