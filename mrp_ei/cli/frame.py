"""The command that builds frames."""

from pathlib import Path
from typing import Annotated

from mrp_ei.cli.options import (
    Columns,
    Level,
    Seed,
    argument,
    file,
    option,
    shared_settings,
    step_settings,
)
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED


def frame(
    sample: Annotated[Path, argument("SEED", "People, or counts of them, by type.")],
    margins: Annotated[list[Path], argument("MARGINS...", "Each area's totals.")],
    out: Annotated[Path, file("The frame: .csv, .csv.gz, .tsv or .parquet.")],
    use: Annotated[
        list[str] | None, option("Use only this margin; repeatable.", metavar="NAME")
    ] = None,
    keep: Annotated[
        list[str] | None, option("Keep a seed variable that has no margin.", metavar="NAME")
    ] = None,
    population: Annotated[str | None, option("The margin that sets each area's total.")] = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Build a poststratification frame by raking a seed to each area's margins."""
    settings = step_settings(locals())
    from mrp_ei.cli import display
    from mrp_ei.workflow.frame import FrameStep

    settings["seed"] = settings.pop("sample")
    display.frame(FrameStep(**settings).run(shared_settings(seed, level, columns), out))
    display.written(out)
