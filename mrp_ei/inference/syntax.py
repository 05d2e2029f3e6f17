"""Split a formula into tokens, and read the arithmetic inside its calls as Python reads it."""

import ast
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<quoted>`[^`]*`)|(?P<text>'[^']*'|"[^"]*")
    |(?P<symbol>%in%|%%|\*\*|//|\|\||[<>=!]=|[-+*/^:|~()\[\]{},<>=&!%])
    |(?P<name>[^\W\d](?:[\w.]|[^\x00-\x7f\s])*))""",
    re.VERBOSE,
)
# R's spellings. As words, & and | bind less tightly than comparisons, as they do in R.
_IN_PYTHON = {"^": "**", "%%": "%", "&": "and", "|": "or", "!": "not", "{": "(", "}": ")"}
_WORDS = {"TRUE": "True", "FALSE": "False"} | {w: w for w in ("True", "False", "and", "or", "not")}
_CLOSING = {"(": ")", "[": "]", "{": "}"}


class FormulaError(ValueError):
    """What is wrong with part of a formula. Its catcher knows which formula."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem)
        self.remedy = remedy


@dataclass(frozen=True)
class Token:
    kind: Literal["number", "quoted", "text", "symbol", "name", "end"]
    value: str

    @property
    def is_name(self) -> bool:
        return self.kind in ("name", "quoted")


END = Token("end", "")


def unexpected(token: Token) -> FormulaError:
    found = "it ends too soon" if token is END else f"unexpected '{token.value}'"
    return FormulaError(f"it cannot be parsed ({found})")


@dataclass
class Tokens:
    """The tokens that are still to be read, last first."""

    left: list[Token] = field(default_factory=list)

    @classmethod
    def of(cls, text: str) -> "Tokens":
        text, found, place = unicodedata.normalize("NFC", text).strip(), [], 0
        while place < len(text):
            if not (match := _TOKEN.match(text, place)):
                mark = text[place:].lstrip()[0]
                if mark in "`'\"":
                    raise FormulaError(f"it cannot be parsed (a {mark} is not closed)")
                raise unexpected(Token("symbol", mark))
            kind, value, place = match.lastgroup, match[0].strip(), match.end()
            found.append(Token(kind, value[1:-1] if kind in ("quoted", "text") else value))  # type: ignore[arg-type]
        return cls(found[::-1])

    def next(self) -> Token:
        return self.left.pop() if self.left else END

    def at(self, *symbols: str) -> bool:
        return bool(self.left) and self.left[-1].kind == "symbol" and self.left[-1].value in symbols

    def take(self, *symbols: str) -> str:
        """The next token if it is one of `symbols`, or else nothing."""
        return self.next().value if self.at(*symbols) else ""

    def expect(self, symbol: str) -> None:
        if not self.take(symbol):
            raise unexpected(self.next())

    def bracketed(self) -> list[Token]:
        """From the bracket that comes next to its partner."""
        found = [self.next()]
        while not self.at(*_CLOSING.values()) and self.left:
            found += self.bracketed() if self.at(*_CLOSING) else [self.next()]
        self.expect(_CLOSING[found[0].value])
        return [*found, Token("symbol", _CLOSING[found[0].value])]


def arithmetic(tokens: list[Token]) -> ast.expr:
    """Python's own tree of an expression, whose names may hold any character. It is never run."""
    names: dict[str, str] = {}

    def spelt(token: Token) -> str:
        if token.kind == "name" and token.value in _WORDS:
            return _WORDS[token.value]
        if token.is_name:
            names[stand_in := f"_{len(names)}"] = token.value
            return stand_in
        return repr(token.value) if token.kind == "text" else _IN_PYTHON.get(*[token.value] * 2)

    try:
        tree = ast.parse(" ".join(map(spelt, tokens)), mode="eval").body
    except (SyntaxError, ValueError, MemoryError):
        written = "".join(token.value for token in tokens)
        raise FormulaError(f"it cannot be parsed ({written} is not arithmetic)") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names[node.id]
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = names[node.arg]
    return tree
