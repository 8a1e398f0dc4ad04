"""Formats that `ase.io` parses. Each reader first refuses what ASE would misread in silence."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.structures.io.formats.common import Choices, choose_frame, content_lines


def frames_in(text: str, ase_format: str, **options: Any) -> list[Atoms]:
    """Return the frames that ASE reads from this text, without any that are empty."""
    from ase.io import read

    # Alone in its folder, since some of ASE's readers look for files beside it.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "structure")
        path.write_text(text, encoding="ascii", errors="replace")
        return [atoms for atoms in read(path, ":", ase_format, parallel=False, **options) if len(atoms)]


def chosen_frame(frames: list[Atoms], choices: Choices) -> Imported:
    """Return the chosen frame as a structure, with its calculated moments if it has some."""
    index, notes = choose_frame(len(frames), choices.frame)
    atoms, warnings = frames[index], list[str]()
    atoms.arrays.pop("momenta", None)
    moments = getattr(atoms.calc, "results", {}).get("magmoms")
    if moments is not None:
        atoms.arrays["initial_magmoms"] = np.round(moments, 1) + 0.0  # noise would hide symmetry
        notes.append("The moments are the last calculated ones in the file, rounded to 0.1 μB.")
    elif not np.any(atoms.arrays.get("initial_magmoms", 0)):
        atoms.arrays.pop("initial_magmoms", None)  # ASE's filler, and no request for no magnetism
    if not np.any(atoms.arrays.get("initial_charges", 0)):
        atoms.arrays.pop("initial_charges", None)
    return Imported(from_atoms(atoms, warnings.append), notes, warnings)


def read_output(text: str, ase_format: str, choices: Choices, ending: str, magnetic: str) -> Imported:
    """Read a program's log. `ending` and `magnetic` are patterns that show a finished and a magnetic run."""
    imported = chosen_frame(frames_in(text, ase_format), choices)
    if not re.search(ending, text[-20_000:]):
        imported.warnings.append("The run did not finish, so this may not be its final structure.")
    if imported.structure.magmoms is None and re.search(magnetic, text):
        imported.warnings.append("The run was magnetic, but gives no moment for each site, so none was kept.")
    return imported


def tidy(text: str, comment_marks: str = "") -> list[str]:
    """Return the lines that hold something, without their comments and outer blanks."""
    return [line.text for line in content_lines(text, comment_marks)]


def read_xsf(text: str, choices: Choices) -> Imported:
    """Read one frame of an XSF file, and leave its data grids out."""
    lines = [line.upper() for line in tidy(text, "#")]
    lines = lines[: next((n for n, line in enumerate(lines) if line.startswith("BEGIN_")), None)]
    # Atoms are rows that start with a symbol, and keywords stand alone or before one number.
    lines = [line.capitalize() if len(line.split()) > 3 else line for line in lines]
    frames = frames_in("\n".join(lines) + "\n", "xsf")
    counts = {int(count) for count in re.findall(r"PRIMCOORD.*\n(\d+)", "\n".join(lines))}
    if counts and counts != {len(atoms) for atoms in frames}:
        raise InputError("It lists fewer atoms than its PRIMCOORD announces. Is it cut off?")
    return chosen_frame(frames, choices)


def read_ase_json(text: str, choices: Choices) -> Imported:
    """Read ASE's JSON, which is one `Atoms` or a database of several."""
    from ase.io.jsonio import decode

    bare = decode(text) if '"__ase_objtype__"' in text else None
    frames = [bare] if isinstance(bare, Atoms) else frames_in(text, "json")
    if len(frames) > 1 and choices.frame is None:
        raise InputError(f"It holds {len(frames)} structures. Choose one with `frame`, counting from 0.")
    return chosen_frame(frames, choices)
