"""Every format gives the same table, and what cannot be read for certain is refused, never misread."""

import csv
import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from fitq_core.table import decode, encode
from fitq_schemas.datasets import ReadOptions
from fitq_schemas.problems import Refusal
from fitq_schemas.settings import Settings
from fitq_service.reading import documents
from fitq_service.reading.formats import GZIP, JSON_LINES, file_in

JSON, PARQUET = "application/json", "application/vnd.apache.parquet"
ARROW_FILE, ARROW_STREAM = "application/vnd.apache.arrow.file", "application/vnd.apache.arrow.stream"
SETTINGS = Settings()


def as_delimited(columns, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def as_records(columns):
    rows = zip(*columns.values(), strict=True)
    return [{name: cell for name, cell in zip(columns, row, strict=True) if cell is not None} for row in rows]


def as_arrow(columns, new_writer=pa.ipc.new_stream, **options):
    table, file = pa.table(columns), io.BytesIO()
    with new_writer(file, table.schema, **options) as writer:
        writer.write_table(table, 2)
    return file.getvalue()


FORMATS = {
    "csv": (as_delimited, "text/csv"),
    "csv from plain curl": (as_delimited, "application/x-www-form-urlencoded"),
    "csv with a BOM": (lambda columns: b"\xef\xbb\xbf" + as_delimited(columns), "text/csv; charset=utf-8"),
    "csv, all quoted": (lambda columns: as_delimited(columns, quoting=csv.QUOTE_ALL, lineterminator="\n"), ""),
    "tsv": (lambda columns: as_delimited(columns, delimiter="\t"), "text/tab-separated-values"),
    "gzip": (lambda columns: gzip.compress(as_delimited(columns), mtime=0), GZIP),
    "json columns": (lambda columns: json.dumps({"columns": columns}).encode(), JSON),
    "json rows": (lambda columns: json.dumps({"rows": as_records(columns)}).encode(), JSON),
    "json records": (lambda columns: json.dumps(as_records(columns)).encode(), JSON),
    "json lines": (lambda columns: "\n".join(map(json.dumps, as_records(columns))).encode(), JSON_LINES),
    "parquet": (lambda columns: as_arrow(columns, parquet.ParquetWriter), PARQUET),
    "arrow file": (lambda columns: as_arrow(columns, pa.ipc.new_file), ARROW_FILE),
    "arrow stream": (as_arrow, ARROW_STREAM),
}


def read(body, content_type="text/csv", **parameters):
    limits = {name: parameters.pop(name) for name in list(parameters) if name.startswith("max_")}
    file = file_in(body.encode() if isinstance(body, str) else body, content_type)
    return file.read(SETTINGS.model_copy(update=limits), ReadOptions(**parameters))


def cells(table, name):
    """A column as it was sent, with None for a gap."""
    texts = table.texts.get(name)
    return [None if np.isnan(value) else texts[int(value)] if texts else value for value in table.values(name)]


def refusal(body, content_type="text/csv", **limits):
    with pytest.raises(Refusal) as refused:
        read(body, content_type, **limits)
    return refused.value


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_keeps_every_cell(name):
    write, content_type = FORMATS[name]
    for seed in range(10):
        rng = np.random.default_rng(seed)
        words = ["None", "a,b", 'say "hi"', "two\nlines", "été", "<b>", "semi;colon", "=A1", "a:b"]
        columns = {
            "x": (rng.standard_normal(12) * 10.0 ** rng.integers(-300, 300, 12)).tolist(),
            "température (°C)": rng.integers(-(2**53), 2**53, 12).tolist(),
            "g, h": rng.choice(words, 12).tolist(),
        }
        for values in columns.values():
            values[rng.integers(1, 12)] = None
        table = read(write(columns), content_type).table
        assert {name: cells(table, name) for name in table.facts.by_name} == columns
        assert [(c.type, c.missing, c.doubt) for c in table.facts.columns] == [
            (kind, 1, None) for kind in ("number", "number", "text")
        ]


@pytest.mark.parametrize("name", FORMATS)
def test_a_number_may_stand_for_a_gap_in_every_format(name):
    write, content_type = FORMATS[name]
    table = read(write({"x": [1.5, -999.0, 3], "n": [-999, 2, 3]}), content_type, gap="-999").table
    assert (cells(table, "x"), cells(table, "n")) == ([1.5, None, 3], [None, 2, 3])


@pytest.mark.parametrize("size", [9, 64, 10_000])
def test_the_stored_form_opens_from_pieces_of_any_size(size):
    table = read("x,g\n1.5,b\n,a\n3,b\n").table
    stored = b"".join(encode(table))
    opened = decode(stored[first : first + size] for first in range(0, len(stored), size))
    assert (opened.facts.columns, opened.texts) == (table.facts.columns, {"g": ["a", "b"]})
    assert_array_equal(opened.cells, [[1.5, np.nan, 3], [1, 0, 1]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n" + "".join(f"{gap},1\n" for gap in ["", "NA", "N/A", "NaN", "null", "#N/A", ".", 2]), [None] * 7 + [2]),
        ("x , y\n 1 , 2\n\n+2.5e1,3\n\n", [1, 25]),
        ("x,y\r1,2\r3,4", [1, 3]),
        ("x,y\n" + "1,1\n" * 30_000 + "1.5,1\n", [1] * 30_000 + [1.5]),
        ("x,y\n1970-01-02,1\n1970-01-03T12:00:00,1\n,1\n", [1, 2.5, None]),
        ("x,y\n1970-01-02T06:00:00+06:00,1\n1970-01-02T06:00:00Z,1\n", [1, 1.25]),
    ],
    ids=["gaps", "spaces and blank lines", "carriage returns", "late fraction", "dates", "offsets"],
)
def test_csv_cells(text, expected):
    assert cells(read(text).table, "x") == expected


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([Decimal("1.10"), None]), [1.1, None]),
        (pa.array([1.5, float("nan")], pa.float32()), [1.5, None]),
        (pa.array([True, False]), ["true", "false"]),
        (pa.array(["2", "10"]).dictionary_encode(), ["2", "10"]),
        (pa.array([date(1970, 1, 3), None]), [2, None]),
        (pa.array([datetime(1970, 1, 1, 6, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")), [0.25]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_typed_cells(column, expected):
    assert cells(read(as_arrow({"x": column}), ARROW_STREAM).table, "x") == expected


@pytest.mark.parametrize(
    ("body", "content_type"),
    [('"","x"\n"1",5\n"2",6\n', "text/csv"), (as_arrow({"x": [5, 6], "__index_level_0__": [3, 9]}), ARROW_STREAM)],
    ids=["R", "pandas"],
)
def test_row_names_are_dropped_with_a_warning(body, content_type):
    reading = read(body, content_type)
    assert list(reading.table.facts.by_name) == ["x"]
    assert [warning["code"] for warning in reading.warnings] == ["row_names_dropped"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["1", "2", "broken"], '"broken" in row 3'),
        (["1", "inf", "2"], "inf in row 2"),
        (["$5", "$6", "$5"], "not a plain number"),
        (["<5", "6", "<5"], "not a plain number"),
        (["5%", "6%", "5%"], "not a plain number"),
        (["01/02/2024", "02/02/2024", "01/02/2024"], "date_format"),
        (["09:30", "10:30", "09:30"], "date_format"),
        (["1.5 kg", "2.5 kg", "3 kg"], '"1.5 kg" in row 1, which is not a plain number'),
        (["north", "NA", "north"], '"gap" set to NA'),
    ],
)
def test_a_column_that_may_be_misread_is_doubted(values, words):
    assert words in read(as_delimited({"x": values, "y": [1, 2, 3]})).table.facts.columns[0].doubt


@pytest.mark.parametrize(
    "codes",
    [
        ["1Story"] * 5 + ["2Story"] * 3 + ["1.5Fin", "1.5Unf", "2.5Fin", "2.5Unf", "SLvl"],
        ["<25", "25-35", ">35"],
        ["<=2", ">2"],
        ["1.5-10", "10-12.25"],
    ],
)
def test_codes_and_bands_are_levels(codes):
    column = read(as_delimited({"x": codes, "y": range(len(codes))})).table.facts.columns[0]
    assert (column.levels, column.doubt) == (sorted(set(codes)), None)


@pytest.mark.parametrize("name", ["json records", "json lines"])
def test_records_read_a_few_at_a_time_make_whole_columns(monkeypatch, name):
    monkeypatch.setattr(documents, "RECORDS_AT_ONCE", 2)
    write, content_type = FORMATS[name]
    columns = {
        "x": [1, 2.5, None, None, 2**60], "late": [None, None, None, "b", "a"], "yes": [None, None, True, None, True],
        "mixed": [1.0, 1e11, "a", 1, 10**11], "nested": [1, 2, 3, [4], 5],
    }  # fmt: skip
    table = read(write(columns), content_type).table
    assert [cells(table, name) for name in ("x", "late")] == [columns["x"], columns["late"]]
    assert cells(table, "yes") == [None, None, "true", None, "true"]
    assert cells(table, "mixed") == ["1", "100000000000", "a", "1", "100000000000"]
    assert "row 4" in table.facts.by_name["nested"].doubt


def test_a_fault_far_into_json_lines_is_named_by_its_line():
    assert "line 2501 " in refusal('{"x": 1}\n' * 2500 + '{"x": }\n', JSON_LINES).detail


@pytest.mark.parametrize("values", [[1.5, True, 2], [0, False, 1, 2], ["1", "2", "3"], [1, [2]]])
def test_json_values_are_not_coerced_to_numbers(values):
    assert read(json.dumps({"columns": {"x": values}}), JSON).table.facts.columns[0].doubt


@pytest.mark.parametrize(
    ("body", "content_type", "words"),
    [
        ("", "text/csv", "empty"),
        ("x,y\n", "text/csv", "no rows"),
        ("1,2\n3,4\n", "text/csv", "header"),
        ("x,x\n1,2\n", "text/csv", 'named "x"'),
        ("x,y,\n1,2,3\n", "text/csv", "column 3 has no name"),
        ("x,y\n1,2\n3\n", "text/csv", "row 2"),
        ("x,y\n1,2\n3,4,5\n", "text/csv", "row 2"),
        ('x,y\n1,"a\n2,b\n', "text/csv", "quote"),
        ('x,y\n1,"a\n2,b\n3,c"\n', "text/csv", "quote"),
        ('{"columns": {"x": [1]}}', "", "Content-Type"),
        (FORMATS["parquet"][0]({"x": [1]}), "", "Content-Type"),
        ('{"x": [1]}', JSON, '"columns"'),
        ('{"columns": {"x": [1, 2], "y": [1]}}', JSON, "same length"),
        ('{"columns": {"x": [1], "x": [2]}}', JSON, "twice"),
        ('[{"x": 1}, 2]', JSON, "row 2"),
        ('{"columns": {"x": [NaN]}}', JSON, "null"),
        ("x,y\n1,2\n", JSON, "Content-Type"),
        (gzip.compress(b"x,y\n1,2\n", mtime=0)[:-4], GZIP, "gzip"),
        (gzip.compress(b"x,y\n1,2\n", mtime=0), "", "Content-Type"),
        ("x,y\n1,2\n", PARQUET, "Parquet"),
        (as_arrow({"x": list(range(9))})[:-20], ARROW_STREAM, "Arrow"),
        ("x,y\n1,2\n", "image/png", "text/csv"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_faulty_file_is_refused_with_its_cause(body, content_type, words):
    assert words in refusal(body, content_type).detail


@pytest.mark.parametrize("name", FORMATS)
def test_size_limits_hold_in_every_format(name):
    write, content_type = FORMATS[name]
    body = write({"x": [1, 2, 3], "y": [4, 5, 6]})
    assert read(body, content_type, max_cells=6, max_columns=2).table.facts.rows == 3
    assert "FITQ_MAX_CELLS" in refusal(body, content_type, max_cells=5).detail
    assert "FITQ_MAX_COLUMNS" in refusal(body, content_type, max_columns=1).detail


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_is_read_or_refused_but_never_crashes_the_reader(name):
    write, content_type = FORMATS[name]
    body, rng, refused = write({"x": [1.5, None, 3], "g": ["a", "b", "é"]}), np.random.default_rng(0), 0
    for _ in range(120):
        damaged = bytearray(body)
        damaged[rng.integers(len(body))] = rng.choice([*b'\0",\n\xff{]', rng.integers(256)])
        try:
            read(bytes(damaged), content_type)
        except Refusal:
            refused += 1
    assert refused
