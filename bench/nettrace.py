"""A real trace of Kestrel to speedscope, beside dotnet-trace convert; then one ten times as long."""

import struct
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from frame.results import Estimate, Options, Row
from rig import tools
from rig.child import wait_until
from rig.dotnet_trace import collecting
from rig.hotprobe import BINARY
from rig.load import Load
from rig.workload import HostWorkload

MEGABYTES = 100
COPIES = 10
TRACE_OBJECT_END = 102


def record(trace: Path, megabytes: int) -> None:
    with HostWorkload("sleepers 100 20") as target, Load(target.ask("web"), 32):
        with collecting(target, trace):
            wait_until(lambda: trace.stat().st_size >= megabytes * 1e6, "the trace to grow", 3600, 0.1)


def blocks_of(trace: bytes) -> Iterator[tuple[bytes, bytes]]:
    """What comes before each block's size, and its body."""
    at = TRACE_OBJECT_END
    while trace[at] != 1:
        size_at = at + 16 + int.from_bytes(trace[at + 11 : at + 15], "little")
        body_at = (size_at + 7) // 4 * 4
        end = body_at + int.from_bytes(trace[size_at : size_at + 4], "little")
        yield trace[at:size_at], trace[body_at:end]
        at = end + 1


def later(head: bytes, body: bytes, ticks: int) -> bytes:
    """In a block of events, every time but the first is a difference."""
    if b"SPBlock" in head:
        return struct.pack("<q", struct.unpack_from("<q", body)[0] + ticks) + body[8:]
    if b"EventBlock" not in head or len(body) <= 20:
        return body
    flags, start, end = body[20], 21, 21
    for _ in range(1 + sum(count for flag, count in ((1, 1), (2, 3), (4, 1), (8, 1)) if flags & flag)):
        start = end
        while body[end] & 0x80:
            end += 1
        end += 1
    ticks += sum((byte & 0x7F) << 7 * i for i, byte in enumerate(body[start:end]))
    return body[:start] + bytes(ticks >> 7 * i & 0x7F | (0x80 if i < 8 else 0) for i in range(9)) + body[end:]


def lengthen(trace: Path, out: Path) -> None:
    """The same stacks, so that only the length differs."""
    content = trace.read_bytes()
    blocks = list(blocks_of(content))
    (start,) = struct.unpack_from("<q", content, TRACE_OBJECT_END - 33)
    span = (
        max(struct.unpack_from("<q", body, 12)[0] for head, body in blocks if b"EventBlock" in head) - start
    )
    with out.open("wb") as file:
        file.write(content[:TRACE_OBJECT_END])
        for copy in range(COPIES):
            for head, body in blocks:
                body = later(head, body, copy * span)
                file.write(head + struct.pack("<I", len(body)))
                file.write(bytes(-file.tell() % 4) + body + b"\6")
        file.write(b"\1")


def measure(*command: str | Path) -> tuple[float, float]:
    """Seconds and peak megabytes. GNU time starts it, or our own size would count as its peak."""
    figure = tools.scratch() / "kilobytes"
    started = time.monotonic()
    subprocess.run(
        [tools.program("time"), "-f%M", "-o", figure, *command], stdout=subprocess.DEVNULL, check=True
    )
    return time.monotonic() - started, int(figure.read_text()) * 1024 / 1e6


def run(options: Options) -> Iterator[Row]:
    folder = tools.scratch()
    trace, long, out = folder / "app.nettrace", folder / "long.nettrace", folder / "out.speedscope.json"
    record(trace, options.size(MEGABYTES))
    ours, peer = [], []
    for _ in range(options.count(1)):
        ours.append(measure(BINARY, "convert", trace, out))
        peer.append(
            measure(
                tools.program("dotnet-trace"),
                "convert",
                trace,
                "--format",
                "Speedscope",
                "-o",
                folder / "peer",
            )
        )
    (seconds, memory), (peer_seconds, peer_memory) = (map(Estimate.mean, zip(*runs)) for runs in (ours, peer))
    size = f"{trace.stat().st_size / 1e6:.0f} MB"
    yield Row(
        f"A nettrace of {size} to speedscope", "s", seconds, peer_seconds, at_most=peer_seconds.value / 10
    )
    yield Row("Its peak memory", "MB", memory, peer_memory, at_most=peer_memory.value / 5)

    lengthen(trace, long)
    long_seconds, long_memory = measure(BINARY, "convert", long, out)
    size = f"{long.stat().st_size / 1e6:.0f} MB"
    yield Row(
        f"Time for {size}, over that", "times", Estimate(long_seconds / seconds.value), at_most=COPIES * 1.2
    )
    yield Row("Its peak memory, over that", "times", Estimate(long_memory / memory.value), at_most=1.5)
