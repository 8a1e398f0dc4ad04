"""A request's text, from which each reader takes the words that it understands."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from atomatic_wf.agent.planners.english.vocabulary import NEGATION

TAKEN = "\0"
_PLAIN_PUNCTUATION = str.maketrans(
    {"’": "'", "‘": "'", "“": '"', "”": '"', "−": "-", "\ufeff": "", TAKEN: ""}
)
_NEGATED = re.compile(rf"\b({NEGATION})(?: (?:use|using|with|the|at|for|in|of|an?|by|any))* $", re.IGNORECASE)
_NEVER_NEGATED = ("obstacle", "politeness", "unrelaxed")
_LISTED = re.compile(r" (?:or|nor) ")


class Mention(NamedTuple):
    """A stretch of the text that was understood, and what it stands for."""

    start: int
    end: int
    kind: str
    value: Any


def plain_text(text: str) -> str:
    """Return the text with plain quotes and single spaces, and without odd forms of letters."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION).split())


class Scanner:
    """The text of a request, the part of it that nobody has taken yet, and the mentions so far."""

    def __init__(self, text: str) -> None:
        self.text = plain_text(text)
        self.rest = self.text  # the same length, with taken words blanked
        self.mentions: list[Mention] = []

    def phrases(self, pattern: str) -> Iterator[re.Match[str]]:
        """Find whole words, in any case, in what is left. A space in the pattern also matches a hyphen."""
        loose = re.sub(r"(\[[^\]]*\])| ", lambda m: m[1].replace("]", r"\-]") if m[1] else "[ -]", pattern)
        return re.finditer(rf"(?<!\w)(?:{loose})(?!\w)", self.rest, re.IGNORECASE)

    def take(self, span: tuple[int, int], kind: str = "", *values: Any) -> None:
        """Hide these words from later readers, and record a mention for each value."""
        start, end = span
        self.rest = self.rest[:start] + TAKEN * (end - start) + self.rest[end:]
        self.mentions += [Mention(start, end, kind, value) for value in values]

    def apply_negations(self) -> list[Any]:
        """Drop the mentions that the user rules out, and return their values."""
        kept: list[Mention] = []
        dropped: list[Mention] = []
        for mention in sorted(self.mentions, key=lambda mention: mention.start):
            start = self._start_of_negation(mention, dropped[-1] if dropped else None)
            if start is None:
                kept.append(mention)
            else:
                self.take((start, mention.start))
                dropped.append(mention)
        self.mentions = kept
        return [mention.value for mention in dropped]

    def _start_of_negation(self, mention: Mention, last_dropped: Mention | None) -> int | None:
        """Return where the words that rule it out begin: "not with", or the "or" of "not EMT or DFT"."""
        # "Without relaxing" changes the workflow, so its negation stays for someone to account for.
        if mention.kind in _NEVER_NEGATED or mention.value == ("relax",):
            return None
        negation = _NEGATED.search(self.text, max(0, mention.start - 60), mention.start)
        if negation:
            return negation.start()
        if last_dropped is None or last_dropped.kind != mention.kind:
            return None
        return last_dropped.end if _LISTED.fullmatch(self.text, last_dropped.end, mention.start) else None

    def take_phrases(self, pattern: str, kind: str = "", *values: Any) -> None:
        """Take every match of the pattern, each as a mention of the same values."""
        for match in self.phrases(pattern):
            self.take(match.span(), kind, *values)

    def first(self, kind: str) -> Any:
        """Return the first value of that kind, or None."""
        return next(iter(self.values(kind)), None)

    def values(self, kind: str) -> list[Any]:
        """Return the distinct values of the mentions of that kind."""
        return list(dict.fromkeys(mention.value for mention in self.mentions if mention.kind == kind))

    def words(self) -> list[re.Match[str]]:
        """Return the words that nobody has taken."""
        return list(re.finditer(r"\w(?:[\w'.%]*[\w%])?", self.rest))
