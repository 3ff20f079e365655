"""Stand-in phones behind the real adb server and the real usbmuxd, with a real CoreCLR as the app."""

import contextlib
import signal

import pytest
from rig import tools
from rig.adb import AdbServer, free_port, private_network
from rig.android import CORECLR, MONO, PROPERTY, Android, Package
from rig.bridge import Server, bridge, connect_unix
from rig.child import wait_until
from rig.ios import UDID, Iphone, Usbmuxd
from rig.phone_app import PhoneApp
from rig.route import PROCESS_INFO, MicrosoftTool, Route, assert_whole_trace, await_line

NAME = "com.example.shop"
TARGET = f"android/{NAME}"
LISTENING = "127.0.0.1:9000,listen,nosuspend"


@pytest.fixture
def adb(cleanup):
    cleanup.enter_context(private_network())
    return cleanup.enter_context(AdbServer())


@pytest.fixture
def plug(adb, cleanup):
    return lambda **options: cleanup.enter_context(contextlib.closing(Android(adb, **options)))


@pytest.fixture
def android(plug):
    return plug()


@pytest.fixture
def iphone(cleanup):
    return cleanup.enter_context(contextlib.closing(Iphone(cleanup.enter_context(Usbmuxd()))))


def running(android, name=NAME, **build):
    android.install(name, Package(**build))
    return android.start(name).await_start()


def listening(iphone, cleanup, suspend=False):
    app = cleanup.enter_context(PhoneApp(suspend=suspend)).await_listening()
    iphone.ports[9000] = app.dial
    return app if suspend else app.await_start()


def collecting(hotprobe, target, env, *options):
    """Returns once the session for a.nettrace has started."""
    run = hotprobe.start("collect", target, *options, "-o", "a.nettrace", env=env)
    await_line(run, "Collecting")
    return run


def findings(hotprobe, target, env, *options, status=1):
    """The last check of `doctor`, which is the first that fails."""
    return hotprobe("doctor", target, "--json", *options, env=env, status=status).json["checks"][-1]


def trace_with_microsoft(route, path):
    with MicrosoftTool(
        route, "dotnet-trace", "-p", route.pid, "-o", path, "--duration", "00:00:00:01"
    ) as tool:
        tool.finish()
    assert_whole_trace(path)


# hotprobe route


def test_the_android_profile_removes_only_its_own_forward(hotprobe, adb, android, tmp_path):
    adb("reverse", "tcp:8081", f"tcp:{free_port()}")
    before = android.changes()
    running(android)
    route = Route(hotprobe, "android", env=adb.env)
    assert android.reverses["tcp:9000"] == "tcp:" + route.address.split(":")[1]
    trace_with_microsoft(route, tmp_path / "a.nettrace")
    route.stop()
    assert android.changes() == before != []


def test_a_forward_of_the_user_is_used_and_stays(hotprobe, adb, android):
    port = free_port()
    adb("reverse", "tcp:9000", f"tcp:{port}")
    app = running(android)
    route = Route(hotprobe, "android", env=adb.env)
    assert route.address == f"127.0.0.1:{port}" and route.runtime_pid() == app.pid
    assert "where another program listens" in hotprobe("collect", TARGET, env=adb.env, status=1).stderr
    route.stop()
    result = hotprobe("route", "android", "-tcps", free_port(), "-ipcs", "port", env=adb.env, status=1)
    assert "adb reverse --remove tcp:9000" in result.stderr
    assert android.reverses == {"tcp:9000": f"tcp:{port}"}


def test_forward_port_reaches_an_app_that_listens(hotprobe, adb, android):
    port = free_port()
    route = Route(hotprobe, "server-client", "-tcpc", f"127.0.0.1:{port}", "-fp", "Android", env=adb.env)
    assert android.changes() == [f"forward tcp:{port} tcp:{port - 1}"]
    with connect_unix(route.socket) as tool:
        tool.sendall(PROCESS_INFO)
        route.says("closed without an answer")
    app = running(android, built_in_ports=f"127.0.0.1:{port - 1},listen,nosuspend")
    assert route.runtime_pid() == app.pid
    route.stop()
    assert android.changes() == []


def test_the_router_outlasts_an_unplugged_android_device(hotprobe, adb, android, tmp_path):
    app = running(android)
    route = Route(hotprobe, "android", env=adb.env)
    run = collecting(hotprobe, "--diagnostic-port", {}, f"{route.socket},connect")
    android.unplug()
    route.says("a trace was cut after")
    route.says(f"device {android.serial} was unplugged", count=2)
    run.finish(None)
    android.plug_in()
    assert route.runtime_pid() == app.pid
    route.stop()
    assert android.changes() == []


