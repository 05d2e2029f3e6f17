"""Coefficients from the posterior of a bambi model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.inference.sampler import Standard, diagnose
from mrp_ei.inference.terms import Term
from mrp_ei.results.draws import Draws
from mrp_ei.runtime import stream
from mrp_ei.specs.shared import FEWEST_DRAWS
from poststrat import InputError, labels
from poststrat.arrays import Floats, Ints
from poststrat.errors import plural

MODEL = "the bambi model"
# Past these, the chains plainly disagree, or are too short for an interval.
STANDARD = Standard(1.05, 100, 0.01, ())
_REFIT = "Give what this model's fit() returned."


def factors_of(theirs: Any) -> list[Any]:
    """The parts after the bar in one of bambi's terms."""
    return list(theirs.term.factor.components) if hasattr(theirs.term, "factor") else []


def variables_of(term: Any) -> set[str]:
    return {str(name) for name in term.var_names} - {"", "Sum", "Treatment"}


@dataclass(frozen=True, eq=False)
class TheirColumns:
    """A term evaluated by bambi, as it was for the fit. That needs every level of its `seen`."""

    expression: Any
    seen: pd.DataFrame

    @classmethod
    def of(cls, expression: Any, data: pd.DataFrame) -> "TheirColumns":
        parts = getattr(expression, "components", [])
        names = sorted(
            {v for part in parts if part.kind == "categoric" for v in variables_of(part)}
        )
        seen = data.drop_duplicates(names) if names else data[:0]
        return cls(expression, seen[sorted(variables_of(expression))])

    def __call__(self, rows: pd.DataFrame) -> Floats:
        if self.seen.columns.empty:
            return np.ones((len(rows), 1))
        both = pd.concat([rows[self.seen.columns], self.seen], ignore_index=True)
        with np.errstate(all="ignore"):
            values = np.asarray(self.expression.eval_new_data(both), dtype=float)
        return values.reshape(len(both), -1)[: len(rows)]


def _name(theirs: Any) -> str:
    return str(theirs.alias or theirs.name)


@dataclass(frozen=True, eq=False)
class Trace:
    """`kept` are the places of evenly thinned draws among all the chains'."""

    idata: Any
    kept: Ints

    @classmethod
    def of(cls, idata: Any, draws: int) -> "Trace":
        if not hasattr(idata, "posterior"):
            raise InputError("idata", "it has no posterior", _REFIT)
        total = idata.posterior.sizes["chain"] * idata.posterior.sizes["draw"]
        if total < FEWEST_DRAWS:
            raise InputError("idata", f"it has {total} draws", f"Draw {FEWEST_DRAWS} or more.")
        return cls(idata, np.linspace(0, total - 1, min(draws, total)).astype(int))

    def _variable(self, name: str) -> Any:
        if name not in self.idata.posterior:
            raise InputError("idata", f"its posterior has no '{name}'", _REFIT)
        return self.idata.posterior[name]

    def _values(self, name: str) -> Floats:
        """(group, column, option, draw), of length 1 where the variable has no such dimension."""
        variable = self._variable(name)
        groups, options = (
            [dim for dim in variable.dims if dim.endswith(ending)]
            for ending in ("__factor_dim", "_reduced_dim")
        )
        values = variable.transpose(*groups, ..., *options, "chain", "draw").values
        first, last = (variable.sizes[dims[0]] if dims else 1 for dims in (groups, options))
        shape = (first, -1, last, values.shape[-2] * values.shape[-1])
        return np.asarray(values.reshape(shape)[..., self.kept])

    def _argument(self, theirs: Any, key: str, default: float) -> Floats:
        """Draws of an argument of a group term's prior, shaped as `_values`."""
        value = theirs.prior.args.get(key, default)
        if hasattr(value, "args"):
            return self._values(f"{_name(theirs)}_{theirs.hyperprior_alias.get(key, key)}")
        if np.ptp(value):
            problem = f"the prior of '{theirs.name}' has several values of {key}"
            raise InputError(MODEL, problem, "Give it one, or a hyperprior.")
        return np.full((1, 1, 1, len(self.kept)), np.mean(value))

    def effects(self, theirs: Any, term: Term, options: int, seed: int) -> Floats:
        """(coefficient, option but the reference, draw), for every level of `term`."""
        shape = (*term.positions.shape, options, len(self.kept))
        if getattr(theirs.term, "kind", "") == "offset":
            return np.ones(shape[1:])
        values, parts = self._values(_name(theirs)), factors_of(theirs)
        sizes = [len(part.levels) for part in parts]
        if values.shape != (np.prod(sizes), *shape[1:]):
            raise InputError("idata", f"its '{theirs.name}' is not the model's", _REFIT)
        if not parts:
            return np.asarray(values[0])
        places = np.array([labels.locate(term.levels[part.name], part.levels) for part in parts])
        values, unseen = values[np.ravel_multi_index(places, sizes, "clip")], places.min(axis=0) < 0
        if unseen.any():
            if theirs.prior.name != "Normal" or not set(theirs.prior.args) <= {"mu", "sigma"}:
                problem = f"'{theirs.name}' has unsampled groups, and no Normal(mu, sigma) prior"
                raise InputError(MODEL, problem, "Give it such a prior, to draw them from.")
            normals = stream(seed, "unseen", theirs.name).standard_normal(values[unseen].shape)
            values[unseen] = self._argument(theirs, "sigma", 1) * normals
            values[unseen] += self._argument(theirs, "mu", 0)
        return np.asarray(values.reshape(-1, *shape[2:]))

    def sds(self, terms: Sequence[Any], options: list[str]) -> Draws:
        """The learnt sds of the group terms."""
        names, values = [], list[Floats]([np.zeros((0, len(self.kept)))])
        against = options[1:] if len(options) > 2 else ["both"]
        for theirs in (
            t for t in terms if factors_of(t) and hasattr(t.prior.args.get("sigma"), "args")
        ):
            group = theirs.name.rpartition("|")[2]
            columns = ["1" if c == "Intercept" else c for c in theirs.term.expr.labels]
            names += [(f"{column}|{group}", option) for column in columns for option in against]
            values.append(self._argument(theirs, "sigma", 1).reshape(-1, len(self.kept)))
        cells = pd.DataFrame(names, columns=["term", "option"], dtype="str")
        return Draws.around_mean(cells, np.concatenate(values))

    def diagnose(self, terms: Sequence[Any]) -> tuple[dict[str, float], list[str]]:
        """How well the chains mixed, and warnings."""
        sampled = (t for t in terms if getattr(t.term, "kind", "") != "offset")
        chains = [self._variable(_name(t)).transpose("chain", "draw", ...).values for t in sampled]
        diverged = np.zeros(chains[0].shape[:2])
        if "diverging" in getattr(self.idata, "sample_stats", {}):
            diverged = self.idata.sample_stats["diverging"].values
        if len(diverged) == 1:
            # R-hat needs two chains, and the halves of one serve.
            half = diverged.size // 2
            chains = [chain[0, : 2 * half].reshape(2, half, -1) for chain in chains]
        found = diagnose(chains, diverged)
        warning = (
            f"The fit may not have converged: R-hat {found['r_hat']:.3f}, smallest ESS "
            f"{found['ess']:.0f}, {plural(int(found['divergences']), 'divergence')}. Fit it again "
            "with more draws or a higher target_accept before you use these estimates."
        )
        return found, [] if STANDARD.met(found) else [warning]
