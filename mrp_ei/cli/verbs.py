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
    renames,
)
from mrp_ei.runtime import DEFAULT_LEVEL
from mrp_ei.specs.estimate import EstimateJob
from mrp_ei.specs.exit_poll import ExitPollJob
from mrp_ei.specs.frame import FrameJob
from mrp_ei.specs.geography import AssignJob, MoveJob
from mrp_ei.specs.report import ReportJob
from mrp_ei.specs.scenario import ScenarioJob
from mrp_ei.specs.transfers import TransfersJob
from mrp_ei.specs.voting_rights import VotingRightsSpec

Table = Annotated[Path, file("The table to write: .csv, .csv.gz, .tsv or .parquet.")]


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
    from mrp_ei.workflow.frame import FrameStep

    seeded = len(tables) > 1 and not synthetic
    _run(FrameStep.of(seed=tables[0] if seeded else None, margins=tables[seeded:], **settings), out)


@from_spec(MoveJob, "counts")
def move(out: Table, **settings: Any) -> None:
    """Move a frame, margins or votes to other boundaries, keeping every total."""
    from mrp_ei.workflow.geography import MoveStep

    _run(MoveStep.of(**settings), out)


@from_spec(AssignJob, "places", "boundaries")
def assign(out: Table, **settings: Any) -> None:
    """Find the area that holds each polling station, address or precinct."""
    from mrp_ei.workflow.geography import AssignStep

    _run(AssignStep.of(**settings), out)


@from_spec(EstimateJob, "survey", "frame")
def estimate(
    out: Out, report: Report = False, boundaries: Boundaries = None, **settings: Any
) -> None:
    """Estimate opinion in every area from a survey and a frame (MRP)."""
    from mrp_ei.workflow.estimate import EstimateStep

    shapes = boundaries or settings["spatial"]
    _run(EstimateStep.of(**settings), out, report or bool(boundaries), shapes)


@from_spec(ScenarioJob, "opinion")
def scenario(
    out: Out, report: Report = False, boundaries: Boundaries = None, **settings: Any
) -> None:
    """Change an estimate's national vote, turnout or ballots, and count the seats again."""
    from mrp_ei.workflow.scenario import ScenarioStep

    _run(ScenarioStep.of(**settings), out, report or bool(boundaries), boundaries)


@from_spec(TransfersJob, "before", "after")
def transfers(out: Out, report: Report = False, **settings: Any) -> None:
    """Estimate who went from which option to which, from two sets of unit totals."""
    from mrp_ei.workflow.transfers import TransfersStep

    _run(TransfersStep.of(**settings), out, report)


@from_spec(ExitPollJob, "voters", "results")
def exit_poll(out: Out, report: Report = False, **settings: Any) -> None:
    """Estimate who chose whom, and score every voter, from a voter file and unit results."""
    from mrp_ei.workflow.exit_poll import ExitPollStep

    _run(ExitPollStep.of(**settings), out, report)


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

    count = exit_poll.predict(result, people, out, keep or [], renames(columns))
    display.say(f"Scored {count:,} people, in the order of {people}.")
    display.written(out)


@from_spec(VotingRightsSpec, "groups", "results")
def voting_rights(out: Out, report: Report = False, **settings: Any) -> None:
    """Estimate racially polarised voting in many contests, and how district plans perform."""
    from mrp_ei.workflow.voting_rights import VotingRightsStep

    _run(VotingRightsStep.of(**settings), out, report)


def _run(step: Any, out: Path, report: bool = False, boundaries: Path | None = None) -> None:
    from mrp_ei.cli import display
    from mrp_ei.workflow.step import Outcome

    made = step.run(out)
    display.results(step.added(Outcome(out), made, out))
    if report:
        from mrp_ei.workflow.report import ReportStep

        ReportStep(ReportJob.parse(boundaries=boundaries)).run(out, made)
    display.written(out)
