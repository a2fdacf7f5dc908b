"""What the footer of a Parquet output keeps, who can read it, and what happens when a read fails."""

import json
import math
import os
import struct
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import KEYJOIN, alone, keyjoin, write_csv

OLD_READERS = Path(__file__).parents[2] / "target/interop/old-readers"
READ_WITH_OLD_READERS = """
import json, sys, datafusion, polars
assert (polars.__version__, datafusion.__version__) == ("1.31.0", "47.0.0")
by_datafusion = datafusion.SessionContext().read_parquet(sys.argv[1]).to_pylist()
print(json.dumps([polars.read_parquet(sys.argv[1]).to_dicts(), by_datafusion]))
"""


@pytest.fixture(params=["copied", "fetched", "carried"])
def join(request, tmp_path):
    """Passes the file with the keys 0, 1 and 2 through a join, in one of the three ways that columns take."""

    def run(path, *options):
        times = 2 if request.param == "fetched" else 1
        keys = write_csv(tmp_path / "keys.csv", [["k", "x"], *([k, "x"] for k in [0, 1, 2] * times)])
        sides = (keys, path) if request.param == "carried" else (path, keys)
        keyjoin(*sides, "--on", "k", *options, "-o", tmp_path / "out.parquet")
        return tmp_path / "out.parquet"

    return run


def write(path, columns, **metadata):
    documents = {key: json.dumps(document) for key, document in metadata.items()}
    pq.write_table(pa.table({"k": [0, 1, 2], **columns}, metadata=documents), path)
    return path


def document(path, key):
    """Readers look either in the footer's own pairs or in the Arrow schema among them."""
    found = json.loads(pq.read_metadata(path).metadata[key.encode()])
    assert json.loads(pq.read_schema(path).metadata[key.encode()]) == found
    return found


def test_old_readers(join, tmp_path):
    numbers = [0.5, None, -2.0]
    columns = {"d": numbers, "f": pa.array(numbers, pa.float32()), "l": [numbers, [], None]}
    out = join(write(tmp_path / "in.parquet", columns))
    environment = {**os.environ, "PYTHONPATH": str(OLD_READERS)}
    read = subprocess.check_output([sys.executable, "-c", READ_WITH_OLD_READERS, out], env=environment)
    expected = pq.read_table(out).to_pylist()
    assert {row["d"] for row in expected} == set(numbers)
    assert json.loads(read) == [expected, expected]


def test_bounds_of_floats(db, tmp_path):
    path = write(tmp_path / "in.parquet", {"zero": [0.0, 1.0, 2.0], "nan": [1.0, math.nan, 2.0]})
    keys, out = write_csv(tmp_path / "keys.csv", [["k"], [0], [1], [2]]), tmp_path / "out.parquet"
    keyjoin(keys, path, "--on", "k", "-o", out)
    zero, nan = (pq.read_metadata(out).row_group(0).column(column).statistics for column in (1, 2))
    assert (str(zero.min), zero.max, nan.has_min_max) == ("-0.0", 2.0, False)
    assert db.execute(f"SELECT k FROM '{out}' WHERE nan > 5").fetchall() == [("1",)]


def field_ids(db, path):
    return dict(
        db.execute(f"SELECT name, field_id FROM parquet_schema('{path}') WHERE field_id > 0").fetchall()
    )


def test_field_ids(db, join, tmp_path):
    path, ids = tmp_path / "in.parquet", "{k: 1, a: 2, b: 3, s: {__duckdb_field_id: 4, m: 5}}"
    db.execute(f"COPY (SELECT i k, i a, i b, {{m: i}} s FROM range(3) t(i)) TO '{path}' (FIELD_IDS {ids})")
    assert field_ids(db, join(path, "--select", "s,a as renamed")) == {"s": 4, "m": 5, "renamed": 2}
    # An id names one field only.
    keyjoin(path, path, "--on", "k", "-o", tmp_path / "twice.parquet")
    assert field_ids(db, tmp_path / "twice.parquet") == field_ids(db, path)


def test_geometry_type(db, join, tmp_path):
    path, point = tmp_path / "in.parquet", "('POINT (' || i || ' 1)')::GEOMETRY"
    query = f"SELECT i k, {point} g, {{spot: {point}}} s FROM range(3) t(i)"
    db.execute(f"COPY ({query}) TO '{path}' (GEOPARQUET_VERSION 'NONE')")
    out = join(path, "--select", "s,g as place")
    assert [leaf.logical_type.type for leaf in pq.read_metadata(out).schema] == ["GEOMETRY"] * 2
    points = db.execute(f"SELECT DISTINCT place::VARCHAR FROM '{out}' ORDER BY ALL").fetchall()
    assert points == [(f"POINT ({x} 1)",) for x in range(3)]


