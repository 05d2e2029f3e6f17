"""Checks on the settings that several verbs take."""

from collections.abc import Collection, Iterable, Sequence

from poststrat import InputError, labels
from poststrat.errors import listing

ENGINES = ("laplace", "nuts")


def excluded(source: str, names: Sequence[str], options: Sequence[str]) -> list[str]:
    """The known spellings of options to leave out of the shares."""
    found = choose_each(source, "option", names, options)
    if len(set(options) - set(found)) < 2:
        raise InputError("exclude", "fewer than two options would be left", "Exclude fewer.")
    return found


def choose(source: str, kind: str, name: object, known: Collection[str]) -> str:
    """The known spelling of a name that the user typed."""
    (found,) = labels.locate([name], known)
    if found < 0:
        remedy = f"{labels.hint(name, known)}Choose from {listing(known, 12)}."
        raise InputError(source, f"there is no {kind} '{name}'", remedy)
    return list(known)[int(found)]


def choose_each(
    source: str, kind: str, names: str | Iterable[str] | None, known: Collection[str]
) -> list[str]:
    return [choose(source, kind, name, known) for name in labels.listed(names)]
