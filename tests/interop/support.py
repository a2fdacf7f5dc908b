"""Running keyjoin, and comparing what it wrote with what DuckDB says."""

import csv
import io
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

KEYJOIN = os.environ["KEYJOIN"]
KINDS = ["inner", "left", "right", "full", "semi", "anti"]

each_strategy = pytest.mark.parametrize("strategy", ["map-side", "reduce-side"])


def attempt(*args):
    """Runs keyjoin, which may fail, but must not panic, hang or die of a signal."""
    done = subprocess.run([KEYJOIN, *map(str, args)], capture_output=True, timeout=120)
    done.stderr = done.stderr.decode()
    assert done.returncode in (0, 1, 2, 3), done.stderr
    assert "panicked" not in done.stderr
    return done


def measured(*args):
    """Runs keyjoin, and returns its status, its standard error and the most bytes that it had allocated.

    Linux keeps one peak for allocated memory and mapped code together. More code is mapped as a run goes on,
    so the code is subtracted at short intervals, and the largest difference counts.
    """
    peak = 0
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen([KEYJOIN, *map(str, args)], stdout=subprocess.DEVNULL, stderr=errors) as run:
            while run.poll() is None:
                lines = Path(f"/proc/{run.pid}/status").read_text().splitlines()
                status = dict(line.split(":", 1) for line in lines)
                if "VmHWM" in status:
                    kib = int(status["VmHWM"].split()[0]) - int(status["RssFile"].split()[0])
                    peak = max(peak, kib << 10)
                time.sleep(0.001)
        errors.seek(0)
        return run.returncode, errors.read(), peak


def keyjoin(*args):
    """The output of a run that must succeed."""
    done = attempt(*args)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def failure(*args, status=1):
    """The message of a run that must fail."""
    done = attempt(*args)
    assert done.returncode == status, f"{args}: {done.stderr}"
    return done.stderr


def parse_csv(text, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), **dialect))


def as_csv(*args):
    return parse_csv(keyjoin(*args, "--to", "csv"))


def as_json(*args):
    return [json.loads(line) for line in keyjoin(*args, "--to", "jsonl").split("\n")[:-1]]


def write_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def alone(path, key):
    """Arguments that pass every row of `path` through unchanged: an anti join with an empty table."""
    nothing = write_csv(path.parent / "nothing.csv", [["key", "value"]])
    return path, nothing, "--on", f"{key}=key", "--how", "anti"


def flipped(data, at, mask=0x55):
    return data[:at] + bytes([data[at] ^ mask]) + data[at + 1 :]


def types(db, query):
    return [row[:2] for row in db.execute(f"DESCRIBE {query}").fetchall()]


def assert_same(db, path, query):
    """DuckDB finds the query's names, types and rows in the Parquet file, in order."""
    written = f"FROM '{path}'"
    assert types(db, written) == types(db, query)
    # As text, NaN equals itself, and -0.0 differs from 0.0.
    actual, expected = (
        db.sql(f"SELECT COLUMNS(*)::VARCHAR FROM ({rows})").to_arrow_table() for rows in (written, query)
    )
    assert expected.num_rows > 0
    for name in expected.column_names:
        if not actual[name].equals(expected[name]):
            assert actual[name].to_pylist() == expected[name].to_pylist(), name


def numbered(path):
    return f"read_parquet('{path}', file_row_number = true)"


def joined(db, left, right, how):
    """The SQL for keyjoin's join of two Parquet files on `k`."""
    left_names, right_names = ([name for name, _ in types(db, f"FROM '{path}'")] for path in (left, right))
    key = "coalesce(l.k, r.k) AS k" if how in ("right", "full") else "l.k"
    columns = [key if name == "k" else f'l."{name}"' for name in left_names]
    order = "l.file_row_number NULLS LAST"
    if how not in ("semi", "anti"):
        order += ", r.file_row_number"
        for name in right_names:
            if name != "k":
                columns.append(f'r."{name}" AS "{name}{"_right" if name in left_names else ""}"')
    tables = f"{numbered(left)} l {how} JOIN {numbered(right)} r ON l.k = r.k"
    return f"SELECT {', '.join(columns)} FROM {tables} ORDER BY {order}"
