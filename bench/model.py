"""What a table and a job are. Imports no library, so that a peer's process holds only that peer."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "bench"
SCRATCH = WORK / "scratch"
MIB = 1 << 20
# A small job's rows, as a share of the large job's.
SMALL = 0.01

# A list of one type is a JSON array, and a dict is a JSON object.
type Type = Literal["int", "decimal", "date", "time", "text"] | list[Type] | dict[str, Type]
type Columns = dict[str, Type]
type How = Literal["inner", "left", "right", "full", "semi", "anti"]
type Relax = Literal["ignore-case", "numeric"]
type Format = Literal["csv", "tsv", "hive", "jsonl", "json", "parquet"]
# How a text file departs from the usual.
type Style = Literal["plain", "quoted", "crlf", "stray quotes", "gbk", "escaped", "shifting"]
# Which columns a peer parses into their types: none, the keys, or all. The schema is always given, so
# no peer spends time on detecting it.
type Typing = Literal["text", "typed key", "typed"]

FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".hive": "hive",
    ".jsonl": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
}
DELIMITERS: dict[Format, str] = {"csv": ",", "tsv": "\t", "hive": "\x01"}
JSON: list[Format] = ["jsonl", "json"]


def format_of(path: Path | str) -> Format:
    """Compressed files and directories of parts all hold CSV."""
    return FORMATS.get(Path(path).suffix, "csv")


def split_pair(names: str) -> tuple[str, str]:
    """Reads `left=right`, or one name that stands for both."""
    left, _, right = names.partition("=")
    return left, right or left


def key_pairs(on: str) -> list[tuple[str, str]]:
    return [split_pair(part) for part in on.split(",")]


class BenchError(Exception):
    """The benchmark cannot go on; the message is for the user."""


@dataclass(frozen=True)
class Table:
    dataset: str
    file: str
    columns: Columns
    write: Callable[[Path, float], None] = field(repr=False)
    style: Style = "plain"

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
    goal: float | None = None
    peak_goal_mib: int | None = None
    how: How = "inner"
    select: tuple[str, ...] = ()
    replace: str | None = None
    keep: Literal["first"] | None = None
    validate: Literal["m:1", "1:1"] | None = None
    report: bool = False
    relax: Relax | None = None
    asof: str | None = None
    # Further right tables, each with its `on`.
    then: tuple[tuple[Table, str], ...] = ()
    # The output's extension, if it is not the left's.
    to: str | None = None
    memory_mib: int | None = None
    threads: int | None = None
    # The left comes through a pipe, and the output leaves through one.
    piped: bool = False
    # The inputs have a hundredth of their rows, so that start-up counts.
    small: bool = False
    # The set-ups worth trying, by peer, where they are not the usual ones.
    setups: dict[str, list[Setup]] = field(default_factory=dict)

    @property
    def rights(self) -> list[tuple[Table, str]]:
        return [(self.right, self.on), *self.then]

    @property
    def tables(self) -> list[Table]:
        return [self.left, *(table for table, _ in self.rights)]

    def ensure(self, scale: float) -> list[Path]:
        """Makes the inputs that are not there yet."""
        return [table.ensure(scale) for table in self.tables]

    @property
    def keys(self) -> tuple[str, str]:
        return split_pair(self.on)

    @property
    def peak_limit_mib(self) -> int | None:
        return self.peak_goal_mib or self.memory_mib

    @property
    def output(self) -> Path:
        return SCRATCH / f"out{self.to or Path(self.left.file).suffix}"

    @property
    def is_text(self) -> bool:
        return all(
            format_of(file) != "parquet" for file in [self.output.name, *(t.file for t in self.tables)]
        )

    @property
    def repeats(self) -> int:
        """How often a process does the job, for the median."""
        return 11 if self.small else 1


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    cpu_seconds: float = 0


def typical(runs: list[Run]) -> Run:
    """The median times, but the highest peak: a memory limit has to hold every time."""
    return Run(
        statistics.median(run.seconds for run in runs),
        max(run.peak_bytes for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
    )


@dataclass(frozen=True)
class Failure:
    reason: str
    detail: str = ""


def succeeded[Success](outcome: Success | Failure, who: object) -> Success:
    if isinstance(outcome, Failure):
        raise BenchError(f"{who}: {outcome.reason}\n{outcome.detail[-3000:]}")
    return outcome
