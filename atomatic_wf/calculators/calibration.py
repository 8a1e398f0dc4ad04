"""What was measured of a calculator's noise and range."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """The defaults suit a calculator of which nothing was measured."""

    strain: float = 0.005  # of elastic constants: large enough to stand well above the noise
    volume_step: float = 0.02  # of an equation of state: wide enough to stand above the noise
    stress_is_trusted: bool = True  # else it is checked against dE/dV before use
    least_volume_ratio: float | None = None  # the compression down to which it was seen to hold
    phase_doubt: str | None = None  # a warning for any energy difference of phases or compositions

    def doubt_between(self, formulas: list[str]) -> str | None:
        """Return `phase_doubt`, unless a solute is among them: it was measured for whole phases."""
        if self.phase_doubt and not any(map(_is_dilute, formulas)):
            return self.phase_doubt
        return None


def _is_dilute(formula: str) -> bool:
    counts = [float(count or 1) for count in re.findall(r"[A-Z][a-z]?([\d.]*)", formula)]
    return len(counts) > 1 and max(counts) >= 0.9 * sum(counts)
