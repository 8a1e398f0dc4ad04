"""Reads a request with patterns, and keeps account of every word that they do not explain."""

import re
from collections.abc import Callable
from itertools import pairwise, permutations
from pathlib import Path

from atomatic_wf.agent.planners.english import vocabulary as words
from atomatic_wf.agent.planners.english.phrases import (
    hints,
    ranks_lattices,
    take_calculators,
    take_fillers,
    take_parameters,
    take_properties,
    takes_faces,
)
from atomatic_wf.agent.planners.english.reading_conditions import take_temperatures, take_units
from atomatic_wf.agent.planners.english.reading_materials import materials_with_prototypes, take_materials
from atomatic_wf.agent.planners.english.reading_pressures import take_pressures
from atomatic_wf.agent.planners.english.request import NamedMaterial, Reading
from atomatic_wf.agent.planners.english.scanner import TAKEN, Scanner
from atomatic_wf.agent.planners.english.task_words import BUILT_IN_WORDS
from atomatic_wf.calculators import QUICK, calculator_names
from atomatic_wf.calculators.lammps.meam_files import library_names
from atomatic_wf.config import read_config
from atomatic_wf.limits import MAX_REQUEST_CHARACTERS
from atomatic_wf.paths import with_home
from atomatic_wf.prose import unique
from atomatic_wf.structures.io.databases import is_entry
from atomatic_wf.tasks.structure import ImportStructure
from atomatic_wf.workflow.inputs import input_fields
from atomatic_wf.workflow.registry import task_class

_STRUCTURE_FILE = re.compile(
    r"[^.].*\.(?:m?cif|(?:ext)?xyz|vasp|poscar|traj|json|in|out|pw[io]|data|lmp|gz)"
    r"|[^.].*\.(?:xml|dump|lammpstrj|cell|castep|geom|a?xsf|pdb|mol|sdf)|(?:.*/)?(?:POS|CONT|OUT|XDAT)CAR.*",
    re.IGNORECASE,
)
_PRODUCT_FILE = re.compile(r".+\.(?:png|pdf|svg|jpe?g|csv|html)", re.IGNORECASE)
_ASIDES = {"politeness": words.POLITENESS, "experiment": words.WITH_EXPERIMENT, "unrelaxed": words.UNRELAXED}
_WRITES_TO = re.compile(r"\b(?:save|export|write|store|put)\b.*\b(?:to|as|in|into) $", re.IGNORECASE)


def read_request(text: str, folder: Path, is_stored: Callable[[str], bool]) -> Reading:
    """`folder` and `is_stored` tell the names of files and jobs from other words."""
    scanner = Scanner(text[:MAX_REQUEST_CHARACTERS])
    _take_potentials(scanner)
    _take_files(scanner, folder)
    _take_ids(scanner, is_stored)
    for kind, pattern in _ASIDES.items():
        for match in scanner.phrases(pattern):
            scanner.take(match.span(), kind, match[0])
    for match in scanner.phrases(words.AT_LATTICE_CONSTANT):
        scanner.take(match.span(), "unrelaxed", match[0])
        scanner.take(match.span(), "lattice", float(match[1]))
    take_pressures(scanner)
    take_temperatures(scanner)
    take_units(scanner)
    _take_methods(scanner)
    _take_properties(scanner)
    take_materials(scanner, ranks_lattices(scanner))
    take_fillers(scanner)
    for word in scanner.words():
        if word[0].lower() not in words.FILLER and _is_file(folder, word[0]):
            scanner.take(word.span(), "file", word[0])
    ruled_out = scanner.apply_negations()

    materials = materials_with_prototypes(scanner)
    properties = scanner.values("property")
    if scanner.values("face") and not properties:
        properties.append(("surface",))
    if scanner.values("unrelaxed"):
        properties = _without_relaxing(scanner, properties)
    if _has_several(scanner, materials):
        for match in scanner.phrases(words.COMPARATIVES):
            scanner.take(match.span())
    unread = _unread_phrases(scanner)
    hinted = [task for task, stems in hints().items() if re.search(stems, scanner.rest, re.IGNORECASE)]
    return Reading(
        text=scanner.text,
        materials=materials,
        systems=scanner.values("system"),
        files=scanner.values("file"),
        ids=scanner.values("id"),
        properties=properties,
        calculators=scanner.values("calculator"),
        pressures=scanner.values("pressure"),
        temperatures=scanner.values("temperature"),
        quantities=scanner.values("quantity"),
        units=scanner.values("unit"),
        wants_measured=bool(scanner.values("experiment")),
        as_given=bool(scanner.values("unrelaxed")),
        lattice_constants=scanner.values("lattice"),
        prototypes=[] if materials else scanner.values("prototype"),
        faces=scanner.values("face"),
        protocol=next(iter(scanner.values("protocol")), None),
        dispersion=next(iter(scanner.values("dispersion")), None),
        without_U=bool(scanner.values("without U")),
        potential=next(iter(scanner.values("potential")), None),
        parameters=scanner.values("parameter"),
        executor=next(iter(scanner.values("executor")), None),
        outputs=scanner.values("output"),
        ruled_out=ruled_out,
        obstacles=scanner.values("obstacle")
        + [
            f"Ask for one {kind} at a time."
            for kind in ("dispersion", "potential")
            if scanner.values(kind)[1:]
        ]
        + _pairings(scanner)
        + _unknown_names(scanner)
        + _objects(scanner),
        unread=unread,
        paraphrases=_paraphrases(scanner),
        hinted_tasks=hinted if unread or not properties else [],
    )


