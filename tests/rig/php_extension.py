"""The tracing extension, built for each PHP, and its switch."""

import contextlib
import ctypes
import functools
import mmap
import os
import signal
import struct
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from rig import php, tools
from rig.child import Child, wait_until
from rig.hotprobe import Hotprobe, Run

COMMANDS = "trace/commands.php"
# Debian has no C++ headers for musl. Those for glibc do, since the extension takes only inline code.
MUSL_FLAGS = [
    "-specs=/usr/lib/x86_64-linux-musl/musl-gcc.specs",
    "-isystem/usr/include/c++/12",
    "-isystem/usr/include/x86_64-linux-gnu/c++/12",
    "-idirafter/usr/include",
    "-idirafter/usr/include/x86_64-linux-gnu",
    "-D__GLIBC_PREREQ(major,minor)=0",
]


def _php_config(version: str) -> Path:
    if version != "8.4":
        return php.php_config(version)
    headers = next((php.binary(version).parents[1] / "usr/include/php").iterdir())
    stand_in = tools.scratch() / "php-config"
    stand_in.write_text(f"#!/bin/sh\necho {headers}\n")
    stand_in.chmod(0o755)
    return stand_in


@functools.cache
def built(version: str = php.DEBIAN) -> Path:
    """Where any user can read it."""
    if tools.GUEST:
        return tools.public(tools.installed(tools.NATIVE_BUILD / "php/hotprobe.so"))
    library = tools.scratch() / "hotprobe.so"
    command = [tools.ROOT / "probes/php/build.sh", _php_config(version), library]
    flags = " ".join(["-Werror", *MUSL_FLAGS * (version == php.MUSL)])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={**os.environ, "CXXFLAGS": flags})
    return library


@functools.cache
def thread_starter(version: str) -> Path:
    """An extension that serves requests on threads, as FrankenPHP or Apache's threaded modules do."""
    library = tools.scratch() / "threads.so"
    includes = subprocess.check_output([_php_config(version), "--includes"], text=True).split()
    source = php.SCRIPTS / "threads/threads.cpp"
    subprocess.run(
        [tools.program("g++"), "-std=c++20", "-shared", "-fPIC", *includes, source, "-o", library], check=True
    )
    return library


def loaded(version: str = php.DEBIAN) -> dict[str, object]:
    """The settings that load it."""
    return {"extension": built(version)}


def files_of(pid: int) -> list[Path]:
    """The extension's files that the process has open."""
    descriptors = Path(f"/proc/{pid}/fd").iterdir()
    return [path for path in descriptors if "memfd:hotprobe-php" in os.path.realpath(path)]


def start_tracing(hotprobe: Hotprobe, *arguments: object) -> Run:
    """Returns once the switch is on."""
    run = hotprobe.start("trace", *arguments)
    line = run.stderr.next()
    assert line and line.startswith("Tracing"), run.stderr.text(1)
    return run


def ask(target: Child, command: str) -> list[str]:
    """Runs a command of COMMANDS, and returns the lines that it printed."""
    target.send(command)
    lines: list[str] = []
    while (line := target.stdout.next()) != "done\n":
        assert line is not None, f"the script ended:\n{lines}{target.stderr.text(1)}"
        lines.append(line.strip())
    return lines


def wait_for_switch(target: Child, state: str) -> None:
    wait_until(lambda: ask(target, "state") == [state], f"the switch to be {state}")


def wait_until_read(pid: int) -> None:
    """Until hotprobe has emptied the ring of the process."""

    def is_empty() -> bool:
        with files_of(pid)[0].open("rb") as file:
            header = file.read(Switch.RING)
        return header[Switch.READ_POSITION :][:8] == header[Switch.WRITE_POSITION :][:8]

    wait_until(is_empty, "the ring to be read")


@contextlib.contextmanager
def paused(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Switch:
    """Flips the switch faster than a thousand hotprobes could. The layout is probes/wire/php_trace.h's."""

    SESSION, LEASE_END, DOORBELL, SETTINGS, READ_POSITION, WRITE_POSITION = 64, 72, 80, 84, 2176, 2240
    ROOM, CHUNK_TABLE, CHUNKS = 2184, 2280, 512
    RING, CHUNK_BYTES, SPARE_BYTES, REQUEST_END = 4096, 256 << 10, 4096, 2

    def __init__(self, pid: int) -> None:
        with files_of(pid)[0].open("r+b") as file:
            self._memory = mmap.mmap(file.fileno(), 0)
        assert struct.unpack_from("8sI", self._memory) == (b"phptrace", 3)
        self._on = False
        self._session = 0
        struct.pack_into("IIB", self._memory, self.SETTINGS, 1, 1000, 0)
        self._word(self.ROOM).value = 8 << 20

    def _offset_of(self, position: int) -> int:
        number, within = divmod(position, self.CHUNK_BYTES)
        (chunk,) = struct.unpack_from("H", self._memory, self.CHUNK_TABLE + 2 * (number % self.CHUNKS))
        return self.RING + int(chunk) * (self.CHUNK_BYTES + self.SPARE_BYTES) + within

    def _word(self, offset: int) -> ctypes.c_uint64:
        return ctypes.c_uint64.from_buffer(self._memory, offset)

    def _set(self, session: int) -> None:
        self._word(self.LEASE_END).value = time.time_ns() + 2 * 10**9
        self._word(self.SESSION).value = session
        doorbell = ctypes.c_uint32.from_buffer(self._memory, self.DOORBELL)
        doorbell.value += 1
        futex, wake = 202, 1
        ctypes.CDLL(None).syscall(futex, ctypes.byref(doorbell), wake, 1, None, None, 0)

    def flip_and_wait(self) -> None:
        """Returns once the program has acted: it has written something, or its last record is an end."""
        self._on = not self._on
        self._session += 1
        start = self._word(self.WRITE_POSITION).value
        self._word(self.READ_POSITION).value = start

        def has_acted() -> bool:
            self._set(self._session if self._on else 0)
            end = self._word(self.WRITE_POSITION).value
            if self._on:
                return end != start
            last = struct.unpack_from("HBB", self._memory, self._offset_of(end - 16))
            return last == (16, self.REQUEST_END, 1)

        wait_until(has_acted, "the program to follow the switch", step=0.0001)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._set(0)
