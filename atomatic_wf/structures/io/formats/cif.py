"""CIF and magnetic CIF: choose the block, expand its sites, and hold the result against the file's claims."""

import re
from collections import Counter

import numpy as np
from ase.cell import Cell
from ase.data import atomic_masses, covalent_radii

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.ase_atoms import DISORDER_ADVICE, collinear_moments
from atomatic_wf.structures.core.checks import validate
from atomatic_wf.structures.core.neighbours import nearest_pairs
from atomatic_wf.structures.core.same_crystal import is_same_crystal
from atomatic_wf.structures.core.value import Imported, Structure, check_atom_count
from atomatic_wf.structures.io.formats import cif_symmetry
from atomatic_wf.structures.io.formats.cif_sites import (
    DEUTERIUM,
    Site,
    has_moments,
    has_sites,
    read_sites,
    stated_formula,
)
from atomatic_wf.structures.io.formats.cif_symmetry import Symmetry
from atomatic_wf.structures.io.formats.cif_syntax import ANGLE_TAGS, LENGTH_TAGS, Block, parse
from atomatic_wf.structures.io.formats.common import Choices, shown, to_numbers

_DEUTERIUM_MASS = 2.0141
_MOST_COMPARED = 10  # blocks


def read(text: str, choices: Choices) -> Imported:
    """Read the chosen block. No choice is needed if all blocks hold the same crystal."""
    blocks = [block for block in parse(text) if has_sites(block)]
    if choices.block is None and 1 < len(blocks) <= _MOST_COMPARED:
        same = _if_all_the_same(blocks)
        if same:
            return same
    return _read_block(*_choose_block(blocks, choices.block))


def _if_all_the_same(blocks: list[Block]) -> Imported | None:
    try:
        first, *others = (_read_block(block, []) for block in blocks)
    except InputError:
        return None
    if not all(is_same_crystal(first.structure, other.structure) for other in others):
        return None
    first.notes.insert(0, f"Its {len(blocks)} blocks hold the same crystal, and the first was read.")
    return first


def _read_block(block: Block, notes: list[str]) -> Imported:
    if any("_ssg_" in tag or tag.startswith("_atom_site_fourier") for tag in block.columns):
        raise InputError("It is a modulated (superspace or incommensurate magnetic) CIF, which has no cell.")
    warnings: list[str] = []
    if not block.column(*LENGTH_TAGS) and not block.column("_atom_site_fract_x"):
        sites = read_sites(block, np.eye(3), warnings)
        molecule = _expand(block, sites, cif_symmetry.identity(), np.eye(3), warnings)
        notes.append("The file has no cell, so it is not periodic.")
        return Imported(molecule.replace(cell=np.zeros((3, 3)), pbc=[False] * 3), notes, warnings)
    cell = _cell(block, warnings)
    sites = read_sites(block, cell, warnings)
    check_atom_count(len(sites))
    listed = cif_symmetry.listed_symmetry(block)
    if listed:
        structure = _by_listed_symmetry(block, sites, listed, cell, warnings)
    else:
        structure = _by_named_symmetry(block, sites, cell, notes, warnings)
    if len(structure) > len(sites):
        notes.append(f"Symmetry made {len(structure)} atoms of the {len(sites)} listed.")
    if structure.magmoms is not None:
        notes.append("The magnetic CIF's moments are collinear; their sizes and signs were kept.")
    mismatch = _contents_mismatch(block, structure)
    if mismatch:
        warnings.append(mismatch)
    return Imported(structure, notes, warnings)


def _choose_block(blocks: list[Block], choice: str | int | None) -> tuple[Block, list[str]]:
    if not blocks:
        raise InputError("It lists no atoms: no block has _atom_site_fract_x. Is it cut off?")
    names = ", ".join(block.name[:40] for block in blocks[:20]) + (", …" if len(blocks) > 20 else "")
    if choice is None and len(blocks) > 1:
        raise InputError(
            f"It holds {len(blocks)} structures, in the blocks {names}. Choose one with `block`, as in "
            f"--set structure.block={blocks[0].name[:40]}."
        )
    wanted = str(choice or 0).strip().lower()
    named = [block for block in blocks if wanted in (block.name.lower(), f"data_{block.name.lower()}")]
    if len(named) > 1:
        raise InputError(f"Several blocks are named {shown(choice)}. Give `block` as a number, from 0.")
    if not named and not (
        re.fullmatch(r"-?[0-9]{1,9}", wanted) and -len(blocks) <= int(wanted) < len(blocks)
    ):
        raise InputError(f"It has no `block` {shown(choice)}. Choose from {names}, or by number from 0.")
    block = named[0] if named else blocks[int(wanted)]
    return block, [f"Block {shown(block.name)} of {len(blocks)} was read."] if len(blocks) > 1 else []


