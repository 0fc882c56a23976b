"""Arithmetic on a table's columns. A formula is walked as a tree, and never run as code."""

import ast
import operator
import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from kitsview.cohort.tables.naming import require_column
from kitsview.core.errors import InputError

MAX_LENGTH, MAX_DEPTH = 1000, 50
_HELP = "Use column names, numbers, + - * / ^, comparisons and functions, as in log(size) / age."
_TOKEN = re.compile(r"""`([^`]+)`|"[^"]*"|'[^']*'|\^|(?<![<>=!])=(?!=)|(?<![\w.])[^\W\d]\w*""")
_KEYWORDS = {"and", "or", "not", "if", "else", "True", "False"}
_SYMBOLS = {"^": "**", "=": "==", "true": "True", "false": "False"}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OF_ONE: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "round": np.round,
    "floor": np.floor,
}
_OF_SEVERAL: dict[str, Callable[..., Any]] = {"min": np.minimum, "max": np.maximum}
FUNCTIONS = (*_OF_ONE, *_OF_SEVERAL, "missing")
_EPOCH, _DAY = pd.Timestamp(0), pd.Timedelta(days=1)

Kind = Literal["number", "boolean", "date", "text"]


@dataclass(frozen=True)
class _Value:
    """Text is held as objects. The rest are floats, with NaN where missing and dates in days."""

    kind: Kind
    data: np.ndarray


def quoted(name: str) -> str:
    """A column's name as a formula writes it."""
    return name if name.isidentifier() and name not in {*_KEYWORDS, *_SYMBOLS} else f"`{name}`"


def columns_in(formula: str) -> list[str]:
    tree, names = _parse(formula)
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    used = [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and id(n) not in called]
    return list(dict.fromkeys(names.get(name, name) for name in used))


def evaluate(formula: str, table: pd.DataFrame) -> pd.Series:
    """A missing input, or a result such as log(0) or 1/0, gives a missing value."""
    tree, names = _parse(formula)
    with np.errstate(all="ignore"):
        value = _Evaluator(table, names).value(tree, 0)
    values = pd.Series(value.data, table.index)
    if value.kind == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    if value.kind == "date":
        return pd.to_datetime(values.where(values.abs() < 100_000), unit="D").dt.round("s")
    return values


_PARSING = threading.Lock()
"""Python 3.11 can fail when two threads build a syntax tree at once."""


@lru_cache(maxsize=256)
def _parse(formula: str) -> tuple[ast.expr, dict[str, str]]:
    if len(formula) > MAX_LENGTH:
        cause = f"The formula is longer than {MAX_LENGTH:,} characters."
        raise InputError(cause, "Build it from several derived columns.")
    names: dict[str, str] = {}

    def rewrite(token: re.Match[str]) -> str:
        """Python sees only stand-ins, so a column may be named `class` or `µg`."""
        if token[0][0] in "\"'" or token[0] in _KEYWORDS:
            return token[0]
        if token[0] in _SYMBOLS:
            return _SYMBOLS[token[0]]
        names[stand_in := f"_{len(names)}"] = token[1] or token[0]
        return f" {stand_in} "

    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            source = _TOKEN.sub(rewrite, formula).replace("\n", " ").strip()
            return ast.parse(source, mode="eval").body, names
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        remedy = f"{_HELP} Put a name with spaces in `backticks`."
        raise InputError(f"“{formula}” is not a formula.", remedy) from error


@dataclass(frozen=True)
class _Evaluator:
    table: pd.DataFrame
    names: dict[str, str]

    def value(self, node: ast.expr, depth: int) -> _Value:
        if depth > MAX_DEPTH:
            cause = f"The formula nests more than {MAX_DEPTH} deep."
            raise InputError(cause, "Build it from several derived columns.")

        def of(*children: ast.expr) -> list[_Value]:
            return [self.value(child, depth + 1) for child in children]

        match node:
            case ast.Name(name):
                return self._column(self.names.get(name, name))
            case ast.Constant(str() as text):
                return _Value("text", np.full(len(self.table), text, dtype=object))
            case ast.Constant(int() | float() as number) if abs(number) < 1e308:
                kind: Kind = "boolean" if isinstance(number, bool) else "number"
                return _Value(kind, np.full(len(self.table), float(number)))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return _arithmetic(sign, *of(left, right))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return _numeric(
                    np.negative if isinstance(sign, ast.USub) else np.positive, of(operand)
                )
            case ast.UnaryOp(ast.Not(), operand):
                return _Value("boolean", 1 - _truth(*of(operand)))
            case ast.BoolOp(word, operands):
                return _logic(isinstance(word, ast.Or), of(*operands))
            case ast.Compare(left, signs, others) if all(type(s) in _COMPARISONS for s in signs):
                values = of(left, *others)
                return _logic(False, list(map(_compare, signs, values, values[1:])))
            case ast.IfExp(test, body, otherwise):
                return _choose(*of(test, body, otherwise))
            case ast.Call(ast.Name(name), arguments, []):
                return _call(self.names.get(name, name), of(*arguments))
        raise InputError("The formula holds something that is not arithmetic.", _HELP)

    def _column(self, name: str) -> _Value:
        require_column(name, self.table.columns, "The cohort")
        values = self.table[name]
        if types.is_datetime64_any_dtype(values):
            return _Value("date", ((values - _EPOCH) / _DAY).to_numpy(float))
        is_boolean = types.infer_dtype(values) == "boolean"
        if is_boolean or types.is_numeric_dtype(values):
            numbers = values.to_numpy(float, na_value=np.nan)
            return _Value("boolean" if is_boolean else "number", numbers)
        return _Value("text", np.where(values.isna(), None, values))  # type: ignore[call-overload]


