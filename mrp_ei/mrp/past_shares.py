"""Tie each option to its own past share, so that strongholds stay strongholds."""

from dataclasses import dataclass

import numpy as np

from mrp_ei.inputs.targets import Results
from mrp_ei.mrp.adjustment import swung
from mrp_ei.mrp.structured_terms import Extra
from poststrat.arrays import Floats, divide
from poststrat.labels import locate

# Among respondents, the slope on the log of an option's past share is 1, give or take this.
SLOPE_SD = 0.2
# With past vote known, people still lean towards what is strong where they live.
CONTEXT_SLOPE = 0.2
# Where an option had no votes it starts with this fraction of its usual share, give or take this
# many logits, since it may be standing for the first time.
NEWCOMER_SHARE, NEWCOMER_SD = 0.02, 2.0
# These hold different candidates each time, so only half of their past log share carries over.
CATCH_ALLS = ("other", "others", "oth", "independent", "independents")


@dataclass(frozen=True, eq=False)
class Anchor:
    """`logits` (area, option) are known; `slopes` and `newcomers` let the survey revise them."""

    logits: Floats
    slopes: list[Extra]
    newcomers: list[Extra]


def lasting(past: Results, options: list[str]) -> Floats:
    """Past shares (area, option), as far as they speak of the options that stand now."""
    shares = past.by_area
    usual = divide(shares.sum(axis=0), (shares > 0).sum(axis=0))
    return np.where(locate(options, CATCH_ALLS) >= 0, np.sqrt(shares * usual), shares)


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

    logits = (CONTEXT_SLOPE if has_past_vote else 1.0) * logs + np.log(NEWCOMER_SHARE) * absent
    return Anchor(
        logits, own("past share", logs, SLOPE_SD), own("no past votes", 1.0 * absent, NEWCOMER_SD)
    )
