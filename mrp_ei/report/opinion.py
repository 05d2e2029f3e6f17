"""The section on opinion by area."""

import re
from typing import Any

import numpy as np

from mrp_ei import plot
from mrp_ei.mrp.result import Opinion
from mrp_ei.plot import views
from mrp_ei.plot.digits import chance, number, whole_span
from mrp_ei.plot.maps import LIKELY
from mrp_ei.report import groups
from mrp_ei.report.groups import stated
from mrp_ei.report.parts import Gallery, Look, Picture, Section, Table, estimates, joined
from mrp_ei.report.pictures import HALF, draw
from poststrat.errors import listing, plural

MOST_MAPS, MOST_VARIABLES = 6, 3


def basis(result: Opinion) -> str:
    respondents = plural(result.record.diagnostics["respondents"], "respondent")
    areas, settings = plural(len(result.model.frame.areas), "area"), result.record.settings
    words = f"Estimates for {areas}, from {respondents}"
    if (level := settings.get("calibrated")) and _is_calibrated(result):
        words += f", matched to known results by {level}"
    if excluded := settings["exclude"]:
        words += f". Shares leave out {listing(excluded)}"
    return words


def _is_calibrated(result: Opinion) -> bool:
    return result.record.settings.get("areas_calibrated") == len(result.model.frame.areas)


def findings(result: Opinion, look: Look) -> list[str]:
    national, shares = views.overall(result), not views.is_mean(result)
    first, *others = (row for _, row in national.head(3).iterrows())
    if shares:
        rest = joined([f"{row['option']} on {stated(row)}" for row in others])
        found = [f"Overall, {first['option']} is on {stated(first)}, with {rest}."]
    else:
        found = [f"Overall, the mean is {stated(first, False)}."]
    table = views.by_area(result)
    (option,) = views.main_options(result, 1)
    table = table[table["option"] == option].sort_values("share")
    if len(table) < 2:
        return found
    if shares:
        seats, led = result.seats().sort_values("seats").iloc[-1], views.leaders(result)
        found.append(
            f"{seats['option']} leads in about {number(seats['seats'])} of the {len(led):,} areas "
            f"({whole_span(seats['lower'], seats['upper'])}), and its chance of leading in the "
            f"most is {chance(seats['p_win'])}."
        )
        if seats["sd"] == 0:
            found[-1] = (
                f"{seats['option']} leads in {seats['seats']:,.0f} of the {len(led):,} areas."
            )
        if close := int((led["p_win"] < LIKELY).sum()):
            found[-1] += (
                f" In {plural(close, 'area')}, no option has a {LIKELY:.0%} chance of leading."
            )
    table = table[(table["upper"] > 0) | (not shares)]
    low, high = table.iloc[0], table.iloc[-1]
    found.append(
        f"{f'The share for {option}' if shares else 'It'} is highest in "
        f"{look.name(high['area'])}, at {stated(high, shares)}, and lowest in "
        f"{look.name(low['area'])}, at {stated(low, shares)}."
    )
    return found


def national_table(result: Opinion) -> Table:
    table, interval = views.overall(result), views.interval_name(result)
    numbers = estimates(table, groups.heading(result), interval, not views.is_mean(result))
    if not views.is_mean(result):
        seats = result.seats().set_index("option").loc[table["option"]]
        numbers["Areas led"] = list(map(number, seats["seats"]))
        numbers["Range"] = list(map(whole_span, seats["lower"], seats["upper"]))
    return Table.of("Overall", {"Option": table["option"]}, numbers)


def _area_tables(result: Opinion, look: Look) -> list[Table]:
    table, interval = views.by_area(result), views.interval_name(result)
    shares = not views.is_mean(result)
    if shares:
        # An option that is not on an area's ballot has no row there.
        table = table[table["upper"] > 0].sort_values("share", ascending=False)
    table = table.assign(place=table["area"].map(look.place))
    table = table.sort_values("place", key=views.in_natural_order, kind="stable")
    names = {"Area": table["place"], "Option": table["option"]}
    numbers = estimates(table, groups.heading(result), interval, shares)
    if not shares:
        return [Table.of("Every area", names, numbers, "bars")]
    numbers["Chance of leading"] = list(map(chance, table["p_win"]))
    led = table[table.index.isin(views.leaders(result).index)]
    lead = estimates(led, "Share", interval) | {"Chance": list(map(chance, led["p_win"]))}
    return [
        Table.of("Who leads where", {"Area": led["place"], "Likeliest": led["option"]}, lead),
        Table.of("Every option in every area", names, numbers, "bars"),
    ]


