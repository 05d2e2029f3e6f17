"""Checks on the settings that several verbs take."""

from collections.abc import Collection, Iterable, Sequence

from poststrat import InputError, labels
from poststrat.errors import listing

# Fewer draws cannot place the ends of an interval; more add nothing but memory.
FEWEST_DRAWS, MOST_DRAWS = 100, 20_000
DEFAULT_DRAWS = 1000
ENGINES = ("laplace", "nuts")


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError("level", f"{level} is not between 0 and 1", "For 95% intervals give 0.95.")


def check_seed_and_level(seed: int, level: float) -> None:
    check_level(level)
    if seed < 0:
        raise InputError("seed", f"{seed} is negative", "Give a whole number, 0 or more.")


def check_sampling(draws: int, seed: int, level: float) -> None:
    check_seed_and_level(seed, level)
    if not FEWEST_DRAWS <= draws <= MOST_DRAWS:
        remedy = f"Choose from {FEWEST_DRAWS} to {MOST_DRAWS:,}."
        raise InputError("draws", f"{draws:,} is out of range", remedy)


def check_survey_error(size: float) -> None:
    if not 0 <= size <= 10:
        raise InputError("survey-error", f"{size} is out of range", "Give 0 to 10.")


def check_merge_below(share: float) -> None:
    if not 0 <= share < 1:
        remedy = "To merge options under 3%, give 0.03."
        raise InputError("merge-below", f"{share} is not a share", remedy)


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
