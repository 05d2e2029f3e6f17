"""How far to trust a set of transfer tables: the figures, and what they mean in words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mrp_ei.inputs.districts import District
from mrp_ei.results import merging
from mrp_ei.results.draws import Draws
from mrp_ei.rxc.planning import Prepared
from mrp_ei.rxc.tables import Checks
from mrp_ei.specs.shared import FEWEST_DRAWS
from poststrat.arrays import Floats, divide
from poststrat.errors import listing, plural

# A unit is outlying if the model gives a residual as large as its own less than this chance.
OUTLYING = 0.001
# The usual rule of thumb for a table fitted alone.
FEWEST_UNITS_PER_COEFFICIENT = 2
# A row whose uncertainty the data cut by less than this is mostly prior.
LITTLE_NARROWING = 0.2
# Rows with this share of the voters are the ones that get quoted.
HEADLINE_ROW = 0.05


def review(
    kept: Prepared,
    checks: Sequence[Checks],
    counts: Draws,
    unmerged: Draws | None,
    dispersion: float,
    pooled: bool,
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The diagnostic tables by name, and the findings in words.

    `unmerged` has the refits as its values, if small options were merged.
    """
    districts, excluded, added = kept.districts, kept.spec.exclude, kept.election.kinds.bookkeeping
    refits = np.concatenate([check.refits.reshape(-1, 2) for check in checks])
    moved = Draws(counts.labels, counts.point, refits)
    rows = _narrowing(counts, np.concatenate([c.prior_sd.ravel() for c in checks]), districts)
    odd = _outliers(districts, [check.surprise for check in checks])
    overall = _context(merging.total(moved, unmerged, kept.ties, excluded), excluded)
    tables = {"narrowing": rows, "outliers": odd, "context": _context(moved, excluded)}
    findings = [*_findings(rows, odd, dispersion, pooled), _sensitivity(moved, overall, added)]
    return tables | {"national_context": overall}, findings


def doubts(districts: Sequence[District], checks: Sequence[Checks]) -> list[str]:
    names = [d.name for d, check in zip(districts, checks, strict=True) if check.erratic]
    problem = (
        f"In district {listing(names, 30)}, units with the same mix vary far more than elsewhere, "
        "so the table is doubtful. Check that both files number the units alike."
    )
    return [problem] if names else []


def _narrowing(counts: Draws, prior_sd: Floats, districts: Sequence[District]) -> pd.DataFrame:
    """By how much the units cut each row's uncertainty, against the district's totals alone."""
    cells = counts.labels.assign(
        voters=counts.point, prior=prior_sd, left=counts.values[:, :FEWEST_DRAWS].std(axis=1)
    )
    rows = cells.groupby(["district", "from"], observed=True, sort=False).agg(
        voters=("voters", "sum"), prior=("prior", "sum"), left=("left", "sum"), width=("to", "size")
    )
    rows = rows.reset_index()
    height = rows.groupby("district", observed=True)["from"].transform("size")
    units = np.array([len(district.units) for district in districts])[rows["district"].cat.codes]
    narrowed = 1 - divide(rows["left"].to_numpy(), rows["prior"].to_numpy(), 1.0)
    return rows[["district", "from", "voters"]].assign(
        narrowed=narrowed.clip(0),
        units_per_coefficient=units / np.maximum(height * (rows["width"] - 1), 1),
    )


def _outliers(districts: Sequence[District], surprises: Sequence[Floats]) -> pd.DataFrame:
    rows = [
        (district.name, district.units[i], district.y[i].sum(), surprise[i])
        for district, surprise in zip(districts, surprises, strict=True)
        for i in np.flatnonzero(surprise < OUTLYING)
    ]
    table = pd.DataFrame(rows, columns=["district", "unit", "votes", "p_value"])
    table = table.astype(
        {"district": "category", "unit": "category", "votes": float, "p_value": float}
    )
    return table.sort_values("p_value", kind="stable", ignore_index=True)


def _context(cells: Draws, excluded: Sequence[str]) -> pd.DataFrame:
    """Each share, and what it is in the refits with no context effect and with twice as much."""
    cells = cells.where(~cells.labels["to"].isin(excluded).to_numpy())
    shares = cells.shares(["district", "from"])
    weaker, stronger = shares.values.T
    return shares.labels.assign(
        count=cells.point, share=shares.point, weaker=weaker, stronger=stronger
    )


def _sensitivity(cells: Draws, overall: pd.DataFrame, added: Sequence[str]) -> str:
    moved = np.abs(cells.values - cells.point[:, None]).sum(axis=0) / 2 / cells.point.sum()
    words = (
        f"Refitting with no context effect moves {moved[0]:.1%} of voters to another cell, and "
        f"with twice the assumed effect {moved[1]:.1%}."
    )
    voters = overall.groupby("from", observed=True)["count"].transform("sum")
    real = ~overall["from"].isin(added) & ~overall["to"].isin(added)
    large = overall[real & (voters >= HEADLINE_ROW * overall["count"].sum())]
    figures = large[["share", "weaker", "stronger"]]
    large = large.assign(low=figures.min(axis=1), high=figures.max(axis=1))
    # Each row's figure that moves most, and of two that move alike, the larger.
    reach = (large["high"] - large["low"]).round(6) + 1e-7 * large["share"]
    worst = large.loc[reach.groupby(large["from"], observed=True).idxmax()]
    ranges = [
        f"{row['from']} to {row['to']}, {row['share']:.0%} ({row['low']:.0%} to {row['high']:.0%})"
        for _, row in worst.iterrows()
    ]
    return f"{words} What moves most in each large row: {'; '.join(ranges)}." if ranges else words


def _findings(rows: pd.DataFrame, odd: pd.DataFrame, dispersion: float, pooled: bool) -> list[str]:
    voters = rows["voters"].sum()
    cut = (rows["narrowed"] * rows["voters"]).groupby(rows["from"], observed=True).sum()
    cut /= rows.groupby("from", observed=True)["voters"].sum()
    words = [
        f"The units' results cut the uncertainty of the average voter's row by "
        f"{(rows['narrowed'] * rows['voters']).sum() / voters:.0%}, against the prior and the "
        "district totals alone."
    ]
    if len(vague := cut[cut < LITTLE_NARROWING].sort_values()):
        words.append(f"These rows rest mostly on the prior: {listing(vague.index)}.")

    ratios = rows.groupby("district", observed=True)["units_per_coefficient"].first()
    words.append(f"The typical district has {ratios.median():.1f} units for each coefficient.")
    if thin := int((ratios < FEWEST_UNITS_PER_COEFFICIENT).sum()):
        support = "the other districts" if pooled else "the prior"
        words[-1] += (
            f" With fewer than {FEWEST_UNITS_PER_COEFFICIENT}, as in {plural(thin, 'district')}, "
            f"a table leans on {support}."
        )

    words.append(f"Units with the same mix differ by about {dispersion:.2f} in their log-odds.")
    if len(odd):
        single = len(ratios) == 1
        names = [u if single else f"{d}: {u}" for d, u in odd[["district", "unit"]].to_numpy()]
        words.append(
            f"The model explains {plural(len(odd), 'unit')} poorly, and gives them less weight: "
            f"{listing(names)}."
        )
    return words
