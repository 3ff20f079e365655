"""Each sample of an ASP.NET Core service knows its request, and has the methods that await it as callers."""

import subprocess

import pytest
from rig import clr_layout, tools
from rig.agent import QUICK, Machine
from rig.child import wait_until
from rig.profile import Capture
from rig.service import TRAFFIC, TRUE_ENDPOINTS, Attribution, get

DENSE = ("--rate", "499", "--max-overhead", "50")
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACED = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-00"}


def assert_attributed(hotprobe, service, load):
    load(service, 500, *TRAFFIC)
    running = Capture(hotprobe, service.pid, *DENSE)
    service.wait_for_cpu(6)
    profile = running.stop()
    found = Attribution.of(profile)
    assert set(TRUE_ENDPOINTS.values()) <= set(profile.rows("endpoints"))
    # Work that nothing awaits yet has no callers. bench/web_requests.py holds the shares against their goals.
    assert found.right > 0.96 * found.total and found.with_callers > 0.94 * found.in_continuations
    assert found.wrong < 0.005 * found.total
    in_work = profile.cpu.where(lambda stack: any(name in TRUE_ENDPOINTS for name in stack))
    assert not [name for name in in_work.names if "StateMachineBox" in name or "ThreadPoolWorkQueue" in name]
    service.assert_serving()


def test_samples_have_their_route_and_async_callers(hotprobe, workload, load, readable_runtime):
    service = workload(app="service", runtime=readable_runtime)
    assert_attributed(hotprobe, service, load)
    service.assert_as_it_was()


@pytest.mark.full
def test_with_no_log_provider_and_the_workstation_collector(hotprobe, workload, load, readable_runtime):
    assert_attributed(
        hotprobe,
        workload("no-logs", app="service", runtime=readable_runtime, env={"DOTNET_gcServer": "0"}),
        load,
    )


@pytest.mark.full
@pytest.mark.parametrize("app", ["service", "service-single-file", "service-musl"])
def test_in_a_hardened_container(hotprobe, container, load, app):
    assert_attributed(hotprobe, container(app=app), load)


@pytest.mark.full
def test_as_its_own_user_who_may_not_trace_it(hotprobe_as, workload, load):
    assert_attributed(hotprobe_as(1654), workload(app="service", uid=1654), load)


@pytest.mark.full
def test_work_that_nothing_awaits_has_the_route_of_its_running_request(
    hotprobe, workload, load, readable_runtime
):
    service = workload(app="service", runtime=readable_runtime)
    load(service, 300, "GET /unawaited/*")
    running = Capture(hotprobe, service.pid, *DENSE)
    service.wait_for_cpu(2)
    profile = running.stop()
    routed = profile.stacks("cpu", "--endpoint", "GET /unawaited/{id}")
    assert (
        routed.through("Service.Work.Unawaited").total
        > 0.7 * profile.cpu.through("Service.Work.Unawaited").total
    )


def test_a_trace_id_picks_its_samples_and_is_exported(hotprobe, workload):
    service = workload(app="service")
    get(service, "/users/ann")
    running = Capture(hotprobe, service.pid, *DENSE)
    for _ in range(300):
        get(service, "/users/ann", TRACED)
        get(service, "/raw")
    profile = running.stop()
    picked = profile.stacks("cpu", "--trace-id", TRACED["traceparent"])
    assert picked.through("Service.Work.User").total > 0.9 * profile.cpu.through("Service.Work.User").total
    assert "Service.Work.Raw" in profile.cpu.names - picked.names
    assert "trace" in hotprobe("report", profile.path, "--trace-id", "1" * 32, status=1).stderr

    hotprobe("convert", profile.path, "cpu.pprof", "-e", "cpu")
    tags = subprocess.check_output(
        [tools.program("pprof"), "-tags", hotprobe.folder / "cpu.pprof"], text=True
    )
    assert all(text in tags for text in (TRACE, "span_id", "/users/{name}")) and "ann" not in tags.replace(
        "span", ""
    )


@pytest.mark.full
def test_the_agent_sends_routes_and_a_command_beside_it_has_them(cleanup, load, serve):
    machine, server = cleanup.enter_context(Machine()), serve()
    service = machine.dotnet(app="service")
    load(service, 300, "GET /orders/*", "GET /raw")
    agent = machine.agent("--server", server.url, *QUICK)
    row = agent.wait_for_state(service.pid, "profiling")

    def stored():
        arguments = (
            "--server",
            server.url,
            "--service",
            row["service"],
            "--from",
            "1h",
            "--view",
            "endpoints",
            "--json",
        )
        result = machine.hotprobe("report", *arguments, status=None)
        return {row["name"] for row in result.json["rows"]} if result.status == 0 else set()

    wait_until(lambda: stored() >= {"GET /orders/{id:int}", "GET /raw"}, "both routes", step=0.3)
    machine.run("record", row["pid"], "-d", "3s", "-e", "cpu,requests", "-o", "shared.hotprobe")
    rows = machine.run("report", "shared.hotprobe", "--view", "endpoints", "--json").json["rows"]
    assert any(row["name"] == "GET /raw" and row["cpu_ns"] and row["requests"] for row in rows)


def test_the_table_of_layouts_is_what_its_generator_finds(readable_runtime):
    assert (
        clr_layout.generate(readable_runtime) == (clr_layout.LAYOUTS / f"{readable_runtime}.inc").read_text()
    )
