"""Finds requests that take more than a task's name: point defects, magnetic orders, and a check by DFT."""

import re

from ase.data import atomic_names, chemical_symbols

from atomatic_wf.agent.planners.english.scanner import Scanner
from atomatic_wf.agent.planners.english.vocabulary import PROTOCOL
from atomatic_wf.workflow.registry import is_built_in

CHECK = ("check",)
_ELEMENT = rf"((?-i:{'|'.join(chemical_symbols[1:])})|{'|'.join(atomic_names[1:])})"
_ENERGY = r"(?: (?:formation |solution )?energ(?:y|ies))?"
_OF = r"(?:(?:formation|solution) energ(?:y|ies) (?:of|for) )?(?:an? |the )?"
_BARRIER = r"(?:(?:migration|diffusion|hopping) )?(?:barrier|(?:migration|activation) energy)"
_LEVELS = r"(?:(?:charge )?(?:state )?transition levels?|charge states?) (?:of|for) (?:an? |the )?"
_CHARGE = r"(?:charge )?((?:\+|(?<=\s)-)[1-4])(?: charged)?"
_OF_HOST = r"(?= (?:in|of) )"
_HOPPING = r"(?:hopping|diffusing|diffusion|migration)"
# Each pattern with its task and parameters. The text of a parameter may hold a group.
_STUDIES: dict[str, tuple[str, dict[str, str]]] = {
    rf"{_BARRIER} (?:of|for) (?:an? |the )?self interstitials?": ("migration", {"interstitial": "self"}),
    rf"{_BARRIER} (?:of|for) (?:an? |the )?(?:interstitial )?{_ELEMENT}(?: interstitials?)?(?: {_HOPPING})?"
    r"(?: between \w+ sites)?(?= in )": ("migration", {"interstitial": r"\1"}),
    rf"{_ELEMENT}(?: ion(?:ic)?)? conductivity(?= (?:of|in) )": ("conductivity", {"element": r"\1"}),
    rf"(?:ionic )?conductivity of {_ELEMENT}(?: ions)?(?= in )": ("conductivity", {"element": r"\1"}),
    r"ion(?:ic)? conductivity(?= (?:of|in) (?-i:(Li|Na|Ag)[A-Z\d]))": ("conductivity", {"element": r"\1"}),
    r"(?:(?:electron|hole|carrier) )?effective mass(?:es)?|(?:electron|hole) mass(?:es)?": (
        "bands",
        {"masses": "true"},
    ),
    r"(?:spin orbit )?split off (?:energy|gap)|spin orbit splitting": ("bands", {"spin_orbit": "true"}),
    r"(?:(?:average|mean) )?(?:(?:li|lithium) )?(?:(?:de)?intercalation )?voltage": (
        "reaction",
        {"per": "ion"},
    ),
    r"work ?functions?": ("surface", {"work_function": "true"}),
    rf"{_LEVELS}{_ELEMENT} vacanc(?:y|ies)": ("vacancy", {"element": r"\1", "charge_e": "all"}),
    rf"{_LEVELS}vacanc(?:y|ies)": ("vacancy", {"charge_e": "all"}),
    rf"{_OF}{_CHARGE} {_ELEMENT} vacancy{_ENERGY}{_OF_HOST}": (
        "vacancy",
        {"charge_e": r"\1", "element": r"\2"},
    ),
    rf"{_OF}{_CHARGE} vacancy{_ENERGY}{_OF_HOST}": ("vacancy", {"charge_e": r"\1"}),
    rf"{_OF}(?:neutral )?{_ELEMENT} vacancy{_ENERGY}(?= in )": ("vacancy", {"element": r"\1"}),
    rf"{_LEVELS}{_ELEMENT} interstitials?": ("defect", {"interstitial": r"\1", "charge_e": "all"}),
    rf"{_LEVELS}{_ELEMENT}(?: dopants?| solutes?)": ("defect", {"solute": r"\1", "charge_e": "all"}),
    rf"{_OF}self interstitials?{_ENERGY}": ("defect", {"interstitial": "self"}),
    rf"{_OF}{_ELEMENT} interstitials?{_ENERGY}(?= in )": ("defect", {"interstitial": r"\1"}),
    rf"{_OF}interstitial {_ELEMENT}(?= in )": ("defect", {"interstitial": r"\1"}),
    rf"(?:binding energy of )?{_OF}{_ELEMENT} solute (?:binds? )?(?:to|and|with) an? vacancy(?= in )": (
        "defect",
        {"solute": r"\1", "bind": "vacancy"},
    ),
    rf"{_OF}{_ELEMENT} solutes?{_ENERGY}(?= in )": ("defect", {"solute": r"\1"}),
}
_MAGNETIC_ORDER = (
    r"(?:ground state )?magnetic (?:ground states?|order(?:ing)?s?)"
    r"|ferro(?:magnetic|-)? or antiferromagnetic(?: in its ground state)?"
)
_CHECK = (
    r"(?:and |then )*(?:check|verify|confirm)(?:ed)?"
    r"(?: (?:it|that|this|the (?:ranking|order|result)))? (?:by|with) dft"
)


def take_studies(scanner: Scanner) -> None:
    """Take each such phrase, as its task with the parameters that it implies."""
    if is_built_in("check"):
        scanner.take_phrases(_CHECK, "property", CHECK)
    for match in scanner.phrases(_MAGNETIC_ORDER) if is_built_in("phases") else ():
        scanner.take(match.span(), "property", ("phases",))
        if not any(scanner.phrases(PROTOCOL)):  # the error bar tells where that is too coarse
            scanner.take((0, 0), "protocol", "fast")
        scanner.take(
            (0, 0), "parameter", ("structure", "magnetic_order", "search"), ("phases", "relax_each", False)
        )
    for pattern, (task, parameters) in _STUDIES.items():
        for match in scanner.phrases(pattern) if is_built_in(task) else ():
            # "The barrier of Li in LiCoO2" is of the crystal's own atoms, which move by vacancies.
            if task == "migration" and match.groups() and _is_of_host(match, scanner.text):
                continue
            scanner.take(match.span(), "property", (task,))
            given = ((task, key, match.expand(value)) for key, value in parameters.items())
            scanner.take((0, 0), "parameter", *given)
            if "bind" in parameters:
                scanner.take_phrases(r"(?:nearest neighbou?r )?binding energy")
            if "per" in parameters:
                _take_counter_electrode(scanner)


def _take_counter_electrode(scanner: Scanner) -> None:
    """Take "against lithium" if the electrode's formula starts with that ion, as it then says nothing new."""
    for symbol, name in ("Li", "lithium"), ("Na", "sodium"), ("K", "potassium"):
        if re.search(rf"\b{symbol}\d*[A-Z]", scanner.text):
            metal = rf"(?:metallic )?(?:{name}|{symbol}(?:/{symbol}\+?)?)(?: metal)?"
            scanner.take_phrases(rf"(?:against|versus|vs\.?) {metal}")


def _is_of_host(match: re.Match[str], text: str) -> bool:
    """Tell whether the moving element may belong to the crystal. Only light ones count as guests."""
    if "interstitial" in match[0].lower():
        return False
    names = [name.lower() for name in atomic_names]
    symbol = chemical_symbols[names.index(match[1].lower())] if match[1].lower() in names else match[1]
    host = text[match.end() :].split()[1:2]
    is_element = bool(host) and re.fullmatch(_ELEMENT, host[0].rstrip(".,?!"), re.IGNORECASE)
    return not (is_element and symbol in ("H", "He", "B", "C", "N", "O"))
