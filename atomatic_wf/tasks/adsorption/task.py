import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, TypedDict

import numpy as np
from pydantic import BeforeValidator, Field, model_serializer
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.methods import dipole_corrected, has_dipole_correction
from atomatic_wf.calculators.references import for_reference
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.physics.host import defect_goal, prepare_host
from atomatic_wf.physics.slabs.cutting import terminations
from atomatic_wf.physics.slabs.miller import face_names
from atomatic_wf.physics.slabs.slab_task import SlabTask
from atomatic_wf.prose import listed, values_of
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.tasks.adsorption import poses
from atomatic_wf.tasks.adsorption.adsorbate import Adsorbate
from atomatic_wf.tasks.adsorption.search import Landing, Search
from atomatic_wf.tasks.adsorption.substrate import Substrate
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import PURE_NUMBER, DefectForceLimit, MethodUsed
from atomatic_wf.workflow.task import Calculating, Request, Values, Workload, relaxation_goal
from atomatic_wf.workflow.task_parts import AdsorbingTask, HasCells

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_THICKNESS_A = 7.0  # four planes of the densest metals' (100)
THIN_A = 5.0
_USUAL_GAP_A, _LEAST_GAP_A = 2.4, 2.0  # between a lying molecule and its periodic image
_MOST_SITES = 60
_SAME_ENERGY_EV = 0.002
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
    calculations: Annotated[dict[str, str], "Site → the label of the calculation that ended there"]
    heights_A: Annotated[dict[str, float], "Site → of the binding atoms above the slab's outermost"]
    tilts_deg: Annotated[dict[str, float], "Site → of a molecule, seen from its anchor: 0 stands and 90 lies"]
    environments_eV: NotRequired[
        Annotated[dict[str, float], "On a random alloy: the energies by site and elements, such as fcc_Cu2Ni"]
    ]
    adsorbate: Annotated[str, "Its formula"]
    reference: Annotated[str, "What its energy is counted from"]
    coverage: Annotated[float, "In monolayers: adsorbates for each atom of the face", PURE_NUMBER]
    miller: Annotated[str, "The face"]
    n_layers: Annotated[int, "Of the slab"]
    thickness_A: Annotated[float, "Of the slab"]
    n_atoms: Annotated[int, "Of the bare slab"]
    defect_force_limit_eV_A: DefectForceLimit
    method: MethodUsed


@dataclass(frozen=True)
class _Setup:
    face: str
    substrate: Substrate
    repeat: tuple[int, int]
    may_lie: bool  # the cell has room for the molecule to lie down
    notes: list[str]
    warnings: list[str]

    @property
    def slab(self) -> Structure:
        return self.substrate.repeated(self.repeat)


