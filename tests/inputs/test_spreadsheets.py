"""Tables as people keep them give the clean table's counts."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import election, long, poll

import mrp_ei
from mrp_ei import DataWarning, InputError
from mrp_ei.inference.formula import parse
from mrp_ei.inputs.counts import read_counts
from poststrat import arrays, labels
from poststrat.io import read_table, write_table

OPTIONS = list("ABC")
VOTES = pd.concat([election(seed, 2, 1, 200 + 90 * seed)[0].assign(unit=seed) for seed in range(6)])
VOTES = VOTES.sort_values(["district", "unit"], ignore_index=True)
SIZE = VOTES[OPTIONS].sum(axis=1)
SHARES = VOTES.assign(**{option: VOTES[option] / SIZE for option in OPTIONS})
PERCENT = SHARES.assign(**{option: 100 * SHARES[option] for option in OPTIONS})
HEADER, *LINES = VOTES.to_csv(index=False).splitlines(keepends=True)
BODY, SUMS = "".join(LINES), ",".join(map(str, VOTES[OPTIONS].sum()))


def counts(source, *chosen):
    tallies = read_counts(read_table(source, "from", ["unit"]), *chosen).districts
    return np.concatenate([tally.votes for tally in tallies.values()])


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}{BODY}TOTAL:,,{SUMS}\n",
        f"{HEADER}{BODY},,{SUMS}\n",
        f"{HEADER}{BODY}Total of all districts,,{SUMS}\n\nCounted on election night\n",
        f"{HEADER}Total,,{SUMS}\n{BODY}",
        f"{HEADER}{BODY}Source: the office\nNote: provisional, subject to recount\n",
        HEADER + "".join(LINES[:6]) + HEADER + "".join(LINES[6:]),
    ],
)
def test_rows_that_are_not_data(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    np.testing.assert_array_equal(counts(tmp_path / "t.csv"), VOTES[OPTIONS])


def test_rows_of_data_are_not_taken_for_notes_or_totals(tmp_path):
    text = "area,vote,weight\nAll Saints,x,2\nNorth End,y,1\nNorth End,x,1\nNorth End,,\n"
    (tmp_path / "t.csv").write_text(text)
    assert len(read_table(tmp_path / "t.csv", "survey").rows) == 4
    codes = pd.DataFrame(
        {"district": ["all", "all", "all", None], "from": [0, 0, 1, 1], "to": [0, 1, 0, 1]}
    )
    assert len(read_table(codes, "known").rows) == 4


def test_a_later_sheet_with_merged_cells(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(book, sheet_name="Notes")
        VOTES.set_index(["district", "unit"]).to_excel(book, sheet_name="Data", startrow=2)
    np.testing.assert_array_equal(counts(tmp_path / "t.xlsx"), VOTES[OPTIONS])


@pytest.mark.parametrize(
    "table",
    [
        VOTES.assign(Valid=SIZE),
        VOTES.assign(
            **{"Total votes": SIZE, "Electorate": 2 * SIZE, "Turnout": "50.5%", "year": 2020}
        ),
        VOTES.assign(**{f"{option} %": PERCENT[option].round(1) for option in OPTIONS}),
        SHARES.assign(totvote=SIZE),
        SHARES.assign(n=SIZE),
        PERCENT.assign(voters=SIZE),
        SHARES.drop(columns="C").assign(total=SIZE),
        long(SHARES).rename(columns={"votes": "share"}).assign(total=np.tile(SIZE, 3)),
    ],
)
def test_columns_that_are_not_options(table):
    np.testing.assert_allclose(counts(table), VOTES[OPTIONS], atol=1e-6)


@pytest.mark.parametrize("table", [SHARES, PERCENT, PERCENT.round(), SHARES.drop(columns="C")])
def test_shares_without_a_total_are_refused(table):
    with pytest.raises(InputError, match="look like shares"):
        counts(table)


def test_both_sides_in_one_file_of_shares(cli, tmp_path):
    before, after, _ = election(districts=1, to=["x", "y", "z"])
    shares = pd.concat([before[OPTIONS], after[list("xyz")]], axis=1) / 300
    path = tmp_path / "t.csv"
    shares.assign(precinct=before["unit"], voters=300).to_csv(path, index=False)
    options = [*(f"--from-column={c}" for c in OPTIONS), *(f"--to-column={c}" for c in "xyz")]
    options += ["--column=unit=precinct", "--column=total=voters", "--method=goodman"]
    assert cli("transfers", path, path, *options, "--out", tmp_path / "out")[0] == 0
    expected = mrp_ei.transfers(before, after, method="goodman").counts.point
    np.testing.assert_allclose(mrp_ei.load(tmp_path / "out").counts.point, expected)


def test_points_that_group_thousands_are_not_taken_for_decimals():
    table = pd.DataFrame({"unit": range(5), "A": ["870", "964", "1.020", "1.113", "2.400"]})
    with pytest.raises(InputError, match="thousands separator"):
        counts(table)


def test_what_is_unstated():
    rows = long(VOTES).drop(index=[0, 13])
    tally = read_counts(read_table(rows, "from")).districts["D0"]
    assert list(tally.unstated) == [("0", "A"), ("1", "B")]


def test_labels_that_editors_have_changed():
    ours = ["O'Neil", "North East", "Rhône-Alpes", "Ind", "01001", "01002"]
    theirs = ["O’Neil", "North East\u200b", "Rhône–Alpes", "IND.", "1001", '="01002"']
    assert labels.locate(theirs, ours).tolist() == list(range(6))
    assert labels.locate(["01", "1"], ["1"]).tolist() == [-1, 0]
    assert labels.locate(["1"], ["01", "001"]).tolist() == [-1]


def test_codes_that_lost_their_zeros_in_one_file():
    before, after, truth = election(units=5)
    codes = {f"D{i}": i + 1 for i in range(3)}
    tables = {"after": after, "survey": truth[["district", "from", "to"]]}
    tables["covariates"] = after[["district", "unit"]].assign(z=np.arange(15))
    tables["parties"] = pd.DataFrame({"district": ["D0"], "option": "A", "party": "B"})
    tables = {k: t.assign(district=t["district"].map(codes)) for k, t in tables.items()}
    before = before.assign(district=before["district"].map(codes))
    padded = before.assign(**{c: before[c].map("{:03}".format) for c in ("district", "unit")})
    found = mrp_ei.transfers(padded, **tables)
    assert found.districts == ["001", "002", "003"]
    np.testing.assert_allclose(found.counts.point, mrp_ei.transfers(before, **tables).counts.point)


def test_a_column_left_out_is_named():
    with pytest.warns(DataWarning, match="'Electorate' holds no votes"):
        mrp_ei.transfers(VOTES, VOTES.assign(Electorate=900), method="bounds")


@given(st.lists(st.tuples(st.text('ab,"\n\t é', max_size=4), st.floats(), st.integers(-9, 9))))
def test_written_csv_is_what_pandas_would_write(tmp_path_factory, rows):
    table = pd.DataFrame([(f"x{a}", b + 0.0, c) for a, b, c in rows], columns=["a, b", "x", "n"])
    path, theirs = tmp_path_factory.mktemp("out") / "t.csv", io.StringIO()
    write_table(table, path)
    table.to_csv(theirs, index=False, float_format="%.12g", lineterminator="\n")
    assert path.read_bytes().decode() == theirs.getvalue()


def test_odd_names_in_a_formula():
    survey, frame, areas, _ = poll(areas=6, respondents=300)
    names = {"age": "age group", "sex": "género", "wealth": "med.income", "vote": "my vote"}
    plain = mrp_ei.estimate("vote[x] ~ sex + I(wealth**2) + (1|age)", survey, frame, areas=areas)
    survey, frame, areas = (
        t.rename(columns=names) for t in (survey.replace("x", "x'"), frame, areas)
    )
    formula = """`my vote`["x'"] ~ género + I(med.income**2) + (1|`age group`)"""
    odd = mrp_ei.estimate(formula, survey, frame, areas=areas)
    np.testing.assert_allclose(odd.summary()["share"], plain.summary()["share"], atol=0.01)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ age group", "backticks"),
        ("y ~ `age group", "` is not closed"),
        ("y ~ `np.save`('f', x)", "not a function"),
        ("y ~ {print(x)}", "not a function"),
        ("y ~ (C(x, contrast=print(1))|g)", "not a function"),
        ("y ~ log(x, out=z)", "one argument"),
        ("y ~ poly(x, 100000000)", "at most 50"),
    ],
)
def test_formulas_that_are_refused(formula, message):
    with pytest.raises(InputError, match=message):
        parse(formula)


@pytest.mark.parametrize("term", ["I(wealth + 9**9**9**9)", "I('a' * 10**12)"])
def test_arithmetic_cannot_run_without_end(term):
    survey, frame, areas, _ = poll(areas=6, respondents=100)
    with pytest.raises(InputError):
        mrp_ei.estimate(f"vote ~ wealth + {term}", survey, frame, areas=areas)


def test_a_kernel_runs_where_it_cannot_be_cached():
    # Code with no source file has nowhere to be cached, like an install that cannot be written.
    assert arrays.kernel(eval("lambda x: x + 1"))(1) == 2
