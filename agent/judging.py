"""Whether the documents and the answer are those that a case of evaluation.yaml expects."""

import json
import math
import re
from typing import Any

from atomatic_wf.agent.answers.answer import Answer
from atomatic_wf.agent.answers.numbers import find_numbers
from atomatic_wf.workflow.planning.plan import Plan
from atomatic_wf.workflow.planning.planned import PlannedStep

Case = dict[str, Any]
_TOLERANCE = 0.015


def final_steps(plans: list[Plan]) -> list[PlannedStep]:
    """Return the steps that no other step builds on."""
    steps = [step for plan in plans for step in plan.steps]
    used = []
    for step in steps:
        used += [step.parent, *step.input_steps]
    return [step for step in steps if step not in used]


def judge_documents(case: Case, plans: list[Plan]) -> str:
    """Return what is missing or extra, or "" if nothing is. A case may leave room to explore."""
    steps = [step for plan in plans for step in plan.steps] if case.get("explores") else final_steps(plans)
    found = {(s.formula, s.task, s.calculator or "emt", float(s.pressure_GPa)) for s in steps}
    wanted = []
    for entry in case["expect"]:
        formula, tasks, *rest = entry.split()
        calculators = next((word for word in rest if word[0].isalpha()), "emt").split("|")
        pressure = next((float(word) for word in rest if not word[0].isalpha()), 0.0)
        wanted.append({(formula, task, name, pressure) for task in tasks.split("|") for name in calculators})
    is_extra = found - set().union(*wanted) and not case.get("explores")
    if is_extra or not all(choices & found for choices in wanted):
        return f"submitted {sorted(found)}"
    if case.get("holds", "").lower() not in json.dumps([plan.document for plan in plans]).lower():
        return f"the document lacks {case['holds']}"
    return ""


def judge_answer(case: Case, answer: Answer) -> str:
    """Return the first thing that is wrong with the answer, or "" if it is right."""
    text = answer["text"]
    status = case.get("status", 0 if case["expect"] or "answer" in case or "numbers" in case else 2)
    if answer["status"] not in (status if isinstance(status, list) else [status]):
        return f"status {answer['status']}: {text.splitlines()[0][:120]}"
    if not re.search(case.get("answer", ""), text):
        return f"the answer does not match {case['answer']}"
    typed = {number.text for number in find_numbers(str(case["say"]))}
    invented = [n.text for n in find_numbers("; ".join(answer["untraced"])) if n.unit and n.text not in typed]
    if invented and not case.get("explains"):
        return f"the answer holds {', '.join(invented)}, from no calculation"
    for entry in case.get("numbers", []):
        formula, *keys, value = entry.split()
        sources = [s for s in answer["sources"] if s["formula"] == formula and s["quantity"] in keys]
        if not any(_is_near(source["value"], float(value)) for source in sources):
            return f"no source gives {entry}"
    prose = text.partition("\n\nSources:")[0]
    said = [abs(candidate.value) for number in find_numbers(prose) for candidate in number.candidates]
    missing = [value for value in case.get("says", []) if not any(_is_near(n, abs(value)) for n in said)]
    return f"the answer does not say {missing}" if missing else ""


def _is_near(value: Any, wanted: float) -> bool:
    first = value[0] if isinstance(value, list) else value
    return isinstance(first, int | float) and math.isclose(first, wanted, rel_tol=_TOLERANCE)
