"""Limits, bad input, slow clients, a full disk, SIGTERM and SIGKILL, on the embedded store."""

import contextlib
import gzip
import http.client
import itertools
import random
import signal
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from rig import tools
from rig.child import PATIENCE_S, wait_until
from rig.recording import PERIOD, Chunk, Run, encode, file_of, folded, number, zstd_frame

NOW = int(time.time())
CHUNK = Chunk(NOW, [Run("A.Main;A.Work", 5)])
FILE = encode(CHUNK)
UPLOAD = b"POST /api/v1/recordings?service=shop HTTP/1.1\r\nHost: localhost\r\n"


def open_socket(cleanup, server, first_bytes=b""):
    connection = cleanup.enter_context(socket.create_connection(("127.0.0.1", server.port), PATIENCE_S))
    connection.sendall(first_bytes)
    return connection


def answer_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode(), response.headers


def bulky(index, start=NOW):
    """About 20 KB in the store, most of it dictionary."""
    dice = random.Random(index)
    return Chunk(start, [Run(f"A.Main;A.{dice.randbytes(100).hex()}") for _ in range(200)])


def test_bad_bodies_are_refused_by_cause_and_store_nothing(serve):
    server = serve()
    flipped = FILE[:60] + bytes([FILE[60] ^ 1]) + FILE[61:]
    for body, cause in [
        (b"", "empty"),
        (b'{"a": 1}', "JSON"),
        (bytes(range(256)), "not a .hotprobe"),
        (FILE[:50], "cut short"),
        (flipped, "checksum"),
        (FILE + b"x", "after the end"),
        (file_of(), "no chunk"),
        (FILE[:12] + b"\x09" + FILE[13:], "version 9"),
        (gzip.compress(FILE)[:-12], "cut short"),
    ]:
        assert cause in server.upload(body, status=400).json["error"]
    assert server.get("services").json["services"] == []


def test_a_cut_file_gives_its_whole_chunks_and_the_rest_can_follow(serve):
    server = serve()
    chunks = [CHUNK, Chunk(NOW + 10, [Run("A.Later")])]
    cut = server.upload(encode(*chunks)[:-30]).json
    assert (cut["profiles"], cut["partial"]) == (1, True)
    assert server.upload(gzip.compress(encode(*chunks))).json["duplicates"] == 1
    assert server.folded() == folded(chunks)


def test_bad_parameters_are_named(serve):
    server = serve()
    for parameters, named in [
        ({"service": ""}, "service"),
        ({"service": b"\xff"}, "UTF-8"),
        ({"service": ["a", "b"]}, "more than once"),
        ({"from_": "yesterday"}, "yesterday"),
        ({"from_": NOW * 1000}, "seconds"),
        ({"from_": 20, "to": 10}, "after"),
        ({"event": "gpu"}, "gpu"),
        ({"format": "xml"}, "folded"),
        ({"label": "pod"}, "NAME=VALUE"),
        ({"label": "a b=1"}, "a b"),
        ({"label": "pod=1", "pod": "2"}, "two values"),
        ({"lable": "pod=1"}, "lable"),
    ]:
        assert named in server.get("profile", status=400, **{"service": "shop", **parameters}).json["error"]
    server.get("/api/v1/profile?service=%zz", status=400)
    server.get("chart", service="shop", step=0, status=400)
    assert server.get("recordings", status=405).headers["Allow"] == "POST, DELETE"
    server.get("/../data/profiles.sqlite", status=404)
    server.ask("GET", "/healthz", b"body", status=400)
    server.ask("GET", "services", b"body", status=400)
    server.ask("POST", "session", b"body", status=400)


def test_counts_without_a_unit_are_not_added_to_times(serve, hotprobe):
    server = serve()
    server.upload(FILE)
    server.upload(b"main;work 12\r\n")
    assert (
        server.folded() == folded([CHUNK])
        and server.get("chart", service="shop").json["unit"] == "nanoseconds"
    )
    assert "unit=count" in hotprobe("report", "--server", server.url, "--service", "shop").stdout
    assert server.folded(label="unit=count") == {"main;work": 12}
    assert server.folded(label="unit=") == folded([CHUNK])


