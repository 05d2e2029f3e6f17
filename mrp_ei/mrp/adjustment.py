"""From a fitted model to an estimate: undo flattening, add unseen error, and calibrate."""

from dataclasses import dataclass

import numpy as np

from mrp_ei.inputs.targets import Results
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.calibration import Tabulated, calibrated, roughly_calibrated
from mrp_ei.mrp.coarse import coarse
from mrp_ei.mrp.survey_error import logits_per_error, survey_error
from mrp_ei.mrp.swing import unflattening
from mrp_ei.results.cells import CellModel
from poststrat.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Adjustment:
    """`fixed` (area, option) are the model's offsets as fitted. `past` has the past shares of the
    options that are tied to them, and otherwise zeros. `error` multiplies the unseen error.
    """

    fixed: Floats
    past: Floats
    reported: Bools
    error: float
    seed: int

    def apply(self, model: CellModel, known: Results | None) -> Tabulated:
        shifts: Floats = np.zeros(model.offsets.shape)
        model = model.with_offsets(self.fixed[..., None] + shifts)
        anchored = self.past.any()
        small = coarse(model)
        if anchored and len(self.past) > 2:
            if known and known.level != "area":
                shifts = roughly_calibrated(small, known)
            shifts += unflattening(
                small.shifted(shifts), self.past, self.reported, self.error, self.seed
            )
        local = ASSUMED.area_error_if_anchored if anchored or model.given else ASSUMED.area_error
        sizes = self.error * logits_per_error(small.shifted(shifts).take(slice(1)))
        shifts += sizes[:, None] * survey_error(shifts.shape, local, self.seed, model.name)
        model = model.shifted(shifts)
        return calibrated(model, known) if known else Tabulated.of(model)
