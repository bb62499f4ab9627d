"""An ordinary file gives the same fit as a clean one, and an ambiguous one names the parameter that settles it."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from fitq_core.table import EPOCH, MOST_LISTED_IN_ALL, table_of_numbers
from fitq_service.reading import delimited, quoting
from fitq_service.reading.formats import JSON_LINES, XLSX
from fitq_service.reading.text import as_text
from tests.spellings import any_spelling, random_table, workbook
from tests.test_reading import ARROW_STREAM, as_arrow, as_delimited, cells, read, refusal


def days(*moment):
    return (datetime(*moment, tzinfo=UTC) - EPOCH) / timedelta(days=1)


def as_stored(values):
    return [(cell - EPOCH) / timedelta(days=1) if isinstance(cell, datetime) else cell for cell in values]


def column(*values, delimiter=";"):
    return f"x{delimiter}n\n" + "".join(f"{value}{delimiter}{row}\n" for row, value in enumerate(values))


def test_every_spelling_gives_the_same_cells():
    for seed in range(80):
        rng = np.random.default_rng(seed)
        columns = random_table(rng)
        body, content_type, parameters = any_spelling(rng, columns)
        reading = read(body, content_type, **parameters)
        expected = {name: as_stored(values) for name, values in columns.items()}
        assert {name: cells(reading.table, name) for name in reading.table.facts.by_name} == expected, seed
        assert not any(column.doubt for column in reading.table.facts.columns)
        again = read(body, content_type, **{name: v for name, v in reading.read_as.items() if name != "format"})
        assert again.table.facts.columns == reading.table.facts.columns, seed


def test_every_spelling_gives_the_same_fit(api):
    rng = np.random.default_rng(0)
    columns = random_table(rng)
    numbers = np.array([as_stored(columns[name]) for name in ("température, °C", "count", "at", "yield")], float).T
    sites = [[site == level for level in sorted(set(columns["site"]))[1:]] for site in columns["site"]]
    rows = np.column_stack([np.ones(len(numbers)), numbers[:, :2], sites, numbers[:, 2:]])
    rows = rows[~np.isnan(rows).any(axis=1)]
    scales = np.abs(rows[:, :-1]).max(axis=0)
    expected = np.linalg.lstsq(rows[:, :-1] / scales, rows[:, -1])[0] / scales
    for _ in range(12):
        body, content_type, parameters = any_spelling(rng, columns)
        data = {"dataset": api.upload(body, content_type, **parameters)["id"]}
        job = api.run({"data": data, "response": "yield", "missing": "drop", "model": {"kind": "ols", "cv": None}})
        assert_allclose([term["estimate"] for term in job["result"]["coefficients"]], expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("text", "parameters", "expected"),
    [
        (column("1.250", "2.500"), {"decimal": ","}, [1250, 2500]),
        (column("1.250", "2.500"), {"decimal": "."}, [1.25, 2.5]),
        (column("1,250", "2"), {"thousands": ","}, [1250, 2]),
        (column("1.250", "960.000", delimiter="\t"), {}, [1.25, 960]),
        ("x,y\na,b\n\nc,d\ne,5\nf,g\n", {}, ["a", "c", "e", "f"]),
        (column("1.250", "0.500"), {}, [1.25, 0.5]),
        (column("1.250", "2.500", delimiter=","), {}, [1.25, 2.5]),
        (column("\u22121,5e3", "12 345,5"), {}, [-1500, 12345.5]),
        (column("12,34,567.5", "1"), {}, [1234567.5, 1]),
        ("x;y\n1.250;0,5\n", {}, [1250]),
        ("x\n1,5\n2,25\n", {}, [1.5, 2.25]),
        ('x\n1\n""\n\n2\n', {}, [1, None, 2]),
        ("x,y\n1,2\nNA,NA\n,\n \n3,4\n", {}, [1, None, 3]),
        ("x,y\n1,2,\n3,4,\n", {}, [1, 3]),
        ("x,y,,\n1,2,,\n3,4\n", {}, [1, 3]),
        ('y, x\n1, "a, b" \n2, "c"\n', {}, ["a, b", "c"]),
        ('x,y\n5" pipe,1\n6" pipe,2\n', {}, ['5" pipe', '6" pipe']),
        ('"x"\t"y"\n"a"\t5\t6\n"b"\t7\t8\n', {}, [5, 7]),
        ("Trial, run 7\n\nx,y\n1,2\n", {}, [1]),
        ("Run,7\nDate,2024-01-31\nx,y\n1,2\n3,4\n", {}, [1, 3]),
        ("Trial 7\n\nx\n1\n2\n", {}, [1, 2]),
        ("a,b\nx,y\n1,2\n", {"skip_rows": 1}, [1]),
        ("x,2023\na,1\n", {"skip_rows": 0}, ["a"]),
        ("  x   y\n  1   2\n 10  20 \n", {"delimiter": "space"}, [1, 10]),
        (column("Łódź").encode("cp1250"), {"charset": "windows-1250"}, ["Łódź"]),
        ((column(*"a" * 3000) + "é;1\n").encode("cp1252"), {}, ["a"] * 3000 + ["é"]),
        (column("01/02/2024"), {"date_format": "%d/%m/%Y"}, [days(2024, 2, 1)]),
        (column("01/02/2024"), {"date_format": "%m/%d/%Y"}, [days(2024, 1, 2)]),
        (column("20240131"), {"date_format": "%Y%m%d"}, [days(2024, 1, 31)]),
        (column("1/13/99 12:30 AM", "2/1/00"), {}, [days(1999, 1, 13, 0, 30), days(2000, 2, 1)]),
        (column("2024-07-01 12:00"), {"timezone": "Europe/Berlin"}, [days(2024, 7, 1, 10)]),
        (column("2024-07-01"), {"timezone": "Europe/Berlin"}, [days(2024, 7, 1)]),
        (
            column("2024-07-01 12:00Z", "2024-07-01 12:00"),
            {"timezone": "-05:00"},
            [days(2024, 7, 1, h) for h in (12, 17)],
        ),
        (column("1.2.10", "A1", "B2"), {}, ["1.2.10", "A1", "B2"]),
        ("y,x\n1, 1.5\n2, -999\n3,-999.0\n", {"gap": "-999"}, [1.5, None, None]),
        (column("1,5", "-9,90"), {"gap": "-9,9"}, [1.5, None]),
        (column("1,0", "1.000"), {"gap": "1.000"}, [1, None]),
        ('y,x\n1,"a\n"\n2, "b"\n', {}, ["a", "b"]),
        (column(*["2024-01-31"] * 300, "2024-01-31 12:00"), {}, [days(2024, 1, 31)] * 300 + [days(2024, 1, 31, 12)]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_cells(text, parameters, expected):
    assert cells(read(text, **parameters).table, "x") == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (column("1.250", "2.500"), '"decimal"'),
        (column("1,250", "2"), '"decimal"'),
        (column("1.250", "960", delimiter="\t"), '"decimal"'),
        (column(*(f"{price}.5 €" for price in range(500))), "not a plain number"),
        (column(*(f"13. März {year}" for year in range(1500, 2000))), '"date_format"'),
        (column('"1,250"', delimiter=","), '"decimal"'),
        (column("1,5", "2,5", "3.5"), '"3.5" in row 3'),
        (column(*["1,5"] * 300, "1.250,5", "broken"), '"broken" in row 302'),
        (column("01/02/2024", "02/02/2024"), "%d/%m/%Y or %m/%d/%Y"),
        (column("24/01/13", "24/01/30"), '"date_format"'),
        (column("13/02/2024", "14/02/2024", "02/15/2024"), '"02/15/2024" in row 3'),
        (column("2024-02-28", "2024-02-30"), '"2024-02-30" in row 2'),
        (column("2024-02-28", "2024-02-27", "soon"), '"soon" in row 3'),
        (column("13/02/55"), "century"),
        (column("2024-01-01 25:00"), "time of day"),
        (column("2024-10-27 02:30"), "offset"),
        ("x,y\nmg,kg\n1,2\n3,4\n", '"mg" in row 1'),
        ("x,y\n1,a\n\nbroken,b\n3,c\n", '"broken" in row 2'),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_unclear_column_is_doubted(text, words):
    assert words in read(text, timezone="Europe/Berlin").table.facts.by_name["x"].doubt


@pytest.mark.parametrize(
    ("body", "content_type", "parameters", "words"),
    [
        ("1.5,north,2\n2.5,south,3\n", "", {}, '"skip_rows" to 0'),
        ("x,,z\n1,2,3\n4,5,6\n", "", {}, "column 2 has no name"),
        ("x,y\n1,5,2\n2,5,3\n", "", {}, "row 1 (line 2) has 3 cells"),
        ("Title\n\nx,y\n1,2\n\n3,4\nSource: us\n", "", {}, "row 3 (line 7)"),
        ("g,y\na,1\nb,2\nc,4\nTotal,7\n", "", {}, '"Total"'),
        ("x y\n1 2\n3 4\n", "", {}, '"delimiter"'),
        ("x,y\n1,2\n", "", {"skip_rows": 5}, '"skip_rows"'),
        ("x,y\n1,2\n", "", {"timezone": "Mars/Olympus"}, "Mars/Olympus"),
        ("x,é\n1,2\n".encode("cp1252"), "text/csv; charset=utf-8", {}, '"charset"'),
        ('{"x": 1}\n\n{"x": }\n', JSON_LINES, {}, "line 3"),
        (workbook(Data=[["x"], [1]]), XLSX, {"sheet": "Date"}, 'did you mean "Data"'),
        (workbook(Data=[["x"], [1]]), "", {}, "Content-Type"),
        (workbook(Data=[["x", "y"]]), XLSX, {}, "row"),
        ("x,y\n1,2\n", XLSX, {}, "xlsx"),
        ("x,y\n1,2\n", "multipart/form-data; boundary=b", {}, "multipart"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_refusal_names_the_way_out(body, content_type, parameters, words):
    assert words in refusal(body, content_type, **parameters).detail


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_texts_keep_every_character(charset):
    rng, marks = np.random.default_rng(0), 'x1",;\t\n #é°€µ±' + "\u2212λЖ温😀" * (charset != "cp1252")
    for _ in range(300):
        text = "".join(rng.choice(list(marks), rng.integers(1, 12))) + "ü\n"
        assert as_text(text.encode(charset), None)[0] == text


def test_read_as_echoes_the_choices():
    reading = read("Versuch 7\r\n\r\nTag;Höhe\r\n13.01.2024;1.234,5\r\n".encode("cp1252"))
    assert reading.read_as == {
        "format": "csv", "charset": "cp1252", "delimiter": ";", "skip_rows": 2, "decimal": ",", "thousands": ".",
        "date_format": "%d.%m.%Y", "timezone": "UTC",
    }  # fmt: skip
    assert [warning["code"] for warning in reading.warnings] == ["title_skipped"]


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named():
    body = workbook(Notes=[["Read me"]], A=[["x", "on"], [1, date(1970, 1, 3)]], B=[["x"], [2], ["#DIV/0!"], [3]])
    reading = read(body, XLSX)
    assert (reading.read_as["sheet"], cells(reading.table, "on")) == ("A", [2])
    assert '"Notes", "B"' in reading.warnings[0]["detail"]
    for sheet in ("b", "3"):
        assert '"#DIV/0!" in row 2' in read(body, XLSX, sheet=sheet).table.facts.columns[0].doubt


def test_numbers_that_a_sheet_holds_as_text():
    rows = [["x", "y", "z"], ["1.200", "2,5", 1.234], [1.234, "NA", "broken"]]
    table = read(workbook(A=rows), XLSX).table
    assert (cells(table, "x"), cells(table, "y")) == ([1200, 1.234], [2.5, None])
    assert '"broken" in row 2' in table.facts.by_name["z"].doubt
    assert '"decimal"' in read(workbook(A=[["x"], ["1.200"], [3]]), XLSX).table.facts.columns[0].doubt
    assert cells(read(workbook(A=[["x"], ["3,5"], [2]]), XLSX, thousands=",").table, "x") == ["3,5", "2"]


def test_typed_times_without_an_offset_are_in_the_time_zone():
    body = as_arrow({"x": pa.array([datetime(2024, 1, 1, 9)])})
    assert cells(read(body, ARROW_STREAM, timezone="Asia/Tokyo").table, "x") == [days(2024, 1, 1)]


def test_quotes_are_checked_across_stretches(monkeypatch):
    monkeypatch.setattr(quoting, "STRETCH_BYTES", 5)
    rows = '"a ""b""",1\n' * 5
    assert cells(read(f'x,y\n{rows}"c",2').table, "x") == ['a "b"'] * 5 + ["c"]
    assert "row 6" in refusal(f'x,y\n{rows}"c,2\n{rows}').detail


