"""Every method by name, and the settings that each takes."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from mrp_ei.rxc.classical import bounds, dirichlet, greiner_quinn, king, regression
from mrp_ei.rxc.classical.method import ByDistrict
from mrp_ei.rxc.default import Default
from mrp_ei.rxc.estimate import Solution
from mrp_ei.rxc.planning import Prepared
from mrp_ei.specs.transfers import TransfersSpec
from poststrat import InputError
from poststrat.errors import listing


class Method(Protocol):
    @property
    def options(self) -> tuple[str, ...]:
        """The settings that it takes, of those that only some methods do."""

    @property
    def pools(self) -> bool:
        """Whether districts can inform each other."""

    def check(self, prepared: Prepared) -> None:
        """Refuse, quickly, what it cannot fit."""

    def solve(self, prepared: Prepared) -> Solution: ...


METHODS: dict[str, Method] = {
    "auto": Default(),
    "bounds": bounds.Deterministic(),
    "goodman": ByDistrict(regression.goodman, ("weighted", "constrained"), unbounded=True),
    "goodman-bayes": ByDistrict(
        partial(regression.goodman, bayesian=True), ("weighted",), unbounded=True
    ),
    "rosen-nls": ByDistrict(regression.rosen, ("weighted", "covariates")),
    "multinomial-dirichlet": ByDistrict(dirichlet.fit, ("covariates", "prior"), sampler=True),
    "greiner-quinn": ByDistrict(greiner_quinn.fit, sampler=True),
    "king": ByDistrict(king.fit, sampler=True),
}


def unused(names: Sequence[str]) -> set[str]:
    """The settings that only other methods take."""
    special = {option for method in METHODS.values() for option in method.options}
    return special.difference(*(METHODS[name].options for name in names))


def refuse_unused(names: Sequence[str], spec: TransfersSpec) -> None:
    """A setting that none of these methods takes is an error, not ignored."""
    for option in filter(unused(names).__contains__, spec.changed()):
        takers = [name for name, method in METHODS.items() if option in method.options]
        problem = f"the method {listing(names)} does not take it"
        raise InputError(option, problem, f"Leave it out, or use {listing(takers)}.")
