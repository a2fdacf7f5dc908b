"""HDFS and YARN, each in one JVM. Files go in and out by WebHDFS, which keyjoin does not use."""

import getpass
import http.client
import json
from contextlib import closing
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from xml.etree import ElementTree

from cluster.servers.installed import HADOOP_JARS, JAVA
from cluster.servers.process import LIGHT_JVM, Process

HERE = Path(__file__).parent
READY = "MiniHadoop is ready"


def launch(service: str, folder: Path, conf_dir: Path) -> Process:
    conf_dir.mkdir(parents=True, exist_ok=True)
    classes = ["-cp", f"{HERE}:{conf_dir}:{HADOOP_JARS}/*", "--add-opens=java.base/java.lang=ALL-UNNAMED"]
    options = [*LIGHT_JVM, "-Xmx768m", "-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={folder}"]
    process = Process([JAVA, *options, *classes, HERE / "MiniHadoop.java", service, conf_dir], folder / "log")
    process.wait_for_log(READY)
    return process


def setting(file: Path, name: str) -> str:
    return next(
        entry.findtext("value", "")
        for entry in ElementTree.parse(file).iter("property")
        if entry.findtext("name") == name
    )


def request(method: str, url: str, body: bytes | None = None) -> bytes:
    """Unlike urllib, obeys no proxy setting."""
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=120)) as connection:
        connection.request(method, f"{parts.path}?{parts.query}", body)
        response = connection.getresponse()
        answer = response.read()
    if response.status == HTTPStatus.NOT_FOUND:
        raise FileNotFoundError(url)
    if response.status >= HTTPStatus.BAD_REQUEST:
        raise OSError(f"{url}: {answer.decode()}")
    return answer


class Hdfs:
    """The name service `mini`: a standby and an active NameNode, and three DataNodes.

    Blocks are 4 MiB, and each is kept twice.
    """

    def __init__(self, folder: Path) -> None:
        self.conf_dir = folder / "conf"
        self.process = launch("hdfs", folder, self.conf_dir)
        self.variables = {"HADOOP_CONF_DIR": str(self.conf_dir)}
        site = self.conf_dir / "hdfs-site.xml"
        self.name_node = setting(site, "dfs.namenode.rpc-address.mini.active")
        self.web = f"http://{setting(site, 'dfs.namenode.http-address.mini.active')}/webhdfs/v1"

    def close(self) -> None:
        self.process.kill()

    def stop_data_node(self) -> None:
        """The NameNode is not told, and goes on sending clients there."""
        self.command("stop")

    def restart_data_nodes(self) -> None:
        self.command("restart")

    def command(self, name: str) -> None:
        before = self.process.logged().count(READY)
        self.process.tell(name)
        self.process.wait_for_log(READY, before + 1)

    def url(self, path: str) -> str:
        return f"hdfs:///{path}"

    def put(self, path: str, data: bytes) -> None:
        place = self.call("PUT", path, op="CREATE", overwrite="true", noredirect="true")
        request("PUT", place["Location"], data)

    def get(self, path: str) -> bytes:
        return request("GET", self.call("GET", path, op="OPEN", noredirect="true")["Location"])

    def files(self, folder: str) -> list[str]:
        """All files under `folder`, hidden ones too, relative to it and sorted."""
        try:
            entries = self.call("GET", folder, op="LISTSTATUS")["FileStatuses"]["FileStatus"]
        except FileNotFoundError:
            return []
        found: list[str] = []
        for entry in entries:
            name = entry["pathSuffix"]
            if entry["type"] == "FILE":
                found.append(name)
            else:
                found += [f"{name}/{below}" for below in self.files(f"{folder.rstrip('/')}/{name}")]
        return sorted(found)

    def call(self, method: str, path: str, **parameters: str) -> Any:
        """Any WebHDFS operation that the NameNode answers."""
        query = urlencode({**parameters, "user.name": getpass.getuser()})
        return json.loads(request(method, f"{self.web}/{quote(path)}?{query}") or "null")


class Yarn:
    """A ResourceManager and a NodeManager, whose settings join those of `hdfs`."""

    url = "yarn"

    def __init__(self, folder: Path, hdfs: Hdfs) -> None:
        self.process = launch("yarn", folder, hdfs.conf_dir)

    def close(self) -> None:
        self.process.stop()
