"""`dump` shows what hangs: pending awaits, the owners of locks, and deadlocks."""

import subprocess

import pytest
from rig import dotnet_dump, tools
from rig.child import wait_until
from rig.container import Shape
from rig.profile import Capture
from rig.service import TRAFFIC, get, send
from rig.workload import HostWorkload

NO_SOCKET = {"DOTNET_EnableDiagnostics": "0"}
MODE = "app/Modes/Deadlock.cs"


def groups_in(dump, method):
    return [group for group in dump["awaits"] if group["frames"][-1]["name"] == method]


def count_in(hotprobe, target, method):
    return sum(group["count"] for group in groups_in(hotprobe("dump", target.pid, "--json").json, method))


def assert_deadlock(dump, kind, with_lines=True):
    (finding,) = (finding for finding in dump["findings"] if finding["kind"] == "deadlock")
    evidence = "\n".join(finding["evidence"])
    assert len(finding["evidence"]) == 2 and "auditor" not in evidence
    for method in ("Pay", "Refund"):
        line = tools.line_with(MODE, f"where {method} waits")
        assert f"Deadlock.{method}{f' (Deadlock.cs:{line})' * with_lines}" in evidence
    waiters = {lock["owner"]["name"]: {each["name"] for each in lock["waiters"]} for lock in dump["locks"]}
    assert waiters == {"payer": {"refunder", "auditor"}, "refunder": {"payer"}}
    assert {lock["kind"] for lock in dump["locks"]} == {kind}


def assert_awaits(dump, count):
    (group,) = groups_in(dump, "Workloads.Deadlock.PickAsync")
    assert group["count"] == count
    assert [frame["function"] for frame in group["frames"]] == ["DeliverAsync", "PackAsync<T>", "PickAsync"]
    return group


@pytest.mark.parametrize("env", [{}, NO_SOCKET], ids=["socket", "no-socket"])
def test_awaits_and_a_deadlock_of_two_threads(hotprobe, workload, readable_runtime, env):
    tools.need_root()
    target = workload("deadlock Monitor", "pending-awaits 500", runtime=readable_runtime, env=env)
    dump = hotprobe("dump", target.pid, "--json").json
    assert_deadlock(dump, "Monitor")
    assert dump["locks"][0]["type"] == "Workloads.Deadlock+Account"
    assert assert_awaits(dump, 500)["frames"][1]["line"] == tools.line_with(MODE, "where PackAsync awaits")
    target.assert_as_it_was()


@pytest.mark.parametrize(
    "version", ["10", *(pytest.param(each, marks=pytest.mark.full) for each in ("9", "11"))]
)
def test_a_deadlock_on_the_lock_type(hotprobe, workload, version):
    tools.need_root()
    target = workload("deadlock Lock", runtime=version)
    assert_deadlock(hotprobe("dump", target.pid, "--json").json, "Lock")
    assert "held by payer" in hotprobe("dump", target.pid).stdout


@pytest.mark.full
@pytest.mark.parametrize("version, kind", [("10", "Lock"), ("11", "Monitor")])
def test_a_lock_that_a_collection_has_moved_is_still_one(hotprobe, version, kind):
    """Only some runs leave its old address on a waiter's stack."""
    tools.need_root()
    for _ in range(15):
        with HostWorkload(f"deadlock {kind}", "pending-awaits 500", runtime=version) as target:
            assert_deadlock(hotprobe("dump", target.pid, "--json").json, kind)


@pytest.mark.full
@pytest.mark.parametrize("app", ["app", "self-contained", "single-file", "musl"])
def test_in_an_image_with_no_tmp(hotprobe, container, app):
    target = container("deadlock Monitor", "pending-awaits 7", app=app, shape=Shape(mounts=[]))
    dump = hotprobe("dump", target.pid, "--json").json
    assert_deadlock(dump, "Monitor", with_lines=app != "single-file")
    assert_awaits(dump, 7)


def test_a_runtime_that_cannot_be_read_says_so(hotprobe, workload):
    dump = hotprobe("dump", workload("sleepers 1", runtime="3.1").pid, "--json").json
    assert dump["awaits"] == [] and any(".NET 6 to 11" in note for note in dump["notes"])


def test_hung_requests_are_counted_under_load_and_collections(
    hotprobe, workload, load, cleanup, readable_runtime
):
    tools.need_root()
    service = workload(app="service", runtime=readable_runtime, env={"DOTNET_GCgen0size": "400000"})
    load(service, 300, *TRAFFIC)
    for number in range(200):
        cleanup.enter_context(send(service, f"/hang/{number}"))
    wait_until(lambda: count_in(hotprobe, service, "Service.Routes.ReserveAsync") >= 200, "all to hang")
    (group,) = groups_in(hotprobe("dump", service.pid, "--json").json, "Service.Routes.ReserveAsync")
    assert abs(group["count"] - 200) <= 2 and group["endpoint"] == "GET /hang/{id}" and not group["idle"]
    assert group["frames"][-1]["line"] == tools.line_with("service/Routes.cs", "the await that hangs")
    assert group["frames"][-2]["name"] == "GET /hang/{id}"


@pytest.mark.full
@pytest.mark.parametrize("version", ["6", "8", "10"])
def test_it_agrees_with_dotnet_dump(hotprobe, workload, version):
    tools.need_root()
    target = workload("deadlock Monitor", "pending-awaits 3000", "alloc-storm 200", runtime=version)
    dump = hotprobe("dump", target.pid, "--json").json
    assert_awaits(dump, dotnet_dump.pending_awaits(target, "PickAsync"))
    assert sorted(
        (lock["owner"]["os_id"], len(lock["waiters"])) for lock in dump["locks"]
    ) == dotnet_dump.monitor_owners(target)


def test_a_waiter_names_the_holder_and_a_convoy_is_no_deadlock(
    hotprobe, workload, load, readable_runtime, engine
):
    service = workload(app="service", runtime=readable_runtime)
    get(service, "/rates")
    load(service, 60, "GET /rates")
    running = Capture(hotprobe, service.pid, *engine, "-e", "cpu,wall,lock")
    get(service, "/wait/1500")
    profile = running.stop()
    longest = profile.report("locks")["rows"][0]
    assert (
        longest["name"] == "Service.Routes.ReadRates"
        and "Service.Routes.RefreshRates (Routes.cs:" in longest["held_by"]
    )
    hotprobe("convert", profile.path, "lock.pprof", "-e", "lock")
    tags = subprocess.check_output(
        [tools.program("pprof"), "-tags", hotprobe.folder / "lock.pprof"], text=True
    )
    assert "Service.Routes.RefreshRates" in tags
    dump = hotprobe("dump", service.pid, "--json").json
    assert "deadlock" not in [finding["kind"] for finding in dump["findings"]]
    assert "GET /rates" in [thread["endpoint"] for group in dump["groups"] for thread in group["threads"]]
