"""The command that checks estimates against known answers."""

from pathlib import Path
from typing import Annotated

import typer

from mrp_ei.cli.options import (
    Columns,
    Level,
    Out,
    Pool,
    Seed,
    argument,
    file,
    option,
)
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED
from mrp_ei.specs.shared import Shared

_POLL_SETTINGS = (
    "voters",
    "results",
    "formula",
    "by",
    "model",
    "abstain",
    "replications",
    "folds",
    "scheduler",
    "scratch",
)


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
    voters: Annotated[Path | None, file("Test an exit poll on this voter file instead.")] = None,
    results: Annotated[Path | None, file("With --voters: votes in each unit.")] = None,
    formula: Annotated[str | None, option("With --voters: as for exit-poll.")] = None,
    by: Annotated[
        list[str] | None, option("With --voters: groups to score.", metavar="COL")
    ] = None,
    model: Annotated[str | None, option("With --voters: full or averaged-binomial.")] = None,
    abstain: Annotated[bool | None, option("--voters also lists non-voters.", "--abstain")] = None,
    replications: Annotated[int | None, option("With --voters: simulations (100).")] = None,
    folds: Annotated[int | None, option("With --voters: folds of units (5; 0 for none).")] = None,
    scheduler: Annotated[str | None, option("With --voters: Dask.", metavar="ADDRESS")] = None,
    scratch: Annotated[str | None, option("With --voters: working files.", metavar="DIR")] = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Score transfer estimates against known tables, or test an exit poll on its voter file."""
    of_poll = {k: v for k, v in locals().items() if k in _POLL_SETTINGS and v is not None}
    import mrp_ei
    from mrp_ei import datasets
    from mrp_ei.cli import display
    from mrp_ei.storage.folder import check_folder

    if of_poll or columns:
        if not (voters and results and formula):
            raise typer.BadParameter("an exit poll needs --voters, --results and --formula")
        if any(
            (data, download, method, estimates, merge_below, survey_size, not pool, not parties)
        ):
            raise typer.BadParameter(
                "the options for transfers do not apply", param_hint="--voters"
            )
        check_folder(out, "validate")
        shared = dict(Shared.parse(seed=seed, level=level, columns=columns))
        tested = mrp_ei.validate_exit_poll(**of_poll, **shared)
        tested.save(out)
        typer.echo("\n".join([repr(tested), *tested.record.notes]))
        for warning in tested.record.warnings:
            typer.echo(f"Warning: {warning}")
        return display.written(out)
    if not (data or download):
        raise typer.BadParameter("give a folder or file, --download or --voters", param_hint="DATA")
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
    display.remarks(found.record)
    display.written(out)