def test_the_ios_profile_goes_through_usbmuxd(hotprobe, iphone, cleanup, tmp_path):
    route = Route(hotprobe, "ios", env=iphone.usbmuxd.env)
    with connect_unix(route.socket) as tool:
        tool.sendall(PROCESS_INFO)
        route.says(f"nothing listens on port 9000 of device {UDID}")
    app = listening(iphone, cleanup)
    trace_with_microsoft(route, tmp_path / "a.nettrace")
    iphone.unplug()
    wait_until(lambda: not iphone.usbmuxd.udids(), "usbmuxd to miss the phone")
    with connect_unix(route.socket) as tool:
        tool.sendall(PROCESS_INFO)
        route.says(f"device {UDID} was unplugged")
    iphone.plug_in()
    assert route.runtime_pid() == app.pid


@pytest.mark.full
@pytest.mark.parametrize(
    "mode, via",
    [("server-server", "Android"), ("client-server", "Android")]
    + [(mode, via) for mode in ("server-client", "client-client") for via in ("Android", "iOS")],
)
def test_every_mode_traces_a_suspended_start_on_a_device(hotprobe, request, cleanup, tmp_path, mode, via):
    if via == "iOS":
        iphone = request.getfixturevalue("iphone")
        env, app = iphone.usbmuxd.env, listening(iphone, cleanup, suspend=True)
    else:
        android = request.getfixturevalue("android")
        role = "listen" if mode.endswith("client") else "connect"
        android.install(NAME, Package(built_in_ports=f"127.0.0.1:9000,{role},suspend"))
        env, app = android.adb.env, android.start(NAME).await_listening()
    port = tools.scratch() / "port"
    calls_tool = mode.startswith("client")
    route = Route(hotprobe, mode, "-ipcc" if calls_tool else "-ipcs", port, "-fp", via, env=env)
    path = tmp_path / "a.nettrace"
    target = ("--diagnostic-port", port if calls_tool else f"{port},connect")
    with MicrosoftTool(route, "dotnet-trace", *target, "-o", path, "--duration", "00:00:30:00") as tool:
        app.await_start()
        tool.await_bytes(path)
        route.stop()
        tool.stdout.text(wait_for_end=60)
    assert_whole_trace(path)


# One command


def test_each_step_is_shown_and_ctrl_c_puts_everything_back(hotprobe, adb, android, tmp_path):
    android.properties[PROPERTY] = before = "127.0.0.1:9000,nosuspend; it's $MINE"
    running(android, "com.example.other", libraries=CORECLR)
    app = running(android, libraries=CORECLR)
    said = collecting(hotprobe, TARGET, adb.env).interrupt().stderr
    steps = [
        f"Using Android device {android.serial}",
        f"setprop {PROPERTY} 127.0.0.1:9000,nosuspend,connect",
        "adb reverse tcp:9000 tcp:",
        f"Connected to {NAME}, pid {app.pid}",
        "adb reverse --remove tcp:9000",
    ]
    assert all(step in said for step in steps), said
    assert sorted(steps, key=said.index) == steps
    assert_whole_trace(tmp_path / "a.nettrace")
    assert android.state() == "device" and android.changes() == [f"{PROPERTY}={before}"]
    assert app.runs() and not list(hotprobe.state.iterdir())


def test_startup_restarts_the_app_suspended(hotprobe, adb, android):
    old = running(android, built_in_ports="")
    run = hotprobe.start("record", TARGET, "--startup", "-d", "30m", "-o", "a.hotprobe", env=adb.env)
    await_line(run, "Connected to")
    package = android.packages[NAME]
    package.app.await_start()
    run.interrupt()
    assert not old.runs() and package.starts == ["", "127.0.0.1:9000,suspend,connect"]
    assert "Workloads.Program" in hotprobe("report", "a.hotprobe", "--view", "startup", "--json").stdout
    assert android.changes() == []


def test_a_killed_startup_leaves_no_app_suspended(hotprobe, adb, android):
    running(android, built_in_ports="")
    run = hotprobe.start("record", TARGET, "--startup", "--resume-runtime:false", "-d", "30m", env=adb.env)
    await_line(run, "Connected to")
    run.kill(signal.SIGKILL)
    android.packages[NAME].app.await_start()
    wait_until(
        lambda: not android.changes() and not list(hotprobe.state.iterdir()), "the device to be put back"
    )


