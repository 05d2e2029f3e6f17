"""Transfer tables as matrices and as rows."""

import pandas as pd

from mrp_ei.plot import views
from mrp_ei.plot.digits import Scale, people
from mrp_ei.report import charts
from mrp_ei.report.parts import Look, Table, estimates, headed
from mrp_ei.results.bounds import Bounds
from mrp_ei.results.transfers import Transfers
from mrp_ei.rxc.diagnostics import LITTLE_NARROWING


def _sizes(table: views.Grid, side: str, order: list[str]) -> dict[str, str]:
    sizes = table.cells.groupby(side)["count"].sum()
    return {name: f"{people(sizes[name])} people" for name in order}


def destinations(
    result: Transfers,
    look: Look,
    title: str = "Where each option’s voters went",
    most: int = views.MOST,
) -> charts.Matrix:
    table, bounds = views.grid(result, None, most), isinstance(result, Bounds)
    caption = "Read along a row to see how its people divided."
    if views.is_between_parties(result) and len(result.districts) > 1:
        caption += (
            " Candidates count under their party, and rows include any districts without one."
        )
    rows = _sizes(table, "from", table.rows)
    words = title, caption, "From ↓ to →"
    return charts.matrix(*words, table.cells, rows, table.columns, look.colours, bounds)


def sources(result: Transfers, look: Look) -> charts.Matrix:
    table = views.grid(result, None, views.MOST)
    cells = table.result.sources().set_index(["to", "from"])
    caption = "Read along a row to see where that option’s votes came from."
    words = "Where each option’s votes came from", caption, "To ↓ from →"
    rows = _sizes(table, "to", table.columns)
    return charts.matrix(*words, cells, rows, table.rows, look.colours, isinstance(result, Bounds))


def ordered(table: pd.DataFrame) -> pd.DataFrame:
    """Within each district, the largest rows first, and in each the largest columns."""
    sizes = {
        f"{s}_size": -table.groupby(["district", s])["count"].transform("sum")
        for s in ("from", "to")
    }
    keys = table[["from"]].assign(place=pd.factorize(table["district"])[0], **sizes)
    return table.loc[keys.sort_values(["place", "from_size", "from", "to_size"]).index]


def _numbers(result: Transfers, table: pd.DataFrame) -> dict[str, list[str]]:
    numbers = estimates(table, "Share", views.interval_name(result))
    if isinstance(result, Bounds):
        return {"Bounds": numbers["Bounds"]}
    return numbers | {"People": list(map(people, table["count"].tolist()))}


def whole_table(result: Transfers) -> Table:
    table = views.whole(result, None).summary()
    size = table.groupby("from")["count"].transform("sum")
    order = table.assign(size=size).sort_values(["size", "from", "count"], ascending=False)
    table = table.loc[order.index]
    names, caption = headed(table, "from", "to"), "Shares are of the people in “From”."
    numbers, data = _numbers(result, table), views.estimated(result, table)
    return Table.of("The whole table", names, numbers, data, caption=caption)


def context_table(result: Transfers) -> list[Table]:
    if (table := views.without_and_with_context(result)) is None:
        return []
    table = table.reset_index().sort_values("count", ascending=False)
    columns = {"As estimated": "share", "With none": "weaker", "With twice as much": "stronger"}
    numbers = {heading: list(map(Scale(), table[name])) for heading, name in columns.items()}
    names, caption = headed(table, "from", "to"), "Shares in refits of the model."
    return [Table.of("How much the context effect matters", names, numbers, table, caption=caption)]


def district_table(result: Transfers, look: Look) -> Table:
    """Every cell, with what the look-up needs: parties, sources, and the rows that are assumed."""
    keys = ["district", "from", "to"]
    ends = {name: f"source_{name}" for name in ("share", "lower", "upper")}
    back = views.estimated(result, result.sources())[[*keys, *ends]].rename(columns=ends)
    ties = result.parties[["district", "to", "party"]].astype("str")
    table = ordered(result.summary()).merge(back, "left", keys).merge(ties, "left", keys[::2])
    if (rows := result.checks.get("narrowing")) is not None:
        rows = rows[keys[:2]].astype("str").assign(mostly_prior=rows["narrowed"] < LITTLE_NARROWING)
        table = table.merge(rows, "left", keys[:2])
    places = table["district"].map({name: look.place(name) for name in result.districts})
    names = {"District": places, "From": table["from"], "To": table["to"]}
    if (ties["to"] != ties["party"]).any():
        names["Party"] = table["party"].fillna("")
    numbers, data = _numbers(result, table), views.estimated(result, table).drop(columns="sd")
    caption = "Shares are of the people in “From”."
    return Table.of("Transfers in every district", names, numbers, data, "transfers", caption)


def overview(result: Transfers) -> Table:
    """The largest rows and columns, as plain text."""
    table = views.grid(result, None, views.MOST)
    scale, bounds = Scale.of(table.cells), isinstance(result, Bounds)
    words = scale.spans(table.cells) if bounds else list(map(scale, table.cells["share"]))
    cells = pd.Series(words, table.cells.index).unstack()
    cells = cells.reindex(index=table.rows, columns=table.columns).fillna("")
    rows = cells.reset_index().to_numpy().tolist()
    return Table("Shares of each row", ["From", *table.columns], rows, 1)
