"""Throughput that Kestrel loses to the perf engine, once the rundown is over."""

from collections.abc import Iterator

from frame.profilers import Ours
from frame.results import Options, Row
from frame.targets import loaded_kestrel, spare_core
from frame.throughput import percent_lost
from rig import procfs
from rig.child import Child, wait_until


class PerfEngine(Ours):
    def start(self, pid: int) -> Child:
        run = self.hotprobe.start_recording(
            pid, "--engine", "perf", "-o", self.recording, through=self._through
        )
        # Each EventPipe session has a relay process, and the rundown's ends first.
        wait_until(lambda: len(procfs.children(run.process.pid)) <= 1, "the rundown to end")
        return run


def run(options: Options) -> Iterator[Row]:
    with loaded_kestrel(options) as target:
        ours, peer = percent_lost(
            target, "served", options.count(40), options, PerfEngine(spare_core(options))
        )
    yield Row("Throughput lost on Kestrel, perf engine", "%", ours, peer)
