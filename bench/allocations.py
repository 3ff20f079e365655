"""Throughput that Kestrel loses to `record -e alloc`."""

from collections.abc import Iterator

from frame.profilers import Listing, Peer
from frame.results import Options, Row
from frame.targets import loaded_kestrel, spare_core
from frame.throughput import percent_lost


class PeerAllocations(Peer):
    profile = "gc-verbose"


def run(options: Options) -> Iterator[Row]:
    profilers = Listing(spare_core(options), "-e", "alloc"), PeerAllocations(spare_core(options))
    with loaded_kestrel(options) as target:
        ours, peer = percent_lost(target, "served", options.count(60), options, *profilers)
    yield Row("Throughput lost on Kestrel to record -e alloc", "%", ours, peer, at_most=3)
