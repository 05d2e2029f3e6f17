"""Arguments in, one workflow call, and a summary out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED

if TYPE_CHECKING:
    from mrp_ei.workflow.steps import Shared

app = typer.Typer(
    help="How people vote, from surveys and aggregate results.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


def _file(text: str) -> Any:
    return _option(text, metavar="FILE")


def _argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


Out = Annotated[Path, _option("Folder for the results.", metavar="DIR")]
Seed = Annotated[int, _option("Seed of the random draws.", "--seed")]
Level = Annotated[float, _option("Probability that an interval holds.")]
Draws = Annotated[int | None, _option("Number of draws.")]
Columns = Annotated[
    list[str] | None,
    _option("Your name for a standard column: unit=precinct.", "--column", metavar="OURS=YOURS"),
]
Pool = Annotated[bool, _option("Let districts inform each other.", "--pool/--no-pool")]


def _shared(seed: int, level: float, columns: list[str] | None) -> "Shared":
    from mrp_ei.workflow.steps import Shared

    pairs = [column.partition("=") for column in columns or []]
    if not all(ours and theirs for ours, _, theirs in pairs):
        raise typer.BadParameter("write it as unit=precinct", param_hint="--column")
    return Shared(seed=seed, level=level, columns={ours: theirs for ours, _, theirs in pairs})


def _settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments that belong to its step."""
    return {k: v for k, v in arguments.items() if k not in ("out", "seed", "level", "columns")}


