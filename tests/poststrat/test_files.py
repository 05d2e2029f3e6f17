"""Every kind of file gives the same table, whole or streamed."""

import csv
import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

import poststrat
from poststrat import InputError
from poststrat.io import Reader, read_table
from poststrat.spec import Reading

ROWS = pd.DataFrame({"unit": [f"u{i % 7}" for i in range(90)], "age": range(90), "name": "Lee"})
TEXT = ROWS.to_csv(index=False)
LINES = TEXT.splitlines(keepends=True)


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("poststrat.io.text.BLOCK_BYTES", 400)
        yield


def both_ways(path, **settings):
    reading = Reading.parse(**settings)
    whole = read_table(path, "voters", ["unit"], reading).rows
    chunks = Reader.of(reading).chunks(path, "voters", ["unit"], [], 25, every=True)
    pd.testing.assert_frame_equal(pd.concat(chunk.rows for chunk in chunks), whole)
    return whole


@pytest.mark.parametrize(
    "text",
    [
        TEXT + "Source: the register\n",
        TEXT + "\nCounted on election night\n",
        "".join(LINES[:40] + LINES[:1] + LINES[40:]),
        "".join([*LINES[:40], "\ufeffUNIT,Age,name\n", *LINES[40:]]),
        "sep=,\n" + TEXT.replace("\n", "\r"),
        TEXT.replace(",Lee", ', "Lee"'),
    ],
)
def test_rows_that_are_not_people(tmp_path, text):
    (tmp_path / "V.CSV.GZ").write_bytes(gzip.compress(text.encode()))
    assert both_ways(tmp_path / "V.CSV.GZ").to_numpy().tolist() == ROWS.astype(str).values.tolist()


@given(st.lists(st.text('ab ,"\né', max_size=5).filter(lambda t: t.count(",") < 2), max_size=60))
def test_quoted_values_read_as_the_csv_module_wrote_them(tmp_path_factory, names):
    rows, text = [[f"u{i}", str(i), name] for i, name in enumerate(["x", *names])], io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([["unit", "age", "name"], *rows])
    (path := tmp_path_factory.mktemp("text") / "v.csv").write_bytes(text.getvalue().encode())
    assert both_ways(path).to_numpy().tolist() == rows


@pytest.mark.parametrize("rows", [[30], [30, 31], [30, 70], [90]])
def test_stray_quotes_lose_nobody(tmp_path, rows):
    lines = [line.replace("Lee", '"Bud') if i in rows else line for i, line in enumerate(LINES)]
    (tmp_path / "v.csv").write_text("".join(lines))
    with pytest.raises(InputError, match=f"quote that opens in row {rows[0] + 1} "):
        both_ways(tmp_path / "v.csv")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Doña Ana", "cp1252"), ("אלוני יצחק ירושלים", "cp1255"), ("Москва Партия", "cp1251")],
)
def test_the_first_accent_may_come_late(tmp_path, name, encoding):
    (tmp_path / "v.csv").write_bytes(f"{TEXT}u1,3,{name}\n".encode(encoding))
    assert both_ways(tmp_path / "v.csv")["name"].iloc[-1] == name


def test_a_stated_encoding_prevails(tmp_path):
    (tmp_path / "v.csv").write_bytes("unit,name\n1,Genève\n".encode("mac_roman"))
    assert both_ways(tmp_path / "v.csv", encoding="mac_roman")["name"].tolist() == ["Genève"]
    with pytest.raises(InputError, match="--encoding"):
        both_ways(tmp_path / "v.csv", encoding="utf-8")
    with pytest.raises(InputError, match="encoding: cannot be 'utf-9'"):
        both_ways(tmp_path / "v.csv", encoding="utf-9")


def test_zipped_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        for name in ("data/2020.csv", "README.txt", "__MACOSX/._2020.csv"):
            archive.writestr(name, TEXT if name[0] == "d" else "About this")
    assert len(both_ways(tmp_path / "v.zip")) == 90
    with zipfile.ZipFile(tmp_path / "v.zip", "a") as archive:
        archive.writestr("data/2024.csv", "".join(LINES[:4]))
    with pytest.raises(InputError, match="several tables"):
        both_ways(tmp_path / "v.zip")
    assert len(both_ways(tmp_path / "v.zip", read=["sheet=2024.csv"])) == 3
    stacked = poststrat.read(tmp_path / "v.zip", sheet="*.csv", cells={"year": "sheet"})
    assert stacked["year"].value_counts().to_dict() == {2020: 90, 2024: 3}


