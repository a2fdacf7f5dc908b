"""Parquet from DuckDB, Polars and pyarrow. DuckDB's own join is the oracle."""

import json
import random
import re
from datetime import date
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import (
    KINDS,
    alone,
    as_csv,
    as_json,
    assert_same,
    attempt,
    each_strategy,
    failure,
    flipped,
    joined,
    keyjoin,
    measured,
    numbered,
    types,
    write_csv,
)

# Expressions in the row's number, `i`.
COMMON = {
    "bool": "i % 2 = 0",
    "i8": "(i % 256 - 128)::TINYINT",
    "i16": "(32767 - i)::SMALLINT",
    "i32": "(i - 2147483648)::INTEGER",
    "i64": "9223372036854775807 - i",
    "u8": "(255 - i % 256)::UTINYINT",
    "u16": "(65535 - i)::USMALLINT",
    "u32": "(4294967295 - i)::UINTEGER",
    "u64": "(18446744073709551615 - i)::UBIGINT",
    "f32": "['nan', 'inf', '-0.0', '0.1', '3e38'][i % 5 + 1]::FLOAT",
    "f64": "['nan', '-inf', '-0.0', '0.1', '5e-324'][i % 5 + 1]::DOUBLE",
    "d4": "(i % 90 - 45.5)::DECIMAL(4, 2)",
    "d18": "(i - 123456789012.345)::DECIMAL(18, 3)",
    "d38": "-1234567890123456789012345678.0123456789::DECIMAL(38, 10)",
    "text": "['', 'NA', ' 007 ', '名前', 'a,\"b\"' || chr(10), repeat('long', 9)][i % 6 + 1]",
    "day": "['0001-01-01', '1969-12-31', '9999-12-31'][i % 3 + 1]::DATE",
    "clock": "TIME '23:59:59.999999' - to_seconds(i)",
    "ts": "['0001-01-01', '1969-12-31 23:59:59.999999', '9999-12-31'][i % 3 + 1]::TIMESTAMP",
    "ts_ms": "(TIMESTAMP '2024-02-29 01:02:03.004' + to_days(i::INT))::TIMESTAMP_MS",
    "ts_ns": "make_timestamp_ns(1700000000123456789 + i)",
    "ts_tz": "make_timestamptz(1700000000123456 + i)",
    "bytes": "unhex('00ff5c' || md5(i::VARCHAR))",
    "mood": "['sad', 'ok', 'glad'][i % 3 + 1]::ENUM('sad', 'ok', 'glad')",
    "list": "[i, NULL, 2][:i % 4]",
    "lists": "[['a', NULL], [], NULL][:i % 4]",
    "struct": "{'n': i, 'inner': {'s': nullif(i % 3, 0)::VARCHAR, 'f': [0.5::DOUBLE]}}",
    "structs": "[{'a': i, 'b': 1.50}, NULL][:i % 3]",
    "map": "MAP {'a': i, 'b': NULL}",
    "pair": "[i, -i]::BIGINT[2]",
}
# Types that are each tried on their own, so that one does not hide another.
DUCKDB_ONLY = {
    "uuid": "md5(i::VARCHAR)::UUID",
    "uuids": "[md5(i::VARCHAR)::UUID]",
    "json": "json_object('a', i)",
    "time with zone": "TIMETZ '01:02:03+00'",
    "time in nanoseconds": "'01:02:03.123456789'::TIME_NS",
    "infinite date": "['infinity', '-infinity'][i % 2 + 1]::DATE",
    "infinite timestamp": "['infinity', '-infinity'][i % 2 + 1]::TIMESTAMP",
    "hugeint": "i::HUGEINT",
    "map of lists": "MAP {i: [i]}",
    "null": "NULL",
}
ARROW_ONLY = {
    "float16": pa.array([1.5, None, -2.0], pa.float16()),
    "decimal32": pa.array([Decimal("1.50"), None, Decimal("-0.05")], pa.decimal32(5, 2)),
    "decimal256": pa.array([Decimal("1" * 50 + ".5"), None, Decimal(0)], pa.decimal256(60, 1)),
    "date64": pa.array([date(2024, 2, 29), None, date(1, 1, 1)], pa.date64()),
    "time in seconds": pa.array([1, None, 86399], pa.time32("s")),
    "timestamp in seconds": pa.array([1, None, -1], pa.timestamp("s")),
    "named zone": pa.array([1, None, -1], pa.timestamp("ns", "Asia/Tokyo")),
    "duration": pa.array([1, None, -1], pa.duration("ms")),
    "fixed binary": pa.array([b"abc", None, b"\0\xff\0"], pa.binary(3)),
    "large string": pa.array(["a", None, ""], pa.large_string()),
    "large binary": pa.array([b"a", None, b""], pa.large_binary()),
    "string view": pa.array(["a" * 20, None, ""], pa.string_view()),
    "large list": pa.array([["a"], None, []], pa.large_list(pa.large_string())),
    "list view": pa.array([[1], None, []], pa.list_view(pa.int32())),
    "dictionary of numbers": pa.array([7, None, 7]).dictionary_encode(),
    "list of dictionary": pa.array([["a"], None, ["b"]], pa.list_(pa.dictionary(pa.int8(), pa.string()))),
    "required members": pa.array([{"a": 1}, None, {"a": 2}], pa.struct([pa.field("a", pa.int8(), False)])),
    "uuid": pa.array([b"0123456789abcdef", None, bytes(16)], pa.uuid()),
    "null": pa.nulls(3),
}


