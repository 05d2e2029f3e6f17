"""The result of MRP."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mrp_ei.inputs.settings import choose
from mrp_ei.results.cells import CellModel
from mrp_ei.results.draws import Draws
from mrp_ei.results.record import Record
from mrp_ei.results.result import Result, by_each, check_groups, draws_from, parts_of
from poststrat import Frame
from poststrat.frame import cross
from poststrat.labels import listed

_MODEL_ARRAYS = ("person", "stratum", "person_design", "area_design", "coefficients")


def grouping(frame: Frame, by: str | Sequence[str], source: str) -> list[str]:
    """The frame's own spelling of variables to report by."""
    known = [*frame.variables, *frame.areas.columns]
    return check_groups([choose(source, "column", name, known) for name in listed(by)], source)


@dataclass(frozen=True, eq=False, repr=False)
class Opinion(Result):
    """How many people in each area choose each option."""

    model: CellModel
    terms: pd.DataFrame
    group_sds: Draws

    @property
    def options(self) -> list[str]:
        return list(self.model.options)

    def counts_by(self, by: str | Sequence[str] = "area") -> Draws:
        """Draws of people choosing each option, in any grouping of the frame."""
        by = grouping(self.model.frame, by, "the frame")
        if set(by) <= {"area"}:
            return self.counts.sum([*by, "option"])
        return self.model.poststratify(by)

    def summary(self, by: str | Sequence[str] = "area", level: float | None = None) -> pd.DataFrame:
        """Each option's share and chance of leading, by area or any grouping. `by=[]`: nation."""
        counts = self.counts_by(by)
        shares = counts.shares(list(counts.labels.columns[:-1])).summary(self._level(level))
        return shares.assign(p_win=self._wins(counts).point, count=counts.point)

    def _wins(self, counts: Draws) -> Draws:
        values = counts.values.reshape(-1, len(self.options), counts.values.shape[1])
        leads = values.argmax(axis=1)[:, None] == np.arange(len(self.options))[:, None]
        return Draws.around_mean(counts.labels, leads.reshape(counts.values.shape).astype(float))

    def national(self, level: float | None = None) -> pd.DataFrame:
        return self.summary([], level)

    def seats(self, level: float | None = None) -> pd.DataFrame:
        """How many areas each option leads in, and its chance of leading in the most."""
        seats = self._wins(self.counts).sum(["option"])
        most = seats.values == seats.values.max(axis=0)
        summary = seats.summary(self._level(level), "seats")
        return summary.assign(p_win=(most / most.sum(axis=0)).mean(axis=1))

    def groups(self, by: Sequence[str], level: float | None = None) -> pd.DataFrame:
        """One long table of shares by each of several variables in turn."""
        names = grouping(self.model.frame, by, "the frame")
        return by_each({name: self.summary(name, level).drop(columns="p_win") for name in names})

    def coefficients(self, level: float | None = None) -> pd.DataFrame:
        """Effects on each option's logit, which sum to zero over the options."""
        values = self.model.coefficients / self.terms["spread"].to_numpy()[:, None, None]
        labels = cross(self.terms[["term", "level"]], pd.DataFrame({"option": self.options}))
        draws = Draws.around_mean(labels, values.reshape(len(labels), -1))
        return draws.summary(self._level(level), "effect")

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "estimates.csv": self.summary(),
            "national.csv": self.national(),
            "seats.csv": self.seats(),
        }
        if by := self.record.settings["by"]:
            tables["groups.csv"] = self.groups(by)
        return tables

    def _parts(self) -> dict[str, Any]:
        frame = self.model.frame
        return {
            "areas": frame.areas,
            "cells": frame.cells,
            "people": frame.counts,
            "terms": self.terms,
            **{name: getattr(self.model, name) for name in _MODEL_ARRAYS},
            **parts_of("group_sds", self.group_sds),
        }

    @classmethod
    def _from_parts(
        cls, counts: Draws, record: Record, parts: dict[str, Any], folder: Path
    ) -> Self:
        frame = Frame(parts["areas"], parts["cells"], parts["people"])
        options = list(counts.labels["option"].cat.categories)
        model = CellModel(frame, options, *(parts[name] for name in _MODEL_ARRAYS))
        return cls(counts, record, model, parts["terms"], draws_from("group_sds", parts))

    def __repr__(self) -> str:
        national = self.national()[["option", "share", "lower", "upper"]].round(3)
        heading = f"Opinion in {len(self.model.frame.areas):,} areas. Nationally:"
        return f"{heading}\n{national.to_string(index=False)}"
