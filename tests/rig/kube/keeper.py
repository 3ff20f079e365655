"""Runs the node until standard input closes, and then removes every trace of it.

It is a process of its own so that it also does that after a SIGKILL of the tests. It prints the pid of the
node's first process, and the node then prints "ready".
"""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from rig import procfs
from rig.child import wait_until
from rig.kube import walls

PREFIX = "hotprobe-cluster-"
NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup"]


def own_cgroups() -> list[Path]:
    paths = dict(line.split(":", 2)[1:] for line in procfs.read(os.getpid(), "cgroup").splitlines())
    return [
        Path(hierarchy.point + path)
        for hierarchy in walls.hierarchies()
        for controllers, path in paths.items()
        if hierarchy.has(controllers)
    ]


def remove_cgroup(top: Path) -> bool:
    """False while a process is still in it."""
    for folder, _, _ in os.walk(top, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    return not top.exists()


def make_cgroup(parent: Path) -> Path:
    """Below our own, so that what limits us limits the cluster."""
    for old in parent.glob(PREFIX + "*"):
        if not Path("/proc", old.name.removeprefix(PREFIX)).exists():
            remove_cgroup(old)  # its keeper was killed too
    group = parent / f"{PREFIX}{os.getpid()}"
    group.mkdir()
    for name in ("cpuset.cpus", "cpuset.mems"):
        if (group / name).exists():
            (group / name).write_text((parent / name).read_text())
    if (group / "cpu.shares").exists():
        # On a busy machine, all its programs together would otherwise get the time of one process.
        (group / "cpu.shares").write_text(str(4 * 1024))
    return group


def run_node(state: Path, groups: list[Path]) -> None:
    def join() -> None:
        for group in groups:
            (group / "cgroup.procs").write_text("0")

    unshare = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc", "--propagation", "private"]
    # The node waits for a line, and ends with this pipe.
    with subprocess.Popen(
        [*unshare, sys.executable, "-m", "rig.kube.node", state], stdin=subprocess.PIPE, preexec_fn=join
    ) as node:
        assert node.stdin
        try:
            (first,) = wait_until(lambda: procfs.children(node.pid), "the node's first process")
            print(first, flush=True)
            os.write(node.stdin.fileno(), b"\n")
            select.select([sys.stdin.fileno(), os.pidfd_open(node.pid)], [], [])
        finally:
            node.kill()  # with the first process go all others, the mounts and the network


def main(state: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    groups: list[Path] = []
    try:
        groups.extend(map(make_cgroup, own_cgroups()))
        run_node(state, groups)
    finally:
        wait_until(lambda: all(map(remove_cgroup, groups)), "the cluster's processes to end", step=0.1)
        shutil.rmtree(state)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
