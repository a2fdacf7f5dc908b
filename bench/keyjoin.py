"""Builds and runs keyjoin."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.model import ROOT, BenchError, Failure, Job, Run
from bench.process import measure

UNITS = {"byte": 1, "bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}


@dataclass(frozen=True)
class Report:
    strategy: str
    spilled_bytes: int


def build() -> Path:
    if subprocess.run(["cargo", "build", "--release"], cwd=ROOT).returncode != 0:
        raise BenchError("keyjoin did not build")
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "keyjoin"


def arguments(job: Job, scale: float) -> list[str | Path]:
    command: list[str | Path] = [table.path(scale) for table in job.tables]
    for _, on in job.rights:
        command += ["--on", on]
    if job.relax:
        command += [f"--{job.relax}"]
    if job.asof:
        command += ["--asof", job.asof]
    if job.how != "inner":
        command += ["--how", job.how]
    if job.select:
        command += ["--select", ",".join(job.select)]
    if job.memory_mib:
        command += ["--memory", f"{job.memory_mib}M"]
    return [*command, "-o", job.output]


def execute(binary: Path, job: Job, scale: float, *extra: str, terminal: bool = False) -> tuple[Run, str]:
    command = [binary, *arguments(job, scale), *extra]
    result = measure(command, scale, terminal=terminal)
    if isinstance(result, Failure):
        raise BenchError(f"{' '.join(map(str, command))}: {result.reason}\n{result.detail}")
    if not job.output.exists():
        raise BenchError(f"keyjoin did not write {job.output}")
    return result


def run(binary: Path, job: Job, scale: float) -> Run:
    return execute(binary, job, scale)[0]


def report(binary: Path, job: Job, scale: float) -> Report:
    """Reads the summary of a run of its own. `--report` needs exact counts, which can change the plan."""
    _, summary = execute(binary, job, scale, terminal=True)
    outcome = re.search(r" join in [\d.]+ s(?:, ([\d.,]+) (\w+) spilled)?\s*$", summary, re.MULTILINE)
    strategies = re.findall(r"^ +(map-side|reduce-side)\b", summary, re.MULTILINE)
    if not outcome or not strategies:
        raise BenchError(f"keyjoin's summary does not tell its strategy and spill:\n{summary}")
    amount, unit = outcome.groups()
    spilled = float(amount.replace(",", "")) * UNITS[unit] if amount else 0
    return Report(", ".join(dict.fromkeys(strategies)), round(spilled))
