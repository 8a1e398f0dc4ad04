"""With no model, through the CLI, the real graph and the real tools."""

import io
from pathlib import Path

import pytest


def test_the_equation_of_state_of_gold(ask, project):
    reply = ask("Plot the equation of state of gold")
    eos = reply.flows[0]["results"][-1]
    assert (reply.status, reply.model, reply.usage["model_calls"]) == (0, None, 0)
    assert eos["output"]["bulk_modulus_GPa"] == pytest.approx(173.7, abs=0.3)
    for part in ("a = 4.056 Å", "B = 173.", eos["job_id"], "quick, rough", "fcc", "built-in parser"):
        assert part in reply.answer
    assert Path(*reply.files).read_bytes().startswith(b"\x89PNG")
    origin = {"thread_id": reply.thread_id, "request": "Plot the equation of state of gold", "model": None}
    assert project.flows()[0].origin == origin


def test_chat_remembers_and_its_thread_reads_back(atomatic, project, monkeypatch):
    lines = [
        "Elastic constants of copper at 10 GPa",
        "what was C11?",
        "now the same for silver",
        "save it to ag.xyz",
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join([*lines, "Tell me a joke", "exit"])))
    status, (copper, recalled, silver, saved, joke), steps = atomatic("chat")
    assert status == 0 and "→ submit" in steps and "error" in joke
    assert "219." in recalled["answer"] and recalled["flows"][0]["flow_id"] == copper["flows"][0]["flow_id"]
    relaxed = silver["flows"][0]["results"][1]
    assert (relaxed["formula"], round(relaxed["output"]["pressure_GPa"], 1)) == ("Ag", 10)
    assert "Ag" in Path(*saved["files"]).read_text() and len(project.flows()) == 2

    [listed] = atomatic("threads")[1]
    turns = atomatic("threads", listed["thread_id"][:6])[1]["turns"]
    assert [turn["request"] for turn in turns[:4]] == lines and turns[0]["answer"] == copper["answer"]


def test_submit_returns_an_id_and_a_job_can_be_built_on(ask, project):
    reply = ask("Submit a relaxation of nickel at 5 GPa")
    flow = project.flow(reply.flows[0]["flow_id"])
    assert (
        reply.status == 0
        and f"atomatic wait {flow.id}" in reply.answer
        and " = " not in reply.answer.split("Note")[0]
    )
    job = flow.wait()["relax"].id
    [eos] = ask(f"EOS from job {job}").flows[0]["results"]
    assert eos["output"]["volume_per_atom_A3"] == pytest.approx(
        flow["relax"].output["volume_per_atom_A3"], rel=1e-3
    )
    assert flow.id in ask("list my flows").answer


def test_a_bad_material_among_several_is_reported(ask):
    reply = ask("Relax Cu and Si with EMT")
    assert reply.status == 1 and "Cu relax" in reply.answer and "Failed, Si" in reply.answer


@pytest.mark.parametrize(
    ("request_text", "steps"),
    [
        ("Submit an elastic DFT workflow for GaAs.", {("GaAs", "elastic", "espresso", 0)}),
        ("bulk modulus and C44 of Ni", {("Ni", "elastic", "emt", 0)}),
        ("phonons of Al at 2 GPa", {("Al", "phonons", "emt", 2)}),
        ("vacancy formation energy in Pt", {("Pt", "vacancy", "emt", 0)}),
        ("surface energy of Au(111)", {("Au", "surface", "emt", 0)}),
        ("formation energy of Cu3Au", {("Cu3Au", "formation_energy", "emt", 0)}),
        ("EOS of Cu with EMT and DFT", {("Cu", "eos", "emt", 0), ("Cu", "eos", "espresso", 0)}),
        ("EOS of fcc and hcp Cu and Ag", {("Cu", "eos", "emt", 0), ("Ag", "eos", "emt", 0)}),
    ],
)
def test_plans(ask, accepted, request_text, steps):
    ask(request_text)
    [submission] = accepted  # with no --yes, so each is under the default cost
    found = {(s.formula, s.task, s.calculator, s.pressure_GPa) for s in submission.steps}
    assert {step for step in found if step[1] not in ("structure", "relax")} == steps


@pytest.mark.parametrize(
    ("request_text", "named"),
    [
        ("Tell me a joke", "names no element"),
        ("Compute an equation of state", "names no element"),
        ("gold", "names no property"),
        ("EOS of gold at 300 K", "300 K"),
        ("EOS of gold without relaxing", "without relaxing"),
        ("Do not compute the EOS of gold", "not"),
        ("EOS of gold and sliver", "sliver"),
        ("EOS and band gap of Si", "band gap"),
        ("EOS of copper oxide", "formula"),
        ("EOS of the gold surface", "surface"),
        ("Elastic constants of a gold wire", "gold wire"),
        ("Bulk modulus of gold versus pressure", "pressure"),
        ("EOS of gold with VASP", "vasp"),
        ("EOS of silicon with EMT", "EMT"),
        ("EOS of Cu with EMT and Al with DFT", "belong together"),
        ("EOS of gold at 1,5 GPa", "1,5"),
        ("EOS of missing.cif", "missing.cif"),
        ("EOS of CO", "CO is a cluster or molecule"),
    ],
)
def test_a_refusal_names_its_cause_and_submits_nothing(ask, project, request_text, named):
    reply = ask(request_text)
    assert (reply.status, reply.flows, project.flows()) == (2, [], [])
    assert named in reply.error


def test_reading_threads_creates_no_project(atomatic, project):
    assert atomatic("threads")[:2] == (0, [])
    assert atomatic("threads", "t123456")[0] == 2
    assert not project.path.exists()
