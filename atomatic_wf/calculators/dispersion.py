"""Grimme's D3 correction, as the calculators that offer it name and cite it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from atomatic_wf.prose import Citation


def is_none(given: Any) -> bool:
    """Tell whether a setting is turned off, by null or by the word none."""
    return given is None or (isinstance(given, str) and given.strip().lower() == "none")


Dispersion = Annotated[
    Literal["d3", "d3bj"] | None, BeforeValidator(lambda given: None if is_none(given) else given)
]
HELP = "Grimme's `d3` or `d3bj`, or `none`; default: d3bj for crystals of layers, chains or molecules"
_D3 = Citation(
    "S. Grimme, J. Antony, S. Ehrlich and H. Krieg, J. Chem. Phys. 132, 154104 (2010)", "10.1063/1.3382344"
)
_BJ = Citation("S. Grimme, S. Ehrlich and L. Goerigk, J. Comput. Chem. 32, 1456 (2011)", "10.1002/jcc.21759")
_DAMPINGS = {"d3": "zero damping", "d3bj": f"Becke–Johnson damping {_BJ}"}


def dispersion_text(methods: list[dict]) -> str:
    """Return the report's sentence on dispersion, or an empty text if no method had it."""
    names = {method.get("dispersion") for method in methods}
    used = [text for name, text in _DAMPINGS.items() if name in names]
    which = "Dispersion" if all(method.get("dispersion") for method in methods) else "In some, dispersion"
    return f"{which} was added by D3 {_D3}, for pairs of atoms, with {' or '.join(used)}." if used else ""
