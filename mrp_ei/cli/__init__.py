"""The command line. Nothing heavy is imported until a command runs."""

import sys
import warnings

from mrp_ei.cli.commands import app

BAD_INPUT, FAILED = 2, 1


def main() -> None:
    # The summary prints the data's warnings, and labels must print on any terminal.
    warnings.filterwarnings("ignore", module="mrp_ei")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="mrp-ei")
    except Exception as error:
        from mrp_ei import ConvergenceError, InputError

        if not isinstance(error, InputError | ConvergenceError | OSError | MemoryError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
