"""Locks, exceptions and commands are counted once, where they happened, and are kept from other users."""

import json
import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig import tools
from rig.child import wait_until
from rig.eventpipe import start_collecting, wait_until_sessions_end
from rig.profile import Capture

COUNT = 501


def line_with(comment, file):
    lines = (tools.ROOT / "tests/workloads/app/Modes" / file).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return number


def totals_by_line(profile, event, method):
    rows = profile.report("methods", "-e", event, "--lines")["rows"]
    return {row["line"]: row["total"] for row in rows if row["name"] == method}


def assert_counted_once(hotprobe, path):
    hotprobe("convert", path, "thrown.folded", "-e", "exception")
    counts = {}
    for line in (hotprobe.folder / "thrown.folded").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        place = tuple(stack.split(";")[-2:])
        counts[place] = counts.get(place, 0) + int(count)
    assert counts == {
        ("Workloads.Awaits.Fail", "System.FormatException"): COUNT,
        ("Workloads.Awaits.Relay", "System.TimeoutException"): COUNT,
        ("Workloads.Awaits.PassOn", "System.NotSupportedException"): COUNT,
        ("Workloads.Awaits.Measure", "System.NullReferenceException"): COUNT,
    }


def test_an_exception_counts_once_and_has_its_line(hotprobe, workload, runtime):
    target = workload(runtime=runtime)
    running = Capture(hotprobe, target.pid, "-e", "exception", "--max-overhead", 100)
    target.ask(f"await-failures {COUNT}")
    profile = running.stop()
    assert_counted_once(hotprobe, profile.path)
    for method, comment in (("Fail", "throws"), ("Measure", "faults")):
        lines = totals_by_line(profile, "exception", f"Workloads.Awaits.{method}")
        assert lines[line_with(comment, "Awaits.cs")] == COUNT


def test_an_exception_counts_once_in_a_trace(hotprobe, workload):
    target = workload()
    run = start_collecting(hotprobe, target.pid, "--clrevents", "exception+jit+loader", "-o", "a.nettrace")
    target.ask(f"await-failures {COUNT}")
    run.interrupt()
    assert_counted_once(hotprobe, "a.nettrace")


def test_code_from_before_the_recording_has_lines_too(hotprobe, workload):
    target = workload("await-failures 1")
    running = Capture(hotprobe, target.pid, "-e", "exception")
    target.ask("await-failures 3")
    lines = totals_by_line(running.stop(), "exception", "Workloads.Awaits.Measure")
    assert lines == {line_with("faults", "Awaits.cs"): 3}


@pytest.mark.parametrize(
    ("runtime", "kind"),
    [
        ("10", "Lock"),
        ("11", "Monitor"),
        *(
            pytest.param(*pair, marks=pytest.mark.full)
            for pair in (("8", "Monitor"), ("10", "Monitor"), ("11", "Lock"))
        ),
    ],
)
def test_a_wait_for_a_lock_ends_in_the_method_that_waits(hotprobe, workload, runtime, kind):
    target = workload(runtime=runtime)
    running = Capture(hotprobe, target.pid, "-e", "lock")
    target.ask(f"wait-for-ever {kind}")
    target.ask("ping")
    waiter = f"Workloads.Gates.WaitFor{kind}"
    assert {stack[-1] for stack in running.stop().stacks("lock").through(waiter).weights} == {waiter}


@pytest.mark.full
def test_a_deadlock_is_in_the_chunks_of_a_capture_that_goes_on(hotprobe, workload):
    target = workload()
    hotprobe.start_recording(target.pid, "-e", "lock", "-o", "live.hotprobe")
    target.ask("wait-for-ever Monitor")
    wait_until(
        lambda: "Gates.WaitForMonitor" in hotprobe("report", "live.hotprobe", status=None).stdout,
        "a chunk with the wait",
        step=1,
    )


def test_dump_gives_the_line_at_which_a_thread_waits(hotprobe, workload):
    target = workload("wait-for-ever Monitor")
    assert f"Gates.cs:{line_with('waits', 'Gates.cs')}" in hotprobe("dump", target.pid).stdout


@pytest.mark.parametrize("driver", ["npgsql", "sqlclient"])
def test_the_database_profile_has_the_commands_and_no_false_warning(hotprobe, workload, driver):
    target = workload(f"query {driver} BEFORE")
    run = start_collecting(hotprobe, target.pid, "--profile", "database", "-o", "a.nettrace")
    target.ask(f"query {driver} VACUUM")
    assert "gave no event" not in run.interrupt().stderr
    assert "VACUUM" in hotprobe("report", "a.nettrace", "--list").stdout


def test_the_database_profile_says_once_that_there_was_no_command(hotprobe, workload):
    target = workload("query npgsql BEFORE")
    result = hotprobe("collect", target.pid, "--profile", "database", "-d", "200ms", "-o", "a.nettrace")
    assert result.stderr.count("gave no event") == 1 and "the profile database gave" in result.stderr


def test_only_its_owner_can_read_a_trace(hotprobe, workload):
    (hotprobe.folder / "old.nettrace").touch(0o644)
    target = workload()
    for output, trace in (("old.nettrace", "old.nettrace"), ("new.folded", "new.folded.nettrace")):
        hotprobe("collect", target.pid, "--clrevents", "exception", "-d", "100ms", "-o", output)
        assert stat.S_IMODE((hotprobe.folder / trace).stat().st_mode) == 0o600


@pytest.mark.full
def test_a_trace_that_goes_into_a_pipe_is_converted_too(hotprobe, workload):
    target = workload("sleepers 1")
    os.mkfifo(pipe := hotprobe.folder / "pipe")
    with ThreadPoolExecutor() as pool:
        piped = pool.submit(pipe.read_bytes)
        hotprobe("collect", target.pid, "--format", "speedscope", "-d", "1s", "-o", pipe)
    assert piped.result().startswith(b"Nettrace")
    frames = json.loads((hotprobe.folder / "pipe.speedscope.json").read_text())["shared"]["frames"]
    assert "Workloads.Sleepers.Doze" in {frame["name"] for frame in frames}
    assert {path.name for path in hotprobe.folder.iterdir()} == {"pipe", "pipe.speedscope.json"}


@pytest.mark.full
@pytest.mark.parametrize("events", ["cpu", pytest.param("exception", marks=pytest.mark.full)])
def test_an_unconfirmed_clean_up_gives_its_own_cause(hotprobe, workload, engine, events):
    target = workload("thread-churn")
    running = Capture(hotprobe, target.pid, "-e", events, *engine)
    target.wait_for_cpu(1)
    os.kill(target.pid, signal.SIGSTOP)
    try:
        error = running.stop(status=1).result.stderr
    finally:
        os.kill(target.pid, signal.SIGCONT)
    assert f"kill -CONT {target.pid}" in error[error.index("could not confirm") :]
    target.wait_until_clean()
    wait_until_sessions_end(target)
