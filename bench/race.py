"""Times keyjoin and its peers in turn on one job, and checks their rows."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

from bench import floor, keyjoin, peers, trials
from bench.keyjoin import Report
from bench.model import Failure, Job, Run
from bench.peers.task import Setup
from bench.process import log
from bench.rows import fingerprint


@dataclass
class Entrant:
    """A peer in a race."""

    setup: Setup
    runs: list[Run] = field(default_factory=list)
    # The reason that it was not run again.
    failure: Failure | None = None


@dataclass(frozen=True)
class Race:
    job: Job
    keyjoin: Run
    report: Report
    peers: dict[str, Entrant]
    floor_seconds: float
    # Who wrote other rows than expected; None if rows were not checked.
    wrong: list[str] | None


def typical(runs: list[Run]) -> Run:
    """The median time, but the highest peak: a memory limit has to hold every time."""
    return Run(statistics.median(run.seconds for run in runs), max(run.peak_bytes for run in runs))


def race(binary: Path, job: Job, scale: float, rounds: int, chosen_peers: list[str]) -> Race:
    log(f"{job.name}: preparing")
    inputs = [job.left.ensure(scale), job.right.ensure(scale)]
    # This run also brings the inputs into the page cache.
    report = keyjoin.report(binary, job, scale)
    output_bytes = job.output.stat().st_size
    expected = trials.expected_rows(job, scale) if chosen_peers else None
    entrants = {
        peer: Entrant(trials.fastest_setup(peer, job, scale))
        for peer in peers.able(job)
        if peer in chosen_peers
    }
    runs: list[Run] = []
    floors: list[float] = []
    wrong: list[str] = []

    def record(name: str, run: Run, earlier: list[Run]) -> None:
        log(f"{job.name}: {name} {run.seconds:.3f} s")
        # Checking takes longer than joining, so only each tool's first timed output is checked.
        if expected and not earlier and (found := fingerprint(job.output)) != expected:
            log(f"{job.name}: {name} wrote {found or 'rows that do not parse'}\n  expected {expected}")
            wrong.append(name)
        earlier.append(run)

    # Taking turns spreads any drift in the machine's speed over all of them.
    for _ in range(rounds):
        record("keyjoin", keyjoin.run(binary, job, scale), runs)
        for peer, entrant in entrants.items():
            if entrant.failure:
                continue
            result = peers.run(peer, entrant.setup, job, scale)
            if isinstance(result, Failure):
                log(f"{job.name}: {peer} {result.reason} {result.detail}")
                entrant.failure = result
            else:
                record(peer, result, entrant.runs)
        floors.append(floor.seconds(inputs, output_bytes))
    return Race(job, typical(runs), report, entrants, statistics.median(floors), wrong if expected else None)
