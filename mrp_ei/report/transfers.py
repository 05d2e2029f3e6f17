"""The sections on transfer tables: one result, several methods, or several contests."""

from collections.abc import Callable, Mapping

import pandas as pd
from matplotlib.axes import Axes

from mrp_ei import plot
from mrp_ei.plot import views
from mrp_ei.plot.digits import Scale, chance, people
from mrp_ei.report.groups import stated
from mrp_ei.report.parts import Look, Picture, Section, Table, estimates
from mrp_ei.report.pictures import draw
from mrp_ei.results.transfers import Transfers, stacked
from poststrat.errors import listing, plural

MOST_STATED = 3
_SOURCES = {"estimate": "the survey", "exit-poll": "the exit poll"}
_METHODS = {
    "auto": "Ecological inference. In each unit, people in each row choose among the columns by a "
    "multinomial logit that may lean with the unit's own mix. The model is fitted to the units' "
    "totals, and each unit's table is then raked to match them. Intervals allow for error in the "
    "model as well as in its parameters.",
    "bounds": "The method of bounds: the least and most that each unit's totals allow, added up.",
    "estimate": "The survey model's predictions, added up by past and present choice.",
    "exit-poll": "The exit poll's predictions for each voter, added up by group and choice.",
}


def basis(result: Transfers) -> str:
    units, districts = result.record.diagnostics["units"], len(result.districts)
    source = _SOURCES.get(result.method, f"the totals of {plural(units, 'unit')}")
    where = f" for {plural(districts, 'district')}" if districts > 1 else ""
    words = f"{'Bounds' if result.method == 'bounds' else 'Estimates'}{where}, from {source}"
    excluded = result.record.settings["exclude"]
    # Candidates left out by `among` can run to hundreds.
    return words + (f". Shares leave out {listing(excluded)}" if excluded else "")


def _is_drawable(result: Transfers) -> bool:
    counts = views.grid(result, None, views.MOST).cells["count"]
    return result.method != "bounds" and bool((counts > -1e-6).all())


def findings(result: Transfers) -> list[str]:
    table = views.grid(result, None, views.MOST)
    cells = table.cells.reset_index()
    cells = cells[(cells["from"] != views.REST) & (cells["to"] != views.REST)]
    tops = (
        cells.sort_values("lower" if result.method == "bounds" else "count").groupby("from").last()
    )
    tops = tops.reindex(table.largest[:MOST_STATED]).dropna(subset="to")
    if result.method == "bounds":
        return [
            f"Of those counted as “{row}”, {Scale().span(top['lower'], top['upper'])} must have "
            f"gone to {top['to']}."
            for row, top in tops.iterrows()
        ]
    if not views.is_between_parties(result):
        found = [
            f"Of those counted as “{row}”, the largest estimated share went to {top['to']}: "
            f"{stated(top)}."
            for row, top in tops.iterrows()
        ]
        return found + _polarised(table)
    loyal = result.loyalty([]).iloc[0]
    found = [
        f"Of the people whose choice was on both ballots, {stated(loyal, column='loyal')} made "
        "that same choice in both."
    ]
    party = dict(table.result.parties[["to", "party"]].to_numpy().tolist())
    moves = cells[cells["to"].map(lambda to: party.get(to, to)) != cells["from"]]
    orders = ("largest", "next largest")
    for order, (_, move) in zip(orders, moves.nlargest(2, "count").iterrows(), strict=False):
        found.append(
            f"The {order} estimated move is from {move['from']} to {move['to']}: about "
            f"{people(move['count'])} people, or {stated(move)} of the former."
        )
    return found


def _polarised(table: views.Grid) -> list[str]:
    if len(table.largest) < 2 or views.REST in table.largest[:2]:
        return []
    pairs = table.result.polarisation().set_index(["group", "versus"])
    first, second = table.largest[:2]
    return [
        f"The chance that “{first}” and “{second}” have different first choices is "
        f"{chance(pairs['p_polarised'][first, second])}."
    ]


