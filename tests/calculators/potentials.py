"""ASE calculators for the tests to register as a user's own, sound and faulty."""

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
