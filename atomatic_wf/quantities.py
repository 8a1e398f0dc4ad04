"""Numbers as people read them: a symbol, sensible digits and the unit that the key carries."""

from typing import Any

# By the end of the key: the unit, and the decimals.
_UNITS = {
    "_per_atom_A3": ("Å³/atom", 3),
    "_per_atom_eV": ("eV/atom", 6),
    "_per_atom_muB": ("μB/atom", 2),
    "_per_A": ("1/Å", 3),
    "_J_K_mol": ("J/K/mol", 2),
    "_kJ_mol": ("kJ/mol", 3),
    "_J_m2": ("J/m²", 3),
    "_eV_A": ("eV/Å", 5),
    "_GPa": ("GPa", 1),
    "_THz": ("THz", 2),
    "_muB": ("μB", 2),
    "_deg": ("°", 2),
    "_A3": ("Å³", 3),
    "_eV": ("eV", 3),
    "_Ry": ("Ry", 0),
    "_A": ("Å", 3),
    "_K": ("K", 0),
}
_SYMBOLS = {
    "volume_per_atom_A3": "V",
    "energy_per_atom_eV": "E",
    "bulk_modulus_GPa": "B",
    "bulk_modulus_derivative": "B′",
    "shear_modulus_GPa": "G",
    "youngs_modulus_GPa": "Young's modulus",
    "poisson_ratio": "Poisson ratio",
    "pressure_GPa": "P",
    "n_atoms": "atoms",
    "space_group_number": "space group",
}


def unit_of(key: str) -> str:
    return _UNITS.get(_suffix(key), ("", 0))[0]


def label_of(key: str, short: bool = True) -> str:
    return (short and _SYMBOLS.get(key)) or key.removesuffix(_suffix(key)).replace("_", " ")


def format_value(key: str, value: Any) -> str:
    """Without the unit."""
    if isinstance(value, list):
        return ("×" if key == "kpoints" else ", ").join(format_value(key, item) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "none" if value is None else str(value)
    decimals = _UNITS.get(_suffix(key), ("", 3))[1]
    if "residual" in key or "error" in key or key.startswith("max_") or key.endswith("_thr"):
        return f"{value:.2g}"
    if key.endswith("_GPa") and (abs(value) < 10 or key == "pressure_GPa"):
        decimals = 2
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def format_quantities(values: dict[str, Any]) -> str:
    """Such as "a = 4.056 Å, B = 173.8 GPa"."""
    return ", ".join(
        part for key, value in values.items() if value is not None for part in _parts(key, value)
    )


def _parts(key: str, value: Any) -> list[str]:
    if key == "lattice_A":
        a, b, c = (format_value(key, length) for length in value)
        shown = {"a": a} if a == b == c else {"a": a, "c": c} if a == b else {"a": a, "b": b, "c": c}
        return [f"{axis} = {length} Å" for axis, length in shown.items()]
    if key == "stable":
        return ["stable" if value else "unstable"]
    if isinstance(value, dict):
        return [
            f"{label_of(key)} ({name}) = {format_value(key, item)} {unit_of(key)}".strip()
            for name, item in value.items()
        ]
    return [f"{label_of(key)} = {format_value(key, value)} {unit_of(key)}".strip()]


def _suffix(key: str) -> str:
    return next((suffix for suffix in _UNITS if key.endswith(suffix)), "")
