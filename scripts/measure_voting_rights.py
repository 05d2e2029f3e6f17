"""The voting-rights analysis's figures. Name any of: methods, probabilities, census, project."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import command, data, read
from scipy.special import softmax

import mrp_ei

METHODS = ["auto", "king", "goodman", "extreme-cases", "bounds"]
TRUTHS = {
    "north_carolina": ("north_carolina", "unit_truth"),
    "orleans": ("tables/louisiana2025_orleans_race_party", "truth_units"),
    "louisiana": ("tables/louisiana2025_race_party", "truth_units"),
}
# How far apart two groups' names are, in sds. At 2, about five voters in six are guessed rightly.
SEPARATIONS = (2.0, 3.5)


def polarised_counties():
    """Long tables of voters and of votes. Gwinnett's file has one precinct's votes in two rows."""
    gwinnett = read("as_published/polarised", "gwinnett").groupby("precinct")
    clara = read("as_published/polarised", "santa_clara").set_index("precinct")
    clara = clara.filter(like="pct_").mul(clara["total2"], axis=0).round()
    sides = {
        "gwinnett": (
            gwinnett[["white", "black", "hispanic", "other"]].first(),
            gwinnett[["kemp", "abrams", "metz"]].sum(),
        ),
        "santa_clara": (
            clara[["pct_asian_vote", "pct_non_asian_vote"]],
            clara[["pct_for_hardy2", "pct_for_kolstad2", "pct_for_nadeem2"]],
        ),
    }
    return {
        name: [t.stack().rename_axis(["unit", "option"]).reset_index(name="votes") for t in pair]
        for name, pair in sides.items()
    }


def methods():
    """Add multinomial-dirichlet to the command line for that method too."""
    names = [*METHODS, *(name for name in sys.argv if name == "multinomial-dirichlet")]
    for name, (people, votes) in polarised_counties().items():
        for context, chosen in ((1, names), (0, ["auto"])):
            table = mrp_ei.voting_rights(people, votes, methods=chosen, context=context).methods()
            text = [
                f"{a:.0f} ({b:.0f} to {c:.0f})" for a, b, c in 100 * table.iloc[:, [4, 6, 7]].values
            ]
            grid = table.assign(text=text).pivot(
                index=["candidate", "group"], columns="method", values="text"
            )
            print(f"{name}, context {context}", grid, sep="\n")


def truth_of(name):
    """Counts (precinct, group), votes, and each group's true shares."""
    cells = read(*TRUTHS[name])
    people, votes = (cells.pivot_table("count", "unit", side, "sum", 0) for side in ("from", "to"))
    table = cells.pivot_table("count", "from", "to", "sum")
    return people, votes.reset_index(), table.div(table.sum(axis=1), axis=0).stack()


def score(groups, votes, true, **options):
    found = mrp_ei.voting_rights(groups, votes, **options).support()
    true = true[pd.MultiIndex.from_frame(found[["group", "candidate"]])].to_numpy()
    return {
        "error": 100 * (found["share"] - true).abs().mean(),
        "coverage": ((found["lower"] <= true) & (true <= found["upper"])).mean(),
        "width": 100 * (found["upper"] - found["lower"]).mean(),
    }


def with_probabilities(people, separation, local, rng, most=400_000):
    """A simulated voter file of true counts, whose probabilities are calibrated.

    A name is a noisy signal of race. The prior is the precinct's mix if `local`, or else the whole
    file's. Beyond `most` voters, one name stands for several.
    """
    counts, each = people.to_numpy().ravel(), max(1, round(people.sum(axis=None) / most))
    rows = np.ceil(counts / each).astype(int)
    cell = np.repeat(np.arange(len(counts)), rows)
    unit, race = np.divmod(cell, people.shape[1])
    signal = separation / np.sqrt(2)
    seen = signal * np.eye(people.shape[1])[race] + rng.normal(size=(len(race), people.shape[1]))
    prior = people.to_numpy()[unit] + 0.1 if local else people.sum().to_numpy()
    chances = pd.DataFrame(softmax(np.log(prior) + signal * seen, axis=1), columns=people.columns)
    return chances.assign(unit=people.index[unit], count=counts[cell] / rows[cell])


def probabilities():
    rng, rows = np.random.default_rng(0), {}
    for name in TRUTHS:
        people, votes, true = truth_of(name)
        groups = list(people.columns)
        rows[name, "known", 0] = score(people.reset_index(), votes, true)
        for separation in SEPARATIONS:
            for kind in ("overall", "local"):
                voters = with_probabilities(people, separation, kind == "local", rng)
                rows[name, kind, separation] = score(voters, votes, true, group_columns=groups)
            sums = voters[groups].mul(voters["count"], axis=0).groupby(voters["unit"]).sum()
            summed = sums.reset_index()
            rows[name, "summed", separation] = score(summed, votes, true, probabilities="local")
    table = pd.DataFrame(rows).T
    print(table.round(2), table.groupby(level=1).mean().round(2), sep="\n")


def census():
    """Each count is estimated from a simulated sample of one person in 40."""
    rng, rows = np.random.default_rng(0), {}
    for name in TRUTHS:
        people, votes, true = truth_of(name)
        seen = 40 * pd.DataFrame(rng.poisson(people / 40), people.index, people.columns)
        margins = 1.645 * np.sqrt(40 * seen.clip(lower=20)).add_suffix("_moe")
        for kind, table in (("ignored", seen), ("given", seen.join(margins))):
            rows[name, kind] = score(table.reset_index(), votes, true, abstain=False)
    print(pd.DataFrame(rows).T.round(2))


def project():
    """The example of South Carolina, through the command, with its report."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(data("as_published/polarised", "south_carolina"), folder)
        file = shutil.copy(
            Path(__file__).parents[1] / "examples/south_carolina/project.toml", folder
        )
        print("{:.1f} s, {:.0f} MB".format(*command("run", file)))


if __name__ == "__main__":
    for part in (methods, probabilities, census, project):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
