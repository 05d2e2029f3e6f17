"""The command for transfer tables."""

from pathlib import Path
from typing import Annotated

from mrp_ei.cli.options import (
    Columns,
    Draws,
    Level,
    Opinion,
    Out,
    Pool,
    Report,
    Seed,
    argument,
    file,
    option,
    shared_settings,
    step_settings,
)
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED


def transfers(
    before: Annotated[Path, argument("FROM", "Votes, or people by group, in each unit.")],
    after: Annotated[list[Path], argument("TO...", "Votes in each unit; a file per contest.")],
    out: Out,
    method: Annotated[
        list[str] | None,
        option(
            "auto (default), bounds, goodman, goodman-bayes, rosen-nls, multinomial-dirichlet, "
            "greiner-quinn or king. Repeat it to compare them.",
            metavar="M",
        ),
    ] = None,
    from_columns: Annotated[
        list[str] | None,
        option("Use this column of FROM. Repeatable.", "--from-column", metavar="COL"),
    ] = None,
    to_columns: Annotated[
        list[str] | None, option("Use this column of TO. Repeatable.", "--to-column", metavar="COL")
    ] = None,
    parties: Annotated[Path | None, file("The party of each to-option.")] = None,
    survey: Annotated[Path | None, file("Respondents' from/to pairs.")] = None,
    opinion: Opinion = None,
    known: Annotated[Path | None, file("Another election's table, as a prior.")] = None,
    zeros: Annotated[Path | None, file("From/to pairs that are impossible.")] = None,
    covariates: Annotated[Path | None, file("Columns that describe each unit.")] = None,
    electorate: Annotated[Path | None, file("Electors by unit; adds the non-voters.")] = None,
    prior: Annotated[Path | None, file("Gamma priors for multinomial-dirichlet.")] = None,
    weighted: Annotated[bool, option("Weight a regression by unit size.", "--weighted")] = False,
    constrained: Annotated[bool, option("Keep goodman within 0 and 1.", "--constrained")] = False,
    extreme_cases: Annotated[
        float | None, option("Also bound each row where it has this share.", metavar="SHARE")
    ] = None,
    pool: Pool = True,
    merge_below: Annotated[
        float, option("Report options under this share as Other.", metavar="SHARE")
    ] = 0.0,
    abstain: Annotated[bool, option("FROM is the eligible population.", "--abstain")] = False,
    exclude: Annotated[
        list[str] | None, option("Report shares without this option.", metavar="OPTION")
    ] = None,
    unequal: Annotated[str, option("If a unit's totals differ: auto, scale, options.")] = "auto",
    context: Annotated[float, option("Multiplies the assumed context effect.")] = 1.0,
    units: Annotated[bool, option("Also write units' tables and residuals.", "--units")] = False,
    polarisation: Annotated[
        bool, option("Also write preferred candidates and polarisation.", "--polarisation")
    ] = False,
    report: Report = False,
    draws: Draws = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Estimate who went from which option to which, from two sets of unit totals."""
    settings = step_settings(locals())
    from mrp_ei.cli import display
    from mrp_ei.workflow.report import ReportStep
    from mrp_ei.workflow.transfers import TransfersStep

    settings["from"], settings["to"] = settings.pop("before"), settings.pop("after")
    step = TransfersStep(**settings)
    results = step.run(shared_settings(seed, level, columns), out)
    display.transfers(results, step.compares_groups)
    if report:
        ReportStep().run(out, results)
    display.written(out)
