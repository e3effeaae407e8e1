import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdoutguard import InvalidRequest
from holdoutguard.files.dialect import Dialect
from holdoutguard.files.reader import FILE_LIMITS, read_table
from holdoutguard_core.errors import LimitExceeded

CLEAN = "id,città,x\n007,NA,1.5\n8,Zoë,\n"
ROWS = [("007", "NA", "1.5"), ("8", "Zoë", None)]


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", rows=None, **dialect):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Dialect(**dialect), rows=rows)

    return read


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        *((CLEAN.replace(",", mark), {}) for mark in ";\t|"),
        *((CLEAN.replace("\n", end), {}) for end in ("\r\n", "\r", ",\n", "\n\n", "\n,,\n  \n")),
        (CLEAN.replace("5\n", "5,\n"), {}),
        ("\n,,\n" + CLEAN, {}),
        ('"id";"città";"x"\n"007";"NA";"1.5"\n"8";"Zoë";""\n', {}),
        (CLEAN.replace(",", ":"), {"separator": ":"}),
        (CLEAN.encode("utf-8-sig"), {}),
        *((CLEAN.encode(name), {"encoding": name}) for name in ("cp1252", "utf-16")),
        (gzip.compress(CLEAN.encode("cp1252")), {"name": "t.CSV.GZ", "encoding": "cp1252"}),
        (bz2.compress(CLEAN.encode()), {"name": "t.csv.bz2"}),
        (lzma.compress(CLEAN.encode()), {"name": "t.csv.xz"}),
        (zipped(CLEAN), {"name": "t[1].zip"}),
    ],
    ids=lambda value: "",
)
def test_a_file_saved_another_way_has_the_same_cells(read, content, options):
    table = read(content, **options)

    assert (table.names, table.frame.rows()) == (["id", "città", "x"], ROWS)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (CLEAN.encode("cp1252"), "t.csv", "--encoding"),
        (CLEAN.encode("utf-16"), "t.csv", "--encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), "t.csv", "--encoding"),
        (zipped(CLEAN)[:60], "t.zip", "damaged"),
        (zipped(CLEAN, CLEAN), "t.zip", "one file"),
        (gzip.compress(CLEAN.encode())[:-9], "t.csv.gz", "cut short"),
        (b"junk", "t.csv.xz", "damaged"),
        (b"junk", "t.csv.zst", ".zst files are not read"),
        (b"junk", "t.parquet", "as Parquet"),
        ("0.5\n", "t.jsonl", "one object on each line"),
        ("", "t.csv", "is empty"),
        ("a,b\n", "t.csv", "no rows"),
        ("Report\n" + CLEAN, "t.csv", "title"),
        ("a,b\n1,2\n\n1,5,2\n", "t.csv", "data row 3, has more cells"),
        ('a,b\n"open,2\nx,3\n', "t.csv", "quote"),
        ("a,a\n1,2\n", "t.csv", "two columns 'a'"),
    ],
    ids=lambda value: "",
)
def test_an_unreadable_file_is_refused_with_its_cause(read, content, name, cause):
    with pytest.raises(InvalidRequest, match=cause):
        read(content, name)


@pytest.mark.parametrize(
    "content",
    ["0.1,-2\n0.3,4\n", "5.1,rare\n4.9,cat\n", "ann,cat\nbob,cat\n", "1e-05,NA\n2,3\n", "1\n0\n"],
)
def test_a_first_line_that_may_be_data_is_never_lost(read, content):
    with pytest.raises(InvalidRequest, match=r"--no-header.*--header"):
        read(content)

    assert len(read(content, header=False)) == 2
    assert len(read(content, header=True)) == 1


def test_numbers_may_name_columns_where_nothing_else_fits(read):
    assert read("id,2019,e\n1,2,3\n").names == ["id", "2019", "e"]
    assert read("0,1\n0.2,0.8\n0.4,0.6\n", rows=2).names == ["0", "1"]
    with pytest.raises(InvalidRequest, match="--no-header"):
        read("0,1\n0.2,0.8\n0.4,0.6\n", rows=3)


