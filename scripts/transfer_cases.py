"""Real tables whose answer is known, prepared once so that they can be fitted with many priors."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from common import NZ, SPLIT_TICKETS, data, read

from mrp_ei.rxc import api, auto
from mrp_ei.rxc.assumptions import Assumptions, KindPriors
from mrp_ei.rxc.planning import Prepared
from mrp_ei.specs.transfers import TransfersSpec
from mrp_ei.validation import references, scores, truth
from poststrat.io import read_table
from poststrat.table import Table

# How a unit's name gives its county.
COUNTIES = {
    "louisiana2025_race_party": r"^(\d{5})",
    "newmexico2020_race_age": r"^(\d{5})",
    "maryland2014_party_turnout": r"^(.+) ",
    "liguria2024_sex_turnout": r"^(.+) ",
}
TURNOUT = {0: "did not vote", 1: "voted"}
VOTER_FILES = {
    "michigan_2006": ("Michigan", "groups"),
    "voter_files/kansascity2003_voters_turnout": ("Arceneaux (2005", "groups"),
    "voter_files/pima2020_voters_school_tax": ("Pima County (AZ", "same-ballot"),
}


@dataclass(eq=False)
class Case:
    """Cases with one `source` are left out together. `answer` is a table of counts, or a survey.

    A `part` is one of several that are cut from the same voters.
    """

    name: str
    family: str
    source: str
    prepared: Prepared
    answer: Table
    part: bool = False

    @property
    def surveyed(self):
        return references.is_reference(self.answer)

    def problems(self, assumed):
        return auto.problems_of(self.prepared.districts, self.prepared.evidence, assumed)

    def reliance(self, profile):
        """How far each district's priors are this profile's."""
        marked = {name: KindPriors(affinity=name == profile) for name in Assumptions().kinds}
        return np.array([problem.priors.affinity for problem in self.problems(Assumptions(marked))])

    def fitted(self, assumed, draws=200):
        spec = self.prepared.spec.replace(assumptions=assumed, draws=draws)
        return api.fit(replace(self.prepared, spec=spec))

    def cells(self, assumed, draws=200):
        """Each cell's `share` and `true_share`, and its `weight` in the case's error."""
        flows = self.fitted(assumed, draws)
        if self.surveyed:
            cells = references.compare(flows, self.answer).rename(
                columns={"surveyed": "true_share"}
            )
            return cells.assign(
                weight=cells["voters"] / cells.groupby("from")["voters"].first().sum()
            )
        cells = truth.aligned(flows.summary(), self.answer, [])
        totals = cells.groupby("district")["true_count"].transform("sum")
        return cells.assign(weight=cells["voters"] / totals / cells["district"].nunique())

    def scores(self, assumed, draws=500):
        flows = self.fitted(assumed, draws)
        if self.surveyed:
            return {"error": references.distance(references.compare(flows, self.answer))}
        cells = truth.aligned(flows.summary(), self.answer, [])
        merged = self.prepared.spec.merge_below
        found = scores.summarise(cells, 0.95) if merged else scores.of_case(cells, 0.95)
        return {
            "error": found["error_index"],
            **{k: found[k] for k in ("coverage", "interval_score")},
        }


def _case(name, family, source, before, after, answer, **settings):
    prepared = api.prepare(TransfersSpec.parse(before=before, after=after, **settings))
    return Case(name, family, source, prepared, read_table(answer, "known", ["from", "to"]))


def _stored(name, family, source, answer="truth", **settings):
    tables = (data(name, table) for table in ("from", "to", answer))
    return _case(name, family, source, *tables, **settings)


def one_district(table):
    units = table["district"].astype(str) + " " + table["unit"].astype(str)
    return table.assign(unit=units).drop(columns="district")


def _collections():
    for row in read("tables", "index").itertuples():
        yield _stored(f"tables/{row.case}", row.family, row.publisher[:15], kind=row.kind)
    for row in read("flows", "index").itertuples():
        name, given = f"flows/{row.case}", {"answer": "reference", "kind": row.kind}
        yield _stored(name, "flows", row.case[:2], **given)
        if row.kind == "run-off":
            electors = data(name, "electorate")
            yield _stored(name, "run-off with turnout", row.case[:2], electorate=electors, **given)
    whole = [one_district(read("flows/pl_2025_rounds", table)) for table in ("from", "to")]
    survey = data("flows/pl_2025_rounds", "reference")
    yield _case("Poland as one district", "run-off as one", "pl", *whole, survey)


def _split_tickets():
    for name in SPLIT_TICKETS:
        parties = data(name, "parties") if name in NZ else None
        yield _stored(name, "split tickets", name[:2], parties=parties, merge_below=0.03)
    # A district by itself, with no party labels, is a pair of partisan contests.
    for name in ("nz_2005", "scotland_2007"):
        tables = [read(name, table) for table in ("from", "to", "truth")]
        some = [t[t["district"].isin(tables[0]["district"].unique()[::7])] for t in tables]
        yield _case(f"{name} alone", "alone", name[:2], *some, pool=False, merge_below=0.03)


def _groups():
    for name in ("north_carolina", "southern_counties"):
        yield _stored(name, name, name, kind="groups")


def _of_cells(name, family, source, cells, **settings):
    """A case from every unit's true table: `unit`, `from`, `to` and `count`."""
    before, after = (
        cells.pivot_table("count", "unit", side, "sum", fill_value=0) for side in ("from", "to")
    )
    known = cells.groupby(["from", "to"], as_index=False)["count"].sum()
    return replace(_case(name, family, source, before, after, known, **settings), part=True)


def _parts():
    """The largest counties of a state by themselves, and the state with counties as units."""
    index = read("tables", "index").set_index("case")
    for name, county in COUNTIES.items():
        cells = read(f"tables/{name}", "truth_units")
        counties = cells["unit"].astype(str).str.extract(county)[0]
        given = f"{index['family'][name]}, in parts", index["publisher"][name][:15]
        yield _of_cells(f"{name} by county", *given, cells.assign(unit=counties), kind="groups")
        for own in counties.value_counts().index[:4]:
            yield _of_cells(f"{name} {own}", *given, cells[counties == own], kind="groups")


def _voter_files():
    """Each trait of the voters against their choice."""
    for name, (source, kind) in VOTER_FILES.items():
        voters, choices = read(name, "voters"), read(name, "truth")["option"]
        choices = choices.replace("abstained", TURNOUT[0])
        if "age" in voters:
            voters["age"] = pd.cut(voters["age"], [0, 29, 44, 64, 200])
        for trait in voters.columns.drop("unit"):
            values, given = f"{trait} " + voters[trait].astype(str), (f"{source} voters", kind)
            if {*voters[trait]} == {0, 1}:
                values, given = voters[trait].map(TURNOUT), ("earlier turnout", "elections")
            cells = voters[["unit"]].assign(**{"from": values}, to=choices, count=1)
            yield _of_cells(f"{source} {trait}", given[0], source, cells, kind=given[1])


def all_cases():
    return [*_collections(), *_split_tickets(), *_groups(), *_parts(), *_voter_files()]
