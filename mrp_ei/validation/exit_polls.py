"""What a voter file can identify: simulate from the prior and refit, and hold units out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mrp_ei.exitpoll.fit import fit
from mrp_ei.exitpoll.likelihood import Totals
from mrp_ei.exitpoll.model import FULL
from mrp_ei.exitpoll.planning import Prepared, prepare
from mrp_ei.exitpoll.tabulation import Tabulator, shares_table
from mrp_ei.inference.logit import directions
from mrp_ei.inference.terms import Layout
from mrp_ei.results.draws import Draws
from mrp_ei.results.result import by_each, check_groups, stacked
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, progress, stream
from mrp_ei.specs.exit_poll import ExitPollSpec
from mrp_ei.specs.validation import PollTests
from mrp_ei.storage.folder import saving
from mrp_ei.storage.record import Record
from mrp_ei.validation import voter_choices
from mrp_ei.validation.intervals import covered
from poststrat import InputError
from poststrat.arrays import Floats, normalised, sum_by
from poststrat.cells import cross
from poststrat.io import Source
from poststrat.labels import listed
from poststrat.spec import ReadingArguments

ECOLOGICAL, INDIVIDUAL = "ecological", "individual"
DEFAULT_REPLICATIONS, DEFAULT_FOLDS, DRAWS = 100, 5, 400


@dataclass(frozen=True, eq=False, repr=False)
class PollValidation:
    """Simulated `coefficients` and `groups`, and real `held_out` units, beside their truth."""

    coefficients: pd.DataFrame
    groups: pd.DataFrame
    held_out: pd.DataFrame
    record: Record

    def terms(self) -> pd.DataFrame:
        """For each model and coefficient, over the replications."""
        return _calibration(self.coefficients, ["model", "term", "level"])

    def scores(self) -> pd.DataFrame:
        """One row for each check. Coefficients' errors are in logits, and the rest in points."""
        overall = _calibration(self.coefficients, ["model"]).assign(check="coefficients")
        shares = [
            ("groups", ECOLOGICAL, self.groups, "share"),
            ("held-out units", ECOLOGICAL, self.held_out, "share"),
            ("held-out units", "district mean", self.held_out, "district_mean"),
        ]
        rows = [
            {
                "check": check,
                "model": model,
                "error": 100 * (cells[name] - cells["true_share"]).abs().mean(),
                "coverage": covered(cells).mean() if model == ECOLOGICAL else np.nan,
            }
            for check, model, cells, name in shares
            if len(cells)
        ]
        table = pd.concat([overall, pd.DataFrame(rows)], ignore_index=True)
        return table[["check", *overall.columns[:-1]]]

    def save(self, folder: str | os.PathLike[str]) -> None:
        from mrp_ei.validation import exit_poll_plots

        tables = {"scores": self.scores(), "terms": self.terms(), "ranks": self.coefficients}
        tables |= {"groups": self.groups, "held_out": self.held_out}
        tables = {f"{name}.csv": table for name, table in tables.items() if len(table)}
        with saving(folder, self.record, tables) as scratch:
            exit_poll_plots.figure(self.coefficients).savefig(scratch / "calibration.png", dpi=150)

    def __repr__(self) -> str:
        return self.scores().round(3).to_string(index=False, na_rep="")


