"""The plots of a voting-rights report."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mrp_ei.plot.colours import GREY, SAFE
from mrp_ei.plot.marks import bubbles, dots, square
from mrp_ei.plot.parameters import described
from mrp_ei.plot.style import INK, MUTED, TEXT, canvas, legend, text
from mrp_ei.plot.views import interval_name
from mrp_ei.rights.result import VotingRights
from poststrat.labels import choose

_GROUP = "By default, the second largest."


def _chosen(kind: str, name: str | None, known: Iterable[str], otherwise: str) -> str:
    return otherwise if name is None else choose("the result", kind, name, list(known))


def _group(result: VotingRights, name: str | None) -> str:
    """By default, the second largest."""
    second = result.groups[int(np.argsort(-result.people.sum(axis=0), kind="stable")[1])]
    return _chosen("group", name, result.groups, second)


def preferred_by(result: VotingRights, group: str, won: str, lost: str) -> pd.DataFrame:
    """A group's `candidate` in each `contest`, and a `row` that names both and the outcome."""
    best = result.preferred().query("group == @group").rename(columns={"preferred": "candidate"})
    rows = best["contest"] + ": " + best["candidate"] + np.where(best["won"], won, lost)
    return best[["contest", "candidate"]].assign(row=rows)


@described(
    contest="By default, the first.", group=_GROUP, candidate="By default, its preferred one."
)
def vote_against_share(
    result: VotingRights,
    ax: Axes | None = None,
    *,
    contest: str | None = None,
    group: str | None = None,
    candidate: str | None = None,
) -> Axes:
    """Each precinct's vote against its share of a group, with the least-squares line.

    The estimated support in the group is marked at 100%, and that among all others at 0%.

    Examples
    --------
    >>> years = {"groups": {"where": "year=1850"}, "results": {"where": "year=1854"}}
    >>> found = mrp_ei.voting_rights("towns/census.csv", "towns/votes.csv", read=years)
    >>> ax = vote_against_share(found)
    """
    contest = _chosen("contest", contest, result.contests, result.contests[0])
    group, support = _group(result, group), result.support()
    support = support[support["contest"] == contest]
    group = choose(f"contest '{contest}'", "group", group, support["group"].unique().tolist())
    best = result.preferred().set_index(["contest", "group"])["preferred"]
    first = str(best[best.index == (contest, group)].iloc[0])
    candidate = _chosen("candidate", candidate, support["candidate"].unique(), first)
    precincts = result.precincts(contest)
    x, y = precincts["group"][group], precincts["candidate"][candidate]
    ballots = precincts[("ballots", "")]

    ax = canvas(ax, 4.6)
    ax.scatter(x, y, s=bubbles(ballots), color=SAFE[0], alpha=0.4, linewidths=0)
    key = {"Precincts": SAFE[0]}
    if np.ptp(x) > 0:
        ends = np.array([0.0, 1.0])
        ax.plot(ends, np.polyval(np.polyfit(x, y, 1, w=np.sqrt(ballots)), ends), color=INK, lw=1.2)
        key["Fitted line"] = INK
    rows = support[support["candidate"] == candidate].set_index("group")
    own, others = rows.loc[[group]], rows.drop(index=group)
    voters = result.voters.summary(0.5, "ballots").set_index(["contest", "group"])["ballots"]
    ax.vlines(1, own["lower"], own["upper"], color=SAFE[1], linewidth=2, clip_on=False)
    marks = pd.Series({1: own["share"].item()})
    if len(others):
        marks[0] = others["votes"].sum() / voters[contest][others.index].sum()
    ax.scatter(marks.index, marks, s=40, color=SAFE[1], zorder=3, clip_on=False)
    ax.axhline(0.5, color=MUTED, linewidth=0.8, linestyle="--", zorder=1)
    square(ax, f"Share of the precinct: {group}", f"Vote for {candidate}")
    ax.set_title(text(contest, 50), loc="left", fontsize=TEXT)
    legend(ax, key | {"Estimates": SAFE[1]}, lines={"Fitted line": "-"})
    return ax


@described(group=_GROUP)
def support_across_contests(
    result: VotingRights, ax: Axes | None = None, *, group: str | None = None
) -> Axes:
    """Every group's support, in each contest, for the candidates whom one group prefers.

    Examples
    --------
    >>> years = {"groups": {"where": "year=1850"}, "results": {"where": "year=1854"}}
    >>> found = mrp_ei.voting_rights("towns/census.csv", "towns/votes.csv", read=years)
    >>> ax = support_across_contests(found)
    """
    group = _group(result, group)
    best = preferred_by(result, group, " (won)", " (lost)")
    table = best.merge(result.support()).rename(columns={"group": "series"})
    order = [group, *(name for name in result.groups if name != group)]
    colours = {name: SAFE[i] if i < len(SAFE) else GREY for i, name in enumerate(order)}
    title = f"Support for the candidates preferred by {group}, with {interval_name(result)}s"
    ax = dots(ax, table, best["row"].tolist(), colours, title)
    ax.axvline(0.5, color=MUTED, linewidth=0.8, linestyle="--", zorder=1)
    return ax
