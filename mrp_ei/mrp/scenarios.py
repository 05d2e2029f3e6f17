"""What if: changes to a fitted estimate, made to every draw without refitting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.places import Results
from mrp_ei.mrp.calibration import Tabulated, roughly_calibrated, tabulated
from mrp_ei.mrp.coarse import NOBODY, at_mean, coarse
from mrp_ei.results.cells import CellModel
from mrp_ei.specs.scenario import ScenarioSpec
from poststrat import InputError
from poststrat.arrays import Bools, Floats, divide, normalised
from poststrat.errors import listing
from poststrat.labels import choose

# The draws on which a swing is found.
SWING_DRAWS = 200


@dataclass(frozen=True, eq=False)
class Ballot:
    """Shares are among the `reported` options, and only `contenders` can be voted for."""

    options: list[str]
    reported: Bools
    contenders: Bools

    def place(self, name: str, setting: str) -> int:
        return self.options.index(choose(setting, "option", name, self.options))

    def marked(self, names: Sequence[str], setting: str) -> Bools:
        return np.isin(range(len(self.options)), [self.place(name, setting) for name in names])

    def values(self, by_option: Mapping[str, float], setting: str) -> Floats:
        found = np.zeros(len(self.options))
        found[[self.place(name, setting) for name in by_option]] = list(by_option.values())
        return found


def changed(
    model: CellModel, ballot: Ballot, spec: ScenarioSpec, known: Sequence[Results], seed: int
) -> Tabulated:
    """The national vote changes first, then turnout, and then voters move."""
    known, shifts_of = [*known], None
    if spec.national:
        shares = ballot.values(spec.national, "national")
        known.append(_nation(model, ballot, shares, list(spec.national), "national"))
    if spec.swing:
        if any(not results.level for results in known):
            raise InputError("swing", "the national vote is already given", "Give one of the two.")
        swing = _swing(model, ballot, spec.swing)

        def shifts_of(_: slice) -> Floats:
            return swing

    found = tabulated(model, known, seed, shifts_of)
    model, people = found.model, found.people
    cells, areas, moves = _turnout(model, ballot, spec.turnout)
    if (cells != 1).any() or (areas != 1).any():
        frame = replace(model.frame, counts=model.frame.counts * areas[:, None] * cells)
        given = model.given and replace(model.given, frame=frame, totals=None)
        model = replace(model, frame=frame, given=given)
        people = tabulated(model).people
    moves = _moves(moves, people.mean(axis=3, dtype=float), model.frame.areas, ballot, spec)
    if (moves == np.eye(len(ballot.options))).all():
        return Tabulated(model, people)
    for batch in model.batches():
        people[..., batch] = moves.mT @ people[..., batch]
    return Tabulated(replace(model, moves=moves), people)


def _nation(
    model: CellModel, ballot: Ballot, shares: Floats, names: list[str], setting: str
) -> Results:
    named = ballot.marked(names, setting)
    if (named & ~ballot.reported).any():
        problem = f"{listing(np.array(ballot.options)[named & ~ballot.reported])} is excluded"
        raise InputError(setting, problem, "Name options that are reported.")
    complete = (named == ballot.reported).all()
    if (shares < 0).any() or (abs(shares.sum() - 1) > 0.03 if complete else shares.sum() >= 1):
        problem = f"the shares would be {', '.join(f'{share:.3g}' for share in shares[named])}"
        raise InputError(setting, problem, "Give fractions that are positive, and leave 1 in all.")
    place, votes = np.zeros(len(model.offsets), dtype=np.int64), shares[None]
    found = votes, named, None if complete else ballot.reported, 0 * votes
    return Results(setting, "", ["the nation"], place, *found, {}, [], "share", named[None])


def _swing(model: CellModel, ballot: Ballot, swing: Mapping[str, float]) -> Floats:
    """One shift for all draws, so that the national vote is as uncertain as it was."""
    small, names = coarse(model).take(slice(SWING_DRAWS)), list(swing)
    named, centre = ballot.marked(names, "swing"), at_mean(small)

    def shares(own: CellModel) -> Floats:
        people = own.by_area().sum(axis=(0, 2)) * ballot.reported
        return np.asarray(people / people.sum() * named)

    change = ballot.values(swing, "swing")
    wanted, aim = shares(small) + change, shares(centre) + change
    # The mean of the draws does not move quite as the draw at their mean does.
    for _ in range(3):
        shifts = roughly_calibrated(centre, [_nation(model, ballot, aim, names, "swing")])
        aim = aim * divide(wanted, shares(small.shifted(shifts)))
    return shifts


def _in_group(table: pd.DataFrame, column: str, group: str, setting: str) -> Bools:
    names = table[column].astype("str")
    return np.asarray(names == choose(setting, column, group, names.dropna().unique()))


def _turnout(
    model: CellModel, ballot: Ballot, turnout: Mapping[str, Mapping[str, float]]
) -> tuple[Floats, Floats, Floats]:
    """Factors for cell types and areas, and as moves (given option, option, new option)."""
    frame, options = model.frame, pd.DataFrame({"option": ballot.options})
    given = pd.DataFrame(
        {model.given.name: model.given.options} if model.given else {}, range(model.splits)
    )
    tables = (frame.cells, frame.areas, given, options)
    factors = [np.ones(len(table)) for table in tables]
    for name, groups in turnout.items():
        column = choose("turnout", "column", name, [*model.variables, "option"])
        for table, own in zip(tables, factors, strict=True):
            for group, factor in groups.items() if column in table else ():
                own[_in_group(table, column, group, "turnout")] *= factor
    if not all(own.any() for own in factors):
        raise InputError("turnout", "nobody would vote", "Give factors above 0.")
    return factors[0], factors[1], factors[2][:, None, None] * np.diag(factors[3])


def _within(areas: pd.DataFrame, names: Sequence[str]) -> Bools:
    inside = np.full(len(areas), not names)
    for name in names:
        column, colon, group = name.partition(":")
        if not colon or (areas["area"] == name).any():
            column, group = "area", name
        inside |= _in_group(
            areas, choose("within", "column", column, areas.columns), group, "within"
        )
    return inside


def _moves(
    turnout: Floats, people: Floats, areas: pd.DataFrame, ballot: Ballot, spec: ScenarioSpec
) -> Floats:
    """(area, given option, option, new option), from mean `people` (area, given option, option)."""
    stay, inside = np.eye(len(ballot.options)), _within(areas, spec.within)[:, None]
    undecided = ballot.marked(spec.undecided, "undecided")
    gone = undecided | ballot.marked(spec.stand_down, "stand-down") & inside
    votes = people.sum(axis=1)
    available = (votes > NOBODY * votes.sum(axis=1, keepdims=True)) & ~gone
    moves = np.broadcast_to(turnout, (*people.shape, len(stay)))

    def then(fractions: Floats) -> Floats:
        """`fractions` (area, given option, option, new option) move, and the rest stay."""
        return np.asarray(moves @ (fractions + stay * (1 - fractions.sum(axis=3, keepdims=True))))

    def now() -> Floats:
        return np.asarray((people[..., None, :] @ moves)[:, :, 0])

    stated = 0 * stay
    for name, fractions in spec.move.items():
        stated[ballot.place(name, "move")] = ballot.values(fractions, "move")
    if (stated.sum(axis=1) > 1 + 1e-9).any():
        raise InputError("move", "one option's fractions add up to over 1", "Lower them.")
    moves = then(stated * ((inside | undecided)[..., None] & available[:, None])[:, None])

    chosen = now() * (available & ballot.contenders)[:, None]
    # Where nobody with a past vote chooses what is left, they go as their whole area does.
    chosen += NOBODY * chosen.sum(axis=1, keepdims=True)
    if empty := areas["area"][~chosen.any(axis=(1, 2)) & (votes * gone).any(axis=1)].tolist():
        problem = f"no option would be left in area {listing(empty)}"
        raise InputError("stand-down", problem, "Name fewer options, or use --within.")
    moves = then(gone[:, None, :, None] * normalised(chosen, 2)[:, :, None])

    for names, fraction in spec.squeeze.items():
        bloc = ballot.marked(names.split(","), "squeeze")
        if (bloc & ballot.contenders).sum() < 2:
            raise InputError("squeeze", f"'{names}' is not two parties", "Write A,B=0.3.")
        standing = available & bloc & ballot.contenders
        best = stay[(now().sum(axis=1) * standing).argmax(axis=1)] * standing * inside
        moves = then(fraction * (bloc[:, None] * best[:, None])[:, None])
    return moves
