"""The task that balances a reaction and gives its energy."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from ase.units import J, m
from pydantic import Field, field_validator
from typing_extensions import override

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.references import shift_source
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.physics import elements
from atomatic_wf.prose import listed
from atomatic_wf.structures.core.spelling import element_symbol
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.tasks.reaction import basis, remarks
from atomatic_wf.tasks.reaction.balancing import CHARGE, Balance, Reagent, balance
from atomatic_wf.tasks.reaction.corrections import shifts_of_members
from atomatic_wf.tasks.reaction.energies import Cell, on_mesh_of_defects, relaxation_for, with_energy
from atomatic_wf.tasks.reaction.output import ReactionOutput, equation, tidy
from atomatic_wf.workflow.block_parts import MatchesInputs
from atomatic_wf.workflow.inputs import Input, Inputs
from atomatic_wf.workflow.material import Context, Material
from atomatic_wf.workflow.side_by_side import side_by_side
from atomatic_wf.workflow.stored import SUMS
from atomatic_wf.workflow.task import ANY_SHAPE, Calculating, Values, Workload, pressure_if_any
from atomatic_wf.workflow.task_parts import ComparingTask
from atomatic_wf.workflow.uncertainty.part import Aim, HasUncertainty
from atomatic_wf.workflow.uncertainty.sums import Sum, Sums, per_atom, times
from atomatic_wf.workflow.uncertainty.values import Numbers

_BATTERY_METALS = ("Li", "Na", "K", "Mg", "Ca", "Zn")  # for which the headline has the voltage


class Reaction(MatchesInputs, ComparingTask, elements.UsesReferences, HasUncertainty):
    """The energy of a reaction between steps, which balances itself: a voltage, a solute, an interface.

    ```yaml
    steps:
      - {id: host, task: structure, formula: Cu}
      - {id: cell, task: supercell, structure: host, repeat: [3, 3, 3]}
      - {id: doped, task: substitute, structure: cell, element: [Ag, Au], sites: [0]}
      - {task: reaction, reactants: host, products: doped}
    ```

    It takes one branch of each step, [like with like](../documents.md#like-with-like), and one of each where
    that balances. Name a step twice to take it twice. Otherwise it finds the numbers of cells. An element
    that one side lacks is added in its [usual phase](formation_energy.md#elemental-references), and so is one
    that is left over, as the lithium of a battery is. Where several balances exist, it asks for `per` or
    `coefficients`.

    A cell that `relax` or `static` has computed keeps that energy. With another calculator or higher cutoffs
    the same is done again. A cell that nothing has computed is relaxed first, and a slab only in its ions.
    With DFT, a perfect crystal is computed once more in the cell of its defect, so that both have one k-mesh.

    Compounds take the [corrections](formation_energy.md#corrections) of their formation energies, and what is
    adsorbed on a slab takes none. A molecule that a crystal takes up, as in MgO + CO₂ → MgCO₃, takes that
    crystal's, so that they cancel.

    `per: area` counts two faces of the first product. For a cell with no vacuum they lie across its longest
    direction. A voltage counts the usual charge of the ion, and one electron for a transition metal.

    ## Checks

    Unlike pressures, charges that do not balance, and inputs of unlike calculators are refused; for the last,
    name this step's. Each of these is a warning: large cells whose k-meshes cannot be made alike, a molecule
    that no correction is known for, and an energy between whole phases by EMT.
    """

    reactants: Inputs = Field(description="Steps or jobs")
    products: Inputs = Field(description="Steps or jobs")
    per: str | None = Field(
        None,
        max_length=20,
        description="An element, `atom` or `area`; default: one cell of the first product",
    )
    coefficients: dict[str, Annotated[float, Field(gt=0, le=1e6)]] = Field(
        {}, description="Step → its number of cells, where several balances exist; 1 for any other"
    )
    electrons: int | None = Field(None, ge=1, le=8, description="For a voltage; default: the ion's charge")

    Output = ReactionOutput
    headline = ("energy_eV", "per", "voltage_V", "energy_J_m2", "equation")
    aims = {r"energy_eV|voltage_V|energy_J_m2": Aim(small=0.1)}
    dimensions = ANY_SHAPE
    takes_structure = False
    trusts_emt = False
    usual_parameters = ("per",)

    @field_validator("per")
    @classmethod
    def _spell_per(cls, given: str | None) -> str | None:
        if given is None or given.strip().lower() in ("atom", "area"):
            return given and given.strip().lower()
        try:
            return element_symbol(given)
        except InputError:
            raise ValueError(f"'{given}' is no element. Give an element's symbol, atom or area.") from None

    @override
    def preview(self, structure: Structure) -> Imported:
        pressures = {given.material.context.pressure_GPa for given in self._cells}
        if len(pressures) > 1:
            raise InputError(
                f"The cells are at {listed(sorted(pressures))} GPa, so their energies do not compare. "
                "Relax all at one pressure."
            )
        self._amount_of_unit(self._balance(), self.products[0].material.structure)
        warnings = super().preview(structure).warnings
        return Imported(self.products[0].material.structure, warnings=warnings)

    @override
    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        elements.check_pressure(self._references(structure), pressure_GPa)

    @override
    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        for reference in self._references(structure):
            calculator.check(reference.structure)
        self._calculators(calculator, self._with_added(Context()))

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        inputs, total = self._with_added(Context()), Workload()
        for given, own in zip(inputs, self._calculators(calculator, inputs), strict=True):
            if given.task not in ("relax", "static") or own != calculator:
                total += relaxation_for(given.material).workload(given.material.structure, own)
        largest = max((given.material.structure for given in self._cells), key=len)
        if is_dft(calculator) and len(largest) >= remarks.MANY_ATOMS:
            total += Workload(1, calculator.core_seconds(largest, 16))
        return total

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        calculator = material.calculator
        if any(given.material.calculator != calculator for given in self._cells):  # as `converge` left them
            calculator = load_calculator(material.context.calculator or {})
        pressure = material.context.pressure_GPa
        cells = yield from self._energies(
            calculator, Context(material.context.calculator, pressure_GPa=pressure)
        )
        n_given, product = len(self._cells), cells[len(_distinct(self.reactants))]
        found = self._balance()
        unit = self._amount_of_unit(found, product.structure)
        coefficients = [tidy(amount / unit) for amount in (*found.cells, *found.added.values())]
        amounts = coefficients[:n_given]  # in cells, while an added element's coefficient counts its atoms
        for n_atoms, cell in zip(coefficients[n_given:], cells[n_given:], strict=True):
            amounts.append(n_atoms / len(cell.structure))

        shifts = shifts_of_members(calculator, [cell.structure for cell in cells], self.corrections)
        energy = shifted = 0.0
        for amount, cell, own in zip(amounts, cells, shifts, strict=True):
            shift = sum(own.get(symbol, 0.0) for symbol in cell.structure.symbols)
            energy += amount * (cell.enthalpy_eV - shift)
            shifted -= amount * shift
        largest, references = elements.largest_shifts(shifts), self._references(product.structure)
        formulas = [cell.structure.composition for cell in cells[:n_given]] + list(found.added)
        output: ReactionOutput = {
            "energy_eV": energy,
            "per": self.per if self.per not in (None, "area") else f"cell of {product.structure.composition}",
            "equation": equation(formulas, coefficients),
            "coefficients": dict(zip(_names(cells, n_given), coefficients, strict=True)),
            "references": {reference.element: reference.phase for reference in references},
            "shifts_eV": largest,
            "shifted_by": shift_source(calculator) if largest else None,
            "pressure_GPa": pressure,
            "method": product.method or product.material.method(),
        }
        self._add_voltage_or_area(output, found, product.structure)

        inherited = {text for given in self._cells for text in given.material.warnings}
        warnings = remarks.doubts_of_cells(cells, inherited, calculator)
        warnings += remarks.doubts_of_meshes(cells, amounts, calculator)
        if self.corrections and not largest:
            warnings += [elements.MOLECULE_DOUBT.format(own.element) for own in references if own.is_molecule]
        handed_on = replace(product.material, warnings=material.warnings).warned(*warnings)
        notes = remarks.note_on(cells, n_given, output, calculator, shifted)
        return handed_on.noted(*notes), {**output, SUMS: _sums(output, amounts, cells)}

    @override
    def scatter(self, material: Material, output: Values) -> Numbers:
        """Each cell was relaxed to its calculator's limit on forces, at the least."""
        left_eV, errors = material.calculator.tolerances()[0] ** 2, {}
        for place, terms in output[SUMS].items():
            errors[place] = left_eV * max(abs(factor) * len(cell.structure) for factor, cell in terms)
        return errors

    @override
    def sketch(self, material: Material, output: Values) -> Calculating[Values]:
        raise CalculationError("The method of a cell is not known.")  # else it would have its sums

    @property
    def _cells(self) -> list[Input]:
        return _distinct([*self.reactants, *self.products])

    def _balance(self) -> Balance:
        both = {given.name for given in self.reactants} & {given.name for given in self.products}
        if both:
            raise InputError(f"{listed(sorted(both))} is both a reactant and a product. Keep one.")
        unknown = set(self.coefficients) - {given.name for given in self._cells}
        if unknown:
            raise InputError(f"coefficients: {listed(sorted(unknown))} is neither a reactant nor a product.")
        written = Counter(given.name for given in self.products)
        written.subtract(given.name for given in self.reactants)
        species = []
        for given in self._cells:
            cell = given.material.structure
            counts = dict(Counter(cell.symbols)) | ({CHARGE: cell.charge} if cell.charge else {})
            amount = np.copysign(self.coefficients.get(given.name, written[given.name]), written[given.name])
            species.append(Reagent(given.name, counts, float(amount)))
        return balance(species, self.per, as_written=bool(self.coefficients))

    @override
    def _references(self, structure: Structure) -> list[elements.Reference]:
        return elements.find_references(list(self._balance().added), self.references)

    def _with_added(self, context: Context) -> list[Input]:
        """Return the cells, and then the added elements."""
        inputs = self._cells
        for reference in self._references(inputs[0].material.structure):
            material = Material(reference.structure, context, reference.warnings)
            inputs.append(Input(reference.element, reference.element, "structure", {}, material))
        return inputs

    def _calculators(self, calculator: Calculator, inputs: list[Input]) -> list[Calculator]:
        structures = [given.material.structure for given in inputs]
        return elements.comparable_settings(calculator, structures, self.corrections)

    def _energies(self, calculator: Calculator, context: Context) -> Calculating[list[Cell]]:
        inputs = self._with_added(context)
        names = _names(inputs, len(self._cells))
        settling = [
            with_energy(*pair) for pair in zip(inputs, self._calculators(calculator, inputs), strict=True)
        ]
        found = yield from side_by_side(dict(zip(names, settling, strict=True)), "{key}: {label}")
        cells = list(found.values())
        matching = {name: on_mesh_of_defects(cell, cells) for name, cell in found.items()}
        return list((yield from side_by_side(matching, "{key}: {label}")).values())

    def _terms(self, found: Balance) -> list[basis.Term]:
        terms = []
        for amount, given in zip(found.cells, self._cells, strict=True):
            terms.append((amount, list(given.material.structure.symbols)))
        return terms + [(amount, [element]) for element, amount in found.added.items()]

    def _amount_of_unit(self, found: Balance, product: Structure) -> float:
        """Return how many of what the energy is for there are in the balanced reaction."""
        if self.per == "area":
            basis.face_area(product)  # it refuses a product that has none
        if self.per is None or self.per == "area":
            return found.cells[len(_distinct(self.reactants))]
        if self.per == "atom":
            return basis.count_atoms(self._terms(found))
        return basis.count_of_element(self._terms(found), self.per)

    def _add_voltage_or_area(self, output: ReactionOutput, found: Balance, product: Structure) -> None:
        if self.per == "area":
            output["area_A2"] = basis.face_area(product)
            output["energy_J_m2"] = output["energy_eV"] / (2 * output["area_A2"]) / (J / m**2)
        elif self.per and self.per != "atom" and (self.electrons or basis.may_move_ions(self._terms(found))):
            output["electrons"] = self.electrons or basis.usual_electrons(self.per)
            sign = 1 if basis.atoms_set_free(self._terms(found), self.per) > 1e-9 else -1
            output["voltage_V"] = sign * output["energy_eV"] / output["electrons"]

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        summary = super().summary(output)
        if output["per"] not in _BATTERY_METALS:
            summary.pop("voltage_V", None)
        if "energy_J_m2" in output:
            del summary["energy_eV"], summary["per"]
        return summary | pressure_if_any(output)

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        equations = list(dict.fromkeys(output["equation"] for output in outputs))
        text = f"Reaction energies are differences of total energies at 0 K, as for {listed(equations[:3])}."
        shifted = [output for output in outputs if output["shifts_eV"]]
        shifts = [pair for output in shifted for pair in output["shifts_eV"].items()]
        return text + elements.shifts_sentence(shifts, [output["shifted_by"] for output in shifted])


def _sums(output: Values, amounts: list[float], cells: list[Cell]) -> Sums:
    """Return the energies behind its numbers, or nothing if a cell's method is not known."""
    terms: Sum = []
    for amount, cell in zip(amounts, cells, strict=True):
        if cell.computed is None:
            return {}
        terms += per_atom(cell.computed, amount * len(cell.structure))
    sums: Sums = {("energy_eV",): terms}
    for key in ("voltage_V", "energy_J_m2"):
        if key in output and output["energy_eV"]:
            sums[key,] = times(output[key] / output["energy_eV"], terms)
    return sums


def _distinct(inputs: list[Input]) -> list[Input]:
    return list({given.name: given for given in inputs}.values())


def _names(members: list[Any], n_given: int) -> list[str]:
    """Return a name for each cell. An added element gives way to a step that is called the same."""
    given = [member.name for member in members[:n_given]]
    added = [member.name for member in members[n_given:]]
    return given + [f"{name} (added)" if name in given else name for name in added]
