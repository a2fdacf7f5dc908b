"""The pages of strings that keyjoin encodes itself, as other programs read them."""

import json
import random

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import alone, keyjoin

ROWS = 60_001
draw = random.Random(8)
COLUMNS = {
    "k": [str(row) for row in range(ROWS)],
    "one": ["same"] * ROWS,
    "few": [draw.choice(["", "a", "名前", "seventeen bytes..", None]) for _ in range(ROWS)],
    "runs": [f"r{row // 997 if row % 997 > 20 else draw.randrange(400)}" for row in range(ROWS)],
    "many": [f"v{draw.randrange(9000)}" for _ in range(ROWS)],
    # Its dictionary fills, and the later pages are plain.
    "turning": ["start" if row < 3000 else f"{row:060}" for row in range(ROWS)],
    "nulls": [None] * ROWS,
    "late": [None] * (ROWS - 1) + ["x"],
    "long": [draw.choice("aé名\U0010ffff") * 70 + str(row % 7) for row in range(ROWS)],
    "cut": [draw.choice("aé名") * 70 for _ in range(ROWS)],
}


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    path = tmp_path_factory.mktemp("strings") / "records.jsonl"
    rows = (dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("options", ["", "--compress gzip", "--compress zstd", "--memory 32M"])
def test_values_and_bounds(db, records, tmp_path, options):
    out = tmp_path / "out.parquet"
    keyjoin(*alone(records, "k"), "-o", out, *options.split())

    for table in (
        pq.read_table(out),
        pl.read_parquet(out).to_arrow(),
        db.sql(f"FROM '{out}'").to_arrow_table(),
    ):
        assert [name for name, values in COLUMNS.items() if table[name].to_pylist() != values] == []
    file = pq.ParquetFile(out)
    for group in range(file.num_row_groups):
        for index, (name, values) in enumerate(file.read_row_group(group).to_pydict().items()):
            statistics = file.metadata.row_group(group).column(index).statistics
            present = [value.encode() for value in values if value is not None]
            assert statistics.null_count == len(values) - len(present), name
            if name in ("long", "cut") and statistics.has_min_max:
                assert statistics.min_raw <= min(present) <= max(present) <= statistics.max_raw, name
            elif present and name != "long":
                assert (statistics.min_raw, statistics.max_raw) == (min(present), max(present)), name


def test_a_chosen_codec_applies_to_copied_columns(tmp_path):
    table = pa.table({"k": ["1", "2"], "n": [3, 4]})
    pq.write_table(table, tmp_path / "left.parquet", compression="brotli")
    for options, codec in ([], "BROTLI"), (["--compress", "zstd"], "ZSTD"):
        keyjoin(*alone(tmp_path / "left.parquet", "k"), "-o", tmp_path / "out.parquet", *options)
        file = pq.ParquetFile(tmp_path / "out.parquet")
        assert file.read().equals(table)
        assert {file.metadata.row_group(0).column(index).compression for index in (0, 1)} == {codec}
