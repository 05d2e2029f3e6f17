"""The pages on transfer tables: one result, several methods, or several contests."""

from collections.abc import Mapping

import numpy as np

from mrp_ei import plot
from mrp_ei.plot import views
from mrp_ei.plot.colours import series
from mrp_ei.plot.digits import Scale, people
from mrp_ei.report import charts, flows, grids, polarisation
from mrp_ei.report.parts import Figure, Look, Section, Table, estimates, headed, joined
from mrp_ei.report.pictures import draw
from mrp_ei.results.bounds import Bounds
from mrp_ei.results.result import stacked
from mrp_ei.results.transfer_draws import TransferDraws
from mrp_ei.results.transfers import Transfers
from poststrat.errors import listing, plural

MOST_COMPARED = 6
_SOURCES = {"estimate": "the survey", "exit-poll": "the exit poll"}
_METHODS = {
    "auto": "Ecological inference. In each unit, people in each row choose among the columns by a "
    "multinomial logit that may lean with the unit's own mix. The model is fitted to the units' "
    "totals, and each unit's table is then raked to match them. Credible intervals allow for error "
    "in the model as well as in its parameters.",
    "bounds": "The method of bounds: the least and most that each unit's totals allow, added up.",
    "estimate": "The survey model's predictions, added up by past and present choice.",
    "exit-poll": "The exit poll's predictions for each voter, added up by group and choice.",
}
_INFERRED = (
    "Totals never show what any one person did. The tables are inferred from how results vary "
    "with the mix of people in each unit, and small rows are the least certain."
)
_CONTEXT = (
    "People tend to vote like their neighbours, so a group can vote differently where it is large "
    "than where it is small. This is the context effect. Ignored, it credits a group with what "
    "its neighbours did (aggregation bias). Totals say little about its strength, so the model "
    "assumes one like that found in elections whose true tables are known."
)


def _covers(result: Transfers, look: Look) -> str:
    size = people(views.grid(result, None, views.MOST).cells["count"].sum())
    units = result.facts.units
    where = [plural(units, "unit")] if units else []
    if len(result.districts) > 1 or not units:
        where.append(look.extent(result.districts, "district"))
    words = f"About {size} people in {' of '.join(where)}"
    # Candidates left out by `among` can run to hundreds.
    if excluded := result.settings.exclude:
        words += f", leaving out {listing(excluded)}"
    if missing := list(result.left_out):
        words += f". There is no table for {look.named(missing)}"
    return words


def _bounded(result: Transfers) -> list[str]:
    table = views.grid(result, None, views.MOST)
    cells = table.cells.reset_index()
    tops = cells[cells["to"] != views.REST].sort_values("lower").groupby("from").last()
    return [
        f"Of those counted as “{row}”, {Scale().span(top['lower'], top['upper'])} must have "
        f"gone to {top['to']}."
        for row, top in tops.reindex(table.largest).dropna(subset="to").iterrows()
        if row != views.REST
    ]


def opening(result: Transfers, look: Look, name: str = "") -> Section:
    """The page's words alone."""
    grouped, source = views.is_of_groups(result), _SOURCES.get(result.method)
    if isinstance(result, Bounds):
        found, basis = _bounded(result), "Bounds that follow from the units' totals"
    else:
        found = (polarisation if grouped else flows).findings(result)
        basis = f"Estimated from {source or 'the totals of each unit'}"
    job = polarisation.JOB if grouped else flows.job(result)
    title = name or (f"{job}, from {source}" if source else job)
    covers, records = _covers(result, look), {"": result.record}
    return Section(job, title, found[0], covers, basis, found[1:], records=records)


def _checks(result: Transfers, look: Look) -> list[Figure]:
    if result.units is None:
        return []
    caption = "These limits follow from arithmetic alone. Short lines pin the answer down."
    checks = [("What each unit's totals allow", caption, plot.unit_bounds)]
    if views.is_of_groups(result):
        caption = "Each unit's truth lies on its line. Where the lines cross, the units agree."
        checks.append(("Tomography", caption, plot.tomography))
    if isinstance(result, TransferDraws):
        caption = "A slope is a context effect: the group acts differently where it is larger."
        checks.append(("Estimates for single units", caption, plot.unit_estimates))
    return [draw(*check, result, colours=look.colours) for check in checks]


def section(result: Transfers, look: Look, name: str = "") -> Section:
    page = opening(result, look, name)
    page.tables = [grids.whole_table(result)]
    if isinstance(result, Bounds):
        page.figures = [grids.destinations(result, look, "The least and most possible")]
    else:
        (polarisation if views.is_of_groups(result) else flows).fill(page, result, look)
    if len(result.districts) > 1:
        page.tables.append(grids.district_table(result, look))
    page.tables += grids.context_table(result)
    page.checks, page.diagnostics = _checks(result, look), result.diagnostics
    page.method, page.caveats = method_of(result.method), caveats(result.method)
    return page


def method_of(name: str) -> str:
    return _METHODS.get(name, f"Ecological inference by the method “{name}”.")


def caveats(method: str) -> list[str]:
    if method in (*_SOURCES, "bounds"):
        return []
    return [_INFERRED, _CONTEXT] if method == "auto" else [_INFERRED]


def sections(results: Mapping[str, Transfers], look: Look) -> list[Section]:
    """Methods are compared on one page. Contests get a page each, after one on them all."""
    if len(results) < 2:
        return [section(result, look, name) for name, result in results.items()]
    tables = [views.whole(result, None).counts.labels.astype("str") for result in results.values()]
    same = all(table.equals(tables[0]) for table in tables)
    if same and len({result.method for result in results.values()}) == len(results):
        return [_methods(results, look)]
    pages = [section(result, look, name) for name, result in results.items()]
    if not all(isinstance(r, TransferDraws) and views.is_of_groups(r) for r in results.values()):
        return pages
    together = polarisation.across_contests(results, pages[0], look)
    for page in pages:
        page.detail = bool(together)
    return together + pages


def _methods(results: Mapping[str, Transfers], look: Look) -> Section:
    lead = min(results, key=lambda n: (results[n].method != "auto", isinstance(results[n], Bounds)))
    page, ordered = section(results[lead], look), {lead: results[lead], **results}
    page.basis += f", by the method “{lead}”. It is compared with {joined(list(ordered)[1:])}"
    summaries = {name: grids.ordered(views.whole(r, None).summary()) for name, r in ordered.items()}
    table = stacked(summaries, "method")
    table.loc[table["sd"].isna(), "share"] = np.nan
    rows = table.assign(
        heading=table["from"] + " → " + table["to"],
        label=table["method"],
        colour=table["method"].map(series(list(ordered))),
    )
    largest = rows[rows["method"] == lead].nlargest(MOST_COMPARED, "count")["heading"]
    rows = rows.set_index("heading").loc[largest].reset_index()
    caption = "The largest cells. Where methods disagree, the answer depends on their assumptions."
    page.figures.append(charts.intervals("The methods compared", caption, rows))
    numbers = estimates(table, "Share", "interval or bounds")
    page.tables.append(
        Table.of("Every method", headed(table, "method", "from", "to"), numbers, table)
    )
    page.records = {name: result.record for name, result in ordered.items()}
    page.diagnostics = [
        f"{name}: {words}" for name, r in ordered.items() for words in r.diagnostics
    ]
    return page
