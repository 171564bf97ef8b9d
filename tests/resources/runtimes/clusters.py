"""Real clusters on loopback, each node a process of its own. Workers find their node's name in TEST_NODE."""

import os
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from resources.runtimes.ray_session import _token
from resources.runtimes.remote import environment as variables_set
from tests.servers import free_ports, listening, server

# `ray`, less the API server, which would look beyond this machine.
RAY_COMMAND = """
from unittest.mock import patch
from ray.scripts.scripts import main

with patch("ray._private.node.Node.start_api_server"):
    main()
"""
# `ray start` refuses to add a node while Ray is held to loopback.
SECOND_RAY_NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

parameters = RayParams(
    gcs_address=sys.argv[1], node_ip_address="127.0.0.1", num_cpus=1, num_gpus=1,
    object_store_memory=100 << 20, min_worker_port=0, max_worker_port=0,
    dashboard_agent_listen_port=0, include_log_monitor=False,
)
node = Node(parameters, head=False)
print("node is up", flush=True)
signal.pause()
"""
# The head's `sitecustomize`. Each file in DOOM kills one of the servers that it forks for `ray://` clients.
DOOMED_CLIENT_SERVERS = """
import os, pathlib, sys

def claim():
    doom = min(pathlib.Path(os.environ["DOOM"]).iterdir(), default=None)
    if doom:
        doom.unlink()
    return doom

if "--mode=proxy" in sys.orig_argv and not sys.orig_argv[1].endswith("setup_worker.py"):
    os.register_at_fork(after_in_child=lambda: claim() and os._exit(1))
"""


@dataclass(frozen=True)
class RayCluster:
    address: str
    client_address: str
    environment: dict
    """For whoever joins it."""
    packages: Path
    """Comes first on the second node's import path."""
    doom: Path
    """Each file in it kills the server of one `ray://` client."""


def logged(log, words):
    return lambda: words in log.read_text(errors="replace")


def answers_without_a_token(address):
    """Whether the Ray head that a test has started there answers anyone."""
    import grpc

    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            channel.unary_unary("/ray.rpc.NodeInfoGcsService/GetClusterId")(b"", timeout=30)
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.UNAUTHENTICATED, error
            return False
    return True


def path_with(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


@contextmanager
def ray_cluster(folder, variables):
    """A head with one CPU, and a node "second" with one CPU and what Ray takes for a GPU."""
    port, client_port = free_ports(2)
    for name in ("packages", "doom", "head"):
        (folder / name).mkdir()
    (folder / "head/sitecustomize.py").write_text(DOOMED_CLIENT_SERVERS)
    with ExitStack() as stack:
        # Pytest's own folder is too long a path for Ray's sockets.
        joining = {"RAY_TMPDIR": stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))}
        loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
        # The token of this process's private Rays, since it reads one only once.
        stack.enter_context(variables_set(_token()))
        own = {"RAY_enable_worker_prestart": "0", "GRPC_ENABLE_FORK_SUPPORT": "0"}
        environment = os.environ | variables | joining | loopback | own
        head = [
            *(
                sys.executable,
                "-c",
                RAY_COMMAND,
                "start",
                "--head",
                "--block",
                "--num-cpus=1",
                "--node-ip-address=127.0.0.1",
            ),
            *(f"--port={port}", f"--ray-client-server-port={client_port}", "--dashboard-agent-listen-port=0"),
            *("--min-worker-port=0", "--max-worker-port=0", f"--object-store-memory={100 << 20}"),
            *("--include-dashboard=false", "--disable-usage-stats"),
        ]
        log, first = folder / "head.log", {"TEST_NODE": "head", "PYTHONUNBUFFERED": "1"}
        first |= {"PYTHONPATH": path_with(folder / "head"), "DOOM": str(folder / "doom")}
        stack.enter_context(server(head, log, logged(log, "--block"), env=environment | first, cwd=folder))
        log = folder / "second.log"
        second = {"TEST_NODE": "second", "PYTHONPATH": path_with(folder / "packages")}
        node = [sys.executable, "-c", SECOND_RAY_NODE, f"127.0.0.1:{port}"]
        stack.enter_context(
            server(node, log, logged(log, "node is up"), env=environment | second, cwd=folder)
        )
        addresses = f"127.0.0.1:{port}", f"ray://127.0.0.1:{client_port}"
        yield RayCluster(*addresses, joining, folder / "packages", folder / "doom")


SPARK_ON_LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@contextmanager
def spark_cluster(folder, variables):
    """A standalone master and one worker, "second", with two cores. Yields the address and the worker."""
    home, (port,) = Path(find_spec("pyspark").origin).parent, free_ports(1)
    address = f"spark://127.0.0.1:{port}"
    own = {
        "SPARK_HOME": str(home),
        "SPARK_DAEMON_JAVA_OPTS": f"{QUICK_JVM} -Dspark.master.rest.enabled=false",
        "TEST_NODE": "second",
    }
    keywords = {"env": os.environ | variables | SPARK_ON_LOOPBACK | own, "cwd": folder}

    def daemon(name, *arguments):
        options = ["--host", "127.0.0.1", "--webui-port", 0]
        return [home / "bin/spark-class", f"org.apache.spark.deploy.{name}", *options, *arguments]

    worker = daemon("worker.Worker", "--cores", 2, "--memory", "2g", "--work-dir", folder / "work", address)
    with (
        server(
            daemon("master.Master", "--port", port),
            folder / "master.log",
            lambda: listening(port),
            **keywords,
        ),
        server(
            worker,
            folder / "worker.log",
            logged(folder / "worker.log", "Successfully registered"),
            **keywords,
        ) as process,
    ):
        yield address, process
