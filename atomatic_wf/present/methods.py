"""A methods paragraph, put together from what the tasks and calculators say of their results."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from atomatic_wf.calculators import calculator_that_made
from atomatic_wf.calculators.custom import Custom, Missing
from atomatic_wf.errors import AtomaticError
from atomatic_wf.prose import CITATION_MARK, Citation, listed, values_of
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.structures.core.magnetic_orders import order_in_words
from atomatic_wf.workflow.registry import task_names, task_that_made
from atomatic_wf.workflow.stored import DESCRIBED

_ASE = Citation(
    "A. Hjorth Larsen et al., J. Phys.: Condens. Matter 29, 273002 (2017)", "10.1088/1361-648X/aa680e"
)
_JOBFLOW = Citation("A. S. Rosen et al., J. Open Source Softw. 9, 5995 (2024)", "10.21105/joss.05995")
_SPGLIB = Citation(
    "A. Togo, K. Shinohara and I. Tanaka, Sci. Technol. Adv. Mater.: Methods 4, 2384822 (2024)",
    "10.1080/27660400.2024.2384822",
)
_MOST_STORED_TEXTS = 8


class Methods(NamedTuple):
    text: str  # cites as [1], [2] …
    references: list[Citation]


def methods_of(results: Iterable[StoredResult]) -> Methods:
    """Of the finished ones, and of the steps before them."""
    finished = _with_ancestors([result for result in results if result.state == "finished"])
    if not finished:
        return Methods("", [])
    by_task, by_calculator = defaultdict(list), defaultdict(list)
    for result in (result for result in finished if result.planned):
        by_task[result.task].append(result)
        if method := result.output.get("method"):
            by_calculator[method["calculator"]].append(result)
    order = {name: position for position, name in enumerate(task_names())}
    sentences = [_software(finished), *(_of_calculator(name, group) for name, group in by_calculator.items())]
    sentences.append(_magnetic_orders(finished))
    sentences += [
        _of_task(name, by_task[name]) for name in sorted(by_task, key=lambda n: order.get(n, len(order)))
    ]
    outputs = [result.output for group in by_task.values() for result in group]
    if limits := values_of(outputs, "defect_force_limit_eV_A"):
        sentences.append(f"In supercells and slabs the limit on forces was {limits} eV/Å.")
    cited: dict[Citation, int] = {}
    text = CITATION_MARK.sub(
        lambda mark: f"[{cited.setdefault(Citation(*mark.groups()), len(cited) + 1)}]",
        " ".join(filter(None, sentences)),
    )
    return Methods(text, list(cited))


def _with_ancestors(results: list[StoredResult]) -> list[StoredResult]:
    found, pending = {result.id: result for result in results}, list(results)
    while pending:
        result = pending.pop()
        for parent in result.parent_ids:
            if parent not in found:
                with suppress(AtomaticError):  # its flow was deleted, which `verify` reports
                    found[parent] = result.flow.any_result(parent)
                    pending.append(found[parent])
    return [result for result in found.values() if result.state == "finished"]


def _software(results: list[StoredResult]) -> str:
    versions = [result.record.versions for result in results if result.record]
    text = (
        f"The work was run with atomatic {values_of(versions, 'atomatic_wf')} on jobflow "
        f"{values_of(versions, 'jobflow')} {_JOBFLOW}"
    )
    if not any(result.flow.document for result in results):
        return f"{text}."
    text += f", with ASE {values_of(versions, 'ase')} {_ASE} for structures"
    text += (
        f" and spglib {spglib} {_SPGLIB} for symmetry." if (spglib := values_of(versions, "spglib")) else "."
    )
    plugins = listed(
        name for result in results for name in result.value.get(DESCRIBED, {}).get("packages", [])
    )
    return f"{text} Plug-ins: {plugins}." if plugins else text


def _of_calculator(name: str, results: list[StoredResult]) -> str:
    methods = [result.output["method"] for result in results]
    calculator = Custom if "factory" in methods[0] else calculator_that_made(methods[0])
    return (
        _as_stored(results, "calculator_text") if calculator is Missing else calculator.methods_text(methods)
    )


def _magnetic_orders(results: list[StoredResult]) -> str:
    starts = []
    for result in results:
        order = result.parameters.get("magnetic_order") if result.task == "structure" else None
        if order not in (None, "none"):
            starts.append(f"{order_in_words(result.structure(), order)} in {result.formula}")
    return f"The starting moments were {listed(starts)}." if starts else ""


def _of_task(name: str, results: list[StoredResult]) -> str:
    task = task_that_made(name, results[0].value)
    return (
        task.methods_text([result.output for result in results]) if task else _as_stored(results, "task_text")
    )


def _as_stored(results: list[StoredResult], key: str) -> str:
    """What a plug-in that is gone said of each result."""
    texts = dict.fromkeys(str(result.value.get(DESCRIBED, {}).get(key, "")) for result in results)
    return " ".join(list(texts)[:_MOST_STORED_TEXTS])
