"""The two ways to a bulk modulus, checked against each other."""

from atomatic_wf.workflow.task import Values

BULK_MODULUS = r"bulk modul(?:us|i)"  # a phrase that both answer
_TOLERANCE = 0.03


def compare_moduli(eos: Values, elastic: Values) -> list[str]:
    """Warn if the two disagree. With shape and ions relaxed, the equation of state gives Reuss's modulus."""
    comparable = eos["shape"] == "relaxed" and elastic["ions"] == "relaxed" and elastic["stable"]
    from_eos, from_tensor = eos["bulk_modulus_GPa"], elastic["bulk_modulus_reuss_GPa"]
    if not comparable or abs(from_tensor / from_eos - 1) <= _TOLERANCE:
        return []
    is_relaxed = elastic["residual_stress_GPa"] <= max(0.002 * from_tensor, 0.1)
    advice = (
        "The crystal softens or stiffens unevenly within the scan, or the stress is noisy. A smaller "
        "eos.volume_step tells which; with DFT, so does a denser mesh."
        if is_relaxed
        else "The tensor's cell is under stress: relax it first."
    )
    return [
        f"The bulk modulus is {from_eos:.1f} GPa from the equation of state but {from_tensor:.1f} GPa "
        f"from the elastic tensor (Reuss). {advice}"
    ]
