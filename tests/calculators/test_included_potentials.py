"""Each file that comes with LAMMPS gives the energy of a plain input, or is refused with the reason."""

import re
import subprocess

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from pytest import approx

from atomatic_wf import InputError
from atomatic_wf.calculators.goals import Goal
from atomatic_wf.calculators.lammps import installation
from atomatic_wf.calculators.lammps.calculator import Lammps
from atomatic_wf.structures.core.ase_atoms import from_atoms

pytestmark = pytest.mark.lammps

OF_THESE_KINDS = re.compile(r"eam|\.adp|tersoff|\.sw|\.gw")
STYLE_BY_ENDING = {
    ".eam": "eam",
    ".eam.alloy": "eam/alloy",
    ".eam.fs": "eam/fs",
    ".eam.he": "eam/he",
    ".adp": "adp",
    ".sw": "sw",
    ".tersoff": "tersoff",
    ".tersoff.mod": "tersoff/mod",
    ".tersoff.modc": "tersoff/mod/c",
    ".tersoff.zbl": "tersoff/zbl",
}
MEAM_ENTRIES = {  # from the examples, the headers and the library
    "AlSiMgCuFe.meam": {"Al": "AlS", "Si": "SiS", "Mg": "MgS", "Cu": "CuS", "Fe": "FeS"},
    "Cu.meam": {"Cu": "Cu"},
    "Ni.meam": {"Ni": "Ni4"},
    "SiC.meam": {"Si": "Si", "C": "C"},
    "WL.meam": {"W": "WL"},
}
REFUSED = {
    "AlO.eam.alloy": ("AlO", "a potential with charges"),
    "FeCr.cdeam": ("FeCr", "concentration-dependent"),
    "SiCGe.tersoff": ("SiC", r"several sets of parameters for Si: Si\(B\), Si\(C\), Si\(D\)"),
    "SiC.gw": ("SiC", "another pair style"),
    "SiC.gw.zbl": ("SiC", "another pair style"),
}
OTHER_KINDS = (".spline", ".poly", ".quip")


def mixture(elements):
    """A disordered cell in which every element meets the others."""
    atoms = bulk("Cu", a=3.5, cubic=True).repeat((2, 2, 1))
    atoms.symbols = np.resize(elements, len(atoms))
    atoms.rattle(0.1, seed=1)
    return atoms


def our_energy(name, atoms, **settings):
    calculator = Lammps(name="lammps", potential=name, **settings).with_files(lambda _: None)
    structure = from_atoms(atoms, pytest.fail)
    calculator.check(structure)
    assert not any(name in doubt for doubt in calculator.doubts(structure))
    return Lammps.compute(structure, calculator.method(structure, None), Goal()).energy


def plain_energy(folder, atoms, style, arguments):
    elements = list(dict.fromkeys(atoms.symbols))
    ase.io.write(folder / "data", atoms, format="lammps-data", specorder=elements, masses=True)
    script = f"units metal\nread_data data\npair_style {style}\npair_coeff * * {arguments}\nrun 0\n"
    script += 'print "ENERGY $(pe:%.12g)"\n'
    command = [*installation.command(), "-log", "none", "-nocite"]
    ran = subprocess.run(command, input=script, cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
    return float(re.search(r"^ENERGY (\S+)", ran.stdout, re.MULTILINE)[1])


def plain_input(path):
    """Return the elements, the pair style and the arguments, as a user of LAMMPS would write them."""
    library = path.with_name("library.meam")
    if path == library:
        return ["Mo"], "meam", f"{library} Mo NULL Mo"
    if path.name in MEAM_ENTRIES:
        entries = " ".join(MEAM_ENTRIES[path.name].values())
        return list(MEAM_ENTRIES[path.name]), "meam", f"{library} {entries} {path} {entries}"
    style = STYLE_BY_ENDING["".join(path.suffixes)]
    if style == "eam":
        return [path.name[:2]], style, str(path)
    if style.startswith(("eam", "adp")):
        elements = path.read_text().splitlines()[3].split()[1:]
    else:
        elements = list(dict.fromkeys(re.findall(r"^\s*([A-Z][a-z]?)\s", path.read_text(), re.MULTILINE)))
    return elements, style, f"{path} {' '.join(elements)}"


@pytest.mark.slow
def test_every_file_gives_the_energy_of_a_plain_input_or_is_refused(tmp_path):
    n_run = 0
    for path in sorted(installation.install_potentials().iterdir()):
        if not OF_THESE_KINDS.search(path.name):
            continue
        if path.name in REFUSED or path.name.endswith(OTHER_KINDS):
            formula, reason = REFUSED.get(path.name, ("Si", "Other kinds, .* are not supported"))
            with pytest.raises(InputError, match=reason):
                our_energy(path.name, mixture(re.findall("[A-Z][a-z]?", formula)))
            continue
        elements, style, arguments = plain_input(path)
        atoms = mixture(elements)
        expected = plain_energy(tmp_path, atoms, style, arguments)
        assert our_energy(path.name, atoms) == approx(expected, rel=1e-9), path.name
        n_run += 1
    assert n_run == 54


@pytest.mark.parametrize(
    ("name", "elements", "order", "style", "arguments"),
    [
        ("SiCGe.tersoff", ["Si", "Ge"], ["Si(D)"], "tersoff", "{0}/SiCGe.tersoff Si(D) Ge"),
        ("library.meam", ["Ni"], ["Ni4"], "meam", "{0}/library.meam Ni4 NULL Ni4"),
        ("AlO.eam.alloy", ["Al"], None, "eam/alloy", "{0}/AlO.eam.alloy Al"),  # a pure metal has no charges
    ],
)
def test_a_set_of_parameters_can_be_chosen(tmp_path, name, elements, order, style, arguments):
    atoms = mixture(elements)
    expected = plain_energy(tmp_path, atoms, style, arguments.format(installation.install_potentials()))
    assert our_energy(name, atoms, element_order=order) == approx(expected, rel=1e-9)
