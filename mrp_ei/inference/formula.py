"""Parse a formula into terms, by the algebra of R and lme4."""

import ast
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from mrp_ei.inference.expressions import Part
from mrp_ei.inference.syntax import FormulaError, Token, Tokens, arithmetic, unexpected
from mrp_ei.inference.transforms import FACTORS
from poststrat import InputError

_EXAMPLE = (
    "Write it like: vote ~ sex + (1|age) + (1|area). Quote a level: vote['Did not vote']. Put "
    "backticks around a name with spaces or symbols: (1|`age group`)."
)
# Crossing doubles the terms with each variable, so a short formula could fill the memory.
MOST_TERMS, MOST_IN_INTERACTION = 500, 8
# Those that multiply terms, the loosest first.
_OPERATORS = (("*", "/"), ("%in%",), (":",))

# The parts that a term multiplies. The intercept has none.
Product = tuple[Part, ...]


def variables_of(products: Iterable[Product]) -> set[str]:
    return {name for product in products for part in product for name in part.variables}


@dataclass(frozen=True)
class Group:
    """`(products | factors)`."""

    products: tuple[Product, ...]
    factors: tuple[str, ...]

    @property
    def variables(self) -> set[str]:
        return variables_of(self.products) | set(self.factors)


@dataclass(frozen=True, eq=False)
class Formula:
    """A parsed formula.

    `successes` are the answers in `vote[a, b] ~`, and `tallies` the counts in `cbind(a, b) ~`.
    `categorical` are the variables that only define groups or stand alone in C() and its like.
    """

    text: str
    outcome: str | None
    successes: tuple[str, ...]
    tallies: tuple[Part, ...]
    common: tuple[Product, ...]
    groups: tuple[Group, ...]
    categorical: set[str]

    def error(self, problem: str, remedy: str) -> InputError:
        return _error(self.text, problem, remedy)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """A fault in one of its parts is reported as this formula's."""
        try:
            yield
        except FormulaError as error:
            raise self.error(str(error), error.remedy) from None

    @property
    def success(self) -> str | None:
        return " or ".join(self.successes) or None

    @property
    def has_intercept(self) -> bool:
        return () in self.common

    @property
    def common_variables(self) -> set[str]:
        return variables_of(self.common)

    @property
    def variables(self) -> list[str]:
        return sorted(self.common_variables.union(*(group.variables for group in self.groups)))

    @property
    def parts(self) -> list[Part]:
        products = [*self.common, *(p for group in self.groups for p in group.products)]
        return list(dict.fromkeys(part for product in products for part in product))

    def plus(self, other: "Formula") -> "Formula":
        """With the terms of both, and an intercept."""
        common, groups = _distinct(((), *self.common, *other.common)), self.groups + other.groups
        return replace(self, common=common, groups=tuple(dict.fromkeys(groups)))

    def without(self, variables: Collection[str]) -> "Formula":
        """The formula less every term that uses one of `variables`."""

        def kept(products: Iterable[Product]) -> tuple[Product, ...]:
            return tuple(p for p in products if variables_of([p]).isdisjoint(variables))

        groups = [Group(kept(group.products), group.factors) for group in self.groups]
        groups = [g for g in groups if g.products and g.variables.isdisjoint(variables)]
        return replace(self, common=kept(self.common), groups=tuple(groups))


def _error(text: str, problem: str, remedy: str) -> InputError:
    return InputError(f"the formula '{text}'", problem, remedy)


def parse(text: str) -> Formula:
    try:
        tokens = Tokens.of(text)
        named = not tokens.take("~") and Token("symbol", "~") in tokens.left
        outcome, successes, tallies = _outcome(tokens) if named else (None, (), ())
        found = _sum(tokens)
        if tokens.left:
            raise unexpected(tokens.next())
    except FormulaError as error:
        raise _error(text, str(error), error.remedy or _EXAMPLE) from None
    except RecursionError:
        raise _error(text, "it is nested too deeply", _EXAMPLE) from None
    if not (found.with_intercept or found.groups):
        raise _error(text, "it has no terms", _EXAMPLE)
    formula = Formula(text, outcome, successes, tallies, found.with_intercept, found.groups, set())
    as_they_are = variables_of((part,) for part in formula.parts if not _only_labels(part))
    return replace(formula, categorical=set(formula.variables) - as_they_are)


def _only_labels(part: Part) -> bool:
    match part.tree:
        case ast.Call(_, [ast.Name(), *_]):
            return part.function in FACTORS
    return False


def _outcome(tokens: Tokens) -> tuple[str, tuple[str, ...], tuple[Part, ...]]:
    name, successes, tallies = tokens.next(), list[str](), list[Part]()
    if name == Token("name", "cbind") and tokens.at("("):
        match arithmetic(tokens.bracketed()):
            case ast.Tuple([_, _, *_] as counts):
                tallies = [Part.of(count) for count in counts]
        if len(set(tallies)) < max(len(tallies), 2):
            remedy = "Write it like: cbind(yes, no), or cbind(yes, asked - yes)."
            raise FormulaError("cbind() takes two or more different counts", remedy)
        name = Token("name", f"cbind({', '.join(tally.name for tally in tallies)})")
    elif tokens.take("["):
        while not successes or tokens.take(","):
            sign, answer = tokens.take("-"), tokens.next()
            if answer.kind in ("symbol", "end"):
                raise unexpected(answer)
            successes.append(sign + answer.value)
        tokens.expect("]")
    if not (name.is_name and tokens.take("~")):
        remedy = f"Name a column, some of its answers as in q['a', 'b'], or cbind(). {_EXAMPLE}"
        raise FormulaError("the outcome must be a column of choices", remedy)
    return name.value, tuple(dict.fromkeys(successes)), tuple(tallies)


