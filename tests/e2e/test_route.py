"""`hotprobe route` in every mode, between a real runtime and Microsoft's tools."""

import hashlib
import json
import random
import signal
import socket
import struct
import time

import pytest
from rig import procfs, tools
from rig.bridge import (
    Server,
    bridge,
    connect_tcp,
    connect_unix,
    in_background,
    receive_exactly,
    websocket_bridge,
)
from rig.child import PATIENCE_S, Child, wait_until
from rig.monovm import MonoVm
from rig.phone_app import PhoneApp
from rig.route import PROCESS_INFO, MicrosoftTool, Route, ask_pid, assert_whole_trace

MODES = [f"{near}-{far}" for near in ("server", "client") for far in ("server", "client", "websocket")]
ONE_SECOND = ("--duration", "00:00:00:01")


class Rig:
    """A router in one mode, and an app that can be started behind it."""

    def __init__(self, hotprobe, cleanup, mode, *arguments):
        self.cleanup = cleanup
        self.app = None
        near, far = mode.split("-")
        self.calls_tool = near == "client"
        self.port = None if far == "client" else tools.scratch() / "app"
        if self.calls_tool:
            arguments += ("-ipcc", tools.scratch() / "tool")
        if far == "client":
            arguments += ("-tcpc", cleanup.enter_context(bridge(self.dial)).address)
        if far == "websocket":
            arguments += ("-ws", "ws://127.0.0.1:0/diagnostics")
        self.route = Route(hotprobe, mode, *arguments)
        if far == "server":
            cleanup.enter_context(bridge(lambda: connect_tcp(self.route.address), self.port))
        if far == "websocket":
            cleanup.enter_context(websocket_bridge(self.route.address, self.port))

    def dial(self):
        if not self.app:
            raise ConnectionRefusedError
        return self.app.dial()

    def start_app(self, suspend=False):
        self.app = self.cleanup.enter_context(PhoneApp(self.port, suspend))
        return self.app.await_listening() if suspend else self.app.await_start()

    def tool(self, name, *arguments, by_pid=False):
        target = ("--diagnostic-port", f"{self.route.socket}{'' if self.calls_tool else ',connect'}")
        target = ("-p", self.route.pid) if by_pid else target
        return self.cleanup.enter_context(MicrosoftTool(self.route, name, *target, *arguments))

    def runtime_pid(self):
        if not self.calls_tool:
            return self.route.runtime_pid()
        answers = []

        def ask(connection):
            greeting = receive_exactly(connection, 34)
            answers.append((struct.unpack("<8s16xQ2x", greeting), ask_pid(connection)))

        with Server(ask, self.route.socket):
            greeting, pid = wait_until(lambda: answers, "the router to call")[0]
        assert greeting == (b"ADVR_V1\0", pid)
        return pid


@pytest.fixture
def routed(hotprobe, cleanup):
    return lambda mode, *arguments: Rig(hotprobe, cleanup, mode, *arguments)


@pytest.mark.parametrize("suspend", [True, pytest.param(False, marks=pytest.mark.full)])
@pytest.mark.parametrize("mode", MODES)
def test_dotnet_trace_gets_a_whole_trace(routed, tmp_path, mode, suspend):
    rig = routed(mode)
    app = rig.start_app(suspend)
    assert rig.runtime_pid() == app.pid
    assert app.has_started() != suspend, "only a tool may resume a runtime"
    tool = rig.tool("dotnet-trace", "-o", tmp_path / "a.nettrace", "--duration", "00:00:30:00")
    app.await_start()
    tool.await_bytes(tmp_path / "a.nettrace")
    # Stopping the router first must cost the tool nothing.
    assert "warning" not in rig.route.stop().stderr
    tool.process.wait(PATIENCE_S)
    assert_whole_trace(tmp_path / "a.nettrace")


