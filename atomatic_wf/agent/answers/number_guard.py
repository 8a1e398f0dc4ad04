"""Traces each physical number of an answer to a job's result or to the user's own words."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from atomatic_wf.agent.answers.numbers import Number, find_numbers
from atomatic_wf.agent.history import Turn
from atomatic_wf.agent.planners.english.request import Reading
from atomatic_wf.agent.toolbox.reports import Report
from atomatic_wf.structures.names import MATERIAL_NAMES

MARK = "[unverified]"
_LARGEST_COUNT = 12  # "2 jobs" and "a 6×6 tensor" are not physics
# What an answer calls a quantity, and a part of the name that its output must then have.
_LABELS = {
    r"\bC_?\{?([1-6][1-6])\b": "c{}",
    r"\bC([₁-₆]{2})": "c{}",
    r"[Bb]ulk modul|\bB_?[0₀]?\b(?!['′])": "bulk_modulus",
    r"[Ss]hear modul": "shear_modulus",
    r"[Yy]oung": "youngs_modulus",
    r"[Pp]oisson": "poisson",
    r"[Dd]erivative|\bB_?[0₀]?['′]": "derivative",
    r"[Ff]ormation energ": "formation_energy|site_energies",
    r"[Pp]ressure|\bat\b|\bunder\b": "pressure",
    r"[Bb]and ?gap": "gap",
}
_SENTENCE_END = re.compile(r"[.!?]\s|\n")


class Fact(NamedTuple):
    value: float
    name: str  # an output's name with its unit, or only the unit of a number in running text
    is_named: bool
    job_id: str | None = None
    formula: str | None = None


class Verdict(NamedTuple):
    text: str  # with missing job IDs added, and untraced numbers marked
    untraced: list[str]


@dataclass
class Evidence:
    facts: list[Fact]
    known_text: str
    materials: dict[str, str]  # name or formula to formula, for those of this thread

    @classmethod
    def of(cls, turns: list[Turn], requests: list[Reading]) -> "Evidence":
        facts = [Fact(0, "temperature_K", True), Fact(0, "pressure_GPa", True)]  # what holds unless asked
        for request in requests:
            facts += [Fact(pressure, "pressure_GPa", True) for pressure in request.pressures]
            typed = _text_facts(request.text)
            facts += [fact for fact in typed if fact.value not in request.pressures or fact.name != "GPa"]
        for turn in turns:
            # A refusal may quote the model's own arguments, which must not come back as evidence.
            arguments = json.dumps([call["args"] for reply in turn.replies for call in reply.tool_calls])
            own = {float(digits) for digits in re.findall(r"\d+(?:\.\d+)?", arguments)}
            for report in turn.reports:
                facts += [
                    fact for fact in _report_facts(report) if fact.is_named or abs(fact.value) not in own
                ]
        formulas = {fact.formula for fact in facts} | {m.formula for r in requests for m in r.materials}
        materials = {formula: formula for formula in formulas if formula}
        materials |= {name: formula for name, formula in MATERIAL_NAMES.items() if formula in materials}
        reports = [report for turn in turns for report in turn.reports if "error" not in report]
        return cls(facts, json.dumps(reports) + " ".join(request.text for request in requests), materials)

    def check(self, answer: str) -> Verdict:
        additions: list[tuple[int, str]] = []
        untraced: list[str] = []
        cited = set(re.findall(r"\b[jf][a-z0-9]{5,11}\b", answer))
        previous = 0
        for number in find_numbers(answer):
            sentence = max((m.end() for m in _SENTENCE_END.finditer(answer, 0, number.start)), default=0)
            lead_in = answer[max(previous, sentence) : number.start]
            previous = number.end
            labels = _labels(lead_in)
            if not _is_physical(number, labels, lead_in, answer[number.end :]):
                continue
            formulas = self._materials_meant(answer[sentence : number.start], lead_in, answer[number.end :])
            sources = [fact for fact in self.facts if _supports(fact, number, labels, formulas)]
            jobs = [fact.job_id for fact in sources]
            if not sources:
                untraced.append(answer[number.start : number.end])
                additions.append((number.end, f" {MARK}"))
            elif all(jobs) and not any(str(job).startswith(id) for job in jobs for id in cited):
                cited.add(str(jobs[-1]))
                additions.append((number.end + len(_unit_tail(answer, number)), f" (job {jobs[-1]})"))
        for match in re.finditer(
            r"(?i:\b(?:job|flow)(?: id)?)\W{1,4}((?=\w*\d)\w{6,}|[jf][a-z]{11})\b", answer
        ):
            if match[1] not in self.known_text:
                untraced.append(match[1])
                additions.append((match.end(), f" {MARK}"))
        for position, addition in sorted(additions, reverse=True):
            answer = answer[:position] + addition + answer[position:]
        return Verdict(answer, untraced)

    def _materials_meant(self, sentence: str, lead_in: str, after: str) -> set[str]:
        """Those named right after the number ("… for gold"), else just before it, else in its sentence."""
        trailing = re.match(r"[*)]*(?: \([^)]*\))? (?:for|in) (\w+(?: \w+ide)?)", after)
        names = sorted(self.materials, key=len, reverse=True)
        pattern = "|".join(f"(?i:{name})" if name.islower() else re.escape(name) for name in names)
        for text in (trailing[1] if trailing else "", lead_in, sentence):
            if names and (found := re.findall(rf"\b(?:{pattern})\b", text)):
                return {self.materials.get(name) or self.materials[name.lower()] for name in found}
        return set()


def _unit_tail(answer: str, number: Number) -> str:
    tail = re.match(r"(?:/atom| per atom)?[*$}]*", answer[number.end :])
    return tail[0] if tail else ""


def _labels(lead_in: str) -> list[str]:
    digits = str.maketrans("₁₂₃₄₅₆", "123456")
    return [
        name.format("".join(sorted(match[1].translate(digits))) if match.groups() else "")
        for pattern, name in _LABELS.items()
        for match in re.finditer(pattern, lead_in[-80:])
    ]


def _is_physical(number: Number, labels: list[str], before: str, after: str) -> bool:
    if number.unit or not number.is_integer:
        return True
    is_face = (before.endswith(("(", "{", "[")) and after[:1] in ")}]") or re.match(r" (sur)?face", after)
    is_stated = bool(labels) and re.search(r"(=|≈|:|\bis|\bof|\babout)\W*$", before)
    return not (is_face and abs(number.value) < 1000) and bool(
        abs(number.value) > _LARGEST_COUNT or is_stated
    )


def _supports(fact: Fact, number: Number, labels: list[str], formulas: set[str]) -> bool:
    if not abs(fact.value - number.value) <= number.tolerance * 1.001:
        return False
    if number.unit and f"_{number.unit}_" not in f"_{fact.name}_":
        return False
    if formulas and fact.formula and fact.formula not in formulas:
        return False
    # "at" also comes before a lattice constant or a temperature, so alone it rules nothing out.
    is_labelled = (
        fact.is_named and any(label != "pressure" for label in labels) and number.unit in (None, "GPa", "eV")
    )
    return not is_labelled or any(re.search(label, fact.name.lower()) for label in labels)


def _text_facts(text: str, job_id: str | None = None, formula: str | None = None) -> list[Fact]:
    return [Fact(number.value, number.unit or "", False, job_id, formula) for number in find_numbers(text)]


def _report_facts(report: Report) -> Iterator[Fact]:
    for row in [*report.get("results", []), *report.get("extremes", [])]:
        job_id, formula = row["job_id"], row.get("formula")
        for name, value in _leaves(row.get("values", {}), ""):
            yield Fact(value, name, True, job_id, formula)
            yield from (Fact(float(kelvin), "K", False) for kelvin in re.findall(r"_(\d+)_?K_", name))
        yield from (Fact(value, name, True) for name, value in _leaves(row.get("variant", {}), ""))
        yield from _text_facts(" ".join([*row.get("warnings", []), row.get("error", "")]), job_id, formula)
    remarks = [text for key in ("notes", "warnings", "errors") for text in report.get(key, [])]
    yield from _text_facts(" ".join([*remarks, report.get("error", ""), report.get("more", "")]))
    counts = report.get("counts", {}).values()
    yield from (Fact(count, "count", True) for count in [*counts, sum(counts), report.get("core_hours", 0)])


def _leaves(value: Any, name: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name}_{key}")
    elif isinstance(value, list) and "elastic_tensor" in name and all(isinstance(row, list) for row in value):
        for i, row in enumerate(value, 1):
            yield from ((f"C{i}{j}_GPa", item) for j, item in enumerate(row, 1) if item is not None)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield name, value