def _is_file(folder: Path, name: str) -> bool:
    try:
        return (folder / with_home(name)).is_file()
    except (OSError, RuntimeError, ValueError):
        return False


def _take_potentials(scanner: Scanner) -> None:
    found = {match[0]: match.span() for match in scanner.phrases(words.POTENTIAL_FILE)}
    for pattern in () if found else words.CALLED_A_POTENTIAL:
        for match in scanner.phrases(pattern):
            if not _STRUCTURE_FILE.fullmatch(match["name"]) and not _PRODUCT_FILE.fullmatch(match["name"]):
                found[match["name"]] = match.span()
    for name, span in found.items():
        # A MEAM library that lies beside its parameter file is found without being named.
        is_library = any(Path(name) in map(Path, library_names(other)) for other in found.keys() - {name})
        scanner.take(span, "potential", *([] if is_library else [name]))
        scanner.take(span, "calculator", "lammps")


def _take_files(scanner: Scanner, folder: Path) -> None:
    for pattern in (
        r"""(?<!\w)(["'`])(?P<name>[^"'`]+)\1""",
        r"""(?P<name>[^\s\0"'`,;()]*[^\s\0"'`,;().?!:])""",
    ):
        for match in re.finditer(pattern, scanner.rest):
            name = match["name"]
            is_structure = (_STRUCTURE_FILE.fullmatch(name) and name.lower() != "poscar") or name == "POSCAR"
            if _PRODUCT_FILE.fullmatch(name) or (
                is_structure and _WRITES_TO.search(scanner.text, 0, match.start())
            ):
                scanner.take(match.span(), "output", name)
            elif (
                is_structure
                or (is_entry(name) and not name.isdecimal())
                or (re.search(r"[./_ ]", name) and _is_file(folder, name))
            ):
                scanner.take(match.span(), "file", name)
    # In "the POSCAR file cell.vasp" the first is a format.
    if len(scanner.values("file")) > 1 and not _is_file(folder, "POSCAR"):
        scanner.mentions = [mention for mention in scanner.mentions if mention.value != "POSCAR"]


def _take_ids(scanner: Scanner, is_stored: Callable[[str], bool]) -> None:
    for match in re.finditer(r"(?<!\w)[jf][a-z0-9]{5,11}(?!\w)", scanner.rest):
        word = match[0]
        is_announced = re.search(r"\b(job|flow|id):? $", scanner.text[: match.start()], re.IGNORECASE)
        looks_random = re.search(r"\d", word) and (is_announced or len(word) == 12)
        if word not in words.FILLER and (
            looks_random or (is_announced and len(word) == 12) or is_stored(word)
        ):
            scanner.take(match.span(), "id", word)


