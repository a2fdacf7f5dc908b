"""Lost servers, and missing or wrong credentials."""

import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import failure, keyjoin

from cluster.servers.process import LOOPBACK
from cluster.servers.s3 import S3
from cluster.storage import ROLES, Relay, running, saved, users

ROWS = 150_000


def impatient(store):
    """Either store then has 4 or 5 s for each answer, which a healthy one needs on a busy disk."""
    return {"KEYJOIN_RETRY_SECONDS": "4" if isinstance(store, S3) else "1"}


@pytest.fixture
def lookup(tmp_path):
    return saved(tmp_path / "roles.csv", ROLES), "--on", "rid", "--memory", "80M"


@pytest.fixture
def expected(tmp_path, lookup):
    return keyjoin(saved(tmp_path / "users.csv", users(ROWS)), *lookup).encode()


def same(actual, expected):
    """Keeps pytest from printing the difference between megabytes."""
    return actual == expected


def test_a_data_node_is_lost(hdfs, folder, lookup, expected):
    hdfs.put(f"{folder}/users.csv", users(ROWS))
    # One more block starts after this. Each pipeline that leads through the lost node takes 15 s to give up.
    most = len(users(ROWS)) * 3 // 4
    with (
        running(hdfs.url(f"{folder}/users.csv"), *lookup) as reading,
        running("-", *lookup, "-o", hdfs.url(f"{folder}/out.csv")) as writing,
    ):
        start = os.read(reading.stdout.fileno(), 1000)
        writing.stdin.write(users(ROWS)[:most])
        hdfs.stop_data_node()
        try:
            rest, message = reading.communicate(timeout=120)
            assert same(start + rest, expected), message
            assert writing.communicate(users(ROWS)[most:], timeout=400)[1] == b""
            assert same(keyjoin(hdfs.url(f"{folder}/out.csv"), *lookup, "--how", "semi").encode(), expected)
        finally:
            hdfs.restart_data_nodes()
    assert hdfs.files(folder) == ["out.csv", "users.csv"]


def test_s3_is_lost(s3, folder, lookup, tmp_path):
    s3.put(f"{folder}/users.csv", users(ROWS))
    s3.put(f"{folder}/out.csv", b"old")
    with (
        running(s3.url(f"{folder}/users.csv"), *lookup, **impatient(s3)) as reading,
        running("-", *lookup, "-o", s3.url(f"{folder}/out.csv"), **impatient(s3)) as to_file,
        running("-", *lookup, "-o", s3.url(f"{folder}/out/"), **impatient(s3)) as to_directory,
    ):
        reading.stdout.read(1000)
        for run in to_file, to_directory:
            run.stdin.write(users(80_000))
        s3.kill()
        try:
            for run, said in (reading, "users.csv: cannot read"), (to_file, "write"), (to_directory, "write"):
                message = run.communicate(timeout=60)[1].decode()
                assert run.returncode == 1
                assert f"{said}: no answer from http://{s3.address}" in message
        finally:
            s3.start()
    assert [name for name in s3.files(folder) if "/.keyjoin-" not in name] == ["out.csv", "users.csv"]
    assert s3.get(f"{folder}/out.csv") == b"old"
    keyjoin(s3.url(f"{folder}/users.csv"), *lookup, "-o", s3.url(f"{folder}/out/"))


