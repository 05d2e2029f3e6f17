"""What true tables say of the transfer model's priors: their odds ratios, and their context."""

import numpy as np
import pandas as pd

from mrp_ei.rxc.fit import fit
from mrp_ei.rxc.likelihood import choice_variance
from poststrat.arrays import divide
from poststrat.shifting import shift_tables

# A cell with this share of the voters counts in full.
FULL_WEIGHT = 0.02


def _table(case, district):
    rows = case.answer.rows.astype({"from": str, "to": str})
    if "district" in rows:
        rows = rows[rows["district"] == district.name]
    table = pd.to_numeric(rows["count"]).groupby([rows["from"], rows["to"]]).sum().unstack()
    return table.reindex(index=district.rows, columns=district.columns).fillna(0).to_numpy()


def _odds(x, y, table):
    """The odds at which units' tables, raked to their totals, add up to `table`."""
    table = shift_tables(table[..., None], x.sum(axis=0)[:, None], y.sum(axis=0)[:, None], 1e-9)[0]
    odds, columns = table[..., 0], np.ones(y.shape)
    for _ in range(100):
        rows = divide(x, columns @ odds.T)
        columns = divide(y, rows @ odds)
        odds = divide(table[..., 0], rows.T @ columns)
    return odds * (divide(columns, columns.sum(axis=1, keepdims=True)).T @ y.sum(axis=1))


def _context(model, odds):
    """The slope of what the true odds leave unexplained on the model's lean."""
    x, y, weight = model.seen.x.T, model.seen.y.T, model.sizes / model.sizes.sum()
    chances = odds / odds.sum(axis=1, keepdims=True)
    variance = choice_variance((model.mix[:, None] * chances)[None])[0]
    scale = np.sqrt(weight[:, None] / (model.result + 0.02))
    pull, gaps = scale * (model.lean.T @ variance), divide(y - x @ chances, model.sizes[:, None])
    return np.clip(np.vdot(pull, scale * (gaps - weight @ gaps)) / np.vdot(pull, pull), -1, 2)


def measurements(case, assumed):
    """Each district's context effect, and its true logits beside the priors' features.

    Those are taken less their row and column effects, and weighted so that the sum of squares of
    a residual is its variance.
    """
    problems, found = case.problems(assumed), []
    for together in [problems] if case.prepared.spec.pool else [[p] for p in problems]:
        for model in fit(together, None, assumed, 1.0).models:
            table, allowed = (
                model.gathered(_table(case, model.problem.district)),
                model.options.allowed,
            )
            odds = _odds(model.seen.x.T, model.seen.y.T, table + 0.3 * allowed)
            weight = np.sqrt(np.minimum(table / table.sum(), FULL_WEIGHT) * allowed).reshape(-1, 1)
            rows, columns = (np.eye(size) for size in model.shape)
            levels = np.hstack([rows.repeat(len(columns), 0), np.tile(columns, (len(rows), 1))])
            cells = {"logit": np.log(odds + 1e-9), **model.options.features}
            design = np.column_stack([part.ravel() for part in cells.values()]) * weight
            effects, _, rank, _ = np.linalg.lstsq(levels * weight, design)
            design -= levels * weight @ effects
            design /= np.sqrt((weight**2).sum() * (1 - rank / (weight > 0).sum()))
            found.append((pd.DataFrame(design, columns=list(cells)), _context(model, odds)))
    return found


def priors(measured, weights, features):
    """Regress the logits of districts with these weights on the `features`."""
    weights = np.array(weights) / sum(weights)
    cells = pd.concat([d * np.sqrt(w) for (d, _), w in zip(measured, weights, strict=True)])
    design, contexts = cells[features].to_numpy(), np.array([own for _, own in measured])
    # A little ridge keeps a feature that these tables hardly have near zero.
    gram = design.T @ design + 1e-3 * np.eye(len(features))
    slopes = np.linalg.solve(gram, design.T @ cells["logit"])
    sd, context = np.linalg.norm(cells["logit"] - design @ slopes), weights @ contexts
    return dict(zip(features, slopes, strict=True)) | {
        "pair_sd": 0.9 * sd,
        "local_sd": np.sqrt(1 - 0.9**2) * sd,
        "context": context,
        "context_sd": np.sqrt(weights @ (contexts - context) ** 2),
    }
