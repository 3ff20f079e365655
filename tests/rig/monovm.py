"""A real MonoVM: the WebAssembly build of .NET 10 under Node.js, running tests/workloads/monovm/app.

It is 32-bit, interprets, and has one thread, so it answers a tool only between its own commands.
"""

from collections.abc import Mapping

from rig import tools
from rig.child import Child

VERSION = "10.0.12"
EMSCRIPTEN = "3.1.58"


def diagnostics(*options: str, callspec: str | None = None) -> dict[str, str]:
    """The variable that turns the MonoProfiler provider on. The options are alloc and exception."""
    value = f"--diagnostic-mono-profiler={','.join(options or ['enable'])}"
    if callspec is not None:
        value += f" --diagnostic-mono-profiler-callspec={callspec}"
    return {"MONO_DIAGNOSTICS": value}


def sampling(callspec: str = "all") -> dict[str, str]:
    """On WebAssembly, methods take the samples themselves, and must be instrumented for it."""
    return {"DOTNET_WasmPerformanceInstrumentation": f"eventpipe,callspec={callspec}"}


class MonoVm(Child):
    """`port` is the path of a socket, HOST:PORT or a ws:// address, with the tags of DOTNET_DiagnosticPorts.

    It cannot start suspended. With the tag `listen`, `listening` is the port that it got.
    """

    def __init__(self, port: object = None, *commands: str, env: Mapping[str, str] | None = None) -> None:
        node = tools.installed(tools.CACHE / f"emscripten-{EMSCRIPTEN}/bin/node")
        runtime = tools.installed(tools.CACHE / f"monovm-{VERSION}")
        ports = {} if port is None else {"DOTNET_DiagnosticPorts": f"{port},nosuspend"}
        super().__init__(
            [node, tools.built("phone") / "host.mjs", runtime, *commands], {**ports, **(env or {})}
        )
        try:
            self.listening = self._await("listening ").split()[1] if ",listen" in str(port) else ""
            self._await("ready")
        except BaseException:
            self.close()
            raise

    def _await(self, start: str) -> str:
        while (line := self.stdout.next()) is not None:
            if line.startswith(start):
                return line
        raise AssertionError(f"MonoVM ended:\n{self.stdout.text()[-2000:]}{self.stderr.text(5)[-2000:]}")

    def run(self, *commands: str) -> None:
        """Each is a word of Program.cs and an optional count, as in "leak 100". Waits for their end."""
        for command in commands:
            self.send(command)
            self._await(f"done {command}")
