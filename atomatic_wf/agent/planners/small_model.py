"""Plan mode: a model that cannot call tools writes a compact plan under a JSON schema.

Code narrows the schema to what the request could mean, and rejects a plan that leaves something out.
It never fills in a field.
"""

import json
import re
from itertools import chain
from pathlib import Path
from typing import Any

from langchain_core.exceptions import ModelInvalidRequestError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from typing_extensions import override

from atomatic_wf.agent.chat.replies import is_cut_off, visible_text
from atomatic_wf.agent.planners.compact_plan import CompactPlan
from atomatic_wf.agent.planners.english.phrases import topics
from atomatic_wf.agent.planners.english.reading import read_request
from atomatic_wf.agent.planners.english.request import Reading
from atomatic_wf.agent.planners.planning_model import Planner, property_list
from atomatic_wf.agent.skill_files import guidance
from atomatic_wf.errors import InputError
from atomatic_wf.prose import unique

ATTEMPTS = 3
_WANTS_PROSE = (
    r"\b(why|who|explain|define|definition|meaning|history|essay|poem|joke|story)\b|\bwhat(?: is|'s) an? "
)
# A small model declines only if it can say what else a request is about.
PHYSICS = "crystal physics"
FIELDS = [PHYSICS, "everyday life", "business", "history", "chemistry"]


def _example(text: str, about: list[str], *of: str, field: str = PHYSICS, **more: Any) -> tuple[str, Any]:
    return text, {"field": field, "topics": about or ["something else"], "of": list(of), **more}


EXAMPLES = [
    _example("Find the lattice parameter of iridium", ["relaxed lattice"], "Ir"),
    _example("What volume of zinc is sold each year?", [], "Zn", field="business"),
    _example("Get the E(V) curve for KCl and lithium", ["equation of state"], "KCl", "Li"),
    _example("How do I remove rust from an iron pan?", [], "Fe", field="everyday life"),
    _example("At what frequencies does germanium oscillate?", ["vibrations"], "Ge"),
    _example(
        "I want Young's modulus of tungsten and the cost of an empty site", ["stiffness", "vacancy"], "W"
    ),
    _example("What forms when rhodium is mixed with acid?", [], "Rh", field="chemistry"),
    _example("What energy is needed to expose a face of calcium?", ["surface energy"], "Ca"),
    _example(
        "For my thesis, C44 of niobium by DFT at 3 GPa", ["stiffness"], "Nb", calculator=["espresso"], GPa=[3]
    ),
    _example("Will my titanium glasses bend if I sit on them?", [], "Ti", field="everyday life"),
    _example("Is ZnS lower in energy than its elements?", ["formation energy"], "ZnS"),
    _example("How does sodium respond to being compressed?", ["equation of state"], "Na"),
]


