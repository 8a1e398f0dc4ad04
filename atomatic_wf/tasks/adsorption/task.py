import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

import numpy as np
from pydantic import BeforeValidator, Field

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.prose import listed, values_of
from atomatic_wf.structures.edit import supercell
from atomatic_wf.structures.reduction import reduce_cell
from atomatic_wf.structures.value import Imported, Structure
from atomatic_wf.tasks.adsorption.adsorbate import Adsorbate
from atomatic_wf.tasks.adsorption.sites import SurfaceSite, find_sites, lateral_distances
from atomatic_wf.tasks.base import Calculating, Request, Values, Workload, relaxation_goal
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.outputs import PURE_NUMBER, DefectForceLimit, MethodUsed
from atomatic_wf.tasks.procedures.host import MAX_SUPERCELL_ATOMS, SupercellTask, defect_goal, prepare_host
from atomatic_wf.tasks.surface.miller import face_names
from atomatic_wf.tasks.surface.planes import Planes
from atomatic_wf.tasks.surface.slabs import oriented_cell, terminations

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VACUUM_A = 16.0  # the adsorbate stands in it
_MOST_SITES = 24
_LARGE_MOVE_A = 1.0


def _one_face(given: Any) -> str:
    if len(names := face_names(given)) != 1 or (isinstance(given, list) and len(given) == 1):
        raise ValueError("give one face, or range over a list of faces in quotes.")
    return names[0]


def _as_two(given: Any) -> Any:
    if isinstance(given, str):
        return given.lower().replace("×", "x").split("x")
    return [given] * 2 if isinstance(given, int) else given


_Count = Annotated[int, Field(ge=1, le=20)]


class AdsorptionOutput(TypedDict):
    adsorption_energy_eV: Annotated[float, "On the best site; negative binds"]
    site: Annotated[str, "That site"]
    site_energies_eV: Annotated[dict[str, float], "For each site on which it came to rest, the lowest first"]
    moved: Annotated[dict[str, str], "Site → what became of an adsorbate that did not stay there"]
    started_on: Annotated[dict[str, str], "Site → that from which it came there"]
    heights_A: Annotated[dict[str, float], "Site → of the binding atom above the slab's outermost"]
    adsorbate: Annotated[str, "Its formula"]
    reference: Annotated[str, "What its energy is counted from"]
    coverage: Annotated[float, "In monolayers: adsorbates for each outermost atom", PURE_NUMBER]
    miller: Annotated[str, "The face"]
    n_layers: Annotated[int, "Of the slab"]
    n_atoms: Annotated[int, "Of the bare slab"]
    defect_force_limit_eV_A: DefectForceLimit
    method: MethodUsed


