"""The page on a voting-rights analysis: cohesion, polarisation, and how plans perform."""

import pandas as pd

from mrp_ei import plot
from mrp_ei.plot import views
from mrp_ei.plot.colours import series
from mrp_ei.plot.digits import Scale, chance, number, people, percent
from mrp_ei.plot.rights import preferred_by
from mrp_ei.report import charts, polarisation, transfers
from mrp_ei.report.parts import Figure, Look, Section, Table, estimates, headed, joined
from mrp_ei.report.pictures import draw
from mrp_ei.rights.result import VotingRights
from poststrat.errors import plural

JOB = "Voting-rights analysis"
# Contests that are drawn beside the headline, and that each get a plot of their precincts.
MOST_LEADING, MOST_PLOTTED = 6, 12
# A group whose intervals are wider than this is not described without saying so.
VAGUE = 0.3


def _groups(result: VotingRights) -> list[str]:
    """The largest first."""
    return list(pd.Series(result.people.sum(axis=0), result.groups).sort_values()[::-1].index)


def _between(values: pd.Series, unit: str = "") -> str:
    low, high = number(100 * values.min()) + unit, number(100 * values.max()) + unit
    return low if low == high else f"{low} to {high}"


def _of(count: float, total: float, noun: str) -> str:
    return f"{count:,.0f} of {plural(int(total), noun)}"


def opening(result: VotingRights) -> Section:
    """The page's words alone. The headline sets the second largest group against the largest."""
    (largest, second, *_), summary = _groups(result), result.summary().set_index("group")
    pairs, best = result.polarisation(), result.preferred()
    headline, found = f"No contest has both “{largest}” and “{second}” voters.", []
    for group in (name for name in _groups(result) if name in summary.index):
        row, own = summary.loc[[group]].iloc[0], best[best["group"] == group]
        noun = "contest" if row["seats"] == row["contests"] else "seat"
        won = _of(row["won"], row["seats"], noun)
        words = (
            f"“{group}” ({percent(row['population_share'])} of the people) gave their first choice "
            f"{_between(own.drop_duplicates('contest')['cohesion'], '%')}, and were cohesive in "
            f"{_of(row['cohesive'], row['contests'], 'contest')}. Their choice won {won} here."
        )
        gaps = pairs[(pairs["group"] == group) & (pairs["versus"] == largest)]
        if len(gaps := gaps.drop_duplicates("contest")):
            words += f" The gap from “{largest}” is {_between(gaps['gap'])} points."
        if len(gaps) and group == second:
            differ = _of(
                (gaps["preferred"] != gaps["versus_preferred"]).sum(), len(gaps), "contest"
            )
            headline = (
                f"“{second}” and “{largest}” voters preferred different candidates in {differ}, "
                f"by {_between(gaps['gap'])} points. In these precincts, the choice of “{second}” "
                f"voters won {won}."
            )
        if (width := (own["upper"] - own["lower"]).median()) > VAGUE:
            words += f" The totals say little of them: intervals are {100 * width:.0f} points wide."
        found.append(words)
    if result.plans:
        found += _plans(result.performance().query("group == @second"))
    covers = (
        f"About {people(result.people.sum())} people in {plural(len(result.people), 'precinct')}"
    )
    basis = f"Estimated from precinct totals in {plural(len(result.contests), 'contest')}"
    return Section(JOB, JOB, headline, covers, basis, found, records={"": result.record})


def _plans(performance: pd.DataFrame) -> list[str]:
    found = []
    for plan, rows in performance.groupby("plan", sort=False):
        able = rows["district"][rows["win_rate"] > 0.5].tolist()
        found.append(
            f"Under the plan “{plan}”, the choice of “{rows['group'].iloc[0]}” voters wins most "
            f"contests in {_of(len(able), len(rows), 'district')}"
            + (f": {joined(able)}." if able else ".")
        )
    return found


def _support(result: VotingRights, group: str) -> pd.DataFrame:
    """Every group's support for the candidates whom one prefers."""
    best = preferred_by(result, group, ", who won here", ", who lost here")
    order = pd.DataFrame({"group": _groups(result)})
    table = best.merge(order, "cross").merge(result.support())
    return table.assign(heading=table["row"], label=table["group"])


