"""The values that an expression can name, each with what it truly is."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

from atomatic_wf.calculators import calculator_class
from atomatic_wf.calculators.methods import energy_scale
from atomatic_wf.calculators.sampling import mesh_text
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.quantities import format_value, label_of, with_error, with_symbol
from atomatic_wf.units import find_unit
from atomatic_wf.workflow.expressions.subject import UNCERTAINTIES, Subject, unit_key
from atomatic_wf.workflow.measured import measured_values
from atomatic_wf.workflow.uncertainty.values import Uncertainty, shaped_like

MEASURED = "measured"
PATH = r"""(?:\.\w+|\[ *(?:-?\d{1,9}|"[^"\]]*"|'[^'\]]*') *\])+"""
_OF_ONE_ATOM = re.compile(r"(gibbs_|total_)?(energy|energies|enthalpy)_per_atom_eV|chemical_potentials_eV")
_OF_CELL = ("energy_eV", "enthalpy_eV", "gibbs_energy_eV")
_COUNTS = ("n_atoms", "n_sites")


class Traced(TypedDict):
    """A row of an answer's sources."""

    value: Any
    unit: str
    text: str
    formula: str | None
    material: str  # with its space group and pressure
    quantity: str
    calculator: str | None
    method: str
    job_id: str | None


class TotalEnergy(NamedTuple):
    """What a total energy is of, and how it was computed."""

    scale: str  # energies on different scales have different zeros
    atoms: dict[str, float]  # by element
    mesh: str


@dataclass(frozen=True)
class Operand:
    """One value that an expression names."""

    traced: Traced
    total_energy: TotalEnergy | None = None
    warnings: tuple[str, ...] = ()
    uncertainty: Uncertainty | None = None  # of a single number that has one
    bare_text: str = ""  # without its error bar, if the traced text has one


def split_path(text: str) -> list[str]:
    """Split a path such as .surface_energy_J_m2["111"] or .lattice_A[0]."""
    parts = re.findall(r"""\.(\w+)|\[ *(-?\d+|"[^"]*"|'[^']*') *\]""", text)
    return [dotted or indexed.strip("\"'") for dotted, indexed in parts]


def follow(fields: Any, path: Sequence[str], owner: str) -> list[Any]:
    """Return the values along a path, from `fields` to its end."""
    met = [fields]
    for depth, step in enumerate(path):
        here, where = met[-1], path_text(path[:depth]) or owner
        if isinstance(here, dict):
            if step not in here:
                raise InputError(f"{where} has no '{step[:60]}'. {suggest(step, here)}")
            met.append(here[step])
        elif not isinstance(here, list):
            raise InputError(f"{where} has no parts, so leave out '{step[:60]}'.")
        elif re.fullmatch(r"-?\d{1,9}", step) and -len(here) <= int(step) < len(here):
            met.append(here[int(step)])
        else:
            raise InputError(f"{where} is a list. Give an index from 0 to {len(here) - 1}.")
    return met


def path_text(path: Sequence[str]) -> str:
    """Write a path as an expression would."""
    return "".join(
        step if depth == 0 else f".{step}" if step.isidentifier() else f"[{step}]"
        for depth, step in enumerate(path)
    )


def of_subject(subject: Subject, path: Sequence[str]) -> Operand:
    """Return the value at the end of a path through a result's fields."""
    path = list(path)
    met = _outline_along(subject, path) if subject.is_outline else follow(subject.fields, path, subject.owner)
    while isinstance(met[-1], dict) and len(met[-1]) == 1:  # such as the energy of the only face
        path += met[-1]
        met.append(met[-1][path[-1]])
    value = met[-1]
    if value is None:
        raise InputError(f"{subject.owner}: {path_text(path)} is null. It has no meaning for this result.")
    if isinstance(value, dict):
        raise InputError(f"{path_text(path)} has several parts. Name one of: {', '.join(list(value)[:30])}.")
    unit = subject.unit_at(path)
    energy = None if path[0] == UNCERTAINTIES else _total_energy(subject, path, met)
    place = _place(path, met)
    errors = shaped_like(value, {at: own.numerical for at, own in subject.error_bars.items()}, place)
    key = f"uncertainty_{unit_key(path)}" if path[0] == UNCERTAINTIES else unit_key(path)
    traced = Traced(
        value=value,
        unit=unit,
        text=with_symbol(with_error(key, value, errors), unit),
        formula=subject.formula,
        material=subject.material,
        quantity=path_text(path),
        calculator=subject.calculator,
        method=subject.method_text + (f", mesh {energy.mesh}" if energy and energy.mesh else ""),
        job_id=subject.job_id,
    )
    bare_text = with_symbol(format_value(key, value), unit)
    return Operand(traced, energy, subject.warnings, subject.error_bars.get(place), bare_text)


def _place(path: Sequence[str], met: list[Any]) -> tuple[str, ...]:
    """Return the path with each index counted from the start of its list."""
    steps = zip(path, met, strict=False)
    return tuple(str(int(step) % len(whole)) if isinstance(whole, list) else step for step, whole in steps)


def _outline_along(subject: Subject, path: Sequence[str]) -> list[Any]:
    """Check the key of a result that has not run yet. Its parts and its value are not known."""
    follow(subject.fields, path[:1], subject.owner)
    return [math.nan]


def of_measurement(path: Sequence[str]) -> Operand:
    """Look up a measured value by a material, a key and, among polymorphs, the name of one."""
    if not 2 <= len(path) <= 3:
        raise InputError(f"Name a measured value as in {MEASURED}.Cu.bulk_modulus_GPa.")
    known = measured_values(path[0])
    found = [entry for entry in known if entry.key == path[1] and path[2:] in ([], [entry.phase])]
    if len(found) != 1:
        named = ", ".join(reference_to(entry.formula, entry.key, entry.phase) for entry in found or known)
        problem = "Several polymorphs have" if found else "There is no"
        raise InputError(f"{problem} measured {path[1][:60]} of {path[0][:60]}. Known: {named or 'nothing'}.")
    entry = found[0]
    unit = in_key.symbol if (in_key := find_unit(entry.key)) else ""
    traced = Traced(
        value=entry.value,
        unit=unit,
        text=entry.text,
        formula=entry.formula,
        material=f"{entry.formula} ({entry.phase})",
        quantity=entry.key,
        calculator=None,
        method=f"{MEASURED}: {entry.source}",
        job_id=None,
    )
    return Operand(traced)


def reference_to(formula: str, key: str, phase: str | None = None) -> str:
    """Write the name that an expression has for a measured value."""
    material = f".{formula}" if formula.isidentifier() else f'["{formula}"]'
    return f"{MEASURED}{material}.{key}" + (f'["{phase}"]' if phase else "")


def source_table(sources: Sequence[Traced]) -> list[str]:
    """Return aligned lines, with each value once."""
    cells = [
        (row["text"][:40], row["material"], _in_words(row["quantity"]), row["method"], row["job_id"] or "")
        for row in sources
    ]
    rows = list(dict.fromkeys(cells))
    # A measurement's long source has no job after it, and must not push the others' aside.
    widths = [max((len(row[n]) for row in rows if n < 3 or row[4]), default=0) for n in range(5)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _in_words(quantity: str) -> str:
    """In words: "surface energy [111]"."""
    key, rest = re.match(r"(\w*)(.*)", quantity, re.S).groups()  # type: ignore[union-attr]
    return f"{label_of(key, short=False)} {rest.lstrip('.')}".strip()


def _total_energy(subject: Subject, path: Sequence[str], met: list[Any]) -> TotalEnergy | None:
    atoms = _atoms_behind(subject, path)
    method = _method_behind(subject, met) if atoms else None
    if atoms is None or method is None:
        return None
    scale = energy_scale(method, atoms)
    return TotalEnergy(json.dumps(scale, sort_keys=True), atoms, mesh_text(method))


def _atoms_behind(subject: Subject, path: Sequence[str]) -> dict[str, float] | None:
    """Count the atoms that a total energy is of. Any other value gives None."""
    from ase.data import atomic_numbers

    is_per_atom = any(_OF_ONE_ATOM.fullmatch(step) for step in path)
    elements = [step for step in path if step in atomic_numbers]
    if elements and (is_per_atom or path[-1] in _OF_CELL):  # a reference phase, or a free atom
        return {elements[-1]: 1}
    if not (is_per_atom or path[0] in _OF_CELL) or subject.structure is None:
        return None
    counts = Counter(subject.structure.symbols)
    divisor = counts.total() if is_per_atom else 1
    return {element: count / divisor for element, count in counts.items()}


def _method_behind(subject: Subject, met: list[Any]) -> dict[str, Any] | None:
    for part in reversed(met):
        if isinstance(part, dict) and "method" in part:
            return dict(part["method"])
    return subject.method


def is_total_energy(key: str) -> bool:
    """Tell whether a bare key names an energy whose zero is the calculator's."""
    return key in _OF_CELL or bool(_OF_ONE_ATOM.fullmatch(key))


def is_numeric(value: Any) -> bool:
    """Tell whether a value is a number, or a list or table of numbers."""
    if isinstance(value, list):
        return bool(value) and all(map(is_numeric, value))
    return isinstance(value, int | float) and not isinstance(value, bool)


def counts_atoms(operand: Operand) -> bool:
    """Tell whether the value is a number of atoms."""
    return operand.traced["quantity"] in _COUNTS


def energy_doubts(operands: Sequence[Operand]) -> Iterator[str]:
    """Give the warnings for total energies that meet in one expression."""
    energies = [(operand.traced, operand.total_energy) for operand in operands if operand.total_energy]
    settings = {traced["method"].partition(" with ")[2].partition(", mesh ")[0] for traced, _ in energies}
    meshes = {(traced["material"].partition(" at ")[0], energy.mesh) for traced, energy in energies}
    phases = {phase for phase, _ in meshes}
    if len(settings) > len({energy.scale for _, energy in energies}):
        yield "These total energies differ in their settings, whose errors do not cancel."
    elif len(meshes) > len(phases):
        yield "These total energies of one phase come from unlike k-meshes, whose errors do not cancel."
    if len(phases) > 1:
        calculator = calculator_class(str(energies[0][0]["calculator"]))
        if doubt := calculator.calibration.doubt_between([str(traced["formula"]) for traced, _ in energies]):
            yield doubt
