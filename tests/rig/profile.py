"""Takes a profile and reads it back through hotprobe's own commands."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rig.hotprobe import Hotprobe, Result, Run
from rig.workload import Workload

SPINNER = "Workloads.Spin.Forever"

_numbers = itertools.count(1)


class Stacks:
    """The weight of each stack, root first."""

    def __init__(self, weights: dict[tuple[str, ...], float]) -> None:
        self.weights = weights
        self.total = sum(weights.values())
        self.names = {name for stack in weights for name in stack}

    @staticmethod
    def from_folded(path: Path) -> "Stacks":
        weights: dict[tuple[str, ...], float] = {}
        for line in path.read_text().splitlines():
            frames, _, weight = line.rpartition(" ")
            stack = tuple(frames.split(";"))
            weights[stack] = weights.get(stack, 0) + float(weight)
        return Stacks(weights)

    def where(self, condition: Callable[[tuple[str, ...]], object]) -> "Stacks":
        return Stacks({stack: weight for stack, weight in self.weights.items() if condition(stack)})

    def through(self, name: str) -> "Stacks":
        return self.where(lambda stack: name in stack)

    def share(self, name: str) -> float:
        return self.through(name).total / self.total


class Profile:
    def __init__(self, hotprobe: Hotprobe, path: Path, result: Result) -> None:
        self._hotprobe = hotprobe
        self.path = path
        self.result = result

    def stacks(self, event: str, *options: str) -> Stacks:
        folded = self.path.with_suffix(f".{event}.folded")
        self._hotprobe("convert", self.path, folded, "-e", event, *options)
        return Stacks.from_folded(folded)

    @functools.cached_property
    def cpu(self) -> Stacks:
        return self.stacks("cpu")

    def report(self, view: str = "methods", *options: str) -> Any:
        return self._hotprobe("report", self.path, "--view", view, "--json", *options).json

    def rows(self, view: str, *options: str) -> dict[str, Any]:
        return {row["name"]: row for row in self.report(view, *options)["rows"]}

    @functools.cached_property
    def quality(self) -> Any:
        return self.report()["quality"]


class Capture:
    """A `hotprobe record` that is sampling."""

    def __init__(
        self, hotprobe: Hotprobe, target: object, *options: object, through: Sequence[str | Path] = ()
    ) -> None:
        self._hotprobe = hotprobe
        self._path = hotprobe.folder / f"capture-{next(_numbers)}.hotprobe"
        self.run: Run = hotprobe.start_recording(target, "-o", self._path, *options, through=through)

    def stop(self, status: int = 0) -> Profile:
        return Profile(self._hotprobe, self._path, self.run.interrupt(status=status))

    def finish(self) -> Profile:
        """For a capture that must end by itself."""
        return Profile(self._hotprobe, self._path, self.run.finish())


def capture(
    hotprobe: Hotprobe,
    target: Workload,
    *options: object,
    cpu_seconds: float = 0.4,
    through: Sequence[str | Path] = (),
) -> Profile:
    """Records while the target uses that much CPU time, and checks that it is then as it was."""
    running = Capture(hotprobe, target.pid, *options, through=through)
    target.wait_for_cpu(cpu_seconds)
    profile = running.stop()
    target.assert_as_it_was()
    return profile


def assert_probe_sees_spinner(
    hotprobe: Hotprobe, target: Workload, through: Sequence[str | Path] = ()
) -> None:
    """The whole job, on a "spin" workload, with no other engine to fall back on."""
    profile = capture(hotprobe, target, "--engine", "probe", through=through)
    assert profile.cpu.share(SPINNER) > 0.5
    assert SPINNER in profile.stacks("wall").names


def sampling_margin(share: float, samples: float) -> float:
    """Four standard errors: an unbiased sampler is outside it less than once in 10,000 runs."""
    return 4 * math.sqrt(share * (1 - share) / samples)
