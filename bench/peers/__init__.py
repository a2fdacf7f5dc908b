"""Runs a peer on a job, in a process of its own."""

import pickle
import sys
from dataclasses import replace

from bench.model import Failure, Job, Run, Setup
from bench.peers.task import Task
from bench.process import measure

TITLES = {"duckdb": "DuckDB", "polars": "Polars", "chdb": "chDB"}


def able(job: Job) -> list[str]:
    """Only DuckDB is raced under a memory limit."""
    return ["duckdb"] if job.memory_mib else list(TITLES)


def run(peer: str, setup: Setup, job: Job, scale: float) -> Run | Failure:
    command = [sys.executable, "-P", "-m", f"bench.peers.with_{peer}"]
    result = measure(command, scale, pickle.dumps(Task.of(job, scale, setup)))
    if isinstance(result, Failure):
        return result
    # The peer's own clock leaves out Python's start-up and imports. Its peak memory includes them.
    whole, printed = result
    return replace(whole, seconds=float(printed.split()[-1]))
