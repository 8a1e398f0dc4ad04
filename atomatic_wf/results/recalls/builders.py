"""Stored results whose crystal, slab or adsorbate may have been built wrongly."""

import math

from atomatic_wf.errors import InputError
from atomatic_wf.results.recalls import Recall
from atomatic_wf.results.stored_job import StoredJob

_LATE_METALS = frozenset({"Co", "Ni", "Cu", "Ru", "Rh", "Pd", "Ag", "Os", "Ir", "Pt", "Au"})
_SWAPPED_BY_RELAXING = "layered-oxide"  # its two sites differ only in a free coordinate


def swapped_sites(result: StoredJob) -> str | None:
    """Elements of equal amounts took their sites in the formula's order."""
    formula, prototype = result.parameters.get("formula"), result.parameters.get("prototype")
    if result.task != "structure" or not formula or not prototype:
        return None
    from atomatic_wf.structures.build.prototypes import is_prototype, prototype_name
    from atomatic_wf.structures.build.site_order import elements_by_site
    from atomatic_wf.structures.core.formula import count_atoms

    counts = count_atoms(result.formula or "")
    if not counts or not is_prototype(prototype) or prototype_name(prototype) == _SWAPPED_BY_RELAXING:
        return None
    right = elements_by_site(counts, prototype_name(prototype))
    built = list(dict.fromkeys(result.structure().symbols))
    if sorted(right, key=counts.__getitem__) == sorted(built, key=counts.__getitem__):
        return None
    misplaced = [symbol for symbol in built if list(counts.values()).count(counts[symbol]) > 1]
    return (
        f"{', '.join(misplaced)} took the sites of this {prototype_name(prototype)} in the formula's order, "
        "and their sizes call for another."
    )


def faces_of_the_supercell(result: StoredJob) -> str | None:
    """Miller indices were counted in the alloy's own cell, and only its lowest cut was reported."""
    if result.task not in ("surface", "adsorption") or result.parameters.get("axes") == "given":
        return None
    if "environments_eV" in result.output or "cuts_J_m2" in str(result.output.get("slabs")):
        return None  # an earlier release began the flow, and this one finished it
    from atomatic_wf.tasks.surface.task import Surface
    from atomatic_wf.workflow.material import Material

    material = Material.from_value(result.value)
    task = Surface.model_validate({}).starting_from(material)
    try:
        if not task.faces_of(material.structure).alloy:
            return None
    except InputError:
        pass  # an alloy that has left its lattice has no such faces at all
    return "the faces of this random alloy were those of its cell, and may not be its parent lattice's."


def thin_slab(result: StoredJob) -> str | None:
    """The default of four planes is only 2 or 3 Å of a stepped face, whose terraces had no sites either."""
    if result.task != "adsorption" or "thickness_A" in result.output or faces_of_the_supercell(result):
        return None
    from atomatic_wf.physics.slabs.cutting import oriented_cell
    from atomatic_wf.physics.slabs.planes import Planes
    from atomatic_wf.structures.core.reduction import reduce_cell
    from atomatic_wf.tasks.adsorption.setup import THIN_A

    crystal, output = result.structure(), result.output
    reduction = reduce_cell(crystal)
    normal = reduction.rotation @ Planes(crystal, in_given_axes=False).normal(output["miller"])
    bulk = oriented_cell(reduction.primitive, normal)
    n_cells = output["n_atoms"] / len(bulk) / math.prod(result.parameters.get("size", (2, 2)))
    thickness = n_cells * bulk.cell[2, 2]
    if thickness >= THIN_A:
        return None
    return f"the ({output['miller']}) slab was only {thickness:.1f} Å thick, which can shift the energy."


def upright_molecule(result: StoredJob) -> str | None:
    """Only one pose was tried. That was right for CO on the late transition metals, where it stands."""
    if result.task != "adsorption" or "tilts_deg" in result.output:
        return None
    from atomatic_wf.structures.core.formula import count_atoms

    adsorbate = result.output["adsorbate"]
    counts = count_atoms(adsorbate)
    if not counts or (adsorbate == "CO" and _LATE_METALS.issuperset(result.structure().elements)):
        return None
    if counts.total() != 2 and counts.total() - counts["H"] < 2:  # an atom, or one that started tilted
        return None
    return f"{adsorbate} was not let lean or lie down, and may bind more strongly that way."


RECALLS = (Recall(swapped_sites), Recall(faces_of_the_supercell), Recall(thin_slab), Recall(upright_molecule))