def _cell(block: Block, warnings: list[str]) -> np.ndarray:
    lengths = [block.number(tag) or 0 for tag in LENGTH_TAGS]
    if min(lengths) <= 0:
        raise InputError(f"Its {LENGTH_TAGS[lengths.index(min(lengths))]} is missing or not positive.")
    given = [block.number(tag) for tag in ANGLE_TAGS]
    angles = np.array([90.0 if angle is None else angle for angle in given])
    if None in given:
        warnings.append("The file leaves out cell angles, which were taken to be 90°.")
    if angles.min() <= 0 or angles.sum() > 359.99 or 2 * angles.max() > angles.sum() - 0.01:
        raise InputError(f"The cell is degenerate: no cell has the angles {', '.join(map(str, angles))}.")
    cell = Cell.fromcellpar([*lengths, *angles])
    stated = block.number("_cell_volume") if re.match(r"\d", block.text("_cell_volume")) else None
    if stated and abs(cell.volume / stated - 1) > 0.01:
        warnings.append(f"The file states a volume of {stated:g} Å³, but its cell has {cell.volume:.2f} Å³.")
    return cell.array


def _by_listed_symmetry(
    block: Block, sites: list[Site], listed: Symmetry, cell: np.ndarray, warnings: list[str]
) -> Structure:
    if not listed.fits(cell):
        raise InputError("Its symmetry operations do not fit its cell's lengths and angles.")
    structure = _expand(block, sites, listed, cell, warnings)
    if listed.is_magnetic or _matches_cell_contents(block, structure):
        return structure
    named = cif_symmetry.named_symmetries(block, cell)
    if named and len(named[0]) > len(listed):
        # Some programs name the full group above a complete list of atoms. Otherwise atoms are missing.
        fuller = _valid_expansions(block, sites, named, cell)[0]
        if fuller and all(len(other) > len(structure) for _, other, _ in fuller):
            raise InputError(
                f"It names space group {named[0].name}, which has {len(named[0])} operations, but lists "
                f"{len(listed)}, which give fewer atoms. Delete the list or the name, whichever is wrong."
            )
    return structure


def _by_named_symmetry(
    block: Block, sites: list[Site], cell: np.ndarray, notes: list[str], warnings: list[str]
) -> Structure:
    if any(tag.startswith("_space_group_magn") for tag in block.columns):
        raise InputError("It is a magnetic CIF that does not list its magnetic symmetry operations.")
    candidates = cif_symmetry.named_symmetries(block, cell)
    if not candidates:
        name = cif_symmetry.group_name(block) or block.text("_space_group_name_hall")
        if name:
            raise InputError(
                f"Its space group {shown(name)} is unknown or does not fit its cell, and it lists no "
                "symmetry operations."
            )
        warnings.append("The file gives no symmetry, so its sites were taken to be the whole cell (P1).")
        return _expand(block, sites, cif_symmetry.identity(), cell, warnings)
    options, refusal = _valid_expansions(block, sites, candidates, cell)
    if refusal and not options:
        raise refusal
    for agrees in (_matches_cell_contents, lambda block, structure: not _contents_mismatch(block, structure)):
        options = [option for option in options if agrees(block, option[1])] or options
    options = [option for option in options if not option[2]] or options
    symmetry, structure, remarks = max(options, key=lambda option: _shortest_bond(option[1]))
    notes.append(f"The file lists no symmetry operations, so those of {symmetry.name} were used.")
    if len(options) > 1:
        warnings.append(
            f"The space group has two origins, and the file does not say which it uses. {symmetry.name} was "
            "taken, as it keeps the atoms further apart. End the group's name with :1 or :2 to choose."
        )
    warnings += remarks
    return structure


def _valid_expansions(
    block: Block, sites: list[Site], candidates: list[Symmetry], cell: np.ndarray
) -> tuple[list[tuple[Symmetry, Structure, list[str]]], InputError | None]:
    """Return each setting that gives a possible crystal, with its warnings; and the first refusal."""
    options, refusal = [], None
    for symmetry in candidates:
        warnings: list[str] = []
        try:
            structure = _expand(block, sites, symmetry, cell, warnings)
            validate(structure)
        except InputError as error:
            refusal = refusal or error
        else:
            options.append((symmetry, structure, warnings))
    return options, refusal


