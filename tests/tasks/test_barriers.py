"""neb, migration and stacking_fault."""

import ase.io
import numpy as np
import pytest
from ase.build import add_adsorbate, bulk, fcc100
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms
from ase.mep import NEB
from ase.optimize import BFGS, FIRE
from pytest import approx

from atomatic_wf import InputError
from atomatic_wf.physics.barriers import band


def without(site):
    atoms = bulk("Cu", a=3.59, cubic=True).repeat(2)
    del atoms[site]
    return atoms


def adatom(x):
    slab = fcc100("Cu", (2, 2, 2), a=3.59, vacuum=7)
    slab.set_constraint(FixAtoms(range(4)))
    add_adsorbate(slab, "Au", 1.8, "hollow", offset=(x, 0))
    return slab


@pytest.mark.slow
def test_vacancy_migration_in_copper_and_aluminium(project):
    copper, aluminium = project.run("migration", "Cu", "Al").results[-2:]
    assert (copper.output["barrier_eV"], aluminium.output["barrier_eV"]) == approx((0.791, 0.405), abs=0.002)
    assert copper.output["activation_energy_eV"] == approx(0.791 + 1.224, abs=0.003) and not copper.warnings


@pytest.mark.lammps
@pytest.mark.parametrize("images", [1, pytest.param(5, marks=pytest.mark.long)])
@pytest.mark.slow
def test_a_hop_with_two_humps_gives_the_humps(project, images):
    """With five images tungsten's band stalls. A single one rests in the dip, at 1.88 eV."""
    settings = {"migration.supercell": 3, "migration.images": images}
    tungsten = {"name": "lammps", "potential": "W_zhou.eam.alloy"}
    found = project.run("migration", "W", calculator=tungsten, settings=settings).results[-1]
    assert found.output["barrier_eV"] == approx(1.981, abs=0.002) and not found.warnings
    [hop] = found.output["hops"].values()
    assert (np.array(hop["energies_eV"]) > 1.979).sum() == 2
    assert len(project.lineage(found.id)["jobs"]) < 250
    assert "dimer method" in found.stored.task_class.methods_text([found.output])


@pytest.mark.slow
def test_hcp_has_two_hops(project):
    found = project.run(
        "migration", "Cu", settings={"structure.prototype": "hcp", "migration.supercell": [3, 3, 2]}
    ).results[-1]
    barriers = {name.split(" Å ")[1]: hop["barrier_eV"] for name, hop in found.output["hops"].items()}
    assert set(barriers) == {"in the basal plane", "out of the basal plane"}
    assert found.output["barrier_eV"] == min(barriers.values()) < max(barriers.values()) - 0.002


@pytest.mark.slow
def test_atoms_are_matched_whatever_their_order_and_image(project, tmp_path):
    hop = project.run("migration", "Cu", settings={"migration.supercell": 2}).results[-1].output["barrier_eV"]
    across = np.abs(without([]).positions - [5.385, 5.385, 0]).sum(axis=1).argmin()
    final = without(across)[np.random.default_rng(0).permutation(31)]
    final.positions += [0.2, 7.18, 0]
    found = project.run("neb", without(0), final).results[-1]
    assert found.output["barrier_eV"] == approx(hop, abs=0.003) and not found.warnings
    project.export(found.id, path=tmp_path / "path.xyz")
    first, *_, last = images = ase.io.read(tmp_path / "path.xyz", ":")
    assert len(images) == 7 and (np.linalg.norm(last.positions - first.positions, axis=1) > 0.3).sum() == 1


@pytest.mark.slow
def test_the_top_is_that_of_ases_own_band_also_between_images(project):
    found = project.run("neb", adatom(0), adatom(1), settings={"neb.images": 2}).results[-1].output
    images = [adatom(0), adatom(0), adatom(0), adatom(0), adatom(1)]
    for image in images:
        image.calc = EMT()
    for end in images[::4]:
        BFGS(end, logfile=None).run(1e-3)
    plain = NEB(images, climb=True, method="improvedtangent")
    plain.interpolate(apply_constraint=False)
    FIRE(plain, logfile=None).run(0.01)
    energies = [image.get_potential_energy() for image in images]
    assert found["barrier_eV"] == approx(max(energies) - energies[0], abs=0.002)
    assert np.array(found["positions_A"])[:, :4] == approx(np.array([images[0].positions[:4]] * 4))


@pytest.mark.slow
def test_symmetry_does_not_hold_the_path_on_a_ridge(project):
    """The straight way to the next hollow but one, along the diagonal, leads over an atom."""
    start, final = (fcc100("Cu", (3, 3, 1), a=3.59, vacuum=7) for _ in range(2))
    for slab, offset in (start, (0, 0)), (final, (1, 1)):
        slab.set_constraint(FixAtoms(range(9)))
        add_adsorbate(slab, "Cu", 1.7, "hollow", offset=offset)
    found = project.run("neb", start, final, settings={"neb.images": 7}).results[-1].output
    sideways = np.array(found["positions_A"])[:, -1] @ [1, -1, 0]
    assert np.ptp(sideways) > 1 and found["barrier_eV"] < 0.7


def test_a_band_that_does_not_converge_gives_no_barrier(solve, monkeypatch):
    monkeypatch.setattr(band, "MOST_STEPS", 2)
    with pytest.raises(Exception, match="gives no barrier"):
        solve({"formula": "Cu"}, migration={"supercell": 2})


@pytest.mark.parametrize(
    ("final", "reason"),
    [(without(0), "same structure"), (without(1)[1:], "same atoms"), (without(1), "one cell")],
)
def test_ends_that_do_not_fit_are_refused(project, final, reason):
    if reason == "one cell":
        final.set_cell(1.05 * final.cell, scale_atoms=True)
    with pytest.raises(InputError, match=reason):
        project.run("neb", without(0), final)


def test_stacking_faults_of_copper(project):
    found = project.run("stacking_fault", "Cu").results[-1]
    assert found.output["intrinsic_mJ_m2"] == approx(-5.4, abs=0.1)
    assert found.output["unstable_mJ_m2"] == approx(156, abs=1)
    assert any("negative" in warning for warning in found.warnings)
    with pytest.raises(InputError, match="for fcc"):
        project.run("stacking_fault", bulk("Cu", "hcp", a=2.5))
