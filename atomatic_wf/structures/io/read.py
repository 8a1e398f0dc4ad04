"""Read a structure file: tell its format, parse it, check the result, and say what was found."""

import re
import warnings
from pathlib import PurePath
from pkgutil import resolve_name

import numpy as np
from ase.data import atomic_masses

from atomatic_wf.errors import InputError, suggest
from atomatic_wf.structures.core.checks import close_contact, validate
from atomatic_wf.structures.core.shapes import shape_name
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.structures.io.files import load_bytes, plain_text, unpacked
from atomatic_wf.structures.io.formats import poscar, xyz
from atomatic_wf.structures.io.formats.common import Choices

__all__ = ["FORMATS", "load_bytes", "read_structure"]

# Format → its function in formats/, its name in messages, and the choices that it takes.
_READERS = {
    "cif": ("cif:read", "CIF", {"block"}),
    "poscar": ("poscar:read", "POSCAR", {"elements"}),
    "xyz": ("xyz:read", "XYZ", {"frame", "elements"}),
    "espresso-in": ("espresso_input:read", "pw.x input", set()),
    "espresso-out": ("espresso_output:read", "pw.x output", {"frame"}),
    "lammps-data": ("lammps_data:read", "LAMMPS data", {"elements"}),
    "lammps-dump": ("lammps_dump:read", "LAMMPS dump", {"frame", "elements"}),
    "traj": ("trajectory:read", "ASE trajectory", {"frame"}),
    "json": ("pymatgen_json:read", "JSON", {"frame"}),
    "vasp-xml": ("vasp_output:read_xml", "vasprun.xml", {"frame"}),
    "outcar": ("vasp_output:read_outcar", "OUTCAR", {"frame"}),
    "xdatcar": ("vasp_output:read_xdatcar", "XDATCAR", {"frame"}),
    "aims": ("aims:read_input", "FHI-aims geometry", set()),
    "aims-output": ("aims:read_log", "FHI-aims output", {"frame"}),
    "castep-cell": ("castep:read_cell", "CASTEP cell", set()),
    "castep-output": ("castep:read_log", "CASTEP output", {"frame"}),
    "castep-geom": ("castep:read_geom", "CASTEP geom", {"frame"}),
    "xsf": ("through_ase:read_xsf", "XSF", {"frame"}),
    "pdb": ("molecule_files:read_pdb", "PDB", {"frame"}),
    "mol": ("molecule_files:read_mol", "MDL mol", set()),
}
FORMATS = tuple(_READERS)
# Other names of the formats, which are also their usual extensions.
_ALIASES = {
    "mcif": "cif", "vasp": "poscar", "contcar": "poscar", "extxyz": "xyz", "pwi": "espresso-in",
    "pwo": "espresso-out", "lmp": "lammps-data", "lammps": "lammps-data", "data": "lammps-data",
    "pymatgen": "json", "dump": "lammps-dump", "lammpstrj": "lammps-dump", "lammps-dump-text": "lammps-dump",
    "vasprun": "vasp-xml", "vasp-out": "outcar", "vasp-xdatcar": "xdatcar", "cell": "castep-cell",
    "castep": "castep-output", "geom": "castep-geom", "axsf": "xsf", "proteindatabank": "pdb", "sdf": "mol",
    **{name: name for name in FORMATS},
}  # fmt: skip
# Outputs come first, as they may quote their inputs.
_SIGNATURES = {
    "json": r"\A\s*(\{\s*[\"}]|\[\s*[\[{])",
    "vasp-xml": r"^[ \t]*<modeling>",
    "outcar": r"\A\s*vasp\.\d|^[ \t]*POTCAR:  ",
    "aims-output": r"^[ \t]*(Invoking FHI-aims|Reading geometry description geometry)",
    "castep-output": r"^[ \t]*\| +CCC +AA +SSS",
    "espresso-out": r"^[ \t]*(Program PWSCF|bravais-lattice index)",
    "cif": r"^[ \t]*_(cell[_.]length_a|atom_site[_.](fract|cartn)_x)\b",
    "espresso-in": r"^[ \t]*&system\b",
    "lammps-data": r"^[ \t]*\d+[ \t]+atom[ \t]+types\b",
    "lammps-dump": r"^[ \t]*ITEM: *TIMESTEP",
    "xdatcar": r"^[ \t]*(direct|cartesian) +configuration *=",
    "castep-cell": r"^[ \t]*%block +lattice_",
    "castep-geom": r"<-- h *$",
    "aims": r"^[ \t]*(atom|atom_frac|lattice_vector)( +[-+]?\d*\.\d\S*){3}",
    "xsf": r"^[ \t]*(PRIMCOORD\b|ATOMS *\n\s*\w+( +[-+]?\d*\.\d\S*){3})",
    "pdb": r"^(ATOM  |HETATM).{24}( *-?\d*\.\d{3}){3}",
    "mol": r"^[ \d]{20,40}V[23]000",
}
_HEAD = 200_000  # characters in which a format must show itself


