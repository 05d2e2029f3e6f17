"""`transfers`: from two sets of unit totals to who went from which option to which."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mrp_ei.inputs import evidence as readers
from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.districts import UNEQUAL, District, Election, join, merged
from mrp_ei.inputs.settings import check_sampling, choose
from mrp_ei.results.draws import Draws
from mrp_ei.results.record import Record, fingerprints
from mrp_ei.results.transfers import Transfers
from mrp_ei.results.units import UnitTables
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, single_threaded_blas
from mrp_ei.rxc import auto, diagnostics, geography
from mrp_ei.rxc.constants import Constants
from poststrat import InputError, labels
from poststrat.arrays import Ints
from poststrat.errors import plural
from poststrat.io import Source, read_table
from poststrat.table import Table

METHODS = ("auto",)
DEFAULT_DRAWS = 500
# 4 GB of draws.
MOST_VALUES = 500_000_000
_CONTEXT = ("context", "context_general")
_HEADERS = {
    "from": ["unit"],
    "to": ["unit"],
    "electorate": ["unit"],
    "parties": ["option", "party"],
    "survey": ["from", "to"],
    "known": ["from", "to"],
    "zeros": ["from", "to"],
    "covariates": ["unit"],
}

Merge = tuple[Ints, list[str]]


def transfers(
    before: Source,
    after: Source,
    *,
    method: str = "auto",
    parties: Source | None = None,
    survey: Source | None = None,
    known: Source | None = None,
    zeros: Source | None = None,
    covariates: Source | None = None,
    electorate: Source | None = None,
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

    `parties` ties to-options to from-options; `survey` holds respondents' from/to pairs; `known`
    is another election's table; `zeros` lists impossible pairs; `covariates` describes units; and
    `electorate` gives each unit's electors, to add non-voters to both sides.

    `pool=False` fits each district alone. `merge_below` reports options under that share of a
    district's votes as `Other`. With `abstain`, `before` is the eligible population. Shares are
    among the to-options not in `exclude`. Where a unit's totals differ, `unequal` is `scale`,
    `options` (add `Entered` and `Left`) or `auto`. `context` multiplies the assumed context effect.
    """
    check_sampling(draws, seed, level)
    method = choose("method", "method", method, METHODS)
    unequal = choose("unequal", "rule", unequal, UNEQUAL)
    if not 0 <= merge_below < 1:
        problem = f"{merge_below} is not a share"
        raise InputError("merge-below", problem, "To merge options under 3%, give 0.03.")
    if not 0 <= context <= 3:
        raise InputError("context", f"{context} is out of range", "Give 0 to 3; the default is 1.")
    if abstain and electorate is not None:
        raise InputError("abstain and electorate", "both add the non-voters", "Give only one.")
    sources = (before, after, electorate, parties, survey, known, zeros, covariates)
    tables = {
        role: read_table(source, role, header, columns)
        for (role, header), source in zip(_HEADERS.items(), sources, strict=True)
        if source is not None
    }
    sizes = read_counts(tables["electorate"]) if "electorate" in tables else None
    election = join(read_counts(tables["from"]), read_counts(tables["to"]), abstain, unequal, sizes)
    districts = election.districts
    options = sorted({column for district in districts for column in district.columns})
    options = sorted({*options, *election.added})
    exclude = [exclude] if isinstance(exclude, str) else exclude
    exclude = [choose(tables["to"].name, "option", name, options) for name in exclude]
    if set(exclude) == set(options):
        raise InputError("exclude", "every option is excluded", "Leave at least one.")
    merges = [
        (
            merged(d.rows, d.x.sum(axis=0), merge_below, election.added, []),
            merged(d.columns, d.y.sum(axis=0), merge_below, election.added, exclude),
        )
        for d in districts
    ]
    cells = _cells(districts, merges)
    if len(cells) * draws > MOST_VALUES:
        problem = f"{draws:,} draws of {len(cells):,} cells need {len(cells) * draws * 8e-9:.1f} GB"
        raise InputError(tables["to"].name, problem, "Merge small options, or draw less.")

    constants = constants or Constants()
    constants = replace(
        constants, **{name: context * getattr(constants, name) for name in _CONTEXT}
    )
    pool = pool and len(districts) > 1
    with single_threaded_blas():
        evidence, ties = _evidence(tables, election, merges, pool)
        codes = [(rows[0], columns[0]) for rows, columns in merges]
        estimates = auto.estimate(districts, evidence, codes, pool, draws, seed, constants)

    point = np.concatenate([e.units.sum(axis=2).ravel() for e in estimates])
    counts = Draws(cells, point, np.concatenate([e.draws.reshape(-1, draws) for e in estimates]))
    dispersions = np.array([e.dispersion for e in estimates])
    by_unit = np.concatenate([e.units.transpose(2, 0, 1).ravel() for e in estimates])
    slope = np.concatenate([e.context_slope.ravel() for e in estimates])
    prior_sd = np.concatenate([e.prior_sd.ravel() for e in estimates])
    rows = diagnostics.narrowing(counts, prior_sd, districts)
    outliers = diagnostics.outliers(districts, [e.surprise for e in estimates])
    dispersion = float(np.median(dispersions))
    settings = {"method": method, "pool": pool, "merge_below": merge_below, "abstain": abstain}
    settings |= {"exclude": exclude, "unequal": unequal, "context": context, "draws": draws}
    record = Record(
        "transfers",
        settings | {"level": level, "columns": dict(columns or {}), "constants": vars(constants)},
        seed,
        fingerprints(**tables),
        {
            "districts": len(districts),
            "units": sum(len(district.units) for district in districts),
            "units_with_unequal_totals": election.mismatched,
            "whole_votes": not any((district.y % 1).any() for district in districts),
            "dispersion": dispersion,
            "findings": diagnostics.findings(rows, outliers, slope, dispersion, pool),
        },
        election.notes,
        election.warnings,
    )
    record.warn()
    units = UnitTables(_units(districts), by_unit, dispersions)
    return Transfers(
        counts, record, units, ties, rows, outliers, diagnostics.context(counts, slope)
    )


def _evidence(
    tables: Mapping[str, Table], election: Election, merges: list[tuple[Merge, Merge]], pool: bool
) -> tuple[auto.Evidence, pd.DataFrame]:
    """Read the optional tables, adding to the election's notes, and list the ties to parties."""
    districts, notes, warnings = election.districts, election.notes, election.warnings
    table = tables.get("parties")
    stated = geography.by_label(
        districts, readers.read_parties(table, districts, warnings) if table else None
    )
    parties = geography.infer_parties(districts, stated) if pool and not table else stated

    rows = []
    for district, merge, found, given in zip(districts, merges, parties, stated, strict=True):
        for column, party, certain in zip(district.columns, found, given, strict=True):
            if party and column in merge[1][1]:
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


def _cells(districts: Sequence[District], merges: list[tuple[Merge, Merge]]) -> pd.DataFrame:
    cells = [
        (district.name, row, column)
        for district, ((_, rows), (_, columns)) in zip(districts, merges, strict=True)
        for row in rows
        for column in columns
    ]
    return labels.encode_columns(pd.DataFrame(cells, columns=["district", "from", "to"]))


def _units(districts: Sequence[District]) -> pd.DataFrame:
    units = [(district.name, unit) for district in districts for unit in district.units]
    return labels.encode_columns(pd.DataFrame(units, columns=["district", "unit"]))
