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
Type: TypeAlias = "Literal['int', 'decimal', 'date', 'time', 'text'] | list[Type] | dict[str, Type]"
Columns: TypeAlias = dict[str, Type]
How: TypeAlias = Literal["inner", "left", "full"]
Relax: TypeAlias = Literal["ignore-case", "numeric"]
Format: TypeAlias = Literal["csv", "tsv", "jsonl", "parquet"]
# Which CSV columns a peer parses into their types: none, the keys, or all. The schema is always given, so
# no peer spends time on detecting it.
Typing: TypeAlias = Literal["text", "typed key", "typed"]

FORMATS: dict[str, Format] = {".tsv": "tsv", ".jsonl": "jsonl", ".parquet": "parquet"}


def format_of(path: Path) -> Format:
    """Compressed files and directories of parts all hold CSV."""
    return FORMATS.get(path.suffix, "csv")


def split_pair(names: str) -> tuple[str, str]:
    """Reads `left=right`, or one name that stands for both."""
    left, _, right = names.partition("=")
    return left, right or left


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

    def files(self, scale: float) -> list[Path]:
        path = self.path(scale)
        return sorted(path.iterdir()) if path.is_dir() else [path]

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
class Setup:
    """One way for a peer to do a job."""

    typing: Typing
    tweak: str | None = None

    def __str__(self) -> str:
        return f"{self.typing}, {self.tweak}" if self.tweak else self.typing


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
    # Further right tables, each with its `on`.
    then: tuple[tuple[Table, str], ...] = field(default=(), repr=False)
    relax: Relax | None = field(default=None, repr=False)
    asof: str | None = field(default=None, repr=False)
    # The output's extension, if it is not the left's.
    to: str | None = field(default=None, repr=False)
    # The set-ups worth trying, by peer. Without them, all are searched.
    setups: dict[str, list[Setup]] = field(default_factory=dict, repr=False)

    @property
    def identity(self) -> str:
        """Changes with anything that a trial's outcome depends on. Unused options do not count."""
        options = (self.then, self.relax, self.asof, self.to, self.setups)
        return repr(self) + (repr(options) if any(options) else "")

    @property
    def rights(self) -> list[tuple[Table, str]]:
        return [(self.right, self.on), *self.then]

    @property
    def tables(self) -> list[Table]:
        return [self.left, *(table for table, _ in self.rights)]

    @property
    def keys(self) -> tuple[str, str]:
        return split_pair(self.on)

    @property
    def peak_limit_mib(self) -> int | None:
        return self.peak_goal_mib or self.memory_mib

    @property
    def output(self) -> Path:
        return SCRATCH / f"out{self.to or Path(self.left.file).suffix}"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Failure:
    reason: str
    detail: str = ""