class SmallModelPlanner(Planner):
    """Has a model choose among what the request names, and asks again if it leaves something out."""

    def __init__(self, model: BaseChatModel, skills: Path) -> None:
        super().__init__()
        self._model = model
        self._skills = skills
        self._is_limited = True

    @override
    def plan(self, request: Reading, earlier: tuple[str, CompactPlan] | None) -> CompactPlan:
        _refuse_what_no_plan_can_hold(request)
        possible, fields = _possible_topics(request, earlier), _named_fields(request)
        if not possible:
            raise InputError(
                f"The request names no property that can be computed. Ask for the {property_list()}."
            )
        messages = self._prompt()
        if earlier:
            done: dict[str, Any] = {"field": PHYSICS, "topics": [topics()[task] for task in earlier[1].tasks]}
            done["of"] = [*earlier[1].materials, *earlier[1].files, *earlier[1].ids]
            messages += [HumanMessage(earlier[0]), AIMessage(_compact(done))]
        messages.append(HumanMessage(request.text))
        least: dict[str, int] = {}
        for _ in range(ATTEMPTS):
            schema = _schema({"topics": possible, **fields}, least)
            reply = self._ask(messages, schema)
            written = _parse(visible_text(reply), schema)
            if written is None:
                problem = "That does not fit the schema."
            elif written["field"] != [PHYSICS]:
                raise InputError(f"That is not something I can compute. Ask for the {property_list()}.")
            elif missing := _left_out(written, request, fields):
                problem = f"You left out: {', '.join(map(str, chain(*missing.values())))}."
                least |= {key: len(fields.get(key) or _needs(request)) for key in missing}
            else:
                return _as_plan(written, request)
            messages += [
                AIMessage(visible_text(reply) or "(no plan)"),
                HumanMessage(f"{problem} Write the whole plan again."),
            ]
        raise InputError(f"The model wrote no acceptable plan in {ATTEMPTS} tries. {problem}")

    def _prompt(self) -> list[BaseMessage]:
        """Return the opening messages. They never change, so that a server's prompt cache holds them."""
        computed = ", ".join(f"{topic} ({task})" for task, topic in topics().items())
        messages: list[BaseMessage] = [
            SystemMessage(
                "You name the field, the topics and the materials of a request. Reply with JSON.\n\n"
                f"{guidance(self._skills)}\n\n"
                f"Topics that can be computed: {computed}.\nFields: {', '.join(FIELDS)}."
            )
        ]
        for text, plan in EXAMPLES:
            messages += [HumanMessage(text), AIMessage(_compact(plan))]
        return messages

    def _ask(self, messages: list[BaseMessage], schema: dict[str, Any]) -> AIMessage:
        if getattr(self._model, "use_responses_api", True):  # only chat completions take the schema as below
            told = HumanMessage(f"{messages[-1].text}\n\nJSON schema of your reply: {_compact(schema)}")
            self.model_replies.append(self._model.invoke([*messages[:-1], told]))
            return self.model_replies[-1]
        # In the raw body, as the client's own parsing of a response_format raises on a reply that is cut off.
        body = {"response_format": {"type": "json_schema", "json_schema": {"name": "plan", "schema": schema}}}
        limits = {"temperature": 0, "max_completion_tokens": 60 + len(_compact(schema)) // 2}
        configured = getattr(self._model, "extra_body", None) or {}
        try:
            reply = self._model.invoke(
                messages, extra_body=body | (limits if self._is_limited else {}) | configured
            )
        except ModelInvalidRequestError as error:
            if not (self._is_limited and any(name in str(error) for name in limits)):
                raise
            self._is_limited = False
            return self._ask(messages, schema)
        self._is_limited &= not is_cut_off(reply)  # a model that reasons needs room for that
        self.model_replies.append(reply)
        return reply


def _refuse_what_no_plan_can_hold(request: Reading) -> None:
    if request.says(_WANTS_PROSE):
        raise InputError("In plan mode I compute properties, and cannot explain or discuss them.")
    asked, in_passing = set(), set()
    for text in re.split(r"(?<=[.?!])\s", request.text):
        sentence = read_request(text, Path(), lambda word: False)
        formulas = {material.formula for material in sentence.materials}
        if sentence.properties or sentence.hinted_tasks:
            asked |= formulas
        elif sentence.unread:
            in_passing |= formulas
    in_passing -= asked
    if asked and in_passing:
        raise InputError(
            f"It is unclear whether {min(in_passing)} is to be computed too. Ask in one sentence."
        )
    for phrase in request.unread:
        if re.search(
            r"(?i)(?<![a-z_])\d|\b(not|no|never|without|except|don'?t|skip|cancel|stop|kelvin)\b", phrase
        ):
            raise InputError(f"Plan mode cannot express '{phrase[:80]}'. A document can.")


def _possible_topics(request: Reading, earlier: tuple[str, CompactPlan] | None) -> list[str]:
    tasks = [*chain.from_iterable(request.properties), *request.hinted_tasks]
    return [topics()[task] for task in unique(tasks or (earlier[1].tasks if earlier else []))]


def _named_fields(request: Reading) -> dict[str, list[Any]]:
    fields: dict[str, list[Any]] = {
        "of": [*map(str, request.materials), *request.files, *request.ids],
        "calculator": request.calculators,
        "GPa": [int(value) if value.is_integer() else value for value in request.pressures],
        "K": [int(value) if value.is_integer() else value for value in request.temperatures],
        "faces": request.faces,
        "protocol": [request.protocol] if request.protocol else [],
    }
    return {key: values for key, values in fields.items() if values}


def _schema(choices: dict[str, list[Any]], least: dict[str, int]) -> dict[str, Any]:
    properties = {
        key: {
            "type": "array",
            "items": {"enum": values},
            "minItems": least.get(key, 1),
            "maxItems": len(values),
        }
        for key, values in choices.items()
    }
    return {
        "type": "object",
        "properties": {"field": {"enum": FIELDS}, **properties},
        "required": ["field", *choices],
        "additionalProperties": False,
    }


def _parse(text: str, schema: dict[str, Any]) -> dict[str, list[Any]] | None:
    """Return the reply's fields, or None if it breaks the schema, which not every server enforces."""
    try:
        written = json.loads(text[text.find("{") : text.rfind("}") + 1])
    except ValueError:
        return None
    if written.keys() != schema["properties"].keys():
        return None
    written["field"] = [written["field"]]
    for key, values in written.items():
        allowed = FIELDS if key == "field" else schema["properties"][key]["items"]["enum"]
        if not isinstance(values, list) or not values or any(value not in allowed for value in values):
            return None
    return {key: unique(values) for key, values in written.items()}


def _needs(request: Reading) -> list[tuple[str, ...]]:
    """Return the properties that need a task of their own. Any task relaxes, and any imports."""
    needs = [tasks for tasks in request.properties if tasks not in (("relax",), ("structure",))]
    needs += [tasks for tasks in request.paraphrases if not {"relax", "structure"} & set(tasks)]
    certain = {tasks[0] for tasks in needs if len(tasks) == 1}
    return [tasks for tasks in unique(needs) if len(tasks) == 1 or certain.isdisjoint(tasks)]


def _left_out(
    written: dict[str, list[Any]], request: Reading, fields: dict[str, list[Any]]
) -> dict[str, list[Any]]:
    missing = {}
    for key, values in fields.items():
        missing[key] = [value for value in values if value not in written[key]]
    chosen, missing["topics"] = set(written["topics"]), []
    for tasks in _needs(request):
        suitable = [topics()[task] for task in tasks]
        if chosen.isdisjoint(suitable):
            missing["topics"].append(suitable[0])
    if ("relax",) in request.properties and chosen == {topics()["structure"]}:
        missing["topics"].append(topics()["relax"])
    return {key: values for key, values in missing.items() if values}


def _as_plan(written: dict[str, list[Any]], request: Reading) -> CompactPlan:
    tasks = {topic: task for task, topic in topics().items()}
    subjects = written["of"]
    return CompactPlan(
        tasks=[tasks[topic] for topic in written["topics"]],
        materials=[name for name in subjects if name not in (*request.files, *request.ids)],
        files=[name for name in subjects if name in request.files],
        ids=[name for name in subjects if name in request.ids],
        calculators=written.get("calculator", []),
        pressures=[float(value) for value in written.get("GPa", [])],
        temperatures=[float(value) for value in written.get("K", [])],
        faces=written.get("faces", []),
        protocol=next(iter(written.get("protocol", [])), None),
    )


def _compact(value: dict[str, Any]) -> str:
    return json.dumps(value, separators=(",", ":"))
