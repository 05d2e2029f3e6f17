"""The result of MRP."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mrp_ei.mrp.adjustment import Adjustment
from mrp_ei.mrp.past_election import PastElection, absent_options
from mrp_ei.mrp.timeline import Timeline
from mrp_ei.results.cells import CellModel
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
    stacked,
)
from mrp_ei.runtime import single_threaded_blas
from mrp_ei.specs.estimate import EstimateSpec
from mrp_ei.storage.record import Record
from poststrat import InputError, labels
from poststrat.arrays import Floats, blocks, sum_by
from poststrat.labels import choose, choose_each

MEAN = "mean"


def grouping(known: Sequence[str], by: str | Sequence[str], source: str) -> list[str]:
    """The frame's own spelling of variables to report by."""
    return check_groups(choose_each(source, "column", by, known), source)


class SurveyFacts(NamedTuple):
    """`calibrated` names the levels of any known results, and `scenario` has each change made."""

    respondents: int
    effective_respondents: float = 0.0
    calibrated: str | None = None
    areas_calibrated: int = 0
    scenario: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Opinion(Result):
    """An estimate for every area: of `Choices` among options, or of the `Average` of a number.

    `counts` has every modelled option, excluded ones too. `flows` splits them by past vote.
    `sample` is respondents (area, option). `checks` holds diagnostic tables by name. If
    the survey has dates, all is for the reference date, and `timeline` leads to the others.

    Examples
    --------
    >>> opinion = mrp_ei.estimate("vote ~ (1|age) + (1|area)", "survey.csv", "frame.csv")
    >>> table = opinion.seats()
    """

    counts: Draws
    model: CellModel
    terms: pd.DataFrame
    group_sds: Draws
    flows: Draws | None
    sample: Floats
    checks: dict[str, pd.DataFrame]
    adjustment: Adjustment
    timeline: Timeline | None = None

    settings, facts = settings_as(EstimateSpec), facts_as(SurveyFacts)

    @property
    def options(self) -> list[str]:
        """The options that are reported."""
        return [o for o in self.model.options if o not in self.settings.exclude]

    @abstractmethod
    def shares(self, by: str | Sequence[str] = "area") -> Draws:
        """Draws of each option's share."""

    @abstractmethod
    def summary(self, by: str | Sequence[str] = "area", level: float | None = None) -> pd.DataFrame:
        """Each option's share and chance of leading, by area or any grouping.

        Parameters
        ----------
        by
            Any of the frame's variables together. `[]` is the nation.
        level
            The probability that an interval holds. By default, the fit's.

        Returns
        -------
        DataFrame
            The grouping, `option`, `share`, `sd`, `lower`, `upper`, `p_win` and `count`.

        Examples
        --------
        >>> table = opinion.summary(["area", "age"])
        """

    def national(self, level: float | None = None) -> pd.DataFrame:
        """The summary of all the areas together."""
        return self.summary([], level)

    def groups(self, by: Sequence[str], level: float | None = None) -> pd.DataFrame:
        """One long table of shares by each of several variables in turn.

        Parameters
        ----------
        by
            The frame's variables.
        level
            The probability that an interval holds. By default, the fit's.

        Returns
        -------
        DataFrame
            `variable`, `group`, `option`, and the `share` with its interval.

        Examples
        --------
        >>> table = opinion.groups(["age", "sex"])
        """
        names = grouping(self.model.variables, by, "the frame")
        return by_each({name: self.summary(name, level).drop(columns="p_win") for name in names})

    def contrast(
        self,
        variable: str,
        first: str,
        second: str,
        by: str | Sequence[str] = (),
        level: float | None = None,
    ) -> pd.DataFrame:
        """Shares in group `first` of a variable less those in `second`, and the chance it is more.

        With the variable `option`, this is one option's lead over another.

        Parameters
        ----------
        variable
            One of the frame's, or `option`.
        first, second
            Two of its groups.
        by
            Give the difference within each of these groups.
        level
            The probability that an interval holds. By default, the fit's.

        Returns
        -------
        DataFrame
            The `difference` with its interval, and `p_positive`.

        Examples
        --------
        >>> lead = opinion.contrast("option", "Anchor", "Beacon", by="area")
        """
        own = [] if variable == "option" else grouping(self.model.variables, variable, "the frame")
        shares, column = self.shares([*own, *labels.listed(by)]), (*own, "option")[0]
        names, others = shares.labels[column].map(labels.tidy), shares.labels.drop(columns=column)
        sides = [names == choose("the result", column, n, names.unique()) for n in (first, second)]
        code, groups = labels.distinct_rows(others, list(others.columns))
        sign: Floats = sides[0].to_numpy(float) - sides[1].to_numpy(float)
        point, values = (
            sum_by(code, (sign * part.T).T, len(groups)) for part in (shares.point, shares.values)
        )
        gap = Draws(groups, point, values).where(np.bincount(code, np.abs(sign)) == 2)
        table = gap.summary(self._level(level), "difference")
        return table.assign(p_positive=(gap.values > 0).mean(axis=1))

    def _dated(self) -> Timeline:
        if self.timeline is None:
            remedy = "Estimate with date and track, from a survey with two dates or more."
            raise InputError("the result", "it has no dates", remedy)
        return self.timeline

    @property
    def dates(self) -> list[str]:
        """The dates of the tracking tables, oldest first."""
        return [str(date) for date in self._dated().dates["date"]]

    @abstractmethod
    def _of(self, model: CellModel) -> Self:
        """With another model of the same frame."""

    def on(self, date: object) -> Self:
        """The estimate on another date, with every table and method that this one has.

        Parameters
        ----------
        date
            Written as the survey writes dates. It may lie between two waves.

        Returns
        -------
        Opinion
        """
        with single_threaded_blas():
            return replace(self._of(self._dated().on(self.model, date)), timeline=None)

    def track(self, by: str | Sequence[str] = "area", level: float | None = None) -> pd.DataFrame:
        """Shares on every date.

        Parameters
        ----------
        by
            Any grouping of the frame. `by=[]` is the nation.
        level
            Of the intervals.

        Returns
        -------
        pandas.DataFrame
            `date`, the grouping, `option`, `share`, `sd`, `lower` and `upper`.
        """
        return _through({date: self.on(date).summary(by, level) for date in self.dates})

    def change(
        self,
        first: object = None,
        last: object = None,
        by: str | Sequence[str] = "area",
        level: float | None = None,
    ) -> pd.DataFrame:
        """The change in each share between two dates.

        Parameters
        ----------
        first, last
            By default, the first and last of `dates`.
        by, level
            As in `track`.

        Returns
        -------
        pandas.DataFrame
            The shares `first` and `last`, their `change` with its interval, and `p_rise`.
        """
        ends = (self.dates[i] if date is None else date for i, date in [(0, first), (-1, last)])
        before, after = (self.on(date).shares(by) for date in ends)
        # The two dates' draws go together, so what they share cancels.
        moves = Draws(after.labels, after.point - before.point, after.values - before.values)
        table = moves.summary(self._level(level), "change")
        for name, shares in {"last": after, "first": before}.items():
            table.insert(len(after.labels.columns), name, shares.point, allow_duplicates=True)
        return table.assign(p_rise=(moves.values > 0).mean(axis=1))

    def _tracked(self, date: str) -> dict[str, pd.DataFrame]:
        then, by = self.on(date), self.settings.by
        tables = {"tracking.csv": then.summary(), "national_tracking.csv": then.national()}
        return tables | ({"group_tracking.csv": then.groups(by)} if by else {})

    @abstractmethod
    def raw(self) -> pd.DataFrame:
        """The survey's own unweighted figures, in the areas that have respondents."""

    def coefficients(self, level: float | None = None) -> pd.DataFrame:
        """Each coefficient's effect on each option's logit, in the predictors' own units.

        With two options it is the usual log-odds ratio. With more, effects sum to zero over them.
        """
        terms, drawn, tables = self.terms, self.model.coefficients, []
        spread, intercept = terms["spread"].to_numpy(), terms["term"].eq("Intercept").to_numpy()
        centre = terms["centre"].to_numpy() / spread if "centre" in terms else 0 * spread
        at_zero = np.tensordot(centre[centre != 0], drawn[centre != 0], axes=1)
        for rows in blocks(drawn):
            values = drawn[rows] / spread[rows, None, None]
            values[intercept[rows]] -= at_zero
            tables.append(
                effects_table(terms.iloc[rows], self.model.options, values, self._level(level))
            )
        return pd.concat(tables, ignore_index=True)

    def priors(self) -> pd.DataFrame:
        """Each term's prior. `estimate(priors={term: scale})` sets them."""
        return self.checks.get("priors", pd.DataFrame(columns=["term", "prior", "scale"]))

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"estimates.csv": self.summary(), "national.csv": self.national()}
        tables["coefficients.csv"] = self.coefficients()
        if by := self.settings.by:
            tables["groups.csv"] = self.groups(by)
        if self.timeline and self.settings.track:
            # Only one date's draws are held at a time.
            found = {date: self._tracked(date) for date in self.dates}
            for name in found[self.dates[0]]:
                tables[name] = _through({date: own[name] for date, own in found.items()})
            tables |= {"change.csv": self.change(), "national_change.csv": self.change(by=[])}
        return tables | {f"{name}.csv": table for name, table in self.checks.items()}

    def _parts(self) -> dict[str, Any]:
        return {
            "terms": self.terms,
            "sample": self.sample,
            "fixed": self.adjustment.fixed,
            "recall": self.adjustment.recall * np.ones(len(self.model.options)),
            **(self.adjustment.past.parts() if self.adjustment.past else {}),
            **self.model.parts(),
            **{
                f"timeline_{k}": v
                for k, v in (vars(self.timeline) if self.timeline else {}).items()
            },
            **parts_of("group_sds", self.group_sds),
            **(parts_of("flows", self.flows) if self.flows else {}),
            **{f"check_{name}": table for name, table in self.checks.items()},
        }

    @classmethod
    def _from_parts(cls, counts: Draws, record: Record, parts: dict[str, Any]) -> Self:
        model = CellModel.from_parts(parts)
        if "offsets" not in parts:
            # Format 1 had no record of the sample.
            parts["sample"] = np.zeros((0, 0))
            parts["fixed"] = model.offsets[..., 0]
        settings = settings_of(record, EstimateSpec)
        past = PastElection.from_parts(parts, absent_options(model.options, settings.roles))
        stages = (past, settings.unflatten, parts.get("recall", 0.0))
        adjustment = Adjustment(parts["fixed"], settings.survey_error, record.seed, *stages)
        flows = draws_from("flows", parts) if "flows" in parts else None
        checks = {
            name.removeprefix("check_"): table.astype(
                dict.fromkeys(table.select_dtypes("category"), "str")
            )
            for name, table in parts.items()
            if name.startswith("check_")
        }
        fitted = (model, parts["terms"], draws_from("group_sds", parts))
        timeline = built(Timeline, parts, "timeline_") if "timeline_dates" in parts else None
        return cls(counts, record, *fitted, flows, parts["sample"], checks, adjustment, timeline)

    def __repr__(self) -> str:
        national = self.national()[["option", "share", "lower", "upper"]].round(3)
        heading = f"Opinion in {len(self.model.frame.areas):,} areas. Nationally:"
        return f"{heading}\n{national.to_string(index=False)}"


def _through(by_date: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return stacked(by_date, "date").drop(columns=["p_win", "count"], errors="ignore")
