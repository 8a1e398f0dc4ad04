"""The real ChatOpenAI client, over HTTP, against a scripted server."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from deepagents import create_deep_agent

from atomatic_wf.agent import agent_config, create_atomatic_agent
from atomatic_wf.agent.toolbox.reports import as_text
from atomatic_wf.agent.toolbox.result_reports import chosen_results, flow_report
from benchmarks.agent_traffic import measure, write_large_file
from tests.agent.scripted import HANG, Failure, call, document, last_report, quote_last_result, quoting


@pytest.mark.slow
def test_a_corrected_branching_document_and_a_follow_up_from_a_job(ask, model, project):
    model.play(
        call("submit", document=document("eos", "elastics", formula="Cu")),
        call("submit", document=document("eos", "elastic", formula="Cu")),
        quoting("C44 is {{@elastic.C44_GPa}}."),
    )
    first = ask("EOS and elastic constants of copper")
    _, relaxed, _, elastic = first.flows[0]["results"]
    assert "Did you mean 'elastic'" in last_report(model.requests[1])["error"]
    assert (
        first.answer.startswith("C44 is 89.9 GPa.")
        and "Dropped" not in first.answer
        and "for the elastic constants of Cu" in first.answer
    )
    assert (first.status, first.model) == (0, "scripted")
    assert first.usage == {"model_calls": 3, "input_tokens": 30, "output_tokens": 3, "total_tokens": 33}

    steps = [{"id": "pressed", "task": "relax", "structure": relaxed["job_id"], "pressure_GPa": 10}]
    model.play(call("submit", document=str({"steps": steps})), quote_last_result)
    second = ask("Now compress it to 10 GPa", after=first)
    assert "10.837 Å³" in second.answer and len(project.flows()) == 2
    assert "C44 is {{" in str(model.requests[0]["messages"]) and "Sources" not in str(model.requests[0])

    model.play(f"It was 89.9 GPa (job {elastic['job_id']}).")
    assert ask("what was C44?", after=first).status == 0


@pytest.mark.slow
def test_the_traffic_is_small_whatever_the_structure(model, project):
    gold = measure(model, project, "Plot the equation of state of gold", formula="Au")
    positions = write_large_file(Path("gold500.xyz"))
    large = measure(model, project, "Plot the equation of state of gold500.xyz", file="gold500.xyz")
    assert len(gold) == 2 and sum(map(len, gold)) <= 16_000
    assert sum(map(len, large)) <= 1.05 * sum(map(len, gold))

    job = project.flows()[0]["relax"].id
    model.play(call("results", id=job), "Done.")
    create_atomatic_agent().invoke({"messages": f"Details of {job}"}, {"configurable": {"thread_id": "1"}})
    sent = b"".join([*large, *model.traffic]).decode()
    assert "n_atoms" in sent and "positions" not in sent
    assert not any(f"{x:.3f}" in sent for x in positions.ravel() if x > 5)


def test_a_large_study_gives_a_bounded_summary(project):
    flow = project.submit(document(formula=["Cu", "Ag", "Nope"], pressure=list(range(7)))).wait()
    report = flow_report(flow.stored, flow.stored.results)
    assert len(flow.results) == 24 and len(as_text(report)) < 8_000
    assert report["counts"]["finished"] == 16 and "Nope" in report["errors"][0]
    assert any("EMT was measured to be within" in note for note in report["notes"])
    volumes = {row["label"]: row for row in report["extremes"] if "volume_per_atom_A3" in row["values"]}
    assert (volumes["lowest"]["formula"], volumes["lowest"]["variant"]) == ("Cu", {"pressure_GPa": 6})
    silver = flow_report(flow.stored, chosen_results(flow.stored, "Ag", "relax"), offset=2)
    assert [row["formula"] for row in silver["results"]] == ["Ag"] * 5


@pytest.mark.parametrize(
    ("script", "status", "advice"),
    [
        ([Failure(401, "Incorrect API key: key-for-tests-only")], 2, "Check OPENAI_API_KEY"),
        ([Failure(429, "Slow down")] * 2, 1, "try again later"),
        ([HANG] * 2, 1, "timed out"),
    ],
)
def test_endpoint_failures(ask, model, project, isolated_settings, script, status, advice):
    isolated_settings.write_text(f"[agent]\nretries = 1\ntimeout_s = {0.2 if HANG in script else 60}")
    model.play(*script)
    reply = ask("EOS of gold", "--debug")
    assert reply.status == status and advice in reply.error
    assert "key-for-tests-only" not in reply.stderr
    assert not any(
        b"key-for-tests" in path.read_bytes() for path in project.path.rglob("*") if path.is_file()
    )


def test_a_passing_429_is_retried(ask, model):
    model.play(Failure(429, "Slow down"), call("list_flows"), "There are none.")
    assert ask("Which flows are there?").answer.startswith("There are none.")


def test_a_model_needs_a_key_or_a_server(ask):
    reply = ask("EOS of gold", "--model", "some-model")
    assert reply.status == 2 and "OPENAI_API_KEY" in reply.error


@pytest.mark.slow
def test_a_thread_continues_after_a_kill_without_a_second_flow(ask, atomatic, model, project):
    model.play(call("submit", document=document(formula="Pd")), HANG)
    program = "from atomatic_wf.cli.main import main; main()"
    with subprocess.Popen([sys.executable, "-c", program, "ask", "Relax palladium"]) as process:
        assert model.is_hanging.wait(600)
        process.kill()
    [thread] = atomatic("threads")[1]
    model.play(quote_last_result)
    reply = ask("continue", "--thread", thread["thread_id"])
    assert [flow.id for flow in project.flows()] == [
        reply.flows[0]["flow_id"]
    ] and "The volume" in reply.answer


@pytest.mark.parametrize("next_request", ["Relax palladium", "How is it going?"])
def test_a_crash_just_after_a_submission_loses_and_repeats_nothing(
    ask, atomatic, model, project, next_request
):
    model.play(call("submit", document=document(formula="Pd")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("atomatic_wf.agent.toolbox.tools.Toolbox._await", lambda *_: 1 / 0)
        assert ask("Relax palladium").status == 1
    model.play("Here it is.")
    ask(next_request, "--thread", atomatic("threads")[1][0]["thread_id"])
    [flow] = project.flows()
    assert last_report(model.requests[0])["flow_id"] == flow.wait().id


def test_agent_config_builds_a_deep_agent_that_also_runs_async(model):
    model.play(call("describe", task="eos"), "It has parameters.")
    state = asyncio.run(create_deep_agent(**agent_config()).ainvoke({"messages": "What can eos do?"}))
    assert "n_volumes" in state["messages"][2].text and state["messages"][-1].text.startswith(
        "It has parameters."
    )