def read_structure(
    data: bytes,
    name: str,
    *,
    format: str | None = None,
    block: str | int | None = None,
    frame: int | None = None,
    elements: list[str] | None = None,
) -> Imported:
    """Return the structure in a file's bytes. `name` is for messages, and for a format that is unclear."""
    choices = Choices(block, frame, elements)
    file_name = PurePath(name).name
    kind = ""
    try:
        contents: str | bytes
        chosen, contents = _identify(unpacked(data), file_name, format)
        function, kind, takes = _READERS[chosen]
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            imported = resolve_name(f"atomatic_wf.structures.io.formats.{function}")(contents, choices)
        validate(imported.structure)
    except InputError as error:
        raise InputError(f"Cannot read {file_name}{f' as {kind}' if kind else ''}. {error}") from None
    except ImportError:
        raise
    except Exception as error:  # the parsers of ASE, gemmi and json fail in many ways on damaged files
        raise InputError(
            f"Cannot read {file_name} as {kind or 'a structure'}: it is damaged or of another format "
            f"({type(error).__name__}: {str(error)[:100]})."
        ) from error
    for option, value in vars(choices).items():
        if value is not None and option not in takes:
            imported.warnings.append(f"`{option}` was ignored: it does not apply to {kind}.")
    _check_plausibility(imported)
    imported.notes.insert(0, f"Read {file_name} as {kind}: {_summary(imported)}.")
    return imported


def _identify(data: bytes, file_name: str, format: str | None) -> tuple[str, str | bytes]:
    """Return the format, and the contents as its reader takes them. Contents count for more than the name."""
    if format is not None and format.lower().replace("_", "-") not in _ALIASES:
        raise InputError(f"There is no `format` '{format[:40]}'. {suggest(format[:40], FORMATS)}")
    chosen = _ALIASES[format.lower().replace("_", "-")] if format else None
    if chosen == "traj" or (not chosen and data.startswith((b"- of Ulm", b"AFFormat", b"PickleTrajectory"))):
        return "traj", data
    text = plain_text(data)
    chosen = chosen or _format_of_contents(text[:_HEAD]) or _format_of_name(file_name)
    if chosen is None:
        raise InputError(
            f"Its format is not one of those read: {', '.join(FORMATS)}. Name it with `format` if it is, or "
            "convert it with `ase convert`."
        )
    return chosen, data if chosen == "traj" else text


def _format_of_contents(head: str) -> str | None:
    for name, signature in _SIGNATURES.items():
        if re.search(signature, head, re.IGNORECASE | re.MULTILINE):
            return name
    start = head[:20_000]
    if poscar.looks_like(start):
        return "poscar"
    return "xyz" if xyz.looks_like(start) else None


def _format_of_name(file_name: str) -> str | None:
    first, *others = re.split(r"[._-]", file_name.lower().removesuffix(".gz"))
    return next((_ALIASES[part] for part in (*others[-1:], first) if part in _ALIASES), None)


def _check_plausibility(imported: Imported) -> None:
    structure = imported.structure
    contact = close_contact(structure)
    if contact:
        imported.warnings.append(contact)
    if structure.masses is None:
        return
    ratios = structure.masses / atomic_masses[structure.numbers]
    odd = int(np.abs(np.log(ratios)).argmax())
    mass, symbol = structure.masses[odd], structure.symbols[odd]
    whose = " (hydrogen's)" if abs(mass - atomic_masses[1]) < 0.01 else ""
    finding = f"The file's masses are not the standard ones: {symbol} has {mass:.4g} u{whose}."
    if ratios.min() < 0.4:  # no isotope is that light, and phonons would be far off
        imported.structure = structure.replace(masses=None)
        imported.warnings.append(f"{finding} Standard masses are used instead.")
    elif abs(ratios[odd] - 1) > 0.01:
        imported.warnings.append(f"{finding} They were kept, and matter for phonons.")


def _summary(imported: Imported) -> str:
    structure = imported.structure
    facts = [structure.composition]
    if structure.pbc.all():
        group = space_group(structure)
        if group:
            facts.append(f"space group {group.symbol} ({group.number})")
        facts.append(f"{structure.volume:.3f} Å³")
    shape = shape_name(structure)
    if shape:
        facts.append(f"{shape} in vacuum")
    if structure.fixed is not None:
        how = "fixed wholly or in part" if structure.has_partly_fixed_atoms else "fixed"
        facts.append(f"{structure.fixed.any(axis=1).sum()} of {len(structure)} atoms {how}")
    if structure.magmoms is not None and structure.magmoms.any():
        facts.append(f"moments on {np.count_nonzero(structure.magmoms)} of {len(structure)} atoms")
    return ", ".join(facts)
