"""Which stored runs of md and migration are recalled, and which segments are not reused."""

from types import SimpleNamespace

import numpy as np
import pytest
from ase.build import bulk

from atomatic_wf.calculators.dynamics import Dynamics
from atomatic_wf.results.recalls import barriers, dynamics
from atomatic_wf.structures.core.value import Structure

HEXAGONAL, CUBIC = bulk("Mg").repeat((4, 4, 3)), bulk("Cu", cubic=True).repeat(3)


def old_run(atoms, code="pair_style", **output):
    structure = Structure(atoms.numbers, atoms.positions, atoms.cell.array)
    result = SimpleNamespace(task="md", parameters={}, parent_ids=["start"], structure=lambda: structure)
    result.output = {"method": {code: "any"}, "state": "crystal", "ensemble": "npt"} | output
    result.other_job = lambda job_id: result
    return result


def test_only_lammps_misread_a_box_and_only_one_that_leans_by_half():
    assert "misread" in dynamics.misread_box(old_run(HEXAGONAL))
    assert not dynamics.misread_box(old_run(CUBIC))
    assert not dynamics.misread_box(old_run(HEXAGONAL, code="ecutwfc"))


def test_a_fixed_shape_was_wrong_only_for_a_crystal_that_is_not_cubic():
    assert "not cubic" in dynamics.fixed_shape(old_run(HEXAGONAL))
    for right in old_run(CUBIC), old_run(HEXAGONAL, ensemble="nvt"), old_run(HEXAGONAL, state="liquid"):
        assert not dynamics.fixed_shape(right)


def test_a_melt_is_recalled_only_if_its_last_frame_is_a_crystal():
    warm, molten = CUBIC.copy(), CUBIC.copy()
    warm.rattle(0.15)
    molten.rattle(2.0)
    assert "still a crystal" in dynamics.crystal_taken_for_a_melt(old_run(warm, state="disordered"))
    assert not dynamics.crystal_taken_for_a_melt(old_run(molten, state="liquid"))


@pytest.mark.parametrize(
    ("element", "energies_eV", "newer", "is_recalled"),
    [
        ("W", [0, 1.41, 1.89, 1.41, 0], {}, True),
        ("W", [0, 1.98, 1.89, 1.41, 0], {}, False),
        ("W", [0, 1.41, 1.89, 1.41, 0], {"top_found_by": "climbing image"}, False),
        ("Cu", [0, 0.4, 0.8, 0.4, 0], {}, False),
    ],
)
def test_a_top_halfway_along_a_hop_in_bcc(element, energies_eV, newer, is_recalled):
    hop = {"distances_A": [0, 0.7, 1.4, 2.1, 2.8], "energies_eV": energies_eV} | newer
    result = old_run(bulk(element), hop="only", hops={"only": hop})
    result.task = "migration"
    assert bool(barriers.top_in_a_dip(result)) == is_recalled


@pytest.mark.lammps
def test_a_box_that_could_be_misread_has_new_keys(project, as_old_release, tmp_path):
    settings = {"md.supercell": 2, "md.time_ps": 0.4, "md.ensemble": "nvt"}
    calculator = {"name": "lammps", "potential": "Cu_u3.eam"}
    cells = bulk("Cu", "hcp", a=2.55), bulk("Cu")
    flow = project.run("md", *cells, calculator=calculator, settings=settings, relax=False)
    hexagonal, cubic = flow.results[-2:]
    assert "Recalled" in hexagonal.warnings[0] and "Recalled" not in str(cubic.warnings)
    goals = [record.inputs["goal"] for record in map(segment_of, (hexagonal, cubic))]
    old_fields = Dynamics("nvt", 300, 0, 1, 2, 10, 10, [0], np.zeros(3)).to_dict().keys()
    assert [goal.keys() - old_fields for goal in goals] == [{"revision"}, set()]


def segment_of(result):
    records = map(result.stored.flow.store.job, result.stored.status.members)
    return next(record for record in records if record.name == "segment 1")
