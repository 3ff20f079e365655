"""Mistakes and interruptions: one clear line, and nothing lost."""

import os
import secrets
import signal
from pathlib import Path

import pytest
from rig import procfs
from rig.child import Child
from rig.profile import SPINNER, Capture, Profile, capture


def only_line(result):
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def test_no_such_process(hotprobe, tmp_path):
    impossible = int(Path("/proc/sys/kernel/pid_max").read_text())
    line = only_line(hotprobe("record", impossible, status=1))
    assert str(impossible) in line and "no " in line.lower()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["name", "container"])
def test_no_such_name(hotprobe, kind):
    name = secrets.token_hex(8)
    assert name in only_line(hotprobe("record", f"{kind}/{name}", status=1))


def test_not_dotnet(hotprobe):
    with Child(["cat"]) as other:
        line = only_line(hotprobe("record", other.process.pid, status=1))
        assert ".NET" in line and str(other.process.pid) in line
        assert other.process.poll() is None


def test_no_such_command(hotprobe):
    assert "/no/such/program" in only_line(hotprobe("record", "--", "/no/such/program", status=1))


def test_a_command_that_is_not_dotnet(hotprobe):
    assert ".NET" in only_line(hotprobe("record", "--", "true", status=1))


@pytest.mark.parametrize(
    "options, named",
    [
        (["-d", "soon"], "soon"),
        (["-d", "0"], "0"),
        (["-e", "cpu,heat"], "heat"),
        (["--rate", "0"], "--rate"),
        (["--rate", "1000000"], "--rate"),
        (["--engine", "steam"], "steam"),
        (["--max-overhead", "-1"], "--max-overhead"),
        (["-o", "out.docx"], "out.docx"),
    ],
)
def test_bad_options_are_usage_errors(hotprobe, options, named):
    with Child(["cat"]) as other:
        assert named in hotprobe("record", other.process.pid, *options, status=2).stderr


@pytest.mark.parametrize("target", [[], ["planet/mars"], ["name/"], ["12x"]])
def test_bad_targets_are_usage_errors(hotprobe, target):
    assert only_line(hotprobe("record", *target, status=2))


@pytest.mark.parametrize("output", ["missing/out.hotprobe", "folder.hotprobe", "/proc/out.folded"])
def test_an_unwritable_output_is_found_before_attaching(hotprobe, workload, tmp_path, output):
    (tmp_path / "folder.hotprobe").mkdir()
    target = workload()
    untouched = target.tmp.stat().st_mtime_ns
    assert output in only_line(hotprobe("record", target.pid, "-d", "10m", "-o", output, status=1))
    assert target.tmp.stat().st_mtime_ns == untouched


def test_a_failed_capture_keeps_the_old_output(hotprobe, tmp_path):
    (tmp_path / "out.hotprobe").write_text("earlier")
    with Child(["cat"]) as other:
        hotprobe("record", other.process.pid, "-o", "out.hotprobe", status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name
)
def test_a_signal_stops_cleans_up_and_saves(hotprobe, workload, tmp_path, number):
    target = workload("spin")
    run = hotprobe.start_recording(target.pid, "-o", "out.hotprobe")
    target.wait_for_cpu(0.3)
    profile = Profile(hotprobe, tmp_path / "out.hotprobe", run.interrupt(number))
    target.assert_as_it_was()
    assert SPINNER in profile.cpu.names and "Hot methods" in profile.result.stdout


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_a_target_that_ends_leaves_a_named_partial_profile(hotprobe, container, runtime, ending):
    target = container("spin", runtime=runtime)
    running = Capture(hotprobe, target.pid)
    target.wait_for_cpu(1)
    if ending == "exit":
        target.ask("exit-after 100 7")
        assert target.process.wait(60) == 7
    else:
        os.kill(target.pid, signal.SIGKILL)
    profile = running.finish()
    assert profile.quality["partial"] and "exited" in profile.result.text
    assert profile.cpu.share(SPINNER) > 0.7


@pytest.mark.full
def test_a_full_disk_still_leaves_the_target_clean(hotprobe, workload):
    target = workload("spin", "names")
    result = hotprobe("record", target.pid, "-d", "1s", through=["prlimit", "--fsize=100"], status=1)
    assert "too large" in result.stderr.lower()
    target.assert_as_it_was()


def test_a_closed_output_pipe_still_saves_and_cleans_up(hotprobe, workload):
    target = workload("spin")
    into_closed_pipe = ["sh", "-c", '"$@" 2>&1 | true', "sh"]
    hotprobe("record", target.pid, "-d", "500ms", "-o", "out.hotprobe", through=into_closed_pipe)
    target.assert_as_it_was()
    assert SPINNER in hotprobe("report", "out.hotprobe", "--json").stdout


def test_the_environment_of_the_target_is_not_recorded(hotprobe, workload):
    secret = secrets.token_hex(16)
    target = workload("spin", env={"DATABASE_PASSWORD": secret})
    assert secret in procfs.read(target.pid, "environ")
    profile = capture(hotprobe, target, "-o", "out.trace.json", "-o", "out.speedscope.json")
    printed = [profile.result, hotprobe("ps", "--json"), hotprobe("doctor", target.pid, "--json")]
    written = [path.read_text() for path in hotprobe.folder.glob("*.json")]
    assert not [text for text in [*written, *(result.text for result in printed)] if secret in text]
