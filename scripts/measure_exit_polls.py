"""The exit poll's figures.

Name any of: real, survey, others, agreement, wide, calibration, nuts, scale.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from common import _MEASURE, HISTORY, MICHIGAN, command, data, read, timed
from measure_voting_rights import polarised_counties
from pyarrow import csv, parquet
from scipy import sparse

import mrp_ei
from mrp_ei.inference.nuts import sparse_product

GROUPS = ["band", "sex", "household", "primary_2004", "primary_2002", "general_2002"]
TRAITS = ["eth", "sex", "age", "educ"]
VOTER_FILES = ["kansascity2003_voters_turnout", "pima2020_voters_school_tax"]


def michigan():
    voters = read("michigan_2006", "voters").join(read("michigan_2006", "truth")["option"])
    return voters.assign(band=pd.cut(voters["age"], [0, 29, 44, 64, 200]).astype(str))


def counted(voters):
    return voters.groupby(["unit", "option"]).size().reset_index(name="votes")


def scored(formula, voters, by, **options):
    poll = mrp_ei.exit_poll(
        formula, voters.drop(columns="option"), counted(voters), by=by, **options
    )
    return mrp_ei.score(poll, voters[["option"]])


def labelled(formula_of, people, outcome):
    """Scores with every other column as a covariate."""
    by = [name for name in formula_of if name != outcome]
    voters = people[["unit", *by]].assign(option=people[outcome].astype(str))
    return scored("~ " + " + ".join(by), voters, by)


def voter_file(name):
    return read(f"voter_files/{name}", "voters").join(read(f"voter_files/{name}", "truth"))


def listed(table):
    """A voter file from counts by `unit`, `from` and `to`."""
    table = table.rename(columns={"from": "group", "to": "option"})
    rows = table.index.repeat(table["count"].round().astype(int))
    return table.drop(columns="count").astype("category").loc[rows].reset_index(drop=True)


def show(rows):
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(4))


def real():
    """Voter files whose choices are known, fitted from their units' totals."""
    voters = michigan()
    rows = {"michigan": scored(MICHIGAN, voters, GROUPS)}
    for name in HISTORY[1:]:
        formula, by = MICHIGAN.replace(f" + {name}", ""), [g for g in GROUPS if g != name]
        rows[f"outcome {name}"] = scored(formula, voters.assign(option=voters[name]), by)
    for name, outcome, by in (
        ("us_2020", "vote", TRAITS),
        ("us_2020", "vote", [*TRAITS, "vote_2016"]),
        ("us_2018", "abortion", TRAITS),
    ):
        people = read(name, "survey").rename(columns={"area": "unit"})
        rows[f"{name}, up to {by[-1]}"] = labelled(by, people, outcome)
    rows["north_carolina"] = scored(
        "~ group", listed(read("north_carolina", "unit_truth")), ["group"]
    )
    for name in VOTER_FILES:
        rows[name] = labelled((people := voter_file(name)).columns[1:], people, "option")
    show(rows)


