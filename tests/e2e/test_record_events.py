"""record's events from EventPipe, --startup, and targets of which there is only a connection."""

import os
import signal

import pytest
from rig import tools
from rig.child import wait_until
from rig.eventpipe import app_with_port, await_line, out_of_sight, wait_until_sessions_end
from rig.profile import SPINNER, Capture, Profile
from rig.workload import launch_command

ARRAYS = 200_000


def assert_litter(profile):
    allocated = profile.stacks("alloc").through("Workloads.Metrics.DropArray")
    # About 2,000 samples, so 15% is more than six standard errors.
    assert allocated.total == pytest.approx(ARRAYS * 1000, rel=0.15)
    assert allocated.where(lambda stack: "System.Int64[]" in stack[-1]).total == allocated.total
    thrown = profile.stacks("exception").through("Workloads.Metrics.Complain")
    assert thrown.where(lambda stack: "System.FormatException" in stack[-1]).total == 25


def test_all_events_in_one_recording(hotprobe, container, runtime):
    target = container("spin", "contend 3 20", "litter 1 1", runtime=runtime)
    running = Capture(hotprobe, target.pid, "-e", "cpu,wall,alloc,lock,exception,gc,jit")
    target.ask(f"litter {ARRAYS} 25")
    target.ask("ping")
    target.wait_for_cpu(0.5)
    profile = running.stop()
    assert_litter(profile)
    assert SPINNER in profile.cpu.names and SPINNER in profile.stacks("wall").names
    assert profile.stacks("lock").share("Workloads.Faults.UpdateStock") > 0.5
    assert profile.report("gc")["rows"]
    assert any("Ping" in row["name"] for row in profile.report("startup")["rows"])
    assert "verified clean" in profile.result.stdout
    assert "with an estimate for the runtime's events" in profile.result.stdout
    wait_until_sessions_end(target)
    target.assert_as_it_was()


@pytest.mark.full
def test_events_alone_load_nothing_and_keep_their_names_when_the_target_is_killed(hotprobe, workload):
    target = workload("exceptions 5")
    running = Capture(hotprobe, target.pid, "-e", "exception")
    assert not target.traces()
    # New code and exceptions have a session each. That for the list of the code ends once it is complete.
    wait_until_sessions_end(target, but=2)
    goal = target.ask("caught") + 900
    wait_until(lambda: target.ask("caught") >= goal, "exceptions", step=0.1)
    target.close()
    profile = running.finish()
    assert profile.quality["partial"] and "the process exited" in profile.result.stderr
    assert profile.stacks("exception").share("Workloads.Exceptions.Catch") > 0.9


@pytest.mark.full
@pytest.mark.parametrize(
    "runtime", ["10", *(pytest.param(old, marks=pytest.mark.full) for old in ("6", "8"))]
)
def test_startup_misses_no_event(hotprobe, runtime):
    command = [*launch_command(runtime), f"litter {ARRAYS} 25", "spin", "exit-after 1500"]
    result = hotprobe(
        "record", "--startup", "-e", "cpu,wall,alloc,exception", "-o", "a.hotprobe", "--", *command
    )
    profile = Profile(hotprobe, hotprobe.folder / "a.hotprobe", result)
    assert_litter(profile)
    names = [row["name"] for row in profile.report("startup")["rows"]]
    assert "Workloads.Program.Main" in names
    assert "Workloads.Program.Main" in profile.stacks("wall").names
    assert "wall and cpu samples begin" in result.stderr and "sampler" not in result.text
    assert not profile.quality["partial"] and "exited with status 0" in result.stderr


def test_a_process_that_can_be_seen_behind_a_port_is_sampled_like_any_other(hotprobe, workload, runtime):
    target = workload("spin", runtime=runtime)
    running = Capture(hotprobe, f"--diagnostic-port={target.diagnostics_socket()},connect")
    target.wait_for_cpu(0.4)
    profile = running.stop()
    assert SPINNER in profile.cpu.names and "sampler" not in profile.result.text
    target.assert_as_it_was()


def test_a_port_gives_wall_time_from_the_sampler_of_eventpipe(hotprobe, workload, cleanup, runtime):
    target = workload("spin", "sleepers 2", runtime=runtime)
    port = f"--diagnostic-port={cleanup.enter_context(out_of_sight(target))},connect"
    can_freeze = float(runtime) < 10
    if can_freeze:
        assert "Thread.SpinWait" in hotprobe("record", port, status=1).stderr
    running = Capture(hotprobe, port, "-e", "cpu,wall,alloc,exception", *["--force"] * can_freeze)
    target.ask(f"litter {ARRAYS} 25")
    target.wait_for_cpu(0.2)
    profile = running.stop()
    assert "wall time is recorded instead" in profile.result.stderr
    assert "sampler paused the process" in profile.result.text and "longest pause" in profile.result.stdout
    assert {SPINNER, "Workloads.Sleepers.Doze"} <= profile.stacks("wall").names
    assert_litter(profile)
    wait_until_sessions_end(target)
    target.assert_as_it_was()


def test_startup_through_a_listening_port(hotprobe):
    port = tools.scratch() / "port"
    with app_with_port(port, f"litter {ARRAYS} 25") as app:
        running = Capture(hotprobe, f"--diagnostic-port={port}", "--startup", "-e", "alloc,exception")
        await_line(app.stdout, "ready")
        profile = running.stop()
    assert_litter(profile)


def test_the_sessions_end_when_hotprobe_is_killed(hotprobe, workload):
    target = workload("garbage 4 5")
    Capture(hotprobe, target.pid, "-e", "cpu,alloc").run.kill(signal.SIGKILL)
    wait_until_sessions_end(target)
    target.wait_until_clean()
    target.assert_serving()


def test_wrong_uses(hotprobe):
    assert "lock, exception" in hotprobe("record", os.getpid(), "-e", "locks", status=2).stderr
    assert "-- COMMAND" in hotprobe("record", os.getpid(), "--startup", status=2).stderr
