"""Each server starts when a test first asks for it, and puts its variables into the environment."""

import os
import signal
import uuid
from contextlib import closing

import pytest

from cluster.joins import Join
from cluster.servers.hadoop import Hdfs, Yarn
from cluster.servers.process import bare_environment
from cluster.servers.s3 import S3
from cluster.servers.spark import Spark, client_variables

pytest.register_assert_rewrite("support")
# A shell's background job ignores Ctrl-C, and keyjoin would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """No test can reach the user's own cluster or account."""
    variables = {**bare_environment(), **client_variables(tmp_path_factory.mktemp("spark-conf"))}
    os.environ.clear()
    os.environ.update(variables)


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    with closing(Hdfs(tmp_path_factory.mktemp("hdfs"))) as server:
        os.environ.update(server.variables)
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with closing(S3(tmp_path_factory.mktemp("s3"))) as server:
        os.environ.update(server.variables)
        yield server


@pytest.fixture(params=["hdfs", "s3"])
def store(request):
    """Runs the test on each. Both have `url`, `put`, `get` and `files`."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def folder():
    """A path on HDFS or in the bucket that no other test uses."""
    return uuid.uuid4().hex[:12]


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    with closing(Spark(tmp_path_factory.mktemp("spark"))) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def yarn(tmp_path_factory, hdfs):
    with closing(Yarn(tmp_path_factory.mktemp("yarn"), hdfs)) as cluster:
        yield cluster


@pytest.fixture
def join_on(request, folder, tmp_path):
    """Makes the test's `Join`, given the name of a store and that of a cluster."""

    def make(store, cluster="spark"):
        master = request.getfixturevalue(cluster).url
        join = Join(master, request.getfixturevalue(store), folder, tmp_path)
        request.addfinalizer(join.close)
        return join

    return make