@dataclass(frozen=True)
class _Sum:
    """`intercept` is None until a 0 or a 1 says."""

    products: tuple[Product, ...] = ()
    intercept: bool | None = None
    groups: tuple[Group, ...] = ()

    @property
    def with_intercept(self) -> tuple[Product, ...]:
        return self.products if self.intercept is False else ((), *self.products)

    def plain(self, where: str) -> tuple[Product, ...]:
        if self.groups or self.intercept is not None:
            raise FormulaError(f"a 0, a 1 or a group term cannot stand {where}")
        return self.products


def _distinct(products: Iterable[Product]) -> tuple[Product, ...]:
    """As sets of parts, so that a:b is b:a and a:a is a."""
    found: dict[frozenset[Part], Product] = {}
    for product in products:
        found.setdefault(frozenset(product), tuple(dict.fromkeys(product)))
        if len(found) > MOST_TERMS or len(set(product)) > MOST_IN_INTERACTION:
            problem = f"it has over {MOST_TERMS} terms, or one of over {MOST_IN_INTERACTION} parts"
            raise FormulaError(problem, "Drop an interaction.")
    return tuple(found.values())


def _crossed(left: Iterable[Product], right: Collection[Product]) -> tuple[Product, ...]:
    return _distinct(a + b for a in left for b in right)


def _sum(tokens: Tokens) -> _Sum:
    total, sign = _Sum(), tokens.take("+", "-") or "+"
    while sign:
        while more := tokens.take("+", "-"):
            sign = "+" if more == sign else "-"
        term = _product(tokens)
        if sign == "+":
            products = _distinct(total.products + term.products)
        elif term.groups:
            raise FormulaError("a group term cannot be subtracted", "Leave it out.")
        else:
            removed = [set(product) for product in term.products]
            products = tuple(p for p in total.products if set(p) not in removed)
        intercept = total.intercept if term.intercept is None else term.intercept == (sign == "+")
        total, sign = _Sum(products, intercept, total.groups + term.groups), tokens.take("+", "-")
    return total


def _product(tokens: Tokens, precedence: int = 0) -> _Sum:
    if precedence == len(_OPERATORS):
        return _power(tokens)
    total = _product(tokens, precedence + 1)
    while operator := tokens.take(*_OPERATORS[precedence]):
        sides = total, _product(tokens, precedence + 1)
        left, right = (side.plain(f"beside a {operator}") for side in sides)
        if operator == "/":
            products = left + _crossed([sum(left, ())], right)
        elif operator == "%in%":
            products = _crossed(left, [sum(right, ())])
        else:
            products = (left + right) * (operator == "*") + _crossed(left, right)
        total = _Sum(_distinct(products))
    return total


def _power(tokens: Tokens) -> _Sum:
    bracketed, base = tokens.at("("), _atom(tokens)
    if not tokens.take("^", "**"):
        return base
    order, products = tokens.next(), base.plain("under a power")
    if not bracketed or order.value not in map(str, range(1, MOST_TERMS)):
        remedy = "Write I(x**2) for a square, or (a + b + c)**2 for every pair's interaction."
        raise FormulaError(
            "a power outside I() crosses several terms a whole number of times", remedy
        )
    for _ in range(1, min(int(order.value), len(products))):
        products = _distinct(products + _crossed(products, base.products))
    return _Sum(products)


def _atom(tokens: Tokens) -> _Sum:
    if tokens.at("{"):
        return _Sum(((Part.of(arithmetic([Token("name", "I"), *tokens.bracketed()])),),))
    if tokens.take("("):
        inside = _sum(tokens)
        if tokens.take("|", "||"):
            inside = _Sum(groups=_groups(inside, _sum(tokens)))
        tokens.expect(")")
        return inside
    token = tokens.next()
    if token.kind == "number" and token.value in ("0", "1"):
        return _Sum(intercept=token.value == "1")
    if not token.is_name:
        raise unexpected(token)
    tree = arithmetic([token, *tokens.bracketed()]) if tokens.at("(") else ast.Name(token.value)
    return _Sum(((Part.of(tree),),))


def _groups(effects: _Sum, by: _Sum) -> tuple[Group, ...]:
    def column(part: Part) -> str:
        match part.tree:
            case ast.Name(name) | ast.Call(ast.Name("factor" | "as.factor"), [ast.Name(name)], []):
                return name
        remedy = "Name a column after the bar, as in (1|area)."
        raise FormulaError(f"'{part.name}' cannot define groups", remedy)

    if effects.groups or not effects.with_intercept or not by.plain("after a bar"):
        raise FormulaError("a group term needs effects before its bar, and columns after it")
    factors = (tuple(dict.fromkeys(map(column, product))) for product in by.products)
    return tuple(Group(effects.with_intercept, names) for names in factors)