def _numeric(function: Callable[..., Any], values: list[_Value], kind: Kind = "number") -> _Value:
    if wrong := [value.kind for value in values if value.kind in ("text", "date")]:
        remedy = 'Compare text, as in gender == "male". Subtract dates to get days.'
        raise InputError(f"The formula does arithmetic on a {wrong[0]} value.", remedy)
    data = function(*(value.data for value in values))
    missing = reduce(np.logical_or, (np.isnan(value.data) for value in values))  # as in NaN^0
    return _Value(kind, np.where(np.isfinite(data) & ~missing, data, np.nan))


def _arithmetic(sign: ast.operator, left: _Value, right: _Value) -> _Value:
    function, kinds = _ARITHMETIC[type(sign)], (left.kind, right.kind)
    if isinstance(sign, ast.Sub) and kinds == ("date", "date"):
        return _Value("number", left.data - right.data)
    if isinstance(sign, ast.Add | ast.Sub) and kinds == ("date", "number"):
        return _Value("date", function(left.data, right.data))
    return _numeric(function, [left, right])


def _truth(value: _Value) -> np.ndarray:
    if value.kind != "boolean":
        cause = f"The formula uses a {value.kind} value as true or false."
        raise InputError(cause, "Compare it with something, as in size > 4.")
    return value.data


def _logic(is_or: bool, values: list[_Value]) -> _Value:
    """True or missing is true, and false and missing is false."""
    stacked = np.array([_truth(value) for value in values])
    undecided = np.where(np.isnan(stacked).any(axis=0), np.nan, float(not is_or))
    return _Value("boolean", np.where((stacked == is_or).any(axis=0), float(is_or), undecided))


def _compare(sign: ast.cmpop, left: _Value, right: _Value) -> _Value:
    kinds = {left.kind, right.kind}
    ordered_text = "text" in kinds and not isinstance(sign, ast.Eq | ast.NotEq)
    if ordered_text or (len(kinds) > 1 and kinds != {"number", "boolean"}):
        cause = f"The formula cannot compare a {left.kind} value with a {right.kind} value so."
        raise InputError(cause, 'Compare numbers with numbers, and text with == "text".')
    result = _COMPARISONS[type(sign)](left.data, right.data)
    return _Value("boolean", np.where(pd.isna(left.data) | pd.isna(right.data), np.nan, result))


def _choose(test: _Value, first: _Value, second: _Value) -> _Value:
    if first.kind != second.kind:
        cause = f"The formula gives a {first.kind} value or a {second.kind} value."
        raise InputError(cause, "Give both sides of `else` the same type.")
    data = np.where(_truth(test) == 1, first.data, second.data)
    data[np.isnan(test.data)] = None
    return _Value(first.kind, data)


def _call(name: str, arguments: list[_Value]) -> _Value:
    if name not in FUNCTIONS:
        raise InputError(f"There is no function “{name}”.", f"Use: {', '.join(FUNCTIONS)}.")
    if name in _OF_SEVERAL and len(arguments) > 1:
        if all(argument.kind == "date" for argument in arguments):
            return _Value("date", reduce(_OF_SEVERAL[name], (a.data for a in arguments)))
        return _numeric(lambda *data: reduce(_OF_SEVERAL[name], data), arguments)
    if name in _OF_SEVERAL or len(arguments) != 1:
        count = "two or more values" if name in _OF_SEVERAL else "one value"
        raise InputError(f"“{name}” takes {count}.", _HELP)
    if name == "missing":
        return _Value("boolean", pd.isna(arguments[0].data).astype(float))
    return _numeric(_OF_ONE[name], arguments)
