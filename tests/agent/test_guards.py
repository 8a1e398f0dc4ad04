"""The hard stops, against a scripted model that misbehaves."""

from pathlib import Path

import pytest
from ase.build import bulk

from atomatic_wf.agent.toolbox.catalogue import TOOL_NAMES
from tests.agent.scripted import call, document, last_report, quote_last_result, together

GOLD = document("eos", formula="Au")
ATOMS = {"symbols": ["Au"], "positions_A": [[0, 0, 0]], "cell_A": [[0, 2, 2], [2, 0, 2], [2, 2, 0]]}


@pytest.mark.parametrize(
    "written",
    [
        document(atoms=ATOMS),
        document(each=[{"formula": "Cu"}, {"atoms": ATOMS}]),
        {"STEPS": [{"task": "structure", "Atoms": ATOMS}]},
        {
            "steps": [
                *document(formula="CuAu")["steps"],
                {"task": "formation_energy", "structure": "relax", "references": {"Au": ATOMS}},
            ]
        },
    ],
)
def test_coordinates_are_refused_however_they_are_written(ask, model, accepted, written):
    model.play(call("submit", document=written), "All done!")
    reply = ask("Relax gold")
    assert (reply.status, accepted) == (2, []) and "Nothing was submitted. Coordinates" in reply.answer


def test_a_repeated_call_is_one_flow_and_another_document_is_another(ask, model, project):
    copper, silver = (call("submit", document={"Steps": document(formula=f)["steps"]}) for f in ("Cu", "Ag"))
    model.play(copper, copper, silver, quote_last_result)
    reply = ask("Relax copper, and then silver")
    assert [flow["results"][-1]["formula"] for flow in reply.flows] == ["Cu", "Ag"] and len(
        project.flows()
    ) == 2


@pytest.mark.parametrize("at_once", [False, True])
def test_splitting_a_study_does_not_get_it_under_the_limit(ask, model, project, isolated_settings, at_once):
    cost = project.plan(document("vacancy", formula="Cu")).core_hours
    isolated_settings.write_text(f"[agent]\napproval_core_hours = {1.5 * cost}")
    calls = [call("submit", document=document("vacancy", formula=formula)) for formula in ("Cu", "Ni")]
    model.play(*([together(*calls)] if at_once else calls), "Done.")
    assert "over the limit" in ask("Vacancies in Cu and Ni").error and len(project.flows()) == (not at_once)


def test_a_late_step_cannot_escape_the_limit(ask, model, project, isolated_settings):
    isolated_settings.write_text("[agent]\napproval_core_hours = 0.1")
    steps = [
        {"task": "structure", "formula": "Cu"},
        {"task": "md", "structure": "structure", "time_ps": "{{structure.n_atoms * 400}}"},
    ]
    model.play(call("submit", document={"steps": steps}), "Done.")
    assert "far more than was approved" in ask("Run dynamics of copper").answer
    assert project.flows()[0]["md"].state == "failed"


def test_resuming_needs_the_approval_that_submitting_would(ask, model, project, isolated_settings):
    steps = [
        {"task": "structure", "formula": "Cu", "a_A": 3.9},
        {"task": "relax", "structure": "structure", "max_steps": 1},
    ]
    flow = project.submit({"steps": steps}).wait()
    isolated_settings.write_text("[agent]\napproval_core_hours = 0")
    model.play(call("resume", id=flow.id), "Done.")
    assert flow.state == "failed" and "needs approval" in ask("Try it again").error


def test_a_long_trajectory_needs_approval_for_its_disk(ask, model, accepted, isolated_settings):
    isolated_settings.write_text("[agent]\napproval_core_hours = 1e9\napproval_disk_GB = 0.001")
    steps = [
        {"task": "structure", "formula": "Cu"},
        {"task": "md", "structure": "structure", "supercell": 12, "time_ps": 20},
    ]
    model.play(call("submit", document={"calculator": "emt", "steps": steps}), "Done.")
    assert "GB of disk is over the limit" in ask("Dynamics of copper").error and accepted == []


