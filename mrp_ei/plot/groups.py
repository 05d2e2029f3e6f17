"""Kinds of people: their shares and the model's coefficients, from a survey or an exit poll."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from mrp_ei.plot import views
from mrp_ei.plot.colours import Colours, palette
from mrp_ei.plot.marks import dots
from mrp_ei.plot.parameters import described
from mrp_ei.plot.style import INK
from poststrat import InputError, labels

MOST_GROUPS, MOST_TERMS = 40, 24
# A spline's coefficients mean nothing one by one.
_BASIS = r"(?:bs|cr|cc|poly)\("
Names = str | Sequence[str] | None


def _groups(
    result: views.Polled,
    ax: Axes | None,
    by: Names,
    options: list[str],
    colours: Colours,
    bars: bool,
) -> Axes:
    variables = labels.listed(by) or result.settings.by
    if not variables:
        raise InputError("by", "no groups were named", "Name a variable, as in by='age'.")
    table = pd.concat([views.by_group(result, name) for name in variables], ignore_index=True)
    named = table["variable"] + ": " + table["group"]
    table = table.assign(
        row=named if len(variables) > 1 else table["group"], series=table["option"]
    )
    rows = table["row"].unique().tolist()
    if len(rows) > MOST_GROUPS:
        problem = f"{len(rows):,} groups are more than the {MOST_GROUPS} that can be drawn"
        raise InputError("by", problem, "Name fewer variables, or band them.")
    shades = palette(result, colours=colours)
    what = views.quantity(result, options[0]) if len(options) == 1 else "Share of each group"
    title, shares = f"{what}, with {views.interval_name(result)}", not views.is_mean(result)
    key = {option: shades[option] for option in options}
    return dots(ax, table, rows, key, title, shares=shares, bars=bars)


@described(result="From `estimate` or `exit_poll`.")
def subgroups(
    result: views.Polled,
    ax: Axes | None = None,
    *,
    by: Names = None,
    options: Names = None,
    colours: Colours = None,
) -> Axes:
    """The five largest options' shares in each group of the variables `by`, as dots.

    Examples
    --------
    >>> ax = mrp_ei.plot.subgroups(opinion, by="age")
    """
    return _groups(result, ax, by, views.chosen_options(result, options, 5), colours, False)


@described(result="From `estimate` or `exit_poll`.")
def group_bars(
    result: views.Polled,
    ax: Axes | None = None,
    *,
    by: Names = None,
    options: Names = None,
    colours: Colours = None,
) -> Axes:
    """The four largest options' shares in each group of the variables `by`, as labelled bars.

    Examples
    --------
    >>> ax = mrp_ei.plot.group_bars(opinion, by="age")
    """
    return _groups(result, ax, by, views.chosen_options(result, options, 4), colours, True)


def term_names(table: pd.DataFrame) -> pd.Series:
    """One name for each row of a table of coefficients."""
    terms = table["term"].str.replace(
        r"^(?:C\()?([^()\[\]]+)\)?\[([^\]]*)\]$", r"\1: \2", regex=True
    )
    return terms.where(table["level"] == "", terms.str.removeprefix("1|") + ": " + table["level"])


@described(result="From `estimate` or `exit_poll`.", most="The most coefficients to show.")
def coefficients(
    result: views.Polled,
    ax: Axes | None = None,
    *,
    options: Names = None,
    most: int = MOST_TERMS,
    colours: Colours = None,
) -> Axes:
    """Effects on the options' logits, without the intercept, splines or terms of many levels.

    Of more than `most` coefficients, those furthest from zero for their sd are shown.

    Examples
    --------
    >>> ax = mrp_ei.plot.coefficients(opinion)
    """
    chosen, table = views.chosen_options(result, options, 4), result.coefficients()
    table = table[table["option"].isin(chosen)]
    levels = table.groupby("term")["level"].transform("nunique")
    wanted = (table["term"] != "Intercept") & (levels <= most)
    wanted &= ~table["term"].str.match(_BASIS)
    table = table[wanted] if wanted.any() else table
    table = table.assign(row=term_names(table), series=table["option"], share=table["effect"])
    strength = (table["effect"] / table["sd"]).abs().groupby(table["row"], sort=False).max()
    rows = strength.index[strength.rank(ascending=False, method="first") <= most].tolist()
    shades = palette(result, colours=colours)
    on = "the mean" if views.is_mean(result) else "the logit"
    on += f" of {chosen[0]}" if len(chosen) == 1 and not views.is_mean(result) else ""
    title = f"Effect on {on}, with {views.interval_name(result)}"
    ax = dots(ax, table, rows, {option: shades[option] for option in chosen}, title, shares=False)
    ax.axvline(0, color=INK, linewidth=0.8, zorder=1)
    return ax
