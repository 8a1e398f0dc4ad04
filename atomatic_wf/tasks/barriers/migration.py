"""The task `migration`: the barriers of a vacancy's hops."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, Self, TypedDict

import numpy as np
from pydantic import Field, field_validator, model_validator
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.methods import with_odd_electron
from atomatic_wf.errors import InputError
from atomatic_wf.physics import elements
from atomatic_wf.physics.barriers import band, saddle
from atomatic_wf.physics.defects.formation import PointDefect, own_element
from atomatic_wf.physics.defects.starts import with_atom
from atomatic_wf.physics.host import cell_count, prepare_host
from atomatic_wf.physics.slabs.miller import OneFace
from atomatic_wf.physics.vacancies import VacancySites, find_vacancies
from atomatic_wf.prose import listed, values_of
from atomatic_wf.structures.core.edit import supercell
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.spelling import element_symbol
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.tasks.barriers.adatom import Adatom
from atomatic_wf.tasks.barriers.added_atom import barriers_of
from atomatic_wf.tasks.barriers.interstitial import interstitial_hops
from atomatic_wf.tasks.barriers.vacancy_hops import VacancyHop, directions_crossed, vacancy_band, vacancy_hops
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import DefectForceLimit, MethodUsed
from atomatic_wf.workflow.side_by_side import side_by_side
from atomatic_wf.workflow.stored import SUMS
from atomatic_wf.workflow.task import Calculating, Values, Workload, pressure_if_any
from atomatic_wf.workflow.task_parts import AddsElements, HasCurves, HasFrames, TakesManyRounds
from atomatic_wf.workflow.uncertainty.part import Aim, Knob, Notch
from atomatic_wf.workflow.uncertainty.sums import Sums

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class MigrationOutput(TypedDict):
    """What `migration` gives."""

    barrier_eV: Annotated[float, "Of the deciding hop; what papers on batteries call the activation energy"]
    moving: Annotated[str, "`vacancy`, or such as `H interstitial` or `Cu adatom on (111)`"]
    site: Annotated[str, "Where it starts"]
    formation_energy_eV: NotRequired[Annotated[float, "Of the vacancy or interstitial"]]
    activation_energy_eV: NotRequired[
        Annotated[float, "The sum of the two, for self-diffusion by a defect that heat must form first"]
    ]
    hop: Annotated[str, "Its name"]
    hops: Annotated[
        dict[str, dict[str, Any]],
        "Name → `barrier_eV`, `vector_A`, its path as for `neb`, and a vacancy's `activation_energy_eV`",
    ]
    site_energies_eV: Annotated[
        dict[str, float], "As for `vacancy` or `defect`; an adatom's, above its lowest"
    ]
    references: Annotated[dict[str, Values], "As for `vacancy`"]
    top: Annotated[dict[str, Any], "The highest image of that hop, in the stored form of a structure", "Å"]
    pressure_GPa: Annotated[float, "That of the last relaxation"]
    n_sites: Annotated[int, "Atoms in the perfect supercell"]
    defect_force_limit_eV_A: DefectForceLimit
    method: MethodUsed


class Migration(VacancySites, AddsElements, TakesManyRounds, HasCurves, HasFrames):
    """The barrier for the hops of a vacancy, an interstitial or an adatom.

    - **A vacancy** is relaxed as by [`vacancy`](vacancy.md). [A band](neb.md) follows for each inequivalent
      hop: from each atom of the same element that is at most 13 % further away than the nearest. So hcp has
      one hop in the basal plane and one out of it.
    - **An interstitial** starts in the lowest state that [`defect`](defect.md) finds. It hops to the nearest
      hollows of each kind in which it can rest. So H in Pd goes from one octahedral site to the next by way
      of a tetrahedral one. A dumbbell moves on to the next site, turned or not.
    - **An adatom** hops likewise between the sites of a face, on a slab as for [`adsorption`](adsorption.md).
      `supercell` then repeats the face's cell. An exchange with an atom of the face is not tried.

    For the last two, the deciding hop is the lowest with which the atom can get anywhere far.
    `atomatic export JOB -o path.xyz` writes its images.

    A paper on an electrode or an electrolyte calls `barrier_eV` its activation energy, since the vacancies
    are there already. `activation_energy_eV` adds their formation from the perfect crystal, as in a pure
    metal's self-diffusion. So a compound's headline leaves that out.

    ## Checks

    It has those of `vacancy` and `neb`. If a vacancy's lowest hop leads only along a line or a plane, or
    nowhere, a warning says so. Over twelve inequivalent hops are refused.
    """

    images: int | None = Field(None, ge=1, le=30, description="Between the ends; default: 5, or 3 with DFT")
    interstitial: str | None = Field(None, max_length=30, description="Move this element between the atoms")
    adatom: str | None = Field(None, max_length=30, description="Or: move this element on a face")
    miller: OneFace | None = Field(None, description="The adatom's face, as for `surface`")

    Output = MigrationOutput
    measured_as = ("migration", "vacancy")
    title = "Migration"
    trusts_emt = False
    usual_parameters = ("interstitial",)
    headline = ("barrier_eV", "formation_energy_eV", "activation_energy_eV", "n_sites")
    most_rounds = band.MOST_STEPS + 2 * saddle.MOST_STEPS + 100
    aims = {
        r"barriers?_eV": Aim(0.05, 1.0, "migration"),
        r"formation_energy_eV|activation_energy_eV": Aim(0.05, 1.0, "vacancy"),
    }
    phrases = {
        r"(?:(?:mono ?)?vacancy )?(?:migration|hop(?:ping)?|diffusion) (?:barrier|energ(?:y|ie))s?"
        r"(?: (?:of|for) (?:an? |the )?vacanc(?:y|ies))?|vacancy migration": "barrier_eV",
        r"(?:self )?diffusion activation energ(?:y|ies)"
        r"|activation energ(?:y|ies) (?:of|for) (?:self )?diffusion": "activation_energy_eV",
    }

    @field_validator("interstitial", "adatom")
    @classmethod
    def _spell_element(cls, given: str | None) -> str | None:
        return given and ("self" if given.strip().lower() == "self" else element_symbol(given))

    @model_validator(mode="after")
    def _check_one_mover(self) -> Self:
        if sum(own is not None for own in (self.element, self.interstitial, self.adatom)) > 1:
            raise ValueError("give only one of element (a vacancy's), interstitial and adatom.")
        if self.miller and not self.adatom:
            raise ValueError("miller goes only with adatom.")
        return self

    @override
    def measured_quantities(self) -> tuple[str, ...]:
        return () if self.interstitial or self.adatom else self.measured_as  # only vacancies were measured

    @override
    def added_elements(self) -> tuple[str, ...]:
        return tuple(own for own in (self.interstitial, self.adatom) if own and own != "self")

    @override
    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        if self.adatom and pressure_GPa:
            raise InputError(f"A slab cannot hold {pressure_GPa:g} GPa. Relax at 0 GPa for this.")
        super().check_pressure(structure, pressure_GPa)

    @override
    def pure_elements(self, structure: Structure) -> list[elements.Reference]:
        if self.interstitial:
            return self._defect(structure).pure_elements(structure, self.references)
        return [] if self.adatom else super().pure_elements(structure)

    @override
    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        super().check_calculator(calculator, structure)
        for element in self.added_elements():
            calculator.check(with_atom(structure, element, np.zeros(3)))

    @override
    def matrix(self, primitive: Structure, calculator: Calculator) -> np.ndarray:
        if self.interstitial:
            return self._defect(primitive).matrix(primitive, calculator)
        return super().matrix(primitive, calculator)

    @override
    def knobs(self, material: Material, output: Values) -> list[Knob]:
        if not self.adatom:
            return super().knobs(material, output)
        adatom = self._adatom(material.structure, material.calculator)
        count = round((len(adatom.slab) / len(adatom.substrate.unit)) ** 0.5)
        coarser, now, finer = (
            Notch(own, f"{own}×{own} cells", {"supercell": (own, own, 1)})
            for own in (count - 1, count, count + 1)
        )
        return [Knob("supercell", now, coarser if count > 2 else None, finer, 3, bool(self.supercell))]

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        n_points = 12 * (self.images or band.usual_images(calculator))  # for each hop
        if self.adatom:
            slab = self._adatom(structure, calculator).slab.replace(pbc=[True, True, False])
            return Workload(2 * n_points + 4, (2 * n_points + 20) * calculator.core_seconds(slab, 2))
        primitive = reduce_cell(structure).primitive
        n_cells = cell_count(self.matrix(primitive, calculator))
        seconds = calculator.core_seconds(primitive, 4 if self.interstitial else 1, n_cells)
        if self.interstitial:
            references = elements.workload(self.pure_elements(structure), calculator)
            ends = self._defect(structure).workload(structure, calculator, 2) + references
            return ends + Workload(2 * n_points, 2 * n_points * seconds)
        count = n_points * len(self._hops(structure))
        return super().workload(structure, calculator) + Workload(count, count * seconds)

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        material = (yield from prepare_host(material)).material
        if self.interstitial:
            return (yield from self._of_interstitial(material))
        return (yield from self._of_adatom(material) if self.adatom else self._of_vacancy(material))

    def _of_interstitial(self, material: Material) -> Calculating[tuple[Material, Values]]:
        defect, host = self._defect(material.structure), material.structure
        formed = yield from defect.formed(material, self.references, self.corrections)
        hops = interstitial_hops(formed, reduce_cell(host).primitive)
        material, output = yield from barriers_of(formed.lowest.cell, hops, self.images, formed.material)
        site, energy = next(iter(formed.energies.items()))
        output |= {
            "moving": f"{defect.element} interstitial",
            "site": site,
            "formation_energy_eV": energy.eV,
            "site_energies_eV": {name: own.eV for name, own in formed.energies.items()},
            "references": formed.references,
        }
        output[SUMS]["formation_energy_eV",] = energy.terms
        if defect.element in host.elements:
            output["activation_energy_eV"] = output["barrier_eV"] + energy.eV
            output[SUMS]["activation_energy_eV",] = output[SUMS]["barrier_eV",] + energy.terms
        return material, output

    def _of_adatom(self, material: Material) -> Calculating[tuple[Material, Values]]:
        adatom = self._adatom(material.structure, material.calculator)
        rests, hops = yield from adatom.rests_and_hops(material)
        site, first = next(iter(rests.items()))
        material, output = yield from barriers_of(first, hops, self.images, material)
        return material, output | {
            "moving": f"{adatom.adsorbate.standing.formula} adatom on ({adatom.face})",
            "site": site,
            "site_energies_eV": {name: cell.eV - first.eV for name, cell in rests.items()},
            "references": {},
        }

    def _of_vacancy(self, material: Material) -> Calculating[tuple[Material, Values]]:
        material, vacancies, by_site = yield from find_vacancies(self, material)
        calculator, primitive = material.calculator, reduce_cell(material.structure).primitive
        cell, hops = supercell(primitive, self.matrix(primitive, calculator)), self._hops(material.structure)
        methods = {}
        for hop in hops:
            emptied = cell.take(np.arange(len(cell)) != hop.site)
            methods[hop.name] = with_odd_electron(calculator, vacancies["method"], emptied, material.gap)
        bands = yield from side_by_side(
            {hop.name: vacancy_band(self.images, cell, hop, calculator, methods[hop.name]) for hop in hops},
            "{key}: {label}",
        )
        found: dict[str, dict[str, Any]] = {}
        for hop in hops:
            barrier = bands[hop.name].energies.max()
            found[hop.name] = {
                "barrier_eV": barrier,
                "activation_energy_eV": barrier + vacancies["site_energies_eV"][hop.site_name],
                "vector_A": hop.vector,
                **bands[hop.name].profile(),
            }
            material = material.warned(*(f"{hop.name}: {text}" for text in bands[hop.name].warnings()))
        lowest = min(hops, key=lambda hop: found[hop.name]["activation_energy_eV"])
        n_directions = directions_crossed(primitive, lowest)
        if n_directions < 3:
            reach = ("stays in one place", "moves only along a line", "moves only in a plane")[n_directions]
            material = material.warned(
                f"barrier_eV is that of the hop {lowest.name}, by which a vacancy {reach}. To cross the "
                "crystal in every direction, it needs a higher one."
            )
        if len(primitive.elements) > 1:
            material = material.noted(
                "barrier_eV is what papers on batteries call the activation energy. activation_energy_eV "
                "adds the cost of taking the atom out to its pure element."
            )
        path = bands[lowest.name]
        sums: Sums = {("barriers_eV", name): own.barrier_sum(methods[name]) for name, own in bands.items()}
        sums["barrier_eV",] = sums["barriers_eV", lowest.name]
        sums["formation_energy_eV",] = by_site[lowest.site_name]
        sums["activation_energy_eV",] = sums["barrier_eV",] + sums["formation_energy_eV",]
        return material, {
            "barrier_eV": found[lowest.name]["barrier_eV"],
            "moving": "vacancy",
            "site": lowest.site_name,
            "formation_energy_eV": vacancies["site_energies_eV"][lowest.site_name],
            "activation_energy_eV": found[lowest.name]["activation_energy_eV"],
            "hop": lowest.name,
            "hops": found,
            "site_energies_eV": vacancies["site_energies_eV"],
            "references": vacancies["references"],
            "top": path.images[path.energies.argmax()].structure.to_dict(),
            "pressure_GPa": vacancies["pressure_GPa"],
            "n_sites": len(cell),
            "defect_force_limit_eV_A": vacancies["defect_force_limit_eV_A"],
            "method": vacancies["method"],
            SUMS: sums,
        }

    def _hops(self, structure: Structure) -> list[VacancyHop]:
        reduction = reduce_cell(structure)
        return vacancy_hops(reduction, self.sites(reduction))

    def _defect(self, structure: Structure) -> PointDefect:
        return PointDefect("interstitial", own_element(str(self.interstitial), structure), self.supercell)

    def _adatom(self, structure: Structure, calculator: Calculator) -> Adatom:
        element, size = own_element(str(self.adatom), structure), self.supercell and self.supercell[0]
        return Adatom.on(structure, element, self.miller, calculator, size)

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        barriers = {name: hop["barrier_eV"] for name, hop in output["hops"].items()}
        summary = super().summary(output)
        if output.get("references"):  # against a pure element, which is not what a reader would take them for
            summary.pop("formation_energy_eV", None)
            summary.pop("activation_energy_eV", None)
        if output.get("moving", "vacancy") != "vacancy":
            summary |= {key: output[key] for key in ("moving", "site", "hop")}
        if len(barriers) > 1:
            summary["barriers_eV"] = barriers
        return summary | pressure_if_any(output)

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        hops = []
        for output in outputs:
            hops += output["hops"].values()
        moving = listed(f"the {output.get('moving', 'vacancy')}" for output in outputs)
        return (
            f"{band.METHODS_TEXT}, for {moving}, neutral and in fixed supercells of "
            f"{values_of(outputs, 'n_sites')} sites. Activation energies add the formation energy."
            f"{band.dimer_text(hops)}{elements.shifts_of(outputs)}"
        )

    @classmethod
    @override
    def curves(cls, output: Values) -> dict[str, dict[str, Any]]:
        hops = output["hops"].items()
        return {
            name: {"distance_A": hop["distances_A"], "energy_eV": hop["energies_eV"]} for name, hop in hops
        }

    @classmethod
    @override
    def frames(cls, output: Values, calculations: Iterable[tuple[str, Values]]) -> Iterator[Structure]:
        top = Structure.from_dict(output["top"])
        return (top.replace(positions=own) for own in output["hops"][output["hop"]]["positions_A"])

    @classmethod
    @override
    def plot(cls, figure: "Figure", output: Values) -> None:
        axes = figure.subplots()
        for name, hop in output["hops"].items():
            band.draw(axes, hop, label=name)
        axes.legend(frameon=False, loc="lower center")