def table_of(columns, key, rows):
    """SQL for a table in which each column but `n` has nulls, at its own rows."""
    cells = [
        f'[{sql}][1 + ((i + {n}) % 7 = 0)::INT] AS "{name}"' for n, (name, sql) in enumerate(columns.items())
    ]
    return f"SELECT {key} AS k, i AS n, {', '.join(cells)} FROM range({rows}) t(i)"


def by_duckdb(db, query, path, options=""):
    db.execute(
        f"COPY ({query}) TO '{path}' (FORMAT parquet, ROW_GROUP_SIZE 2048, {options or 'CODEC snappy'})"
    )
    return path


def by_polars(db, query, path):
    pl.from_arrow(db.sql(query).to_arrow_table()).write_parquet(path, row_group_size=50)
    return path


def by_pyarrow(db, query, path):
    table = db.sql(query).to_arrow_table()
    schema = table.schema.set(1, table.schema.field("n").with_nullable(False))
    options = {"row_group_size": 50, "data_page_version": "2.0", "max_rows_per_page": 20}
    pq.write_table(table.cast(schema), path, write_page_index=True, **options)
    return path


@pytest.fixture(scope="module", params=[by_duckdb, by_polars, by_pyarrow])
def files(request, db, tmp_path_factory):
    """A left file; a right one whose keys repeat; one whose keys do not."""
    folder = tmp_path_factory.mktemp("parquet")
    shapes = {
        "left": ("nullif(i * 7 % 40, 3)", 120),
        "repeating": ("nullif(20 + i % 35, 25)", 60),
        "unique": ("70 - i", 60),
    }
    return [
        request.param(db, table_of(COMMON, *shape), folder / f"{name}.parquet")
        for name, shape in shapes.items()
    ]


@each_strategy
@pytest.mark.parametrize("how", KINDS)
def test_join_keeps_types_and_values(db, files, tmp_path, how, strategy):
    left, right, _ = files
    keyjoin(left, right, "--on", "k", "--how", how, "--strategy", strategy, "-o", tmp_path / "out.parquet")
    assert_same(db, tmp_path / "out.parquet", joined(db, left, right, how))


