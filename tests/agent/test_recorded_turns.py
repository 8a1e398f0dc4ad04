"""A frontier model's turns, recorded through a relay, are played to today's tools and judged again."""

import json
from functools import partial
from pathlib import Path

import pytest

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text(encoding="utf-8"))


def marked(request):
    documents = json.dumps([reply.get("tool_calls") for reply in RECORDED[request]])
    marks = [pytest.mark.mlip] if "sevennet" in documents or "mlip" in documents else []
    marks += [pytest.mark.dft] if "dft" in documents or "converge" in documents else []
    marks += [pytest.mark.long] if "liquid" in request else []
    return pytest.param(request, marks=marks, id=request[-40:])


@pytest.mark.parametrize("request_text", [*map(marked, RECORDED)])
@pytest.mark.slow
def test_the_answer_is_still_right(model, monkeypatch, isolated_settings, request_text):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "agent")
    from evaluate import evaluate, load_cases
    from recording import replayed

    def text_of(case):
        return case["say"] if isinstance(case["say"], str) else " / ".join(case["say"])

    case = next(case for case in load_cases(("open",)) if text_of(case) == request_text)
    # These take minutes; `agent/evaluate.py --run-all` runs them.
    is_long = any(words in request_text for words in ("cutoff", "ground state", "MoS2", "Pt(111)"))
    replies = RECORDED[request_text][: -1 if is_long else None]
    model.play(*(partial(replayed, reply) for reply in replies), *["Not run."] * is_long)
    (verdict,) = evaluate([case], "scripted", "tools", run_all=not is_long)
    assert (verdict.problem, verdict.wrong_submission, model.script) == ("", False, [])
