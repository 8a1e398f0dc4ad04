"""Where EMT and SevenNet stop holding: their volumes under pressure against our DFT, and their moduli."""

import argparse

import numpy as np

from atomatic_wf import Project
from atomatic_wf.calculators.emt import EMT_ELEMENTS
from atomatic_wf.calculators.relaxation.volume import scaled
from atomatic_wf.structures.build import build

COMPRESSED = ("Na", "Ca", "Al", "Cu", "Pd", "Au", "W", "C", "Si", "MgO", "NaCl")
RATIOS = (0.9, 0.8, 0.7, 0.6, 0.5)  # of the measured volume
# Bulk and shear modulus of the polycrystal in GPa: rounded handbook values, at room temperature.
MODULI = {
    "Al": (76, 26), "Cu": (138, 48), "Ag": (104, 30), "Au": (172, 27), "Ni": (184, 82), "Pd": (187, 44),
    "Pt": (278, 61), "Fe": (168, 82), "W": (310, 161), "Mo": (261, 125), "Ta": (196, 69), "Nb": (170, 38),
    "V": (158, 47), "Ti": (108, 44), "Mg": (35, 17), "Si": (98, 66), "C": (443, 535), "GaAs": (76, 47),
    "MgO": (162, 130), "NaCl": (25, 15),
}  # fmt: skip


def calculators_for(formula: str) -> list[str]:
    return ["sevennet", "emt"] if formula in EMT_ELEMENTS else ["sevennet"]


def compression(project: Project) -> None:
    print(f"Error in the volume at the pressure that DFT (fast) needs for {RATIOS} of the measured volume")
    for formula in COMPRESSED:
        cells = [scaled(build(formula).structure, ratio).to_atoms() for ratio in RATIOS]
        points = project.run("static", *cells, calculator={"name": "dft", "protocol": "fast"}).results[
            len(cells) :
        ]
        pressures = [round(point.output["pressure_GPa"], 2) for point in points]
        volumes = np.array([cell.get_volume() / len(cell) for cell in cells])
        print(f"{formula:5} GPa      {''.join(f'{pressure:8.1f}' for pressure in pressures)}")
        for name in calculators_for(formula):
            flow = project.run(
                "relax", formula, calculator=name, settings={"relax.pressure_GPa": [0, *pressures]}
            )
            ambient, *found = (result.output.get("volume_per_atom_A3", np.nan) for result in flow.results[1:])
            errors = "".join(f"{error:+8.1%}" for error in found / volumes - 1)
            print(
                f"{'':5} {name:9}{errors}   at its own {np.round(np.array(found) / ambient, 2)}", flush=True
            )


def moduli(project: Project) -> None:
    errors: dict[str, list[np.ndarray]] = {"sevennet": [], "emt": []}
    for name, found in errors.items():
        formulas = [formula for formula in MODULI if name in calculators_for(formula)]
        for result in project.run("elastic", *formulas, calculator=name).results[-len(formulas) :]:
            ours = np.array([result.output[f"{kind}_modulus_GPa"] for kind in ("bulk", "shear")])
            found.append(ours / MODULI[str(result.formula)] - 1)
            print(f"{result.formula:5} {name:9} B {found[-1][0]:+.0%}, G {found[-1][1]:+.0%}")
        for kind, column in zip("BG", np.transpose(found), strict=True):
            spread = f"from {column.min():+.0%} to {column.max():+.0%}"
            print(f"{name} {kind}: median {np.median(column):+.0%}, {spread}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", help="a project that already holds these results computes nothing")
    project = Project(parser.parse_args().project)
    moduli(project)
    compression(project)


if __name__ == "__main__":
    main()
