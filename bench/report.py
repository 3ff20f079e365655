"""The HTML report of a million samples in 100,000 stacks and requests, beside speedscope."""

import json
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from frame.results import Estimate, Options, Row
from rig import tools, viewer
from rig.hotprobe import BINARY

SAMPLES, STACKS = 1_000_000, 100_000


def convert(recording: Path, out: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes."""
    started = time.monotonic()
    pid = os.posix_spawn(BINARY, [str(BINARY), "convert", str(recording), str(out)], os.environ)
    _, status, usage = os.wait4(pid, 0)
    assert status == 0, f"convert to {out.name} failed"
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def speedscope_page() -> Path:
    pages = sorted(tools.CACHE.glob("speedscope-*/dist/release/index.html"))
    if not pages:
        raise tools.Missing("speedscope is not installed: run scripts/setup.sh e2e")
    return pages[-1]


def run(options: Options) -> Iterator[Row]:
    speedscope = speedscope_page()
    folder = tools.scratch()
    recording, page, export = (folder / f"large.{end}" for end in ("hotprobe", "html", "speedscope.json"))
    subprocess.run([viewer.program("large_recording"), recording, str(SAMPLES), str(STACKS)], check=True)
    # speedscope gets the CPU samples summed by stack. With each sample's place in time, its file
    # is ten times the size, and its loading too slow to repeat.
    convert(recording, folder / "large.folded")
    convert(folder / "large.folded", export)
    (folder / "large.folded").unlink()

    taken: dict[str, list[float]] = defaultdict(list)
    for _ in range(options.count(5)):
        for name, value in zip(("convert", "convert cpu", "memory"), convert(recording, page)):
            taken[name].append(value)
        ours = json.loads(viewer.run("timing", page))
        peer = json.loads(viewer.run("timing", speedscope, export))
        for suffix, key in (("", "seconds"), (" cpu", "cpuSeconds")):
            taken["load" + suffix].append(ours["load"][key])
            taken["peer" + suffix].append(peer["load"][key])
        taken["zoom"].append(1000 * max(zoom["seconds"] for zoom in ours["zooms"]))
        taken["click"].append(max(ours["clicks"].values()))
    mean = {name: Estimate.mean(values) for name, values in taken.items()}

    def size(path: Path) -> Estimate:
        return Estimate(path.stat().st_size / 1e6)

    yield Row("Making the report of 1 million samples", "s", mean["convert"], at_most=2)
    yield Row("Its CPU time", "s", mean["convert cpu"])
    yield Row("Its peak memory", "MB", mean["memory"], at_most=300)
    yield Row("The size of the page", "MB", size(page), size(export), "speedscope", at_most=10)
    yield Row(
        "Opening it, to the first flame graph", "s", mean["load"], mean["peer"], "speedscope", at_most=1.5
    )
    yield Row(
        "CPU time of the page's main thread for that", "s", mean["load cpu"], mean["peer cpu"], "speedscope"
    )
    yield Row("The slowest of 7 zooms, from click to frame", "ms", mean["zoom"], at_most=100)
    yield Row("The slowest click on a view, a request or an endpoint", "ms", mean["click"], at_most=100)
