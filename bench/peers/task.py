"""What a peer's process is told, and the parts that all peers share."""

import pickle
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from bench.model import Columns, How, Job, Table

# Which CSV columns are parsed into their types: none, the key, or all. The schema is always given, so
# no peer spends time on detecting it.
Typing: TypeAlias = Literal["text", "typed key", "typed"]


@dataclass(frozen=True)
class Setup:
    typing: Typing
    tweak: str | None = None

    def __str__(self) -> str:
        return f"{self.typing}, {self.tweak}" if self.tweak else self.typing


@dataclass(frozen=True)
class Side:
    path: Path
    columns: Columns
    key: str

    @staticmethod
    def of(table: Table, key: str, scale: float, typing: Typing) -> "Side":
        # JSON is always typed: read as text, its numbers would come out as strings.
        typed = typing == "typed" or table.file.endswith(".jsonl")
        columns: Columns = {
            name: kind if typed or (typing == "typed key" and name == key) else "text"
            for name, kind in table.columns.items()
        }
        return Side(table.path(scale), columns, key)


@dataclass(frozen=True)
class Task:
    left: Side
    right: Side
    how: How
    output_columns: list[str]
    output: Path
    memory_mib: int | None
    tweak: str | None

    @staticmethod
    def of(job: Job, scale: float, setup: Setup) -> "Task":
        left = Side.of(job.left, job.keys[0], scale, setup.typing)
        right = Side.of(job.right, job.keys[1], scale, setup.typing)
        names = list(job.select) or [*left.columns, *(name for name in right.columns if name != right.key)]
        return Task(left, right, job.how, names, job.output, job.memory_mib, setup.tweak)

    @staticmethod
    def receive() -> "Task":
        task: Task = pickle.load(sys.stdin.buffer)
        return task

    @property
    def is_json(self) -> bool:
        return self.output.suffix == ".jsonl"

    @property
    def left_is_much_smaller(self) -> bool:
        return 2 * self.left.path.stat().st_size < self.right.path.stat().st_size

    def sql(self, left_source: str, right_source: str) -> str:
        sides = [f"{left_source} AS l", f"{right_source} AS r"]
        # SQL engines build their hash table from the second table unless they know better.
        if self.how == "inner" and self.left_is_much_smaller:
            sides.reverse()
        # USING also gives the right-only rows of a full join their key.
        same = self.left.key == self.right.key
        condition = f"USING ({self.left.key})" if same else f"ON l.{self.left.key} = r.{self.right.key}"
        columns = ", ".join(f'"{name}"' for name in self.output_columns)
        return f"SELECT {columns} FROM {sides[0]} {self.how.upper()} JOIN {sides[1]} {condition}"


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


@contextmanager
def timed() -> Iterator[None]:
    """Prints the seconds that the block took, for the parent process to read."""
    start = time.perf_counter()
    yield
    print(time.perf_counter() - start)
