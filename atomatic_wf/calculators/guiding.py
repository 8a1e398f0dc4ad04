"""SevenNet as the guide of DFT relaxations, wherever it is installed."""

from importlib.util import find_spec

import numpy as np

from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.calculators.relaxation.early_steps import SinglePoint
from atomatic_wf.config import read_config
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.structures.core.value import Structure

GUIDE_MB = 800


def may_be_guided() -> bool:
    """Tell whether the potential is installed, and the configuration does not turn it off."""
    return find_spec("sevenn") is not None and read_config().get("guide_relaxations") is not False


def find_guide(structure: Structure) -> SinglePoint | None:
    """Load the potential, or return None if it cannot serve. A relaxation needs none."""
    from atomatic_wf.calculators.sevennet import SevenNet

    if not may_be_guided() or structure.charge or not set(structure.elements) <= set(SevenNet.elements):
        return None
    try:
        calculator = SevenNet(name="guide", model="7net-0", dispersion=None).make()
    except Exception as error:  # a broken installation of torch must not cost the DFT result
        current_attempt().log(f"No guide, as SevenNet did not load: {error}")
        return None

    def measure(geometry: Structure) -> Outcome:
        atoms = geometry.replace(fixed=None).to_atoms()
        atoms.calc = calculator
        return Outcome(geometry, 0.0, np.array(atoms.get_forces(), dtype=float), np.zeros(6))

    return measure