@each_strategy
@pytest.mark.parametrize("how", ["left", "full"])
def test_every_left_row_once(db, files, tmp_path, how, strategy):
    left, _, right = files
    out = tmp_path / "out.parquet"
    keyjoin(left, right, "--on", "k", "--how", how, "--strategy", strategy, "-o", out)
    assert_same(db, out, joined(db, left, right, how))
    # Copied chunks must suit the stricter readers too.
    rows = pq.read_metadata(out).num_rows
    assert pq.read_table(out)["n"].to_pylist() == [*range(120), *[None] * (rows - 120)]
    assert pl.read_parquet(out)["n"].to_list() == [*range(120), *[None] * (rows - 120)]


@each_strategy
def test_select_and_fill(db, files, tmp_path, strategy):
    left, right, _ = files
    out = tmp_path / "out.parquet"
    select = "right.i64 as i,left.map as m,k,left.d38 as a,left.d38 as b,right.text as t"
    options = ["--how", "left", "--select", select, "--fill", "0", "--strategy", strategy]
    keyjoin(left, right, "--on", "k", *options, "-o", out)
    assert_same(
        db,
        out,
        f"""SELECT if(r.n IS NULL, 0, r.i64) i, l.map m, l.k, l.d38 a, l.d38 b,
                   if(r.n IS NULL, '0', r.text) t
            FROM {numbered(left)} l LEFT JOIN {numbered(right)} r ON l.k = r.k ORDER BY l.n, r.n""",
    )


def test_fill_that_a_type_cannot_hold(files, tmp_path):
    options = ["--on", "k", "--how", "left", "--select", "right.i64 as count", "--fill", "?"]
    assert '"count"' in failure(*files[:2], *options, "-o", tmp_path / "out.parquet")


def test_text_output_casts_back(db, files, tmp_path):
    left = files[0]
    # Bytes that are valid UTF-8 are written as text, but DuckDB's cast takes ASCII only.
    columns = {name: kind for name, kind in types(db, f"FROM '{left}'") if name != "bytes"}
    out = tmp_path / "out.jsonl"
    keyjoin(*alone(left, "k"), "--select", ",".join(columns), "-o", out)
    by_duckdb(db, f"FROM read_json('{out}', columns = {columns})", tmp_path / "back.parquet")
    assert_same(db, tmp_path / "back.parquet", f"SELECT * EXCLUDE bytes FROM '{left}'")


def test_key_in_a_struct(db, files, tmp_path):
    left, _, right = files
    out = tmp_path / "out.parquet"
    keyjoin(left, right, "--on", "struct.inner.s=struct.n", "--select", "left.n as a,right.n as b", "-o", out)
    on = "l.struct.inner.s = r.struct.n::VARCHAR"
    assert_same(db, out, f"SELECT l.n a, r.n b FROM '{left}' l JOIN '{right}' r ON {on} ORDER BY a, b")


def assert_passes_through(db, path, tmp_path, read=None):
    """The file's columns survive when they are copied, fetched by row, and carried through the join."""
    out = tmp_path / "out.parquet"
    once = by_duckdb(db, "SELECT i k, i x FROM range(5000) t(i)", tmp_path / "once.parquet")
    twice = by_duckdb(db, "SELECT i // 2 k, i x FROM range(4) t(i)", tmp_path / "twice.parquet")
    for left, right, how in [(path, once, "left"), (path, twice, "full"), (twice, path, "full")]:
        keyjoin(left, right, "--on", "k", "--how", how, "-o", out)
        assert_same(db, out, joined(db, left, right, how))
        if read:
            assert read(out).schema.field("v").type == read(path).schema.field("v").type
    assert len(as_json(*alone(path, "k"))) == db.execute(f"SELECT count(*) FROM '{path}'").fetchall()[0][0]


@pytest.mark.parametrize("name", DUCKDB_ONLY)
def test_duckdb_type(db, tmp_path, name):
    path = by_duckdb(db, table_of({"v": DUCKDB_ONLY[name]}, "i", 9), tmp_path / "in.parquet")
    assert_passes_through(db, path, tmp_path)


@pytest.mark.parametrize("name", ARROW_ONLY)
def test_arrow_type(db, tmp_path, name):
    pq.write_table(pa.table({"k": [0, 1, 2], "v": ARROW_ONLY[name]}), tmp_path / "in.parquet")
    assert_passes_through(db, tmp_path / "in.parquet", tmp_path, pq.read_table)


