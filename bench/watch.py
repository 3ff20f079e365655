"""What `why` and `watch` cost a Kestrel under wrk, and the memory of `watch`."""

import time
from collections.abc import Iterator

from frame.profilers import Ours
from frame.results import Estimate, Options, Row
from frame.targets import loaded_kestrel, spare_core
from frame.throughput import percent_lost
from rig import incidents, procfs
from rig.child import Child
from rig.hotprobe import Hotprobe

MB = 1e6


class Command(Ours):
    def __init__(self, options: Options, first_word: str, name: str) -> None:
        super().__init__(spare_core(options))
        self._first_word, self.name = first_word, name

    def start(self, pid: int) -> Child:
        running = self.hotprobe.start(self.name, pid, through=self._through)
        while not (line := running.stderr.next() or "").startswith(self._first_word):
            assert line, running.stderr.text()
        return running


def memory(options: Options) -> Iterator[Row]:
    seconds = options.size(3600)
    with incidents.dependencies() as env, incidents.running("dotnet", [], env) as pid:
        with Hotprobe().start("watch", pid) as running:
            sizes = []
            for _ in range(20):
                time.sleep(seconds / 20)
                sizes.append(int(procfs.fields(running.process.pid)["VmRSS"].split()[0]) * 1024 / MB)
    yield Row(f"watch: its largest memory in {seconds} s", "MB", Estimate(max(sizes)), at_most=40)
    yield Row("  growth in the second half", "MB", Estimate(max(sizes[10:]) - max(sizes[:10])), at_most=1)


def run(options: Options) -> Iterator[Row]:
    with loaded_kestrel(options) as target:
        # A window of `why` has its start, which costs most, and its first search for awaits.
        for command, goal, windows in (
            (Command(options, "Looking", "why"), 5, 30),
            (Command(options, "Watching", "watch"), 0.5, 120),
        ):
            ours, peer = percent_lost(target, "served", options.count(windows), options, command)
            yield Row(f"Throughput lost on Kestrel to {command.name}", "%", ours, peer, at_most=goal)
    yield from memory(options)
