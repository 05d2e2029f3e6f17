"""The sections on an exit poll and on a population frame."""

import pandas as pd

from mrp_ei import plot
from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.plot import views
from mrp_ei.plot.digits import number, people, percent
from mrp_ei.report import groups
from mrp_ei.report.parts import Look, Section, Table, estimates, joined
from mrp_ei.report.pictures import draw
from poststrat import Frame
from poststrat.errors import plural

# Groups of all the variables share one picture, up to this many.
MOST_TOGETHER = 16


def basis(result: ExitPoll) -> str:
    found = result.record.diagnostics
    size = f"{plural(found['voters'], 'voter')} in {plural(found['units'], 'unit')}"
    asked = found.get("respondents")
    return f"Estimates for {size}" + (f", with {plural(asked, 'respondent')}" if asked else "")


def findings(result: ExitPoll) -> list[str]:
    rows = views.overall(result).head(4)[["option", "share"]].to_numpy().tolist()
    counted = joined([f"{percent(share, 1)} “{option}”" for option, share in rows])
    return [
        f"Overall, the count was {counted}.",
        *groups.widest_gap(result, result.record.settings["by"]),
    ]


def section(result: ExitPoll, look: Look) -> Section:
    variables, colours = result.record.settings["by"], look.colours
    made = Section("Who chose what", basis(result), findings(result), records={"": result.record})
    drawable = groups.drawable(result, variables)
    bars = sum(len(views.by_group(result, name)) for name in drawable)
    together = 0 < bars <= 2 * MOST_TOGETHER
    for names in [drawable] if together else [[name] for name in drawable]:
        caption = "Bars are estimates, and the black lines their intervals."
        made.pictures.append(
            draw(f"By {joined(names)}", caption, plot.group_bars, result, by=names, colours=colours)
        )
    caption = (
        "To the right of the line, a trait makes the option likelier, other traits being equal."
    )
    made.pictures.append(
        draw("What goes with each choice", caption, plot.coefficients, result, colours=colours)
    )
    made.tables = [
        *groups.group_table(result, variables),
        *_districts(result, look),
        groups.coefficient_table(result),
    ]
    found = result.record.diagnostics
    made.diagnostics = [
        f"{found['units_with_results']:,} of the {plural(found['units'], 'unit')} have results.",
        *groups.sampling(result),
    ]
    made.caveats = [
        "The results do not say who chose what. That is inferred from how they vary with the mix "
        "of voters, so a trait of neighbourhoods can be mistaken for a trait of people."
    ]
    made.method = (
        "An ecological exit poll. Each voter's choice follows a multinomial logit in their traits, "
        "fitted to the totals of the units. Each unit's predictions are then shifted to its result "
        f"and added up by group. Intervals come from {groups.engine(result)}."
    )
    return made


def _districts(result: ExitPoll, look: Look) -> list[Table]:
    own = [name for name in result.record.settings["by"] if name != "district"]
    if not own or result.counts.labels["district"].nunique() < 2:
        return []
    table = result.groups(own, districts=True)
    names = {
        "District": table["district"].map(look.place),
        "Group": table["variable"] + ": " + table["group"].astype("str"),
        "Option": table["option"],
    }
    numbers = estimates(table, "Share", views.interval_name(result))
    return [Table.of("Groups in every district", names, numbers, "grid")]


def frame_section(frame: Frame) -> Section:
    everyone, by_cell = frame.counts.sum(), pd.Series(frame.counts.sum(axis=0))
    size = f"{number(everyone)} people in {plural(len(frame.areas), 'area')}"
    made = Section("The population", f"A frame of {size}", [], diagnostics=list(frame.notes))
    if frame.variables:
        made.basis += f", by {joined(frame.variables)}"
        margins = {v: by_cell.groupby(frame.cells[v].array).sum() for v in frame.variables}
        table = pd.concat(margins)
        names = {
            "Variable": table.index.get_level_values(0),
            "Group": table.index.get_level_values(1),
        }
        numbers = {
            "Share": [percent(n / everyone, 1) for n in table],
            "People": list(map(people, table)),
        }
        made.tables = [Table.of("People in the frame", names, numbers)]
    return made
