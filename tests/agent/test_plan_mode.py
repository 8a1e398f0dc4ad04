import json
from pathlib import Path

import pytest

from atomatic_wf.agent.planners.small_model import EXAMPLES


@pytest.fixture(autouse=True)
def plan_mode(project, monkeypatch):
    monkeypatch.setenv("ATOMATIC_AGENT_MODE", "plan")


def plan(*topics, field="crystal physics", **fields):
    return json.dumps({"field": field, "topics": topics, **fields})


def test_one_call_under_a_narrowed_schema(ask, model):
    model.play(plan("equation of state", of=["Ag"], GPa=[2]))
    reply = ask("How hard is it to squeeze silver at 2 GPa?")
    [sent] = model.requests
    fields = sent["response_format"]["json_schema"]["schema"]["properties"]
    assert "tools" not in sent and "missing atom" in sent["messages"][0]["content"]
    assert fields.keys() == {"field", "topics", "of", "GPa"} and fields["of"]["items"]["enum"] == ["Ag"]
    assert (reply.status, reply.usage["model_calls"]) == (0, 1)
    assert reply.flows[0]["results"][-1]["job_id"] in reply.answer and "parser" not in reply.answer


def test_an_incomplete_plan_is_rejected_and_asked_for_again(ask, model, accepted):
    model.play(plan("stiffness", of=["Cu"]), plan("stiffness", of=["Cu", "Ni"]))
    ask("Elastic constants of Cu and Ni")
    assert "left out: Ni" in model.requests[1]["messages"][-1]["content"]
    assert [step.formula for step in accepted[0].steps if step.task == "elastic"] == ["Cu", "Ni"]


def test_a_paraphrased_second_property_may_not_be_dropped(ask, model, accepted):
    model.play(*[plan("equation of state", of=["Pd"])] * 3)
    assert "left out: vibrations" in ask("EOS of Pd and how it vibrates").error and accepted == []


@pytest.mark.parametrize(
    "script",
    [
        [plan("equation of state", field="history", of=["Au"])],
        [plan("equation of state", of=["Pt"])] * 3,
        ["Sure!", "{}", '{"topics": ['],
    ],
)
def test_code_never_writes_the_plan_for_the_model(ask, model, accepted, script):
    model.play(*script)
    assert (ask("Plot the equation of state of gold").status, accepted, model.script) == (2, [], [])


@pytest.mark.parametrize(
    "request_text", ["EOS of gold with 13 volumes", "Please don't run the EOS of gold", "A joke?"]
)
def test_what_no_plan_can_hold_is_declined(ask, model, request_text):
    assert (ask(request_text).status, model.traffic) == (2, [])


def test_the_evaluation_is_apart_from_the_prompt_and_hard_enough(project, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "agent")
    from evaluate import load_cases

    from atomatic_wf.agent.planners.english.reading import read_request

    cases = load_cases(("development", "held_out"))
    requests = [case["say"] if isinstance(case["say"], str) else case["say"][-1] for case in cases]
    readings = [
        read_request(text.replace("{job}", ""), project.path, lambda word: False) for text in requests
    ]
    assert len(requests) >= 50 and sum(bool(reading.unread) for reading in readings) >= len(requests) / 3
    in_examples = {formula for _, example in EXAMPLES for formula in example["of"]}
    assert not in_examples & {material.formula for reading in readings for material in reading.materials}


def test_a_material_in_passing_is_not_computed(ask, model):
    reply = ask("We grow it on silicon wafers. What is the surface energy of gold?", "--mode", "plan")
    assert reply.status == 2 and "whether Si" in reply.error and model.requests == []
