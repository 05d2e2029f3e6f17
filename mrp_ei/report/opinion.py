"""The page on opinion by area, which opens as a seat forecast or as a poll on an issue."""

import re
from typing import TypeGuard

import numpy as np

from mrp_ei import plot
from mrp_ei.mrp.choices import Choices
from mrp_ei.mrp.result import Opinion
from mrp_ei.mrp.subject import is_election
from mrp_ei.plot import views
from mrp_ei.plot.digits import Scale, chance
from mrp_ei.report import groups, issues, maps, scenarios, seats, tracker
from mrp_ei.report.parts import Figure, Look, Section, Table, joined
from mrp_ei.report.pictures import draw
from poststrat.errors import plural

MOST_MAPS, MOST_VARIABLES = 6, 3
# Each shape of each map adds about 150 bytes to the page.
MOST_SHAPES = 20_000


def is_forecast(result: Opinion, look: Look) -> TypeGuard[Choices]:
    possible = isinstance(result, Choices) and result.ballot.contenders.sum() > 1
    wanted = look.front == "seats" if look.front else is_election(result)
    return bool(possible and wanted and len(result.model.frame.areas) > 1)


def _is_calibrated(result: Opinion) -> bool:
    return result.facts.areas_calibrated == len(result.model.frame.areas)


def opening(result: Opinion, look: Look, name: str = "") -> Section:
    """The page's words alone."""
    areas = result.model.frame.areas["area"].tolist()
    covers = f"People in {look.extent(areas, 'area')}"
    if excluded := result.settings.exclude:
        covers += f", leaving out {joined([f'“{option}”' for option in excluded])}"
    if result.timeline is not None:
        covers += f", {tracker.as_of(result)}"
    basis = f"Estimated from {plural(result.facts.respondents, 'respondent')}"
    if level := result.facts.calibrated:
        partly = "" if _is_calibrated(result) else ", where there are any"
        basis += f", and matched to known results by {level}{partly}"
    if is_forecast(result, look):
        job, headline, found = "Seat forecast", seats.headline(result), seats.findings(result, look)
    else:
        job = "Opinion by area"
        headline, found = issues.headline(result, look), issues.findings(result)
    title = f"{job}: {groups.outcome(result)}"
    if changes := scenarios.supposed(result):
        title, headline = f"Scenario: {name}" if name else "Scenario", f"If {changes}: {headline}"
        covers += ", in a scenario"
    return Section(job, title, headline, covers, basis, found, records={"": result.record})


def main_table(result: Opinion, look: Look) -> Table:
    if is_forecast(result, look):
        return seats.national_table(result)
    return issues.national_table(result)


def _area_table(result: Opinion, look: Look) -> Table:
    table, shares = views.by_area(result), not views.is_mean(result)
    if shares:
        # An option that is not on an area's ballot has no row there.
        table = table[table["upper"] > 0].sort_values("share", ascending=False)
    table = table.assign(place=table["area"].map(look.place))
    table = table.sort_values("place", key=views.in_natural_order, kind="stable")
    names = {"Area": table["place"], "Option": table["option"]}
    numbers = groups.numbers_in(result, table)
    if is_forecast(result, look):
        numbers["Chance of winning"] = list(map(chance, table["p_win"]))
    return Table.of("Every option in every area", names, numbers, table, "bars")


def _maps(result: Opinion, look: Look) -> list[Figure]:
    # Real shapes are easier to recognise, until most of them are too small to see.
    shapes, table, shares = look.outlines, views.by_area(result), not views.is_mean(result)
    crowded = shapes is None or np.median(shapes.sizes) < shapes.sizes.sum() / 1000
    if not (layout := (crowded and look.hexagons) or shapes):
        return []
    found: list[Figure] = []
    for option in views.main_options(result, min(MOST_MAPS, 1 + MOST_SHAPES // len(layout.areas))):
        title = f"{groups.quantity(result, option)} in each area"
        own, colour = table[table["option"] == option], look.colours[option]
        found.append(maps.shaded(title, layout, own, Scale.of(own, shares), colour, look))
    return found


def _variables(result: Opinion) -> list[str]:
    """Those asked for, or else the first few in the formula."""
    settings = result.settings
    words = re.findall(r"[\w.]+", settings.formula.casefold())
    modelled = [name for name in result.model.frame.variables if name.casefold() in words]
    return [name for name in settings.by if name != "area"] or modelled[:MOST_VARIABLES]


def sections(result: Opinion, look: Look, name: str = "") -> list[Section]:
    page = _section(result, look, name)
    if not result.settings.track or result.timeline is None or scenarios.supposed(result):
        return [page]
    return [tracker.section(result, page, _variables(result), look), page]


def _section(result: Opinion, look: Look, name: str) -> Section:
    page, variables = opening(result, look, name), _variables(result)
    (seats if is_forecast(result, look) else issues).fill(page, result, look)
    page.findings += list(groups.gaps(result, variables).values())[:1]
    page.figures += [*_maps(result, look), *groups.figures(result, variables, look)]
    page.tables += [_area_table(result, look), *groups.group_table(result, variables)]
    if len(result.model.frame.areas) > 1 and len(result.raw()):
        caption = (
            "An area with few respondents has a noisy raw figure. Partial pooling pulls it towards "
            "similar areas, and poststratification corrects for who answered."
        )
        words = "What modelling changed", caption
        page.checks = [draw(*words, plot.raw_against_modelled, result, colours=look.colours)]
    page.diagnostics = _diagnostics(result) + groups.sampling(result)
    page.caveats = [
        "These are a model's estimates, not counts. An area's figure rests mostly on people like "
        "its own in other areas, so a purely local cause can be missed.",
    ]
    if not _is_calibrated(result):
        page.caveats.append(
            "If those who answered differ from those who did not in ways the model lacks, every "
            "area is wrong in the same direction, and by more than the intervals may show."
        )
    areas = result.model.frame.areas["area"].tolist()
    layouts = filter(None, (look.outlines, look.hexagons))
    page.caveats += dict.fromkeys(filter(None, (layout.missing(areas) for layout in layouts)))
    page.method = (
        "Multilevel regression and poststratification (MRP). A regression with partially pooled "
        "random effects relates each respondent's answer to who they are and where they live. It "
        "then predicts every kind of person in every area, and the predictions are added up by how "
        f"many such people live there. Credible intervals come from {groups.engine(result)}."
    )
    return page


def _diagnostics(result: Opinion) -> list[str]:
    areas = len(result.model.frame.areas)
    asked, effective = result.facts.respondents, result.facts.effective_respondents
    words = [f"The average area has {plural(round(asked / areas), 'respondent')}."]
    if 0 < effective < 0.99 * asked:
        words.append(f"After weighting, the survey is worth {effective:,.0f} respondents.")
    return words