def test_a_server_falls_silent(store, folder, lookup):
    store.put(f"{folder}/users.csv", users(ROWS))
    with (
        running(store.url(f"{folder}/users.csv"), *lookup, **impatient(store)) as reading,
        running("-", *lookup, "-o", store.url(f"{folder}/out.csv"), **impatient(store)) as writing,
    ):
        reading.stdout.read(1000)
        writing.stdin.write(users(20_000))
        store.process.child.send_signal(signal.SIGSTOP)
        try:
            # Its threads go on answering until each has heard the signal.
            os.waitid(os.P_PID, store.process.child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            with ThreadPoolExecutor() as pool:
                messages = list(pool.map(lambda run: run.communicate(timeout=60)[1], [reading, writing]))
        finally:
            store.process.child.send_signal(signal.SIGCONT)
    assert (reading.returncode, writing.returncode) == (1, 1)
    assert b"users.csv: cannot read" in messages[0]
    assert b"out.csv: cannot write" in messages[1]
    assert "out.csv" not in store.files(folder)


def test_s3_comes_back(s3, folder, lookup, expected):
    s3.put(f"{folder}/users.csv", users(ROWS))
    places = "-o", s3.url(f"{folder}/out.csv"), "--unmatched-left", "-"
    with running(s3.url(f"{folder}/users.csv"), *lookup, *places) as run:
        run.stdout.read(1000)
        s3.kill()
        restart = threading.Timer(1, s3.start)
        restart.start()
        try:
            assert run.communicate(timeout=120)[1] == b""
        finally:
            restart.join()
    assert same(s3.get(f"{folder}/out.csv"), expected)


def test_bodies_that_break_midway(s3, folder, lookup, expected, tmp_path, monkeypatch):
    url = s3.url(f"{folder}/out.csv")
    with closing(Relay(s3.address, breaks=3)) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        keyjoin(tmp_path / "users.csv", *lookup, "-o", url)
        assert relay.breaks == 0
        relay.breaks = 3
        assert same(keyjoin(url, *lookup, "--how", "semi").encode(), expected)
        assert relay.breaks == 0


def test_the_answer_to_a_commit_is_lost(s3, folder, lookup, monkeypatch):
    with closing(Relay(s3.address, unanswered=b"<CompleteMultipartUpload")) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        keyjoin(lookup[0], *lookup, "--how", "semi", "-o", s3.url(f"{folder}/"))
    assert relay.muted
    assert s3.files(folder) == ["_SUCCESS", "part-m-00000.csv"]
    assert s3.get(f"{folder}/part-m-00000.csv") == ROLES


def test_wrong_addresses(s3, lookup, monkeypatch):
    assert "NoSuchBucket" in failure("s3://absent/a.csv", *lookup)
    with socket.socket() as unheard:
        unheard.bind((LOOPBACK, 0))
        nowhere = f"{LOOPBACK}:{unheard.getsockname()[1]}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{nowhere}")
        for url in "s3://tests/a.csv", f"hdfs://{nowhere}/a.csv":
            assert "Connection refused" in failure(url, *lookup)
    assert "hdfs://, s3:// and s3a://" in failure("gs://bucket/a.csv", *lookup, status=2)


def test_a_role_is_asked_for_only_with_the_option(s3, folder, lookup, monkeypatch):
    s3.put(f"{folder}/a.csv", users(1))
    role = {"AccessKeyId": s3.access_key, "SecretAccessKey": s3.secret_key, "Token": ""}
    asked = []

    class Metadata(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = (
                json.dumps(role | {"Expiration": "2999-01-01T00:00:00Z"}) if "/name" in self.path else "name"
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        do_PUT = do_GET

    with HTTPServer((LOOPBACK, 0), Metadata) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", f"http://{LOOPBACK}:{server.server_port}")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        try:
            message = failure(s3.url(folder), *lookup)
            assert "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" in message
            assert "--s3-instance-role" in message
            assert not asked
            assert "role 0" in keyjoin(s3.url(folder), *lookup, "--s3-instance-role")
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("variable", "said"),
    [
        ("AWS_SECRET_ACCESS_KEY", "SignatureDoesNotMatch"),
        ("AWS_ACCESS_KEY_ID", "InvalidAccessKeyId"),
        ("AWS_SESSION_TOKEN", "InvalidToken"),
        ("AWS_ENDPOINT_URL", "no user or password"),
    ],
)
def test_wrong_credentials_are_not_repeated(s3, folder, lookup, monkeypatch, variable, said):
    monkeypatch.setenv(variable, f"http://me:hushhush@{s3.address}" if "URL" in variable else "hushhush")
    message = failure(s3.url(f"{folder}/a.csv"), *lookup)
    assert said in message
    assert not any(secret in message for secret in ("hushhush", s3.secret_key, s3.access_key))


def test_a_password_in_a_url_is_not_repeated(s3, lookup):
    for url in "s3://me:hush/hush@tests/a.csv", f"hdfs://me:hush@{s3.address}/a.csv":
        assert "hush" not in failure(url, *lookup, status=2)
        assert "hush" not in failure(lookup[0], *lookup, "-o", url, status=2)
