"""IDs of flows and jobs: a letter, then 55 bits in base 32."""

import base64
import hashlib
import os
import re

_ID_LENGTH = 12
SHORTEST_PREFIX = 6
FLOW_ID = re.compile(r"f[a-z2-7]{11}")
JOB_ID = re.compile(r"j[a-z2-7]{11}")
JOB_FILE = re.compile(r"j[a-z2-7]{11}(_[1-9]\d*)?\.h5")
ID_PREFIX = re.compile(r"[fj][a-z2-7]{5,11}")


def new_flow_id(key: str | None = None) -> str:
    """Return a random ID, or the one that belongs to `key`, so that a replayed submission is one flow."""
    return "f" + _tail(os.urandom(16) if key is None else key.encode(errors="surrogatepass"))


def job_id(flow_id: str, uuid: str) -> str:
    """Return the ID of the job with this jobflow uuid in that flow. All its replacements share it."""
    return "j" + _tail(f"{flow_id}/{uuid}".encode())


def _tail(seed: bytes) -> str:
    return base64.b32encode(hashlib.sha256(seed).digest()[:10]).decode().lower()[: _ID_LENGTH - 1]
