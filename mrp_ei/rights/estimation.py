"""Fit every contest by every method."""

from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pandas as pd

from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.results.draws import Draws
from mrp_ei.results.transfers import Transfers
from mrp_ei.rights import sharing, uncertainty
from mrp_ei.rights.assumptions import ASSUMED
from mrp_ei.rights.planning import Prepared
from mrp_ei.rights.result import COMPARED
from mrp_ei.rights.sharing import Fitted
from mrp_ei.rights.tables import BOUNDS, DEFAULT, EXTREME_CASES, UNMARKED, Question
from mrp_ei.runtime import stream
from mrp_ei.rxc import api
from mrp_ei.rxc.uncertainty import context_draws
from poststrat import InputError, labels
from poststrat.arrays import Floats, divide
from poststrat.errors import listing


@dataclass(frozen=True, eq=False)
class Estimation:
    """`remarks` gathers each warning of the fits, with the contests that it applies to."""

    ready: Prepared
    notes: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        return [f"{listing(dict.fromkeys(names))}: {text}" for text, names in self.remarks.items()]

    def _remark(self, question: Question, text: str) -> None:
        self.remarks.setdefault(text, []).append(question.contest.name)

    def _flows(self, question: Question, method: str) -> Transfers:
        ready = question.prepared(method, self.ready.spec)
        flows = api.fit(ready)
        for text in flows.record.warnings:
            # What is said of the inputs is the same for every method.
            about_inputs = text in ready.election.warnings or method == DEFAULT
            self._remark(question, text if about_inputs else f"By {method}: {text}")
        return flows

    def principal(self) -> tuple[Draws, Draws]:
        """Votes by contest, group and candidate, and ballots by contest and group."""
        spec, fits = self.ready.spec, []
        context = context_draws(spec.seed, spec.draws)
        for question in self.ready.questions:
            try:
                flows = self._flows(question, spec.methods[0])
            except ConvergenceError as error:
                raise ConvergenceError(f"Contest '{question.contest.name}': {error}") from None
            cells = flows.counts.grid(question.groups, question.columns)
            fits.append(Fitted(question, cells[..., 0], cells[..., 1:], context))
        covariance = self.ready.population.covariance
        if spec.methods[0] == DEFAULT:
            fits, ballots = sharing.shared(fits)
            self.notes.extend(
                f"By their precincts' turnout, {listing(names)} were on one ballot, and share what "
                "they show of each group's turnout."
                for names in ballots
            )
            if covariance is not None:
                fits = [self._widened(fit, covariance) for fit in fits]
        elif covariance is not None:
            self.notes.append(f"The intervals of {spec.methods[0]} take the groups as exact.")
        parts = [_by_contest(list(own)) for _, own in groupby(fits, lambda f: f.question.contest)]
        whole = (Draws.stacked(own) for own in zip(*parts, strict=True))
        votes, voters = (replace(own, labels=labels.encode_columns(own.labels)) for own in whole)
        return votes, voters

    def _widened(self, fit: Fitted, covariance: Floats) -> Fitted:
        """Add the spread of refits to other plausible counts, which are the same in every contest.

        Half the difference within a mirrored pair leaves out the bias that noise alone brings.
        """
        spec, question = self.ready.spec, fit.question
        rng, moves = stream(spec.seed, "group counts"), []
        weights = rng.standard_normal((ASSUMED.refit_pairs, spec.draws))
        for _ in range(ASSUMED.refit_pairs):
            errors = uncertainty.errors(covariance, rng)
            up, down = (
                api.fit(own.prepared(DEFAULT, spec)).counts.grid(own.groups, own.columns)[..., 0]
                for own in (question.moved(errors), question.moved(-errors))
            )
            moves.append(np.log(divide(up, down * (up > 0), 1.0)) / 2)
        weights -= weights.mean(axis=1, keepdims=True)
        return fit.moved(np.stack(moves, axis=2) @ weights / np.sqrt(len(moves)))

    def compared(self) -> pd.DataFrame:
        """Support by the other methods, each on one contest alone, as it is usually run."""
        spec, tables = self.ready.spec, []
        for method in spec.methods[1:]:
            for question in self.ready.questions:
                try:
                    flows = self._flows(question, method).among(question.choices)
                except (ConvergenceError, InputError) as error:
                    self._remark(question, f"{method} gave no estimate. {error}")
                    continue
                extreme = method == EXTREME_CASES
                table = flows.extreme_cases(spec.homogeneous) if extreme else flows.summary()
                table = table[table["to"] != UNMARKED].assign(contest=question.contest.name)
                table = table.rename(columns={"from": "group", "to": "candidate"})
                table = table.drop(columns="share") if method == BOUNDS else table
                tables.append(table.assign(method=method).reindex(columns=COMPARED))
        empty = pd.DataFrame(columns=COMPARED).astype(dict.fromkeys(COMPARED[4:], float))
        return pd.concat(tables, ignore_index=True) if tables else empty


def _by_contest(fits: list[Fitted]) -> tuple[Draws, Draws]:
    question = fits[0].question
    contest, choices = question.contest, len(question.choices)
    tables = [np.dstack([fit.point, fit.values])[:, :choices] for fit in fits]
    ballots = np.mean([table.sum(axis=1) for table in tables], axis=0)
    votes = tables[0]
    if contest.seats > 1:
        shares = [divide(table[:, 0], table.sum(axis=1)) for table in tables]
        votes = np.stack(shares, axis=1) * ballots[:, None]
    cells = [(contest.name, g, c) for g in question.groups for c in contest.candidates]
    named = pd.DataFrame(cells, columns=["contest", "group", "candidate"])
    groups = pd.DataFrame({"contest": contest.name, "group": question.groups})
    votes = votes.reshape(len(cells), -1)
    return Draws(named, votes[:, 0], votes[:, 1:]), Draws(groups, ballots[:, 0], ballots[:, 1:])
