"""Builds and runs keyjoin."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.model import ROOT, SCRATCH, BenchError, Failure, Job, Run
from bench.process import measure


@dataclass(frozen=True)
class Report:
    strategy: str
    spilled_bytes: int


def build() -> Path:
    if subprocess.run(["cargo", "build", "--release"], cwd=ROOT).returncode != 0:
        raise BenchError("keyjoin did not build")
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "keyjoin"


def run(binary: Path, job: Job, scale: float, *extra: str | Path) -> Run:
    command: list[str | Path] = [binary, job.left.path(scale), job.right.path(scale), "--on", job.on]
    if job.how != "inner":
        command += ["--how", job.how]
    if job.select:
        command += ["--select", ",".join(job.select)]
    if job.memory_mib:
        command += ["--memory", f"{job.memory_mib}M"]
    command += ["-o", job.output, *extra]

    result = measure(command, scale)
    if isinstance(result, Failure):
        raise BenchError(f"{' '.join(map(str, command))}: {result.reason}\n{result.detail}")
    if not job.output.exists():
        raise BenchError(f"keyjoin did not write {job.output}")
    return result[0]


def report(binary: Path, job: Job, scale: float) -> Report:
    """Takes a run of its own, because exact counts may cost time that a default run does not spend."""
    path = SCRATCH / "report.json"
    run(binary, job, scale, "--report", path)
    members = json.loads(path.read_text())
    return Report(members["strategy"], members["spilled_bytes"])
