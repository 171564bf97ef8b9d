"""Installed as `sitecustomize` in each peer's environment: no download and no install at run time.

Data-Juicer has no switch for either, and both would count as its work. To add a package by hand,
set PEER_ONLINE=1.
"""

import os
import socket
from typing import Any

_getaddrinfo = socket.getaddrinfo


def _loopback_only(host: Any, *args: Any, **keywords: Any) -> Any:
    if host not in (None, "localhost", "127.0.0.1", "::1"):
        raise OSError(f"this environment is offline, and was asked for {host} (PEER_ONLINE=1 lifts that)")
    return _getaddrinfo(host, *args, **keywords)


if not os.environ.get("PEER_ONLINE"):
    socket.getaddrinfo = _loopback_only
    os.environ.update(
        HF_HUB_OFFLINE="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_DATASETS_OFFLINE="1",
        PIP_CONFIG_FILE=os.devnull,
        PIP_FIND_LINKS="",
        PIP_NO_INDEX="1",
        UV_OFFLINE="1",
        RAY_USAGE_STATS_ENABLED="0",
    )
