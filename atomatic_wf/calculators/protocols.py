"""DFT's three balances of accuracy against cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    """How finely a DFT code samples and converges, whichever code it is."""

    metal_spacing: float  # 1/Å, with 2π
    gapped_spacing: float
    smearing: float  # Ry
    conv_thr_per_atom: float  # Ry
    max_force: float  # eV/Å
    max_stress: float  # GPa


# Metals' spacings and smearings follow aiida-quantumespresso's protocols.
PROTOCOLS = {
    "fast": Protocol(0.30, 0.40, 0.0275, 5e-9, 3e-3, 0.1),
    "balanced": Protocol(0.15, 0.28, 0.02, 1e-9, 1e-3, 0.05),
    "stringent": Protocol(0.10, 0.20, 0.0125, 1e-10, 5e-4, 0.02),
}