def test_polars_types(db, tmp_path):
    words = ["b", None, "a"]
    columns = {
        "k": [0, 1, 2],
        "enum": pl.Series(words, dtype=pl.Enum(["b", "a"])),
        "category": pl.Series(words, dtype=pl.Categorical),
        "duration": pl.Series([1, None, -1], dtype=pl.Duration("us")),
        "null": [None] * 3,
    }
    frame = pl.DataFrame(columns)
    frame.write_parquet(tmp_path / "in.parquet")
    assert_passes_through(db, tmp_path / "in.parquet", tmp_path)
    keyjoin(*alone(tmp_path / "in.parquet", "k"), "-o", tmp_path / "out.parquet")
    back = pl.read_parquet(tmp_path / "out.parquet")
    assert (back.schema, back.rows()) == (frame.schema, frame.rows())


@pytest.mark.parametrize("value", ["INTERVAL '1 month 2 days'", "1::VARIANT"])
def test_types_that_would_change_are_refused(db, tmp_path, value):
    path = by_duckdb(db, f"SELECT 1 k, {value} v", tmp_path / "in.parquet")
    assert "--select" in failure(*alone(path, "k"), "--to", "csv")
    assert as_csv(*alone(path, "k"), "--select", "k") == [["k"], ["1"]]


NARROW = {name: COMMON[name] for name in ["i64", "f64", "text", "list"]}


@pytest.mark.parametrize(
    "options",
    [f"CODEC '{codec}'" for codec in ["uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4_raw"]]
    + ["PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 1"],
)
def test_compression_and_encodings(db, tmp_path, options):
    path = by_duckdb(db, table_of(NARROW, "i", 4200), tmp_path / "in.parquet", options)
    assert pq.read_metadata(path).num_row_groups > 1
    assert_passes_through(db, path, tmp_path)


def test_int96_nanoseconds_are_kept_or_refused(tmp_path):
    table = pa.table({"k": [0, 1], "t": pa.array([0, 123456789], pa.timestamp("ns"))})
    path = tmp_path / "in.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True)
    assert as_json(*alone(path, "k"))[1]["t"] == "1970-01-01T00:00:00.123456789"
    # The first row group now shows no need of nanoseconds.
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, row_group_size=1)
    assert "INT96" in failure(*alone(path, "k"), "--to", "jsonl")


SPELLINGS = [
    ("true", "true", "true"),
    ("18446744073709551615::UBIGINT", "18446744073709551615", "18446744073709551615"),
    ("4564.10", "4564.10", "4564.10"),
    ("-0.05", "-0.05", "-0.05"),
    ("0.1::FLOAT", "0.1", "0.1"),
    ("'nan'::DOUBLE", '"NaN"', "NaN"),
    ("NULL::INT", "null", ""),
    ("'a\"b'", '"a\\"b"', 'a"b'),
    ("DATE '0001-01-01'", '"0001-01-01"', "0001-01-01"),
    ("TIME '01:02:03.5'", '"01:02:03.500"', "01:02:03.500"),
    ("TIMESTAMP '2024-02-29 01:02:03'", '"2024-02-29T01:02:03"', "2024-02-29T01:02:03"),
    ("TIMESTAMPTZ '2024-02-29 01:02:03+01'", '"2024-02-29T00:02:03Z"', "2024-02-29T00:02:03Z"),
    (f"'{'0f' * 16}'::UUID", *(f"{q}0f0f0f0f-0f0f-0f0f-0f0f-0f0f0f0f0f0f{q}" for q in ['"', ""])),
    ("'a\\xFF'::BLOB", '"a\\\\xFF"', "a\\xFF"),
    ("[1, NULL]", "[1,null]", "[1,null]"),
    ("{'a': ['b']}", '{"a":["b"]}', '{"a":["b"]}'),
    ("MAP {1: 'a'}", '{"1":"a"}', '{"1":"a"}'),
]