def _maps(result: Opinion, look: Look) -> list[Picture | Gallery]:
    found: list[Picture | Gallery] = []
    options, colours = views.main_options(result, MOST_MAPS), look.colours
    alike = "Every area is one hexagon, near its true place, so small areas count as much as large."
    for layout in filter(None, (look.outlines, look.hexagons)):
        suffix, caption = (", on hexagons", alike) if layout.hexagonal else ("", "")
        boxed = " Areas in boxes are far away, and not to scale." if layout.insets else ""
        if views.is_mean(result):
            title = f"The mean in each area{suffix}"
            found.append(
                draw(
                    title,
                    caption + boxed,
                    plot.choropleth,
                    result,
                    boundaries=layout,
                    colours=colours,
                )
            )
        else:
            caption = (
                caption or "The key counts the areas in which each option is the likeliest leader."
            )
            title = f"Who leads in each area{suffix}"
            found.append(
                draw(
                    title, caption + boxed, plot.winners, result, boundaries=layout, colours=colours
                )
            )
    # Real shapes are easier to recognise, until most of them are too small to see.
    shapes = look.outlines
    crowded = shapes is None or np.median(shapes.sizes) < shapes.sizes.sum() / 1000
    if (base := (crowded and look.hexagons) or shapes) and not views.is_mean(result):
        shown: dict[str, Any] = {"boundaries": base, "colours": colours}
        if len(options) == 1:
            title = f"The share for {options[0]} in each area"
            return [*found, draw(title, "", plot.choropleth, result, **shown)]
        maps = [
            draw(f"Share for {o}", "", plot.choropleth, result, HALF, option=o, **shown)
            for o in options
        ]
        found.append(Gallery("Where each option is strong", "Each map has its own scale.", maps))
    return found


def _variables(result: Opinion) -> list[str]:
    """Those asked for, or else the first few in the formula."""
    settings = result.record.settings
    words = re.findall(r"[\w.]+", settings["formula"].casefold())
    modelled = [name for name in result.model.frame.variables if name.casefold() in words]
    return [name for name in settings["by"] if name != "area"] or modelled[:MOST_VARIABLES]


def section(result: Opinion, look: Look) -> Section:
    variables, colours = _variables(result), look.colours
    several = len(result.model.frame.areas) > 1
    words = findings(result, look) + groups.widest_gap(result, variables)
    made = Section(
        f"Opinion by area: {result.record.settings['formula'].partition('~')[0].strip(' `')}",
        basis(result),
        words,
        records={"": result.record},
    )
    made.pictures += _maps(result, look)
    if several and not views.is_mean(result):
        caption = "The taller the shape, the likelier that number."
        made.pictures.append(
            draw("How many areas each leads in", caption, plot.seats, result, colours=colours)
        )
    if several:
        names = {area: look.name(area) for area in views.by_area(result)["area"].unique()}
        caption = "Where intervals overlap, the order is uncertain."
        made.pictures.append(
            draw(
                "Areas, from highest to lowest",
                caption,
                plot.ranked,
                result,
                names=names,
                colours=colours,
            )
        )
    for name in groups.drawable(result, variables):
        made.pictures.append(
            draw(f"By {name}", "", plot.subgroups, result, by=name, colours=colours)
        )
    made.tables = [
        national_table(result),
        *_area_tables(result, look),
        *groups.group_table(result, variables),
    ]
    if several and len(result.raw()):
        caption = (
            "An area with few respondents has a noisy raw figure. The model pulls it towards "
            "similar areas, and corrects for who answered."
        )
        made.checks.append(
            draw(
                "What modelling changed",
                caption,
                plot.raw_against_modelled,
                result,
                colours=colours,
            )
        )
    made.diagnostics = _diagnostics(result) + groups.sampling(result)
    made.caveats = [
        "These are a model's estimates, not counts. An area's figure rests mostly on people like "
        "its own in other areas, so a purely local cause can be missed.",
    ]
    if not _is_calibrated(result):
        made.caveats.append(
            "If those who answered differ from those who did not in ways the model lacks, every "
            "area is wrong in the same direction, and by more than the intervals may show."
        )
    for layout in filter(None, (look.outlines, look.hexagons)):
        made.caveats += filter(
            None, [layout.missing(views.by_area(result)["area"].unique().tolist())]
        )
    made.method = (
        "Multilevel regression and poststratification (MRP). A regression with partially pooled "
        "effects relates each respondent's answer to who they are and where they live. It then "
        "predicts every kind of person in every area, and the predictions are added up by how many "
        f"such people live there. Intervals come from {groups.engine(result)}."
    )
    return made


def _diagnostics(result: Opinion) -> list[str]:
    found, areas = result.record.diagnostics, len(result.model.frame.areas)
    words = [f"The average area has {plural(round(found['respondents'] / areas), 'respondent')}."]
    if (effective := found.get("effective_respondents", 0)) and effective < 0.99 * found[
        "respondents"
    ]:
        words.append(f"After weighting, the survey is worth {effective:,.0f} respondents.")
    return words
