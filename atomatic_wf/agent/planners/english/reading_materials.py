"""Finds materials and lattices among ordinary words, where "In" is rarely indium."""

import re

from atomatic_wf.agent.planners.english.request import NamedMaterial
from atomatic_wf.agent.planners.english.scanner import Mention, Scanner
from atomatic_wf.agent.planners.english.vocabulary import (
    ACRONYMS,
    ANIONS,
    FILLER,
    IDIOMS,
    LOOKALIKES,
    SPELLED_PROTOTYPES,
)
from atomatic_wf.errors import InputError
from atomatic_wf.prose import unique
from atomatic_wf.structures.build.by_name import formula_of
from atomatic_wf.structures.build.layers import LAYER_NAMES
from atomatic_wf.structures.build.molecules import MOLECULE_NAMES, find_molecule
from atomatic_wf.structures.build.prototypes import prototype_name
from atomatic_wf.structures.core.formula import count_atoms
from atomatic_wf.structures.core.materials import CRYSTALS, POLYMORPH_NAMES
from atomatic_wf.structures.core.spelling import (
    ELEMENT_NAMES,
    MATERIAL_NAMES,
    MOLECULES,
    as_name,
    normalise_formula,
)

_ELEMENT_NAME = "|".join(name for name, formula in MATERIAL_NAMES.items() if formula in ELEMENT_NAMES)
_COMPOUND_NAME = "|".join(
    sorted((n for n in [*MATERIAL_NAMES, *POLYMORPH_NAMES] if " " in n), key=len, reverse=True)
)
_SINGLE_NAME = "|".join(name for name in [*MATERIAL_NAMES, *POLYMORPH_NAMES] if " " not in name)
_PROTOTYPE = (
    r"fcc|bcc|d?hcp|bct|wurtzite|rocksalt|perovskite|heusler|l1_?[012]|b[234]|d0_?(?:3|19|22)|a15|c15"
)
# Among rival phases these name lattices, though elsewhere they are materials.
_MINERAL = r"diamond|graphite|(?:beta|β|white) ?(?:tin|sn)|rock salt|rutile|anatase|quartz|fluorite|omega|ω"
_KNOWN_IN_LOWER_CASE = {formula.lower() for formula in [*CRYSTALS, *ELEMENT_NAMES]}
_ENGLISH = {"bas", "cas", "cos", "tic", "sic", "coo", "coal", "gap", "alp", "un", "lii", "cui", "nah", "lih"}
_BEFORE_MATERIAL = re.compile(r"(?:\b(?:of|for|on|about|and|vs|versus|bulk|pure|[fb]cc|hcp|relax)|,) $", re.I)
_AFTER_MATERIAL = re.compile(r"$|[,.?!;]| (?:and|or|at|with|using|by|in|from|vs|versus|under|please)\b", re.I)


def take_materials(scanner: Scanner, ranks_lattices: bool = False) -> None:
    for match in scanner.phrases(IDIOMS):
        scanner.take(match.span())
    for pattern, prototype in SPELLED_PROTOTYPES.items():
        for match in scanner.phrases(pattern):
            scanner.take(match.span(), "prototype", prototype)
    for match in scanner.phrases(r"(rock salt|\w+)(?: type)? (?:structure|lattice|prototype|phase)"):
        # "the NaCl structure" is a lattice only beside another material: "MgO in the NaCl structure".
        if re.search(r"\b(in|with|as)( the| an?)? $", scanner.text[: match.start()], re.I):
            _take_prototype(scanner, match.span(), match[1])
    for match in scanner.phrases(_PROTOTYPE):
        _take_prototype(scanner, match.span(), match[0])
    minerals = list(scanner.phrases(_MINERAL)) if ranks_lattices else []
    for match in minerals:
        _take_prototype(scanner, match.span(), match[0])
    _take_molecules_and_layers(scanner)
    _take_names(scanner)
    for match in scanner.phrases(ACRONYMS):
        scanner.take(match.span())
    for match in re.finditer(
        r"(?<![\w'])[A-Za-z](?:[A-Za-z0-9]|\.\d|\([A-Z]\w*\)\d)*(?:'s\b)?", scanner.rest
    ):
        _take_formula(scanner, match)
    _join_systems(scanner)
    if minerals and not scanner.values("material") and (formula := formula_of(minerals[0][0])):
        scanner.take(minerals[0].span(), "material", formula)  # as in "diamond or graphite"


def _take_prototype(scanner: Scanner, span: tuple[int, int], word: str) -> None:
    try:
        scanner.take(span, "prototype", prototype_name(word))
    except InputError:
        return


def _take_molecules_and_layers(scanner: Scanner) -> None:
    names = {name: key for name, key in MOLECULE_NAMES.items() if name not in ELEMENT_NAMES.values()}
    for name, formula in sorted((names | LAYER_NAMES).items(), key=lambda entry: -len(entry[0])):
        for match in scanner.phrases(name):
            scanner.take(match.span(), "prototype", *(["monolayer"] if name in LAYER_NAMES else []))
            scanner.take(match.span(), "material", formula)