@pytest.mark.full
@pytest.mark.parametrize(
    "mode, by_pid",
    [("server-server", True)] + [(mode, False) for mode in MODES] + [(mode, True) for mode in MODES[1:3]],
)
def test_trace_counters_and_gcdump_work(routed, tmp_path, mode, by_pid):
    rig = routed(mode)
    rig.start_app()
    started = []

    def run(*arguments):
        started.append(rig.tool(*arguments, by_pid=by_pid))
        # Only one tool can listen on a port. Those that connect to the router run all at once.
        if rig.calls_tool:
            started[-1].finish()

    run("dotnet-trace", "-o", tmp_path / "a.nettrace", *ONE_SECOND)
    if not rig.calls_tool:  # dotnet-gcdump cannot listen
        run("dotnet-gcdump", "-o", tmp_path / "a.gcdump")
    run("dotnet-counters", "-o", tmp_path / "a.json", "--format", "json", "--duration", "00:00:00:04")
    for tool in started:
        tool.finish()
    assert_whole_trace(tmp_path / "a.nettrace")
    assert rig.calls_tool or b"System.Reflection.RuntimeAssembly" in (tmp_path / "a.gcdump").read_bytes()
    events = json.loads((tmp_path / "a.json").read_text())["Events"]
    assert any(event["provider"] == "System.Runtime" for event in events)
    rig.route.stop()


def test_a_request_for_a_runtime_that_has_left_does_not_reach_the_next(routed):
    rig = routed("client-server")
    first = rig.start_app()
    with socket.create_server(str(rig.route.socket), family=socket.AF_UNIX) as tool:
        tool.settimeout(PATIENCE_S)
        with tool.accept()[0] as offered:
            receive_exactly(offered, 34)
            offered.sendall(PROCESS_INFO[:5])
            time.sleep(0.2)
            first.close()
            rig.route.says(f"Runtime {rig.start_app().pid} has connected")
            with pytest.raises((EOFError, ConnectionError)):
                offered.sendall(PROCESS_INFO[5:])
                receive_exactly(offered, 1)


@pytest.mark.full
@pytest.mark.parametrize("mode", MODES)
def test_an_app_that_restarts_is_served_again(routed, mode):
    rig = routed(mode)
    for _ in range(2):
        app = rig.start_app()
        assert [rig.runtime_pid() for _ in range(3)] == [app.pid] * 3
        time.sleep(0.2)  # one that dies before it has called again is given 5 s to do so
        app.close()
    rig.route.stop()


@pytest.mark.full
@pytest.mark.parametrize("mode, options", [("server-server", ()), ("server-client", ("-rt", "600"))])
def test_a_tool_may_come_before_the_app(routed, mode, options):
    rig = routed(mode, *options)
    answers = []
    in_background(lambda: answers.append(rig.route.runtime_pid()))
    rig.route.says("A tool is waiting")
    app = rig.start_app()
    assert wait_until(lambda: answers, "an answer") == [app.pid]


def test_a_second_runtime_waits_for_the_first_to_leave(routed):
    rig = routed("server-server")
    first = rig.start_app()
    rig.route.says(f"Runtime {first.pid} has connected")
    second = rig.start_app()
    rig.route.says(f"Runtime {second.pid} waits")
    assert {rig.runtime_pid() for _ in range(20)} == {first.pid}
    first.close()
    rig.route.says(f"Runtime {second.pid} has connected")
    assert rig.runtime_pid() == second.pid


@pytest.mark.full
def test_a_real_monovm_is_traced_over_a_websocket(hotprobe, cleanup, tmp_path):
    route = Route(hotprobe, "server-websocket", "-ws", "ws://127.0.0.1:0/diagnostics")
    cleanup.enter_context(MonoVm(route.address, "checkout"))
    with MicrosoftTool(
        route, "dotnet-trace", "-p", route.pid, "-o", tmp_path / "a.nettrace", *ONE_SECOND
    ) as tool:
        tool.finish()
    trace = (tmp_path / "a.nettrace").read_bytes()
    assert trace.endswith(b"\x06\x01") and "Phone.Program".encode("utf-16-le") in trace