def test_r_files(tmp_path):
    rows = pd.DataFrame({"unit": pd.Categorical(["b", "a"]), "votes": [3.0, 4.5]})
    rdata.write_rds(tmp_path / "t.rds", rows)
    rdata.write_rda(tmp_path / "t.RData", {"first": rows[:1], "second": rows, "n": np.ones(2)})
    for found in (
        poststrat.read(tmp_path / "t.rds"),
        poststrat.read(tmp_path / "t.RData", sheet="second"),
    ):
        assert found.to_numpy().tolist() == rows.to_numpy().tolist()
    with pytest.raises(InputError, match="several data frames: 'first', 'second'"):
        poststrat.read(tmp_path / "t.RData")


def test_labels_keep_their_codes_and_declared_missings_are_blank(tmp_path):
    rows, names = pd.DataFrame({"lr": [0, 4, 10, 7]}), {"lr": {0: "Left", 10: "Right"}}
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(
        rows.assign(id=1), path, variable_value_labels=names, missing_ranges={"lr": [7]}
    )
    table = read_table(path, "survey")
    assert table.rows["lr"].tolist()[:3] == ["Left", "4", "Right"]
    np.testing.assert_array_equal(table.numbers("lr", blanks=True), [0, 4, 10, np.nan])
    assert poststrat.read(path, where="lr=10")["lr"].tolist() == ["Right"]


def workbook(path, sheets, hidden=(), merged=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.active = len(sheets) - 1
    book.save(path / "t.xlsx")
    return path / "t.xlsx"


def test_workbooks_are_read_as_they_are_seen(tmp_path):
    rows = [["district", "A", "unit"], [1, 100, "u0"], [None, None, "u1"], [2, 7, "u2"]]
    sheets = {"draft": [rows[0], [1, 5, "u0"]], "final": [[], ["Results"], *rows]}
    path = workbook(tmp_path, sheets, ["draft"], ["A4:A5", "B4:B5"])
    table = read_table(path, "from", ["unit"])
    assert table.rows["district"].tolist() == ["1", "1", "2"]
    np.testing.assert_array_equal(table.counts("A", blanks=True), [100, np.nan, 7])


@pytest.mark.parametrize("error", ["#REF!", "#N/A", "#DIV/0!"])
def test_a_failed_formula_is_no_zero(tmp_path, error):
    path = workbook(tmp_path, {"s": [["unit", "A"], ["u0", 3], ["u1", error]]})
    with pytest.raises(InputError, match=rf"'{error}' in column 'A' .*row 3"):
        read_table(path, "from").counts("A", blanks=True)


def test_a_sheet_for_each_area(tmp_path):
    def sheet(name, n):
        top = [[name], ["Sex", None, "All people", "Female", "Male"], [None, "Age"]]
        body = [[None, "Under 1", 3 * n, n, 2 * n], [None, "1", 9, 4, 5]]
        return [*top, *body, [], ["INFO", "Data has been perturbed"]]

    path = workbook(tmp_path, {"1. N": sheet("North", 1), "2. S": sheet("South", 10)})
    found = poststrat.read(path, sheet="*", cells={"area": "A1"}, stack={"sex": "Female..Male"})
    assert list(found) == ["Age", "area", "sex", "count"]
    assert found.groupby(["area", "sex"])["count"].sum().tolist() == [5, 7, 14, 25]


def test_a_header_of_two_rows(tmp_path):
    (tmp_path / "t.csv").write_text(",Men,,Women,\narea,young,old,young,old\nN,1,2,3,4\n")
    found = poststrat.read(tmp_path / "t.csv", header=[1, 2], stack={"{sex} {age}": "#2.."})
    assert found.iloc[-1].tolist() == ["N", "Women", "old", 4]
