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
    start: int
    end: int
    kind: str
    value: Any


def plain_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION).split())


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = plain_text(text)
        self.rest = self.text  # the same length, with taken words blanked
        self.mentions: list[Mention] = []

    def phrases(self, pattern: str) -> Iterator[re.Match[str]]:
        """Whole-word matches in any case, in what is left. A space in the pattern also matches a hyphen."""
        loose = re.sub(r"(\[[^\]]*\])| ", lambda m: m[1].replace("]", r"\-]") if m[1] else "[ -]", pattern)
        return re.finditer(rf"(?<!\w)(?:{loose})(?!\w)", self.rest, re.IGNORECASE)

    def take(self, span: tuple[int, int], kind: str = "", *values: Any) -> None:
        start, end = span
        self.rest = self.rest[:start] + TAKEN * (end - start) + self.rest[end:]
        self.mentions += [Mention(start, end, kind, value) for value in values]

    def apply_negations(self) -> list[Any]:
        """Drop the mentions that the user rules out, and return their values."""
        kept: list[Mention] = []
        dropped: list[Mention] = []
        for mention in sorted(self.mentions, key=lambda m: m.start):
            negation = _NEGATED.search(self.text, max(0, mention.start - 60), mention.start)
            last = dropped[-1] if dropped else None
            listed = (
                last and last.kind == mention.kind and _LISTED.fullmatch(self.text, last.end, mention.start)
            )
            # "Without relaxing" changes the workflow, so its negation stays for someone to account for.
            if (negation or listed) and mention.kind not in _NEVER_NEGATED and mention.value != ("relax",):
                self.take((negation.start(), mention.start) if negation else (dropped[-1].end, mention.start))
                dropped.append(mention)
            else:
                kept.append(mention)
        self.mentions = kept
        return [mention.value for mention in dropped]

    def values(self, kind: str) -> list[Any]:
        return list(dict.fromkeys(mention.value for mention in self.mentions if mention.kind == kind))

    def words(self) -> list[re.Match[str]]:
        return list(re.finditer(r"\w(?:[\w'.%]*[\w%])?", self.rest))
