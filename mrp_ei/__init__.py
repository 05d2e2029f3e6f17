"""How people vote, from surveys and aggregate results."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mrp_ei.exitpoll.api import exit_poll
    from mrp_ei.exitpoll.result import ExitPoll
    from mrp_ei.inference.newton import ConvergenceError
    from mrp_ei.loading import load
    from mrp_ei.mrp.api import estimate
    from mrp_ei.mrp.cross_validation import cross_validate
    from mrp_ei.mrp.from_bambi import poststratify
    from mrp_ei.mrp.questions import questions
    from mrp_ei.mrp.result import Opinion
    from mrp_ei.results.transfers import Transfers
    from mrp_ei.rxc.api import transfers
    from mrp_ei.rxc.comparison import compare
    from mrp_ei.rxc.contests import contests
    from mrp_ei.validation.benchmark import benchmark
    from mrp_ei.validation.exit_polls import validate_exit_poll
    from mrp_ei.validation.harness import validate
    from mrp_ei.validation.scores import score
    from mrp_ei.workflow.checking import check
    from mrp_ei.workflow.demo import demo
    from mrp_ei.workflow.running import run
    from mrp_ei.workflow.starting import init
    from poststrat import DataWarning, InputError

# Names load on first use, so that importing the package and `mrp-ei --help` are instant.
_HOMES = {
    "ConvergenceError": "mrp_ei.inference.newton",
    "DataWarning": "poststrat",
    "ExitPoll": "mrp_ei.exitpoll.result",
    "InputError": "poststrat",
    "Opinion": "mrp_ei.mrp.result",
    "Transfers": "mrp_ei.results.transfers",
    "benchmark": "mrp_ei.validation.benchmark",
    "check": "mrp_ei.workflow.checking",
    "compare": "mrp_ei.rxc.comparison",
    "contests": "mrp_ei.rxc.contests",
    "cross_validate": "mrp_ei.mrp.cross_validation",
    "demo": "mrp_ei.workflow.demo",
    "estimate": "mrp_ei.mrp.api",
    "exit_poll": "mrp_ei.exitpoll.api",
    "init": "mrp_ei.workflow.starting",
    "load": "mrp_ei.loading",
    "poststratify": "mrp_ei.mrp.from_bambi",
    "questions": "mrp_ei.mrp.questions",
    "run": "mrp_ei.workflow.running",
    "score": "mrp_ei.validation.scores",
    "transfers": "mrp_ei.rxc.api",
    "validate": "mrp_ei.validation.harness",
    "validate_exit_poll": "mrp_ei.validation.exit_polls",
}

__all__ = [
    "ConvergenceError",
    "DataWarning",
    "ExitPoll",
    "InputError",
    "Opinion",
    "Transfers",
    "benchmark",
    "check",
    "compare",
    "contests",
    "cross_validate",
    "demo",
    "estimate",
    "exit_poll",
    "init",
    "load",
    "poststratify",
    "questions",
    "run",
    "score",
    "transfers",
    "validate",
    "validate_exit_poll",
]


def __getattr__(name: str) -> Any:
    if name in ("datasets", "history", "plot", "report"):
        return import_module(f"mrp_ei.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mrp_ei' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
