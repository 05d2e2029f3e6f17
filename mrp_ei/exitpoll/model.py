"""The coefficients of an exit poll, their priors, and the logits that they give.

The vector holds a survey's bias, the effects of context and traits, then the formula's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.exitpoll.assumptions import Assumptions
from mrp_ei.exitpoll.coding import Coding
from mrp_ei.exitpoll.context import Context
from mrp_ei.inference.terms import CATEGORY_SD, Layout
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
    assumptions: Assumptions

    @cached_property
    def lean(self) -> Floats:
        """For each personal column."""
        sizes = [span.stop - span.start for span in self.coding.spans]
        assumed, sorting = self.assumptions, np.repeat(self.context.term_sorting, sizes)
        return (assumed.lean + assumed.sorted_lean * sorting) * (self.kind == FULL)

    @property
    def units_for_bend(self) -> float:
        assumed, most = self.assumptions, self.context.term_sorting.max(initial=0)
        return float(assumed.units_for_bend / (1 + (most / assumed.halving_sorting) ** 2))

    @property
    def standard(self) -> Floats:
        return self.context.standard if self.kind == FULL else self.context.standard[:, :0]

    @cached_property
    def traits(self) -> Ints:
        """The places of the traits' effects."""
        count = self.context.traits.shape[1] * (self.kind == FULL)
        return np.asarray(np.arange(count) + 1 + self.standard.shape[1])

    @property
    def first(self) -> int:
        """The place of the formula's first coefficient."""
        return 1 + int(self.standard.shape[1]) + len(self.traits)

    @property
    def intercept(self) -> int:
        term = next(term for term in self.coding.terms.terms if not term.variables)
        return self.first + int(term.positions.item())

    @cached_property
    def personal(self) -> Ints:
        return self.first + self.coding.positions

    @cached_property
    def loading(self) -> sparse.csr_array:
        """(personal column, coefficient): a slope is its own coefficient plus the traits' part."""
        out = np.zeros((len(self.personal), self.first + self.coding.terms.layout.size))
        out[np.arange(len(out)), self.personal] = 1
        out[:, self.traits] = self.context.traits[:, : len(self.traits)]
        return sparse.csr_array(out)

    def slopes(self, effects: Floats) -> Floats:
        """(personal column, ...) from `effects` (coefficient, ...)."""
        flat = self.loading @ effects.reshape(len(effects), -1)
        return np.asarray(flat).reshape(len(self.personal), *effects.shape[1:])

    def layout(self, unit_sd: float) -> Layout:
        own, first, assumed = self.coding.terms.layout, self.first, self.assumptions
        prior_sd = np.concatenate(
            [[assumed.survey_bias_sd], np.full(first - 1, np.nan), own.prior_sd]
        )
        left = 1 / (1 + (unit_sd / assumed.halving_unit_sd) ** 4)
        priors: list[tuple[Ints, float, float]] = []
        if self.standard.size:
            context = 1 + np.arange(self.standard.shape[1])
            priors.append((context, assumed.confounding * unit_sd, assumed.confounding_degrees))
        if len(self.traits):
            priors.append((self.traits, assumed.trait_scale * left, assumed.trait_degrees))
        sorting = dict(zip(self.coding.personal, self.context.term_sorting, strict=True))
        for term in (term for term in self.coding.terms.terms if term.positions.size):
            places = first + term.positions
            scale = assumed.effect_scale * (
                left + assumed.sorting_gain * sorting[term] if term in sorting else 1
            )
            if term.factors:
                priors += [(batch, scale, assumed.effect_degrees) for batch in places.T]
            elif term.variables and self.kind == AVERAGED:
                prior_sd[places] = assumed.vague_sd
            elif term.variables:
                is_number = bool((term.prior_sd < CATEGORY_SD).any())
                priors.append((places.ravel(), scale / (1 + is_number), assumed.effect_degrees))
                prior_sd[places] = np.nan
        scales, degrees = (np.array([prior[i] for prior in priors], dtype=float) for i in (1, 2))
        batches = [prior[0] for prior in priors]
        return Layout(prior_sd, batches, first + own.border, own.blocks, scales, degrees)

    def place_design(self, of_places: pd.DataFrame, around: Floats) -> sparse.csr_array:
        """(place, coefficient), for all but a voter's own covariates."""
        own = self.coding.terms.design(of_places, self.coding.impersonal)
        context = np.zeros((len(around), self.first))
        context[:, 1 : 1 + self.standard.shape[1]] = around @ self.standard
        design = sparse.hstack([sparse.csr_array(context), own], format="csr")
        return sparse.csr_array(design + self.of_columns(self.lean * around))

    def person_design(self, rows: pd.DataFrame, around: Floats) -> sparse.csr_array:
        """(person, coefficient), for everything."""
        design = self.place_design(rows, around)
        own = self.of_columns(self.coding.design(rows)[:, 1:])
        return sparse.csr_array(design + own)

    def formula_effects(self, effects: Floats) -> Floats:
        """The formula's part of `effects` (coefficient, option, draw), in the data's own units."""
        own, coding = effects[self.first :].copy(), self.coding
        own[coding.positions] = np.tensordot(coding.mixing, self.slopes(effects), axes=1)
        return np.asarray(own / coding.terms.describe()["spread"].to_numpy()[:, None, None])

    def of_columns(self, values: Floats) -> sparse.csr_array:
        """(row, coefficient), from `values` (row, personal column)."""
        return sparse.csr_array(sparse.csr_array(values.astype(float)) @ self.loading)
