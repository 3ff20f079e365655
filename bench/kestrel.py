"""Throughput that Kestrel loses under wrk."""

from collections.abc import Iterator

from frame.results import Options, Row
from frame.targets import loaded_kestrel
from frame.throughput import percent_lost


def run(options: Options) -> Iterator[Row]:
    with loaded_kestrel(options) as target:
        ours, peer = percent_lost(target, "served", options.count(120), options)
    yield Row("Throughput lost on Kestrel", "%", ours, peer, at_most=0.5)
