"""From a potential's bytes to the potential. The contents tell the format, whatever the name."""

from collections.abc import Sequence

from atomatic_wf.calculators.lammps.eam import is_eam, read_eam
from atomatic_wf.calculators.lammps.header import check_units
from atomatic_wf.calculators.lammps.meam import read_library_alone, read_meam
from atomatic_wf.calculators.lammps.meam_files import is_library, is_parameter_file
from atomatic_wf.calculators.lammps.potential import Potential
from atomatic_wf.calculators.lammps.potential_file import PotentialFile, read_file
from atomatic_wf.calculators.lammps.three_body import is_three_body, read_three_body
from atomatic_wf.errors import InputError


def needs_library(file: PotentialFile) -> bool:
    """Tell whether this is a MEAM parameter file, which is nothing without its library."""
    return is_parameter_file(file) and not is_eam(file)


def read_potential(name: str, contents: Sequence[bytes], order: Sequence[str]) -> Potential:
    """Return the potential in these bytes: its own, and after them those of a MEAM library."""
    file, *libraries = [read_file(name, content) for content in contents]
    potential: Potential
    if libraries:
        potential = read_meam(file, libraries[0], order)
        check_units(libraries[0], libraries[0].comments, potential.style)
    elif is_eam(file):
        potential = read_eam(file, order)
    elif is_library(file):
        potential = read_library_alone(file, order)
    elif is_three_body(file):
        potential = read_three_body(file, order)
    else:
        raise InputError(f"The potential {name[:80]} {_what_else(file)}")
    check_units(file, potential.header, potential.style)
    return potential


def _what_else(file: PotentialFile) -> str:
    if not file.lines:
        return "holds no parameters."
    if file.text.lstrip().lower().startswith(("<!doctype", "<html")):
        return "is a web page. Download the file itself."
    return (
        "is no EAM, ADP, MEAM, Tersoff or Stillinger–Weber file, or its header is damaged. Other kinds, such "
        "as spline MEAM, ReaxFF, SNAP and tables, are not supported."
    )
