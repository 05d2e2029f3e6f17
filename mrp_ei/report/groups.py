"""The parts of a section that surveys and exit polls share: groups of people, and coefficients."""

import pandas as pd

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.plot import views
from mrp_ei.plot.digits import Scale, people
from mrp_ei.plot.groups import MOST_GROUPS, term_names
from mrp_ei.report.parts import Table, estimates

# The extremes among groups smaller than this share of the people are mostly noise.
SMALL_GROUP = 0.02


def stated(row: pd.Series, shares: bool = True, column: str = "share") -> str:
    """`43% (40% to 46%)`."""
    scale = Scale.of(row[["lower", "upper"]].astype(float).to_frame().T, shares)
    span = scale.span(row["lower"], row["upper"])
    return scale(row[column]) + ("" if span == scale(row[column]) else f" ({span})")


def heading(result: views.Shown) -> str:
    return "Mean" if views.is_mean(result) else "Share"


def drawable(result: views.Polled, variables: list[str]) -> list[str]:
    sizes = {name: views.by_group(result, name)["group"].nunique() for name in variables}
    return [name for name, size in sizes.items() if size <= MOST_GROUPS]


def widest_gap(result: views.Polled, variables: list[str]) -> list[str]:
    """The variable that most divides people, in words."""
    (option,), found = views.main_options(result, 1), []
    for name in variables:
        table = views.by_group(result, name)
        if not views.is_mean(result):
            size = table.groupby("group")["count"].transform("sum")
            table = table[size >= SMALL_GROUP * table["count"].sum()]
        table = table[table["option"] == option].sort_values("share")
        if len(table) > 1:
            found.append((table.iloc[0], table.iloc[-1]))
    if not found:
        return []
    low, high = max(found, key=lambda pair: pair[1]["share"] - pair[0]["share"])
    shares = not views.is_mean(result)
    what = f"the share for {option}" if shares else "the mean"
    doubt = " The two intervals overlap." if low["upper"] >= high["lower"] else ""
    return [
        f"Of the groups shown, {what} differs most by {low['variable']}: {stated(high, shares)} "
        f"for “{high['group']}”, against {stated(low, shares)} for “{low['group']}”.{doubt}"
    ]


def group_table(result: views.Polled, variables: list[str]) -> list[Table]:
    if not variables:
        return []
    table, shares = (
        pd.concat(views.by_group(result, v) for v in variables),
        not views.is_mean(result),
    )
    names = {"Variable": table["variable"], "Group": table["group"]}
    numbers = estimates(table, heading(result), views.interval_name(result), shares)
    if shares:
        names["Option"], numbers["People"] = table["option"], list(map(people, table["count"]))
    return [Table.of("Groups of people", names, numbers)]


def coefficient_table(result: ExitPoll) -> Table:
    table = result.coefficients()
    numbers = estimates(table, "Effect", views.interval_name(result), False, "effect")
    return Table.of("Coefficients", {"Term": term_names(table), "Option": table["option"]}, numbers)


def sampling(result: views.Polled) -> list[str]:
    found = result.record.diagnostics
    if "r_hat" not in found:
        return []
    return [
        f"The sampler's largest R-hat is {found['r_hat']:.3f} and its smallest effective sample "
        f"size {found['ess']:,.0f}; {found['divergences']:,} of its iterations diverged."
    ]


def engine(result: views.Polled) -> str:
    exact = result.record.settings.get("engine") == "nuts"
    return "the No-U-Turn sampler" if exact else "a Laplace approximation to the posterior"
