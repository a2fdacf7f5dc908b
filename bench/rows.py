"""Reduces an output to something comparable, whatever its row order, quoting and escaping."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench.model import SCRATCH, Job, format_of


@dataclass(frozen=True)
class Fingerprint:
    header: list[str]
    rows: int
    checksum: int


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"temp_directory": str(SCRATCH / "check")})
    db.execute("SET enable_progress_bar = false")
    return db


def layout(path: Path) -> tuple[list[str], str, str]:
    """The header, and SQL for the file's rows and for what to hash of each."""
    form = format_of(path)
    if form == "jsonl":
        # json() parses and prints again, which evens out spaces and escapes but keeps 1 apart from "1".
        return [], "read_ndjson_objects(?)", "json(json)::VARCHAR"
    with connect() as db:
        if form == "parquet":
            described = db.execute("DESCRIBE FROM read_parquet(?)", [str(path)]).fetchall()
            header = [f"{name} {kind}" for name, kind, *_ in described]
            return header, "read_parquet(?)", ", ".join(f'"{name}"' for name, *_ in described)
        delimiter = "\t" if form == "tsv" else ","
        dialect = f"""delim='{delimiter}', quote='"', escape='"', strict_mode=true"""
        sql = f"FROM read_csv(?, header=false, skip=0, all_varchar=true, sample_size=1, {dialect}) LIMIT 1"
        header = list(db.execute(sql, [str(path)]).fetchone() or [])
    cells = [f"c{position}" for position in range(len(header))]
    columns = dict.fromkeys(cells, "VARCHAR")
    source = f"read_csv(?, auto_detect=false, header=true, columns={columns}, {dialect})"
    return header, source, f"concat({', chr(31), '.join(cells)})"


def fingerprint(path: Path) -> Fingerprint | None:
    """Returns None for a file that does not parse."""
    try:
        header, source, row = layout(path)
        # A sum, since under XOR a row written twice would cancel itself.
        rows, checksum = query(f"SELECT count(*), coalesce(sum(hash({row})), 0) FROM {source}", path)
    except duckdb.Error:
        return None
    return Fingerprint(header, rows, checksum)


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
