import tracemalloc

import h5py
import numpy as np
import pytest
from jobflow import run_locally
from pytest import approx

from atomatic_wf import InputError, Project
from atomatic_wf.plugin import check_calculator, check_task

PHASES = {"id": "phases", "task": "structure", "formula": "Cu", "prototype": ["fcc", "bcc", "hcp"]}
RELAX = {"task": "relax", "structure": "phases"}
RANKING = {"task": "ranking", "candidates": ["relax"]}


def planned(project, task, *steps, **more):
    return [step for step in project.plan({"steps": list(steps), **more}).steps if step.task == task]


def test_a_list_gathers_all_branches_into_one_result(project):
    flow = project.run("ranking", "Cu", settings={"structure.prototype": ["fcc", "bcc", "hcp"]})
    ranking = flow["ranking"]
    assert list(ranking.output["energies_per_atom_eV"]) == ["Cu fcc", "Cu bcc", "Cu hcp"]
    assert (ranking.formula, ranking.calculator, ranking.warnings) == ("Cu", "emt", [])
    assert ranking.parent_ids == [result.id for result in flow.results if result.task == "relax"]
    assert set(ranking.parent_ids) <= {job["job_id"] for job in ranking.lineage()["jobs"]}


def test_it_also_runs_under_run_locally(project):
    flow = project.plan({"steps": [RANKING, PHASES, RELAX]}).to_jobflow()
    responses = run_locally(flow, log=False, raise_immediately=True)[flow.jobs[0].uuid]
    assert responses[max(responses)].output["lowest"] == "Cu hcp"


def test_a_failed_candidate_is_named_and_the_others_are_compared(project):
    limited = {"id": "stuck", "task": "relax", "structure": "far", "max_steps": 1}
    far = {"id": "far", "task": "structure", "formula": "Ni", "a_A": 3.9}
    bad = {"id": "bad", "task": "structure", "file": "absent.cif"}
    steps = [PHASES, RELAX, far, limited, bad, RANKING | {"candidates": ["bad", "stuck", "relax"]}]
    flow = project.submit({"steps": steps}).wait()
    [warning] = flow["ranking"].warnings
    assert flow.state == "failed" and "bad; Ni" in warning and "only among the others" in warning
    assert len(flow["ranking"].output["energies_per_atom_eV"]) == 3
    assert project.verify()["ok"]
    alone = project.submit({"steps": [far, limited, RANKING | {"candidates": "stuck"}]}).wait()
    assert "Ni did not finish" in alone["ranking"].error


def test_stored_jobs_as_inputs_keep_their_lineage_warnings_and_rerun(project, tmp_path):
    jobs = [
        project.run("relax", metal, settings={"relax.max_stress_GPa": 50})["relax"] for metal in ("Cu", "Au")
    ]
    flow = project.submit({"steps": [RANKING | {"candidates": [job.id[:8] for job in jobs]}]}).wait()
    ranking = flow["ranking"]
    assert ranking.formula == "Au-Cu" and ranking.warnings[0].startswith("Cu: The relaxation left")
    assert len(ranking.lineage()["flows"]) == 3
    assert len(project.table(["element=Au", "element=Cu"])) == 1

    project.export(flow.id, tmp_path / "again.yaml")
    project.export(flow.id, tmp_path / "all.h5")
    other = Project(tmp_path / "other")
    assert len(other.import_archive(tmp_path / "all.h5")) == 3
    assert (
        other.submit(tmp_path / "again.yaml").wait()["ranking"].output["lowest"] == ranking.output["lowest"]
    )


def test_the_calculators_of_a_document_are_never_gathered_together(project):
    for step in (
        rankings := planned(project, "ranking", PHASES, RELAX, RANKING, calculator=["emt", "morse"])
    ):
        assert [branch.calculator for branch in step.input_steps] == [step.calculator] * 3
    assert [step.variant["calculator"] for step in rankings] == ["emt", "morse"]


def test_candidates_that_began_with_unlike_defaults_meet_in_one_that_serves_all(project):
    [ranking] = planned(
        project, "ranking", {"id": "phases", "task": "structure", "formula": ["Cu", "Si"]}, RELAX, RANKING
    )
    assert (ranking.calculator, ranking.error) == ("espresso", None)