def test_an_app_that_is_started_meanwhile_gets_the_property(hotprobe, adb, android):
    android.install(NAME, Package(built_in_ports=""))
    run = hotprobe.start("collect", TARGET, "--device-port", "9123", "-o", "a.nettrace", env=adb.env)
    await_line(run, "Waiting for")
    android.start(NAME).await_start()
    await_line(run, "Collecting")
    run.interrupt(signal.SIGTERM)
    assert android.changes() == []


def test_the_next_run_puts_back_what_a_killed_one_left(hotprobe, adb, android):
    android.install(NAME, Package())
    killed = hotprobe.start("collect", TARGET, env=adb.env)
    await_line(killed, "Waiting for")
    killed.close()
    assert len(android.changes()) == 2
    result = hotprobe("doctor", "android/com.example.other", env=adb.env, status=1)
    assert result.stderr.count("Putting back what an earlier run left") == 2
    assert android.changes() == [] and not list(hotprobe.state.iterdir())


def test_another_app_that_the_property_suspends_is_resumed(hotprobe, adb, android):
    android.install(NAME, Package())
    android.install("com.example.other", Package(built_in_ports="127.0.0.1:9000,suspend", libraries=CORECLR))
    run = hotprobe.start("collect", TARGET, env=adb.env)
    await_line(run, "Waiting for")
    android.start("com.example.other").await_start()
    assert f"stopped before {NAME} had connected" in run.interrupt(status=1).stderr
    assert android.changes() == []


@pytest.mark.full
def test_counters_and_heap_share_the_link_of_a_running_collect(hotprobe, adb, android, tmp_path):
    running(android)
    first = collecting(hotprobe, TARGET, adb.env)
    heap = hotprobe("heap", TARGET, "--json", env=adb.env)
    assert "Sharing the link" in heap.stderr
    assert any(each["name"] == "System.String" for each in heap.json["types"])
    counters = hotprobe.start("counters", TARGET, "--json", env=adb.env)
    assert "System.Runtime" in counters.stdout.next()
    counters.interrupt()
    first.interrupt()
    assert_whole_trace(tmp_path / "a.nettrace")
    assert android.changes() == []


def test_an_android_app_that_listens_needs_no_change(hotprobe, adb, android, tmp_path):
    running(android, built_in_ports=LISTENING)
    run = collecting(hotprobe, TARGET, adb.env)
    assert android.changes() == []
    run.interrupt()
    assert_whole_trace(tmp_path / "a.nettrace")


@pytest.mark.full
@pytest.mark.parametrize("kind", ["android", "iphone"])
def test_unplugging_names_the_cause_and_leaves_a_readable_part(hotprobe, request, cleanup, kind):
    phone = request.getfixturevalue(kind)
    if kind == "android":
        running(phone)
        run = collecting(hotprobe, TARGET, phone.adb.env)
    else:
        listening(phone, cleanup)
        run = collecting(hotprobe, f"ios/{UDID[:8]}", phone.usbmuxd.env)
    wait_until(lambda: phone.sent > 20_000, "some events")
    phone.unplug()
    assert "was unplugged" in run.finish(None).stderr
    report = hotprobe("report", "a.nettrace", "--view", "events", "--json").json
    assert report["quality"]["partial"] and report["rows"]


def test_an_app_that_dies_is_named(hotprobe, adb, android):
    app = running(android)
    run = collecting(hotprobe, TARGET, adb.env)
    app.close()
    assert f"{NAME} exited or was killed" in run.finish(None).stderr
    assert android.changes() == []


@pytest.mark.full
def test_an_ios_app_that_waits_is_resumed(hotprobe, iphone, cleanup):
    run = hotprobe.start(
        "record", "ios/device", "--startup", "-d", "30m", "-o", "a.hotprobe", env=iphone.usbmuxd.env
    )
    await_line(run, "DOTNET_DiagnosticPorts=127.0.0.1:9000,suspend,listen")
    listening(iphone, cleanup, suspend=True).await_start()
    run.interrupt()
    assert "Workloads.Program" in hotprobe("report", "a.hotprobe", "--view", "startup", "--json").stdout


def test_the_simulator_is_on_this_machine(hotprobe, cleanup, tmp_path):
    app = cleanup.enter_context(PhoneApp()).await_start()
    port = cleanup.enter_context(bridge(app.dial)).address.split(":")[1]
    collecting(hotprobe, "ios/sim", {}, "--device-port", port).interrupt()
    assert_whole_trace(tmp_path / "a.nettrace")