class Adsorption(SupercellTask):
    """The adsorption energy of an atom or a small molecule on each distinct site of a face.

    E(slab with it) − E(slab) − E(reference). The reference of H, N, O, F and Cl is half their molecule, and
    that of anything else is itself. Zero-point energies are left out. The lower half of the slab is fixed,
    and a compound's slab is made of whole formula units. With DFT there is a dipole correction, and all three
    share their cutoffs.

    The sites are `top`, `bridge`, `long_bridge`, `fcc`, `hcp` and `hollow`; in a compound with their
    elements, as in `top_O`. A relaxation keeps each site's symmetry, so one that is not the best may be a
    saddle point. An adsorbate that slides counts for the site where it stops, and is listed in `moved`.
    `atomatic export JOB --cell fcc -o fcc.cif` writes a relaxed cell.

    A molecule starts upright on its S, P, N, O or C atom, and CO on its C. One that is not linear starts
    tilted.

    ## Checks

    - A polar face and a pressure are refused. If the adsorbate stays whole on no site, there is no number.
    - Each of these is a warning: an adsorbate that dissociates, leaves or sinks, a slab whose atoms move by
      over 1 Å, a reference that the calculator was not made for, and a molecule of three atoms or more, of
      which only one orientation is tried.
    """

    adsorbate: str = Field(max_length=60, description="An element or a molecule, such as O or CO")
    miller: Annotated[str, BeforeValidator(_one_face)] | None = Field(
        None, description="The face, as for `surface`; default: the first of its list"
    )
    size: Annotated[tuple[_Count, _Count], BeforeValidator(_as_two)] = Field(
        (2, 2), description="Repeats of the face's primitive cell"
    )
    layers: int = Field(4, ge=2, le=40, description="Planes of atoms")
    anchor: str | None = Field(None, max_length=30, description="The element by which a molecule binds")
    reference: Literal["usual", "atom"] = Field(
        "usual", description="`atom` counts from the free atom, not ½ O₂"
    )

    Output = AdsorptionOutput
    title = "Adsorption"
    headline = ("adsorbate", "miller", "adsorption_energy_eV", "site", "reference", "coverage")
    trusts_emt = False
    phrases = {r"(?:adsorption|chemisorption)(?: (?:energ(?:y|ies)|sites?))?": None}
    parameter_phrases = {
        r"(?-i:([A-Z][A-Za-z0-9]{0,7}|[a-z]{4,12}(?: (?:mon|di)oxide)?))"
        r"(?: (?:atom|molecule)s?)?(?=(?:(?:,| and| or) \w+)*[ \0]+on )": {"adsorbate": r"\1"}
    }
    topic = "adsorption"
    usual_parameters = ("miller",)

    def added_elements(self) -> tuple[str, ...]:
        return self._adsorbate.standing.elements

    def preview(self, structure: Structure) -> Imported:
        face, unit, n_cuts = self._unit_slab(structure)
        if len(find_sites(unit)) > _MOST_SITES:
            raise InputError(f"({face}) has over {_MOST_SITES} distinct sites. Choose a simpler face.")
        several = f"({face}) has {n_cuts} terminations, and only that through the widest gap was tried."
        notes = [several] * (n_cuts > 1)
        return Imported(structure, notes, Planes(structure, in_given_axes=False).doubts([face]))

    def check_pressure(self, structure: Structure, pressure_GPa: float) -> None:
        if pressure_GPa:
            raise InputError(f"A slab cannot hold {pressure_GPa:g} GPa. Relax at 0 GPa for this.")

    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        covered = self._adsorbate.on(self._unit_slab(structure)[1], np.zeros(2))
        super().check_calculator(calculator, covered)
        calculator.for_reference(covered, self._adsorbate.reference).check(self._adsorbate.reference)

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        unit = self._unit_slab(structure)[1]
        covered = self._adsorbate.on(self._slab(unit), np.zeros(2)).replace(pbc=[True, True, False])
        count = len(find_sites(unit))
        return Workload(count + 2, (5 + 15 * count) * calculator.core_seconds(covered, 4))

    def run(self, material: Material) -> Calculating[tuple[Material, AdsorptionOutput]]:
        material = (yield from prepare_host(material)).material
        calculator, adsorbate = material.calculator, self._adsorbate
        face, unit, _ = self._unit_slab(material.structure)
        sites, slab, goal = find_sites(unit), self._slab(unit), defect_goal(calculator)
        whole = adsorbate.on(slab, sites[0].place)
        method = calculator.method(whole.replace(pbc=[True, True, False]), material.gap, "defect")
        method = calculator.dipole_corrected(method)
        alone = calculator.for_reference(whole, adsorbate.reference).method(adsorbate.reference, Gap())
        moves = relaxation_goal(calculator, "ions" if len(adsorbate.reference) > 1 else "nothing")
        bare, free = yield [
            Request("bare slab", slab, method, goal),
            Request(f"free {adsorbate.reference.formula}", adsorbate.reference, alone, moves),
        ]
        outcomes = yield [
            Request(f"on {s.name}", adsorbate.on(bare.structure, s.place), method, goal) for s in sites
        ]

        rests: dict[str, tuple[float, str, float]] = {}
        moved, warnings = {}, list(_doubts(adsorbate, calculator))
        for site, outcome in zip(sites, outcomes, strict=True):
            positions, energy = (
                outcome.structure.positions,
                outcome.energy - bare.energy - adsorbate.share * free.energy,
            )
            if fate := adsorbate.fate(outcome.structure):
                moved[site.name] = fate
                warnings.append(f"On {site.name} the adsorbate {fate}, at {energy:.2f} eV. That is left out.")
                continue
            if (
                shift := np.linalg.norm(positions[: len(slab)] - bare.structure.positions, axis=1).max()
            ) > _LARGE_MOVE_A:
                warnings.append(
                    f"With the adsorbate on {site.name}, an atom of the slab moved by {shift:.1f} Å."
                )
            end = _nearest(sites, positions[len(slab)], unit)
            moved |= {site.name: f"slid to {end}"} if end != site.name else {}
            height = positions[len(slab), 2] - positions[: len(slab), 2].max()
            if end not in rests or energy < rests[end][0] - (0.002 if end != site.name else -0.002):
                rests[end] = energy, site.name, height
        if not rests:
            raise CalculationError(f"The adsorbate stayed whole on no site: it {listed(moved.values())}.")
        ranked = sorted(rests, key=rests.__getitem__)
        outermost = (slab.positions[:, 2] > slab.positions[:, 2].max() - 0.7).sum()
        return material.warned(*warnings), {
            "adsorption_energy_eV": rests[ranked[0]][0],
            "site": ranked[0],
            "site_energies_eV": {name: rests[name][0] for name in ranked},
            "moved": moved,
            "started_on": {name: rests[name][1] for name in ranked},
            "heights_A": {name: rests[name][2] for name in ranked},
            "adsorbate": adsorbate.standing.formula,
            "reference": adsorbate.reference_text,
            "coverage": 1 / outermost,
            "miller": face,
            "n_layers": _count_planes(unit),
            "n_atoms": len(slab),
            "defect_force_limit_eV_A": goal.max_force_eV_A,
            "method": method,
        }

    @property
    def _adsorbate(self) -> Adsorbate:
        return Adsorbate.named(self.adsorbate, self.anchor, self.reference == "atom")

    def _unit_slab(self, structure: Structure) -> tuple[str, Structure, int]:
        """The face, a slab that is one cell wide, and how many terminations it has."""
        planes, reduction = Planes(structure, in_given_axes=False), reduce_cell(structure)
        face = self.miller or planes.usual_faces()[0]
        cuts = terminations(oriented_cell(reduction.primitive, reduction.rotation @ planes.normal(face)))
        if not cuts:
            raise InputError(
                f"{structure.formula} is polar across ({face}). Give a non-polar face as miller."
            )
        slab = cuts[0].slab(math.ceil(self.layers / _count_planes(cuts[0].unit)), _VACUUM_A)
        if len(slab.elements) == 1:
            slab = slab.take(_plane_numbers(slab) >= _count_planes(slab) - self.layers)
        if len(slab) * math.prod(self.size) > MAX_SUPERCELL_ATOMS:
            raise InputError(f"The slab would hold over {MAX_SUPERCELL_ATOMS:,} atoms. Lower size or layers.")
        return face, slab, len(cuts)

    def _slab(self, unit: Structure) -> Structure:
        is_held = _plane_numbers(unit) < _count_planes(unit) // 2
        return supercell(unit.replace(fixed=np.outer(is_held, [True] * 3)), [*self.size, 1])

    @classmethod
    def summary(cls, output: Values) -> dict[str, Any]:
        sites = dict(list(output["site_energies_eV"].items())[:7])
        more = {"site_energies_eV": sites, "moved": dict(list(output["moved"].items())[:6])}
        return super().summary(output) | {key: value for key, value in more.items() if value}

    @classmethod
    def methods_text(cls, outputs: list[Values]) -> str:
        corrected = " and a dipole correction" * any(
            "dipfield" in o["method"].get("parameters", {}) for o in outputs
        )
        return (
            f"Adsorption energies are counted from {values_of(outputs, 'reference')}, without zero-point "
            f"energies, at coverages of {values_of(outputs, 'coverage')} monolayers on slabs of "
            f"{values_of(outputs, 'n_layers')} layers, with the lower half fixed{corrected}."
        )

    @classmethod
    def cell_labels(cls, output: Values) -> dict[str, str]:
        return {site: f"on {start}" for site, start in output["started_on"].items()} | {"bare": "bare slab"}

    @classmethod
    def plot(cls, figure: "Figure", output: Values) -> None:
        energies, axes = output["site_energies_eV"], figure.subplots()
        axes.bar_label(axes.bar(list(energies), list(energies.values()), width=0.55), fmt="%.3f", padding=3)
        axes.axhline(0, color="0.3", linewidth=0.8)
        axes.use_sticky_edges = False
        where = f"{output['adsorbate']} on ({output['miller']}), {output['coverage']:.2g} monolayers"
        label = f"Adsorption energy (eV), from {output['reference']}"
        axes.set(xlabel=f"Site of {where}", ylabel=label, xlim=(-1, len(energies)), ymargin=0.1)


def _plane_numbers(slab: Structure) -> np.ndarray:
    """For each atom, counting from the lowest."""
    heights = np.sort(slab.positions[:, 2])
    return np.searchsorted(heights[1:][np.diff(heights) > 0.2], slab.positions[:, 2], side="right")


def _count_planes(slab: Structure) -> int:
    return int(_plane_numbers(slab).max()) + 1


def _nearest(sites: list[SurfaceSite], position: np.ndarray, unit: Structure) -> str:
    return min(sites, key=lambda site: lateral_distances(site.copies, position, unit.cell[:2, :2]).min()).name


def _doubts(adsorbate: Adsorbate, calculator: Calculator) -> Iterator[str]:
    if not calculator.knows("free_atoms" if len(adsorbate.reference) == 1 else "molecules"):
        yield (
            f"{calculator.title()} was not made for free {adsorbate.reference.formula}, so all sites may be "
            "off by tenths of an eV. Check the order of close ones by DFT."
        )
    if len(adsorbate.standing) > 2:
        yield "One orientation of the molecule was tried on each site, and another may bind more strongly."
