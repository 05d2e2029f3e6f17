"""The command line. Nothing heavy is imported until a command runs."""

import signal
import sys
import warnings

from mrp_ei.cli.commands import app
from mrp_ei.cli.options import BAD_INPUT, FAILED


def _stop(number: int, _: object) -> None:
    """Leave through every clean-up."""
    sys.exit(128 + number)


def main() -> None:
    # The summary prints the data's warnings, and labels must print on any terminal.
    warnings.filterwarnings("ignore", module="mrp_ei")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        app(prog_name="mrp-ei")
    except Exception as error:
        from mrp_ei import ConvergenceError, InputError

        if not isinstance(error, InputError | ConvergenceError | OSError | MemoryError):
            raise
        lines = [str(error) or "There is not enough memory.", *getattr(error, "__notes__", [])[-1:]]
        print("Error:", "\n".join(lines), file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
