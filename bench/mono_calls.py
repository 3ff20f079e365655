"""10 million of MonoVM's enter and leave events, from a synthesised file to a call tree."""

import json
import os
import random
import time
from collections.abc import Iterator
from pathlib import Path

from frame.results import Estimate, Options, Row
from rig import tools
from rig.hotprobe import BINARY
from rig.mono_stream import ENTER, LEAVE, MAIN, Stream

EVENTS = 10_000_000
CALLS_IN_TREE, METHODS, DEEPEST, THREADS = 5000, 500, 30, 4


def tree(seed: int) -> list[tuple[int, str]]:
    choices = random.Random(seed)
    events: list[tuple[int, str]] = []
    open_calls: list[str] = []
    for _ in range(CALLS_IN_TREE):
        while open_calls and (len(open_calls) == DEEPEST or choices.random() < 0.45):
            events.append((LEAVE, open_calls.pop()))
        open_calls.append(f"Shop.Cart::Method{choices.randrange(METHODS)}")
        events.append((ENTER, open_calls[-1]))
    return events + [(LEAVE, name) for name in reversed(open_calls)]


def timed(output: Path, *arguments: str | Path) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    started = time.monotonic()
    redirect = [(os.POSIX_SPAWN_OPEN, 1, str(output), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)]
    pid = os.posix_spawn(BINARY, (BINARY, *arguments), os.environ, file_actions=redirect)
    _, status, usage = os.wait4(pid, 0)
    assert status == 0, f"{arguments[0]} failed"
    return time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6


def run(options: Options) -> Iterator[Row]:
    folder = tools.scratch()
    trace, summary, folded = (folder / name for name in ("calls.nettrace", "summary.json", "calls.folded"))
    events = options.size(EVENTS)
    trees = events // (2 * CALLS_IN_TREE)
    with trace.open("wb") as file:
        stream = Stream(file)
        stream.repeat(tree(options.seed), trees, [MAIN + 8 * number for number in range(THREADS)])
        stream.finish()

    converts, summaries = [], []
    for _ in range(options.count(5)):
        converts.append(timed(summary, "convert", trace, folded))
        summaries.append(timed(summary, "trace", trace, "--summary", "--json")[0])
    totals = json.loads(summary.read_text())
    assert totals["calls"] == trees * CALLS_IN_TREE, "calls are missing"
    in_tree_us = sum(int(line.split()[-1]) for line in folded.read_text().splitlines())
    assert in_tree_us * 1000 == sum(row["self_ns"] for row in totals["rows"]), "the tree's time differs"

    seconds, megabytes = (Estimate.mean(values) for values in zip(*converts))
    yield Row(f"{events:,} enter and leave events to a call tree", "s", seconds, at_most=3 * options.scale)
    yield Row("Its peak memory", "MB", megabytes)
    yield Row("The same to the summary of trace", "s", Estimate.mean(summaries), at_most=3 * options.scale)
