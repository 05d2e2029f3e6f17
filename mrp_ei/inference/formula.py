"""Parse an lme4/bambi formula, allowing only arithmetic and known functions."""

import copy
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulae.environment import Environment
from formulae.parser import Parser
from formulae.resolver import Resolver
from formulae.scanner import Scanner
from formulae.terms import Intercept, Model, Variable
from formulae.terms.call_resolver import LazyCall, LazyOperator, LazyValue, LazyVariable

from poststrat import InputError, labels
from poststrat.errors import listing

_ARITHMETIC = {
    prefix + name: getattr(np, name)
    for name in ("abs", "exp", "log", "log1p", "log2", "log10", "sqrt")
    for prefix in ("", "np.")
}
_TRANSFORMS = ("C", "I", "S", "T", "bs", "center", "poly", "scale", "standardize")
FUNCTIONS = (*_TRANSFORMS, *_ARITHMETIC, "Sum", "Treatment")
_EXAMPLE = (
    "Write it like: vote ~ sex + (1|age) + (1|area). Quote a level: vote['Did not vote']. Put "
    "backticks around a name with spaces or symbols: (1|`age group`)."
)
# A spline or polynomial with more columns than this is a slip, and could fill the memory.
MOST_DEGREES = 50


class _Scanner(Scanner):  # type: ignore[misc]
    """formulae's ends a quoted level at an apostrophe, and never ends an unclosed backtick."""

    def _quoted(self) -> str:
        mark = self.code[self.start]
        self.current = self.code.find(mark, self.start + 1) + 1
        if not self.current:
            raise ValueError(f"a {mark} is not closed")
        return str(self.code[self.start + 1 : self.current - 1])

    def char(self) -> None:
        self.add_token("STRING", self._quoted())

    def backquote(self) -> None:
        """A name like any other, so that it too can take a level."""
        name = self._quoted()
        self.add_token("IDENTIFIER")
        self.tokens[-1].lexeme = name


def environment() -> Any:
    """All that a formula can reach, besides its data and formulae's own transforms."""
    plain = {name: function for name, function in _ARITHMETIC.items() if "." not in name}
    return Environment([{**plain, "np": np}])


@dataclass(frozen=True, eq=False)
class Formula:
    """A parsed formula. `success` is the level in `vote[level] ~ ...`.

    `categorical` are the variables that only define groups or stand inside C(), S() or T().
    """

    text: str
    outcome: str | None
    success: str | None
    variables: list[str]
    categorical: set[str]
    _model: Any

    def error(self, problem: str, remedy: str) -> InputError:
        return InputError(f"the formula '{self.text}'", problem, remedy)

    def common(self) -> Any:
        """A fresh formulae model of the common terms. Evaluating one changes it."""
        return Model(*map(unshared, self._model.common_terms))

    def groups(self) -> list[tuple[Any, list[str]]]:
        """Each group term's expression and its grouping variables."""
        return [
            (unshared(term.expr), [part.name for part in term.factor.components])
            for term in self._model.group_terms
        ]

    @property
    def has_intercept(self) -> bool:
        return any(isinstance(term, Intercept) for term in self._model.common_terms)


def unshared(term: Any) -> Any:
    """`a*b` shares `a` between terms that may code it differently; give each its own."""
    return copy.deepcopy(term)


def parse(text: str) -> Formula:
    source = f"the formula '{text}'"
    try:
        body = unicodedata.normalize("NFC", text).strip().removeprefix("~")
        parser = Parser(_Scanner(body).scan())
        tree = parser.parse()
        if not parser.at_end():
            raise ValueError(f"unexpected '{parser.peek().lexeme}'")
        model = Resolver(tree).resolve()
        model = model if isinstance(model, Model) else Model(model)
        groups = [(term.expr, term.factor) for term in model.group_terms]
    # formulae raises whatever its scanner, parser or operators happen to hit.
    except Exception as error:
        raise InputError(source, f"it cannot be parsed ({error})", _EXAMPLE) from None

    terms = [*model.common_terms, *(part for group in groups for part in group)]
    if not terms:
        raise InputError(source, "it has no terms", _EXAMPLE)
    parts = [part for term in terms for part in getattr(term, "components", [])]
    for name in (name for part in parts for name in functions_of(part)):
        if name not in FUNCTIONS:
            allowed = listing((f for f in FUNCTIONS if "." not in f), 20)
            remedy = f"{labels.hint(name, FUNCTIONS)}The functions are {allowed}."
            raise InputError(source, f"'{name}' is not a function that formulas may use", remedy)
    for node in (node for part in parts for node in _nodes(getattr(part, "call", None))):
        _confine(node, source)
    for _, factor in groups:
        if not all(isinstance(part, Variable) for part in factor.components):
            problem = f"'{factor.name}' cannot define groups"
            raise InputError(source, problem, "Name a column after the bar, as in (1|area).")

    outcome = success = None
    if model.response is not None:
        response = model.response.term.components[0]
        if not isinstance(response, Variable):
            raise InputError(source, "the outcome must be a column of choices", _EXAMPLE)
        outcome, success = str(response.name), response.reference
    variables = sorted({name for part in parts for name in variables_of(part)})
    plain = [*model.common_terms, *(expression for expression, _ in groups)]
    as_they_are = {
        name
        for part in (part for term in plain for part in getattr(term, "components", []))
        if functions_of(part)[:1] not in (["C"], ["S"], ["T"])
        for name in variables_of(part)
    }
    return Formula(text, outcome, success, variables, set(variables) - as_they_are, model)


def functions_of(part: Any) -> list[str]:
    """The functions that one part of a term calls, outermost first."""
    nodes = _nodes(getattr(part, "call", None))
    return [node.callee for node in nodes if isinstance(node, LazyCall)]


def variables_of(term: Any) -> set[str]:
    return {str(name) for name in term.var_names} - {"", "Sum", "Treatment"}


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for child in (*getattr(node, "args", []), *getattr(node, "kwargs", {}).values()):
        yield from _nodes(child)


def _literals(nodes: Iterable[Any]) -> list[Any]:
    return [
        n
        for node in nodes
        for n in _nodes(node)
        if isinstance(n, LazyValue) and isinstance(n.value, int)
    ]


def _confine(node: Any, source: str) -> None:
    """Keep a known function or operator from overwriting data, or from running without end."""
    if isinstance(node, LazyOperator):
        constants = (
            a for a in node.args if not any(isinstance(n, LazyVariable) for n in _nodes(a))
        )
        # Whole numbers can grow without limit, and can repeat text.
        for literal in _literals(constants):
            literal.lexeme, literal.value = str(literal), float(str(int(literal.value)))
    elif not isinstance(node, LazyCall):
        return
    elif node.callee in _ARITHMETIC and (len(node.args) != 1 or node.kwargs):
        raise InputError(
            source, f"{node.callee}() takes one argument", "Write it like: log(x + 1)."
        )
    elif node.callee in ("bs", "poly"):
        sizes = [*node.args[1:], *(node.kwargs.get(name) for name in ("df", "degree"))]
        if any(literal.value > MOST_DEGREES for literal in _literals(sizes)):
            problem = f"{node.callee}() takes at most {MOST_DEGREES} degrees"
            raise InputError(source, problem, "Three to six are usually enough.")
