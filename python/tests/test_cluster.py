"""The package ships the command that was installed with it to Spark's executors."""

import filecmp
import os
import shutil
import subprocess
import sys
from pathlib import Path

import keyjoin
import pytest
from conftest import ROOT

SETTINGS = {
    "spark.ui.enabled": False,
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
}


@pytest.fixture(autouse=True)
def spark(monkeypatch):
    """The Spark that tests/interop/install has installed, on loopback."""
    (home,) = ROOT.glob("target/interop/venv/lib/*/site-packages/pyspark")
    monkeypatch.setenv("SPARK_HOME", str(home))
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")


def rows_written():
    return {line for part in Path("out").glob("part-*") for line in part.read_text().splitlines()}


def test_join():
    options = {"on": "rid", "select": ["name", "rid"], "strategy": "reduce-side", "output": "out/"}
    report = keyjoin.join("user.csv", "role.csv", cluster="local[2]", spark_conf=SETTINGS, **options)
    assert rows_written() == {"name,rid", "Ada,007", "周一,2"}
    assert report.rows_out == 2 and report.cluster.shuffled_bytes > 0


def test_another_spark_gets_the_command_and_keeps_its_own_python(monkeypatch):
    """This spark-submit only records what it is given."""
    submit = Path("spark/bin/spark-submit")
    submit.parent.mkdir(parents=True)
    submit.write_text('#!/bin/sh\nfor driver; do :; done\ncp "${driver%/*}"/keyjoin-program .\nenv >env\n')
    submit.chmod(0o755)
    monkeypatch.setenv("SPARK_HOME", os.path.abspath("spark"))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("TMPDIR", os.getcwd())
    monkeypatch.delenv("PYSPARK_PYTHON", raising=False)
    monkeypatch.delenv("PYSPARK_DRIVER_PYTHON", raising=False)
    with pytest.raises(keyjoin.ClusterError):
        keyjoin.join("user.csv", "role.csv", on="rid", cluster="yarn", output="out/")
    assert filecmp.cmp("keyjoin-program", Path(sys.executable).with_name("keyjoin"), shallow=False)
    assert "PYSPARK_" not in Path("env").read_text()


def test_the_command_finds_the_pyspark_of_its_own_environment(monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    (packages,) = Path("venv").glob("lib/*/site-packages")
    (packages / "pyspark").symlink_to(os.environ["SPARK_HOME"])
    command = shutil.copy(Path(sys.executable).with_name("keyjoin"), "venv/bin")
    monkeypatch.delenv("SPARK_HOME")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    options = ["--on=rid", "--how=anti", "--cluster=local[2]", "-o", "out/"]
    settings = [f"--spark-conf={name}={value}" for name, value in SETTINGS.items()]
    subprocess.run([command, "user.csv", "role.csv", *options, *settings], check=True)
    assert rows_written() == {"name,rid", "Cy,9"}


def test_the_command():
    command = [Path(sys.executable).with_name("keyjoin"), "user.csv", "role.csv", "--on=rid", "--how=anti"]
    settings = [f"--spark-conf={name}={value}" for name, value in SETTINGS.items()]
    subprocess.run([*command, "--cluster=local[2]", *settings, "-o", "out/"], check=True)
    assert rows_written() == {"name,rid", "Cy,9"}
