"""What a table and a job are. Imports no library, so that a peer's process holds only that peer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "bench"
SCRATCH = WORK / "scratch"
MIB = 1 << 20

# A list of one type is a JSON array, and a dict is a JSON object.
Type: TypeAlias = "Literal['int', 'decimal', 'date', 'text'] | list[Type] | dict[str, Type]"
Columns: TypeAlias = dict[str, Type]
How: TypeAlias = Literal["inner", "left", "full"]


class BenchError(Exception):
    """The benchmark cannot go on; the message is for the user."""


@dataclass(frozen=True)
class Table:
    dataset: str
    file: str
    columns: Columns
    write: Callable[[Path, float], None] = field(repr=False)

    def path(self, scale: float) -> Path:
        return WORK / "data" / f"{self.dataset}-{scale:g}" / self.file

    def ensure(self, scale: float) -> Path:
        """Returns the file, generating it on first use."""
        path = self.path(scale)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial")
            self.write(partial, scale)
            partial.rename(path)
        return path


@dataclass(frozen=True)
class Job:
    name: str
    left: Table
    right: Table
    on: str
    # How many times faster than the fastest peer keyjoin should be.
    goal: float | None = field(default=None, repr=False)
    peak_goal_mib: int | None = field(default=None, repr=False)
    how: How = "inner"
    select: tuple[str, ...] = ()
    memory_mib: int | None = None

    @property
    def keys(self) -> tuple[str, str]:
        left, _, right = self.on.partition("=")
        return left, right or left

    @property
    def peak_limit_mib(self) -> int | None:
        return self.peak_goal_mib or self.memory_mib

    @property
    def output(self) -> Path:
        return (SCRATCH / "out").with_suffix(Path(self.left.file).suffix)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Failure:
    reason: str
    detail: str = ""
