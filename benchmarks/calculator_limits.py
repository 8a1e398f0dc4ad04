"""Where EMT and SevenNet stop holding: their volumes under great pressure, against our DFT."""

import argparse

import numpy as np

from atomatic_wf import Project
from atomatic_wf.calculators.emt import EMT_ELEMENTS
from atomatic_wf.calculators.relaxation.volume import scaled
from atomatic_wf.structures.build.crystals import build

COMPRESSED = ("Na", "Ca", "Al", "Cu", "Pd", "Au", "W", "C", "Si", "MgO", "NaCl")
RATIOS = (0.9, 0.8, 0.7, 0.6, 0.5)  # of the measured volume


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", help="a project that already holds these results computes nothing")
    project = Project(parser.parse_args().project)
    compression(project)


if __name__ == "__main__":
    main()
