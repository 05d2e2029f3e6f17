"""The kind of question that two tables ask, and what that says before their totals do."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mrp_ei.inputs.districts import MISCOUNT, District
from mrp_ei.inputs.evidence import Parties
from mrp_ei.inputs.options import OptionKinds
from mrp_ei.rxc import geography
from mrp_ei.rxc.assumptions import Assumptions, KindPriors
from mrp_ei.specs.transfers import Kind
from poststrat import labels, words
from poststrat.arrays import Bools, Floats, divide

# Arithmetic that defines a kind must hold in this share of the units; the rest are miscounts.
NEARLY_ALL = 0.95
# Two totals from one ballot usually differ by less than this fraction, and two elections' by more.
ROLL_OFF = 0.03
# Two elections' totals differ by less than this factor; a population and its votes by more.
LARGEST_TURNOUT_CHANGE = 1.5


@dataclass(frozen=True, eq=False)
class Ties:
    """How a district's options belong together.

    `same` (row, column) ties an option to itself or to its party, and `single` (row) and
    `standing` (column) mark those that are one candidate or party. `local` (column) marks
    candidates who stand only here.
    """

    district: District
    same: Bools
    single: Bools
    standing: Bools
    local: Bools
    added: tuple[str, ...]

    @classmethod
    def of_all(
        cls, districts: Sequence[District], parties: Parties, options: OptionKinds
    ) -> list["Ties"]:
        keys = {
            name: labels.key(name) for name in {n for d in districts for n in (*d.rows, *d.columns)}
        }
        times = Counter(keys[name] for d in districts for name in (*d.rows, *d.columns))
        return [
            cls(
                d,
                np.array(d.rows)[:, None] == np.array([party or "" for party in own]),
                options.candidates(d.rows),
                options.candidates(d.columns),
                np.array([times[keys[column]] == 1 for column in d.columns]),
                options.bookkeeping,
            )
            for d, own in zip(districts, parties, strict=True)
        ]

    @property
    def own(self) -> Bools:
        return np.asarray(self.same & self.single[:, None])

    @property
    def tied(self) -> Bools:
        """The columns that are some candidate's or party's own."""
        return np.asarray(self.own.any(axis=0))

    def share(self, columns: Bools) -> float:
        """Of the votes for candidates."""
        votes = self.district.y.sum(axis=0) * self.standing
        return float(divide(votes @ columns, votes.sum()))

    def own_votes(self) -> tuple[Floats, Floats]:
        """(unit, option): the votes of each option that stands both times, before and after."""
        tied = self.own.any(axis=1)
        return self.district.x[:, tied], self.district.y @ self.own[tied].T


def infer(
    ties: Sequence[Ties], options: OptionKinds, balanced: bool, population: bool, paired: bool
) -> tuple[Kind, str]:
    """The kind, and the reason. Totals are `balanced` if a unit's two are usually within ROLL_OFF.

    `population` says that the first table counts people, not votes. `paired` says that there is
    direct evidence on the cells, in which case no guess may rule one out.
    """
    districts = [t.district for t in ties]
    rows = {row for d in districts for row in d.rows if row not in options.bookkeeping}
    votes = [d.y.sum() for d in districts]
    tied = np.average([t.share(t.tied) for t in ties], weights=votes)
    if population:
        return "groups", "the first table is a population"
    if tied < 0.5 and sum(words.says(words.GROUP, row) for row in rows) > len(rows) / 2:
        return "groups", "the from-options name groups of people"
    if _is_turnout(districts, options):
        return "groups" if tied < 0.5 else "elections", "the only choice is whether to vote"
    if tied < 0.5:
        if balanced:
            return "same-ballot", "the totals are equal and the options are not"
        before = sum(d.x[:, ~np.isin(d.rows, options.bookkeeping)].sum() for d in districts)
        after = sum(d.y[:, ~np.isin(d.columns, options.bookkeeping)].sum() for d in districts)
        if before > LARGEST_TURNOUT_CHANGE * after:
            return "groups", "the first table counts far more people than the second"
        return "elections", "the totals differ"

    by_label = not any((t.own & t.local).any() for t in ties)
    if by_label and balanced and not paired:
        eliminated = any(not t.same.any(axis=1).all() for t in ties)
        if (
            eliminated
            and _nearly_all(ties, "final-round")
            and not _counts_abstainers(ties, options)
        ):
            return "final-round", "the totals are equal, and no finalist loses votes in a unit"
        if _nearly_all(ties, "second-choice") and _few_stay(ties):
            return "second-choice", "the options are the same, but their votes do not repeat"
    if balanced and not _counts_abstainers(ties, options):
        return "same-ballot", "the totals are equal"
    finalists = np.average([t.tied.sum() for t in ties], weights=votes)
    narrowed = any((t.single & ~t.same.any(axis=1)).any() for t in ties)
    if by_label and narrowed and round(finalists) == 2 and tied > NEARLY_ALL:
        return "run-off", "two of the candidates stand again"
    return "elections", "the options are much the same, and the voters are not"


def _is_turnout(districts: Sequence[District], options: OptionKinds) -> bool:
    return bool(options.non_voting) and all(options.votes(d.columns).sum() < 2 for d in districts)


def _counts_abstainers(ties: Sequence[Ties], options: OptionKinds) -> bool:
    """Whether more chose nobody at first than would leave a ballot blank."""
    districts = [t.district for t in ties]
    absent = sum(d.x[:, np.isin(d.rows, options.non_voting)].sum() for d in districts)
    return bool(absent > 0.15 * sum(d.x.sum() for d in districts))


def lasting(
    district: District, parties: Sequence[str | None], kind: Kind, options: OptionKinds
) -> list[str | None]:
    """The ties that mean loyalty.

    Yes to one question on a ballot is not Yes to another, but choosing nobody is the same however
    it is labelled.
    """
    absent = district.x.sum(axis=0) * np.isin(district.rows, options.non_voting)
    coded = {*district.rows} == {"0", "1"}
    nobody = district.rows[absent.argmax()] if absent.any() else None
    return [
        None
        if party and kind == "same-ballot" and (coded or words.says(words.ANSWER, party))
        else party or (nobody if column in options.non_voting else None)
        for column, party in zip(district.columns, parties, strict=True)
    ]


def possible(ties: Ties, kind: Kind, slack: float = 1e-9) -> Bools:
    """(unit): whether the cells that the kind rules out can be empty, to within `slack`."""
    (before, after), d = ties.own_votes(), ties.district
    # The totals are compared as they are fitted: scaled, without what was added to balance them.
    earlier, size = (
        votes @ ~np.isin(names, ties.added)[:, None]
        for votes, names in ((d.x, d.rows), (d.y, d.columns))
    )
    before = before * divide(size, earlier)
    excess = before - after if kind == "final-round" else before + after - size
    return np.asarray((excess <= slack * size).all(axis=1) | (earlier[:, 0] == 0))


def _nearly_all(ties: Sequence[Ties], kind: Kind) -> bool:
    return bool(np.concatenate([possible(t, kind, MISCOUNT) for t in ties]).mean() >= NEARLY_ALL)


def _few_stay(ties: Sequence[Ties]) -> bool:
    """Whether an option's later share surely follows its earlier one with a slope under a half."""
    earlier, later = list[Floats](), list[Floats]()
    for own in ties:
        size = own.district.y.sum(axis=1, keepdims=True)
        for kept, votes in zip((earlier, later), own.own_votes(), strict=True):
            gaps = votes - size * votes.sum(axis=0) / size.sum()
            kept.append(divide(gaps, np.sqrt(size)).ravel())
    x, y = np.concatenate(earlier), np.concatenate(later)
    if x @ x < 1:
        return False
    slope = x @ y / (x @ x)
    return bool(slope + 3 * np.sqrt(np.mean((y - slope * x) ** 2) / (x @ x)) < 0.5)


