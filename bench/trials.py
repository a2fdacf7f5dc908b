"""Finds a job's right answer, and each peer's fastest set-up that gives it.

Trying every set-up takes longer than the race, so both findings are kept beside the job's data.
"""

import hashlib
import json
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import get_args

from bench import peers
from bench.model import ROOT, BenchError, Failure, Job, Setup, Typing
from bench.peers.task import Task
from bench.process import log
from bench.rows import Fingerprint, fingerprint


def tweaks(peer: str, job: Job) -> list[str]:
    if job.memory_mib:
        return ["small buffers", "one thread"]
    return {"duckdb": ["written order"], "polars": ["build side given"], "chdb": ["one hash table"]}[peer]


def note_path(job: Job, scale: float, topic: str) -> Path:
    """The name changes with the job, its files and the peers' versions, so an old note is not found."""
    stamps = [table.path(scale).stat().st_mtime_ns for table in job.tables]
    versions = (ROOT / "bench" / "requirements.txt").read_text()
    digest = hashlib.sha256(f"{job.identity} {stamps} {versions}".encode()).hexdigest()[:8]
    folder = job.left.path(scale).parent / "trials"
    folder.mkdir(exist_ok=True)
    return folder / f"{job.name}-{topic}-{digest}.json"


def expected_rows(job: Job, scale: float) -> Fingerprint:
    """What DuckDB writes with no memory limit, reading CSV cells as text so that none can change."""
    note = note_path(job, scale, "rows")
    if not note.exists():
        result = peers.run("duckdb", Setup("text"), replace(job, memory_mib=None), scale)
        if isinstance(result, Failure):
            raise BenchError(f"no rows to check against: DuckDB: {result.reason}\n{result.detail}")
        found = fingerprint(job.output)
        if found is None or found.rows == 0:
            raise BenchError("no rows to check against: DuckDB's output is empty or does not parse")
        note.write_text(json.dumps(asdict(found)))
    return Fingerprint(**json.loads(note.read_text()))


def typings(job: Job, scale: float) -> list[Typing]:
    """Those that differ for this job."""
    distinct: dict[str, Typing] = {}
    for typing in reversed(get_args(Typing)):
        distinct[repr(Task.of(job, scale, Setup(typing)))] = typing
    return ["typed"] if len(distinct) == 1 else list(distinct.values())


def candidates(peer: str, job: Job, scale: float) -> list[Setup]:
    if job.setups:
        return job.setups[peer]
    return [Setup(typing, tweak) for typing in typings(job, scale) for tweak in [None, *tweaks(peer, job)]]


def fastest_setup(peer: str, job: Job, scale: float) -> Setup:
    """Tries the set-ups that the job declares, or else every typing with every tweak.

    In a search, a set-up that changes a value loses to all others. Declared ones are left for the race to
    check. If none finishes, the race shows how one fails.
    """
    setups = candidates(peer, job, scale)
    if len(setups) == 1:
        return setups[0]
    note = note_path(job, scale, peer)
    if note.exists():
        return Setup(**json.loads(note.read_text()))

    expected = None if job.setups else expected_rows(job, scale)
    seconds: dict[Setup, float] = {}

    def attempt(setup: Setup) -> None:
        result = peers.run(peer, setup, job, scale)
        best = min(seconds.values(), default=math.inf)
        if isinstance(result, Failure):
            outcome = f"{result.reason} {result.detail}"
        elif expected and result.seconds < best and fingerprint(job.output) != expected:
            outcome = "other rows"
        else:
            seconds[setup] = min(result.seconds, seconds.get(setup, math.inf))
            outcome = f"{result.seconds:.2f} s"
        log(f"{job.name}: trying {peer} ({setup}): {outcome}")

    for setup in setups:
        attempt(setup)

    if not seconds:
        return Setup(setups[-1].typing)
    # One slow run should not cost a peer its best set-up, so the leaders get a second.
    if len(seconds) > 1 and not job.setups:
        for setup in sorted(seconds, key=seconds.__getitem__)[:2]:
            attempt(setup)
    fastest = min(seconds, key=seconds.__getitem__)
    note.write_text(json.dumps(asdict(fastest)))
    return fastest
