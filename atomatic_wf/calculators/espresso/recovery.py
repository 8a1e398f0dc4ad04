"""pw.x's usual failures and what may be tried against each. No remedy touches a threshold or the physics."""

import re
from dataclasses import dataclass
from typing import Any

MAX_REMEDIES = 3


@dataclass(frozen=True)
class Fault:
    cause: str
    pattern: str
    remedies: tuple[dict[str, Any], ...] = ()


TOO_FEW_BANDS = Fault("too few bands", r"too few bands")

_FAILURES = (
    TOO_FEW_BANDS,
    Fault(
        "the SCF did not converge",
        r"convergence NOT achieved",
        (
            {"mixing_beta": 0.3, "mixing_ndim": 12, "electron_maxstep": 200},
            {"mixing_beta": 0.1, "mixing_mode": "local-TF", "electron_maxstep": 300},
        ),
    ),
    Fault(
        "the diagonalisation failed",
        r"routine\s+(p?[cr]diaghg|[cr]egterg|c_bands|\w*rmm\w*)|not positive definite|cholesky|zhegv",
        ({"diagonalization": "cg"}, {"diagonalization": "cg", "startingwfc": "random"}),
    ),
    Fault(
        "pw.x lost the symmetry",
        r"routine\s+(checkallsym|sym_rho_init_shell|inverse_s|d_matrix\w*|set_sym\w*|irreducible_BZ)",
        ({"nosym": True},),
    ),
)


def recognise(text: str) -> Fault | None:
    return next((failure for failure in _FAILURES if re.search(failure.pattern, text, re.IGNORECASE)), None)


def next_remedy(
    failure: Fault, tried: int, parameters: dict[str, Any], overridden: list[str]
) -> dict[str, Any]:
    """Empty when nothing is left to try."""
    if tried >= len(failure.remedies):
        return {}
    remedy = dict(failure.remedies[tried])
    if "electron_maxstep" in overridden:  # the user's cap on cost
        remedy.pop("electron_maxstep", None)
    return {key: value for key, value in remedy.items() if parameters.get(key) != value}


def error_message(text: str) -> str | None:
    found = re.search(r"Error in routine\s+(\S+)\s*\(\S+\):\s*\n\s*(.*)", text)
    return f"pw.x stopped in {found[1]}: {found[2].strip()}" if found else None
