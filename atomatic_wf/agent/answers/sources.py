"""The list of sources under an answer: a line for each job, and for each table of measurements."""

import re
from collections import defaultdict

from atomatic_wf.prose import unique
from atomatic_wf.quantities import label_of
from atomatic_wf.workflow.expressions.operands import Traced


def source_lines(sources: list[Traced], typed: list[Traced]) -> list[str]:
    """Return what each job is, and which of its quantities the answer uses.

    A value is repeated only if the model typed it, as it then stands for a guess at where that came from.
    """
    by_owner = defaultdict(list)
    for source in sources:
        by_owner[source["job_id"] or (source["material"], source["method"])].append(source)
    lines = []
    for own in by_owner.values():
        quantities = unique(_in_words(source, with_value=source in typed) for source in own)
        method = max((source["method"] for source in own), key=len)  # that of a total energy adds its mesh
        line = f"{own[0]['material']}, {method}: {', '.join(quantities)}"
        lines.append(f"{own[0]['job_id']}  {line}" if own[0]["job_id"] else line)
    return lines


def _in_words(source: Traced, with_value: bool) -> str:
    """Return such as "surface energy [111]", or "bulk modulus = 173.8 GPa"."""
    key, part = re.match(r"(\w*)(.*)", source["quantity"], re.S).groups()  # type: ignore[union-attr]
    words = f"{label_of(key, short=False)} {part.strip().lstrip('.')}".strip()
    return f"{words} = {source['text'][:40]}" if with_value else words
