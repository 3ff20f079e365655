"""Resident memory over a ten-minute capture of Kestrel. Other work on the machine does not disturb it."""

import statistics
import time
from collections.abc import Iterator

from frame.profilers import Ours, Peer, Profiler
from frame.results import Estimate, Options, Row
from frame.targets import loaded_kestrel
from rig import procfs
from rig.soak import STEADY
from rig.workload import Workload

READINGS = 60


def watch(pids: list[int], seconds: float) -> list[list[float]]:
    """The megabytes of each process over that time."""
    readings = []
    for _ in range(READINGS):
        time.sleep(seconds / READINGS)
        readings.append([procfs.megabytes(pid) for pid in pids])
    return [list(series) for series in zip(*readings)]


def measure(profiler: Profiler, target: Workload, seconds: float) -> tuple[float, float, float]:
    """What the target gained by the end, the profiler's peak, and its growth in the second half."""
    (before,) = watch([target.pid], min(10, seconds))
    running = profiler.start(target.pid)
    targets, own = watch([target.pid, running.process.pid], seconds)
    peak = procfs.megabytes(running.process.pid, "VmHWM")
    profiler.stop(running)
    tenth, half = READINGS // 10, READINGS // 2
    added = statistics.median(targets[-tenth:]) - statistics.median(before)
    return added, peak, max(own[-tenth:]) - max(own[half - tenth : half])


def run(options: Options) -> Iterator[Row]:
    seconds = options.length(600)
    with loaded_kestrel(options, connections=2, env=STEADY) as target:
        added, peak, growth = measure(Ours(), target, seconds)
        # Last and briefly, because its file grows by megabytes a second.
        peer_added, peer_peak, _ = measure(Peer(), target, min(20, seconds))
    yield Row("Memory added to the target", "MB", Estimate(added), Estimate(peer_added), at_most=8)
    yield Row(
        f"The profiler's own peak memory in {seconds:g} s",
        "MB",
        Estimate(peak),
        Estimate(peer_peak),
        at_most=60,
    )
    yield Row("Its growth in the second half of that", "MB", Estimate(growth), at_most=2)
