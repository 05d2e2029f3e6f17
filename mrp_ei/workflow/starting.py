"""Write a commented project.toml for a user's files."""

import json
import os
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from mrp_ei.inputs.columns import MOST_MIXED_LABELS
from mrp_ei.workflow.checking import check
from mrp_ei.workflow.published import Guess, paired
from mrp_ei.workflow.roles import MAPS, TABLES, Found, identify
from poststrat import DataWarning, InputError, labels, words
from poststrat.errors import listing
from poststrat.margins import variables_in
from poststrat.table import Table

_EARLIER = re.compile("first|from|before|past|previous|party|last", re.I)
_PRESENT = ("vote", "choice", "intention", "vote_intention")
# Beyond this many, area predictors are offered in a comment for the user to choose from.
MOST_PREDICTORS = 8


def _quoted(name: str) -> str:
    return name if name.isidentifier() and name.isascii() else f"`{name}`"


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        keys = (k if re.fullmatch(r"[A-Za-z0-9_-]+", k) else _toml(k) for k in value)
        return f"{{ {', '.join(map('{} = {}'.format, keys, map(_toml, value.values())))} }}"
    return json.dumps(value, ensure_ascii=False)


def _reading(step: str, table: str, guess: Guess | None) -> Iterator[str]:
    if guess:
        yield f"\n[{step}.read.{table if table.isalpha() else _toml(table)}]"
        yield from (f"# {labels.tidy(line)}" for line in guess.advice)
        yield from (_line(key, value) for key, value in guess.settings.items() if value)


def _line(key: str, value: object, comment: str = "", active: bool = True) -> str:
    line = f"{key} = {_toml(value)}"
    return ("" if active else "# ") + line + (f"  # {comment}" if comment else "")


def _lateness(name: str) -> tuple[bool, list[str]]:
    return not _EARLIER.search(name), re.findall(r"(?<!\d)(?:1[89]|20)\d\d", name)[:1]


def _size(table: Table, column: str) -> int:
    return len(table.labels(column, blanks=True).categories)


def _is_measured(table: Table, column: str) -> bool:
    """Whether a column holds quantities, and not the codes of categories."""
    values = np.unique(table.parsed(column))
    values = values[np.isfinite(values)]
    return bool((values % 1).any() or (len(values) > 2 and np.ptp(values) > 2 * len(values)))


def _is_area(table: Table, column: str) -> bool:
    """Whether a column only numbers the areas."""
    pairs = table.rows[[table.require("area"), column]].drop_duplicates()
    return len(pairs) == _size(table, column) == _size(table, "area")


class _Draft:
    """The files by role. Those that are taken are crossed off."""

    def __init__(self, found: Sequence[Found], folder: Path) -> None:
        self.left, self.folder = list(found), folder

    def all(self, role: str) -> list[Found]:
        own = [found for found in self.left if found.role == role]
        return sorted(own, key=lambda found: _lateness(found.path.name))

    def first(self, role: str) -> Found | None:
        return next(iter(self.all(role)), None)

    def name(self, found: Found) -> str:
        self.left = [other for other in self.left if other is not found]
        return Path(os.path.relpath(found.path, self.folder)).as_posix()

    def optional(self, key: str, role: str, comment: str, example: str = "") -> str:
        found = self.first(role)
        return _line(
            key, self.name(found) if found else example or f"{key}.csv", comment, bool(found)
        )


def _frame(draft: _Draft, variables: list[str]) -> Iterator[str]:
    crossed = draft.all("frame") if len(draft.all("frame")) > 1 else []
    margins = draft.all("margins") + crossed
    if not margins or (draft.first("frame") and not crossed):
        return
    for table in filter(None, (found.table for found in margins)):
        variables += [name for name in variables_in(table) if name != table.find("area")]
    yield "\n[frame]  # people of each type in each area"
    yield draft.optional("seed", "seed", "how the variables go together")
    yield _line("margins", [draft.name(found) for found in margins], "each area's census totals")
    for found in margins:
        yield from _reading("frame", found.path.name, found.guess)


