"""The elements in their usual phases, computed with a compound's own settings: its chemical potentials."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from ase.data import atomic_numbers
from pydantic import Field
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.references import (
    alike,
    for_metallic,
    for_reference,
    reference_doubts,
    reference_shifts,
    shift_source,
)
from atomatic_wf.errors import InputError
from atomatic_wf.physics.relaxing.relaxation import Relaxation
from atomatic_wf.physics.slabs.given import laid_flat
from atomatic_wf.physics.slabs.parts import is_adsorbed
from atomatic_wf.prose import listed
from atomatic_wf.structures.build.crystals import build, known_prototype
from atomatic_wf.structures.build.prototypes import is_prototype
from atomatic_wf.structures.core.checks import parse_structure
from atomatic_wf.structures.core.flat import is_layer
from atomatic_wf.structures.core.magnetic_orders import known_order, with_order
from atomatic_wf.structures.core.shapes import require_bulk
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.workflow.material import Context, Material
from atomatic_wf.workflow.side_by_side import side_by_side
from atomatic_wf.workflow.task import Calculating, Request, Values, Workload, calculate, relaxation_goal
from atomatic_wf.workflow.task_parts import ChecksCalculator, ChecksPressure, NamesStructures
from atomatic_wf.workflow.uncertainty.sums import CellEnergy

PhaseChoices = dict[str, str | dict[str, Any]]  # element → a prototype or a structure
_CHOICES_HELP = "Other phases for the elements: a prototype, file, step or job, as in {Fe: fcc, P: black.cif}"
CORRECTIONS_HELP = (
    "Shift O₂, N₂ and their like, and metals whose compound has a U; false gives plain energies"
)

_BOND_LENGTHS_A = {"H": 0.75, "N": 1.11, "O": 1.23, "F": 1.42, "Cl": 2.0}  # to start from
_STANDARD_STATES = {"C": "graphite", "Rn": "fcc"}  # where a bare formula builds another phase, or none
MOLECULE_DOUBT = (
    "The reference for {0} is a lone {0}2 molecule at 0 K, with no zero-point energy, entropy or fitted "
    "correction. Against experiment, expect errors of several tenths of an eV for each such atom."
)
_BOX_A = 10.0
_WIDE_GAP_EV = 5.0


@dataclass(frozen=True)
class Reference:
    """The pure phase that an element's energy is counted from, before it is relaxed."""

    element: str
    phase: str
    structure: Structure
    warnings: tuple[str, ...] = ()

    @property
    def is_molecule(self) -> bool:
        """Tell whether the phase is a lone molecule, as that of oxygen is."""
        return not self.structure.pbc.any()


class UsesReferences(NamesStructures, ChecksCalculator, ChecksPressure):
    """The base of tasks that count energies from the pure elements, whose phases the user may choose."""

    references: PhaseChoices = Field({}, description=_CHOICES_HELP)
    corrections: bool = Field(True, description=CORRECTIONS_HELP)

    @override
    def structure_names(self) -> list[str]:
        return [
            given for given in self.references.values() if isinstance(given, str) and not is_prototype(given)
        ]

    @override
    def with_structures(self, found: Mapping[str, Imported]) -> Self:
        atoms = {name: read.structure.to_dict() | {"warnings": read.warnings} for name, read in found.items()}
        references = {
            element: atoms.get(given, given) if isinstance(given, str) else given
            for element, given in self.references.items()
        }
        return self.model_copy(update={"references": references})

    @override
    def preview(self, structure: Structure) -> Imported:
        unused = set(self.references) - {reference.element for reference in self._references(structure)}
        warning = (
            f"The entry for {listed(unused)} under references is not used: this result does not need it."
        )
        return Imported(structure, warnings=[warning] if unused else [])

    def _references(self, structure: Structure) -> list[Reference]:
        return find_references(list(structure.elements), self.references)


def find_references(elements: list[str], choices: PhaseChoices) -> list[Reference]:
    """Return the phase of each element: the user's choice, or else the usual one."""
    for element in choices:
        if element not in atomic_numbers:
            raise InputError(f"references: '{element[:20]}' is no element. Write its symbol, such as Fe.")
    return [_reference(element, choices.get(element)) for element in elements]


