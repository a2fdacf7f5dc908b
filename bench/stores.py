"""Times one machine that reads from and writes to HDFS and S3, whose servers share its cores."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from bench import keyjoin, setups
from bench.entrants import run_command, run_library
from bench.model import ROOT, BenchError, Failure, Job, Run, succeeded, typical
from bench.peers.task import Task
from bench.process import log
from bench.rows import fingerprint


class Store(Protocol):
    variables: dict[str, str]

    def url(self, path: str) -> str: ...
    def put(self, path: str, data: bytes) -> None: ...
    def get(self, path: str) -> bytes: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Remote:
    job: Job
    store: str
    # By `local`, `keyjoin` and, on S3, `polars`. DuckDB would have to download an extension.
    runs: dict[str, Run]
    rows_agree: bool


def on_store(binary: Path, job: Job, scale: float, rounds: int, name: str, store: Store) -> Remote:
    log(f"{name}: {job.name}")
    for table in job.tables:
        store.put(table.file, table.ensure(scale).read_bytes())
    left, right = (store.url(table.file) for table in job.tables)
    task = Task.of(job, scale, setups.USUAL["polars"][0])
    (step,) = task.steps
    task = replace(
        task, left=replace(task.left, url=left), steps=[replace(step, right=replace(step.right, url=right))]
    )

    def contestants(target: str) -> Iterator[tuple[str, partial[Run | Failure]]]:
        run = partial(run_command, job=job, scale=scale, prints=False)
        yield "local", partial(run, [binary, *keyjoin.arguments(job, scale)])
        yield (
            "keyjoin",
            partial(run, [binary, left, right, *keyjoin.flags(job), "-o", store.url(f"keyjoin/{target}")]),
        )
        if name == "S3":
            remote = replace(task, url=store.url(f"polars/{target}"))
            yield "polars", partial(run_library, "bench.peers.with_polars", remote, scale)

    runs: dict[str, list[Run]] = {}
    written = []
    for turn in range(rounds):
        target = f"{job.name}-{turn}{job.output.suffix}"
        for tool, run in contestants(target):
            runs.setdefault(tool, []).append(succeeded(run(), f"{tool} on {name}"))
            if turn == 0:
                if tool != "local":
                    job.output.write_bytes(store.get(f"{tool}/{target}"))
                written.append(fingerprint(job.output))
    rows_agree = all(found and found == written[0] for found in written)
    return Remote(job, name, {tool: typical(own) for tool, own in runs.items()}, rows_agree)


def remotes(binary: Path, jobs: list[Job], scale: float, rounds: int) -> Iterator[Remote]:
    if subprocess.run([ROOT / "tests" / "cluster" / "install"]).returncode != 0:
        raise BenchError("the servers did not install")
    # These find their programs when they are imported.
    from cluster.servers.hadoop import Hdfs
    from cluster.servers.s3 import S3

    # A profile or a session token of the user's must not mix with the server's own keys.
    for variable in [variable for variable in os.environ if variable.startswith("AWS_")]:
        del os.environ[variable]
    for name in ("S3", "HDFS"):
        with tempfile.TemporaryDirectory(prefix="keyjoin-bench-") as folder:
            store: Store = S3(Path(folder)) if name == "S3" else Hdfs(Path(folder))
            with closing(store):
                os.environ.update(store.variables)
                for job in jobs:
                    yield on_store(binary, job, scale, rounds, name, store)
