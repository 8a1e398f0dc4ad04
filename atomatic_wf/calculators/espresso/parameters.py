"""Check the pw.x parameters that a user overrides."""

import math
import re
from functools import cache
from typing import Any

from atomatic_wf.errors import suggest

NAMELISTS = ("control", "system", "electrons", "ions", "cell")

_MANAGED = {
    "the task": "calculation tstress tprnfor press cell_dofree",
    "the structure": "ibrav celldm a b c cosab cosac cosbc nat ntyp space_group ion_positions",
    "the structure's magmoms_muB": "starting_magnetization",
    "the engine": "outdir wfcdir prefix restart_mode disk_io",
    "the configuration file": "pseudo_dir",
    "the rule that an unconverged run gives no energy": "scf_must_converge",
    "the use of collinear moments and scalar-relativistic pseudopotentials": "noncolin lspinorb",
}
_LOGICAL = """wf_collect lkpoint_dir tefield dipfield lelfield lorbm lberry gate twochem lfcp trism
    nosym nosym_evc noinv no_t_rev force_symmorphic use_all_frac
    one_atom_occupations starting_spin_angle sic_energy ace dmft x_gamma_extrapolation
    ensemble_energies lforcet lgcscf london dftd3_threebody ts_vdw_isolated xdm uniqueb
    rhombohedral relaxz block adaptive_thr diago_rmm_conv diago_full_acc tqr real_space remove_rigid_rot
    refold_pos"""
_WORDS = """title verbosity smearing pol_type input_dft exxdiv_treatment dmft_prefix constrained_magnetization
    assume_isolated esm_bc vdw_corr efield_phase startingpot startingwfc ion_velocities ion_dynamics
    pot_extrapolation wfc_extrapolation ion_temperature cell_dynamics"""
_COUNTS = """nstep iprint nbnd nr1 nr2 nr3 nr1s nr2s nr3s nqx1 nqx2 nqx3 edir dftd3_version electron_maxstep
    exx_maxstep mixing_ndim diago_cg_maxiter diago_ppcg_maxiter diago_david_ndim diago_rmm_ndim bfgs_ndim"""
_POSITIVE = "ecutwfc ecutrho ecutfock degauss conv_thr mixing_beta etot_conv_thr forc_conv_thr press_conv_thr"
_CHOICES: dict[str, tuple[Any, ...]] = {
    "occupations": ("fixed", "smearing", "tetrahedra", "tetrahedra_lin", "tetrahedra_opt"),
    "mixing_mode": ("plain", "TF", "local-TF"),
    "diagonalization": ("david", "cg", "ppcg", "paro", "rmm-davidson", "rmm-paro"),
    "nspin": (1, 2),
}
_NAME = re.compile(r"([a-z_][a-z0-9_]*)(\(\d+(?:,\d+)*\))?")


@cache
def namelist_by_parameter() -> dict[str, str]:
    """Return every parameter of pw.x, with the namelist that it belongs in."""
    from ase.io.espresso_namelist.keys import pw_keys

    namelists: dict[str, str] = {}
    for namelist in NAMELISTS:
        namelists |= dict.fromkeys(pw_keys[namelist], namelist)
    return namelists


def namelist_of(parameter: str) -> str:
    """Return the namelist of a parameter, which may have an index, as in `starting_charge(1)`."""
    return namelist_by_parameter()[parameter.partition("(")[0]]


def check_parameters(given: dict[str, Any]) -> dict[str, Any]:
    """Return a flat, lower-case table from one that may be grouped by namelist, or raise ValueError."""
    checked: dict[str, Any] = {}
    for key, entry in given.items():
        grouped = key.lower() in NAMELISTS and isinstance(entry, dict)
        for name, value in entry.items() if grouped else [(key, entry)]:
            name = str(name).lower().replace(" ", "")
            if name in checked:
                raise ValueError(f"the pw.x parameter {name} is given twice.")
            checked[name] = _check_value(_known_name(name), value)
    return dict(sorted(checked.items()))


def _known_name(name: str) -> str:
    match = _NAME.fullmatch(name)
    if match is None or match[1] not in namelist_by_parameter():
        raise ValueError(f"pw.x has no parameter {name[:60]!r}. {suggest(name, namelist_by_parameter())}")
    for owner, names in _MANAGED.items():
        if match[1] in names.split():
            raise ValueError(f"the pw.x parameter {name} is set by {owner}; leave it out.")
    return match[1]


def _check_value(name: str, value: Any) -> Any:
    """Return the value in the type that pw.x takes for this parameter, or raise ValueError."""
    if name in _CHOICES:
        checked = {str(choice).lower(): choice for choice in _CHOICES[name]}.get(str(value).lower())
        expected = "one of " + ", ".join(map(str, _CHOICES[name]))
    elif name in _LOGICAL.split():
        checked = value if isinstance(value, bool) else None
        expected = "true or false"
    elif name in _WORDS.split():
        is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z0-9+_. -]{1,60}", value)
        checked = value if is_word else None
        expected = "a word of letters, digits and + - _ ."
    else:
        checked, expected = _as_number(name, value)
    if checked is None:
        raise ValueError(f"the pw.x parameter {name} must be {expected}, not {str(value)[:60]!r}.")
    return checked


def _as_number(name: str, value: Any) -> tuple[float | None, str]:
    """Return the number, or None if it is not what the parameter takes; and what that is, in words."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    if name in _COUNTS.split():
        is_count = is_number and value == int(value) and value > 0
        return int(value) if is_count else None, "a whole number above 0"
    if name in _POSITIVE.split():
        return float(value) if is_number and value > 0 else None, "a number above 0"
    return value if is_number else None, "a number"
