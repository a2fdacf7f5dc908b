"""keyjoin's Spark driver. It runs the coordinator's rounds of tasks, and knows nothing of what they do.

Requests and replies are lines of JSON (host.rs). Each task is a process that reads and writes frames
(task/process.rs).
This runs on the cluster's Python, which may be as old as 3.8, and needs nothing but pyspark.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import queue
import re
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, List

from pyspark import Accumulator, AccumulatorParam, SparkConf, SparkContext, SparkFiles

# This is a format string and not a `struct.Struct`, because Spark could not pickle that.
HEADER, HEADER_SIZE = "<II", 8
REPORT = 2**32 - 1
MIB = 1 << 20
STOP_SECONDS = 60
# The memory in which a Python worker holds shuffled blocks, in addition to the task's own memory.
WORKER_MEMORY = 256 * MIB
# Spark wraps a task's error message in stack traces. The message travels in base 64 between markers, so
# that none of its text can be mistaken for part of a trace.
FAILURE = re.compile(r"keyjoin-failure:([A-Za-z0-9+/=]+):")


class ReportForwarder(List[str]):
    """The driver's value of the accumulator: it forwards each task's report when the task succeeds."""

    def __init__(self, forward: Callable[[str], None]) -> None:
        self.forward = forward

    def extend(self, reports: Iterable[str]) -> None:
        for report in reports:
            self.forward(report)


class ReportAccumulator(AccumulatorParam[List[str]]):
    def zero(self, value: list[str]) -> list[str]:
        return []

    def addInPlace(self, value1: list[str], value2: list[str]) -> list[str]:
        value1.extend(value2)
        return value1


class Program:
    """Runs a task on an executor. The credentials travel in this object, and never in Spark's settings."""

    def __init__(self, start: dict[str, Any], reports: Accumulator[list[str]]) -> None:
        self.name = os.path.basename(start["program"])
        self.environment = dict(start["environment"])
        self.reports = reports

    def launch(self, path: str, errors: IO[bytes]) -> subprocess.Popen[bytes]:
        command = [path, "--cluster-task"]
        environment = {**os.environ, **self.environment}
        # Spark's own scratch space is sized for shuffles, and cleaned up after the application.
        environment["TMPDIR"] = os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")[0]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=environment)

    def run(self, task: str, blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
        path = SparkFiles.get(self.name)
        with tempfile.TemporaryFile() as errors:
            process = self.launch(path, errors)
            assert process.stdin and process.stdout
            try:
                with contextlib.suppress(BrokenPipeError):
                    for frames in ([os.fsencode(os.path.dirname(path)), task.encode()], blocks, [b""]):
                        for frame in frames:
                            process.stdin.write(struct.pack(HEADER, 0, len(frame)))
                            process.stdin.write(frame)
                    process.stdin.flush()
                while len(header := process.stdout.read(HEADER_SIZE)) == HEADER_SIZE:
                    index, length = struct.unpack(HEADER, header)
                    if len(frame := process.stdout.read(length)) < length:
                        break
                    if index == REPORT:
                        self.reports.add([frame.decode()])
                        return
                    yield index, frame
            finally:
                # Closing the pipes makes a task that is still running clean up and exit.
                process.stdout.close()
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.close()
                status = process.wait()
            errors.seek(0)
            message = errors.read(4096).strip() or f"keyjoin ended with status {status}".encode()
            raise RuntimeError(f"keyjoin-failure:{base64.b64encode(message).decode()}:")


def start_spark(start: dict[str, Any]) -> SparkContext:
    # Without the JVM, SparkConf would not see what spark-submit was given.
    SparkContext._ensure_initialized()
    conf = SparkConf()
    threads = int(conf.setIfMissing("spark.task.cpus", str(start["threads"])).get("spark.task.cpus", "1"))
    cores = int(conf.get("spark.executor.cores", str(threads)))
    if threads > 1:
        conf.setIfMissing("spark.executor.cores", str(threads))
    # Tasks run outside the JVM, and a container that has not asked for their memory is killed.
    overhead = 384 * MIB + max(cores // threads, 1) * (start["memory"] + WORKER_MEMORY)
    conf.setIfMissing("spark.executor.memoryOverhead", f"{overhead // MIB}m")
    # Spark counts task reports towards this limit, although the driver only forwards them.
    conf.setIfMissing("spark.driver.maxResultSize", "0")
    # Python pickles blocks into buffers of a megabyte or so. By default, glibc would map each buffer anew,
    # which costs page faults.
    conf.setIfMissing("spark.executorEnv.MALLOC_MMAP_THRESHOLD_", str(32 * MIB))
    conf.setIfMissing("spark.executorEnv.MALLOC_TRIM_THRESHOLD_", str(128 * MIB))
    conf.setIfMissing("spark.python.worker.memory", f"{WORKER_MEMORY // MIB}m")
    return SparkContext(
        conf=conf, appName="keyjoin" if conf.get("spark.app.name") == "keyjoin_driver.py" else None
    )


def run_round(spark: SparkContext, program: Program, request: dict[str, Any]) -> None:
    maps, reduces = request["maps"], request["reduces"]
    for path in request["files"]:
        spark.addFile(path)
    blocks = spark.parallelize(maps, len(maps)).flatMap(lambda task: program.run(task, []))
    if reduces:
        blocks = blocks.partitionBy(len(reduces), lambda index: index).mapPartitionsWithIndex(
            lambda index, pairs: program.run(reduces[index], (block for _, block in pairs))
        )
    blocks.foreach(lambda _: None)


def describe(error: Exception) -> dict[str, str]:
    text = str(error)
    if found := FAILURE.search(text):
        return {"task": base64.b64decode(found[1]).decode(errors="replace")}
    # Py4J's first line names the call, and its second the cause. A Python trace ends with its cause.
    lines = [line.strip(": ") for line in text.splitlines() if line.strip()] or [repr(error)]
    causes = [line for line in lines if re.match(r"[\w.]+(Error|Exception): ", line)]
    return {"spark": " ".join(causes[:2] or lines[:2])}


class Driver:
    """Runs rounds on a separate thread, so that the main thread can always receive a request to stop."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.sending = threading.Lock()
        self.requests: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self.idle = threading.Event()
        self.spark: SparkContext | None = None

    def reply(self, reply: dict[str, Any]) -> None:
        with self.sending, contextlib.suppress(OSError):
            self.connection.sendall(json.dumps(reply).encode() + b"\n")

    def start(self, request: dict[str, Any]) -> dict[str, Any]:
        spark = self.spark = start_spark(request)
        spark.addFile(request["program"])
        reports: list[str] = ReportForwarder(lambda report: self.reply({"report": report}))
        self.program = Program(request, spark.accumulator(reports, ReportAccumulator()))
        # An empty job waits until there are executors, so that `defaultParallelism` counts their cores.
        spark.parallelize([], spark.defaultParallelism).foreach(lambda _: None)
        return {"slots": spark.defaultParallelism // int(spark.getConf().get("spark.task.cpus", "1"))}

    def work(self) -> None:
        while request := self.requests.get():
            reply: dict[str, Any] = {"ended": None}
            try:
                if self.spark:
                    run_round(self.spark, self.program, request)
                else:
                    reply = self.start(request)
            except Exception as error:
                print(error, file=sys.stderr, flush=True)
                reply = describe(error)
            self.idle.set()
            self.reply(reply)

    def cancel(self) -> None:
        # A job that has not been submitted yet cannot be cancelled, so this keeps trying.
        while not self.idle.wait(0.05):
            if self.spark:
                self.spark.cancelAllJobs()

    def serve(self) -> None:
        self.idle.set()
        threading.Thread(target=self.work, daemon=True).start()
        with contextlib.suppress(OSError):
            for line in self.connection.makefile("rb"):
                request = json.loads(line)
                if request["do"] == "cancel":
                    self.cancel()
                else:
                    self.idle.clear()
                    self.requests.put(request)
        # The coordinator kills a JVM that is slow to stop. A call into that JVM may then never return, so
        # this timer ends the process.
        deadline = threading.Timer(STOP_SECONDS, os._exit, [1])
        deadline.daemon = True
        deadline.start()
        self.cancel()
        if self.spark:
            self.spark.stop()


if __name__ == "__main__":
    port, token = os.environ["KEYJOIN_COORDINATOR"].split()
    with socket.create_connection(("127.0.0.1", int(port))) as coordinator:
        coordinator.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        coordinator.sendall(token.encode() + b"\n")
        Driver(coordinator).serve()