def ruled_out(ties: Ties, kind: Kind) -> Bools:
    """(row, column): finalists lose nobody, and nobody ranks one candidate twice."""
    if kind == "final-round":
        return np.asarray(ties.own.any(axis=1, keepdims=True) & ~ties.own)
    return np.asarray(
        ties.own & (ties.own.sum(axis=1, keepdims=True) == 1) & (kind == "second-choice")
    )


def priors(
    ties: Ties, kind: Kind, options: OptionKinds, turnover: float, assumed: Assumptions
) -> KindPriors:
    """A district's priors. Those that rest on ties apply as far as its options are tied.

    `turnover` is the fraction by which a unit's two totals usually differ.
    """
    kinds, mixed = assumed.kinds, assumed.mixed_segregation
    x, y = ties.district.x, ties.district.y
    if (turnout := _is_turnout([ties.district], options)) or kind == "groups":
        # Groups that live apart differ in much else. Men and women do neither.
        apart = geography.segregation(x)
        own = kinds["mixed-groups"].towards(kinds["groups"], apart**2 / (apart**2 + mixed**2))
        return replace(own, loyalty=0.0) if turnout else own
    if kind in ("final-round", "second-choice"):
        return kinds[kind]
    own = kinds["run-off"]
    if kind != "run-off":
        same = float(np.clip(2 - 2 * turnover / ROLL_OFF, 0, 1))
        own = kinds["elections"].towards(
            kinds["same-voters"], 1.0 if kind == "same-ballot" else same
        )
    if kind == "same-ballot":
        # Voters split their tickets for local candidates more than for lists of parties.
        own = own.towards(kinds["split-tickets"], min(1.0, 2 * ties.share(ties.tied & ties.local)))
    if (share := ties.share(ties.tied)) >= 0.5:
        return own
    # Without ties, the maps show whether the same parties contest both.
    mix, result = divide(x.sum(axis=0), x.sum()), divide(y.sum(axis=0), y.sum())
    alike = geography.likeness(geography.Maps.of(x, y, assumed).correlations, mix, result)
    partisan = min(1.0, float(alike.max(axis=0) @ result) / assumed.partisan_likeness)
    untied = kinds["unrelated"].towards(kinds["partisan"], partisan)
    # Rows that are spread evenly have no maps to speak of, and could be tied in any way.
    untied = untied.towards(kinds["groups"], 1 / (1 + (geography.segregation(x) / mixed) ** 4))
    return untied.towards(own, 2 * share)
