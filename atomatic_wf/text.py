"""From the bytes of a user's file to text."""

import re

from atomatic_wf.errors import InputError

# Encodings by rank, since in a file of numbers language says little about which fits best. cp437 reads any
# byte, so that a title in another script spoils nothing else.
_RANKS = {
    "ascii": 0,
    "utf_8": 0,
    "utf_16": 0,
    "utf_32": 0,
    "cp1252": 1,
    "cp437": 2,
    "utf_16_le": 3,
    "utf_16_be": 3,
}


def decode(content: bytes) -> str:
    from charset_normalizer import from_bytes

    fitting = from_bytes(content, cp_isolation=list(_RANKS), threshold=1, preemptive_behaviour=False)
    if not fitting:
        raise InputError("It is a binary file, or a damaged one. Save it as UTF-8 text.")
    return str(min(fitting, key=lambda match: (_RANKS[match.encoding], match)))


def readable(text: str) -> str:
    """Python keeps the bytes of a file's name that are no UTF-8 as surrogates. Most are Latin-1."""
    return re.sub("[\ud800-\udfff]", lambda found: chr(ord(found[0]) & 0xFF | 0x80), text)
