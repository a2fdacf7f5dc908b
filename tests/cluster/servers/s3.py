"""MinIO with static keys. Objects go in and out by the AWS SDK in pyarrow."""

import glob
import os
import secrets
from pathlib import Path

from pyarrow import fs  # type: ignore[import-untyped]

from cluster.servers.installed import MINIO
from cluster.servers.process import LOOPBACK, Process, free_port

REGION = "us-east-1"
# The server takes a request for the host BUCKET.DOMAIN as a request for that bucket.
DOMAIN = "s3.localhost"


class S3:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = f"{LOOPBACK}:{free_port()}"
        self.bucket = "tests"
        self.access_key = f"key{secrets.token_hex(8)}"
        self.secret_key = f"secret{secrets.token_hex(16)}"
        self.variables = {
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ALLOW_HTTP": "true",
        }
        self.start()
        # Keeps the SDK from asking the instance-metadata address for its defaults.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        self.client = fs.S3FileSystem(
            access_key=self.access_key,
            secret_key=self.secret_key,
            region=REGION,
            scheme="http",
            endpoint_override=self.address,
            allow_bucket_creation=True,
        )
        self.client.create_dir(self.bucket)

    def start(self) -> None:
        """After `kill`, the same objects are at the same address again."""
        settings = {
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_DOMAIN": DOMAIN,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            # Reserves less memory.
            "MINIO_CI_CD": "on",
            "HOME": str(self.folder),
        }
        self.process = Process(
            [MINIO, "server", "--address", self.address, "data"], self.folder / "log", settings
        )
        self.process.wait_for_log("Docs:")

    def kill(self) -> None:
        self.process.kill()

    close = kill

    def url(self, path: str) -> str:
        return f"s3://{self.bucket}/{path}"

    def put(self, path: str, data: bytes) -> None:
        with self.client.open_output_stream(f"{self.bucket}/{path}", compression=None) as out:
            out.write(data)

    def get(self, path: str) -> bytes:
        with self.client.open_input_stream(f"{self.bucket}/{path}", compression=None) as source:
            return bytes(source.read())

    def files(self, folder: str) -> list[str]:
        """All objects under `folder`, hidden ones too, relative to it and sorted."""
        base = f"{self.bucket}/{folder}".rstrip("/")
        entries = self.client.get_file_info(fs.FileSelector(base, allow_not_found=True, recursive=True))
        return sorted(entry.path.removeprefix(f"{base}/") for entry in entries if entry.is_file)

    def unfinished_uploads(self) -> int:
        """Multipart uploads that were neither completed nor aborted. MinIO cannot list them by prefix."""
        # Unlike pathlib's, this glob passes over folders that vanish.
        return len(glob.glob("*/*/xl.meta", root_dir=self.folder / "data" / ".minio.sys" / "multipart"))
