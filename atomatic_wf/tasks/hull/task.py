from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

import numpy as np

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.errors import InputError
from atomatic_wf.prose import listed
from atomatic_wf.structures.build import known_prototype
from atomatic_wf.structures.formula import NONMETALS, count_atoms
from atomatic_wf.structures.materials import CRYSTALS
from atomatic_wf.structures.symmetry import space_group
from atomatic_wf.structures.value import Imported, Structure
from atomatic_wf.tasks.base import ANY_SHAPE, Calculating, Values, Workload, pressure_if_any
from atomatic_wf.tasks.hull.geometry import decompositions, lower_facets
from atomatic_wf.tasks.inputs import Input
from atomatic_wf.tasks.material import Context, Material
from atomatic_wf.tasks.outputs import PURE_NUMBER, MethodUsed
from atomatic_wf.tasks.procedures import elements
from atomatic_wf.tasks.procedures.comparison import Candidate, Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ON_HULL_EV = 1e-6
_MOST_ELEMENTS = 9
_MOST_IN_HEADLINE = 12


class HullOutput(TypedDict):
    elements: Annotated[list[str], "In alphabetical order"]
    stable_phases: Annotated[str, "The labels of those on the hull"]
    entries: Annotated[
        list[dict[str, Any]],
        "By composition: `label`, `formula`, `space_group_number`, `formation_energy_per_atom_eV`, "
        "`energy_above_hull_per_atom_eV`, `fractions` of the elements, `decomposes_into` (label → share of "
        "the atoms), `is_added` and `method`",
        PURE_NUMBER,
    ]
    facets: Annotated[list[list[int]], "The places in `entries` of phases that coexist"]
    pressure_GPa: Annotated[float, "At a pressure, all energies are enthalpies"]
    method: MethodUsed


