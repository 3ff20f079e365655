"""The agent with 30 targets that use one core while pods come and go, and its scan of 2,000 processes."""

import contextlib
import itertools
import json
import os
import random
import signal
import statistics
import time
from collections.abc import Iterator

from frame.results import Estimate, Options, Row
from rig import php, procfs
from rig.agent import Agent, Machine, Script
from rig.hotprobe import Hotprobe
from rig.stand_ins import ApiServer, deployment_pod
from rig.workload import HostWorkload

TARGETS = 30
IDLE_PROCESSES = 2000
SCAN_PERIOD_S = 2
WINDOW_S = 10  # that of the uploads; in each, one pod is replaced
TOKEN = {"HOTPROBE_TOKEN": "the-token-of-the-benchmark"}


def cpu_seconds(agent: Agent) -> float:
    """With that of its children, also those that have ended."""

    def reaped_ticks() -> int:
        return sum(map(int, procfs.read(agent.pid, "stat").rpartition(")")[2].split()[13:15]))

    while True:
        with contextlib.suppress(OSError):
            ticks, children = reaped_ticks(), procfs.children(agent.pid)
            living = sum(map(procfs.cpu_seconds, [agent.pid, *children]))
            if ticks == reaped_ticks():
                return living + ticks / os.sysconf("SC_CLK_TCK")


def megabytes(agent: Agent) -> float:
    """Of all its processes: their own pages, page tables and whole rings, and the program's pages once."""
    own, program = 0.0, 0.0
    for pid in [agent.pid, *procfs.children(agent.pid)]:
        with contextlib.suppress(OSError, KeyError):
            own += sum(procfs.megabytes(pid, key) for key in ("RssAnon", "RssShmem", "VmPTE"))
            program = max(program, procfs.megabytes(pid, "RssFile"))
    return own + program


class Pods:
    """Half are .NET, and half PHP."""

    def __init__(self, machine: Machine, api: ApiServer) -> None:
        self._machine = machine
        self._api = api
        self._numbers = itertools.count()
        self.running: list[tuple[str, HostWorkload | Script]] = []
        for _ in range(TARGETS):
            self._add()

    def _add(self) -> None:
        number, place, share = next(self._numbers), self._machine.pod_place(), 1 / TARGETS
        self._api.put(deployment_pod(place.uid, place.container_id, f"service-{number % TARGETS}"))
        if number % 2:
            self.running.append((place.uid, self._machine.php(php.SCRIPTS / "paced.php", share, place=place)))
        else:
            self.running.append((place.uid, self._machine.dotnet(f"paced {share}", place=place)))

    def replace_oldest(self) -> None:
        uid, target = self.running.pop(0)
        os.kill(target.pid, signal.SIGKILL)
        self._api.delete(uid)
        self._add()

    def cpu_seconds(self) -> dict[int, float]:
        return {target.pid: procfs.cpu_seconds(target.pid) for _, target in self.running}


def under_churn(options: Options) -> Iterator[Row]:
    with Machine() as machine, ApiServer(machine.hotprobe.folder / "account") as api, contextlib.closing(
        Hotprobe()
    ) as outside:
        certificate, key = api.certificate
        tls = ["--tls-cert", certificate, "--tls-key", key]
        server = outside.start(
            "server", "--listen", "127.0.0.1:0", "--data", "data", "--json", *tls, env=TOKEN
        )
        url = json.loads(server.stdout.next() or server.stderr.text(1))["url"]
        pods = Pods(machine, api)
        agent = machine.agent("--server", url, "--ca-file", certificate, env={**api.environment, **TOKEN})
        agent.wait_for(
            lambda status: sum(row["samples"] > 0 for row in status["processes"]) == TARGETS, "all targets"
        )

        shares, loads, sizes = [], [], []
        for _ in range(max(2, round(options.length(80) / WINDOW_S))):
            start, before = time.monotonic(), cpu_seconds(agent)
            pods.replace_oldest()
            load_start, targets_before = time.monotonic(), pods.cpu_seconds()
            time.sleep(max(1, start + WINDOW_S - time.monotonic()))
            shares.append(100 * (cpu_seconds(agent) - before) / (time.monotonic() - start))
            used = sum(seconds - targets_before[pid] for pid, seconds in pods.cpu_seconds().items())
            loads.append(used / (time.monotonic() - load_start))
            sizes.append(megabytes(agent))
        status = agent.status()
        (destination,) = status["destinations"]
        assert destination["sent"] >= TARGETS * len(shares) and destination["dropped"] == 0, destination
        assert all(
            row["state"] in ("profiling", "attaching", "waiting") for row in status["processes"]
        ), agent.log
        agent.stop()

    quarter = max(1, len(sizes) // 4)
    growth = statistics.median(sizes[-quarter:]) - statistics.median(sizes[quarter : 2 * quarter])
    yield Row(f"CPU that the agent's {TARGETS} targets use together", "cores", Estimate.mean(loads))
    yield Row("The agent's CPU, of one core", "%", Estimate.mean(shares), at_most=0.7)
    yield Row("Its memory at most", "MB", Estimate(max(sizes)), at_most=40)
    yield Row(
        f"Its growth from the second to the last quarter of {len(sizes) * WINDOW_S} s",
        "MB",
        Estimate(growth),
        at_most=5,
    )


def scan(options: Options) -> Iterator[Row]:
    with Machine() as machine, ApiServer(machine.hotprobe.folder / "account") as unused:
        idle = machine.start(
            "bash", "-c", f"for _ in {{1..{IDLE_PROCESSES}}}; do sleep 1h & done; echo ready; wait"
        )
        assert idle.stdout.next() == "ready\n", idle.stderr.text(1)
        agent = machine.agent("--server", unused.url)
        last = agent.wait_for(
            lambda status: status["scan"]["unexamined"] < 10 and status["scan"], "it to know them"
        )
        times = []
        for _ in range(options.count(8)):
            last = agent.wait_for(
                lambda status: status["scan"]["count"] > last["count"] and status["scan"], "a scan"
            )
            assert last["processes"] >= IDLE_PROCESSES
            times.append(last["seconds"] * 1000)
        delays = []
        for _ in range(options.count(8)):
            time.sleep(random.uniform(0, SCAN_PERIOD_S))
            start = time.monotonic()
            agent.wait_for_state(machine.php(php.SCRIPTS / "paced.php", 0.01).pid, "profiling")
            delays.append(time.monotonic() - start)
    yield Row(f"A scan of {IDLE_PROCESSES:,} known processes", "ms", Estimate.mean(times), at_most=50)
    yield Row(
        "From the start of a process among them until it is profiled, at most",
        "s",
        Estimate(max(delays)),
        at_most=2,
    )


def run(options: Options) -> Iterator[Row]:
    yield from under_churn(options)
    yield from scan(options)
