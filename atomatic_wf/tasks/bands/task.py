"""The task `bands`: the gap, the bands and the density of states."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from ase.geometry import cell_to_cellpar
from pydantic import Field, model_validator
from typing_extensions import override

from atomatic_wf.calculators.band_edges import frontier, gap_among
from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.dft import HasHybridBands
from atomatic_wf.calculators.electrons import BandEnergies, BandStructure
from atomatic_wf.calculators.goals import Gap, Goal
from atomatic_wf.calculators.hubbard import ions_that_need_U
from atomatic_wf.calculators.mesh import GAP_FORMERS
from atomatic_wf.calculators.methods import feels_fermi_surface
from atomatic_wf.calculators.sampling import mesh_of
from atomatic_wf.errors import InputError
from atomatic_wf.physics.band_path import BandPath, path_columns
from atomatic_wf.physics.crystal import Crystal, prepare_crystal
from atomatic_wf.physics.description import lattice_constants
from atomatic_wf.structures.core.flat import is_layer, plane_constants, reduce_layer
from atomatic_wf.structures.core.reduction import distinct_sites, reduce_cell
from atomatic_wf.structures.core.symmetry import operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.tasks.bands.cell import crystal_for_hybrid
from atomatic_wf.tasks.bands.edges import edges_of, gaps_by_spin
from atomatic_wf.tasks.bands.output import BandsOutput
from atomatic_wf.tasks.bands.remarks import HSE06_FRACTION, USUAL_FRACTION, methods_text, with_remarks
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import Calculating, Request, Values, Workload, calculate, pressure_if_any
from atomatic_wf.workflow.task_parts import (
    ChecksCalculator,
    HasCurves,
    HasMeasurements,
    HasOverlay,
    PrefersHybrid,
)
from atomatic_wf.workflow.uncertainty.part import Aim, HasUncertainty
from atomatic_wf.workflow.uncertainty.values import Numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPINS = ("up", "down")
_MOST_HYBRID_HOURS = 1.0
_HYBRID_POINTS = 70  # at which the exchange is computed, for a usual crystal
_FOR_A_LAYER = 3  # times a crystal's estimate, as measured for MoS₂
# HSE06's gaps are this far off in the median, over the 464 solids of MaxGrossmann/mbpt_benchmark.
_HYBRID_SHARE = 0.16


class Bands(PrefersHybrid, ChecksCalculator, HasCurves, HasOverlay, HasMeasurements, HasUncertainty):
    """Electronic band structure, density of states and band gap, by DFT.

    By default the gap is one to set beside experiment: the screened hybrid HSE with spin–orbit coupling, by
    `gpaw`, with PBE's gap beside it. A metal, a magnetic compound, and a cell that would take more than a
    core-hour get PBE, as does any step with `espresso` or `functional: pbe`. [Gaps](../semiconductors.md) has
    the method and its measured errors.

    It takes crystals and layers. With no `relax` step before it, the cell is as you gave it. After one, PBE
    takes its own cell; the hybrid takes the measured lattice where that is known, and else PBEsol's. Energies
    count from the valence maximum, or in a metal from the Fermi level.

    One density serves three sets of points: seekpath's path (for a layer, ASE's), a mesh, and a search that
    starts from the best of those two and follows each edge of the gap to within 1 meV. So an edge is found
    between special points, as in Si, and off the path. Labels belong to the primitive cell, which magnetic
    order may enlarge; Γ is `G` in keys.

    The density of states is interpolated linearly on the mesh, in bins of 0.04 eV, so none leaks into a gap.
    A false dip may appear where bands cross; a larger `dos_mesh_factor` narrows it. It ends where the highest
    band that was computed begins. Its projections are on atomic orbitals, which hold most of a filled
    state and less of an empty one.

    ## Checks

    - If the first, coarse survey took a metal for an insulator or the reverse, the density is computed again.
    - Warnings: spin–orbit coupling, if it is left out, for a gap with Sb, Te, I or an element from Hf on; a
      magnetic oxide, sulfide or halide with no Hubbard U; moments that collapse or change their order.
    - Notes: that PBE's gaps are too small; a verdict on a direct gap that hangs on less than 0.05 eV.
    """

    functional: Literal["pbe", "hse06"] | None = Field(
        None, description="Default: for a gap, HSE with a little more exchange"
    )
    spin_orbit: bool | None = Field(None, description="Default: with the hybrid, unless it has moments")
    exchange_fraction: float | None = Field(
        None, gt=0, le=1, description="Of the hybrid; default: 0.3, or 0.25 for hse06"
    )
    masses: bool | None = Field(None, description="Find effective masses; default: with the hybrid")
    path_spacing_per_A: float = Field(
        0.05, ge=0.005, le=0.5, description="Between points of the path, with 2π"
    )
    dos_mesh_factor: float | None = Field(
        None, ge=1, le=6, description="The mesh against the density's; default: 2, or 1.5 for a bulk metal"
    )
    n_empty_bands: int | None = Field(None, ge=2, le=2000, description="Default: 4, and one for each atom")

    Output = BandsOutput
    title = "Band structure"
    headline = ("gap_eV", "is_direct", "direct_gap_eV", "valence_maximum", "conduction_minimum", "lattice_A")
    dimensions = (2, 3)
    goals = (Goal, BandStructure)
    trusts_emt = False
    shows_measured = True
    aims = {r"(direct_)?gap_eV": Aim(0.03, 1.0, "gap")}
    varied_goals = (BandStructure,)
    phrases = {
        r"(?:(?:electronic|fundamental|indirect) )?(?:band ?|energy )gaps?": "gap_eV",
        r"direct (?:band ?)?gaps?": "direct_gap_eV",
        r"(?:electronic )?band ?(?:structures?|diagrams?)|electronic (?:structure|bands)": None,
        r"(?:^|(?<=^plot the )|(?<=^show the ))bands(?= of)": None,  # elsewhere they may be the phonons'
        r"(?:(?:electronic|projected|partial|total) )*(?:densit(?:y|ies) of states|p?dos)": None,
    }

    @model_validator(mode="after")
    def _check_one_functional(self) -> Self:
        if self.functional == "pbe" and self.exchange_fraction:
            raise ValueError("PBE has no exchange_fraction. Leave out one of the two.")
        return self

    @override
    def insists_on_hybrid_code(self) -> bool:
        return bool(self.functional == "hse06" or self.exchange_fraction or self.spin_orbit)

    @override
    def obstacle_to_hybrid(self, structure: Structure, calculator: HasHybridBands) -> str | None:
        primitive = _primitive(structure)
        if self.functional == "pbe":
            return "PBE was asked for"
        if GAP_FORMERS.isdisjoint(primitive.elements):
            return "it should be a metal"
        if any(calculator.moments(primitive)) or ions_that_need_U(primitive) or calculator.has_U(primitive):
            return "it may be magnetic"
        if primitive.numbers.sum() % 2:
            return "its odd number of electrons makes it a metal"
        hours = self._hybrid_seconds(primitive, calculator) / 3600
        if hours > _MOST_HYBRID_HOURS:
            return f"a hybrid would take about {hours:.2g} core-hours (`exchange_fraction: 0.3` asks for it)"
        return None

    def _is_hybrid(self, structure: Structure, calculator: HasHybridBands) -> bool:
        is_asked = self.functional == "hse06" or self.exchange_fraction
        return bool(is_asked or not self.obstacle_to_hybrid(structure, calculator))

    @override
    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        primitive = _primitive(structure)
        calculator.check(primitive)
        if not self.insists_on_hybrid_code():
            return
        if not isinstance(calculator, HasHybridBands):
            raise InputError("A hybrid and spin–orbit coupling need the calculator gpaw. Name that, or none.")
        if self.spin_orbit and any(calculator.moments(primitive)):
            raise InputError("Spin–orbit coupling is only for crystals without moments. Leave it out.")
        if self._is_hybrid(structure, calculator) and calculator.has_U(primitive):
            raise InputError("A hybrid and a Hubbard U mend the same error. Give `hubbard_U_eV: none`.")

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = _primitive(structure)
        if isinstance(calculator, HasHybridBands) and self._is_hybrid(structure, calculator):
            return Workload(1, self._hybrid_seconds(primitive, calculator))
        return Workload(1, self._plain_seconds(primitive, calculator))

    def _plain_seconds(self, primitive: Structure, calculator: Calculator) -> float:
        scf = calculator.core_seconds(primitive, len(operations(primitive)))
        return scf * (2 + (self.dos_mesh_factor or 2) ** 3)

    def _hybrid_seconds(self, primitive: Structure, calculator: HasHybridBands) -> float:
        each = calculator.exchange_seconds(primitive, calculator.hybrid_mesh(primitive, Gap()))
        seconds = self._plain_seconds(primitive, calculator) + _HYBRID_POINTS * each
        return seconds * (_FOR_A_LAYER if is_layer(primitive) else 1)

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, BandsOutput]]:
        material = replace(material, structure=material.structure.replace(fixed=None))
        calculator = material.calculator
        if not isinstance(calculator, HasHybridBands):
            return (yield from self._by_pbe(material))
        if self._is_hybrid(material.structure, calculator):
            crystal, lattice = yield from crystal_for_hybrid(material, calculator)
            method = calculator.hybrid_method(crystal.primitive, crystal.material.gap)
            usual = HSE06_FRACTION if self.functional == "hse06" else USUAL_FRACTION
            found, output = yield from self._bands(crystal, method, self.exchange_fraction or usual)
            if not output["is_metal"]:
                output["lattice_from"] = lattice
                return with_remarks(crystal.material, crystal, found, output), output
            material = material.noted("It is a metal, so these are PBE's bands.")
        return (yield from self._by_pbe(material.using(calculator.with_functional("pbe").model_dump())))

    def _by_pbe(self, material: Material) -> Calculating[tuple[Material, BandsOutput]]:
        crystal = yield from prepare_crystal(material, or_layer=True)
        primitive, calculator = crystal.primitive, crystal.material.calculator
        found, output = yield from self._bands(crystal, crystal.method)
        gap = gap_among(found.energies_eV, found.n_electrons)
        was_taken_for_metal = feels_fermi_surface(calculator, primitive, crystal.material.gap)
        if feels_fermi_surface(calculator, primitive, gap) != was_taken_for_metal:
            crystal = replace(crystal, material=crystal.material.knowing(survey=gap.to_dict()))
            found, output = yield from self._bands(crystal, crystal.method)
        return with_remarks(crystal.material, crystal, found, output), output

    def _bands(
        self, crystal: Crystal, method: Method, fraction: float = 0.0
    ) -> Calculating[tuple[BandEnergies, BandsOutput]]:
        primitive, is_flat = crystal.primitive, is_layer(crystal.primitive)
        path = BandPath(primitive, distinct_sites(primitive))
        lines, axis = path.sample(lambda length: max(math.ceil(length / self.path_spacing_per_A), 3) + 1)
        is_bulk_metal = crystal.material.gap.is_metal and not (is_flat or fraction)
        factor, counts = self.dos_mesh_factor or (1.5 if is_bulk_metal else 2), mesh_of(method)
        mesh = [m * math.ceil(factor * n / m) for n, m in zip(counts, _multiples(primitive), strict=True)]
        is_coupled = bool(fraction) and method["moments"] is None
        goal = BandStructure(
            np.round(np.concatenate(lines), 10),
            [*mesh[:2], 1] if is_flat else mesh,
            self.n_empty_bands or 4 + len(primitive),
            2 if is_flat else 3,
            finds_masses=bool(fraction) if self.masses is None else self.masses,
            exchange_fraction=fraction,
            spin_orbit=is_coupled if self.spin_orbit is None else self.spin_orbit,
        )
        found = yield from calculate(Request("density and bands", primitive, method, goal))
        return found, _output(found, crystal, path, axis) | {"method": method}

    @override
    def sketch(self, material: Material, output: Values) -> Calculating[Values]:
        """The edges are searched anyway, so the path and the mesh for the density of states may be coarse."""
        sparse = {"dos_mesh_factor": 1.0, "path_spacing_per_A": 3 * self.path_spacing_per_A, "masses": False}
        return (yield from self.model_copy(update=sparse).run(material))[1]

    @override
    def own_method_errors(self, output: Values) -> Numbers:
        if not output.get("exchange_fraction"):
            return {}
        return {place: _HYBRID_SHARE * max(value, 1.0) for place, value in self.numbers(output).items()}

    @classmethod
    @override
    def numbers(cls, output: Values) -> Numbers:
        return super().numbers(output) if output["gap_eV"] else {}

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        shown = {key: value for key, value in super().summary(output).items() if value is not None}
        if output["is_direct"] is not False:
            del shown["direct_gap_eV"]
        if not (output["gap_eV"] or output["is_metal"]):
            shown["bands"] = "touching"
        for key in "pbe_gap_eV", "split_off_eV", "electron_masses_m_e", "hole_masses_m_e":
            if output.get(key) is not None:
                shown[key] = output[key]
        if output["is_metal"]:
            shown |= {key: output[key] for key in ("is_metal", "states_at_fermi_level_per_eV")}
        if abs(output.get("magnetic_moment_per_atom_muB", 0)) > 0.005:
            shown["magnetic_moment_per_atom_muB"] = output["magnetic_moment_per_atom_muB"]
            if any(output["gap_by_spin_eV"].values()):
                shown["gap_by_spin_eV"] = output["gap_by_spin_eV"]
        moments = output.get("site_moments_muB", [0])
        if min(moments) < -0.3 and len(moments) <= 8:
            shown["site_moments_muB"] = moments
        return shown | pressure_if_any(output)

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        return methods_text(outputs)

    @classmethod
    @override
    def curves(cls, output: Values) -> dict[str, dict[str, Any]]:
        bands, dos = output["bands"], output["dos"]
        spins = [f"_{spin}" for spin in _SPINS] if len(bands["energies_eV"]) > 1 else [""]
        energies, states = {}, {}
        for spin, channel in zip(spins, bands["energies_eV"], strict=True):
            for number, row in enumerate(np.transpose(channel), start=1):
                energies[f"band_{number}{spin}_eV"] = row
        for name, channels in {"states": dos["states_per_eV"], **dos["projected_per_eV"]}.items():
            for spin, row in zip(spins, channels, strict=True):
                states[f"{name.replace(' ', '_')}{spin}_per_eV"] = row
        return {"bands": path_columns(bands) | energies, "dos": {"energy_eV": dos["energies_eV"], **states}}

    @classmethod
    @override
    def plot(cls, figure: "Figure", output: Values) -> None:
        from atomatic_wf.tasks.bands.plot import plot_bands

        plot_bands(figure, output)

    @classmethod
    @override
    def overlay(cls, figure: "Figure", outputs: Mapping[str, Values]) -> None:
        from atomatic_wf.tasks.bands.plot import overlay_bands

        overlay_bands(figure, outputs)


def _primitive(structure: Structure) -> Structure:
    return (reduce_layer if is_layer(structure) else reduce_cell)(structure).primitive


def _multiples(primitive: Structure) -> tuple[int, ...]:
    """Return what a mesh must be a multiple of to hold the zone's faces, and the corners if hexagonal."""
    alpha, beta, gamma = cell_to_cellpar(primitive.cell)[3:]
    return (6, 6, 2) if np.allclose([alpha, beta, abs(gamma - 90)], [90, 90, 30], atol=0.1) else (2, 2, 2)


