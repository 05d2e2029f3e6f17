"""The front page on how groups of people voted, in one contest or several."""

from collections.abc import Mapping
from itertools import compress

import pandas as pd

from mrp_ei.plot import views
from mrp_ei.plot.digits import chance, number, percent
from mrp_ei.report import charts, grids
from mrp_ei.report.parts import Look, Section, Table, estimates, in_points, points, stated
from mrp_ei.results.result import stacked
from mrp_ei.results.transfer_draws import with_draws
from mrp_ei.results.transfers import Transfers

JOB = "Voting by group"
# No group is added up with others, unless there are more than this.
MOST_GROUPS = 24


def groups_of(result: Transfers) -> list[str]:
    """The largest first."""
    names = [name for name in views.grid(result, None, MOST_GROUPS).largest if name != views.REST]
    return list(compress(names, result.kinds.votes(names)))


def _pairs(result: Transfers) -> pd.DataFrame:
    """Every group against every other, the largest groups first."""
    table = with_draws(views.grid(result, None, MOST_GROUPS).result).polarisation()
    names = groups_of(result)
    order = [(group, versus) for group in names for versus in names if group != versus]
    table = table.set_index(["group", "versus"])
    return table.loc[[pair for pair in order if pair in table.index]].reset_index()


def _against_largest(result: Transfers) -> pd.DataFrame:
    table = _pairs(result)
    return table[table["versus"].isin(groups_of(result)[:1])]


def findings(result: Transfers) -> list[str]:
    """The headline, and then the rest."""
    table, gaps = views.grid(result, None, MOST_GROUPS), _against_largest(result)
    best = with_draws(table.result).preferred().set_index("from")
    found = [
        f"“{group}” prefer {best['preferred'][group]}, with {stated(best.loc[[group]].iloc[0])}."
        for group in groups_of(result)
    ]
    for i, (_, gap) in enumerate(gaps.iterrows(), 1):
        found[i] += (
            f" The gap from “{gap['versus']}” is {points(gap, 'gap')}, and the chance "
            f"that their first choices differ is {chance(gap['p_polarised'])}."
        )
    if gaps.empty:
        return found
    gap = gaps.iloc[0]
    headline = (
        f"{gap['preferred']} has {percent(gap['support'])} among “{gap['group']}” and "
        f"{percent(gap['versus_support'])} among “{gap['versus']}”: a gap of {points(gap, 'gap')}."
    )
    return [headline, *found]


def _context(result: Transfers) -> list[str]:
    """What the context effect is, and what it does to the headline's gap."""
    gaps = _against_largest(result)
    if gaps.empty or (moved := views.without_and_with_context(result)) is None:
        return []
    gap = gaps.iloc[0]
    keys = [(gap[side], gap["preferred"]) for side in ("group", "versus")]
    if not all(key in moved.index for key in keys):
        return []
    own, other = moved.reindex(keys)[["weaker", "stronger"]].to_numpy()
    none, twice = (number(100 * change) for change in own - other)
    return [
        "The model allows for people voting like their neighbours (the context effect). Refitted "
        f"without that, the gap between “{gap['group']}” and “{gap['versus']}” is {none} points; "
        f"with twice as much, {twice}."
    ]


def gap_table(table: pd.DataFrame, interval: str) -> Table:
    columns = {"Contest": "contest", "Group": "group", "Prefers": "preferred", "Versus": "versus"}
    names = {heading: table[column] for heading, column in columns.items() if column in table}
    numbers = {
        "Group’s support": list(map(percent, table["support"])),
        "Other’s support": list(map(percent, table["versus_support"])),
        **estimates(in_points(table, "gap"), "Gap in points", interval, False, "gap"),
        "Chance of different first choices": list(map(chance, table["p_polarised"])),
    }
    caption = "Support in both groups for the first group’s preferred option."
    return Table.of("Gaps between groups", names, numbers, table, caption=caption)


def _support(result: Transfers, option: str, names: list[str], look: Look) -> pd.DataFrame:
    cells = views.grid(result, None, MOST_GROUPS).cells
    cells = cells.reindex([(name, option) for name in names]).dropna(subset="share").reset_index()
    return cells.assign(label=cells["from"], colour=look.colours[option])


def fill(page: Section, result: Transfers, look: Look) -> None:
    """Put the groups and their gaps at the front of a page of transfers."""
    divided = grids.destinations(result, look, "How each group divided", MOST_GROUPS)
    (page.lead if len(divided.columns) <= 4 else page.figures).append(divided)
    if len(gaps := _against_largest(result)):
        option = gaps["preferred"].iloc[0]
        rows = _support(result, option, groups_of(result), look)
        title = f"The share for {option} in each group"
        page.lead.insert(0, charts.intervals(title, "", rows, bars=True))
        page.tables.insert(0, gap_table(_pairs(result), views.interval_name(result)))
        page.findings += _context(result)


def across_contests(results: Mapping[str, Transfers], first: Section, look: Look) -> list[Section]:
    """A page on the two largest groups in all the contests, if they are the same throughout."""
    named = [groups_of(result) for result in results.values()]
    pair = named[0][:2]
    if len(pair) < 2 or not all({*pair} <= {*names} for names in named):
        return []
    table = stacked({name: _pairs(result) for name, result in results.items()}, "contest")
    two = table[(table["group"] == pair[1]) & (table["versus"] == pair[0])]
    differ = int((two["preferred"] != two["versus_preferred"]).sum())
    headline = (
        f"“{pair[1]}” and “{pair[0]}” have different first choices in {differ} of the "
        f"{len(results)} contests."
    )
    page = Section(JOB, "All contests", headline, first.covers, first.basis)
    parts = []
    for _, gap in two.iterrows():
        contest, option = gap["contest"], gap["preferred"]
        page.findings.append(
            f"{contest}: “{pair[1]}” prefer {option}, and the gap is {points(gap, 'gap')}."
        )
        rows = _support(results[contest], option, pair[::-1], look)
        parts.append(rows.assign(heading=f"{contest}: {option}"))
    rows, title = pd.concat(parts), f"Support for the first choice of “{pair[1]}”"
    page.lead = [charts.intervals(title, "", rows, bars=True)]
    page.tables = [gap_table(table, views.interval_name(next(iter(results.values()))))]
    page.caveats = first.caveats
    return [page]
