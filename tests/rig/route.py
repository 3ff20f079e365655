"""A running `hotprobe route`, and the tools that go through it."""

import json
import signal
import socket
import struct
from collections.abc import Mapping
from pathlib import Path

from rig import tools
from rig.bridge import connect_unix, receive_exactly
from rig.child import PATIENCE_S, Child, wait_until
from rig.hotprobe import Hotprobe, Result

# A method that was compiled before any trace of a running app began, so only the rundown has its name.
OLD_METHOD = "Workloads.Program".encode("utf-16-le")
TRACE_END = b"\x06\x01"


def request(command_set: int, command: int, payload: bytes = b"") -> bytes:
    return b"DOTNET_IPC_V1\0" + struct.pack("<HBBH", 20 + len(payload), command_set, command, 0) + payload


PROCESS_INFO = request(0x04, 0x00)


def ask_pid(connection: socket.socket) -> int:
    """The pid that the runtime at the other end gives."""
    with connection:
        connection.settimeout(PATIENCE_S)
        connection.sendall(PROCESS_INFO)
        return int(struct.unpack("<20xQ", receive_exactly(connection, 28))[0])


def assert_whole_trace(path: Path) -> None:
    data = path.read_bytes()
    assert data.startswith(b"Nettrace") and data.endswith(TRACE_END) and OLD_METHOD in data


def await_line(run: Child, text: str, count: int = 1) -> None:
    def seen() -> bool:
        ended = run.process.poll() is not None
        said = run.stderr.text(wait_for_end=5 if ended else 0)
        assert said.count(text) >= count or not ended, f"it ended without saying {text!r}:\n{said}"
        return said.count(text) >= count

    try:
        wait_until(seen, repr(text))
    except TimeoutError as error:
        raise AssertionError(f"{error}, after:\n{run.stderr.text()}") from None


class Route:
    """It has a temporary folder to itself, which is where tools find it by its pid."""

    def __init__(self, hotprobe: Hotprobe, *arguments: object, env: Mapping[str, str] | None = None) -> None:
        self.tmp = tools.scratch()
        mode, *rest = arguments
        self.run = hotprobe.start(
            "route", mode, "--json", *rest, env={**(env or {}), "TMPDIR": str(self.tmp)}
        )
        line = self.run.stdout.next()
        assert line, self.run.stderr.text(5)
        facts = json.loads(line)
        self.pid: int = facts["pid"]
        self.socket = Path(facts["socket"])
        self.address: str = facts["address"]
        self.diagnostic_ports: str = facts["diagnostic_ports"]

    def says(self, text: str, count: int = 1) -> None:
        await_line(self.run, text, count)

    def runtime_pid(self) -> int:
        return ask_pid(connect_unix(self.socket))

    def stop(self) -> Result:
        result = self.run.interrupt()
        assert not list(self.tmp.glob("dotnet-diagnostic-*" + f"{self.pid}-*"))
        return result


class MicrosoftTool(Child):
    def __init__(self, route: Route, name: str, *arguments: object) -> None:
        super().__init__([tools.program(name), "collect", *map(str, arguments)], {"TMPDIR": str(route.tmp)})

    def await_bytes(self, path: Path) -> None:
        def written() -> bool:
            assert self.process.poll() is None, self.stdout.text(5) + self.stderr.text(5)
            return path.exists() and path.stat().st_size > 0

        wait_until(written, f"bytes in {path}")

    def finish(self) -> str:
        status = self.process.wait(PATIENCE_S)
        text = self.stdout.text(5) + self.stderr.text(5)
        assert status == 0, text
        return text

    def interrupt(self) -> str:
        self.process.send_signal(signal.SIGINT)
        return self.finish()
