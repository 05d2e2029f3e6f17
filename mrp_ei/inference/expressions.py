"""The parts of a formula's terms: columns, arithmetic on them, and a few known functions."""

import ast
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.inference import transforms
from mrp_ei.inference.syntax import FormulaError
from mrp_ei.inference.transforms import BASES, CONTRASTS, FACTORS, SCALINGS
from poststrat import labels
from poststrat.arrays import Bools, Floats
from poststrat.errors import listing

_ELEMENTWISE: dict[str, Callable[[Any], Any]] = {
    prefix + name: getattr(np, name)
    for name in ("abs", "exp", "log", "log1p", "log2", "log10", "sqrt")
    for prefix in ("", "np.")
}
_LEARNERS = FACTORS | BASES | SCALINGS
FUNCTIONS = ("I", *_LEARNERS, *_ELEMENTWISE, *CONTRASTS)
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


@dataclass(frozen=True)
class Part:
    """A column or a call, which terms multiply together. `function` is the outermost one."""

    key: str
    name: str = field(compare=False)
    function: str = field(compare=False)
    variables: frozenset[str] = field(compare=False)
    tree: ast.expr = field(compare=False)

    @classmethod
    def of(cls, tree: ast.expr) -> "Part":
        variables = frozenset(_checked(tree, outermost=True))
        if not variables:
            raise FormulaError(f"'{ast.unparse(tree)}' uses no column", "Take it out.")
        return cls(ast.dump(tree), ast.unparse(tree), _function(tree), variables, tree)


def _function(node: ast.expr) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _checked(node: ast.expr, outermost: bool = False) -> Iterator[str]:
    """The columns that an expression uses. Whatever is not plain arithmetic is refused."""
    match node:
        case ast.Name(name):
            yield name
        case ast.Constant(int() | float() | str()):
            pass
        case ast.Call(_, arguments, keywords):
            _check_call(_function(node), node, outermost)
            first = arguments[0] if arguments else keywords[0].value
            yield from _checked(first)
        case ast.BinOp() | ast.UnaryOp() | ast.BoolOp() | ast.Compare():
            for child in ast.iter_child_nodes(node):
                if isinstance(child, ast.expr):
                    yield from _checked(child)
                elif type(child) not in _OPERATORS:
                    raise FormulaError(f"'{ast.unparse(node)}' is not arithmetic")
        case _:
            raise FormulaError(f"'{ast.unparse(node)}' is not arithmetic")


def _require_known(name: str) -> None:
    if name not in FUNCTIONS:
        allowed = listing((f for f in FUNCTIONS if "." not in f), 25)
        remedy = f"{labels.hint(name, FUNCTIONS)}The functions are {allowed}."
        raise FormulaError(f"'{name}' is not a function that formulas may use", remedy)


def _check_call(name: str, call: ast.Call, outermost: bool) -> None:
    _require_known(name)
    if name in CONTRASTS or (name in FACTORS | BASES and not outermost):
        raise FormulaError(f"{name}() cannot stand there", "Write it like: C(x, Sum) + bs(log(z)).")
    if not call.args or (name not in FACTORS | BASES and (call.args[1:] or call.keywords)):
        raise FormulaError(f"{name}() takes one argument first", "Write it like: log(x + 1).")
    if name in _LEARNERS:
        transforms.check_sizes(name, _bound(_LEARNERS[name], call, None).arguments)


def _bound(function: Callable[..., Any], call: ast.Call, *first: Any) -> inspect.BoundArguments:
    """The call's settings, with `first` in place of its first arguments."""
    named = {str(keyword.arg): _setting(keyword.value) for keyword in call.keywords}
    signature, name = inspect.signature(function), _function(call)
    try:
        return signature.bind(*first, *map(_setting, call.args[len(first) :]), **named)
    except TypeError as error:
        remedy = f"Its arguments are {listing(signature.parameters, 8)}."
        raise FormulaError(f"{name}() cannot be called so ({error})", remedy) from None


