"""Rows from an output `http:NAME`."""

import http.client
import socket
import time
from collections.abc import Iterator
from typing import BinaryIO, cast
from urllib.parse import urlsplit

from wirefft.pipe import read_pipe
from wirefft.rows import Rows

RETRY_S = 0.2
CONNECT_S = 10


def connect(url: str, socket_path: str | None) -> http.client.HTTPResponse:
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    connection = kind(parts.netloc or "localhost", timeout=CONNECT_S)
    try:
        if socket_path:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(socket_path)
        connection.request("GET", parts.path, headers={"Connection": "close"})
        # Rows may be hours apart, so only the kernel's probes can tell that the host has gone.
        connection.sock.settimeout(None)
        if not socket_path:
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, CONNECT_S)
        return connection.getresponse()
    except BaseException:
        connection.close()
        raise


def read_url(
    url: str, timeout: float | None = None, *, socket_path: str | None = None
) -> Iterator[Rows]:
    """Yields rows from `http://HOST:PORT/rows/NAME` as they arrive, from the next one on.

    It connects again when the row type changes or the daemon restarts, and waits for a daemon that
    is not up yet. After `timeout` seconds without a connection it raises ConnectionError.
    With `socket_path` it asks the daemon's control.socket, and `url` may be just `/rows/NAME`.
    """
    if not socket_path and urlsplit(url).scheme not in ("http", "https"):
        raise ValueError(f"{url} is not http://HOST:PORT/rows/NAME")
    lost_at = time.monotonic()
    while True:
        try:
            with connect(url, socket_path) as reply:
                if reply.status != http.HTTPStatus.OK:
                    why = (
                        f"{url}: {reply.status} {reply.read(1000).decode(errors='replace').strip()}"
                    )
                    is_final = reply.status < http.HTTPStatus.INTERNAL_SERVER_ERROR
                    raise ValueError(why) if is_final else ConnectionError(why)
                try:
                    if reply.peek(1):
                        yield from read_pipe(cast(BinaryIO, reply))
                        continue
                finally:
                    lost_at = time.monotonic()
        except (PermissionError, http.client.InvalidURL):
            raise
        except (OSError, EOFError, http.client.HTTPException) as error:
            if timeout is not None and time.monotonic() - lost_at >= timeout:
                raise ConnectionError(f"no rows from {url}: {error}") from error
        time.sleep(RETRY_S)
