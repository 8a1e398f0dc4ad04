"""pw.x's usual failures and what may be tried against each. No remedy touches a threshold or the physics."""

import re
from dataclasses import dataclass
from typing import Any

MOST_KPOINTS = 40_000  # compiled into pw.x; each spin counts

MAX_REMEDIES = 3


@dataclass(frozen=True)
class Fault:
    """A way in which pw.x fails, the pattern that shows it in the output, and the remedies in order."""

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
    """Return the first known fault that pw.x's output shows, if there is one."""
    return next((failure for failure in _FAILURES if re.search(failure.pattern, text, re.IGNORECASE)), None)


def next_remedy(
    failure: Fault, tried: int, parameters: dict[str, Any], overridden: list[str]
) -> dict[str, Any]:
    """Return the parameters to change after that many tries, or none if nothing is left to try."""
    if tried >= len(failure.remedies):
        return {}
    remedy = dict(failure.remedies[tried])
    if "electron_maxstep" in overridden:  # the user's cap on cost
        remedy.pop("electron_maxstep", None)
    return {key: value for key, value in remedy.items() if parameters.get(key) != value}


def error_message(text: str, program: str = "pw.x") -> str | None:
    """Return the program's own reason for stopping, if its output gives one."""
    found = re.search(r"Error in routine\s+(\S+)\s*\(\S+\):\s*\n\s*(.*)", text)
    return f"{program} stopped in {found[1]}: {found[2].strip()}" if found else None


def lasting_cause(text: str, status: int) -> str | None:
    """Return the cause of a stop that no remedy helps against, whatever else the output says."""
    if "Maximum CPU time exceeded" in text:
        return "pw.x stopped at your max_seconds, before it had converged. Raise that, or leave it out"
    if "too many k" in text:
        return f"pw.x takes {MOST_KPOINTS:,} k-points, with each spin counted. Give a coarser mesh"
    is_killed = status in (-9, 137) or (
        status and re.search(r"signal 9 \(Killed\)|: Killed\b|oom.kill", text)
    )
    if is_killed or re.search("Cannot allocate memory|Error allocating|Allocation would exceed", text):
        estimates = re.findall(r"Estimated (?:max|total) dynamical RAM[^>]*>\s*(\S+ [MG]B)", text)
        what = "was killed, most likely for lack of" if is_killed else "ran out of"
        need = f"; by its own estimate it needs over {estimates[-1]}" if estimates else ""
        return (
            f"pw.x {what} memory{need}. Lower memory_GB or cores in the configuration, so that less runs "
            "beside it, or use a smaller cell"
        )
    return None
