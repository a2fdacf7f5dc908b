"""Keys that have a type compare by value, and binary keys compare byte for byte."""

import datetime
import decimal
import re

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import as_csv, attempt, each_strategy, failure, keyjoin

DAY = datetime.date(2031, 1, 15)
MIDNIGHT = datetime.datetime(2031, 1, 15)
NOON = datetime.datetime(2031, 1, 15, 12)


def table(path, keys, kind=None, name="n"):
    """Writes keys, numbered from 0, as Parquet, CSV or a workbook."""
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"k": pa.array(keys, kind), name: range(len(keys))}), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in [("k", name), *zip(keys, range(len(keys)), strict=True)]:
            book.active.append(row)
        book.save(path)
    else:
        path.write_text(f"k,{name}\n" + "".join(f"{key},{n}\n" for n, key in enumerate(keys)))
    return path


def pairs(left, right, *options):
    rows = as_csv(left, right, "--on", "k", "--select", "left.n,right.n", *options)
    return [tuple(map(int, row)) for row in rows[1:]]


@each_strategy
@pytest.mark.parametrize("kind", [pa.binary(), pa.binary(4), pa.large_binary()])
def test_a_self_join_of_unique_binary_ids_gives_each_once(tmp_path, strategy, kind):
    ids = table(tmp_path / "ids.parquet", [n.to_bytes(4, "little") for n in range(100_000)], kind)
    options = ["--strategy", strategy, "--ignore-case", "--numeric"]
    assert pairs(ids, ids, *options) == [(n, n) for n in range(100_000)]


def test_binary_keys_are_not_normalised_even_inside_a_struct(tmp_path):
    values = ["é".encode(), "e\u0301".encode(), b" a", b"a", b"\t", b"\n"]
    path = tmp_path / "nested.parquet"
    pq.write_table(pa.table({"s": [{"id": value} for value in values], "n": range(6)}), path)
    rows = as_csv(path, path, "--on", "s.id", "--select", "left.n,right.n")
    assert rows[1:] == [[str(n), str(n)] for n in range(6)]


NUMBERS = {
    "int.parquet": ([7, 0, 3], pa.int32()),
    "double.parquet": ([7.0, -0.0, 3.5], pa.float64()),
    "single.parquet": ([7.0, 0.0, 3.25], pa.float32()),
    "decimal.parquet": ([decimal.Decimal(text) for text in ["7.00", "0.00", "3.01"]], pa.decimal128(9, 2)),
    "numbers.xlsx": ([7, 0, 3.75], None),
    "text.csv": (["07.0", "0e0", "three"], None),
}
TIMES = {
    "date.parquet": ([DAY], pa.date32()),
    "millis.parquet": ([MIDNIGHT, NOON], pa.timestamp("ms")),
    "nanos.parquet": ([MIDNIGHT, NOON], pa.timestamp("ns")),
    "times.xlsx": ([MIDNIGHT, NOON], None),
    "text.csv": (["2031-01-15 00:00", "2031-01-15T12:00:00.000"], None),
}


@pytest.mark.parametrize("columns", [NUMBERS, TIMES], ids=["numbers", "times"])
def test_every_two_types_compare_by_value(tmp_path, columns):
    paths = [table(tmp_path / name, *column) for name, column in columns.items()]
    for left in paths:
        for right in set(paths) - {left}:
            count = 1 if "date" in (left.stem, right.stem) else 2
            assert pairs(left, right) == [(n, n) for n in range(count)], (left.name, right.name)


def test_exact_compares_the_text(tmp_path):
    left, right = (table(tmp_path / name, *NUMBERS[name]) for name in ["int.parquet", "double.parquet"])
    assert pairs(left, right, "--exact") == []


def test_large_integers_and_doubles_are_equal_only_if_they_are(tmp_path):
    integers = table(tmp_path / "int.parquet", [2**60, 1152921504606847000, 2**53 + 1], pa.int64())
    doubles = table(tmp_path / "double.parquet", [2.0**60, 2.0**53], pa.float64())
    assert pairs(integers, doubles) == [(0, 0)]


def test_text_in_a_workbook_stays_text(tmp_path):
    book, text = table(tmp_path / "codes.xlsx", ["007", "7"]), table(tmp_path / "codes.csv", ["7"])
    assert pairs(book, text) == [(1, 0)]


@pytest.mark.parametrize("other", ["date.parquet", "millis.parquet", "times.xlsx", "text.csv"])
@pytest.mark.parametrize("zoned_is_left", [True, False])
def test_zoned_against_unzoned_names_a_remedy_that_works(tmp_path, other, zoned_is_left):
    zoned = table(tmp_path / "zoned.parquet", [MIDNIGHT], pa.timestamp("us", "UTC"))
    inputs = [zoned, table(tmp_path / other, *TIMES[other])][:: 1 if zoned_is_left else -1]
    (remedy,) = re.findall(r"--time-zone \w+", " ".join(failure(*inputs, "--on", "k", status=2).split()))
    assert pairs(*inputs, *remedy.split()) == [(0, 0)]