def test_a_costly_flow_waits_for_approval(ask, model, accepted, isolated_settings, monkeypatch):
    isolated_settings.write_text("[agent]\napproval_core_hours = 0")
    model.play(call("submit", document=GOLD), "Done.")
    waiting = ask("EOS of gold")
    assert (waiting.status, accepted) == (2, [])
    assert "eos of Au with emt" in waiting.error and "core-hours" in waiting.error
    ask("continue", "--yes", "--thread", waiting.error.split()[-1])
    assert len(accepted) == 1

    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("sys.stdin.readline", lambda: "no\n")
    model.play(call("submit", document=GOLD), "Done.")
    refused = ask("EOS of gold")
    assert "You did not approve" in refused.answer and len(accepted) == 1
    assert (
        "Do not submit" in str(model.requests[1]) and "Do not submit" not in refused.answer + refused.stderr
    )


def test_a_cluster_needs_approval_whoever_chose_it(ask, model, accepted, isolated_settings):
    isolated_settings.write_text("[executors.hpc]\ncores = 4")
    for arguments, options in (({"executor": "hpc"}, []), ({}, ["--executor", "hpc"])):
        model.play(call("submit", document=GOLD, **arguments))
        assert "cluster 'hpc'" in ask("EOS of gold", *options).error and accepted == []
    model.play(call("submit", document=GOLD), "Done.")
    ask("EOS of gold", "--executor", "hpc", "--yes")
    assert accepted[0].executor == "hpc"


def test_files_are_read_only_here_or_where_the_user_said(ask, model, accepted, tmp_path):
    outside = tmp_path / "outside.cif"
    bulk("Au").write(outside)
    bulk("Au").write(".hidden.cif")
    Path("link.cif").symlink_to(outside)
    for name in (str(outside), "../outside.cif", "../*.cif", "link.cif", ".hidden.cif"):
        model.play(call("submit", document=document(file=name)), "Done.")
        assert ask("Relax gold").status == 2 and accepted == []
    for request in (f"Relax {outside}.", f"请优化{outside}的结构", f"Relax '{tmp_path}/*.cif'"):
        model.play(call("submit", document=document(file=str(outside))), "Done.")
        ask(request)
    assert len(accepted) == 3


def test_the_model_has_no_shell_and_writes_only_exports(ask, model, project, tmp_path):
    job = project.run("structure", "Cu")["structure"].id
    Path("mine.xyz").write_text("my own text")
    model.play(
        together(
            call("execute", command="touch made"),
            call("write_file", file_path="/made", content=""),
            call("task", description="touch made", subagent_type="general-purpose"),
            call("read_file", file_path=str(Path("mine.xyz").absolute())),
            call("export", ids=[job], path="mine.xyz"),
            call("export", ids=[job], path="../escape.xyz"),
        ),
        "Done.",
    )
    reply = ask(f"Export {job} to mine.xyz")
    offered = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert offered == {"read_file", *TOOL_NAMES}
    assert (
        reply.files
        == [str(project.path / "exports" / "escape.xyz")]
        == [last_report(model.requests[1])["files"][0]]
    )
    assert [path.name for path in Path().iterdir()] == ["mine.xyz"] and Path(
        "mine.xyz"
    ).read_text() == "my own text"
    assert b"my own text" not in model.traffic[1]


def test_a_model_that_never_stops_is_stopped(ask, model):
    model.play(*[call("list_flows")] * 20)
    assert "no answer within 12 calls" in ask("Which flows are there?").answer and len(model.traffic) == 12


def test_dynamics_cannot_start_from_an_adsorption_step(ask, model, project):
    steps = [
        {"task": "structure", "formula": "Cu"},
        {"task": "adsorption", "structure": "structure", "adsorbate": "Ag"},
        {"task": "md", "structure": "adsorption"},
    ]
    assert "no adsorbate" in project.plan({"steps": steps}).steps[-1].warnings[-1]
    model.play(call("submit", document={"steps": steps}), "[declined] It cannot be done so.")
    assert "build it with" in ask("Does Ag stay on Cu at 300 K?").answer and not project.flows()
