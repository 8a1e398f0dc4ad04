"""The task `hull`: which of the candidates' compositions are stable against the others."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

import numpy as np
from pydantic import Field
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.references import reference_doubts, shift_source
from atomatic_wf.errors import InputError
from atomatic_wf.physics import elements
from atomatic_wf.physics.comparison import Candidate, Comparison
from atomatic_wf.prose import listed
from atomatic_wf.structures.build.crystals import known_prototype
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.tasks.hull.geometry import decompositions, depth_below, lower_facets
from atomatic_wf.workflow.block_parts import Decides, chosen_entry
from atomatic_wf.workflow.inputs import Input
from atomatic_wf.workflow.material import NO_ATOMS, Context, Material
from atomatic_wf.workflow.outputs import PURE_NUMBER, MethodUsed
from atomatic_wf.workflow.stored import CHOSEN, SUMS
from atomatic_wf.workflow.task import ANY_SHAPE, Calculating, Values, Workload, pressure_if_any
from atomatic_wf.workflow.task_parts import HasCurves
from atomatic_wf.workflow.uncertainty.part import Aim
from atomatic_wf.workflow.uncertainty.sums import Sums, per_atom

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ON_HULL_EV = 1e-6
_MOST_ELEMENTS = 9
_MOST_IN_HEADLINE = 12


class HullOutput(TypedDict):
    """What a hull gives."""

    elements: Annotated[list[str], "In alphabetical order"]
    stable_phases: Annotated[str, "The labels of those on the hull"]
    entries: Annotated[
        list[dict[str, Any]],
        "By composition: `label`, `formula`, `space_group_number`, `formation_energy_per_atom_eV`, "
        "`energy_above_hull_per_atom_eV`, `energy_below_hull_per_atom_eV` (of a stable compound, else null), "
        "`fractions` of the elements, `decomposes_into` (label → share of "
        "the atoms), `correction_per_atom_eV`, `is_added` and `method`",
        PURE_NUMBER,
    ]
    facets: Annotated[list[list[int]], "The places in `entries` of phases that coexist"]
    shifts_eV: Annotated[dict[str, float], "Element → what is added to it, for the compounds that need that"]
    shifted_by: Annotated[str | None, "Where those shifts come from"]
    pressure_GPa: Annotated[float, "At a pressure, all energies are enthalpies"]
    method: MethodUsed


class Hull(Comparison, Decides, HasCurves):
    """Formation energies, and each candidate's distance to the convex hull.

    ```yaml
    steps:
      - {task: structure, formula: Cu}
      - {task: conventional, structure: structure}
      - {task: orderings, structure: conventional, elements: [Au]}
      - {task: hull, candidates: orderings}
    ```

    An element that no candidate is made of is added in its [usual
    phase](formation_energy.md#elemental-references). Each element's lowest candidate is its end. All are
    relaxed with this step's calculator and pressure unless they already are, and with DFT at the highest
    cutoffs of any. It takes up to nine elements; the plot is the hull for two or three.

    Each compound takes the [corrections](formation_energy.md#corrections) of its formation energy. All oxides
    and halides of a metal share its U, and the metal and its alloys have none.

    A stable compound lies below the hull of all other compositions by the energy that it would take to
    decompose it. Later steps run on each candidate that is stable, and are
    [planned once the hull is known](../documents.md#planning-while-the-flow-runs).

    The answer holds at 0 K, and only among the candidates. The error of a k-mesh is not measured here:
    `phases` does that for one formula. `atomatic run` takes DFT unless you name another calculator.

    ## Checks

    Each of these is a warning: a candidate that failed, an element whose usual phase is not among its
    candidates, a molecule or a Hubbard U that no correction is known for, and any comparison by EMT.
    """

    corrections: bool = Field(True, description=elements.CORRECTIONS_HELP)

    Output = HullOutput
    title = "Convex hull"
    headline = ("stable_phases",)
    aims = {r"(formation_energy|energy_above_hull)_per_atom_eV": Aim(0.02, 0.5, "formation_energy")}
    chosen_keys = ("formation_energy_per_atom_eV", "energy_below_hull_per_atom_eV", "space_group_number")
    dimensions = ANY_SHAPE
    phrases = {
        r"(?:(?:energ(?:y|ies)|distances?) (?:above|to|from) (?:the )?)?(?:convex )?hulls?": None,
        r"stable against (?:decompos(?:ing|ition)|disproportionation) (?:in)?to": None,
    }

    @override
    def preview(self, structure: Structure) -> Imported:
        if len(self._elements) > _MOST_ELEMENTS:
            raise InputError(
                f"The candidates hold {len(self._elements)} elements, and hull takes {_MOST_ELEMENTS}."
            )
        elements.check_pressure(self._missing, self._pressure)
        if self._pressure and not all(own.pbc.all() for own in self._structures):
            raise InputError("Only bulk crystals can be compared under pressure.")
        return super().preview(structure)

    @override
    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        for reference in self._missing:
            calculator.check(reference.structure)
        Comparison.check_calculator(self._completed(None), calculator, structure)

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        return Comparison.workload(self._completed(None), structure, calculator)

    @override
    def most_chosen(self, n_candidates: int) -> int:
        return n_candidates

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        whole = self._completed(material)
        material, candidates = yield from whole.settle_candidates(material)
        added = {given.label for given in whole.candidates[len(self.candidates) :]}
        names = self._elements
        candidates.sort(key=lambda c: (tuple(-_fractions(c.structure, names)), c.enthalpy))
        fractions = np.array([_fractions(candidate.structure, names) for candidate in candidates])
        shifts = [
            elements.shifts_for(c.material.calculator, c.structure, self.corrections) for c in candidates
        ]
        corrections = [-_mean_shift(c.structure, own) for c, own in zip(candidates, shifts, strict=True)]
        enthalpies = np.array([candidate.enthalpy for candidate in candidates]) + corrections
        ends = [min(np.flatnonzero(column == 1), key=enthalpies.__getitem__) for column in fractions.T]
        formation = enthalpies - fractions @ enthalpies[ends]
        facets = lower_facets(fractions, formation)

        entries = _entries(candidates, fractions, formation, facets)
        for entry, correction in zip(entries, corrections, strict=True):
            entry |= {"correction_per_atom_eV": correction + 0.0, "is_added": entry["label"] in added}
        largest = elements.largest_shifts(shifts)
        warnings = list(_end_warnings(candidates, ends, added, self._pressure))
        for end, name in zip(ends, names, strict=True):
            warnings += reference_doubts(candidates[end].material.calculator)
            if not candidates[end].structure.pbc.any() and self.corrections and not largest:
                warnings.append(elements.MOLECULE_DOUBT.format(name))
        note = f"This holds at 0 K, and only among the {len(candidates)} phases tried."
        if largest:
            amounts = listed(f"{element} by {shift:+.3g} eV" for element, shift in largest.items())
            note += f" Corrections shift {amounts}."
        material = material.warned(*warnings).noted(note)

        stable = [int(index) for index in np.unique(facets)]
        output: HullOutput = {
            "elements": names,
            "stable_phases": "; ".join(candidates[index].label for index in stable),
            "entries": entries,
            "facets": np.sort(facets, axis=1).tolist(),
            "shifts_eV": largest,
            "shifted_by": shift_source(material.calculator) if largest else None,
            "pressure_GPa": self._pressure,
            "method": max(candidates, key=lambda candidate: len(candidate.structure.elements)).method,
        }
        chosen = self._handed_on([(candidates[index], entries[index]) for index in stable], material)
        return replace(material, structure=NO_ATOMS), {
            **output,
            CHOSEN: chosen,
            SUMS: _sums(candidates, entries, ends),
        }

    def _handed_on(self, stable: list[tuple[Candidate, Values]], whole: Material) -> list[dict[str, Any]]:
        """Return the stable phases that were candidates, with the warnings of the whole comparison."""
        by_label = {given.label: given for given in self.candidates}
        chosen = []
        for candidate, entry in stable:
            if candidate.label in by_label:
                material = replace(candidate.material, warnings=whole.warnings)
                output = {key: entry[key] for key in self.chosen_keys}
                chosen.append(chosen_entry(by_label[candidate.label], material, output))
        return chosen

    @property
    def _elements(self) -> list[str]:
        return sorted({element for structure in self._structures for element in structure.elements})

    @property
    def _missing(self) -> list[elements.Reference]:
        given = {structure.elements for structure in self._structures}
        return elements.find_references([name for name in self._elements if (name,) not in given], {})

    @override
    def _calculators(self, calculator: Calculator) -> list[Calculator]:
        return elements.comparable_settings(calculator, self._structures, self.corrections)

    def _completed(self, material: Material | None) -> "Hull":
        """With the missing elements among its candidates."""
        settings = Context(material.context.calculator, material.context.converged) if material else Context()
        context = replace(settings, pressure_GPa=self._pressure)
        added = [
            Input("", f"{r.element} {r.phase}", "structure", {}, Material(r.structure, context))
            for r in self._missing
        ]
        return self.model_copy(update={"candidates": [*self.candidates, *added]})

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        compounds = [entry for entry in output["entries"] if max(entry["fractions"]) < 1]
        compounds.sort(key=lambda entry: entry["energy_above_hull_per_atom_eV"])
        summary = super().summary(output)
        for entry in compounds[:_MOST_IN_HEADLINE]:
            is_above = entry["energy_above_hull_per_atom_eV"] > 0
            key = "energy_above_hull_per_atom_eV" if is_above else "formation_energy_per_atom_eV"
            summary.setdefault(key, {})[entry["label"]] = entry[key]
            if entry.get("energy_below_hull_per_atom_eV") is not None:
                below = summary.setdefault("energy_below_hull_per_atom_eV", {})
                below[entry["label"]] = entry["energy_below_hull_per_atom_eV"]
            if not is_above and "#" in entry["label"]:  # an ordering's number says nothing of it
                summary.setdefault("space_group_number", {})[entry["label"]] = entry["space_group_number"]
        if len(compounds) > _MOST_IN_HEADLINE:
            summary["further_entries"] = len(compounds) - _MOST_IN_HEADLINE
        return summary | pressure_if_any(output)

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        counts = listed(len(output["entries"]) for output in outputs)
        text = (
            f"Convex hulls are those of the formation energies at 0 K of {counts} phases, with the same "
            "settings."
        )
        shifted = [output for output in outputs if output.get("shifts_eV")]
        shifts = [pair for output in shifted for pair in output["shifts_eV"].items()]
        return text + elements.shifts_sentence(shifts, [output["shifted_by"] for output in shifted])

    @classmethod
    @override
    def curves(cls, output: Values) -> dict[str, dict[str, Any]]:
        entries = output["entries"]
        keys = ("label", "formula", "formation_energy_per_atom_eV", "energy_above_hull_per_atom_eV")
        columns = {key: [entry[key] for entry in entries] for key in keys}
        for place, name in enumerate(output["elements"]):
            columns[f"x({name})"] = [entry["fractions"][place] for entry in entries]
        below = "energy_below_hull_per_atom_eV"
        return {"entries": columns | {below: [entry.get(below) for entry in entries]}}

    @classmethod
    @override
    def plot(cls, figure: "Figure", output: Values) -> None:
        from atomatic_wf.tasks.hull.plot import plot_hull

        plot_hull(figure, output)


def _entries(
    candidates: list[Candidate], fractions: np.ndarray, formation: np.ndarray, facets: np.ndarray
) -> list[dict[str, Any]]:
    entries = []
    for index, shares in enumerate(decompositions(fractions, facets)):
        candidate = candidates[index]
        above = formation[index] - sum(share * formation[other] for other, share in shares.items())
        is_above = above > _ON_HULL_EV
        is_stable_compound = not is_above and fractions[index].max() < 1
        entries.append(
            {
                "label": candidate.label,
                "formula": candidate.formula,
                "space_group_number": candidate.space_group_number,
                "formation_energy_per_atom_eV": formation[index],
                "energy_above_hull_per_atom_eV": above if is_above else 0.0,
                "energy_below_hull_per_atom_eV": depth_below(fractions, formation, index)
                if is_stable_compound
                else None,
                "fractions": fractions[index],
                "decomposes_into": {candidates[i].label: share for i, share in shares.items() if is_above},
                "method": candidate.method,
            }
        )
    return entries


def _sums(candidates: list[Candidate], entries: list[dict[str, Any]], ends: list[Any]) -> Sums:
    """Return the energies behind each compound's formation energy, and behind its height above the hull."""
    cells = {candidate.label: candidate.cell for candidate in candidates}
    sums: Sums = {}
    for entry in entries:
        label = entry["label"]
        against = {
            "formation_energy_per_atom_eV": zip(
                (candidates[end].label for end in ends), entry["fractions"], strict=True
            )
        }
        if entry["decomposes_into"]:
            against["energy_above_hull_per_atom_eV"] = entry["decomposes_into"].items()
        for key, shares in against.items():
            sums[key, label] = per_atom(cells[label])
            for other, share in shares:
                sums[key, label] += per_atom(cells[other], -float(share))
    return sums


def _fractions(structure: Structure, names: list[str]) -> np.ndarray:
    counts = Counter(structure.symbols)
    return np.array([counts[name] for name in names]) / len(structure)


def _mean_shift(structure: Structure, shifts: dict[str, float]) -> float:
    return float(np.mean([shifts.get(symbol, 0.0) for symbol in structure.symbols]))


def _end_warnings(
    candidates: list[Candidate], ends: list[Any], added: set[str], pressure_GPa: float
) -> Iterator[str]:
    for end in (candidates[index] for index in ends):
        (element,) = end.structure.elements
        if not end.structure.pbc.any():
            continue
        if end.label in added:
            (reference,) = elements.find_references([element], {})
            yield from reference.warnings
            if pressure_GPa:
                yield f"{end.label} is compressed to {pressure_GPa:g} GPa, where another phase may be stable."
        elif known_prototype(element):
            (usual,) = elements.find_references([element], {})
            group = space_group(usual.structure)
            tried = {c.space_group_number for c in candidates if c.structure.elements == (element,)}
            if group and group.number not in tried:
                yield (
                    f"The end of {element} is {end.label}, and its usual phase, {usual.phase}, was not tried."
                )
