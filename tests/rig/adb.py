"""A real adb server, and the device's half of adb's transport."""

import contextlib
import ctypes
import fcntl
import itertools
import os
import queue
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator

from rig import tools
from rig.bridge import hang_up, in_background, receive_exactly
from rig.child import PATIENCE_S, Child, wait_until
from rig.workload import launch_command


@contextlib.contextmanager
def private_network() -> Iterator[None]:
    """Gives this thread, and all that it starts, a loopback of their own. adb scans for emulators on it."""
    tools.need_root()
    launch_command()  # may need the real network
    libc = ctypes.CDLL(None, use_errno=True)
    new_network, set_flags, up = 0x40000000, 0x8914, 1
    with open("/proc/thread-self/ns/net") as outer:
        if libc.unshare(new_network) != 0:
            raise tools.Missing(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))
            yield
        finally:
            assert libc.setns(outer.fileno(), new_network) == 0


_ports = itertools.count(20000)


def free_port() -> int:
    """In a private network. It is below the ports that the kernel hands out: adb takes one of those for each
    call, and if that is the port it calls while nobody listens, it connects to itself and holds the port."""
    return next(_ports)


class AdbServer(Child):
    """For use in a private network. It sees no USB device. `env` leads a client to it."""

    def __init__(self) -> None:
        self._program = tools.program("adb")
        self._port = port = free_port()
        home = str(tools.scratch())
        self.env = {"ADB_SERVER_SOCKET": f"tcp:{port}", "ANDROID_SERIAL": "", "HOME": home, "TMPDIR": home}
        hide_usb = '[ ! -d /dev/bus/usb ] || mount -t tmpfs none /dev/bus/usb && exec "$@"'
        command = ["unshare", "-m", "sh", "-c", hide_usb, "sh", str(self._program), "server", "nodaemon"]
        super().__init__(command, self.env)

        def listens() -> bool:
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listens, "the adb server")

    def __call__(self, *arguments: str) -> str:
        env = {key: value for key, value in {**os.environ, **self.env}.items() if value}
        # For an address, unlike a bare port, adb starts no daemon of its own if ours has died.
        env["ADB_SERVER_SOCKET"] = f"tcp:127.0.0.1:{self._port}"
        done = subprocess.run([self._program, *arguments], env=env, capture_output=True, timeout=PATIENCE_S)
        assert self.process.poll() is None, f"the adb server has died:\n{self.stderr.text(5)[-1000:]}"
        return done.stdout.decode()


class _Stream:
    def __init__(self, end: socket.socket, remote: int) -> None:
        self.end = end
        self.remote = remote
        self.ready: queue.Queue[bool] = queue.Queue()  # False once the host has closed it


class Transport:
    """The server's connection to a device. `open_service` gives the socket behind a service, or raises."""

    def __init__(
        self, link: socket.socket, open_service: Callable[[str], socket.socket], authorised: bool
    ) -> None:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._link = link
        self._open_service = open_service
        self._authorised = authorised
        self._sending = threading.Lock()
        self._streams: dict[int, _Stream] = {}
        self._ids = itertools.count(1)
        self.sent = 0

    def _send(self, command: bytes, first: int, second: int, data: bytes = b"") -> None:
        (code,) = struct.unpack("<I", command)
        header = struct.pack("<6I", code, first, second, len(data), sum(data), code ^ 0xFFFFFFFF)
        with self._sending:
            self._link.sendall(header + data)
            self.sent += len(data)

    def run(self) -> None:
        try:
            while True:
                command, first, second, size = struct.unpack("<4s3I8x", receive_exactly(self._link, 24))
                self._take(command, first, second, receive_exactly(self._link, size))
        finally:
            for stream in self._streams.copy().values():
                stream.ready.put(False)
                hang_up(stream.end)

    def _take(self, command: bytes, first: int, second: int, data: bytes) -> None:
        token, signature = 1, 2
        if command == b"CNXN" and self._authorised:
            self._send(b"CNXN", 0x01000001, 1 << 18, b"device::ro.product.model=StandIn;features=cmd")
        elif command == b"CNXN" or (command == b"AUTH" and first == signature):
            self._send(b"AUTH", token, 0, bytes(20))
        elif command == b"OPEN":
            in_background(lambda: self._accept(first, data.rstrip(b"\0").decode()))
        elif stream := self._streams.get(second):
            if command == b"WRTE":
                with contextlib.suppress(OSError):
                    stream.end.sendall(data)
                self._send(b"OKAY", second, first)
            elif command == b"OKAY":
                stream.remote = first
                stream.ready.put(True)
            else:
                stream.ready.put(False)
                hang_up(stream.end)

    def _accept(self, remote: int, service: str) -> None:
        try:
            end = self._open_service(service)
        except OSError:
            return self._send(b"CLSE", 0, remote)
        with end:
            local = next(self._ids)
            self._streams[local] = _Stream(end, remote)
            self._send(b"OKAY", local, remote)
            self._streams[local].ready.put(True)
            self._pump(local)

    def call_host(self, end: socket.socket, service: str) -> None:
        """Serves one connection of a reverse forward to its end."""
        local = next(self._ids)
        self._streams[local] = _Stream(end, 0)
        self._send(b"OPEN", local, 0, service.encode() + b"\0")
        self._pump(local)

    def _pump(self, local: int) -> None:
        stream = self._streams[local]
        try:
            while stream.ready.get() and (data := stream.end.recv(1 << 16)):
                self._send(b"WRTE", local, stream.remote, data)
        finally:
            del self._streams[local]
            if stream.remote:
                self._send(b"CLSE", local, stream.remote)
