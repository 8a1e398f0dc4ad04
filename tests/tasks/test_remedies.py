"""Where a task knows the remedy for a failed check, it applies it and gives no warning."""

from dataclasses import replace

import ase.io
import pytest
from pytest import approx

from atomatic_wf.calculators.emt import Emt
from atomatic_wf.physics.host import supercell_matrix


def test_a_default_strain_that_is_too_large_is_reduced(solve, monkeypatch):
    monkeypatch.setattr(Emt, "calibration", replace(Emt.calibration, strain=0.03))
    elastic = solve({"formula": "Au"}, relax={}, elastic={})["elastic"]
    assert elastic["strain"] == 0.0075 and elastic["warnings"] == []
    assert elastic["constants_GPa"] == approx({"C11": 196.5, "C12": 162.5, "C44": 47.0}, rel=0.005)


@pytest.mark.lammps
def test_a_default_run_that_is_too_short_goes_on(project, tmp_path):
    potential = {"name": "lammps", "potential": "Cu_mishin1.eam.alloy"}
    settings = {"md.supercell": 2, "md.equilibration_ps": 9.5}
    given = project.run("md", "Cu", calculator=potential, settings=settings | {"md.time_ps": 10})["md"]
    assert given.output["time_ps"] == 10 and "too short" in given.warnings[0]

    default = project.run("md", "Cu", calculator=potential, settings=settings)["md"]
    assert default.output["time_ps"] == 20 and default.warnings == []
    assert default.output["temperature_K"] == approx(300, abs=20)
    project.export(default.id, tmp_path / "run.xyz")
    n_frames = len(ase.io.read(tmp_path / "run.xyz", ":"))
    assert n_frames == approx(20 / default.output["frame_interval_ps"], abs=1)


def test_a_default_supercell_that_leaves_stability_open_is_enlarged(solve, monkeypatch):
    aluminium = {"formula": "Al", "prototype": "bcc"}
    assert solve(aluminium, relax={}, phonons={"supercell": 2})["phonons"]["stable"] is None

    def small_by_default(primitive, repeat, length_A):
        return supercell_matrix(primitive, repeat or (2, 2, 2), length_A)

    monkeypatch.setattr("atomatic_wf.physics.phonons.displacements.supercell_matrix", small_by_default)
    phonons = solve(aluminium, relax={}, phonons={})["phonons"]
    assert phonons["n_sites"] > 16 and phonons["stable"] is True and phonons["warnings"] == []
