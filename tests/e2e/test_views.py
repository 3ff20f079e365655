"""report, convert and diff, on real recordings and with the real pprof and speedscope."""

import collections
import contextlib
import gzip
import json
import re
import subprocess

import pytest
from rig import php, speedscope, tools
from rig.hotprobe import Hotprobe
from rig.profile import SPINNER, capture
from rig.workload import HostWorkload

BURN = "Workloads.Cpu.Burn"
DOZE = "Workloads.Sleepers.Doze"


def record(*commands, cpu_seconds=1):
    with contextlib.closing(Hotprobe()) as runner, HostWorkload(*commands) as target:
        return capture(runner, target, "--max-overhead", 100, cpu_seconds=cpu_seconds)


@pytest.fixture(scope="module")
def profile():
    return record("spin", "sleepers 3")


def pprof(*arguments):
    run = subprocess.run([tools.program("pprof"), *arguments], capture_output=True, text=True, check=True)
    return run.stdout


def pprof_totals(*arguments):
    table = pprof("-top", "-unit=ns", "-nodefraction=0", *arguments)
    rows = re.findall(r"^ *\S+ +\S+% +\S+% +(\d+)ns +\S+% +(.*)$", table, re.MULTILINE)
    return {name: int(total) for total, name in rows}


def test_the_summary_has_its_parts_in_order(hotprobe, profile):
    text = hotprobe("report", profile.path).stdout
    places = [text.rindex(part) for part in ("pid ", "Hot methods", "Hot threads", "Hot stacks", DOZE)]
    assert places == sorted(places) and BURN in text[places[1] : places[2]]
    assert text.splitlines()[-1].startswith("Quality: ") and len(text.splitlines()) < 60
    assert text == profile.result.stdout


def test_a_trace_of_calls_claims_no_state(hotprobe):
    with php.Script("split.php") as target:
        hotprobe("trace", target.pid, "-d", "0.5", "-o", "calls.hotprobe")
    text = hotprobe("report", "calls.hotprobe", "--view", "stacks").stdout
    assert "ENTRY METHOD" in text and "STATE" not in text


def test_colour_is_for_terminals_that_want_it(hotprobe, profile):
    on_terminal = ["/usr/bin/python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    for no_colour, expected in (("", True), ("1", False)):
        shown = hotprobe(
            "report", profile.path, through=on_terminal, env={"TERM": "xterm", "NO_COLOR": no_colour}
        )
        assert ("\x1b[" in shown.stdout) == expected


def test_hot_stacks_find_the_sleepers_and_hide_idle_threads(profile):
    report = profile.report("stacks")
    sleeping = report["rows"][0]
    assert (
        DOZE in sleeping["frames"]
        and sleeping["threads"] == 3
        and sleeping["size"] == len(sleeping["frames"])
    )
    assert sleeping["total_ns"] == pytest.approx(3 * sleeping["longest_ns"], rel=0.05)
    assert not any(row["idle"] for row in report["rows"])
    assert any(row["idle"] for row in profile.report("stacks", "--idle")["rows"])


def test_source_lines_reach_the_report_and_pprof(hotprobe, profile, tmp_path):
    hottest = profile.report("methods", "--lines")["rows"][0]
    source = (tools.ROOT / "tests/workloads/app/Support.cs").read_text().splitlines()
    assert hottest["name"] == BURN and hottest["file"].endswith("Support.cs")
    assert "Burn(long rounds)" in source[hottest["line"] - 1]
    place = f"Support.cs:{hottest['line']}"
    assert place in hotprobe("report", profile.path, "--lines").stdout
    hotprobe("convert", profile.path, "out.pprof")
    assert place in pprof("-top", "-lines", tmp_path / "out.pprof")


@pytest.mark.parametrize("event", ["cpu", "wall"])
def test_pprof_agrees_with_report(hotprobe, profile, tmp_path, event):
    hotprobe("convert", profile.path, "OUT.PB.GZ")
    theirs = pprof_totals(f"-sample_index={event}", tmp_path / "OUT.PB.GZ")
    ours = profile.rows("methods", "-e", event)
    for name in (BURN, SPINNER, *([DOZE] if event == "wall" else [])):
        assert theirs[name] == ours[name]["total"]


def test_a_file_that_pprof_wrote_is_read(hotprobe, profile, tmp_path):
    hotprobe("convert", profile.path, "ours.pprof")
    pprof("-proto", f"-output={tmp_path}/theirs", tmp_path / "ours.pprof", tmp_path / "ours.pprof")
    (tmp_path / "unpacked").write_bytes(gzip.decompress((tmp_path / "theirs").read_bytes()))
    for name in ("theirs", "unpacked"):
        hottest = hotprobe("report", name, "--json").json["rows"][0]
        assert (hottest["name"], hottest["self"]) == (BURN, 2 * profile.rows("methods")[BURN]["self"])


def test_speedscope_agrees_with_report(hotprobe, profile, tmp_path):
    hotprobe("convert", profile.path, "out.speedscope.json", "-e", "wall")
    shown = speedscope.frames(tmp_path / "out.speedscope.json")
    ours = profile.rows("methods", "-e", "wall")
    for name in (SPINNER, DOZE):
        seconds, percent = re.fullmatch(r"([\d.]+)(?:s|ms) \(([\d.]+)%\)", shown[name]).groups()
        scale = 1e6 if "ms" in shown[name] else 1e9
        assert float(seconds) * scale == pytest.approx(ours[name]["total"], rel=0.01)
        assert float(percent) == pytest.approx(ours[name]["total_percent"], abs=0.6)


def test_a_chrome_trace_nests_and_keeps_the_time(hotprobe, profile, tmp_path):
    hotprobe("convert", profile.path, "out.trace.json", "-e", "cpu")
    open_frames = collections.defaultdict(list)
    spent_us = collections.Counter()
    for event in json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]:
        stack = open_frames[event["pid"], event["tid"]]
        if event["ph"] == "B":
            stack.append(event)
        elif event["ph"] == "E":
            begin = stack.pop()
            assert begin["name"] == event["name"]
            spent_us[event["name"]] += event["ts"] - begin["ts"]
    assert not any(open_frames.values())
    assert spent_us[SPINNER] * 1000 == pytest.approx(profile.rows("methods")[SPINNER]["total"])
    hotprobe("convert", profile.path, "wall.trace.json", "-e", "wall")
    assert "Workloads.Program.Main" in speedscope.frames(tmp_path / "wall.trace.json")


