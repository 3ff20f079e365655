"""The agent on a machine of its own: a PID namespace in which it sees only what the test has started."""

import contextlib
import os
import secrets
import signal
import urllib.request
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from rig import php, procfs, tools
from rig.child import PATIENCE_S, Child, wait_until
from rig.hotprobe import Hotprobe, Result, Run
from rig.workload import HostWorkload

# Uploads, and with them scans, as often as they can be.
QUICK = ["--interval", "200ms"]

# Whatever the tests themselves run in must not reach an agent.
_NO_CLUSTER = {"KUBERNETES_SERVICE_HOST": "", "NODE_NAME": "", "HOTPROBE_TOKEN": ""}


def inner_pid(pid: int) -> int:
    """As the machine's own processes know it."""
    depth = len(procfs.fields(os.getpid())["NSpid"].split())
    return int(procfs.fields(pid)["NSpid"].split()[depth])


@contextlib.contextmanager
def stopped(pid: int) -> Iterator[None]:
    """For a process that nsenter has started. That stops with it, and passes SIGCONT on."""
    nsenter = int(procfs.fields(pid)["PPid"])
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: procfs.fields(nsenter)["State"].startswith("T"), "it to stop")
    try:
        yield
    finally:
        os.kill(nsenter, signal.SIGCONT)


def _own_cgroup() -> Path:
    rows = [line.split(":", 2) for line in procfs.read(os.getpid(), "cgroup").splitlines()]
    paths = {controllers: path.lstrip("/") for _, controllers, path in rows}
    return (
        Path("/sys/fs/cgroup/pids", paths["pids"]) if "pids" in paths else Path("/sys/fs/cgroup", paths[""])
    )


class PodPlace:
    """The cgroup of one container, named as a kubelet names it. `through` runs a command in it."""

    def __init__(self, root: Path, uid: str, systemd: bool) -> None:
        self.uid = uid
        self.container_id = secrets.token_hex(32)
        if systemd:
            folder = root / f"kubepods-pod{uid.replace('-', '_')}.slice" / f"crio-{self.container_id}.scope"
        else:
            folder = root / f"pod{uid}" / self.container_id
        folder.mkdir(parents=True)
        self.through = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(folder / "cgroup.procs")]


class Script(Child):
    def __init__(self, words: Sequence[str]) -> None:
        super().__init__(words)
        assert self.stdout.next() == "ready\n", self.stderr.text(1)
        self.pid = procfs.behind_wrappers(self.process.pid)

    def wait_for_cpu(self, seconds: float) -> None:
        goal = procfs.cpu_seconds(self.pid) + seconds
        wait_until(lambda: procfs.cpu_seconds(self.pid) >= goal, "the script to work", step=0.02)


