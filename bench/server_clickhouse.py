"""The same as `server`, on one ClickHouse node that shares the machine."""

from collections.abc import Iterator

from frame.results import Options, Row
from frame.server_figures import figures
from rig.clickhouse import Cluster


def run(options: Options) -> Iterator[Row]:
    with Cluster() as cluster:
        # Without the tests' options, so that batches are as in production.
        yield from figures(options, "ClickHouse", cluster.url().partition("?")[0])
