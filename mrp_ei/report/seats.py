"""The front page of a seat forecast."""

import pandas as pd

from mrp_ei.mrp.choices import Choices
from mrp_ei.plot import views
from mrp_ei.plot.colours import GREY
from mrp_ei.plot.digits import Scale, chance, number, whole_span
from mrp_ei.plot.maps import LIKELY
from mrp_ei.report import charts, groups, maps
from mrp_ei.report.parts import Look, Section, Table, estimates, joined, stated
from poststrat.errors import plural

MOST_STATED = 5


def _counted(row: pd.Series) -> str:
    span = f" ({whole_span(row['lower'], row['upper'])})" if row["sd"] else ""
    return number(row["seats"]) + span


def _noun(result: Choices) -> str:
    """What to call an area, which may have several seats."""
    return "area" if result.settings.area_seats else "seat"


def _close(result: Choices) -> pd.DataFrame:
    led = views.leaders(result)
    return led[led["p_win"] < LIKELY].sort_values("p_win", kind="stable")


def headline(result: Choices) -> str:
    first, seats = views.seats(result).iloc[0], f"of the {plural(result.chamber, 'seat')}"
    if first["sd"]:
        words = (
            f"{first['option']} is expected to win {_counted(first)} {seats}. "
            f"Its chance of a majority is {chance(first['p_majority'])}."
        )
    else:
        majority = "a majority" if first["p_majority"] else "short of a majority"
        words = f"{first['option']} leads in {_counted(first)} {seats}, {majority}."
    if outside := round(result.chamber - views.seats(result)["seats"].sum()):
        words += f" This gives nobody the {plural(outside, 'seat')} outside the estimate."
    return words


def findings(result: Choices, look: Look) -> list[str]:
    seats, found = views.seats(result), []
    first, *others = (row for _, row in seats[seats["upper"] > 0].head(MOST_STATED).iterrows())
    if others:
        rest = joined([f"{row['option']} {_counted(row)}" for row in others])
        found.append(f"Expected seats for the others: {rest}.")
    if first["sd"]:
        found.append(
            f"The chance that {first['option']} wins the most seats is {chance(first['p_win'])}, "
            f"and that nobody has the {result.chamber // 2 + 1:,} needed for a majority, "
            f"{chance(1 - seats['p_majority'].sum())}."
        )
    if result.has_holders:
        found.append(f"Seats against the last election: {_changes(result)}.")
    votes = views.overall(result).head(MOST_STATED)
    shares = joined([f"{row['option']} {stated(row)}" for _, row in votes.iterrows()])
    found.append(
        f"Shares in the {plural(len(views.leaders(result)), _noun(result))} together: {shares}."
    )
    if len(close := _close(result)):
        found.append(
            f"In {plural(len(close), _noun(result))}, nobody has a {LIKELY:.0%} chance of winning. "
            f"From the closest: {look.named(close['area'].tolist())}."
        )
    return found


def _changes(result: Choices) -> str:
    gains = result.gains().query("upper > 0 or lower < 0").sort_values("change", key=abs)
    words = [
        f"{row['option']} {'up' if row['change'] > 0 else 'down'} {number(abs(row['change']))}"
        for row in gains[::-1].head(MOST_STATED).to_dict("records")
        if round(row["change"])
    ]
    return joined(words) or "no net change is expected"


def _gains(result: Choices) -> Table:
    table = result.gains().sort_values("change", ascending=False)
    columns = {"Last time": "past_seats", "Holds": "holds", "Gains": "gains", "Losses": "losses"}
    numbers = {heading: list(map(number, table[name])) for heading, name in columns.items()}
    numbers["Net change"] = list(map(number, table["change"]))
    numbers["Range"] = list(map(whole_span, table["lower"], table["upper"]))
    caption = "Expected numbers, rounded."
    return Table.of(
        "Gains and losses", {"Option": table["option"]}, numbers, table, caption=caption
    )


def national_table(result: Choices) -> Table:
    seats, interval = views.seats(result), views.interval_name(result)
    votes = views.overall(result).set_index("option").reindex(seats["option"]).reset_index()
    numbers = estimates(votes, "Share", interval) | {
        "Seats": list(map(number, seats["seats"])),
        "Range of seats": list(map(whole_span, seats["lower"], seats["upper"])),
        "Chance of most seats": list(map(chance, seats["p_win"])),
        "Chance of a majority": list(map(chance, seats["p_majority"])),
    }
    counted = seats.rename(columns={end: f"seats_{end}" for end in ("sd", "lower", "upper")})
    data = votes[["share", "lower", "upper"]].join(counted.reset_index(drop=True))
    return Table.of("Votes and seats", {"Option": seats["option"]}, numbers, data)


def _races(result: Choices, look: Look) -> Table:
    table = views.by_area(result).sort_values(["p_win", "share"], ascending=False, kind="stable")
    table = table[table["option"].isin(views.seats(result)["option"])]
    led = views.leaders(result).sort_values("p_win", kind="stable")
    second = table.drop(led.index).drop_duplicates("area").set_index("area").reindex(led["area"])
    names = {_noun(result).capitalize(): led["area"].map(look.place)}
    if result.has_holders:
        names["Held by"] = led["area"].map(result.winners().set_index("area")["holder"])
    names |= {"Likeliest winner": led["option"], "Challenger": second["option"].fillna("")}
    numbers = {"Winner’s chance": list(map(chance, led["p_win"]))}
    numbers |= estimates(led, "Winner’s share", views.interval_name(result))
    numbers["Challenger’s share"] = list(map(Scale.of(led), second["share"]))
    data = led.assign(challenger_share=second["share"].to_numpy())
    return Table.of(f"Every {_noun(result)}, the closest first", names, numbers, data)


def fill(page: Section, result: Choices, look: Look) -> None:
    """Put the seats at the front of a page of opinion."""
    seats, majority = views.seats(result), result.chamber // 2 + 1
    seats = seats[seats["upper"] > 0].head(views.MOST)
    rows = seats.assign(
        label=seats["option"],
        colour=seats["option"].map(look.colours).fillna(GREY),
        share=seats["seats"],
    )
    caption = (
        f"The taller the shape, the likelier that number. The line is a majority: {majority:,}."
    )
    drawn = result.seat_draws().values[seats.index]
    page.lead = [charts.intervals("Seats", caption, rows, rule=majority - 0.5, counts=drawn)]
    page.figures = [
        maps.winners("Who leads in each seat", layout, views.leaders(result), look)
        for layout in filter(None, (look.outlines, look.hexagons))
    ]
    everyone = any(map(views.is_abstention, result.options))
    title = "Shares of the people, voting or not" if everyone else "Shares of the vote"
    page.lead.append(groups.overall(result, title, look))
    page.tables = [national_table(result), _races(result, look)]
    if result.has_holders:
        page.tables.insert(1, _gains(result))
