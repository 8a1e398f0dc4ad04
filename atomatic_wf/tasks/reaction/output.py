"""The output of `reaction`, and its equation in words."""

from fractions import Fraction
from typing import Annotated, NotRequired, TypedDict

from atomatic_wf.workflow.outputs import PURE_NUMBER, MethodUsed


class ReactionOutput(TypedDict):
    """What a reaction gives."""

    energy_eV: Annotated[float, "Products less reactants, for one `per`; an enthalpy, at a pressure"]
    per: Annotated[str, "What that is for, such as `Li`, `atom` or `cell of LiFePO4`"]
    equation: Annotated[str, "For that much, with the whole composition of each cell"]
    coefficients: Annotated[
        dict[str, float],
        "Step → its cells, or added element → its atoms; negative for reactants",
        PURE_NUMBER,
    ]
    voltage_V: NotRequired[
        Annotated[float, "Per an element: against that element, whichever way it is written"]
    ]
    electrons: NotRequired[Annotated[int, "That each of its atoms carries"]]
    energy_J_m2: NotRequired[Annotated[float, "Per area, which counts both faces"]]
    area_A2: NotRequired[Annotated[float, "Of one face"]]
    references: Annotated[dict[str, str], "Added element → its phase"]
    shifts_eV: Annotated[dict[str, float], "Element → its correction, in the compounds that need one"]
    shifted_by: Annotated[str | None, "Where those corrections come from"]
    pressure_GPa: Annotated[float, "That of the cells"]
    method: MethodUsed


def tidy(amount: float) -> float:
    """Return the amount without the noise of arithmetic, if it is a simple fraction."""
    near = Fraction(amount).limit_denominator(100_000)
    return float(near) if abs(near - amount) < 1e-10 else amount


def equation(formulas: list[str], coefficients: list[float]) -> str:
    """Write a reaction such as `FePO4 + Li → LiFePO4`. Reactants have negative coefficients."""
    reactants: list[str] = []
    products: list[str] = []
    for formula, amount in zip(formulas, coefficients, strict=True):
        count = Fraction(abs(amount)).limit_denominator(10_000)
        number = str(count) if abs(count - abs(amount)) < 1e-9 else f"{abs(amount):.6g}"
        side = products if amount > 0 else reactants
        side.append(formula if number == "1" else f"{number} {formula}")
    return f"{' + '.join(reactants)} → {' + '.join(products)}"
