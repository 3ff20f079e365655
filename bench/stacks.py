"""On Kestrel under wrk: how complete the CPU stacks are, and what the profiler's own process uses."""

import time
from collections import defaultdict
from collections.abc import Iterator

from frame.profilers import Ours, Peer, interleave
from frame.results import Estimate, Options, Row
from frame.targets import loaded_kestrel
from rig import procfs

# A profiler reads libraries and names in its first second, and then never again.
SETTLE_S = 1


def is_whole(stack: tuple[str, ...]) -> bool:
    """Judged by the frames, not by hotprobe's own count. Those up to the pool's loop are shown as one."""
    return stack[0] == "[thread pool]" or any("libc" in name or "clone" in name for name in stack[:2])


def run(options: Options) -> Iterator[Row]:
    ours, peer = Ours(), Peer()
    windows = options.count(6)
    own_cpu: dict[object, list[float]] = defaultdict(list)
    percents: dict[str, list[float]] = defaultdict(list)
    with loaded_kestrel(options) as target:
        for profiler in interleave({ours: windows, peer: 2}, options.seed):
            running = profiler.start(target.pid)
            time.sleep(SETTLE_S)
            pids = running.process.pid, target.pid
            before = [procfs.cpu_seconds(pid) for pid in pids]
            time.sleep(options.length(5))
            own, targets = (procfs.cpu_seconds(pid) - start for pid, start in zip(pids, before))
            profiler.stop(running)
            own_cpu[profiler].append(100 * own / targets)
            if profiler is ours:
                quality = ours.hotprobe("report", ours.recording, "-e", "cpu", "--json").json["quality"]
                for key in ("unnamed", "stripped"):
                    percents[key].append(100 * quality[key] / quality["samples"])
                stacks = ours.stacks()
                percents["whole"].append(100 * stacks.where(is_whole).total / stacks.total)

    yield Row("Kestrel stacks that reach their root", "%", Estimate.mean(percents["whole"]), at_least=99)
    yield Row("Kestrel leaves with no name", "%", Estimate.mean(percents["unnamed"]), at_most=1)
    yield Row("Kestrel leaves known only by library and offset", "%", Estimate.mean(percents["stripped"]))
    name = "The profiler's own CPU for each busy core"
    yield Row(name, "%", Estimate.mean(own_cpu[ours]), Estimate.mean(own_cpu[peer]), at_most=1)
