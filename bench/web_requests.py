"""What samples and dumps know of an ASP.NET Core service's requests, and what that costs it."""

import contextlib
import os
import time
from collections.abc import Iterator

from frame.results import Estimate, Options, Row
from rig import dotnet_dump, procfs
from rig.hotprobe import Hotprobe
from rig.profile import Capture, Profile
from rig.service import TRAFFIC, Attribution, Load, get, leaf_shares, send
from rig.workload import HostWorkload, Workload

WARM_UP_CPU_S = 12
REQUESTS_A_SECOND = 1000
HUNG_REQUESTS = 500


def record(target: Workload, options: Options, *flags: str) -> list[Profile]:
    profiles = []
    for _ in range(options.count(5)):
        running = Capture(Hotprobe(), target.pid, *flags)
        time.sleep(options.length(10))
        profiles.append(running.stop())
    return profiles


def percent(name: str, shares: list[float], **goal: float) -> Row:
    return Row(
        name,
        "%",
        Estimate.mean([100 * share for share in shares]),
        None,
        "",
        goal.get("at_most"),
        goal.get("at_least"),
    )


def accuracy(options: Options) -> Iterator[Row]:
    with HostWorkload(app="service") as service, Load(service, REQUESTS_A_SECOND, *TRAFFIC):
        service.wait_for_cpu(WARM_UP_CPU_S)
        profiles = record(service, options)
        found = [Attribution.of(profile) for profile in profiles]
        yield percent(
            "Samples inside a request that have its route",
            [each.right / each.total for each in found],
            at_least=99,
        )
        yield percent("Those that have a wrong one", [each.wrong / each.total for each in found], at_most=0.1)
        yield percent(
            "Samples in a continuation that have their async callers",
            [each.with_callers / each.in_continuations for each in found],
            at_least=98,
        )
        yield percent(
            "The runtime's leaves with a name or category",
            [leaf_shares(each).runtime for each in profiles],
            at_least=95,
        )
    with HostWorkload(app="service", env={"DOTNET_EnableDiagnostics": "0"}) as service, Load(
        service, REQUESTS_A_SECOND, *TRAFFIC
    ):
        yield percent(
            "Managed leaves with a name, with no socket",
            [leaf_shares(each).managed for each in record(service, options)],
            at_least=99,
        )


def cores_used(target: Workload, seconds: float) -> float:
    time.sleep(0.5)
    cpu, started = procfs.cpu_seconds(target.pid), time.monotonic()
    time.sleep(seconds)
    return (procfs.cpu_seconds(target.pid) - cpu) / (time.monotonic() - started)


def cost_of_events(options: Options) -> Iterator[Row]:
    """At a fixed rate nothing is lost, so this is the CPU that other work would have had."""
    added, hotprobe, seconds = [], Hotprobe(), options.length(2)
    # The pool's spinning grows and shrinks by more than the events cost.
    steady = {"DOTNET_ThreadPool_UnfairSemaphoreSpinLimit": "0"}
    with HostWorkload(app="service", env=steady) as service, Load(
        service, REQUESTS_A_SECOND, "GET /plain", "GET /echo/*"
    ):
        running = Capture(hotprobe, service.pid, "-e", "requests", "--max-overhead", "50")
        service.wait_for_cpu(WARM_UP_CPU_S / 2)
        running.stop()
        for _ in range(options.count(20)):
            before = cores_used(service, seconds)
            running = Capture(hotprobe, service.pid, "-e", "cpu,wall,requests", "--max-overhead", "50")
            added.append((cores_used(service, seconds) - before) / len(os.sched_getaffinity(0)))
            running.stop()
    yield percent("CPU taken by `-e cpu,wall,requests` at 1,000 requests a second", added, at_most=3)


def pending_awaits(options: Options) -> Iterator[Row]:
    ours, theirs, errors, hotprobe = [], [], [], Hotprobe()
    with HostWorkload(app="service") as service, Load(
        service, 300, *TRAFFIC
    ), contextlib.ExitStack() as connections:
        for number in range(HUNG_REQUESTS):
            connections.enter_context(send(service, f"/hang/{number}"))
        get(service, f"/grow/{options.size(1024)}")
        for _ in range(options.count(3)):
            started = time.monotonic()
            groups = hotprobe("dump", service.pid, "--json").json["awaits"]
            ours.append(time.monotonic() - started)
            started = time.monotonic()
            truth = dotnet_dump.pending_awaits(service, "ReserveAsync")
            theirs.append(time.monotonic() - started)
            found = sum(
                group["count"] for group in groups if group["frames"][-1]["function"] == "ReserveAsync"
            )
            errors.append(abs(found - truth) / truth)
    yield percent("Pending awaits under load: difference from `dumpasync`", errors, at_most=1)
    peer = Estimate.mean(theirs)
    yield Row(
        "`dump` with a heap of 1 GB",
        "s",
        Estimate.mean(ours),
        peer,
        "dotnet-dump",
        at_most=min(1, peer.value / 10),
    )


def run(options: Options) -> Iterator[Row]:
    yield from accuracy(options)
    yield from cost_of_events(options)
    yield from pending_awaits(options)
