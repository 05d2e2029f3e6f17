"""Choosing and shaping, against the same work done in pandas."""

import numpy as np
import pandas as pd
import pytest
from census import assert_meets, census, table
from hypothesis import given
from hypothesis import strategies as st

from poststrat import Frame, InputError, rake, read
from poststrat.io import Reader
from poststrat.spec import Reading

TRUTH, SEED = census()
VOTES = pd.DataFrame(
    {
        "office": ["Governor", "Governor", "Governor", "US House 1", "US House 2"],
        "box": ["01.1", "01.2", "02", "01.1", "02"],
        "age": ["Under 18", "18-29", "Aged 30 to 44 years", "65+", ""],
        "date": ["2024-01-05", "2024-02-01", "2024-03-01", "2024-03-02", "2024-04-01"],
        "early_votes": [1, 2, 3, 4, 5],
        "mail_votes": [10, 20, 30, 40, None],
    }
)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("OFFICE=governor", [1, 2, 3]),
        ({"office": "US House*"}, [4, 5]),
        (["office=Governor", "office=US House 2", "box!=01.2"], [1, 3, 5]),
        ({"box": ["2", "01.2"]}, [2, 3, 5]),
        ("age>=18", [2, 3, 4]),
        ({"age": [">=18", "<65"]}, [2, 3]),
        ("age!=", [1, 2, 3, 4]),
        ("date>2024-03-01", [4, 5]),
    ],
)
def test_where(where, rows):
    assert read(VOTES, where=where)["early_votes"].tolist() == rows


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"where": "office=Govenor"}, "no row has office 'Govenor'. Did you mean 'Governor'"),
        ({"where": "office!=Govenor"}, "no row has office 'Govenor'"),
        ({"where": "ofice=Governor"}, "no column 'ofice'"),
        ({"where": "age>=21"}, "'18-29' is not plainly above or below 21"),
        ({"where": "Governor"}, "Write it as office=Governor"),
        ({"columns": {"votes": "*_votes"}}, "stands for 'early_votes', 'mail_votes'"),
        ({"columns": {"unit": "precinct"}}, "no column 'precinct'"),
        ({"extract": {"box": "("}}, "regular expression"),
        ({"shete": "a"}, "Did you mean 'sheet'"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        read(VOTES, **settings)


def test_a_shared_setting_must_suit_some_table():
    reader = Reader(Reading.parse(where="office=Governor", read={"to": {"drop": "age"}}))
    assert len(reader.table(SEED, "seed").rows) == len(SEED)
    with pytest.raises(InputError, match="no column 'office'"):
        reader.check()
    assert len(reader.table(VOTES, "from").rows) == 3
    with pytest.raises(InputError, match="no table here is called 'to'"):
        reader.check()


def test_a_table_that_is_read_again_is_shaped_once():
    settings = Reading.parse(
        where="box!=02", recode=["office:Governor=US House 1", "office:US House 1=X"]
    )
    first = Reader(settings)
    once = first.checked({"from": first.table(VOTES, "from")})["from"]
    again = Reader(settings)
    assert again.table(once, "from").rows["office"].tolist() == ["US House 1", "US House 1", "X"]
    assert again.check() == []


def test_columns_and_rows_are_added_up():
    found = read(
        VOTES,
        columns={"unit": "#2"},
        sum={"votes": "*_votes"},
        extract={"unit": "^[0-9]+"},
        sum_by=["office", "unit"],
    )
    assert found.to_dict("list") == {
        "office": ["Governor", "Governor", "US House 1", "US House 2"],
        "unit": ["01", "02", "01", "02"],
        "votes": [33, 33, 44, 5],
    }


def test_a_mode_that_totals_the_others_is_not_added_to_them():
    modes = VOTES[:3].assign(Summa=[11, 22, 33]).drop(columns=["age", "date"])
    modes = modes.melt(["office", "box"], var_name="mode", value_name="votes")
    assert read(modes, sum_by="box")["votes"].tolist() == [11, 22, 33]


def test_a_blank_can_be_given_a_label():
    assert read(VOTES, recode=["age:=unknown"])["age"].iloc[-1] == "unknown"


def test_columns_are_chosen_and_joined():
    found = read(VOTES, join={"unit": ["office", "box"]}, keep="date..", drop="mail*")
    assert found.iloc[0].to_dict() == {
        "date": "2024-01-05",
        "early_votes": 1,
        "unit": "Governor 01.1",
    }


def test_the_flag_equals_the_mapping():
    flags = ["a.csv: sheet=Wave 2", "a.csv:where=age>=18", "a.csv:sum.n=x", "a.csv:sum.n=y"]
    flags += ['stack={sex=["F", "M"]}']
    own = {"sheet": "Wave 2", "where": {"age": ">=18"}, "sum": {"n": ["x", "y"]}}
    expected = Reading.parse(read={"a.csv": own, "*": {"stack": {"sex": ["F", "M"]}}})
    assert Reading.parse(read=flags) == expected


def test_wide_census_tables():
    margins = [table(TRUTH, "area", name) for name in ("age", "sex")]
    wide = [m.pivot(index="area", columns=m.columns[1], values="count") for m in margins]
    wide = wide[0].add_prefix("age: ").join(wide[1]).assign(everyone=wide[1].sum(axis=1))
    with pytest.raises(InputError, match=r"--read 'stack\."):
        rake(SEED, wide)
    stack = {"age: {age}": "*", "sex": list(margins[1]["sex"].unique())}
    assert_meets(rake(SEED, wide, read={"margins": {"stack": stack}}), *margins)


EXTRAS = {
    "total category": lambda t, v: pd.concat(
        [t, table(t, *t.columns.drop([v, "count"])).assign(**{v: "Kaikki"})]
    ),
    "total area": lambda t, v: pd.concat([t, table(t, *t.columns[1:-1]).assign(area="Landet")]),
    "id": lambda t, v: t.assign(id=range(len(t))),
    "percent": lambda t, v: t.assign(percent=(100 * t["count"] / t["count"].sum()).round(1)),
    "code": lambda t, v: t.assign(**{f"{v} code": pd.factorize(t[v])[0]}),
    "name": lambda t, v: t.assign(name=t["area"].astype(str) + " North"),
}


@given(st.integers(0, 999), st.sampled_from(list(EXTRAS)), st.sampled_from(["age", "educ"]))
def test_extra_rows_and_columns_change_no_frame(number, extra, variable):
    truth, seed = census(number)
    clean = table(truth, "area", "age", "educ").round()
    cluttered = EXTRAS[extra](clean, variable)
    for frame in (Frame.read(cluttered), rake(None, cluttered), rake(seed, cluttered)):
        assert_meets(frame.margin(["age", "educ"]), clean)


def test_weighted_people_are_a_frame_and_a_seed():
    people = pd.concat([TRUTH.assign(weight=0.25), TRUTH.assign(weight=0.75)])
    np.testing.assert_allclose(Frame.read(people).counts, Frame.read(TRUTH).counts)
    halves = pd.concat([SEED, SEED]).assign(weight=lambda t: t.pop("count"))
    margin = table(TRUTH, "area", "age")
    np.testing.assert_allclose(
        rake(halves.drop(columns="count", errors="ignore"), margin).counts,
        rake(SEED, margin).counts,
    )


def test_weights_that_only_repeat_the_counts_are_not_multiplied_in():
    shares = TRUTH["count"] / TRUTH.groupby("area")["count"].transform("sum")
    assert_meets(Frame.read(TRUTH.assign(weight=shares.round(4))), TRUTH)
    assert_meets(Frame.read(TRUTH.assign(weight=2, count=TRUTH["count"] / 2)), TRUTH)


@pytest.mark.parametrize(
    "dates",
    [
        ["03/06/2024", "21/06/2024"],
        ["6/3/2024", "6/21/2024 9:00"],
        ["3.6.2024", "4.7.2024"],
        ["3 Jun 2024", "June 21, 2024"],
        [45446, 45464],
    ],
)
def test_dates_as_they_are_written(dates):
    rows = pd.DataFrame({"date": dates, "n": [1, 2]})
    assert read(rows, where=["date>=2024-06-03", "date<=2024-06-03"])["n"].tolist() == [1]
    with pytest.raises(InputError, match="day or month first"):
        read(rows.assign(date="03/06/2024"), where="date>2024-01-01")


AGES = pd.DataFrame({"area": "N", "age": ["0-15", "16-64", "65+"], "count": [190, 630, 200]})


def by_education(counts, names=("Degree", "None", "Does not apply")):
    return pd.DataFrame({"area": "N", "educ": names[: len(counts)], "count": counts})


@pytest.mark.parametrize(
    ("margins", "message"),
    [
        ([AGES, by_education([300, 530])], "'educ' counts 830 and 'age' counts 1,020"),
        ([by_education([300, 530]), AGES], "'age' counts 1,020 and 'educ' counts 830"),
        ([AGES, by_education([300, 530, 190])], "'Does not apply' holds 19% of its people"),
        ([AGES.replace("0-15", "0-17")], "'0-17', '16-64' overlap"),
    ],
)
def test_children_get_no_degrees(margins, message):
    with pytest.raises(InputError, match=message):
        rake(None, margins)


def test_saying_who_is_meant():
    margins = [AGES, by_education([300, 530, 190])]
    frame = rake(None, margins, where=["age>=16", "educ!=Does not apply"])
    assert frame.margin("educ").counts.round().tolist() == [[300, 530]]
    households = by_education([100, 200])
    assert rake(None, [AGES, households], population="age").counts.sum() == pytest.approx(1020)
