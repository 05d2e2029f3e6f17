"""Postal, early and administrative votes, which are counted at no polling station."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import Tally
from poststrat import words
from poststrat.arrays import Bools, Floats, divide
from poststrat.roles import Role, stated_roles, with_role

# Postal units do better as units of their own until their votes per station vote about treble.
MOST_CHANGE = 2 / 3


def postal_units(districts: Mapping[str, Tally], given: Mapping[str, str]) -> dict[str, Bools]:
    """Each district's units that are stated to be postal, have no electors, or are called so."""
    electors = np.concatenate([tally.electors for tally in districts.values()])
    listed = bool((electors > 0).mean() > 0.25)
    found = {}
    for name, tally in districts.items():
        stated = stated_roles(given, tally.units)
        postal = np.array([role is Role.POSTAL for role in stated])
        for own in tally.places.values():
            postal |= pd.Index(own).isin(with_role(given, list(pd.unique(own)), Role.POSTAL))
        guessed = ~(tally.electors > 0) & [role is None for role in stated]
        if not listed:
            guessed &= [words.says(words.POSTAL, unit) for unit in tally.units]
        found[name] = (postal | guessed) & (tally.sizes > 0)
    return found


def _quotas(votes: Floats, electors: Floats, extra: float) -> Floats:
    """How many of `extra` postal voters live at each station."""
    if not (electors > 0).all():
        return np.asarray(extra * votes / votes.sum())
    room = (electors - votes).clip(0)
    if room.sum() <= extra:
        return np.asarray(room + (extra - room.sum()) * electors / electors.sum())
    # In proportion to electors, but no more than have yet to vote.
    order = np.argsort(room / electors)
    full = np.append(0, room[order].cumsum()[:-1])
    rate = ((extra - full) / electors[order][::-1].cumsum()[::-1]).max()
    return np.asarray(np.minimum(rate * electors, room))


def _shared_out(stations: Floats, electors: Floats, postal: Floats) -> Floats:
    """Postal votes (station, option) that differ between stations as their own votes do."""
    from poststrat.shifting import raked_to

    quotas = _quotas(stations.sum(axis=1), electors, postal.sum())
    seed = stations + postal / postal.sum()
    table = raked_to(seed, quotas, postal, 1e-10)
    return np.asarray(table * divide(postal, table.sum(axis=0)))


def allocated(tally: Tally, postal: Bools) -> Tally:
    """The stations, each with a part of the postal votes of the smallest place that it is in."""
    stations = ~postal & (tally.sizes > 0)
    if not (postal.any() and stations.any()):
        return tally
    votes, left = tally.votes.copy(), postal.copy()
    levels = sorted(tally.places.values(), key=lambda own: -len(set(own)))
    for level in (*levels, np.zeros(len(votes))):
        for place in pd.unique(level[left]):
            here = level == place
            if (own := here & stations).any():
                extra = votes[here & left].sum(axis=0)
                votes[own] += _shared_out(votes[own], tally.electors[own], extra)
                left &= ~here
    return replace(tally, votes=votes).take(np.flatnonzero(~postal))


def as_own_units(tally: Tally, postal: Bools) -> Tally:
    """Postal units with their voters as electors, taken from the stations' non-voters."""
    sizes = tally.sizes
    room = np.nan_to_num(tally.electors - sizes).clip(0) * ~postal
    taken = room * min(1.0, sizes[postal].sum() / max(room.sum(), 1e-300))
    return replace(tally, electors=np.where(postal, sizes, tally.electors - taken))
