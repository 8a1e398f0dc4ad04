"""The values that an expression can name, each with what it truly is."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from atomatic_wf.api.measured import measured_values
from atomatic_wf.api.unlike_settings import mesh_in
from atomatic_wf.calculators import calculator_class
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.plain import plain
from atomatic_wf.quantities import format_value, label_of, with_symbol
from atomatic_wf.units import find_unit
from atomatic_wf.workflow.outputs import PURE_NUMBER, declared_outputs
from atomatic_wf.workflow.settings_text import calculator_text, task_text

if TYPE_CHECKING:
    from atomatic_wf.api.results import Result

MEASURED = "measured"
STARTING_VALUE = "starting value, not calculated"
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
    scale: str  # energies on different scales have different zeros
    atoms: dict[str, float]  # by element
    mesh: str


@dataclass(frozen=True)
class Operand:
    traced: Traced
    total_energy: TotalEnergy | None = None
    warnings: tuple[str, ...] = ()


def split_path(text: str) -> list[str]:
    """From such as .surface_energy_J_m2["111"] or .lattice_A[0]."""
    parts = re.findall(r"""\.(\w+)|\[ *(-?\d+|"[^"]*"|'[^']*') *\]""", text)
    return [dotted or indexed.strip("\"'") for dotted, indexed in parts]


def fields_of(result: "Result") -> dict[str, Any]:
    """The output, and the names that tables give to parts of it."""
    result._require_finished()
    output = result._plain_output
    fields = plain(result.summary) | output if isinstance(output, dict) else {"output": output}
    return dict(zip(("a_A", "b_A", "c_A"), fields.get("lattice_A") or [], strict=False)) | fields


def follow(fields: Any, path: Sequence[str], owner: str) -> list[Any]:
    """The values along a path, from `fields` to its end."""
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
    return "".join(
        step if depth == 0 else f".{step}" if step.isidentifier() else f"[{step}]"
        for depth, step in enumerate(path)
    )


def unit_key(path: Sequence[str]) -> str:
    """The part of a path that names the unit."""
    return next((step for step in reversed(path) if find_unit(step)), path[-1])


def unit_at(result: "Result", path: Sequence[str]) -> str:
    if unit := find_unit(unit_key(path)):
        return unit.symbol
    declared = declared_outputs(task.Output).get(path[0]) if (task := result._task_class) else None
    return declared.unit if declared and declared.unit and declared.unit != PURE_NUMBER else ""


def of_job(result: "Result", path: Sequence[str]) -> Operand:
    path = list(path)
    met = follow(fields_of(result), path, f"Job {result.id} ({result.task})")
    while isinstance(met[-1], dict) and len(met[-1]) == 1:  # such as the energy of the only face
        path += met[-1]
        met.append(met[-1][path[-1]])
    value = met[-1]
    if value is None:
        raise InputError(f"{path_text(path)} of job {result.id} is null: it has no meaning for this result.")
    if isinstance(value, dict):
        raise InputError(f"{path_text(path)} has several parts. Name one of: {', '.join(list(value)[:30])}.")
    unit = unit_at(result, path)
    energy = _total_energy(result, path, met)
    traced = Traced(
        value=value,
        unit=unit,
        text=with_symbol(format_value(unit_key(path), value), unit),
        formula=result.formula,
        material=material_of(result),
        quantity=path_text(path),
        calculator=result.calculator,
        method=method_of(result) + (f", mesh {energy.mesh}" if energy and energy.mesh else ""),
        job_id=result.id,
    )
    return Operand(traced, energy, tuple(result.warnings))


def of_measurement(path: Sequence[str]) -> Operand:
    """The path is a material, a key and, among several polymorphs, the name of one."""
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
    material = f".{formula}" if formula.isidentifier() else f'["{formula}"]'
    return f"{MEASURED}{material}.{key}" + (f'["{phase}"]' if phase else "")


def source_table(sources: Sequence[Traced]) -> list[str]:
    """Aligned lines, each value once."""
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


def material_of(result: "Result") -> str:
    task, planned = result._task_class, result._planned
    group = None if task and not task.takes_structure else result._space_group  # it would be one candidate's
    name = f"{result.formula} ({group.symbol})" if group else result.formula or result.step
    return f"{name} at {planned.pressure_GPa:g} GPa" if planned and planned.pressure_GPa else name


def method_of(result: "Result") -> str:
    step = result._planned
    if step is None:
        return " with ".join(filter(None, [result.task, result.calculator]))
    if step.settings:
        return f"{task_text(step, hidden=('pressure_GPa',))} with {calculator_text(step)}"
    if step.task == "structure" and "formula" in step.parameters:
        return STARTING_VALUE
    return f"as in {step.file}, not calculated" if step.file else f"after {step.task}, not calculated"


def _total_energy(result: "Result", path: Sequence[str], met: list[Any]) -> TotalEnergy | None:
    atoms = _atoms_behind(result, path)
    method = _method_behind(result, met) if atoms else None
    if atoms is None or method is None:
        return None
    scale = calculator_class(method["calculator"]).energy_scale(method)
    return TotalEnergy(json.dumps(scale, sort_keys=True), atoms, mesh_in(method))


def _atoms_behind(result: "Result", path: Sequence[str]) -> dict[str, float] | None:
    """Count the atoms that a total energy is of. Any other value gives None."""
    from ase.data import atomic_numbers

    is_per_atom = any(_OF_ONE_ATOM.fullmatch(step) for step in path)
    elements = [step for step in path if step in atomic_numbers]
    if elements and (is_per_atom or path[-1] in _OF_CELL):  # a reference phase, or a free atom
        return {elements[-1]: 1}
    if not (is_per_atom or path[0] in _OF_CELL) or "structure" not in result._value:
        return None
    counts = Counter(result._structure().symbols)
    divisor = counts.total() if is_per_atom else 1
    return {element: count / divisor for element, count in counts.items()}


def _method_behind(result: "Result", met: list[Any]) -> dict[str, Any] | None:
    for part in reversed(met):
        if isinstance(part, dict) and "method" in part:
            return dict(part["method"])
    if result.task == "calculation" and result.calculator and result._record:
        return plain(result._record.inputs.get("method"))
    return None


def counts_atoms(operand: Operand) -> bool:
    return operand.traced["quantity"] in _COUNTS


def energy_doubts(operands: Sequence[Operand]) -> Iterator[str]:
    """For total energies that meet in one expression."""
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
        if doubt := calculator.doubt_between([str(traced["formula"]) for traced, _ in energies]):
            yield doubt
