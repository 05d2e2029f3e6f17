"""The commands. Each takes arguments, makes one workflow call, and prints a summary."""

from typing import Annotated

import typer

from mrp_ei.cli import project, score, verbs
from mrp_ei.cli.options import option

app = typer.Typer(
    help="How people vote, from surveys and aggregate results.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def _before_any(
    version: Annotated[bool, option("Print the release.", "--version")] = False,
) -> None:
    if version:
        from importlib import metadata

        typer.echo(f"mrp-ei {metadata.version('mrp-ei')}")
        raise typer.Exit


for _command in (
    *(project.demo, project.init, project.check, project.run),
    *(verbs.frame, verbs.move, verbs.assign, verbs.estimate, verbs.scenario),
    *(verbs.transfers, verbs.exit_poll, verbs.predict, verbs.voting_rights, project.report),
    *(score.validate, score.score, score.cross_validate),
):
    app.command(_command.__name__.replace("_", "-"))(_command)
