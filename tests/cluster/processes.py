"""Finds, in /proc, the processes that descend from those that a test started, and pauses them."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from cluster.joins import wait_for


def read(pid: int, file: str) -> str:
    """Empty once the process has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    return ""


def descendants(*ancestors: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()):
        if stat := read(pid, "stat"):
            children.setdefault(int(stat.rpartition(")")[2].split()[1]), []).append(pid)
    family = list(ancestors)
    for pid in family:
        family += children.get(pid, [])
    return family[len(ancestors) :]


def command_line(pid: int) -> str:
    """Empty once the process has ended."""
    return read(pid, "cmdline").replace("\0", " ")


def executors(*workers: int) -> list[int]:
    return [pid for pid in descendants(*workers) if "CoarseGrainedExecutorBackend" in command_line(pid)]


def tasks(*workers: int) -> list[int]:
    """The keyjoin processes that executors are running."""
    return [pid for pid in descendants(*workers) if read(pid, "comm").startswith("keyjoin")]


def pause(pid: int) -> bool:
    """Waits until the process has stopped, since a signal takes time. False if it has ended instead."""

    def state() -> str:
        return read(pid, "stat").rpartition(") ")[2][:1]

    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: state() in ("T", "Z", ""))
    return state() == "T"


def resume(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)
