"""The ways in which each peer is tried. Those named for a job won a `--search` on it."""

from typing import get_args

from bench.model import Job, Setup, Typing

type Setups = dict[str, list[Setup]]

TWEAKS = {"duckdb": "written order", "polars": "build side given", "chdb": "one hash table"}
LOW_MEMORY_TWEAKS = ["small buffers", "one thread"]

USUAL: Setups = {
    "duckdb": [Setup("text", "written order"), Setup("typed")],
    "polars": [Setup("typed key", "build side given"), Setup("text")],
    "chdb": [Setup("typed key"), Setup("text", "one hash table")],
}
WIDE: Setups = {
    "duckdb": [Setup("typed key", "written order")],
    "polars": [Setup("typed key", "build side given")],
    "chdb": [Setup("typed", "one hash table")],
}
BIG: Setups = {
    "duckdb": [Setup("text")],
    "polars": [Setup("text", "build side given")],
    "chdb": [Setup("text", "one hash table")],
}
JSON: Setups = {
    "duckdb": [Setup("typed", "written order")],
    "polars": [Setup("typed")],
    "chdb": [Setup("typed", "one hash table")],
}
LOOKUP: Setups = {
    "duckdb": [Setup("text", "written order")],
    "polars": [Setup("typed key", "build side given")],
    "chdb": [Setup("typed key")],
}
EMAIL: Setups = {
    "duckdb": [Setup("text", "written order")],
    "polars": [Setup("text")],
    "chdb": [Setup("typed")],
}
# For where a typed column would come out changed: as a number in Parquet, or without its zeros.
TEXT: Setups = {
    "duckdb": [Setup("text", "written order")],
    "polars": [Setup("text", "build side given")],
    "chdb": [Setup("text")],
}
PARQUET: Setups = {
    "duckdb": [Setup("typed")],
    "polars": [Setup("typed", "build side given")],
    "chdb": [Setup("typed")],
}
PARQUET_BIG: Setups = {**PARQUET, "chdb": [Setup("typed", "one hash table")]}
STAR: Setups = {
    "duckdb": [Setup("typed key"), Setup("typed key", "written order")],
    "polars": [Setup("typed key", "build side given"), Setup("typed key", "lookups joined first")],
    "chdb": [Setup("typed")],
}
ASOF: Setups = {
    "duckdb": [Setup("text"), Setup("typed")],
    "polars": [Setup("text"), Setup("typed")],
    # It has no way to write a typed time as it was read.
    "chdb": [Setup("text")],
}


def limited(typing: Typing, tweak: str | None = None) -> Setups:
    """Only DuckDB keeps to a memory limit."""
    return {"duckdb": [Setup(typing, tweak)]}


def candidates(peer: str, job: Job, *, search: bool) -> list[Setup]:
    """A search adds every typing with every tweak."""
    declared = (job.setups or USUAL)[peer]
    if not search:
        return declared
    tweaks = LOW_MEMORY_TWEAKS if job.memory_mib else [TWEAKS[peer]]
    return [
        *declared,
        *(Setup(typing, tweak) for typing in get_args(Typing.__value__) for tweak in [None, *tweaks]),
    ]
