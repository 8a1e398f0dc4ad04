from typing import ClassVar

import numpy as np
from pydantic import Field

from atomatic_wf.calculators.base import GPA_PER_EV_A3, Calculator
from atomatic_wf.errors import InputError
from atomatic_wf.structures.edit import supercell
from atomatic_wf.structures.formula import NONMETALS
from atomatic_wf.structures.names import element_symbol
from atomatic_wf.structures.reduction import Reduction, distinct_sites, reduce_cell
from atomatic_wf.structures.symmetry import dataset, operations
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Calculating, Output, Request, Workload
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.procedures import elements
from atomatic_wf.tasks.procedures.host import (
    Repeat,
    SupercellTask,
    cell_count,
    defect_goal,
    is_costly,
    prepare_host,
    supercell_matrix,
)

_LARGE_MOVE_A = 0.7


class Vacancy(SupercellTask):
    """Formation energy of a neutral vacancy on each inequivalent site, with ions relaxed in a fixed cell."""

    supercell: Repeat | None = Field(
        None, description="Repeats of the conventional cell; default: to 10 Å, or 7 Å with DFT"
    )
    element: str | None = Field(None, max_length=30, description="Only this element's sites")
    references: elements.PhaseChoices = Field({}, description=elements.CHOICES_HELP)

    headline: ClassVar[tuple[str, ...]] = ("formation_energy_eV", "n_sites")

    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        elements.check_pressure(self._references(structure), pressure_GPa)

    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        super().check_calculator(calculator, structure)
        elements.check_calculator(self._references(structure), structure, calculator)

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        reduction = reduce_cell(structure)
        primitive, n_vacancies = reduction.primitive, len(self._sites(reduction))
        n_cells = cell_count(self._matrix(primitive, calculator))
        seconds = calculator.core_seconds(primitive, len(operations(primitive)) // len(primitive), n_cells)
        references = elements.workload(self._references(structure), calculator)
        return Workload(
            1 + n_vacancies + references.n_calculations,
            (1 + 10 * n_vacancies) * seconds + references.core_seconds,
        )

    def run(self, material: Material) -> Calculating[tuple[Material, Output]]:
        material = (yield from prepare_host(material)).material
        calculator, pressure = material.calculator, material.context.pressure_GPa
        reduction = reduce_cell(material.structure)
        material, references = yield from elements.compute_references(
            self._references(material.structure), material
        )

        matrix = self._matrix(reduction.primitive, calculator)
        cell = supercell(reduction.primitive, matrix)
        method, goal = calculator.method(cell, material.gap, "defect"), defect_goal(calculator)
        sites = self._sites(reduction)
        starts = [cell.take(np.arange(len(cell)) != site) for site in sites.values()]
        perfect, *emptied = yield [
            Request("perfect supercell", cell, method, goal),
            *(Request(f"vacancy {name}", s, method, goal) for name, s in zip(sites, starts, strict=True)),
        ]

        # The atom that is taken out joins a crystal: its own in an element, else the pure element's.
        own = (perfect.energy + pressure * cell.volume / GPA_PER_EV_A3) / len(cell)
        potentials = {name: found["enthalpy_per_atom_eV"] for name, found in references.items()} or {
            cell.symbols[0]: own
        }
        energies = {}
        for (name, site), start, outcome in zip(sites.items(), starts, emptied, strict=True):
            energies[name] = outcome.energy - perfect.energy + potentials[cell.symbols[site]]
            moved = np.linalg.norm(outcome.structure.positions - start.positions, axis=1).max()
            if moved > _LARGE_MOVE_A:
                material = material.warned(
                    f"Around the vacancy on {name} an atom moved by {moved:.1f} Å: the defect changed its "
                    "kind, or the crystal is unstable."
                )
        lowest = min(energies, key=energies.__getitem__)
        output = {
            "formation_energy_eV": energies[lowest],
            "site": lowest,
            "site_energies_eV": energies,
            "chemical_potentials_eV": potentials,
            "references": references,
            "pressure_GPa": pressure,
            "supercell_A": np.linalg.norm(cell.cell, axis=1),
            "n_sites": len(cell),
            "method": method,
        }
        return material.warned(*_warnings(output, cell, material.gap)), output

    @classmethod
    def summary(cls, output: Output) -> Output:
        several = len(output["site_energies_eV"]) > 1
        return (
            super().summary(output)
            | ({"site": output["site"]} if several or output["references"] else {})
            | ({"site_energies_eV": output["site_energies_eV"]} if several and _is_short(output) else {})
            | ({"pressure_GPa": output["pressure_GPa"]} if output["pressure_GPa"] else {})
        )

    def _matrix(self, primitive: Structure, calculator: Calculator) -> np.ndarray:
        matrix = supercell_matrix(primitive, self.supercell, 7 if is_costly(calculator, primitive) else 10)
        if cell_count(matrix) * len(primitive) < 2:
            raise InputError("That supercell holds one atom, so a vacancy leaves nothing. Give a larger one.")
        return matrix

    def _elements(self, structure: Structure) -> list[str]:
        if self.element is None:
            return list(structure.elements)
        if (symbol := element_symbol(self.element)) not in structure.elements:
            raise InputError(
                f"{structure.formula} has no {symbol}. Choose from {', '.join(structure.elements)}."
            )
        return [symbol]

    def _references(self, structure: Structure) -> list[elements.Reference]:
        wanted = self._elements(structure)
        return elements.find_references(wanted if len(structure.elements) > 1 else [], self.references)

    def _sites(self, reduction: Reduction) -> dict[str, int]:
        """One primitive atom of each kind, named by its element and its first place in the user's cell."""
        primitive, wanted = reduction.primitive, self._elements(reduction.primitive)
        found = dataset(primitive, distinct_sites(primitive))
        orbits = np.arange(len(primitive)) if found is None else np.asarray(found.equivalent_atoms)
        kinds, firsts = np.unique(orbits[reduction.sites], return_index=True)
        symbols = primitive.symbols
        return {
            f"{symbols[site]}_{first}": int(site)
            for first, site in sorted(zip(firsts, kinds, strict=True))
            if symbols[site] in wanted
        }


def _is_short(output: Output) -> bool:
    return len(output["site_energies_eV"]) <= 6


def _warnings(output: Output, cell: Structure, gap: float | None) -> list[str]:
    phases = " or ".join(f"{name} ({found['phase']})" for name, found in output["references"].items())
    n_vacancies, pressure = len(output["site_energies_eV"]), output["pressure_GPa"]
    checks = {
        "In a compound the formation energy depends on the chemical potential. Here the removed atom "
        f"joins its pure element, {phases}; less of that element lowers the value.": bool(phases),
        f"formation_energy_eV is the lowest of {n_vacancies} inequivalent sites, that of {output['site']}; "
        "site_energies_eV has them all.": n_vacancies > 1,
        f"At {pressure:g} GPa this is a formation enthalpy: it includes P·V of the removed atom.": bool(
            pressure
        ),
        "The vacancy is neutral and keeps its site's symmetry. In an insulator a charged, distorted or "
        "spin-polarised state may lie lower.": gap is not None or not NONMETALS.isdisjoint(cell.elements),
        "The formation energy is negative: the crystal is unstable against losing atoms.": (
            output["formation_energy_eV"] < 0
        ),
        f"With only {len(cell)} sites the vacancy feels its periodic images. Use a larger supercell.": (
            len(cell) < 30
        ),
    }
    return [warning for warning, applies in checks.items() if applies]
