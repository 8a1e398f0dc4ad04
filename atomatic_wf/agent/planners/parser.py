"""The built-in parser: plans a request only if it can account for every word."""

from typing_extensions import override

from atomatic_wf.agent.planners.compact_plan import CompactPlan
from atomatic_wf.agent.planners.english.request import Reading, fewest_tasks
from atomatic_wf.agent.planners.planning_model import Planner, property_list
from atomatic_wf.errors import InputError


class Parser(Planner):
    """Plans from the reading alone, with no model."""

    @override
    def plan(self, request: Reading, earlier: tuple[str, CompactPlan] | None) -> CompactPlan:
        if request.unread:
            quoted = ", ".join(f"'{phrase[:80]}'" for phrase in request.unread[:5])
            raise InputError(f"I could not read {quoted}. A model (--model) may.")
        if not request.properties:
            raise InputError(f"The request names no property. Ask for the {property_list()}.")
        return CompactPlan(
            tasks=fewest_tasks(request.properties),
            materials=[str(material) for material in request.materials],
            files=request.files,
            ids=request.ids,
            calculators=request.calculators,
            pressures=request.pressures,
            faces=request.faces,
            protocol=request.protocol,
            temperatures=request.temperatures,
        )
