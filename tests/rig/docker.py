"""Docker with its default profiles. It runs only in an emulated machine, which is the tests' own."""

import contextlib
import json
import secrets
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from rig import tools
from rig.child import Child, wait_until
from rig.container import APP_UID, libraries_of_image
from rig.workload import Workload, launch_command

HOTPROBE = "localhost/hotprobe:" + (tools.ROOT / "probes/VERSION").read_text().strip()
# The least that lets hotprobe in a container reach another one.
REACH = ["--pid=host", "--cap-add=SYS_PTRACE"]


def docker(*words: object) -> str:
    return subprocess.check_output(["docker", *map(str, words)], text=True).strip()


def run_words(*options: object, image: str = HOTPROBE) -> list[str]:
    """What goes before a command to run it in a new container."""
    network = [] if "--network=host" in options else ["--network=none"]
    return ["docker", "run", "--rm", "-i", *network, "--entrypoint=", *map(str, options), image]


def _import_image(app: str) -> None:
    root = tools.scratch()
    files = {**libraries_of_image(app), "bin/busybox": Path("/bin/busybox")}
    for path, source in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, root / path)
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    subprocess.run(["tar", "-cf", root / "tmp/image.tar", "-C", root, "--exclude=image.tar", "."], check=True)
    docker("import", root / "tmp/image.tar", app)


class Engine:
    """It has hotprobe's image, and "app" and "musl", which hold BusyBox and those workloads' libraries."""

    def __init__(self) -> None:
        if tools.GUEST != "amd64":
            raise tools.Missing("needs the emulated machine: make guest-amd64")
        with contextlib.ExitStack() as stack:
            # Left to itself, dockerd gives up on a containerd that starts slowly.
            stack.enter_context(Child(["containerd"]))
            wait_until(Path("/run/containerd/containerd.sock").exists, "containerd")
            options = ["--containerd=/run/containerd/containerd.sock", "--iptables=false", "--bridge=none"]
            daemon = stack.enter_context(Child(["dockerd", *options]))
            while "API listen on" not in (line := daemon.stderr.next() or ""):
                assert line, daemon.stderr.text()
            docker("load", "--input", tools.installed(tools.BUILD / "hotprobe-image.tar"))
            for app in ("app", "musl"):
                _import_image(app)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


class Container(Child):
    def __init__(self, image: str, options: Sequence[object], words: Sequence[object]) -> None:
        self.name = "rig-" + secrets.token_hex(4)
        Child.__init__(self, [*run_words("--name", self.name, *options, image=image), *map(str, words)])

    def _find_pid(self) -> int:
        return int(json.loads(docker("inspect", self.name))[0]["State"]["Pid"])

    def await_line(self) -> int:
        """Returns the pid, once the program has written a line."""
        assert self.stdout.next(), self.stderr.text(1)
        return self._find_pid()

    def close(self) -> None:
        subprocess.run(["docker", "rm", "--force", self.name], capture_output=True)
        super().close()


def cgroup_of(pid: int) -> Path:
    return Path("/sys/fs/cgroup" + Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::"))


class DockerWorkload(Container, Workload):
    def __init__(self, *commands: str, app: str = "app", options: Sequence[object] = ()) -> None:
        words = launch_command(app=app)
        shared = [f"--volume={path.parent}:{path.parent}:ro" for path in words]
        super().__init__(app, [f"--user={APP_UID}", *shared, *options], [*words, *commands])
        self._await_ready()
        self.tmp = Path(f"/proc/{self.pid}/root/tmp")