POINTS = [struct.pack("<BIdd", 1, 1, x, 1) for x in range(3)]
SHAPE = {"encoding": "WKB", "geometry_types": ["Point"], "bbox": [0, 1, 2, 1], "crs": None}


def covered_by(name):
    return {**SHAPE, "covering": {"bbox": {"xmin": [name, "xmin"]}}}


def write_geo(path):
    geo = {"version": "1.1.0", "primary_column": "g", "columns": {"g": covered_by("box"), "h": SHAPE}}
    return write(path, {"h": POINTS, "g": POINTS, "box": [{"xmin": 0.0}] * 3}, geo=geo)


@pytest.mark.parametrize(
    ("select", "primary", "columns"),
    [
        ("h,g as place,box as b", "place", {"h": SHAPE, "place": covered_by("b")}),
        ("g", "g", {"g": SHAPE}),
        ("h", "h", {"h": SHAPE}),
    ],
)
def test_geo_metadata(join, tmp_path, select, primary, columns):
    out = join(write_geo(tmp_path / "in.parquet"), "--select", select)
    assert document(out, "geo") == {"version": "1.1.0", "primary_column": primary, "columns": columns}


def test_geo_metadata_of_both_sides(tmp_path):
    left, folder, out = write_geo(tmp_path / "in.parquet"), tmp_path / "parts", tmp_path / "out.parquet"
    folder.mkdir()
    for name in "ab":
        write_geo(folder / f"{name}.parquet")
    keyjoin(left, folder, "--on", "k", "-o", out)
    geo = document(out, "geo")
    assert (geo["primary_column"], geo["columns"]["g"]) == ("g", covered_by("box"))
    # The first part's extent and shapes say nothing about the other parts.
    covering = covered_by("box_right")["covering"]
    assert geo["columns"]["g_right"] == {
        "encoding": "WKB",
        "geometry_types": [],
        "crs": None,
        "covering": covering,
    }
    keyjoin(left, folder, "--on", "k", "--select", "k,box", "-o", out)
    assert b"geo" not in pq.read_metadata(out).metadata


def described(field, name, dtype="Int64"):
    return {"name": name, "field_name": field, "pandas_type": "int64", "numpy_type": dtype, "metadata": None}


def test_pandas_metadata(tmp_path):
    index, out = "__index_level_0__", tmp_path / "out.parquet"
    columns = [described("k", "k", "int64"), described("n", "n"), described(index, None)]
    pandas = {"index_columns": [index], "column_indexes": [], "columns": columns, "pandas_version": "2.2.3"}
    path = write(tmp_path / "in.parquet", {"n": [1, None, 3], index: [7, 8, 9]}, pandas=pandas)
    keyjoin(path, path, "--on", "k", "-o", out)
    suffixed = [described(f"{name}_right", f"{name}_right") for name in ["n", index]]
    assert document(out, "pandas") == {**pandas, "columns": columns + suffixed}
    keyjoin(*alone(path, "k"), "--select", "n as m", "-o", out)
    assert document(out, "pandas") == {**pandas, "index_columns": [], "columns": [described("m", "m")]}


def test_range_index_is_dropped(join, tmp_path):
    pandas = {"index_columns": [{"kind": "range", "name": None, "start": 5, "stop": 8, "step": 1}]}
    out = join(write(tmp_path / "in.parquet", {"n": [1, 2, 3]}, pandas=pandas))
    assert document(out, "pandas")["index_columns"] == []


@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
def test_failed_read_is_not_blamed_on_the_file(tmp_path, output):
    path, log = tmp_path / "in.parquet", tmp_path / "log"
    table = pa.table({"k": [0], "v": [["a"]], "t": pa.array([0], pa.timestamp("us"))})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True)
    messages = []
    for call in range(1, 100):
        strace = ["strace", "-f", "-o", log, "-P", path, "-e", f"inject=pread64:error=EIO:when={call}"]
        command = [*strace, KEYJOIN, *alone(path, "k"), "--threads", "1", "-o", tmp_path / output]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        if "INJECTED" not in log.read_text():
            break
        messages.append(done.stderr)
    assert done.returncode == 0 and len(messages) > 5
    assert all("in.parquet: cannot read: Input/output error" in message for message in messages), messages
