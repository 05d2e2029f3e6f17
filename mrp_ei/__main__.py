"""The process behind `mrp-ei` and `python -m mrp_ei`."""

import gc


def start() -> None:
    # Imports make many objects and no garbage. Searching them, then and at exit, would take a
    # fifth of a small job's time.
    gc.set_threshold(100_000)
    from mrp_ei.cli import main
    from mrp_ei.cli.stopping import watch_signals

    watch_signals()
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
