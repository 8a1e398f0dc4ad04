"""GPAW beside pw.x, with each setting that it takes, and as each kind of command."""

import shutil
import subprocess

import pytest
from ase.build import add_adsorbate, bulk, fcc100
from pytest import approx

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.gpaw import installation
from atomatic_wf.calculators.gpaw.calculator import Gpaw
from atomatic_wf.structures.build.crystals import build

TINY = {"name": "gpaw", "cutoff_eV": 150, "kpoints": [2, 2, 2]}


def static(project, start, calculator, executor=None):
    source = start if isinstance(start, dict) else {"atoms": start}
    steps = [{"task": "structure", **source}, {"task": "static", "structure": "structure"}]
    flow = project.submit({"calculator": calculator, "steps": steps}, executor=executor).wait(1800)
    assert flow.state == "finished", flow["static"].error
    return flow["static"].output


def test_energies_with_the_shipped_dataset_of_copper_have_another_zero():
    calculator = load_calculator({"name": "gpaw", "cutoff_eV": 700})
    oxide, silicon = (calculator.method(build(name).structure, Gap()) for name in ("Cu2O", "Si"))
    stored = {key: value for key, value in oxide.items() if key != "made_datasets"}
    assert "made_datasets" not in silicon
    assert Gpaw.energy_scale(oxide, ["Cu", "O"]) == Gpaw.energy_scale(silicon, ["Si"])
    assert Gpaw.energy_scale(oxide, ["Cu", "O"]) != Gpaw.energy_scale(stored, ["Cu", "O"])


@pytest.mark.dft
@pytest.mark.slow
def test_a_hubbard_u_acts_on_a_made_dataset(project):
    rough = TINY | {"cutoff_eV": 400, "kpoints": [3, 3, 3]}
    plain = static(project, {"formula": "Cu"}, rough)
    with_U = static(project, {"formula": "Cu"}, rough | {"hubbard_U_eV": {"Cu-3d": 4}})
    assert plain["method"]["made_datasets"] == {"Cu": 19}
    assert 0.2 < abs(with_U["energy_eV"] - plain["energy_eV"]) < 4


@pytest.mark.dft
@pytest.mark.slow
def test_your_own_command_gives_the_energy_of_our_copy(project, isolated_settings):
    ours = static(project, {"formula": "Si"}, TINY)
    isolated_settings.write_text(f'[gpaw]\ncommand = "{installation.prefix()}/bin/gpaw python"\n')
    own = static(project, {"formula": "Si"}, TINY)
    assert own["method"]["datasets"].startswith("sha256") and own["energy_eV"] == approx(ours["energy_eV"])


@pytest.mark.dft
@pytest.mark.slurm
def test_two_ranks_through_slurm(project, isolated_settings):
    if not shutil.which("scontrol") or subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip("no Slurm is running; .ci/start-slurm starts one")
    calculator = TINY | {"cutoff_eV": 300}
    here = static(project, {"formula": "Cu"}, calculator)
    command = f"srun --mpi=pmix {installation.prefix()}/bin/gpaw python"
    profile = f'cores = 2\npoll_seconds = 1\ngpaw_command = "{command}"\ngpaw_version = "25.7.0"\n'
    isolated_settings.write_text(f"[executors.test]\n{profile}")
    there = static(project, {"formula": "Cu"}, calculator, executor="test")
    assert "srun" in there["method"]["datasets"] and there["energy_eV"] == approx(here["energy_eV"], abs=1e-3)


@pytest.mark.dft
@pytest.mark.long
def test_the_moment_of_iron(project):
    found = static(project, {"formula": "Fe"}, {"name": "gpaw", "protocol": "fast"})
    assert found["magnetic_moment_per_atom_muB"] == approx(2.22, abs=0.1)


@pytest.mark.dft
@pytest.mark.long
def test_dispersion_adds_what_it_adds_to_pw(project):
    added = []
    for code in TINY, {"name": "espresso", "ecutwfc": 12, "ecutrho": 96, "kpoints": [2, 2, 2]}:
        with_it, plain = (
            static(project, {"formula": "Si"}, code | {"dispersion": own}) for own in ("d3bj", "none")
        )
        added.append([with_it[key] - plain[key] for key in ("energy_eV", "pressure_GPa")])
    assert added[0] == approx(added[1], rel=0.01) and added[0][0] < -0.1


@pytest.mark.dft
@pytest.mark.long
def test_dynamics_whose_smearing_needs_more_bands(project):
    steps = [
        {"task": "structure", "atoms": bulk("Si", cubic=True)},
        {"task": "md", "structure": "structure", "ensemble": "nvt", "temperature_K": 300, "time_ps": 0.04,
         "supercell": [1, 1, 1], "equilibration_ps": 0},
    ]  # fmt: skip
    rough = {"name": "gpaw", "cutoff_eV": 150, "kspacing_per_A": 1.2}
    result = project.submit({"calculator": rough, "steps": steps}).wait()["md"]
    assert result.state == "finished", result.error
    assert 50 < result.output["temperature_K"] < 2000


@pytest.mark.dft
@pytest.mark.long
def test_both_codes_give_each_face_of_a_covered_slab_its_work_function(project):
    slab = fcc100("Al", (1, 1, 3), a=4.04, vacuum=6)
    add_adsorbate(slab, "Cl", 2.15)
    found = []
    for code in {"name": "gpaw", "cutoff_eV": 300}, {"name": "espresso", "ecutwfc": 25, "ecutrho": 200}:
        steps = [{"task": "structure", "atoms": slab}, {"task": "work_function", "structure": "structure"}]
        result = project.submit({"calculator": code | {"kpoints": [6, 6, 1]}, "steps": steps}).wait()[
            "work_function"
        ]
        assert result.state == "finished" and not result.warnings, result.error
        found.append([result.output[key] for key in ("bottom_work_function_eV", "work_function_eV")])
    assert found[0] == approx(found[1], abs=0.03)
    assert 3.5 < found[0][0] < found[0][1] - 1  # chlorine raises it
