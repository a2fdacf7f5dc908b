"""Spark on YARN with HDFS in and out: the two example jobs, scaled up, and what Spark stores on HDFS."""

import io
import json
import zipfile

from cluster.joins import as_csv, assert_same_rows, parse_csv
from cluster.servers.installed import ROOT
from cluster.tables import ORDERS_BY_CUSTOMER, put_shop

EXAMPLES = ROOT / "examples"


def json_lines(data):
    return [tuple(json.loads(line).items()) for line in data.splitlines()]


def test_users_get_their_roles_map_side(join_on):
    roles = (EXAMPLES / "roles" / "role.csv").read_bytes()
    seven = parse_csv((EXAMPLES / "roles" / "user.csv").read_bytes())
    users = [(str(number), *seven[number % 7][1:]) for number in range(200_000)]
    join = join_on("hdfs", "yarn")
    join.put("users/part-m-00000", as_csv(users[:150_000]))
    join.put("users/part-m-00001", as_csv(users[150_000:]))
    join.put("users/_SUCCESS", b"")
    join.put("role.csv", roles)

    assert join.run("@/users", "@/role.csv", "--on", "3=1", "--replace", "3=2", "-o", "@/out/") == ""

    names = dict(parse_csv(roles))
    expected = [(number, name, names[role], money) for number, name, role, money in users]
    assert_same_rows((row for part in join.parts() for row in parse_csv(part)), expected)
    report = join.report()
    assert (report["strategy"], report["cluster"]["shuffled_bytes"]) == ("map-side", 0)
    assert report["cluster"]["tasks"] > 2
    assert join.logged("ApplicationStart")[0]["App ID"].startswith("application_")


def test_students_get_their_schools_reduce_side(join_on):
    schools = (EXAMPLES / "schools" / "schools.jsonl").read_bytes()
    six = json_lines((EXAMPLES / "schools" / "students.jsonl").read_bytes())
    students = [{**dict(six[number % 6]), "student_id": number} for number in range(60_000)]
    join = join_on("hdfs", "yarn")
    join.put(
        "in/students.jsonl", "".join(json.dumps(s, ensure_ascii=False) + "\n" for s in students).encode()
    )
    join.put("in/schools.jsonl", schools)

    options = ["--right-files", "school*", "--on", "school_id", "--strategy", "reduce-side"]
    join.start("@/in", *options, "-o", "@/out/", conf=["spark.executor.memoryOverhead=1234m"])
    join.finish()

    by_id = {school["school_id"]: school for school in map(dict, json_lines(schools))}
    expected = [tuple((student | by_id[student["school_id"]]).items()) for student in students]
    assert_same_rows((row for part in join.parts() for row in json_lines(part)), expected)
    assert join.report()["cluster"]["shuffled_bytes"] > 0
    # The user's setting wins over keyjoin's own.
    assert join.logged("EnvironmentUpdate")[0]["Spark Properties"]["spark.executor.memoryOverhead"] == "1234m"


def test_the_s3_keys_are_not_in_what_spark_stages_on_hdfs(join_on, hdfs, s3, folder, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "token-of-this-test")
    join = join_on("hdfs", "yarn")
    put_shop(join, order_rows=100)
    staging = f"{folder}-staging"
    keep_staged = ["spark.yarn.preserve.staging.files=true", f"spark.yarn.stagingDir={hdfs.url(staging)}"]
    join.start(*ORDERS_BY_CUSTOMER, conf=keep_staged)
    join.finish()

    (name,) = (name for name in hdfs.files(staging) if name.endswith("__spark_conf__.zip"))
    archive = zipfile.ZipFile(io.BytesIO(hdfs.get(f"{staging}/{name}")))
    assert "__spark_hadoop_conf__.xml" in archive.namelist()
    secrets = [secret.encode() for secret in (s3.access_key, s3.secret_key, "token-of-this-test")]
    leaks = [
        (file, secret) for file in archive.namelist() for secret in secrets if secret in archive.read(file)
    ]
    assert leaks == []
