"""The command for ecological exit polls."""

from pathlib import Path
from typing import Annotated

from mrp_ei.cli.options import (
    Columns,
    Draws,
    Engine,
    Level,
    Opinion,
    Out,
    Report,
    Seed,
    argument,
    file,
    option,
    shared_settings,
    step_settings,
)
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED


def exit_poll(
    voters: Annotated[Path, argument("VOTERS", "One row for each voter: unit and covariates.")],
    results: Annotated[Path, argument("RESULTS", "Votes in each unit.")],
    formula: Annotated[str, option("Such as '~ bs(age, df=4) + race + party'.")],
    out: Out,
    survey: Annotated[Path | None, file("Individual answers: option and covariates.")] = None,
    opinion: Opinion = None,
    by: Annotated[list[str] | None, option("Report by this column.", metavar="COL")] = None,
    transfers: Annotated[
        str | None, option("Also write transfers.csv, from this column.", metavar="COL")
    ] = None,
    model: Annotated[str, option("full or averaged-binomial.")] = "full",
    engine: Engine = "laplace",
    abstain: Annotated[bool, option("VOTERS also lists non-voters.", "--abstain")] = False,
    scheduler: Annotated[str | None, option("Work on a Dask cluster.", metavar="ADDRESS")] = None,
    scratch: Annotated[str | None, option("Folder for working files.", metavar="DIR")] = None,
    report: Report = False,
    draws: Draws = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Estimate who chose whom, and score every voter, from a voter file and unit results."""
    settings = step_settings(locals())
    from mrp_ei.cli import display
    from mrp_ei.workflow.exit_poll import ExitPollStep
    from mrp_ei.workflow.report import ReportStep

    poll = ExitPollStep(**settings).run(shared_settings(seed, level, columns), out)
    display.exit_poll(poll)
    if report:
        ReportStep().run(out, poll)
    display.written(out)
