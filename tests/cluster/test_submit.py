"""How Spark is found, and what reaches it."""

import subprocess
import sys

from cluster import processes
from cluster.joins import KEYJOIN, as_csv, assert_same_table, wait_for
from cluster.servers.installed import OLD_NODE, ROOT, VENV
from cluster.storage import files_under
from cluster.tables import ORDERS_BY_CUSTOMER, put_shop

SHOP = ROOT / "examples" / "shop"
SHOP_JOIN = [KEYJOIN, SHOP / "orders.csv", SHOP / "customers.csv", "--on", "customer=email"]


def test_names_stay_text(join_on):
    odd = "a b, 'c' \"d\" $(touch ran) `touch ran` #1 %41;"
    join = join_on("hdfs")
    join.put(f"{odd}/left {odd}.csv", as_csv([[f"key {odd}", odd], [1, "a"], [2, "b"]]))
    join.put(f"{odd}/right {odd}.csv", as_csv([[f"key {odd}", odd], [2, "c"], [3, "d"]]))
    key = '"key {}"'.format(odd.replace('"', '""'))
    inputs = [f"@/{odd}/{side} {odd}.csv" for side in ("left", "right")]
    join.run(*inputs, "--on", key, "--how", "full", "--fill", odd, "--suffix", odd, "-o", f"@/out {odd}/")
    join.assert_same_as_local(f"out {odd}")
    assert [file for file in files_under(join.local.parent) if file.name == "ran"] == []


def test_no_secret_shows(join_on, spark, s3):
    join = join_on("s3")
    put_shop(join)
    child = join.start(*ORDERS_BY_CUSTOMER, "--strategy", "reduce-side")
    workers = [worker.child.pid for worker in spark.workers]
    commands, tasks = set(), set()

    def look():
        commands.update(map(processes.command_line, processes.descendants(child.pid, *workers)))
        tasks.update(processes.tasks(*workers))
        return not join.running()

    wait_for(look)
    join.finish()
    assert tasks and any("SparkSubmit" in command for command in commands)
    assert [command for command in commands if s3.secret_key in command] == []

    # The output, the report, the event log, and all that the master and the workers keep.
    files = [file for folder in (join.local, spark.folder) for file in files_under(folder) if file.is_file()]
    assert [file for file in files if s3.secret_key.encode() in read_if_there(file)] == []
    assert not any(s3.secret_key.encode() in part for part in join.parts())


def read_if_there(file):
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return b""


def test_pip_install_pyspark_is_enough(tmp_path, monkeypatch):
    # This python3 has pyspark, but its folder of scripts is not on the PATH.
    python = tmp_path / "bin" / "python3"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec "{VENV}/bin/python" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setenv("PATH", f"{python.parent}:/usr/bin:/bin")
    monkeypatch.delenv("SPARK_HOME")
    monkeypatch.delenv("PYSPARK_PYTHON")

    subprocess.run([*SHOP_JOIN, "-o", "out/", "--cluster", "local[2]"], cwd=tmp_path, check=True)

    parts = [part.read_bytes() for part in (tmp_path / "out").glob("part-*")]
    assert_same_table(parts, subprocess.check_output(SHOP_JOIN))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bin", "out"]


def test_a_cluster_with_python_3_8_and_spark_3(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_HOME", str(OLD_NODE / "lib" / "python3.8" / "site-packages" / "pyspark"))
    monkeypatch.setenv("PYSPARK_PYTHON", str(OLD_NODE / "bin" / "python3.8"))
    monkeypatch.setenv("JAVA_HOME", str(OLD_NODE / "lib" / "jvm"))

    options = ["-o", "out/", "--cluster", "local[2]", "--strategy", "reduce-side"]
    subprocess.run([*SHOP_JOIN, *options], cwd=tmp_path, check=True)

    parts = [part.read_bytes() for part in (tmp_path / "out").glob("part-*")]
    assert_same_table(parts, subprocess.check_output(SHOP_JOIN))


def test_without_spark_it_says_what_to_install(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    command = [*SHOP_JOIN, "-o", f"{tmp_path}/out/", "--cluster", "yarn"]
    done = subprocess.run(command, env={"PATH": tmp_path / "venv" / "bin"}, capture_output=True, text=True)
    assert done.returncode in (1, 2)
    assert "pip install pyspark" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["venv"]