class Machine:
    """`enter` runs a command in it. Closing it ends all that runs in it."""

    def __init__(self) -> None:
        tools.need_root()
        self._stack = contextlib.ExitStack()
        self._cgroups = _own_cgroup() / f"rig-{secrets.token_hex(6)}"
        self._stack.callback(self._remove_cgroups)
        self.hotprobe = self._stack.enter_context(contextlib.closing(Hotprobe()))
        namespace = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._init = self._stack.enter_context(Child([*namespace, "bash", "-c", "echo ready; read -r"]))
        assert self._init.stdout.next() == "ready\n", self._init.stderr.text(1)
        (self.init_pid,) = procfs.children(self._init.process.pid)
        self.enter = [
            "nsenter",
            f"--target={self.init_pid}",
            "--pid",
            "--mount",
            f"--wd={self.hotprobe.folder}",
        ]

    def pod_place(self, uid: str | None = None, systemd: bool = False) -> PodPlace:
        return PodPlace(self._cgroups, uid or str(uuid.uuid4()), systemd)

    def _through(self, place: PodPlace | None) -> list[str]:
        return [*self.enter, *(place.through if place else [])]

    def dotnet(self, *commands: str, place: PodPlace | None = None, **options: Any) -> HostWorkload:
        return self._stack.enter_context(HostWorkload(*commands, through=self._through(place), **options))

    def php(self, script: Path, *arguments: object, place: PodPlace | None = None) -> Script:
        """The script prints "ready"."""
        return self._stack.enter_context(Script([*self._through(place), *php.command(script, *arguments)]))

    def start(self, *words: str | Path) -> Child:
        return self._stack.enter_context(Child([*self.enter, *words]))

    def run(self, *arguments: object, status: int | None = 0) -> Result:
        return self.hotprobe(*arguments, status=status, env=_NO_CLUSTER, through=self.enter)

    def agent(
        self, *arguments: object, env: Mapping[str, str] | None = None, through: Sequence[str] = ()
    ) -> "Agent":
        """Its spool is `spool` in the working folder."""
        folder = self.hotprobe.folder
        own = [
            "--spool",
            folder / "spool",
            "--pod-logs",
            folder / "pod-logs",
            "--service-account",
            folder / "account",
        ]
        environment = {**_NO_CLUSTER, **(env or {})}
        return Agent(
            self,
            self.hotprobe.start("agent", *own, *arguments, env=environment, through=[*self.enter, *through]),
        )

    def _remove_cgroups(self) -> None:
        def is_removed(folder: str) -> bool:
            with contextlib.suppress(OSError):
                os.rmdir(folder)
            return not os.path.exists(folder)

        for folder, _, _ in os.walk(self._cgroups, topdown=False):
            wait_until(lambda: is_removed(folder), f"the processes of {folder} to end")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # First, since ending an nsenter does not end its command.
        self._init.stdin.close()
        self._init.process.wait(PATIENCE_S)
        self._stack.close()


class Agent:
    """Its methods take pids as the test knows them."""

    def __init__(self, machine: Machine, run: Run) -> None:
        self._machine = machine
        self.run = run
        self.wait_for(lambda status: True, "its first status")
        self.pid = procfs.behind_wrappers(run.process.pid)

    @property
    def log(self) -> str:
        return self.run.stderr.text()

    def status(self) -> Any:
        return self._machine.run("agent", "status", "--json").json

    def wait_for(self, condition: Callable[[Any], Any], what: str) -> Any:
        last = Result(1, "", "")

        def look() -> Any:
            nonlocal last
            assert self.run.process.poll() is None, f"the agent has ended:\n{self.run.stderr.text(1)}"
            last = self._machine.run("agent", "status", "--json", status=None)
            return last.status == 0 and condition(last.json)

        try:
            return wait_until(look, what, step=0.1)
        except TimeoutError as error:
            raise AssertionError(f"{error}:\n{last.text}\n{self.log}") from None

    def wait_for_process(self, pid: int, condition: Callable[[Any], Any], what: str) -> Any:
        """Returns its row of the status."""
        inner = inner_pid(pid)
        return self.wait_for(
            lambda status: next(
                (row for row in status["processes"] if row["pid"] == inner and condition(row)), None
            ),
            what,
        )

    def wait_for_state(self, pid: int, state: str) -> Any:
        return self.wait_for_process(pid, lambda row: row["state"] == state, f"{pid} to be {state}")

    def wait_for_samples(self, pid: int, count: int = 1) -> Any:
        """That many more than now."""
        goal = self.wait_for_state(pid, "profiling")["samples"] + count
        return self.wait_for_process(pid, lambda row: row["samples"] >= goal, f"samples of {pid}")

    def children(self, name: str = "hotprobe-worker") -> list[int]:
        found = []
        for child in procfs.children(self.pid):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                fields = procfs.fields(child)
                if fields["Name"] == name and not fields["State"].startswith("Z"):
                    found.append(child)
        return found

    def get(self, path: str) -> str:
        """It must have been given --listen."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.status()['listen']}{path}", timeout=PATIENCE_S) as response:
            return str(response.read().decode())

    def metrics(self) -> dict[str, float]:
        rows = (
            line.rpartition(" ") for line in self.get("/metrics").splitlines() if not line.startswith("#")
        )
        return {name.removeprefix("hotprobe_agent_"): float(value) for name, _, value in rows}

    def stop(self) -> Result:
        return self.run.interrupt(signal.SIGTERM)

    def kill(self) -> None:
        self.run.interrupt(signal.SIGKILL, status=None)
