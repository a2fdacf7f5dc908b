"""Reduces an output to something comparable, whatever its row order, quoting and escaping."""

import csv
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench.model import SCRATCH, Job


@dataclass(frozen=True)
class Fingerprint:
    header: list[str]
    rows: int
    checksum: int


def fingerprint(path: Path) -> Fingerprint | None:
    """Returns None for a file that does not parse."""
    header: list[str] = []
    try:
        if path.suffix == ".jsonl":
            # json() parses and prints again, which evens out spaces and escapes but keeps 1 apart from "1".
            source, row = "read_ndjson_objects(?)", "json(json)::VARCHAR"
        else:
            with path.open(newline="", encoding="utf-8") as file:
                header = next(csv.reader(file), [])
            cells = [f"c{position}" for position in range(len(header))]
            columns = dict.fromkeys(cells, "VARCHAR")
            dialect = """header=true, delim=',', quote='"', escape='"', strict_mode=true"""
            source = f"read_csv(?, auto_detect=false, columns={columns}, {dialect})"
            row = f"concat({', chr(31), '.join(cells)})"
        # A sum, since under XOR a row written twice would cancel itself.
        rows, checksum = query(f"SELECT count(*), coalesce(sum(hash({row})), 0) FROM {source}", path)
    except (duckdb.Error, UnicodeDecodeError, csv.Error):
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
    with duckdb.connect(config={"temp_directory": str(SCRATCH / "check")}) as db:
        db.execute("SET enable_progress_bar = false")
        return [int(value) for value in db.execute(sql, [str(path) for path in paths]).fetchall()[0]]
