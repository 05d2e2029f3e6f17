"""Tables of an estimate through time."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from mrp_ei.results.draws import Draws


def stacked(by_date: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each date's summary, one under another."""
    tables = [t.drop(columns=["p_win", "count"], errors="ignore") for t in by_date.values()]
    table = pd.concat(tables, keys=list(by_date), names=["date", None])
    return table.reset_index(level="date", allow_duplicates=True).reset_index(drop=True)


def change(first: Draws, last: Draws, level: float) -> pd.DataFrame:
    """The two dates' draws go together, so what they share cancels."""
    moves = Draws(last.labels, last.point - first.point, last.values - first.values)
    table = moves.summary(level, "change").assign(p_rise=(moves.values > 0).mean(axis=1))
    for name, shares in {"last": last, "first": first}.items():
        table.insert(len(last.labels.columns), name, shares.point, allow_duplicates=True)
    return table


def tables(
    dates: Sequence[str], on: Callable[[str], Mapping[str, pd.DataFrame]]
) -> dict[str, pd.DataFrame]:
    """`on(date)` gives one date's tables by name. Only one date's draws are held at a time."""
    found = {date: on(date) for date in dates}
    return {name: stacked({d: own[name] for d, own in found.items()}) for name in found[dates[0]]}
