"""From a fitted model to an estimate: remove revealed bias, unflatten, add error, calibrate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mrp_ei.inputs.targets import Results
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.calibration import Tabulated, roughly_calibrated, tabulated
from mrp_ei.mrp.coarse import at_mean, coarse, solve
from mrp_ei.mrp.past_election import PastElection
from mrp_ei.mrp.survey_error import logits_per_error, revealed_bias, turnout_bias, unseen_errors
from mrp_ei.mrp.swing import Swing, unflattening
from mrp_ei.results.cells import CellModel
from poststrat.arrays import Floats

# Fewer areas than this have no map to compare with the past one.
FEWEST_AREAS = 3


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


def adjusted(
    model: CellModel, adjustment: Adjustment, known: Sequence[Results] = ()
) -> tuple[Tabulated, list[str]]:
    """The estimate, and notes on what was corrected. The model's own offsets are ignored."""
    past, error, seed, notes = adjustment.past, adjustment.error, adjustment.seed, []
    areas, options, draws = model.offsets.shape
    model = replace(
        model,
        offsets=np.broadcast_to(adjustment.fixed[..., None], (areas, options, draws)),
        turnout=past.turnout_draws(model, error, seed) if past else None,
    )
    small = coarse(model)
    centre = at_mean(small)
    anchored = past is not None or model.given is not None
    shared = np.full(options, ASSUMED.shared_error)
    local = np.full(options, ASSUMED.area_error_if_anchored if anchored else ASSUMED.area_error)
    patterns, doubts = past.patterns if past else np.zeros((areas, 0)), None

    def rough(batch: slice, like: CellModel) -> CellModel:
        return small.take(batch).shifted(like.offsets - adjustment.fixed[..., None])

    if past and areas >= FEWEST_AREAS:
        swing = Swing.to(centre.by_area()[..., 0], past.voting_shares)
        sampling = swing.slopes(rough(model.batches()[0], centre).by_area()).var(axis=1)
        if error and adjustment.unflatten:
            centre, revealed, notes = _debiased(centre, past, swing.flatness(sampling), adjustment)
            shared = np.hypot(shared, revealed)
        if wide := [results for results in known if results.level != "area"]:
            centre = centre.shifted(roughly_calibrated(centre, wide))
        swing, level = Swing.to(centre.by_area()[..., 0], past.voting_shares), centre
        local *= np.hypot(1, ASSUMED.area_error_per_change * swing.growth)
        if adjustment.unflatten:
            shifts, doubts = unflattening(centre, swing, sampling, error, seed)
            centre = centre.shifted(shifts)
    sizes = error * logits_per_error(centre)

    def shifts_of(batch: slice) -> Floats:
        shifts = unseen_errors(sizes * shared, sizes * local, patterns, batch, seed, model.name)
        shifts += centre.offsets - adjustment.fixed[..., None]
        return shifts + doubts(rough(batch, level), batch) if doubts else shifts

    return tabulated(model, known, seed, shifts_of), notes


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
        excess, sd = turnout_bias(wanted, before, absent)
        wanted, left = wanted * np.exp(-excess * absent), np.sqrt(2) * sd * absent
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