def test_collect_takes_the_dsrouter_flag(hotprobe, adb, android, iphone, cleanup, tmp_path):
    running(android)
    collecting(hotprobe, "--dsrouter=android", adb.env).interrupt()
    assert_whole_trace(tmp_path / "a.nettrace")
    assert android.changes() == []
    (tmp_path / "a.nettrace").unlink()
    listening(iphone, cleanup)
    collecting(hotprobe, "--dsrouter=iOS", iphone.usbmuxd.env).interrupt()
    assert_whole_trace(tmp_path / "a.nettrace")


# doctor


def test_doctor_tells_the_states_of_devices_apart(hotprobe, adb, plug):
    assert "no Android device is connected" in findings(hotprobe, TARGET, adb.env)["detail"]
    locked = plug(authorised=False)
    check = findings(hotprobe, TARGET, adb.env)
    assert "unauthorised" in check["detail"] and "Allow USB debugging" in check["fix"]
    ready = plug()
    check = findings(hotprobe, TARGET, adb.env)
    assert "--device" in check["fix"] and locked.serial in check["fix"] and ready.serial in check["fix"]
    assert "no device has the serial" in findings(hotprobe, TARGET, adb.env, "--device", "R58M")["detail"]
    assert findings(hotprobe, TARGET, adb.env, "--device", ready.serial)["name"] == "installed"
    assert findings(hotprobe, TARGET, {**adb.env, "ANDROID_SERIAL": ready.serial})["name"] == "installed"


@pytest.mark.full
def test_doctor_tells_the_states_of_apps_apart(hotprobe, adb, android):
    def finding(*options, status=1):
        check = findings(hotprobe, TARGET, adb.env, *options, status=status)
        assert android.changes() == []
        return f"{check['status']}: {check['detail']}. {check['fix']}"

    assert "is not installed" in finding()
    android.install(NAME, Package(MONO))
    assert "not built with diagnostics" in (text := finding()) and "-p:EnableDiagnostics=true" in text
    android.install(NAME, Package())
    assert "is not running" in finding()
    for build, cause in (
        ({}, "was not started with diagnostics"),
        ({"libraries": CORECLR}, "not built with diagnostics"),
    ):
        with running(android, built_in_ports="", **build):
            assert cause in finding("--runtime-timeout", "1ms")
    with running(android):
        assert finding("--runtime-timeout", "1m", status=0) == "ok: counters arrive. "


@pytest.mark.full
def test_doctor_finds_trimmed_event_sources(hotprobe, adb, android):
    running(android, built_in_ports=LISTENING, event_source=False)
    check = findings(hotprobe, TARGET, adb.env, status=0)
    assert check["status"] == "warning" and "-p:EventSourceSupport=true" in check["fix"]


@pytest.mark.full
def test_doctor_on_ios(hotprobe, iphone, cleanup):
    env = iphone.usbmuxd.env
    assert UDID in findings(hotprobe, "ios/ffff", env)["fix"]
    check = findings(hotprobe, f"ios/{UDID.lower()}", env, "--runtime-timeout", "1ms")
    assert "nothing listens" in check["detail"] and "-p:DiagnosticListenMode=listen" in check["fix"]
    listening(iphone, cleanup)
    assert findings(hotprobe, "ios/device", env, "--runtime-timeout", "1m", status=0)["status"] == "ok"
    iphone.unplug()
    wait_until(lambda: not iphone.usbmuxd.udids(), "usbmuxd to miss the phone")
    assert "no iOS device is connected" in findings(hotprobe, "ios/device", env)["detail"]


def test_what_is_not_adb_or_usbmuxd_is_named(hotprobe, cleanup):
    other = cleanup.enter_context(
        Server(lambda peer: (peer.recv(999), peer.sendall(b"HTTP/1.1 400 Bad Request\r\n")))
    )
    env = {"ADB_SERVER_SOCKET": f"tcp:{other.address}", "USBMUXD_SOCKET_ADDRESS": other.address}
    assert "not in adb's protocol" in findings(hotprobe, TARGET, env)["detail"]
    assert "not in usbmuxd's protocol" in findings(hotprobe, "ios/device", env)["detail"]
    for target in ("android/", "android/a;b", "android/$(id)", "ios/"):
        hotprobe("doctor", target, env=env, status=2)

    nowhere = str(tools.scratch())
    env = dict.fromkeys(("PATH", "HOME", "ANDROID_SDK_ROOT", "ANDROID_HOME"), nowhere)
    env |= {"ADB_SERVER_SOCKET": f"tcp:{other.address}", "USBMUXD_SOCKET_ADDRESS": f"UNIX:{nowhere}/usbmuxd"}
    other.close()
    assert "platform-tools" in findings(hotprobe, TARGET, env)["fix"]
    assert "install usbmuxd" in findings(hotprobe, "ios/device", env)["fix"]