def test_a_single_input_is_crossed_with_the_parent_unless_both_range_alike(project):
    def chain(name, formula):
        relax = {"id": f"{name}2", "task": "relax", "structure": name, "pressure_GPa": [0, 5]}
        return {"id": name, "task": "structure", "formula": formula}, relax

    step = {"task": "mismatch", "structure": "film2", "substrate": "BELOW2"}
    found = planned(project, "mismatch", *chain("film", ["Cu", "Ni"]), *chain("below", ["Ag", "Au"]), step)
    assert len(found) == 8 and len({str(step.variant) for step in found}) == 8
    assert all(step.pressure_GPa == step.input_steps[0].pressure_GPa for step in found)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([PHASES, RELAX, RANKING | {"candidates": ["relux"]}], "Did you mean 'relax'"),
        ([PHASES, RELAX, RANKING | {"candidates": []}], "at least 1 item"),
        ([PHASES, RELAX, RANKING | {"structure": "relax"}], "takes no structure"),
        ([PHASES, RANKING | {"candidates": "ranking"}], "cycle"),
        ([PHASES, {"task": "mismatch", "structure": "phases"}], "substrate is missing"),
        (
            [PHASES | {"formula": "H2O", "prototype": None}, RANKING | {"candidates": "phases"}],
            "bulk crystal",
        ),
    ],
)
def test_bad_inputs_are_refused(project, steps, message):
    with pytest.raises(InputError, match=message):
        project.plan({"steps": steps})


def test_a_new_kind_of_goal_is_met_by_every_ase_calculator_and_refused_for_others(project, cli):
    result = project.run("site_energies", "Cu3Au")["site_energies"]
    assert sum(result.output["energies_eV"]) == approx(result.atoms.get_potential_energy())
    assert project.run("site_energies", "Cu3Au")["site_energies"].cached
    assert project.run("site_energies", "Cu", calculator="morse").state == "finished"
    with pytest.raises(InputError, match=r"DFT cannot compute site energies.*Use emt"):
        project.run("site_energies", "Cu", calculator="dft")
    assert "expansion: 4.90e-05 1/K" in cli("show", result.id, "--project", project.path).stdout


def test_rounds_do_not_store_earlier_results_again(project):
    assert (
        project.run("trajectory", "Cu", settings={"trajectory.rounds": 20, "trajectory.size": 20_000}).state
        == "finished"
    )
    assert sum(path.stat().st_size for path in project.path.glob("jobs/*")) < 1.25 * 21 * 20_000 * 8


def test_a_large_array_stays_an_array(project):
    size = 1_500_000
    job = project.run("trajectory", "Cu", settings={"trajectory.rounds": 1, "trajectory.size": size})[
        "trajectory"
    ].id
    tracemalloc.start()
    values = project.job(job).output["last_eV"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert isinstance(values, np.ndarray) and peak < 6 * 8 * size
    with h5py.File(project.path / "jobs" / f"{job}.h5", locking=False) as file:
        assert np.array_equal(file[job]["output/last_eV"], values)
    assert project.verify()["ok"]


def test_the_conformance_checks_find_faults():
    check_task("ranking", "Cu", "Ag")
    with pytest.raises(AssertionError) as found:
        check_task("careless", "Cu")
    for fault in (
        "no docstring",
        "loose has no desc",
        "typo is in",
        "extra is not declared",
        "promised_eV is declared, and missing",
        "size has no unit",
        "deterministic",
    ):
        assert fault in str(found.value)
    with pytest.raises(AssertionError, match="its stress"):
        check_calculator("inverted", "Cu")


def test_a_broken_or_clashing_plugin_spoils_nothing_else(cli):
    states = {check["part"]: check for check in cli("doctor", "--json", status=1).value["checks"]}
    assert [states[f"plug-in {name}"]["state"] for name in ("mismatch", "broken", "structure")] == [
        "ok",
        "broken",
        "broken",
    ]
    assert "in place of the built-in one" in states["plug-in primitive"]["detail"]
    assert "no_such_module" in cli("run", "broken", "Cu", status=2).stderr
    assert "exits when it is imported (No licence)" in states["plug-in quitting"]["detail"]
    shown = cli("run", "eos", "Au").stdout
    assert shown.startswith("Flow ") and "B = 173.8 GPa" in shown and "from a" not in shown


def test_a_plugin_wins_over_a_built_in_name_and_shares_no_result_with_it(project, uninstall):
    own = project.run("primitive", "Cu")["primitive"]
    assert own.output == {"n_counted": 1}
    uninstall()
    ours = project.run("primitive", "Cu")["primitive"]
    assert ours.output["space_group_number"] == 225 and not ours.cached
    assert project.job(own.id).summary == {"n_counted": 1}


def test_a_plugin_does_not_inherit_the_words_of_the_task_whose_name_it_takes():
    from trial import Ranking

    from atomatic_wf.agent.planners.english.task_words import TaskWords, words_for

    assert words_for("phases").usual_candidates
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("atomatic_wf.workflow.registry._plugin_tasks", lambda: {"phases": Ranking})
        assert words_for("phases") == TaskWords()
