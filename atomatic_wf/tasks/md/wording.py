"""What is said of a run: in a table, beside its result and in a report."""

from typing import Any

from atomatic_wf.calculators.methods import own_thermostat
from atomatic_wf.prose import Citation, listed, values_of
from atomatic_wf.workflow.task import Values

_BUSSI = Citation(
    "G. Bussi, D. Donadio and M. Parrinello, J. Chem. Phys. 126, 014101 (2007)", "10.1063/1.2408420"
)
_YEH = Citation("I.-C. Yeh and G. Hummer, J. Phys. Chem. B 108, 15873 (2004)", "10.1021/jp0477147")
_FELLER = Citation(
    "S. E. Feller, Y. Zhang, R. W. Pastor and B. R. Brooks, J. Chem. Phys. 103, 4613 (1995)",
    "10.1063/1.470648",
)


def summary(headline: dict[str, Any], output: Values) -> dict[str, Any]:
    """Return the headline without its empty values, and with what moves and how the cell has changed."""
    shown = {key: value for key, value in headline.items() if value}
    if output.get("cell_shape") == "free" and output["state"] == "crystal":
        shown |= {"lattice_A": output["lattice_A"], "angles_deg": output["angles_deg"]}
    moving = _diffusing(output)
    if output.get("adsorbate_moved_A"):  # a few hops give no coefficient, and still are no rest
        shown["adsorbate_moved_A"] = output["adsorbate_moved_A"]
        if not moving:
            return shown
    if not moving:
        return shown | {"atoms": "not diffusing"}
    if len(output["diffusion_by_element_cm2_s"]) == 1:
        return shown
    if len(moving) < len(output["diffusion_by_element_cm2_s"]):
        shown["atoms"] = f"{listed(moving)} diffusing"
    for key in "diffusion_by_element_cm2_s", "diffusion_error_by_element_cm2_s":
        if key in output:
            shown[key] = {element: output[key][element] for element in moving}
    return shown


def methods_text(outputs: list[Values]) -> str:
    """Return the sentences for a report."""
    ensembles = {output["ensemble"] for output in outputs}
    thermostats = [own_thermostat(output["method"]) for output in outputs]
    if all(thermostats):
        controls = sorted(set(filter(None, thermostats)))
    else:
        controls = [f"stochastic velocity rescaling {_BUSSI}"]
        if "npt" in ensembles:
            controls.append(f"a Langevin piston {_FELLER}")
    shapes = {output.get("cell_shape") for output in outputs}
    shape = ""
    if "free" in shapes:
        whose = "The cell's" if len(shapes) == 1 else "In some of the runs the cell's"
        shape = f" {whose} edges and angles were free."
    corrected = ""
    if any(own.get("diffusion_in_cell_cm2_s") not in (None, own["diffusion_cm2_s"]) for own in outputs):
        corrected = (
            f" Diffusion in liquids of N atoms was divided by 1 − N^(−1/3) for the cell's size {_YEH}."
        )
    return (
        f"Molecular dynamics ({listed(sorted(map(str.upper, ensembles)))}) of "
        f"{values_of(outputs, 'n_atoms')} atoms ran for {values_of(outputs, 'time_ps')} ps in steps of "
        f"{values_of(outputs, 'timestep_fs')} fs, controlled by {' and '.join(controls)}.{shape} The "
        f"first {values_of(outputs, 'equilibration_ps')} ps were left out, and errors are standard "
        f"errors that allow for correlation.{corrected}"
    )


def confined_liquid(output: Values, pressure_GPa: float) -> list[str]:
    """Warn if a fixed cell holds a liquid far from the pressure that it was meant to be at."""
    is_confined = output["ensemble"] != "npt" and output["state"] == "liquid"
    if not is_confined or output["pressure_GPa"] is None or abs(output["pressure_GPa"] - pressure_GPa) <= 1:
        return []
    return [
        f"In its fixed cell the liquid is under {output['pressure_GPa']:.1f} GPa. ensemble: npt "
        "lets it expand."
    ]


def note(output: Values) -> str:
    """Return one line on what ran, and on how far its state can be believed."""
    ran = f"{output['n_atoms']} atoms ran for {output['time_ps']:g} ps in {output['ensemble'].upper()}"
    moving = _diffusing(output)
    if output["state"] != "liquid" and moving:
        solid = "crystal" if output["state"] == "crystal" else "solid"
        verb = "diffuses" if len(moving) == 1 else "diffuse"
        return f"{ran}. It is a {solid} in which {listed(moving)} {verb}."
    if output["state"] == "crystal":
        return f"{ran}, and did not melt; a perfect crystal stays solid far above its melting point."
    if output["diffusion_cm2_s"] != output["diffusion_in_cell_cm2_s"]:
        gain = output["diffusion_cm2_s"] / output["diffusion_in_cell_cm2_s"] - 1
        return f"{ran}. Diffusion is raised by {gain:.0%} for the size of the cell."
    return f"{ran}."


def _diffusing(output: Values) -> list[str]:
    return [element for element, value in output["diffusion_by_element_cm2_s"].items() if value]
