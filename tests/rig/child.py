"""Child processes whose output can be awaited with a deadline."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Self, TypeVar

# Only a hang should reach this, even on a loaded machine.
PATIENCE_S = 300.0 if "HOTPROBE_GUEST" in os.environ else 60.0

T = TypeVar("T")

# In the background or under nohup these are ignored, which children would inherit. A handler they do not.
for _number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda *_: None)


def wait_until(condition: Callable[[], T], what: str, timeout: float = PATIENCE_S, step: float = 0.01) -> T:
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(step)
    return value


class Lines:
    """Everything that a pipe has carried, read in the background so that its writer never blocks."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._lines: list[str] = []
        self._taken = 0
        self._ended = False
        self._changed = threading.Condition()
        threading.Thread(target=self._read, args=(pipe,), daemon=True).start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                with self._changed:
                    self._lines.append(line.decode(errors="surrogateescape"))
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def next(self, timeout: float = PATIENCE_S) -> str | None:
        """The first line not yet taken, or None at the end."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._taken < len(self._lines) or self._ended, timeout):
                raise TimeoutError(f"no line within {timeout:g} s, after: {self.text()[-2000:]}")
            if self._taken == len(self._lines):
                return None
            self._taken += 1
            return self._lines[self._taken - 1]

    def text(self, wait_for_end: float = 0) -> str:
        with self._changed:
            self._changed.wait_for(lambda: self._ended, wait_for_end)
            return "".join(self._lines)


class Child:
    def __init__(
        self,
        command: Sequence[str | Path],
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        """`env` is added to our own environment."""
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            cwd=cwd,
        )
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.stdin = self.process.stdin
        self.stdout = Lines(self.process.stdout)
        self.stderr = Lines(self.process.stderr)

    def send(self, line: str) -> None:
        self.stdin.write(line.encode() + b"\n")
        self.stdin.flush()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        try:
            self.stdin.close()
        except BrokenPipeError:
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
