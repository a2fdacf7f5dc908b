"""What a library's process is told, and the parts that all libraries share."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from bench.clock import repeatedly
from bench.model import (
    DELIMITERS,
    JSON,
    Columns,
    Format,
    How,
    Job,
    Relax,
    Setup,
    Style,
    Table,
    format_of,
    key_pairs,
    split_pair,
)

type Codec = Literal["gzip", "zstd"]
# By extension, the codecs and the levels at which the peers' files come out the size of keyjoin's.
CODECS: dict[str, tuple[Codec, int]] = {".gz": ("gzip", 2), ".zst": ("zstd", 1)}
# What a right name that the left has too gets.
SUFFIX = "_right"


def is_typed(table: Table, job: Job, setup: Setup) -> bool:
    """JSON and Parquet output show a type, so there a peer must keep just those that keyjoin keeps."""
    form, output = format_of(table.file), format_of(job.output)
    if form == "parquet" or (form in JSON and output in JSON):
        return True
    return output in DELIMITERS and (setup.typing == "typed" or form in JSON)


def has_typed_keys(job: Job, setup: Setup) -> bool:
    """The left decides, since its key is the one that is written."""
    return is_typed(job.left, job, setup) or (setup.typing != "text" and format_of(job.output) in DELIMITERS)


@dataclass(frozen=True)
class Side:
    # A file or a glob.
    path: Path
    format: Format
    style: Style
    size: int
    columns: Columns
    # The columns that hold words, however they are read.
    texts: list[str]
    # Where it is read from, if not from `path`.
    url: str | None = None

    @staticmethod
    def of(table: Table, job: Job, scale: float, setup: Setup) -> Side:
        path = table.path(scale)
        keys = {key for _, on in job.rights for pair in key_pairs(on) for key in pair}
        typed, typed_keys = is_typed(table, job, setup), has_typed_keys(job, setup)
        columns: Columns = {
            name: kind if (typed_keys if name in keys else typed) else "text"
            for name, kind in table.columns.items()
        }
        size = sum(file.stat().st_size for file in table.files(scale))
        texts = [name for name, kind in table.columns.items() if kind == "text"]
        return Side(
            path / "*.csv" if path.is_dir() else path, format_of(path), table.style, size, columns, texts
        )

    @property
    def has_quoting(self) -> bool:
        return self.format != "hive" and self.style != "stray quotes"


@dataclass(frozen=True)
class Step:
    """One join, of the rows so far with `right`."""

    right: Side
    left_keys: tuple[str, ...]
    right_keys: tuple[str, ...]


def output_columns(job: Job, steps: list[Step]) -> list[str]:
    left = list(job.left.columns)
    if job.replace:
        old, new = split_pair(job.replace)
        return [new if name == old else name for name in left]
    if job.how in ("semi", "anti"):
        return left
    added = [name for step in steps for name in step.right.columns if name not in step.right_keys]
    return list(job.select) or [*left, *(name + SUFFIX if name in left else name for name in added)]


@dataclass(frozen=True)
class Task:
    left: Side
    steps: list[Step]
    how: How
    keep: Literal["first"] | None
    validate: Literal["m:1", "1:1"] | None
    relax: Relax | None
    # The left's and the right's time column.
    asof: tuple[str, str] | None
    output_columns: list[str]
    output: Path
    format: Format
    codec: tuple[Codec, int] | None
    memory_mib: int | None
    threads: int | None
    piped: bool
    repeats: int
    tweak: str | None
    # Where the output goes, if not to `output`.
    url: str | None = None

    @staticmethod
    def of(job: Job, scale: float, setup: Setup) -> Task:
        steps = [
            Step(Side.of(table, job, scale, setup), *zip(*key_pairs(on), strict=True))
            for table, on in job.rights
        ]
        return Task(
            left=Side.of(job.left, job, scale, setup),
            steps=steps,
            how=job.how,
            keep=job.keep,
            validate=job.validate,
            relax=job.relax,
            asof=split_pair(job.asof) if job.asof else None,
            output_columns=output_columns(job, steps),
            output=job.output,
            format=format_of(job.output),
            codec=CODECS.get(job.output.suffix),
            memory_mib=job.memory_mib,
            threads=job.threads,
            piped=job.piped,
            repeats=job.repeats,
            tweak=setup.tweak,
        )

    @staticmethod
    def receive() -> Task:
        task: Task = pickle.load(sys.stdin.buffer)
        return task

    @property
    def sides(self) -> list[Side]:
        return [self.left, *(step.right for step in self.steps)]

    @property
    def left_is_much_smaller(self) -> bool:
        return 2 * self.left.size < self.steps[0].right.size

    def joins_by_name(self, step: Step) -> bool:
        return step.left_keys == step.right_keys and not (self.relax or self.asof)

    def through_pipes(self, work: Callable[[Task], None]) -> None:
        """Has one `cat` feed the left to `work`, and another take its output."""
        with (
            self.output.open("xb") as output,
            subprocess.Popen(["cat", self.left.path], stdout=subprocess.PIPE) as feeder,
            subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=output) as taker,
        ):
            assert feeder.stdout and taker.stdin
            source, target = (Path(f"/dev/fd/{end.fileno()}") for end in (feeder.stdout, taker.stdin))
            work(replace(self, left=replace(self.left, path=source), output=target))

    def time(self, work: Callable[[Task], None]) -> None:
        """Prints the seconds that `work` takes, and its processor time, for the parent to read."""
        run = repeatedly(
            lambda: self.through_pipes(work) if self.piped else work(self), self.output, self.repeats
        )
        print(run.seconds, run.cpu_seconds)


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
