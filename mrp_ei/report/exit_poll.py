"""The page on an exit poll."""

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.plot import views
from mrp_ei.plot.digits import percent
from mrp_ei.report import groups
from mrp_ei.report.parts import Look, Section, Table, joined
from poststrat.errors import plural

MOST_STATED = 4


def opening(result: ExitPoll, look: Look) -> Section:
    """The page's words alone."""
    found, districts = result.facts, views.places(result)
    covers = f"The {plural(found.voters, 'voter')} on file in {plural(found.units, 'unit')}"
    if max(len(districts), len(look.places)) > 1:
        covers += f", in {look.extent(districts, 'district')}"
    basis = f"Estimated from the results of {plural(found.units_with_results, 'unit')}"
    if asked := found.respondents:
        basis += f", and {plural(asked, 'respondent')}"
    shares = [
        f"{percent(row['share'], 1)} for {groups.spoken(result, row['option'])}"
        for _, row in views.overall(result).head(4).iterrows()
    ]
    verb = "was" if found.units_with_results == found.units else "is estimated at"
    count = f"Among the {plural(found.voters, 'voter')} on file, the count {verb} {joined(shares)}."
    gaps = list(groups.gaps(result, result.settings.by).values())
    said = [*gaps[:1], count, *gaps[1:MOST_STATED]]
    return Section(
        "Exit poll", "Exit poll", said[0], covers, basis, said[1:], records={"": result.record}
    )


def section(result: ExitPoll, look: Look) -> Section:
    page, variables = opening(result, look), result.settings.by
    # The headline's variable comes first.
    first = list(dict.fromkeys([*groups.gaps(result, variables), *variables]))
    figures = groups.figures(result, first, look) or [groups.overall(result, "The count", look)]
    page.lead, page.figures = figures[:1], figures[1:]
    page.tables = [
        *groups.group_table(result, variables),
        *_districts(result, look),
        groups.coefficient_table(result),
    ]
    page.diagnostics = groups.sampling(result)
    page.caveats = [
        "Nobody's ballot is seen. Who chose what is inferred from how the results vary with the "
        "mix of voters, so a trait of neighbourhoods can be mistaken for a trait of people. This "
        "is aggregation bias."
    ]
    page.method = (
        "An ecological exit poll. Each voter's choice follows a multinomial logit in their traits, "
        "fitted to the totals of the units. A logit shift then brings each unit's predictions to "
        "its result, and they are added up by group. Credible intervals come from "
        f"{groups.engine(result)}."
    )
    return page


def _districts(result: ExitPoll, look: Look) -> list[Table]:
    own = [name for name in result.settings.by if name != "district"]
    if not own or len(views.places(result)) < 2:
        return []
    table = result.groups(own, districts=True)
    names = {
        "District": table["district"].map(look.place),
        "Group": table["variable"] + ": " + table["group"].astype("str"),
        "Option": table["option"],
    }
    numbers = groups.numbers_in(result, table)
    caption = "Each group's share for each option."
    return [Table.of("Groups in every district", names, numbers, table, "grid", caption)]
