"""The page on a tracker: opinion on every date, and where it has changed."""

import pandas as pd

from mrp_ei import plot
from mrp_ei.mrp.result import Opinion
from mrp_ei.plot import views
from mrp_ei.plot.digits import Scale, chance
from mrp_ei.plot.groups import MOST_GROUPS
from mrp_ei.report import charts, groups, issues
from mrp_ei.report.parts import Figure, Look, Section, Table, estimates, headed, in_points, stated
from mrp_ei.report.pictures import draw
from poststrat.errors import plural

MOST_STATED = 5


def when(date: str) -> str:
    """`3 June 2024`, or `wave 3`."""
    if date.replace(".", "", 1).lstrip("-").isdigit():
        return f"wave {date}"
    return f"{(day := pd.Timestamp(date)).day} {day:%B %Y}"


def _changes(result: Opinion, by: list[str]) -> pd.DataFrame:
    """From the first date to the last. Those of shares are in points."""
    table = result.change(by=by)
    return table if views.is_mean(result) else in_points(table, "change")


def _moved(row: pd.Series, shares: bool) -> str:
    """`up 3 points (1 to 5)`."""
    clear = row["lower"] > 0 or row["upper"] < 0
    size = row[["change", "lower", "upper"]].astype(float)
    if clear and row["change"] < 0:
        size = -size.rename({"lower": "upper", "upper": "lower"})
    middle, _, span = stated(size, False, "change").partition(" ")
    way = "up" if row["change"] > 0 else "down"
    return (
        f"{way if clear else 'an uncertain change of'} {middle}{' points' * shares} {span}".strip()
    )


def _overall(result: Opinion) -> list[str]:
    shares, changes = not views.is_mean(result), _changes(result, []).set_index("option")
    now = views.through_time(result).drop_duplicates("option", keep="last").set_index("option")
    found = []
    for option in views.main_options(result, MOST_STATED):
        subject = f"{groups.spoken(result, option)} is on" if shares else "the mean is"
        level, change = (table.loc[[option]].iloc[0] for table in (now, changes))
        found.append(f"{subject} {stated(level, shares)}, {_moved(change, shares)}")
    return found


def _chart(result: Opinion, name: str, rows: pd.DataFrame, look: Look) -> Figure:
    option = rows["option"].iloc[0]
    rows = rows.assign(share=rows["change"], colour=look.colours[option])
    what = "the mean" if views.is_mean(result) else f"points for {groups.spoken(result, option)}"
    caption = f"From {when(result.dates[0])} to {when(result.dates[-1])}, in {what}."
    title = f"Change by {name.replace('_', ' ')}"
    return charts.intervals(title, caption, rows, False, rule=0)


def _tables(result: Opinion, changes: pd.DataFrame, look: Look) -> list[Table]:
    shares, interval = not views.is_mean(result), views.interval_name(result)
    overall, areas = views.through_time(result), result.track()
    names = headed(overall, "date", "option")
    tables = [Table.of("Every date", names, groups.numbers_in(result, overall), overall)]
    scale, names = Scale.of(areas, shares), {"Area": changes["area"].map(look.place)}
    numbers = {end.capitalize(): list(map(scale, changes[end])) for end in ("first", "last")}
    numbers |= estimates(changes, "Change" + " in points" * shares, interval, False, "change")
    numbers["Chance of a rise"] = list(map(chance, changes["p_rise"]))
    names["Option"] = changes["option"]
    tables.append(Table.of("Change in every area", names, numbers, result.change()))
    areas = areas.sort_values("area", key=views.in_natural_order, kind="stable")
    names = {"Area": areas["area"].map(look.place)} | headed(areas, "date", "option")
    numbers, caption = groups.numbers_in(result, areas), "The estimate on each date."
    return [*tables, Table.of("Every area on every date", names, numbers, areas, "grid", caption)]


def section(result: Opinion, latest: Section, variables: list[str], look: Look) -> Section:
    """`latest` is the page on the reference date, which then only adds detail."""
    (first, *others), dates = _overall(result), result.dates
    headline = f"As of {when(dates[-1])}: {first} since {when(dates[0])}."
    covers = latest.covers.removesuffix(f", {as_of(result)}")
    basis = f"{latest.basis}, on {plural(len(dates), 'date')}"
    title = f"Tracker: {groups.outcome(result)}"
    page = Section("Tracker", title, headline, covers, basis, [f"{words}." for words in others])
    page.lead = [draw("Through time", "", plot.trend, result, wide=True, colours=look.colours)]
    (option,), changes = views.main_options(result, 1), _changes(result, ["area"])
    own = changes[changes["option"] == option].sort_values("change", ascending=False)
    if len(own) > 1:
        rose, fell = issues.apart(own, 0)
        what = "The mean" if views.is_mean(result) else groups.spoken(result, option)
        page.findings.append(
            f"{what} clearly rose in {rose or 'none'} of the {plural(len(own), 'area')}, and "
            f"clearly fell in {fell or 'none'}."
        )
        page.figures.append(_chart(result, "area", issues.at_each_end(own, look), look))
    for name in variables:
        rows = _changes(result, [name]).query("option == @option")
        if len(rows) <= MOST_GROUPS:
            page.figures.append(_chart(result, name, rows.assign(label=rows[name]), look))
    page.tables = _tables(result, changes, look)
    page.caveats = [
        "Each date borrows from the dates around it, so a sudden change is spread over several. "
        "A change in who answers can look like a change of opinion.",
        *latest.caveats,
    ]
    page.method, page.records, latest.records = latest.method, latest.records, {}
    latest.detail = True
    return page


def as_of(result: Opinion) -> str:
    """The date that an estimate's tables are for."""
    return f"as of {result.settings.reference_date or when(result.dates[-1])}"
