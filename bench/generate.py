"""Writes tables to disk in bounded memory, the same bytes every time."""

import subprocess
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from bench.model import Columns, Style, Table, format_of
from bench.values import HAN, Batch, Ints, scaled

BATCH_ROWS = 500_000

# Gives a batch's values, one entry per column.
type Fill = Callable[[Batch], list[pl.Series | Ints]]


def json_lines(frame: pl.DataFrame, style: Style) -> pl.Series:
    names = frame.columns
    turns = range(len(names) if style == "shifting" else 1)
    orders = [pl.struct(names[turn:] + names[:turn]).struct.json_encode() for turn in turns]
    chosen = pl.int_range(pl.len()) % len(orders)
    lines = frame.select(pl.concat_list(orders).list.get(chosen)).to_series()
    if style == "escaped":
        return lines.str.replace_many(HAN, [f"\\u{ord(character):04x}" for character in HAN])
    return lines


def append(out: BinaryIO, frame: pl.DataFrame, file: str, style: Style) -> None:
    if format_of(file) == "jsonl":
        json_lines(frame, style).to_frame().write_csv(out, include_header=False, quote_style="never")
        return
    text = frame.write_csv(
        include_header=out.tell() == 0,
        quote_style="always" if style == "quoted" else "never" if style == "stray quotes" else "necessary",
        line_terminator="\r\n" if style == "crlf" else "\n",
    )
    out.write(text.encode("gbk" if style == "gbk" else "utf-8"))


def seeded(
    name: str, rows: int, columns: Columns, fill: Fill, *, grows: bool = True, style: Style = "plain"
) -> Table:
    """A table named `dataset/file`, with `rows` rows at scale 1."""
    dataset, file = name.split("/")

    def write(path: Path, scale: float) -> None:
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        total = scaled(rows, scale) if grows else rows
        with path.open("wb") as out:
            for start in range(0, total, BATCH_ROWS):
                batch = Batch(np.arange(start, min(start + BATCH_ROWS, total)), scale, rng)
                append(out, pl.DataFrame(dict(zip(columns, fill(batch), strict=True))), file, style)

    return Table(dataset, file, columns, write, style)


def tpch(dataset: str, table: str, factor: float, columns: Columns) -> Table:
    """A TPC-H table, of scale factor `factor` at scale 1."""

    def write(path: Path, scale: float) -> None:
        tool = Path(sys.executable).with_name("tpchgen-cli")
        options = [f"--scale-factor={factor * scale:g}", f"--tables={table}", "--stdout", "--quiet"]
        with path.open("wb") as out:
            subprocess.run([tool, "csv", *options], stdout=out, check=True)

    return Table(dataset, f"{table}.csv", columns, write)
