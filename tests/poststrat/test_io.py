import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poststrat import InputError, numerals
from poststrat.io import read_table, write_table

CLEAN = "unit,option,votes\n01001,Māori,1200\n01001,NA,3.5\n7,None,0\n"


def contents(path):
    table = read_table(path, "test", ["unit"])
    return list(table.labels("unit")), list(table.labels("option")), list(table.counts("votes"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("3.5", "3,5").replace("1200", "1.200"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace("1200", "1 200"),
        CLEAN.replace("unit,option,votes", " Unit , OPTION,Votes "),
        "Results, final\n\n" + CLEAN,
        "Results,,\n,,\n" + CLEAN + ",,\n\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN + "Total,,1203.5\n",
        ",unit,option,votes\n0,01001,Māori,1200\n1,01001,NA,3.5\n2,7,None,0\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    expected = ["01001", "01001", "7"], ["Māori", "NA", "None"], [1200, 3.5, 0]
    assert contents(tmp_path / "t.csv") == expected


def test_odd_symbols_do_not_hide_utf8(tmp_path):
    (tmp_path / "t.csv").write_bytes("area,x\na0,−0.5443\na1,−1.2\n".encode())
    assert read_table(tmp_path / "t.csv", "test").numbers("x").tolist() == [-0.5443, -1.2]


def test_other_formats(tmp_path):
    rows = pd.DataFrame({"unit": ["01", "2"], "option": ["Artés", "NA"], "votes": [3.0, 4.5]})
    rows.to_parquet(tmp_path / "t.parquet")
    rows.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(rows.to_csv(index=False).encode("cp1252")))
    coded, names = rows.assign(option=[1, 2]), {"option": {1: "Artés", 2: "NA"}}
    pyreadstat.write_sav(coded, tmp_path / "t.sav", variable_value_labels=names)
    pyreadstat.write_dta(coded, tmp_path / "t.dta", variable_value_labels=names)
    for path in tmp_path.iterdir():
        assert contents(path) == (["01", "2"], ["Artés", "NA"], [3, 4.5]), path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit;option;votes\n1;A;1.200\n2;A;3.400\n", "decimal or a thousands"),
        ("unit,option,votes\n1,A,3\n2,A,-4\n", r"'-4' in column 'votes' is negative \(row 3\)"),
        ("unit,option,votes\n1,A,many\n", "'many' in column 'votes' is not a number"),
        ("unit,option,votes\n1,A,\n", "has no value"),
        ("unit,option,vote\n1,A,1\n", "Did you mean 'vote'"),
        ("unit,option,votes\n1,Smith, J,1\n", "column 4 has values but no name"),
        ("unit,option,votes,Votes\n1,A,1,2\n", "two columns"),
        ("unit,option,votes\n", "no rows"),
        ("", "empty"),
    ],
)
def test_bad_files_are_explained(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        contents(tmp_path / "t.csv")
    assert "t.csv" in str(error.value)


def test_labels_that_differ_in_case_or_spaces_are_one():
    table = read_table(pd.DataFrame({"a": ["Lab", " lab", "Lab", "u10", "u2"]}), "test")
    assert list(table.labels("a").categories) == ["Lab", "u2", "u10"]


def test_written_text_cannot_run_in_a_spreadsheet_and_reads_back(tmp_path):
    names = ["=1+1", "@home", "+ve", "-2", "'=x", "'s-Hertogenbosch"]
    write_table(pd.DataFrame({"=name": names, "n": -1.5}), tmp_path / "t.csv")
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert [line[0] for line in lines] == ["'", "'", "'", "'", "-", "'", "'"]
    assert list(read_table(tmp_path / "t.csv", "test").labels("=name")) == names


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=8), st.booleans())
def test_either_number_convention_round_trips(cents, continental):
    text = pd.Series([f"{n / 100:,.2f}" for n in cents])
    if continental:
        text = text.str.translate(str.maketrans(",.", ".,"))
    parsed = numerals.parse(text, comma_separated=not continental)
    np.testing.assert_allclose(parsed, np.array(cents) / 100)
