"""`transfers`: from two sets of unit totals to who went from which option to which."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.inputs import evidence as readers
from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.districts import (
    UNEQUAL,
    District,
    Election,
    Merge,
    join,
    merged,
    regrouped,
    unit_labels,
)
from mrp_ei.inputs.settings import check_merge_below, check_sampling, choose
from mrp_ei.results.draws import MOST_VALUES
from mrp_ei.results.evidence import OpinionSource, Poll
from mrp_ei.results.record import Record, fingerprints
from mrp_ei.results.transfers import Transfers
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, inputs_accepted, single_threaded_blas
from mrp_ei.rxc import auto, diagnostics, estimate, geography, methods
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.constants import Constants
from mrp_ei.rxc.failures import explained, sift
from mrp_ei.rxc.mrp_prior import pairs_of
from poststrat import InputError, labels
from poststrat.errors import listing, plural
from poststrat.io import Source, read_table
from poststrat.table import Table

DEFAULT_DRAWS = 500
# The default method holds two matrices of a district's cells by its cells: 6.4 GB at this size.
MOST_CELLS = 20_000
_HEADERS = {
    "from": ["unit"],
    "to": ["unit"],
    "electorate": ["unit"],
    "parties": ["option", "party"],
    "survey": ["from", "to"],
    "known": ["from", "to"],
    "zeros": ["from", "to"],
    "covariates": ["unit"],
    "prior": ["from", "to"],
}


def transfers(
    before: Source,
    after: Source,
    *,
    method: str = "auto",
    from_columns: Sequence[str] = (),
    to_columns: Sequence[str] = (),
    parties: Source | None = None,
    survey: Source | None = None,
    opinion: OpinionSource | None = None,
    known: Source | None = None,
    zeros: Source | None = None,
    covariates: Source | None = None,
    electorate: Source | None = None,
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
    columns: Mapping[str, str] | None = None,
    constants: Constants | None = None,
) -> Transfers:
    """Estimate each district's table of from-options (`before`) by to-options (`after`).

    `from_columns` and `to_columns` pick the options of a wide table, which may then hold both.
    A district that cannot be fitted is left out, with a warning, and listed in `left_out`.

    `parties` ties to-options to from-options; `survey` holds respondents' from/to pairs; `known`
    is another election's table; `zeros` lists impossible pairs; `covariates` describes units; and
    `electorate` gives each unit's electors, to add non-voters to both sides. In place of a survey,
    `opinion` is a result of `estimate`, or its folder, whose frame has the from-options.

    `pool=False` fits each district alone. `merge_below` reports options under that share of a
    district's votes as `Other`. With `abstain`, `before` is the eligible population. Shares are
    among the to-options not in `exclude`. Where a unit's totals differ, `unequal` is `scale`,
    `options` (add `Entered` and `Left`) or `auto`. `context` multiplies the assumed context effect.

    Of the classical methods, the regressions take `weighted`, `goodman` takes `constrained`, and
    `multinomial-dirichlet` takes `prior`, a table of Gamma shapes and rates.
    """
    check_sampling(draws, seed, level)
    method = choose("method", "method", method, methods.METHODS)
    refuse_unused([method], locals())
    unequal = choose("unequal", "rule", unequal, UNEQUAL)
    check_merge_below(merge_below)
    if not 0 <= context <= 3:
        raise InputError("context", f"{context} is out of range", "Give 0 to 3; the default is 1.")
    if abstain and electorate is not None:
        raise InputError("abstain and electorate", "both add the non-voters", "Give only one.")
    sources = (before, after, electorate, parties, survey, known, zeros, covariates, prior)
    tables = _opened(sources, columns)
    poll = None if opinion is None else Poll.of(opinion, survey is not None)
    inputs = fingerprints(**tables) | ({"opinion": poll.fingerprint} if poll else {})
    sizes = read_counts(tables["electorate"]) if "electorate" in tables else None
    sides = read_counts(tables["from"], from_columns), read_counts(tables["to"], to_columns)
    election = join(*sides, abstain, unequal, sizes)
    districts = election.districts
    exclude = _excluded(election, exclude, tables["to"].name)
    merges = _merges(election, merge_below, exclude)
    reported = [regrouped(d, *merge) for d, merge in zip(districts, merges, strict=True)]
    _refuse_oversize(districts, draws if method != "bounds" else 2, method, tables["to"].name)

    pool = pool and method == "auto" and len(districts) > 1
    settings = {"method": method, "pool": pool, "merge_below": merge_below, "abstain": abstain}
    settings |= {"exclude": exclude, "unequal": unequal, "draws": draws, "level": level}
    settings |= {"columns": dict(columns or {})}
    settings |= {"from_columns": labels.listed(from_columns)}
    settings |= {"to_columns": labels.listed(to_columns)}
    found: dict[str, Any] = {}
    with single_threaded_blas():
        evidence, ties = _evidence(tables, election, pool)
        if poll:
            evidence = replace(evidence, survey=pairs_of(poll, districts, evidence.parties))
            election.notes.append(poll.note)
        inputs_accepted()
        if method == "auto":
            constants = constants or Constants()
            settings |= {"context": context, "constants": vars(constants)}
            codes = [(rows[0], columns[0]) for rows, columns in merges]
            outcomes, pooled = auto.estimate(
                districts, evidence, codes, pool, draws, seed, constants, context
            )
            kept, fitted, failed = sift(districts, outcomes)
            estimates, checks = [e for e, _ in fitted], [check for _, check in fitted]
            if pool and not pooled:
                settings["pool"] = False
                election.warnings.append(
                    "The districts could not be pooled; each was fitted alone."
                )
        else:
            settings |= {"weighted": weighted, "constrained": constrained}
            described = evidence.covariates or [district.x[:, :0] for district in districts]
            priors = readers.read_gamma_priors(tables.get("prior"), reported)
            tasks = [
                Task(*given, weighted, constrained, draws, seed)
                for given in zip(reported, described, priors, strict=True)
            ]
            kept, estimates, failed = sift(districts, methods.run(method, tasks))
        districts, reported = [districts[i] for i in kept], [reported[i] for i in kept]
        counts, merges = estimate.counts(reported, estimates), [merges[i] for i in kept]
        unmerged = estimate.unmerged(districts, merges, estimates, bounds=method == "bounds")
        if method == "auto":
            found["dispersion"] = float(np.median([e.dispersion for e in estimates]))
            review = diagnostics.review(
                districts, checks, counts, found["dispersion"], pooled, exclude
            )
            reports, found["findings"] = review
            election.warnings.extend(diagnostics.doubts(districts, checks))
        else:
            reports, found["findings"], warnings = methods.review(reported, estimates, counts)
            election.warnings.extend(warnings)

    left_out = election.left_out | failed
    found |= {
        "districts": len(districts),
        "districts_left_out": left_out,
        "units": sum(len(district.units) for district in districts),
        "units_with_unequal_totals": election.mismatched,
        "whole_votes": method == "auto" and not any((d.y % 1).any() for d in districts),
    }
    remarks = election.notes, election.warnings + explained(left_out)
    record = Record("transfers", settings, seed, inputs, found, *remarks)
    record.warn()
    units = unit_labels(districts)
    residuals = estimate.residuals(units, reported, estimates)
    unit_tables = estimate.unit_tables(units, estimates)
    ties = ties[~ties["district"].isin(failed)].reset_index(drop=True)
    return Transfers(counts, record, unit_tables, ties, residuals, reports, unmerged)


def _refuse_oversize(districts: Sequence[District], draws: int, method: str, source: str) -> None:
    cells = {d.name: len(d.rows) * len(d.columns) for d in districts}
    if (size := sum(cells.values()) * draws) > MOST_VALUES:
        problem = f"{draws:,} draws of its tables would need {size * 8e-9:.1f} GB"
        raise InputError(source, problem, "Add small options together in the file, or draw less.")
    name = max(cells, key=cells.__getitem__)
    if method == "auto" and cells[name] > MOST_CELLS:
        problem = (
            f"the table of district '{name}' has {cells[name]:,} cells, which would need "
            f"{cells[name] ** 2 * 16e-9:.1f} GB; the limit is {MOST_CELLS:,}"
        )
        raise InputError(source, problem, "Add small options together in the file.")


def refuse_unused(names: Sequence[str], options: Mapping[str, object]) -> None:
    """An option that none of these methods takes is an error, not ignored."""
    for option, value in options.items():
        takers = [name for name, taken in methods.OPTIONS.items() if option in taken]
        given = value != 1 if option == "context" else value is not None and value is not False
        if given and takers and set(names).isdisjoint(takers):
            problem = f"the method {listing(names)} does not take it"
            raise InputError(option, problem, f"Leave it out, or use {listing(takers)}.")


def _opened(
    sources: Sequence[Source | None], columns: Mapping[str, str] | None
) -> dict[str, Table]:
    tables = {
        role: read_table(source, role, header, columns)
        for (role, header), source in zip(_HEADERS.items(), sources, strict=True)
        if source is not None
    }
    # These columns are optional, so a misspelt one would otherwise pass for absent.
    for name, role in (("district", "from"), ("weight", "survey")):
        if columns and name in columns and role in tables and not tables[role].find(name):
            tables[role].require(columns[name])
    return tables


def _excluded(election: Election, exclude: Sequence[str], source: str) -> list[str]:
    options = sorted(
        {column for d in election.districts for column in d.columns}.union(election.added)
    )
    exclude = [choose(source, "option", name, options) for name in labels.listed(exclude)]
    if set(exclude) == set(options):
        raise InputError("exclude", "every option is excluded", "Leave at least one.")
    return exclude


def _merges(election: Election, below: float, exclude: Sequence[str]) -> list[tuple[Merge, Merge]]:
    return [
        (
            merged(d.rows, d.x.sum(axis=0), below, election.added, []),
            merged(d.columns, d.y.sum(axis=0), below, election.added, exclude),
        )
        for d in election.districts
    ]


def _evidence(
    tables: Mapping[str, Table], election: Election, pool: bool
) -> tuple[auto.Evidence, pd.DataFrame]:
    """Read the optional tables, adding to the election's notes, and list the ties to parties."""
    districts, notes, warnings = election.districts, election.notes, election.warnings
    table = tables.get("parties")
    stated = geography.by_label(
        districts, readers.read_parties(table, districts, warnings) if table else None
    )
    parties = geography.infer_parties(districts, stated) if pool and not table else stated

    rows = []
    for district, found, given in zip(districts, parties, stated, strict=True):
        for column, party, certain in zip(district.columns, found, given, strict=True):
            if party:
                rows.append((district.name, column, party, "stated" if certain else "inferred"))
    ties = pd.DataFrame(rows, columns=["district", "to", "party", "basis"], dtype="category")
    if inferred := int((ties["basis"] == "inferred").sum()):
        notes.append(
            f"Tied {plural(inferred, 'candidate')} to the parties that are strong where they are. "
            "Check party_links.csv, or state the ties with --parties."
        )

    survey, known, zeros, covariates = map(tables.get, ("survey", "known", "zeros", "covariates"))
    evidence = auto.Evidence(
        parties,
        readers.read_survey(survey, districts, parties, warnings) if survey else None,
        readers.read_known(known, districts, parties, notes) if known else None,
        readers.read_zeros(zeros, districts, parties) if zeros else None,
        readers.read_covariates(covariates, districts) if covariates else None,
    )
    return evidence, ties
