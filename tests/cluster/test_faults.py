"""Whatever is lost on the way, each row is written once, or nothing is committed."""

import os
import signal
import time
from contextlib import contextmanager, suppress

import pytest

from cluster import processes
from cluster.joins import wait_for
from cluster.storage import files_under
from cluster.tables import ORDERS_BY_CUSTOMER, orders, put_shop

# Enough splits that a join is still running when a test has seen it begin.
ROWS = 200_000
MAP_SIDE = [*ORDERS_BY_CUSTOMER, "--how", "full", "--strategy", "map-side"]
REDUCE_SIDE = [*ORDERS_BY_CUSTOMER, "--how", "full", "--strategy", "reduce-side"]


def worker_ids(spark):
    return [worker.child.pid for worker in spark.workers]


def wait_until_idle(spark):
    # The script that became a worker may have left it a zombie, which has no command line.
    wait_for(lambda: not any(map(processes.command_line, processes.descendants(*worker_ids(spark)))))


@pytest.fixture(autouse=True)
def idle_workers(spark):
    """Workers clear up after an application has ended, and what they hold must not pass for this test's."""
    wait_until_idle(spark)


def wait_for_tasks(join, spark):
    join.wait_for(lambda: processes.tasks(*worker_ids(spark)))


def test_an_executor_killed_mid_shuffle(join_on, spark):
    join = join_on("hdfs")
    put_shop(join, ROWS)
    wait_for(lambda: not any(map(shuffle_files, spark.workers)))
    join.start(*REDUCE_SIDE)

    # Either executor may start too late to get that many tasks.
    busy = join.wait_for(lambda: [worker for worker in spark.workers if len(shuffle_files(worker)) >= 4])
    # A process that the executor is starting has its command line for a moment, and comes after it.
    os.kill(processes.executors(busy[0].child.pid)[0], signal.SIGKILL)

    join.finish()
    join.assert_same_as_local()
    reasons = {attempt["Task End Reason"]["Reason"] for attempt in join.logged("TaskEnd")}
    assert reasons & {"Resubmitted", "FetchFailed"}, "no shuffle output was lost"


def shuffle_files(worker):
    return [file for file in files_under(worker.log.parent / "local") if file.suffix == ".index"]


def test_a_straggler_is_overtaken_and_wakes_after_the_commit(join_on, spark):
    join = join_on("hdfs")
    put_shop(join, ROWS)
    eager = ["quantile=0.1", "task.duration.threshold=2s", "efficiency.enabled=false"]
    join.start(*MAP_SIDE, conf=["spark.speculation=true", *(f"spark.speculation.{each}" for each in eager)])

    straggler = join.wait_for(lambda: pause_a_task(spark))
    try:
        join.finish()
    finally:
        processes.resume(straggler)
    wait_for(lambda: not processes.command_line(straggler))

    join.assert_same_as_local()
    winners = [
        attempt for attempt in join.logged("TaskEnd") if attempt["Task End Reason"]["Reason"] == "Success"
    ]
    assert any(attempt["Task Info"]["Speculative"] for attempt in winners)


def pause_a_task(spark):
    return next(filter(processes.pause, processes.tasks(*worker_ids(spark))), None)


def test_a_data_node_lost_mid_run(join_on, spark, hdfs):
    join = join_on("hdfs")
    put_shop(join, ROWS)
    join.start(*MAP_SIDE)
    wait_for_tasks(join, spark)
    try:
        # A DataNode may take longer to stop than the join to end.
        with executors_paused(spark):
            hdfs.stop_data_node()
            assert "out/_SUCCESS" not in join.written()
        join.finish()
    finally:
        hdfs.restart_data_nodes()
    join.assert_same_as_local()


@contextmanager
def executors_paused(spark):
    """The tasks that are running go on, but no other starts."""
    executors = processes.executors(*worker_ids(spark))
    try:
        for executor in executors:
            with suppress(ProcessLookupError):
                os.kill(executor, signal.SIGSTOP)
        yield
    finally:
        for executor in executors:
            processes.resume(executor)


def test_the_s3_server_lost_and_back_mid_run(join_on, spark, s3):
    join = join_on("s3")
    put_shop(join, ROWS)
    join.start(*MAP_SIDE)
    wait_for_tasks(join, spark)
    s3.kill()
    try:
        # Long enough for tasks to meet the outage. No join can commit during it.
        time.sleep(2)
        assert join.running(), join.printed()
    finally:
        s3.start()
    join.finish()
    join.assert_same_as_local()


def test_bad_data_is_named_and_the_earlier_output_stays(join_on):
    lines = orders(50_000).splitlines(keepends=True)
    lines[41_233] = b"too,short\n"
    earlier = {"out/_SUCCESS": b"", "out/part-m-00000.csv": b"earlier\n"}
    join = join_on("hdfs")
    for name, data in {
        "orders.csv": b"".join(lines),
        "customers.csv": b"id,name\nc1,one\n",
        **earlier,
    }.items():
        join.put(name, data)

    join.start(*ORDERS_BY_CUSTOMER, "--overwrite")

    message = join.finish(status=1)
    assert f"{join.folder}/orders.csv:41234" in message
    assert "--rejects" in message
    assert join.written() == []
    assert {name: join.get(name) for name in earlier} == earlier


def test_ctrl_c_cancels_the_application_and_leaves_nothing(join_on, spark):
    join = join_on("hdfs")
    put_shop(join, ROWS)
    child = join.start(*MAP_SIDE)
    wait_for_tasks(join, spark)
    started = processes.descendants(child.pid, *worker_ids(spark))

    # A terminal signals the whole group.
    os.killpg(child.pid, signal.SIGINT)

    join.finish(status=-signal.SIGINT)
    wait_for(lambda: not any(map(processes.command_line, started)))
    # The second executor may still have been starting.
    wait_until_idle(spark)
    assert join.written() == []
    assert list(join.temporary.iterdir()) == []
    assert not (join.local / "cluster.json").exists()
