"""The commands. Each takes arguments, makes one workflow call, and prints a summary."""

from typing import Annotated

import typer

from mrp_ei.cli import project, score, verbs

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


for _command in (
    *(project.demo, project.init, project.check, project.run),
    *(verbs.frame, verbs.move, verbs.assign, verbs.estimate, verbs.scenario),
    *(verbs.transfers, verbs.exit_poll, verbs.predict, verbs.voting_rights, project.report),
    *(score.validate, score.score, score.cross_validate),
):
    app.command(_command.__name__.replace("_", "-"))(_command)