def _take_names(scanner: Scanner) -> None:
    # A known name must not be the tail of an unknown one: "indium tin oxide" is not "tin oxide".
    anion = rf"(?:mono?|di|tri|tetra?|per|sub)?({'|'.join(ANIONS)})"
    for match in scanner.phrases(
        rf"((?:(?:{_ELEMENT_NAME}) ){{1,5}})(?:{anion}|(\w{{3,}}[^\Wl]ate|hydroxide))"
    ):
        if as_name(match[0]) in MATERIAL_NAMES:
            continue
        elements = {MATERIAL_NAMES[name] for name in as_name(match[1]).split() if name in MATERIAL_NAMES}
        if match[2]:
            scanner.take(match.span(), "system", frozenset({*elements, ANIONS[match[2].lower()]}))
        elif match[3].lower() not in ("vibrate", "state", "substrate", "separate", "estimate", "evaluate"):
            scanner.take(match.span(), "system", frozenset({*elements, "O"}))
    for pattern in (_COMPOUND_NAME, _SINGLE_NAME):
        for match in scanner.phrases(rf"({pattern})(?:'s)?"):
            name = as_name(match[1])
            is_formula = not match[1].istitle() and not match[1].isupper() and count_atoms(match[1])  # TiN
            if is_formula:
                continue
            if name in POLYMORPH_NAMES:
                scanner.take(match.span(), "prototype", POLYMORPH_NAMES[name][1])
            formula = POLYMORPH_NAMES[name][0] if name in POLYMORPH_NAMES else MATERIAL_NAMES[name]
            scanner.take(match.span(), "material", MOLECULE_NAMES.get(name, formula))


def _take_formula(scanner: Scanner, match: re.Match[str]) -> None:
    word = match[0].removesuffix("'s")
    in_place = bool(
        (
            match.start() == 0
            or _BEFORE_MATERIAL.search(scanner.text, max(0, match.start() - 12), match.start())
        )
        and _AFTER_MATERIAL.match(scanner.text, match.end())
        and (match.start() > 0 or match.end() == len(scanner.text))
    )
    if word.capitalize() in LOOKALIKES and word not in MOLECULES:
        is_formula = in_place and word.istitle()
    elif word.lower() in FILLER:
        is_formula = False
    elif word.isupper() or word.islower() or count_atoms(word) is None:
        is_known = word.lower() in _KNOWN_IN_LOWER_CASE and (in_place or word.lower() not in _ENGLISH)
        has_amounts = re.search(r"\d", word) and len(re.findall(r"[A-Za-z]", word)) > 1
        is_formula = bool(
            is_known
            or (
                word.isupper()
                and (word in MOLECULES or (word[1:].isdigit() and word in MOLECULE_NAMES.values()))
                and in_place
            )
            or (has_amounts and (in_place or not word.islower()))
        )
    else:
        is_formula = True
    if not is_formula:
        return
    try:
        # A molecule keeps its own spelling: C6H6 is not CH.
        is_molecule = formula_of(word) not in CRYSTALS and find_molecule(word)
        scanner.take(match.span(), "material", is_molecule or normalise_formula(word))
    except InputError as error:
        if in_place:
            scanner.take(match.span(), "obstacle", str(error))


def _join_systems(scanner: Scanner) -> None:
    """ "Cu-Au" and "an alloy of copper and gold" name one material, of open composition."""
    elements = sorted(m for m in scanner.mentions if m.kind == "material" and m.value in ELEMENT_NAMES)
    joint = r"[-–]|/| | and | with " if re.search(r"\balloy", scanner.text, re.I) else r"[-–]"
    groups: list[list[Mention]] = []
    for mention in elements:
        if groups and re.fullmatch(joint, scanner.text[groups[-1][-1].end : mention.start]):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    for group in groups:
        if len(group) > 1:
            scanner.mentions = [mention for mention in scanner.mentions if mention not in group]
            scanner.take((group[0].start, group[-1].end), "system", frozenset(m.value for m in group))


def materials_with_prototypes(scanner: Scanner) -> list[NamedMaterial]:
    """A lattice belongs to the material right after it ("hcp Cu"), else to those before it ("Cu in hcp")."""
    named = [m for m in scanner.mentions if m.kind == "material"]
    lattices: dict[Mention, list[str]] = {mention: [] for mention in named}
    prototypes = [m for m in scanner.mentions if m.kind == "prototype"]
    waiting: list[Mention] = []
    usual: list[str | None] = [None]
    for prototype in prototypes:
        following = next((m for m in named if m.start >= prototype.start), None)
        gap = scanner.rest[prototype.end : following.start] if following else ""
        ends_as_lattice = following and any(prototype.start <= p.start and p.end + 1 >= following.start
                                            and p.start <= following.start for p in prototypes)  # fmt: skip
        if following and ends_as_lattice and re.fullmatch(r"(?:[\0 ,/-]|and|or|to|vs\.?|versus)*", gap):
            lattices[following].append(prototype.value)
            continue
        bare = [m for m in named if m.start < prototype.start and not lattices[m]]
        waiting = bare or waiting or ([following] if following else named[-1:])
        for mention in waiting:
            lattices[mention].append(prototype.value)
    return unique(NamedMaterial(m.value, prototype) for m in named for prototype in lattices[m] or usual)
