"""From the names that a user gives to the bytes of a potential, and of the library that it may need."""

from contextlib import suppress
from pathlib import Path

from atomatic_wf.calculators.lammps import installation
from atomatic_wf.calculators.lammps.formats import needs_library
from atomatic_wf.calculators.lammps.meam_clues import comes_with_lammps
from atomatic_wf.calculators.lammps.meam_files import library_names, read_parameters
from atomatic_wf.calculators.lammps.potential_file import PotentialFile, read_file
from atomatic_wf.calculators.parts import FindFile
from atomatic_wf.errors import InputError, suggest


def find_files(potential: str, library: str | None, read: FindFile) -> list[bytes]:
    """Return the potential's bytes, and for a MEAM parameter file its library's after them."""
    own = read(potential)
    content = _included(potential) if own is None else own
    file = read_file(Path(potential).name, content)
    if not needs_library(file):
        if library:
            raise InputError(f"library goes only with a MEAM parameter file, and {file.name} is none.")
        return [content]
    if library:
        return [content, read(library) or _included(library)]
    if own is None:
        return [content, _included("library.meam")]
    return [content, _library_beside(potential, file, read)]


def _library_beside(potential: str, file: PotentialFile, read: FindFile) -> bytes:
    """LAMMPS's own library has most elements, but fits only its own parameter files."""
    for name in library_names(potential):
        with suppress(InputError):  # an agent may not read it, and must then be given its name
            content = read(name)
            if content is not None and name != potential:
                return content
    if comes_with_lammps(read_parameters(file)):
        return _included("library.meam")
    raise InputError(
        f"{file.name} is a MEAM parameter file, and no library was found beside it. Name the one that came "
        "with it, as in calculator.library=library.meam."
    )


def _included(name: str) -> bytes:
    if "/" in name:
        raise InputError(f"The potential {name[:200]} does not exist.")
    path = installation.included_potential(name)
    if path:
        return path.read_bytes()
    hint = suggest(name, sorted(path.name for path in installation.install_potentials().glob("[!.]*")))
    raise InputError(f"The potential {name[:80]} is neither a file here nor one of LAMMPS's. {hint}")
