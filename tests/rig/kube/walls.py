"""Keeps the node's programs, which expect a machine to themselves, from changing this one."""

import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

NODE = "node1"
NODE_ADDRESS = "10.200.0.1"
POD_RANGE = "10.200.0.0/24"
SERVICE_RANGE = "10.201.0.0/24"
API_SERVICE_ADDRESS = "10.201.0.1"

# The kubelet sets these for the whole machine, unless it reads that they are set.
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


@dataclass
class Hierarchy:
    point: str
    kind: str
    options: str

    def has(self, controllers: str) -> bool:
        """As /proc/PID/cgroup names them."""
        if self.kind == "cgroup2":
            return not controllers
        return set(controllers.split(",")) <= set(self.options.split(","))


def hierarchies() -> list[Hierarchy]:
    rows = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    return [Hierarchy(*row[1:4]) for row in rows if row[2] in ("cgroup", "cgroup2")]


def _run(*words: str | Path) -> None:
    subprocess.run(words, check=True)


def _cover(path: str, text: str) -> None:
    cover = Path("/run", path.replace("/", "-"))
    cover.write_text(text)
    _run("mount", "--bind", cover, path)


def _own_files() -> None:
    for folder in ("/run", "/var/lib", "/var/log"):
        _run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    _cover("/etc/hosts", f"127.0.0.1 localhost\n{NODE_ADDRESS} {NODE}\n")
    _cover("/etc/resolv.conf", "")
    _run("mount", "--bind", "/dev/null", "/dev/kmsg")


def _own_kernel_settings() -> None:
    mounted = hierarchies()
    _run("umount", "--recursive", "/sys")
    _run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    _run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/sys/fs/cgroup")
    for hierarchy in mounted:  # in our cgroup namespace, so our own group becomes the root
        _run("mount", "--mkdir", "-t", hierarchy.kind, "-o", hierarchy.options, "cgroup", hierarchy.point)
    for folder in ("/proc/sys/vm", "/proc/sys/kernel", "/proc/sys/fs"):
        _run("mount", "--bind", "-o", "ro", folder, folder)
    for name, value in KUBELET_SYSCTLS.items():
        _cover(f"/proc/sys/{name}", f"{value}\n")


def _own_network() -> None:
    """There is no default route and no link to the machine."""
    _run("ip", "link", "set", "lo", "up")
    # A bridge without an address of its own borrows a pod's, which changes as pods come and go.
    _run("ip", "link", "add", "cni0", "address", "02:00:0a:c8:00:01", "type", "bridge")
    _run("ip", "address", "add", f"{NODE_ADDRESS}/24", "dev", "cni0")
    _run("ip", "link", "set", "cni0", "up")


def build() -> None:
    if os.getpid() != 1:
        raise SystemExit("the node runs only as the first process of new namespaces")
    socket.sethostname(NODE)
    _own_files()
    _own_kernel_settings()
    _run("mount", "--make-rshared", "/")  # they were made private, so only with the node's containers
    _own_network()
