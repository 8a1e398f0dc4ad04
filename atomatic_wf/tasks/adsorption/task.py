"""The task `adsorption`: its parameters, and the order of its calculations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_serializer
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.methods import dipole_corrected, has_dipole_correction, scf_runs_to_relax_ions
from atomatic_wf.calculators.references import for_reference
from atomatic_wf.errors import InputError
from atomatic_wf.physics.crystal import prepare_crystal
from atomatic_wf.physics.host import defect_goal, prepare_host
from atomatic_wf.physics.slabs import poses
from atomatic_wf.physics.slabs.adsorbate import Adsorbate
from atomatic_wf.physics.slabs.miller import OneFace
from atomatic_wf.physics.slabs.slab_task import USUAL_LAYERS, USUAL_THICKNESS_A, SlabTask, as_two
from atomatic_wf.physics.survey import gap_before_moving_ions
from atomatic_wf.prose import values_of
from atomatic_wf.structures.core.flat import is_free_standing, is_layer
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.tasks.adsorption.findings import AdsorptionOutput, Findings
from atomatic_wf.tasks.adsorption.free_energy import SOFTEST_PER_CM, Vibrating, free_energy_sums
from atomatic_wf.tasks.adsorption.search import Search
from atomatic_wf.tasks.adsorption.setup import Setup, SlabSize, set_up, set_up_given
from atomatic_wf.tasks.adsorption.thinner import with_same_vibrations, without_lowest_plane
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.stored import SUMS
from atomatic_wf.workflow.task import Calculating, Request, Values, Workload, relaxation_goal
from atomatic_wf.workflow.task_parts import AdsorbingTask, HasCells
from atomatic_wf.workflow.uncertainty.part import Aim, HasUncertainty, Knob, Notch
from atomatic_wf.workflow.uncertainty.sums import CellEnergy, Sum

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Count = Annotated[int, Field(ge=1, le=20)]


class Adsorption(SlabTask, AdsorbingTask, HasCells, HasUncertainty):
    """The adsorption energy of an atom or a small molecule on each distinct site of a face or layer.

    E(slab with it) − E(slab) − E(reference). The reference of H, N, O, F and Cl is half their molecule, and
    that of anything else is itself. Zero-point energies are only in the [free energies](#free-energies).
    With DFT there is a dipole correction, and all three share their cutoffs.

    The slab is at least 7 Å and four planes thick: Cu has four of (111), and ten of (211). `layers` or
    `thickness_A` replaces that rule. The lower half is fixed, and a compound's slab is made of whole formula
    units. Unless `size` is given, the slab is widened until the molecule has room to lie down.

    The sites are `top`, `bridge`, `long_bridge`, `fcc`, `hcp` and `hollow`; in a compound with their
    elements, as in `top_O`. On a stepped face they cover the terraces, and are numbered, as in `hollow_2`.
    A relaxation keeps each site's symmetry, so one that is not the best may be a saddle point. An adsorbate
    that slides counts for the site where it stops, and is listed in `moved`.
    `atomatic export JOB --cell fcc -o fcc.cif` writes a relaxed cell.

    ## Molecules

    A molecule starts on its S, P, N, O or C atom, and CO on its C; one that is not linear starts tilted.
    Further poses follow, unless `orientations` is `upright`:

    - A linear molecule is tilted by 15° for a single point. Where that costs under 0.02 eV, it is relaxed
      again from 45°. So OH leans on a top site.
    - H₂, and any molecule with two atoms that are not hydrogen, is also laid flat on each site, in each
      distinct direction. So O₂ lies across a bridge or a hollow.

    These are relaxed to 0.1 eV/Å, and finished only if they may be the best on their site. A lying molecule
    counts for the site under its middle. With `anchor`, only poses that bind by that element count. Other
    conformers of a large molecule are not searched.

    ## Free energies

    With `temperature_K`, the adsorbate's atoms are moved by ±0.01 Å on each site, with the slab at rest. Its
    modes count as harmonic oscillators, and the reference as an ideal gas at `pressure_bar`. For H at 298 K
    and 1 bar this is the ΔG of the computational hydrogen electrode at 0 V. No entropy of mixing on the sites
    is added, and no solvent.

    A mode below 50 cm⁻¹ counts as 50 cm⁻¹. A site with an imaginary mode beyond that is a saddle point, and
    has no free energy. With DFT, the error bar is that of the energies; the frequencies' own is not in it.

    ## Layers and your own slab

    A layer such as graphene, or a slab from a file or from [`slab`](slab.md), is used with its own lattice
    and its own fixed atoms, and with 16 Å of vacuum. Its upper face is covered. `size` repeats the given
    cell. Without it, a single period is repeated 2×2, or a sheet's to 7 Å, and a wider cell stays as it is.

    The middle of a ring is a `hollow`. On a sheet, a molecule within 4.5 Å counts as adsorbed, although only
    dispersion holds it. The thickness is your choice there, and so it is not in the error bar.

    ## Random alloys

    A [random alloy](sqs.md) has its parent lattice's faces and sites. Each site is tried once for each set of
    elements at its corners, which `environments_eV` lists, and the site's energy is the lowest of those. The
    top plane is the one nearest to the alloy's composition, and nothing segregates.

    ## Checks

    - A polar face and a pressure are refused. If the adsorbate stays whole on no site, there is no number.
    - Each of these is a warning: an adsorbate that dissociates, leaves or sinks, a slab whose atoms move by
      over 1 Å, a slab under 5 Å, a `size` in which the molecule cannot lie, and a potential that was not made
      for the adsorbate.
    """

    adsorbate: str = Field(max_length=60, description="An element or a molecule, such as O or CO")
    miller: OneFace | None = Field(
        None, description="The face, as for `surface`; default: the first of its list"
    )
    size: Annotated[tuple[_Count, _Count], BeforeValidator(as_two)] = Field(
        (2, 2), description="Repeats of the face's primitive cell; if not given, more for a long molecule"
    )
    layers: int = Field(
        USUAL_LAYERS, ge=2, le=40, description="Planes of atoms; if not given, more to reach 7 Å"
    )
    thickness_A: float | None = Field(None, ge=2, le=100, description="Or: at least this thickness")
    orientations: Literal["all", "upright"] = Field(
        "all", description="`upright` tries no leaning or lying molecule"
    )
    anchor: str | None = Field(None, max_length=30, description="The element by which a molecule binds")
    reference: Literal["usual", "atom"] = Field(
        "usual", description="`atom` counts from the free atom, not ½ O₂"
    )
    temperature_K: float | None = Field(None, gt=0, le=5000, description="Also give free energies, at this")
    pressure_bar: float = Field(1.0, gt=0, le=1e4, description="Of the gas, for those")

    Output = AdsorptionOutput
    title = "Adsorption"
    headline = (
        "adsorbate",
        "miller",
        "adsorption_energy_eV",
        "adsorption_free_energy_eV",
        "temperature_K",
        "site",
        "reference",
        "coverage",
    )
    dimensions = (2, 3)
    trusts_emt = False
    aims = {r"adsorption_(free_)?energy_eV|site_(free_)?energies_eV": Aim(0.05, 2.0, "adsorption")}
    phrases = {r"(?:adsorption|chemisorption)(?: (?:energ(?:y|ies)|sites?))?": None}
    usual_parameters = ("miller",)

    @model_serializer(mode="wrap")
    def _without_unset_sizes(self, dump: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        """Leave out `size` and `layers` unless they were given, since only then are they binding."""
        unset = {"size", "layers"} - self.model_fields_set
        return {key: value for key, value in dump(self).items() if key not in unset}

    @override
    def added_elements(self) -> tuple[str, ...]:
        return self._adsorbate.standing.elements

    @override
    def preview(self, structure: Structure) -> Imported:
        setup = self._setup(structure)
        return Imported(structure, setup.notes, setup.warnings)

    @override
    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        if pressure_GPa:
            raise InputError(f"A slab cannot hold {pressure_GPa:g} GPa. Relax at 0 GPa for this.")

    @override
    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        covered = self._adsorbate.on(self._setup(structure).substrate.unit, np.zeros(2))
        super().check_calculator(calculator, covered)
        for_reference(calculator, covered, self._adsorbate.reference).check(self._adsorbate.reference)

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        setup, adsorbate = self._setup(structure), self._adsorbate
        covered = adsorbate.on(setup.slab, np.zeros(2)).replace(pbc=[True, True, False])
        count = len(setup.substrate.sites)
        if self._tries_poses:
            for site in {site.name: site for site in setup.substrate.sites}.values():
                count += 1 + len(poses.lying(adsorbate.standing, site))
        n_by_potential = 15 if len(adsorbate.standing) < 3 else 45  # a bent molecule turns for long
        n_steps = scf_runs_to_relax_ions() if is_dft(calculator) else n_by_potential
        relaxing = Workload(count + 2, (count + 0.5) * n_steps * calculator.core_seconds(covered, 4))
        n_displaced = 6 * len(adsorbate.standing) * len(setup.substrate.sites) if self.temperature_K else 0
        return relaxing + Workload(n_displaced, n_displaced * calculator.core_seconds(covered, 1))

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        material = yield from _prepared(material)
        setup = self._setup(material.structure)
        search, apart = yield from self._before_contact(material, setup)
        standing = yield from search.standing()
        others = []
        if self._tries_poses:
            others = yield from search.other_poses(standing, setup.may_lie)
        if self.anchor:
            others = [own for own in others if search.adsorbate.is_on_anchor(own.outcome.structure)]
        findings = Findings(setup, search, apart, standing, others)
        material, output, sums = material.warned(*findings.warnings()), findings.output(), findings.sums()
        if not self.temperature_K:
            return material, {**output, SUMS: sums}

        _, (_, alone) = apart
        vibrating = yield from Vibrating.measured(
            search, findings.rests, alone, self.temperature_K, self.pressure_bar
        )
        free = vibrating.output(output["site_energies_eV"])
        sums |= free_energy_sums(free, sums)
        return material.warned(*vibrating.warnings(free)), {**output, **free, SUMS: sums}

    @override
    def knobs(self, material: Material, output: Values) -> list[Knob]:
        if output["miller"] is None:
            return []
        count = output["n_layers"]
        coarser, now, finer = (
            Notch(own, f"{own} layers", {"layers": own, "thickness_A": None})
            for own in (max(round(0.75 * count), 2), count, round(1.5 * count))
        )
        if is_dft(material.calculator) and len(material.structure.elements) == 1:
            coarser = Notch(count - 1, f"{count - 1} layers", shortcut=partial(without_lowest_plane, output))
        elif self.temperature_K and not is_dft(material.calculator):
            cold = self.at(coarser).model_copy(update={"temperature_K": None})
            coarser = replace(coarser, shortcut=partial(with_same_vibrations, cold.run(material), output))
        is_given = "layers" in self.model_fields_set or bool(self.thickness_A)
        return [Knob("thickness", now, coarser if count > 2 else None, finer, 3, is_given, lends_cells=True)]

    def _before_contact(self, material: Material, setup: Setup) -> Calculating[tuple[Search, Sum]]:
        """Relax the slab and the reference apart. Return the search on that slab, and their energies."""
        calculator, adsorbate, reference = material.calculator, self._adsorbate, self._adsorbate.reference
        covered = adsorbate.on(setup.slab, setup.substrate.sites[0].place)
        method = calculator.method(covered.replace(pbc=[True, True, False]), material.gap, "defect")
        method, goal = dipole_corrected(calculator, method), defect_goal(calculator)
        method_alone = for_reference(calculator, covered, reference).method(reference, Gap())
        goal_alone = relaxation_goal(calculator, "ions" if len(reference) > 1 else "nothing")
        bare, free = yield [
            Request("bare slab", setup.slab, method, goal),
            Request(f"free {reference.formula}", reference, method_alone, goal_alone),
        ]
        search = Search(adsorbate, setup.substrate, bare.structure, method, goal, setup.is_sheet)
        alone = CellEnergy.of(f"free {reference.formula}", free, method_alone)
        return search, [(1.0, CellEnergy.of("bare slab", bare, method)), (adsorbate.share, alone)]

    @override
    def may_be_misjudged_by(self, calculator: Calculator) -> bool:
        return not calculator.knows("free_atoms" if len(self._adsorbate.reference) == 1 else "molecules")

    @override
    def measured_case(self, structure: Structure) -> str | None:
        if self.reference != "usual" or is_layer(structure):
            return None
        face = self.miller or self.faces_of(structure).usual()[0]
        return f"{self._adsorbate.standing.formula} on ({face})"

    @property
    def _adsorbate(self) -> Adsorbate:
        return Adsorbate.named(self.adsorbate, self.anchor, self.reference == "atom")

    @property
    def _tries_poses(self) -> bool:
        return self.orientations == "all" and len(self._adsorbate.standing) > 1

    def _setup(self, structure: Structure) -> Setup:
        size = SlabSize(*self._least_planes_and_thickness(), self.size, "size" in self.model_fields_set)
        tumbling = self._adsorbate if self._tries_poses else None
        if is_layer(structure):
            if self.miller or self.thickness_A or "layers" in self.model_fields_set:
                raise InputError(
                    f"{structure.composition} is a slab or layer already. Leave out miller, layers and "
                    "thickness_A, or give the bulk crystal."
                )
            return set_up_given(structure, size, tumbling)
        faces = self.faces_of(structure)
        return set_up(faces, self.miller or faces.usual()[0], size, tumbling, structure.formula)

    def _least_planes_and_thickness(self) -> tuple[int, float]:
        if "layers" in self.model_fields_set:
            return self.layers, self.thickness_A or 0.0
        if self.thickness_A:
            return 2, self.thickness_A
        return self.layers, USUAL_THICKNESS_A

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        sites = dict(list(output["site_energies_eV"].items())[:7])
        more = {"site_energies_eV": sites, "moved": dict(list(output["moved"].items())[:6])}
        summary = {key: value for key, value in super().summary(output).items() if value is not None}
        if output.get("free_energy_site", output["site"]) != output["site"]:
            summary["free_energy_site"] = output["free_energy_site"]
        if output["site"] in output.get("tilts_deg", {}):
            summary["tilt_deg"] = round(output["tilts_deg"][output["site"]])
        return summary | {key: value for key, value in more.items() if value}

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        is_corrected = any(has_dipole_correction(output["method"]) for output in outputs)
        corrected = " and a dipole correction" if is_corrected else ""
        fixed = "the lower half fixed" if all(own["miller"] for own in outputs) else "their own constraints"
        text = (
            f"Adsorption energies are counted from {values_of(outputs, 'reference')}, without zero-point "
            f"energies, at coverages of {values_of(outputs, 'coverage')} monolayers on slabs of "
            f"{values_of(outputs, 'n_layers')} layers, with {fixed}{corrected}."
        )
        warm = [output for output in outputs if "temperature_K" in output]
        if warm:
            text += (
                f" Free energies at {values_of(warm, 'temperature_K')} K take the adsorbate as harmonic on a "
                f"rigid slab, with no mode below {SOFTEST_PER_CM:g} cm⁻¹, and the reference as an ideal "
                f"gas at {values_of(warm, 'pressure_bar')} bar."
            )
        return text

    @classmethod
    @override
    def cell_labels(cls, output: Values) -> dict[str, str]:
        standing = {site: f"on {start}" for site, start in output["started_on"].items()}
        return output.get("calculations", standing) | {"bare": "bare slab"}

    @classmethod
    @override
    def plot(cls, figure: "Figure", output: Values) -> None:
        energies, axes = output["site_energies_eV"], figure.subplots()
        axes.bar_label(axes.bar(list(energies), list(energies.values()), width=0.55), fmt="%.3f", padding=3)
        axes.axhline(0, color="0.3", linewidth=0.8)
        axes.use_sticky_edges = False
        free = output.get("site_free_energies_eV")
        if free:
            at = f"Free energy at {output['temperature_K']:g} K"
            axes.plot(list(free), list(free.values()), "D", color="#d55e00", label=at)
            axes.legend(frameon=False)
        face = f" on ({output['miller']})" if output["miller"] else ""
        where = f"{output['adsorbate']}{face}, {output['coverage']:.2g} monolayers"
        label = f"Adsorption energy (eV), from {output['reference']}"
        axes.set(xlabel=f"Site of {where}", ylabel=label, xlim=(-1, len(energies)), ymargin=0.1)


def _prepared(material: Material) -> Calculating[Material]:
    """Return the crystal or sheet at rest with this calculator. A slab keeps the lattice that it has."""
    if not is_layer(material.structure):
        return (yield from prepare_host(material)).material
    if is_free_standing(material.structure):
        return (yield from prepare_crystal(material, or_layer=True)).material
    if material.context.survey is None:
        gap = yield from gap_before_moving_ions(material.calculator, material.structure)
        return material.knowing(survey=gap.to_dict())
    return material
