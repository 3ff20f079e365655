"""The app of a stand-in phone: tests/workloads/app on a real CoreCLR, which may start suspended."""

import json
import socket
from pathlib import Path

from rig import tools
from rig.bridge import connect_unix
from rig.child import Child, wait_until
from rig.workload import launch_command


class PhoneApp(Child):
    """It connects to the Unix socket `port`, or else only listens. It mostly sleeps."""

    def __init__(self, port: Path | None = None, suspend: bool = False, event_source: bool = True) -> None:
        self.tmp = tools.scratch()
        env = {"TMPDIR": str(self.tmp)}
        if port:
            env["DOTNET_DiagnosticPorts"] = f"{port},{'suspend' if suspend else 'nosuspend'}"
        elif suspend:
            env["DOTNET_DefaultDiagnosticPortSuspend"] = "1"
        host, program = launch_command()
        options: list[str | Path] = []
        if not event_source:
            # The switch that trimming sets.
            config = json.loads(program.with_suffix(".runtimeconfig.json").read_text())
            switches = config["runtimeOptions"].setdefault("configProperties", {})
            switches["System.Diagnostics.Tracing.EventSource.IsSupported"] = False
            (self.tmp / "trimmed.json").write_text(json.dumps(config))
            options = ["exec", "--runtimeconfig", self.tmp / "trimmed.json"]
        super().__init__([host, *options, program, "sleepers 1 20"], env, self.tmp)
        self.pid = self.process.pid

    def runs(self) -> bool:
        return self.process.poll() is None

    def has_started(self) -> bool:
        """Whether Main has run."""
        return '"ready"' in self.stdout.text()

    def await_start(self) -> "PhoneApp":
        wait_until(self.has_started, "the app to start")
        return self

    def dial(self) -> socket.socket:
        for path in self.tmp.glob("dotnet-diagnostic-*"):
            return connect_unix(path)
        raise ConnectionRefusedError("the app does not listen yet")

    def await_listening(self) -> "PhoneApp":
        def listens() -> bool:
            try:
                self.dial().close()
            except OSError:
                return False
            return True

        wait_until(listens, "the app to listen")
        return self
