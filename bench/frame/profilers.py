"""hotprobe and dotnet-trace behind one interface, each with its default sampler."""

import json
import random
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

from rig import procfs, tools
from rig.child import PATIENCE_S, Child
from rig.hotprobe import Hotprobe
from rig.profile import Stacks


class Profiler(ABC):
    def __init__(self, through: Sequence[str] = ()) -> None:
        self._through = through
        self._folder = tools.scratch()

    @abstractmethod
    def start(self, pid: int) -> Child:
        """Returns as soon as it samples."""

    @abstractmethod
    def stacks(self) -> Stacks:
        """Where the last capture says that the CPU time went."""

    def stop(self, running: Child) -> None:
        with running:
            running.process.send_signal(signal.SIGINT)
            assert running.process.wait(PATIENCE_S) == 0, running.stderr.text(wait_for_end=1)


class Ours(Profiler):
    def __init__(self, through: Sequence[str] = ()) -> None:
        super().__init__(through)
        self.hotprobe = Hotprobe(self._folder)
        self.recording = self._folder / "last.hotprobe"

    def start(self, pid: int) -> Child:
        return self.hotprobe.start_recording(
            pid, "--engine", "probe", "-o", self.recording, through=self._through
        )

    def stacks(self) -> Stacks:
        self.hotprobe("convert", self.recording, "last.folded", "-e", "cpu")
        return Stacks.from_folded(self._folder / "last.folded")


class Listing(Ours):
    """A recording that begins with a list of the process's code, which would be much of a short window."""

    # The list comes after a check of 0.4 s, and the kernel's symbols after that.
    START_S = 1.2

    def __init__(self, through: Sequence[str], *options: str) -> None:
        super().__init__(through)
        self._options = options
        self.start_costs_ms: list[float] = []

    def start(self, pid: int) -> Child:
        run = self.hotprobe.start_recording(pid, *self._options, "-o", self.recording, through=self._through)
        time.sleep(self.START_S)
        self.start_costs_ms.append(1000 * procfs.cpu_seconds(run.process.pid))
        return run


class Peer(Profiler):
    profile = "dotnet-sampled-thread-time"

    def _run(self, *arguments: str, env: dict[str, str] | None = None) -> Child:
        return Child([*self._through, tools.program("dotnet-trace"), *arguments], env, self._folder)

    def start(self, pid: int) -> Child:
        # It looks for the socket in its own TMPDIR only.
        env = {"TMPDIR": f"/proc/{pid}/cwd"}
        profile = f"--profile={self.profile}"
        running = self._run("collect", f"--process-id={pid}", profile, "--output=last.nettrace", env=env)
        while (line := running.stdout.next()) is not None:
            if line.startswith("Output File"):
                return running
        raise AssertionError(f"dotnet-trace did not start:\n{running.stdout.text()}{running.stderr.text(1)}")

    def stacks(self) -> Stacks:
        with self._run("convert", "--format=Speedscope", "last.nettrace") as converter:
            assert converter.process.wait(PATIENCE_S) == 0
        document = json.loads((self._folder / "last.speedscope.json").read_text())
        # "Assembly!Class.Method(parameters)"
        names = [frame["name"].split("!")[-1].split("(")[0] for frame in document["shared"]["frames"]]
        weights: dict[tuple[str, ...], float] = {}
        for thread in document["profiles"]:
            stack: tuple[str, ...] = ()
            since = 0.0
            for event in thread["events"]:
                weights[stack] = weights.get(stack, 0) + event["at"] - since
                since = event["at"]
                stack = (*stack, names[event["frame"]]) if event["type"] == "O" else stack[:-1]
        weights.pop((), None)
        return Stacks(weights)


def interleave(counts: dict[Profiler, int], seed: int) -> list[Profiler]:
    order = [profiler for profiler, count in counts.items() for _ in range(count)]
    random.Random(seed).shuffle(order)
    return order
