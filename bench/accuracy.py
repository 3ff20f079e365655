"""How far the measured shares of a 60/30/10 split are from those that the workload measured itself."""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from frame.profilers import Ours, Peer, interleave
from frame.results import Estimate, Options, Row
from rig.workload import HostWorkload, launch_command

METHODS = {
    "mixed": {"Loop": "loop, 60%", "Allocate": "allocation, 30%", "CallNative": "P/Invoke, 10%"},
    "leaves": {
        "LeafSixty": "call-free leaf, 60%",
        "LeafThirty": "call-free leaf, 30%",
        "LeafTen": "call-free leaf, 10%",
    },
}


def measure(kind: str, options: Options) -> list[Row]:
    ours, peer = Ours(), Peer()
    windows = options.count(12)
    errors: dict[tuple[object, str], list[float]] = defaultdict(list)
    with HostWorkload(f"split {kind}") as target:
        for profiler in interleave({ours: windows, peer: max(2, windows // 4)}, options.seed):
            running = profiler.start(target.pid)
            before = target.ask("truth")
            time.sleep(options.length(4))
            truth = {name: spent - before[name] for name, spent in target.ask("truth").items()}
            profiler.stop(running)
            stacks = profiler.stacks().through("Workloads.Split.Drive")
            for name, spent in truth.items():
                error = stacks.share(name) - spent / sum(truth.values())
                errors[profiler, name.rpartition(".")[2]].append(100 * error)
    return [
        Row(
            f"Error of a share: {description}",
            "points",
            Estimate.mean(errors[ours, method]),
            Estimate.mean(errors[peer, method]),
            at_least=-2,
            at_most=2,
        )
        for method, description in METHODS[kind].items()
    ]


def run(options: Options) -> Iterator[Row]:
    launch_command()  # builds the workload, which the threads would otherwise race to do
    # Shares of CPU time do not depend on what else runs, so both run at once.
    with ThreadPoolExecutor() as pool:
        for rows in pool.map(lambda kind: measure(kind, options), METHODS):
            yield from rows
