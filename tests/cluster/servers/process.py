"""A server's process, which never outlives the program that started it."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
# For short lives: starting quickly matters more than running quickly.
LIGHT_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
# Only a hang may reach this. Getting past a lost DataNode can take minutes, by chance.
PATIENCE_SECONDS = 600


def bare_environment() -> dict[str, str]:
    """Leaves out the user's own keys, clusters and proxies, so that nothing can reach them."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "JAVA_HOME", "TMPDIR") if name in os.environ}
    return {**kept, "LANG": "C.UTF-8"}


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


class Process:
    def __init__(self, command: Sequence[str | Path], log: Path, variables: Mapping[str, str] = {}) -> None:
        self.log = log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("w") as output:
            self.child = subprocess.Popen(
                command,
                cwd=log.parent,
                env={**bare_environment(), **variables},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        # Its input closes even if this program is killed, and it then ends the server's process group.
        self.guard = subprocess.Popen(
            ["sh", "-c", "read -r _; kill 0"], stdin=subprocess.PIPE, process_group=self.child.pid
        )

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not ready():
            if self.child.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"a server is not ready; {self.log} ends:\n{self.logged()[-4000:]}")
            time.sleep(0.05)

    def wait_for_log(self, text: str, times: int = 1) -> None:
        self.wait_until(lambda: self.logged().count(text) >= times)

    def logged(self) -> str:
        return self.log.read_text(errors="replace")

    def tell(self, line: str) -> None:
        assert self.child.stdin is not None
        self.child.stdin.write(f"{line}\n".encode())
        self.child.stdin.flush()

    def stop(self) -> None:
        """Gives the server time to end what it started."""
        self.child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(timeout=30)
        self.kill()

    def kill(self) -> None:
        if self.guard.returncode is None:
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.communicate()
            self.guard.communicate()
