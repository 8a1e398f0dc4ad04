"""pw.x output: the starting structure, and one frame for each step of a relaxation or of dynamics."""

import re
from dataclasses import dataclass, replace

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Imported, check_atom_count
from atomatic_wf.structures.io.formats.common import Choices, Line, choose_frame, content_lines, label_element
from atomatic_wf.structures.io.formats.espresso_input import BOHR_A, atoms_of_card
from atomatic_wf.structures.io.formats.espresso_species import Species

_DECIMAL = re.compile(r"-?\d+\.\d+")  # fixed-width columns may run together
_TROUBLE = {
    "convergence NOT achieved": "Its electrons did not converge.",
    "maximum number of steps has been reached": "Its relaxation stopped before it converged.",
    "convergence not achieved, stopping": "Its relaxation stopped before it converged.",
    "Maximum CPU time exceeded": "It ran out of time.",
}


@dataclass(frozen=True)
class _Frame:
    """Where a frame's parts start among the lines. Only the chosen frame is parsed."""

    count: int = 0
    alat: float = 0.0
    cell: int = 0
    positions: int = 0
    moments: int = 0


def read(text: str, choices: Choices) -> Imported:
    """Read one frame, by default the last, and warn of a run that did not end well."""
    lines = list(content_lines(text))
    frames = _frames(lines)
    if not frames:
        raise InputError("It is a pw.x output that stops before any structure. Give its input file.")
    index, notes = choose_frame(len(frames), choices.frame)
    frame = frames[index]
    check_atom_count(frame.count)
    n_whole_lines = len(lines) if text.endswith("\n") else len(lines) - 1
    if frame.positions + frame.count >= n_whole_lines:
        raise InputError("It is cut off within its last positions. Choose an earlier `frame`, such as -2.")
    cell = _cell(lines[frame.cell : frame.cell + 4], frame.alat)
    heading, *rows = lines[frame.positions : frame.positions + frame.count + 1]
    if heading.text.startswith("site n."):
        rows = [Line(row.number, " ".join(row.words[1:2] + _DECIMAL.findall(row.text))) for row in rows]
    unit = re.search("crystal|bohr|angstrom", heading.text)
    structure = atoms_of_card(rows, unit[0] if unit else "alat", cell, frame.alat, _species(text))

    last_run = text[max(text.rfind("Program PWSCF"), 0) :]
    warnings = list({warning: None for sign, warning in _TROUBLE.items() if sign in last_run})
    if "JOB DONE" not in last_run:
        warnings.append("The pw.x run did not finish, so this may not be its final structure.")
    moments = _moments(lines, frame)
    if moments:
        structure = structure.replace(magmoms=moments)
        notes.append("The moments are the last that pw.x printed for each site, rounded to 0.1 μB.")
    elif "total magnetization" in last_run:
        warnings.append("The run was magnetic, but gives no collinear moment per site, so none was kept.")
    notes.append("Its energies and forces were left out, as every result is computed afresh.")
    return Imported(structure, notes, warnings)


def _species(text: str) -> dict[str, Species]:
    """Its table names the element that each pseudopotential holds."""
    rows = re.findall(r"(?m)^ *(\S+) +\d+\.\d+ +(\d+\.\d+) +([A-Za-z]{1,2}) ?\( *1\.00\)", text)
    species = {}
    for label, mass, name in rows:
        symbol = label_element(name)
        if symbol:
            species[label.lower()] = Species(symbol, float(mass))
    return species


def _frames(lines: list[Line]) -> list[_Frame]:
    frames: list[_Frame] = []
    current = _Frame()
    in_header = True  # a vc-relax prints its last structure once more as a header, with fewer digits
    for index, line in enumerate(lines):
        text = line.text
        if text.startswith("Program PWSCF"):
            current, in_header = _Frame(), True
        elif in_header and text.startswith("number of atoms/cell"):
            current = replace(current, count=int(line.floats(1, "the number of atoms", 4)[0]))
        elif in_header and text.startswith("celldm(1)=") and (values := _DECIMAL.findall(text)):
            current = replace(current, alat=float(values[0]) * BOHR_A)
        elif text.startswith("CELL_PARAMETERS") or (in_header and text.startswith("crystal axes:")):
            current = replace(current, cell=index)
        elif text.startswith("Magnetic moment per site") and frames:
            current = replace(current, moments=index)
            frames[-1] = replace(frames[-1], moments=index)
        elif current.cell and text.startswith(
            ("ATOMIC_POSITIONS", "site n.") if in_header else "ATOMIC_POSITIONS"
        ):
            frames.append(replace(current, positions=index))
            in_header = False
    return frames


def _cell(lines: list[Line], alat: float) -> np.ndarray:
    heading, *rows = lines
    vectors = [_DECIMAL.findall(row.text) for row in rows]
    if [len(vector) for vector in vectors] != [3, 3, 3]:
        raise heading.error("the start of three lattice vectors")
    scale = alat
    if "angstrom" in heading.text:
        scale = 1.0
    elif "bohr" in heading.text:
        scale = BOHR_A
    elif stated := _DECIMAL.search(heading.text):
        scale = float(stated[0]) * BOHR_A
    return scale * np.array(vectors, dtype=float)


def _moments(lines: list[Line], frame: _Frame) -> list[float] | None:
    rows = lines[frame.moments + 1 : frame.moments + 1 + frame.count] if frame.moments else []
    found = [re.search(r"magn[=:]\s*(-?\d+\.\d+)", row.text) for row in rows]
    moments = [round(float(match[1]), 1) + 0.0 for match in found if match]  # noise would hide symmetry
    return moments if len(moments) == frame.count else None
