"""`transfers`: from two sets of unit totals to who went from which option to which."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal, Unpack

import pandas as pd

from mrp_ei.inputs.districts import UNEQUAL, unit_labels
from mrp_ei.results.assumptions import SHARED
from mrp_ei.results.bounds import Bounds
from mrp_ei.results.evidence import OpinionSource
from mrp_ei.results.limits import Limits
from mrp_ei.results.transfer_draws import TransferDraws
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, single_threaded_blas
from mrp_ei.rxc import estimate, planning
from mrp_ei.rxc.assumptions import Assumptions
from mrp_ei.rxc.failures import explained
from mrp_ei.rxc.methods import METHODS, refuse_unused
from mrp_ei.rxc.planning import Prepared
from mrp_ei.specs.shared import documented
from mrp_ei.specs.transfers import DEFAULT_DRAWS, Kind, TransfersSpec
from mrp_ei.storage.record import Record
from poststrat import InputError
from poststrat.arrays import Floats
from poststrat.io import Source
from poststrat.labels import choose
from poststrat.spec import ReadingArguments, Where


@documented(TransfersSpec)
def transfers(
    before: Source,
    after: Source,
    *,
    method: str = "auto",
    kind: Kind | None = None,
    from_where: Where = None,
    to_where: Where = None,
    from_columns: Sequence[str] = (),
    to_columns: Sequence[str] = (),
    parties: Source | None = None,
    survey: Source | None = None,
    opinion: OpinionSource | None = None,
    known: Source | None = None,
    zeros: Source | None = None,
    covariates: Source | None = None,
    electorate: Source | None = None,
    place: str | None = None,
    turnout: bool = False,
    lookup: Source | None = None,
    from_boundaries: Source | None = None,
    to_boundaries: Source | None = None,
    postal: Literal["auto", "allocate", "own"] = "auto",
    seats: int | None = None,
    prior: Source | None = None,
    weighted: bool = False,
    constrained: bool = False,
    pool: bool = True,
    merge_below: float = 0.0,
    abstain: bool = False,
    exclude: Sequence[str] = (),
    unequal: str = "auto",
    context: float = 1.0,
    draws: int = DEFAULT_DRAWS,
    seed: int = DEFAULT_SEED,
    level: float = DEFAULT_LEVEL,
    assumptions: Assumptions | None = None,
    **reading: Unpack[ReadingArguments],
) -> TransferDraws | Bounds:
    """Estimate each district's table of from-options (`before`) by to-options (`after`).

    Returns
    -------
    TransferDraws or Bounds
        A district that cannot be fitted is left out, with a warning, and listed in `left_out`.

    Examples
    --------
    >>> flows = transfers("first_election.csv", "second_election.csv")
    >>> table = flows.total().summary()
    """
    spec = TransfersSpec.parse(
        before=before,
        after=after,
        method=method,
        kind=kind,
        from_where=from_where,
        to_where=to_where,
        from_columns=from_columns,
        to_columns=to_columns,
        parties=parties,
        survey=survey,
        opinion=opinion,
        known=known,
        zeros=zeros,
        covariates=covariates,
        electorate=electorate,
        place=place,
        turnout=turnout,
        lookup=lookup,
        from_boundaries=from_boundaries,
        to_boundaries=to_boundaries,
        postal=postal,
        seats=seats,
        prior=prior,
        weighted=weighted,
        constrained=constrained,
        pool=pool,
        merge_below=merge_below,
        abstain=abstain,
        exclude=exclude,
        unequal=unequal,
        context=context,
        draws=draws,
        seed=seed,
        level=level,
        assumptions=assumptions,
        **reading,
    )
    result = fit(prepare(spec))
    result.record.warn()
    return result


def of_counts(
    places: pd.DataFrame, x: Floats, y: Floats, rows: list[str], columns: list[str]
) -> TransfersSpec:
    """For counts `x` (unit, row) and `y` (unit, column) that another model has already checked."""
    before = places.join(pd.DataFrame(x, columns=rows))
    after = places.join(pd.DataFrame(y, columns=columns))
    sides = {"before": before, "after": after, "from_columns": rows, "to_columns": columns}
    return TransfersSpec.parse(**sides, unequal="scale")


def prepare(spec: TransfersSpec) -> Prepared:
    """Check the settings and read the inputs. Nothing is fitted."""
    spec = spec.replace(method=choose("method", "method", spec.method, METHODS))
    refuse_unused([spec.method], spec)
    spec = spec.replace(unequal=choose("unequal", "rule", spec.unequal, UNEQUAL))
    if spec.abstain and (spec.electorate is not None or spec.turnout):
        other = "turnout" if spec.turnout else "electorate"
        raise InputError(f"abstain and {other}", "both add the non-voters", "Give only one.")
    method = METHODS[spec.method]
    with single_threaded_blas():
        prepared = planning.read(spec.replace(pool=spec.pool and method.pools))
    method.check(prepared)
    return prepared


def fit(prepared: Prepared) -> TransferDraws | Bounds:
    with single_threaded_blas():
        found = METHODS[prepared.spec.method].solve(prepared)
    election, spec, estimates = prepared.election, prepared.spec, found.estimates
    left_out, kept = election.left_out | found.failed, prepared.without(found.failed)
    diagnostics = found.diagnostics | {
        "districts": len(kept.districts),
        "districts_left_out": left_out,
        "units": sum(len(district.units) for district in kept.districts),
        "units_with_unequal_totals": election.mismatched,
        "roles": election.roles,
        "option_kinds": {kind: list(own) for kind, own in asdict(election.kinds).items()},
    }
    warnings = [*election.warnings, *found.warnings, *explained(left_out)]
    remarks = [*election.notes, *found.notes], warnings
    settings = spec.recorded() | found.settings
    settings["assumptions"] = (settings.get("assumptions") or {}) | asdict(SHARED)
    record = Record("transfers", settings, spec.seed, prepared.inputs, diagnostics, *remarks)
    units = unit_labels(kept.districts)
    kind = Bounds if isinstance(found.counts, Limits) else TransferDraws
    return kind(
        found.counts,
        record,
        estimate.unit_tables(units, estimates),
        kept.ties,
        estimate.residuals(units, kept.reported, estimates),
        found.tables | ({"stations": election.stations} if len(election.stations) else {}),
        estimate.unmerged(kept.districts, kept.merges, estimates, kind.cells),
    )
