"""Opinion through time."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from mrp_ei.mrp.result import Opinion
from mrp_ei.plot import views
from mrp_ei.plot.colours import Colours, palette
from mrp_ei.plot.groups import Names
from mrp_ei.plot.parameters import described
from mrp_ei.plot.style import MUTED, TEXT, canvas, legend, measure


@described(result="From `estimate`, with a `date`.")
def trend(
    result: Opinion, ax: Axes | None = None, *, options: Names = None, colours: Colours = None
) -> Axes:
    """The overall shares on every date, each in a band that is its interval.

    Examples
    --------
    >>> import mrp_ei
    >>> from mrp_ei.simulation.tracker import tracker
    >>> waves = tracker(waves=4, areas=5)
    >>> opinion = mrp_ei.estimate("vote ~ (1|area)", waves.survey, waves.frame, date="date")
    >>> ax = mrp_ei.plot.trend(opinion)
    """
    table, chosen = views.through_time(result), views.chosen_options(result, options, 6)
    ax, shades = canvas(ax, 3.8), palette(result, colours=colours)
    waves = pd.to_numeric(table["date"], errors="coerce")
    table = table.assign(x=pd.to_datetime(table["date"]) if waves.hasnans else waves)
    for option in chosen:
        own = table[table["option"] == option]
        ax.fill_between(own["x"], own["lower"], own["upper"], color=shades[option], alpha=0.2, lw=0)
        ax.plot(own["x"], own["share"], color=shades[option], marker=".")
    if waves.hasnans:
        ax.xaxis.set_major_locator(days := AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(days))  # type: ignore[no-untyped-call]
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.set_xlabel("Wave", fontsize=TEXT, color=MUTED)
    what = views.quantity(result, chosen[0]) if len(chosen) == 1 else "Share"
    measure(ax.yaxis, f"{what}, with {views.interval_name(result)}", not views.is_mean(result))
    if len(chosen) > 1:
        legend(ax, {option: shades[option] for option in chosen})
    return ax
