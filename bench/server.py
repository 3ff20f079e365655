"""Ingest, queries and disk of the server with its embedded store."""

from collections.abc import Iterator

from frame.results import Options, Row
from frame.server_figures import figures


def run(options: Options) -> Iterator[Row]:
    yield from figures(options, "SQLite", "sqlite")
