"""From a fitted model to an estimate: remove revealed bias, unflatten, add error, calibrate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mrp_ei.inputs.places import Results
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.calibration import Tabulated, roughly_calibrated, tabulated
from mrp_ei.mrp.coarse import at_mean, coarse, solve
from mrp_ei.mrp.past_election import PastElection
from mrp_ei.mrp.survey_error import (
    area_errors,
    logits_per_error,
    revealed_bias,
    smallness,
    turnout_bias,
    unseen_errors,
)
from mrp_ei.mrp.swing import Swing, unflattening
from mrp_ei.mrp.turnout import turnout_changes, turnout_draws
from mrp_ei.results.cells import CellModel
from poststrat.arrays import Floats, divide

# Fewer areas than this have no map to compare with the past one.
FEWEST_AREAS = 3
# The batches of draws from which the survey's sampling error is measured.
PILOT_BATCHES = 4


@dataclass(frozen=True, eq=False)
class Adjustment:
    """What the stages after the fit work from.

    `fixed` (area, option) are the model's offsets as fitted, and `error` multiplies the unseen
    error. `recall` is the log of each option's recalled share over its true one.
    """

    fixed: Floats
    error: float
    seed: int
    past: PastElection | None = None
    unflatten: bool = True
    recall: Floats | float = 0.0


@dataclass(frozen=True, eq=False)
class _Outlook:
    """The `centre` is the coarse model at its mean. `shared` and `local` are each option's unseen
    errors, and `doubts` gives further shifts for a batch of draws.
    """

    centre: CellModel
    shared: Floats
    local: Floats
    turnout: Floats | None = None
    doubts: Callable[[slice], Floats] | None = None
    notes: Sequence[str] = ()


def adjusted(
    model: CellModel, adjustment: Adjustment, known: Sequence[Results] = ()
) -> tuple[Tabulated, list[str]]:
    """The estimate, and notes on what was corrected. The model's own offsets are ignored."""
    past, fixed, seed = adjustment.past, adjustment.fixed[..., None], adjustment.seed
    areas, options, draws = model.offsets.shape
    model = replace(model, offsets=np.broadcast_to(fixed, (areas, options, draws)), turnout=None)
    if past and past.turnout is not None:
        model = replace(model, turnout=np.broadcast_to(past.turnout[:, None], (areas, draws)))
    small, each = coarse(model), np.ones(options)
    centre = at_mean(small)
    local = each * ASSUMED.area_error_if_anchored if past or model.given else area_errors(centre)
    outlook = _Outlook(centre, each * ASSUMED.shared_error, local, model.turnout)
    if past and areas >= FEWEST_AREAS:
        outlook = _beside_past(outlook, small, past, adjustment, known)
    usual, own = (adjustment.error * size for size in logits_per_error(outlook.centre))
    # Past results show where an option is small, which a survey alone hardly can.
    sds = outlook.shared * usual, outlook.local * (own if past else usual)
    patterns = past.patterns if past else np.zeros((areas, 0))

    def shifts_of(batch: slice) -> Floats:
        shifts = unseen_errors(*sds, patterns, batch, seed, model.name)
        shifts += outlook.centre.offsets - fixed
        return shifts + outlook.doubts(batch) if outlook.doubts else shifts

    found = tabulated(replace(model, turnout=outlook.turnout), known, seed, shifts_of)
    return found, list(outlook.notes)


