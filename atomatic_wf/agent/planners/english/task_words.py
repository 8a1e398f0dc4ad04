"""What the parser and plan mode know of each built-in task, besides the task's own `phrases`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from atomatic_wf.agent.planners.english import comparisons
from atomatic_wf.workflow.registry import is_built_in


@dataclass(frozen=True)
class TaskWords:
    """How people speak of one task. Patterns match whole words in any case, and a space matches a hyphen."""

    topic: str | None = None  # its name in everyday words, for a small model
    hints: str = ""  # stems that a paraphrase would hold; they limit a small model's choice
    fillers: str = ""  # a pattern for words that add nothing, once a phrase has asked for the task
    # Patterns for further words, each with the parameters that it sets. Text there may hold a group, as \1.
    parameter_phrases: dict[str, dict[str, Any]] = field(default_factory=dict)
    in_place_of: str | None = None  # a task whose phrases mean this one, for the shapes that this one takes
    suits_given_cell: bool = False  # "don't relax" can only mean that no relax step comes before it
    # For a task that compares, these fill in what a request leaves unsaid. See comparisons.py.
    usual_candidates: Callable[[list[str]], list[str]] | None = None
    system_steps: Callable[[list[str]], list[dict[str, Any]]] | None = None
    asked_parameters: Callable[[list[str], list[float]], dict[str, Any]] | None = None


BUILT_IN_WORDS = {
    "structure": TaskWords(
        topic="identify file",
        hints=r"symmetr|identify|inspect|\bload|\bread\b|how many atoms|contain|what('s| is) in|inside",
    ),
    "static": TaskWords(topic="single point"),
    "relax": TaskWords(
        topic="relaxed lattice",
        hints=(
            r"lattice|cell\b|spacing|apart|distance|bond|neighbou?r|volume|\bdens(e|ity)|equilib|minimi[sz]|settle"
            r"|geometr|\bsize|\bbig|\blarge|dimension|lowest.energy|ground.state|\broom\b|\bspace\b|c/a|\ba_?0"
        ),
    ),
    "eos": TaskWords(
        topic="equation of state",
        hints=(
            r"compress|sque+z|squash|squish|crush|shrink|\bpress|expan[ds]|volume|\bb_?0|hydrostatic"
            r"|murnaghan|\bp.v\b|\bbulk"
        ),
    ),
    "elastic": TaskWords(
        topic="stiffness",
        hints=(
            r"stiff|rigid|elastic|shear|stretch|strain|stress|bend|deform|twist|spring|modul|hooke|young|poisson"
            r"|anisotrop|zener|ductil|brittle|pugh|complian|\bsoft|\bborn\b|\bsound|flex|tensor|tensil"
        ),
    ),
    "phonons": TaskWords(
        topic="vibrations",
        hints=(
            r"vibra|oscillat|frequenc|phonon|dispersion|\bmodes?\b|heat.capac|specific.heat|entropy|raman"
            r"|lattice.dynamic|harmonic|zero.point|jiggl|wiggl|wobbl|shak(e|ing)|\bthz|imaginary|thermal.prop"
        ),
        suits_given_cell=True,
    ),
    "vacancy": TaskWords(
        topic="vacancy",
        hints=(
            r"vacan|missing|\bremov|\b(tak|pull|knock|pluck|kick|rip)\w*\b.*\batom|\bempty|\bhole|defect"
            r"|unoccupied|\bdelet|absent|extract"
        ),
    ),
    "surface": TaskWords(
        topic="surface energy",
        hints=r"surface|\bfaces?\b|facet|cleav|\bcut|split|slic(e|ing)|expos|terminat|\bplanes?\b|\bcrack",
    ),
    "formation_energy": TaskWords(
        topic="formation energy",
        hints=(
            r"\bform(s|ed|ing|ation)?\b|\bmix|\belement|constituent|decompos|exotherm|endotherm|favou?rabl"
            r"|separat|\bpure\b|alloying|ordering"
        ),
    ),
    "cohesive_energy": TaskWords(
        topic="cohesion",
        hints=(
            r"cohesi|atomi[sz]|sublim|(free|isolated|separate|single) atoms|\bb(ound|inding)\b"
            r"|h[oe]ld\w* together"
        ),
    ),
    "converge": TaskWords(topic="convergence", hints=r"converg|cut.?off|k.?point|k.?mesh"),
    "phases": TaskWords(
        topic="stable phase",
        fillers=(
            r"stable|phases?|between|than|into|go(?:es)?"
            r"|(?:transform|turn|change|become|convert|switch|occur|happen)s?"
        ),
        usual_candidates=comparisons.with_usual_rivals,
        asked_parameters=comparisons.pressures_to_search,
    ),
    "hull": TaskWords(
        topic="convex hull",
        fillers=r"system|binary|ternary|alloys?|stable",
        system_steps=comparisons.candidates_of_system,
    ),
    "follow_mode": TaskWords(topic="soft mode"),
    "elastic_2d": TaskWords(topic="layer stiffness", in_place_of="elastic"),
    "qha": TaskWords(topic="thermal expansion"),
    "md": TaskWords(
        topic="dynamics",
        fillers="short",
        parameter_phrases={
            r"liquid|molten": {"from_melt": True},
            r"(nv[et]|npt)(?: ensemble)?": {"ensemble": r"\1"},
            r"(\d+(?:\.\d+)?)\s?(?:ps|picoseconds?)": {"time_ps": r"\1"},
        },
    ),
    "melting": TaskWords(topic="melting point"),
    "conductivity": TaskWords(topic="ionic conductivity"),
    "thermal_conductivity": TaskWords(
        topic="thermal conductivity",
        parameter_phrases={
            r"(?:without|with no) isotope(?:s| scattering)|isotopically pure": {"isotopes": False}
        },
    ),
    "short_range_order": TaskWords(topic="short-range order"),
    "quench": TaskWords(topic="quench"),
    "neb": TaskWords(topic="reaction path", fillers="between"),
    "migration": TaskWords(topic="vacancy migration"),
    "stacking_fault": TaskWords(topic="stacking fault"),
    "grain_boundary": TaskWords(topic="grain boundary", fillers=r"energ(?:y|ies)"),
    "adsorption": TaskWords(
        topic="adsorption",
        parameter_phrases={
            r"(?-i:([A-Z][A-Za-z0-9]{0,7}|[a-z]{4,12}(?: (?:mon|di)oxide)?))"
            r"(?: (?:atom|molecule)s?)?(?=(?:(?:,| and| or) \w+)*[ \0]+on )": {"adsorbate": r"\1"}
        },
    ),
    "vibrations": TaskWords(topic="molecular vibrations", in_place_of="phonons"),
    "bands": TaskWords(
        topic="electronic band gap",
        fillers=r"(?:in)?direct(?: or (?:in)?direct)?|gap|bands",
        parameter_phrases={
            r"hse(?:06)?|(?:an? )?hybrid(?: functional)?": {"functional": "hse06"},
            r"(?:without|with no|no) (?:spin orbit(?: coupling)?|soc)": {"spin_orbit": False},
            r"spin orbit(?: coupling)?|soc": {"spin_orbit": True},
        },
        suits_given_cell=True,
    ),
    "charges": TaskWords(topic="Bader charges", suits_given_cell=True),
    "work_function": TaskWords(topic="layer's work function", in_place_of="surface", suits_given_cell=True),
    "dielectric": TaskWords(topic="dielectric response", suits_given_cell=True),
    "xrd": TaskWords(
        topic="X-ray diffraction",
        fillers=r"(?:where|(?:three |3 )?(?:strongest|main)|peaks?|lines|reflections|radiation|wavelength)",
        parameter_phrases={
            r"(Cu|Mo|Co|Cr|Fe|Ag) ?K ?(?:α|a|alpha) ?1?": {"wavelength_A": r"\1"},
            r"(?:λ ?= ?)?(\d+\.\d+) ?(?:Å|A|angstroms?)": {"wavelength_A": r"\1"},
        },
    ),
}


def words_for(task: str) -> TaskWords:
    """Return the words for the task of that name. A plug-in has none, even under a built-in task's name."""
    return BUILT_IN_WORDS.get(task, TaskWords()) if is_built_in(task) else TaskWords()
