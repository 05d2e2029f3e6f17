"""Tie each option to its own past share, so that strongholds stay strongholds."""

from dataclasses import dataclass

import numpy as np

from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.structured_terms import Extra
from mrp_ei.mrp.swing import swung
from poststrat.arrays import Floats, divide


@dataclass(frozen=True, eq=False)
class Anchor:
    """`logits` (area, option) are known; `slopes` and `newcomers` let the survey revise them."""

    logits: Floats
    slopes: list[Extra]
    newcomers: list[Extra]


def anchor(shares: Floats, people: Floats, options: list[str], has_past_vote: bool) -> Anchor:
    """`shares` (area, option) are the past ones."""
    stood = people[:, None] * (shares > 0)
    weight = divide(stood, stood.sum(axis=0))
    usual = (weight * shares).sum(axis=0)
    logs = np.log(np.where(shares > 0, swung(shares, usual, usual), 1.0))
    logs = (logs - (weight * logs).sum(axis=0)) * (shares > 0)
    absent = (shares == 0) & shares.any(axis=0) & shares.any(axis=1, keepdims=True)

    def own(name: str, values: Floats, sd: float) -> list[Extra]:
        used = np.flatnonzero(values.any(axis=0))
        levels = [options[option] for option in used]
        return [Extra(name, "areas", values[:, used], levels, sd, False, used)] * bool(levels)

    logits = (ASSUMED.context_slope if has_past_vote else 1.0) * logs + np.log(
        ASSUMED.newcomer_share
    ) * absent
    return Anchor(
        logits,
        own("past share", logs, ASSUMED.past_share_slope_sd),
        own("no past votes", 1.0 * absent, ASSUMED.newcomer_sd),
    )


def changes(patterns: Floats) -> list[Extra]:
    """The term by which areas with like past contests change alike."""
    levels = [f"pattern {i + 1}" for i in range(patterns.shape[1])]
    return [Extra("past contest", "areas", patterns, levels, ASSUMED.contest_scale)] * bool(levels)
