"""Runs one join on a cluster, and the same join on local files to compare it with."""

import csv
import io
import json
import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from cluster.servers.hadoop import Hdfs
from cluster.servers.process import PATIENCE_SECONDS
from cluster.servers.s3 import S3

KEYJOIN = os.environ["KEYJOIN"]
Row = tuple[str, ...]
# Tests have cells longer than a split.
csv.field_size_limit(1 << 30)


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def parse_csv(data: bytes) -> list[Row]:
    return [tuple(row) for row in csv.reader(io.StringIO(data.decode(), newline=""), strict=True)]


def assert_same_rows(actual: Iterable[object], expected: Iterable[object]) -> None:
    found, wanted = Counter(actual), Counter(expected)
    assert wanted, "the test expects no rows"
    lost, extra = wanted - found, found - wanted
    # Not the counters themselves, which pytest would take minutes to print.
    assert (lost.total(), extra.total()) == (0, 0), f"lost {list(lost)[:3]}, extra {list(extra)[:3]}"


def assert_same_table(parts: Iterable[bytes], expected: bytes) -> None:
    header, *rows = parse_csv(expected)
    tables = [parse_csv(part) for part in parts]
    assert {table[0] for table in tables} == {header}
    assert_same_rows((row for table in tables for row in table[1:]), rows)


def counts(report: Any) -> list[object]:
    """What is exact in a report, and does not depend on where the files are."""
    sides = [report["left"], *report["right"]]
    numbers = ({name: value for name, value in side.items() if isinstance(value, int)} for side in sides)
    return [report["strategy"], report["rows_out"], *numbers]


def wait_for[Found](find: Callable[[], Found]) -> Found:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := find()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


class Join:
    """In arguments, `@/` stands for the join's folder: in the store for the cluster, else on disk."""

    def __init__(self, master: str, store: Hdfs | S3, folder: str, local: Path) -> None:
        self.master, self.store, self.folder, self.local = master, store, folder, local
        self.inputs: list[str] = []
        self.temporary = local / "temporary"
        self.events = local / "events"
        self.temporary.mkdir()
        self.events.mkdir()
        self.child: subprocess.Popen[bytes] | None = None

    def put(self, name: str, data: bytes) -> None:
        self.inputs.append(name)
        self.store.put(f"{self.folder}/{name}", data)
        (self.local / name).parent.mkdir(parents=True, exist_ok=True)
        (self.local / name).write_bytes(data)

    def get(self, name: str) -> bytes:
        return self.store.get(f"{self.folder}/{name}")

    def start(self, *arguments: str, conf: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        self.arguments = arguments
        event_log = ["enabled=true", "compress=false", "rolling.enabled=false", f"dir={self.events.as_uri()}"]
        settings = [*(f"spark.eventLog.{setting}" for setting in event_log), *conf]
        command = [
            *self.command(self.store.url(self.folder), "cluster.json"),
            *["--cluster", self.master, "--split-size", "1M"],
            *(f"--spark-conf={setting}" for setting in settings),
        ]
        with (self.local / "printed").open("w") as printed:
            self.child = subprocess.Popen(
                command,
                cwd=self.local,
                env={**os.environ, "TMPDIR": str(self.temporary)},
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                process_group=0,
            )
        return self.child

    def command(self, folder: str, report: str) -> list[str]:
        arguments = [argument.replace("@/", f"{folder}/") for argument in self.arguments]
        return [KEYJOIN, *arguments, "--report", str(self.local / report)]

    def running(self) -> bool:
        return self.child is not None and self.child.poll() is None

    def wait_for[Found](self, find: Callable[[], Found]) -> Found:
        """Waits for something that must happen while the join runs."""

        def find_in_time() -> Found:
            assert self.running(), f"the join ended too soon: {self.printed()}"
            return find()

        return wait_for(find_in_time)

    def finish(self, status: int = 0) -> str:
        assert self.child is not None
        self.child.wait(PATIENCE_SECONDS)
        printed = self.printed()
        assert self.child.returncode == status, printed
        assert not re.search(r"Traceback|\bat (org|java|scala)\.|Py4J|panicked", printed), printed
        return printed

    def run(self, *arguments: str) -> str:
        self.start(*arguments)
        return self.finish()

    def close(self) -> None:
        """Frees the cluster for the next test, if this one failed half-way."""
        if self.child is not None:
            self.child.terminate()
            self.child.wait(PATIENCE_SECONDS)

    def printed(self) -> str:
        return (self.local / "printed").read_text()

    def report(self, name: str = "cluster.json") -> Any:
        return json.loads((self.local / name).read_text())

    def written(self) -> list[str]:
        """Every file in the folder but the inputs."""
        return [name for name in self.store.files(self.folder) if name not in self.inputs]

    def parts(self, output: str = "out", beside: Sequence[str] = ()) -> list[bytes]:
        """The parts of a committed output, after checking that nothing else was left."""
        names = [name for name in self.written() if name not in beside]
        letter = {"map-side": "m", "reduce-side": "r"}[self.report()["strategy"]]
        part = re.compile(rf"{re.escape(output)}/part-{letter}-\d{{5}}\.\w+")
        assert [name for name in names if not part.fullmatch(name)] == [f"{output}/_SUCCESS"]
        return [self.get(name) for name in names if part.fullmatch(name)]

    def assert_same_as_local(self, output: str = "out", side_files: Sequence[str] = ()) -> None:
        """Compares the rows of a CSV output and of the side files, and the report's counts."""
        subprocess.run(self.command(str(self.local), "local.json"), check=True)
        (expected,) = (self.local / output).glob("part-*")
        assert_same_table(self.parts(output, beside=side_files), expected.read_bytes())
        for name in side_files:
            assert_same_table([self.get(name)], (self.local / name).read_bytes())
        assert counts(self.report()) == counts(self.report("local.json"))

    def logged(self, kind: str) -> list[Any]:
        """The events of one kind in Spark's event log."""
        (log,) = self.events.glob("[!.]*")
        events = map(json.loads, log.read_text().splitlines())
        return [event for event in events if event["Event"] == f"SparkListener{kind}"]
