"""A cell's sites and their neighbours, as numbers and distances but never as coordinates."""

from collections import defaultdict

import numpy as np

from atomatic_wf.agent.toolbox.reports import Report, Shell, SiteRow, clip, without_blanks
from atomatic_wf.errors import InputError
from atomatic_wf.quantities import with_unit
from atomatic_wf.results.operands import material_of, method_of
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.structures.core.neighbours import nearest_pairs
from atomatic_wf.workflow.expressions.operands import Traced

_MOST_SITES = 8
_SHELLS_OF_FIRST = 3  # the other sites get only their nearest shell
_MOST_IN_SHELL = 24
_REACH_A = 7.0
_SHELL_WIDTH = 1.08  # wider than a relaxation spreads a shell, and narrower than bcc's gap to its second


def sites_report(result: StoredResult, first: int) -> Report:
    """Return which sites each element has, and the neighbours of a few sites from `first` on."""
    structure = result.structure()
    symbols = structure.symbols
    if not 0 <= first < len(symbols):
        raise InputError(f"Job {result.id} has the sites 0 to {len(symbols) - 1}, and no site {first}.")
    pairs = nearest_pairs(structure, _REACH_A, per_atom=80)
    rows = []
    for site in range(first, min(first + _MOST_SITES, len(symbols))):
        is_own = pairs.first == site
        shells = _shells(pairs.second[is_own], pairs.distance[is_own], symbols)
        count = _SHELLS_OF_FIRST if site == first else 1
        rows.append(SiteRow(site=site, element=symbols[site], neighbours=shells[:count]))
    report = Report(elements=_sites_by_element(symbols), sites=rows, traced=_traced(result, rows))
    if len(rows) < len(symbols):
        report["hint"] = f"{len(rows)} of {len(symbols)} sites are shown: `first` gives others."
    return without_blanks(report)


def _shells(neighbours: np.ndarray, distances: np.ndarray, symbols: list[str]) -> list[Shell]:
    """Group by distance. A site is named once, however many of its periodic images are in the shell."""
    shells = []
    while len(distances):
        is_inside = distances <= _SHELL_WIDTH * distances.min()
        by_element = defaultdict(list)
        for site in sorted(set(neighbours[is_inside].tolist()))[:_MOST_IN_SHELL]:
            by_element[symbols[site]].append(site)
        ends = {round(float(end), 3) for end in (distances.min(), distances[is_inside].max())}
        shells.append(Shell(distance_A=sorted(ends), count=int(is_inside.sum()), sites=dict(by_element)))
        neighbours, distances = neighbours[~is_inside], distances[~is_inside]
    return shells


def _sites_by_element(symbols: list[str]) -> dict[str, str]:
    """Return such as {"Cu": "0-4,6-31", "Ni": "5"}."""
    runs: dict[str, list[list[int]]] = defaultdict(list)
    for site, symbol in enumerate(symbols):
        if site and symbols[site - 1] == symbol:
            runs[symbol][-1][1] = site
        else:
            runs[symbol].append([site, site])
    texts = {}
    for symbol, own in runs.items():
        text = ",".join(f"{start}-{end}" if end > start else str(start) for start, end in own)
        texts[symbol] = text if len(text) <= 120 else clip(text, 120).rpartition(",")[0] + ",…"
    return texts


def _traced(result: StoredResult, rows: list[SiteRow]) -> list[Traced]:
    """Return each distance that the model is shown, as a source for its answer."""
    material, method = material_of(result), method_of(result)
    found: dict[float, Traced] = {}
    for row in rows:
        for number, shell in enumerate(row["neighbours"], start=1):
            for distance in shell["distance_A"]:
                traced = Traced(
                    value=distance,
                    unit="Å",
                    text=with_unit("distance_A", distance),
                    formula=result.formula,
                    material=material,
                    quantity=f"distance from site {row['site']} to shell {number}",
                    calculator=result.calculator,
                    method=method,
                    job_id=result.id,
                )
                found.setdefault(distance, traced)
    return list(found.values())
