"""The commands that run one step. Their options are made from their specs."""

from pathlib import Path
from typing import Annotated, Any

from mrp_ei.cli.options import (
    Boundaries,
    Columns,
    Level,
    Out,
    Report,
    argument,
    file,
    from_spec,
    option,
)
from mrp_ei.runtime import DEFAULT_LEVEL
from mrp_ei.specs.estimate import EstimateJob
from mrp_ei.specs.exit_poll import ExitPollJob
from mrp_ei.specs.frame import FrameJob
from mrp_ei.specs.report import ReportJob
from mrp_ei.specs.scenario import ScenarioJob
from mrp_ei.specs.transfers import TransfersJob
from mrp_ei.specs.voting_rights import VotingRightsSpec
from poststrat.spec import Reading


@from_spec(FrameJob)
def frame(
    tables: Annotated[
        list[Path],
        argument(
            "SEED MARGINS...",
            "People, or counts of them, by type; then each area's totals. A table given alone is "
            "taken as margins.",
        ),
    ],
    out: Annotated[Path, file("The frame: .csv, .csv.gz, .tsv or .parquet.")],
    synthetic: Annotated[bool, option("No seed: every table is a margin.", "--synthetic")] = False,
    level: Level = DEFAULT_LEVEL,
    **settings: Any,
) -> None:
    """Build a poststratification frame from census tables, with or without a seed."""
    from mrp_ei.cli import display
    from mrp_ei.workflow.frame import FrameStep

    seeded = len(tables) > 1 and not synthetic
    job = FrameJob.parse(seed=tables[0] if seeded else None, margins=tables[seeded:], **settings)
    display.frame(FrameStep(job).run(out)[""])
    display.written(out)


@from_spec(EstimateJob, "survey", "frame")
def estimate(
    out: Out, report: Report = False, boundaries: Boundaries = None, **settings: Any
) -> None:
    """Estimate opinion in every area from a survey and a frame (MRP)."""
    from mrp_ei.cli import display
    from mrp_ei.workflow.estimate import EstimateStep

    job = EstimateJob.parse(**settings)
    opinions = EstimateStep(job).run(out)
    display.opinions(opinions)
    if report or boundaries:
        _report(out, opinions, boundaries=boundaries or job.spatial)
    display.written(out)


@from_spec(ScenarioJob, "opinion")
def scenario(
    out: Out, report: Report = False, boundaries: Boundaries = None, **settings: Any
) -> None:
    """Change an estimate's national vote, turnout or ballots, and count the seats again."""
    from mrp_ei.cli import display
    from mrp_ei.workflow.scenario import ScenarioStep

    found = ScenarioStep(ScenarioJob.parse(**settings)).run(out)
    display.opinions({"Scenario": found[""]})
    if report or boundaries:
        _report(out, found, boundaries=boundaries)
    display.written(out)


@from_spec(TransfersJob, "before", "after")
def transfers(out: Out, report: Report = False, **settings: Any) -> None:
    """Estimate who went from which option to which, from two sets of unit totals."""
    from mrp_ei.cli import display
    from mrp_ei.workflow.transfers import TransfersStep

    step = TransfersStep(TransfersJob.parse(**settings))
    results = step.run(out)
    display.transfers(results, step.compares_groups)
    if report:
        _report(out, results)
    display.written(out)


@from_spec(ExitPollJob, "voters", "results")
def exit_poll(out: Out, report: Report = False, **settings: Any) -> None:
    """Estimate who chose whom, and score every voter, from a voter file and unit results."""
    from mrp_ei.cli import display
    from mrp_ei.workflow.exit_poll import ExitPollStep

    poll = ExitPollStep(ExitPollJob.parse(**settings)).run(out)[""]
    display.exit_poll(poll)
    if report:
        _report(out, {"": poll})
    display.written(out)


def predict(
    result: Annotated[Path, argument("RESULT", "The folder of an exit poll.")],
    people: Annotated[Path, argument("PEOPLE", "One row for each person, with its covariates.")],
    out: Annotated[Path, file("The scores: .csv, .csv.gz, .tsv or .parquet.")],
    keep: Annotated[
        list[str] | None, option("Copy this column beside the scores. Repeatable.", metavar="COL")
    ] = None,
    columns: Columns = None,
) -> None:
    """Score people who were not in an exit poll's voter file."""
    from mrp_ei.cli import display
    from mrp_ei.workflow import exit_poll

    count = exit_poll.predict(
        result, people, out, keep or [], Reading.parse(columns=columns).columns
    )
    display.say(f"Scored {count:,} people, in the order of {people}.")
    display.written(out)


@from_spec(VotingRightsSpec, "groups", "results")
def voting_rights(out: Out, report: Report = False, **settings: Any) -> None:
    """Estimate racially polarised voting in many contests, and how district plans perform."""
    from mrp_ei.cli import display
    from mrp_ei.workflow.voting_rights import VotingRightsStep

    made = VotingRightsStep(VotingRightsSpec.parse(**settings)).run(out)
    display.voting_rights(made[""])
    if report:
        _report(out, made)
    display.written(out)


def _report(out: Path, *results: Any, **settings: Any) -> None:
    from mrp_ei.workflow.report import ReportStep

    ReportStep(ReportJob.parse(**settings)).run(out, *results)
