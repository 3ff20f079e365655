"""The cluster as a test sees it, from outside its namespaces."""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

from rig import tools
from rig.child import wait_until
from rig.kube import images, settings, walls

# Only a hang should reach this, even on a loaded machine.
PATIENCE_S = 300.0

T = TypeVar("T")


def eventually(condition: Callable[[], T], what: str) -> T:
    return wait_until(condition, what, PATIENCE_S, step=0.5)


def _check_machine() -> None:
    tools.need_root()
    tools.installed(settings.KUBERNETES)
    tools.installed(settings.RUNTIME)
    for name in ("runc", "ip", "iptables", "openssl"):
        tools.program(name)
    if not any(hierarchy.has("memory") for hierarchy in walls.hierarchies()):
        raise tools.Missing("the test cluster needs the controllers of cgroup v1")


class Cluster:
    """Programs reach it by joining its network, with `through`, and its kubeconfig, with `env`."""

    def __init__(self) -> None:
        _check_machine()
        archives = tools.scratch()
        images.make(archives)
        self.state = Path(tempfile.mkdtemp(prefix="cluster-", dir="/tmp"))  # the keeper removes it
        archives.rename(self.state / "images")
        self.env = {
            "PATH": settings.SEARCH_PATH,
            "HOME": str(self.state),
            "KUBECONFIG": str(self.state / "admin.conf"),
        }
        self._keeper = subprocess.Popen(
            [sys.executable, "-m", "rig.kube.keeper", self.state],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={
                **self.env,
                "TMPDIR": "/run",
                "PYTHONPATH": str(tools.ROOT / "tests"),
                "HOTPROBE_CACHE": str(tools.CACHE),
            },
            start_new_session=True,
        )
        assert self._keeper.stdout
        try:
            self.pid = int(self._keeper.stdout.readline())
            assert self._keeper.stdout.readline() == b"ready\n", "the cluster did not start"
        except BaseException:
            self.close()
            raise
        self.root = Path(f"/proc/{self.pid}/root")
        # Without our environment, which may name a proxy.
        self.through = ["nsenter", f"--net=/proc/{self.pid}/ns/net", "env", "-i"]
        self.through += [f"{name}={value}" for name, value in self.env.items()]

    def run(self, *words: object, text: str = "") -> str:
        """`text` is its input."""
        command = [*self.through, *map(str, words)]
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=2 * PATIENCE_S)
        assert done.returncode == 0, f"{words} failed:\n{done.stdout}{done.stderr}"
        return done.stdout

    def succeeds(self, *words: str) -> bool:
        return (
            subprocess.run([*self.through, *words], capture_output=True, timeout=PATIENCE_S).returncode == 0
        )

    def kubectl(self, *words: object) -> str:
        return self.run("kubectl", *words)

    def get(self, *words: object) -> Any:
        return json.loads(self.kubectl("get", *words, "--output=json"))

    def apply(self, *objects: Any) -> None:
        self.run("kubectl", "apply", "-f-", text="\n".join(map(json.dumps, objects)))

    def inside_network(self, action: Callable[[], T]) -> T:
        def enter_and_act() -> T:
            with open(f"/proc/{self.pid}/ns/net") as network:
                if ctypes.CDLL(None, use_errno=True).setns(network.fileno(), 0) != 0:
                    raise OSError(ctypes.get_errno(), "setns")
            return action()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_act).result()

    def pids_of(self, container_id: str) -> list[int]:
        """As we number them."""
        pids: list[int] = []
        for folder, _, _ in os.walk(self.root / "sys/fs/cgroup/pids/kubepods"):
            if container_id.endswith("://" + os.path.basename(folder)):
                pids += map(int, Path(folder, "cgroup.procs").read_text().split())
        return pids

    def kill_container(self, container_id: str) -> None:
        pids = self.pids_of(container_id)
        assert pids
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):  # it went with its parent
                os.kill(pid, signal.SIGKILL)

    def describe(self) -> str:
        """For the report of a failure."""
        text = self.kubectl("get", "pods,jobs,events", "--all-namespaces")
        for log in sorted(self.root.glob("var/log/pods/*/*/*.log")):
            text += f"\n{log.parent.parent.name}/{log.name}:\n{log.read_text(errors='replace')[-2000:]}"
        return text

    @contextlib.contextmanager
    def described_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            print(self.describe())
            raise

    def close(self) -> None:
        self._keeper.communicate()
        assert self._keeper.returncode == 0, "the cluster was not removed"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
