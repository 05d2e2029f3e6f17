"""The command for MRP."""

from pathlib import Path
from typing import Annotated

from mrp_ei.cli.options import (
    Columns,
    Draws,
    Engine,
    Level,
    Out,
    Seed,
    argument,
    file,
    option,
    shared_settings,
    step_settings,
)
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED


def estimate(
    survey: Annotated[Path, argument("SURVEY", "One row for each respondent.")],
    frame: Annotated[Path, argument("FRAME", "People in each area, by type.")],
    formula: Annotated[str, option("Such as 'vote ~ sex + (1|age) + (1|area)'.")],
    out: Out,
    areas: Annotated[Path | None, file("Area-level predictors.")] = None,
    weights: Annotated[str | None, option("The survey's weight column.", metavar="COL")] = None,
    by: Annotated[list[str] | None, option("Also report by this.", metavar="COL")] = None,
    engine: Engine = "laplace",
    draws: Draws = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Estimate opinion in every area from a survey and a frame (MRP)."""
    settings = step_settings(locals())
    from mrp_ei.cli import display
    from mrp_ei.workflow.estimate import EstimateStep

    display.opinion(EstimateStep(**settings).run(shared_settings(seed, level, columns), out))
    display.written(out)