def test_folded_numbers_survive_a_recording(hotprobe, profile, tmp_path):
    assert profile.cpu.total * 1000 == pytest.approx(profile.report()["total"], rel=0.001)
    lines = sorted(profile.path.with_suffix(".cpu.folded").read_text().splitlines())
    (tmp_path / "saved.txt").write_bytes("\r\n\r\n".join(lines).encode("utf-16"))
    hotprobe("convert", "saved.txt", "again.hotprobe")
    hotprobe("convert", "again.hotprobe", "again.folded")
    assert sorted((tmp_path / "again.folded").read_text().splitlines()) == lines
    assert hotprobe("report", "again.hotprobe", "--json").json["unit"] == "count"


def test_diff_shows_what_came_and_went(hotprobe, profile, tmp_path):
    after = record("busy-wait flag", cpu_seconds=0.6)
    report = hotprobe("diff", profile.path, after.path, "--json", "--by", "duration", "-o", "diff.html").json
    rows = {row["name"]: row for row in report["rows"]}
    assert (rows[BURN]["status"], rows[BURN]["noise"]) == ("vanished", False)
    assert (rows["Workloads.Faults.PollFlag"]["status"], rows["Workloads.Faults.PollFlag"]["noise"]) == (
        "new",
        False,
    )
    assert report["before_factor"] == pytest.approx(
        report["after"]["duration_ns"] / report["before"]["duration_ns"]
    )
    assert (tmp_path / "diff.html").read_text().lower().startswith("<!doctype html")
    assert "Every change is within sampling noise" in hotprobe("diff", profile.path, profile.path).stdout


def test_a_cut_recording_is_salvaged_and_a_corrupt_one_replaces_nothing(hotprobe, profile, tmp_path):
    whole = profile.path.read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-16])
    salvaged = hotprobe("report", "cut", "--json")
    assert salvaged.json["quality"]["partial"] and salvaged.json["rows"] and "warning" in salvaged.stderr
    (tmp_path / "corrupt").write_bytes(whole[:-20] + bytes([whole[-20] ^ 1]) + whole[-19:])
    (tmp_path / "old.hotprobe").write_text("old")
    assert "corrupt at offset" in hotprobe("convert", "corrupt", "old.hotprobe", status=1).stderr
    assert (tmp_path / "old.hotprobe").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("report missing", 1, "No such file"),
        ("report .", 1, "directory"),
        ("report bad.folded", 1, "line 2"),
        ("report good.folded --view flames", 2, "not a view"),
        ("report good.folded -e wall", 1, "it has cpu"),
        ("convert good.folded out.svg", 2, ".speedscope.json"),
        ("convert good.folded missing/out.pprof", 1, "cannot write"),
        ("diff good.folded good.folded -o out.pprof", 2, ".html"),
        ("diff good.folded good.folded --by load", 2, "request, share or duration"),
        ("report good.folded --from 1s", 1, "no times"),
        ("report good.folded --from soon", 2, "not a time"),
        ("report good.folded --endpoint /cart", 1, "has no endpoints"),
    ],
)
def test_bad_input_gets_one_clear_line(hotprobe, tmp_path, arguments, status, cause):
    (tmp_path / "good.folded").write_text("main;work 3\n")
    (tmp_path / "bad.folded").write_text("main;work 3\nmain;\x1b[2Jrest\n")
    result = hotprobe(*arguments.split(), status=status)
    assert result.stdout == "" and cause in result.stderr
    assert result.stderr.count("\n") == 1 and "\x1b" not in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.folded", "good.folded"]
