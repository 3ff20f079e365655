"""Runs the hotprobe binary as a user would."""

import json
import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import procfs, tools
from rig.child import PATIENCE_S, Child

BINARY = Path(os.environ.get("HOTPROBE_BINARY") or tools.BUILD / "hotprobe")


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout + self.stderr

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


class Run(Child):
    """A hotprobe that is still running."""

    def wait_for_sampling(self) -> None:
        while (line := self.stderr.next()) is not None:
            if line.startswith("Sampling"):
                return
        raise AssertionError(f"hotprobe ended before it sampled:\n{self.stderr.text()}")

    def finish(self, status: int | None = 0, timeout: float = PATIENCE_S) -> Result:
        """Waits for the end. The exit status must be `status`, unless that is None."""
        actual = self.process.wait(timeout)
        result = Result(actual, self.stdout.text(wait_for_end=5), self.stderr.text(wait_for_end=5))
        assert status in (None, actual), f"hotprobe exited with {actual}, not {status}:\n{result.stderr}"
        return result

    def kill(self, number: int) -> None:
        os.kill(procfs.behind_wrappers(self.process.pid), number)

    def interrupt(self, number: int = signal.SIGINT, status: int | None = 0) -> Result:
        self.kill(number)
        return self.finish(status)


class Hotprobe:
    """Has a working folder and a journal of its own. Arguments may be numbers and paths."""

    def __init__(self, folder: Path | None = None, uid: int | None = None) -> None:
        self.folder = folder or tools.scratch()
        self.state = tools.scratch(0o700)
        self._uid = uid
        self._runs: list[Run] = []
        if uid is not None:
            tools.need_root()
            os.chown(self.folder, uid, uid)
            os.chown(self.state, uid, uid)

    def start(
        self, *arguments: object, env: Mapping[str, str] | None = None, through: Sequence[str | Path] = ()
    ) -> Run:
        """`through` is a command that runs hotprobe, such as setpriv with its options."""
        binary = BINARY if self._uid is None else tools.public(BINARY)
        env = {"HOTPROBE_STATE_DIR": str(self.state), **(env or {})}
        self._runs = [run for run in self._runs if not run.stdin.closed]
        command = [*through, *tools.as_user(self._uid), binary, *map(str, arguments)]
        self._runs.append(Run(command, env, self.folder))
        return self._runs[-1]

    def __call__(
        self,
        *arguments: object,
        status: int | None = 0,
        env: Mapping[str, str] | None = None,
        through: Sequence[str | Path] = (),
    ) -> Result:
        with self.start(*arguments, env=env, through=through) as run:
            return run.finish(status)

    def start_recording(self, target: object, *arguments: object, through: Sequence[str | Path] = ()) -> Run:
        """Returns once sampling runs, which it does until it is interrupted."""
        run = self.start("record", target, "-d", "30m", *arguments, through=through)
        run.wait_for_sampling()
        return run

    def close(self) -> None:
        for run in self._runs:
            run.close()
