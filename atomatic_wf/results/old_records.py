"""What the records of earlier releases lack, worked out from what they hold."""

from typing import Any

from atomatic_wf.workflow.stored_step import StoredStep, names_a_calculator


def energy_of_relaxation(value: dict[str, Any]) -> dict[str, Any]:
    """Return the total energy of a relaxation of release 0.1, which kept neither it nor the forces."""
    return {"energy_eV": value["energy_per_atom_eV"] * value["n_atoms"]}


def has_default_calculator(step: StoredStep | None, document: dict[str, Any] | None) -> bool:
    """Tell whether nobody named a step's calculator. Before release 0.3, only its document says so."""
    if step is not None and step.calculator_is_default is not None:
        return step.calculator_is_default
    return not names_a_calculator(document or {})