class Hull(Comparison):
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

    The answer holds at 0 K, and only among the candidates. The error of a k-mesh is not measured here:
    `phases` does that for one formula. `atomatic run` takes DFT unless you name another calculator.

    ## Checks

    Each of these is a warning: a candidate that failed, an element whose usual phase is not among its
    candidates, a molecule as an end, a Hubbard U, SevenNet's [shifted
    oxides](formation_energy.md#elemental-references), and any comparison by EMT.
    """

    Output = HullOutput
    title = "Convex hull"
    headline = ("stable_phases",)
    dimensions = ANY_SHAPE
    phrases = {r"(?:(?:energ(?:y|ies)|distances?) (?:above|to|from) (?:the )?)?(?:convex )?hulls?": None}
    fillers = r"system|binary|ternary|alloys?|stable"
    topic = "convex hull"

    @classmethod
    def system_steps(cls, elements: list[str]) -> list[dict[str, Any]]:
        """Its known compounds; for metals also the orderings of one element's conventional cell."""
        known = [
            {"formula": formula, "prototype": prototype}
            for formula, forms in CRYSTALS.items()
            for prototype in forms
            if len(held := set(count_atoms(formula) or ())) > 1 and held <= set(elements)
        ]
        hosts = [
            name for lattice in ("fcc", "bcc", "hcp") for name in elements if known_prototype(name) == lattice
        ]
        steps: list[dict[str, Any]] = []
        if hosts and NONMETALS.isdisjoint(elements):
            others = [name for name in elements if name != hosts[0]]
            steps += [
                {"id": "lattice", "task": "structure", "formula": hosts[0]},
                {"id": "cell", "task": "conventional", "structure": "lattice"},
                {"id": "orderings", "task": "orderings", "structure": "cell", "elements": others},
            ]
            # These two are among the orderings of fcc.
            known = [
                k for k in known if known_prototype(hosts[0]) != "fcc" or k["prototype"] not in ("L10", "L12")
            ]
        if not steps and not known:
            raise InputError(f"No compound of {listed(elements)} is built in. Give the candidates as files.")
        return steps + [{"id": "known", "task": "structure", "each": known}] * bool(known)

    def preview(self, structure: Structure) -> Imported:
        if len(self._elements) > _MOST_ELEMENTS:
            raise InputError(
                f"The candidates hold {len(self._elements)} elements, and hull takes {_MOST_ELEMENTS}."
            )
        elements.check_pressure(self._missing, self._pressure)
        if self._pressure and not all(own.pbc.all() for own in self._structures):
            raise InputError("Only bulk crystals can be compared under pressure.")
        return super().preview(structure)

    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        for reference in self._missing:
            calculator.check(reference.structure)
        Comparison.check_calculator(self._completed(None), calculator, structure)

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        return Comparison.workload(self._completed(None), structure, calculator)

    def run(self, material: Material) -> Calculating[tuple[Material, HullOutput]]:
        whole = self._completed(material)
        material, candidates = yield from whole._settled(material)
        added = {given.label for given in whole.candidates[len(self.candidates) :]}
        names = self._elements
        candidates.sort(key=lambda c: (tuple(-_fractions(c.structure, names)), c.enthalpy))
        fractions = np.array([_fractions(candidate.structure, names) for candidate in candidates])
        shifts = _shifts(candidates, material.calculator)
        enthalpies = np.array([c.enthalpy - shifts.get(c.label, 0.0) for c in candidates])
        ends = [min(np.flatnonzero(column == 1), key=enthalpies.__getitem__) for column in fractions.T]
        formation = enthalpies - fractions @ enthalpies[ends]
        facets = lower_facets(fractions, formation)

        entries = []
        for index, (candidate, shares) in enumerate(
            zip(candidates, decompositions(fractions, facets), strict=True)
        ):
            above = formation[index] - sum(share * formation[other] for other, share in shares.items())
            entries.append(
                {
                    "label": candidate.label,
                    "formula": candidate.formula,
                    "space_group_number": candidate.space_group_number,
                    "formation_energy_per_atom_eV": formation[index],
                    "energy_above_hull_per_atom_eV": above if above > _ON_HULL_EV else 0.0,
                    "fractions": fractions[index],
                    "decomposes_into": {
                        candidates[i].label: s for i, s in shares.items() if above > _ON_HULL_EV
                    },
                    "is_added": candidate.label in added,
                    "method": candidate.method,
                }
            )
        warnings = [
            *_end_warnings(candidates, ends, added, self._pressure),
            *material.calculator.reference_doubts(),
        ]
        if shifts:
            warnings.append(
                f"{material.calculator.title()} has another zero of energy for some oxides and fluorides "
                "than for their elements, so a published correction shifts them. Expect errors of 0.1 to "
                "0.3 eV/atom."
            )
        note = f"This holds at 0 K, and only among the {len(candidates)} phases tried."
        return material.warned(*warnings).noted(note), {
            "elements": names,
            "stable_phases": "; ".join(candidates[index].label for index in np.unique(facets)),
            "entries": entries,
            "facets": np.sort(facets, axis=1).tolist(),
            "pressure_GPa": self._pressure,
            "method": max(candidates, key=lambda candidate: len(candidate.structure.elements)).method,
        }

    @property
    def _elements(self) -> list[str]:
        return sorted({element for structure in self._structures for element in structure.elements})

    @property
    def _missing(self) -> list[elements.Reference]:
        given = {structure.elements for structure in self._structures}
        return elements.find_references([name for name in self._elements if (name,) not in given], {})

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
    def summary(cls, output: Values) -> dict[str, Any]:
        compounds = [entry for entry in output["entries"] if max(entry["fractions"]) < 1]
        compounds.sort(key=lambda entry: entry["energy_above_hull_per_atom_eV"])
        summary = super().summary(output)
        for entry in compounds[:_MOST_IN_HEADLINE]:
            is_above = entry["energy_above_hull_per_atom_eV"] > 0
            key = "energy_above_hull_per_atom_eV" if is_above else "formation_energy_per_atom_eV"
            summary.setdefault(key, {})[entry["label"]] = entry[key]
            if not is_above and "#" in entry["label"]:  # an ordering's number says nothing of it
                summary.setdefault("space_group_number", {})[entry["label"]] = entry["space_group_number"]
        if left_out := len(compounds[_MOST_IN_HEADLINE:]):
            summary["further_entries"] = left_out
        return summary | pressure_if_any(output)

    @classmethod
    def methods_text(cls, outputs: list[Values]) -> str:
        counts = listed(len(output["entries"]) for output in outputs)
        return (
            f"Convex hulls are those of the formation energies at 0 K of {counts} phases, with the same "
            f"settings."
        )

    @classmethod
    def curves(cls, output: Values) -> dict[str, dict[str, Any]]:
        entries = output["entries"]
        keys = ("label", "formula", "formation_energy_per_atom_eV", "energy_above_hull_per_atom_eV")
        fractions = {
            f"x({name})": [e["fractions"][i] for e in entries] for i, name in enumerate(output["elements"])
        }
        return {"entries": {key: [entry[key] for entry in entries] for key in keys} | fractions}

    @classmethod
    def plot(cls, figure: "Figure", output: Values) -> None:
        from atomatic_wf.tasks.hull.plot import plot_hull

        plot_hull(figure, output)


def _fractions(structure: Structure, names: list[str]) -> np.ndarray:
    counts = Counter(structure.symbols)
    return np.array([counts[name] for name in names]) / len(structure)


def _shifts(candidates: list[Candidate], calculator: Calculator) -> dict[str, float]:
    """By label, in eV per atom. Where one oxide is shifted, all are, or they would not compare."""
    shifts = {
        name: shift for c in candidates for name, shift in calculator.reference_shifts(c.structure).items()
    }
    return {
        c.label: float(np.mean([shifts.get(symbol, 0.0) for symbol in c.structure.symbols]))
        for c in candidates
        if len(c.structure.elements) > 1 and NONMETALS & shifts.keys() & set(c.structure.elements)
    }


def _end_warnings(
    candidates: list[Candidate], ends: list[Any], added: set[str], pressure_GPa: float
) -> Iterator[str]:
    for end in (candidates[index] for index in ends):
        (element,) = end.structure.elements
        if not end.structure.pbc.any():
            yield elements.MOLECULE_DOUBT.format(element)
        elif end.label in added:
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