def test_dotnet_trace_lists_the_router(hotprobe):
    route = Route(hotprobe, "server-server")
    with Child([tools.program("dotnet-trace"), "ps"], {"TMPDIR": str(route.tmp)}) as listing:
        assert f"{route.pid}  hotprobe" in listing.stdout.text(wait_for_end=PATIENCE_S)
    assert [path.stat().st_mode & 0o777 for path in route.tmp.iterdir()] == [0o600, 0o600]


def test_bytes_arrive_unchanged_and_a_slow_reader_costs_no_memory(hotprobe, cleanup):
    data = random.Random(1).randbytes(48 << 20)
    upward = []

    def runtime(connection):
        upward.append(receive_exactly(connection, len(PROCESS_INFO) + (1 << 20)))
        connection.sendall(data)

    route = Route(hotprobe, "server-client", "-tcpc", cleanup.enter_context(Server(runtime)).address)
    before = procfs.megabytes(route.pid, "RssAnon")
    received = hashlib.sha256()
    with connect_unix(route.socket) as tool:
        tool.sendall(PROCESS_INFO + data[: 1 << 20])
        tool.shutdown(socket.SHUT_WR)
        received.update(tool.recv(1))
        time.sleep(0.5)
        assert procfs.megabytes(route.pid, "RssAnon") < before + 2
        while piece := tool.recv(5000):
            received.update(piece)
    assert upward == [PROCESS_INFO + data[: 1 << 20]]
    assert received.digest() == hashlib.sha256(data).digest()


def test_a_command_gets_the_port_and_ends_the_router(hotprobe):
    env = {"TMPDIR": str(tools.scratch())}
    result = hotprobe("route", "server-server", "--", "printenv", "DOTNET_DiagnosticPorts", env=env)
    address = result.stdout.removesuffix(",suspend,connect\n")
    assert f"Routing to {address}." in result.stderr
    result = hotprobe("route", "server-server", "--", "echo", "-rt=${DOTNET_DiagnosticPorts}", env=env)
    assert result.stdout.startswith("-rt=127.0.0.1:")
    assert "status 1" in hotprobe("route", "server-server", "--", "false", env=env, status=1).stderr


def test_q_quits_and_blocked_signals_do_not(routed):
    rig = routed("server-server", "-bsig", "SIGINT;SIGQUIT", "-v", "debug")
    app = rig.start_app()
    rig.route.run.kill(signal.SIGINT)
    rig.route.run.kill(signal.SIGQUIT)
    time.sleep(0.3)
    assert rig.runtime_pid() == app.pid
    rig.route.says("Command 04/00 was answered")
    rig.route.run.send("q")
    rig.route.run.finish()
    assert not list(rig.route.tmp.iterdir())


def test_profiles_say_how_to_start_the_app(hotprobe, cleanup):
    simulator = cleanup.enter_context(Server(lambda _: None)).address
    env = {"TMPDIR": str(tools.scratch())}
    for profile, flags, expected in (
        (
            "android-emu",
            ("-tcps", "127.0.0.1:0"),
            ("=10.0.2.2:", ",suspend,connect", "DiagnosticAddress=10.0.2.2"),
        ),
        ("ios-sim", ("-tcpc", simulator), (f"={simulator},nosuspend,listen", "DiagnosticListenMode=listen")),
    ):
        run = hotprobe.start("route", profile, "-i", *flags, env=env)
        run.send("q")
        text = run.finish().stdout
        assert all(part in text for part in (*expected, f"dotnet-trace collect -p {run.process.pid}")), text


def test_the_mistakes_of_guides_are_understood(hotprobe):
    tool = tools.scratch() / "myport"
    route = Route(hotprobe, "client-server", "-tcpc", tool, "-tcps=10.0.2.2:0")
    assert route.socket == tool and route.address.startswith("127.0.0.1:")
    assert route.diagnostic_ports.startswith("10.0.2.2:")
    route.says("the path is taken for -ipcc")
