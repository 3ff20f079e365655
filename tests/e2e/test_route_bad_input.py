"""Whatever is typed at the router or sent to it, it names the cause; once it runs, it keeps serving."""

import contextlib
import json
import socket
from pathlib import Path

import pytest
from rig import tools
from rig.adb import private_network
from rig.bridge import Server, bridge, connect_tcp, connect_unix, receive_exactly, websocket_bridge
from rig.child import PATIENCE_S
from rig.phone_app import PhoneApp
from rig.route import PROCESS_INFO, Route

UPGRADE = (
    "GET {} HTTP/1.1\r\nHost: h\r\nupgrade: WebSocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def all_until_closed(connection, sent):
    with connection:
        connection.settimeout(PATIENCE_S)
        connection.sendall(sent)
        connection.shutdown(socket.SHUT_WR)
        data = b""
        with contextlib.suppress(ConnectionResetError):
            while piece := connection.recv(4096):
                data += piece
        return data


@pytest.mark.parametrize(
    "line, cause",
    [
        ("sever-server", "neither a mode nor a profile"),
        ("server-server -tcps localhost", "must end in a port"),
        ("server-server -tcps 127.0.0.1:65536", "must end in a port"),
        ("server-server -tcps ::1:9000", "needs brackets"),
        ("server-server -tcps 127.0.0.1:9000,suspend", "belong in the app's DOTNET_DiagnosticPorts"),
        ("server-server -tcpc 127.0.0.1:1", "server-server has no -tcpc; it takes -ipcs and -tcps"),
        ("server-server -ipcs /" + "x" * 200, "1 to 107 bytes"),
        ("client-server -ipcc /" + "x" * 200, "1 to 107 bytes"),
        ("server-server -fp iOS", "usbmuxd can only connect"),
        ("server-server -fp Tizen", "takes Android or iOS"),
        ("server-server -rt soon", "-rt"),
        ("server-server -v loud", "-v takes"),
        ("server-server --device abc", "need the profile android or ios"),
        ("server-client", "needs -tcpc"),
        ("server-client -tcpc *:1", "the one host and port"),
        ("client-server", "needs -ipcc"),
        ("server-websocket -ws wss://127.0.0.1:1/", "no TLS"),
    ],
)
def test_a_wrong_command_line_names_its_fault(hotprobe, line, cause):
    assert cause in hotprobe("route", *line.split(), status=2).stderr


def test_what_is_taken_already_is_named_and_left_alone(hotprobe, cleanup):
    folder = tools.scratch()
    env = {"TMPDIR": str(folder)}
    busy = cleanup.enter_context(Server(lambda _: None)).address
    result = hotprobe("route", "server-server", "-tcps", busy, env=env, status=1)
    assert f"cannot listen on {busy}: Address already in use" in result.stderr
    assert not list(folder.iterdir())

    (folder / "file").write_text("mine")
    assert "is not a socket" in hotprobe("route", "server-server", "-ipcs", folder / "file", status=1).stderr
    assert (folder / "file").read_text() == "mine"

    first = Route(hotprobe, "server-server", "-ipcs", folder / "port")
    assert (
        "another program listens"
        in hotprobe("route", "server-server", "-ipcs", first.socket, status=1).stderr
    )
    first.run.close()
    Route(hotprobe, "server-server", "-ipcs", first.socket).stop()


def test_only_loopback_goes_without_a_warning(hotprobe):
    with private_network():
        assert "warning" not in Route(hotprobe, "server-server").stop().stderr
        for everywhere in ("*:0", "0.0.0.0:0"):
            assert "no authentication" in Route(hotprobe, "server-server", "-tcps", everywhere).stop().stderr


def test_looking_up_a_name_loads_no_library_of_the_machine(hotprobe, tmp_path):
    """A second C library, of another version, would crash a static binary."""
    tools.need_root()
    (tmp_path / "nsswitch.conf").write_text("hosts: compat files\n")
    (tmp_path / "hosts").write_text("127.0.0.1 phone.test\n")
    mount = 'mount --bind nsswitch.conf /etc/nsswitch.conf && mount --bind hosts /etc/hosts && exec "$@"'
    through = [tools.program("unshare"), "--mount", "sh", "-c", mount, "sh"]
    with hotprobe.start("route", "server-server", "--json", "-tcps", "phone.test:0", through=through) as run:
        facts = json.loads(run.stdout.next())
        assert facts["address"].startswith("phone.test:")
        assert ".so" not in Path(f"/proc/{facts['pid']}/maps").read_text()
        run.interrupt()


def test_no_runtime_in_time_ends_the_router(hotprobe, cleanup):
    silent = cleanup.enter_context(Server(lambda connection: receive_exactly(connection, 99))).address
    for arguments, cause in (
        (("server-server",), "no runtime has connected"),
        (("server-client", "-tcpc", silent), "accepts a connection but does not answer"),
    ):
        message = Route(hotprobe, *arguments, "-rt", "1ms").run.finish(1).stderr
        assert cause in message and "Fix: start the app with DOTNET_DiagnosticPorts=127.0.0.1:" in message


@pytest.fixture
def serving(hotprobe, cleanup):
    route = Route(hotprobe, "server-server")
    port = cleanup.enter_context(bridge(lambda: connect_tcp(route.address), tools.scratch() / "app"))
    return route, cleanup.enter_context(PhoneApp(port.address))


def test_garbage_from_either_side_is_named(serving):
    route, app = serving
    for dial, sent, cause in (
        (lambda: connect_tcp(route.address), b"GET /\x1b[2J", r'"GET /\x1b[2J", which is not the greeting'),
        (lambda: connect_tcp(route.address), b"ADVR_V1\0abc", "closed in the middle of its greeting"),
        (lambda: connect_unix(route.socket), b"hello", '"hello", which is not a .NET diagnostics request'),
        (lambda: connect_unix(route.socket), PROCESS_INFO[:17], "closed in the middle of a request"),
        (lambda: connect_unix(route.socket), PROCESS_INFO[:14] + bytes(6), "claims to have only 0 bytes"),
    ):
        assert all_until_closed(dial(), sent) == b""
        route.says(cause)
        assert route.runtime_pid() == app.pid


def test_silent_peers_hold_nobody_up(serving, cleanup):
    route, app = serving
    for _ in range(100):
        cleanup.enter_context(connect_tcp(route.address))
        cleanup.enter_context(connect_unix(route.socket))
    assert [route.runtime_pid() for _ in range(3)] == [app.pid] * 3
    route.stop()


@pytest.mark.full
def test_silent_peers_are_dropped(serving):
    route, app = serving
    with connect_tcp(route.address) as runtime, connect_unix(route.socket) as tool:
        route.says("it sent no greeting in 10 s")
        route.says("it sent nothing in 10 s")
        assert runtime.recv(1) == tool.recv(1) == b""
    assert route.runtime_pid() == app.pid


def test_a_listener_that_is_no_runtime_is_named(hotprobe, cleanup):
    answers = [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n"]
    other = cleanup.enter_context(Server(lambda peer: (peer.recv(99), peer.sendall(answers.pop(0)))))
    route = Route(hotprobe, "server-client", "-tcpc", other.address)
    for cause in ("closed without an answer", '"HTTP/1.1 400 Bad" is not that of a .NET runtime'):
        all_until_closed(connect_unix(route.socket), PROCESS_INFO)
        route.says(cause)
    other.close()
    assert all_until_closed(connect_unix(route.socket), PROCESS_INFO) == b""
    route.says(f"cannot connect to {other.address}: Connection refused")
    route.stop()


def test_a_wrong_websocket_client_is_named(hotprobe, cleanup):
    route = Route(hotprobe, "server-websocket", "-ws", "ws://127.0.0.1:0/diagnostics")
    address = route.address.split("/")[2]
    for sent, cause in (
        (UPGRADE.format("/other"), "asked for the path '/other', not '/diagnostics'"),
        ("GET /diagnostics HTTP/1.1\r\n\r\n", "plain HTTP request"),
    ):
        assert all_until_closed(connect_tcp(address), sent.encode()).startswith(b"HTTP/1.1 400")
        route.says(cause)
    all_until_closed(connect_tcp(address), b"\x16\x03\x01")
    route.says("which is not a WebSocket request")

    client = connect_tcp(address)
    client.sendall(UPGRADE.format("/diagnostics?x=1").encode())
    assert b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in client.recv(4096)
    all_until_closed(client, b"\x82\x01x")
    route.says("frame is not masked")

    port = cleanup.enter_context(websocket_bridge(route.address, tools.scratch() / "app"))
    app = cleanup.enter_context(PhoneApp(port.address))
    assert route.runtime_pid() == app.pid
