"""Microsoft's dotnet-trace, collecting from a workload."""

import contextlib
import signal
from collections.abc import Iterator
from pathlib import Path

from rig import tools
from rig.child import PATIENCE_S, Child, wait_until
from rig.workload import Workload


@contextlib.contextmanager
def collecting(target: Workload, trace: Path, *options: str) -> Iterator[None]:
    """Its session runs throughout the block, and the file is whole after it."""
    command = [tools.program("dotnet-trace"), "collect", "-p", str(target.pid), "-o", trace, *options]
    with Child([*map(str, command)], {"TMPDIR": str(target.tmp)}) as tool:
        wait_until(lambda: trace.exists() and "Output File" in tool.stdout.text(), "dotnet-trace to start")
        yield
        tool.process.send_signal(signal.SIGINT)
        assert tool.process.wait(PATIENCE_S) == 0, tool.stdout.text() + tool.stderr.text()
