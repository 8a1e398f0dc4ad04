"""Judge the agent on the requests of evaluation.yaml, with any endpoint or with the built-in parser.

EMT flows really run. Unless --run-all is given, any other is judged on its plan and is not started.
"""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml
from ase import Atoms
from ase.build import bulk
from judging import Case, final_steps, judge_answer, judge_documents
from recording import recorded_replies
from typing_extensions import override

from atomatic_wf.agent.chat.conversation import Conversation, Ending
from atomatic_wf.agent.planners.english.reading import read_request
from atomatic_wf.agent.settings import MODES, load_settings
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.api.flows import Flow
from atomatic_wf.api.project import Project
from atomatic_wf.errors import AtomaticError, InputError
from atomatic_wf.workflow.planning.plan import Plan

CASES = Path(__file__).with_name("evaluation.yaml")
PARTS = ("development", "held_out", "open")


@dataclass
class Verdict:
    """How the agent did on one request. An empty `problem` means that it was right."""

    part: str
    request: str
    parser_can_read: bool
    problem: str = ""
    wrong_submission: bool = False
    usage: dict[str, int] = field(default_factory=dict)
    answer: str = ""
    replies: list[dict[str, Any]] = field(default_factory=list)  # of all its turns, fit to replay


class RecordingProject(Project):
    """A project that keeps every plan that it is given, and starts only the cheap ones."""

    def __init__(self, path: Path, runs_all: bool) -> None:
        super().__init__(path)
        self.plans: list[Plan] = []
        self.runs_all = runs_all

    @override
    def submit(self, workflow: Any, **options: Any) -> Flow:
        plan = workflow if isinstance(workflow, Plan) else self.plan(workflow)
        self.plans.append(plan)
        if not self.starts(plan):
            raise InputError(
                "The document is accepted, but an evaluation starts only EMT flows. Do not retry."
            )
        return super().submit(plan, **options)

    def starts(self, plan: Plan) -> bool:
        """Tell whether the plan is to be run, and not only judged."""
        return self.runs_all or all(step.calculator in (None, "emt") for step in plan.steps)


def load_cases(parts: tuple[str, ...] = PARTS, match: str = "") -> list[Case]:
    """Return the cases of these parts whose requests match the pattern."""
    everything = yaml.safe_load(CASES.read_text(encoding="utf-8"))
    cases = []
    for part in parts:
        cases += [case | {"part": part} for case in everything[part] if re.search(match, str(case["say"]))]
    return cases


