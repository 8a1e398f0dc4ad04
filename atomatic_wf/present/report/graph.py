"""The steps behind some results as an SVG, from their files on the left. Calculations are only counted."""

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


@dataclass(frozen=True)
class _Node:
    lines: list[str]
    parents: list[str]
    fill: str = "#eef4fa"


def provenance_graph(results: list[StoredResult]) -> Html:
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
        x, y = places[name]
        for start_x, start_y in (places[parent] for parent in node.parents if parent in places):
            left, high, low = start_x + _WIDTH, start_y + _HEIGHT / 2, y + _HEIGHT / 2
            curve = f"M{left},{high} C{left + 20},{high} {x - 24},{low} {x},{low} m-6,-4 l6,4 l-6,4"
            shapes.append(tag("path", d=curve, fill="none", stroke="#7b8794"))
        shapes.append(_box(node, x, y))
    width = max((x for x, _ in places.values()), default=0) + _WIDTH + 2
    height = max((y for _, y in places.values()), default=0) + _HEIGHT + 2
    picture = tag("svg", shapes, width=width, height=height, role="img", aria_label="Provenance graph")
    hint = tag("p", tag("small", "atomatic lineage JOB lists every step and calculation behind a result."))
    return tag("div", picture, hint, class_="graph")


def _nodes(jobs: dict[str, dict[str, Any]], targets: list[str]) -> dict[str, _Node]:
    members = defaultdict(list)
    for job in jobs.values():
        members[job["created_by"]].append(job)
    nodes: dict[str, _Node] = {}
    pending = targets[::-1]
    while pending and len(nodes) < _MOST_NODES:
        if (name := pending.pop()) in nodes or name not in jobs:
            continue
        job, own = jobs[name], members[name]
        parents = [parent for parent in job["parents"] if jobs[parent]["created_by"] != name]
        parents += [job["created_by"]] if job["created_by"] and not parents else []
        pending += parents
        if source := job["source"]:
            checksum = f"sha256 {source['sha256'][:16]}"
            nodes[checksum] = _Node([source["file"], checksum], [], "#f6f3e8")
            parents = [*parents, checksum]
        n_reused = sum(bool(member["reused_from"]) for member in own)
        work = f"{len(own)} calculation{'s' * (len(own) > 1)}" + (f", {n_reused} reused" if n_reused else "")
        title = " · ".join(filter(None, [job["name"], job["formula"]]))
        is_finished = job["state"] == "finished"
        lines = [title, " · ".join(filter(None, [name, job["calculator"]]))]
        lines += [job["state"]] if not is_finished else [work] if own else []
        nodes[name] = _Node(lines, parents) if is_finished else _Node(lines, parents, "#fdf0ef")
    return nodes


def _places(nodes: dict[str, _Node]) -> dict[str, tuple[float, float]]:
    """A node stands right of its parents, and level with the first of them where there is room."""
    cells: dict[str, tuple[int, int]] = {}
    n_rows = 0

    def place(name: str) -> tuple[int, int]:
        nonlocal n_rows
        if name not in cells:
            parents = [place(parent) for parent in nodes[name].parents if parent in nodes]
            column = max((column + 1 for column, _ in parents), default=0)
            is_free = parents and (column, parents[0][1]) not in cells.values()
            cells[name] = (column, parents[0][1] if is_free else n_rows)
            n_rows += not is_free
        return cells[name]

    return {
        name: (1 + column * (_WIDTH + _GAP_X), 1 + row * (_HEIGHT + _GAP_Y))
        for name, (column, row) in ((name, place(name)) for name in nodes)
    }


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
