"""Time each command and its Python call, on small and large inputs."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import FORMULAS, command, data, read, timed

import mrp_ei
import poststrat

EXAMPLE = Path(__file__).parents[1] / "data" / "example"
rows = []


def measure(name, arguments, call, out):
    call()
    _, wall, cpu = timed(call, repeats=2)
    seconds, memory = command(*arguments, "--out", out)
    rows.append((name, wall, cpu, seconds, memory))


def frame(name, seed, margins, use=()):
    flags = [part for margin in use for part in ("--use", margin)]
    tables = [pd.read_csv(path) for path in (seed, margins)]
    arguments = ["frame", seed, margins, *flags]
    measure(
        f"frame, {name}", arguments, lambda: poststrat.rake(*tables, use=use), folder / "f.parquet"
    )


def estimate(name, formula, survey, frame, areas):
    arguments = ["estimate", survey, frame, "--areas", areas, "--formula", formula]
    survey, areas, frame = pd.read_csv(survey), pd.read_csv(areas), poststrat.Frame.read(frame)

    def call():
        return mrp_ei.estimate(formula, survey, frame, areas=areas).summary()

    measure(f"estimate, {name}", arguments, call, folder / "opinion")


def transfers(name, before, after, parties=None, merge_below=0.0, method="auto"):
    arguments = ["transfers", before, after, "--merge-below", merge_below, "--method", method]
    arguments += ["--parties", parties] if parties else []
    tables = [pd.read_csv(path, keep_default_na=False) for path in (before, after)]

    def call():
        return mrp_ei.transfers(
            *tables, parties=parties, merge_below=merge_below, method=method
        ).summary()

    measure(f"transfers, {name}", arguments, call, folder / "out")


def simulated_nation():
    """632 real seats with simulated people: 3,072 cell types, 7 options, 30,000 respondents."""
    rng, seats = np.random.default_rng(0), read("gb_2010_2019", "areas")["area"]
    sizes = {"sex": 2, "tenure": 2, "sector": 2, "married": 2, "age": 8, "educ": 6, "grade": 4}
    levels = {name: [f"{name}{i}" for i in range(size)] for name, size in sizes.items()}
    seed = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    seed.assign(count=rng.lognormal(size=len(seed))).to_csv(folder / "seed.csv", index=False)
    margins = [
        (seat, name, level, count)
        for seat in seats
        for name, names in levels.items()
        for level, count in zip(
            names, rng.multinomial(70_000, rng.dirichlet([20] * len(names))), strict=True
        )
    ]
    margins = pd.DataFrame(margins, columns=["area", "variable", "category", "count"])
    margins.to_csv(folder / "margins.csv", index=False)
    survey = seed.sample(30_000, replace=True, random_state=0).assign(
        area=rng.choice(seats, 30_000)
    )
    logits = rng.gumbel(size=(len(survey), 7))
    for name in survey:
        codes, names = pd.factorize(survey[name])
        logits += rng.normal(0, 0.3, (len(names), 7))[codes]
    survey.assign(vote=logits.argmax(axis=1)).to_csv(folder / "survey.csv", index=False)


with tempfile.TemporaryDirectory() as folder:
    folder = Path(folder)
    print(f"--help: {min(command('--help')[0] for _ in range(3)):.2f} s")
    frame("example", EXAMPLE / "seed.csv", EXAMPLE / "margins.csv")
    frame(
        "scotland_2021",
        data("scotland_2021", "seed"),
        data("scotland_2021", "margins"),
        ["age", "gender", "quals"],
    )
    simulated_nation()
    frame("632 × 3,072, simulated", folder / "seed.csv", folder / "margins.csv")
    formula = "vote ~ sex + tenure + sector + married + house_owned + qual_none"
    formula += " + (1|age) + (1|educ) + (1|grade) + (1|region) + (1|area)"
    estimate(
        "632 × 3,072, simulated",
        formula,
        folder / "survey.csv",
        folder / "f.parquet",
        data("gb_2010_2019", "areas"),
    )
    for name, formula in FORMULAS.items():
        estimate(name, formula, *(data(name, table) for table in ("survey", "frame", "areas")))
    transfers("north_carolina", data("north_carolina", "from"), data("north_carolina", "to"))
    for name in ("nz_2002", "nz_2005", "scotland_2007"):
        parties = data(name, "parties") if name.startswith("nz") else None
        transfers(f"{name}, merged", data(name, "from"), data(name, "to"), parties, 0.03)
        transfers(f"{name}, full", data(name, "from"), data(name, "to"), parties)
    for method in ("bounds", "goodman", "goodman-bayes", "rosen-nls"):
        sides = data("nz_2005", "from"), data("nz_2005", "to")
        transfers(f"nz_2005, merged, {method}", *sides, None, 0.03, method)
    transfers("chile_2021", data("chile_2021", "from"), data("chile_2021", "to"))

columns = ["", "Python s", "Python CPU s", "command s", "command MB"]
print(pd.DataFrame(rows, columns=columns).round(2).to_string(index=False))
