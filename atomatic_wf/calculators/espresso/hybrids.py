"""What pw.x can do with a hybrid functional: one that mixes in exact exchange."""

import re
from collections.abc import Mapping
from typing import Any

from atomatic_wf.calculators.espresso.pseudopotentials import Pseudopotential
from atomatic_wf.prose import listed

# pw.x's own names for them. One that is given by libxc's numbers shows in the output instead.
_NAMES = re.compile(
    r"hse|pbe0|pbesol0|scan0|tpssh|[bx]3ly?p|pb0x|gaup|^hf\b|b86bpbex|bhan?d?h|vdw-df.*(0p?|ah\w*)$",
    re.IGNORECASE,
)
_PARAMETERS = re.compile(
    r"input_dft|exx|screening_parameter|nqx\d|ecutfock|ecutvcut|x_gamma|ace$|adaptive_thr"
)


def is_hybrid(parameters: Mapping[str, Any]) -> bool:
    """Tell whether `input_dft` is one of pw.x's own names for a hybrid functional."""
    return bool(_NAMES.search(parameters.get("input_dft", "")))


def without_exact_exchange(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return these parameters for the functional of the pseudopotentials, if they name a hybrid."""
    if not is_hybrid(parameters):
        return dict(parameters)
    return {name: value for name, value in parameters.items() if not _PARAMETERS.match(name)}


def lack_of_forces(files: Mapping[str, Pseudopotential]) -> str | None:
    """Say why a hybrid has no forces with these files. pw.x prints some all the same, and they are wrong."""
    augmented = [element for element, file in files.items() if not file.is_norm_conserving]
    if not augmented:
        return None
    return (
        f"pw.x has no forces or stress for a hybrid functional with the ultrasoft or PAW file of "
        f"{listed(augmented)}. Relax without input_dft and take the hybrid's energy from a static step, or "
        "name norm-conserving files under [espresso.pseudopotentials] in the configuration."
    )