def _beside_past(
    outlook: _Outlook,
    small: CellModel,
    past: PastElection,
    adjustment: Adjustment,
    known: Sequence[Results],
) -> _Outlook:
    centre, shared, turnout, doubts = outlook.centre, outlook.shared, outlook.turnout, None
    error, seed, notes = adjustment.error, adjustment.seed, list[str]()
    swing = Swing.to(centre.by_area()[..., 0], past.voting_shares)
    pilots = (small.take(batch).by_area() for batch in small.batches()[:PILOT_BATCHES])
    spreads = [(swing.slopes(people), np.log(people.sum(axis=0))) for people in pilots]
    sampling, national = np.concatenate(spreads, axis=2).var(axis=2)
    if error and adjustment.unflatten:
        centre, revealed, notes = _debiased(centre, past, swing.flatness(sampling), adjustment)
        shared = np.hypot(shared, revealed)
    if past.turnout is not None and error:
        variance = national + np.square(error * shared * smallness(swing.now) * (1 - swing.now)) / 2
        mean, loadings = _turnout_changes(centre, past, known, variance)
        turnout = turnout_draws(past.turnout, mean, error * loadings, small, seed)
        centre = replace(centre, turnout=(past.turnout * np.exp(mean))[:, None])
    if wide := [results for results in known if results.level != "area"]:
        centre = centre.shifted(roughly_calibrated(centre, wide))
    swing = Swing.to(centre.by_area()[..., 0], past.voting_shares)
    local = np.hypot(outlook.local, ASSUMED.area_error_per_flatness * swing.flatness(sampling))
    local *= np.hypot(1, ASSUMED.area_error_per_change * swing.growth)
    if adjustment.unflatten:
        level = small.with_offsets(np.broadcast_to(centre.offsets, small.offsets.shape))
        shifts, doubts = unflattening(level, centre, swing, sampling, error, seed)
        centre = centre.shifted(shifts)
    return _Outlook(centre, shared, local, turnout, doubts, notes)


def _turnout_changes(
    centre: CellModel, past: PastElection, known: Sequence[Results], variance: Floats
) -> tuple[Floats, Floats]:
    votes, gap, told = centre.by_area()[..., 0], 0 * variance, np.zeros(len(variance), dtype=bool)
    for results in (results for results in known if not results.level and results.whole is None):
        shares = divide(votes.sum(axis=0), votes[:, results.listed].sum())
        told = results.shares[0] * shares > 0
        gap = np.log(divide(results.shares[0], shares * told, 1.0))
        variance = variance + np.square(divide(results.sd[0], results.votes[0]))
    return turnout_changes(past.patterns, votes, gap, np.where(told, variance, np.inf))


def _debiased(
    centre: CellModel, past: PastElection, flatness: float, adjustment: Adjustment
) -> tuple[CellModel, Floats, list[str]]:
    """The centre less the national bias that the inputs reveal, what is left of it, and notes."""
    signs, absent, nation = [ASSUMED.bias_per_flatness * flatness], past.absent, centre.by_area()
    first, left = nation.sum(axis=(0, 2)), np.zeros(len(absent))
    recall = adjustment.recall * np.ones(len(absent))
    # Those who answer surveys differ by their present vote as well as by their past one.
    centre = centre.shifted(-ASSUMED.recall_carry_over * recall[:, None])
    signs.append(ASSUMED.bias_per_recall * 2 * np.sqrt(first @ recall**2 / first[~absent].sum()))
    people = centre.by_area()[..., 0]
    wanted, before = people.sum(axis=0), people.sum(axis=1) @ past.shares
    if before[absent].any():
        excess, doubt = turnout_bias(wanted, before, absent)
        wanted, left = wanted * np.exp(-excess * absent), np.sqrt(2) * doubt * absent
        signs.append(ASSUMED.bias_per_turnout * excess)
    swing = Swing.to(people, past.voting_shares)
    bias, sd = revealed_bias(swing.growth, swing.now, float(np.linalg.norm(signs)))
    voters = wanted * np.exp(-bias) * ~absent
    wanted = np.where(absent, wanted, voters * wanted[~absent].sum() / voters.sum())[None, :, None]
    centre = centre.shifted(solve(centre, np.zeros(len(people), int), wanted, 0 * wanted, 1e-4))
    points = 100 * (wanted.ravel() / wanted.sum() - first / first.sum())
    moved = [
        f"{p:+.1f} for '{o}'" for o, p in zip(centre.options, points, strict=True) if abs(p) > 1
    ]
    note = (
        "Set beside the past result, the survey shows signs of bias. Before any calibration, its "
        f"national shares were corrected, in points, by {', '.join(moved)}."
    )
    return centre, np.where(absent, left, sd), [note] * bool(moved)
