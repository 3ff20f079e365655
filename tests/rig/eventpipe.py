"""What the tests of collect, counters and record's events share."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from rig import procfs, tools
from rig.bridge import bridge, connect_unix
from rig.child import Child, Lines, wait_until
from rig.hotprobe import Hotprobe, Run
from rig.workload import Workload, launch_command


def await_line(lines: Lines, text: str) -> str:
    """The next line that holds the text."""
    while (line := lines.next()) is not None:
        if text in line:
            return line
    raise AssertionError(f"no line with {text!r} in:\n{lines.text()}")


def start_collecting(hotprobe: Hotprobe, *arguments: object) -> Run:
    run = hotprobe.start("collect", *arguments)
    await_line(run.stderr, "Collecting")
    return run


def microsoft(tool: str, verb: str, target: Workload, *arguments: str, folder: Path) -> Child:
    """dotnet-trace or dotnet-counters, which look for the socket in their own TMPDIR only."""
    command: list[str | Path] = [tools.program(tool), verb, f"--process-id={target.pid}", *arguments]
    return Child(command, {"TMPDIR": str(target.tmp), "DOTNET_EnableDiagnostics": "0"}, folder)


@contextlib.contextmanager
def app_with_port(port: str | Path, *commands: str, runtime: str = tools.LATEST) -> Iterator[Child]:
    """The workload, which is suspended unless the port says otherwise, so that nothing is awaited here."""
    env = {"DOTNET_DiagnosticPorts": str(port), "TMPDIR": str(tools.scratch())}
    with Child([*launch_command(runtime), *commands], env) as app:
        yield app


@contextlib.contextmanager
def out_of_sight(target: Workload) -> Iterator[str]:
    """A socket that leads to the target's, but does not show its process, as a router does."""
    with bridge(lambda: connect_unix(target.diagnostics_socket()), tools.scratch() / "far") as server:
        yield server.address


def wait_until_sessions_end(target: Workload, but: int = 0) -> None:
    """A session holds a connection to the diagnostics socket, beside the one that listens."""

    def connections() -> int:
        own = set(procfs.descriptors(target.pid))
        rows = (line.split() for line in procfs.read(target.pid, "net/unix").splitlines())
        named = [row for row in rows if os.path.basename(row[-1]).startswith("dotnet-diagnostic-")]
        return sum(f"socket:[{row[6]}]" in own for row in named) - 1

    wait_until(lambda: connections() == but, "the EventPipe sessions to end", step=0.05)
