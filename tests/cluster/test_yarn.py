"""The two example jobs, scaled up, on Spark on YARN with HDFS in and out."""

import json

from cluster.joins import as_csv, assert_same_rows, parse_csv
from cluster.servers.installed import ROOT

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
