"""The commands that check estimates against known answers."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import mrp_ei
from mrp_ei.cli.options import Columns, Out, argument, file, from_spec, option, renames
from mrp_ei.specs.estimate import CrossValidationSpec
from mrp_ei.specs.validation import PollTests, TransferTests, ValidationJob

if TYPE_CHECKING:
    import pandas

Table = Annotated[Path | None, file("Also write the table here.")]
Options = list[str] | None


def score(
    result: Annotated[Path, argument("RESULT", "The folder of an estimate, or an estimates.csv.")],
    known: Annotated[Path, argument("KNOWN", "Each area's true votes or shares.")],
    past_results: Annotated[Path | None, file("Also score no change and uniform swing.")] = None,
    only: Annotated[
        Options, option("Score only this option.", "--option", metavar="OPTION")
    ] = None,
    exclude: Annotated[
        Options, option("An option in KNOWN that the estimates leave out.", metavar="OPTION")
    ] = None,
    level: Annotated[float | None, option("Of the intervals. Default: the result's.")] = None,
    columns: Columns = None,
    out: Table = None,
    seats_out: Annotated[Path | None, file("Also write the table of seats here.")] = None,
) -> None:
    """Score an estimate against known results, beside raw means, no change and uniform swing."""

    settings: dict[str, Any] = {"options": only or (), "exclude": exclude or (), "level": level}
    settings["columns"] = renames(columns) or None
    shown = {"option": "", "method": "", "areas": ",", "error_points": ".2f", "bias_points": "+.2f"}
    shown |= {"coverage": ".0%", "winners": ".0%", "brier": ".3f"}
    inputs = [result, known, past_results, *(result.iterdir() if result.is_dir() else [])]
    _report(lambda: mrp_ei.benchmark(result, known, past_results, **settings), shown, out, inputs)
    if result.is_dir() or seats_out:
        own = {name: settings[name] for name in ("level", "columns")}
        shown = {"option": "", "true_seats": "g", "seats": ".1f", "lower": "g", "upper": "g"}
        _report(lambda: mrp_ei.score_seats(result, known, **own), shown, seats_out, [*inputs, out])


# These act after the fit.
_UNUSED = ("calibrate", "unflatten", "turnout", "survey_error", "by", "level")


@from_spec(CrossValidationSpec, "survey", "frame", without=_UNUSED)
def cross_validate(out: Table = None, **settings: Any) -> None:
    """Compare formulas by how well they predict respondents in areas held out of the fit."""

    formula = settings.pop("formula")
    measures = ("log_score", "squared_error", "difference", "difference_se")
    shown = dict.fromkeys(measures, ".4f") | {"formula": ""}
    inputs = [value for value in settings.values() if isinstance(value, Path)]
    _report(lambda: mrp_ei.cross_validate(formula, **settings), shown, out, inputs)


def _report(
    make: Callable[[], "pandas.DataFrame"],
    formats: Mapping[str, str],
    out: Path | None,
    inputs: Iterable[Path | None],
) -> None:
    """Print these columns of a table, and write all of it."""
    from mrp_ei.cli import display
    from mrp_ei.storage.folder import refuse_overwriting, save_table

    with display.warnings_after():
        table = make()
        shown = [
            (
                name.removesuffix("_points").replace("_", " ").capitalize(),
                display.formatted(table[name], form),
            )
            for name, form in formats.items()
            if name in table
        ]
        display.show(*shown, labels=2 * ("method" in table))
    if out:
        refuse_overwriting([out], filter(None, inputs))
        save_table(table, out)
        display.written(out)


@from_spec(ValidationJob)
def validate(
    out: Out,
    data: Annotated[
        list[Path] | None,
        argument("[DATA]...", "Folders with from, to and truth tables, or ei.Datasets' files."),
    ] = None,
    download: Annotated[bool, option("Fetch ei.Datasets from CRAN.", "--download")] = False,
    **settings: Any,
) -> None:
    """Score transfer estimates against known tables, or test an exit poll on its voter file."""
    from mrp_ei.cli import display
    from mrp_ei.storage.folder import check_folder

    job = ValidationJob.parse(**settings)
    poll, methods = PollTests.taken_from(job), TransferTests.taken_from(job)
    if poll.without(["seed", "level"]).changed():
        if not (poll.voters and poll.results and poll.formula):
            raise typer.BadParameter("an exit poll needs --voters, --results and --formula")
        if data or download or methods.changed():
            raise typer.BadParameter("options for transfers do not apply", param_hint="--voters")
        check_folder(out, "validate")
        tested = mrp_ei.validate_exit_poll(**dict(poll))
        tested.save(out)
        display.say(repr(tested))
        display.remarks(tested.record)
        return display.written(out)
    if not (data or download):
        raise typer.BadParameter("give a folder or file, --download or --voters", param_hint="DATA")
    data = [*(data or []), *([mrp_ei.datasets.download(out)] if download else [])]
    found = mrp_ei.validate(
        data, **dict(methods), resume=out / "finished", seed=job.seed, level=job.level
    )
    found.save(out)
    if len(scores := found.scores()):
        display.scores(scores)
    if len(families := found.families()) > families["family"].eq("all").sum():
        display.say(families.round(3).to_string(index=False))
    display.remarks(found.record)
    display.written(out)
