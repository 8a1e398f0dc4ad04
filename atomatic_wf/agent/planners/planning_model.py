"""Lets a planner drive the agent's graph and tools as a chat model would. Code writes the answer."""

import uuid
from abc import ABC, abstractmethod
from dataclasses import asdict, replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import add_usage
from langchain_core.outputs import ChatGeneration, ChatResult
from typing_extensions import override

from atomatic_wf.agent.history import Turn, split_turns
from atomatic_wf.agent.planners.compact_plan import CompactPlan, final_structures
from atomatic_wf.agent.planners.english.phrases import takes_temperature, topics
from atomatic_wf.agent.planners.english.reading import read_request
from atomatic_wf.agent.planners.english.request import Reading, in_context
from atomatic_wf.agent.planners.english.task_words import words_for
from atomatic_wf.agent.planners.english.vocabulary import AGAINST_PRESSURE
from atomatic_wf.agent.planners.nearest_command import nearest_commands
from atomatic_wf.agent.planners.results_in_words import ResultsInWords, check_units
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.config import read_config
from atomatic_wf.errors import InputError
from atomatic_wf.quantities import label_of
from atomatic_wf.structures.build.by_name import kind_of
from atomatic_wf.workflow.outputs import declared_outputs
from atomatic_wf.workflow.registry import all_tasks, is_built_in, task_class

_PLOT = r"\b(plot\w*|graph|draw|picture|figure|chart|visuali[sz]e|sketch)\b"
_SUBMIT = r"^\W*(please |(can|could|would) you (please )?)?(submit|queue|launch|kick off)\b|in the background"
_AND_THEN = r"\b(and|then) (wait|tell|plot|show|give|save)\b"
_RECALL = r"\bwhat (was|were)\b|\bdid (we|you|i|it) (get|find|give)\b|\bremind\b"
_LOOK_UP = r"\b(status|state|results?|done|finished|show|wait|what)\b"
_PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")

Call = tuple[str, dict[str, Any]]


def property_list() -> str:
    """Return in words all that can be asked for."""
    return " or ".join(", ".join(topics().values()).rsplit(", ", 1))


class Planner(ABC):
    """Turns a reading into a plan. One instance plans one request."""

    def __init__(self) -> None:
        self.model_replies: list[AIMessage] = []

    @abstractmethod
    def plan(self, request: Reading, earlier: tuple[str, CompactPlan] | None) -> CompactPlan:
        """Return the plan, or raise InputError to decline. `earlier` is the last request that gave one."""


