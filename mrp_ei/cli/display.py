"""Summaries for the terminal. Users' labels are printed as plain text."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mrp_ei.results.bounds import Bounds
from mrp_ei.results.transfer_draws import TransferDraws
from poststrat.errors import caught_warnings, plural

if TYPE_CHECKING:
    from mrp_ei import ExitPoll, Opinion, Transfers, VotingRights
    from mrp_ei.storage.record import Record
    from mrp_ei.workflow.checking import Checked
    from mrp_ei.workflow.step import Outcome

MOST_ROWS, MOST_COLUMNS, MOST_PAIRS, MOST_GROUPS = 10, 6, 20, 30
LONGEST_LABEL = 20

_console = Console(markup=False, highlight=False, emoji=False)


def say(text: str, style: str = "") -> None:
    _console.print(Text(text, style), soft_wrap=True)


def _short(label: str) -> str:
    return label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"


def _spans(lower: pd.Series, upper: pd.Series, form: str) -> list[str]:
    return [f"{low:{form}} to {high:{form}}" for low, high in zip(lower, upper, strict=True)]


def formatted(values: Iterable[Any], form: str) -> list[str]:
    return ["" if pd.isna(value) else format(value, form) for value in values]


def show(*columns: tuple[str, Iterable[str]], labels: int = 1, most: int | None = None) -> None:
    """Print `most` rows of headed columns. The first are `labels`, and the rest numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for i, (name, _) in enumerate(columns):
        table.add_column(Text(name), justify="left" if i < labels else "right", no_wrap=i == 0)
    for row in islice(zip(*(values for _, values in columns), strict=True), most):
        table.add_row(*map(Text, row))
    _console.print(table)


@contextmanager
def warnings_after() -> Iterator[None]:
    with caught_warnings() as said:
        yield
    for warning in said:
        say(f"Warning: {warning}", "yellow")


def remarks(record: Record) -> None:
    for note in record.notes:
        say(note)
    for warning in record.warnings:
        say(f"Warning: {warning}", "yellow")


def written(path: Path) -> None:
    say(f"\nWrote {path}", "green")


def _opinion(name: str, result: Opinion) -> None:
    from mrp_ei.mrp.choices import with_options
    from mrp_ei.mrp.subject import is_election

    found, level = result.common, result.settings.level
    areas, respondents = len(result.model.frame.areas), result.facts.respondents
    say(f"\n{name} in {plural(areas, 'area')}, from {plural(respondents, 'respondent')}", "bold")
    each = result.counts.labels.astype("str").assign(share=result.counts.point)
    each = each[each["option"].isin(result.options)]
    if len(result.model.options) > 1:
        each["share"] /= each.groupby("area")["share"].transform("sum")
    spread = each.groupby("option")["share"].agg(["min", "max"])
    table = result.national().join(spread, on="option")
    if result.settings.family != "ordered":
        table = table.sort_values("share", ascending=False)
    fine, rough = (".3g", ".3g") if len(result.options) == 1 else (".1%", ".0%")
    columns = [
        ("Option", table["option"].tolist()),
        ("National", formatted(table["share"], fine)),
        (f"{100 * level:g}% interval", _spans(table["lower"], table["upper"], fine)),
        ("Across areas", _spans(table["min"], table["max"], rough)),
    ]
    if is_election(result):
        seats = with_options(result).seats().set_index("option")["seats"]
        columns.append(("Seats", formatted(seats.reindex(table["option"]), ".1f")))
    show(*columns)
    if found.r_hat is not None:
        say(
            f"NUTS: R-hat {found.r_hat:.3f}, smallest ESS {found.ess:.0f}, "
            f"{plural(found.divergences, 'divergence')}."
        )
    remarks(result.record)


def transfers(results: Mapping[str, Transfers], compares_groups: bool) -> None:
    for name, result in results.items():
        found = result.facts
        size = f"{plural(found.districts, 'district')}, {plural(found.units, 'unit')}"
        bounds = isinstance(result, Bounds)
        shown = "its bounds" if bounds else "± its sd"
        say(f"\n{name or 'Transfers'}: {size}. Percent of each row, {shown}", "bold")
        whole = result.total()
        cells = whole.summary()
        rows, columns = (
            cells.groupby(s)["count"].sum().sort_values()[::-1] for s in ("from", "to")
        )
        mark, pair = ("–", ["lower", "upper"]) if bounds else ("±", ["share", "sd"])
        text = [f"{a:.0f}{mark}{b:.0f}" for a, b in 100 * cells[pair].to_numpy()]
        grid = cells.assign(text=text).pivot(index="from", columns="to", values="text").fillna("")
        grid = grid.loc[rows.index[:MOST_ROWS], columns.index[:MOST_COLUMNS]]
        show(("From", map(_short, grid.index)), *((_short(to), grid[to]) for to in grid.columns))
        if grid.shape != (len(rows), len(columns)):
            say(f"These are the largest of {len(rows)} rows and {len(columns)} columns.")
        if compares_groups and isinstance(whole, TransferDraws):
            _polarisation(whole.polarisation())
        for finding in result.diagnostics:
            say(finding)
        remarks(result.record)


