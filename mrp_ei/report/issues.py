"""The front page of a poll on an issue: the overall answer, and how areas differ."""

import pandas as pd

from mrp_ei.mrp.result import Opinion
from mrp_ei.plot import views
from mrp_ei.plot.digits import Scale
from mrp_ei.report import charts, groups
from mrp_ei.report.parts import Figure, Look, Section, Table, joined, stated
from poststrat.errors import plural

# Of more areas than twice this, only this many at each end are drawn.
AT_EACH_END = 5


def _ranked(result: Opinion) -> pd.DataFrame:
    """The main option in each area where it is on offer, the highest first."""
    table, (option,) = views.by_area(result), views.main_options(result, 1)
    table = table[(table["option"] == option) & ((table["upper"] > 0) | views.is_mean(result))]
    return table.sort_values("share", ascending=False, kind="stable")


def headline(result: Opinion, look: Look) -> str:
    overall, (option,) = views.overall(result).set_index("option"), views.main_options(result, 1)
    row, ranked, shares = overall.loc[[option]].iloc[0], _ranked(result), not views.is_mean(result)
    words = f"The mean is {stated(row, False)}"
    if shares:
        words = f"{stated(row)} of people answer {groups.spoken(result, option)}"
    if len(ranked) < 2:
        return f"{words}."
    scale = Scale.of(ranked, shares)
    high, low = (
        f"{scale(r['share'])} in {look.name(r['area'])}" for _, r in ranked.iloc[[0, -1]].iterrows()
    )
    alike = " No area clearly differs from the whole." * (apart(ranked, row["share"]) == (0, 0))
    return f"{words}, from {low} to {high}.{alike}"


def apart(areas: pd.DataFrame, value: float) -> tuple[int, int]:
    """How many intervals lie wholly above a value, and wholly below it."""
    return int((areas["lower"] > value).sum()), int((areas["upper"] < value).sum())


def findings(result: Opinion) -> list[str]:
    overall, ranked, found = views.overall(result), _ranked(result), []
    (option,), areas = views.main_options(result, 1), plural(len(ranked), "area")
    if len(overall) > 2:
        others = overall[overall["option"] != option].head(4).iterrows()
        shares = joined([f"{stated(r)} {groups.spoken(result, r['option'])}" for _, r in others])
        found.append(f"Other answers: {shares}.")
    if len(ranked) < 2:
        return found
    if len(overall) == 2:
        above, below = apart(ranked, 0.5)
        found.append(
            f"Of the {areas}, {above or 'none'} clearly {'has' if above < 2 else 'have'} a "
            f"majority for {groups.spoken(result, option)}, and {below or 'none'} a minority."
        )
        if unsure := len(ranked) - above - below:
            found[-1] += f" In {unsure:,}, the interval includes one half."
    above, below = apart(ranked, overall.set_index("option")["share"][option])
    if above or below:
        found.append(
            f"Areas clearly above the overall figure: {above:,}. Clearly below it: {below:,}."
        )
    return found


def national_table(result: Opinion) -> Table:
    table = views.overall(result).drop(columns="p_win", errors="ignore")
    numbers = groups.numbers_in(result, table)
    return Table.of("All areas together", {"Answer": table["option"]}, numbers, table)


def at_each_end(ranked: pd.DataFrame, look: Look) -> pd.DataFrame:
    """The first and last areas, as the rows of a chart."""
    if len(ranked) > 2 * AT_EACH_END:
        top, bottom = ranked.head(AT_EACH_END), ranked.tail(AT_EACH_END)
        ranked = pd.concat([top.assign(heading="Highest"), bottom.assign(heading="Lowest")])
    return ranked.assign(label=ranked["area"].map(look.name), place=ranked["area"].map(look.place))


def _ends(result: Opinion, look: Look) -> Figure:
    table, shares = _ranked(result), not views.is_mean(result)
    option = table["option"].iloc[0]
    table = at_each_end(table, look).assign(colour=look.colours[option])
    title = f"{groups.quantity(result, option)}, by area"
    caption = "The line is the overall figure. Where intervals overlap, the order is uncertain."
    middle = views.overall(result).set_index("option")["share"][option]
    return charts.intervals(title, caption, table, shares, rule=middle)


def fill(page: Section, result: Opinion, look: Look) -> None:
    """Put the overall answer at the front of a page of opinion."""
    several = len(result.model.frame.areas) > 1
    answers = [groups.overall(result, "Answers", look)] * (len(result.options) > 2 or not several)
    figures = [*answers, *([_ends(result, look)] if several else [])]
    page.lead, page.figures, page.tables = figures[:1], figures[1:], [national_table(result)]
