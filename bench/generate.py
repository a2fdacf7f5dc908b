"""Writes tables to disk in bounded memory, the same bytes every time."""

import subprocess
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl

from bench.model import Columns, Table
from bench.values import Batch, Ints, scaled

BATCH_ROWS = 500_000

# Gives a batch's values, one entry per column.
Fill: TypeAlias = Callable[[Batch], list[pl.Series | Ints]]


def seeded(
    name: str, rows: int, columns: Columns, fill: Fill, *, grows: bool = True, quoted_crlf: bool = False
) -> Table:
    """A table named `dataset/file`, with `rows` rows at scale 1."""
    dataset, file = name.split("/")

    def write(path: Path, scale: float) -> None:
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        total = scaled(rows, scale) if grows else rows
        with path.open("wb") as out:
            for start in range(0, total, BATCH_ROWS):
                batch = Batch(np.arange(start, min(start + BATCH_ROWS, total)), scale, rng)
                frame = pl.DataFrame(dict(zip(columns, fill(batch), strict=True)))
                if file.endswith(".jsonl"):
                    frame.write_ndjson(out)
                elif quoted_crlf:
                    frame.write_csv(
                        out, include_header=start == 0, quote_style="always", line_terminator="\r\n"
                    )
                else:
                    frame.write_csv(out, include_header=start == 0)

    return Table(dataset, file, columns, write)


def tpch(dataset: str, table: str, factor: float, columns: Columns) -> Table:
    """A TPC-H table, of scale factor `factor` at scale 1."""

    def write(path: Path, scale: float) -> None:
        tool = Path(sys.executable).with_name("tpchgen-cli")
        options = [f"--scale-factor={factor * scale:g}", f"--tables={table}", "--stdout", "--quiet"]
        with path.open("wb") as out:
            subprocess.run([tool, "csv", *options], stdout=out, check=True)

    return Table(dataset, f"{table}.csv", columns, write)