def _setting(node: ast.expr) -> Any:
    """A function's later argument: a number, a label, a list of those, or a contrast."""
    name = _function(node)
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("c"), items, []):
            return [*map(_setting, items)]
        case ast.Name(contrast) if contrast in CONTRASTS:
            return CONTRASTS[contrast]()
        case ast.Call() if name in CONTRASTS:
            return CONTRASTS[name](*_bound(CONTRASTS[name], node).args)
        case ast.Call():
            _require_known(name)
    remedy = "Write a number, a quoted label, or a list such as c(30, 50)."
    raise FormulaError(f"'{ast.unparse(node)}' cannot be a function's setting", remedy)


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Evaluates a part. Scales, knots and levels are learnt from the first rows that it meets."""

    part: Part
    learnt: dict[str, Any] = field(default_factory=dict)

    @property
    def coding(self) -> transforms.Levels | None:
        """The part's levels, if it is categorical, as labels and comparisons are."""
        found = self.learnt.get(self.part.key)
        return found if isinstance(found, transforms.Levels) else None

    def __call__(self, rows: pd.DataFrame) -> Any:
        """Numbers (row) or (row, column); or if it has a `coding`, each row's level."""
        part = self.part
        try:
            with np.errstate(all="ignore"):
                values = self._value(part.tree, rows)
                if part.function in FACTORS:
                    return values
                if not (self.coding or _is_label(values) or values.dtype == bool):
                    return values
                if not self.coding:
                    self.learnt[part.key] = transforms.factor(values)
                return self.learnt[part.key](values)
        except FormulaError as error:
            problem = f"'{part.name}' cannot be evaluated ({error})"
            raise FormulaError(problem, error.remedy or "Check its arguments.") from None

    def _value(self, node: ast.expr, rows: pd.DataFrame) -> Any:
        def numbers(node: ast.expr) -> Floats:
            return _numbers(self._value(node, rows), node)

        match node:
            case ast.Name(name):
                is_number = rows[name].dtype.kind in "iuf"
                return rows[name].to_numpy(float) if is_number else pd.Categorical(rows[name])
            case ast.Constant(value):
                # As floats, powers overflow at once, where whole numbers grow without limit.
                return value if isinstance(value, str) else np.float64(str(value + 0))  # type: ignore[operator]
            case ast.BinOp(left, operator, right):
                return _OPERATORS[type(operator)](numbers(left), numbers(right))
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](numbers(operand))
            case ast.BoolOp(word, operands):
                return reduce(_OPERATORS[type(word)], map(numbers, operands))
            case ast.Compare(left, tests, rest):
                sides = [(self._value(side, rows), side) for side in (left, *rest)]
                return reduce(np.logical_and, map(_compared, tests, sides, sides[1:]))
        assert isinstance(node, ast.Call)
        name, first, key = _function(node), node.args[0], ast.dump(node)
        values = self._value(first, rows) if name in ("I", *FACTORS) else numbers(first)
        if name not in _LEARNERS:
            return values if name == "I" else _ELEMENTWISE[name](values)
        if not _is_label(values) and not (np.ndim(values) and np.isfinite(values).all()):
            raise FormulaError(f"{ast.unparse(first)} is not a column of finite numbers")
        if key not in self.learnt:
            bound = _bound(_LEARNERS[name], node, values)
            self.learnt[key] = _LEARNERS[name](*bound.args, **bound.kwargs)
        return self.learnt[key](values)


def _is_label(values: Any) -> bool:
    return isinstance(values, pd.Categorical | str)


def _numbers(values: Any, node: ast.expr) -> Floats:
    if _is_label(values):
        remedy = "Labels can only be compared, as in I(sex == 'Female')."
        raise FormulaError(f"{ast.unparse(node)} holds labels, not numbers", remedy)
    return np.asarray(values, dtype=float)


def _compared(test: ast.cmpop, *sides: tuple[Any, ast.expr]) -> Bools:
    (first, _), (second, _) = sorted(sides, key=lambda s: not isinstance(s[0], pd.Categorical))
    if isinstance(test, ast.Eq | ast.NotEq) and isinstance(first, pd.Categorical):
        if isinstance(second, pd.Categorical):
            same = labels.locate_rows(second, first.categories) == first.codes
            return np.asarray(same == isinstance(test, ast.Eq))
        if not np.ndim(second):
            same = first.codes == transforms.place_of(second, list(first.categories))
            return np.asarray(same == isinstance(test, ast.Eq))
    numbers = [_numbers(*side) for side in sides]
    if any(np.isnan(side).any() for side in numbers):
        raise FormulaError("it compares something that is not a number")
    return np.asarray(_OPERATORS[type(test)](*numbers))