def test_each_limit_is_named(serve, cleanup):
    server = serve("--max-body", "1MiB", "--max-series", "2")
    # Declares 5 million frames of a byte each, which would take a gigabyte as a table.
    rows = 5_000_000
    inflating = zstd_frame(b"\x04" + number(rows + len(number(rows))) + number(rows), zeros=rows)
    for status, limit, request in [
        (413, "body-size", dict(body=bytes(2 << 20))),
        (413, "body-size", dict(body=iter([bytes(1 << 20), b"x"]))),
        (413, "unpacked-size", dict(body=file_of(zstd_frame(b"", zeros=200 << 20)))),
        (413, "unpacked-size", dict(body=file_of(inflating))),
        (422, "labels", dict(body=FILE, label=[f"l{i}=x" for i in range(65)])),
        (422, "label-size", dict(body=FILE, pod="x" * 513)),
        (422, "label-size", dict(body=FILE, service="x" * 257)),
        (422, "clock", dict(body=encode(Chunk(NOW + 3 * 86_400, CHUNK.runs)))),
        (431, "header-size", dict(body=FILE, headers={"X-Filler": "x" * 70_000})),
    ]:
        assert server.upload(status=status, **request).json["limit"] == limit
    # No byte of the body is waited for.
    assert answer_on(open_socket(cleanup, server, UPLOAD + b"Content-Length: 999999999999\r\n\r\n"))[0] == 413
    assert server.metrics()["process_resident_memory_bytes"] < 200e6

    server.upload(FILE, pod="1")
    server.upload(encode(Chunk(NOW - 20_000, CHUNK.runs)), pod="2")
    assert server.upload(FILE, pod="3", status=422).json["limit"] == "series"
    server.upload(FILE, pod="2")
    assert server.get("chart", service="shop", step=1, status=422).json["limit"] == "query-cost"
    assert server.metrics()['hotprobe_server_refusals_total{limit="unpacked-size"}'] == 2


def test_gzip_and_queries_have_limits_too(serve):
    server = serve("--max-unpacked", "1MB", "--query-timeout", "0.000001")
    assert server.upload(gzip.compress(b"a 1\n" * 300_000), status=413).json["limit"] == "unpacked-size"
    server.upload(FILE)
    refused = server.get("profile", service="shop", status=422).json
    assert refused["limit"] == "query-cost" and "--query-timeout" in refused["error"]


def test_the_labels_of_every_chunk_count_as_unpacked(serve):
    server = serve("--max-unpacked", "1MB")
    file = encode(*(Chunk(NOW - i, CHUNK.runs) for i in range(50)))
    labels = [f"l{i}={'x' * 500}" for i in range(60)]
    assert server.upload(file, label=labels, status=413).json["limit"] == "unpacked-size"
    assert server.upload(file).json["profiles"] == 50


def test_requests_that_a_proxy_could_read_otherwise_are_refused(serve, cleanup):
    server = serve()
    for rest in (
        b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        b"Transfer-Encoding: gzip\r\nContent-Length: 0\r\n\r\n",
        b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        b"Content-Length: -1\r\n\r\n",
    ):
        status, _, headers = answer_on(open_socket(cleanup, server, UPLOAD + rest))
        assert (status, headers["Connection"]) == (400, "close")


def test_connections_past_the_limit_are_told_so(serve, cleanup):
    server = serve("--max-connections", "2", "--client-timeout", "10m")
    held = [open_socket(cleanup, server, b"GET /healthz HTTP/1.1\r\n\r\n") for _ in range(2)]
    assert [answer_on(connection)[0] for connection in held] == [200, 200]
    refused = server.get("/healthz", status=429)
    assert refused.json["limit"] == "connections" and refused.headers["Retry-After"]
    held[0].close()
    wait_until(lambda: server.get("/healthz", status=None).status == 200, "a free connection")


def test_slow_clients_time_out(serve, cleanup):
    server = serve("--client-timeout", "1s")
    silent = open_socket(cleanup, server)
    stalled = open_socket(cleanup, server, UPLOAD + b"Content-Length: 100\r\n\r\nabc")
    dripping = open_socket(cleanup, server, UPLOAD + b"X-Slow: ")

    def drip():
        with contextlib.suppress(OSError):
            while True:
                dripping.sendall(b"x")
                time.sleep(0.1)

    threading.Thread(target=drip, daemon=True).start()
    for connection in (stalled, dripping):
        status, body, _ = answer_on(connection)
        assert status == 408 and "client-timeout" in body
    assert silent.recv(1) == b""


def test_overload_is_refused_with_a_time_to_come_back(serve, tmp_path):
    server = serve("--max-uploads", "1")
    # While the database is locked, one upload stays in progress until the store gives up.
    with contextlib.closing(sqlite3.connect(tmp_path / "data/profiles.sqlite", timeout=PATIENCE_S)) as other:
        other.execute("BEGIN IMMEDIATE")
        seen = {}

        def upload(_):
            answer = server.upload(FILE, status=None)
            seen[answer.status] = answer

        with ThreadPoolExecutor(8) as pool:
            wait_until(lambda: list(pool.map(upload, range(8))) and len(seen) > 1, "both refusals")
    assert sorted(seen) == [429, 503] and all(answer.headers["Retry-After"] for answer in seen.values())
    assert seen[429].json["limit"] == "uploads"
    assert server.upload(FILE).json["profiles"] == 1


