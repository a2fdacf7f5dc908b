"""Signals, threads, forks and memory, and the command that comes with the package."""

import importlib.metadata
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import keyjoin
import pyarrow as pa
import pytest

COMMAND = Path(sys.executable).with_name("keyjoin")
ROWS = b"1,2\n" * 500_000


def interrupt(command, number, *, keep_feeding=False):
    """Signals a process that reads an endless table from standard input. Returns its status and output."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        command, bufsize=0, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL), **pipes
    ) as child:
        try:
            child.stdin.write(b"uid,rid\n" + 4 * ROWS)
            child.send_signal(number)
            with suppress(BrokenPipeError):
                for _ in range(200 if keep_feeding else 0):
                    child.stdin.write(ROWS)
            return child.wait(timeout=30), child.stdout.read().decode()
        finally:
            child.kill()


@pytest.mark.parametrize("keep_feeding", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        "keyjoin.join('-', 'role.csv', on='rid', output='out.csv')",
        "polars.DataFrame(keyjoin.scan('-', 'role.csv', on='rid', report='out.json'))",
        "pyarrow.table(keyjoin.scan('-', 'role.csv', on='rid', report='out.json'))",
    ],
)
def test_ctrl_c_raises_and_leaves_nothing(call, keep_feeding):
    script = f"import keyjoin, {call.split('.')[0]}\ntry: {call}\nexcept KeyboardInterrupt: print('caught')"
    assert interrupt([sys.executable, "-c", script], signal.SIGINT, keep_feeding=keep_feeding) == (
        0,
        "caught\n",
    )
    assert sorted(os.listdir()) == ["role.csv", "user.csv"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_and_leaves_nothing(number):
    assert interrupt([COMMAND, "-", "role.csv", "--on", "rid", "-o", "out.csv"], number) == (-number, "")
    assert sorted(os.listdir()) == ["role.csv", "user.csv"]


@pytest.mark.parametrize(
    ("arguments", "status", "printed"),
    [
        ("--version", 0, f"keyjoin {keyjoin.__version__}\n"),
        ("user.csv role.csv --on rid --how anti", 0, "name,rid\nCy,9\n"),
        ("nobody.csv role.csv --on rid", 1, ""),
        ("--nonsense", 2, ""),
        ("user.csv role.csv --on rid --min-match 100% -o out.csv", 3, ""),
    ],
)
def test_the_command(arguments, status, printed):
    done = subprocess.run([COMMAND, *arguments.split()], capture_output=True, text=True)
    assert (done.returncode, done.stdout, bool(done.stderr)) == (status, printed, status != 0)


def test_the_module_handles_no_signal():
    def handled():
        (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if "SigCgt" in line)
        # The C library keeps the signals from 32 on for its threads.
        return int(line.split()[1], 16) & (1 << 31) - 1

    before = handled()
    keyjoin.join("user.csv", "role.csv", on="rid", output="out.csv")
    assert handled() == before


def count(output):
    return keyjoin.join("user.csv", "role.csv", on="rid", output=output).rows_out


def test_threads():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(count, (f"{n}.csv" for n in range(32)))) == [2] * 32


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_can_join_and_read_its_parents_scan():
    rows = keyjoin.scan("user.csv", "role.csv", on="rid")
    work = lambda: sys.exit(10 * count("out.csv") + len(pa.table(rows)))  # noqa: E731
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(timeout=60)
    assert (child.exitcode, len(pa.table(rows))) == (22, 2)


def test_the_command_is_an_executable_that_needs_no_python():
    assert COMMAND.read_bytes().startswith(b"\x7fELF")
    assert b"python" not in subprocess.check_output(["ldd", COMMAND])


def test_python_m_runs_the_command_of_the_packages_version():
    printed = subprocess.check_output([sys.executable, "-m", "keyjoin", "--version"], env={"PATH": ""})
    assert printed.decode() == f"keyjoin {importlib.metadata.version('keyjoin')}\n"


@pytest.mark.parametrize(
    "call",
    [
        "keyjoin.join(*inputs, **options, output='out.csv').rows_out",
        "keyjoin.join(*inputs, **options, output='out.parquet').rows_out",
        "sum(map(len, pyarrow.RecordBatchReader.from_stream(keyjoin.scan(*inputs, **options))))",
    ],
)
def test_a_join_adds_no_more_than_its_memory_limit(many, call):
    script = f"""
import keyjoin, pyarrow, re
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
inputs, options = [{str(many)!r}] * 2, dict(on="uid", memory="48M")
before = peak()
print({call}, peak() - before)
"""
    rows, mib = map(int, subprocess.check_output([sys.executable, "-W", "ignore", "-c", script]).split())
    assert rows == 1_000_000 and mib <= 48
