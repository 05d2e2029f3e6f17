"""Whatever is added to a table of votes, it gives the clean table's counts or names the cause."""

import numpy as np
import pandas as pd
import pytest
from simulated import LOYAL, long

import mrp_ei
from mrp_ei import InputError
from mrp_ei.inputs.targets import read_results
from mrp_ei.rxc.api import prepare
from mrp_ei.specs.transfers import TransfersSpec
from poststrat.io import read_table

OPTIONS, KEYS = list("ABC"), ["district", "unit"]
SEEDS = range(2)


def elections(seed, mix=(3, 3, 2), chances=LOYAL, turnout=0.0, units=40):
    rng = np.random.default_rng(seed)
    x = rng.multinomial(rng.integers(200, 1200, units), rng.dirichlet(mix, units))
    y = rng.multinomial(x, chances).sum(axis=1)
    y = (y * np.exp(rng.normal(0, turnout, (units, 1)))).round().astype(int)
    keys = pd.DataFrame({"district": [f"D{i % 2}" for i in range(units)], "unit": range(units)})
    sides = (keys.join(pd.DataFrame(votes, columns=OPTIONS)) for votes in (x, y))
    return [side.sort_values(KEYS, ignore_index=True) for side in sides]


def joined(before, after, **settings):
    return prepare(TransfersSpec.parse(before=before, after=after, **settings)).election


def assert_same(found, clean):
    assert len(found.districts) == len(clean.districts)
    for one, other in zip(found.districts, clean.districts, strict=True):
        assert (one.units, one.rows, one.columns) == (other.units, other.rows, other.columns)
        np.testing.assert_allclose(np.hstack([one.x, one.y]), np.hstack([other.x, other.y]))


def size(table):
    return table[OPTIONS].sum(axis=1)


def electors(table, rng):
    return (size(table) / rng.uniform(0.55, 0.75, len(table))).round()


