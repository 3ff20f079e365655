"""The longest stall inside a target with 1,000 threads that wake ten times a second, and its suspensions."""

import random
import time
from collections.abc import Iterator

from frame.profilers import Ours
from frame.results import Estimate, Options, Row
from rig.workload import HostWorkload

# Tiered compilation suspends the runtime too.
STEADY = {"DOTNET_TieredCompilation": "0"}


def run(options: Options) -> Iterator[Row]:
    ours = Ours()
    for runtime in ("8", "10"):
        stalls: dict[bool, list[float]] = {True: [], False: []}
        windows = [True, False] * options.count(8)
        random.Random(options.seed).shuffle(windows)
        with HostWorkload("sleepers 1000 100", "heartbeat", runtime=runtime, env=STEADY) as target:
            for profiled in windows:
                target.ask("heartbeat-gap")
                running = ours.start(target.pid) if profiled else None
                time.sleep(options.length(2))
                if running:
                    ours.stop(running)
                stalls[profiled].append(target.ask("heartbeat-gap") / 1e6)
            before = target.ask("suspensions")
            running = ours.start(target.pid)
            attached = target.ask("suspensions")
            time.sleep(options.length(2))
            suspensions = target.ask("suspensions") - attached
            ours.stop(running)
        name = f"Longest stall in a window, 1,000 waking threads, .NET {runtime}"
        yield Row(name, "ms", Estimate.mean(stalls[True]), Estimate.mean(stalls[False]), "no profiler")
        yield Row(f"Suspensions while sampling them, .NET {runtime}", "", Estimate(suspensions), at_most=0)
        yield Row(f"Suspensions by the attach, .NET {runtime}", "", Estimate(attached - before))
