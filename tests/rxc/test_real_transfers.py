"""Accuracy and coverage on real elections."""

import pandas as pd
import pytest

import mrp_ei

NZ = ["nz_2002", "nz_2005", "nz_2008"]


def scores(real, names, **options):
    folders = [real(name, "from").parent for name in names]
    return mrp_ei.validate(folders, **options).scores().set_index(["by", "group"]).sort_index()


def test_split_tickets(real):
    table = scores(real, [*NZ, "scotland_2007"], merge_below=[0.03])
    elections, overall = table.loc["election"], table.loc["overall", "all"]
    assert elections.loc[NZ, "error_index"].mean() < 4.0
    assert elections.loc["scotland_2007", "error_index"] < 3.6
    assert elections.loc[NZ, "interval_score"].mean() < 0.18
    assert elections["coverage"].min() > 0.9
    assert table.loc[("cell size", "5% or more"), "coverage"] > 0.9
    assert 0.92 < overall["coverage"] < 0.98
    assert 0.42 < overall["coverage_50"] < 0.62


def test_full_tables_cover(real):
    assert (
        scores(real, ["nz_2008", "scotland_2007"], merge_below=[0])
        .loc["election", "coverage"]
        .min()
        > 0.9
    )


def test_each_district_alone(real):
    table = scores(real, [*NZ, "scotland_2007"], merge_below=[0.03], pool=False, parties=False)
    assert table.loc["election", "error_index"].mean() < 6.9


@pytest.mark.parametrize(
    ("name", "most", "held"), [("north_carolina", 1.2, 0.9), ("southern_counties", 1.0, 0.7)]
)
def test_race(real, name, most, held):
    flows = mrp_ei.transfers(real(name, "from"), real(name, "to"))
    assert mrp_ei.score(flows, real(name, "truth"))["error_index"] < most
    assert mrp_ei.score(flows, real(name, "unit_truth"))["coverage"] > held


def test_britain_2017_to_2019(real):
    results = pd.read_csv(real("gb_2010_2019", "results")).rename(columns={"area": "unit"})
    table = mrp_ei.transfers(results.query("year == 2017"), results.query("year == 2019")).matrix()
    assert table.loc["con", "con"] > 0.8
    assert table.loc["snp", "snp"] > 0.8
    assert 0.6 < table.loc["lab", "lab"] < 0.85
    assert table.loc["Entered", "Left"] == 0


def test_the_r_package_gives_the_same_tables(real):
    (election,) = mrp_ei.datasets.load(real("nz_2005", "ei_NZ_2005"))
    assert election.name == "nz_2005"
    for ours, name in (
        (election.before, "from"),
        (election.after, "to"),
        (election.truth, "truth"),
    ):
        theirs = pd.read_csv(real("nz_2005", name), keep_default_na=False)
        keys = list(theirs.columns[:-1])
        both = ours.merge(theirs, on=keys)
        assert len(both) == len(theirs) == len(ours)
        assert (both.iloc[:, -1] == both.iloc[:, -2]).all()
    theirs = pd.read_csv(real("nz_2005", "parties"))
    assert len(election.parties.merge(theirs)) == len(theirs)


def test_every_kind_of_table_with_no_flags(real):
    found = mrp_ei.validate(real("tables", "index").parent, merge_below=[0], kinds=False)
    stated = pd.read_csv(real("tables", "index")).set_index("case")["kind"]
    assert found.cases().set_index("election")["kind"].to_dict() == stated.to_dict()
    families = found.families().set_index("family")
    assert families.loc["all", "error_index"] < 4.4
    assert families.loc["race", "error_index"] < 3.2
    assert families.loc["age or sex", "error_index"] < 6
    assert families.loc["all", "interval_score"] < 0.2
    assert 0.9 < families.loc["all", "coverage"] < 0.98
    assert families["coverage"].min() > 0.85


@pytest.mark.parametrize("turnout", [False, True])
@pytest.mark.parametrize("case", ["flows/pl_2025_rounds", "flows/fr_2022_rounds"])
def test_finalists_keep_their_voters(real, case, turnout):
    electors = real(case, "electorate") if turnout else None
    flows = mrp_ei.transfers(real(case, "from"), real(case, "to"), electorate=electors, draws=200)
    finalists = pd.read_csv(real(case, "to"))["option"].unique().tolist()
    cells = flows.among(finalists).summary()
    crossed = cells[cells["from"].isin(finalists) & (cells["from"] != cells["to"])]
    assert crossed["share"].max() < 0.04
    assert crossed["upper"].max() < 0.12
    assert mrp_ei.score(flows, real(case, "reference"))["distance"] < 10
