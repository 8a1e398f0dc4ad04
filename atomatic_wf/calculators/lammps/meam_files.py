"""A MEAM potential's two files: a library of named entries, and parameters that refer to them by number."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import PurePath

from ase.data import atomic_masses, atomic_numbers, chemical_symbols

from atomatic_wf.calculators.lammps.potential import ELEMENTS, PLAIN_LABEL
from atomatic_wf.calculators.lammps.potential_file import PotentialFile, is_number
from atomatic_wf.errors import InputError

_WORDS_OF_ENTRY = 19
_LATTICES = ("fcc", "bcc", "hcp", "dim", "dia", "dia3", "lin", "zig", "tri", "sc")
# The distance of nearest neighbours in lattice constants, where it is not 1.
_NEIGHBOUR_DISTANCE = {"fcc": 0.5**0.5, "bcc": 0.75**0.5, "dia": 3**0.5 / 4, "dia3": 3**0.5 / 4}
_KEYWORDS = (
    "Ec", "alpha", "rho0", "delta", "lattce", "attrac", "repuls", "nn2", "Cmin", "Cmax", "rc", "delr", "re",
    "augt1", "gsmooth_factor", "ialloy", "mixture_ref_t", "erose_form", "zbl", "emb_lin_neg", "bkgd_dyn",
    "theta",
)  # fmt: skip
_OF_A_PAIR = ("Ec", "alpha", "delta", "lattce", "re")
_MASS_TOLERANCE = 0.02


@dataclass(frozen=True)
class Entry:
    """One element's set of parameters in a MEAM library."""

    name: str
    element: str | None
    lattice: str
    numbers: dict[str, float]  # Ec, re and alpha, which a parameter file often states again
    ibar: int  # the form of the background density


Library = dict[str, Entry]  # by name, in the file's order


@dataclass(frozen=True)
class Parameters:
    """The settings of a MEAM parameter file, in which elements are numbered from 1."""

    file: PotentialFile
    values: dict[tuple[str, tuple[int, ...]], str]  # by keyword and indices

    @property
    def n_elements(self) -> int:
        """Return the highest number of an element that any setting uses."""
        return max((max(indices) for _, indices in self.values if indices), default=1)

    @property
    def fingerprint(self) -> str:
        """Return a short hash of the values, which stays the same whatever the comments and spacing."""
        return hashlib.sha256(repr(sorted(self.values.items())).encode()).hexdigest()[:12]

    def numbers_of(self, index: int) -> dict[str, float]:
        """Return what the file says of one pure element, which the library says too."""
        numbers = {}
        for keyword in "Ec", "re", "alpha":
            value = float(self.values.get((keyword, (index, index)), 0))
            if value:
                numbers[keyword] = value
        return numbers

    def lattice_of(self, index: int) -> str | None:
        """Return the reference lattice that the file states for one pure element, if it does."""
        return self.values.get(("lattce", (index, index)))

    def has_pair(self, first: int, second: int) -> bool:
        """Tell whether the file states anything for this pair of elements, in either order."""
        for keyword in _OF_A_PAIR:
            if (keyword, (first, second)) in self.values or (keyword, (second, first)) in self.values:
                return True
        return False


def is_library(file: PotentialFile) -> bool:
    """Tell whether one of the first lines starts like an entry: a name, a lattice and a number."""
    for line in file.lines[:10]:
        words = _unquoted(line.words)
        if len(words) > 2 and words[1] in _LATTICES and not is_number(words[0]) and is_number(words[2]):
            return True
    return False


def is_parameter_file(file: PotentialFile) -> bool:
    """Tell whether one of the first lines sets a MEAM keyword."""
    return any("=" in "".join(line.words) and _split(line.words)[0] in _KEYWORDS for line in file.lines[:10])


def read_library(file: PotentialFile) -> Library:
    """Return the entries by name. Of several with one name the first counts, as for LAMMPS."""
    if not is_library(file):
        raise InputError(f"The library given with {file.name} is no MEAM library.")
    library: Library = {}
    words: list[str] = []
    for line in file.lines:
        words += _unquoted(line.words)
        if len(words) < _WORDS_OF_ENTRY:
            continue
        if len(words) == _WORDS_OF_ENTRY and words[0] == "elt":  # the columns' titles, without their #
            words = []
            continue
        if len(words) > _WORDS_OF_ENTRY or not all(map(is_number, words[2:])):
            break
        library.setdefault(words[0], _entry(words))
        words = []
    if words:
        raise InputError(
            f"The entry {words[0][:40]} in the library of {file.name} is not a name, a lattice and 17 "
            "numbers. It is damaged, or one of a multi-state MEAM (meam/ms), which is not supported."
        )
    return library


def read_parameters(file: PotentialFile) -> Parameters:
    """Return the file's settings, and refuse a line that LAMMPS would not know."""
    values = {}
    for line in file.lines:
        keyword, *rest = _split(line.words)
        indices, value = rest[:-1], "".join(rest[-1:])
        is_sound = all(index.isdecimal() for index in indices) and (is_number(value) or keyword == "lattce")
        if keyword not in _KEYWORDS or not is_sound:
            raise InputError(
                f"Line {line.number} of {file.name}, '{' '.join(line.words)[:60]}', is no MEAM setting that "
                "LAMMPS knows, such as 'Ec(1,2) = 6.9'."
            )
        values[keyword, tuple(map(int, indices))] = value
    return Parameters(file, values)


def library_names(parameter_file: str) -> list[str]:
    """Return the paths that its library may have beside it, the most particular first."""
    path = PurePath(parameter_file)
    names = []
    for word in "parameters", "parameter", "params", "param":
        if word in path.name:
            names.append(path.name.replace(word, "library"))
    stem = path.stem
    for joint in "._-":
        names += [f"library{joint}{stem}.meam", f"{stem}{joint}library.meam"]
    names += [f"{stem}.library", "library.meam", "meamf"]
    return [str(path.with_name(name)) for name in dict.fromkeys(names)]


def _entry(words: list[str]) -> Entry:
    name, lattice = words[:2]
    _, atomic_number, mass, alpha, *_, lattice_constant, energy = map(float, words[2:12])
    distance = lattice_constant * _NEIGHBOUR_DISTANCE.get(lattice, 1)
    element = _element(name, int(atomic_number), mass) if energy > 0 else None
    return Entry(
        name, element, lattice, {"Ec": energy, "re": distance, "alpha": alpha}, int(float(words[18]))
    )


def _element(name: str, atomic_number: int, mass: float) -> str | None:
    """Return Al for AlS. The mass must bear it out, since many libraries give 1 for every atomic number."""
    if name in ELEMENTS:
        return name
    if not PLAIN_LABEL.fullmatch(name):
        return None
    for symbol in (
        name[:2].capitalize(),
        name[:1].upper(),
        *chemical_symbols[atomic_number : atomic_number + 1],
    ):
        if symbol in ELEMENTS and abs(mass / atomic_masses[atomic_numbers[symbol]] - 1) < _MASS_TOLERANCE:
            return symbol
    return None


def _unquoted(words: list[str]) -> list[str]:
    return " ".join(words).replace("'", " ").split()


def _split(words: list[str]) -> list[str]:
    return re.sub("[=(),']", " ", " ".join(words)).split() or [""]