def _output(found: BandEnergies, crystal: Crystal, path: BandPath, axis: dict[str, Any]) -> BandsOutput:
    from atomatic_wf.tasks.bands.density import state_density

    primitive, edges, energies = crystal.primitive, edges_of(found, path), found.energies_eV
    count, n_on_path = len(primitive), len(axis["distances_per_A"])
    top = None if edges["is_metal"] else frontier(energies, found.n_electrons)[0].max()
    on_mesh = energies[n_on_path : n_on_path + len(found.projections)]
    dos = state_density(on_mesh, found.projections, found.mesh - n_on_path, found.n_electrons, top)
    on_path = np.round(energies[:n_on_path] - dos.zero_eV, 4).transpose(1, 0, 2)
    if found.has_spin_orbit:  # the two channels are then no spins
        on_path = np.sort(np.concatenate(on_path, axis=1))[None]
        dos = replace(
            dos, total=dos.total.sum(0, keepdims=True), projected=dos.projected.sum(1, keepdims=True)
        )
    at_fermi_level = np.interp(0, dos.energies_eV, dos.total.sum(axis=0)) if edges["is_metal"] else 0.0
    output: BandsOutput = {
        **edges,
        "states_at_fermi_level_per_eV": at_fermi_level / count,
        "bands": axis | {"energies_eV": on_path},
        "dos": {
            "energies_eV": dos.energies_eV,
            "states_per_eV": dos.total / count,
            "projected_per_eV": dict(zip(found.orbitals, dos.projected / count, strict=True)),
        },
        "dos_mesh": list(found.mesh.shape),
        "cell_A": primitive.cell,
        "lattice_A": (plane_constants if is_layer(primitive) else lattice_constants)(primitive),
        "pressure_GPa": crystal.material.context.pressure_GPa,
        "method": crystal.method,
    }
    output |= found.shapes or {}  # type: ignore[typeddict-item]
    if found.exchange_fraction or found.has_spin_orbit:
        output["exchange_fraction"], output["has_spin_orbit"] = found.exchange_fraction, found.has_spin_orbit
        output["pbe_gap_eV"] = found.pbe_gap_eV or 0.0
    if found.total_magmom_muB is not None:
        output["gap_by_spin_eV"] = gaps_by_spin(energies, dos.zero_eV + edges["gap_eV"] / 2)
        output["magnetic_moment_per_atom_muB"] = found.total_magmom_muB / count
    if found.magmoms_muB is not None:
        output["site_moments_muB"] = found.magmoms_muB[crystal.reduction.sites]
    return output
