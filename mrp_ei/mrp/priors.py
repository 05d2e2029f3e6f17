"""The priors of an MRP model: the formula's, the extra terms', and the user's changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inference.terms import CATEGORY_SD, NORMAL_DEGREES, SLOPE_SD, Layout, Term, Terms
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.structured_terms import Extra
from poststrat import InputError
from poststrat.arrays import Ints
from poststrat.labels import choose


@dataclass(frozen=True, eq=False)
class Prior:
    """Normal with sd `scale` if there are no `degrees`; otherwise the sd is half-t.

    The places are a group's effects, unless they are those of a `common` term.
    """

    term: str
    places: Ints
    scale: float
    degrees: float | None = None
    common: bool = False

    def set_to(self, scale: float) -> "Prior":
        """A scale that the user gives is taken at its word, with no heavy tail to escape by."""
        learnt = self.degrees is not None and not self.common
        return replace(self, scale=scale, degrees=NORMAL_DEGREES if learnt else None)

    def describe(self) -> str:
        if self.degrees is None:
            return "normal"
        shape = "normal" if self.degrees == NORMAL_DEGREES else f"t({self.degrees:g})"
        return f"normal, with a half-{shape} sd"


def default_priors(
    terms: Terms, extras: Sequence[Extra], local: Mapping[Term, float], change: float
) -> list[Prior]:
    """The extras come first. `local` has each term of areas alone that is pooled, with a factor
    for its scale. If those terms describe only change, `change` is their scale.
    """
    priors, first = [], 0
    for extra in extras:
        places: Ints = first + np.arange(len(extra.levels))
        priors.append(
            Prior(extra.name, places, extra.scale, NORMAL_DEGREES if extra.learnt else None)
        )
        first += len(places)
    for term in terms.terms:
        places, share = first + term.positions, local.get(term, 0.0)
        if term.factors:
            shape = float(terms.layout.sd_scales[0]), NORMAL_DEGREES
            if share:
                pooled = share * ASSUMED.area_scale, ASSUMED.shrunk_degrees
                shape = (change, NORMAL_DEGREES) if change else pooled
            priors += [Prior(*batch, *shape) for batch in zip(term.names, places.T, strict=True)]
        elif share:
            scale = ASSUMED.change_slope_scale if change else share * ASSUMED.predictors_scale
            scale *= 1 + (term.prior_sd == CATEGORY_SD).all()
            degrees = ASSUMED.change_degrees if change else ASSUMED.shrunk_degrees
            priors.append(Prior(term.name, places.ravel(), scale, degrees, common=True))
        else:
            sd = float(term.prior_sd.max(initial=SLOPE_SD))
            priors.append(Prior(term.name, places.ravel(), sd))
    return priors


def with_changes(priors: Sequence[Prior], changes: Mapping[str, float]) -> list[Prior]:
    known = {prior.term.replace(" ", ""): prior for prior in priors}
    scales = {}
    for name, scale in changes.items():
        term = name.replace(" ", "")
        term = term[1:-1] if term.startswith("(") else term
        if not 0 < scale < np.inf:
            raise InputError("priors", f"the scale of '{name}' is {scale}", "Give one above 0.")
        scales[known[choose("priors", "term", term, known)]] = scale
    return [prior.set_to(scales[prior]) if prior in scales else prior for prior in priors]


def layout_of(
    priors: Sequence[Prior], extras: Sequence[Extra], size: int, border: int, blocks: int
) -> Layout:
    prior_sd, own = np.full(size, np.nan), dict[int, int]()
    for prior in (prior for prior in priors if prior.degrees is None):
        prior_sd[prior.places] = prior.scale
    for prior, extra in zip(priors, extras, strict=False):
        if extra.own is not None:
            own |= dict(zip(prior.places.tolist(), extra.own.tolist(), strict=True))
    learnt = [prior for prior in priors if prior.degrees is not None]
    scales, degrees = np.array([(p.scale, p.degrees) for p in learnt]).reshape(-1, 2).T
    return Layout(
        prior_sd, [prior.places for prior in learnt], border, blocks, scales, degrees, own
    )


def describe(priors: Sequence[Prior]) -> pd.DataFrame:
    rows = [(prior.term, prior.describe(), prior.scale) for prior in priors]
    return pd.DataFrame(rows, columns=["term", "prior", "scale"])
