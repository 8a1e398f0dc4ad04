from collections import Counter
from typing import ClassVar

from pydantic import Field

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Calculating, Output, Workload
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.procedures import elements
from atomatic_wf.tasks.procedures.crystal import BulkTask
from atomatic_wf.tasks.procedures.host import prepare_host


class FormationEnergy(BulkTask):
    """Formation energy against the elements, with the same settings; under pressure, the enthalpy."""

    references: elements.PhaseChoices = Field({}, description=elements.CHOICES_HELP)

    headline: ClassVar[tuple[str, ...]] = ("formation_energy_per_atom_eV",)

    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        elements.check_pressure(self._references(structure), pressure_GPa)

    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        calculator.check(structure)
        elements.check_calculator(self._references(structure), structure, calculator)

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        return elements.workload(self._references(structure), calculator)

    def run(self, material: Material) -> Calculating[tuple[Material, Output]]:
        host = yield from prepare_host(material)
        structure = host.material.structure
        material, references = yield from elements.compute_references(
            self._references(structure), host.material
        )
        separated = sum(
            count / len(structure) * references[element]["enthalpy_per_atom_eV"]
            for element, count in Counter(structure.symbols).items()
        )
        return material, {
            "formation_energy_per_atom_eV": host.enthalpy_per_atom - separated,
            "enthalpy_per_atom_eV": host.enthalpy_per_atom,
            "pressure_GPa": material.context.pressure_GPa,
            "references": references,
            "method": host.method,
        }

    @classmethod
    def summary(cls, output: Output) -> Output:
        against = " + ".join(f"{name} ({found['phase']})" for name, found in output["references"].items())
        pressure = {"pressure_GPa": output["pressure_GPa"]} if output["pressure_GPa"] else {}
        return super().summary(output) | {"reference_phases": against} | pressure

    def _references(self, structure: Structure) -> list[elements.Reference]:
        return elements.find_references(list(structure.elements), self.references)
