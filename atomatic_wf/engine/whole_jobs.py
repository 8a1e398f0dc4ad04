"""Jobs that plan further jobs, and whose last result answers for the whole of them."""

from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable)

FIRST_INPUTS = "first_inputs"  # an option of the later rounds: the hash of what the first was given
VERSIONS: dict[Callable, Callable[..., str | None]] = {}


def reused_whole(version: Callable[..., str | None]) -> Callable[[Function], Function]:
    """Let a function's last result answer for all its rounds.

    `version` gets each round's arguments, and names all else that decides the result. If it returns None,
    nothing is reused.
    """

    def register(function: Function) -> Function:
        VERSIONS[function] = version
        return function

    return register
