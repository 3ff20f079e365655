"""upload, record --server, and report, convert and diff with --server, on real processes and files."""

import http.server
import socket
import subprocess
import threading
import time

import pytest
from rig import tools
from rig.profile import SPINNER, Stacks, capture
from rig.recording import PERIOD, Chunk, Run, encode, folded

NOW = int(time.time())
CHUNK = Chunk(NOW, [Run("A.Main;A.Work", 5)])


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.hotprobe").write_bytes(encode(CHUNK))
    return "a.hotprobe"


def test_a_real_recording_comes_back_as_it_was(hotprobe, serve, workload, tmp_path):
    server = serve(env={"HOTPROBE_TOKEN": "t"})
    (tmp_path / "token").write_text("t\n")
    link = ("--server", server.url, "--service", "my shop/é", "--label", "version=1", "--token-file", "token")
    profile = capture(hotprobe, workload("spin", "sleepers 3"), *link)
    assert "Uploaded" in profile.result.stderr
    again = hotprobe("upload", profile.path, *link, "--json").json
    assert again["profiles"] == 0 and again["duplicates"] > 0

    for event in ("cpu", "wall"):
        hotprobe("convert", *link, "-e", event, "remote.folded")
        assert Stacks.from_folded(tmp_path / "remote.folded").weights == profile.stacks(event).weights
    for view in ("methods", "lifecycle", "stacks"):
        remote = hotprobe("report", *link, "--view", view, "--json").json
        local = profile.report(view)
        assert [{**row, "id": 0} for row in remote["rows"]] == [{**row, "id": 0} for row in local["rows"]]
        assert (remote["quality"], remote["process"]) == (local["quality"], local["process"])

    (tmp_path / "out.pprof").write_bytes(
        server.get("profile", service="my shop/é", format="pprof", event="cpu").body
    )
    top = subprocess.run(
        [tools.program("pprof"), "-top", tmp_path / "out.pprof"], capture_output=True, text=True
    )
    assert SPINNER in top.stdout
    speedscope = server.get("profile", service="my shop/é", format="speedscope").json
    assert SPINNER in [frame["name"] for frame in speedscope["shared"]["frames"]]


@pytest.mark.full
def test_record_refuses_a_wrong_token_at_once_and_keeps_its_file_if_the_server_goes(
    hotprobe, serve, workload, tmp_path
):
    server = serve(env={"HOTPROBE_TOKEN": "t"})
    target = workload("spin")
    words = (
        "record",
        target.pid,
        "-d",
        "30m",
        "-o",
        "a.hotprobe",
        "--server",
        server.url,
        "--service",
        "shop",
    )
    refused = hotprobe(*words, status=1, env={"HOTPROBE_TOKEN": "wrong"})
    assert "401" in refused.stderr and "Sampling" not in refused.stderr

    run = hotprobe.start(*words, env={"HOTPROBE_TOKEN": "t"})
    run.wait_for_sampling()
    server.stop()
    with socket.socket() as reserved:  # so that nothing else gets its port
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", server.port))
        target.wait_for_cpu(0.2)
        assert "hotprobe upload" in run.interrupt(status=1).stderr
    assert hotprobe("report", "a.hotprobe", "--json").json["quality"]["samples"] > 0
    target.assert_as_it_was()


def test_a_file_larger_than_the_servers_limit_goes_in_pieces(hotprobe, serve, tmp_path):
    server = serve("--max-body", "1500KB")
    chunks = [Chunk(NOW - 10 * i, [Run(f"A.Main;A.{'x' * 50_000}{i}")]) for i in range(70)]
    (tmp_path / "a.hotprobe").write_bytes(encode(*chunks)[:-100])
    result = hotprobe("upload", "a.hotprobe", "--server", server.url, "--service", "shop", "--json")
    assert result.json["profiles"] == 69 and "partial" in result.stderr
    assert server.folded() == folded(chunks[:-1])


def test_other_formats_can_be_uploaded(hotprobe, serve, file, tmp_path):
    server = serve()
    hotprobe("convert", file, "a.pprof")
    hotprobe("upload", "a.pprof", "--server", server.url + "/", "--service", "shop")
    assert server.upload((tmp_path / "a.pprof").read_bytes()).json["duplicates"] == 1
    assert server.folded() == folded([CHUNK])


def test_diff_compares_versions_and_ranges(hotprobe, serve, tmp_path):
    server = serve()
    now = int(time.time())  # NOW can be hours old in a long run
    for pid in (1, 2):
        server.upload(
            encode(Chunk(now - 7200, [Run("A.Steady", 300), Run("A.Parse", 100)], pid=pid)), version="1"
        )
    server.upload(encode(Chunk(now, [Run("A.Steady", 300), Run("A.Parse", 400)])), version="2")
    for sides in (
        ("--service", "shop", "version=1", "version=2"),
        ("--service", "shop", "3h..1h", "1h.."),
        ("shop,version=1", f"shop,{now}..{now + 1}"),
    ):
        rows = hotprobe("diff", "--server", server.url, *sides, "--json", "-o", "out.html").json["rows"]
        assert rows[0]["name"] == "A.Parse"
        assert (rows[0]["self"]["before"], rows[0]["self"]["after"]) == (100 * PERIOD, 400 * PERIOD)
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now - 60))
    for start in ("1h", "-1h", since):
        assert (
            hotprobe("report", "shop", "--server", server.url, "--from", start, "--json").json["quality"][
                "samples"
            ]
            == 700
        )


@pytest.mark.parametrize(
    "words, status, cause",
    [
        ("upload a.hotprobe --service shop", 2, "--server"),
        ("upload a.hotprobe --server URL", 2, "--service"),
        ("upload a.hotprobe --server localhost --service shop", 2, "http://"),
        ("upload a.hotprobe --server URL --service shop --label pod", 2, "NAME=VALUE"),
        ("upload missing --server URL --service shop", 1, "missing"),
        ("upload a.hotprobe --server URL/wrong --service shop", 1, "404"),
        ("report", 2, "FILE"),
        ("report a.hotprobe --from 1h", 1, "nothing in that range"),
        ("report --server URL --service shop --from soon", 2, "soon"),
        ("report --server URL --service nobody", 1, "no profile of 'nobody'"),
        ("convert a.hotprobe", 2, "OUT"),
        ("diff --server URL --service shop old new", 2, "version=2"),
    ],
)
def test_mistakes_are_named(hotprobe, serve, file, words, status, cause):
    assert cause in hotprobe(*words.replace("URL", serve().url).split(), status=status).stderr


@pytest.mark.parametrize(
    "answers, status, words",
    [
        ([(503, b"busy"), (429, b""), (200, b'{"profiles": 1, "duplicates": 0}')], 0, "Uploaded 1 profile"),
        ([(200, b"<html>Please sign in</html>")], 1, "does not answer like a hotprobe server"),
        ([(400, b'{"error": "\\u001b[2Jno"}')], 1, "\\x1b[2Jno"),
    ],
)
def test_upload_tries_again_and_takes_only_a_receipt_for_success(hotprobe, file, answers, status, words):
    class Scripted(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            code, body = answers.pop(0)
            self.wfile.write(b"HTTP/1.0 %d x\r\nRetry-After: 0\r\n\r\n%s" % (code, body))

    with http.server.HTTPServer(("127.0.0.1", 0), Scripted) as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{stand_in.server_port}"
        result = hotprobe("upload", file, "--server", url, "--service", "shop", status=None)
        stand_in.shutdown()
    assert (result.status, answers) == (status, []) and words in result.text