@pytest.mark.parametrize(("sql", "in_json", "in_csv"), SPELLINGS, ids=[row[0] for row in SPELLINGS])
def test_spelling(db, tmp_path, sql, in_json, in_csv):
    path = by_duckdb(db, f"SELECT 1 k, {sql} v", tmp_path / "in.parquet")
    keys = write_csv(tmp_path / "keys.csv", [["k"], [1]])
    assert keyjoin(path, keys, "--on", "k", "--to", "jsonl") == f'{{"k":1,"v":{in_json}}}\n'
    assert as_json(keys, path, "--on", "k") == [{"k": "1", "v": json.loads(in_json)}]
    assert as_csv(path, keys, "--on", "k") == as_csv(keys, path, "--on", "k") == [["k", "v"], ["1", in_csv]]


LARGE_ROWS = 200_000


@pytest.fixture(scope="module", params=["small pages", "large pages"])
def large(request, db, tmp_path_factory):
    """Some 30 MB in one row group: pyarrow ends a page at 1 MB, DuckDB at 100 MB."""
    path = tmp_path_factory.mktemp("large") / "large.parquet"
    query = f"SELECT i k, repeat(md5(i::VARCHAR), 4) v, [i] l FROM range({LARGE_ROWS}) t(i)"
    if request.param == "small pages":
        pq.write_table(db.sql(query).to_arrow_table(), path, compression="none")
    else:
        db.execute(f"COPY ({query}) TO '{path}' (ROW_GROUP_SIZE {LARGE_ROWS}, CODEC uncompressed)")
    return path


@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
@pytest.mark.parametrize("megabytes", [32, 64])
def test_memory_limit(db, large, tmp_path, megabytes, output):
    def run(megabytes):
        options = ["--on", "k", "--memory", f"{megabytes}M", "-o", tmp_path / output]
        status, message, peak = measured(large, large, *options)
        assert 0 < peak <= megabytes << 20
        return status, message

    status, message = run(megabytes)
    if status:
        needed = re.search(r"--memory (\d+)M", message)
        assert needed, message
        status, message = run(int(needed[1]))
    assert status == 0, message
    counted = db.execute(f"SELECT count(*), count_if(v = v_right) FROM '{tmp_path / output}'").fetchall()[0]
    assert counted == (LARGE_ROWS, LARGE_ROWS)


@pytest.mark.parametrize("writer", [by_duckdb, by_polars, by_pyarrow])
def test_damage_is_survived(db, tmp_path, writer):
    columns = {name: COMMON[name] for name in ["d38", "text", "ts", "mood", "structs", "map"]}
    good = writer(db, table_of(columns, "i", 60), tmp_path / "good.parquet")
    data, bad, noise = good.read_bytes(), tmp_path / "bad.parquet", random.Random(1)
    for size in [4, 12, len(data) // 2, len(data) - 8, len(data) - 1]:
        bad.write_bytes(data[:size])
        assert bad.name in failure(bad, good, "--on", "k", "--to", "csv")
    for turn in range(150):
        at, mask = noise.randrange(len(data)), noise.randrange(1, 256)
        bad.write_bytes(flipped(data, at, mask))
        sides = (bad, good) if turn % 2 else (good, bad)
        out = tmp_path / f"{turn}.{['parquet', 'parquet', 'jsonl'][turn % 3]}"
        done = attempt(*sides, "--on", "k", "--how", "left", "--memory", "256M", "-o", out)
        # Without checksums, damage may pass for data.
        assert out.exists() == (done.returncode == 0), (at, mask, done.stderr)


def test_damage_under_a_page_checksum(tmp_path):
    path = tmp_path / "in.parquet"
    table = pa.table({"k": [1], "v": ["a value to damage"]})
    pq.write_table(table, path, compression="none", write_page_checksum=True, write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"to damage", b"to dam4ge"))
    assert path.name in failure(*alone(path, "k"), "--to", "csv")
