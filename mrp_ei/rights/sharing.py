"""What contests on the same precincts have in common: context and, on one ballot, turnout.

Each contest is fitted alone, and each draw has the same context effect in all of them, so that sums
over contests do not treat that error as averaging out. On one ballot, the contests' posteriors of
turnout are averaged, not multiplied, since the same precincts are not new evidence. Each contest's
draws are then conditioned on one set of draws from that average.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from mrp_ei.rights.assumptions import ASSUMED
from mrp_ei.rights.tables import Question
from poststrat.arrays import Floats, divide
from poststrat.shifting import raked_to

# Draws are paired in blocks of this many, as pairing takes cubic time.
PAIRED_AT_ONCE = 500
# Shares are kept this far from 0 and 1 when their logs are taken.
EDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Fitted:
    """A table's estimate `point` (group, column), its `values` (group, column, draw), and the
    strength of the `context` effect (draw) that goes with them.
    """

    question: Question
    point: Floats
    values: Floats
    context: Floats

    def moved(self, logs: Floats) -> "Fitted":
        """With each cell multiplied by exp(`logs`), and the totals kept."""
        seeds = np.maximum(self.values, 1e-9 * self.point[..., None]) * np.exp(logs.clip(-3, 3))
        values = raked_to(seeds, self.point.sum(axis=1), self.point.sum(axis=0), 1e-9)
        return replace(self, point=values.mean(axis=2), values=values)


def shared(fits: Sequence[Fitted]) -> tuple[list[Fitted], list[list[str]]]:
    """The fits once they have shared, and the sets of contests that were on one ballot."""
    found, ballots = dict(enumerate(fits)), []
    for alike in _sets(range(len(fits)), lambda i, j: _same_precincts(fits[i], fits[j])):
        on_ballot = _sets(alike, lambda i, j: _roll_off(fits[i], fits[j]) is not None)
        for ballot in (ballot for ballot in on_ballot if len(ballot) > 1):
            own = [fits[i] for i in ballot]
            features = [np.vstack([fit.context, _turnout_gaps(own[0], fit)]) for fit in own]
            found |= zip(ballot, _agreed(own, features), strict=True)
            names = list(dict.fromkeys(fit.question.contest.name for fit in own))
            ballots += [names] if len(names) > 1 else []
    return list(found.values()), ballots


def _sets(items: Sequence[int], together: Callable[[int, int], bool]) -> list[list[int]]:
    """Each item joins the first set whose first member it goes with."""
    sets: list[list[int]] = []
    for item in items:
        home = next((own for own in sets if together(own[0], item)), None)
        if home is None:
            sets.append(home := [])
        home.append(item)
    return sets


def _same_precincts(one: Fitted, other: Fitted) -> bool:
    return np.array_equal(one.question.contest.held, other.question.contest.held)


def _roll_off(first: Fitted, other: Fitted) -> Floats | None:
    """Each group's log-odds of voting in `other`, less those in `first`; None if the contests
    were not on one ballot. Precincts differ little in this, so a regression measures it well.
    """
    ours, theirs = first.question, other.question
    if not (ours.contest.abstain and theirs.contest.abstain):
        return None
    people = ours.people.sum(axis=1)
    one, two = (logit((own.votes.sum(axis=1) / people).clip(0.02, 0.98)) for own in (ours, theirs))
    root = np.sqrt(people / people.mean())
    mix, change = ours.people / people[:, None], two - one
    usual = np.average(change, weights=people)
    design = root[:, None] * mix
    # A little ridge holds a group that is nowhere numerous to the usual change.
    apart = np.linalg.solve(
        design.T @ design + np.eye(mix.shape[1]), design.T @ (root * (change - usual))
    )
    left = np.sqrt(np.average(np.square(change - usual - mix @ apart), weights=people))
    return np.asarray(usual + apart) if left < ASSUMED.same_ballot_sd else None


def _turnout_gaps(first: Fitted, fit: Fitted) -> Floats:
    """(group, draw): log-odds of voting against the largest group's, as they are in `first`."""
    change = _roll_off(first, fit)
    assert change is not None
    people = fit.point.sum(axis=1)
    absent = divide(fit.values[:, -1], people[:, None]).clip(EDGE, 1 - EDGE)
    odds = -logit(absent) - change[:, None]
    return np.asarray((odds - odds[people.argmax()])[people > 0])


def _agreed(fits: list[Fitted], features: list[Floats]) -> list[Fitted]:
    """Each fit, given that its `features` (feature, draw) have the common draws."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    varied = np.all([own.std(axis=1) > 1e-9 for own in features], axis=0)
    features = [own[varied] for own in features]
    precisions = np.array([np.linalg.pinv(np.atleast_2d(np.cov(own))) for own in features])
    means = np.array([own.mean(axis=1, keepdims=True) for own in features])
    centre = np.linalg.pinv(precisions.sum(axis=0)) @ (precisions @ means).sum(axis=0)
    whiten = _root(precisions.mean(axis=0))
    common = centre + np.linalg.pinv(whiten) @ _root(precisions[0]) @ (features[0] - means[0])
    draws, agreed = np.arange(common.shape[1]), []
    for fit, own, mean in zip(fits, features, means, strict=True):
        # Pairing each common draw with a near one leaves little for the regression to do.
        wanted, had = (whiten @ common).T, (whiten @ own).T
        blocks = np.array_split(draws, -(-len(draws) // PAIRED_AT_ONCE))
        order = np.concatenate(
            [b[linear_sum_assignment(cdist(wanted[b], had[b], "sqeuclidean"))[1]] for b in blocks]
        )
        logs = np.log(fit.values + EDGE * fit.point[..., None] + 1e-12)
        slopes = logs @ np.linalg.pinv(own - mean)
        paired = replace(fit, values=fit.values[..., order], context=fit.context[order])
        agreed.append(paired.moved(slopes @ (common - own[:, order])))
    return agreed


def _root(matrix: Floats) -> Floats:
    values, axes = np.linalg.eigh(matrix)
    return np.asarray((axes * np.sqrt(values.clip(0))) @ axes.T)
