"""The real usbmuxd, and a stand-in iPhone on its USB bus (see tests/workloads/native/usb_stand_in.cpp)."""

import contextlib
import os
import socket
import struct
import subprocess
import threading
from collections.abc import Callable

from rig import tools
from rig.bridge import Server, hang_up, in_background
from rig.child import Child, wait_until

UDID = "00008030-001A2B3C4D5E802E"

_VERSION, _TCP = 0, 6
_SYN, _RST, _ACK = 2, 4, 16
_TCP_HEADER = struct.Struct(">HHIIBBH4x")
_WINDOW = 1 << 17


class Usbmuxd(Child):
    """It has a /run and a /var/lib of its own. `env` leads a client to it."""

    def __init__(self) -> None:
        tools.need_root()
        run = tools.scratch()
        self.usb_socket = run / "usb"
        self.env = {"USBMUXD_SOCKET_ADDRESS": f"UNIX:{run}/usbmuxd"}
        script = 'mount --bind "$1" /run && mount -t tmpfs none /var/lib && LD_PRELOAD=$2 exec "$3" -f -p'
        library = tools.public(tools.built("native") / "libusb_stand_in.so")
        super().__init__(
            ["unshare", "-m", "sh", "-c", script, "sh", run, library, tools.program("usbmuxd")],
            {"USB_STAND_IN_SOCKET": str(self.usb_socket), "USB_STAND_IN_SERIAL": UDID.replace("-", "")},
        )
        wait_until(lambda: "Initialization complete" in self.stderr.text(), "usbmuxd")

    def udids(self) -> list[str]:
        """In the words of libusbmuxd."""
        command = [str(tools.program("idevice_id")), "-l"]
        return subprocess.check_output(command, env={**os.environ, **self.env}, text=True).split()


class _Connection:
    """The cut-down TCP that an iPhone speaks over USB."""

    def __init__(self, cable: socket.socket, ports: tuple[int, int], end: socket.socket | None) -> None:
        self.end = end
        self.changed = threading.Condition()
        self.sent = self.acknowledged = 0
        self.received = 1
        self.open = True
        self._cable = cable
        self._ports = ports

    def send(self, flags: int, data: bytes = b"") -> None:
        header = _TCP_HEADER.pack(*self._ports, self.sent, self.received, 5 << 4, flags, _WINDOW >> 8)
        self.sent += len(data) + bool(flags & _SYN)
        self._cable.send(struct.pack(">II", _TCP, 8 + len(header) + len(data)) + header + data)

    def _await_room(self, unacknowledged: int) -> bool:
        with self.changed:
            self.changed.wait_for(lambda: not self.open or self.sent - self.acknowledged <= unacknowledged)
        return self.open

    def pump(self) -> None:
        assert self.end
        with self.end:
            with contextlib.suppress(ConnectionError):
                while self._await_room(_WINDOW) and (data := self.end.recv(16000)):
                    self.send(_ACK, data)
            if self._await_room(0):
                self.send(_RST)

    def take(self, flags: int, acknowledged: int, data: bytes) -> None:
        assert self.end
        with self.changed:
            self.acknowledged = acknowledged
            self.open = not flags & _RST
            self.changed.notify()
        if not self.open:
            hang_up(self.end)
        elif data:
            self.received += len(data)
            self.send(_ACK)
            with contextlib.suppress(OSError):
                self.end.sendall(data)


class Iphone:
    """`ports` says how each port that something listens on is dialled."""

    def __init__(self, usbmuxd: Usbmuxd) -> None:
        self.usbmuxd = usbmuxd
        self.ports: dict[int, Callable[[], socket.socket]] = {}
        self.plug_in()

    @property
    def sent(self) -> int:
        """Bytes, since it was plugged in."""
        return sum(connection.sent for connection in self._connections.copy().values())

    def plug_in(self) -> None:
        self._connections: dict[int, _Connection] = {}
        self._cable = Server(self._serve, self.usbmuxd.usb_socket, socket.SOCK_SEQPACKET)
        wait_until(lambda: self.usbmuxd.udids() == [UDID], "usbmuxd to see the phone", step=0.1)

    def unplug(self) -> None:
        self._cable.close()

    close = unplug

    def _dial(self, port: int) -> socket.socket | None:
        try:
            return self.ports[port]()
        except (KeyError, OSError):
            return None

    def _serve(self, cable: socket.socket) -> None:
        connections = self._connections
        try:
            while packet := cable.recv(1 << 16):
                if packet.startswith(struct.pack(">I", _VERSION)):
                    cable.send(struct.pack(">5I", _VERSION, 20, 1, 0, 0))
                    continue
                host_port, port, _, acknowledged, _, flags, _ = _TCP_HEADER.unpack_from(packet, 8)
                if flags == _SYN:
                    connection = _Connection(cable, (port, host_port), self._dial(port))
                    connection.send(_SYN | _ACK if connection.end else _RST)
                    if connection.end:
                        connections[host_port] = connection
                        in_background(connection.pump)
                elif host_port in connections:
                    connections[host_port].take(flags, acknowledged, packet[8 + _TCP_HEADER.size :])
        finally:
            for connection in connections.values():
                connection.take(_RST, 0, b"")
