"""From the command to the first sample, and from Ctrl-C to a target with nothing of the profiler in it."""

import json
import signal
import time
from collections import defaultdict
from collections.abc import Iterator

from frame.profilers import Ours, Peer, interleave
from frame.results import Estimate, Options, Row
from rig.child import PATIENCE_S
from rig.workload import HostWorkload


def first_sample_ns(ours: Ours) -> int:
    start_ns = ours.hotprobe("report", ours.recording, "--json").json["start_ns"]
    trace = ours.recording.with_suffix(".trace.json")
    ours.hotprobe("convert", ours.recording, trace, "-e", "cpu")
    events = json.loads(trace.read_text())["traceEvents"]
    return int(start_ns + round(1e3 * min(event["ts"] for event in events if event["ph"] == "B")))


def run(options: Options) -> Iterator[Row]:
    ours, peer = Ours(), Peer()
    windows = options.count(20)
    start_ms: dict[object, list[float]] = defaultdict(list)
    stop_ms: dict[object, list[float]] = defaultdict(list)
    with HostWorkload("spin", "sleepers 20") as target:
        for profiler in interleave({ours: windows, peer: max(2, windows // 4)}, options.seed):
            commanded_ns = time.time_ns()
            with profiler.start(target.pid) as running:
                sampling_ns = time.time_ns()
                time.sleep(options.length(0.2))
                stopped = time.monotonic()
                running.process.send_signal(signal.SIGINT)
                if profiler is ours:
                    target.wait_until_clean()
                else:
                    running.process.wait(PATIENCE_S)
                stop_ms[profiler].append(1e3 * (time.monotonic() - stopped))
                assert running.process.wait(PATIENCE_S) == 0
            if profiler is ours:
                sampling_ns = first_sample_ns(ours)
            start_ms[profiler].append((sampling_ns - commanded_ns) / 1e6)

    for name, values, goal in (
        ("From the command to the first sample", start_ms, 100),
        ("From stop to unmapped", stop_ms, 500),
    ):
        yield Row(name, "ms", Estimate.mean(values[ours]), Estimate.mean(values[peer]), at_most=goal)
