"""Time this checkout beside an earlier one, at ten times the size, and at and past its limits.

    git worktree add ../earlier f5cc21b
    python scripts/time_against.py --earlier ../earlier [--table TABLE] [WORDS...]

Only the rows whose names have one of the words are run. Every run is a new process, under caps on
memory and CPU time. Python times are of the call and its tables, with the libraries loaded. Short
runs are repeated, the checkouts in turn, and the least is shown, so that compiling is not counted.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from workloads import EARLIER, GROWING, LIMITS

HERE = Path(__file__).parents[1]
# A run of more CPU seconds than this is not repeated.
LONG = 20
# A child inherits its parent's peak memory, so a small process stands between.
CAPPED = """
import resource as r, subprocess, sys, time
def cap():
    r.setrlimit(r.RLIMIT_DATA, (int(sys.argv[1]) << 30,) * 2)
    r.setrlimit(r.RLIMIT_CPU, (int(sys.argv[2]),) * 2)
start = time.perf_counter()
done = subprocess.run(sys.argv[3:], capture_output=True, text=True, preexec_fn=cap)
used = r.getrusage(r.RUSAGE_CHILDREN)
print(done.returncode, sum(used[:2]), time.perf_counter() - start, used.ru_maxrss / 1024)
print((done.stderr if done.returncode else done.stdout).strip().rpartition("\\n")[2])
"""
CALL = f"""
import json, sys, time, warnings
import mrp_ei
warnings.simplefilter("ignore")
verb, files, settings = json.loads(sys.argv[1])
formula = [settings.pop("formula")] if "formula" in settings else []
def call():
    if verb == "scenario":
        return mrp_ei.load(*files).scenario(**settings).tables()
    if verb == "predict":
        return mrp_ei.load(files[0]).predict(files[1])
    if verb == "validate":
        return mrp_ei.validate(files).scores()
    if verb == "voting-rights":
        return mrp_ei.voting_rights(files[0], files[1:], **settings).tables()
    if formula and isinstance(formula[0], list):
        return [one.tables() for one in mrp_ei.questions(*formula, *files, **settings).values()]
    result = getattr(mrp_ei, verb.replace("-", "_"))(*formula, *files, **settings)
    return result.tables()
for _ in range(2):
    cpu, wall = time.process_time(), time.perf_counter()
    tables = call()
    if (cpu := time.process_time() - cpu) > {LONG}:
        break
ess = tables["convergence.csv"]["ess"].min() if "method" in settings else 0
print(cpu, time.perf_counter() - wall, ess)
"""
NO_CALL = ("report", "move", "assign", "init", "frame")
OUTS = {"report": None, "init": "project.toml", "frame": "table.parquet"}
OUTS |= dict.fromkeys(["move", "assign", "predict"], "table.csv")
FLAGS = {"roles": "role", "bands": "band", "plans": "plan"}

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("words", nargs="*")
parser.add_argument("--earlier", type=Path, help="a checkout to compare with")
parser.add_argument("--table", choices=["earlier", "tenfold", "limits"], help="just this table")
parser.add_argument("--only", choices=["command", "python"], help="just this way of running")
parser.add_argument("--repeats", type=int, default=2, help="of each short command")
parser.add_argument("--gigabytes", type=int, default=12, help="the cap on memory")
parser.add_argument("--seconds", type=int, default=300, help="the cap on CPU time")
options = parser.parse_args()


@dataclass
class Run:
    status: float
    cpu: float
    wall: float
    megabytes: float
    last_line: str

    def __str__(self):
        cost = f"{self.cpu:.2f} CPU s, {self.wall:.2f} s, {self.megabytes:,.0f} MB"
        why = "out of time" if self.status < 0 and self.cpu > options.seconds - 1 else ""
        return (
            f"exit {self.status:.0f} after {cost}: {why or self.last_line[-200:]}"
            * bool(self.status)
            or cost
        )


def capped(checkout, folder, *arguments):
    caps = [str(options.gigabytes), str(options.seconds)]
    call = [sys.executable, "-c", CAPPED, *caps, sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    printed = subprocess.check_output(call, cwd=folder, env=environment, text=True)
    figures, _, last = printed.partition("\n")
    return Run(*map(float, figures.split()), last.strip().replace(f"{folder}/", ""))


def flags(settings):
    for name, value in settings.items():
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        for item in value if isinstance(value, list) else [value]:
            yield f"--{FLAGS.get(name, name).replace('_', '-')}" + f"={item}" * (item is not True)


def command(checkout, folder, verb, files, settings):
    shutil.rmtree(folder / "out", ignore_errors=True)
    out = [] if (name := OUTS.get(verb, "")) is None else [f"--out=out/{name}"]
    return capped(checkout, folder, "-m", "mrp_ei", verb, *files, *flags(settings), *out)


def call(checkout, folder, *work):
    run = capped(checkout, folder, "-c", CALL, json.dumps(work, default=str))
    if run.status:
        return str(run)
    cpu, wall, ess = map(float, run.last_line.split())
    return f"{cpu:.2f} CPU s, {wall:.2f} s" + f", ESS {ess:.0f}" * bool(ess)


def quickest(*jobs):
    """The best run of each job, taking them in turn."""
    runs = [[job()] for job in jobs]
    for _ in range(options.repeats - 1):
        for job, own in zip(jobs, runs, strict=True):
            own += [] if own[0].status or own[0].cpu > LONG else [job()]
    return [min(own, key=lambda run: run.wall) for own in runs]


def measured(checkouts, folder, work):
    """For each checkout, the command's cell and Python's."""
    commands = calls = [""] * len(checkouts)
    if options.only != "python":
        commands = quickest(*(lambda own=own: command(own, folder, *work) for own in checkouts))
    if options.only != "command" and work[0] not in NO_CALL:
        calls = [call(own, folder, *work) for own in checkouts]
    return [str(cell) for pair in zip(commands, calls, strict=True) for cell in pair]


def table(title, header, cases, cells):
    chosen = [n for n in cases if not options.words or any(word in n for word in options.words)]
    if not chosen or options.table not in (None, title):
        return
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join([name, *cells(Path(folder), cases[name])])} |", flush=True)


def beside_earlier(folder, case):
    checkouts = [*filter(None, [options.earlier]), HERE]
    return ["", ""] * (not options.earlier) + measured(checkouts, folder, case(folder))


def tenfold(folder, sized):
    return [cell for n in (1, 10) for cell in measured([HERE], folder, sized(n)(folder))]


def at_and_past(folder, sized):
    return [str(command(HERE, folder, *sized(more)(folder))) for more in (0, 1)]


pandas = min((capped(HERE, HERE, "-c", "import pandas") for _ in range(5)), key=lambda r: r.wall)
print(f"Importing pandas: {pandas}.")
ways = ["command", "Python"]
header = ["Work", *(f"{a}, {b}" for a in ("Earlier", "Now") for b in ways)]
table("earlier", header, EARLIER, beside_earlier)
table(
    "tenfold", ["Work", *(f"{a}, {b}" for a in ("Usual", "× 10") for b in ways)], GROWING, tenfold
)
table("limits", ["Limit", "At it", "Just past it"], LIMITS, at_and_past)
