"""Puts values in the place of {{EXPRESSION}}. Nothing else in a model's text is ever changed."""

import re
from dataclasses import dataclass, field

from atomatic_wf.api.project import Project
from atomatic_wf.errors import AtomaticError
from atomatic_wf.results.operands import evaluate
from atomatic_wf.workflow.expressions.expression import Evaluation
from atomatic_wf.workflow.expressions.reader import REFERENCE

_NO_VALUE = "[no value]"
_PLACEHOLDER = re.compile(r"\{\{([^{}]+)\}\}")
_MOST_CHARACTERS = 300  # of one value


@dataclass
class Filled:
    """A model's text with its expressions evaluated, and what each of them gave."""

    text: str = ""
    typed: str = ""  # what the model wrote itself, with the numbers that it typed into expressions
    evaluations: list[Evaluation] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def fill(written: str, project: Project) -> Filled:
    """Evaluate each {{EXPRESSION}} of the text. One that has no value is marked, and its error is kept."""
    filled, literals = Filled(), []

    def is_latex(match: re.Match[str]) -> bool:
        follows_command = re.search(
            r"(\\[a-z]+|[\^_])\Z", written[max(0, match.start() - 12) : match.start()]
        )
        return follows_command is not None and not re.search(REFERENCE, match[1])

    def value(match: re.Match[str]) -> str:
        if is_latex(match):
            return match[0]
        try:
            # Markdown's escapes are no part of an expression.
            evaluation = evaluate(re.sub(r"\\(?=[_*%\[\]])", "", match[1]), project.stored.result)
        except AtomaticError as error:
            filled.errors.append(f"{match[0][:200]}: {error}")
            return _NO_VALUE
        if len(evaluation.text) > _MOST_CHARACTERS:
            filled.errors.append(f"{match[0][:200]} is too long for a sentence. Give an index.")
            return _NO_VALUE
        filled.evaluations.append(evaluation)
        literals.extend(typed_literals(evaluation))
        return evaluation.text

    filled.text = _PLACEHOLDER.sub(value, written)
    filled.typed = "\n".join([_PLACEHOLDER.sub("\0", written), *literals])
    return filled


def typed_literals(evaluation: Evaluation) -> list[str]:
    """Return the numbers in an expression that count as typed by the model.

    A factor such as 4 or 0.75 does not, as it shows in the working, unless the expression names no output.
    """
    with_units = [literal for literal in evaluation.literals if not re.fullmatch(r"[\d.eE+-]+", literal)]
    return with_units if evaluation.operands else evaluation.literals
