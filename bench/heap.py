"""A heap of 10 million objects, taken and reported, beside dotnet-gcdump."""

import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from frame.results import Estimate, Options, Row
from rig import tools
from rig.hotprobe import BINARY
from rig.workload import HostWorkload

# dotnet-gcdump cuts a graph at 10 million nodes, so a larger heap is measured without it.
OBJECTS = 9_900_000


def measure(command: Sequence[str | Path], proof: str) -> tuple[float, float]:
    """Seconds, and peak bytes."""
    with (tools.scratch() / "out").open("w+") as out:
        started = time.monotonic()
        child = subprocess.Popen(command, stdout=out, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - started
        out.seek(0)
        text = out.read()
    assert status == 0 and proof in text, text[-2000:]
    return seconds, usage.ru_maxrss * 1024


def run(options: Options) -> Iterator[Row]:
    peer, objects = tools.program("dotnet-gcdump"), options.size(OBJECTS)
    taken: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with HostWorkload(f"hoard-graph {objects}") as target:
        port = f"{target.diagnostics_socket()},connect"
        for _ in range(options.count(3)):
            taken["ours"].append(measure([BINARY, "heap", str(target.pid)], f"{objects:,}"))
            if objects <= OBJECTS:
                taken["peer"].append(measure([peer, "report", "--diagnostic-port", port], f"{objects:,}"))
    seconds = {name: Estimate.mean([pair[0] for pair in pairs]) for name, pairs in taken.items()}
    memory = {name: Estimate.mean([pair[1] / objects for pair in pairs]) for name, pairs in taken.items()}
    yield Row(
        f"A heap of {objects:,} objects, taken and reported",
        "s",
        seconds["ours"],
        seconds.get("peer"),
        peer.name,
    )
    if ratios := [theirs[0] / ours[0] for ours, theirs in zip(taken["ours"], taken["peer"])]:
        yield Row("Its speed against dotnet-gcdump", "times", Estimate.mean(ratios), at_least=3)
    yield Row(
        "Its peak memory, with retained sizes",
        "bytes an object",
        memory["ours"],
        memory.get("peer"),
        peer.name,
        at_most=80,
    )
