"""The commands. Each takes arguments, makes one workflow call, and prints a summary."""

from typing import Annotated

import typer

from mrp_ei.cli import geography, project, score, validate, verbs

app = typer.Typer(
    help="How people vote, from surveys and aggregate results.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"mrp-ei {version('mrp-ei')}")
        raise typer.Exit


@app.callback()
def _before_any(
    version: Annotated[
        bool, typer.Option("--version", help="Print the release.", callback=_version, is_eager=True)
    ] = False,
) -> None:
    pass


app.command()(project.demo)
app.command()(project.init)
app.command()(project.check)
app.command()(project.run)
app.command()(verbs.frame)
app.command()(geography.move)
app.command()(geography.assign)
app.command()(verbs.estimate)
app.command()(verbs.scenario)
app.command()(verbs.transfers)
app.command("exit-poll")(verbs.exit_poll)
app.command()(verbs.predict)
app.command("voting-rights")(verbs.voting_rights)
app.command()(project.report)
app.command()(validate.validate)
app.command()(score.score)
app.command("cross-validate")(score.cross_validate)
