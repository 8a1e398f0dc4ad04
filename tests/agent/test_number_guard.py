from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from atomatic_wf.agent.answers.number_guard import Evidence
from atomatic_wf.agent.chat.tools import tool_message
from atomatic_wf.agent.history import split_turns
from atomatic_wf.agent.planners.english.reading import read_request

GOLD, SILVER = "jgold2abcdef", "jsilv2abcdef"


@pytest.fixture
def evidence():
    request = "Gold and silver at 10 GPa; the handbook says 166 GPa"
    gold = {"lattice_A": [4.05617] * 3, "bulk_modulus_GPa": 173.721, "C11_GPa": 196.5, "C44_GPa": 54.6}
    gold |= {"energy_per_atom_eV": -0.135, "poisson_ratio": 0.41, "volume_per_atom_A3": 16.6835}
    rows = [
        {"job_id": GOLD, "formula": "Au", "values": gold, "warnings": ["A stress of 0.35 GPa is left."]},
        {"job_id": SILVER, "formula": "Ag", "values": {"bulk_modulus_GPa": 100.1}},
    ]
    messages = [
        HumanMessage(request),
        AIMessage("", tool_calls=[{"name": "results", "args": {"id": "250 GPa"}, "id": "1"}]),
        tool_message({"error": "There is no job '250 GPa'."}, "results", "1"),
        tool_message({"flow_id": "fflow2abcdef", "results": rows}, "submit", "2"),
    ]
    return Evidence.of(split_turns(messages), [read_request(request, Path.cwd(), lambda word: False)])


@pytest.mark.parametrize(
    "answer",
    [
        "B = 173.7 GPa, or about 174 GPa, or roughly 170 GPa",
        "a = 4.056 Å, V = 16.68 Å³/atom and E = −0.135 eV",
        "The bulk modulus at 10 GPa is **173.72** GPa; the handbook has 166 GPa.",
        "C11 and C44 are 196.5 and 54.6 GPa. Poisson's ratio is 0.41.",
        r"$C_{44} = 54.6\,\text{GPa}$, and B is 1.737e2 GPa",
        "B is 100.1 GPa for silver and 173.7 GPa for gold.",
        "| Au | 173.7 |\n| Ag | 100.1 |",
        "1. Cu3Au in Fm-3m, its (111) face, a 2×2×2 cell, 2 jobs and /tmp/run-17/eos-55.png",
        "A stress of 0.35 GPa is left in flow fflow2abcdef.",
    ],
)
def test_traced_numbers_pass(evidence, answer):
    assert evidence.check(answer).untraced == []


@pytest.mark.parametrize(
    ("answer", "untraced"),
    [
        ("B = 180 GPa", "180 GPa"),
        ("B = 173.9GPa", "173.9GPa"),
        ("B is about 200 GPa", "200 GPa"),
        ("The bulk modulus is 180.", "180"),
        ("B′ is 4", "4"),
        ("It is 4.056 GPa", "4.056 GPa"),
        ("a = 4.056 nm", "4.056 nm"),
        ("E = 0.135 eV", "0.135 eV"),
        ("C44 = 196.5 GPa", "196.5 GPa"),
        ("The shear modulus is 173.7 GPa", "173.7 GPa"),
        ("The bulk modulus is 10 GPa", "10 GPa"),
        ("Silver has B = 173.7 GPa", "173.7 GPa"),
        ("It is 250 GPa", "250 GPa"),
        ("That is 5% too high", "5%"),
        ("It is one hundred and eighty GPa", "one hundred and eighty GPa"),
        ("See job j7made2up345", "j7made2up345"),
    ],
)
def test_other_numbers_are_marked(evidence, answer, untraced):
    verdict = evidence.check(answer)
    assert verdict.untraced == [untraced] and f"{untraced} [unverified]" in verdict.text


def test_a_number_gets_its_own_job_id(evidence):
    assert evidence.check(f"B = 173.7 GPa (job {GOLD})").text == f"B = 173.7 GPa (job {GOLD})"
    assert f"100.1 GPa (job {SILVER})" in evidence.check(f"B = 100.1 GPa, from job {GOLD}").text
