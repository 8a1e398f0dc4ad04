"""Plug-ins that reach the corners of the mechanism, sound and faulty."""

from dataclasses import dataclass
from typing import Annotated, TypedDict

import numpy as np
from ase.calculators.emt import EMT
from pydantic import Field

from atomatic_wf.plugin import AseCalculator, AseGoal, GoalResult, Inputs, Request, Task


class RankingOutput(TypedDict):
    lowest: Annotated[str, "Its label"]
    energies_per_atom_eV: Annotated[dict[str, float], "By label"]


class Ranking(Task):
    """Which candidate has the lowest energy."""

    candidates: Inputs = Field(description="Steps or jobs")

    Output = RankingOutput
    headline = ("lowest",)
    takes_structure = False

    def run(self, material):
        materials = {given.label: given.material for given in self.candidates}
        outcomes = yield [Request(label, m.structure, m.method()) for label, m in materials.items()]
        energies = {label: o.energy / len(o.structure) for label, o in zip(materials, outcomes, strict=True)}
        assert all(given.task == "relax" and given.output["n_atoms"] for given in self.candidates)
        return material, {"lowest": min(energies, key=energies.get), "energies_per_atom_eV": energies}


@dataclass
class Values(GoalResult):
    values_eV: np.ndarray


@dataclass(frozen=True)
class PerAtom(AseGoal[Values]):
    repeats: int = 1
    seed: int = 0

    kind = "site_energies/1"
    result = Values

    def meet(self, atoms):
        energies = np.tile(atoms.get_potential_energies(), self.repeats)
        return Values(energies + self.seed * np.random.default_rng(self.seed).random(len(energies)))


class SiteOutput(TypedDict):
    energies_eV: Annotated[np.ndarray, "Of each atom"]
    expansion_per_K: Annotated[float, "A small number"]


class SiteEnergies(Task):
    """The energy of each atom."""

    Output = SiteOutput
    headline = ("expansion_per_K",)
    goals = (PerAtom,)
    default_calculator = "emt"

    def run(self, material):
        [found] = yield [Request("sites", material.structure, material.method(), PerAtom())]
        return material, {"energies_eV": found.values_eV, "expansion_per_K": 4.9e-5}


class Trajectory(Task):
    """A chain of large results."""

    rounds: int = Field(description="How many")
    size: int = Field(description="Numbers in each")

    goals = (PerAtom,)
    needs_relaxed = False

    def run(self, material):
        for seed in range(1, self.rounds + 1):
            [found] = yield [Request("part", material.structure, material.method(), PerAtom(self.size, seed))]
        return material, {"last_eV": found.values_eV}


class CarelessOutput(TypedDict):
    size: Annotated[float, "With no unit"]
    promised_eV: Annotated[float, "Never given"]


class Careless(Task):
    loose: int = 0

    Output = CarelessOutput
    headline = ("typo",)
    needs = ("moments",)
    calculates = False

    def run(self, material):
        return material, {"size": 1.5, "extra": np.random.default_rng().random()}


class Inverted(AseCalculator):
    """Its stress has the other sign."""

    def make(self):
        calculator = EMT()
        calculator.get_stress = lambda atoms=None: -EMT.get_stress(calculator, atoms)
        return calculator


class CountingOutput(TypedDict):
    n_counted: Annotated[int, "Atoms"]


class Counting(Task):
    """It is installed under the name of a built-in edit."""

    Output = CountingOutput
    headline = ("n_counted",)
    calculates = False
    needs_relaxed = False

    def run(self, material):
        return material, {"n_counted": len(material.structure)}
