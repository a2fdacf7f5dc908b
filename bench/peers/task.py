"""What a peer's process is told, and the parts that all peers share."""

import pickle
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from bench.model import Columns, Format, How, Job, Relax, Setup, Table, format_of, split_pair

Codec: TypeAlias = Literal["gzip", "zstd"]
# By extension, the codecs and the levels at which the peers' files come out the size of keyjoin's.
CODECS: dict[str, tuple[Codec, int]] = {".gz": ("gzip", 2), ".zst": ("zstd", 1)}


@dataclass(frozen=True)
class Side:
    # A file or a glob.
    path: Path
    format: Format
    size: int
    columns: Columns

    @staticmethod
    def of(table: Table, job: Job, scale: float, setup: Setup) -> "Side":
        path = table.path(scale)
        form = format_of(path)
        # Read as text, JSON's numbers would come out in JSON as strings.
        typed = setup.typing == "typed" or form == "parquet" or form == format_of(job.output) == "jsonl"
        keys = {key for _, on in job.rights for key in split_pair(on)}
        columns: Columns = {
            name: kind if typed or (setup.typing == "typed key" and name in keys) else "text"
            for name, kind in table.columns.items()
        }
        size = sum(file.stat().st_size for file in table.files(scale))
        return Side(path / "*.csv" if path.is_dir() else path, form, size, columns)


@dataclass(frozen=True)
class Step:
    """One join, of the rows so far with `right`."""

    right: Side
    left_key: str
    right_key: str


@dataclass(frozen=True)
class Task:
    left: Side
    steps: list[Step]
    how: How
    relax: Relax | None
    # The left's and the right's time column.
    asof: tuple[str, str] | None
    output_columns: list[str]
    output: Path
    memory_mib: int | None
    tweak: str | None

    @staticmethod
    def of(job: Job, scale: float, setup: Setup) -> "Task":
        left = Side.of(job.left, job, scale, setup)
        steps = [Step(Side.of(table, job, scale, setup), *split_pair(on)) for table, on in job.rights]
        added = [name for step in steps for name in step.right.columns if name != step.right_key]
        names = list(job.select) or [*left.columns, *added]
        asof = split_pair(job.asof) if job.asof else None
        return Task(left, steps, job.how, job.relax, asof, names, job.output, job.memory_mib, setup.tweak)

    @staticmethod
    def receive() -> "Task":
        task: Task = pickle.load(sys.stdin.buffer)
        return task

    @property
    def sides(self) -> list[Side]:
        return [self.left, *(step.right for step in self.steps)]

    @property
    def format(self) -> Format:
        return format_of(self.output)

    @property
    def codec(self) -> tuple[Codec, int] | None:
        return CODECS.get(self.output.suffix)

    @property
    def left_is_much_smaller(self) -> bool:
        return 2 * self.left.size < self.steps[0].right.size


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


@contextmanager
def timed() -> Iterator[None]:
    """Prints the seconds that the block took, for the parent process to read."""
    start = time.perf_counter()
    yield
    print(time.perf_counter() - start)
