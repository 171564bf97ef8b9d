"""A client for the ClamAV daemon's protocol, as `man clamd` describes it."""

import socket
from contextlib import suppress
from dataclasses import dataclass

TOO_LARGE = "Unscanned.TooLarge"

_CHUNK_BYTES = 1 << 18


class ClamdError(OSError):
    """The daemon gave no verdict."""


@dataclass
class Clamd:
    """Scans texts one after another over one connection."""

    address: str | tuple[str, int]
    timeout: float
    _session: socket.socket | None = None

    def version(self) -> str:
        """The engine's version and, where it has ClamAV's daily database, that database's number."""
        with self._connect() as connection:
            connection.sendall(b"zVERSION\0")
            reply = _reply(connection)
        if not reply.startswith("ClamAV "):
            raise ClamdError(f"it answered VERSION with {reply[:100]!r}")
        # What follows is a date in the daemon's time zone.
        return "/".join(reply.split("/")[:2])

    def scan(self, data: bytes) -> str | None:
        """The name of the signature that matches, TOO_LARGE, or None for a clean text."""
        if self._session is None:
            self._session = self._connect()
            self._session.sendall(b"zIDSESSION\0")
        # Past its size limit the daemon answers and hangs up at once. The answer is still there to read.
        with suppress(BrokenPipeError, ConnectionResetError):
            self._session.sendall(b"zINSTREAM\0")
            for start in range(0, len(data), _CHUNK_BYTES):
                chunk = data[start : start + _CHUNK_BYTES]
                self._session.sendall(len(chunk).to_bytes(4, "big") + chunk)
            self._session.sendall(bytes(4))
        reply = _reply(self._session)
        verdict = reply.partition("stream: ")[2]
        if verdict == "OK":
            return None
        if verdict.endswith("FOUND"):
            return verdict.removesuffix("FOUND").strip() or "UNKNOWN"
        self.close()
        if "size limit exceeded" in reply:
            return TOO_LARGE
        raise ClamdError(f"clamd gave no verdict, but {reply[:200]!r}")

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    def _connect(self) -> socket.socket:
        if isinstance(self.address, tuple):
            connection = socket.create_connection(self.address, self.timeout)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(self.timeout)
        try:
            connection.connect(self.address)
        except OSError:
            connection.close()
            raise
        return connection


def _reply(connection: socket.socket) -> str:
    received = b""
    while b"\0" not in received:
        if not (more := connection.recv(4096)):
            raise ClamdError("clamd hung up without a whole answer")
        received += more
    return received.partition(b"\0")[0].decode(errors="replace")
