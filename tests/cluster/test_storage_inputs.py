"""Inputs on HDFS and S3 give what the same files give locally."""

import gzip
import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pyarrow.csv
import pyarrow.parquet
import pytest
from support import each_strategy, failure, keyjoin

from cluster.joins import wait_for
from cluster.servers.hadoop import Hdfs
from cluster.storage import ROLES, Relay, running, saved, users


def put_exactly(store, path, data):
    """WebHDFS does not escape the address that it sends an upload on to."""
    if isinstance(store, Hdfs) and not path.isascii():
        plain = path.encode("ascii", "ignore").decode()
        store.put(plain, data)
        assert store.call("PUT", plain, op="RENAME", destination=f"/{path}")["boolean"]
    else:
        store.put(path, data)


@pytest.fixture
def same(store, folder, tmp_path):
    """Stores files here and there, and returns a check that a join of them gives the same."""

    def put(files):
        files = {"roles.csv": ROLES, **files}
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name: put_exactly(store, f"{folder}/{name}", files[name]), files))
        for name, data in files.items():
            saved(tmp_path / name, data)

        def check(left, *options):
            here, there = (
                keyjoin(f"{home}/{left}", f"{home}/roles.csv", "--on", "rid", "--to", "csv", *options)
                for home in (tmp_path, store.url(folder))
            )
            assert here.count("\n") > 1
            is_same = here == there
            assert is_same, f"{left}: {here[:300]} ... {there[:300]}"

        return check

    return put


def parquet(text, **options):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(io.BytesIO(text)), file, **options)
    return file.getvalue()


@each_strategy
def test_a_file_of_many_blocks(same, strategy):
    same({"users.csv": users(150_000)})(
        "users.csv", "--how", "full", "--strategy", strategy, "--memory", "64M"
    )


def test_formats(same):
    text = users(60_000)
    files = {
        "a.csv.gz": gzip.compress(text, 1),
        "a.parquet": parquet(text, row_group_size=20_000, compression=None, data_page_size=30_000),
        "a.jsonl": b'{"rid":1,"a":[1]}\n{"rid":2}\n',
    }
    check = same(files | {f"parts/{n}.parquet": parquet(users(50, n * 50)) for n in range(5)})
    for name in [*files, "parts"]:
        check(name)


def test_directories_partitions_and_globs(same):
    names = [
        "day=1/a.csv",
        "day=1/b.csv",
        "day=10/a.csv",
        "day=2/deep/a.csv",
        "day=a%2Fb/a.csv",
        "day=2/deep.csv",
    ]
    files = {f"in/{name}": users(10, 10 * number) for number, name in enumerate(names)}
    hidden = {f"in/{name}": b"\0 not data" for name in ["_SUCCESS", "day=1/.a.csv.crc", "_temporary/0/a.csv"]}
    check = same({**files, **hidden, "in/day=1/empty.csv": b"", "in2/a.csv": b"\0 not in it"})
    for left in [
        "in",
        "in/",
        "in/*",
        "in/day=?/*.csv",
        "in/*/a.csv",
        "in/**/a.csv",
        "in/day={1,2/deep}",
        "in/**/deep",
        "i[n]",
    ]:
        check(left)


def test_odd_characters_in_names(same):
    names = ["a b.csv", "100%.csv", "%41.csv", "a#b.csv", "a?b.csv", "a+b&c=d.csv", "[x].csv", "é表.csv"]
    check = same({f"odd #1/{name}": users(10, 10 * number) for number, name in enumerate(names)})
    for left in ["", "a*", *names]:
        check(f"odd #1/{left}")


def test_a_listing_of_several_pages(store, same):
    if isinstance(store, Hdfs):
        # Each file with data takes a pipeline to write.
        files = {f"in/{n}.csv": users(3, 3 * n) if n % 50 == 49 else b"" for n in range(1100)}
    else:
        files = {f"in/{n}.csv": users(3, 3 * n) for n in range(1100)}
    check = same(files)
    check("in")
    check("in/*9.csv")


def test_both_sides_in_one_directory(store, folder, tmp_path):
    for name, data in {"a.csv": users(20), "roles.csv": ROLES, "z.csv": users(20, 20)}.items():
        store.put(f"{folder}/{name}", data)
        saved(tmp_path / name, data)
    options = "--right-files", "role*", "--on", "rid"
    assert keyjoin(store.url(folder), *options) == keyjoin(tmp_path, *options)


def test_folder_markers_are_not_files(s3, folder, tmp_path):
    for marker in "in", "in/day=0", "in/day=1":
        s3.client.create_dir(f"{s3.bucket}/{folder}/{marker}")
    s3.put(f"{folder}/in/day=1/a.csv", users(1))
    s3.put(f"{folder}/in/day=1_$folder$", b"")
    for left in "in", "in/*":
        url = s3.url(f"{folder}/{left}").replace("s3:", "s3a:")
        rows = keyjoin(url, saved(tmp_path / "r.csv", ROLES), "--on", "rid", "--select", "id,day,role")
        assert rows == "id,day,role\n0,1,role 0\n"


