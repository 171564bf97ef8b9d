"""Starts a private Ray that talks to loopback alone, or joins a cluster."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from resources.runtimes.base import cpu_count
from resources.runtimes.remote import environment, require_listener, signals_kept
from resources.runtimes.replacing import replaced
from transforms.errors import UsageError, first_line, one_line

QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
# Only descriptions of tasks pass through it, so Ray need not set aside its usual 30% of memory.
OBJECT_STORE_BYTES = 256 << 20
# Ray gives its own parts a fixed time to come up, which they can miss on a busy machine.
START_TRIES = 3
JOIN_TRIES = 5
PRIVATE_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this also keeps Ray on Linux from finding its address by way of public DNS.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Workers started ahead lack our environment, and would never be used.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}


@contextmanager
def connected(address: str | None, workers: int | None) -> Iterator[tuple[Any, bool]]:
    """The module `ray`, and whether this Ray is private. A connection that the user made is left open."""
    # Under `uv run`, Ray would upload the working directory and build workers an environment without Ray.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    import ray

    if ray.is_initialized():
        if address not in (None, "auto"):
            raise UsageError(f"This process is connected to a Ray already, so it cannot join {address}.")
        yield ray, False
        return
    private = address in (None, "local")
    try:
        with signals_kept():
            _start_private(ray, workers) if private else _join(ray, str(address))
        yield ray, private
    finally:
        ray.shutdown(wait_for_processes=True)


def _start_private(ray: Any, workers: int | None) -> None:
    for tries in range(1, START_TRIES + 1):
        try:
            _init_on_loopback(ray, workers or cpu_count())
            break
        except Exception as error:
            if tries == START_TRIES:
                raise UsageError(
                    f"Ray did not start (its logs are in /tmp/ray): {first_line(error)}"
                ) from error


def _init_on_loopback(ray: Any, cpus: int) -> None:
    """Ray has no public switch for either replacement, so pyproject.toml holds it to tested releases."""
    from ray._private import ray_constants
    from ray._private.node import Node

    nodes: list[Any] = []
    with (
        environment(PRIVATE_ENVIRONMENT | _token()),
        # Ray reads its variable on import, which the user's program may have done already.
        replaced(ray_constants, ENABLE_RAY_CLUSTER=False),
        # Even with no dashboard and no statistics, this server asks the clouds' metadata addresses.
        replaced(Node, start_api_server=lambda node, **_: nodes.append(node)),
    ):
        try:
            ray.init(
                "local",
                num_cpus=cpus,
                object_store_memory=OBJECT_STORE_BYTES,
                include_dashboard=False,
                _node_ip_address="127.0.0.1",
                **QUIET,
            )
        except BaseException:
            # Ray forgets a node that is half started, and would leave its processes running.
            for node in nodes:
                node.kill_all_processes(check_alive=False)
            raise


@cache
def _token() -> dict[str, str]:
    """Keeps other users of this machine out. Ray reads it once in a process.

    Ray would make one too, but not in silence, and only in a home folder that it can write to.
    """
    given = {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys()
    if given or os.path.isfile(os.path.expanduser("~/.ray/auth_token")):
        return {}
    return {"RAY_AUTH_TOKEN": secrets.token_hex(32)}


def _join(ray: Any, address: str) -> None:
    if address != "auto":
        require_listener(address, 10001 if "://" in address else 6379, "Ray")
    for tries in range(1, JOIN_TRIES + 1):
        try:
            ray.init(address, **QUIET)
            return
        except (ConnectionError, ImportError, RuntimeError, ValueError) as error:
            if tries == JOIN_TRIES or not _server_died(address, error):
                raise UsageError(f"Cannot join Ray at {address}: {_cause(error)}") from error
            ray.shutdown()


def _server_died(address: str, error: Exception) -> bool:
    """The server that Ray forks for each `ray://` client sometimes dies at birth, under many messages."""
    no_ray_answered = "connection timeout" in str(error)
    return "://" in address and isinstance(error, ConnectionError) and not no_ray_answered


def _cause(error: Exception) -> str:
    if isinstance(error, ConnectionAbortedError):  # The head's traceback, whose last line says why.
        return str(error).strip().rpartition("\n")[2]
    return one_line(error)[:400]
