"""Byte bridges, which give a CoreCLR, whose diagnostics know only Unix sockets, the transports of a phone."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from rig import tools


def in_background(work: Callable[[], object]) -> None:
    """A socket that breaks simply ends the work."""

    def run() -> None:
        with contextlib.suppress(OSError, EOFError):
            work()

    threading.Thread(target=run, daemon=True).start()


def hang_up(*sockets: socket.socket) -> None:
    """Unlike close(), this wakes the threads that wait on them."""
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def receive_exactly(source: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (piece := source.recv(size - len(data))):
            raise EOFError(f"closed after {len(data)} of {size} bytes")
        data += piece
    return data


def connect_unix(path: str | Path) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    try:
        client.connect(str(path))
    except OSError:
        client.close()
        raise
    return client


def connect_tcp(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    return socket.create_connection((host, int(port)))


class Server:
    """Serves each connection on a thread. It listens at `path`, or else on a free port of loopback."""

    def __init__(
        self,
        serve: Callable[[socket.socket], object],
        path: Path | None = None,
        kind: int = socket.SOCK_STREAM,
    ) -> None:
        self._path = path
        self._listener = socket.socket(socket.AF_UNIX if path else socket.AF_INET, kind)
        self._listener.bind(str(path) if path else ("127.0.0.1", 0))
        self._listener.listen()
        self.address = str(path) if path else f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._serve = serve
        self._connections: set[socket.socket] = set()
        in_background(self._accept)

    def _accept(self) -> None:
        with self._listener:
            while True:
                self._start(self._listener.accept()[0])

    def _start(self, connection: socket.socket) -> None:
        def serve() -> None:
            with connection:
                try:
                    self._serve(connection)
                finally:
                    hang_up(connection)
                    self._connections.discard(connection)

        self._connections.add(connection)
        in_background(serve)

    def drop_connections(self) -> None:
        hang_up(*self._connections.copy())

    def close(self) -> None:
        hang_up(self._listener)
        self.drop_connections()
        if self._path:
            self._path.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def bridge(dial: Callable[[], socket.socket], path: Path | None = None) -> Server:
    """Joins each connection that it accepts to a new one from `dial`."""

    def copy(source: socket.socket, sink: socket.socket) -> None:
        try:
            while data := source.recv(1 << 16):
                sink.sendall(data)
        finally:
            hang_up(sink)

    def serve(near: socket.socket) -> None:
        with dial() as far:
            in_background(lambda: copy(near, far))
            copy(far, near)

    return Server(serve, path)


def websocket_bridge(url: str, path: Path) -> Server:
    """The same towards a WebSocket, through the websockets package. It sends fragments and pings too."""
    try:
        from websockets.client import connect
        from websockets.exceptions import WebSocketException
    except ImportError:
        raise tools.Missing("python3-websockets is not installed: run scripts/setup.sh e2e") from None

    async def serve(near: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda *_: None)  # pings that are unanswered at the end
        near.setblocking(False)
        async with connect(url, ping_interval=0.2, ping_timeout=None) as far:

            async def upwards() -> None:
                while data := await loop.sock_recv(near, 1 << 17):
                    await far.send([data[:5], data[5:]])

            async def downwards() -> None:
                async for message in far:
                    assert isinstance(message, bytes)
                    await loop.sock_sendall(near, message)

            tasks = [asyncio.create_task(upwards()), asyncio.create_task(downwards())]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def run(near: socket.socket) -> None:
        with contextlib.suppress(WebSocketException):
            asyncio.run(serve(near))

    return Server(run, path)