def evaluate(
    cases: list[Case], model: str | None, mode: str | None, skills: Path | None = None, run_all: bool = False
) -> Iterator[Verdict]:
    """Yield a verdict for each case. Each has a project of its own, so that none finds another's results."""
    os.environ["ATOMATIC_CALCULATOR"] = "emt"  # so that flows can run; the agent is judged, not the method
    for case in cases:
        with tempfile.TemporaryDirectory(prefix="atomatic-evaluation-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            write_structures(folder)
            project = RecordingProject(folder / "project", run_all)
            for task, material in case.get("earlier", []):
                project.run(task, *material.split(), calculator="emt")
            job = project.run("relax", "Pt")["relax"].id if "{job}" in str(case) else ""
            toolbox = Toolbox(project, load_settings(model, mode), folder, must_wait=True)
            filled = json.loads(json.dumps(case).replace("{job}", job))
            yield run_case(filled, Conversation(toolbox, skills=skills), project)


def write_structures(folder: Path) -> None:
    """Write the structure files that the requests name."""
    alloy: Atoms = bulk("Cu", a=3.75, cubic=True)
    alloy.symbols[0] = "Au"
    alloy.write(folder / "alloy.cif")
    bulk("Mg").write(folder / "sample.cif")
    bulk("Ni").write(folder / "POSCAR")
    (folder / "runs").mkdir()
    bulk("Pd").write(folder / "runs" / "pd.xyz")


def run_case(case: Case, conversation: Conversation, project: RecordingProject) -> Verdict:
    """Put a case's requests to the agent, and judge the documents and the answer of the last one."""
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
    difference = judge_documents(case, project.plans) if project.plans else ""
    if difference:
        verdict.problem, verdict.wrong_submission = difference, True
    elif outcome and all(map(project.starts, project.plans)):
        verdict.problem = judge_answer(case, outcome.answer) or _unanswered(case, outcome, project)
    if outcome:
        verdict.usage, verdict.answer = outcome.turn.usage, outcome.answer["text"]
        verdict.replies = recorded_replies(conversation.messages)
    return verdict


def _unanswered(case: Case, outcome: Ending, project: RecordingProject) -> str:
    if case["expect"] and not project.plans:
        return "submitted nothing"
    asked = set() if case.get("explores") else {(s.step, s.formula) for s in final_steps(project.plans)}
    cited = {source["job_id"] for source in outcome.answer["sources"]}
    for flow_id in outcome.turn.flow_ids:
        for result in project.flow(flow_id).results:
            if (result.step, result.formula) in asked and result.id not in cited:
                return f"the answer gives no number of {result.task} for {result.formula}"
    return ""


def summarise(verdicts: list[Verdict]) -> dict[str, Any]:
    """Return the counts and means that make one row of the table."""
    count, calls = max(len(verdicts), 1), [verdict.usage.get("model_calls", 0) for verdict in verdicts]
    return {
        "requests": len(verdicts),
        "right": sum(not verdict.problem for verdict in verdicts),
        "wrong submissions": sum(verdict.wrong_submission for verdict in verdicts),
        "calls/request": round(sum(calls) / count, 2),
        "median calls": statistics.median(calls or [0]),
        "tokens/request": round(sum(v.usage.get("total_tokens", 0) for v in verdicts) / count),
    }


def as_table(title: str, rows: dict[str, dict[str, Any]]) -> str:
    """Return the rows as a Markdown table, with `title` above their names."""
    columns = [title, *next(iter(rows.values()))]
    lines = [columns, ["---"] * len(columns), *([name, *row.values()] for name, row in rows.items())]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose the model and the requests."""
    parser.add_argument("--model", help="default: $ATOMATIC_MODEL, else the built-in parser")
    parser.add_argument("--mode", choices=MODES, help="plan suits a model that cannot call tools")
    parser.add_argument("--part", choices=PARTS, help="default: all")
    parser.add_argument("--match", default="", metavar="PATTERN", help="only the requests that match")


def chosen_cases(args: argparse.Namespace) -> list[Case]:
    """Return the cases that --part and --match choose."""
    return load_cases((args.part,) if args.part else PARTS, args.match)


def _label(verdict: Verdict) -> str:
    if verdict.wrong_submission:
        return "WRONG"
    return "miss" if verdict.problem else "ok"


def main() -> None:
    """Run the evaluation, and print its table or all its verdicts."""
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--skills", type=Path, help="a folder of skills, in place of the active ones")
    parser.add_argument("--json", action="store_true", help="print every verdict too")
    parser.add_argument("--run-all", action="store_true", help="start DFT and other costly flows too")
    args = parser.parse_args()

    verdicts = []
    for verdict in evaluate(chosen_cases(args), args.model, args.mode, args.skills, args.run_all):
        verdicts.append(verdict)
        print(f"{_label(verdict):5} {verdict.request}  {verdict.problem}", file=sys.stderr, flush=True)
    groups = {"all": verdicts}
    for part in PARTS:
        groups[part] = [verdict for verdict in verdicts if verdict.part == part]
    groups["beyond the parser"] = [verdict for verdict in verdicts if not verdict.parser_can_read]
    rows = {name: summarise(group) for name, group in groups.items()}
    name = load_settings(args.model, args.mode).model or "built-in parser"
    everything = {"model": name, "summary": rows, "verdicts": [asdict(verdict) for verdict in verdicts]}
    print(json.dumps(everything, indent=1, ensure_ascii=False) if args.json else as_table(name, rows))


if __name__ == "__main__":
    try:
        main()
    except AtomaticError as error:
        sys.exit(str(error))
