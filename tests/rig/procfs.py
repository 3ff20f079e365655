"""What the kernel says about a process, read independently of hotprobe."""

import contextlib
import os
import time
from pathlib import Path


def read(pid: int, name: str) -> str:
    return Path(f"/proc/{pid}/{name}").read_text(errors="replace")


def fields(pid: int, name: str = "status") -> dict[str, str]:
    pairs = (line.partition(":") for line in read(pid, name).splitlines())
    return {key: value.strip() for key, _, value in pairs}


def megabytes(pid: int, key: str = "VmRSS") -> float:
    return int(fields(pid)[key].split()[0]) * 1024 / 1e6


def start_ticks(pid: int) -> int:
    return int(read(pid, "stat").rpartition(")")[2].split()[19])


def cpu_seconds(pid: int) -> float:
    """Of all threads, ended ones too, to the nanosecond."""
    scheduler_clock = 2
    return time.clock_gettime((~pid << 3) | scheduler_clock)


def children(pid: int) -> list[int]:
    return [int(child) for child in read(pid, f"task/{pid}/children").split()]


def behind_wrappers(pid: int) -> int:
    """The process that a chain of commands such as nsenter and strace has started."""
    while read(pid, "comm").strip() in ("nsenter", "unshare", "strace", "sh") and children(pid):
        pid = children(pid)[0]
    return pid


def thread_names(pid: int) -> list[str]:
    names = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        try:
            names.append(read(pid, f"task/{thread}/comm").removesuffix("\n"))
        except (FileNotFoundError, ProcessLookupError):
            pass
    return names


def thread_run_times(pid: int, name: str) -> list[int]:
    """The nanoseconds that each thread of that name has run."""
    times = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(OSError):  # it has ended
            if read(pid, f"task/{thread}/comm").strip() == name:
                times.append(int(read(pid, f"task/{thread}/schedstat").split()[0]))
    return times


def descriptors(pid: int) -> list[str]:
    """What each open descriptor refers to."""
    links = []
    for number in os.listdir(f"/proc/{pid}/fd"):
        try:
            links.append(os.readlink(f"/proc/{pid}/fd/{number}"))
        except FileNotFoundError:
            pass
    return links


def packet_sockets(pid: int) -> set[str]:
    """The SOCK_SEQPACKET sockets of its network namespace, written as `descriptors` writes them."""
    rows = (line.split() for line in read(pid, "net/unix").splitlines())
    return {f"socket:[{row[6]}]" for row in rows if row[4:5] == ["0005"]}


def mapped_files(pid: int) -> set[str]:
    rows = (line.split(maxsplit=5) for line in read(pid, "maps").splitlines())
    return {row[5] for row in rows if len(row) == 6}