def _charts(result: VotingRights, look: Look) -> tuple[list[Figure], list[Figure]]:
    """Those for the front, and the rest."""
    largest, second, *others = _groups(result)
    table, title = _support(result, second), f"Support for the choice of “{second}” voters"
    table["colour"] = table["candidate"].map(look.colours)
    front = table[table["group"].isin([largest, second])].head(2 * MOST_LEADING)
    line = "The line is one half."
    lead, rest = list[Figure](), list[Figure]()
    if len(front):
        lead.append(charts.intervals(title, line, front, bars=True, rule=0.5))
    if len(table) > len(front):
        title += ", in every group" if others else ", in every contest"
        rest.append(charts.intervals(title, line, table, bars=True, rule=0.5))
    if len(turnout := result.turnout()):
        rows = turnout.rename(columns={"contest": "heading", "group": "label", "turnout": "share"})
        rows["colour"] = rows["label"].map(series(_groups(result)))
        rest.append(charts.intervals("Turnout", "", rows, bars=True))
    caption = "Each dot is a precinct. The marks at the edges are the model's estimates."
    for contest in table["contest"].unique()[:MOST_PLOTTED]:
        words = f"The vote against the share of “{second}”", caption
        rest.append(draw(*words, plot.vote_against_share, result, contest=contest, group=second))
    return lead, rest


def _table(
    title: str, table: pd.DataFrame, names: list[str], numbers: dict[str, list[str]], caption: str
) -> list[Table]:
    labels = headed(table, *names)
    return [Table.of(title, labels, numbers, table, caption=caption)] if len(table) else []


def _said(values: pd.Series) -> list[str]:
    return ["yes" if value else "no" for value in values]


def preferred_table(result: VotingRights) -> list[Table]:
    table = result.preferred()
    numbers = estimates(table, "Cohesion", views.interval_name(result), column="cohesion") | {
        "Chance preferred": list(map(chance, table["p_preferred"])),
        "Chance cohesive": list(map(chance, table["p_cohesive"])),
        "Won": _said(table["won"]),
    }
    caption = (
        "Cohesion is the candidate's share of the group's ballots, and a group is cohesive from "
        f"{percent(result.settings.cohesion)}. “Won” means won in these precincts."
    )
    return _table(
        "Preferred candidates", table, ["contest", "group", "preferred"], numbers, caption
    )


def _even(table: pd.DataFrame) -> list[str]:
    ends = {0.0: "any", 1.0: "none"}
    return [ends.get(share) or percent(share) for share in table["even_share"]]


def _tables(result: VotingRights) -> list[Table]:
    interval, keys = views.interval_name(result), ["contest", "group"]
    tables = [*preferred_table(result), polarisation.gap_table(result.polarisation(), interval)]
    table = result.methods()
    numbers = estimates(table, "Share", interval + " or bounds" * table["share"].hasnans)
    caption = "Each candidate's share of the group's ballots. The first method gives the findings."
    tables += _table(
        "Support, by every method", table, [*keys, "candidate", "method"], numbers, caption
    )
    table = result.turnout()
    tables += _table(
        "Turnout", table, keys, estimates(table, "Turnout", interval, column="turnout"), ""
    )
    table = result.even_chance()
    numbers = {"Share needed": _even(table), interval.capitalize(): Scale().spans(table)}
    even = "the group's share of the people at which its choice has an even chance"
    tables += _table("An even chance", table, keys, numbers, f"This is {even}.")
    if not result.plans:
        return tables
    table = result.performance()
    numbers = {
        "Share of people": list(map(percent, table["population_share"])),
        "Won": list(map("{} of {}".format, table["wins"], table["seats"])),
        "Share needed": _even(table),
        interval.capitalize(): list(map(Scale().span, table["even_lower"], table["even_upper"])),
    }
    caption = f"How each group's preferred candidates fare. The share needed is {even}."
    tables += _table(
        "How each district performs", table, ["plan", "district", "group"], numbers, caption
    )
    table = result.district_results()
    numbers = {
        "Share": [percent(share, 1) for share in table["share"]],
        "Won": _said(table["won"]),
        "People covered": list(map(percent, table["coverage"])),
    }
    names, caption = ["plan", "district", "contest", "candidate"], "The votes cast, added up."
    return tables + _table("Results in each district", table, names, numbers, caption)


def section(result: VotingRights, look: Look) -> Section:
    page = opening(result)
    (page.lead, page.figures), page.tables = _charts(result, look), _tables(result)
    method = (result.settings.methods or ["auto"])[0]
    page.caveats = transfers.caveats(method)
    page.method = (
        f"{transfers.method_of(method)} A plan's results are the precincts' votes, added up by "
        "district."
    )
    return page