def _take_quick(scanner: Scanner) -> None:
    """Alone, the word asks for the best cheap calculator. Beside DFT it asks for the fast protocol."""
    for match in scanner.phrases(words.QUICK):
        named = set(scanner.values("calculator")) - {QUICK}
        if scanner.values("protocol") or named - {"espresso"}:
            scanner.take(match.span())
        elif named or scanner.values("dispersion"):
            scanner.take(match.span(), "protocol", "fast")
        else:
            scanner.take(match.span(), "calculator", QUICK)


def _take_methods(scanner: Scanner) -> None:
    config = read_config()
    for match in scanner.phrases(words.PROTOCOL):
        group = match.lastindex or 0
        scanner.take(match.span(group), "protocol", match[group].lower())
    for match in scanner.phrases(words.WITHOUT_DISPERSION):
        scanner.take(match.span(), "dispersion", "none")
    for match in scanner.phrases(words.WITHOUT_U):
        scanner.take(match.span(), "without U", True)
    for match in scanner.phrases(words.DISPERSION):
        scanner.take(match.span(), "dispersion", "d3bj" if match[1] else "d3")
    others = [
        match
        for match in scanner.phrases(words.OTHER_CALCULATORS)
        if match[0].lower() not in map(str.lower, calculator_names())
    ]
    for match in others:
        is_format = re.match(r"[ -](\0|file|format|input|output)", scanner.rest[match.end() :])
        scanner.take(match.span(), "calculator", *([] if is_format else [match[0].lower()]))
    take_calculators(scanner)
    _take_quick(scanner)
    for name in config.get("executors", {}):
        for match in re.finditer(
            rf"\b(on|to|via|executor) (the )?{re.escape(name)}( cluster)?\b", scanner.rest
        ):
            scanner.take(match.span(), "executor", name)
    for match in scanner.phrases(r"(?:on|to) (?:the|our|my) (?:slurm )?cluster|slurm"):
        scanner.take(match.span(), "executor", "")


def _take_properties(scanner: Scanner) -> None:
    if re.search(rf"{BUILT_IN_WORDS['surface'].hints}|miller|sorption", scanner.text, re.IGNORECASE):
        face = (
            r"[({\[] ?((?:-?\d[ ,]{0,2}){3,4})[)}\]]|(?<![\w.])([0-3]{3}|0001)(?![\w%]|\.\d| ?(?:K\b|atoms))"
        )
        for match in re.finditer(face, scanner.rest):
            scanner.take(match.span(), "face", re.sub(r"[ ,]", "", match[1] or match[2]))
    take_properties(scanner)
    take_parameters(scanner)
    is_of_face = any(takes_faces(tasks[0]) for tasks in scanner.values("property"))
    for match in scanner.phrases(
        r"(?:sur)?faces?(?![ -]cent)|facets?|planes?(?![ -]wave)|miller ind(?:ex|ices)"
    ):
        if scanner.values("property") and not is_of_face:
            scanner.take(
                match.span(),
                "obstacle",
                "Of a surface, only the surface energy and adsorption can be computed.",
            )
        elif is_of_face or scanner.values("face"):
            scanner.take(match.span())
    for match in scanner.phrases(words.NEEDS_DOCUMENT):
        if not re.match(r"[ -]close", scanner.rest[match.end() :]):
            reason = f"'{match[0]}' needs a workflow document, or a model that can call tools."
            scanner.take(match.span(), "obstacle", reason)