COUNTS = {
    "total": lambda t, rng: {"Samtals": size(t)},
    "total a few off": lambda t, rng: {"Samtals": size(t) + rng.integers(-2, 3, len(t))},
    "subtotal": lambda t, rng: {"Blokk": t["A"] + t["C"]},
    "both": lambda t, rng: {"Blokk": t["A"] + t["C"], "Samtals": size(t)},
    "ballots": lambda t, rng: {"Atkvæði": size(t) + rng.poisson(0.03 * size(t))},
    "named electorate": lambda t, rng: {"Wahlberechtigte": electors(t, rng)},
    "electorate": lambda t, rng: {"Kjörskrá": electors(t, np.random.default_rng(0))},
    "official": lambda t, rng: {
        "Inscrits": electors(t, rng),
        "Votants": size(t) + (spoilt := rng.poisson(5, len(t))),
        "Nuls": spoilt,
        "Exprimés": size(t),
    },
}
DESCRIPTIONS = {
    "year": lambda t, rng: {"Ár": 2024},
    "serial": lambda t, rng: {"Röð": 26000 + np.arange(len(t))},
    "from zero": lambda t, rng: {"Röð": np.arange(len(t))},
    "date": lambda t, rng: {"Dagur": 20241130},
    "one percentage": lambda t, rng: {"hA": (100 * t["A"] / size(t)).round()},
    "shuffled serial": lambda t, rng: {"Röð": 1 + rng.permutation(len(t))},
    "code": lambda t, rng: {"Svæði": np.random.default_rng(0).integers(1e5, 1e6, len(t))},
    "county": lambda t, rng: {"Sýsla": 301 + 2 * (t["unit"] // 10)},
    "position": lambda t, rng: {
        "lat": rng.normal(40, 1, len(t)),
        "lon": rng.normal(-70, 1, len(t)),
    },
    "percentages": lambda t, rng: {f"h{o}": (100 * t[o] / size(t)).round(1) for o in OPTIONS},
    "whole percentages": lambda t, rng: {f"h{o}": (100 * t[o] / size(t)).round() for o in OPTIONS},
    "one fraction": lambda t, rng: {"hA": t["A"] / size(t)},
    "turnout": lambda t, rng: {
        "Electors": (people := electors(t, rng)),
        "Kjörsókn": (100 * size(t) / people).round(1),
    },
}


@pytest.mark.parametrize(("seed", "sides"), [(0, (0, 1)), (1, (1,))])
@pytest.mark.parametrize(
    ("kind", "layout"),
    [*((k, pd.DataFrame) for k in COUNTS | DESCRIPTIONS), *((k, long) for k in COUNTS)],
)
def test_added_columns_change_nothing(seed, sides, kind, layout):
    rng, clean = np.random.default_rng(seed), elections(seed)
    added = (COUNTS | DESCRIPTIONS)[kind]
    tables = [t.assign(**added(t, rng)) if i in sides else t for i, t in enumerate(clean)]
    found = joined(*map(layout, tables))
    assert_same(found, joined(*clean))
    assert set(found.roles["to"]) == set(added(clean[1], rng))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", [pd.DataFrame, long])
@pytest.mark.parametrize("kind", ["subtotals", "own labels", "district", "grand total"])
def test_added_rows_change_nothing(seed, layout, kind):
    def with_totals(table):
        sums = table.groupby("district", as_index=False)[OPTIONS].sum()
        sums["A"] += seed
        grand = sums[OPTIONS].sum().to_frame().T.assign(district="Landið", unit="Alls")
        rows = {
            "subtotals": [sums.assign(unit="Samtals")],
            "own labels": [sums.assign(unit=sums["district"] + " alls"), grand],
            "district": [table.assign(district="Landið")],
            "grand total": [grand],
        }
        return layout(pd.concat([table, *rows[kind]]).sample(frac=1, random_state=seed))

    clean = elections(seed)
    assert_same(joined(*map(with_totals, clean)), joined(*clean))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("turnout", [0, 0.08])
def test_a_party_that_wins_everywhere_is_a_party(seed, turnout):
    chances = np.array([[0.9, 0.06, 0.04], [0.2, 0.7, 0.1], [0.2, 0.2, 0.6]])
    before, after = elections(seed, (40, 7, 4), chances, turnout)
    assert (before["A"] > size(before) / 2).all()
    assert all(d.rows[:3] == d.columns[:3] == OPTIONS for d in joined(before, after).districts)


@pytest.mark.parametrize("seed", SEEDS)
def test_electors_that_changed_are_never_a_party(seed):
    rng, clean = np.random.default_rng(seed), elections(seed, turnout=0.08)
    people = electors(clean[0], rng)
    grown = (people * rng.normal(1.01, 0.02, len(people))).round()
    tables = clean[0].assign(Kjörskrá=people), clean[1].assign(Kjörskrá=grown)
    with pytest.raises(InputError, match="'Kjörskrá' outnumbers"):
        joined(*tables)
    assert_same(joined(*tables, roles={"Kjörskrá": "electorate"}), joined(*clean))


@pytest.mark.parametrize("layout", [pd.DataFrame, long])
def test_a_misspelt_district_is_refused_and_an_absent_one_left_out(layout):
    before, after = map(layout, elections(0))
    with pytest.raises(InputError, match="'DO' has just the rows that 'D0' lacks"):
        joined(before, after.assign(district=["DO", *after["district"][1:]]))
    assert list(joined(before, after[after["district"] == "D0"]).left_out) == ["D1"]


def two_offices(**columns):
    before, after = elections(0)
    other = elections(1)[1][OPTIONS]
    other = (other.T * size(after) * 0.98 / size(other)).T.round().set_axis(list("XYZ"), axis=1)
    tables = long(after), long(after[KEYS].join(other))
    marked = (t.assign(**{k: v[i] for k, v in columns.items()}) for i, t in enumerate(tables))
    return before, after, pd.concat(marked)


@pytest.mark.parametrize("column", ["office", "embætti", None])
def test_mixed_contests_are_refused(column):
    before, after, mixed = two_offices(**{column: ["Mayor", "Judge"]} if column else {})
    with pytest.raises(InputError, match=f"mixes contests: column '{column}'" if column else "mix"):
        joined(before, mixed)
    if column:
        assert_same(joined(before, mixed, to_where=[f"{column}=Mayor"]), joined(before, after))


def test_a_column_of_parties_is_not_one_of_contests():
    before, after = elections(0)
    rows = long(after).assign(party=lambda t: t["option"].map({"A": "L", "B": "R", "C": "R"}))
    assert_same(joined(before, rows), joined(before, after))


@pytest.mark.parametrize("said", [{"Vote For": 3}, {"contest": "Council (Vote for 3)"}, {}])
def test_a_multi_seat_contest_needs_its_seats(said):
    before, after = elections(0)
    tripled = long(after).assign(votes=lambda t: 3 * t["votes"], **said)
    with pytest.raises(InputError, match=r"multi-seat.*--seats"):
        joined(before, tripled)
    found = joined(before, tripled, seats=3)
    assert_same(found, joined(before, after))


def test_overlapping_shares_are_refused():
    before, after = elections(0)
    shares = before[OPTIONS].div(size(before), axis=0).add_prefix("in ")
    both = after.join(shares).assign(total=size(after), **{"in B": lambda t: t["in B"] + 0.1})
    with pytest.raises(InputError, match="overlap"):
        joined(both, both, from_columns=["in A", "in B", "in C"], to_columns=OPTIONS)
    (first, _) = joined(both, both, from_columns=["in A"], to_columns=OPTIONS).districts
    assert first.rows == ["in A", "Remainder"]
    np.testing.assert_allclose(first.x[:, 0], before["A"][:20])


def test_a_party_called_left_keeps_its_own_votes():
    before, after = (t.rename(columns={"C": "Left"}) for t in elections(0, turnout=0.1))
    found = joined(before, after)
    assert found.kinds.bookkeeping == ("Entered", "Left the electorate")
    assert (
        sum(d.y[:, d.columns.index("Left")].sum() for d in found.districts) == after["Left"].sum()
    )


def test_non_voters_are_typed_and_never_merged():
    before, after = (t.rename(columns={"C": "Heima"}) for t in elections(0))
    spec = TransfersSpec.parse(before=before, after=after, merge_below=0.49)
    assert "Heima" not in prepare(spec).reported[0].columns
    prepared = prepare(spec.replace(roles={"Heima": "non-voting"}))
    assert prepared.election.kinds.non_voting == ("Heima",)
    assert "Heima" in prepared.reported[0].columns


@pytest.mark.parametrize("options", [["A", "not A"], OPTIONS])
@pytest.mark.parametrize("kind", sorted((COUNTS | DESCRIPTIONS).keys() - {"code", "electorate"}))
def test_known_results_ignore_added_columns(kind, options):
    clean, rng = elections(0)[0].sort_values("unit"), np.random.default_rng(0)
    areas = pd.DataFrame({"area": pd.Categorical(clean["unit"].astype(str))})
    table = clean.assign(**(COUNTS | DESCRIPTIONS)[kind](clean, rng))
    table = table.drop(columns="district").rename(columns={"unit": "area"})
    found = read_results(read_table(table, "results"), areas, options, [])
    np.testing.assert_allclose(found.by_area[:, 0], clean["A"] / size(clean))


def test_an_unknown_electorate_never_counts_against_an_option():
    clean, rng = elections(0)[0], np.random.default_rng(0)
    areas = pd.DataFrame({"area": pd.Categorical(clean["unit"].astype(str))})
    table = clean[OPTIONS].assign(area=clean["unit"], Kjörskrá=electors(clean, rng))
    with pytest.raises(InputError, match="'Kjörskrá' outnumbers"):
        read_results(read_table(table, "results"), areas, ["A", "not A"], [])


def test_an_exit_poll_leaves_out_electors_and_keeps_postal_votes():
    clean, rng = elections(0, units=12)[0].drop(columns="district"), np.random.default_rng(0)
    voters = pd.DataFrame({"unit": clean["unit"].repeat(size(clean))})
    voters["sex"] = rng.choice(["f", "m"], len(voters))
    posted = clean[OPTIONS] // 10
    results = clean.assign(**clean[OPTIONS] - posted, Kjörskrá=electors(clean, rng))
    results = pd.concat([results, posted.sum().to_frame().T.assign(unit="Absentee", Kjörskrá=0)])
    poll = mrp_ei.exit_poll("~ sex", voters, results, draws=100)
    found = poll.groups("sex").groupby("option")["count"].sum()
    np.testing.assert_allclose(found, clean[OPTIONS].sum(), rtol=1e-3)
