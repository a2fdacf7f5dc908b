"""On HDFS and S3, table folders are refused, and a failed commit leaves every output as it was."""

import re

import pytest
from support import attempt, failure, keyjoin

from cluster.storage import ROLES, running, saved, users

TABLES = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/v1.metadata.json",
    "_spark_metadata": "_spark_metadata/0",
}


@pytest.fixture
def lookup(tmp_path):
    return saved(tmp_path / "roles.csv", ROLES), "--on", "rid"


def contents(store, folder):
    return {name: store.get(f"{folder}/{name}") for name in store.files(folder)}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_refused_however_it_is_named(store, folder, lookup, name):
    store.put(f"{folder}/t/{TABLES[name]}", b"{}")
    store.put(f"{folder}/t/day=1/a.csv", users(3))
    for left in "", "t", "t/day=1", "t/day=*/a*", "*/*/*.csv", "**/a.csv":
        message = failure(store.url(f"{folder}/{left}"), *lookup, status=2)
        assert name in message
        assert f"{store.url(f'{folder}/t')} holds" in message


def test_hive_acid_is_refused(store, folder, lookup):
    store.put(f"{folder}/delta_0000001_0000001_0000/bucket_00000", users(3))
    assert "Hive ACID" in failure(store.url(folder), *lookup, status=2)


def test_ordinary_folders_are_read_without_half_copied_files(store, folder, lookup):
    for name in "metadata/a.csv", "base_1/a.csv", "base_1/b.csv._COPYING_":
        store.put(f"{folder}/{name}", users(3))
    for left, rows in ("", 6), ("base_1", 3), ("base_1/*", 3):
        assert keyjoin(store.url(f"{folder}/{left}"), *lookup).count("\n") == 1 + rows


def test_a_parent_that_may_not_be_listed(hdfs, folder, lookup, monkeypatch):
    for name in "plain/day=1/a.csv", "t/day=1/a.csv", "t/metadata/v1.metadata.json":
        hdfs.put(f"{folder}/{name}", users(3))
    for parent in "", "/plain", "/t", "/t/metadata":
        hdfs.call("PUT", f"{folder}{parent}", op="SETPERMISSION", permission="711")
    monkeypatch.setenv("HADOOP_USER_NAME", "eve")
    assert keyjoin(hdfs.url(f"{folder}/plain/day=1"), *lookup).count("\n") == 4
    assert "Iceberg" in failure(hdfs.url(f"{folder}/t/day=1"), *lookup, status=2)


def test_invalid_bytes_in_a_partition_folder(store, folder, lookup):
    store.put(f"{folder}/town=Malm%F6/a.csv", users(3))
    assert store.url(f"{folder}/town=Malm%F6:") in failure(store.url(folder), *lookup)


def test_side_files_are_put_back_if_the_main_commit_fails(store, folder, lookup):
    store.put(f"{folder}/report.json", b"earlier")
    places = {"-o": "out/", "--report": "report.json", "--unmatched-left": "left.csv"}
    options = [word for option, name in places.items() for word in (option, store.url(f"{folder}/{name}"))]
    with running("-", *lookup, *options, "--memory", "256M") as run:
        run.stdin.write(users(80_000))
        store.put(f"{folder}/out/notes.txt", b"mine")
        assert b"notes.txt" in run.communicate(timeout=120)[1]
    assert contents(store, folder) == {"out/notes.txt": b"mine", "report.json": b"earlier"}


def test_a_directory_is_put_back_if_its_commit_fails_halfway(hdfs, folder, lookup, tmp_path, monkeypatch):
    """The sticky bit lets a user move her own `_SUCCESS` aside, but not another user's part."""
    for name in "out/_SUCCESS", "out/part-m-00000.csv", "out/part-m-00001.csv", "report.json":
        hdfs.put(f"{folder}/{name}", name.encode())
        if name != "out/part-m-00001.csv":
            hdfs.call("PUT", f"{folder}/{name}", op="SETOWNER", owner="eve")
    for path in folder, f"{folder}/out":
        hdfs.call("PUT", path, op="SETPERMISSION", permission="1777")
    earlier = contents(hdfs, folder)
    monkeypatch.setenv("HADOOP_USER_NAME", "eve")
    places = "-o", hdfs.url(f"{folder}/out/"), "--overwrite", "--report", hdfs.url(f"{folder}/report.json")
    assert "sticky bit" in failure(saved(tmp_path / "users.csv", users(3)), *lookup, *places)
    assert contents(hdfs, folder) == earlier


def test_the_advised_memory_allows_for_buffers_that_grow_with_it(s3, folder, lookup):
    s3.put(f"{folder}/users.csv", users(3))
    join = [s3.url(f"{folder}/users.csv"), *lookup]
    for option in "-o", "--unmatched-left", "--unmatched-right", "--rejects", "--report":
        join += option, s3.url(f"{folder}/{option.lstrip('-')}")
    advice = re.search(r"needs --memory (\d+M)", attempt(*join, "--memory", "32M").stderr)
    keyjoin(*join, "--memory", advice[1])
    assert s3.get(f"{folder}/o").count(b"\n") == 4
