from typing import TYPE_CHECKING

from atomatic_wf.api.quantities import format_quantities

if TYPE_CHECKING:
    from atomatic_wf.api.results import Result


def format_summary(result: "Result") -> str:
    return format_quantities(result.summary)
