"""The parts of a section that surveys and exit polls share: groups of people, and coefficients."""

import pandas as pd

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.plot import views
from mrp_ei.plot.digits import people
from mrp_ei.plot.groups import MOST_GROUPS, term_names
from mrp_ei.report import charts
from mrp_ei.report.parts import Figure, Look, Table, estimates, headed, stated

# The extremes among groups smaller than this share of the people are mostly noise.
SMALL_GROUP = 0.02
MOST_OPTIONS = 8


def outcome(result: views.Polled) -> str:
    return result.settings.formula.partition("~")[0].strip(" `") or "option"


def spoken(result: views.Polled, option: str) -> str:
    """An option as a sentence names it. A bare code needs its column."""
    return f"“{outcome(result)} = {option}”" if option.lstrip("-").isdigit() else f"“{option}”"


def quantity(result: views.Polled, option: str) -> str:
    return "The mean" if views.is_mean(result) else f"The share for {spoken(result, option)}"


def numbers_in(result: views.Shown, table: pd.DataFrame) -> dict[str, list[str]]:
    """A table's shares or means, and their intervals, as two columns of text."""
    heading, shares = ("Mean", False) if views.is_mean(result) else ("Share", True)
    return estimates(table, heading, views.interval_name(result), shares)


def overall(result: views.Polled, title: str, look: Look) -> Figure:
    table, shares = views.overall(result).head(2 * MOST_OPTIONS), not views.is_mean(result)
    table = table.set_index("option").loc[views.in_order(result, [*table["option"]])].reset_index()
    table = table.assign(label=table["option"], colour=table["option"].map(look.colours))
    return charts.intervals(title, "", table, shares, bars=shares)


def figures(result: views.Polled, variables: list[str], look: Look) -> list[Figure]:
    """A chart for each variable that has few enough groups."""
    found: list[Figure] = []
    options, shares = views.main_options(result, MOST_OPTIONS), not views.is_mean(result)
    for name in variables:
        table, title = views.by_group(result, name), f"By {name.replace('_', ' ')}"
        sizes = table.groupby("group", sort=False)["count"].sum()
        if len(sizes) > MOST_GROUPS:
            continue
        table = table[table["option"].isin(options)]
        if len(options) == 1:
            what = f"{quantity(result, options[0])}."
            table = table.assign(label=table["group"], colour=look.colours[options[0]])
            found.append(charts.intervals(title, what, table, shares, bars=shares))
        else:
            rows = {str(group): f"{people(size)} people" for group, size in sizes.items()}
            words = title, "Read along a row to see how that group divided.", name
            cells = table.set_index(["group", "option"])
            found.append(
                charts.matrix(*words, cells, rows, views.in_order(result, options), look.colours)
            )
    return found


def gaps(result: views.Polled, variables: list[str]) -> dict[str, str]:
    """The groups of each variable that differ most, in words. The widest gap comes first."""
    (option,), shares, found = views.main_options(result, 1), not views.is_mean(result), []
    what = quantity(result, option)
    for name in variables:
        table = views.by_group(result, name)
        if shares:
            size = table.groupby("group")["count"].transform("sum")
            table = table[size >= SMALL_GROUP * table["count"].sum()]
        table = table[table["option"] == option].sort_values("share")
        if len(table) > 1:
            low, high = table.iloc[0], table.iloc[-1]
            doubt = " The intervals overlap." if low["upper"] >= high["lower"] else ""
            words = (
                f"{what} is {stated(high, shares)} where {name.replace('_', ' ')} is "
                f"“{high['group']}”, and {stated(low, shares)} where it is “{low['group']}”.{doubt}"
            )
            found.append((low["share"] - high["share"], name, words))
    return {name: words for _, name, words in sorted(found)}


def group_table(result: views.Polled, variables: list[str]) -> list[Table]:
    if not variables:
        return []
    table = pd.concat(views.by_group(result, name) for name in variables)
    names, numbers = headed(table, "variable", "group"), numbers_in(result, table)
    if not views.is_mean(result):
        names["Option"], numbers["People"] = table["option"], list(map(people, table["count"]))
    return [Table.of("Groups of people", names, numbers, table)]


def coefficient_table(result: ExitPoll) -> Table:
    table = result.coefficients()
    numbers = estimates(table, "Effect", views.interval_name(result), False, "effect")
    names = {"Term": term_names(table), "Option": table["option"]}
    caption = "Effects on the log-odds. Above zero, a trait makes the option likelier."
    return Table.of("Coefficients", names, numbers, table, caption=caption)


def sampling(result: views.Polled) -> list[str]:
    if (found := result.common).r_hat is None:
        return []
    return [
        f"The sampler's largest R-hat is {found.r_hat:.3f} and its smallest effective sample "
        f"size {found.ess:,.0f}; {found.divergences:,} of its iterations diverged."
    ]


def engine(result: views.Polled) -> str:
    exact = result.settings.engine == "nuts"
    return "the No-U-Turn sampler" if exact else "a Laplace approximation to the posterior"
