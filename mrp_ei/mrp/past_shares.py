"""Tie each option to its own past share, so that strongholds stay strongholds."""

import numpy as np

from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.past_election import PastElection
from mrp_ei.mrp.patterns import ranks
from mrp_ei.mrp.structured_terms import Extra, numbered
from mrp_ei.mrp.swing import swung
from poststrat.arrays import Floats, divide

# An option that was first, or second, in fewer of the areas than this has no term for it.
RARELY_PLACED = 0.05


def _own(name: str, values: Floats, options: list[str], sd: float) -> list[Extra]:
    """A term in which each option has its own column of `values` (area, option)."""
    used = np.flatnonzero(values.any(axis=0))
    levels = [options[option] for option in used]
    return [Extra(name, "areas", values[:, used], levels, sd, False, used)] * bool(levels)


def anchor(
    shares: Floats, people: Floats, options: list[str], has_past_vote: bool
) -> tuple[Floats, list[Extra], list[Extra]]:
    """Known logits from the past `shares` (area, option), and the terms that let the survey revise
    them: for slopes, and for newcomers.
    """
    stood = people[:, None] * (shares > 0)
    weight = divide(stood, stood.sum(axis=0))
    usual = (weight * shares).sum(axis=0)
    logs = np.log(np.where(shares > 0, swung(shares, usual, usual), 1.0))
    logs = (logs - (weight * logs).sum(axis=0)) * (shares > 0)
    absent = (shares == 0) & shares.any(axis=0) & shares.any(axis=1, keepdims=True)

    slope = ASSUMED.context_slope if has_past_vote else 1.0
    return (
        slope * logs + np.log(ASSUMED.newcomer_share) * absent,
        _own("past share", logs, options, ASSUMED.past_share_slope_sd),
        _own("no past votes", 1.0 * absent, options, ASSUMED.newcomer_sd),
    )


def changes(past: PastElection, options: list[str]) -> list[Extra]:
    """The terms by which areas with like past contests change alike."""
    levels = numbered(past.patterns)
    terms = (
        [Extra("past contest", "areas", past.patterns, levels, ASSUMED.contest_scale)]
        if levels
        else []
    )
    for rank, name in enumerate(("was first", "was second"), 1):
        placed = ranks(past.voting_shares) == rank
        often = placed.mean(axis=0)
        terms += _own(name, (placed - often) * (often > RARELY_PLACED), options, ASSUMED.place_sd)
    return terms
