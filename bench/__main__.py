"""Times keyjoin against its peers on seeded data, checks that the rows agree, and prints the results."""

import argparse
import fcntl
import math
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from bench import jobs, keyjoin, markdown, peers
from bench.growth import grow
from bench.model import SCRATCH, WORK, BenchError
from bench.overhead import overhead
from bench.process import log
from bench.race import race
from bench.tiny import tiny


def parse_arguments() -> argparse.Namespace:
    groups = "\n".join(f"  {group}: {' '.join(names)}" for group, names in jobs.GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog=f"groups and their jobs:\n{groups}\n\n"
        "The exit status is 1 if rows differ or keyjoin fails. A missed goal is only shown.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", default=["main"], metavar="JOB|GROUP", help="default: main")
    add("--scale", type=float, default=1, metavar="F", help="multiply the inputs' rows by F")
    add("--runs", type=int, default=3, metavar="N", help="take the median of N runs (default: 3)")
    add("--keyjoin", type=Path, metavar="PATH", help="time this binary instead of building one")
    add(
        "--peers",
        default=",".join(peers.TITLES),
        metavar="A,B",
        help="default: %(default)s; `none` times keyjoin alone and does not compare its rows",
    )
    args = parser.parse_intermixed_args()

    args.names = list(dict.fromkeys(job for name in args.names for job in jobs.GROUPS.get(name, [name])))
    args.peers = [] if args.peers == "none" else args.peers.split(",")
    for name in args.names:
        if not any(name in names for names in jobs.GROUPS.values()):
            parser.error(f"no job or group is called {name!r}; --help lists them")
    for peer in args.peers:
        if peer not in peers.TITLES:
            parser.error(f"no peer is called {peer!r}; there are {', '.join(peers.TITLES)}")
    if not 0 < args.scale < math.inf or args.runs < 1:
        parser.error("--scale and --runs must be above 0")
    if args.keyjoin and not (args.keyjoin.is_file() and os.access(args.keyjoin, os.X_OK)):
        parser.error(f"{args.keyjoin} is not an executable file")
    return args


def run_job(binary: Path, name: str, args: argparse.Namespace) -> Iterator[tuple[dict[str, str], bool]]:
    """Yields each row of results, and whether the joined rows behind it agreed."""
    if name in jobs.RACES:
        raced = race(binary, jobs.RACES[name], args.scale, args.runs, args.peers)
        yield markdown.race_row(raced, args.peers), not raced.wrong
    elif name in jobs.GROWTH:
        growth = grow(binary, jobs.GROWTH[name], args.scale, args.runs)
        yield markdown.growth_row(growth, args.scale), growth.rows_agree
    elif name == "summary":
        for job in jobs.SUMMARY:
            yield markdown.overhead_row(overhead(binary, job, args.scale, args.runs)), True
    elif name == "tiny" and (result := tiny(binary)):
        yield markdown.tiny_row(result), result.rows_agree


def run_jobs(args: argparse.Namespace) -> bool:
    """Returns whether all rows agreed."""
    binary = args.keyjoin.resolve() if args.keyjoin else keyjoin.build()
    print(f"Scale {args.scale:g}, {os.cpu_count()} cores; median time and highest peak of {args.runs}.")
    printer = markdown.Printer()
    all_agree = True
    try:
        for name in args.names:
            for row, rows_agree in run_job(binary, name, args):
                printer.add(row)
                all_agree &= rows_agree
    finally:
        shutil.rmtree(SCRATCH, ignore_errors=True)
    return all_agree


def main() -> int:
    args = parse_arguments()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with (WORK / "lock").open("w") as lock:
        try:
            # Two benchmarks at once would delete each other's output and spoil each other's times.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log("bench: another benchmark is running")
            return 1
        try:
            return 0 if run_jobs(args) else 1
        except BenchError as error:
            log(f"bench: {error}")
            return 1
        except KeyboardInterrupt:
            return 130


if __name__ == "__main__":
    sys.exit(main())