def exit_poll(poll: ExitPoll) -> None:
    found, by = poll.facts, poll.settings.by
    size = f"{plural(found.voters, 'voter')} in {plural(found.units, 'unit')}"
    say(f"\nExit poll of {size}. Percent of each group, ± its sd", "bold")
    whole = poll.summary()
    options = whole.nlargest(MOST_COLUMNS, "share")["option"].tolist()
    cells = pd.concat([whole.assign(variable="", group="All"), poll.groups(by) if by else None])
    text = [f"{share:.0f}±{sd:.0f}" for share, sd in 100 * cells[["share", "sd"]].to_numpy()]
    texts = cells.assign(text=text).groupby("option")["text"]
    rows = cells[cells["option"] == options[0]]
    variables, groups = (map(_short, rows[name].astype("str")) for name in ("variable", "group"))
    numbers = ((_short(option), texts.get_group(option)) for option in options)
    show(("", variables), ("Group", groups), *numbers, labels=2, most=MOST_GROUPS)
    if len(rows) > MOST_GROUPS:
        say(f"These are the first of {len(rows):,} groups.")
    remarks(poll.record)


def voting_rights(found: VotingRights) -> None:
    size = f"{plural(len(found.contests), 'contest')} in {plural(len(found.people), 'precinct')}"
    say(f"\n{size}. Each group's preferred candidate, by {found.settings.methods[0]}", "bold")
    turnout = found.turnout()[["contest", "group", "turnout"]]
    table = found.preferred().merge(turnout, how="left")
    show(
        ("Contest", map(_short, table["contest"])),
        ("Group", map(_short, table["group"])),
        ("Prefers", map(_short, table["preferred"])),
        ("Support", formatted(table["cohesion"], ".0%")),
        ("Interval", map("{:.0f}–{:.0%}".format, 100 * table["lower"], table["upper"])),
        ("Turnout", formatted(table["turnout"], ".0%")),
        ("Won", ("yes" if won else "no" for won in table["won"])),
        labels=3,
        most=MOST_GROUPS,
    )
    if len(districts := found.performance()):
        show(
            *((n.capitalize(), map(_short, districts[n])) for n in ("plan", "district", "group")),
            ("Share", formatted(districts["population_share"], ".0%")),
            ("Its choice wins", map("{} of {}".format, districts["wins"], districts["seats"])),
            ("Even chance at", formatted(districts["even_share"], ".0%")),
            labels=3,
            most=MOST_GROUPS,
        )
    if max(len(table), len(districts)) > MOST_GROUPS:
        say(f"These are the first {MOST_GROUPS} rows. The files have them all.")
    remarks(found.record)


def _polarisation(pairs: pd.DataFrame) -> None:
    pairs = pairs[pairs["group"] < pairs["versus"]]
    if 0 < len(pairs) <= MOST_PAIRS:
        names = (pairs[name] for name in ("group", "preferred", "versus", "versus_preferred"))
        chance = "Chance that they differ", formatted(pairs["p_polarised"], ".0%")
        show(*zip(["Group", "Prefers", "Versus", "Prefers"], names, strict=True), chance, labels=4)


def results(made: Outcome) -> None:
    if made.frame:
        say(f"\n{made.frame!r}", "bold")
    for note in (*(made.frame.notes if made.frame else ()), *made.notes):
        say(note)
    for unnamed, opinions in (("Opinion", made.opinions), ("Scenario", made.scenarios)):
        for name, result in opinions.items():
            _opinion(name or unnamed, result)
    transfers(made.transfers, made.compares_groups)
    if made.exit_poll:
        exit_poll(made.exit_poll)
    if made.voting_rights:
        voting_rights(made.voting_rights)


def outcome(made: Outcome) -> None:
    results(made)
    if made.skipped:
        say(f"\nUnchanged, so not run again: {', '.join(made.skipped)}.")
    written(made.folder)
    say(f"Open {made.folder / 'report.html'}")


def checked(found: Checked) -> None:
    for step, errors in found.errors.items():
        for error in errors:
            print(f"Error in [{step}]: {error}", file=sys.stderr)
        if step in found.waiting and not errors:
            say(f"[{step}]: its files can be read; the rest needs an earlier step's result.")
        elif not errors:
            say(f"[{step}]: no problems.", "green")


def verdict(table: pd.DataFrame, level: float, project: Path) -> None:
    say("\nHow close it came to the simulated truth", "bold")
    held = f"{100 * level:g}% intervals that hold", formatted(table["coverage"], ".0%")
    error = "Error", formatted(table["error"], ".1f")
    show(("", table["what"]), ("From", table["from"]), error, held, labels=2)
    say("Errors are points of each seat's shares, and percent of voters in the wrong cell.")
    say(f"To start your own project, copy {project}, or run: mrp-ei init")


def scores(table: pd.DataFrame) -> None:
    shown = table[table["by"].isin(["overall", "election"])]
    shown = shown.reindex(columns=shown.columns.union(["coverage", "width", "interval_score"]))
    show(
        ("Method", shown["method"]),
        (
            "Tables",
            (f"merged {100 * below:g}%" if below else "full" for below in shown["merge_below"]),
        ),
        ("Election", shown["group"]),
        ("Error", formatted(shown["error_index"], ".2f")),
        ("Coverage", formatted(shown["coverage"], ".1%")),
        ("Width", formatted(shown["width"], ".3f")),
        ("Int. score", formatted(shown["interval_score"], ".3f")),
        labels=3,
    )
