"""The task that balances a reaction and gives its energy."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np
from ase.data import atomic_numbers
from ase.units import J, m
from pydantic import Field, field_validator
from typing_extensions import override

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.references import reference_doubts, shift_source
from atomatic_wf.errors import InputError
from atomatic_wf.physics import elements
from atomatic_wf.physics.side_by_side import side_by_side
from atomatic_wf.prose import listed
from atomatic_wf.structures.core.shapes import periodic_dimensions, plane_of, true_formula
from atomatic_wf.structures.core.spelling import element_symbol
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.tasks.reaction.balancing import CHARGE, Balance, Species, balance
from atomatic_wf.tasks.reaction.energies import Cell, on_mesh_of_defects, relaxation_for, with_energy
from atomatic_wf.workflow.block_parts import MatchesInputs
from atomatic_wf.workflow.inputs import Input, Inputs
from atomatic_wf.workflow.material import Context, Material
from atomatic_wf.workflow.outputs import PURE_NUMBER, MethodUsed
from atomatic_wf.workflow.task import ANY_SHAPE, Calculating, Values, Workload, pressure_if_any
from atomatic_wf.workflow.task_parts import ComparingTask

_ELECTRONS_OF_IONS = {1: "H Li Na K Rb Cs F Cl Br I", 2: "Be Mg Ca Sr Ba Zn Cd O S Se", 3: "Al Sc Y La N"}
_BATTERY_METALS = ("Li", "Na", "K", "Mg", "Ca", "Zn")  # for which the headline has the voltage
_MANY_ATOMS = 12  # for each unit of the result; the error of a mesh is then multiplied by that many


class ReactionOutput(TypedDict):
    """What a reaction gives."""

    energy_eV: Annotated[float, "Products less reactants, for one `per`; an enthalpy, at a pressure"]
    per: Annotated[str, "What that is for, such as `Li`, `atom` or `cell of LiFePO4`"]
    equation: Annotated[str, "For that much, with the whole composition of each cell"]
    coefficients: Annotated[
        dict[str, float],
        "Step → its cells, or added element → its atoms; negative for reactants",
        PURE_NUMBER,
    ]
    voltage_V: NotRequired[
        Annotated[float, "Per an element: against that element, whichever way it is written"]
    ]
    electrons: NotRequired[Annotated[int, "That each of its atoms carries"]]
    energy_J_m2: NotRequired[Annotated[float, "Per area, which counts both faces"]]
    area_A2: NotRequired[Annotated[float, "Of one face"]]
    references: Annotated[dict[str, str], "Added element → its phase"]
    shifts_eV: Annotated[dict[str, float], "Element → its correction, in the compounds that need one"]
    shifted_by: Annotated[str | None, "Where those corrections come from"]
    pressure_GPa: Annotated[float, "That of the cells"]
    method: MethodUsed


class Reaction(MatchesInputs, ComparingTask, elements.UsesReferences):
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
    Compounds take the [corrections](formation_energy.md#corrections) of their formation energies. With DFT, a
    perfect crystal is computed once more in the cell of its defect, so that both have one k-mesh.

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
                cell = given.material.structure
                total += relaxation_for(cell, 0.0).workload(cell, own)
        largest = max((given.material.structure for given in self._cells), key=len)
        if is_dft(calculator) and len(largest) >= _MANY_ATOMS:
            total += Workload(1, calculator.core_seconds(largest, 16))
        return total

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, ReactionOutput]]:
        calculator = material.calculator
        if any(given.material.calculator != calculator for given in self._cells):  # as `converge` left them
            calculator = load_calculator(material.context.calculator or {})
        pressure = material.context.pressure_GPa
        cells = yield from self._energies(
            calculator, Context(material.context.calculator, pressure_GPa=pressure)
        )
        product = cells[len(_distinct(self.reactants))]
        found = self._balance()
        unit = self._amount_of_unit(found, product.structure)
        added = [
            atoms / len(cell.structure)
            for atoms, cell in zip(found.added.values(), cells[len(found.cells) :], strict=True)
        ]
        amounts = [amount / unit for amount in (*found.cells, *added)]

        shifts = [self._shifts(cell.structure, calculator) for cell in cells]
        energy = 0.0
        for amount, cell, own in zip(amounts, cells, shifts, strict=True):
            energy += amount * (
                cell.enthalpy_eV - sum(own.get(symbol, 0.0) for symbol in cell.structure.symbols)
            )
        largest = elements.largest_shifts(shifts)
        coefficients = [_tidy(amount / unit) for amount in (*found.cells, *found.added.values())]
        output: ReactionOutput = {
            "energy_eV": energy,
            "per": self.per if self.per not in (None, "area") else f"cell of {product.structure.composition}",
            "equation": _equation(cells, coefficients, len(found.cells)),
            "coefficients": dict(zip(_names(cells, len(found.cells)), coefficients, strict=True)),
            "references": {
                reference.element: reference.phase for reference in self._references(product.structure)
            },
            "shifts_eV": largest,
            "shifted_by": shift_source(calculator) if largest else None,
            "pressure_GPa": pressure,
            "method": product.method or product.material.method(),
        }
        self._add_voltage_or_area(output, cells, amounts, product.structure)
        handed_on = replace(product.material, warnings=material.warnings)
        handed_on = handed_on.warned(*self._warnings(cells, amounts, calculator, bool(largest)))
        return handed_on.noted(*self._notes(cells, output, calculator)), output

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
            species.append(Species(given.name, counts, float(amount)))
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

    def _shifts(self, structure: Structure, calculator: Calculator) -> dict[str, float]:
        return elements.shifts_for(calculator, structure, self.corrections)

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

    def _amount_of_unit(self, found: Balance, product: Structure) -> float:
        """Return how many of what the energy is for there are in the balanced reaction."""
        first_product = found.cells[len(_distinct(self.reactants))]
        if self.per == "area":
            _area(product)
        if self.per in (None, "area"):
            return first_product
        parts = [
            (amount, given.material.structure.symbols)
            for amount, given in zip(found.cells, self._cells, strict=True)
        ]
        parts += [(amount, [element]) for element, amount in found.added.items()]
        if self.per == "atom":
            return sum(amount * len(symbols) for amount, symbols in parts if amount > 0)
        moved = sum(amount * len(symbols) for amount, symbols in parts if set(symbols) == {self.per})
        in_products = sum(
            amount * list(symbols).count(str(self.per)) for amount, symbols in parts if amount > 0
        )
        if not in_products:
            raise InputError(f"per: the reaction holds no {self.per}.")
        return abs(moved) if abs(moved) > 1e-9 else in_products

    def _add_voltage_or_area(
        self, output: ReactionOutput, cells: list[Cell], amounts: list[float], product: Structure
    ) -> None:
        if self.per == "area":
            output["area_A2"] = _area(product)
            output["energy_J_m2"] = output["energy_eV"] / (2 * output["area_A2"]) / (J / m**2)
        elif self.per in atomic_numbers:
            usual = [count for count, symbols in _ELECTRONS_OF_IONS.items() if self.per in symbols.split()]
            output["electrons"] = self.electrons or next(iter(usual), 1)
            set_free = sum(
                a * len(c.structure)
                for a, c in zip(amounts, cells, strict=True)
                if c.structure.elements == (self.per,)
            )
            sign = 1 if set_free > 1e-9 else -1
            output["voltage_V"] = sign * output["energy_eV"] / output["electrons"]

    def _warnings(
        self, cells: list[Cell], amounts: list[float], calculator: Calculator, is_shifted: bool
    ) -> list[str]:
        inherited = {text for given in self._cells for text in given.material.warnings}
        warnings = []
        for cell in cells:
            warnings += [f"{cell.name}: {text}" for text in cell.material.warnings if text not in inherited]
            if len(cell.structure.elements) == 1:
                warnings += reference_doubts(cell.material.calculator)
        for reference in self._references(cells[0].structure):
            if reference.is_molecule and self.corrections and not is_shifted:
                warnings.append(elements.MOLECULE_DOUBT.format(reference.element))

        large = [
            c
            for c, n in zip(cells, amounts, strict=True)
            if abs(n) * len(c.structure) >= _MANY_ATOMS and c.structure.pbc.any()
        ]
        if is_dft(calculator) and len({tuple(cell.mesh) for cell in large}) > 1:
            atoms = max(abs(n) * len(c.structure) for c, n in zip(cells, amounts, strict=True))
            warnings.append(
                f"{listed(cell.name for cell in large)} have unlike k-meshes, whose errors do not cancel: "
                f"1 meV/atom makes {atoms / 1000:.2g} eV here. Give them cells of one shape, or a finer mesh."
            )
        formulas = [true_formula(cell.structure) for cell in cells]
        if len(set(formulas)) > 1 and (doubt := calculator.calibration.doubt_between(formulas)):
            warnings.append(doubt)
        return warnings

    def _notes(self, cells: list[Cell], output: ReactionOutput, calculator: Calculator) -> list[str]:
        said = []
        relaxed = [cell.name for cell in cells[: len(self._cells)] if cell.was_relaxed_here]
        if relaxed:
            said.append(f"Relaxed first, as nothing had computed them: {listed(relaxed)}.")
        if output["references"]:
            added = listed(f"{element} ({phase})" for element, phase in output["references"].items())
            said.append(f"Added for the balance: {added}.")
        if output["shifts_eV"]:
            amounts = listed(
                f"{element} by {shift:+.3g} eV" for element, shift in output["shifts_eV"].items()
            )
            said.append(f"Corrections shift {amounts}.")
        if is_dft(calculator) and len({tuple(cell.mesh) for cell in cells if cell.structure.pbc.any()}) > 1:
            said.append("Each phase has a k-mesh of its own.")
        return [" ".join(said)] if said else []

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


def _distinct(inputs: list[Input]) -> list[Input]:
    return list({given.name: given for given in inputs}.values())


def _names(members: list[Any], n_given: int) -> list[str]:
    """Return a name for each cell. An added element gives way to a step that is called the same."""
    given = [member.name for member in members[:n_given]]
    added = [member.name for member in members[n_given:]]
    return given + [f"{name} (added)" if name in given else name for name in added]


def _area(structure: Structure) -> float:
    """Return the area of one face of a slab, or of one interface in a periodic cell."""
    dimensions = periodic_dimensions(structure)
    if dimensions < 2:
        raise InputError(
            f"per: area needs a slab or an interface as the first product, not {structure.formula}."
        )
    if dimensions == 2:
        return plane_of(structure).area
    areas = sorted(np.linalg.norm(np.cross(structure.cell, np.roll(structure.cell, 1, axis=0)), axis=1))
    if areas[1] < 1.05 * areas[0]:
        raise InputError(
            "per: area cannot tell where the interfaces lie, since the first product has no vacuum and no "
            "longest direction. Leave per out, and divide by the area with a calculate step."
        )
    return float(areas[0])


def _tidy(amount: float) -> float:
    near = Fraction(amount).limit_denominator(100_000)
    return float(near) if abs(near - amount) < 1e-10 else amount


def _equation(cells: list[Cell], coefficients: list[float], n_given: int) -> str:
    sides: dict[bool, list[str]] = {False: [], True: []}
    for place, (cell, amount) in enumerate(zip(cells, coefficients, strict=True)):
        formula = cell.structure.composition if place < n_given else cell.name
        count = Fraction(abs(amount)).limit_denominator(10_000)
        number = str(count) if abs(count - abs(amount)) < 1e-9 else f"{abs(amount):.6g}"
        sides[amount > 0].append(formula if number == "1" else f"{number} {formula}")
    return f"{' + '.join(sides[False])} → {' + '.join(sides[True])}"