def _ordered(table: pd.DataFrame) -> pd.DataFrame:
    """Within each district, the largest rows first, and in each the largest columns."""
    sizes = {
        f"{s}_size": -table.groupby(["district", s])["count"].transform("sum")
        for s in ("from", "to")
    }
    place = pd.factorize(table["district"])[0]
    return table.assign(place=place, **sizes).sort_values(["place", "from_size", "from", "to_size"])


def _numbers(result: Transfers, table: pd.DataFrame) -> dict[str, list[str]]:
    numbers = estimates(table, "Share", views.interval_name(result))
    if result.method == "bounds":
        return {"Bounds": numbers["Bounds"]}
    return numbers | {"People": list(map(people, table["count"].tolist()))}


def _tables(result: Transfers, look: Look) -> list[Table]:
    whole = _ordered(views.whole(result, None).summary())
    whole = whole.sort_values(["from_size", "from", "count"], ascending=[True, True, False])
    names = {"From": whole["from"], "To": whole["to"]}
    tables = [Table.of("The whole table", names, _numbers(result, whole))]
    if result.method != "bounds" and views.is_between_parties(result):
        loyal = result.loyalty(["from"]).sort_values("loyal", ascending=False)
        numbers = estimates(loyal, "Stayed", views.interval_name(result), column="loyal")
        tables.append(Table.of("Loyalty, where the party stood", {"From": loyal["from"]}, numbers))
    if len(result.districts) > 1:
        cells = _ordered(result.summary())
        places = cells["district"].map({name: look.place(name) for name in result.districts})
        names = {"District": places, "From": cells["from"], "To": cells["to"]}
        tables.append(
            Table.of("Transfers in every district", names, _numbers(result, cells), "grid")
        )
    return tables


def _pictures(result: Transfers, look: Look) -> list[Picture]:
    pictures, between = [], views.is_between_parties(result)
    rows = views.grid(result, None, views.MOST).largest

    def add(title: str, caption: str, function: Callable[..., Axes]) -> None:
        pictures.append(draw(title, caption, function, result, colours=look.colours))

    if _is_drawable(result):
        add("Who went where", "Each band is as wide as the number of people.", plot.flows)
    caption = "Read along a row to see how its people divided."
    if between and len(result.districts) > 1:
        caption += " Rows include districts where their party did not stand, if there are any."
    add("The transfer table", caption, plot.matrix)
    if not between:
        add("How each group divided", "", plot.intervals)
    if not between and result.method != "bounds":
        if len(rows) > 1 and views.REST not in rows[:2]:
            caption = f"The gap is the share among “{rows[0]}” less that among “{rows[1]}”."
            add("How far the two largest groups differ", caption, plot.polarisation)
        add(
            "How sure the estimates are",
            "The narrower the shape, the surer the share.",
            plot.densities,
        )
    return pictures


def _checks(result: Transfers, look: Look) -> list[Picture]:
    if result.units is None:
        return []
    caption = "These limits follow from arithmetic alone. Short lines pin the answer down."
    checks = [("What each unit's totals allow", caption, plot.unit_bounds)]
    if not views.is_between_parties(result):
        caption = "Each unit's truth lies on its line. Where the lines cross, the units agree."
        checks.append(("Tomography", caption, plot.tomography))
    if result.method != "bounds":
        caption = "A slope means that the group is estimated to act differently where it is larger."
        checks.append(("Estimates for single units", caption, plot.unit_estimates))
    return [draw(*check, result, colours=look.colours) for check in checks]


def section(result: Transfers, look: Look, name: str = "") -> Section:
    title = "Transfers" + (f", from {_SOURCES[result.method]}" if result.method in _SOURCES else "")
    made = Section(f"{title}: {name}" if name else title, basis(result), findings(result))
    made.pictures += _pictures(result, look)
    made.tables, made.checks = _tables(result, look), _checks(result, look)
    made.diagnostics, made.records = result.diagnostics, {"": result.record}
    made.method = _method(result)
    if result.method not in (*_SOURCES, "bounds"):
        made.caveats = [
            "Totals never show what any one person did. The tables assume that people behave "
            "alike across units, except in the ways modelled, and small rows are the least certain."
        ]
    return made


