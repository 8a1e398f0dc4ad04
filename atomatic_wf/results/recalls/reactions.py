"""Stored reactions in which a correction was given where none belongs."""

from atomatic_wf.results.recalls import Recall
from atomatic_wf.results.stored_job import StoredJob


def corrected_adsorbate(result: StoredJob) -> str | None:
    """What lay on a slab was corrected as if it had become the anion of a solid."""
    if result.task != "reaction" or not result.output.get("shifts_eV"):
        return None
    from atomatic_wf.physics.slabs.given import laid_flat
    from atomatic_wf.physics.slabs.parts import is_adsorbed
    from atomatic_wf.structures.core.flat import is_layer

    product = result.structure()
    if not is_layer(product):
        return None
    flat = laid_flat(product.replace(fixed=None))
    adsorbed = {
        symbol for symbol, is_on_top in zip(flat.symbols, is_adsorbed(flat), strict=True) if is_on_top
    }
    if adsorbed.isdisjoint(result.output["shifts_eV"]):
        return None
    return "the adsorbate took the correction of an anion, so it may be bound too strongly by 0.2 eV or more."


RECALLS = (Recall(corrected_adsorbate, (0, 6)),)