def _without_relaxing(scanner: Scanner, properties: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """A file can be described as it is."""
    described = ImportStructure.Output.__annotations__
    is_described = set(properties) <= {("relax",), ("structure",)} and not scanner.values("material")
    if is_described and properties and all(key in described for key in scanner.values("quantity")):
        return [("structure",)]
    return properties


def _has_several(scanner: Scanner, materials: list[NamedMaterial]) -> bool:
    subjects = [materials + scanner.values("file") + scanner.values("id")]
    return any(
        len(found) > 1 for found in [*subjects, *map(scanner.values, ("calculator", "pressure", "face"))]
    )


def _pairings(scanner: Scanner) -> list[str]:
    """A plan crosses everything with everything, which "Cu with EMT and Si with DFT" does not mean."""
    kinds = {"material": "subject", "file": "subject", "id": "subject"}
    kinds |= {kind: kind for kind in ("property", "calculator", "pressure", "temperature")}
    places: dict[str, list] = {}
    for mention in scanner.mentions:
        if mention.kind in kinds and mention.value != ("relax",):
            places.setdefault(kinds[mention.kind], []).append(mention)
    varies = {kind: len({mention.value for mention in found}) > 1 for kind, found in places.items()}
    for outer, inner in permutations(places, 2):
        is_between = any(places[outer][0].start < m.start < places[outer][-1].start for m in places[inner])
        is_lone_condition = inner not in ("subject", "property") and len(places[inner]) == 1
        if varies[outer] and is_between and (varies[inner] or is_lone_condition):
            return ["It is not clear which parts belong together. Ask for one combination at a time."]
    return []


def _paraphrases(scanner: Scanner) -> list[tuple[str, ...]]:
    """In "the EOS of Pd and how it vibrates" the second clause asks for something too."""
    cuts = [
        0,
        *(m.end() for m in re.finditer(r" (and|plus|as well as|then) |; ", scanner.text)),
        len(scanner.text),
    ]
    found = []
    for start, end in pairwise(cuts if len(cuts) > 2 else []):
        if not any(
            mention.kind == "property" and start <= mention.start < end for mention in scanner.mentions
        ):
            rest = " ".join(
                w for w in re.findall(r"\w+", scanner.rest[start:end].lower()) if w not in words.FILLER
            )
            found.append(tuple(task for task, stems in hints().items() if re.search(stems, rest)))
    return unique(tasks for tasks in found if tasks)


def _unknown_names(scanner: Scanner) -> list[str]:
    """Words that stand where only a material or a calculator can: "gold and sliver", "using Foo"."""
    ends = {mention.end for mention in scanner.mentions if mention.kind in ("material", "file")}
    listed = re.finditer(
        r"(?:,|,? and| or| vs\.?) (\w+)(?=$|[,.?]| \0| (?:and|at|with|using)\b)", scanner.rest
    )
    materials = [match[1] for match in listed if match.start() in ends]
    calculators = re.findall(r"\b(?:with|[Uu]sing) (?:the )?([A-Z][\w+-]+)", scanner.rest)
    return [
        f"'{name}' is not a known {kind}."
        for kind, names in (("material", materials), ("calculator", calculators))
        for name in names
        if name.lower() not in words.FILLER
    ]


def _objects(scanner: Scanner) -> list[str]:
    """A gold wire, or my copper roof, is made of the material and is not its bulk crystal."""
    found = []
    for mention in scanner.mentions:
        noun = re.match(r" ([a-z]+)", scanner.rest[mention.end :])
        has_article = re.search(r"\b(an?|my|your|our|the) $", scanner.text[: mention.start], re.IGNORECASE)
        is_object = (
            noun and noun[1] not in words.FILLER and not re.fullmatch(words.PARTS_OF_A_CRYSTAL, noun[1])
        )
        if mention.kind == "material" and has_article and noun and is_object:
            name = scanner.text[mention.start : mention.end + noun.end()]
            found.append(f"Only bulk crystals can be computed, which '{name}' is not.")
    relates = any(input_fields(task_class(tasks[0])) for tasks in scanner.values("property"))
    for guest, host in pairwise(mention for mention in scanner.mentions if mention.kind == "material"):
        if not relates and scanner.text[guest.end : host.start].lower() in (" in ", " on "):
            found.append(f"'{scanner.text[guest.start : host.end]}' needs a workflow document.")
    return found


def _unread_phrases(scanner: Scanner) -> list[str]:
    spans: list[tuple[int, int]] = []
    for word in scanner.words():
        if word[0].lower() in words.FILLER and not (
            word[0] in words.LOOKALIKES and _follows_list(scanner, word)
        ):
            continue
        if spans and TAKEN not in scanner.rest[spans[-1][1] : word.start()]:
            spans[-1] = (spans[-1][0], word.end())
        else:
            spans.append(word.span())
    return [scanner.text[start:end] for start, end in spans]


def _follows_list(scanner: Scanner, word: re.Match[str]) -> bool:
    """Whether a capitalised filler word, such as "In", may be the next material of a list."""
    return word[0] != "I" and re.search(r"(\band|,|\bof|\bfor) $", scanner.text[: word.start()]) is not None