def test_each_spelling_of_a_name_node(hdfs, folder, monkeypatch):
    hdfs.put(f"{folder}/roles.csv", ROLES)
    expected, options = ROLES.decode(), ("--on", "rid", "--how", "semi")
    assert keyjoin(f"hdfs://mini/{folder}", f"hdfs:/{folder}", *options) == expected
    monkeypatch.delenv("HADOOP_CONF_DIR")
    url = f"hdfs://{hdfs.name_node}/{folder}"
    assert keyjoin(url, url, *options) == expected
    assert "set HADOOP_CONF_DIR" in failure(url, f"hdfs:///{folder}", *options)


def test_errors_name_the_url(store, folder):
    store.put(f"{folder}/bad/a.csv", users(2) + b"1,2\n")
    store.put(f"{folder}/nothing/_SUCCESS", b"")
    store.put(f"{folder}/roles.csv", ROLES)
    for left, said in {
        "absent.csv": "absent.csv: cannot read: No such file",
        "*.tsv": "*.tsv: no file matches",
        "nothing": "nothing: the directory has no data files",
        "bad": "bad/a.csv:4:",
    }.items():
        message = failure(store.url(f"{folder}/{left}"), store.url(f"{folder}/roles.csv"), "--on", "rid")
        assert store.url(f"{folder}/{said}") in message


def test_a_file_that_is_replaced_during_the_run(store, folder, tmp_path):
    store.put(f"{folder}/a.csv", users(150_000))
    store.put(f"{folder}/b.csv", users(10))
    with running(
        store.url(folder), saved(tmp_path / "r.csv", ROLES), "--on", "rid", "--memory", "64M"
    ) as run:
        run.stdout.read(1000)
        store.put(f"{folder}/b.csv", users(10).replace(b"a,", b"b,"))
        _, message = run.communicate(timeout=60)
    assert run.returncode == 1
    assert b"b.csv: the file changed during the run" in message


def test_each_byte_is_fetched_once_and_small_files_side_by_side(s3, folder, tmp_path, monkeypatch):
    roles, large = saved(tmp_path / "r.csv", ROLES), users(150_000)
    files = {"large/a.csv": large, "typed/a.parquet": parquet(large, row_group_size=50_000, compression=None)}
    files |= {f"small/{n}.csv": users(1000, 1000 * n) for n in range(20)}
    for name, data in files.items():
        s3.put(f"{folder}/{name}", data)
    for left in "large", "typed", "small":
        with closing(Relay(s3.address)) as relay:
            monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
            keyjoin(s3.url(f"{folder}/{left}"), roles, "--on", "rid", "--to", "csv", "--memory", "256M")
        stored = sum(len(data) for name, data in files.items() if name.startswith(left))
        assert stored < relay.answered_bytes < 1.05 * stored, left
        assert relay.connections > 1, left


@pytest.mark.parametrize("blocks", [0, 1])
def test_a_file_that_is_being_written_is_refused(hdfs, folder, tmp_path, blocks):
    """The NameNode lists it with its full blocks only."""
    data, path, block = users(80_000), f"{folder}/users.csv", 4 << 20
    join = hdfs.url(folder), saved(tmp_path / "roles.csv", ROLES), "--on", "rid", "--how", "left"
    hdfs.put(f"{folder}/empty.csv", b"")
    place = urlsplit(hdfs.call("PUT", path, op="CREATE", noredirect="true")["Location"])
    with closing(HTTPConnection(place.netloc, timeout=120)) as writer:
        sent = blocks * block + block // 2
        writer.request("PUT", f"{place.path}?{place.query}", data[:sent], {"Content-Length": str(len(data))})

        def sizes():
            summary = hdfs.call("GET", folder, op="GETCONTENTSUMMARY")["ContentSummary"]
            return summary["length"], summary["spaceConsumed"] > 2 * summary["length"]

        wait_for(lambda: sizes() == (blocks * block, True))
        assert "users.csv: the file is still being written" in failure(*join)
        writer.send(data[sent:])
        assert writer.getresponse().status == 201
    assert keyjoin(*join).count("\n") == 1 + 80_000


def test_a_file_of_whole_blocks_is_read(hdfs, folder, tmp_path):
    hdfs.put(f"{folder}/keys.csv", b"rid\n" + b"1\n" * ((2 << 20) - 2))
    rows = keyjoin(hdfs.url(f"{folder}/keys.csv"), saved(tmp_path / "roles.csv", ROLES), "--on", "rid")
    assert rows.count("\n") == (2 << 20) - 1
