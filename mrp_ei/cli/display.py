"""Summaries for the terminal. Users' labels are printed as plain text."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mrp_ei.results.transfers import Bounds, TransferDraws
from poststrat import Frame
from poststrat.errors import plural

if TYPE_CHECKING:
    from mrp_ei.exitpoll.result import ExitPoll
    from mrp_ei.mrp.result import Opinion
    from mrp_ei.results.transfers import Transfers
    from mrp_ei.rights.result import VotingRights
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


def show(header: Iterable[str], rows: Iterable[Iterable[str]], labels: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for i, name in enumerate(header):
        table.add_column(Text(name), justify="left" if i < labels else "right", no_wrap=i == 0)
    for row in rows:
        table.add_row(*map(Text, row))
    _console.print(table)


def remarks(record: Record) -> None:
    for note in record.notes:
        say(note)
    for warning in record.warnings:
        say(f"Warning: {warning}", "yellow")


def written(path: Path) -> None:
    say(f"\nWrote {path}", "green")


def frame(built: Frame) -> None:
    say(f"\n{built!r}", "bold")
    for note in built.notes:
        say(note)


def opinions(results: Mapping[str, Opinion]) -> None:
    for name, result in results.items():
        _opinion(name or "Opinion", result)


def _opinion(name: str, result: Opinion) -> None:
    from mrp_ei.mrp.choices import with_options
    from mrp_ei.mrp.subject import is_election

    found, level = result.record.diagnostics, result.settings.level
    areas, respondents = len(result.model.frame.areas), result.facts.respondents
    say(f"\n{name} in {plural(areas, 'area')}, from {plural(respondents, 'respondent')}", "bold")
    spread = result.summary().groupby("option")["share"].agg(["min", "max"])
    is_number = len(result.options) == 1
    seats = dict[str, str]()
    if is_election(result):
        led = with_options(result).seats()
        seats = dict(zip(led["option"], led["seats"].map("{:.1f}".format), strict=True))
    table = result.national().join(spread, on="option")
    if result.settings.family != "ordered":
        table = table.sort_values("share", ascending=False)
    fine, rough = (".3g", ".3g") if is_number else (".1%", ".0%")
    show(
        [
            "Option",
            "National",
            f"{100 * level:g}% interval",
            "Across areas",
            *["Seats"] * bool(seats),
        ],
        (
            (
                row["option"],
                f"{row['share']:{fine}}",
                f"{row['lower']:{fine}} to {row['upper']:{fine}}",
                f"{row['min']:{rough}} to {row['max']:{rough}}",
                *[seats.get(row["option"], "")] * bool(seats),
            )
            for row in table.to_dict("records")
        ),
    )
    if "r_hat" in found:
        say(
            f"NUTS: R-hat {found['r_hat']:.3f}, smallest ESS {found['ess']:.0f}, "
            f"{plural(found['divergences'], 'divergence')}."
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
        lines = [[_short(row), *cells] for row, *cells in grid.reset_index().to_numpy().tolist()]
        show(["From", *map(_short, grid.columns)], lines)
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
    rows = cells.assign(text=text).groupby(["variable", "group"], sort=False)
    lines = [
        [*(_short(str(name)) for name in names), *row.set_index("option")["text"][options]]
        for names, row in islice(rows, MOST_GROUPS)
    ]
    show(["", "Group", *map(_short, options)], lines, labels=2)
    if len(rows) > MOST_GROUPS:
        say(f"These are the first of {len(rows):,} groups.")
    remarks(poll.record)


def voting_rights(found: VotingRights) -> None:
    size = f"{plural(len(found.contests), 'contest')} in {plural(len(found.people), 'precinct')}"
    say(f"\n{size}. Each group's preferred candidate, by {found.settings.methods[0]}", "bold")
    turnout = found.turnout()[["contest", "group", "turnout"]]
    table = found.preferred().merge(turnout, how="left")
    show(
        ["Contest", "Group", "Prefers", "Support", "Interval", "Turnout", "Won"],
        (
            [
                *(_short(row[name]) for name in ("contest", "group", "preferred")),
                f"{row['cohesion']:.0%}",
                f"{100 * row['lower']:.0f}–{row['upper']:.0%}",
                "" if pd.isna(row["turnout"]) else f"{row['turnout']:.0%}",
                "yes" if row["won"] else "no",
            ]
            for row in table[:MOST_GROUPS].to_dict("records")
        ),
        labels=3,
    )
    districts = found.performance()
    if len(districts):
        show(
            ["Plan", "District", "Group", "Share", "Its choice wins", "Even chance at"],
            (
                [
                    *(_short(row[name]) for name in ("plan", "district", "group")),
                    f"{row['population_share']:.0%}",
                    f"{row['wins']} of {row['seats']}",
                    f"{row['even_share']:.0%}",
                ]
                for row in districts[:MOST_GROUPS].to_dict("records")
            ),
            labels=3,
        )
    if max(len(table), len(districts)) > MOST_GROUPS:
        say(f"These are the first {MOST_GROUPS} rows. The files have them all.")
    remarks(found.record)


def _polarisation(pairs: pd.DataFrame) -> None:
    pairs = pairs[pairs["group"] < pairs["versus"]]
    if 0 < len(pairs) <= MOST_PAIRS:
        names = pairs[["group", "preferred", "versus", "versus_preferred"]].to_numpy().tolist()
        show(
            ["Group", "Prefers", "Versus", "Prefers", "Chance that they differ"],
            ([*row, f"{p:.0%}"] for row, p in zip(names, pairs["p_polarised"], strict=True)),
            labels=4,
        )


def outcome(made: Outcome) -> None:
    if made.frame:
        frame(made.frame)
    for note in made.notes:
        say(note)
    opinions(made.opinions)
    transfers(made.transfers, made.compares_groups)
    if made.exit_poll:
        exit_poll(made.exit_poll)
    if made.voting_rights:
        voting_rights(made.voting_rights)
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
    show(
        ["", "From", "Error", f"{100 * level:g}% intervals that hold"],
        (
            (what, source, f"{error:.1f}", "" if pd.isna(coverage) else f"{coverage:.0%}")
            for what, source, error, coverage in table.itertuples(index=False)
        ),
        labels=2,
    )
    say("Errors are points of each seat's shares, and percent of voters in the wrong cell.")
    say(f"To start your own project, copy {project}, or run: mrp-ei init")


def scores(table: pd.DataFrame) -> None:
    shown = table[table["by"].isin(["overall", "election"])]
    measures = {"error_index": ".2f", "coverage": ".1%", "width": ".3f", "interval_score": ".3f"}
    shown = shown.reindex(columns=["method", "merge_below", "group", *measures])
    show(
        ["Method", "Tables", "Election", "Error", "Coverage", "Width", "Int. score"],
        (
            [method, f"merged {100 * below:g}%" if below else "full", group]
            + [
                "" if pd.isna(v) else format(v, f)
                for v, f in zip(rest, measures.values(), strict=True)
            ]
            for method, below, group, *rest in shown.itertuples(index=False)
        ),
        labels=3,
    )
