"""python/keywords.py writes these keywords from the command's definition."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal, TypedDict

from keyjoin._arguments import Columns, Keys, Path

type How = Literal["inner", "left", "right", "full", "outer", "semi", "anti"]
type Keep = Literal["first", "last"]
type Direction = Literal["backward", "forward", "nearest"]
type To = Literal["csv", "tsv", "jsonl", "json", "hive", "parquet"]
type Compress = Literal["gzip", "gz", "zstd", "zst"]
type Validate = Literal["1:1", "m:1", "1:m"]
type Strategy = Literal["auto", "map-side", "reduce-side"]
type Format = Literal["csv", "tsv", "jsonl", "json", "hive", "parquet", "xlsx"]


class ScanOptions(TypedDict, total=False):
    """The keywords of `scan`."""

    on: Keys | Sequence[Keys] | None
    """id, rid=id (left=right), year,team or 3=1 (positions)."""
    how: How | Sequence[How] | None
    """inner (default), left, right, full, semi or anti."""
    keep: Keep | None
    """Use one row of each right key that repeats."""
    right_files: str | Sequence[str] | None
    """The right side is those of LEFT's files whose name matches."""
    exact: bool | None
    """Compare keys without trimming white space or normalising Unicode."""
    ignore_case: bool | None
    """Compare keys without case, and full-width forms as plain ones."""
    numeric: bool | None
    """Compare numbers by value: 007 = 7 = 7.0."""
    match_empty: bool | None
    """Let empty and null keys match each other."""
    asof: Keys | Sequence[Keys] | None
    """Match the right row whose T is the latest not after the left's."""
    direction: Direction | None
    """Where `asof` looks [default: backward]."""
    tolerance: float | str | timedelta | None
    """How far `asof` looks: a number, or a duration such as 5m."""
    select: Columns | None
    """The columns to write: 'a,right.b,left.2 as c'."""
    replace: Keys | None
    """The left's columns, with right column R in place of L."""
    fill: str | None
    """What to write for a missing side's cells [default: empty in CSV, absent in JSON]."""
    suffix: str | None
    """What a right name that is already taken gets [default: _right]."""
    indicator: str | None
    """Add a last column that says both, left_only or right_only."""
    unordered: bool | None
    """Write rows in any order."""
    validate: Validate | None
    """Fail if a key repeats on a 1 side."""
    min_match: float | str | None
    """Fail if a smaller share of left rows matched, such as 99%."""
    unmatched_left: Path | Sequence[Path] | None
    """Write the left rows that matched nothing."""
    unmatched_right: Path | Sequence[Path] | None
    """Write the right rows that matched nothing."""
    rejects: Path | None
    """Set malformed rows aside as JSON Lines, and go on."""
    report: Path | None
    """Write the counts and warnings as JSON."""
    memory: int | str | None
    """The most memory to use [default: half of what is free; on a cluster, 1G for each task]."""
    strategy: Strategy | None
    """Hold the right side in memory, or partition both on disk [default: auto]."""
    threads: int | None
    """The most threads to use [default: all cores; on a cluster, 1 for each task]."""
    temp_dir: Path | None
    """Where to spill [default: the system's temporary directory]."""
    s3_instance_role: bool | None
    """Without S3 keys, fetch credentials from the role of the machine or container."""
    format: Format | None
    """The format [default: by extension, else by content]."""
    left_format: Format | None
    """The format [default: by extension, else by content]."""
    right_format: Format | Sequence[Format] | None
    """The format [default: by extension, else by content]."""
    delimiter: str | None
    """The character between cells [default: detected]."""
    left_delimiter: str | None
    """The character between cells [default: detected]."""
    right_delimiter: str | Sequence[str] | None
    """The character between cells [default: detected]."""
    header: bool | None
    """The first row is a header [default if the key is given by name]."""
    left_header: bool | None
    """The first row is a header [default if the key is given by name]."""
    right_header: bool | None
    """The first row is a header [default if the key is given by name]."""
    no_header: bool | None
    """The first row is data [default if the key is given by position]."""
    left_no_header: bool | None
    """The first row is data [default if the key is given by position]."""
    right_no_header: bool | None
    """The first row is data [default if the key is given by position]."""
    columns: Columns | None
    """Names for the columns."""
    left_columns: Columns | None
    """Names for the columns."""
    right_columns: Columns | Sequence[Columns] | None
    """Names for the columns."""
    skip: int | None
    """Pass over this many lines first."""
    left_skip: int | None
    """Pass over this many lines first."""
    right_skip: int | Sequence[int] | None
    """Pass over this many lines first."""
    encoding: str | None
    """Such as gbk, shift_jis, latin1 or utf-16le [default: UTF-8, or a byte-order mark's]."""
    left_encoding: str | None
    """Such as gbk, shift_jis, latin1 or utf-16le [default: UTF-8, or a byte-order mark's]."""
    right_encoding: str | Sequence[str] | None
    """Such as gbk, shift_jis, latin1 or utf-16le [default: UTF-8, or a byte-order mark's]."""
    no_quotes: bool | None
    """Quotes are plain text."""
    left_no_quotes: bool | None
    """Quotes are plain text."""
    right_no_quotes: bool | None
    """Quotes are plain text."""
    pad_rows: bool | None
    """Give short rows empty cells."""
    left_pad_rows: bool | None
    """Give short rows empty cells."""
    right_pad_rows: bool | None
    """Give short rows empty cells."""
    sheet: str | None
    """A workbook's sheet [default: the first with data]."""
    left_sheet: str | None
    """A workbook's sheet [default: the first with data]."""
    right_sheet: str | Sequence[str] | None
    """A workbook's sheet [default: the first with data]."""
    date_format: str | None
    """Keys in this strftime format, or in `iso`, compare as dates."""
    left_date_format: str | None
    """Keys in this strftime format, or in `iso`, compare as dates."""
    right_date_format: str | Sequence[str] | None
    """Keys in this strftime format, or in `iso`, compare as dates."""
    time_zone: str | None
    """The zone of keys that are times without one, such as UTC."""
    left_time_zone: str | None
    """The zone of keys that are times without one, such as UTC."""
    right_time_zone: str | Sequence[str] | None
    """The zone of keys that are times without one, such as UTC."""
    null: str | Sequence[str] | None
    """This key is null too, such as \\N; may be repeated."""
    left_null: str | Sequence[str] | None
    """This key is null too, such as \\N; may be repeated."""
    right_null: str | Sequence[str] | None
    """This key is null too, such as \\N; may be repeated."""


class JoinOptions(ScanOptions, total=False):
    """The keywords of `join`."""

    output: Path | None
    """A file, or DIR/ for parts [default: standard output]."""
    to: To | None
    """The format [default: by the output's extension, else the left's]."""
    output_delimiter: str | None
    """The character between cells."""
    no_output_header: bool | None
    """Write no header."""
    compress: Compress | None
    """Compress [default: by the output's extension]."""
    overwrite: bool | None
    """Replace an earlier job's files in DIR/."""
    cluster: str | None
    """Run on Spark: yarn, spark://HOST:PORT, k8s://… or 'local[*]'; needs output='DIR/'."""
    spark_conf: Mapping[str, str | float | bool] | None
    """A setting for Spark; may be repeated."""
    split_size: int | str | None
    """How much input each task of a cluster gets [default: by the inputs and the cluster]."""