def check_pressure(references: list[Reference], pressure_GPa: float) -> None:
    """Raise InputError if a lone molecule would have to hold a pressure."""
    gases = [reference.element for reference in references if reference.is_molecule]
    if pressure_GPa and gases:
        raise InputError(
            f"At {pressure_GPa:g} GPa a lone {gases[0]}2 molecule is no reference. Work at 0 GPa, or give "
            f"the solid's structure as references: {{{gases[0]}: …}}."
        )


def check_calculator(references: list[Reference], compound: Structure, calculator: Calculator) -> None:
    """Raise InputError if the calculator cannot take one of the compound's references."""
    for reference in references:
        for_reference(calculator, compound, reference.structure).check(reference.structure)


def workload(references: list[Reference], calculator: Calculator) -> Workload:
    """Guess the cost of relaxing the references."""
    loads = [
        Workload(1, 5 * calculator.core_seconds(reference.structure, 16))
        if reference.is_molecule
        else Relaxation().workload(reference.structure, calculator)
        for reference in references
    ]
    return sum(loads, Workload())


def compute_references(
    references: list[Reference], material: Material, corrections: bool
) -> Calculating[tuple[Material, dict[str, Values], dict[str, CellEnergy]]]:
    """Return the material with what is said of its references, their phases and enthalpies, and cells."""
    calculator, compound, pressure = material.calculator, material.structure, material.context.pressure_GPa
    check_pressure(references, pressure)
    shifts = reference_shifts(calculator, compound) if corrections else {}
    own = {
        r.element: for_metallic(for_reference(calculator, compound, r.structure), shifts) for r in references
    }
    relaxed = yield from side_by_side(
        {r.element: _relaxed(r, own[r.element], pressure) for r in references}, "{key} reference: {label}"
    )
    found = {element: described for element, (described, _) in relaxed.items()}

    for reference in references:
        element = reference.element
        material = material.warned(*reference.warnings, *reference_doubts(own[element]))
        if element in shifts:
            found[element] = {
                **found[element],
                "enthalpy_per_atom_eV": found[element]["enthalpy_per_atom_eV"] + shifts[element],
                "shift_eV": shifts[element],
                "shifted_by": shift_source(calculator),
            }
        elif reference.is_molecule and corrections and not shifts:
            material = material.warned(MOLECULE_DOUBT.format(element))
    if pressure and references:
        phases = ", ".join(f"{reference.element} ({reference.phase})" for reference in references)
        material = material.warned(
            f"The references {phases} are compressed to {pressure:g} GPa, where another phase may be stable."
        )
    return material, found, {element: cell for element, (_, cell) in relaxed.items()}


def shifts_for(calculator: Calculator, structure: Structure, corrections: bool) -> dict[str, float]:
    """Return, by element, the eV that is taken from a solid's energy for each such atom."""
    if not (corrections and structure.pbc.any()):
        return {}
    if not is_layer(structure):
        return reference_shifts(calculator, structure)
    # What is adsorbed has not become an ion of the solid, and makes no compound of it.
    flat = laid_flat(structure.replace(fixed=None))
    bare = flat.take(~is_adsorbed(flat))
    shifts = reference_shifts(calculator, bare)
    return {own: shift * (bare.symbols.count(own) / flat.symbols.count(own)) for own, shift in shifts.items()}


def comparable_settings(
    calculator: Calculator, structures: list[Structure], corrections: bool
) -> list[Calculator]:
    """Return settings for each structure under which their shifted energies may be subtracted.

    Metals and alloys go without the U of the compounds that are shifted onto their scale.
    """
    shifts = [shifts_for(calculator, structure, corrections) for structure in structures]
    shifted = set(largest_shifts(shifts))
    raised = alike(calculator, structures)
    return [for_metallic(settings, shifted - set(own)) for settings, own in zip(raised, shifts, strict=True)]


