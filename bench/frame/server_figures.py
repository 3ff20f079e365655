"""The server's figures for one store, from a real recording of Kestrel under load."""

import functools
import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from frame.results import Estimate, Options, Row
from frame.targets import loaded_kestrel
from rig import procfs, tools, viewer
from rig.child import PATIENCE_S
from rig.hotprobe import Hotprobe
from rig.server import Server

PROCESSES, HOUR_PROCESSES = 2000, 10
HOUR, DAY = 3600, 86_400


@functools.cache
def _recording(options: Options) -> Path:
    path = tools.scratch() / "kestrel.hotprobe"
    with loaded_kestrel(options) as target:
        seconds = options.length(30)
        with Hotprobe().start("record", target.pid, "-d", seconds, "-o", path) as run:
            run.finish(timeout=seconds + PATIENCE_S)
    return path


def _load(*words: object) -> str:
    command = [str(word) for word in (viewer.program("server_load"), *words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _children_cpu_seconds() -> float:
    """Of those that still run: the server, and ClickHouse."""
    lists = Path("/proc/self/task").glob("*/children")
    return sum(procfs.cpu_seconds(int(pid)) for path in lists for pid in path.read_text().split())


def _peak_megabytes(pid: int) -> float:
    (line,) = (line for line in procfs.read(pid, "status").splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) * 1024 / 1e6


def _flame_graph_ms(
    server: Server, service: str, start: int, end: int, options: Options, **more: str
) -> Estimate:
    """What the page asks for. The edges lie on no roll-up's border, and differ each time."""
    taken = []
    for window in range(options.count(10) + 1):
        began = time.monotonic()
        edges = {"from_": start + 7 + 13 * window, "to": end - 11 - 17 * window}
        answer = server.get("profile", service=service, format="view", **edges, **more)
        taken.append(1000 * (time.monotonic() - began))
        assert int(answer.headers["Hotprobe-Profiles"]) > 0
    return Estimate.mean(taken[1:])


def figures(options: Options, name: str, store: str) -> Iterator[Row]:
    """The goals are for SQLite at scale 1."""
    recording, data = _recording(options), tools.scratch() / "data"
    flags = ("--store", store, "--max-size", 0)
    scale = options.scale

    def row(what: str, unit: str, value: Estimate, at_most: float | None = None) -> Row:
        return Row(
            f"{name}: {what}", unit, value, at_most=at_most if store == "sqlite" and scale == 1 else None
        )

    def fill(service: str, processes: int, start: int, end: int, mode: str = "fill") -> Any:
        return json.loads(_load(mode, recording, store, data, service, processes, start, end))

    end = int(time.time()) // DAY * DAY - DAY - 5000
    week_processes, week = max(1, round(scale)), round(7 * DAY * min(1, scale))
    filled = fill("week", week_processes, end - week, end)
    with Server(data, *flags) as server:
        stored = server.metrics()["hotprobe_server_store_bytes"]
        server.stop()
    days = week_processes * week / DAY
    yield row("disk for a day of one busy process", "MB", Estimate(stored / days / 1e6), 50)
    yield row("that, of the same as gzipped pprof", "%", Estimate(100 * stored / filled["pprof_bytes"]), 30)

    hour_processes = max(1, round(HOUR_PROCESSES * scale))
    filled = fill("hour", hour_processes, end - HOUR, end)
    with Server(data, *flags) as server:
        hour = _flame_graph_ms(server, "hour", end - HOUR, end, options)
        yield row(f"flame graph of an hour of {hour_processes} processes", "ms", hour, 100)
        long = _flame_graph_ms(server, "week", end - week, end, options)
        yield row(f"flame graph of {week / DAY:.2g} days of {week_processes}", "ms", long, 200)
        server.stop()

    day = round(DAY * min(1, scale))
    trace_id = fill("day", 1, end - day, end, "fill-requests")["trace_id"]
    with Server(data, *flags) as server:
        one = _flame_graph_ms(server, "day", end - HOUR, end, options, endpoint="/page7")
        yield row("an hour of one endpoint among 500", "ms", one, 100)
        trace = _flame_graph_ms(server, "day", end - 2 * day, end, options, trace_id=trace_id)
        yield row(f"one trace id in {day / DAY:.2g} days", "ms", trace, 500)
        server.stop()

    processes, rounds = round(PROCESSES * scale), 3 if scale == 1 else 1
    one_core = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    with Server(data, *flags, through=one_core) as server:
        before, began = _children_cpu_seconds(), time.monotonic()
        _load("send", recording, server.url, processes, rounds)
        elapsed, uploads = time.monotonic() - began, processes * rounds
        # The run is too short for the roll-ups of an hour, so their cost is taken from above.
        cpu_s = (_children_cpu_seconds() - before) / uploads + filled["rollup_cpu_seconds"] / filled[
            "profiles"
        ]
        assert server.metrics()["hotprobe_server_profiles_total"] == uploads
        what = f"{processes} processes that upload every 10 s"
        yield row(f"{what}, share of one core", "%", Estimate(100 * cpu_s * processes / 10), 100)
        yield row("the server's peak memory", "MB", Estimate(_peak_megabytes(server.process.pid)), 300)
        yield row("CPU time for an upload", "ms", Estimate(1000 * cpu_s), 0.5)
        yield row(
            "size of an upload",
            "KB",
            Estimate(server.metrics()["hotprobe_server_upload_bytes_total"] / uploads / 1e3),
        )
        yield row("uploads acknowledged", "a second", Estimate(uploads / elapsed))
        server.stop()
