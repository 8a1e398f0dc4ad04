"""PDB and MDL mol files."""

import re

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.structures.io.formats.common import Choices, label_element, shown
from atomatic_wf.structures.io.formats.through_ase import chosen_frame, frames_in, tidy

_NO_HYDROGEN = "The file has carbon but no hydrogen, which this format often leaves out. None was added."
_VALENCES = {"C": 4, "N": 3, "O": 2, "S": 2}


def read_pdb(text: str, choices: Choices) -> Imported:
    """Read one model of a PDB file, by default the last."""
    lines: list[str] = []
    cell = None
    for line in tidy(text.upper()):
        if line.startswith("CRYST1") and float(line[6:15]) > 1:  # a length of 1 stands for no cell
            if line[55:66].replace(" ", "") not in ("", "P1"):
                raise InputError(f"It lists only a part of a cell in {shown(line[55:66])}. Give the CIF.")
            cell = line
        elif line.startswith(("ATOM", "HETATM")):
            # ASE forgets the cell after each model.
            if cell and (not lines or lines[-1] == "END"):
                lines.append(cell)
            occupancy = line[54:60] if float(line[54:60].strip() or 0) else "1.00"  # many write 0 for unknown
            lines.append(f"{line[:54]}{occupancy:>6}{'':16}{_pdb_element(line):>2}")
        elif line.startswith("END"):
            lines.append("END")
        elif not re.match(r"[A-Z]{3}", line):
            raise InputError(f"Its line {shown(line)} is no PDB record.")
    imported = chosen_frame(frames_in("\n".join([*lines, "END\n"]), "proteindatabank"), choices)
    elements = set(imported.structure.elements)
    if "C" in elements and "H" not in elements and elements & {"N", "O"}:
        imported.warnings.append(_NO_HYDROGEN)
    return imported


def _pdb_element(line: str) -> str:
    """Read the element's own columns, else the name's first two: there CA is calcium, and later carbon."""
    if not re.fullmatch(r"( *-?\d*\.\d{3}){3}", line[30:54]) or len(line) < 54:
        raise InputError(f"The columns of {shown(line)} have moved, and a PDB file is read by them.")
    name = line[76:78].strip() or line[12:14].strip(" 0123456789")
    is_unclear = not line[76:78].strip() and len(name) == 2 and name[0] in "CHNOS"
    symbol = label_element(name)
    if is_unclear or not symbol:
        raise InputError(f"The element of {shown(line[:30])} is unclear. Give it in columns 77 and 78.")
    return symbol.upper()


def read_mol(text: str, choices: Choices) -> Imported:
    """Read a file with one V2000 molecule, and warn if it seems to leave hydrogen out."""
    if re.search("V3000", text, re.IGNORECASE):
        raise InputError("It is in the V3000 form. Save it as V2000, or as XYZ.")
    starts = list(re.finditer(r"(?im)^(?=[ \d]{3}[ \d]{2}\d.*V2000)", text))
    if len(starts) != 1:
        raise InputError(
            f"It holds {len(starts)} molecules with a V2000 line of counts. Give a file with one."
        )
    counts, *rows = [row for row in text[starts[0].start() :].splitlines() if row.strip()]
    n_atoms, n_bonds = int(counts[:3]), int(counts[3:6])
    if len(rows) < n_atoms + n_bonds or not re.search(r"(?im)^M +END", text):
        raise InputError("It ends before its M  END line. Is it cut off?")
    table = [" ".join([*row.split()[:3], row.split()[3].capitalize()]) for row in rows[:n_atoms]]
    (atoms,) = frames_in("\n".join(["", "", "", counts.upper(), *table, ""]), "mol")
    if n_atoms > 2 and not atoms.positions[:, 2].any() and re.search(r"(?i)\d2D", text[: starts[0].start()]):
        raise InputError("It is a 2D drawing, with no true distances. Give a 3D conformer.")

    charges = _mol_property(text, "CHG") or _charges_in_table(rows[:n_atoms])
    atoms.info = {"charge": sum(charges)} if sum(charges) else {}
    imported = chosen_frame([atoms], choices)
    orders = np.zeros(n_atoms)
    for row in rows[n_atoms : n_atoms + n_bonds]:
        orders[[int(row[:3]) - 1, int(row[3:6]) - 1]] += 1.5 if int(row[6:9]) == 4 else int(row[6:9])
    is_short = any(
        order < _VALENCES.get(symbol, 0) for symbol, order in zip(atoms.symbols, orders, strict=True)
    )
    if n_bonds and is_short and not (charges or _mol_property(text, "RAD")):
        imported.warnings.append(
            "Some atoms have open valences: the file may leave hydrogen out. None was added."
        )
    if _mol_property(text, "ISO") or _mol_property(text, "RAD"):
        imported.warnings.append("Its isotopes and radicals were left out. Give multiplicity for the spin.")
    return imported


def _mol_property(text: str, key: str) -> list[int]:
    """Return the values on lines such as `M  CHG`, which alternate with their atoms' numbers."""
    values = []
    for row in re.findall(rf"(?im)^M +{key}(.*)", text):
        values += [int(word) for word in row.split()[2::2]]
    return values


def _charges_in_table(atom_rows: list[str]) -> list[int]:
    """The sixth column codes a charge as 4 less its value. The code 0 is none, and 4 is a radical."""
    codes = [int([*row.split(), "0", "0"][5]) for row in atom_rows]
    return [4 - code for code in codes if code not in (0, 4)]
