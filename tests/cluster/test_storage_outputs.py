"""Outputs on HDFS and S3 appear whole or not at all."""

import json
import os
import signal
import subprocess

import pytest
from support import KEYJOIN, attempt, each_strategy, failure, keyjoin, measured

from cluster.storage import HEADER, ROLES, running, saved, users


@pytest.fixture
def join(tmp_path):
    return saved(tmp_path / "users.csv", users(100)), saved(tmp_path / "roles.csv", ROLES), "--on", "rid"


@pytest.fixture(autouse=True)
def no_upload_is_left(s3):
    before = s3.unfinished_uploads()
    yield
    assert s3.unfinished_uploads() == before


@pytest.mark.parametrize("name", ["out.csv", "new/a b%#?.csv.gz", "out.parquet"])
def test_a_file_and_side_files(store, folder, tmp_path, name):
    left, right = saved(tmp_path / "l.csv", users(150_000) + b"1,2\n"), saved(tmp_path / "r.csv", ROLES)
    outputs = {
        "-o": name,
        "--unmatched-left": "ul.csv",
        "--unmatched-right": "ur.csv",
        "--rejects": "bad.jsonl",
    }
    (tmp_path / "new").mkdir()
    for home in tmp_path, store.url(folder):
        places = [f"{word}" for option, file in outputs.items() for word in (option, f"{home}/{file}")]
        keyjoin(left, right, "--on", "rid", *places, "--report", f"{home}/report.json", "--threads", 1)
    assert store.files(folder) == sorted([*outputs.values(), "report.json"])
    assert json.loads(store.get(f"{folder}/report.json"))["rows_out"] == 135_000
    different = [
        file for file in outputs.values() if store.get(f"{folder}/{file}") != (tmp_path / file).read_bytes()
    ]
    assert not different


def test_an_empty_file(store, folder, join):
    nothing = join[0], join[0], "--on", "id", "--how", "anti", "--no-output-header"
    keyjoin(*nothing, "-o", store.url(f"{folder}/out.csv"))
    assert store.get(f"{folder}/out.csv") == b""


@each_strategy
def test_a_directory(store, folder, join, strategy):
    join[0].write_bytes(users(5000))
    part = f"part-{strategy[0]}-00000.csv"
    keyjoin(*join, "--strategy", strategy, "-o", store.url(f"{folder}/a/out/"))
    assert store.files(folder) == ["a/out/_SUCCESS", f"a/out/{part}"]
    assert store.get(f"{folder}/a/out/{part}").decode() == keyjoin(*join)


def test_only_an_earlier_job_is_overwritten(store, folder, join):
    old = ["._SUCCESS.crc", "_SUCCESS", "part-m-00000.csv", "part-r-00001"]
    for name in old:
        store.put(f"{folder}/{name}", b"old")
    assert "--overwrite replaces them" in failure(*join, "-o", store.url(folder), status=2)
    keyjoin(*join, "-o", store.url(folder), "--overwrite")
    assert store.files(folder) == ["_SUCCESS", "part-m-00000.csv"]
    assert store.get(f"{folder}/part-m-00000.csv").decode() == keyjoin(*join)
    assert store.get(f"{folder}/_SUCCESS") == b""

    store.put(f"{folder}/part-m-00001/notes.txt", b"mine")
    assert "holds part-m-00001" in failure(*join, "-o", store.url(f"{folder}/"), "--overwrite", status=2)
    assert "a file is in the way" in failure(*join, "-o", store.url(f"{folder}/part-m-00000.csv/"), status=2)


@pytest.mark.parametrize("output", ["out.csv", "out/", "new/out/"])
@pytest.mark.parametrize("end", ["bad row", "signal"])
def test_a_run_that_stops_leaves_what_was_there(store, folder, join, output, end):
    old = ["out.csv", "out/_SUCCESS", "out/part-m-00000.csv"]
    for name in old:
        store.put(f"{folder}/{name}", b"old")
    places = "-o", store.url(f"{folder}/{output}"), "--unmatched-left", store.url(f"{folder}/ul.csv")
    with running("-", *join[1:], *places, "--overwrite") as run:
        run.stdin.write(users(80_000))
        if end == "signal":
            run.send_signal(signal.SIGINT)
            assert run.wait(timeout=60) == -signal.SIGINT
        else:
            assert b"standard input:80002" in run.communicate(b"1,2\n", timeout=60)[1]
    assert {name: store.get(f"{folder}/{name}") for name in store.files(folder)} == dict.fromkeys(old, b"old")


def test_a_directory_that_is_filled_during_the_run(store, folder, join):
    with running("-", *join[1:], "-o", store.url(f"{folder}/out/")) as run:
        run.stdin.write(users(40_000))
        keyjoin(*join, "-o", store.url(f"{folder}/out/"))
        assert b"an earlier job's files" in run.communicate(timeout=60)[1]
    assert store.files(folder) == ["out/_SUCCESS", "out/part-m-00000.csv"]
    assert store.get(f"{folder}/out/part-m-00000.csv").decode() == keyjoin(*join)


