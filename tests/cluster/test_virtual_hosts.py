"""With virtual-hosted requests, the bucket of each URL becomes a part of the server's host name."""

import pytest
from support import attempt, keyjoin

from cluster.servers.s3 import DOMAIN
from cluster.storage import ROLES, saved

USERS = b"name,rid\nAda,1\n"
JOINED = b"name,rid,role\nAda,1,role 1\n"


@pytest.fixture
def join(s3, folder, tmp_path, monkeypatch):
    """The arguments of a join whose left input is the object `folder`/users.csv."""
    s3.put(f"{folder}/users.csv", USERS)
    monkeypatch.setenv("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "true")
    # With the server as the proxy, every request goes to loopback, and no host name is looked up.
    monkeypatch.setenv("AWS_PROXY_URL", f"http://{s3.address}")
    return s3.url(f"{folder}/users.csv"), saved(tmp_path / "roles.csv", ROLES), "--on", "rid"


@pytest.mark.parametrize("host", [DOMAIN, "127.0.0.1"])
def test_the_same_key_in_another_bucket_is_another_object(s3, folder, join, host, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{host}:{s3.address.rpartition(':')[2]}")
    other = f"other-{folder}"
    s3.client.create_dir(other)
    keyjoin(*join, "-o", f"s3://{other}/{folder}/users.csv")
    assert s3.get(f"{folder}/users.csv") == USERS
    assert s3.client.open_input_stream(f"{other}/{folder}/users.csv").read() == JOINED


@pytest.mark.parametrize(("host", "bucket"), [(f"tests.{DOMAIN}", "other"), (DOMAIN, "TESTS")])
def test_a_bucket_that_does_not_exist_is_not_taken_for_the_inputs(
    s3, folder, join, host, bucket, monkeypatch
):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{host}:{s3.address.rpartition(':')[2]}")
    done = attempt(*join, "-o", f"s3://{bucket}/{folder}/users.csv")
    assert s3.get(f"{folder}/users.csv") == USERS
    assert done.returncode != 0