def test_zoned_text_against_an_unzoned_type_is_refused_with_its_line(tmp_path):
    text = table(tmp_path / "zoned.csv", ["unknown", "2031-01-15T12:00:00+01:00"])
    typed = table(tmp_path / "local.parquet", [NOON], pa.timestamp("us"))
    assert "zoned.csv:3" in failure(text, typed, "--on", "k", status=2)
    assert pairs(text, typed, "--time-zone", "Europe/Oslo") == [(1, 0)]


@each_strategy
def test_a_chain_keeps_types_for_its_keys_and_its_output(tmp_path, strategy):
    left = table(tmp_path / "left.csv", ["a", "b"])
    middle = tmp_path / "middle.parquet"
    pq.write_table(pa.table({"k": ["a", "b"], "id": [b" 1", b"1"], "size": [2.0, 3.0]}), middle)
    sizes = table(tmp_path / "sizes.csv", ["2", "3"], name="of_size")
    ids = table(tmp_path / "ids.parquet", [b"1"], pa.binary(), name="of_id")
    keys = ["--on", "k", "--on", "size=k", "--on", "id=k", "--how", "left", "--strategy", strategy]
    keyjoin(
        left, middle, sizes, ids, *keys, "--select", "id,size,of_size,of_id", "-o", tmp_path / "o.parquet"
    )
    assert pq.read_table(tmp_path / "o.parquet").to_pydict() == {
        "id": [b" 1", b"1"],
        "size": [2.0, 3.0],
        "of_size": ["0", "1"],
        "of_id": [None, 0],
    }


def test_replace_keeps_a_typed_cell_that_has_no_match(tmp_path):
    planes, fixes = table(tmp_path / "planes.parquet", ["a", "b"]), tmp_path / "fixes.parquet"
    pq.write_table(pa.table({"k": ["a"], "n": [180]}), fixes)
    keyjoin(planes, fixes, "--on", "k", "--how", "left", "--replace", "n=n", "-o", tmp_path / "o.parquet")
    assert pq.read_table(tmp_path / "o.parquet").to_pydict() == {"k": ["a", "b"], "n": [180, 1]}


def test_no_hint_suggests_an_option_that_binary_keys_ignore(tmp_path):
    left = table(tmp_path / "l.parquet", [b"A", b"b"], pa.binary())
    right = table(tmp_path / "r.parquet", [b"a", b"b"], pa.binary())
    assert attempt(left, right, "--on", "k", "--to", "csv").stderr == ""


def test_a_total_row_leaves_a_workbooks_numbers_typed(tmp_path):
    book = openpyxl.Workbook()
    for row in [("k", "v"), (7, "seven"), ("Total", "all")]:
        book.active.append(row)
    book.save(tmp_path / "totals.xlsx")
    (tmp_path / "ids.csv").write_text("k\n007\n")
    assert keyjoin(tmp_path / "ids.csv", tmp_path / "totals.xlsx", "--on", "k") == "k,v\n007,seven\n"


def test_suggested_keys_compare_as_the_join_would(tmp_path):
    doubles = table(tmp_path / "doubles.parquet", [7.0, 8.0], pa.float64())
    (tmp_path / "ids.csv").write_text("k,day\n007,01/03/2026\n8,02/03/2026\n")
    (tmp_path / "days.csv").write_text("day\n2026-03-01\n2026-03-02\n")
    assert "--on k   # 100%" in failure(tmp_path / "ids.csv", doubles, status=2)
    by_format = [tmp_path / "days.csv", "--left-date-format", "%d/%m/%Y"]
    assert "--on day   # 100%" in failure(tmp_path / "ids.csv", *by_format, status=2)


def test_a_right_only_key_takes_the_lefts_type_if_its_value_stays(tmp_path):
    doubles = table(tmp_path / "doubles.parquet", [7.0], pa.float64())
    options = ["--on", "k", "--how", "full", "-o", tmp_path / "o.parquet"]
    keyjoin(doubles, table(tmp_path / "small.parquet", [7, 0], pa.int64()), *options)
    assert pq.read_table(tmp_path / "o.parquet")["k"].to_pylist() == [7.0, 0.0]
    large = table(tmp_path / "large.parquet", [2**53 + 1], pa.int64())
    assert "cannot hold" in failure(doubles, large, *options)


def test_a_date_format_does_not_hide_a_zone_mismatch(tmp_path):
    zoned = table(tmp_path / "zoned.parquet", [0], pa.timestamp("s", "UTC"))
    (tmp_path / "days.csv").write_text("k\n01/01/1970\n")
    command = [tmp_path / "days.csv", zoned, "--on", "k", "--date-format", "%d/%m/%Y", "--select", "k"]
    assert "--time-zone" in failure(*command, status=2)
    assert keyjoin(*command, "--time-zone", "UTC") == "k\n01/01/1970\n"