def test_a_header_that_begins_like_a_zlib_stream_is_text(read):
    assert read("x^2,b\n1,2\n").frame.rows() == [("1", "2")]


@pytest.mark.parametrize(
    "content",
    ["x;y\n1,5;a\n-2;b\n", "x\n1,5\n-2\n", 'x,y\n"1,5",a\n-2,b\n', "x;kg, net\n1,5;1\n-2;2"],
)
def test_decimal_commas_need_their_option(read, content):
    assert read(content, decimal=",").numbers("x").tolist() == [1.5, -2]
    with pytest.raises(InvalidRequest, match="--decimal"):
        read(content).numbers("x")


def test_a_point_is_no_decimal_mark_beside_decimal_commas(read):
    with pytest.raises(InvalidRequest, match=r"data row 3: '1\.234'"):
        read("x\n1,5\n\n1.234\n", decimal=",").numbers("x")


def test_gap_marks_are_gaps_only_among_numbers(read):
    table = read("x,land\nNA,NA\n 2 , DE\n3,\n")

    np.testing.assert_equal(table.numbers("x"), [np.nan, 2, 3])
    assert table.text("land").to_list() == ["NA", "DE", None]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1300000000000000007", "-3"], [1300000000000000007, -3]),
        (["99999", "1e+05", " 12.0"], [99999, 100000, 12]),
        (["007", "8"], None),
        (["1.1", "1.10"], None),
        (["1.0", "1.00"], None),
        (["1e5", "2e3"], None),
        (["100000000000000000000001", "2"], None),
    ],
)
def test_ids_are_integers_only_where_nothing_is_lost(read, written, expected):
    assert list(read("\n".join(["id", *written])).ids("id")) == (expected or written)


def test_lists_of_numbers_give_a_matrix(read, tmp_path):
    frame = pl.DataFrame({"id": ["07", "8"], "p": [[0.25, 0.75], [1.0, 0.0]]})
    frame.write_parquet(path := tmp_path / "p[0].parquet")

    for table in read_table(path, Dialect()), read(frame.write_ndjson(), "p.jsonl"):
        assert table.numbers("p").tolist() == [[0.25, 0.75], [1, 0]]
        assert table.text("id").to_list() == ["07", "8"]
    with pytest.raises(InvalidRequest, match=r"data row 2.*not as long"):
        read('{"p": [1, 0]}\n{"p": [1]}\n', "p.jsonl").numbers("p")


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.RangeIndex(3), {}),
        (pd.RangeIndex(3, name="id"), {"id": [0, 1, 2]}),
        (pd.RangeIndex(2, -1, -1), {"Unnamed: 0": [2, 1, 0]}),
        (pd.Index([5, 9, 2]), {"Unnamed: 0": [5, 9, 2]}),
    ],
)
def test_an_index_that_pandas_stored_in_parquet_is_a_column(read, index, expected):
    table = read(pd.DataFrame({"x": 1}, index=index).to_parquet(), "t.parquet")

    assert table.frame.drop("x").to_dict(as_series=False) == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.text("a1,;\t|\"' \né", max_size=4), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, delimiter=separator)
        writer.writerows([["n", "one", "two"], *([n, *row] for n, row in enumerate(rows))])

    frame = read_table(path, Dialect()).frame

    assert [list(row[1:]) for row in frame.fill_null("").rows()] == rows


def test_row_names_that_r_wrote_without_a_header_are_a_column(read):
    table = read('"a","b"\n"1",5,6\n"2",7,8\n')

    assert table.frame.row(1, named=True) == {"Unnamed: 0": "2", "a": "7", "b": "8"}


@pytest.mark.parametrize("limit", ["rows", "cells", "bytes of text"])
def test_a_file_past_a_limit_is_refused_before_its_end_is_read(read, monkeypatch, limit):
    monkeypatch.setitem(FILE_LIMITS, limit, 1000)
    cut_short = gzip.compress(b"a,b\n" + b"1,2\n" * 3_000_000, 1)[:-9]

    with pytest.raises(LimitExceeded, match=f"over 1,000 {limit}"):
        read(cut_short, "t.csv.gz")