def _estimate(draft: _Draft, variables: list[str]) -> Iterator[str]:
    survey, frame, areas = draft.first("survey"), draft.first("frame"), draft.first("areas")
    if frame and frame.table:
        variables = frame.table.others("area", "count")
    if not (survey and survey.table and variables):
        return
    table = survey.table
    shared = list(dict.fromkeys(filter(None, map(table.find, variables))))
    rest = [
        c for c in table.others("area", "weight", *shared) if _size(table, c) <= MOST_MIXED_LABELS
    ]
    outcome = next(filter(None, map(table.find, _PRESENT)), rest[-1] if rest else "vote")
    measured = [v for v in shared if _is_measured(table, v)]
    shared = [v for v in shared if v not in measured and not _is_area(table, v)]
    terms = [_quoted(v) if _size(table, v) <= 2 else f"(1|{_quoted(v)})" for v in shared]
    terms += map(_quoted, measured[:MOST_PREDICTORS])
    offered = []
    if areas and areas.table:
        described = areas.table
        offered = [c for c in described.others("area") if np.isfinite(described.parsed(c)).all()]
        terms += map(_quoted, offered if len(offered) <= MOST_PREDICTORS else [])
        terms += ["(1|region)"] if described.find("region") else []
    yield "\n[estimate]  # opinion in every area"
    yield _line("survey", draft.name(survey))
    if frame:
        yield _line("frame", draft.name(frame))
    yield draft.optional("areas", "areas", "area-level predictors")
    if len(offered) > MOST_PREDICTORS:
        yield f"# Add those that matter to the formula: {listing(offered, 40)}"
    yield _line("formula", f"{_quoted(outcome)} ~ {' + '.join([*terms, '(1|area)'])}")
    yield _line("by", shared, "also report by these")
    yield _line("weights", table.find("weight") or "weight", "", bool(table.find("weight")))
    past = next((f for f in draft.all("results") if _EARLIER.search(f.path.name)), None)
    name = draft.name(past) if past else "past_results.csv"
    yield _line("past_results", name, "each area's last result", bool(past))
    recalled = [c for c in rest if c != outcome and re.search(r"past|recall|last|\d{2}", c, re.I)]
    yield _line(
        "past_vote",
        (*recalled, "past_vote")[0],
        "the survey's recalled vote",
        bool(past and recalled),
    )
    yield _line("calibrate", "results.csv", "national, regional or area results, if known", False)
    yield draft.optional("standing", "standing", "the options on each ballot")
    yield _line("exclude", ["Did not vote"], "report shares among the other options", False)
    yield from _reading("estimate", "survey", survey.guess)
    yield from _reading("estimate", "frame", frame.guess if frame else None)


def _exit_poll(draft: _Draft) -> Iterator[str]:
    voters, counts = draft.first("voters"), draft.all("counts")
    if not (voters and voters.table and counts):
        return
    table, terms = voters.table, []
    for column in table.others("district", "unit"):
        size, is_number = _size(table, column), np.isfinite(table.parsed(column)).mean() > 0.9
        if 1 < size <= MOST_MIXED_LABELS or (is_number and 1 < size < len(table.rows)):
            name = _quoted(column)
            name = f"C({name})" if is_number and 2 < size <= MOST_MIXED_LABELS else name
            terms.append(f"bs({name}, df=4)" if size > MOST_MIXED_LABELS else name)

    def districts(found: Found) -> set[str]:
        own = found.table
        return set(own.labels("district", blanks=True)) if own and own.find("district") else set()

    results = min(counts[::-1], key=lambda found: len(districts(found) ^ districts(voters)))
    left = draft.left
    yield "\n[exit_poll]  # which kinds of voter chose what"
    yield _line("voters", draft.name(voters))
    yield _line("results", draft.name(results), "votes in each unit")
    if len(counts) == 2:
        draft.left = [found for found in left if found is not voters]
    yield _line("formula", f"~ {' + '.join(terms) or 1}")
    yield draft.optional("survey", "answers", "individual answers")
    yield _line("opinion", True, "use [estimate] as the prior, in place of a survey", False)


def _transfers(draft: _Draft) -> Iterator[str]:
    guesses = None
    if len(counts := draft.all("counts")) < 2:
        counts = draft.all("published")[:2]
        if not (counts and (guesses := paired([f.guess for f in counts if f.guess]))):
            return
    yield "\n[transfers]  # who went from which option to which"
    yield _line("from", draft.name(counts[0]), "check the order: the earlier vote, or the groups")
    yield _line("to", draft.name(counts[:2][-1]))
    if guesses:
        known = all("electorate" in guess.settings["columns"] for guess in guesses)
        yield _line("turnout", True, "add non-voters, from each table's electorate", known)
    yield draft.optional("parties", "parties", "the party of each candidate")
    yield draft.optional("survey", "pairs", "respondents' from and to")
    yield _line("opinion", True, "use [estimate] as the prior, in place of a survey", False)
    yield _line("merge_below", 0.03, "report options under 3% as Other", False)
    for side, guess in zip(("from", "to"), guesses or (), strict=False):
        yield from _reading("transfers", side, guess)


