"""A stand-in Android device behind a real adb server. Its TCP ports are Unix sockets in a folder."""

import socket
import subprocess
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from rig import tools
from rig.adb import AdbServer, Transport
from rig.bridge import Server, in_background
from rig.child import wait_until
from rig.phone_app import PhoneApp

PROPERTY = "debug.mono.profile"
MONO = ("libmonosgen-2.0.so",)
MONO_WITH_DIAGNOSTICS = (*MONO, "libmono-component-diagnostics_tracing.so")
CORECLR = ("libcoreclr.so",)


@dataclass
class Package:
    """`libraries` are the names in its APK, and decide whether it reads the property, as MonoVM does."""

    libraries: tuple[str, ...] = MONO_WITH_DIAGNOSTICS
    built_in_ports: str = "127.0.0.1:9000,connect,nosuspend"
    event_source: bool = True
    app: PhoneApp | None = None
    listens_on: str = ""
    starts: list[str] = field(default_factory=list)  # DOTNET_DiagnosticPorts of each

    def running(self) -> PhoneApp | None:
        return self.app if self.app and self.app.runs() else None


def _answering(data: bytes) -> socket.socket:
    ours, theirs = socket.socketpair()

    def answer() -> None:
        with ours:
            ours.sendall(data)

    in_background(answer)
    return theirs


def _with_length(text: str) -> bytes:
    return f"{len(text):04x}{text}".encode()


class Android:
    def __init__(self, adb: AdbServer, authorised: bool = True) -> None:
        self.adb = adb
        self.properties: dict[str, str] = {}
        self.packages: dict[str, Package] = {}
        self.reverses: dict[str, str] = {}  # as adb writes them: "tcp:9000" to "tcp:41234"
        self._reverse_servers: dict[str, Server] = {}
        self._authorised = authorised
        self._plugged = False
        self._folder = tools.scratch()
        self._server = Server(self._serve)
        self.serial = self._server.address
        self.plug_in()

    def state(self) -> str:
        rows = (line.partition("\t") for line in self.adb("devices").splitlines())
        return next((state for serial, _, state in rows if serial == self.serial), "")

    @property
    def sent(self) -> int:
        """Bytes, since it was plugged in."""
        return self._transport.sent

    def plug_in(self) -> None:
        self._plugged = True
        self.adb("connect", self.serial)
        wait_until(lambda: self.state() == ("device" if self._authorised else "unauthorized"), "the device")

    def unplug(self) -> None:
        self._plugged = False
        self._server.drop_connections()
        for port in list(self.reverses):
            self._remove_reverse(port)
        self.adb("disconnect", self.serial)

    def close(self) -> None:
        self._server.close()
        for server in self._reverse_servers.values():
            server.close()
        for name in self.packages:
            self.stop(name)

    def install(self, name: str, package: Package) -> Package:
        """As an app bundle, whose libraries are in an APK of their own."""
        self.packages[name] = package
        for path, libraries in zip(self._apks(name), ((), package.libraries)):
            with zipfile.ZipFile(path, "w") as apk:
                for entry in ("AndroidManifest.xml", *(f"lib/arm64-v8a/{library}" for library in libraries)):
                    apk.writestr(entry, "")
        return package

    def start(self, name: str) -> PhoneApp:
        package = self.packages[name]
        ports = package.built_in_ports if package.libraries != MONO else ""
        if package.libraries == MONO_WITH_DIAGNOSTICS:
            ports = self.properties.get(PROPERTY) or ports
        package.starts.append(ports)
        address, *tags = ports.split(",")
        port = "tcp:" + address.rpartition(":")[2]
        package.listens_on = port if "listen" in tags else ""
        connects_to = self._socket_of(port) if ports and not package.listens_on else None
        package.app = PhoneApp(connects_to, bool(ports) and "nosuspend" not in tags, package.event_source)
        return package.app

    def stop(self, name: str) -> None:
        if app := self.packages[name].app:
            app.close()

    def changes(self) -> list[str]:
        """Each property and forward that it has."""
        properties = [f"{name}={value}" for name, value in self.properties.items() if value]
        reverses = [f"reverse {port} {to}" for port, to in self.reverses.items()]
        forwards = [
            line for line in self.adb("forward", "--list").splitlines() if line.startswith(self.serial)
        ]
        return properties + reverses + [line.replace(self.serial, "forward") for line in forwards]

    def _apks(self, name: str) -> list[Path]:
        return [self._folder / f"~~{name}==-{part}.apk" for part in ("base", "split_config.arm64_v8a")]

    def _socket_of(self, port: str) -> Path:
        return self._folder / port.replace(":", "-")

    def _serve(self, link: socket.socket) -> None:
        if self._plugged:
            self._transport = Transport(link, self._open_service, self._authorised)
            self._transport.run()

    def _listener_on(self, port: str) -> PhoneApp | None:
        return next((p.app for p in self.packages.values() if p.running() and p.listens_on == port), None)

    def _open_service(self, service: str) -> socket.socket:
        kind, _, rest = service.partition(":")
        if kind == "shell":
            return _answering(self._shell(rest).encode())
        if kind == "reverse":
            return _answering(self._reverse(rest))
        if app := self._listener_on(service):
            return app.dial()
        raise ConnectionRefusedError(service)

    def _remove_reverse(self, port: str) -> None:
        del self.reverses[port]
        self._reverse_servers.pop(port).close()

    def _reverse(self, request: str) -> bytes:
        if request == "list-forward":
            return _with_length("".join(f"host-9 {port} {to}\n" for port, to in self.reverses.items()))
        verb, _, ports = request.replace("norebind:", "").partition(":")
        port, _, to = ports.partition(";")
        if verb == "killforward":
            self._remove_reverse(port)
        elif port in self.reverses or self._listener_on(port):
            return b"FAIL" + _with_length("cannot bind listener: Address already in use")
        else:
            transport = self._transport
            self._reverse_servers[port] = Server(
                lambda end: transport.call_host(end, to), self._socket_of(port)
            )
            self.reverses[port] = to
        return b"OKAY"

    def _shell(self, command: str) -> str:
        # A real shell reads the words, so that quoting is tested.
        words = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {command}"], text=True).split("\0")[:-1]
        match words:
            case ["getprop", name]:
                return self.properties.get(name, "") + "\n"
            case ["setprop", name, value]:
                self.properties[name] = value
            case ["pm", "path", name]:
                return "".join(f"package:{apk}\n" for apk in self._apks(name) if name in self.packages)
            case ["unzip", "-l", apk]:
                return subprocess.check_output([tools.program("unzip"), "-l", apk], text=True)
            case ["pidof", name]:
                app = self.packages[name].running()
                return f"{app.pid}\n" if app else ""
            case ["cmd", "package", "resolve-activity", *_, name]:
                return f"priority=0 preferredOrder=0 match=0x108000\n{name}/crc64e1fb.Main$Activity\n"
            case ["am", "force-stop", name]:
                self.stop(name)
            case ["am", "start", "-n", activity] if activity.endswith("/crc64e1fb.Main$Activity"):
                self.start(activity.partition("/")[0])
                return f"Starting: Intent {{ cmp={activity} }}\n"
            case _:
                return f"Error: the stand-in has no {words}\n"
        return ""
