"""Time this checkout beside an earlier one, at ten times the size, and past its limits.

    git worktree add ../earlier f5cc21b
    python scripts/time_against.py --earlier ../earlier [WORDS...]

Only the rows whose names have one of the words are run. Every run is a new process, under caps on
memory and CPU time. Python times are of the call and its tables, with the libraries loaded. A run
of under 20 CPU seconds is repeated, so that compiling is not counted.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import EARLIER, GROWING, TOO_LARGE

HERE = Path(__file__).parents[1]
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
CALL = """
import json, sys, time, warnings
import mrp_ei
warnings.simplefilter("ignore")
verb, files, settings = json.loads(sys.argv[1])
formula = [settings.pop("formula")] if "formula" in settings else []
def call():
    if verb == "scenario":
        return mrp_ei.load(*files).scenario(**settings).tables()
    if verb == "voting-rights":
        return mrp_ei.voting_rights(files[0], files[1:], **settings).tables()
    if formula and isinstance(formula[0], list):
        return [one.tables() for one in mrp_ei.questions(*formula, *files, **settings).values()]
    result = getattr(mrp_ei, verb.replace("-", "_"))(*formula, *files, **settings)
    return result.tables()
for _ in range(2):
    start = time.process_time()
    tables = call()
    if (spent := time.process_time() - start) > 20:
        break
print(spent, tables["convergence.csv"]["ess"].min() if "convergence.csv" in tables else 0)
"""
NO_CALL = ("report", "move", "assign")

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("words", nargs="*")
parser.add_argument("--earlier", type=Path, help="a checkout to compare with")
parser.add_argument("--gigabytes", type=int, default=8, help="the cap on memory")
parser.add_argument("--seconds", type=int, default=240, help="the cap on CPU time")
parser.add_argument("--only", choices=["command", "python"], help="time just this way of running")
options = parser.parse_args()


def capped(checkout, folder, *arguments):
    """The exit status, CPU seconds, wall seconds, MB, and the last line printed."""
    caps = [str(options.gigabytes), str(options.seconds)]
    call = [sys.executable, "-c", CAPPED, *caps, sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    printed = subprocess.check_output(call, cwd=folder, env=environment, text=True)
    figures, _, last = printed.partition("\n")
    return *map(float, figures.split()), last.strip()


def flags(settings):
    for name, value in settings.items():
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        for item in value if isinstance(value, list) else [value]:
            yield f"--{name.replace('_', '-')}" + ("" if item is True else f"={item}")


def command(checkout, folder, verb, files, settings, repeats=2):
    out = {"report": [], "move": ["--out=out/table.csv"], "assign": ["--out=out/table.csv"]}
    arguments = ["-m", "mrp_ei", verb, *files, *flags(settings), *out.get(verb, ["--out=out"])]
    runs = []
    while len(runs) < repeats and not any(run[0] or run[1] > 20 for run in runs):
        shutil.rmtree(folder / "out", ignore_errors=True)
        runs.append(capped(checkout, folder, *arguments))
    return min(runs, key=lambda run: run[1])


def measured(checkout, folder, *work):
    """Cells for the command, and for Python."""
    cells = ["", ""]
    if options.only != "python":
        status, cpu, wall, memory, last = command(checkout, folder, *work)
        cells[0] = f"{cpu:.2f} CPU s, {wall:.1f} s, {memory:,.0f} MB"
        if status:
            return [f"stopped after {cells[0]}: {last or 'out of time'}", ""]
    if options.only != "command" and work[0] not in NO_CALL:
        status, *_, last = capped(checkout, folder, "-c", CALL, json.dumps(work, default=str))
        cpu, ess = (0, 0) if status else map(float, last.split())
        cells[1] = f"stopped: {last}" if status else f"{cpu:.2f} CPU s"
        cells[1] += f", ESS {ess:.0f}" * bool(ess)
    return cells


def table(header, cases, cells):
    chosen = [n for n in cases if not options.words or any(word in n for word in options.words)]
    if chosen:
        print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join([name, *cells(Path(folder), cases[name])])} |", flush=True)


def beside_earlier(folder, case):
    work = case(folder)
    earlier = measured(options.earlier, folder, *work) if options.earlier else ["", ""]
    return [*earlier, *measured(HERE, folder, *work)]


def tenfold(folder, sized):
    return [cell for n in (1, 10) for cell in measured(HERE, folder, *sized(n)(folder))]


def refused(folder, case):
    status, cpu, _, memory, last = command(HERE, folder, *case(folder), repeats=1)
    return [f"{status:.0f}", f"{cpu:.1f} CPU s, {memory:,.0f} MB", last.replace(f"{folder}/", "")]


pandas = min(capped(HERE, HERE, "-c", "import pandas")[1] for _ in range(3))
print(f"Importing pandas takes {pandas:.2f} CPU s.")
ways = ["command", "Python"]
table(["Work", *(f"{a}, {b}" for a in ("Earlier", "Now") for b in ways)], EARLIER, beside_earlier)
table(["Work", *(f"{a}, {b}" for a in ("Usual", "× 10") for b in ways)], GROWING, tenfold)
table(["Too large", "Exit status", "Cost", "Message"], TOO_LARGE, refused)
