"""The program of tests/workloads/app, running on a real runtime."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rig import procfs, tools
from rig.child import PATIENCE_S, Child, wait_until

JIT_THREAD = ".NET Tiered Com"
JIT_PATIENCE_S = 20


def _ours(path: str) -> bool:
    return "hotprobe" in os.path.basename(path)


class Workload(Child):
    """`pid` is in our PID namespace, and `tmp` is where we see its temporary folder."""

    pid: int
    tmp: Path

    def _await_ready(self) -> None:
        try:
            self.greeting = self._answer()
            self.version: str = self.greeting["version"]
            self.pid = self._find_pid()
            self.ask("ping")
            if tools.GUEST:
                self._let_the_jit_finish()
        except BaseException:
            self.close()
            raise
        self._start_ticks = procfs.start_ticks(self.pid)
        self._signals = self._signal_dispositions()

    def _let_the_jit_finish(self) -> None:
        """Under emulation, recompiling the start-up's methods takes half of the CPU for seconds."""
        for _ in range(JIT_PATIENCE_S):
            before = procfs.thread_run_times(self.pid, JIT_THREAD)
            time.sleep(1)
            if procfs.thread_run_times(self.pid, JIT_THREAD) == before:
                return

    def _find_pid(self) -> int:
        return procfs.behind_wrappers(self.process.pid)

    def _answer(self) -> Any:
        line = self.stdout.next()
        assert line is not None, f"the workload ended with {self.process.wait()}:\n{self.stderr.text(1)}"
        return json.loads(line)

    def ask(self, command: str) -> Any:
        """Runs a command of tests/workloads/app/Modes, and returns its answer."""
        self.send(command)
        return self._answer()

    def _signal_dispositions(self) -> dict[str, str]:
        status = procfs.fields(self.pid)
        return {key: status[key] for key in ("SigCgt", "SigIgn")}

    def files(self) -> list[str]:
        """The paths in the places where something could be staged."""
        return [str(path) for path in self.tmp.rglob("*")]

    def traces_in_process(self) -> list[str]:
        """Whatever of hotprobe is inside the process now."""
        traces = [f"mapping {path}" for path in procfs.mapped_files(self.pid) if _ours(path)]
        # The runtime has no packet socket and no POSIX timer of its own.
        sockets = procfs.packet_sockets(self.pid)
        traces += [
            f"descriptor {path}" for path in procfs.descriptors(self.pid) if _ours(path) or path in sockets
        ]
        traces += [f"thread {name}" for name in procfs.thread_names(self.pid) if _ours(name)]
        traces += [f"timer {line}" for line in procfs.read(self.pid, "timers").splitlines() if "ID:" in line]
        if (signals := self._signal_dispositions()) != self._signals:
            traces.append(f"signals {signals}, which were {self._signals}")
        return traces

    def traces(self) -> list[str]:
        return self.traces_in_process() + [f"file {path}" for path in self.files() if _ours(path)]

    def wait_until_clean(self, timeout: float = PATIENCE_S) -> None:
        """For a probe that has to leave by itself. Files may remain: only hotprobe can remove those."""
        try:
            wait_until(lambda: not self.traces_in_process(), "the probe to leave", timeout)
        except TimeoutError as error:
            raise AssertionError(f"{error}; left: {self.traces_in_process()}") from None

    def wait_for_cpu(self, seconds: float) -> None:
        """Lets it use that much more CPU time, however long that takes on a loaded machine."""
        goal = procfs.cpu_seconds(self.pid) + seconds
        wait_until(lambda: procfs.cpu_seconds(self.pid) >= goal, "the workload to work", step=0.02)

    def diagnostics_socket(self) -> Path:
        (path,) = self.tmp.glob("dotnet-diagnostic-*")
        return path

    def assert_serving(self) -> None:
        assert self.ask("ping") == "pong"
        assert procfs.start_ticks(self.pid) == self._start_ticks

    def assert_as_it_was(self) -> None:
        status = self.process.poll()
        assert status is None, f"the workload ended with {status}:\n{self.stderr.text(1)}"
        traces = self.traces()
        assert not traces, f"left in the target: {traces}"
        self.assert_serving()


def launch_command(runtime: str = tools.LATEST, app: str = "app") -> list[Path]:
    """`app` is a folder of build/workloads; all but "app" and "service" bring their own runtime."""
    program = tools.public(tools.built(app)) / ("Service" if app.startswith("service") else "Workloads")
    if app not in ("app", "service"):
        return [program]
    return [tools.public(tools.dotnet_root(runtime)) / "dotnet", program.with_suffix(".dll")]


class HostWorkload(Workload):
    """In our own namespaces, with a temporary folder to itself."""

    def __init__(
        self,
        *commands: str,
        runtime: str = tools.LATEST,
        app: str = "app",
        env: Mapping[str, str] | None = None,
        uid: int | None = None,
        through: Sequence[str | Path] = (),
    ) -> None:
        env = {"TMPDIR": str(tools.scratch(0o1777)), **(env or {})}
        self.tmp = Path(env["TMPDIR"])
        super().__init__(
            [*through, *tools.as_user(uid), *launch_command(runtime, app), *commands], env, self.tmp
        )
        self._await_ready()
