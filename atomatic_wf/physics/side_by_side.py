"""Several sequences of calculations, advanced in shared batches."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from atomatic_wf.workflow.task import Calculating

Key = TypeVar("Key")
T = TypeVar("T")


def side_by_side(runs: Mapping[Key, Calculating[T]], label: str = "{label}") -> Calculating[dict[Key, T]]:
    """`label` names each calculation, from its own {label} and the {key} of its run."""
    finished: dict[Key, T] = {}
    replies: dict[Key, Any] = dict.fromkeys(runs)
    while True:
        asked = {}
        for key, outcomes in replies.items():
            try:
                asked[key] = runs[key].send(outcomes)
            except StopIteration as end:
                finished[key] = end.value
        if not asked:
            return {key: finished[key] for key in runs}
        batch = [replace(r, label=label.format(key=key, label=r.label)) for key in asked for r in asked[key]]
        remaining = iter((yield batch))
        replies = {key: [next(remaining) for _ in requests] for key, requests in asked.items()}
