"""The steps behind some results as an SVG, from their files on the left. Calculations are only counted."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from atomatic_wf.errors import StoreError
from atomatic_wf.present.html import Html, tag
from atomatic_wf.results.provenance import described_lineage
from atomatic_wf.results.stored import StoredResult

_MOST_TRACED = 24
_MOST_NODES = 80
_WIDTH, _HEIGHT, _GAP_X, _GAP_Y = 186, 58, 36, 12
_LONGEST_LINE = 28
_FILL_OF_FINISHED, _FILL_OF_UNFINISHED, _FILL_OF_FILE = "#eef4fa", "#fdf0ef", "#f6f3e8"


@dataclass(frozen=True)
class _Node:
    lines: list[str]
    parents: list[str]
    fill: str


def provenance_graph(results: list[StoredResult]) -> Html:
    """Draw the steps behind the first of these results, with an arrow from each to those that use it."""
    jobs: dict[str, dict[str, Any]] = {}
    targets = results[:_MOST_TRACED]
    try:
        for result in targets:
            lineage = described_lineage(result.flow.store, result.id)
            jobs |= {job["job_id"]: job for job in lineage["jobs"]}
    except StoreError as error:
        return tag("p", f"The provenance cannot be traced: {error}")
    nodes = _nodes(jobs, [result.id for result in targets])
    places = _places(nodes)
    shapes = []
    for name, node in nodes.items():
        shapes += [_arrow(places[parent], places[name]) for parent in node.parents if parent in places]
        shapes.append(_box(node, *places[name]))
    width = max((x for x, _ in places.values()), default=0) + _WIDTH + 2
    height = max((y for _, y in places.values()), default=0) + _HEIGHT + 2
    picture = tag("svg", shapes, width=width, height=height, role="img", aria_label="Provenance graph")
    hint = tag("p", tag("small", "atomatic lineage JOB lists every step and calculation behind a result."))
    return tag("div", picture, hint, class_="graph")


def _nodes(jobs: dict[str, dict[str, Any]], targets: list[str]) -> dict[str, _Node]:
    """Walk back from the targets, and return a node for each step and each input file that is met."""
    members = defaultdict(list)
    for job in jobs.values():
        members[job["created_by"]].append(job)
    nodes: dict[str, _Node] = {}
    pending = targets[::-1]
    while pending and len(nodes) < _MOST_NODES:
        job_id = pending.pop()
        if job_id in nodes or job_id not in jobs:
            continue
        job = jobs[job_id]
        parents = [parent for parent in job["parents"] if jobs[parent]["created_by"] != job_id]
        if job["created_by"] and not parents:  # a single calculation hangs on its step
            parents.append(job["created_by"])
        pending += parents
        if job["source"]:
            checksum = f"sha256 {job['source']['sha256'][:16]}"
            nodes[checksum] = _Node([job["source"]["file"], checksum], [], _FILL_OF_FILE)
            parents.append(checksum)
        fill = _FILL_OF_FINISHED if job["state"] == "finished" else _FILL_OF_UNFINISHED
        nodes[job_id] = _Node(_lines(job, members[job_id]), parents, fill)
    return nodes


def _lines(job: dict[str, Any], calculations: list[dict[str, Any]]) -> list[str]:
    lines = [
        " · ".join(filter(None, [job["name"], job["formula"]])),
        " · ".join(filter(None, [job["job_id"], job["calculator"]])),
    ]
    if job["state"] != "finished":
        lines.append(job["state"])
    elif calculations:
        work = "1 calculation" if len(calculations) == 1 else f"{len(calculations)} calculations"
        n_reused = sum(1 for calculation in calculations if calculation["reused_from"])
        lines.append(f"{work}, {n_reused} reused" if n_reused else work)
    return lines


def _places(nodes: dict[str, _Node]) -> dict[str, tuple[float, float]]:
    """A node stands right of its parents, and level with the first of them where there is room."""
    cells: dict[str, tuple[int, int]] = {}
    new_rows = itertools.count()

    def cell_of(name: str) -> tuple[int, int]:
        if name not in cells:
            parents = [cell_of(parent) for parent in nodes[name].parents if parent in nodes]
            column = max((column + 1 for column, _ in parents), default=0)
            if parents and (column, parents[0][1]) not in cells.values():
                cells[name] = (column, parents[0][1])
            else:
                cells[name] = (column, next(new_rows))
        return cells[name]

    places: dict[str, tuple[float, float]] = {}
    for name in nodes:
        column, row = cell_of(name)
        places[name] = (1 + column * (_WIDTH + _GAP_X), 1 + row * (_HEIGHT + _GAP_Y))
    return places


def _arrow(parent: tuple[float, float], child: tuple[float, float]) -> Html:
    """Join the right edge of one box to the left edge of another, given their upper left corners."""
    x1, y1 = parent[0] + _WIDTH, parent[1] + _HEIGHT / 2
    x2, y2 = child[0], child[1] + _HEIGHT / 2
    curve = f"M{x1},{y1} C{x1 + 20},{y1} {x2 - 24},{y2} {x2},{y2}"
    return tag("path", d=f"{curve} m-6,-4 l6,4 l-6,4", fill="none", stroke="#7b8794")


def _box(node: _Node, x: float, y: float) -> Html:
    texts = [
        tag(
            "text",
            line if len(line) <= _LONGEST_LINE else f"{line[:12]}…{line[-12:]}",
            x=x + 9,
            y=y + 18 + 16 * index,
            font_size=11,
            font_weight=None if index else 600,
            fill="#5f6c7b" if index else "#1d2733",
        )
        for index, line in enumerate(node.lines)
    ]
    frame = tag("rect", x=x, y=y, width=_WIDTH, height=_HEIGHT, rx=6, fill=node.fill, stroke="#c3cedb")
    return tag("g", tag("title", "\n".join(node.lines)), frame, texts)
