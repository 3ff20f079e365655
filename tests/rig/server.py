"""A `hotprobe server` on a free port of loopback, and requests to it."""

import http.client
import json
import signal
import ssl
import subprocess
import urllib.parse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import tools
from rig.child import PATIENCE_S
from rig.hotprobe import BINARY, Run

# A developer's own settings must not reach the server under test.
CLEAN = dict.fromkeys(["HOTPROBE_TOKEN", "HOTPROBE_READ_TOKEN", "HOTPROBE_WRITE_TOKEN", "HOTPROBE_STORE"], "")


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def folded(self) -> dict[str, int]:
        lines = [line.rpartition(" ") for line in self.body.decode().split("\n") if line]
        weights = {stack: int(weight) for stack, _, weight in lines}
        assert len(weights) == len(lines), "a stack comes twice"
        return weights


class Server(Run):
    def __init__(
        self,
        data: Path,
        *flags: object,
        env: Mapping[str, str] | None = None,
        through: Sequence[str | Path] = (),
        ca_file: Path | None = None,
    ) -> None:
        """Returns once it listens. Requests carry the HOTPROBE_TOKEN of `env`."""
        words = [str(flag) for flag in flags]
        listen = [] if "--listen" in words else ["--listen", "127.0.0.1:0"]
        super().__init__(
            [*through, BINARY, "server", "--json", "--data", data, *listen, *words], {**CLEAN, **(env or {})}
        )
        self.token = (env or {}).get("HOTPROBE_TOKEN")
        self._ca_file = ca_file
        try:
            line = self.stdout.next()
            assert line, f"the server did not start:\n{self.stderr.text(wait_for_end=5)}"
        except BaseException:
            self.close()
            raise
        self.url: str = json.loads(line)["url"]
        self.port = int(self.url.rpartition(":")[2])

    def connect(self) -> http.client.HTTPConnection:
        if not self.url.startswith("https:"):
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        context = ssl.create_default_context(cafile=self._ca_file)
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE_S, context=context)

    def ask(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        status: int | None = 200,
        **parameters: object,
    ) -> Answer:
        """A path without a slash is below /api/v1. A list repeats its parameter, and `from_` is `from`."""
        query = urllib.parse.urlencode(
            {name.rstrip("_"): value for name, value in parameters.items()}, doseq=True
        )
        target = (path if path.startswith("/") else f"/api/v1/{path}") + (f"?{query}" if query else "")
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = self.connect()
        try:
            connection.request(method, target, body, dict(headers))
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
        finally:
            connection.close()
        assert status in (
            None,
            answer.status,
        ), f"{method} {target[:200]}: {answer.status} {answer.body[:500]!r}"
        return answer

    def get(self, path: str, **more: Any) -> Answer:
        return self.ask("GET", path, **more)

    def upload(self, body: bytes, service: str = "shop", **more: Any) -> Answer:
        return self.ask("POST", "recordings", body, service=service, **more)

    def folded(self, service: str = "shop", **more: Any) -> dict[str, int]:
        return self.get("profile", service=service, format="folded", **more).folded

    def metrics(self) -> dict[str, float]:
        lines = self.get("/metrics").body.decode().splitlines()
        return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if line[0] != "#"}

    def stop(self) -> None:
        self.interrupt(signal.SIGTERM)


def certificate(folder: Path, names: str = "IP:127.0.0.1,DNS:localhost") -> tuple[Path, Path]:
    """A self-signed one, and its key."""
    folder.mkdir(exist_ok=True)
    pem, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(
        [
            str(tools.program("openssl")),
            "req",
            "-x509",
            "-nodes",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
        ]
        + ["-subj", "/CN=test", "-addext", f"subjectAltName={names}", "-out", str(pem), "-keyout", str(key)],
        check=True,
        capture_output=True,
    )
    return pem, key
