"""The charge states of a point defect: their formation energies, and the levels between them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, TypedDict

import numpy as np
from pydantic import Field
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import as_dft
from atomatic_wf.calculators.electrons import BandStructure, FieldResponse
from atomatic_wf.calculators.electrostatics import Electrostatics, PotentialFound
from atomatic_wf.calculators.goals import BaseGoal, Goal
from atomatic_wf.calculators.methods import paired_method, scf_runs_to_relax_ions
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.physics.defects.medium import band_edges, static_dielectric
from atomatic_wf.physics.defects.reservoirs import Amount
from atomatic_wf.physics.host import defect_goal
from atomatic_wf.prose import Citation, listed
from atomatic_wf.structures.core.symmetry import operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import PURE_NUMBER
from atomatic_wf.workflow.task import Calculating, Request, Values, Workload
from atomatic_wf.workflow.uncertainty.part import Aim, HasUncertainty
from atomatic_wf.workflow.uncertainty.sums import CellEnergy, Sums

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHARGE_AIMS = {r"transition_levels_eV|charged_energies_eV": Aim()}
_ALL = (-2, -1, 1, 2)
_IN_A_BAND_EV = 0.05  # a state that lies this near to the crystal's own edge is taken for that band's
_SCHEME = Citation("Y. Kumagai and F. Oba, Phys. Rev. B 89, 195205 (2014)", "10.1103/PhysRevB.89.195205")
_Charge = Annotated[int, Field(ge=-6, le=6)]


class ChargesOutput(TypedDict):
    """The part of a defect's output that `charge_e` adds."""

    transition_levels_eV: NotRequired[
        Annotated[dict[str, float], "Such as `+2/0` → above the valence maximum; only those in the gap"]
    ]
    charged_energies_eV: NotRequired[
        Annotated[dict[str, float], "Charge → formation energy, with the Fermi level at the valence maximum"]
    ]
    charge_corrections_eV: NotRequired[Annotated[dict[str, float], "Charge → what that energy includes"]]
    charge_e: NotRequired[Annotated[int, "If one was given; `formation_energy_eV` is then that state's"]]
    host_gap_eV: NotRequired[Annotated[float, "The crystal's, by this method"]]
    static_dielectric_constant: NotRequired[Annotated[float, "A third of the tensor's trace", PURE_NUMBER]]


@dataclass(frozen=True)
class Neutral:
    """The relaxed neutral defect, from which each charge starts."""

    perfect: CellEnergy
    cell: CellEnergy
    centre: np.ndarray
    formation: Amount


