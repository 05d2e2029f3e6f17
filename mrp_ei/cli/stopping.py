"""Ctrl-C and SIGTERM end a command at once, and leave its output folder as it was."""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Seconds allowed for leaving in good order.
_GRACE = 1.0


@contextmanager
def stoppable() -> Iterator[None]:
    """A signal leaves the block through every clean-up."""
    handlers = {n: signal.signal(n, lambda n, _: sys.exit(128 + n)) for n in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def leave(status: int) -> None:
    """Delete the scratch folders and end the process, waiting for no thread."""
    atexit._run_exitfuncs()
    os._exit(status)


def watch_signals() -> None:
    """Python handles a signal only between calls to compiled code, and then waits for its threads.

    If that takes long, leave without it.
    """
    heard, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.detach())

    def watch() -> None:
        while (number := heard.recv(1)[0]) not in _SIGNALS:
            pass
        time.sleep(_GRACE)
        os.write(2, b"\x1b[?25h\n" * os.isatty(2))  # A progress bar hides the cursor.
        leave(128 + number)

    threading.Thread(target=watch, daemon=True).start()
