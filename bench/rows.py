"""Reduces an output to something comparable, whatever its order of rows and columns, quoting and escaping."""

import json
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench.model import DELIMITERS, JSON, SCRATCH, Job, format_of

# More than the first record of any JSON output.
HEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class Fingerprint:
    header: list[str]
    rows: int
    checksum: int


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"temp_directory": str(SCRATCH / "check")})
    db.execute("SET enable_progress_bar = false")
    return db


def layout(path: Path) -> tuple[dict[str, str], str]:
    """The columns with their types, and SQL for the file's rows."""
    form = format_of(path)
    if form in JSON:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES).decode(errors="ignore")
        first, _ = json.JSONDecoder().raw_decode(head, head.index("{"))
        # As JSON, a value is parsed and printed again, which evens out escapes but keeps 1 apart from "1".
        columns = dict.fromkeys(first, "JSON")
        framing = "array" if form == "json" else "newline_delimited"
        return columns, f"read_json(?, format='{framing}', columns={columns})"
    with connect() as db:
        if form == "parquet":
            described = db.execute("DESCRIBE FROM read_parquet(?)", [str(path)]).fetchall()
            return {name: kind for name, kind, *_ in described}, "read_parquet(?)"
        quote = "" if form == "hive" else '"'
        dialect = f"delim='{DELIMITERS[form]}', quote='{quote}', escape='{quote}', strict_mode=true"
        sql = f"FROM read_csv(?, header=false, skip=0, all_varchar=true, sample_size=1, {dialect}) LIMIT 1"
        first = db.execute(sql, [str(path)]).fetchone() or ()
    named = form != "hive"
    columns = {cell if named else f"c{position}": "VARCHAR" for position, cell in enumerate(first)}
    return columns, f"read_csv(?, auto_detect=false, header={named}, columns={columns}, {dialect})"


def fingerprint(path: Path) -> Fingerprint | None:
    """Returns None for a file that does not parse."""
    try:
        columns, source = layout(path)
        # By name, since the command-line peers cannot be told the columns' order.
        names = sorted(columns)
        cells = ", ".join(f'"{name}"' for name in names)
        # A sum, since under XOR a row written twice would cancel itself.
        rows, checksum = query(f"SELECT count(*), coalesce(sum(hash({cells})), 0) FROM {source}", path)
    except duckdb.Error, ValueError:
        return None
    return Fingerprint([f"{name} {columns[name]}" for name in names], rows, checksum)


def count_lines(path: Path) -> int:
    with path.open("rb", buffering=0) as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def count_pairs(job: Job, scale: float) -> int:
    """The number of rows in the inner join of a job's CSV files."""
    left, right = (f'(SELECT "{key}" AS k FROM read_csv(?, all_varchar=true))' for key in job.keys)
    sql = f"SELECT count(*) FROM {left} JOIN {right} USING (k)"
    return query(sql, job.left.path(scale), job.right.path(scale))[0]


def query(sql: str, *paths: Path) -> list[int]:
    with connect() as db:
        return [int(value) for value in db.execute(sql, [str(path) for path in paths]).fetchall()[0]]
