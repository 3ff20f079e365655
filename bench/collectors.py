"""The own CPU and memory of collect and counters, beside dotnet-trace and dotnet-counters."""

import os
import random
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from frame.results import Estimate, Options, Row
from frame.targets import loaded_kestrel
from rig import procfs, tools
from rig.hotprobe import BINARY
from rig.workload import Workload

# Our command, its peer, and the flags that both get.
PAIRS = [
    ("collect", "dotnet-trace", ["-o", "last.nettrace"]),
    (
        "counters",
        "dotnet-counters",
        ["-o", "last.csv", "--counters", "System.Runtime,Microsoft.AspNetCore.Hosting"],
    ),
]


def family_megabytes(pid: int) -> float:
    """Its resident memory, and what its children, such as the watchdog, do not share with it."""
    try:
        children = [procfs.fields(child, "smaps_rollup") for child in procfs.children(pid)]
        private = sum(
            int(each[key].split()[0]) for each in children for key in ("Private_Clean", "Private_Dirty")
        )
        return procfs.megabytes(pid) + private * 1024 / 1e6
    except (OSError, KeyError):
        return 0  # it has just ended


def measure(command: Sequence[str | Path], target: Workload) -> tuple[float, float]:
    """CPU milliseconds and peak megabytes, from its start to its exit."""
    environment = {**os.environ, "TMPDIR": str(target.tmp)}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, env=environment, cwd=tools.scratch(), stdin=quiet, stdout=quiet, stderr=quiet
    ) as process:
        peak = 0.0
        while True:
            pid, status, usage = os.wait4(process.pid, os.WNOHANG)
            if pid:
                assert status == 0, command
                return (usage.ru_utime + usage.ru_stime) * 1000, peak
            peak = max(peak, family_megabytes(process.pid))
            time.sleep(0.05)


def run(options: Options) -> Iterator[Row]:
    seconds = max(3, round(options.length(6)))
    duration = time.strftime("00:%H:%M:%S", time.gmtime(seconds))
    order = random.Random(options.seed)
    with loaded_kestrel(options, connections=8) as target:
        for name, peer_name, flags in PAIRS:
            shared = ["-p", str(target.pid), "--duration", duration, *flags]
            commands: list[list[str | Path]] = [[BINARY, name], [tools.program(peer_name), "collect"]]
            runs: list[list[tuple[float, float]]] = [[], []]
            for _ in range(options.count(3)):
                for side in order.sample([0, 1], 2):
                    runs[side].append(measure([*commands[side], *shared], target))
            cpu, peer_cpu = (Estimate.mean([each for each, _ in side]) for side in runs)
            memory, peer_memory = (Estimate.mean([each for _, each in side]) for side in runs)
            yield Row(f"{name}: own CPU in {seconds} s", "ms", cpu, peer_cpu, peer_name, peer_cpu.value / 5)
            yield Row(f"{name}: own peak memory", "MB", memory, peer_memory, peer_name, at_most=20)
