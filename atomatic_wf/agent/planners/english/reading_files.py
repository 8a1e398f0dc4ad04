"""Finds the names of files and the IDs of jobs, before any of their parts can be taken for a word."""

import re
from collections.abc import Callable
from pathlib import Path

from atomatic_wf.agent.planners.english import vocabulary as words
from atomatic_wf.agent.planners.english.scanner import Scanner
from atomatic_wf.calculators.lammps.meam_files import library_names
from atomatic_wf.paths import with_home
from atomatic_wf.structures.io.databases import is_entry

_STRUCTURE_FILE = re.compile(
    r"[^.].*\.(?:m?cif|(?:ext)?xyz|vasp|poscar|traj|json|in|out|pw[io]|data|lmp|gz)"
    r"|[^.].*\.(?:xml|dump|lammpstrj|cell|castep|geom|a?xsf|pdb|mol|sdf)|(?:.*/)?(?:POS|CONT|OUT|XDAT)CAR.*",
    re.IGNORECASE,
)
_PRODUCT_FILE = re.compile(r".+\.(?:png|pdf|svg|jpe?g|csv|html|cube)", re.IGNORECASE)
_QUOTED = r"""(?<!\w)(["'`])(?P<name>[^"'`]+)\1"""
_UNQUOTED = r"""(?P<name>[^\s\0"'`,;()]*[^\s\0"'`,;().?!:])"""
_WRITES_TO = re.compile(r"\b(?:save|export|write|store|put)\b.*\b(?:to|as|in|into) $", re.IGNORECASE)


def take_potentials(scanner: Scanner) -> None:
    """Take the files of potentials, known by their endings, by the words beside them, or by name."""
    found = {match[0]: match.span() for match in scanner.phrases(words.POTENTIAL_FILE)}
    found = found or _called_potentials(scanner)
    for name, span in found.items():
        others = found.keys() - {name}
        # A MEAM library that lies beside its parameter file is found without being named.
        is_library = any(Path(name) in map(Path, library_names(other)) for other in others)
        if not is_library:
            scanner.take(span, "potential", name)
        scanner.take(span, "calculator", "lammps")
    for pattern, name in words.NAMED_POTENTIALS.items():
        for match in scanner.phrases(pattern):
            if not found:  # beside a file, the words only describe it
                scanner.take(match.span(), "potential", name)
            scanner.take(match.span(), "calculator", "lammps")


def _called_potentials(scanner: Scanner) -> dict[str, tuple[int, int]]:
    found = {}
    for pattern in words.CALLED_A_POTENTIAL:
        for match in scanner.phrases(pattern):
            if not _STRUCTURE_FILE.fullmatch(match["name"]) and not _PRODUCT_FILE.fullmatch(match["name"]):
                found[match["name"]] = match.span()
    return found


def take_files(scanner: Scanner, folder: Path) -> None:
    """Take the files to read and those to write. A name in quotes may hold spaces."""
    for pattern in (_QUOTED, _UNQUOTED):
        for match in re.finditer(pattern, scanner.rest):
            name = match["name"]
            if _is_to_write(name, scanner.text[: match.start()]):
                scanner.take(match.span(), "output", name)
            elif _is_to_read(name, folder):
                scanner.take(match.span(), "file", name)
    # In "the POSCAR file cell.vasp" the first is a format.
    if len(scanner.values("file")) > 1 and not _is_file(folder, "POSCAR"):
        scanner.mentions = [mention for mention in scanner.mentions if mention.value != "POSCAR"]


def take_bare_files(scanner: Scanner, folder: Path) -> None:
    """Take any word that is left, and is the name of a file in the folder."""
    for word in scanner.words():
        if word[0].lower() not in words.FILLER and _is_file(folder, word[0]):
            scanner.take(word.span(), "file", word[0])


def take_ids(scanner: Scanner, is_stored: Callable[[str], bool]) -> None:
    """Take the IDs of jobs and flows: those that exist, and those that can be nothing else."""
    for match in re.finditer(r"(?<!\w)[jf][a-z0-9]{5,11}(?!\w)", scanner.rest):
        word = match[0]
        is_announced = re.search(r"\b(job|flow|id):? $", scanner.text[: match.start()], re.IGNORECASE)
        signs = [is_announced, re.search(r"\d", word), len(word) == 12]
        if word not in words.FILLER and (sum(map(bool, signs)) >= 2 or is_stored(word)):
            scanner.take(match.span(), "id", word)


def _names_structure(name: str) -> bool:
    """Tell it by its ending. "poscar" in other letters than capitals is only the format."""
    return name == "POSCAR" or (name.lower() != "poscar" and _STRUCTURE_FILE.fullmatch(name) is not None)


def _is_to_write(name: str, text_before: str) -> bool:
    return bool(_PRODUCT_FILE.fullmatch(name) or (_names_structure(name) and _WRITES_TO.search(text_before)))


def _is_to_read(name: str, folder: Path) -> bool:
    if _names_structure(name) or (is_entry(name) and not name.isdecimal()):
        return True
    return re.search(r"[./_ ]", name) is not None and _is_file(folder, name)


def _is_file(folder: Path, name: str) -> bool:
    try:
        return (folder / with_home(name)).is_file()
    except (OSError, RuntimeError, ValueError):
        return False
