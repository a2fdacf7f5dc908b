"""Times the seven-row example against `qsv join`, as whole processes, so that start-up is what counts."""

import csv
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from bench.model import ROOT, WORK, BenchError
from bench.process import log

QSV_VERSION = "14.0.0"
GOAL = 1
RUNS = 300
USERS = ROOT / "examples" / "roles" / "user.csv"
ROLES = ROOT / "examples" / "roles" / "role.csv"


@dataclass(frozen=True)
class Tiny:
    keyjoin_seconds: float
    qsv_seconds: float
    rows_agree: bool


def install_qsv() -> Path | None:
    prefix = WORK / f"qsv-{QSV_VERSION}"
    qsv = prefix / "bin" / "qsv"
    if not qsv.exists():
        if not shutil.which("micromamba"):
            log("tiny: skipped, because micromamba is needed to install qsv")
            return None
        log(f"installing qsv into {prefix}")
        options = ["--yes", "--quiet", f"--prefix={prefix}", "--channel=conda-forge", f"qsv={QSV_VERSION}"]
        if subprocess.run(["micromamba", "create", *options], stdout=subprocess.DEVNULL).returncode != 0:
            raise BenchError("qsv did not install")
    return qsv


def run(command: list[str | Path]) -> tuple[float, list[list[str]]]:
    """Returns the seconds taken and the rows written."""
    start = time.perf_counter()
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise BenchError(f"{command[0]} failed: {result.stderr.decode(errors='replace')}")
    return seconds, sorted(csv.reader(result.stdout.decode().splitlines()))


def tiny(binary: Path) -> Tiny | None:
    """Returns None if qsv cannot be had."""
    qsv = install_qsv()
    if qsv is None:
        return None
    ours: list[str | Path] = [binary, USERS, ROLES, "--on", "3=1"]
    theirs: list[str | Path] = [qsv, "join", "--no-headers", "3", USERS, "1", ROLES]
    # qsv writes the right's key too.
    expected = [[*user, role] for *user, _, role in run(theirs)[1]]
    rows_agree = bool(expected) and run(ours)[1] == expected
    pairs = [(run(ours)[0], run(theirs)[0]) for _ in range(RUNS)]
    keyjoin_seconds, qsv_seconds = map(statistics.median, zip(*pairs, strict=True))
    return Tiny(keyjoin_seconds, qsv_seconds, rows_agree)
