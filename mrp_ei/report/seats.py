"""The front page of a seat forecast."""

import numpy as np
import pandas as pd

from mrp_ei.mrp.result import Opinion
from mrp_ei.plot import views
from mrp_ei.plot.digits import Scale, chance, number, whole_span
from mrp_ei.plot.maps import LIKELY
from mrp_ei.report import charts, groups, maps
from mrp_ei.report.parts import Look, Section, Table, estimates, joined, stated
from poststrat.errors import plural

MOST_STATED = 5


def _seats(result: Opinion) -> pd.DataFrame:
    """The most seats first. The index is each option's place in the draws."""
    return result.seats().sort_values("seats", ascending=False, kind="stable")


def _counted(row: pd.Series) -> str:
    span = f" ({whole_span(row['lower'], row['upper'])})" if row["sd"] else ""
    return number(row["seats"]) + span


def _chamber(result: Opinion) -> int:
    return len(result.model.frame.areas)


def _close(result: Opinion) -> pd.DataFrame:
    led = views.leaders(result)
    return led[led["p_win"] < LIKELY].sort_values("p_win", kind="stable")


def headline(result: Opinion) -> str:
    first, seats = _seats(result).iloc[0], f"of the {plural(_chamber(result), 'seat')}"
    if not first["sd"]:
        majority = "a majority" if first["p_majority"] else "short of a majority"
        return f"{first['option']} leads in {_counted(first)} {seats}, {majority}."
    return (
        f"{first['option']} is expected to win {_counted(first)} {seats}. "
        f"Its chance of a majority is {chance(first['p_majority'])}."
    )


def findings(result: Opinion, look: Look) -> list[str]:
    seats, found = _seats(result), []
    first, *others = (row for _, row in seats[seats["upper"] > 0].head(MOST_STATED).iterrows())
    if others:
        rest = joined([f"{row['option']} {_counted(row)}" for row in others])
        found.append(f"Expected seats for the others: {rest}.")
    if first["sd"]:
        found.append(
            f"The chance that {first['option']} wins the most seats is {chance(first['p_win'])}, "
            f"and that nobody has the {_chamber(result) // 2 + 1:,} needed for a majority, "
            f"{chance(1 - seats['p_majority'].sum())}."
        )
    votes = views.overall(result).head(MOST_STATED)
    shares = joined([f"{row['option']} {stated(row)}" for _, row in votes.iterrows()])
    found.append(f"Shares in the {plural(len(views.leaders(result)), 'seat')} together: {shares}.")
    if len(close := _close(result)):
        found.append(
            f"In {plural(len(close), 'seat')}, nobody has a {LIKELY:.0%} chance of winning. "
            f"From the closest: {look.named(close['area'].tolist())}."
        )
    return found


def national_table(result: Opinion) -> Table:
    seats, interval = _seats(result), views.interval_name(result)
    votes = views.overall(result).set_index("option").loc[seats["option"]].reset_index()
    numbers = estimates(votes, "Share", interval) | {
        "Seats": list(map(number, seats["seats"])),
        "Range of seats": list(map(whole_span, seats["lower"], seats["upper"])),
        "Chance of most seats": list(map(chance, seats["p_win"])),
        "Chance of a majority": list(map(chance, seats["p_majority"])),
    }
    counted = seats.rename(columns={end: f"seats_{end}" for end in ("sd", "lower", "upper")})
    data = votes[["share", "lower", "upper"]].join(counted.reset_index(drop=True))
    return Table.of("Votes and seats", {"Option": seats["option"]}, numbers, data)


def _races(result: Opinion, look: Look) -> Table:
    table = views.by_area(result).sort_values(["p_win", "share"], ascending=False, kind="stable")
    led = views.leaders(result).sort_values("p_win", kind="stable")
    second = table.drop(led.index).drop_duplicates("area").set_index("area").loc[led["area"]]
    names = {"Seat": led["area"].map(look.place), "Likeliest winner": led["option"]}
    numbers = {"Leader’s chance": list(map(chance, led["p_win"]))}
    numbers |= estimates(led, "Leader’s share", views.interval_name(result))
    numbers["Challenger’s share"] = list(map(Scale.of(led), second["share"]))
    data = led.assign(challenger_share=second["share"].to_numpy())
    return Table.of(
        "Every seat, the closest first", names | {"Challenger": second["option"]}, numbers, data
    )


def fill(page: Section, result: Opinion, look: Look) -> None:
    """Put the seats at the front of a page of opinion."""
    seats, majority = _seats(result), _chamber(result) // 2 + 1
    seats = seats[(seats["upper"] > 0) & (np.arange(len(seats)) < views.MOST)]
    rows = seats.assign(
        label=seats["option"], colour=seats["option"].map(look.colours), share=seats["seats"]
    )
    caption = (
        f"The taller the shape, the likelier that number. The line is a majority: {majority:,}."
    )
    drawn = result.seat_draws().values[seats.index]
    page.lead = [
        charts.intervals(
            "Seats", caption, rows, Scale(shares=False), rule=majority - 0.5, counts=drawn
        )
    ]
    page.figures = [
        maps.winners("Who leads in each seat", layout, views.leaders(result), look)
        for layout in filter(None, (look.outlines, look.hexagons))
    ]
    everyone = any(map(views.is_abstention, result.options))
    title = "Shares of the people, voting or not" if everyone else "Shares of the vote"
    page.lead.append(groups.overall(result, title, look))
    page.tables = [national_table(result), _races(result, look)]
