"""Errors and warnings about users' data."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

MOST_NAMED = 5


class InputError(ValueError):
    """Bad input: where it is, what is wrong with it, and what to do."""

    def __init__(self, source: str, problem: str, remedy: str) -> None:
        super().__init__(source, problem, remedy)
        self.source, self.problem, self.remedy = source, problem, remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.problem}. {self.remedy}"


class DataWarning(UserWarning):
    """Something in the data that the reader of a result should know."""


@contextmanager
def caught_warnings() -> Iterator[list[str]]:
    """A list that has the block's warnings about data, once it has ended."""
    said: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        yield said
    said += [str(each.message) for each in caught or [] if each.category is DataWarning]


def listing(names: Iterable[object], most: int = MOST_NAMED) -> str:
    """Quote a few names, and count the rest."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def plural(count: int, noun: str) -> str:
    """`3 units`, `1 unit`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
