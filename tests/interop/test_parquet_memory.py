"""Parquet whose few stored bytes decode to very many stays inside the memory limit."""

import random
import re
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import measured, write_csv

LONG = random.Random(1).randbytes(25_000).hex()
# This many long values make 100 MB, after enough short ones to mislead any sample.
SHORT_ROWS, LONG_ROWS = 3000, 2000


def run(megabytes, *args):
    """Runs a join, which must stay inside its limit even if it fails. Returns its status and its message."""
    status, message, peak = measured(*args, "--on", "k", "--memory", f"{megabytes}M")
    assert peak <= megabytes << 20
    return status, message


def succeed(megabytes, *args):
    status, message = run(megabytes, *args)
    assert status == 0, message


def succeed_as_advised(*args):
    """The join does not fit in 64M, and then fits in the limit that its error names."""
    _, message = run(64, *args)
    advice = re.search(r"--memory (\d+)M", message)
    assert advice, message
    succeed(int(advice[1]), *args)


def write(path, values, first=0, **options):
    table = pa.table({"k": range(first, first + len(values)), "v": values})
    pq.write_table(table, path, store_schema=False, **options)
    return path


def keys(tmp_path, rows, times=1):
    return write_csv(
        tmp_path / "keys.csv", [["k", "x"], *([k, 1] for k in range(rows) for _ in range(times))]
    )


def late(kind=None):
    return pa.array(["short"] * SHORT_ROWS + [LONG] * LONG_ROWS, kind)


def in_lists(values, length):
    return pa.ListArray.from_arrays(pa.array(range(0, len(values) + 1, length), pa.int32()), values)


def long_lists():
    offsets = pa.array(accumulate([0] + [1] * SHORT_ROWS + [60_000] * 200), pa.int32())
    return pa.ListArray.from_arrays(offsets, pa.repeat(7, offsets[-1].as_py()))


def encoded(encoding):
    return {"use_dictionary": False, "column_encoding": {"v": encoding}, "write_batch_size": 8}


SHAPES = {
    "dictionary": (late, {}),
    "binary dictionary": (lambda: late(pa.binary()), {}),
    "dictionary in lists": (lambda: in_lists(late(), 2), {}),
    "dictionary in structs": (
        lambda: pa.StructArray.from_arrays([late()], ["s"]),
        {"data_page_version": "2.0"},
    ),
    "shared prefixes": (late, encoded("DELTA_BYTE_ARRAY")),
    "binary with lengths": (lambda: late(pa.binary()), encoded("DELTA_LENGTH_BYTE_ARRAY")),
    "plain": (late, encoded("PLAIN")),
    "long lists": (long_lists, {}),
    "no size statistics": (lambda: in_lists(late(), 2), None),
}


@pytest.fixture(scope="module", params=SHAPES)
def expanding(request, db, tmp_path_factory):
    make, options = SHAPES[request.param]
    path = write(tmp_path_factory.mktemp("expanding") / "in.parquet", make(), **options or {})
    if options is None:
        db.execute(f"COPY (FROM '{path}') TO '{path}.duckdb' (FORMAT parquet)")
        path.with_suffix(".parquet.duckdb").rename(path)
    return path


@pytest.mark.parametrize("output", ["out.parquet", "out.jsonl"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_values_that_expand(expanding, tmp_path, side, output):
    expected, out = pq.read_table(expanding)["v"], tmp_path / output
    sides = (expanding, keys(tmp_path, len(expected)))
    succeed(64, *(sides if side == "left" else sides[::-1]), "--select", "v", "-o", out)
    if output == "out.parquet":
        assert pq.read_table(out)["v"].equals(expected)
    else:
        lines = out.read_bytes().splitlines()
        assert len(lines) == len(expected)
        assert len(lines[0]) < 100 and len(lines[-1]) > len(LONG)


@pytest.mark.parametrize("nested", [False, True])
def test_long_left_rows_with_many_matches(tmp_path, nested):
    values = pa.array([LONG + str(row) for row in range(4)])
    values = in_lists(values, 1) if nested else values
    out = tmp_path / "out.parquet"
    succeed(64, write(tmp_path / "in.parquet", values), keys(tmp_path, 4, 600), "-o", out)
    assert pq.read_table(out)["v"].to_pylist() == [value for value in values.to_pylist() for _ in range(600)]


def folder_with_large_page(folder, values):
    """The larger file has small pages. The smaller one has a single page of `values` long values."""
    folder.mkdir()
    noise = random.Random(2)
    write(folder / "a.parquet", [noise.randbytes(20).hex() for _ in range(10_000)], compression="none")
    options = {"use_dictionary": False, "data_page_size": 1 << 30, "compression": "zstd"}
    write(folder / "b.parquet", [LONG] * values, first=10_000, **options)
    assert (folder / "b.parquet").stat().st_size < (folder / "a.parquet").stat().st_size
    return folder


@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
def test_large_pages_in_a_smaller_part(db, tmp_path, output):
    """The right input fails first, but the advice must be enough for the left too."""
    left = folder_with_large_page(tmp_path / "left", 2500)
    right = folder_with_large_page(tmp_path / "right", 500)
    succeed_as_advised(left, right, "-o", tmp_path / output)
    assert db.execute(f"SELECT count_if(v = v_right) FROM '{tmp_path / output}'").fetchall()[0] == (10_500,)


def test_large_pages_in_a_fetched_column(tmp_path):
    left, out = folder_with_large_page(tmp_path / "left", 1500), tmp_path / "out.parquet"
    succeed_as_advised(left, keys(tmp_path, 10_100), "-o", out)
    assert pq.read_table(out)["v"].to_pylist()[10_000:] == [LONG] * 100


def test_one_row_that_does_not_fit(tmp_path):
    values, out = in_lists(pa.array([LONG] * 1000), 1000), tmp_path / "out.parquet"
    succeed_as_advised(keys(tmp_path, 1), write(tmp_path / "in.parquet", values), "-o", out)
    assert pq.read_table(out)["v"].combine_chunks().equals(values)


@pytest.mark.parametrize("compression", ["snappy", "zstd"])
def test_thousands_of_columns(tmp_path, compression):
    path, out, column = tmp_path / "in.parquet", tmp_path / "out.csv", pa.array(range(200))
    pq.write_table(
        pa.table({"k": column, **{f"c{n}": column for n in range(5000)}}), path, compression=compression
    )
    args = keys(tmp_path, 200), path, "-o", out
    if run(64, *args)[0]:
        succeed_as_advised(*args)
    assert out.read_text().splitlines()[-1] == ",".join(["199", "1", *["199"] * 5000])


@pytest.mark.parametrize(("megabytes", "threads"), [(32, 2), (64, 64)])
def test_footer_of_many_row_groups(db, tmp_path, megabytes, threads):
    """The metadata of these row groups would not fit in memory."""
    names, rows, out = [f"c{n}" for n in range(50)], 600_000, tmp_path / "out.parquet"
    left = write_csv(
        tmp_path / "left.csv", [["k", *names], *([k, *["abcdefghijkl"] * 50] for k in range(600))]
    )
    succeed(megabytes, left, keys(tmp_path, 600, 1000), "--threads", threads, "-o", out)
    assert pq.read_metadata(out).num_row_groups > 250
    counted = db.execute(f"SELECT count(*), count(DISTINCT k), min(c49) FROM '{out}'").fetchall()[0]
    assert counted == (rows, 600, "abcdefghijkl")
