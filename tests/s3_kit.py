"""A real S3 server on loopback. Its fixtures are `s3_server` (one for the session) and `bucket`."""

import json
import os
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import pytest

from tests.servers import free_ports, listening, server
from tests.transform_kit import program

ACCESS_KEY = "TESTACCESSKEY4711"
SECRET_KEY = "test-secret-that-must-not-be-seen"
PUBLIC_BUCKET = "open-data"
"""The name under which a bucket can be read without credentials."""


@dataclass(frozen=True)
class S3Server:
    port: int

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def client(self):
        import boto3

        session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name="us-east-1")
        return session.client("s3", endpoint_url=self.environment["AWS_ENDPOINT_URL"])

    def new_bucket(self, name=None):
        bucket = Bucket(name or f"test-{uuid4().hex[:12]}", self.client())
        bucket.client.create_bucket(Bucket=bucket.name)
        return bucket


@dataclass(frozen=True)
class Bucket:
    name: str
    client: Any

    @property
    def url(self):
        return f"s3://{self.name}"

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [
            entry["Key"] for page in pages for entry in page.get("Contents", []) if entry["Key"][-1] != "/"
        ]

    def upload(self, folder, prefix):
        """Copies a local folder's files, and returns their folder's URL."""
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            self.put(f"{prefix}/{path.relative_to(folder).as_posix()}", path.read_bytes())
        return f"{self.url}/{prefix}"

    def download(self, prefix, folder):
        for key in self.keys(f"{prefix}/"):
            path = Path(folder, key.removeprefix(f"{prefix}/"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.get(key))
        return Path(folder)


@contextmanager
def running_s3_server(folder):
    services = ("master", "volume", "filer", "s3")
    ports = dict(
        zip([f"{s}.port{kind}" for s in services for kind in ("", ".grpc")], free_ports(8), strict=True)
    )
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    anyone = {"name": "anonymous", "actions": [f"Read:{PUBLIC_BUCKET}", f"List:{PUBLIC_BUCKET}"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity, anyone]}))
    command = [
        program("weed"),
        "server",
        "-s3",
        f"-dir={folder}",
        f"-s3.config={folder / 's3.json'}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.raftHashicorp",
        "-master.electionTimeout=1s",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=2000",
        "-volume.minFreeSpace=0",
        "-s3.port.iceberg=0",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    # A bucket's second volume would wait 15 s for other servers to join.
    environment = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with server(command, folder / "log", lambda: listening(ports["s3.port"]), cwd=folder, env=environment):
        yield S3Server(ports["s3.port"])


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    pytest.importorskip("boto3", reason="needs the extra s3")
    with running_s3_server(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty bucket. The AWS variables of this process, and so of its children, lead to it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server.new_bucket()
