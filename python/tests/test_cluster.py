"""The package ships its own extension to Spark's executors."""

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


def test_the_command():
    command = [Path(sys.executable).with_name("keyjoin"), "user.csv", "role.csv", "--on=rid", "--how=anti"]
    settings = [f"--spark-conf={name}={value}" for name, value in SETTINGS.items()]
    subprocess.run([*command, "--cluster=local[2]", *settings, "-o", "out/"], check=True)
    assert rows_written() == {"name,rid", "Cy,9"}