@app.command()
def demo(
    out: Annotated[Path, _option("Folder for the project.", metavar="DIR")] = Path("demo"),
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Simulate a small country, run the whole workflow on it, and compare with the truth."""
    from mrp_ei.cli import display
    from mrp_ei.inputs.settings import check_seed_and_level
    from mrp_ei.validation.country import simulate
    from mrp_ei.workflow import demo, project

    check_seed_and_level(seed, level)
    country = simulate(seed)
    path = demo.write_project(country, out, seed)
    outcome = project.run(path, seed=seed, level=level)
    display.outcome(outcome)
    display.verdict(demo.verdict(country, outcome, level), level, path)


@app.command()
def run(
    project: Annotated[Path, _argument("PROJECT", "A project.toml.")],
    out: Annotated[Path | None, _option("Folder for the results.", metavar="DIR")] = None,
    seed: Annotated[int | None, _option("Replaces the project's seed.")] = None,
    level: Annotated[float | None, _option("Replaces the project's level.")] = None,
) -> None:
    """Run the steps of a project: frame, estimate, transfers."""
    from mrp_ei.cli import display
    from mrp_ei.workflow.project import run as run_project

    display.outcome(run_project(project, out, seed=seed, level=level))


@app.command()
def frame(
    sample: Annotated[Path, _argument("SEED", "People, or counts of them, by type.")],
    margins: Annotated[list[Path], _argument("MARGINS...", "Each area's totals.")],
    out: Annotated[Path, _file("The frame: .csv, .csv.gz, .tsv or .parquet.")],
    use: Annotated[
        list[str] | None, _option("Use only this margin; repeatable.", metavar="NAME")
    ] = None,
    keep: Annotated[
        list[str] | None, _option("Keep a seed variable that has no margin.", metavar="NAME")
    ] = None,
    population: Annotated[str | None, _option("The margin that sets each area's total.")] = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Build a poststratification frame by raking a seed to each area's margins."""
    settings = _settings(locals())
    from mrp_ei.cli import display
    from mrp_ei.workflow.steps import FrameStep

    settings["seed"] = settings.pop("sample")
    display.frame(FrameStep(**settings).run(_shared(seed, level, columns), out))
    display.written(out)


@app.command()
def estimate(
    survey: Annotated[Path, _argument("SURVEY", "One row for each respondent.")],
    frame: Annotated[Path, _argument("FRAME", "People in each area, by type.")],
    formula: Annotated[str, _option("Such as 'vote ~ sex + (1|age) + (1|area)'.")],
    out: Out,
    areas: Annotated[Path | None, _file("Area-level predictors.")] = None,
    weights: Annotated[str | None, _option("The survey's weight column.", metavar="COL")] = None,
    by: Annotated[list[str] | None, _option("Also report by this.", metavar="COL")] = None,
    engine: Annotated[str, _option("laplace (fast) or nuts (exact).")] = "laplace",
    draws: Draws = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Estimate opinion in every area from a survey and a frame (MRP)."""
    settings = _settings(locals())
    from mrp_ei.cli import display
    from mrp_ei.workflow.steps import EstimateStep

    display.opinion(EstimateStep(**settings).run(_shared(seed, level, columns), out))
    display.written(out)


@app.command()
def transfers(
    before: Annotated[Path, _argument("FROM", "Votes, or people by group, in each unit.")],
    after: Annotated[list[Path], _argument("TO...", "Votes in each unit; a file per contest.")],
    out: Out,
    method: Annotated[
        list[str] | None,
        _option(
            "auto (default), bounds, goodman, goodman-bayes, rosen-nls, multinomial-dirichlet, "
            "greiner-quinn or king. Repeat it to compare them.",
            metavar="M",
        ),
    ] = None,
    parties: Annotated[Path | None, _file("The party of each to-option.")] = None,
    survey: Annotated[Path | None, _file("Respondents' from/to pairs.")] = None,
    known: Annotated[Path | None, _file("Another election's table, as a prior.")] = None,
    zeros: Annotated[Path | None, _file("From/to pairs that are impossible.")] = None,
    covariates: Annotated[Path | None, _file("Columns that describe each unit.")] = None,
    electorate: Annotated[Path | None, _file("Electors by unit; adds the non-voters.")] = None,
    prior: Annotated[Path | None, _file("Gamma priors for multinomial-dirichlet.")] = None,
    weighted: Annotated[bool, _option("Weight a regression by unit size.", "--weighted")] = False,
    constrained: Annotated[bool, _option("Keep goodman within 0 and 1.", "--constrained")] = False,
    extreme_cases: Annotated[
        float | None, _option("Also bound each row where it has this share.", metavar="SHARE")
    ] = None,
    pool: Pool = True,
    merge_below: Annotated[
        float, _option("Report options under this share as Other.", metavar="SHARE")
    ] = 0.0,
    abstain: Annotated[bool, _option("FROM is the eligible population.", "--abstain")] = False,
    exclude: Annotated[
        list[str] | None, _option("Report shares without this option.", metavar="OPTION")
    ] = None,
    unequal: Annotated[str, _option("If a unit's totals differ: auto, scale, options.")] = "auto",
    context: Annotated[float, _option("Multiplies the assumed context effect.")] = 1.0,
    units: Annotated[bool, _option("Also write units' tables and residuals.", "--units")] = False,
    polarisation: Annotated[
        bool, _option("Also write preferred candidates and polarisation.", "--polarisation")
    ] = False,
    draws: Draws = None,
    columns: Columns = None,
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Estimate who went from which option to which, from two sets of unit totals."""
    settings = _settings(locals())
    from mrp_ei.cli import display
    from mrp_ei.workflow.steps import TransfersStep

    settings["from"], settings["to"] = settings.pop("before"), settings.pop("after")
    step = TransfersStep(**settings)
    display.transfers(step.run(_shared(seed, level, columns), out), step.compares_groups)
    display.written(out)


@app.command()
def validate(
    out: Out,
    data: Annotated[
        list[Path] | None,
        _argument("[DATA]...", "Folders with from, to and truth tables, or ei.Datasets' files."),
    ] = None,
    download: Annotated[bool, _option("Fetch ei.Datasets from CRAN.", "--download")] = False,
    method: Annotated[
        list[str] | None, _option("An estimator to score; repeatable.", metavar="M")
    ] = None,
    estimates: Annotated[Path | None, _file("Score this transfers.csv instead.")] = None,
    merge_below: Annotated[
        list[float] | None,
        _option("Repeatable; 0 is full tables. Default: 0.03 and 0.", metavar="SHARE"),
    ] = None,
    pool: Pool = True,
    parties: Annotated[bool, _option("Use party labels.", "--parties/--no-parties")] = True,
    survey_size: Annotated[int, _option("Add a survey simulated from the truth.")] = 0,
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
