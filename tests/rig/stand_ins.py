"""Stand-ins on loopback for what the agent talks to: any receiver of uploads, and the API server."""

import contextlib
import json
import queue
import ssl
import threading
import urllib.parse
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from rig import server


@dataclass
class Request:
    path: str
    query: dict[str, str]
    headers: dict[str, str]  # the names are in lower case
    body: bytes


class _StandIn:
    def __init__(self, certificate: tuple[Path, Path] | None = None) -> None:
        self.requests: list[Request] = []
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self) -> None:
                url = urllib.parse.urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(url.path, dict(urllib.parse.parse_qsl(url.query)), headers, body)
                owner.requests.append(request)
                owner._answer(request, self)

            do_POST = do_GET

            def handle(self) -> None:
                with contextlib.suppress(OSError):  # the agent may go at any time
                    super().handle()

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _answer(self, request: Request, handler: BaseHTTPRequestHandler) -> None:
        raise NotImplementedError

    @staticmethod
    def _send(handler: BaseHTTPRequestHandler, status: int, body: bytes) -> None:
        handler.send_response(status)
        handler.send_header("Content-Length", str(len(body)))
        handler.end_headers()
        handler.wfile.write(body)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class Receiver(_StandIn):
    """Gives every request `answer`, a status and a body. `accepted` has those that got 200."""

    def __init__(self, body: bytes = b'{"profiles": 1, "duplicates": 0}') -> None:
        self.answer = (200, body)
        self.accepted: list[Request] = []
        super().__init__()

    def _answer(self, request: Request, handler: BaseHTTPRequestHandler) -> None:
        status, body = self.answer
        if status == 200:
            self.accepted.append(request)
        self._send(handler, status, body)


class ApiServer(_StandIn):
    """List and watch of pods, over TLS. `account` gets the files that a kubelet gives to a pod."""

    def __init__(self, account: Path) -> None:
        account.mkdir()
        self._account = account
        self._lock = threading.Lock()
        self._pods: dict[str, Any] = {}
        self._history: list[tuple[int, Any]] = []
        self._watches: list[queue.Queue[Any]] = []
        self._version = self._oldest_version = 100
        self.refusal: int | None = None  # the status that everything gets
        self.rotate_token("first-token")
        self.certificate = server.certificate(account)
        (account / "ca.crt").write_bytes(self.certificate[0].read_bytes())
        super().__init__(self.certificate)
        self.environment = {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self.port),
            "NODE_NAME": "node-1",
        }

    def rotate_token(self, token: str) -> None:
        """The old one is refused from now on."""
        (self._account / "token.new").write_text(token)
        (self._account / "token.new").replace(self._account / "token")
        self._token = token

    def put(self, pod: Any, tell: bool = True) -> None:
        """Without `tell`, the change is compacted away before any watch has seen it."""
        with self._lock:
            self._version += 1
            pod = json.loads(json.dumps(pod))
            pod["metadata"]["resourceVersion"] = str(self._version)
            event = {"type": "MODIFIED" if pod["metadata"]["uid"] in self._pods else "ADDED", "object": pod}
            self._pods[pod["metadata"]["uid"]] = pod
            if not tell:
                self._oldest_version = self._version
                return
            self._tell(event)

    def delete(self, uid: str) -> None:
        with self._lock:
            self._version += 1
            metadata = {**self._pods.pop(uid)["metadata"], "resourceVersion": str(self._version)}
            self._tell({"type": "DELETED", "object": {"metadata": metadata}})

    def _tell(self, event: Any) -> None:
        self._history.append((self._version, event))
        for watch in self._watches:
            watch.put(event)

    def end_watches(self, abruptly: bool = False) -> None:
        with self._lock:
            for watch in self._watches:
                watch.put("cut" if abruptly else "end")
            self._watches.clear()

    def is_watched(self) -> bool:
        return bool(self._watches)

    def _answer(self, request: Request, handler: BaseHTTPRequestHandler) -> None:
        authorised = request.headers.get("authorization") == f"Bearer {self._token}"
        if refusal := self.refusal if authorised else 401:
            return self._send(
                handler, refusal, json.dumps({"kind": "Status", "message": "pods is forbidden"}).encode()
            )
        if "watch" in request.query:
            return self._watch(int(request.query["resourceVersion"]), handler)
        with self._lock:
            pods = {
                "kind": "PodList",
                "metadata": {"resourceVersion": str(self._version)},
                "items": [*self._pods.values()],
            }
        self._send(handler, 200, json.dumps(pods).encode())

    def _watch(self, after: int, handler: BaseHTTPRequestHandler) -> None:
        events: queue.Queue[Any] = queue.Queue()
        with self._lock:
            if after < self._oldest_version:
                events.put({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}})
                events.put("end")
            else:
                for version, event in self._history:
                    if version > after:
                        events.put(event)
                self._watches.append(events)
        handler.send_response(200)
        handler.send_header("Transfer-Encoding", "chunked")
        handler.end_headers()
        while not isinstance(event := events.get(), str):
            line = json.dumps(event).encode() + b"\n"
            for piece in (line[:40], line[40:]):
                handler.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        handler.wfile.write(b"0\r\n\r\n" if event == "end" else b'30\r\n{"type":"ADD')
        handler.close_connection = True

    def __exit__(self, *details: object) -> None:
        self.end_watches()
        super().__exit__(*details)


def deployment_pod(
    uid: str,
    container_id: str,
    workload: str,
    namespace: str = "shop",
    annotations: dict[str, str] | None = None,
) -> Any:
    return {
        "metadata": {
            "uid": uid,
            "name": f"{workload}-5d9c7b6f8-x2x4z",
            "namespace": namespace,
            "labels": {"app": workload, "pod-template-hash": "5d9c7b6f8"},
            "annotations": annotations or {},
            "ownerReferences": [{"kind": "ReplicaSet", "name": f"{workload}-5d9c7b6f8", "controller": True}],
        },
        "spec": {
            "containers": [
                {"name": "proxy", "image": "proxy"},
                {"name": "app", "image": f"example.test:5000/{workload}:1.4.2"},
            ]
        },
        "status": {"containerStatuses": [{"name": "app", "containerID": f"containerd://{container_id}"}]},
    }
