"""ASE's trajectory files, which hold arrays and JSON. The pickled ones of ASE 3.8 are never opened."""

from io import BytesIO

from ase.io.trajectory import TrajectoryReader, TrajectoryWriter

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.structures.io.formats.common import Choices, choose_frame

_MAGIC = (b"- of Ulm", b"AFFormat")


def read(data: bytes, choices: Choices) -> Imported:
    """Read one frame, by default the last, with its calculated moments if it has no starting ones."""
    if not data.startswith(_MAGIC):
        raise InputError("It is not an ASE trajectory, or is one of the old pickled kind, which is unsafe.")
    with TrajectoryReader(BytesIO(data)) as frames:
        index, warnings = choose_frame(len(frames), choices.frame)
        atoms = frames[index]
    notes = (
        ["Its energies and forces were left out, as every result is computed afresh."] if atoms.calc else []
    )
    if atoms.calc and "magmoms" in atoms.calc.results and not atoms.has("initial_magmoms"):
        atoms.set_initial_magnetic_moments(atoms.calc.results["magmoms"])
        notes.append("The moments are the calculated ones in the file.")
    return Imported(from_atoms(atoms, warnings.append), notes, warnings)


def write(structures: list[Structure]) -> bytes:
    """Return the bytes of a trajectory with these structures as its frames."""
    buffer = BytesIO()
    writer = TrajectoryWriter(buffer, "w")
    for structure in structures:
        writer.write(structure.to_atoms())
    return buffer.getvalue()
