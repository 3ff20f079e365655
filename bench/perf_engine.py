"""Throughput that Kestrel loses to the perf engine, once the rundown is over."""

from collections.abc import Iterator

from frame.profilers import Listing
from frame.results import Estimate, Options, Row
from frame.targets import loaded_kestrel, spare_core
from frame.throughput import percent_lost


def run(options: Options) -> Iterator[Row]:
    with loaded_kestrel(options) as target:
        profiler = Listing(spare_core(options), "--engine", "perf")
        ours, peer = percent_lost(target, "served", options.count(60), options, profiler)
    yield Row("Throughput lost on Kestrel, perf engine", "%", ours, peer, at_most=1.5)
    yield Row("  hotprobe's CPU time before that", "ms", Estimate.mean(profiler.start_costs_ms))
