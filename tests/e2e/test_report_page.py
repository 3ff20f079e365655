"""The HTML report in real Chromium. What each scenario does and expects is in web/tests/scenarios.ts."""

import contextlib
import functools
import gzip
import http.server
import json
import re
import shutil
import subprocess
import threading
from base64 import b64decode

import pytest
from rig import php, tools, viewer

STRICT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:"
)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """The folder of those that tests/page/scripted_recordings.cpp describes."""
    folder = tmp_path_factory.mktemp("recordings")
    subprocess.run([viewer.program("scripted_recordings")], cwd=folder, check=True)
    return folder


@pytest.fixture
def page_of(hotprobe):
    def convert(recording):
        page = hotprobe.folder / f"{recording.stem}.html"
        hotprobe("convert", recording, page)
        return page

    return convert


def play(scenario, page, *given):
    viewer.run("run", scenario, page if isinstance(page, str) else page.as_uri(), *given)


def figures_of(*pages):
    return json.loads(viewer.run("figures", *pages))


@contextlib.contextmanager
def served(folder):
    """Gives its address and the list of paths that were asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def end_headers(self):
            asked.append(self.path)
            self.send_header("Content-Security-Policy", STRICT_POLICY)
            super().end_headers()

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", asked
        finally:
            server.shutdown()


@pytest.mark.full
@pytest.mark.parametrize(
    "scenario",
    ["zoom", "search", "shape", "methods", "range", "threads", "url", "keyboard", "details"]
    + ["neighbours", "typing", "screens"],
)
def test_use(scenario, recordings, page_of):
    play(scenario, page_of(recordings / "shop.hotprobe"))


def test_a_finding_leads_to_its_query_and_a_request_to_its_waterfall(recordings, page_of):
    play("answers", page_of(recordings / "served.hotprobe"))


def test_a_comparison_opens_on_the_code_that_grew(hotprobe, recordings):
    hotprobe("diff", recordings / "before.hotprobe", recordings / "after.hotprobe", "-o", "diff.html")
    play("growth", hotprobe.folder / "diff.html")


def test_a_heap_has_its_types_and_paths(hotprobe, cleanup):
    script = cleanup.enter_context(php.Script("heap.php"))
    hotprobe("heap", script.pid, "-o", "first.html", "-o", "first.gcdump")
    script.send("")
    script.stdout.next()
    hotprobe("heap", script.pid, "--base", "first.gcdump", "-o", "heap.html")
    play("heap", hotprobe.folder / "heap.html", "Shop\\Ticket", "Shop\\Desk::$seen")
    assert (hotprobe.folder / "heap.html").stat().st_mode & 0o77 == 0


def test_the_wait_for_a_core_is_shown_apart(hotprobe, recordings, page_of):
    recording = recordings / "crowded.hotprobe"
    play("states", page_of(recording))
    text = hotprobe("report", recording).stdout
    assert re.search(r"RUNNING +RUNNABLE.*\n +20\.0% +30\.0%", text), text
    assert re.search(r"WAITING +RUNNABLE.*\n +10\.0 s +5\.00 s +3\.00 s", text), text
    assert re.search(r"runnable +Shop\.Search", text), text


def test_markup_in_names_stays_text(recordings, page_of):
    play("hostile", page_of(recordings / "hostile.hotprobe"))


def test_findings_are_those_of_the_command_line(hotprobe, recordings, page_of):
    recording = recordings / "starved.hotprobe"
    (finding,) = hotprobe("report", recording, "--json").json["findings"]
    play("findings", page_of(recording), finding["title"])


def test_diff(hotprobe, recordings, tmp_path):
    hotprobe(
        "diff",
        recordings / "before.hotprobe",
        recordings / "after.hotprobe",
        "--by",
        "duration",
        "-o",
        "diff.html",
    )
    play("diff", tmp_path / "diff.html")


def test_imported_profile_has_no_timeline(page_of, tmp_path):
    folded = tmp_path / "other.folded.gz"
    folded.write_bytes(gzip.compress(b"main;parse line 30\r\nmain;write 10\r\n"))
    play("imported", page_of(folded))


def test_empty_recording_says_why(recordings, page_of):
    play("empty", page_of(recordings / "empty.hotprobe"))


def test_cut_page_says_so(recordings, page_of):
    page = page_of(recordings / "shop.hotprobe")
    page.write_bytes(page.read_bytes()[:-200])
    play("damaged", page)


def test_policy_stops_requests_and_other_scripts(recordings, page_of, tmp_path):
    with served(tmp_path) as (address, asked):
        play("policy", page_of(recordings / "shop.hotprobe"), address)
    assert asked == []


def test_a_server_can_show_the_same_viewer(recordings, page_of, tmp_path):
    site = shutil.copytree(tools.BUILD / "viewer", tmp_path / "site")
    payload = re.search('id="payload"[^>]*>([^<]*)', page_of(recordings / "shop.hotprobe").read_text())
    (site / "report.bin").write_bytes(b64decode(payload[1]))
    with served(site) as (address, asked):
        play("served", address)
    assert "/report.bin" in asked


def assert_agrees_with_report(hotprobe, recording, figures):
    for event, ours in figures.items():
        if not ours["methods"]:
            continue
        report = functools.partial(hotprobe, "report", recording, "--json", "-e", event, "--view")
        assert sorted(
            (row["name"], row["module"], row["self"], row["total"]) for row in ours["methods"]
        ) == sorted(
            (row["name"], row["assembly"], row["self"], row["total"])
            for row in report("methods").json["rows"]
        )
        counts = ("name", "size", "threads", "stays", "idle")
        times = ("own", "total", "longest", "running", "runnable")
        keys = [f"{time}_ns" for time in times]
        assert sorted([row[key] for key in (*times, *counts)] for row in ours["stacks"]) == sorted(
            [row[key] for key in (*keys, *counts)] for row in report("stacks", "--idle").json["rows"]
        )


def test_page_and_report_agree(hotprobe, recordings, page_of):
    files = [recordings / "shop.hotprobe", *sorted(recordings.glob("random-*"))]
    for recording, figures in zip(files, figures_of(*map(page_of, files)), strict=True):
        assert any(each["methods"] for each in figures.values())
        assert_agrees_with_report(hotprobe, recording, figures)


@pytest.mark.parametrize(
    "before, after", [("before", "after"), ("after", "before"), ("random-1", "shop"), ("folded", "after")]
)
def test_page_and_diff_agree(hotprobe, recordings, tmp_path, before, after):
    hotprobe("convert", recordings / "before.hotprobe", "before.folded")
    sides = [
        "before.folded" if side == "folded" else recordings / f"{side}.hotprobe" for side in (before, after)
    ]
    theirs = hotprobe("diff", *sides, "--json", "-o", "diff.html").json["rows"]
    ours = {row["name"]: row for row in figures_of(tmp_path / "diff.html")[0]["cpu"]["methods"]}
    assert sorted(ours) == sorted(row["name"] for row in theirs)
    for row in theirs:
        for part in ("self", "total"):
            change = ours[row["name"]][f"{part}Change"]
            assert change["delta"] == pytest.approx(row[part]["delta"], abs=1)
            assert change["withinNoise"] == row[part]["noise"]


def test_real_recording(hotprobe, workload, tmp_path):
    target = workload("split leaves", "sleepers 3")
    running = hotprobe.start_recording(target.pid, "-o", "real.hotprobe", "-o", "real.html")
    target.wait_for_cpu(2)
    running.interrupt()

    report = hotprobe("report", "real.hotprobe", "--json").json
    hottest = report["rows"][0]
    assert hottest["name"] == "Workloads.Split.LeafSixty"
    play(
        "recorded",
        tmp_path / "real.html",
        hottest["name"],
        hottest["self"] / report["total"],
        r"Split\.cs:\d+",
    )
    assert_agrees_with_report(hotprobe, "real.hotprobe", figures_of(tmp_path / "real.html")[0])
