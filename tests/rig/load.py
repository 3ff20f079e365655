"""HTTP load from wrk."""

import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rig import tools
from rig.child import PATIENCE_S, Child


@dataclass
class Requests:
    completed: int
    failed: int


class Load(Child):
    def __init__(
        self, url: str, connections: int, through: Sequence[str | Path] = (), pause_ms: int = 0
    ) -> None:
        """Each connection pauses for `pause_ms` between its requests."""
        options = ["--threads=1", f"--connections={connections}", "--duration=24h", "--timeout=30s"]
        if pause_ms:
            script = tools.scratch() / "pause.lua"
            script.write_text(f"function delay() return {pause_ms} end\n")
            options.append(f"--script={script}")
        super().__init__([*through, tools.program("wrk"), *options, url])

    def stop(self) -> Requests:
        self.process.send_signal(signal.SIGINT)
        self.process.wait(PATIENCE_S)
        report = self.stdout.text(wait_for_end=5)
        completed = re.search(r"(\d+) requests in", report)
        assert completed, f"wrk did not finish:\n{report}{self.stderr.text()}"
        failures = " ".join(re.findall(r"(?:Socket errors|responses):(.*)", report))
        return Requests(int(completed[1]), sum(map(int, re.findall(r"\d+", failures))))
