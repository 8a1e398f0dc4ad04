"""The errors that users see. Each message names the cause and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches

PROXY_ADVICE = (
    "A proxy in $ALL_PROXY, $HTTPS_PROXY or $HTTP_PROXY cannot be used. "
    "Its address must start with http://, https://, socks5:// or socks5h://."
)
_MOST_CHOICES = 50


class AtomaticError(Exception):
    """Something went wrong that can be explained without a traceback (exit status 1)."""


class InputError(AtomaticError, ValueError):
    """A request, document, file, setting or ID was refused, and nothing was stored (exit status 2)."""


class StoreError(AtomaticError):
    """A stored file is damaged, or could not be written."""


class CalculationError(AtomaticError):
    """A calculation gave no result that can be trusted, so its job fails."""


class SkippedError(AtomaticError):
    """A job found that what it needs of earlier jobs is missing, so it counts as skipped."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that points from a mistyped word to the valid ones."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    lower = word.lower()
    close = get_close_matches(lower, by_lower_case, n=1, cutoff=0.7) or [
        choice for choice in by_lower_case if lower and choice.startswith(lower)
    ]
    if close:
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    names = list(by_lower_case.values())
    rest = f", and {len(names) - _MOST_CHOICES} more" if len(names) > _MOST_CHOICES else ""
    return f"Choose from: {', '.join(names[:_MOST_CHOICES])}{rest}." if names else ""
