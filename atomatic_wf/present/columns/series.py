"""Sorts the points of a figure into labelled series, by what else differs between their branches."""

from collections import defaultdict
from dataclasses import dataclass

from atomatic_wf.present.columns.branches import Family
from atomatic_wf.present.columns.cells import is_number
from atomatic_wf.present.columns.points import AxisQuantity, Point, Points
from atomatic_wf.present.labels import Traits, all_traits, differences
from atomatic_wf.prose import unique
from atomatic_wf.results.rows import GIVEN
from atomatic_wf.results.stored import StoredResult

_START = "starting material"
_FIRST = ("calculator", "formula", _START)
_Described = tuple[Point, Traits]


@dataclass
class Series:
    """The points of one y that differ only along x."""

    y: AxisQuantity
    label: str  # empty where the figure has no other series of this y
    points: list[Point]
    names: list[str]  # one for each point, where x does not tell which branch it is; else empty
    is_path: bool  # whether a line through the points, in their order, means something


def sort_into_series(points: Points, family: Family) -> tuple[list[Series], str]:
    """Return the series of every y, and a title with the material and method that they all share."""
    traits = _traits_by_job(points, family)
    found, shared = [], []
    for y, own in points.by_y.items():
        described = [(point, traits[point.x_result.id] | traits[point.y_result.id]) for point in own]
        groups = _by_result(described) if points.are_curves else _by_traits(described, points)
        for group, label in zip(groups, _labels(groups), strict=True):
            found.append(_series(y, label, group, points))
        shared.append(_shared([own_traits for _, own_traits in described]))
    common = _shared(shared)
    material = ", ".join(common[key] for key in ("formula", "prototype", "pressure_GPa") if key in common)
    calculator = common.get("calculator")
    if calculator is None:
        return found, material
    return found, f"{material} ({calculator})" if material else f"Calculated with {calculator}"


def _traits_by_job(points: Points, family: Family) -> dict[str, Traits]:
    """Describe each result by all that was chosen for it, in its own step and in those before it."""
    plotted: dict[str, StoredResult] = {}
    for own in points.by_y.values():
        for point in own:
            plotted |= {point.x_result.id: point.x_result, point.y_result.id: point.y_result}
    lines = {job_id: family.line(result) for job_id, result in plotted.items()}
    steps = list({step.id: step for line in lines.values() for step in line}.values())
    of_step = dict(zip((step.id for step in steps), all_traits(steps), strict=True))

    traits = {}
    for job_id, result in plotted.items():
        own_traits: Traits = {}
        for step in lines[job_id][:-1]:
            own_traits |= {key: text for key, text in of_step[step.id].items() if key not in result.variant}
        own_traits |= of_step[job_id]
        own_traits.pop("formula", None)  # a ranged one is that of the start
        start = lines[job_id][0].formula or ""
        traits[job_id] = {"formula": result.formula or start, _START: start} | own_traits
    return traits


def _by_result(described: list[_Described]) -> list[list[_Described]]:
    groups = defaultdict(list)
    for point, traits in described:
        groups[point.y_result.id].append((point, traits | {"step": point.y_result.step}))
    return list(groups.values())


def _by_traits(described: list[_Described], points: Points) -> list[list[_Described]]:
    """Split by each trait in turn, unless that leaves one x in every series: then the series run along it.

    A calculated x is rarely twice the same, so there it is enough that most series would have only one.
    Calculators always part series, and so do starting materials along a ranged number. Seeds never do.
    """
    x_key = points.x.name.removeprefix("calculator.").removeprefix(GIVEN)
    is_along_number = points.x_is_set and all(is_number(point.x) for point, _ in described)
    always = ("calculator", _START) if is_along_number else ("calculator",)
    groups = [described]
    for key in _keys_in_order([traits for _, traits in described]):
        if key.removeprefix(GIVEN) == x_key or key.rpartition(".")[2] == "seed":
            continue
        split = _split(groups, key)
        spread = sum(map(_has_several_x, split))
        if key in always or spread >= (1 if points.x_is_set else len(split) / 2):
            groups = split
    return groups


def _has_several_x(group: list[_Described]) -> bool:
    return len({point.x for point, _ in group}) > 1


def _keys_in_order(traits: list[Traits]) -> list[str]:
    """Put the method and the material first, and last the trait with the most values."""
    others = [key for key in unique(key for own in traits for key in own) if key not in _FIRST]
    return [*_FIRST, *sorted(others, key=lambda key: len({own.get(key) for own in traits}))]


def _split(groups: list[list[_Described]], key: str) -> list[list[_Described]]:
    split = defaultdict(list)
    for number, group in enumerate(groups):
        for point, traits in group:
            split[number, traits.get(key)].append((point, traits))
    return list(split.values())


def _labels(groups: list[list[_Described]]) -> list[str]:
    if len(groups) == 1:
        return [""]
    shared = [_shared([traits for _, traits in group]) for group in groups]
    varying = set()
    for group, own in zip(groups, shared, strict=True):
        varying |= {key for _, traits in group for key in traits if key not in own}
    if "formula" in varying:
        shared = [own | {_START: f"from {own[_START]}"} if _START in own else own for own in shared]
    else:
        varying.add(_START)
    labels = differences(shared, ignored=varying, blank="default")
    return [
        f"{label} ({group[0][0].y_result.id})" if labels.count(label) > 1 else label
        for label, group in zip(labels, groups, strict=True)
    ]


def _series(y: AxisQuantity, label: str, group: list[_Described], points: Points) -> Series:
    if points.are_curves:
        return Series(y, label, [point for point, _ in group], [], is_path=True)
    if not all(is_number(point.x) for point, _ in group):
        return Series(y, label, [point for point, _ in group], [], is_path=False)
    group = sorted(group, key=lambda entry: entry[0].x)
    own = [point for point, _ in group]
    is_one_to_one = len({point.x for point in own}) == len(own)
    if points.x_is_set or len(own) == 1:
        return Series(y, label, own, [], is_path=is_one_to_one)
    formulas = [traits["formula"] for _, traits in group]
    if len(set(formulas)) == len(formulas):
        return Series(y, label, own, formulas, is_path=False)
    return Series(y, label, own, differences([traits for _, traits in group], [_START]), is_path=False)


def _shared(traits: list[Traits]) -> Traits:
    return {key: text for key, text in traits[0].items() if all(own.get(key) == text for own in traits)}
