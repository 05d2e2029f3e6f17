"""Read and check the inputs of `transfers`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import pandas as pd

from mrp_ei.inputs import evidence as readers
from mrp_ei.inputs.counts import PLACE, read_counts
from mrp_ei.inputs.districts import District, Election, Merge, join, merged, regrouped
from mrp_ei.inputs.electors import read_electorate
from mrp_ei.inputs.evidence import Parties
from mrp_ei.inputs.lookups import from_shapes
from mrp_ei.results.draws import MOST_VALUES
from mrp_ei.results.evidence import Poll
from mrp_ei.rxc import auto, geography, kinds
from mrp_ei.rxc.assumptions import Assumptions
from mrp_ei.rxc.mrp_prior import pairs_of
from mrp_ei.specs.transfers import Kind, TransfersSpec
from mrp_ei.storage.record import fingerprints
from poststrat import InputError, labels
from poststrat.arrays import Floats
from poststrat.errors import plural
from poststrat.io import Reader
from poststrat.labels import choose
from poststrat.table import Table


@dataclass(frozen=True, eq=False)
class Prepared:
    """Checked inputs, which every method takes. Lists have an entry for each district.

    `reported` are the districts after their `merges` of small options. `priors` are Gamma shapes
    and rates, and `ties` lists the party of each to-option.
    """

    spec: TransfersSpec
    election: Election
    merges: list[tuple[Merge, Merge]]
    reported: list[District]
    evidence: auto.Evidence
    priors: Sequence[Floats | None]
    ties: pd.DataFrame
    inputs: dict[str, dict[str, str]]

    @property
    def districts(self) -> list[District]:
        return self.election.districts

    def check_memory(self, draws: int) -> None:
        size = draws * sum(len(d.rows) * len(d.columns) for d in self.districts)
        if size > MOST_VALUES:
            # Summarising them takes about five copies.
            problem = f"{draws:,} draws of its tables would need about {size * 40e-9:.0f} GB"
            remedy = "Add small options together in the file, or draw less."
            raise InputError(self.inputs["to"]["name"], problem, remedy)

    def without(self, names: Collection[str]) -> "Prepared":
        """For reporting on the districts that could be fitted; its evidence is still for all."""
        kept = [district.name not in names for district in self.districts]
        return replace(
            self,
            election=replace(self.election, districts=list(compress(self.districts, kept))),
            merges=list(compress(self.merges, kept)),
            reported=list(compress(self.reported, kept)),
            ties=self.ties[~self.ties["district"].isin(names)].reset_index(drop=True),
        )


def read(spec: TransfersSpec) -> Prepared:
    tables = _opened(spec)
    poll = None if spec.opinion is None else Poll.of(spec.opinion, "survey" in tables)
    inputs = fingerprints(**tables, opinion=poll)
    election = _election(spec, tables)
    districts, exclude = election.districts, _excluded(election, spec.exclude, tables["to"].name)
    spec = spec.replace(exclude=exclude, pool=spec.pool and len(districts) > 1)
    merges = _merges(election, spec.merge_below, exclude)
    reported = [regrouped(d, *merge) for d, merge in zip(districts, merges, strict=True)]
    evidence, ties = _evidence(spec, tables, election)
    if poll:
        evidence = replace(evidence, survey=pairs_of(poll, districts, evidence.parties))
        election.notes.append(poll.note)
    priors = readers.read_gamma_priors(tables.get("prior"), reported)
    return Prepared(spec, election, merges, reported, evidence, priors, ties, inputs)


def _election(spec: TransfersSpec, tables: Mapping[str, Table]) -> Election:
    sizes = read_electorate(tables["electorate"]) if "electorate" in tables else None
    before = read_counts(tables["from"], spec.from_columns)
    after = read_counts(tables["to"], spec.to_columns, spec.seats)
    election = join(before, after, spec, sizes, tables.get("lookup"))
    if spec.place is None:
        # A column that merely groups units, as towns do, does not make their differences chance.
        return replace(election, districts=[replace(d, places=None) for d in election.districts])
    if election.districts[0].places is None:
        tables["from"].require(spec.place)
    return election


def reader_of(spec: TransfersSpec) -> Reader:
    if spec.place is not None:
        spec = spec.replace(columns={**spec.columns, PLACE: spec.place})
    return Reader(spec.for_table("from", spec.from_where).for_table("to", spec.to_where))


def _opened(spec: TransfersSpec) -> dict[str, Table]:
    columns, reader = spec.columns, reader_of(spec)
    tables = {
        usage.key or name: reader.table(source, usage.key or name, usage.header)
        for name, usage in spec.usages().items()
        if usage.header and (source := getattr(spec, name)) is not None
    }
    # These columns are optional, so a misspelt one would otherwise pass for absent.
    for name, role in (("district", "from"), ("weight", "survey")):
        if name in columns and role in tables and not tables[role].find(name):
            tables[role].require(columns[name])
    if spec.from_boundaries is not None or spec.to_boundaries is not None:
        if spec.from_boundaries is None or spec.to_boundaries is None or "lookup" in tables:
            remedy = "Give both from-boundaries and to-boundaries, or a lookup."
            raise InputError("boundaries", "they need two files of shapes and no lookup", remedy)
        shapes = spec.from_boundaries, spec.to_boundaries
        tables["lookup"] = from_shapes(*shapes, columns.get("unit", "unit"))
    return reader.checked(tables)


def _excluded(election: Election, exclude: Sequence[str], source: str) -> list[str]:
    options = sorted(
        {column for d in election.districts for column in d.columns}.union(election.added)
    )
    exclude = [choose(source, "option", name, options) for name in labels.listed(exclude)]
    if set(exclude) == set(options):
        raise InputError("exclude", "every option is excluded", "Leave at least one.")
    return exclude


def _merges(election: Election, below: float, exclude: Sequence[str]) -> list[tuple[Merge, Merge]]:
    no_votes = [*election.kinds.non_voting, *election.kinds.bookkeeping]
    return [
        (
            merged(d.rows, d.x.sum(axis=0), below, no_votes, []),
            merged(d.columns, d.y.sum(axis=0), below, no_votes, exclude),
        )
        for d in election.districts
    ]


def _turnover(spec: TransfersSpec, election: Election) -> float:
    """Two registers of one size are not the same people."""
    return 1.0 if spec.electorate is not None or spec.turnout else election.usual_gap


def _inferred_kind(spec: TransfersSpec, election: Election, parties: Parties) -> tuple[Kind, str]:
    balanced = _turnover(spec, election) < kinds.ROLL_OFF
    paired = any(source is not None for source in (spec.survey, spec.opinion, spec.known))
    ties = kinds.Ties.of_all(election.districts, parties, election.kinds)
    return kinds.infer(ties, election.kinds, balanced, spec.abstain, paired)


def _evidence(
    spec: TransfersSpec, tables: Mapping[str, Table], election: Election
) -> tuple[auto.Evidence, pd.DataFrame]:
    """Read the optional tables, adding to the election's notes, and list the ties to parties."""
    districts, notes, warnings = election.districts, election.notes, election.warnings
    table = tables.get("parties")
    stated = geography.by_label(districts, readers.read_parties(table, election) if table else None)
    kind, reason = (spec.kind, "") if spec.kind else _inferred_kind(spec, election, stated)
    if kind == "run-off":
        # Turnout is expected to change, and by far more in some units than in others.
        notes += election.differences[:1]
    else:
        warnings += election.differences
    guess = spec.pool and not table and kind in ("elections", "same-ballot")
    assumed = spec.assumptions or Assumptions()
    parties = geography.infer_parties(districts, stated, assumed) if guess else stated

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
        kind,
        election.kinds,
        _turnover(spec, election),
        parties,
        readers.read_survey(survey, election, parties) if survey else None,
        readers.read_known(known, election, parties) if known else None,
        readers.read_zeros(zeros, districts, parties) if zeros else None,
        readers.read_covariates(covariates, districts) if covariates else None,
        reason,
    )
    return evidence, ties