def _expand(
    block: Block, sites: list[Site], symmetry: Symmetry, cell: np.ndarray, warnings: list[str]
) -> Structure:
    if has_moments(block) and len(symmetry) > 1 and not symmetry.is_magnetic:
        raise InputError("It is a magnetic CIF that gives moments but no magnetic symmetry operations.")
    lengths = np.linalg.norm(cell, axis=1)
    owners: dict[int, Site] = {}
    symbols: list[str] = []
    points, moments, repeated, miscounted = [], [], [], []
    for site in sites:
        images, operations = site.coordinates[None], np.zeros(1, dtype=int)
        if len(symmetry) > 1:
            images, operations = symmetry.orbit(site.coordinates, cell)
        keys = cif_symmetry.point_keys(images).tolist()
        other = owners.get(keys[0])
        if other and other.symbol != site.symbol:
            raise InputError(
                f"It is disordered: {shown(other.label)} and {shown(site.label)} overlap on one mixed site. "
                + DISORDER_ADVICE
            )
        if other and len(symmetry) > 1:
            repeated.append(site.label)
            continue
        owners.update(dict.fromkeys(keys, site))
        symbols += [site.symbol] * len(images)
        check_atom_count(len(symbols))
        points.append(images)
        # Under the same tag, SHELXL gives the order of the site's symmetry.
        if site.multiplicity not in (None, 1, len(images), len(symmetry) / len(images)) and len(symmetry) > 1:
            miscounted.append(site.label)
        # A moment is an axial vector, and changes sign with time.
        rotations = symmetry.rotations[operations]
        signs = np.rint(np.linalg.det(rotations)) * symmetry.time_reversals[operations]
        moments.append(signs[:, None] * (rotations @ (site.moment / lengths)) * lengths)
    if repeated:
        warnings.append(f"Sites that repeat others by symmetry were left out: {shown(' '.join(repeated))}.")
    if miscounted:
        warnings.append(f"Symmetry does not give the stated multiplicity for {shown(' '.join(miscounted))}.")
    check_atom_count(len(symbols))
    numbers = to_numbers(["H" if symbol == DEUTERIUM else symbol for symbol in symbols])
    is_deuterium = np.array(symbols) == DEUTERIUM
    masses = np.where(is_deuterium, _DEUTERIUM_MASS, atomic_masses[numbers])
    return Structure(
        numbers,
        np.vstack(points) @ cell,
        cell,
        magmoms=_signed_moments(np.vstack(moments), cell) if has_moments(block) else None,
        masses=masses if is_deuterium.any() else None,
    )


def _signed_moments(components: np.ndarray, cell: np.ndarray) -> np.ndarray:
    try:
        signs = np.sign(collinear_moments(components))
    except InputError as error:
        raise InputError(f"It is a magnetic CIF. {error}") from None
    sizes = np.linalg.norm(components @ (cell / np.linalg.norm(cell, axis=1, keepdims=True)), axis=1)
    return np.round(signs * sizes, 12) + 0.0


def _shortest_bond(structure: Structure) -> float:
    """Return the shortest distance, in units of the sum of the two atoms' covalent radii."""
    pairs = nearest_pairs(structure, 4.0, per_atom=6)
    radii = covalent_radii[structure.numbers]
    return float((pairs.distance / (radii[pairs.first] + radii[pairs.second])).min(initial=10))


def _matches_cell_contents(block: Block, structure: Structure) -> bool:
    """Tell whether the file gives its formula and the units per cell, and the structure bears both out."""
    has_both = stated_formula(block) and block.text("_cell_formula_units_z").isdecimal()
    return bool(has_both) and not _contents_mismatch(block, structure)


def _contents_mismatch(block: Block, structure: Structure) -> str | None:
    stated, found = stated_formula(block), Counter(structure.symbols)
    if not stated:
        return None
    units = block.text("_cell_formula_units_z")
    factor = len(structure) / sum(stated.values())
    in_ratio = all(abs(found[s] - factor * stated.get(s, 0)) <= 0.02 * found[s] for s in {*stated, *found})
    # Many writers give the whole cell's formula, whatever their Z.
    if in_ratio and (
        not units.isdecimal() or min(abs(factor / max(int(units), 1) - 1), abs(factor - 1)) < 0.02
    ):
        return None
    claim = shown(block.text("_chemical_formula_sum")) + (
        f" with Z = {units[:9]}" if units.isdecimal() else ""
    )
    cause = "Hydrogen positions are missing." if "H" in stated and not found["H"] else "Check the file."
    return f"The file's formula is {claim}, but its sites give {structure.composition}. {cause}"