def _calibration(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    measures = rows[by].assign(
        error=(rows["effect"] - rows["truth"]).abs(),
        coverage=rows["truth"].between(rows["lower"], rows["upper"]),
        rms_z=rows["z"] ** 2,
        shrinkage=rows["shrinkage"],
    )
    table = measures.groupby(by, sort=False).mean().reset_index()
    return table.assign(rms_z=np.sqrt(table["rms_z"]))


def validate_exit_poll(
    formula: str,
    voters: Source,
    results: Source,
    *,
    by: Sequence[str] = (),
    model: str = FULL,
    abstain: bool = False,
    replications: int = DEFAULT_REPLICATIONS,
    folds: int = DEFAULT_FOLDS,
    scheduler: str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    seed: int = DEFAULT_SEED,
    level: float = DEFAULT_LEVEL,
    **reading: Unpack[ReadingArguments],
) -> PollValidation:
    """Test `exit_poll` on these voters, by simulation and on held-out units.

    Parameters
    ----------
    formula, voters, results, by, model, abstain, scheduler, scratch
        As for `exit_poll`.
    replications
        Elections to simulate from the prior.
    folds
        Sets of units whose real results are held out in turn. 0 for none.
    seed
        Seed of the random draws.
    level
        The probability that an interval holds.
    **reading
        How to read the tables, as in every verb: `columns`, `where`, `read` and the rest.

    Returns
    -------
    PollValidation

    Examples
    --------
    >>> found = validate_exit_poll("~ age", "voters.csv", "precincts.csv")  # doctest: +SKIP
    """
    PollTests.parse(replications=replications, seed=seed, level=level)
    by = [name for name in check_groups(listed(by), "the voter file") if name != "unit"]
    spec = ExitPollSpec.parse(formula=formula, voters=voters, results=results, seed=seed, **reading)
    spec = spec.replace(by=by, model=model, abstain=abstain, scheduler=scheduler, scratch=scratch)
    with prepare(spec) as ready:
        totals, coding = ready.totals, ready.totals.model.coding
        if not coding.personal:
            raise coding.formula.error("no term varies within units", "Add a voter's covariate.")
        if folds and not 2 <= folds <= (units := totals.returns.counted.sum()):
            remedy = f"Give 0 for none, or from 2 to the {units:,} units with results."
            raise InputError("folds", f"{folds} is out of range", remedy)
        by, real = ready.spec.by, fit(totals, None, "laplace", DRAWS, seed)
        parts, seeds = [], stream(seed, "replications").integers(1 << 31, size=replications)
        with progress("Simulating and refitting", replications) as advance:
            for own in seeds.tolist():
                parts.append(_replicate(ready, real.effects, real.unit_sds, by, own, level))
                advance()
        held_out = _cross_validated(totals, folds, seed, level) if folds else pd.DataFrame()
    each = (dict(enumerate(tables, 1)) for tables in zip(*parts, strict=True))
    coefficients, groups = (stacked(tables, "replication") for tables in each)
    settings = {
        "formula": formula,
        "by": by,
        "model": totals.model.kind,
        "abstain": abstain,
        "replications": replications,
        "folds": folds,
        "level": level,
    }
    found = {"unit_sds": real.unit_sds.tolist()}
    record = replace(ready.record, command="validate", settings=settings, diagnostics=found)
    record.warn()
    return PollValidation(coefficients, groups, held_out, record)


def _prior_sd(layout: Layout) -> Floats:
    """Each coefficient's, with the learnt sds integrated out."""
    sd, scales = layout.prior_sd.copy(), layout.sd_scales / np.sqrt(1 - 2 / layout.sd_degrees)
    for batch, scale in zip(layout.batches, scales, strict=True):
        sd[batch] = scale
    return sd


def _from_prior(
    totals: Totals, layout: Layout, real: Floats, unit_sds: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Effects and units' offsets. The intercept is the real fit's, as its prior is so vague."""
    model, along = totals.model, directions(len(totals.basis))
    sds = np.repeat(layout.prior_sd[:, None], len(along), axis=1)
    for batch, scale, degrees in zip(
        layout.batches, layout.sd_scales, layout.sd_degrees, strict=True
    ):
        sds[batch] = scale * rng.standard_t(degrees, len(along))
    effects = (sds * rng.standard_normal(sds.shape)) @ along @ totals.basis.T
    effects[model.intercept] = real[model.intercept].mean(axis=1)
    slopes, offsets = totals.logits(effects)
    if model.kind == FULL:
        offsets += model.assumptions.lean_sd * rng.standard_normal() * totals.around @ slopes
    own = unit_sds * rng.standard_normal((len(offsets), len(along)))
    return effects, offsets + own @ along @ totals.basis.T


def _replicate(
    ready: Prepared, real: Floats, unit_sds: Floats, by: list[str], seed: int, level: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    totals, model, passes = ready.totals, ready.totals.model, ready.totals.passes
    layout = model.layout(float(np.sqrt(np.square(unit_sds).mean())))
    truth, offsets = _from_prior(totals, layout, real, unit_sds, stream(seed, "prior"))
    slopes, spread = model.slopes(truth), model.loading.toarray() * _prior_sd(layout)
    prior_sd = np.linalg.norm(spread, axis=1)
    voter_choices.simulate_choices(passes, slopes, offsets, seed)
    votes = voter_choices.tally(passes.voters, totals.returns, "unit").to_numpy()
    totals = replace(totals, returns=replace(totals.returns, votes=votes))
    fitted = fit(totals, None, "laplace", DRAWS, seed)
    found = {
        ECOLOGICAL: model.slopes(fitted.effects),
        INDIVIDUAL: voter_choices.logistic_draws(passes, slopes, offsets, prior_sd, DRAWS, seed),
    }

    # Two options' effects mirror each other, so one is enough.
    options = totals.returns.options[len(totals.basis) == 2 :]
    terms = model.coding.terms.describe().iloc[model.coding.positions]
    to_formula = model.coding.mixing / terms["spread"].to_numpy()[:, None]
    cells = cross(terms[["term", "level"]], pd.DataFrame({"option": options}))
    true = (to_formula @ slopes)[:, -len(options) :].ravel()
    each_option = np.square(totals.basis[-len(options) :]).sum(axis=1)
    prior = np.outer(np.square(to_formula @ spread).sum(axis=1), each_option).ravel()
    tables = []
    for name, draws in found.items():
        values = np.tensordot(to_formula, draws, axes=1)[:, -len(options) :].reshape(-1, DRAWS)
        table = Draws.around_mean(cells, values).summary(level, "effect")
        table.insert(0, "model", name)
        rank, z = (values < true[:, None]).mean(axis=1), (table["effect"] - true) / table["sd"]
        tables.append(
            table.assign(truth=true, rank=rank, z=z, shrinkage=1 - table["sd"] ** 2 / prior)
        )
    if not by:
        return pd.concat(tables), pd.DataFrame()
    tabulator = Tabulator.of(totals, fitted, ready.spread, seed)
    groups = by_each(
        {name: shares_table(tabulator.counts([name]).sum([name, "option"]), level) for name in by}
    )
    known = voter_choices.true_shares(passes.voters, totals.returns, by)
    return pd.concat(tables), groups.join(known, on=["variable", "group", "option"])


def _cross_validated(totals: Totals, folds: int, seed: int, level: float) -> pd.DataFrame:
    """Each unit's shares, predicted by a fit that never saw its result."""
    returns, basis = totals.returns, totals.basis
    fold = np.full(len(returns.people), -1)
    fold[returns.counted] = stream(seed, "folds").permutation(returns.counted.sum()) % folds
    share, sd, naive = np.zeros((3, *returns.votes.shape))
    district = returns.places["district"].cat.codes.to_numpy()
    for out in (fold == number for number in range(folds)):
        seen = returns.votes * ~out[:, None]
        rest = replace(totals, returns=replace(returns, votes=seen))
        fitted = fit(rest, None, "laplace", DRAWS, seed)
        points = 2 * basis.T @ fitted.effects
        at = totals.linearise(points.mean(axis=2), fitted.unit_sds)
        apart = points - at.point[..., None]
        offsets = totals.design[out] @ apart.reshape(len(apart), -1)
        moves = at.response[out] @ offsets.reshape(-1, *apart.shape[1:])
        moves += np.tensordot(at.information[out][:, :, 1:], totals.model.slopes(apart), axes=2)
        variance = at.variance(fitted.unit_sds)[out] + moves @ moves.mT / DRAWS
        people = returns.people[out, None]
        share[out] = at.means[out] / people
        sd[out] = 2 * np.sqrt(np.einsum("oa,nab,ob->no", basis, variance, basis)) / people
        nearby = sum_by(district, seen, district.max() + 1)[district[out]]
        nearby = (nearby + seen.sum(axis=0) / seen.sum()) * returns.standing[out]
        naive[out] = normalised(nearby)
    reach = ndtri((1 + level) / 2) * sd
    columns = {
        "share": share,
        "lower": (share - reach).clip(0),
        "upper": (share + reach).clip(max=1),
    }
    columns |= {"district_mean": naive, "true_share": returns.targets / returns.people[:, None]}
    table = cross(returns.places.assign(fold=fold + 1), pd.DataFrame({"option": returns.options}))
    table = table.assign(**{name: values.ravel() for name, values in columns.items()})
    return table[(returns.standing & returns.counted[:, None]).ravel()].reset_index(drop=True)
