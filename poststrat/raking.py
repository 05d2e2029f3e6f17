"""Build a frame by raking a seed to each area's margins."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Floats, Ints, sum_by
from poststrat.errors import InputError, listing, plural
from poststrat.frame import Frame, refuse_oversize
from poststrat.io import Source, read_table
from poststrat.ipf import fit_margins
from poststrat.margins import Margin, choose, read_margins, reconcile
from poststrat.table import Table

# Raking aims at this fraction of an area's population: a hundredth of a person in 100 million.
AIM = 1e-10
# It fails if it misses by half a person, or by this fraction, whichever is less. The slack lets
# through cross-tables that were rounded separately.
MOST_MISSED_PEOPLE, MOST_MISSED_FRACTION = 0.5, 1e-4


def rake(
    seed: Source,
    margins: Source | Sequence[Source],
    *,
    use: Sequence[str] = (),
    keep: Sequence[str] = (),
    population: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Frame:
    """Scale a seed to every area's margins, keeping the associations in the seed.

    `use` picks margins by name (default: all). The seed is summed over variables that no margin
    names, except those in `keep`. Margins are scaled to the area totals of the margin named by
    `population` (default: the first). `columns` maps standard column names to your own.

    Raises `InputError` if the margins cannot be met.
    """
    sources = (
        [margins] if isinstance(margins, str) or not isinstance(margins, Sequence) else margins
    )
    targets = [margin for source in sources for margin in read_margins(source, columns)]
    if not targets:
        raise InputError("the margins", "none were given", "Give at least one table.")
    use, keep = labels.listed(use), labels.listed(keep)
    targets, notes = reconcile(choose(targets, use) if use else targets, population)
    named = [str(variable) for margin in targets for variable in margin.categories]
    table = read_table(seed, "seed", [*named, "count"], columns)
    cells, weights = _seed_cells(table, [*named, *keep])
    areas = targets[0].areas
    refuse_oversize(table.name, len(areas), len(cells))

    codes = [_categories_of(cells, margin, table) for margin in targets]
    counts, misses = fit_margins(weights[:, None], codes, [m.counts for m in targets], AIM)
    worst = _check_met(targets, misses)
    notes.append(f"Every margin is met to within {max(worst, 1e-6):.1g} of a person.")
    names = pd.DataFrame({"area": pd.Categorical(areas, categories=areas)})
    return Frame(names, cells, counts.T.copy(), (*table.notes, *notes))


def _seed_cells(table: Table, variables: list[str]) -> tuple[pd.DataFrame, Floats]:
    """The seed's occupied cell types, and their weights."""
    own = {table.require(variable) for variable in variables}
    rows = table.labelled([column for column in table.columns if column in own])
    weights = table.counts("count") if table.find("count") else np.ones(len(rows))
    if not table.find("count"):
        # People repeat each other's types; rows of counts do not.
        tabulated = not rows.duplicated().any()
        for name in table.others(*own):
            if labels.key(name) == "weight" or (
                tabulated and np.isfinite(table.parsed(name)).all()
            ):
                problem = f"there is no column 'count', but '{name}' looks like one"
                raise table.error(problem, "Rename it 'count' to use it, or delete it.")
    if not weights.any():
        raise table.error("every count is 0", "Give a seed with people in it.")
    codes, cells = labels.distinct_rows(rows[weights > 0], list(rows.columns))
    return cells, sum_by(codes, weights[weights > 0], len(cells))


def _categories_of(cells: pd.DataFrame, margin: Margin, seed: Table) -> Ints:
    """Each cell's row in the margin."""
    theirs, ours = [], []
    for variable in map(str, margin.categories):
        wanted, held = margin.categories[variable], pd.Categorical(cells[seed.require(variable)])
        known = wanted.cat.categories
        found = labels.locate_rows(held, known)
        if unknown := sorted(set(held[found < 0])):
            raise InputError(
                margin.source,
                f"{variable} {listing(unknown)} is in {seed.name} but not in the margin",
                f"{labels.hint(unknown[0], known)}Use the same labels in both, or add the "
                "category to the margin with a count of 0.",
            )
        theirs.append(wanted.cat.codes.to_numpy())
        ours.append(found)
    rows = pd.MultiIndex.from_arrays(theirs).get_indexer(pd.MultiIndex.from_arrays(ours))
    if (rows < 0).any():
        example = cells.iloc[int(np.argmin(rows))][
            [seed.require(str(v)) for v in margin.categories]
        ]
        problem = f"the cross-table has no row for {listing(example)}, which is in {seed.name}"
        raise InputError(margin.source, problem, "Add the row, with a count of 0 if it is empty.")
    unseeded = (np.bincount(rows, minlength=len(margin.counts)) == 0) & margin.counts.any(axis=1)
    if unseeded.any():
        raise seed.error(
            f"nobody has {margin.describe(int(np.argmax(unseeded)))}, but {margin.source} "
            "counts such people",
            "Add them to the seed, or merge the category with another in both tables.",
        )
    return rows


def _check_met(margins: list[Margin], misses: list[Floats]) -> float:
    """The largest miss in people, if it is small enough to accept."""
    allowed = np.minimum(MOST_MISSED_PEOPLE, MOST_MISSED_FRACTION * margins[0].totals)
    failed = np.any([~(np.abs(miss) <= allowed).all(axis=0) for miss in misses], axis=0)
    margin, miss = max(zip(margins, misses, strict=True), key=lambda pair: np.abs(pair[1]).max())
    category, area = np.unravel_index(np.abs(miss).argmax(), miss.shape)
    if failed.any():
        raise InputError(
            margin.source,
            f"the margins cannot all be met in {plural(int(failed.sum()), 'area')}; the worst is "
            f"{margin.describe(int(category))} in area '{margin.areas[area]}', which should count "
            f"{margin.counts[category, area]:,.6g} and is off by {miss[category, area]:+,.6g}",
            "Margins contradict each other, or need a combination that the seed lacks. Leave one "
            "out (choose the rest with --use), merge categories, or fill the seed's empty cells.",
        )
    return float(np.abs(miss).max())
