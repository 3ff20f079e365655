"""Throughput that Kestrel loses to `record -e alloc`."""

import time
from collections.abc import Iterator

from frame.profilers import Ours, Peer
from frame.results import Options, Row
from frame.targets import loaded_kestrel, spare_core
from frame.throughput import percent_lost
from rig.child import Child

# The list of the code comes once, at the start, and would be much of so short a window.
LISTING_S = 0.3


class OurAllocations(Ours):
    def start(self, pid: int) -> Child:
        running = self.hotprobe.start_recording(
            pid, "-e", "alloc", "-o", self.recording, through=self._through
        )
        time.sleep(LISTING_S)
        return running


class PeerAllocations(Peer):
    profile = "gc-verbose"


def run(options: Options) -> Iterator[Row]:
    profilers = OurAllocations(spare_core(options)), PeerAllocations(spare_core(options))
    with loaded_kestrel(options) as target:
        ours, peer = percent_lost(target, "served", options.count(40), options, *profilers)
    yield Row("Throughput lost on Kestrel to record -e alloc", "%", ours, peer, at_most=3)
