"""The coefficients of an exit poll, their priors, and the logits that they give.

The vector holds a survey's bias, then the context effects, then the formula's coefficients.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.exitpoll.assumptions import Assumptions
from mrp_ei.exitpoll.coding import Coding
from mrp_ei.exitpoll.context import Context
from mrp_ei.inference.terms import CATEGORY_SD, NORMAL_DEGREES, Layout
from poststrat.arrays import Floats, Ints

FULL, AVERAGED = "full", "averaged-binomial"


def attenuation(unit_sds: Floats) -> float:
    """Averaging a logit over normal unit effects divides it by about this."""
    return float(np.sqrt(1 + 0.346 * np.square(unit_sds).mean()))


@dataclass(frozen=True, eq=False)
class Model:
    coding: Coding
    context: Context
    kind: str
    assumptions: Assumptions = field(default_factory=Assumptions)

    @property
    def lean(self) -> float:
        return self.assumptions.lean if self.kind == FULL else 0.0

    @property
    def standard(self) -> Floats:
        return self.context.standard if self.kind == FULL else self.context.standard[:, :0]

    @property
    def first(self) -> int:
        """The place of the formula's first coefficient."""
        return 1 + int(self.standard.shape[1])

    @property
    def intercept(self) -> int:
        term = next(term for term in self.coding.terms.terms if not term.variables)
        return self.first + int(term.positions.item())

    @cached_property
    def personal(self) -> Ints:
        return self.first + self.coding.positions

    def layout(self, unit_sd: float) -> Layout:
        own, first, assumed = self.coding.terms.layout, self.first, self.assumptions
        scale, tails = assumed.effect_scale, assumed.effect_degrees
        prior_sd = np.concatenate(
            [[assumed.survey_bias_sd], np.full(first - 1, np.nan), own.prior_sd]
        )
        priors: list[tuple[Ints, float, float]] = []
        if first > 1:
            priors.append((np.arange(1, first), assumed.confounding * unit_sd, NORMAL_DEGREES))
        for term in (term for term in self.coding.terms.terms if term.positions.size):
            places = first + term.positions
            if term.factors:
                priors += [(batch, scale, tails) for batch in places.T]
            elif term.variables and self.kind == AVERAGED:
                prior_sd[places] = assumed.vague_sd
            elif term.variables:
                is_number = bool((term.prior_sd < CATEGORY_SD).any())
                priors.append((places.ravel(), scale / (1 + is_number), tails))
                prior_sd[places] = np.nan
        scales, degrees = (np.array([prior[i] for prior in priors], dtype=float) for i in (1, 2))
        batches = [prior[0] for prior in priors]
        return Layout(prior_sd, batches, first + own.border, own.blocks, scales, degrees)

    def place_design(self, of_places: pd.DataFrame, around: Floats) -> sparse.csr_array:
        """(place, coefficient), for all but a voter's own covariates."""
        own = self.coding.terms.design(of_places, self.coding.impersonal)
        context = np.column_stack([np.zeros(len(around)), around @ self.standard])
        design = sparse.hstack([sparse.csr_array(context), own], format="csr")
        return sparse.csr_array(design + self._at_personal(self.lean * around, design.shape[1]))

    def person_design(self, rows: pd.DataFrame, around: Floats) -> sparse.csr_array:
        """(person, coefficient), for everything."""
        design = self.place_design(rows, around)
        own = self._at_personal(self.coding.design(rows)[:, 1:], design.shape[1])
        return sparse.csr_array(design + own)

    def formula_effects(self, effects: Floats) -> Floats:
        """The formula's part of `effects` (coefficient, option, draw), in the data's own units."""
        own, coding = effects[self.first :].copy(), self.coding
        own[coding.positions] = np.tensordot(coding.mixing, own[coding.positions], axes=1)
        return np.asarray(own / coding.terms.describe()["spread"].to_numpy()[:, None, None])

    def _at_personal(self, values: Floats, size: int) -> sparse.csr_array:
        rows, width = values.shape
        places = np.tile(self.personal, rows), np.arange(rows + 1) * width
        return sparse.csr_array((values.ravel().astype(float), *places), shape=(rows, size))
