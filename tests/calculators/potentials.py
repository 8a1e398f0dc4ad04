"""ASE calculators for the tests to register as a user's own, sound and faulty."""

import numpy as np
from ase.calculators.calculator import Calculator
from ase.calculators.emt import EMT


class ScaledStress(EMT):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def get_stress(self, atoms=None):
        return self.factor * super().get_stress(atoms)


class FailsWhenSheared(EMT):
    def calculate(self, atoms, *arguments):
        if abs(atoms.cell.angles() - 60).max() > 0.01:
            raise RuntimeError("licence server down")
        super().calculate(atoms, *arguments)


class DoubleWell(Calculator):
    """A box whose energy is lowest where ln(c/a) is ±0.01, so that the cube is a saddle."""

    implemented_properties = ("energy", "forces", "stress")

    def calculate(self, atoms, properties, changes):
        super().calculate(atoms, properties, changes)
        strains = np.log(atoms.cell.lengths() / 2.51)
        dilation, stretch = strains.sum(), strains[2] - strains[:2].mean()
        energy = 5 * dilation**2 + 2e4 * (stretch**2 - 1e-4) ** 2
        slopes = 10 * dilation + 8e4 * (stretch**2 - 1e-4) * stretch * np.array([-0.5, -0.5, 1])
        stress = np.append(slopes / atoms.get_volume(), [0, 0, 0])
        self.results = {"energy": energy, "forces": np.zeros((len(atoms), 3)), "stress": stress}
