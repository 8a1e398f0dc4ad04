"""Finds the one step, and the one value of its results, that a typed name stands for."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NoReturn

from atomatic_wf.errors import InputError
from atomatic_wf.present.columns.branches import Family
from atomatic_wf.present.columns.cells import Cells, TableCell
from atomatic_wf.prose import unique
from atomatic_wf.quantities import format_value
from atomatic_wf.results.rows import GIVEN, LAST_COLUMNS
from atomatic_wf.results.stored import FlowOrResult, StoredResult, results_of

_MOST_LISTED = 40
Steps = dict[str, list[StoredResult]]


@dataclass
class Column:
    """A value of each result of a step. The results that did not finish are among them, and have no cell."""

    name: str  # as it was typed
    label: str
    unit: str
    results: list[StoredResult]
    cells: dict[str, TableCell]  # by job ID


class Study:
    """The results of some flows and jobs, in which columns are looked up."""

    def __init__(self, found: Iterable[FlowOrResult], find_job: Callable[[str], StoredResult]) -> None:
        self.results = list({result.id: result for result in results_of(found)}.values())
        self.family = Family(self.results, find_job)
        self._cells: dict[str, Cells] = {}

    def cells(self, result: StoredResult) -> Cells:
        """Return what the result offers, which is worked out only once."""
        if result.id not in self._cells:
            self._cells[result.id] = Cells(result)
        return self._cells[result.id]

    def with_ancestors(self) -> list[StoredResult]:
        """Return the results and all that they come from, as the x of a job may be its parent's."""
        everything = {result.id: result for result in self.results}
        for result in self.results:
            for ancestor in self.family.ancestors(result):
                everything.setdefault(ancestor.id, ancestor)
        return list(everything.values())

    def narrowed(self, name: str, results: list[StoredResult]) -> tuple[str, list[StoredResult]]:
        """Split STEP.KEY or TASK.KEY into the key and that step's results. Any other name keeps them all."""
        if self._has(name, results):
            return name, results
        for attribute in ("step", "task"):
            named = [result for result in results if name.startswith(f"{getattr(result, attribute)}.")]
            if named:
                return name.removeprefix(f"{getattr(named[0], attribute)}."), named
        return name, results

    def expanded(self, name: str, results: list[StoredResult]) -> list[str]:
        """Return the names of a mapping's parts, or else the name in the letter case that the results use."""
        key, results = self.narrowed(name, results)
        step = name.removesuffix(key)
        if any(self.cells(result).single(key) for result in results):
            return [name]
        parts = unique(part for result in results for part in self.cells(result).parts_of(key))
        if parts:
            return [step + part for part in parts]
        spellings = [known for known in self._names(results) if known.lower() == key.lower()]
        return [step + spellings[0]] if len(spellings) == 1 else [name]

    def steps_with(self, key: str, results: list[StoredResult]) -> Steps:
        """Return the steps that have a value of that name. One that is only a starting value gives way."""
        by_step: Steps = defaultdict(list)
        for result in results:
            by_step[result.step].append(result)
        steps = {step: own for step, own in by_step.items() if self._cells_of(key, own)}
        if key in steps:  # a step that calculates an expression, under its id
            return {key: steps[key]}
        calculating = {step: own for step, own in steps.items() if any(r.calculator for r in own)}
        return calculating or steps

    def column(self, name: str, results: list[StoredResult], against: str = "") -> Column:
        """Return the named column. If `against` is a ranged value, the steps that range over it win."""
        key, results = self.narrowed(name, results)
        steps = self.steps_with(key, results)
        if not steps:
            self.refuse(key, results)
        ranging = {step: own for step, own in steps.items() if self.cells(own[0]).is_ranged(against)}
        steps = self._without_repeats(key, ranging or steps)
        if not self._are_alternatives(steps):
            choices = ", ".join(f"{step}.{key}" for step in list(steps)[:_MOST_LISTED])
            raise InputError(f"'{name}' is in several steps. Name one of: {choices}.")
        return self.column_of(name, key, [result for own in steps.values() for result in own])

    def column_of(self, name: str, key: str, results: list[StoredResult]) -> Column:
        """Return the key's value in each of these results, as a column that is called `name`."""
        cells = self._cells_of(key, results)
        units = unique(cell.unit for cell in cells.values())
        if len(units) > 1:
            listed = " and ".join(unit or "no unit" for unit in units)
            raise InputError(f"'{name}' has unlike units in these results: {listed}. Plot them one by one.")
        label = next(iter(cells.values())).label
        if name != key and key != "value":
            label = f"{name.removesuffix(key).rstrip('.')}: {label}"
        return Column(name, label, units[0], results, cells)

    def refuse(self, key: str, results: list[StoredResult]) -> NoReturn:
        """Raise the error for a name that no result has a single value for, with the names that would do."""
        finished = [result for result in results if result.state == "finished"]
        if not finished:
            raise InputError(
                f"No result that could have '{key[:60]}' has finished. `atomatic show` says why."
            )
        if any(self.cells(result).single(key) for result in finished):
            raise InputError(f"'{key}' is null in all these results: it has no meaning for them.")
        if any(self.cells(result).curves_named(key) for result in finished):
            raise InputError(
                f"'{key}' is a list, and goes only against a list of equal length in the same result. "
                f"For one of its entries, write {key}[0]."
            )
        names = self._names(finished)
        close = [name for name in names if name.lower().startswith(f"{key.lower()}_")]
        close = unique([*close, *get_close_matches(key, names, n=3, cutoff=0.7)])[:5]
        guess = f" Did you mean {' or '.join(close)}?" if close else ""
        rest = f", and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
        raise InputError(
            f"There is no column '{key[:60]}'.{guess} There are: {', '.join(names[:_MOST_LISTED])}{rest}."
        )

    def _has(self, name: str, results: list[StoredResult]) -> bool:
        return any(self.cells(r).single(name) or self.cells(r).curves_named(name) for r in results)

    def _cells_of(self, key: str, results: list[StoredResult]) -> dict[str, TableCell]:
        cells = {}
        for result in results:
            cell = self.cells(result).single(key) if result.state == "finished" else None
            if cell is not None and cell.value is not None:
                cells[result.id] = cell
        return cells

    def _names(self, results: list[StoredResult]) -> list[str]:
        """Return the names worth offering: the last steps' first, and of each its single values first."""
        names: list[str] = []
        for result in reversed(results):
            cells = self.cells(result)
            for name, cell in cells.singles.items():
                is_bookkeeping = name in ("job_id", "step", "task", "state", *LAST_COLUMNS)
                is_repeated = name.startswith(GIVEN) and cells.is_ranged(name.removeprefix(GIVEN))
                is_dotted_twin = "." in name and bool(cell.path)
                if cell.value is not None and not (is_bookkeeping or is_repeated or is_dotted_twin):
                    names.append(name)
            names += [".".join(curve.path) for curve in cells.curves]
        return unique(names)

    def _without_repeats(self, key: str, steps: Steps) -> Steps:
        """Leave out each step that only repeats, to the printed digits, what a step before it has."""
        printed: dict[str, str] = {}
        for own in steps.values():
            printed |= {job: format_value(key, cell.value) for job, cell in self._cells_of(key, own).items()}

        def is_repeat(result: StoredResult) -> bool:
            earlier = [printed.get(ancestor.id) for ancestor in self.family.line(result)[:-1]]
            return result.id not in printed or printed[result.id] in earlier

        return {step: own for step, own in steps.items() if not all(map(is_repeat, own))}

    def _are_alternatives(self, steps: Steps) -> bool:
        """Tell whether the steps do one task for separate materials, so that no branch has two values."""
        if len(steps) == 1:
            return True
        if len({own[0].task for own in steps.values()}) > 1:
            return False
        seen: set[str] = set()
        for own in steps.values():
            starts = {self.family.line(result)[0].id for result in own}
            if starts & seen:
                return False
            seen |= starts
        return True


def split_names(names: str | Iterable[str]) -> list[str]:
    """Return the distinct names in "A,B" or in a list of such texts."""
    texts = [names] if isinstance(names, str) else list(names)
    return unique(name.strip() for name in ",".join(texts).split(",") if name.strip())