@pytest.mark.parametrize("after_quote", ["", " "])
def test_a_line_end_in_a_cell_survives_the_end_of_a_block(monkeypatch, after_quote):
    for size in range(20, 40):
        monkeypatch.setattr(delimited, "LONGEST_LINE", size)
        assert cells(read("x,y\n" + f'"a\r\nb"{after_quote},1\n' * 20).table, "x") == ["a\r\nb"] * 20


@pytest.mark.parametrize("write", [as_delimited, as_arrow])
def test_a_column_is_read_alike_whatever_words_it_shares(write):
    kinds = [
        ["north", "south", "NA", ""], ["A1", "B2", "7"], ["2024-01-31", "2024-02-30", ""], ["13/02/2024", "01/03/2024"],
        ["02/13/2024 9:30", "01/03/2024"], ["1,234.5", "7", "NA"], ["$5", "7"], [" b", "b", "é", "Z"],
    ]  # fmt: skip
    rng, content_type = np.random.default_rng(0), ARROW_STREAM if write is as_arrow else ""
    columns = {f"x{j}": rng.choice(kinds[j % len(kinds)], 5).tolist() for j in range(64)}
    rows, parameters = {"row": list(range(5))}, {"decimal": ".", "skip_rows": 0}
    together = read(write(rows | columns), content_type, **parameters).table
    for name, values in columns.items():
        alone = read(write(rows | {name: values}), content_type, **parameters).table
        assert (together.facts.by_name[name], cells(together, name)) == (alone.facts.by_name[name], cells(alone, name))


def test_the_levels_listed_for_a_wide_table_are_bounded():
    table = table_of_numbers([f"x{j}" for j in range(4000)], np.random.default_rng(0).random((4000, 20)))
    listed = [level for column in table.facts.columns for level in column.levels or ()]
    assert sum(map(len, listed)) <= MOST_LISTED_IN_ALL
    assert len(table_of_numbers(["x"], table.cells[:1]).facts.columns[0].levels) == 20
