"""What dotnet-dump says of a process."""

import re
import subprocess
from pathlib import Path

from rig import tools
from rig.workload import Workload

_TIMEOUT_S = 900


def _run(target: Workload, *words: str | Path) -> str:
    return subprocess.run(
        [tools.program("dotnet-dump"), *words],
        env={"TMPDIR": str(target.tmp), "HOME": str(tools.scratch()), "PATH": "/usr/bin:/bin"},
        capture_output=True,
        text=True,
        check=True,
        timeout=_TIMEOUT_S,
    ).stdout


def analyze(target: Workload, command: str) -> str:
    """Takes a dump, and runs a command of SOS on it. That takes its tools from the runtime's own folder."""
    dump = tools.scratch(0o777) / "dump"
    try:
        _run(target, "collect", "-p", str(target.pid), "--type", "Heap", "-o", dump)
        return _run(target, "analyze", dump, "-c", "setsymbolserver -disable", "-c", command, "-c", "exit")
    finally:
        dump.unlink(missing_ok=True)


def pending_awaits(target: Workload, method: str) -> int:
    """The state machines of that method that have not ended."""
    rows = re.findall(r"^\s*[0-9a-f]+\s+([\d,]+)\s+(.*)$", analyze(target, "dumpasync --stats"), re.MULTILINE)
    return sum(int(count.replace(",", "")) for count, name in rows if f"<{method}>d__" in name)


def monitor_owners(target: Workload) -> list[tuple[int, int]]:
    """For each Monitor that is held, its owner's thread id and its number of waiters."""
    rows = re.findall(
        r"^\s*\d+\s+[0-9A-Fa-f]+\s+(\d+)\s+\d+\s+[0-9A-Fa-f]+\s+([0-9a-f]+)\s",
        analyze(target, "syncblk"),
        re.MULTILINE,
    )
    return sorted((int(owner, 16), int(held) // 2) for held, owner in rows)
