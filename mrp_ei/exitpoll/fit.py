"""Fisher scoring: each round is one pass over the voters, then a small multilevel fit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mrp_ei.exitpoll import sampled_likelihood
from mrp_ei.exitpoll.likelihood import Totals, Weighed
from mrp_ei.exitpoll.model import FULL
from mrp_ei.inference import laplace, nuts
from mrp_ei.inference.logit import Logit, directions
from mrp_ei.inference.newton import LONGEST_MOVE, ConvergenceError
from mrp_ei.inference.terms import Layout
from mrp_ei.runtime import progress, stream
from poststrat.arrays import Floats

MOST_PASSES = 100
# The fit has settled when the next step's squared length, in posterior sds, is under this, and no
# unit sd moves by more than this fraction.
SETTLED_STEP, SETTLED_SD = 0.05, 0.02
PROBES = 16
# Where totals fit two readings, the priors' sds can swing between them for ever. After this many
# passes they are held between the two, just to find a point at which to linearise.
FREE_PASSES = 25


@dataclass(frozen=True, eq=False)
class Answers:
    """Individual evidence: `design` (person, coefficient), `counts` (person, option), and `fixed`
    (option, person) logits that close options.
    """

    design: sparse.csr_array
    counts: Floats
    fixed: Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """Draws of `effects` (coefficient, option, draw), and the last linearisation."""

    effects: Floats
    unit_sds: Floats
    weighed: Weighed
    diagnostics: dict[str, float]


def fit(totals: Totals, answers: Answers | None, engine: str, draws: int, seed: int) -> Fit:
    model, nobody = totals.model, np.zeros((0, len(totals.basis)))
    answers = answers or Answers(sparse.csr_array((0, totals.layout.size)), nobody, nobody.T)
    logit, settled, weighed, unit_sds, passes = _climb(totals, answers, seed)
    if engine == "nuts":
        posterior = nuts.fit(logit, draws, seed, sampled_likelihood.likelihood(weighed))
    else:
        posterior = laplace.fit(logit, draws, seed, settled)
    effects = posterior.coefficients
    if model.kind == FULL:
        # Totals cannot tell how far people lean towards their neighbours. Each draw takes its own
        # answer, and moves as the fit would.
        leaning = (
            weighed.at.response @ (totals.around @ model.slopes(settled.mode.point))[..., None]
        )
        move = settled.mode.factor.solve(weighed.pull(leaning[..., 0])) @ totals.basis.T
        normals = stream(seed, "lean").standard_normal(draws)
        effects = effects + model.assumptions.lean_sd * move[..., None] * (normals - normals.mean())
    return Fit(effects, unit_sds, weighed, {**posterior.diagnostics, "passes": passes})


def _held(layout: Layout, visited: list[Floats]) -> Layout:
    prior_sd, typical = layout.prior_sd.copy(), np.exp(np.log(visited).mean(axis=(0, 2)))
    for batch, sd in zip(layout.batches, typical, strict=True):
        prior_sd[batch] = sd
    return Layout(prior_sd, [], layout.border, layout.blocks, np.zeros(0), np.zeros(0))


def _climb(
    totals: Totals, answers: Answers, seed: int
) -> tuple[Logit, laplace.Settled, Weighed, Floats, int]:
    options, model, returns = len(totals.basis), totals.model, totals.returns
    point = np.zeros((totals.layout.size, options - 1))
    offered = returns.ballots @ returns.standing
    overall = np.log((returns.votes.sum(axis=0) + 0.5) / (offered + 1))
    point[model.intercept] = 2 * overall @ totals.basis
    unit_sds = np.full(len(directions(options)), model.assumptions.unit_sd * (model.kind == FULL))
    settled, fitted, length, last = None, 0.0, 1.0, np.zeros_like(point)
    visited: list[Floats] = []
    probes = stream(seed, "probes").standard_normal((point.size, PROBES))
    with progress("Fitting the model") as advance:
        for passes in range(1, MOST_PASSES):
            at, moved = totals.linearise(point, unit_sds), 0.0
            if model.kind == FULL:
                change = np.log(at.unit_sds(unit_sds, fitted) / unit_sds)
                unit_sds, moved = unit_sds * np.exp(length * change), np.abs(change).max()
            weighed = at.weighed(unit_sds)
            quadratic = weighed.quadratic()
            layout = model.layout(float(np.sqrt(np.square(unit_sds).mean())))
            design = sparse.csr_array(answers.design / at.scale)
            logit = Logit(design, answers.counts, layout, answers.fixed, quadratic)
            climbed = logit
            if passes > FREE_PASSES:
                climbed = replace(logit, layout=_held(layout, visited[FREE_PASSES // 2 :]))
                settled = None if passes == FREE_PASSES + 1 else settled
            settled = laplace.find_sds(climbed, stream(seed, "sds"), settled)
            visited += [settled.sds] if climbed is logit else []
            step = settled.mode.point - point
            deviations = settled.mode.factor.colour(probes).T.reshape(PROBES, *point.shape)
            fitted = np.mean([np.vdot(d, quadratic.times(d)) for d in deviations]) / (options - 1)
            size = np.vdot(step, quadratic.times(step))
            size = max(size, np.square(step / np.sqrt(np.square(deviations).mean(axis=0))).max())
            if size < SETTLED_STEP and moved < SETTLED_SD:
                if climbed is not logit:
                    settled = laplace.find_sds(logit, stream(seed, "sds"))
                return logit, replace(settled, rounds=0), weighed, unit_sds, passes
            # A step that turns back on the last one has overshot.
            turned = np.vdot(step, last) < -0.3 * np.linalg.norm(step) * np.linalg.norm(last)
            length, last = length / 2 if turned else min(1.0, 1.25 * length), step
            point = point + step * min(length, LONGEST_MOVE / max(np.abs(step).max(), 1e-9))
            advance()
    raise ConvergenceError(f"The fit did not settle in {MOST_PASSES} passes. Simplify the formula.")
