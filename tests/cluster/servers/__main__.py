"""Keeps servers up until it is interrupted, and prints the variables that reach them."""

import argparse
import shlex
import signal
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from cluster.servers.hadoop import Hdfs, Yarn
from cluster.servers.s3 import S3
from cluster.servers.spark import Spark, client_variables

SERVERS = {"hdfs", "s3", "spark", "yarn"}


def start(wanted: set[str], stack: ExitStack) -> dict[str, str]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="keyjoin-servers-")))
    variables = {"SERVER_LOGS": str(folder)}
    if wanted & {"hdfs", "yarn"}:
        hdfs = stack.enter_context(closing(Hdfs(folder / "hdfs")))
        variables |= {**hdfs.variables, "NAME_NODE": hdfs.name_node, "WEBHDFS": hdfs.web}
        if "yarn" in wanted:
            stack.enter_context(closing(Yarn(folder / "yarn", hdfs)))
    if "s3" in wanted:
        s3 = stack.enter_context(closing(S3(folder / "s3")))
        variables |= {**s3.variables, "BUCKET": s3.bucket}
    if "spark" in wanted:
        variables["SPARK_MASTER"] = stack.enter_context(closing(Spark(folder / "spark"))).url
    return variables | client_variables(folder / "spark-conf")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/cluster/run --serve", description=__doc__)
    parser.add_argument("servers", nargs="*", help=f"any of {', '.join(sorted(SERVERS))} (default: all)")
    wanted = set(parser.parse_args().servers) or SERVERS
    if wanted - SERVERS:
        parser.error(f"no such server: {', '.join(wanted - SERVERS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        variables = start(wanted, stack)
        print(
            "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()), flush=True
        )
        signal.pause()


main()
