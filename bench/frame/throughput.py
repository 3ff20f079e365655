"""Throughput lost, from short windows on one long-lived target."""

import time

from frame.profilers import Ours, Peer, interleave
from frame.results import Estimate, Options
from frame.targets import spare_core
from rig.workload import Workload

# Lets a profiler get past its start, and the target past a profiler's end.
SETTLE_S = 0.2


def _rate(target: Workload, counter: str, seconds: float) -> float:
    time.sleep(SETTLE_S)
    start = target.ask(counter)
    time.sleep(seconds)
    end = target.ask(counter)
    return float((end["units"] - start["units"]) / (end["now_ns"] - start["now_ns"]))


def _loss(pairs: list[tuple[float, float]]) -> Estimate:
    """A ratio of sums, since a mean of ratios is biased by the noise in its denominators."""
    free = sum(rate for rate, _ in pairs) / len(pairs)
    return Estimate.mean([100 * (without - profiled) / free for without, profiled in pairs])


def percent_lost(
    target: Workload,
    counter: str,
    windows: int,
    options: Options,
    ours: Ours | None = None,
    peer: Peer | None = None,
) -> tuple[Estimate, Estimate]:
    """To hotprobe and to the peer. Comparing with the unprofiled windows on both sides cancels drift."""
    ours, peer = ours or Ours(spare_core(options)), peer or Peer(spare_core(options))
    seconds = options.length(0.5)
    # The peer's effect is so large that a few windows show it.
    counts = {ours: windows, peer: max(2, windows // 8)}
    for profiler in counts:  # the first attach has work of its own, such as compiling
        profiler.stop(profiler.start(target.pid))

    pairs: dict[object, list[tuple[float, float]]] = {ours: [], peer: []}
    before = _rate(target, counter, seconds)
    for profiler in interleave(counts, options.seed):
        running = profiler.start(target.pid)
        profiled = _rate(target, counter, seconds)
        profiler.stop(running)
        after = _rate(target, counter, seconds)
        pairs[profiler].append(((before + after) / 2, profiled))
        before = after
    return _loss(pairs[ours]), _loss(pairs[peer])