def test_an_overlap_is_refused_in_any_spelling(store, folder, join):
    store.put(f"{folder}/in/part-m-00000.csv", users(10))
    home = store.url(folder)
    if home.startswith("s3"):
        others = [home.replace("s3:", "s3a:") + "//."]
    else:
        by_name = store.name_node.replace("127.0.0.1", "localhost")
        others = [f"hdfs://{authority}/{folder}" for authority in ("mini", store.name_node, by_name)]
    for other in others:
        for left, output in [
            ("in", "in/new.csv"),
            ("in/part-m-00000.csv",) * 2,
            ("in/*.csv", "in/"),
            ("i*", ""),
        ]:
            message = failure(f"{home}/{left}", *join[1:], "-o", f"{other}/{output}", "--overwrite", status=2)
            assert "lie in an input" in message
        message = failure(*join, "-o", f"{home}/out/", "--report", f"{other}/out/report.json", status=2)
        assert "another output" in message
    keyjoin(f"{home}/in", *join[1:], "-o", f"{home}/in2/")


@pytest.mark.parametrize(("output", "file"), [("out.csv", "out.csv"), ("out/", "out/part-m-00000.csv")])
def test_replacing_keeps_permissions(hdfs, folder, join, output, file):
    paths = f"{folder}/{file}", f"{folder}/{file}".rpartition("/")[0]

    def permissions():
        return [hdfs.call("GET", path, op="GETACLSTATUS") for path in paths]

    hdfs.put(paths[0], b"old")
    hdfs.call("PUT", paths[0], op="SETOWNER", owner="ann", group="payroll")
    hdfs.call("PUT", paths[1], op="SETACL", aclspec="user::rwx,group::--x,other::---,default:user:eve:rwx")
    for acl in "user::rw-,group::r--,other::---", "user::rw-,user:bob:r--,group::---,other::---":
        hdfs.call("PUT", paths[0], op="SETACL", aclspec=acl)
        before = permissions()
        keyjoin(*join, "-o", hdfs.url(f"{folder}/{output}"), "--overwrite")
        assert permissions() == before
    assert hdfs.get(paths[0]).decode() == keyjoin(*join)


def test_erasure_coding(hdfs, folder, join):
    hdfs.call("PUT", "", op="ENABLEECPOLICY", ecpolicy="XOR-2-1-1024k")
    hdfs.put(f"{folder}/out.csv", b"old")
    hdfs.call("PUT", folder, op="SETECPOLICY", ecpolicy="XOR-2-1-1024k")
    join[0].write_bytes(users(110_000))
    keyjoin(*join, "-o", hdfs.url(f"{folder}/out.csv"))
    assert hdfs.call("GET", f"{folder}/out.csv", op="GETFILESTATUS")["FileStatus"]["ecBit"]
    is_same = keyjoin(hdfs.url(f"{folder}/out.csv"), *join[1:], "--how", "semi") == keyjoin(*join)
    assert is_same


def test_another_user_of_hdfs(hdfs, folder, join, monkeypatch):
    hdfs.put(f"{folder}/out.csv", b"old")
    monkeypatch.setenv("HADOOP_USER_NAME", "eve")
    message = failure(*join, "-o", hdfs.url(f"{folder}/new/"))
    assert "Permission denied: user=eve" in message
    assert "\tat " not in message

    hdfs.call("PUT", folder, op="SETPERMISSION", permission="777")
    assert "Permission denied" in failure(*join, "-o", hdfs.url(f"{folder}/out.csv"))

    hdfs.call("PUT", f"{folder}/out.csv", op="SETOWNER", owner="eve", group="payroll")
    hdfs.call("PUT", f"{folder}/out.csv", op="SETPERMISSION", permission="640")
    keyjoin(*join, "-o", hdfs.url(f"{folder}/out.csv"))
    assert hdfs.call("GET", f"{folder}/out.csv", op="GETFILESTATUS")["FileStatus"]["permission"] == "600"


def test_memory_stays_within_the_limit(store, folder):
    store.put(f"{folder}/users.csv", users(400_000))
    url = store.url(f"{folder}/users.csv")
    join = url, url, "--on", "id", "-o", store.url(f"{folder}/out.csv")
    assert "needs --memory" in attempt(*join, "--memory", "32M").stderr
    status, message, peak = measured(*join, "--memory", "80M")
    assert status == 0, message
    assert 0 < peak < 80 << 20
    assert store.get(f"{folder}/out.csv").count(b"\n") == 400_001


@pytest.mark.skipif("KEYJOIN_TEST_LARGE" not in os.environ, reason="takes 6 GB of disk")
def test_an_object_past_5_gb(s3, folder, join):
    rows, repeats, url = users(100_000).removeprefix(HEADER), 540, s3.url(f"{folder}/large.csv")
    assert repeats * len(rows) > 5 << 30
    with running("-", *join[1:], "--how", "left", "-o", url, "--memory", "256M") as run:
        run.stdin.writelines([HEADER, *[rows] * repeats])
        assert run.communicate()[1] == b""
    read = [KEYJOIN, url, *join[1:], "--report", "-", "-o", os.devnull]
    report = json.loads(subprocess.run(read, check=True, capture_output=True).stdout)
    s3.client.delete_file(f"{s3.bucket}/{folder}/large.csv")
    assert (report["left"]["rows"], report["rows_out"]) == (repeats * 100_000, repeats * 90_000)