class Adsorption(SlabTask, AdsorbingTask, HasCells):
    """The adsorption energy of an atom or a small molecule on each distinct site of a face.

    E(slab with it) − E(slab) − E(reference). The reference of H, N, O, F and Cl is half their molecule, and
    that of anything else is itself. Zero-point energies are left out. With DFT there is a dipole correction,
    and all three share their cutoffs.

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
    miller: Annotated[str, BeforeValidator(_one_face)] | None = Field(
        None, description="The face, as for `surface`; default: the first of its list"
    )
    size: Annotated[tuple[_Count, _Count], BeforeValidator(_as_two)] = Field(
        (2, 2), description="Repeats of the face's primitive cell; if not given, more for a long molecule"
    )
    layers: int = Field(4, ge=2, le=40, description="Planes of atoms; if not given, more to reach 7 Å")
    thickness_A: float | None = Field(None, ge=2, le=100, description="Or: at least this thickness")
    orientations: Literal["all", "upright"] = Field(
        "all", description="`upright` tries no leaning or lying molecule"
    )
    anchor: str | None = Field(None, max_length=30, description="The element by which a molecule binds")
    reference: Literal["usual", "atom"] = Field(
        "usual", description="`atom` counts from the free atom, not ½ O₂"
    )

    Output = AdsorptionOutput
    title = "Adsorption"
    headline = ("adsorbate", "miller", "adsorption_energy_eV", "site", "reference", "coverage")
    trusts_emt = False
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
        return Workload(count + 2, (5 + 15 * count) * calculator.core_seconds(covered, 4))

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, AdsorptionOutput]]:
        material = (yield from prepare_host(material)).material
        calculator, adsorbate = material.calculator, self._adsorbate
        setup, goal = self._setup(material.structure), defect_goal(calculator)
        substrate, slab = setup.substrate, setup.slab

        whole = adsorbate.on(slab, substrate.sites[0].place)
        method = calculator.method(whole.replace(pbc=[True, True, False]), material.gap, "defect")
        method = dipole_corrected(calculator, method)
        alone = for_reference(calculator, whole, adsorbate.reference).method(adsorbate.reference, Gap())
        moves = relaxation_goal(calculator, "ions" if len(adsorbate.reference) > 1 else "nothing")
        bare, free = yield [
            Request("bare slab", slab, method, goal),
            Request(f"free {adsorbate.reference.formula}", adsorbate.reference, alone, moves),
        ]
        apart = bare.energy + adsorbate.share * free.energy

        search = Search(adsorbate, substrate, bare.structure, method, goal)
        standing = yield from search.standing()
        others = (yield from search.other_poses(standing, setup.may_lie)) if self._tries_poses else []
        if self.anchor:
            others = [landing for landing in others if adsorbate.is_on_anchor(landing.outcome.structure)]
        rests = _lowest_rests([*standing, *others], lambda landing: landing.end.name)
        if not rests:
            fates = listed(landing.fate for landing in standing)
            raise CalculationError(f"The adsorbate stayed whole on no site: it {fates}.")

        best = next(iter(rests.values()))
        output: AdsorptionOutput = {
            "adsorption_energy_eV": best.energy - apart,
            "site": best.end.name,
            "site_energies_eV": {name: rest.energy - apart for name, rest in rests.items()},
            "moved": _moved(standing, rests),
            "started_on": {name: rest.start.label for name, rest in rests.items()},
            "calculations": {name: rest.label for name, rest in rests.items()},
            "heights_A": {name: _height(rest, adsorbate) for name, rest in rests.items()},
            "tilts_deg": {name: rest.tilt_deg for name, rest in rests.items() if rest.tilt_deg is not None},
            "adsorbate": adsorbate.standing.formula,
            "reference": adsorbate.reference_text,
            "coverage": 1 / (substrate.n_exposed * math.prod(setup.repeat)),
            "miller": setup.face,
            "n_layers": substrate.n_planes,
            "thickness_A": substrate.thickness_A,
            "n_atoms": len(slab),
            "defect_force_limit_eV_A": goal.max_force_eV_A,
            "method": method,
        }
        if best.end.neighbours:
            environments = _lowest_rests([*standing, *others], lambda landing: landing.end.label)
            output["environments_eV"] = {label: rest.energy - apart for label, rest in environments.items()}
        lost = [landing for landing in others if landing.fate and landing.energy < best.energy]
        warnings = [
            *_fate_warnings([*standing, *lost], apart),
            *_slab_warnings(rests, bare.structure),
        ]
        return material.warned(*warnings), output

    @override
    def may_be_misjudged_by(self, calculator: Calculator) -> bool:
        return not calculator.knows("free_atoms" if len(self._adsorbate.reference) == 1 else "molecules")

    @override
    def measured_case(self, structure: Structure) -> str | None:
        if self.reference != "usual":
            return None
        face = self.miller or self.faces_of(structure).usual()[0]
        return f"{self._adsorbate.standing.formula} on ({face})"

    @property
    def _adsorbate(self) -> Adsorbate:
        return Adsorbate.named(self.adsorbate, self.anchor, self.reference == "atom")

    @property
    def _tries_poses(self) -> bool:
        return self.orientations == "all" and len(self._adsorbate.standing) > 1

    def _setup(self, structure: Structure) -> _Setup:
        faces = self.faces_of(structure)
        face = self.miller or faces.usual()[0]
        cuts = terminations(faces.bulk(face))
        if not cuts:
            raise InputError(
                f"{structure.formula} is polar across ({face}). Give a non-polar face as miller."
            )
        substrate = Substrate.cut(cuts[0], faces.through_alloy(face), *self._least_planes_and_thickness())
        if len({site.name for site in substrate.sites}) > _MOST_SITES:
            raise InputError(f"({face}) has over {_MOST_SITES} distinct sites. Choose a simpler face.")

        notes = faces.notes("Each site's energy is the lowest of its environments_eV.")
        warnings = faces.doubts([face])
        if len(cuts) > 1:
            notes.append(
                f"({face}) has {len(cuts)} terminations, and only that through the widest gap was tried."
            )
        if substrate.thickness_A < THIN_A:
            warnings.append(
                f"The ({face}) slab is under {THIN_A:g} Å thick, which can shift the energy by 0.1 eV or "
                "more. Leave out layers and thickness_A."
            )
        repeat = self._repeat(substrate)
        may_lie = bool((repeat >= self._repeat_to_lie(substrate, _LEAST_GAP_A)).all())
        if not may_lie:
            warnings.append(
                "The molecule has no room to lie down in this size, so that pose was not tried. Leave out "
                "size, or give orientations: upright."
            )
        return _Setup(face, substrate, tuple(repeat.tolist()), may_lie, notes, warnings)

    def _least_planes_and_thickness(self) -> tuple[int, float]:
        if "layers" in self.model_fields_set:
            return self.layers, self.thickness_A or 0.0
        if self.thickness_A:
            return 2, self.thickness_A
        return self.layers, _USUAL_THICKNESS_A

    def _repeat(self, substrate: Substrate) -> np.ndarray:
        """Count the slab's periods. A random alloy's own period already spans many cells of the face."""
        repeat = np.array(self.size)
        if substrate.n_cells > 1:
            repeat = np.full(2, math.ceil(math.sqrt(math.prod(self.size) / substrate.n_cells)))
        if "size" in self.model_fields_set:
            return repeat
        return np.maximum(repeat, self._repeat_to_lie(substrate, _USUAL_GAP_A))

    def _repeat_to_lie(self, substrate: Substrate, gap_A: float) -> np.ndarray:
        adsorbate = self._adsorbate
        if not self._tries_poses or not poses.lying(adsorbate.standing, substrate.sites[0]):
            return np.ones(2, dtype=int)
        periods = np.linalg.norm(substrate.unit.cell[:2], axis=1)
        return np.asarray(np.ceil((adsorbate.length_A + gap_A) / periods), dtype=int)

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        sites = dict(list(output["site_energies_eV"].items())[:7])
        more = {"site_energies_eV": sites, "moved": dict(list(output["moved"].items())[:6])}
        summary = super().summary(output)
        if output["site"] in output.get("tilts_deg", {}):
            summary["tilt_deg"] = round(output["tilts_deg"][output["site"]])
        return summary | {key: value for key, value in more.items() if value}

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        corrected = " and a dipole correction" * any(has_dipole_correction(o["method"]) for o in outputs)
        return (
            f"Adsorption energies are counted from {values_of(outputs, 'reference')}, without zero-point "
            f"energies, at coverages of {values_of(outputs, 'coverage')} monolayers on slabs of "
            f"{values_of(outputs, 'n_layers')} layers, with the lower half fixed{corrected}."
        )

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
        where = f"{output['adsorbate']} on ({output['miller']}), {output['coverage']:.2g} monolayers"
        label = f"Adsorption energy (eV), from {output['reference']}"
        axes.set(xlabel=f"Site of {where}", ylabel=label, xlim=(-1, len(energies)), ymargin=0.1)


def _lowest_rests(landings: list[Landing], place_of: Callable[[Landing], str]) -> dict[str, Landing]:
    """Return the lowest landing that ended whole on each place, the lowest first."""

    def handicapped(landing: Landing) -> float:
        """Of two that are the same, prefer the one that started there."""
        return landing.energy + (0 if landing.end is landing.start else _SAME_ENERGY_EV)

    rests: dict[str, Landing] = {}
    for landing in sorted(landings, key=handicapped):
        if not landing.fate:
            rests.setdefault(place_of(landing), landing)
    return dict(sorted(rests.items(), key=lambda item: item[1].energy))


def _moved(standing: list[Landing], rests: dict[str, Landing]) -> dict[str, str]:
    moved = {}
    for landing in standing:
        if landing.start.name not in rests:
            moved[landing.start.name] = landing.fate or f"slid to {landing.end.name}"
    return moved


def _height(rest: Landing, adsorbate: Adsorbate) -> float:
    covered = rest.outcome.structure
    return float(adsorbate.foot(covered)[2] - covered.positions[: -len(adsorbate.standing), 2].max())


def _fate_warnings(landings: list[Landing], apart: float) -> Iterator[str]:
    for fate in dict.fromkeys(landing.fate for landing in landings if landing.fate):
        lost = [landing for landing in landings if landing.fate == fate]
        sites = listed(landing.start.name for landing in lost)
        lowest = min(landing.energy for landing in lost) - apart
        yield f"From {sites} the adsorbate {fate}, reaching {lowest:.2f} eV. That is left out."


def _slab_warnings(rests: dict[str, Landing], bare: Structure) -> Iterator[str]:
    for name, rest in rests.items():
        shift = np.linalg.norm(rest.outcome.structure.positions[: len(bare)] - bare.positions, axis=1).max()
        if shift > _LARGE_MOVE_A:
            yield f"With the adsorbate on {name}, an atom of the slab moved by {shift:.1f} Å."
