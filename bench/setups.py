"""Peers' set-ups for jobs that skip the search. Most are those that won it on the job they are named for."""

from typing import TypeAlias

from bench.model import Setup

Setups: TypeAlias = dict[str, list[Setup]]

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