class PlanningModel(BaseChatModel):
    """Looks like a chat model to the graph, but its tool calls come from a planner."""

    toolbox: Any
    make_planner: Any
    tags: list[str] | None = ["nostream"]  # noqa: RUF012

    @property
    @override
    def _llm_type(self) -> str:
        return "atomatic-planner"

    @override
    def bind_tools(self, tools: Any, **options: Any) -> "PlanningModel":
        return self

    @override
    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        planner: Planner = self.make_planner()
        step = _Step(self.toolbox, split_turns(messages), planner)
        try:
            calls, refusal = step.next_calls(), ""
        except InputError as error:
            calls, refusal = [], str(error)
        if refusal and not step.turn.messages:
            refusal = f"Nothing was submitted. {refusal}\n{nearest_commands(step.request)}"
        words = None if calls else ResultsInWords(step.turn, step.request, self.toolbox.project)
        reply = AIMessage(
            f"{words.text}\n{refusal}" if words else "",
            tool_calls=[
                {"name": name, "args": args, "id": f"call_{uuid.uuid4().hex}"} for name, args in calls
            ],
            response_metadata={
                "model_calls": len(planner.model_replies),
                "plan": step.plan and asdict(step.plan),
                "sources": words.sources if words else [],
            },
        )
        for model_reply in planner.model_replies:
            reply.usage_metadata = add_usage(reply.usage_metadata, model_reply.usage_metadata)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class _Step:
    """Decides the next tool calls of a turn."""

    def __init__(self, toolbox: Toolbox, turns: list[Turn], planner: Planner) -> None:
        self.toolbox, self.planner = toolbox, planner
        *self.earlier_turns, self.turn = turns
        requests = [read_request(turn.question.text, toolbox.folder, toolbox.is_stored) for turn in turns]
        self.said, self.request = requests[-1], in_context(requests)
        self.plan: CompactPlan | None = None

    def next_calls(self) -> list[Call]:
        if not self.turn.messages:
            return self._look_ups() or self._planned_calls()
        finished = [report["flow_id"] for report in self.turn.reports if report.get("state") == "finished"]
        return self._writes(finished) if finished and len(self.turn.replies) == 1 else []

    def _look_ups(self) -> list[Call]:
        """Return the calls for a request about work that exists, such as "plot it", which needs no plan."""
        said = self.said
        conditions = said.names_conditions or said.parameters or said.temperatures
        if said.unread or said.obstacles or said.properties or said.materials or said.files or conditions:
            return []
        if not said.ids and said.says(r"\b(list|my|all|which) (the |my )?(flows|jobs|workflows)\b"):
            return [("list_flows", {})]
        ids = said.ids or next((turn.flow_ids for turn in reversed(self.earlier_turns) if turn.flow_ids), [])
        if ids and said.outputs:
            return self._writes(ids)
        if said.says(_PLOT):
            return [("plot", {"id": id}) for id in ids]
        if said.ids or said.units or said.wants_measured or said.says(_LOOK_UP):
            return [("wait" if said.says(r"\bwait\b") else "results", {"id": id}) for id in ids]
        return []

    def _planned_calls(self) -> list[Call]:
        request = self.request
        _check_can_be_planned(request)
        history = self._earlier_plans()
        earlier = (history[0][0].question.text, history[0][1]) if history and request.follows_up else None
        self.plan = self._checked(self.planner.plan(request, earlier))
        has_picture = any(name.lower().endswith(_PICTURES) for name in request.outputs)
        plot = request.says(_PLOT) and not has_picture and not self._columns()
        for turn, plan in history:
            if self._is_answered_by(self.plan, plan):
                self.plan = replace(plan, tasks=self.plan.tasks)
                return [("wait", {"id": turn.flow_ids[0], "plot": plot})]
        waits = not request.says(_SUBMIT) or request.says(_AND_THEN)
        arguments = {"document": self.plan.to_document(self.toolbox.project), "wait": waits, "plot": plot}
        return [("submit", arguments | self._executor())]

    def _earlier_plans(self) -> list[tuple[Turn, CompactPlan]]:
        """Return the turns that ran a plan, the latest first."""
        found = []
        for turn in reversed(self.earlier_turns):
            fields = turn.replies[0].response_metadata.get("plan") if turn.flow_ids else None
            if fields:
                found.append((turn, CompactPlan(**fields)))
        return found

    def _checked(self, plan: CompactPlan) -> CompactPlan:
        plan = self._completed(plan)
        check_units(self.request, plan.tasks)
        if plan.as_given:
            _check_can_stay(plan)
        if "pbesol" in plan.calculators and "bands" in plan.tasks:
            raise InputError("Bands are by a hybrid or by PBE, never by PBEsol. Name one of those, or none.")
        cold = [task for task in plan.tasks if not takes_temperature(task)]
        if cold and any(plan.temperatures):
            raise InputError(
                f"The task {cold[0]} is for 0 K, and gives nothing at {max(plan.temperatures):g} K."
            )
        return plan

    def _completed(self, plan: CompactPlan) -> CompactPlan:
        """Add what the request says beside the planner's fields, and what its tasks make of it."""
        request, materials, tasks = self.request, plan.materials, plan.tasks
        if not (plan.files or plan.ids):
            tasks = [_task_for_shapes(name, materials, request) for name in tasks]
            ranking = [name for name in tasks if name != "check"]
            usual_candidates = words_for(ranking[0]).usual_candidates if len(ranking) == 1 else None
            if usual_candidates and not request.parameters_of("structure"):
                materials = usual_candidates(materials)
        asked = {"structure": request.parameters_of("structure")}
        for name in tasks:
            implied = words_for(name).asked_parameters
            asked[name] = implied(request.quantities, plan.pressures) if implied else {}
            asked[name] |= request.parameters_of(name)
        return replace(
            plan,
            tasks=tasks,
            materials=materials,
            systems=[sorted(system) for system in request.systems],
            dispersion=request.dispersion,
            without_U=request.without_U,
            potential=request.potential,
            as_given=request.as_given,
            lattice_constants=request.lattice_constants,
            parameters={name: given for name, given in asked.items() if given},
        )

    def _is_answered_by(self, plan: CompactPlan, done: CompactPlan) -> bool:
        """Tell whether an earlier plan's flow holds the answer, as for "What was C44?"."""
        has = {*done.tasks, *([] if done.tasks == ["structure"] else ["relax"])}
        needs = self.said.properties or [(task,) for task in plan.tasks]
        if not self.said.says(_RECALL) or not all(has & set(tasks) for tasks in needs):
            return False
        said = self.said
        if not (said.has_subject or said.calculators or said.pressures or said.faces or said.temperatures):
            return True
        is_same = replace(plan, tasks=[], materials=[]) == replace(done, tasks=[], materials=[])
        return is_same and set(plan.materials) <= set(done.materials)

    def _executor(self) -> dict[str, str]:
        if self.request.executor is None or self.toolbox.executor:
            return {}
        names = [self.request.executor] if self.request.executor else list(read_config().get("executors", {}))
        if len(names) != 1:
            raise InputError(
                "Name the cluster with --executor: a profile under [executors] in the configuration."
            )
        return {"executor": names[0]}

    def _writes(self, ids: list[str]) -> list[Call]:
        calls: list[Call] = []
        if self._columns() and self.said.says(_PLOT) and not self.said.outputs:
            calls += [("plot", {"id": id, **self._columns()}) for id in ids]
        for path in self.said.outputs:
            if path.lower().endswith(_PICTURES):
                calls += [("plot", {"id": id, "path": path, **self._columns()}) for id in ids]
            elif path.lower().endswith((".csv", ".json", ".html", ".cube")):
                summary = {"summary": True} if self.said.wants_measured else {}
                calls.append(("export", {"ids": ids, "path": path, **summary}))
            else:
                jobs = []
                for id in ids:
                    jobs += [job.id for job in final_structures(self.toolbox.project, id)]
                calls.append(("export", {"ids": jobs, "path": path}))
        return calls

    def _columns(self) -> dict[str, str]:
        """Return the plot's axes if the request asks for numbers against pressure, and else nothing."""
        request = self.request
        if len(request.pressures) > 1 and request.quantities and request.says(AGAINST_PRESSURE):
            columns = ("lattice_A[0]" if key == "lattice_A" else key for key in request.quantities)
            return {"x": "pressure_GPa", "y": ",".join(columns)}
        return {}


