"""Quantities with units, through pint."""

import math
from functools import cache
from typing import Any

from atomatic_wf.errors import InputError
from atomatic_wf.workflow.expressions.spellings import symbol_of, unit_factors

Quantity = Any  # pint's, which takes 0.2 s to import

# What a materials scientist converts without a word, and the constant that it takes.
_BRIDGES = (
    ("THz", "eV", "planck_constant"),
    ("1/cm", "THz", "speed_of_light"),
    ("1/cm", "eV", "planck_constant * speed_of_light"),
    ("eV", "J/mol", "avogadro_constant"),
    ("eV/K", "J/K/mol", "avogadro_constant"),
)
_SUPERSCRIPTS = {1: "", 2: "²", 3: "³"}


@cache
def registry() -> Any:
    """Return pint's table of units."""
    import pint

    units: Any = pint.UnitRegistry()
    units.define("atom = []")  # a count, so that a volume per atom has a cube root in Å
    return units


def with_units(value: Any, unit: str = "") -> Quantity:
    """Make a quantity of a number or an array."""
    product = registry().dimensionless
    for name, power in unit_factors(unit):
        product *= registry().Unit(name) ** power
    return registry().Quantity(value, product)


def converted(quantity: Quantity, unit: str) -> Quantity:
    """Convert to a unit, also between energies and frequencies, or atoms and moles."""
    target = with_units(1, unit).units
    if "mole" in _powers(quantity) and "atom" in _powers(1 * target):
        raise InputError(
            f"{unit_text(quantity)} may be per mole of formula units, so it cannot be given in {unit}. "
            "Divide by the atoms in a formula unit, and leave 'atom' out of the unit."
        )
    if angle_power(quantity) != angle_power(1 * target):
        return _converted_across_angle(quantity, unit)
    bridged = quantity
    for start, end, constant in _BRIDGES:
        if quantity.is_compatible_with(start) and target.is_compatible_with(end):
            bridged = quantity * registry()(constant)
        elif quantity.is_compatible_with(end) and target.is_compatible_with(start):
            bridged = quantity / registry()(constant)
    if not bridged.is_compatible_with(target):
        is_voltage = quantity.is_compatible_with("eV") and target.is_compatible_with("V")
        way_out = " Divide it by the charge that moves, as in / (2 e)." if is_voltage else ""
        raise InputError(f"{described(quantity)} cannot be given in {unit}.{way_out}")
    return bridged.to(target)


def _converted_across_angle(quantity: Quantity, unit: str) -> Quantity:
    """Convert where only one side has an angle. To pint a radian is 1, and so is a cycle of a frequency."""
    target = with_units(1, unit)
    turn = with_units(2 * math.pi, "rad")
    if _is_angular_frequency(quantity) and _counts_cycles(target):
        return converted((quantity / turn).to("THz"), unit)
    if _is_angular_frequency(target) and _counts_cycles(quantity):
        return (converted(quantity, "THz") * turn).to(target.units)
    is_periodic = _has_hertz(quantity) or _has_hertz(target) or is_rate(quantity) or is_rate(target)
    if is_periodic:
        raise InputError(
            f"{described(quantity)} cannot be given in {unit}, as it is not clear whether cycles or radians "
            "are meant, which differ by 2π. Multiply or divide by 1 rad, or by 2 * pi * 1 rad."
        )
    if unit_text(target) in ("%", "ppm") or not quantity.is_compatible_with(target):
        raise InputError(f"{described(quantity)} cannot be given in {unit}.")
    return quantity.to(target.units)  # such as an arc's length


def angle_power(quantity: Quantity) -> float:
    """Return the power to which an angle is in its unit."""
    powers = _powers(quantity)
    return powers.get("degree", 0) + powers.get("radian", 0)


def is_rate(quantity: Quantity) -> bool:
    """Tell whether it is so much per time or per length, with or without an angle."""
    return bool(quantity.is_compatible_with("THz") or quantity.is_compatible_with("1/cm"))


def _is_angular_frequency(quantity: Quantity) -> bool:
    return angle_power(quantity) == 1 and bool(quantity.is_compatible_with("THz"))


def _counts_cycles(quantity: Quantity) -> bool:
    """Hertz, a wave number and a quantum's energy all name a frequency in cycles. A bare 1/ps does not."""
    if angle_power(quantity):
        return False
    if quantity.is_compatible_with("THz"):
        return _has_hertz(quantity)
    return bool(quantity.is_compatible_with("eV") or quantity.is_compatible_with("1/cm"))


def _has_hertz(quantity: Quantity) -> bool:
    return any(name.endswith("hertz") for name in _powers(quantity))


def is_energy_per_atom(quantity: Quantity) -> bool:
    """Tell whether its unit is such as eV/atom."""
    return _powers(quantity).get("atom") == -1 and bool(quantity.is_compatible_with("eV"))


def convertible(unit: str, to: str) -> bool:
    """Tell whether a value in one unit can be given in another."""
    try:
        converted(with_units(1.0, unit), to)
    except InputError:
        return False
    return True


def simplified(quantity: Quantity) -> Quantity:
    """Tidy its unit, so that GPa/kbar is a pure number, and the root of GPa·cm³/g a velocity."""
    powers = _powers(quantity)
    if angle_power(quantity):
        angle = registry().Unit("degree" if "degree" in powers else "radian") ** angle_power(quantity)
        rest = simplified(quantity / angle)
        return angle * (rest.to("") if rest.dimensionless else rest)
    if quantity.dimensionless:
        return quantity if powers in ({"percent": 1}, {"atom": 1}) else quantity.to("")
    if quantity.is_compatible_with("V") and len(powers) > 1 and "atom" not in powers:
        return quantity.to("V")
    atom = registry().atom
    rest = quantity / atom ** powers.get("atom", 0)
    rest = rest.to_reduced_units() if all(power % 1 == 0 for power in _powers(rest).values()) else rest
    if any(power % 1 for power in _powers(rest).values()):
        return rest.to_base_units()
    return rest / atom if powers.get("atom") == -1 else rest


def unit_text(quantity: Quantity) -> str:
    """Write its unit as people do."""

    def factor(name: str, power: float) -> str:
        symbol = symbol_of(name) or registry().get_symbol(name)
        return symbol + _SUPERSCRIPTS.get(power, f"^{power:g}")  # type: ignore[call-overload]

    powers = _powers(quantity)
    above = "·".join(factor(name, power) for name, power in powers.items() if power > 0)
    below = [factor(name, -power) for name, power in powers.items() if power < 0]
    return "/".join([above or "1", *below]) if below else above


def described(quantity: Quantity) -> str:
    """Say what kind of value it is, to begin a sentence."""
    return f"A value in {unit}" if (unit := unit_text(quantity)) else "A pure number"


def _powers(quantity: Quantity) -> dict[str, float]:
    return {name: round(power, 6) for name, power in quantity.unit_items() if abs(power) > 1e-6}
