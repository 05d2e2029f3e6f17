"""The command that builds frames."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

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


def _name(text: str) -> Any:
    return option(text, metavar="NAME")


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
    use: Annotated[list[str] | None, _name("Use only this margin; repeatable.")] = None,
    keep: Annotated[list[str] | None, _name("Keep a seed variable that has no margin.")] = None,
    population: Annotated[str | None, _name("The margin that sets each area's total.")] = None,
    populations: Annotated[Path | None, file("Each area's total: area, population.")] = None,
    areas: Annotated[Path | None, file("Each area's region, for regional tables.")] = None,
    weights: Annotated[str | None, _name("The seed's column of weights.")] = None,
    seed_by: Annotated[str | None, _name("Give each area the seed of its region.")] = None,
    recode: Annotated[Path | None, file("Relabel every table: variable, from, to.")] = None,
    bands: Annotated[
        list[str] | None,
        option("Band a variable: age=18,30,65; repeatable.", "--band", metavar="NAME=STARTS"),
    ] = None,
    groups: Annotated[
        Path | None, file("Which of a margin's categories holds the seed's: variable, from, to.")
    ] = None,
    rank: Annotated[
        list[str] | None, _name("In a conflict, meet this margin first; repeatable.")
    ] = None,
    nearest: Annotated[bool, option("In a conflict, take the nearest frame.", "--nearest")] = False,
    smooth: Annotated[
        float, option("Spread this share of the seed over every cell.", metavar="SHARE")
    ] = 0.0,
    add: Annotated[str | None, _name("Add a variable that the census lacks.")] = None,
    chances: Annotated[Path | None, file("Its shares among each type of person.")] = None,
    totals: Annotated[Path | None, file("Its known totals: area, option, votes.")] = None,
    remainder: Annotated[
        bool, option("Options without totals take the rest of the people.", "--remainder")
    ] = False,
    integer: Annotated[bool, option("Round to whole people.", "--integer")] = False,
    diagnostics: Annotated[
        bool, option("Write tables of the fit and its misses beside the frame.", "--diagnostics")
    ] = False,
    check: Annotated[Path | None, file("List where a survey's categories differ.")] = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Build a poststratification frame from census tables, with or without a seed."""
    settings = step_settings(locals())
    # Arrow's own allocator holds on to about 20 MB that this command never uses again.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from mrp_ei.cli import display
    from mrp_ei.workflow.frame import FrameStep

    del settings["tables"], settings["synthetic"]
    seeded = len(tables) > 1 and not synthetic
    settings |= {"seed": tables[0] if seeded else None, "margins": tables[seeded:]}
    pairs = [text.partition("=") for text in bands or []]
    if not all(name and starts for name, _, starts in pairs):
        raise typer.BadParameter("write it as age=18,30,65", param_hint="--band")
    settings["bands"] = {name: starts.split(",") for name, _, starts in pairs}
    display.frame(FrameStep(**settings).run(shared_settings(seed, level, columns), out))
    display.written(out)
