"""Times keyjoin and its peers in turn on one job, and checks their rows."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

from bench import floor, keyjoin, peers, trials
from bench.keyjoin import Report
from bench.model import Failure, Job, Run, Setup
from bench.process import log
from bench.rows import Fingerprint, fingerprint

# Where set-ups are declared to save time, a peer this many times slower than another runs only once.
OUTPACED = 1.5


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
    # By `keyjoin` or the peer's name.
    output_bytes: dict[str, int]
    # Who wrote other rows than expected; None if rows were not checked.
    wrong: list[str] | None


def typical(runs: list[Run]) -> Run:
    """The median time, but the highest peak: a memory limit has to hold every time."""
    return Run(statistics.median(run.seconds for run in runs), max(run.peak_bytes for run in runs))


def outpaced(entrant: Entrant, entrants: dict[str, Entrant]) -> bool:
    firsts = [other.runs[0].seconds for other in entrants.values() if other.runs]
    return bool(entrant.runs) and entrant.runs[0].seconds > OUTPACED * min(firsts)


def who_differs(job: Job, scale: float, written: dict[str, Fingerprint | None]) -> list[str]:
    # Declared set-ups keep every value, so DuckDB's timed run can be the reference too.
    reference = written.get("duckdb") if job.setups else None
    expected = reference if reference and reference.rows else trials.expected_rows(job, scale)
    wrong = [name for name, found in written.items() if found != expected]
    for name in wrong:
        log(f"{job.name}: {name} wrote {written[name] or 'rows that do not parse'}\n  expected {expected}")
    return wrong


def race(binary: Path, job: Job, scale: float, rounds: int, chosen_peers: list[str]) -> Race:
    log(f"{job.name}: preparing")
    for table in job.tables:
        table.ensure(scale)
    inputs = [file for table in job.tables for file in table.files(scale)]
    # This run also brings the inputs into the page cache.
    report = keyjoin.report(binary, job, scale)
    entrants = {
        peer: Entrant(trials.fastest_setup(peer, job, scale))
        for peer in peers.able(job)
        if peer in chosen_peers
    }
    runs: list[Run] = []
    floors: list[float] = []
    sizes: dict[str, int] = {}
    written: dict[str, Fingerprint | None] = {}

    def record(name: str, run: Run, earlier: list[Run]) -> None:
        log(f"{job.name}: {name} {run.seconds:.3f} s")
        # Checking takes longer than joining, so only each tool's first timed output is checked.
        if not earlier:
            sizes[name] = job.output.stat().st_size
            if chosen_peers:
                written[name] = fingerprint(job.output)
        earlier.append(run)

    # Taking turns spreads any drift in the machine's speed over all of them.
    for _ in range(rounds):
        record("keyjoin", keyjoin.run(binary, job, scale), runs)
        for peer, entrant in entrants.items():
            if entrant.failure or (job.setups and outpaced(entrant, entrants)):
                continue
            result = peers.run(peer, entrant.setup, job, scale)
            if isinstance(result, Failure):
                log(f"{job.name}: {peer} {result.reason} {result.detail}")
                entrant.failure = result
            else:
                record(peer, result, entrant.runs)
        floors.append(floor.seconds(inputs, sizes["keyjoin"]))
    wrong = who_differs(job, scale, written) if chosen_peers else None
    return Race(job, typical(runs), report, entrants, statistics.median(floors), sizes, wrong)
