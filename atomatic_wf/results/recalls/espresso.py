"""Stored results of pw.x that may be wrong."""

from atomatic_wf.results.recalls import Recall
from atomatic_wf.results.stored_job import StoredJob

_WITH_SUPERCELLS = (
    "phonons", "qha", "follow_mode", "vacancy", "migration", "neb", "md", "surface", "adsorption",
    "stacking_fault",
)  # fmt: skip


def ignored_hubbard_u(result: StoredJob) -> str | None:
    """Releases of pw.x before 7.1 skip the HUBBARD card in silence."""
    method = result.value.get("method")
    if result.calculator != "espresso" or not method:
        return None
    from atomatic_wf.calculators.espresso.versions import lacks_hubbard_card

    elements_with_u = {shell.partition("-")[0] for shell in method["hubbard_U_eV"]}
    if elements_with_u & method["pseudopotentials"].keys() and lacks_hubbard_card(method["version"]):
        return f"{method['version']} ignored hubbard_U_eV, so this result has no U; 7.1 or later is needed."
    return None


def hybrid_forces(result: StoredJob) -> str | None:
    """pw.x prints forces for a hybrid on ultrasoft or PAW files, but leaves a term out."""
    method = result.value.get("method")
    if result.calculator != "espresso" or not method:
        return None
    from atomatic_wf.calculators.espresso.hybrids import is_hybrid

    names = [file["file"].lower() for file in method["pseudopotentials"].values()]
    if not is_hybrid(method["parameters"]) or all("oncv" in name for name in names):
        return None
    spoiled = "its forces and stress are wrong" if result.task == "static" else "this result is wrong"
    return f"pw.x has no forces for a hybrid functional with ultrasoft or PAW files. With those, {spoiled}."


def values_for_another_cell(result: StoredJob) -> str | None:
    """A total charge, a total moment or a number of bands went unchanged into a cell of another size."""
    if result.calculator != "espresso" or not result.planned:
        return None
    given = (result.planned.settings or {}).get("parameters", {})
    names = [name for name in ("tot_charge", "tot_magnetization", "nbnd") if given.get(name)]
    if names and result.task in _WITH_SUPERCELLS:
        return f"{names[0]} was applied unchanged to a supercell or slab, and not to each primitive cell."
    if not {"tot_charge", "tot_magnetization"} & set(names):
        return None
    from atomatic_wf.structures.core.reduction import reduce_cell

    structure = result.structure()
    n_primitive = len(reduce_cell(structure).primitive)
    if n_primitive < len(structure):
        return (
            f"{names[0]} was applied to a primitive cell of {n_primitive} atoms, not your {len(structure)}."
        )
    return None


RECALLS = (Recall(ignored_hubbard_u), Recall(hybrid_forces), Recall(values_for_another_cell))
