"""A voter file with one label is a table of groups by choices, which `transfers` also estimates.

The same counts must get the same answer from both. So the label's effects are taken from that
model, whose priors were measured on true tables of this kind.
"""

from dataclasses import dataclass, replace

import numpy as np

from mrp_ei.exitpoll.fit import Fit
from mrp_ei.exitpoll.likelihood import Totals
from mrp_ei.exitpoll.model import FULL
from mrp_ei.exitpoll.tabulation import slopes_given_results
from mrp_ei.inference.arrow import Factor
from mrp_ei.inference.newton import maximise
from mrp_ei.inputs.voters import PLACE
from poststrat import labels
from poststrat.arrays import Floats, divide
from poststrat.shifting import raked_to, shift_tables

# More labels than this are places or a scale, and are better pooled.
MOST_GROUPS = 20
# Only the exit poll's own model allows for what a result says of each of very few voters.
FEWEST_VOTERS = 10
# In votes: holds the logits of a cell that is empty, or on a bound, to finite values.
RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Groups:
    """Each group's `rows` of the design, and its `ballots` (counted unit, group)."""

    totals: Totals
    variable: str
    rows: Floats
    ballots: Floats

    @classmethod
    def of(cls, totals: Totals) -> "Groups | None":
        """None unless the formula gives an effect to each value of one variable, and no more."""
        coding, returns = totals.model.coding, totals.returns
        used = {v for term in coding.terms.terms for v in term.variables} - set(PLACE)
        if totals.model.kind != FULL or len(used) != 1 or len(coding.personal) != 1:
            return None
        if returns.people.mean() < FEWEST_VOTERS:
            return None
        values = coding.example[list(used)].drop_duplicates()
        if coding.personal[0].variables != used or not 2 <= len(values) <= MOST_GROUPS:
            return None
        # Past vote is no table of groups, whose priors would understate its loyalty.
        if (labels.locate(returns.options, values.iloc[:, 0].astype(str)) >= 0).sum() > 1:
            return None
        rows = coding.design(values).astype(float)
        if np.linalg.matrix_rank(rows, 1e-4) < len(rows):
            return None
        means = np.column_stack([np.ones(len(totals.means)), totals.means])
        people = (returns.people[:, None] * means @ np.linalg.pinv(rows, 1e-6)).round().clip(0)
        if not np.array_equal(people.sum(axis=1), returns.people):
            return None
        ballots = people * (returns.ballots / returns.people)[:, None]
        return cls(totals, used.pop(), rows, ballots[returns.counted])

    @property
    def votes(self) -> Floats:
        return self.totals.returns.votes[self.totals.returns.counted]

    def _tables(self, draws: int, seed: int) -> Floats:
        """(group, option, draw), over all districts."""
        from mrp_ei.rxc import api

        returns = self.totals.returns
        places = returns.places[returns.counted].reset_index(drop=True)
        names = [f"group {i}" for i in range(len(self.rows))]
        spec = api.of_counts(places, self.ballots, self.votes, names, returns.options)
        flows = api.fit(api.prepare(spec.replace(kind="groups", draws=draws, seed=seed)))
        tables = flows.counts.sum(["from", "to"]).grid(names, returns.options)[..., 1:]
        # A district that could not be fitted is taken to be like the rest.
        return raked_to(tables + 1e-9, self.ballots.sum(axis=0), self.votes.sum(axis=0), 1e-10)

    def _logits(self, tables: Floats) -> Floats:
        """The groups' logits (group, option, draw) that give `tables`, once shifted to results."""
        (groups, options), wanted = tables.shape[:2], tables.mean(axis=2).ravel()
        margins = np.vstack(
            [np.kron(np.eye(groups), np.ones(options)), np.tile(np.eye(options), groups)]
        )

        def units(point: Floats) -> Floats:
            seeds = np.repeat(np.exp(point).reshape(groups, options, 1), len(self.votes), axis=2)
            tables = shift_tables(seeds, self.ballots.T, self.votes.T, 1e-10)[0]
            return tables.reshape(len(point), -1).T

        def evaluate(point: Floats) -> tuple[float, Floats]:
            cells = units(point)
            entropy = -np.sum(cells * np.log(np.where(cells > 0, cells, 1)))
            slope = wanted - cells.sum(axis=0)
            return float(point @ (slope - RIDGE * point / 2) - entropy), slope - RIDGE * point

        def curvature(point: Floats) -> Factor:
            """The covariance of the summed table, given every unit's totals."""
            cells = units(point)
            each = cells[:, None] * margins
            taken = np.linalg.pinv(each @ margins.T, 1e-10, hermitian=True) @ each
            free = np.diag(cells.sum(axis=0) + RIDGE) - np.tensordot(each, taken, ((0, 1), (0, 1)))
            return Factor(free)

        mode = maximise(evaluate, curvature, np.zeros(len(wanted)), 1e-4)
        # The tables of groups are drawn by multiplying cells, so the draws are matched in logs.
        ratios = np.log(divide(tables.reshape(len(wanted), -1), wanted[:, None], 1.0).clip(1e-3))
        weighted = margins * wanted
        ratios -= margins.T @ np.linalg.pinv(weighted @ margins.T, 1e-10) @ weighted @ ratios
        moves = curvature(mode.point).solve(wanted[:, None] * ratios)
        moves -= moves.mean(axis=1, keepdims=True)
        return np.asarray(mode.point[:, None] + moves).reshape(tables.shape)

    def applied_to(self, fitted: Fit, seed: int) -> Fit:
        """The fit with the label's effects replaced, and the others conditioned on them."""
        model, effects = self.totals.model, fitted.effects
        draws = effects.shape[2]
        logits = self._logits(self._tables(draws, seed))
        logits -= logits.mean(axis=1, keepdims=True)
        apart = self.rows[:, 1:] - self.rows[:, 1:].mean(axis=0)
        slopes = np.tensordot(np.linalg.pinv(apart, 1e-6), logits, axes=1)
        slopes /= slopes_given_results(np.ones(1), self.totals.returns)
        own = model.slopes(effects).reshape(-1, draws)
        response = effects @ np.linalg.pinv(own - own.mean(axis=1, keepdims=True), 1e-4)
        effects = effects + response @ (slopes.reshape(-1, draws) - own)
        effects[model.personal] += slopes - model.slopes(effects)
        return replace(fitted, effects=effects)
