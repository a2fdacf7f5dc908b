"""The time to read a job's inputs and write its output's bytes, with no work between."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.model import SCRATCH
from bench.process import settle

BLOCK = 256 * 1024


def read_all(paths: list[Path]) -> None:
    block = bytearray(BLOCK)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass


def write_bytes(path: Path, count: int) -> None:
    block = memoryview(b"x" * BLOCK)
    with path.open("xb", buffering=0) as file:
        while count:
            count -= file.write(block[:count])


def seconds(inputs: list[Path], output_bytes: int) -> float:
    settle()
    start = time.perf_counter()
    # Python drops its lock during each call, so the two threads do run at once.
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_all, inputs)
        write_bytes(SCRATCH / "floor", output_bytes)
        reading.result()
    return time.perf_counter() - start
