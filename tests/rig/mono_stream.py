"""Writes a nettrace as MonoVM on an arm64 iPhone would, by our reading of its sources.

It has what the runtime of monovm.py lacks: threads, 64-bit ids, Mach ticks, tail calls, locks and losses.
"""

import struct
from collections.abc import Sequence
from typing import BinaryIO

PROFILER = "Microsoft-DotNETRuntimeMonoProfiler"
RUNTIME = "Microsoft-Windows-DotNETRuntime"
RUNDOWN = RUNTIME + "Rundown"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"
ENTER, LEAVE, TAIL_CALL, EXCEPTION_LEAVE = 29, 30, 31, 32

TICKS_PER_MS = 24_000
TAG = 0xB400007C00000000
MAIN, WORKER = TAG + 0x1000, TAG + 0x2000
CODE_BYTES = 0x100


def text(value: str) -> bytes:
    return (value + "\0").encode("utf-16le")


def ids(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def _varint(value: int) -> bytes:
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


class Stream:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._types: dict[tuple[str, int], int] = {}
        self._sequences: dict[int, int] = {}
        self._methods: dict[str, int] = {}
        self._stacks = 0
        self.ticks = 0
        file.write(b"Nettrace" + struct.pack("<i", 20) + b"!FastSerialization.1")
        self._open("Trace", 4)
        file.write(
            struct.pack("<8hqq4iB", 2025, 1, 3, 1, 12, 0, 0, 0, 0, TICKS_PER_MS * 1000, 8, 7, 6, 10**6, 6)
        )

    def _open(self, name: str, version: int) -> None:
        self._file.write(struct.pack("<3B3i", 5, 5, 1, version, version, len(name)) + name.encode() + b"\6")

    def _block(self, name: str, body: bytes) -> None:
        self._open(name, 2)
        self._file.write(struct.pack("<i", len(body)))
        self._file.write(bytes(-self._file.tell() % 4) + body + b"\6")

    def _records(self, name: str, records: bytes) -> None:
        self._block(name, struct.pack("<HHqq", 20, 1, 0, self.ticks) + records)

    def _type(self, provider: str, event: int) -> int:
        if (provider, event) not in self._types:
            number = self._types[provider, event] = len(self._types) + 1
            row = (
                struct.pack("<i", number)
                + text(provider)
                + struct.pack("<i", event)
                + bytes(2 + 8 + 4 + 4 + 4)
            )
            self._records("MetadataBlock", b"\x80\0" + _varint(len(row)) + row)
        return self._types[provider, event]

    def _first(self, provider: str, event: int, payload: bytes, thread: int, stack: int = 0) -> bytes:
        before = self._sequences.get(thread, 0)
        self._sequences[thread] = before + 1
        fields = (
            self._type(provider, event),
            before,
            thread,
            0xFFFFFFFF,
            thread,
            stack,
            self.ticks,
            len(payload),
        )
        return b"\x8f" + b"".join(map(_varint, fields)) + payload

    def method(self, name: str) -> int:
        """The id of "Type::Method". It is also where its code starts."""
        return self._methods.setdefault(name, TAG + CODE_BYTES * (len(self._methods) + 1))

    def event(
        self,
        ms: float,
        event: int,
        payload: bytes = b"",
        thread: int = MAIN,
        stack: Sequence[str] = (),
        provider: str = PROFILER,
    ) -> None:
        """The stack is leaf first."""
        self.ticks = round(ms * TICKS_PER_MS)
        if stack:
            self._stacks += 1
            addresses = ids(*map(self.method, stack))
            self._block("StackBlock", struct.pack("<3i", self._stacks, 1, len(addresses)) + addresses)
        self._records(
            "EventBlock", self._first(provider, event, payload, thread, self._stacks if stack else 0)
        )

    def call(self, ms: float, event: int, name: str, thread: int = MAIN) -> None:
        self.event(ms, event, ids(self.method(name)), thread)

    def lose(self, events: int, thread: int = MAIN) -> None:
        self._sequences[thread] = self._sequences.get(thread, 0) + events

    def repeat(self, calls: Sequence[tuple[int, str]], times: int, threads: Sequence[int]) -> None:
        """Each time is a block of these events, a microsecond apart. The threads take turns."""
        step = TICKS_PER_MS // 1000
        rest = b"".join(
            bytes([1, self._type(PROFILER, event), step]) + ids(self.method(name))
            for event, name in calls[1:]
        )
        for turn in range(times):
            thread = threads[turn % len(threads)]
            first = self._first(PROFILER, calls[0][0], ids(self.method(calls[0][1])), thread)
            self._sequences[thread] += len(calls) - 1
            self.ticks += step * len(calls)
            self._records("EventBlock", first + rest)

    def finish(self, major: int | None = 8) -> None:
        """With the rundown of that version of .NET, unless it is None. All code is compiled ahead of time."""
        if major is not None:
            ms, module, instance = self.ticks / TICKS_PER_MS, TAG + 1, struct.pack("<H", 9)
            versions = struct.pack("<9H", 4, major, 0, 0, 0, major, major, 0, 0)
            self.event(ms, 187, instance + versions + bytes(5 + 2 + 16 + 2), provider=RUNDOWN)
            for name, method in self._methods.items():
                names = b"".join(map(text, (*name.split("::"), "void()")))
                for extent in (0, 1 << 28):  # MonoVM announces such a method as both hot and cold
                    body = ids(method, module, method) + struct.pack("<3I", CODE_BYTES, 0, extent)
                    self.event(ms, 144, body + names + instance, provider=RUNDOWN)
            self.event(ms, 154, ids(module, 0, 0) + text("Shop.dll") + text("") + instance, provider=RUNDOWN)
            self.event(ms, 146, instance, provider=RUNDOWN)
        self._file.write(b"\1")
