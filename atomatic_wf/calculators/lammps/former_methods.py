"""What it takes to read and reuse the methods and flows that earlier releases stored for LAMMPS."""

import hashlib
import re
from contextlib import suppress

from atomatic_wf.calculators.lammps import installation
from atomatic_wf.calculators.lammps.potential_file import PotentialFile

_MOST_IN_OWN_LIBRARY = 8


def implied_order(name: str, library: PotentialFile) -> list[str]:
    """Return the MEAM entries that a stored method without an element_order stands for.

    That is the library's order if it is short, and else the name's, whether right or wrong. A method names
    its order only where it is another, so just those stored results that were right are reused.
    """
    listed = re.findall(r"^\s*'?(\w+)'?\s+'\w+'\s+[\d.]+\s+\d+", library.text, re.MULTILINE)
    if len(listed) <= _MOST_IN_OWN_LIBRARY:
        return list(dict.fromkeys(listed))
    return re.findall("[A-Z][a-z]?", name.partition(".")[0])


def included_file(checksum: str) -> bytes | None:
    """Find a file that comes with LAMMPS by its SHA-256, for a stored flow that keeps no bytes of it."""
    for path in installation.present_potentials():
        with suppress(OSError):
            content = path.read_bytes()
            if hashlib.sha256(content).hexdigest() == checksum:
                return content
    return None