def _check_can_be_planned(request: Reading) -> None:
    if request.obstacles:
        raise InputError(" ".join(request.obstacles[:3]))
    if not (request.has_subject and request.asks_for_work):
        raise InputError(
            "The request names no element, compound, structure file or stored job. "
            'Try "Plot the equation of state of gold".'
        )
    gathers = len(request.properties) == 1 and words_for(request.properties[0][0]).system_steps
    if request.systems and not (gathers and len(request.systems) == 1):
        raise InputError(f"Give the formula of the compound of {' and '.join(sorted(request.systems[0]))}.")
    if request.prototypes:
        raise InputError(
            f"A file or a stored job cannot be rebuilt as {request.prototypes[0]}. Give a formula."
        )


def _check_can_stay(plan: CompactPlan) -> None:
    """Refuse to leave the cell as it is given, where the plan cannot mean that."""
    for name in plan.tasks:
        needs_relaxed = task_class(name).needs_relaxed and not words_for(name).suits_given_cell
        if plan.pressures or name == "relax" or needs_relaxed:
            raise InputError(f"{name} of a cell as it is given needs a workflow document with no relax step.")
    if plan.lattice_constants and (len(plan.materials) != 1 or plan.files or plan.ids):
        raise InputError("A lattice constant fits only one formula. Ask for one material at a time.")


def _dimensions(material: str) -> int:
    lattice, _, formula = material.rpartition(" ")
    return {"molecule": 0, "atom": 0, "monolayer": 2}.get(kind_of(formula, lattice or None), 3)


def _task_for_shapes(usual: str, materials: list[str], request: Reading) -> str:
    """Return the task that the words for `usual` mean for these materials, as `vibrations` for molecules."""
    shapes = set(map(_dimensions, materials))
    if not shapes or not is_built_in(usual) or shapes & set(task_class(usual).dimensions):
        return usual
    outputs = declared_outputs(task_class(usual).Output)
    asked = {label_of(key) for key in request.quantities if key in outputs}
    for name, task in all_tasks().items():
        if words_for(name).in_place_of != usual or not shapes <= set(task.dimensions):
            continue
        if asked <= set(map(label_of, declared_outputs(task.Output))):
            return name
    return usual
