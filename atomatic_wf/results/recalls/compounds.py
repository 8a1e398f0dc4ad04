"""Stored results of pw.x that lack what a compound now gets by default, and got no warning of that."""

from atomatic_wf.prose import listed
from atomatic_wf.results.recalls import Recall
from atomatic_wf.results.stored_job import StoredJob


def lacks_hubbard_u(result: StoredJob) -> str | None:
    """Plain PBE was the default for the oxides and halides of 3d metals."""
    method = result.value.get("method")
    if result.calculator != "espresso" or not method or method["hubbard_U_eV"]:
        return None
    from atomatic_wf.calculators.hubbard import ions_that_need_U

    is_pbe = method["parameters"].get("input_dft", "pbe").lower() == "pbe"
    ions = ions_that_need_U(result.structure()) if is_pbe else []
    if ions:
        return f"{listed(ions)} had no Hubbard U, so gaps are far too small and energies may be off by an eV."
    return None


RECALLS = (Recall(lacks_hubbard_u),)
