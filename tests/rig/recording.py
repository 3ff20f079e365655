"""Writes .hotprobe files from src/profile/README.md, so that a test knows every sample and time in them."""

import itertools
import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

SECOND = 10**9
PERIOD = 10**7
EVENTS = ["cpu", "wall", "alloc", "lock", "exception"]
HEADER = b"\x89HOTPROBE\r\n\x1a" + struct.pack("<I", 1)
RUNNING, WAITING = 1, 2


@dataclass
class Run:
    """`count` consecutive samples of one stack, each of PERIOD. They follow the thread's earlier ones."""

    stack: str
    count: int = 1
    event: str = "cpu"
    thread: str = "main"
    labels: Mapping[str, str] = field(default_factory=dict)
    trace: str = ""


@dataclass
class Chunk:
    start: int
    runs: Sequence[Run]
    seconds: int = 10
    pid: int = 7
    command: str = "dotnet Shop.dll"
    process_labels: Mapping[str, str] = field(default_factory=dict)
    lost: int = 0
    # Threads that end with this chunk.
    ended: Sequence[str] = ()
    requests: int | None = None
    trigger: Mapping[str, str] | None = None  # its attributes


def number(value: int) -> bytes:
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def _value(item: object) -> bytes:
    if isinstance(item, str):
        return number(len(item.encode())) + item.encode()
    if isinstance(item, Mapping):
        return number(len(item)) + _values(itertools.chain(*sorted(item.items())))
    assert isinstance(item, int)
    return number(item)


def _values(items: Iterable[object]) -> bytes:
    return b"".join(map(_value, items))


def _table(rows: Sequence[Sequence[object]]) -> bytes:
    return number(len(rows)) + b"".join(map(_values, zip(*rows)))


def _differences(column: Iterable[int]) -> bytes:
    steps = [after - before for before, after in itertools.pairwise([0, *column])]
    return _values(2 * step if step >= 0 else -2 * step - 1 for step in steps)


def _body(chunk: Chunk) -> bytes:
    start, end = chunk.start * SECOND, (chunk.start + chunk.seconds) * SECOND
    threads = list(dict.fromkeys(run.thread for run in chunk.runs))
    frames: dict[str, int] = {}
    stacks: dict[tuple[int, int], int] = {}
    label_sets: list[Mapping[str, str]] = [{}]
    clocks: dict[tuple[str, str], int] = {}
    samples, times = [], []
    for run in chunk.runs:
        stack = 0
        for name in run.stack.split(";"):
            stack = stacks.setdefault((stack, frames.setdefault(name, len(frames))), len(stacks) + 1)
        if run.labels not in label_sets:
            label_sets.append(run.labels)
        state = WAITING if run.event == "wall" else RUNNING
        row = [EVENTS.index(run.event), state, threads.index(run.thread), stack, PERIOD, 1]
        for _ in range(run.count):
            samples.append([*row, label_sets.index(run.labels)])
            times.append(clocks.setdefault((run.thread, run.event), start))
            clocks[run.thread, run.event] += PERIOD

    if chunk.trigger:
        label_sets.append(chunk.trigger)
    events = sorted({EVENTS.index(run.event) for run in chunk.runs})
    ids = [zlib.crc32(name.encode()) % 10_000 for name in threads]
    ends = [[name in chunk.ended] * 2 for name in threads]
    losses = [["the ring was full", chunk.lost]] if chunk.lost else []
    sections = {
        1: _values([start, end, "probe", 0, "", len(events), *events, 0]) + bytes(8 + 8),
        2: _table([[chunk.pid, chunk.pid, SECOND, chunk.command, "dotnet", "10.0.0", chunk.process_labels]])
        + b"\0",
        3: _table([[id, 0, id, id, name, False, *flags] for id, name, flags in zip(ids, threads, ends)])
        + _differences([start] * len(threads))
        + _differences([end] * len(threads)),
        4: _table(
            [[name.rpartition(".")[2], name.rpartition(".")[0], "Shop", "", 0, 1, ""] for name in frames]
        ),
        5: _table([[0], *([frame] for _, frame in stacks)])
        + _differences([0, *(caller for caller, _ in stacks)]),
        6: _values([len(label_sets), *label_sets]),
        7: _table(samples) + _differences(times),
        10: _table(losses) + _differences([start] * len(losses)) + _differences([end] * len(losses)),
    }
    if chunk.trigger:
        sections[8] = _table([[2**32 - 1, "trigger", len(label_sets) - 1]]) + _differences([start]) * 2
    if chunk.requests is not None:
        sections[12] = _values([True, chunk.requests])
    if any(run.trace for run in chunk.runs):
        traces = list(dict.fromkeys(["", *(run.trace for run in chunk.runs)]))
        of_samples = [traces.index(run.trace) for run in chunk.runs for _ in range(run.count)]
        sections[14] = _table([[trace, trace[:16], 0] for trace in traces]) + _values(
            of_samples + [0] * bool(chunk.trigger)
        )
    return b"".join(number(key) + number(len(section)) + section for key, section in sorted(sections.items()))


def zstd_frame(body: bytes, zeros: int = 0) -> bytes:
    """Of blocks that are not compressed, and then of runs of zeros, which take 4 bytes for 128 KiB."""
    most = 128 << 10
    blocks = [(0, len(piece), piece) for at in range(0, len(body), most) if (piece := body[at:][:most])]
    blocks += [(1, min(most, zeros - at), b"\0") for at in range(0, zeros, most)]
    out = b"\x28\xb5\x2f\xfd\x80\x38" + struct.pack("<I", len(body) + zeros)
    for index, (kind, size, content) in enumerate(blocks):
        out += (size << 3 | kind << 1 | (index == len(blocks) - 1)).to_bytes(3, "little") + content
    return out


def _block(tag: bytes, payload: bytes) -> bytes:
    head = tag + struct.pack("<II", len(payload), zlib.crc32(payload))
    return head + struct.pack("<I", zlib.crc32(head)) + payload


def file_of(*payloads: bytes) -> bytes:
    return HEADER + b"".join(_block(b"CHNK", payload) for payload in payloads) + _block(b"DONE", b"")


def encode(*chunks: Chunk) -> bytes:
    return file_of(*(zstd_frame(_body(chunk)) for chunk in chunks))


def folded(chunks: Iterable[Chunk], event: str = "cpu") -> dict[str, int]:
    """What merging them must give, in the microseconds of a folded file."""
    weights: dict[str, int] = {}
    for run in (run for chunk in chunks for run in chunk.runs if run.event == event):
        weights[run.stack] = weights.get(run.stack, 0) + run.count * PERIOD // 1000
    return weights
