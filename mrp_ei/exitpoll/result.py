"""The result of an exit poll."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy

from mrp_ei.exitpoll.assumptions import Assumptions
from mrp_ei.exitpoll.coding import Coding
from mrp_ei.exitpoll.context import Context
from mrp_ei.exitpoll.model import Model, attenuation
from mrp_ei.exitpoll.outsiders import Placer
from mrp_ei.exitpoll.passes import Passes
from mrp_ei.exitpoll.tabulation import Tabulator, shares_table, slopes_given_results
from mrp_ei.exitpoll.vote_in_frame import with_vote
from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inputs.reconciling import Returns
from mrp_ei.inputs.voters import CHUNK_ROWS, PLACE, read_voters
from mrp_ei.results.draws import Draws
from mrp_ei.results.result import (
    Result,
    built,
    by_each,
    check_groups,
    draws_from,
    effects_table,
    facts_as,
    parts_of,
    settings_as,
    settings_of,
)
from mrp_ei.results.transfer_draws import TransferDraws
from mrp_ei.runtime import Scratch, single_threaded_blas
from mrp_ei.specs.exit_poll import ExitPollSpec
from mrp_ei.storage.migrations import respelt_formula, saved_terms
from mrp_ei.storage.record import Record
from poststrat import Frame, InputError, labels
from poststrat.arrays import Floats
from poststrat.cells import cross
from poststrat.io import Reader, Source, read_numbers
from poststrat.labels import choose_each
from poststrat.spec import Reading, Shaping

SCORES_FILE = "scores.parquet"
_ARRAYS = ("effects", "unit_sds", "offsets", "expected", "spread")


class PollFacts(NamedTuple):
    voters: int
    units: int
    units_with_results: int
    respondents: int
    whole_votes: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class ExitPoll(Result):
    """Who chose what. `counts` are the districts' results, and `tabulated` the tables by group.

    `effects` is (coefficient, option, draw). `offsets` (unit, option) shift each unit's scores
    to its result, and `expected` are its shares without that.

    Examples
    --------
    >>> poll = mrp_ei.exit_poll("~ age + past_vote", "voters.csv", "precincts.csv")
    >>> scores = poll.scores()
    """

    counts: Draws
    placer: Placer
    effects: Floats
    unit_sds: Floats
    offsets: Floats
    expected: Floats
    spread: Floats
    tabulated: dict[tuple[str, ...], Draws] = field(metadata={"cache": True})
    scores_in: Scratch | Path
    voters: Source | None = None
    kind, settings, facts = "exit-poll", settings_as(ExitPollSpec), facts_as(PollFacts)

    @property
    def options(self) -> list[str]:
        return list(self.placer.returns.options)

    @property
    def _slopes(self) -> Floats:
        return slopes_given_results(self.placer.model.slopes(self.effects), self.placer.returns)

    @property
    def _scores_file(self) -> Path:
        folder = self.scores_in
        if isinstance(folder, Path) and Record.read(folder) != self.record:
            raise InputError(str(folder), "it now holds another run's scores", "Load it again.")
        return (folder.path if isinstance(folder, Scratch) else folder) / SCORES_FILE

    def scores(self) -> pd.DataFrame:
        """Each voter's chance of each option, in the order of the voter file."""
        return read_numbers(self._scores_file)

    def with_voters(self, voters: Source) -> Self:
        """Say where the voter file is, so that a loaded result can tabulate further columns.

        Parameters
        ----------
        voters
            The same people that were fitted.

        Returns
        -------
        ExitPoll

        Examples
        --------
        >>> table = poll.with_voters("voters.csv").summary("sex")
        """
        return replace(self, voters=voters)

    def counts_by(self, by: str | Sequence[str] = ()) -> Draws:
        """Draws of ballots for each option, by any columns of the voter file together."""
        by = check_groups(labels.listed(by), "the voter file")
        own = tuple(name for name in by if name != "district")
        if own and own not in self.tabulated:
            self.tabulated[own] = self._tabulate(own)
        return (self.tabulated[own] if own else self.counts).sum([*by, "option"])

    @contextmanager
    def passes(self, by: Sequence[str]) -> Iterator[Passes]:
        """The voter file read again, with the columns `by`, and checked against the fit."""
        original, model = self.record.inputs["voters"], self.placer.model
        source = original["name"] if self.voters is None else self.voters
        if self.voters is None and not Path(original["name"]).exists():
            problem = "the voter file is needed for this"
            raise InputError(original["name"], problem, "Call with_voters(path or table) first.")
        keys = [*model.coding.keys, *((name, False) for name in by if name not in PLACE)]
        with Scratch(self.settings.scratch) as folder, single_threaded_blas():
            voters = read_voters(source, "voters", keys, folder, self.settings)
            passes, returns = Passes(voters), self.placer.returns
            same = np.array_equal(voters.people, returns.people)
            if not (same and np.allclose(passes.encode(model.coding)[0], self.placer.means)):
                raise voters.error("these are not the voters that were fitted", "Fit again.")
            yield passes

    def _tabulate(self, by: Sequence[str]) -> Draws:
        fitted = self._slopes, self.offsets, self.spread, self.placer.model.assumptions
        with self.passes(by) as passes:
            return Tabulator(passes, self.placer.returns, *fitted, self.record.seed).counts(by)

    def summary(self, by: str | Sequence[str] = (), level: float | None = None) -> pd.DataFrame:
        """Each option's share in every combination of `by`: voters' columns, or `district`.

        Parameters
        ----------
        by
            One column or several. By default, everyone together.
        level
            The probability that an interval holds. By default, the fit's.

        Returns
        -------
        DataFrame
            The columns, `option`, and the `share` with its interval.

        Examples
        --------
        >>> table = poll.summary(["district", "age"])
        """
        return shares_table(self.counts_by(by), self._level(level), self.facts.whole_votes)

    def groups(
        self, by: Sequence[str], level: float | None = None, *, districts: bool = False
    ) -> pd.DataFrame:
        """One long table of shares by each of several columns in turn.

        Parameters
        ----------
        by
            Columns of the voter file.
        level
            The probability that an interval holds. By default, the fit's.
        districts
            Give each district's own.

        Returns
        -------
        DataFrame
            `variable`, `group`, `option`, and the `share` with its interval.

        Examples
        --------
        >>> table = poll.groups(["age", "past_vote"])
        """
        within = ["district"] if districts else []
        return by_each({name: self.summary([*within, name], level) for name in labels.listed(by)})

    def transfers(self, column: str) -> TransferDraws:
        """The table from each label of `column`, such as past party, to each option.

        Parameters
        ----------
        column
            Of the voter file.

        Returns
        -------
        Transfers

        Examples
        --------
        >>> table = poll.transfers("past_vote").matrix()
        """
        return TransferDraws.of(self.counts_by(["district", column]), self.record)

    def add_to(self, frame: Frame | Source, name: str = "vote", by: Sequence[str] = ()) -> Frame:
        """The frame, split by vote, and shifted to the result of each area that has one.

        Parameters
        ----------
        frame
            A frame, or its file.
        name
            Of the new variable.
        by
            The variables that it shares with the voter file. By default, those in the formula.

        Returns
        -------
        Frame

        Examples
        --------
        >>> with_vote = poll.add_to(frame, "vote")
        """
        frame = frame if isinstance(frame, Frame) else Frame.read(frame)
        used = [v for v in frame.variables if labels.among(v, self.placer.model.coding.example)]
        by = choose_each("the frame", "variable", by, frame.variables) or used
        if not by:
            problem = "none of its variables is in the exit poll's formula"
            raise InputError("the frame", problem, "Name those that the voter file has, with by=.")
        return with_vote(frame, name, self.counts_by(by), self.placer.returns)

    def predict(
        self,
        people: Source,
        keep: str | Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Scores for other people. Those in a fitted unit get that unit's shift.

        Parameters
        ----------
        people
            A row for each person, with the formula's columns and perhaps `unit`. It is read as
            the voter file was, but every row is scored.
        keep
            Columns to copy into the result, such as an id.
        columns
            Its names for standard columns, where they differ from the voter file's.

        Returns
        -------
        DataFrame
            A row for each person, in order, and a column for each option.

        Parameters
        ----------
        people
            A table with the formula's columns.

        Returns
        -------
        DataFrame
            A row for each person, and a column for each option.

        Examples
        --------
        >>> scores = poll.predict(pd.read_csv("voters.csv").head())
        """
        own = self.settings.read.get("voters")
        read = {"people": Shaping.parse(**dict(own) | {"where": None})} if own else {}
        reading = self.settings.without(["where"]).replace(read=read)
        reading = reading.replace(columns={**reading.columns, **(columns or {})})
        model, mean, parts = self.placer.model, self.effects.mean(axis=2), []
        with Scratch(self.settings.scratch) as folder:
            file = self.placer.read(people, "people", folder, reading)
            for chunk in self.placer.people(file):
                logits = chunk.design @ mean / attenuation(self.unit_sds)
                logits += OFF_BALLOT * ~chunk.standing
                if (known := chunk.unit >= 0).any():
                    own = model.coding.design(chunk.rows[known])[:, 1:] @ self._slopes.mean(axis=2)
                    logits[known] = own + self.offsets[chunk.unit[known]]
                parts.append(scipy.special.softmax(logits, axis=1))
        scores = pd.DataFrame(np.vstack(parts), columns=self.options)
        if keep := labels.listed(keep):
            if both := [name for name in keep if name in self.options]:
                raise InputError("keep", f"'{both[0]}' is also an option", "Rename that column.")
            plain = Reader(Reading.parse(encoding=reading.encoding))
            tables = plain.chunks(people, "people", keep, (), CHUNK_ROWS)
            kept = pd.concat([table.rows for table in tables], ignore_index=True)
            scores = pd.concat([kept, scores], axis=1)
        return scores.set_axis(people.index) if isinstance(people, pd.DataFrame) else scores

    def coefficients(self, level: float | None = None) -> pd.DataFrame:
        """The formula's effects on each option's logit, which sum to zero over the options."""
        model = self.placer.model
        terms = model.coding.terms.describe()
        values = model.formula_effects(self.effects)
        return effects_table(terms, self.options, values, self._level(level))

    def units(self) -> pd.DataFrame:
        """Each unit's voters and ballots, and each option's share beside the model's."""
        returns = self.placer.returns
        places = returns.places.assign(voters=returns.people, ballots=returns.ballots)
        share = returns.targets / returns.people[:, None]
        share[~returns.counted] = np.nan
        table = cross(places, pd.DataFrame({"option": self.options}))
        return table.assign(share=share.ravel(), expected=self.expected.ravel())

    def tables(self) -> dict[str, pd.DataFrame]:
        settings = self.settings
        tables = {"coefficients.csv": self.coefficients(), "units.csv": self.units()}
        if settings.by:
            tables["groups.csv"] = self.groups(settings.by)
        own = [name for name in settings.by if name != "district"]
        if own and self.counts.labels["district"].nunique() > 1:
            tables["district_groups.csv"] = self.groups(own, districts=True)
        if settings.transfers:
            tables["transfers.csv"] = self.transfers(settings.transfers).summary()
        return tables

    def _write_files(self, folder: Path) -> None:
        shutil.copy(self._scores_file, folder)

    def _parts(self) -> dict[str, Any]:
        model, returns = self.placer.model, self.placer.returns
        parts = {
            "formula": pd.DataFrame({"text": [model.coding.text]}),
            "example": model.coding.example,
            "of_units": model.coding.of_units,
            "means": self.placer.means,
            "places": returns.places,
            "people": returns.people,
            "votes": returns.votes,
            "standing": returns.standing.astype(np.int8),
            **{f"context_{name}": array for name, array in vars(model.context).items()},
            **{name: getattr(self, name) for name in _ARRAYS},
        }
        for i, table in enumerate(self.tabulated.values()):
            parts |= parts_of(f"table{i}", table)
        return parts

    @classmethod
    def _from_parts(cls, counts: Draws, record: Record, parts: dict[str, Any]) -> Self:
        example, of_units = (
            table.assign(**{c: table[c].cat.as_ordered() for c in table.select_dtypes("category")})
            for table in (parts["example"], parts["of_units"])
        )
        text, saved = parts["formula"]["text"][0], list[str]()
        if "assumptions" not in record.settings:
            text, saved = respelt_formula(text), saved_terms(parts["folder"])
        coding = Coding(text, example, of_units, saved)
        # Before format 3, there were no traits, and every term had the same lean.
        none = {
            "context_traits": parts["context_standard"][:, :0],
            "context_term_sorting": np.zeros(len(coding.personal)),
        }
        parts = none | parts
        recorded = record.settings.get("assumptions", {"lean": 0.1})
        assumed = {name: value for name, value in recorded.items() if hasattr(Assumptions, name)}
        context = built(Context, parts, "context_")
        options = list(counts.labels["option"].cat.categories)
        units = (parts["people"], parts["votes"], parts["standing"].astype(bool))
        model = Model(
            coding, context, settings_of(record, ExitPollSpec).model, Assumptions(**assumed)
        )
        placer = Placer(model, Returns(parts["places"], options, *units), parts["means"])
        tables = [draws_from(n, parts) for n in parts if n.removeprefix("table").isdigit()]
        tabulated = {tuple(table.labels.columns[1:-1]): table for table in tables}
        arrays = {name: parts[name] for name in _ARRAYS} | {"scores_in": parts["folder"]}
        return cls(counts, record, placer, **arrays, tabulated=tabulated)

    def __repr__(self) -> str:
        found, by = self.facts, self.settings.by
        table = (self.groups(by) if by else self.summary()).drop(columns=["sd", "count"])
        heading = f"Exit poll of {found.voters:,} voters in {found.units:,} units:"
        return f"{heading}\n{table.round(3).to_string(index=False, max_rows=40)}"
