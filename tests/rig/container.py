"""A workload under runc. By default the container is as hard as people make them: an image with nothing but
the runtime's libraries, a read-only root, uid 1654, no capabilities, and a tmpfs on /tmp."""

import json
import os
import secrets
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rig import tools
from rig.workload import Workload, launch_command

APP_UID = 1654

Mount = dict[str, Any]


def tmpfs(destination: str, *options: str) -> Mount:
    return {"destination": destination, "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", *options]}


def bind(source: Path, destination: str, *options: str) -> Mount:
    return {"destination": destination, "type": "bind", "source": str(source), "options": ["bind", *options]}


@dataclass
class Shape:
    uid: int = APP_UID
    read_only: bool = True
    mounts: Sequence[Mount] = field(default_factory=lambda: [tmpfs("/tmp")])
    dev_options: Sequence[str] = ()  # /dev is a tmpfs that allows exec, unless this says otherwise
    user_namespace_base: int | None = None  # the host uid of the container's root
    pid_namespace_of: int | None = None  # a process whose PID namespace to join
    cpu_quota: float | None = None  # in cores
    memory_limit: int | None = None  # in bytes
    prepare_root: Callable[[Path], object] | None = None  # changes the image before it runs
    edit_config: Callable[[dict[str, Any]], object] | None = None  # changes the OCI configuration


def libraries_of_image(app: str) -> dict[str, Path]:
    """All the files of an image: where each goes, and where it comes from."""
    system = Path(f"/lib/{tools.CPU}-linux-gnu")
    cxx = ["libstdc++.so.6", "libgcc_s.so.1"]
    if app.endswith("musl"):
        return {
            "lib/ld-musl-x86_64.so.1": tools.installed(Path("/lib/ld-musl-x86_64.so.1")),
            "lib/ld-linux-x86-64.so.2": tools.built("native") / "libmusl_shim.so",
            **{f"lib/{name}": system / name for name in cxx},
        }
    names = [*cxx, "libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libz.so.1"]
    loader = "lib64/ld-linux-x86-64.so.2" if tools.CPU == "x86_64" else "lib/ld-linux-aarch64.so.1"
    return {
        loader: system / Path(loader).name,
        **{f"lib/{system.name}/{name}": system / name for name in names},
    }


def _make_root(root: Path, app: str, shape: Shape, mounts: Sequence[Mount]) -> None:
    for path, source in libraries_of_image(app).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        tools.link_or_copy(tools.public(source), root / path)
    for mount in mounts:
        point = root / mount["destination"].lstrip("/")
        point.mkdir(parents=True, exist_ok=True)
        # runc gives a tmpfs the mode of its mount point.
        if mount["type"] == "tmpfs" and mount["destination"] != "/dev":
            point.chmod(0o1777)
    if shape.prepare_root:
        shape.prepare_root(root)


def _linux_config(shape: Shape) -> dict[str, Any]:
    namespaces = [{"type": kind} for kind in ("pid", "mount", "ipc", "uts", "network")]
    linux: dict[str, Any] = {"namespaces": namespaces, "resources": {}}
    if shape.pid_namespace_of:
        namespaces[0]["path"] = f"/proc/{shape.pid_namespace_of}/ns/pid"
    if shape.user_namespace_base:
        namespaces.append({"type": "user"})
        mapping = [{"containerID": 0, "hostID": shape.user_namespace_base, "size": 65536}]
        linux.update(uidMappings=mapping, gidMappings=mapping)
    if shape.cpu_quota:
        linux["resources"]["cpu"] = {"quota": round(shape.cpu_quota * 100_000), "period": 100_000}
    if shape.memory_limit:
        linux["resources"]["memory"] = {"limit": shape.memory_limit}
    return linux


class ContainerWorkload(Workload):
    def __init__(
        self,
        *commands: str,
        runtime: str = tools.LATEST,
        app: str = "app",
        env: Mapping[str, str] | None = None,
        shape: Shape | None = None,
    ) -> None:
        tools.need_root()
        shape = shape or Shape()
        self.id = secrets.token_hex(32)  # runc names the cgroup after it, as container engines do
        self._bundle = tools.scratch()
        self._runc: list[str | Path] = [tools.program("runc"), "--root", self._bundle / "state"]

        *host, program = launch_command(runtime, app)
        mounts = [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            tmpfs("/dev", "mode=755", *shape.dev_options),
            tmpfs("/dev/shm", "noexec"),
            bind(program.parent, "/app", "ro"),
            *(bind(path.parent, "/dotnet", "ro") for path in host),
            *shape.mounts,
        ]
        _make_root(self._bundle / "rootfs", app, shape, mounts)
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs", "readonly": shape.read_only},
            "hostname": self.id[:12],
            "mounts": mounts,
            "linux": _linux_config(shape),
            "process": {
                "args": [*(f"/dotnet/{path.name}" for path in host), f"/app/{program.name}", *commands],
                "env": [f"{key}={value}" for key, value in {"HOME": "/", **(env or {})}.items()],
                "cwd": "/",
                "user": {"uid": shape.uid, "gid": shape.uid},
                "capabilities": {},
                "noNewPrivileges": True,
            },
        }
        if shape.edit_config:
            shape.edit_config(config)
        (self._bundle / "config.json").write_text(json.dumps(config))
        super().__init__([*self._runc, "run", self.id], cwd=self._bundle)
        self._await_ready()
        self.root = Path(f"/proc/{self.pid}/root")
        self.tmp = self.root / (env or {}).get("TMPDIR", "/tmp").lstrip("/")

    def _find_pid(self) -> int:
        return int(json.loads(self.runc("state"))["pid"])

    def runc(self, verb: str, *options: str) -> str:
        """Runs `runc VERB OPTIONS... ID`, such as pause or resume."""
        return subprocess.check_output([*self._runc, verb, *options, self.id], text=True)

    def files(self) -> list[str]:
        found = []
        for folder, folders, files in os.walk(self.root):
            if folder == str(self.root):
                folders[:] = set(folders) - {"proc", "app", "dotnet"}
            found += [os.path.join(folder, name).removeprefix(str(self.root)) for name in folders + files]
        return found

    def close(self) -> None:
        subprocess.run([*self._runc, "kill", self.id, "KILL"], capture_output=True)
        try:
            self.process.wait(1)
        except subprocess.TimeoutExpired:
            pass  # it is paused
        subprocess.run([*self._runc, "delete", "--force", self.id], capture_output=True)
        super().close()
