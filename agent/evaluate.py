"""Judge the agent on the requests of evaluation.yaml, with any endpoint or with the built-in parser.

EMT flows really run. A flow for any other calculator is judged on its plan and is not started.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml
from ase import Atoms
from ase.build import bulk

from atomatic_wf.agent.answers.number_guard import MARK
from atomatic_wf.agent.chat.conversation import Conversation, Ending
from atomatic_wf.agent.planners.english.reading import read_request
from atomatic_wf.agent.settings import MODES, load_settings
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.api.flows import Flow
from atomatic_wf.api.project import Project
from atomatic_wf.documents.planned import Plan, PlannedStep
from atomatic_wf.errors import AtomaticError, InputError

CASES = Path(__file__).with_name("evaluation.yaml")
PARTS = ("development", "held_out")


@dataclass
class Verdict:
    part: str
    request: str
    parser_can_read: bool
    problem: str = ""
    wrong_submission: bool = False
    usage: dict[str, int] = field(default_factory=dict)


class RecordingProject(Project):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.plans: list[Plan] = []

    def submit(self, workflow: Any, **options: Any) -> Flow:
        plan = workflow if isinstance(workflow, Plan) else self.plan(workflow)
        self.plans.append(plan)
        if not is_cheap(plan):
            raise InputError(
                "The document is accepted, but an evaluation starts only EMT flows. Do not retry."
            )
        return super().submit(plan, **options)


def is_cheap(plan: Plan) -> bool:
    return all(step.calculator in (None, "emt") for step in plan.steps)


def load_cases(parts: tuple[str, ...] = PARTS, match: str = "") -> list[dict[str, Any]]:
    everything = yaml.safe_load(CASES.read_text(encoding="utf-8"))
    return [
        case | {"part": part}
        for part in parts
        for case in everything[part]
        if re.search(match, str(case["say"]))
    ]


def evaluate(
    cases: list[dict[str, Any]], model: str | None, mode: str | None, skills: Path | None = None
) -> Iterator[Verdict]:
    with tempfile.TemporaryDirectory(prefix="atomatic-evaluation-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        write_structures(folder)
        project = RecordingProject(folder / "project")
        job = project.run("relax", "Pt")["relax"].id if "{job}" in str(cases) else ""
        toolbox = Toolbox(project, load_settings(model, mode), folder, must_wait=True)
        for case in cases:
            filled = json.loads(json.dumps(case).replace("{job}", job))
            yield run_case(filled, Conversation(toolbox, skills=skills), project)


def write_structures(folder: Path) -> None:
    alloy: Atoms = bulk("Cu", a=3.75, cubic=True)
    alloy.symbols[0] = "Au"
    alloy.write(folder / "alloy.cif")
    bulk("Ni").write(folder / "POSCAR")
    (folder / "runs").mkdir()
    bulk("Pd").write(folder / "runs" / "pd.xyz")


def run_case(case: dict[str, Any], conversation: Conversation, project: RecordingProject) -> Verdict:
    turns = [case["say"]] if isinstance(case["say"], str) else case["say"]
    reading = read_request(turns[-1], conversation.toolbox.folder, conversation.toolbox.is_stored)
    verdict = Verdict(case["part"], " / ".join(turns), parser_can_read=not reading.unread)
    outcome = None
    try:
        for request in turns:
            project.plans.clear()
            outcome = conversation.ask(request, approve=lambda reason, plan: True)
    except AtomaticError as error:
        outcome, verdict.problem = None, str(error)
    if project.plans and (difference := compare(case, project.plans)):
        verdict.problem, verdict.wrong_submission = difference, True
    elif outcome:
        verdict.problem = judge_answer(case, outcome, project)
    verdict.usage = outcome.turn.usage if outcome else {}
    return verdict


def final_steps(plans: list[Plan]) -> list[PlannedStep]:
    steps = [step for plan in plans for step in plan.steps]
    return [step for step in steps if not any(other.parent is step for other in steps)]


def compare(case: dict[str, Any], plans: list[Plan]) -> str:
    """How the submitted documents differ from what was asked: nothing may be missing, and nothing extra."""
    found = {(s.formula, s.task, s.calculator or "emt", float(s.pressure_GPa)) for s in final_steps(plans)}
    wanted = []
    for entry in case["expect"]:
        formula, tasks, *rest = entry.split()
        calculator = next((word for word in rest if word.isalpha()), "emt")
        pressure = next((float(word) for word in rest if not word.isalpha()), 0.0)
        wanted.append({(formula, task, calculator, pressure) for task in tasks.split("|")})
    if found - set().union(*wanted) or not all(choices & found for choices in wanted):
        return f"submitted {sorted(found)}"
    if case.get("holds", "") not in json.dumps([plan.document["steps"] for plan in plans]):
        return f"the document lacks {case['holds']}"
    return ""


def judge_answer(case: dict[str, Any], outcome: Ending, project: RecordingProject) -> str:
    answer = outcome.answer
    if case["expect"] and not project.plans:
        return f"submitted nothing: {answer.splitlines()[0][:120]}"
    if MARK in answer:
        return "the answer holds an unverified number"
    if not re.search(case.get("answer", ""), answer):
        return f"the answer does not match {case['answer']}"
    asked = {(step.step, step.formula) for step in final_steps(project.plans)}
    for result in (result for flow_id in outcome.turn.flow_ids for result in project.flow(flow_id).results):
        if (result.step, result.formula) in asked and (result.state != "finished" or result.id not in answer):
            return f"the answer gives no result of {result.task} for {result.formula}"
    return ""


def summarise(verdicts: list[Verdict]) -> dict[str, Any]:
    count = max(len(verdicts), 1)
    return {
        "requests": len(verdicts),
        "right": sum(not verdict.problem for verdict in verdicts),
        "wrong submissions": sum(verdict.wrong_submission for verdict in verdicts),
        "calls/request": round(sum(v.usage.get("model_calls", 0) for v in verdicts) / count, 2),
        "tokens/request": round(sum(v.usage.get("total_tokens", 0) for v in verdicts) / count),
    }


def as_table(title: str, rows: dict[str, dict[str, Any]]) -> str:
    columns = [title, *next(iter(rows.values()))]
    lines = [columns, ["---"] * len(columns), *([name, *row.values()] for name, row in rows.items())]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="default: $ATOMATIC_MODEL, else the built-in parser")
    parser.add_argument("--mode", choices=MODES, help="plan suits a model that cannot call tools")
    parser.add_argument("--part", choices=PARTS, help="default: both")
    parser.add_argument("--match", default="", metavar="PATTERN", help="only the requests that match")


def chosen_cases(args: argparse.Namespace) -> list[dict[str, Any]]:
    return load_cases((args.part,) if args.part else PARTS, args.match)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--skills", type=Path, help="a folder of skills, in place of the active ones")
    parser.add_argument("--json", action="store_true", help="print every verdict too")
    args = parser.parse_args()

    verdicts = []
    for verdict in evaluate(chosen_cases(args), args.model, args.mode, args.skills):
        verdicts.append(verdict)
        label = "WRONG" if verdict.wrong_submission else "miss" if verdict.problem else "ok"
        print(f"{label:5} {verdict.request}  {verdict.problem}", file=sys.stderr, flush=True)
    groups = {
        "all": verdicts,
        **{part: [verdict for verdict in verdicts if verdict.part == part] for part in PARTS},
        "beyond the parser": [verdict for verdict in verdicts if not verdict.parser_can_read],
    }
    rows = {name: summarise(group) for name, group in groups.items()}
    name = load_settings(args.model, args.mode).model or "built-in parser"
    everything = {"model": name, "summary": rows, "verdicts": [asdict(verdict) for verdict in verdicts]}
    print(json.dumps(everything, indent=1) if args.json else as_table(name, rows))


if __name__ == "__main__":
    try:
        main()
    except AtomaticError as error:
        sys.exit(str(error))
