"""The front page of flows from one vote to another."""

import pandas as pd

from mrp_ei import plot
from mrp_ei.inputs.districts import OTHER
from mrp_ei.plot import views
from mrp_ei.plot.digits import Scale, people
from mrp_ei.report import grids
from mrp_ei.report.parts import Look, Section, Table, estimates, stated
from mrp_ei.report.pictures import draw
from mrp_ei.results.transfer_draws import with_draws
from mrp_ei.results.transfers import Transfers

MOST_MOVES = 5


def _moves(result: Transfers) -> pd.DataFrame:
    """The largest cells in which people changed sides."""
    table = views.grid(result, None, 2 * views.MOST)
    cells, party = table.cells.reset_index(), views.party_of(table.result)
    moved = cells["to"].map(lambda to: party.get(to, to)) != cells["from"]
    vague = [views.REST, OTHER, *result.kinds.catch_all]
    chosen = ~cells["from"].isin(vague) & ~cells["to"].isin(vague)
    return cells[moved & chosen].nlargest(MOST_MOVES, "count")


def job(result: Transfers) -> str:
    return "Second choices" if result.settings.kind == "second-choice" else "Voter flows"


def _can_stay(result: Transfers) -> bool:
    """Whether the same choice on both sides is possible, and is not forced."""
    free = result.settings.kind not in ("second-choice", "final-round")
    return free and views.is_between_parties(result)


def findings(result: Transfers) -> list[str]:
    """The headline, and then the rest."""
    found, moves = [], _moves(result)
    absent, added = result.kinds.non_voting, result.kinds.bookkeeping
    sources = dict.fromkeys(absent, "the non-voters") | dict.fromkeys(added, "the newcomers")
    ends = dict.fromkeys(absent, "did not vote") | dict.fromkeys(added, "dropped out of the count")
    for _, move in moves.iterrows():
        source = sources.get(move["from"], f"voters for {move['from']}")
        went = ends.get(move["to"], f"went to {move['to']}")
        found.append(f"{stated(move)} of {source} {went}: about {people(move['count'])} people.")
    if found and _can_stay(result):
        found[0] = f"The largest move: {found[0].replace(': about', ', about')}"
        loyal = stated(with_draws(result).loyalty([]).iloc[0], column="loyal")
        whose = "was on both ballots" + ", or was not to vote" * bool(absent)
        found.insert(1, f"Of those whose choice {whose}, {loyal} made it both times.")
    return found + _context(result, moves.iloc[0]) if found else ["No option lost anyone."]


def _context(result: Transfers, move: pd.Series) -> list[str]:
    refits = views.without_and_with_context(result)
    if refits is None or (key := (move["from"], move["to"])) not in refits.index:
        return []
    none, twice = map(Scale(), refits.reindex([key])[["weaker", "stronger"]].iloc[0])
    return [
        "The model allows for people voting like their neighbours (the context effect). Refitted "
        f"without that, the headline's share is {none}; with twice as much, {twice}."
    ]


def fill(page: Section, result: Transfers, look: Look) -> None:
    """Put the flows at the front of a page of transfers."""
    page.figures = [grids.destinations(result, look), grids.sources(result, look)]
    if (views.grid(result, None, views.MOST).cells["count"] > -1e-6).all():
        words = "Who went where", "Each band is as wide as the number of people."
        page.lead = [draw(*words, plot.flows, result, wide=True, colours=look.colours)]
    if _can_stay(result):
        loyal = with_draws(result).loyalty(["from"]).sort_values("loyal", ascending=False)
        numbers = estimates(loyal, "Stayed", views.interval_name(result), column="loyal")
        caption = "Only in the districts where the party was on both ballots."
        names = {"From": loyal["from"]}
        page.tables.append(Table.of("Loyalty", names, numbers, loyal, caption=caption))