def survey():
    """Michigan with less evidence, with more, and by the plain model."""
    voters = michigan()
    rows = {"averaged binomial": scored(MICHIGAN, voters, GROUPS, model="averaged-binomial")}
    surveys = [voters.sample(1000, random_state=seed) for seed in range(20)]
    joined = pd.DataFrame([scored(MICHIGAN, voters, GROUPS, survey=s) for s in surveys])
    rows["survey of 1,000, mean of 20"], rows["greatest of those"] = joined.mean(), joined.max()
    for units in (100, 30):
        merged = voters.assign(unit=(voters["unit"] - 1) * units // 1000)
        rows[f"{units} units"] = scored(MICHIGAN, merged, GROUPS)
    print(pd.DataFrame(rows).T.round(4))


def others():
    """Further outcomes: the files' own covariates, and issue polls."""
    rows = {}
    for name in VOTER_FILES:
        columns = (people := voter_file(name)).columns[1:-1]
        rows |= {outcome: labelled(columns, people, outcome) for outcome in columns}
    for name in ("us_issues_2006", "us_issues_2010"):
        people = read(f"opinion/{name}", "full").rename(columns={"area": "unit"})
        for item in people.columns[5::2]:
            answered = people[pd.to_numeric(people[item], errors="coerce").notna()]
            rows[item] = labelled(people.columns[1:5], answered, item)
    show(rows)


def agreement():
    """The largest gap to `transfers`, in points, among groups with a tenth of the voters."""
    index = read("tables", "index")
    cases = {
        name: [read(f"tables/{name}", side) for side in ("from", "to")]
        for name in index["case"][index["kind"] == "groups"]
    }
    for name, (people, votes) in (cases | polarised_counties()).items():
        people = people.assign(votes=people["votes"].round())
        voters = listed(people.rename(columns={"option": "from", "votes": "count"}))
        poll = mrp_ei.exit_poll("~ group", voters, votes).summary("group")
        flows = mrp_ei.transfers(people, votes, kind="groups").total()
        table = flows.among(votes["option"].unique()).summary()
        table = table.merge(poll, left_on=["from", "to"], right_on=["group", "option"])
        large = table.groupby("group")["count_y"].transform("sum") > table["count_y"].sum() / 10
        print(name, (100 * (table["share_x"] - table["share_y"])[large].abs().max()).round(2))


def wide(units=3000, size=100, levels=400):
    """Simulated: three options, and a group term whose levels overlap within units."""
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(units), size)
    level = (unit * levels // units + rng.integers(-10, 10, len(unit))) % levels
    age = 0.6 * rng.normal(size=units)[unit] + 0.8 * rng.normal(size=len(unit))
    logits = 0.4 * rng.normal(size=(levels, 3))[level] + np.outer(age, [0.4, -0.3, 0])
    logits += 0.15 * rng.normal(size=(units, 3))[unit] + rng.gumbel(size=logits.shape)
    voters = pd.DataFrame({"unit": unit, "age": age, "level": level, "option": logits.argmax(1)})
    results = counted(voters)
    _, wall, cpu = timed(lambda: mrp_ei.exit_poll("~ age + (1|level)", voters, results))
    print(f"{wall:.1f} s ({cpu:.1f} CPU)")


def calibration():
    """100 replications from the prior, on three real files' covariates."""
    us = read("us_2020", "survey").rename(columns={"area": "unit", "vote": "option"})
    files = {"us_2020": us[["unit", *TRAITS, "option"]]} | {n: voter_file(n) for n in VOTER_FILES}
    for name, people in files.items():
        by = list(people.columns[1:-1])
        formula, settings = "~ " + " + ".join(by), {"by": by, "replications": 100, "level": 0.9}
        print(
            name, mrp_ei.validate_exit_poll(formula, people, counted(people), **settings), sep="\n"
        )


def nuts():
    """One short chain of the averaged binomial in PyMC, beside the whole default run."""
    import pymc as pm

    voters, results = michigan().drop(columns="option"), data("michigan_2006", "results")
    _, wall, cpu = timed(lambda: mrp_ei.exit_poll(MICHIGAN, voters, results), repeats=3)
    age = (voters["age"] - voters["age"].mean()) / voters["age"].std()
    design = pd.get_dummies(voters[["sex", "household", *HISTORY]], drop_first=True)
    design = design.assign(age=age, square=age**2).to_numpy(float)
    design -= design.mean(axis=0)
    unit = pd.factorize(voters["unit"])[0]
    people, votes = np.bincount(unit), np.bincount(unit, michigan()["option"] == "voted")
    averaging = sparse.csr_array((1 / people[unit], (unit, np.arange(len(unit)))))
    with pm.Model():
        slopes = pm.Normal("slopes", 0, 2.5, shape=design.shape[1])
        chances = pm.math.sigmoid(pm.Normal("intercept", 0, 5) + pm.math.dot(design, slopes))
        pm.Binomial(
            "votes", people, sparse_product(averaging, chances[:, None])[:, 0], observed=votes
        )
        settings = {"tune": 300, "chains": 1, "random_seed": 0, "progressbar": False}
        _, slow, slow_cpu = timed(lambda: pm.sample(300, nuts_sampler="nutpie", **settings))
    print(f"exit_poll {wall:.2f} s ({cpu:.2f} CPU); NUTS {slow:.0f} s ({slow_cpu:.0f} CPU)")
    print(f"{slow / wall:.0f} times faster ({slow_cpu / cpu:.0f} by CPU)")


def write_simulated(folder, voters, units=10_000, block=500_000):
    """Ten numbers and ten yes-or-no covariates, in no order of unit. Returns the formula."""
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(20)]
    centres, slopes = 0.4 * rng.normal(size=(units, 20)), 0.2 * rng.normal(size=(20, 3))
    offsets, votes, writers = 0.2 * rng.normal(size=(units, 3)), np.zeros((units, 3), int), []
    for _ in range(voters // block):
        unit = rng.integers(units, size=block)
        values = (centres[unit] + rng.normal(size=(block, 20))).round(3)
        values[:, 10:] = values[:, 10:] > 0
        choice = (values @ slopes + offsets[unit] + rng.gumbel(size=(block, 3))).argmax(axis=1)
        np.add.at(votes, (unit, choice), 1)
        table = pa.table([unit, *values.T], names=["unit", *names])
        writers = writers or [
            parquet.ParquetWriter(folder / "voters.parquet", table.schema),
            csv.CSVWriter(folder / "voters.csv", table.schema),
        ]
        for writer in writers:
            writer.write_table(table)
    for writer in writers:
        writer.close()
    pd.DataFrame(votes, columns=list("ABC")).to_csv(folder / "results.csv", index_label="unit")
    return "~ " + " + ".join(names)


def scale():
    """Seconds and peak MB to read, fit, score and save, with start-up."""
    script = "import mrp_ei, sys; mrp_ei.exit_poll(*sys.argv[1:4], by=['x10']).save(sys.argv[4])"
    for voters in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            formula, results = write_simulated(folder, voters), folder / "results.csv"
            for file in (folder / "voters.parquet", folder / "voters.csv"):
                options = ["--formula", formula, "--by", "x10", "--out", folder / "out"]
                line = command("exit-poll", file, results, *options)
                call = [sys.executable, "-c", script, formula, file, results, folder / "out"]
                printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *call])
                python = map(float, printed.split())
                for way, (seconds, peak) in (("command", line), ("Python", python)):
                    print(
                        f"{voters:,} {file.suffix} {way}: {seconds:.1f} s, {peak:.0f} MB",
                        flush=True,
                    )


if __name__ == "__main__":
    for part in (real, survey, others, agreement, wide, calibration, nuts, scale):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
