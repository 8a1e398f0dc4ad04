"""Executors as the calculators see them: each calculator with a program reads its own keys there."""

from atomatic_wf.calculators import calculator_class, calculator_names
from atomatic_wf.calculators.parts import StartsProgram
from atomatic_wf.engine.slurm.profiles import Profile, load_profile


def executor_profile(name: str) -> Profile:
    """Return the executor of that name, and refuse a key for a program that no calculator starts."""
    codes = [calculator_class(known) for known in calculator_names()]
    return load_profile(name, programs=[code.program for code in codes if issubclass(code, StartsProgram)])
