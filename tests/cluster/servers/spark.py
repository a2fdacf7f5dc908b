"""A standalone Spark cluster, and the settings that keep any Spark application on loopback."""

from pathlib import Path

from cluster.servers.installed import PYTHON, SPARK_HOME
from cluster.servers.process import LIGHT_JVM, LOOPBACK, Process, free_port

# Two loopback addresses, since Spark runs a speculative copy only on another host.
WORKER_HOSTS = ["127.0.0.2", "127.0.0.3"]
VARIABLES = {
    "SPARK_HOME": str(SPARK_HOME),
    "SPARK_LOCAL_IP": LOOPBACK,
    "SPARK_LOCAL_HOSTNAME": LOOPBACK,
    "PYSPARK_PYTHON": str(PYTHON),
}


def client_variables(folder: Path, *, light: bool = True) -> dict[str, str]:
    """What spark-submit needs in its environment. Writes a spark-defaults.conf into `folder`."""
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.executorEnv.SPARK_LOCAL_IP": LOOPBACK,
        "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": LOOPBACK,
        # As on a cluster that has Spark installed; else each application uploads its 400 MB of jars.
        "spark.yarn.jars": f"local:{SPARK_HOME}/jars/*",
        "spark.yarn.report.interval": "200ms",
    }
    if light:
        for part in ("driver", "executor", "yarn.am"):
            settings[f"spark.{part}.defaultJavaOptions"] = " ".join(LIGHT_JVM)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spark-defaults.conf").write_text(
        "".join(f"{name} {value}\n" for name, value in settings.items())
    )
    return {**VARIABLES, "SPARK_CONF_DIR": str(folder)}


class Spark:
    """A master and two one-core workers, which know nothing of HDFS or S3."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        port = free_port()
        self.url = f"spark://{LOOPBACK}:{port}"
        self.master = self.daemon("master.Master", LOOPBACK, "--port", str(port))
        self.master.wait_for_log("I have been elected leader")
        resources = ["--cores", "1", "--memory", "8g", "--work-dir", "work"]
        self.workers = [self.daemon("worker.Worker", host, *resources, self.url) for host in WORKER_HOSTS]
        for worker in self.workers:
            worker.wait_for_log("Successfully registered with master")

    def daemon(self, main: str, host: str, *arguments: str) -> Process:
        command = [f"org.apache.spark.deploy.{main}", "--host", host, "--webui-port", "0", *arguments]
        variables = {
            **VARIABLES,
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": " ".join([*LIGHT_JVM, "-Dspark.master.rest.enabled=false"]),
            "SPARK_LOCAL_DIRS": str(self.folder / host / "local"),
        }
        return Process([SPARK_HOME / "bin" / "spark-class", *command], self.folder / host / "log", variables)

    def close(self) -> None:
        for process in [*self.workers, self.master]:
            process.kill()