def test_a_full_disk_gives_503_and_the_server_recovers(serve, tmp_path):
    tools.need_root()
    data = tmp_path / "data"
    data.mkdir()
    mount = f'mount -t tmpfs -o size=4m tmpfs "{data}" && exec "$@"'
    server = serve(through=[tools.program("unshare"), "--mount", "sh", "-c", mount, "sh"])
    filler = Path(f"/proc/{server.process.pid}/root{data}/filler")
    filler.write_bytes(bytes(3600 << 10))

    stored = []
    while (answer := server.upload(encode(chunk := bulky(len(stored))), status=None)).status == 200:
        stored.append(chunk)
    assert answer.status == 503 and "disk is full" in answer.json["error"] and answer.headers["Retry-After"]
    server.get("/readyz", status=503)
    server.get("/healthz")
    assert stored and server.folded() == folded(stored)

    filler.unlink()
    wait_until(lambda: server.get("/readyz", status=None).status == 200, "the store to recover", step=0.1)
    assert server.upload(encode(chunk)).json["profiles"] == 1
    assert server.folded() == folded([*stored, chunk])


def test_retention_by_size_drops_the_oldest_and_their_dictionaries(serve, tmp_path):
    server = serve("--max-size", "300KB")
    chunks = [bulky(day, NOW - (40 - day) * 86_400) for day in range(40)]
    server.upload(encode(*chunks))
    wait_until(lambda: server.metrics()["hotprobe_server_store_bytes"] <= 300_000, "retention", step=0.1)
    found = server.folded()
    kept = len(found) // len(chunks[0].runs)
    assert 5 < kept < 15
    assert found == folded(chunks[-kept:])


@pytest.mark.full
def test_a_folder_has_one_server_and_a_newer_database_is_left_alone(serve, hotprobe, tmp_path):
    server = serve()
    flags = ("server", "--listen", "127.0.0.1:0", "--data", "data")
    assert "another server is using" in hotprobe(*flags, status=1).stderr
    taken = hotprobe("server", "--listen", f"127.0.0.1:{server.port}", "--data", "other", status=1)
    assert "already in use" in taken.stderr
    server.stop()
    with contextlib.closing(sqlite3.connect(tmp_path / "data/profiles.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "schema version 99" in hotprobe(*flags, status=1).stderr


def test_sigterm_answers_the_upload_that_has_begun(serve, cleanup):
    server = serve("--client-timeout", "10m")
    idle = open_socket(cleanup, server, b"GET /healthz HTTP/1.1\r\n\r\n")
    answer_on(idle)
    busy = open_socket(
        cleanup, server, UPLOAD + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(FILE)
    )
    assert busy.recv(100).startswith(b"HTTP/1.1 100")
    server.kill(signal.SIGTERM)
    assert idle.recv(1) == b""
    busy.sendall(FILE)
    assert answer_on(busy)[0] == 200
    busy.close()
    server.finish()
    assert serve().folded() == folded([CHUNK])


@pytest.mark.parametrize("kills", [5, pytest.param(100, marks=pytest.mark.full)])
def test_after_sigkill_every_acknowledged_upload_is_there_once(serve, tmp_path, kills):
    dice = random.Random(1)
    numbers = itertools.count()
    acknowledged, in_doubt = set(), set()

    # In the past, so that roll-ups are being built when the kill comes.
    def upload(server, n):
        runs = [Run(f"A.Main;A.Upload{n}"), Run("A.Main;A.Common")]
        server.upload(encode(Chunk(NOW - 86_400 + n, runs, pid=1 + n % 3)))

    def load(server):
        with contextlib.suppress(OSError, http.client.HTTPException):
            while True:
                n = next(numbers)
                in_doubt.add(n)
                upload(server, n)
                acknowledged.add(n)

    def weights(uploads):
        return {f"A.Main;A.Upload{n}": PERIOD // 1000 for n in uploads} | {
            "A.Main;A.Common": len(uploads) * PERIOD // 1000
        }

    server = serve()
    for _ in range(kills):
        goal = len(acknowledged) + dice.randint(1, 60)
        with ThreadPoolExecutor(4) as pool:
            loads = [pool.submit(load, server) for _ in range(4)]
            try:
                wait_until(lambda: len(acknowledged) >= goal, "uploads", step=0.001)
            finally:
                server.close()
            for each in loads:
                each.result()

        server = serve()
        found = server.folded()
        unanswered = in_doubt - acknowledged
        assert found == weights(acknowledged | {n for n in unanswered if f"A.Main;A.Upload{n}" in found})
        for n in unanswered:
            upload(server, n)
        acknowledged |= unanswered
    assert server.folded() == weights(acknowledged)
    server.stop()
    with contextlib.closing(sqlite3.connect(tmp_path / "data/profiles.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
