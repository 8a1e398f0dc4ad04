"""Each tool, as a model or an MCP client calls it."""

import pytest

from atomatic_wf.agent.settings import AgentSettings
from atomatic_wf.agent.toolbox.catalogue import call_tool, description_of
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.workflow.registry import task_names
from tests.agent.scripted import call, document, last_report


@pytest.fixture
def tool(project):
    toolbox = Toolbox(project, AgentSettings())
    return lambda name, **arguments: call_tool(toolbox, name, arguments)


def test_submit_tells_of_every_task():
    assert [name for name in task_names() if name not in description_of("submit")] == []


def test_a_curve_is_never_dropped_in_silence(tool):
    job = tool("submit", document=document("phonons", formula="Al"))["results"][-1]["job_id"]
    [whole] = tool("results", id=job)["results"]
    assert "heat_capacity_J_K_mol" in whole["left_out"]["thermal"] and "thermal" not in whole["values"]
    [asked] = tool("results", id=job, fields=["thermal", "bands.frequencies_THz"], offset=5)["results"]
    assert len(asked["values"]["thermal"]["heat_capacity_J_K_mol"]) == 51
    assert next(iter(asked["values"]["bands.frequencies_THz"])) == "5"
    assert "offset" in asked["left_out"]["bands.frequencies_THz"]
    assert "Did you mean 'thermal'" in tool("results", id=job, fields=["thermals"])["error"]


def test_earlier_work_is_found_with_its_failures_log_and_methods(tool, project):
    flow = project.submit(
        document("eos", formula=["Cu", "Si"], calculator="emt"), origin={"request": "both"}
    ).wait()
    [listed] = tool("list_flows")["flows"]
    assert (listed["materials"], listed["request"], listed["state"]) == (["Cu", "Si"], "both", "failed")
    [failed] = tool("search", where=["state=failed"])["results"]
    assert failed["formula"] == "Si" and "EMT cannot" in tool("log", id=failed["job_id"])["log"]
    [stiff] = tool("search", where=["element=Cu", "bulk_modulus_GPa>100"])["results"]
    assert "measured.Cu.bulk_modulus_GPa" in str(tool("results", id=stiff["job_id"])["measured"])
    assert "effective-medium theory [" in tool("methods", id=flow.id)["methods"]


def test_cancel_and_resume(tool):
    flow = tool("submit", document=document("vacancy", formula=["Cu", "Ag"]), wait=False)["flow_id"]
    assert tool("cancel", id=flow)["state"] == "cancelled"
    resumed = tool("resume", id=flow)
    assert resumed["state"] == "finished" and "vacancy of Cu, Ag" in resumed["ran"][0]


def test_measured_values_come_with_expressions_that_give_them(tool):
    report = tool("measured", materials=["gold", "SiC", "unobtainium"])
    assert len(report["measured"]) > 8 and "unobtainium" in report["hint"]
    for entry in report["measured"]:
        assert tool("calculate", expression=entry["expression"])["value"] == pytest.approx(
            entry["value"], 1e-5
        )


@pytest.mark.parametrize(("name", "holds"), [("espresso", "protocol"), ("DFT", "protocol"), ("eos", "B′")])
def test_describe(tool, name, holds):
    assert holds in tool("describe", task=name)["reference"]
    assert "Did you mean" in tool("describe", task=name + "x")["error"]


def test_wrong_arguments_are_explained_to_the_model_alone(ask, model):
    model.play(call("submit", doc={}), "Sorry.")
    reply = ask("EOS of gold")
    assert "document: Missing" in last_report(model.requests[1])["hint"]
    assert "malformed" in reply.answer and "Missing" not in reply.answer + reply.stderr


def test_a_dry_run_submits_nothing_whatever_the_model_does(ask, atomatic, model, project):
    model.play(call("submit", document=document("elastic", formula="GaAs"), dry_run=False), "It would work.")
    reply = ask("Elastic constants of GaAs", "--dry-run")
    assert (reply.status, reply.flows, project.flows()) == (0, [], [])
    assert reply.plans == [project.plan(document("elastic", formula="GaAs")).to_dict()]
    assert "elastic of GaAs with espresso" in reply.answer and "core-hours" in reply.answer


@pytest.mark.parametrize(
    ("written", "calculator"),
    [
        (document("formation_energy", formula="NiAl"), "espresso"),
        (document("formation_energy", formula="NiAl", calculator="emt"), "emt"),
        (document("eos", formula="Au"), "emt"),
    ],
)
def test_the_agent_gets_the_default_of_documents(real_defaults, ask, model, project, written, calculator):
    model.play(call("submit", document=written), "Done.")
    [plan] = ask("Anything", "--dry-run").plans
    assert {step["calculator"] for step in plan["steps"][1:]} == {calculator}
    assert project.plan(written).steps[-1].calculator == calculator


def test_a_measured_value_comes_unasked_where_the_result_is_far_from_it(tool):
    report = tool("submit", document=document("eos", formula=["Al", "Cu"]))
    given = [row["expression"] for row in report["measured"]]
    assert given == ["measured.Al.bulk_modulus_GPa", "measured.Al.bulk_modulus_derivative"]


def test_the_methods_give_the_looser_limit_of_a_supercell(tool):
    text = tool("methods", id=tool("submit", document=document("vacancy", formula="Cu"))["flow_id"])[
        "methods"
    ]
    assert "at most 1e-05 eV/Å" in text and "slabs the limit on forces was 0.001 eV/Å" in text
