"""The way to a server: through a proxy, and with several uploads at once."""

import http.server
import select
import socket
import threading
import time

import pytest
from rig.agent import QUICK, Machine
from rig.child import PATIENCE_S, wait_until
from rig.recording import Chunk, Run, encode
from rig.server import certificate

NAME = "profiles.invalid"


@pytest.fixture
def listen(cleanup):
    def start(handler):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cleanup.callback(server.shutdown)
        return f"127.0.0.1:{server.server_port}"

    return start


def test_the_client_and_the_agent_go_through_the_proxy(
    serve, hotprobe, cleanup, listen, tmp_path, monkeypatch
):
    pem, key = certificate(tmp_path / "tls", f"DNS:{NAME},IP:127.0.0.1")
    server = serve("--tls-cert", pem, "--tls-key", key, "--allow-unauthenticated", ca_file=pem)
    asked = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append(self.path)
            is_allowed = self.headers["Proxy-Authorization"] == "Basic YW5uOnNlY3JldA=="
            self.send_response(200 if is_allowed else 407)
            self.end_headers()
            with socket.create_connection(("127.0.0.1", server.port)) as onward:
                ends = {self.connection: onward, onward: self.connection}
                while is_allowed and (data := (source := select.select(ends, [], [])[0][0]).recv(65536)):
                    ends[source].sendall(data)

    address = listen(Proxy)
    (hotprobe.folder / "a.hotprobe").write_bytes(encode(Chunk(int(time.time()), [Run("A.Work", 5)])))
    link = ("--server", f"https://{NAME}", "--ca-file", pem)
    monkeypatch.setenv("NO_PROXY", "example.invalid, 10.0.0.0/8")
    monkeypatch.setenv("HTTPS_PROXY", f"http://ann:wrong@{address}")
    refusal = hotprobe("report", *link, "--service", "shop", status=1).stderr
    assert "HTTPS_PROXY" in refusal and "407" in refusal and "wrong" not in refusal

    monkeypatch.setenv("HTTPS_PROXY", f"ann:secret@{address}")
    hotprobe("upload", "a.hotprobe", *link, "--service", "shop")
    assert [*server.folded()] == ["A.Work"] and set(asked) == {f"{NAME}:443"}
    machine = cleanup.enter_context(Machine())
    machine.dotnet("spin")
    machine.agent(*link, *QUICK)
    wait_until(lambda: len(server.get("services").json["services"]) == 2, "the agent's upload", step=0.1)


def test_the_agent_sends_the_next_upload_before_the_last_is_answered(cleanup, listen):
    waiting, met = [], threading.Event()

    class SlowServer(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if met.is_set():
                return
            waiting.append(self.connection)
            # One that the agent has given up on is closed, and so readable.
            if len(waiting) - len(select.select(waiting, [], [], 0)[0]) > 1:
                met.set()
            met.wait(PATIENCE_S)

    machine = cleanup.enter_context(Machine())
    machine.dotnet("spin")
    machine.agent("--server", f"http://{listen(SlowServer)}", *QUICK)
    assert met.wait(PATIENCE_S)