def largest_shifts(shifts: list[dict[str, float]]) -> dict[str, float]:
    """Return each element's largest shift in any compound. A peroxide takes only a part of oxygen's."""
    largest: dict[str, float] = {}
    for own in shifts:
        for element, shift in own.items():
            largest[element] = max(shift, largest.get(element, 0.0), key=abs)
    return dict(sorted(largest.items()))


def shifts_sentence(shifts: list[tuple[str, float]], sources: list[str]) -> str:
    """Return a sentence on the corrections, with a space before it; or nothing if there are none."""
    amounts = listed(f"{element} by {shift:+.3g} eV" for element, shift in shifts)
    return f" The elements were shifted by {listed(sources)}: {amounts} per atom." if shifts else ""


def shifts_of(outputs: list[Values]) -> str:
    """Return that sentence for the references of these outputs."""
    shifts, sources = [], []
    for output in outputs:
        for element, reference in output.get("references", {}).items():
            if "shift_eV" in reference:
                shifts.append((element, reference["shift_eV"]))
                sources.append(reference.get("shifted_by", "a published correction"))
    return shifts_sentence(shifts, sources)


def named_with_shift(element: str, reference: Values) -> str:
    """Return "O (O2 molecule, shifted by +0.7 eV)", or "Mg (hcp)"."""
    shift = f", shifted by {reference['shift_eV']:+.3g} eV" if "shift_eV" in reference else ""
    return f"{element} ({reference['phase']}{shift})"


def phases_of(outputs: list[Values]) -> str:
    """For a methods text."""
    return listed(f"{name} ({r['phase']})" for output in outputs for name, r in output["references"].items())


def _reference(element: str, choice: str | dict[str, Any] | None) -> Reference:
    if isinstance(choice, dict):
        structure = parse_structure({key: choice[key] for key in choice if key != "warnings"}).replace(
            fixed=None
        )
        if structure.elements != (element,):
            raise InputError(f"references: the structure for {element} holds {structure.composition}.")
        require_bulk(structure, f"The reference for {element}")
        return Reference(
            element,
            "as given",
            structure,
            tuple(f"{element} reference: {text}" for text in choice.get("warnings", ())),
        )
    if choice is None and element in _BOND_LENGTHS_A:
        return _molecule(element)
    prototype = choice or _STANDARD_STATES.get(element) or known_prototype(element)
    if prototype is None:
        raise InputError(
            f"No reference phase is built in for {element}. Give a file, step or job that holds "
            "its usual phase, as "
            f"in references: {{{element}: {element}.cif}}."
        )
    built = build(element, prototype)
    if known_order(built.structure):
        built = with_order(built, "antiferromagnetic")
    return Reference(element, prototype, built.structure, tuple(built.warnings))


def _molecule(element: str) -> Reference:
    half = np.array([0, 0, _BOND_LENGTHS_A[element] / 2])
    structure = Structure(
        np.full(2, atomic_numbers[element]),
        _BOX_A / 2 + np.array([-half, half]),
        _BOX_A * np.eye(3),
        np.zeros(3, dtype=bool),
        np.full(2, 1.0 if element == "O" else 0.0),
    )
    return Reference(element, f"{element}2 molecule", structure)


def _relaxed(
    reference: Reference, calculator: Calculator, pressure_GPa: float
) -> Calculating[tuple[Values, CellEnergy]]:
    start, label = reference.structure, f"{reference.element} reference"
    if reference.is_molecule:
        method = calculator.method(start, Gap(_WIDE_GAP_EV))
        goal = relaxation_goal(calculator, "ions", max_force_eV_A=max(calculator.tolerances()[0], 0.01))
        outcome = yield from calculate(Request("relaxation", start, method, goal))
        described = {"phase": reference.phase, "enthalpy_per_atom_eV": outcome.energy / 2, "method": method}
        return described, CellEnergy.of(label, outcome, method)
    relax = Relaxation(pressure_GPa)
    material, output = yield from relax.run(Material(start, Context(calculator.model_dump(mode="json"))))
    described = {"phase": reference.phase, "enthalpy_per_atom_eV": output["enthalpy_per_atom_eV"]}
    cell = relax.cell_energy(label, material.structure, output["energy_eV"], output["method"])
    return described | {"method": output["method"]}, cell