def _method(result: Transfers) -> str:
    return _METHODS.get(result.method, f"Ecological inference by the method “{result.method}”.")


def sections(results: Mapping[str, Transfers], look: Look) -> list[Section]:
    """Methods are compared beside the first one's findings. Contests each get a section."""
    if len(results) < 2:
        return [section(result, look, name) for name, result in results.items()]
    first, *others = results.values()
    tables = [views.whole(result, None).counts.labels.astype("str") for result in results.values()]
    same = all(table.equals(tables[0]) for table in tables)
    if same and len({result.method for result in results.values()}) == len(results):
        return [_methods(results, look)]
    made = [section(result, look, name) for name, result in results.items()]
    pair = views.grid(first, None, views.MOST).largest[:2]
    shared = all(set(pair) <= set(views.grid(r, None, views.MOST).largest) for r in others)
    if shared and len(set(pair) - {views.REST}) == 2 and all(map(_is_drawable, results.values())):
        made.insert(0, _contests(results, pair, look))
    return made


def _methods(results: Mapping[str, Transfers], look: Look) -> Section:
    lead = max(
        results, key=lambda name: (results[name].method == "auto", _is_drawable(results[name]))
    )
    made = section(results[lead], look)
    made.basis += f". The method is “{lead}” unless another is named"
    caption = "The largest cells. Where methods disagree, the answer depends on their assumptions."
    ordered = {lead: results[lead], **results}
    made.pictures.append(draw("The methods compared", caption, plot.methods, ordered))
    summaries = {name: _ordered(views.whole(r, None).summary()) for name, r in ordered.items()}
    table = stacked(summaries, "method")
    table.loc[table["sd"].isna(), "share"] = float("nan")
    names = {"Method": table["method"], "From": table["from"], "To": table["to"]}
    made.tables.append(
        Table.of("Every method", names, estimates(table, "Share", "interval or bounds"))
    )
    made.records = {name: result.record for name, result in ordered.items()}
    made.diagnostics = [
        f"{name}: {words}" for name, r in ordered.items() for words in r.diagnostics
    ]
    return made


def _contests(results: Mapping[str, Transfers], pair: list[str], look: Look) -> Section:
    table = stacked({n: views.whole(r, None).polarisation() for n, r in results.items()}, "contest")
    two = table[(table["group"] == pair[0]) & (table["versus"] == pair[1])]
    differ = int((two["preferred"] != two["versus_preferred"]).sum())
    words = (
        f"“{pair[0]}” and “{pair[1]}” are estimated to have different first choices in {differ} of "
        f"the {len(results)} contests."
    )
    made = Section("Polarisation", f"The same groups in {len(results)} contests", [words])
    caption = f"The first choice of “{pair[0]}” in each contest, and its support in both groups."
    made.pictures = [
        draw("The two largest groups", caption, plot.polarisation, results, colours=look.colours)
    ]
    columns = {"Contest": "contest", "Group": "group", "Prefers": "preferred", "Versus": "versus"}
    names = {heading: table[column] for heading, column in columns.items()}
    interval = views.interval_name(next(iter(results.values())))
    numbers = estimates(table, "Gap in support", interval, column="gap")
    numbers["Chance that they differ"] = list(map(chance, table["p_polarised"]))
    made.tables = [Table.of("Every pair of groups", names, numbers)]
    return made


def overview(result: Transfers) -> Table:
    """The largest rows and columns, as a matrix."""
    table = views.grid(result, None, views.MOST)
    scale, bounds = Scale.of(table.cells), result.method == "bounds"
    words = scale.spans(table.cells) if bounds else list(map(scale, table.cells["share"]))
    cells = (
        pd.Series(words, table.cells.index)
        .unstack()
        .reindex(index=table.rows, columns=table.columns)
    )
    rows = [
        [str(row), *line]
        for row, line in zip(table.rows, cells.fillna("").to_numpy().tolist(), strict=True)
    ]
    return Table("Shares of each row", ["From", *table.columns], rows, 1)
