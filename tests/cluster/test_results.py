"""A standalone Spark cluster gives what a local run gives."""

import pytest

from cluster.joins import as_csv
from cluster.tables import ORDERS_BY_CUSTOMER, put_shop


@pytest.mark.parametrize(
    ("how", "strategy", "store"),
    [
        ("inner", "reduce-side", "s3"),
        ("left", "map-side", "hdfs"),
        ("right", "reduce-side", "hdfs"),
        ("full", "map-side", "s3"),
        ("semi", "map-side", "hdfs"),
        ("anti", "reduce-side", "s3"),
    ],
)
def test_rows_side_files_and_report(join_on, how, strategy, store):
    join = join_on(store)
    put_shop(join)
    side_files = ["--unmatched-left", "@/left.csv", "--unmatched-right", "@/right.csv"]
    join.run(*ORDERS_BY_CUSTOMER, "--how", how, "--strategy", strategy, *side_files)
    join.assert_same_as_local(side_files=["left.csv", "right.csv"])


def test_splits_that_start_inside_quoted_cells(join_on):
    def table(name, rows):
        # The cells' lines look like rows, and one cell is longer than a split.
        lines = {rows // 2: 30_000}
        body = ([n, f"{n},{name} {'x' * 40}\n" * lines.get(n, n % 40) + '"' * (n % 3)] for n in range(rows))
        return as_csv([["id", name], *body])

    join = join_on("hdfs")
    join.put("letters.csv", table("letter", 8000))
    join.put("replies.csv", table("reply", 4000))
    options = ["--on", "id", "--how", "full", "--strategy", "reduce-side"]
    join.run("@/letters.csv", "@/replies.csv", *options, "-o", "@/out/")
    join.assert_same_as_local()
    assert join.report()["rows_out"] == 8000


def test_a_hot_key_is_spread_over_tasks(join_on):
    visits = ([number, "hot" if number % 5 else f"v{number}", "x" * 80] for number in range(100_000))
    visitors = ([f"v{number}", number] for number in range(0, 200_000, 10))
    join = join_on("hdfs")
    join.put("visits.csv", as_csv([["visit", "id", "page"], *visits]))
    join.put("visitors.csv", as_csv([["id", "name"], ["hot", "first"], *visitors, ["hot", "second"]]))
    options = ["--on", "id", "--how", "full", "--strategy", "reduce-side"]
    join.run("@/visits.csv", "@/visitors.csv", *options, "-o", "@/out/")
    join.assert_same_as_local()
    hot_rows = [part.count(b",hot,") for part in join.parts()]
    assert max(hot_rows) < sum(hot_rows) / 2
