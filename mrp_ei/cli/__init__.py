"""The command line. Nothing heavy is imported until a command runs."""

import sys
import warnings
from copy import copy

import typer

from mrp_ei.cli.commands import app
from mrp_ei.cli.options import BAD_INPUT, FAILED
from mrp_ei.cli.stopping import stoppable


def _narrowed(named: list[str]) -> typer.Typer:
    """Just the command that is named, if one is: typer builds the options of all that it has."""
    narrow, every = copy(app), app.registered_commands
    narrow.registered_commands = [command for command in every if command.name in named] or every
    return narrow


def main() -> None:
    # The summary prints the data's warnings, and labels must print on any terminal.
    warnings.filterwarnings("ignore", module="mrp_ei")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        with stoppable():
            _narrowed(sys.argv[1:2])(prog_name="mrp-ei")
    except Exception as error:
        from mrp_ei import ConvergenceError, InputError

        if not isinstance(error, InputError | ConvergenceError | OSError | MemoryError):
            raise
        lines = [str(error) or "There is not enough memory.", *getattr(error, "__notes__", [])[-1:]]
        print("Error:", "\n".join(lines), file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
