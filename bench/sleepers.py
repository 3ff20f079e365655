"""Throughput that one working thread loses, beside few and many sleeping ones."""

from collections.abc import Iterator

from frame.results import Options, Row
from frame.targets import target_cores
from frame.throughput import percent_lost
from rig.workload import HostWorkload


def run(options: Options) -> Iterator[Row]:
    for sleepers, goal in ((5, 0.5), (200, 0.5)):
        with HostWorkload("spin", f"sleepers {sleepers}", through=target_cores(options)) as target:
            ours, peer = percent_lost(target, "work", options.count(40), options)
        yield Row(f"Throughput lost, {sleepers} sleeping threads", "%", ours, peer, at_most=goal)
