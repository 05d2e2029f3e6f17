"""Tie each option to its own past share, so that strongholds stay strongholds."""

from dataclasses import dataclass

import numpy as np

from mrp_ei.inputs.results import Results
from mrp_ei.mrp.extras import Extra
from poststrat.arrays import Bools, Floats, divide

# This much of an option's vote is drawn evenly from everywhere, besides all that it has gained.
EVEN_SHARE = 0.1
# The slope on the log of that share is 1, give or take this.
SLOPE_SD = 0.1
# With past vote known, people still lean towards what is strong where they live.
CONTEXT_SLOPE, CONTEXT_SD = 0.2, 0.2
# Where an option had no votes it starts with this fraction of its usual share, give or take this
# many logits, since it may be standing for the first time.
NEWCOMER_SHARE, NEWCOMER_SD = 0.02, 2.0


@dataclass(frozen=True, eq=False)
class Anchor:
    """`logits` (area, option) are known; `extras` let the survey revise them."""

    logits: Floats
    extras: list[Extra]


def growth(past: Results, people: Floats, now: Floats, among: Bools) -> Floats:
    """Each option's national share `now` over its past one, both `among` the same options."""
    before = people @ past.shares[past.place]
    among = among & (before > 0) & (now > 0)
    ratio = divide(now * before[among].sum(), before * now[among].sum(), 1.0)
    return np.where(among, ratio, 1.0)


def anchor(
    past: Results, people: Floats, options: list[str], grown: Floats, has_past_vote: bool
) -> Anchor:
    """A party that falls loses in proportion; one that grows gains evenly."""
    shares = past.shares[past.place]
    stood = people[:, None] * (shares > 0)
    usual = divide((stood * shares).sum(axis=0), stood.sum(axis=0), 1.0)
    even = np.maximum(grown - 1, 0) + EVEN_SHARE * grown
    logs = np.log(np.where(shares > 0, shares / usual + even, 1.0))
    logs = (logs - divide((stood * logs).sum(axis=0), stood.sum(axis=0))) * (shares > 0)
    absent = (shares == 0) & shares.any(axis=0)

    def own(name: str, values: Floats, sd: float) -> list[Extra]:
        used = np.flatnonzero(values.any(axis=0))
        levels = [options[option] for option in used]
        return [Extra(name, "areas", values[:, used], levels, sd, False, used)] * bool(levels)

    slope, sd = (CONTEXT_SLOPE, CONTEXT_SD) if has_past_vote else (1.0, SLOPE_SD)
    extras = own("past share", logs, sd) + own("no past votes", absent * 1.0, NEWCOMER_SD)
    return Anchor(slope * logs + np.log(NEWCOMER_SHARE) * absent, extras)
