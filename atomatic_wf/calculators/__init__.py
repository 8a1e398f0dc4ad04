"""Calculators by name. A new one is a module and a line in BUILT_IN."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from atomatic_wf.errors import InputError, suggest

if TYPE_CHECKING:
    from atomatic_wf.calculators.base import Calculator

BUILT_IN = {
    "emt": "emt:Emt",
    "espresso": "espresso.calculator:Espresso",
    "sevennet": "sevennet:SevenNet",
}
ALIASES = {"dft": "espresso", "qe": "espresso", "quantum espresso": "espresso", "mlip": "sevennet"}


def canonical_name(text: str) -> str:
    name = text.strip().lower()
    name = ALIASES.get(name, name)
    if name in BUILT_IN:
        return name
    from atomatic_wf.calculators.custom import registered_names

    registered = {known.lower(): known for known in registered_names()}
    if name not in registered:
        hint = suggest(name, [*BUILT_IN, "dft", "mlip", *registered.values()])
        raise InputError(
            f"unknown calculator '{text[:60]}'. {hint} Others are registered in the configuration file."
        )
    return registered[name]


def calculator_class(name: str) -> "type[Calculator]":
    return resolve_name(f"{__name__}.{BUILT_IN.get(name, 'custom:Custom')}")


def load_calculator(settings: dict[str, Any]) -> "Calculator":
    return calculator_class(settings["name"]).model_validate(settings)


def default_name(elements: tuple[str, ...]) -> str:
    from atomatic_wf.calculators.emt import EMT_ELEMENTS

    return "emt" if set(elements) <= set(EMT_ELEMENTS) else "espresso"
