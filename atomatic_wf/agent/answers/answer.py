"""The answer that the user sees, from what a model or a planner wrote."""

import re
from typing import TypedDict

from atomatic_wf.agent.answers import additions
from atomatic_wf.agent.answers.filling import Filled
from atomatic_wf.agent.answers.second_tries import Mended, mended_in
from atomatic_wf.agent.answers.tracing import Trace, trace, unknown_ids
from atomatic_wf.agent.history import Turn
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.workflow.expressions.operands import Traced

# How a model says what kind of reply it gives. A user never sees them.
DECLINED, EXPLANATION = "[declined]", "[explanation]"
_MARK = re.compile(r"[*`]*\[(declined|explanation)\][*`]*:? ?", re.IGNORECASE)
_ASKS_WHY = re.compile(r"\b(why|explain)\b", re.IGNORECASE)


class Answer(TypedDict):
    """The text that the user sees, and what `--json` says about its numbers."""

    text: str
    sources: list[Traced]
    untraced: list[str]
    status: int  # 0, or 1 if the model failed to answer, or 2 if the request was declined


def models_answer(filled: Filled, turns: list[Turn], toolbox: Toolbox, fault: str = "") -> Answer:
    """Put sources, what ran and all remarks under a model's text. `fault` is what is wrong with its reply."""
    turn = turns[-1]
    found = trace(filled, turns, toolbox.project)
    text = _MARK.sub("", filled.text).strip()
    mended = mended_in(turn, toolbox.project)
    lines = [
        fault,
        *(f"No value for {error}" for error in filled.errors),
        *(f"The project has no job or flow {id}." for id in unknown_ids(text, toolbox.is_stored)),
        *additions.numbers_lines(found),
        *additions.flow_lines(turn, text, mended),
        *additions.conduct_lines(turns),
        *additions.remark_lines(turn, text, found, mended),
    ]
    if fault or filled.errors:
        status = 1
    elif _is_declined(filled.text, turns, found):
        status = 2
    else:
        status = 0
    appended = "\n".join(filter(None, lines))
    whole = "\n\n".join(filter(None, [text, appended]))
    return Answer(text=whole, sources=found.sources, untraced=found.unknown + found.users, status=status)


def _is_declined(text: str, turns: list[Turn], found: Trace) -> bool:
    """Go by the model's mark, and where it forgot that, by whether the turn gave the user anything."""
    turn = turns[-1]
    marks = [mark.lower() for mark in _MARK.findall(text)]
    if "declined" in marks:
        return not turn.has_submitted
    explains = "explanation" in marks or _ASKS_WHY.search(turn.question.text)
    recalls = found.sources or any(id[:6] in text for earlier in turns for id in earlier.flow_ids)
    return bool(turn.refusal) or not (explains or recalls or _did_something(turn))


def planners_answer(text: str, sources: list[Traced], turn: Turn, mended: Mended) -> Answer:
    """Complete the answer that code wrote, whose lines already name materials, calculators and jobs."""
    lines = [
        text.strip(),
        *additions.flow_lines(turn, text, mended),
        *additions.remark_lines(turn, text, Trace(), mended),
    ]
    status = 0 if _did_something(turn) and not turn.refusal else 2
    return Answer(text="\n".join(filter(None, lines)), sources=sources, untraced=[], status=status)


def _did_something(turn: Turn) -> bool:
    return any("error" not in report and "reference" not in report for report in turn.reports)
