"""The command for MRP."""

from pathlib import Path
from typing import Annotated

from mrp_ei.cli.options import (
    Boundaries,
    Columns,
    Draws,
    Engine,
    Level,
    Out,
    Report,
    Seed,
    argument,
    column,
    file,
    option,
    pairs,
    shared_settings,
    step_settings,
)
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED


def estimate(
    survey: Annotated[Path, argument("SURVEY", "One row for each respondent.")],
    frame: Annotated[Path, argument("FRAME", "People in each area, by type.")],
    formula: Annotated[
        list[str], option("Such as 'vote ~ sex + (1|age) + (1|area)'; one for each question.")
    ],
    out: Out,
    areas: Annotated[Path | None, file("Area-level predictors.")] = None,
    past_results: Annotated[Path | None, file("Each area's last result.")] = None,
    past_vote: Annotated[str | None, column("The survey's recalled vote.")] = None,
    unflatten: Annotated[bool, option("Keep strongholds as strong as swing would.")] = True,
    calibrate: Annotated[Path | None, file("Known national, regional or area results.")] = None,
    standing: Annotated[Path | None, file("The options on each area's ballot.")] = None,
    exclude: Annotated[
        list[str] | None, option("Report shares without this option.", metavar="OPTION")
    ] = None,
    turnout: Annotated[
        str | None, option("A model of who votes: \"voted['yes'] ~ age\".", metavar="FORMULA")
    ] = None,
    weights: Annotated[str | None, column("The survey's weights.")] = None,
    count: Annotated[str | None, column("Respondents in each row, if aggregated.")] = None,
    family: Annotated[str, option("categorical, ordered or continuous.")] = "categorical",
    order: Annotated[
        list[str] | None, option("The order of an outcome's or a band's labels.", metavar="COL=A,B")
    ] = None,
    smooth: Annotated[list[str] | None, column("Make neighbouring bands alike.")] = None,
    spatial: Annotated[Path | None, file("Boundaries, to make neighbouring areas alike.")] = None,
    poll: Annotated[str | None, column("The pollster or poll of each respondent.")] = None,
    reference_poll: Annotated[str | None, option("Default: the average poll.")] = None,
    date: Annotated[str | None, column("When each respondent was asked.")] = None,
    reference_date: Annotated[str | None, option("Default: the last date.")] = None,
    priors: Annotated[
        list[str] | None, option("Set a term's prior scale.", "--prior", metavar="TERM=SCALE")
    ] = None,
    survey_error: Annotated[
        float, option("Multiplies the allowance for unseen survey error; 0 turns it off.")
    ] = 1.0,
    by: Annotated[list[str] | None, column("Also report by this.")] = None,
    engine: Engine = "laplace",
    report: Report = False,
    boundaries: Boundaries = None,
    draws: Draws = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Estimate opinion in every area from a survey and a frame (MRP)."""
    settings = step_settings(locals())
    from mrp_ei.cli import display
    from mrp_ei.workflow.estimate import EstimateStep
    from mrp_ei.workflow.report import ReportStep, with_transfers

    settings["order"] = pairs(order, "--order", "vote=low,high", lambda text: text.split(","))
    settings["priors"] = pairs(priors, "--prior", "sex=0.5", float)
    opinions = EstimateStep(**settings).run(shared_settings(seed, level, columns), out)
    display.opinions(opinions)
    if report or boundaries:
        ReportStep(boundaries=boundaries or spatial).run(out, *with_transfers(opinions))
    display.written(out)