class TakesCharges(HasUncertainty):
    """The base of tasks whose defect may be charged."""

    charge_e: _Charge | tuple[_Charge, ...] | Literal["all"] = Field(
        0, description="With DFT: a charge, a list of them, or `all` for −2 to +2"
    )
    dielectric_constant: float | None = Field(
        None, ge=1, le=1e4, description="The static one, which screens a charge; default: computed"
    )

    varied_goals = (Goal, Electrostatics)

    @property
    def charges(self) -> tuple[int, ...]:
        """Those that are wanted besides the neutral state."""
        if self.charge_e == "all":
            return _ALL
        return tuple(sorted(set(np.atleast_1d(self.charge_e).tolist()) - {0}))

    @override
    def asked_goals(self) -> tuple[type[BaseGoal], ...]:
        return (*self.goals, Electrostatics, BandStructure) if self.charges else self.goals

    def check_charges(self, calculator: Calculator, structure: Structure) -> None:
        """Raise InputError if the calculator cannot tell how the crystal screens a charge."""
        if not self.charges or self.dielectric_constant:
            return
        if FieldResponse not in calculator.goals or as_dft(calculator).obstacle(FieldResponse, structure):
            raise InputError(
                "These settings cannot compute how the crystal screens. Give its static dielectric_constant."
            )

    def workload_of_charges(self, primitive: Structure, calculator: Calculator, n_cells: int) -> Workload:
        """Guess what the charged states add. Half of them have spin."""
        if not self.charges:
            return Workload(0, 0.0)
        n_operations = len(operations(primitive))
        each = calculator.core_seconds(primitive, max(n_operations // len(primitive), 1), n_cells)
        medium = (20 + 30 * len(primitive)) * calculator.core_seconds(primitive, n_operations)
        return Workload(
            len(self.charges) + 4, (2 + 1.5 * len(self.charges) * scf_runs_to_relax_ions()) * each + medium
        )

    def with_charges(
        self, material: Material, neutral: Neutral
    ) -> Calculating[tuple[Material, Values, Sums]]:
        """Relax the defect in each charge, and return what that adds to the output, or changes in it."""
        valence, conduction = yield from band_edges(material)
        given = self.dielectric_constant
        dielectric = given * np.eye(3) if given else (yield from static_dielectric(material))
        requests = _requests(material, neutral, self.charges)
        perfect, *found = yield list(requests.values())
        cells = {}
        for charge, own in zip((0, *self.charges), found, strict=True):
            cells[charge] = CellEnergy(
                requests[charge].label, own.structure, requests[charge].method, own.energy_eV
            )

        energies, corrections, spilled = {}, {}, []
        for charge, own in zip(cells, found, strict=True):
            correction, shift = _correction(perfect, own, neutral.centre, dielectric, charge)
            if charge and _spills(perfect, own, shift, charge):
                spilled.append(charge)
                continue
            corrections[charge] = correction
            charging = (
                Amount.of(cells[charge]) - Amount.of(cells[0]) + Amount(charge * valence + correction, [])
            )
            energies[charge] = neutral.formation + charging if charge else neutral.formation

        levels = transition_levels(energies, conduction - valence)
        output: dict[str, Any] = {
            "transition_levels_eV": {name: level.eV for name, level in levels.items()},
            "charged_energies_eV": {_signed(charge): own.eV for charge, own in sorted(energies.items())},
            "charge_corrections_eV": {_signed(charge): own for charge, own in sorted(corrections.items())},
            "host_gap_eV": conduction - valence,
            "static_dielectric_constant": float(np.trace(dielectric)) / 3,
        }
        sums: Sums = {("transition_levels_eV", name): level.terms for name, level in levels.items()}
        sums |= {("charged_energies_eV", _signed(charge)): own.terms for charge, own in energies.items()}
        if isinstance(self.charge_e, int):
            if spilled:
                raise CalculationError(f"{_spill_text(spilled)} Try `charge_e: all`, or a larger supercell.")
            output |= {"charge_e": self.charge_e, "formation_energy_eV": energies[self.charge_e].eV}
            sums["formation_energy_eV",] = energies[self.charge_e].terms
        note = (
            "Levels and charged energies count from the valence maximum of this method, whose gap of "
            f"{conduction - valence:.2f} eV is too small. {_spill_text(spilled)}"
        )
        return material.noted(note.strip()), output, sums


def transition_levels(energies: dict[int, Amount], gap_eV: float) -> dict[str, Amount]:
    """Return the Fermi levels in the gap at which the lowest state changes, from the lowest."""
    levels, charge = {}, min(energies, key=lambda own: (energies[own].eV, own))
    while lower := [own for own in energies if own < charge]:
        crossings = {own: (energies[own] - energies[charge]) * (1 / (charge - own)) for own in sorted(lower)}
        following = min(crossings, key=lambda own: crossings[own].eV)
        if crossings[following].eV > gap_eV:
            break
        levels[f"{_signed(charge)}/{_signed(following)}"], charge = crossings[following], following
    return levels


def charges_summary(output: Values) -> dict[str, Any]:
    """Return what the charges add to a headline."""
    if "transition_levels_eV" not in output:
        return {}
    shown = {key: output[key] for key in ("charge_e", "transition_levels_eV", "host_gap_eV") if key in output}
    return shown if output["transition_levels_eV"] else shown | {"transition_levels_eV": None}


def charges_text(outputs: list[Values]) -> str:
    """Return the methods text's sentence on charged cells, if there are any."""
    if not any("charged_energies_eV" in output for output in outputs):
        return ""
    return (
        " Charged cells were relaxed from the neutral one, and corrected for their images and their "
        f"potential {_SCHEME}."
    )


def draw_diagram(axes: "Axes", output: Values) -> None:
    """Draw each charge's formation energy against the Fermi level, and the lowest of them in bold."""
    gap, levels = output["host_gap_eV"], output["transition_levels_eV"]
    fermi = np.array([0, *sorted(levels.values()), gap])
    lines = {name: energy + int(name) * fermi for name, energy in output["charged_energies_eV"].items()}
    for name, line in lines.items():
        axes.plot(fermi, line, "--", linewidth=1, label=f"charge {name}")
    lowest = np.min(list(lines.values()), axis=0)
    axes.plot(fermi, lowest, "o-", color="black", linewidth=2, markevery=slice(1, -1))
    for (name, level), energy in zip(
        sorted(levels.items(), key=lambda item: item[1]), lowest[1:], strict=False
    ):
        axes.annotate(f"{name}: {level:.2f} eV", (level, energy), (6, -14), textcoords="offset points")
    axes.set(
        xlim=(0, gap), xlabel="Fermi level above the valence maximum (eV)", ylabel="Formation energy (eV)"
    )
    axes.legend()


def _signed(charge: int) -> str:
    return f"{charge:+d}" if charge else "0"


def _requests(
    material: Material, neutral: Neutral, charges: tuple[int, ...]
) -> dict[int | None, Request[PotentialFound]]:
    """Return those for the perfect cell, and then for the defect by its charge."""
    code, cell, perfect = as_dft(material.calculator), neutral.cell, neutral.perfect
    requests: dict[int | None, Request[PotentialFound]] = {
        None: Request("potential of the crystal", perfect.structure, perfect.method, Electrostatics())
    }
    paired = paired_method(code, cell.structure, material.gap) | {"kpoints": cell.method["kpoints"]}
    for charge in 0, *charges:
        method = code.charged(paired, cell.structure, charge) if charge else cell.method
        goal = Electrostatics(defect_goal(code).max_force_eV_A if charge else 0.0)
        requests[charge] = Request(f"charge {_signed(charge)}", cell.structure, method, goal)
    return requests


def _correction(
    perfect: PotentialFound, found: PotentialFound, centre: np.ndarray, dielectric: np.ndarray, charge: int
) -> tuple[float, float]:
    """Return what is added to the cell's energy, and to its band energies to meet the crystal's."""
    from atomatic_wf.physics.defects.image_charge import far_potentials, image_energy

    levels = perfect.site_potentials_eV, found.site_potentials_eV
    cells = perfect.structure, found.structure
    offset = float(far_potentials(*cells, levels, centre, dielectric, charge).mean())
    shift = float(far_potentials(*cells, levels, centre, dielectric, 0).mean())
    return image_energy(found.structure.cell, dielectric, charge) - charge * offset + 0.0, shift


def _spills(perfect: PotentialFound, found: PotentialFound, shift: float, charge: int) -> bool:
    """Tell whether added electrons lie in the crystal's conduction band, or holes in its valence band."""
    if charge < 0:
        last = found.fermi_level_eV if found.highest_filled_eV is None else found.highest_filled_eV
        return last + shift > (perfect.lowest_empty_eV or perfect.fermi_level_eV) - _IN_A_BAND_EV
    first = found.fermi_level_eV if found.lowest_empty_eV is None else found.lowest_empty_eV
    return first + shift < (perfect.highest_filled_eV or perfect.fermi_level_eV) + _IN_A_BAND_EV


def _spill_text(spilled: list[int]) -> str:
    if not spilled:
        return ""
    return (
        f"A charge of {listed(map(_signed, spilled))} spills into the crystal's bands, so it is no state of "
        "the defect."
    )