def _voting_rights(draft: _Draft) -> Iterator[str]:
    """One table of precincts that holds both racial groups and candidates."""
    for found in draft.left:
        columns = found.table.columns if found.table else []
        groups = [name for name in columns if words.says(words.RACE, name)]
        groups = [name for name in groups if not words.says(words.SHARE, name)] or groups
        if found.table and len(groups) > 1:
            unit = next((c for c in columns if words.says(words.STATION, c)), columns[0])
            yield "\n[voting_rights]  # how each group voted"
            yield _line("groups", draft.name(found))
            yield _line("results", draft.name(found))
            yield _line("columns", {"unit": unit}, 'for shares, add total = "COLUMN"')
            yield _line("group_columns", groups, "everyone must be in exactly one")
            yield _line("contests", {"NAME": ["CANDIDATE"]}, "each contest's columns")
            return


def init(
    files: Sequence[str | Path] = (),
    out: str | Path = "project.toml",
    columns: Mapping[str, str] | None = None,
) -> Path:
    """Write a commented project.toml for your files.

    Parameters
    ----------
    files
        Files or folders. By default, the folder of `out`.
    out
        The project to write.
    columns
        Your names for standard columns, as in `{"unit": "precinct"}`.

    Returns
    -------
    Path

    Examples
    --------
    >>> path = init(["survey.csv", "seed.csv", "margins.csv"], "mine.toml")
    """
    out, paths = Path(out), list[Path]()
    if out.exists():
        raise InputError(str(out), "it exists already", "Delete it, or choose another with --out.")
    for path in map(Path, labels.listed(files) or [out.parent]):
        inside = sorted(p for p in path.glob("*") if p.suffix.lower() in (*TABLES, *MAPS))
        paths += inside if path.is_dir() else [path]
    found = [identify(path, dict(columns or {})) for path in paths]
    draft, variables = _Draft(found, out.parent), list[str]()
    steps = [
        *_frame(draft, variables),
        *_estimate(draft, variables),
        *_exit_poll(draft),
        *_transfers(draft),
    ]
    unfinished = [] if steps else list(_voting_rights(draft))
    if not (steps := steps + unfinished):
        seen = (
            ", ".join(f"{f.path.name} ({f.role or 'unknown'})" for f in draft.left) or "no tables"
        )
        raise InputError(
            str(out.parent),
            f"no step can be made from {seen}",
            "Give a survey and a frame or margins, two tables of counts by unit, or voters and "
            "counts. Name columns with --column, as in unit=precinct.",
        )
    lines = ["# Check with: mrp-ei check project.toml. Run with: mrp-ei run project.toml."]
    lines += ["# Paths are relative to this file. Remove a # to use the setting behind it."]
    lines += [_line("out", "results"), _line("level", 0.95, "the chance that an interval holds")]
    if columns:
        lines += ["\n[columns]", *(_line(ours, theirs) for ours, theirs in columns.items())]
    lines += [*steps, "\n[report]", _line("title", "Our report", "the heading", active=False)]
    lines += [draft.optional("boundaries", "boundaries", "for maps", "boundaries.geojson")]
    lines += [draft.optional("hexes", "hexes", "a HexJSON layout")] if draft.first("hexes") else []
    if draft.left:
        lines += [f"\n# Not used: {listing((draft.name(f) for f in list(draft.left)), 40)}"]
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text("\n".join(lines) + "\n", encoding="utf-8")
    if unfinished or any(own.guess for own in found if own not in draft.left):
        _add_gaps(out)
    return out


def _add_gaps(project: Path) -> None:
    """Say at the top of a project, and in a warning, what its guesses have left open."""
    errors = [labels.tidy(error) for own in check(project).errors.values() for error in own]
    lines = [line for error in errors for line in textwrap.wrap(f"TO FILL IN: {error}", 98)]
    text = "".join(f"# {line}\n" for line in lines) + project.read_text(encoding="utf-8")
    project.write_text(text, encoding="utf-8")
    for error in errors:
        warnings.warn(f"{project} needs more before it runs. {error}", DataWarning, stacklevel=3)
