"""Time every command and its Python call, on small, usual and tenfold inputs.

Name commands to time only those. Python calls read the same files, but start with the libraries
loaded and save nothing. Kernels are compiled beforehand.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import nation
import pandas as pd
from common import FORMULAS, MICHIGAN, US_2020, command, data, timed

import mrp_ei
import poststrat

EXAMPLE = Path(__file__).parents[1] / "data" / "example"
PLAIN = "vote ~ sex + (1|age) + (1|education) + (1|area)"
CALLS = {
    "frame": poststrat.rake,
    "estimate": lambda *files, formula, **more: mrp_ei.estimate(formula, *files, **more).tables(),
    "transfers": lambda *files, **more: mrp_ei.transfers(*files, **more).tables(),
    "exit-poll": lambda *files, formula, **more: mrp_ei.exit_poll(formula, *files, **more).tables(),
    "cross-validate": lambda *files, formula, **more: mrp_ei.cross_validate(
        formula, *files, **more
    ),
    "validate": lambda source: mrp_ei.validate([source]).scores(),
    "score": lambda *files: mrp_ei.benchmark(*files),
    "report": lambda saved: mrp_ei.report.write(folder / "report.html", mrp_ei.load(saved)),
    "run": lambda project: mrp_ei.run(project, folder / "ran", force=True),
    "check": lambda project: mrp_ei.check(project),
    "init": lambda source: mrp_ei.init([source], folder / "own.toml").unlink(),
    "demo": lambda: mrp_ei.demo(tempfile.mkdtemp(dir=folder)),
}
OUTS = {"frame": "out/frame.parquet", "init": "out/own.toml", "score": None, "report": None}
OUTS |= {"check": None, "cross-validate": None}
warm = set()


def measure(verb, name, *files, **settings):
    if sys.argv[1:] and verb not in sys.argv[1:]:
        return
    _, wall, cpu = timed(lambda: CALLS[verb](*files, **settings), 1 if verb in warm else 2)
    warm.add(verb)
    flags = [
        part
        for key, values in settings.items()
        for value in (values if isinstance(values, list) else [values])
        for part in (f"--{key.replace('_', '-')}", value)
    ]
    shutil.rmtree(folder / "out", ignore_errors=True)
    out = OUTS.get(verb, "out")
    seconds, memory = command(verb, *files, *flags, *(["--out", folder / out] if out else []))
    print(
        f"| `{verb}`: {name} | {wall:.2f} | {cpu:.2f} | {seconds:.1f} | {memory:,.0f} |", flush=True
    )


def tenfold(path, column):
    """The table ten times over, each time in new places."""
    rows = pd.read_csv(path, keep_default_na=False, dtype=str)
    copies = [rows.assign(**{column: rows[column] + f"-{i}"}) for i in range(10)]
    larger = folder / f"ten-{path.parent.name}-{path.name.removesuffix('.gz')}"
    pd.concat(copies).to_csv(larger, index=False)
    return larger


def of(name, *tables):
    return [data(name, table) for table in tables]


def frames():
    measure("frame", "example", EXAMPLE / "seed.csv", EXAMPLE / "margins.csv")
    use = ["age", "gender", "quals"]
    measure("frame", "Scotland, three margins", *of("scotland_2021", "seed", "margins"), use=use)
    seed, margins = folder / "seed.csv", folder / "margins.csv"
    measure("frame", "nation, simulated", seed, margins)
    measure("frame", "nation × 10", seed, tenfold(margins, "area"))


def estimates():
    small = EXAMPLE / "survey.csv", folder / "example.csv"
    measure("estimate", "example", *small, formula=PLAIN)
    for name, formula in FORMULAS.items():
        *files, areas = of(name, "survey", "frame", "areas")
        measure("estimate", name, *files, formula=formula, areas=areas)
    *files, areas = (tenfold(path, "area") for path in (*files, areas))
    measure("estimate", f"{name} × 10", *files, formula=formula, areas=areas)
    *files, areas, past = of("us_2020", "survey", "frame", "areas", "past_results")
    recalled = {"past_results": past, "past_vote": "vote_2016"}
    measure("estimate", "us_2020, past vote", *files, formula=US_2020, areas=areas, **recalled)
    files, areas = (folder / "survey.csv", folder / "frame.parquet"), data("gb_2010_2019", "areas")
    measure("estimate", "nation, simulated", *files, formula=nation.FORMULA, areas=areas)
    measure("cross-validate", "example", *small, formula=[PLAIN, "vote ~ (1|area)"])
    mrp_ei.estimate(PLAIN, *small).save(folder / "saved")
    measure("score", "example", folder / "saved", EXAMPLE / "truth" / "results.csv")
    measure("report", "example", folder / "saved")


def transfers():
    measure("transfers", "North Carolina", *of("north_carolina", "from", "to"))
    measure("transfers", "Scotland 2007", *of("scotland_2007", "from", "to"))
    *sides, parties = of("nz_2005", "from", "to", "parties")
    measure("transfers", "NZ 2005", *sides, parties=parties)
    for method in ("goodman", "rosen-nls"):
        measure(
            "transfers", f"NZ 2005, merged, `{method}`", *sides, merge_below=0.03, method=method
        )
    *sides, parties = (tenfold(path, "district") for path in (*sides, parties))
    measure("transfers", "NZ 2005 × 10", *sides, parties=parties)
    measure("transfers", "Chile 2021", *of("chile_2021", "from", "to"))
    measure("validate", "NZ 2005", data("nz_2005", "from").parent)


def exit_polls():
    small = EXAMPLE / "voters.csv", EXAMPLE / "precincts.csv"
    measure("exit-poll", "example", *small, formula="~ age + education + past_vote")
    files = of("michigan_2006", "voters", "results")
    measure("exit-poll", "Michigan", *files, formula=MICHIGAN)
    measure("exit-poll", "Michigan × 10", *(tenfold(f, "unit") for f in files), formula=MICHIGAN)


with tempfile.TemporaryDirectory() as folder:
    folder = Path(folder)
    print(f"--help: {min(command('--help')[0] for _ in range(3)):.2f} s")
    print("| Input | Python, s | Python, CPU s | Command, s | Command, MB |\n|---|---|---|---|---|")
    nation.write(folder)
    poststrat.rake(EXAMPLE / "seed.csv", EXAMPLE / "margins.csv").save(folder / "example.csv")
    for part in (frames, estimates, transfers, exit_polls):
        part()
    measure("init", "example", EXAMPLE)
    for verb in ("check", "run"):
        measure(verb, "example", EXAMPLE / "project.toml")
    measure("demo", "36 seats")
