"""A PHP script that knows where its CPU time goes, and how far a profile of it is from that."""

import contextlib
import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import urlencode

from rig import php
from rig.hotprobe import Hotprobe
from rig.profile import Capture, Profile

PHASES = ("first", "second", "third")
SLEEPER = "rest"
FUNCTIONS = (*PHASES, SLEEPER)
# Of CPU time. On a full machine it must still end before a client loses patience.
LONGEST_ORDER_S = 0.5


@dataclass(frozen=True)
class Jobs:
    """tests/workloads/php/arrivals.php says what these mean."""

    kind: str
    period_ms: float
    work_ms: float

    def order(self, cpu_seconds: float) -> str:
        return urlencode({**asdict(self), "cpu_seconds": cpu_seconds})


# A young process is sampled faster, and its many light samples would make a margin look narrower than it is.
GROW_UP = Jobs("saturated", 0, 1).order(0.3)


class Script(php.Script):
    workers = 1

    def __init__(self, **options: Any) -> None:
        super().__init__("arrivals.php", **options)
        self.serve(GROW_UP)

    def serve(self, order: str) -> str:
        self.send(order)
        return self.stdout.next() or self.stderr.text(1)


class Pool:
    def __init__(self, server: php.Fpm) -> None:
        self._server = server
        self.pid = server.pid
        self.workers = len(server.workers())
        self.serve(GROW_UP)

    def serve(self, order: str) -> str:
        return self._server.get(f"/arrivals.php?{order}")


@contextlib.contextmanager
def pool(workers: int) -> Iterator[Pool]:
    with php.Fpm(site=".", workers=workers) as server:
        yield Pool(server)


def on_core_of(pid: int) -> list[str]:
    """Keeps the process on one core, and returns the words that run a command there."""
    core = max(os.sched_getaffinity(pid))
    os.sched_setaffinity(pid, {core})
    return ["taskset", "-c", str(core)]


@dataclass(frozen=True)
class Shares:
    true: dict[str, float]
    sampled: dict[str, float]
    samples: int
    true_seconds: float
    sampled_seconds: float

    def error(self, name: str) -> float:
        return self.sampled[name] - self.true[name]


def work(target: Script | Pool, jobs: Jobs, cpu_seconds: float) -> Counter[str]:
    """Has all workers together use that much CPU time, and returns its microseconds by function."""
    orders = target.workers * math.ceil(cpu_seconds / target.workers / LONGEST_ORDER_S)
    order = jobs.order(cpu_seconds / orders)
    with ThreadPoolExecutor(target.workers) as clients:
        answers = clients.map(target.serve, [order] * orders)
        return sum((Counter[str](json.loads(answer)) for answer in answers), Counter[str]())


def compare(used: Counter[str], profile: Profile) -> Shares:
    rows = profile.rows("methods", "-e", "cpu")
    nothing = {"total": 0, "total_samples": 0}
    sampled = {name: rows.get(name, nothing)["total"] for name in FUNCTIONS}
    return Shares(
        true={name: used[name] / used.total() for name in FUNCTIONS},
        sampled={name: time / sum(sampled.values()) for name, time in sampled.items()},
        samples=sum(rows.get(name, nothing)["total_samples"] for name in FUNCTIONS),
        true_seconds=used.total() / 1e6,
        sampled_seconds=sum(sampled.values()) / 1e9,
    )


def measure(
    hotprobe: Hotprobe,
    target: Script | Pool,
    jobs: Jobs,
    cpu_seconds: float,
    *options: object,
    through: Sequence[str] = (),
) -> Shares:
    capture = Capture(hotprobe, target.pid, *options, through=through)
    used = work(target, jobs, cpu_seconds)
    return compare(used, capture.stop())
