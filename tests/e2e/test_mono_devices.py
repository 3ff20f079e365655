"""A real MonoVM as the app of a stand-in phone."""

import contextlib
import socket
import struct

import pytest
from rig import tools
from rig.adb import AdbServer, private_network
from rig.android import Android, Package
from rig.bridge import connect_unix
from rig.child import PATIENCE_S
from rig.ios import Iphone, Usbmuxd
from rig.monovm import MonoVm, diagnostics
from rig.route import await_line

SETTING = diagnostics("exception", callspec="N:Phone.Shop")


class MonoApp(MonoVm):
    def __init__(self, port):
        """On WebAssembly the runtime makes up a pid, which only its greeting tells."""
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(port))
            listener.listen()
            listener.settimeout(PATIENCE_S)
            super().__init__(port, env=SETTING)
            with listener.accept()[0] as connection:
                (self.pid,) = struct.unpack("<24xQ2x", connection.recv(34, socket.MSG_WAITALL))
        port.unlink()

    def runs(self):
        return self.process.poll() is None


def assert_traced(hotprobe, target, app, env):
    run = hotprobe.start("trace", target, "Cart", "--summary", "--json", env=env)
    await_line(run, "Tracing")
    app.run("checkout 5")
    assert run.interrupt().json["calls"] == 5 * 9


def test_trace_on_android(hotprobe, cleanup):
    tools.built("phone")  # while there is a network
    cleanup.enter_context(private_network())
    adb = cleanup.enter_context(AdbServer())
    android = cleanup.enter_context(contextlib.closing(Android(adb)))
    app = cleanup.enter_context(MonoApp(android._socket_of("tcp:9000")))
    android.install("com.example.shop", Package(app=app))
    assert_traced(hotprobe, "android/com.example.shop", app, adb.env)
    assert android.changes() == []


def test_why_takes_no_stacks_from_a_phone_unless_it_may_pause_it(hotprobe, cleanup):
    port = tools.scratch() / "port"
    app = cleanup.enter_context(MonoVm(f"{port},listen", env=SETTING))
    iphone = cleanup.enter_context(contextlib.closing(Iphone(cleanup.enter_context(Usbmuxd()))))
    iphone.ports[9000] = lambda: connect_unix(port)
    run = hotprobe.start("why", "ios/device", "-d", "1m", "-o", "app.hotprobe", env=iphone.usbmuxd.env)
    await_line(run, "Looking")
    app.run("checkout 5")
    assert "Fix: --sampler" in run.interrupt().stdout
    assert "has no wall samples" in hotprobe("report", "app.hotprobe", "-e", "wall", status=1).stderr


@pytest.mark.full
def test_trace_on_ios(hotprobe, cleanup):
    port = tools.scratch() / "port"
    app = cleanup.enter_context(MonoVm(f"{port},listen", env=SETTING))
    iphone = cleanup.enter_context(contextlib.closing(Iphone(cleanup.enter_context(Usbmuxd()))))
    iphone.ports[9000] = lambda: connect_unix(port)
    assert_traced(hotprobe, "ios/device", app, iphone.usbmuxd.env)
