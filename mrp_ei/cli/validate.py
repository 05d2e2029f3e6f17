"""The command that checks estimates against known answers."""

from pathlib import Path
from typing import Annotated

import typer

from mrp_ei.cli.options import (
    Level,
    Out,
    Pool,
    Seed,
    argument,
    file,
    option,
)
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED


def validate(
    out: Out,
    data: Annotated[
        list[Path] | None,
        argument("[DATA]...", "Folders with from, to and truth tables, or ei.Datasets' files."),
    ] = None,
    download: Annotated[bool, option("Fetch ei.Datasets from CRAN.", "--download")] = False,
    method: Annotated[
        list[str] | None, option("An estimator to score; repeatable.", metavar="M")
    ] = None,
    estimates: Annotated[Path | None, file("Score this transfers.csv instead.")] = None,
    merge_below: Annotated[
        list[float] | None,
        option("Repeatable; 0 is full tables. Default: 0.03 and 0.", metavar="SHARE"),
    ] = None,
    pool: Pool = True,
    parties: Annotated[bool, option("Use party labels.", "--parties/--no-parties")] = True,
    survey_size: Annotated[int, option("Add a survey simulated from the truth.")] = 0,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Score transfer estimates against known tables. Run it again to resume."""
    import mrp_ei
    from mrp_ei import datasets
    from mrp_ei.cli import display

    if not (data or download):
        raise typer.BadParameter("give a folder or file, or --download", param_hint="DATA")
    found = mrp_ei.validate(
        [*(data or []), *([datasets.download(out)] if download else [])],
        methods=method or ["auto"],
        estimates=estimates,
        merge_below=merge_below or (0.03, 0.0),
        pool=pool,
        parties=parties,
        survey_size=survey_size,
        resume=out / "finished",
        seed=seed,
        level=level,
    )
    found.save(out)
    display.scores(found.scores())
    display.written(out)
