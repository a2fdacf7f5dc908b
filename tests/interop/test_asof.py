"""--asof against DuckDB's ASOF JOIN."""

import random

import pyarrow as pa
import pytest
from support import as_csv, each_strategy

# Expressions in a whole number, `tick`.
TIMES = {
    "integers": "tick",
    "decimals": "(tick * 0.25)::DECIMAL(9, 2)",
    "timestamps": "TIMESTAMP '1970-01-01' + to_milliseconds(tick * 3600250)",
    "instants": "make_timestamptz(1700000000000000 + tick * 1500)",
}


@pytest.fixture(scope="module", params=[f"{times}.{form}" for times in TIMES for form in ["csv", "parquet"]])
def files(request, db, tmp_path_factory):
    """Unsorted tables with nulls, as files and as the DuckDB tables `l` and `r`."""
    folder, noise = tmp_path_factory.mktemp("asof"), random.Random(1)
    times, form = request.param.split(".")
    for name, keys in [("l", "abcd"), ("r", "bcde")]:
        rows = [
            {"n": n, "k": noise.choice([*keys, None]), "tick": noise.randrange(-150, 150) if n % 20 else None}
            for n in range(400)
        ]
        db.register("ticks", pa.Table.from_pylist(rows))
        db.execute(f"CREATE OR REPLACE TABLE {name} AS SELECT n, k, {TIMES[times]} t FROM ticks")
        db.execute(f"COPY {name} TO '{folder}/{name}.{form}'")
    return folder / f"l.{form}", folder / f"r.{form}"


@each_strategy
@pytest.mark.parametrize("how", ["inner", "left"])
@pytest.mark.parametrize(("direction", "comparison"), [("backward", ">="), ("forward", "<=")])
def test_like_duckdb(db, files, direction, comparison, how, strategy):
    for on, group, equal in [(["--on", "k"], "k, t", "l.k = r.k AND"), ([], "t", "")]:
        # DuckDB settles a tie as it likes; keyjoin takes the later row.
        expected = db.execute(f"""
            SELECT l.n::VARCHAR, coalesce(r.n::VARCHAR, '')
            FROM l ASOF {how} JOIN (SELECT {group}, max(n) n FROM r GROUP BY ALL) r
            ON {equal} l.t {comparison} r.t ORDER BY l.n""").fetchall()
        options = ["--asof", "t", "--direction", direction, "--how", how, "--strategy", strategy]
        actual = as_csv(*files, *on, *options, "--select", "n,n_right")
        assert len(expected) > 100
        assert [tuple(row) for row in actual[1:]] == expected
