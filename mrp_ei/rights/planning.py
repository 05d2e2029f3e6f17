"""Read and check the inputs of `voting_rights`."""

from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from mrp_ei.rights.assumptions import ASSUMED
from mrp_ei.rights.contests import Contest, read_contests
from mrp_ei.rights.plans import read_plans
from mrp_ei.rights.population import Population, read_population
from mrp_ei.rights.tables import BOUNDS, DEFAULT, EXTREME_CASES, Question, questions
from mrp_ei.rxc.methods import METHODS
from mrp_ei.specs.voting_rights import VotingRightsSpec
from mrp_ei.storage.record import Record, fingerprints
from poststrat import InputError
from poststrat.io import Reader
from poststrat.io.files import by_name
from poststrat.labels import choose


@dataclass(frozen=True, eq=False)
class Prepared:
    """`questions` are the tables to estimate, and `pieces` the precincts of plans' districts."""

    spec: VotingRightsSpec
    population: Population
    contests: list[Contest]
    questions: list[Question]
    pieces: pd.DataFrame
    record: Record


def prepare(spec: VotingRightsSpec) -> Prepared:
    """Check the settings and read the inputs. Nothing is fitted."""
    spec = spec.replace(methods=_methods(spec.methods))
    if not spec.results:
        raise InputError("results", "there are none", "Give at least one table of votes.")
    reader = Reader(spec)
    groups = reader.table(spec.groups, "groups", ["unit"])
    sources = by_name(spec.results, "contest")
    results = {name: reader.table(source, "results", ["unit"]) for name, source in sources.items()}
    if groups.sha256 in {table.sha256 for table in results.values()} and not spec.contests:
        problem = "it is given for both the groups and the results"
        raise groups.error(problem, "Say which columns are which: --group-column and --contest.")
    population = read_population(groups, spec)
    contests, notes, warnings = read_contests(results, population, spec)
    pieces, plans, doubts = read_plans(groups, population, spec, reader)
    asked = [question for contest in contests for question in questions(contest, population)]
    for question in asked:
        for method in spec.methods:
            question.prepared(method, spec)
    inputs = fingerprints(groups=groups, **{f"results {n}": t for n, t in results.items()}, **plans)
    files = [spec.precincts, spec.blocks, *by_name(spec.plans, "plan").values()]
    read = {file["name"] for file in inputs.values()}
    for path in (str(f) for f in files if isinstance(f, str | Path) and str(f) not in read):
        inputs |= fingerprints(**{f"shapes {Path(path).name}": Path(path)})
    notes = list(dict.fromkeys([*population.notes, *notes, *reader.check()]))
    warnings = list(dict.fromkeys([*population.warnings, *warnings, *doubts]))
    settings = spec.recorded() | {"assumptions": asdict(ASSUMED)}
    found = {"units": len(population.people), "contests": len(contests)}
    record = Record("voting-rights", settings, spec.seed, inputs, found, notes, warnings)
    return Prepared(spec, population, contests, asked, pieces, record)


def _methods(names: list[str]) -> list[str]:
    """The findings need draws, so a method that has them leads."""
    known = [*METHODS, EXTREME_CASES]
    names = list(dict.fromkeys(choose("methods", "method", name, known) for name in names))
    first = next((name for name in names if name not in (BOUNDS, EXTREME_CASES)), DEFAULT)
    return list(dict.fromkeys([first, *names]))
