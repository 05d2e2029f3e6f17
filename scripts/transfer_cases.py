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


@dataclass(eq=False)
class Case:
    """Cases with one `source` are left out together. `answer` is a table of counts, or a survey."""

    name: str
    family: str
    source: str
    prepared: Prepared
    answer: Table

    @property
    def surveyed(self):
        return references.is_reference(self.answer)

    def problems(self, assumed):
        return auto.problems_of(self.prepared.districts, self.prepared.evidence, assumed)

    def reliance(self, profile):
        """How far each district's priors are this profile's."""
        marked = {name: KindPriors(affinity=name == profile) for name in Assumptions().kinds}
        return np.array([problem.priors.affinity for problem in self.problems(Assumptions(marked))])

    def scores(self, assumed, draws=200):
        spec = self.prepared.spec.replace(assumptions=assumed, draws=draws)
        flows = api.fit(replace(self.prepared, spec=spec))
        if self.surveyed:
            return {"error": references.distance(references.compare(flows, self.answer))}
        cells = truth.aligned(flows.summary(), self.answer, [])
        found = scores.summarise(cells, 0.95) if spec.merge_below else scores.of_case(cells, 0.95)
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
    voters = read("michigan_2006", "voters").assign(to=read("michigan_2006", "truth")["option"])
    voters["age"] = pd.cut(voters["age"], [0, 29, 44, 64, 200])
    for column in ("age", "sex"):
        pairs = voters.assign(**{"from": f"{column} " + voters[column].astype(str)})
        before, after = (pd.crosstab(pairs["unit"], pairs[side]) for side in ("from", "to"))
        known = pairs.value_counts(["from", "to"]).reset_index()
        yield _case(
            f"michigan {column}", "michigan", "michigan", before, after, known, kind="groups"
        )


def all_cases():
    return [*_collections(), *_split_tickets(), *_groups()]
