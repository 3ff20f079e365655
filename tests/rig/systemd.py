"""Debian 12 with systemd as its first process, under runc, with no network but its loopback."""

import json
import secrets
import subprocess
from pathlib import Path
from typing import Any

from rig import procfs, tools
from rig.child import PATIENCE_S, Child, wait_until
from rig.container import bind, tmpfs
from rig.workload import Workload, launch_command

_CAPABILITIES = [
    f"CAP_{name}"
    for name in """CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL MKNOD NET_ADMIN SETFCAP SETGID
        SETPCAP SETUID SYS_ADMIN SYS_CHROOT SYS_PTRACE""".split()
]


def _config(shared: Path) -> dict[str, Any]:
    host, program = launch_command()
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs"},
        "hostname": "web1",
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
            {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": ["rw"]},
            tmpfs("/dev", "mode=755"),
            tmpfs("/run", "mode=755"),
            bind(host.parent, "/opt/dotnet", "ro"),
            bind(program.parent, "/opt/app", "ro"),
            bind(shared, "/mnt"),
        ],
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc", "uts", "network", "cgroup")],
            # The kernel's settings are the machine's.
            "readonlyPaths": ["/proc/sys", "/proc/sysrq-trigger"],
        },
        "process": {
            "args": ["/lib/systemd/systemd"],
            "env": ["container=runc", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"],
            "cwd": "/mnt",
            "user": {"uid": 0, "gid": 0},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), _CAPABILITIES),
        },
    }


class Machine(Child):
    """Its commands run in /mnt, which is the folder `shared` here."""

    def __init__(self, shared: Path) -> None:
        tools.need_root()
        image = tools.CACHE / "debian-12-systemd"
        if not image.exists():
            raise tools.Missing(f"{image} is missing: run scripts/setup.sh systemd")
        bundle = tools.scratch()
        subprocess.run(["cp", "--archive", image, bundle / "rootfs"], check=True)
        (bundle / "config.json").write_text(json.dumps(_config(shared)))
        self._id = f"machine-{secrets.token_hex(4)}"
        self._runc: list[str | Path] = [tools.program("runc"), "--root", bundle / "state"]
        self.through = [*self._runc, "exec", self._id]
        super().__init__([*self._runc, "run", self._id], cwd=bundle)

        def has_booted() -> bool:
            assert self.process.poll() is None, self.stderr.text(5)
            return self.output("systemctl", "is-active", "multi-user.target") == "active"

        try:
            wait_until(has_booted, "systemd to boot", step=0.2)
        except BaseException:
            self.close()
            raise

    def output(self, *words: str) -> str:
        """Whatever its exit status."""
        done = subprocess.run([*self.through, *words], capture_output=True, text=True, timeout=PATIENCE_S)
        return done.stdout.strip()

    def run(self, *words: str) -> str:
        done = subprocess.run([*self.through, *words], capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == 0, f"{words} failed:\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def show(self, unit: str, name: str) -> str:
        return self.run("systemctl", "show", "--value", f"--property={name}", unit)

    def main_pid(self, unit: str) -> int:
        """As we number it."""
        inner = self.show(unit, "MainPID")
        first = json.loads(subprocess.check_output([*self._runc, "state", self._id]))["pid"]
        (pid,) = (pid for pid in procfs.children(first) if procfs.fields(pid)["NSpid"].split()[-1] == inner)
        return pid

    def close(self) -> None:
        subprocess.run([*self._runc, "delete", "--force", self._id], capture_output=True)
        super().close()


class Service(Workload):
    """The workload as a hardened unit: a user made for it, a read-only system and a /tmp of its own."""

    def __init__(self, machine: Machine, unit: str, *commands: str) -> None:
        self._machine, self._unit = machine, unit
        start = ["systemd-run", "--pipe", "--quiet", f"--unit={unit}", "--property=DynamicUser=yes"]
        start += ["--setenv=DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"]
        super().__init__(
            [*machine.through, *start, "/opt/dotnet/dotnet", "/opt/app/Workloads.dll", *commands]
        )
        self._await_ready()
        self.tmp = Path(f"/proc/{self.pid}/root/tmp")

    def _find_pid(self) -> int:
        return self._machine.main_pid(self._unit)
