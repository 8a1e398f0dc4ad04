"""Reads and evaluates an expression. Python parses it, and only arithmetic is ever carried out."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_EXPRESSION_CHARACTERS
from atomatic_wf.quantities import significant, with_symbol
from atomatic_wf.workflow.expressions import terms
from atomatic_wf.workflow.expressions.balance import Share, Shares, is_of_several_atoms
from atomatic_wf.workflow.expressions.conversion import (
    Quantity,
    angle_power,
    converted,
    is_energy_per_atom,
    is_rate,
    registry,
    simplified,
    unit_text,
    with_units,
)
from atomatic_wf.workflow.expressions.operands import (
    MEASURED,
    PATH,
    Operand,
    counts_atoms,
    energy_doubts,
    of_job,
    of_measurement,
    split_path,
)
from atomatic_wf.workflow.expressions.spellings import UNIT_PATTERN
from atomatic_wf.workflow.expressions.terms import FUNCTIONS, Term

if TYPE_CHECKING:
    from atomatic_wf.api.results import Result

REFERENCE = rf"(?<![\w.])(?P<owner>[jf][a-z0-9]{{5,11}}|{MEASURED})(?P<path>{PATH})"
_NUMBER = r"(?<![\w.])(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
_TOKEN = re.compile(
    rf"{REFERENCE}|(?P<power>\*\* *[-+]?[0-9.]+)|{_NUMBER}(?: *(?P<unit>{UNIT_PATTERN}))?"
    rf"|(?<![\w.])(?P<lone_unit>{UNIT_PATTERN})"
)
_CONSTANTS = {"pi": "pi", "h": "planck_constant", "hbar": "hbar", "N_A": "avogadro_constant", "R": "R"}
_OPERATIONS: dict[type, Callable[[Term, Term], Term]] = {
    ast.Add: terms.add,
    ast.Sub: lambda left, right: terms.add(left, right, -1),
    ast.Mult: terms.multiply,
    ast.Div: lambda left, right: terms.multiply(left, right, -1),
    ast.Pow: terms.raise_to,
}
_PLAIN_SIGNS = str.maketrans({"−": "-", "×": "*", "÷": "/"})
_WAY_OUT = (
    "An expression holds outputs such as JOB_ID.bulk_modulus_GPa, numbers with units, + - * / ** and "
    f"the functions {', '.join(FUNCTIONS)}."
)


@dataclass
class Evaluation:
    value: Any
    unit: str
    text: str  # the value with its unit
    operands: list[Operand] = field(default_factory=list)
    literals: list[str] = field(default_factory=list)  # the numbers that were typed into it
    working: str = ""  # the expression with its operands' values filled in, unless it only names one
    doubts: list[str] = field(default_factory=list)  # about energies that do not balance

    @property
    def job_ids(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (operand.traced["job_id"] for operand in self.operands))))

    @property
    def warnings(self) -> list[str]:
        warnings = list(self.doubts)
        for operand in self.operands:
            warnings += operand.warnings
        warnings += energy_doubts(self.operands)
        return list(dict.fromkeys(warnings))

    def to_dict(self) -> dict[str, Any]:
        """What `atomatic calculate --json` prints."""
        return {
            "value": self.value,
            "unit": self.unit,
            "job_ids": self.job_ids,
            "sources": [operand.traced for operand in self.operands],
            "warnings": self.warnings,
        }


def evaluate(text: str, find_job: Callable[[str], "Result"], unit: str | None = None) -> Evaluation:
    """`text` may end in "-> UNIT"."""
    if len(text) > MAX_EXPRESSION_CHARACTERS:
        raise InputError(f"The expression is over {MAX_EXPRESSION_CHARACTERS} characters. Split it up.")
    expression, *arrow = re.split(r"->|→", " ".join(text.split()), maxsplit=1)
    unit = (unit or "".join(arrow)).strip()
    reader = _Reader(expression.strip().translate(_PLAIN_SIGNS), find_job)
    is_lone = re.fullmatch(REFERENCE, reader.expression) is not None
    if is_lone and unit in ("", reader.operands[0].traced["unit"]):
        traced = reader.operands[0].traced
        return Evaluation(traced["value"], traced["unit"], traced["text"], reader.operands)
    term = reader.result()
    doubts = list(term.all_doubts)
    if unit:
        _refuse_factor_taken_twice(reader.expression, term.quantity, unit)
        quantity = converted(term.quantity, unit)
        gains_per_atom = is_energy_per_atom(quantity) and not is_energy_per_atom(term.quantity)
        if gains_per_atom and is_of_several_atoms(term.shares):
            raise InputError(
                f"That is an energy of a whole cell, so it cannot be given in {unit}. "
                "Divide it by the cell's n_atoms, or leave 'atom' out of the unit."
            )
    else:
        quantity = simplified(term.quantity)
    value, symbol = np.asarray(quantity.magnitude, dtype=float).tolist(), unit_text(quantity)
    if not np.isfinite(value).all():
        raise InputError(f"{expression[:100]} has no finite value.")
    shown = with_symbol(significant(value, 3 if symbol == "%" else 4), symbol)
    return Evaluation(value, symbol, shown, reader.operands, reader.literals, reader.working, doubts)


def _refuse_factor_taken_twice(expression: str, quantity: Quantity, unit: str) -> None:
    has_hundred = re.search(r"(?<![\w.])100(\.0*)? ?\*[^*]|[^*]\* ?100(\.0*)?\b", expression)
    if unit in ("%", "percent") and has_hundred:
        raise InputError("Converting to % multiplies by 100 already. Leave that factor out.")
    target = with_units(1, unit)
    has_angle_on_one_side = angle_power(quantity) != angle_power(target)
    has_two_pi = re.search(r"\bpi\b|(?<![\w.])6\.28", expression)
    if has_angle_on_one_side and has_two_pi and (is_rate(quantity) or is_rate(target)):
        raise InputError("Converting between cycles and radians takes 2π already. Leave that factor out.")


class _Reader:
    """Puts a name in the place of each output and number, which leaves plain Python to parse."""

    def __init__(self, expression: str, find_job: Callable[[str], "Result"]) -> None:
        self.expression, self._find_job = expression, find_job
        self.operands: list[Operand] = []
        self.literals: list[str] = []
        self._terms: dict[str, Callable[[], Term]] = {}
        self._source = _TOKEN.sub(self._name_for, expression.replace("^", "**"))

    @property
    def working(self) -> str:
        def value(match: re.Match[str]) -> str:
            traced = next(operands).traced
            text = traced["quantity"] if isinstance(traced["value"], list) else traced["text"]
            return f"({text})" if text.startswith("-") and match[0] != self.expression else text

        operands = iter(self.operands)
        return re.sub(REFERENCE, value, self.expression)

    def result(self) -> Term:
        try:
            with np.errstate(all="ignore"):
                return self._evaluate(ast.parse(self._source.strip(), mode="eval").body)
        except InputError:
            raise
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError, ArithmeticError):
            raise InputError(f"'{self.expression[:100]}' cannot be evaluated. {_WAY_OUT}") from None

    def _name_for(self, match: re.Match[str]) -> str:
        if match["power"]:  # so that no unit that follows is taken for the exponent's
            return match[0]
        name = f"_{len(self._terms)}"
        if match["owner"]:
            path = split_path(match["path"])
            is_measured = match["owner"] == MEASURED
            operand = of_measurement(path) if is_measured else of_job(self._find_job(match["owner"]), path)
            self.operands.append(operand)
            self._terms[name] = lambda: _as_term(operand)
        else:
            self.literals += [match[0]] if match["number"] else []
            value, unit = np.float64(match["number"] or 1), match["unit"] or match["lone_unit"] or ""
            self._terms[name] = lambda: _term_of(with_units(value, unit))
        return f" {name} "

    def _evaluate(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(id=name) if name in self._terms:
                return self._terms[name]()
            case ast.Name(id=name) if name in _CONSTANTS:
                return Term((np.float64(1) * registry().Unit(_CONSTANTS[name])).to_base_units())
            case ast.Constant(value=int() | float() as exponent):
                return Term(with_units(np.float64(exponent)))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                factor = with_units(-1.0 if isinstance(sign, ast.USub) else 1.0)
                return terms.multiply(self._evaluate(operand), Term(factor))
            case ast.BinOp(left=left, op=operation, right=right) if type(operation) in _OPERATIONS:
                return _OPERATIONS[type(operation)](self._evaluate(left), self._evaluate(right))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
                return FUNCTIONS[name](*map(self._evaluate, arguments))
            case ast.Name(id=name) | ast.Attribute(value=ast.Name(id=name)) if name not in self._terms:
                raise InputError(f"'{name[:60]}' is no job's output and no unit. {_WAY_OUT}")
        raise InputError(f"'{self.expression[:100]}' is not arithmetic. {_WAY_OUT}")


def _as_term(operand: Operand) -> Term:
    traced, energy = operand.traced, operand.total_energy
    values = np.asarray(traced["value"])
    if values.dtype.kind not in "if" or values.size == 0:
        raise InputError(f"{traced['quantity']} is no number, so nothing can be calculated with it.")
    quantity = with_units(values.astype(float)[()], "atom" if counts_atoms(operand) else traced["unit"])
    return Term(quantity, (Share(energy.scale, energy.atoms),)) if energy else _term_of(quantity)


def _term_of(quantity: Quantity) -> Term:
    """Make the term of a value that is no total energy."""
    shares: Shares = (Share(None, {}),) if is_energy_per_atom(quantity) else ()
    return Term(quantity, shares)
