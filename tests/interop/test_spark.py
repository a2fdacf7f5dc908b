"""Directories that Spark writes, and Spark reading ours."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from support import alone, as_csv, as_json, each_strategy, failure, keyjoin, write_csv

PLACES = ["plain", "a/b=c", "50% off: #1?", "x+y z", "%41", None]
NOTES = ["007", "a,b", 'say "hi"', "two\nlines", "back\\slash", None]
ROWS = [{"id": str(n), "note": NOTES[n], "year": str(2020 + n % 2), "place": PLACES[n]} for n in range(6)]
# Spark's own default is a backslash before a quote, which is not RFC 4180.
RFC_4180 = {"header": True, "escape": '"', "multiLine": True}


def by_id(rows):
    return sorted(rows, key=lambda row: int(row["id"]))


def without_nulls(rows):
    return [{name: value for name, value in row.items() if value not in (None, "")} for row in rows]


@pytest.fixture(scope="module")
def frame(spark):
    rows = [tuple(row.values()) for row in ROWS]
    marks = ", ".join(["(?, ?, ?, ?)"] * len(rows))
    values = [value for row in rows for value in row]
    return spark.sql(f"SELECT * FROM VALUES {marks} AS t(id, note, year, place)", args=values)


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_partitioned_directory(frame, tmp_path, form):
    table = tmp_path / "table"
    frame.write.format(form).options(**RFC_4180).partitionBy("year", "place").save(str(table))
    assert (table / "_SUCCESS").exists() and list(table.rglob(".*.crc"))
    assert list(table.glob("*/place=__HIVE_DEFAULT_PARTITION__")) and list(table.glob("*/place=a%2Fb%3Dc"))

    assert without_nulls(by_id(as_json(*alone(table, "id")))) == without_nulls(ROWS)
    assert as_csv(*alone(table, "id"))[0] == ["id", "note", "year", "place"]

    keyjoin(*alone(table, "id"), "-o", tmp_path / "out.parquet")
    written = by_id(pq.read_table(tmp_path / "out.parquet").to_pylist())
    assert [row["place"] for row in written] == PLACES

    places = write_csv(tmp_path / "places.csv", [["place", "n"], *([p, "x"] for p in PLACES)])
    for strategy in ["map-side", "reduce-side"]:
        found = as_json(places, table, "--on", "place", "--strategy", strategy)
        assert [(row["place"], row["id"]) for row in found] == [(r["place"], r["id"]) for r in ROWS[:-1]]


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_empty_first_part(spark, tmp_path, form, codec):
    rows = spark.range(0, 9, 1, 3).where("id >= 3").selectExpr("string(id) id", "concat('v', id) v")
    rows.write.format(form).options(header=True, compression=codec).save(str(tmp_path / "table"))
    assert len(list((tmp_path / "table").glob("part-*"))) == 3
    assert as_json(*alone(tmp_path / "table", "id")) == [{"id": str(n), "v": f"v{n}"} for n in range(3, 9)]


@pytest.mark.parametrize("codec", ["none", "gzip", "bzip2", "deflate", "snappy", "lz4"])
def test_compressed_text_parts(spark, tmp_path, codec):
    lines = spark.range(0, 40_000, 1, 2).selectExpr("concat(id, '\\t', repeat('value ', 5), id)")
    lines.write.text(str(tmp_path / "table"), compression=codec)
    expected = [[str(n), "value " * 5 + str(n)] for n in range(40_000)]
    assert as_csv(*alone(tmp_path / "table", "id"), "--left-columns", "id,v")[1:] == expected


def test_hive_text(spark, tmp_path):
    rows = spark.sql("""VALUES ('1', 'a,"b', 'x'), ('2', NULL, 'tab\\there'), (NULL, 'c', '')""")
    options = {"sep": "\x01", "nullValue": "\\N", "quote": "", "emptyValue": ""}
    rows.write.options(**options).csv(str(tmp_path / "spark"))
    table = tmp_path / "table"
    table.mkdir()
    shutil.copy(next((tmp_path / "spark").glob("part-*")), table / "000000_0")
    assert as_json(*alone(table, "id"), "--left-columns", "id,a,b") == [
        {"id": "1", "a": 'a,"b', "b": "x"},
        {"id": "2", "a": None, "b": "tab\there"},
        {"id": None, "a": "c", "b": ""},
    ]


MOMENTS = ["0001-01-01T00:00:00", "1582-10-10T12:00:00", "1969-12-31T23:59:59.999999", "9999-12-31T23:59:59"]


@pytest.mark.parametrize("legacy", [False, True], ids=["standard", "legacy"])
def test_parquet_types_return_to_spark(spark, tmp_path, legacy):
    moments = ", ".join(f"({n}, timestamp'{moment}')" for n, moment in enumerate(MOMENTS))
    rows = spark.sql(f"""
        SELECT id, t, date(t) day, array(t, NULL) ts, named_struct('at', t, 'n', id) s, array(id, 1) ids,
               array(array(id), array()) nested, array(named_struct('a', id)) structs, map('a', id) m,
               cast(id - 1.25 AS decimal(5, 2)) small, cast(id - 1.25 AS decimal(30, 4)) large,
               tinyint(id) tiny, binary(string(id)) bytes, cast(t AS timestamp_ntz) wall
        FROM VALUES {moments} AS t(id, t)""")
    table = tmp_path / "table"
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
    rows.write.parquet(str(table))
    spark.conf.unset("spark.sql.parquet.writeLegacyFormat")
    assert pq.read_metadata(next(table.glob("part-*"))).schema.column(1).physical_type == "INT96"

    for n, row in enumerate(as_json(*alone(table, "id"))):
        times = [row["t"], row["ts"][0], row["s"]["at"], row["wall"]]
        assert [time.removesuffix("Z") for time in times] == [MOMENTS[n]] * 4
        assert (row["day"], row["small"], row["large"]) == (MOMENTS[n][:10], n - 1.25, n - 1.25)
        assert (row["nested"], row["structs"], row["m"]) == ([[n], []], [{"a": n}], {"a": n})

    source = spark.read.parquet(str(table))
    ids = write_csv(tmp_path / "ids.csv", [["id", "x"], *([n, "x"] for n in range(len(MOMENTS)))])
    keyjoin(table, ids, "--on", "id", "-o", tmp_path / "left.parquet")
    keyjoin(ids, table, "--on", "id", "-o", tmp_path / "right.parquet")
    for name in ["left.parquet", "right.parquet"]:
        assert shown(spark.read.parquet(str(tmp_path / name)).drop("id", "x")) == shown(source.drop("id"))


def shown(frame):
    """Types and values, leaving to the next test whether a timestamp has a zone."""
    rows = frame.selectExpr("cast(struct(*) AS string)").collect()
    return frame.schema.simpleString().replace("timestamp_ntz", "timestamp"), rows


def test_int96_stays_an_instant(spark, tmp_path):
    spark.sql("SELECT 1 id, timestamp'2024-02-29 12:00:00' t").write.parquet(str(tmp_path / "table"))
    keyjoin(*alone(tmp_path / "table", "id"), "-o", tmp_path / "out.parquet")
    assert spark.read.parquet(str(tmp_path / "out.parquet")).dtypes == [("id", "int"), ("t", "timestamp")]


@pytest.mark.parametrize("codec", ["zstd", "lz4", "lz4_raw"])
def test_parquet_codecs(spark, tmp_path, codec):
    spark.range(5000).write.parquet(str(tmp_path / "table"), compression=codec)
    assert as_json(*alone(tmp_path / "table", "id")) == [{"id": n} for n in range(5000)]


def test_backslash_escaped_quotes_are_not_misread(frame, tmp_path):
    frame.where("id = '2'").write.csv(str(tmp_path / "table"), header=True)
    assert ".csv:2" in failure(*alone(tmp_path / "table", "id"))


@each_strategy
@pytest.mark.parametrize("output", ["csv", "csv --compress gzip", "jsonl", "parquet"])
def test_spark_reads_our_directory(spark, tmp_path, output, strategy):
    left = write_csv(tmp_path / "left.csv", [["id", "note"], *([r["id"], r["note"]] for r in ROWS)])
    right = tmp_path / "right.jsonl"
    right.write_text("".join(json.dumps({**row, "note": None}) + "\n" for row in ROWS))
    out = f"{tmp_path}/out/"
    options = ["--select", "id,note,year,place", "--strategy", strategy, "--to", *output.split()]
    keyjoin(left, right, "--on", "id", "-o", out, *options)
    form = output.split()[0].removesuffix("l")
    read = spark.read.format(form).options(**(RFC_4180 if form == "csv" else {})).load(out)
    assert without_nulls(by_id(row.asDict() for row in read.collect())) == without_nulls(ROWS)
