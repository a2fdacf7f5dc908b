"""What the tests of HDFS and S3 without a cluster share."""

import os
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from cluster.joins import KEYJOIN
from cluster.servers.process import LOOPBACK

HEADER = b"id,rid,note\n"
ROLES = b"rid,role\n" + b"".join(b"%d,role %d\n" % (rid, rid) for rid in range(9))


@cache
def users(rows: int, first: int = 0) -> bytes:
    """About 100 bytes a row. One row in ten has no role."""
    lines = (b'%d,%d,"a, %088d"\n' % (row, row % 10, row**3) for row in range(first, first + rows))
    return HEADER + b"".join(lines)


def saved(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def files_under(folder: Path) -> list[Path]:
    """Unlike a glob, a walk passes over folders that vanish."""
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


@contextmanager
def running(*args: object, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    """A run that goes only as fast as the test feeds its input and drains its output."""
    pipe = subprocess.PIPE
    command = [KEYJOIN, *map(str, args)]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | variables) as run:
        try:
            yield run
        finally:
            run.kill()


class Relay:
    """Passes connections on to a server on loopback, and breaks the first `breaks` of them midway.

    The answer to the first request that holds `unanswered` is lost.
    """

    BREAK_AFTER = 300_000

    def __init__(self, address: str, breaks: int = 0, unanswered: bytes = b"") -> None:
        self.port = int(address.rpartition(":")[2])
        self.breaks = breaks
        self.unanswered = unanswered
        self.muted: socket.socket | None = None
        self.connections = self.answered_bytes = 0
        self.lock = threading.Lock()
        self.listener = socket.create_server((LOOPBACK, 0))
        self.url = f"http://{LOOPBACK}:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server = socket.create_connection((LOOPBACK, self.port))
                self.connections += 1
                for ends in (client, server, False), (server, client, True):
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source: socket.socket, sink: socket.socket, answers: bool) -> None:
        copied = 0
        with source, suppress(OSError):
            while data := source.recv(1 << 16):
                copied += len(data)
                with self.lock:
                    self.answered_bytes += len(data) * answers
                    if self.unanswered and self.unanswered in data:
                        self.unanswered, self.muted = b"", sink
                    if source is self.muted:
                        break
                    if self.breaks and copied > self.BREAK_AFTER:
                        self.breaks -= 1
                        break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
