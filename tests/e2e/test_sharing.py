"""Several hotprobes on one .NET process share its probe, and none of them can harm another."""

import os
import signal

import pytest
from rig import procfs, tools
from rig.child import wait_until
from rig.profile import SPINNER, Capture, assert_probe_sees_spinner

LEASE_S = 5


def session_of(hotprobe):
    """The process that holds the probe for the hotprobes with this state folder, or None."""
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        try:
            if procfs.read(pid, "comm").strip() == "hotprobe-share":
                if f"HOTPROBE_STATE_DIR={hotprobe.state}\0" in procfs.read(pid, "environ"):
                    return pid
        except OSError:
            continue
    return None


def spinner_seconds(profile):
    return profile.rows("methods")[SPINNER]["total"] / 1e9


def assert_nothing_is_left(hotprobe, target):
    wait_until(lambda: session_of(hotprobe) is None, "the session to end")
    target.wait_until_clean()
    target.assert_as_it_was()
    assert not list(hotprobe.state.glob("*.session"))


def test_two_recordings_each_get_their_own_rate_and_the_true_cpu_time(hotprobe, container, runtime):
    target = container("spin", runtime=runtime)
    slow = Capture(hotprobe, target.pid, "--engine", "probe", "--rate", 20, "-e", "cpu")
    before_s = procfs.cpu_seconds(target.pid)
    fast = Capture(hotprobe, target.pid, "--engine", "probe", "--rate", 200)
    target.wait_for_cpu(2)
    first, last = slow.stop(), fast.stop()
    used_s = procfs.cpu_seconds(target.pid) - before_s

    for profile, rate in ((first, 20), (last, 200)):
        seconds = spinner_seconds(profile)
        assert 1.7 < seconds < used_s + 0.4 and not profile.quality["partial"]
        assert profile.rows("methods")[SPINNER]["total_samples"] == pytest.approx(rate * seconds, rel=0.3)
    assert "has no wall" in hotprobe("report", first.path, "-e", "wall", status=1).stderr
    assert SPINNER in last.stacks("wall").names
    assert "stays for another hotprobe" in first.result.stdout
    assert "verified clean" in last.result.stdout
    assert_nothing_is_left(hotprobe, target)


@pytest.mark.full
def test_a_guest_gets_cpu_time_from_a_probe_that_took_only_wall_time(hotprobe, container):
    target = container("spin")
    host = Capture(hotprobe, target.pid, "-e", "wall")
    guest = Capture(hotprobe, target.pid, "--engine", "probe", "-e", "cpu,exception")
    # The thread's own time: the process also compiles, and sends its events.
    goal_ns = sum(procfs.thread_run_times(target.pid, "spinner-0")) + 1e9
    wait_until(lambda: sum(procfs.thread_run_times(target.pid, "spinner-0")) >= goal_ns, "it to spin")
    assert spinner_seconds(guest.stop()) > 0.8
    assert "has no cpu" in hotprobe("report", host.stop().path, "-e", "cpu", status=1).stderr
    assert_nothing_is_left(hotprobe, target)


@pytest.mark.parametrize("victim", ["first", "second"])
@pytest.mark.parametrize("how", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.full)])
def test_one_that_is_killed_or_stopped_costs_the_other_nothing(hotprobe, container, victim, how):
    target = container("spin")
    captures = {name: Capture(hotprobe, target.pid, "--engine", "probe") for name in ("first", "second")}
    captures.pop(victim).run.kill(how)
    cpu_s = 1 if how == signal.SIGKILL else LEASE_S + 1
    target.wait_for_cpu(cpu_s)
    profile = captures.popitem()[1].stop()
    assert spinner_seconds(profile) > 0.85 * cpu_s and not profile.quality["partial"]
    assert "missing" not in profile.result.text and "verified clean" in profile.result.stdout
    assert_nothing_is_left(hotprobe, target)


def test_after_the_session_is_killed_they_go_on_and_tell_of_the_gap(hotprobe, container):
    target = container("spin")
    captures = [Capture(hotprobe, target.pid, "--engine", "probe") for _ in range(2)]
    os.kill(session_of(hotprobe), signal.SIGKILL)
    for each in captures:
        wait_until(lambda: "samples are missing for" in each.run.stderr.text(), "the probe to be back")
    target.wait_for_cpu(1)
    for each in captures:
        assert spinner_seconds(each.stop()) > 0.8
    assert_nothing_is_left(hotprobe, target)


def test_when_all_are_killed_the_probe_leaves(hotprobe, container):
    target = container("spin")
    for each in [Capture(hotprobe, target.pid, "--engine", "probe") for _ in range(2)]:
        each.run.kill(signal.SIGKILL)
    assert_nothing_is_left(hotprobe, target)
    assert_probe_sees_spinner(hotprobe, target)


def test_hotprobes_that_start_together_all_get_their_samples(hotprobe, container):
    target = container("spin")
    runs = [hotprobe.start("record", target.pid, "-d", "1s", "-o", f"{i}.hotprobe") for i in range(4)]
    for run in runs:
        result = run.finish()
        assert SPINNER in result.stdout and "the probe engine" in result.stderr
    assert_nothing_is_left(hotprobe, target)


@pytest.mark.full
def test_one_that_cannot_see_the_session_gets_a_clear_answer(hotprobe, container, runtime):
    target = container("spin", runtime=runtime)
    first = Capture(hotprobe, target.pid)
    # With a state folder of its own, like a hotprobe in another container.
    elsewhere = {"HOTPROBE_STATE_DIR": str(tools.scratch(0o700))}
    assert "already" in hotprobe("record", target.pid, "-d", "1s", env=elsewhere, status=1).stderr
    target.wait_for_cpu(0.3)
    profile = first.stop()
    assert SPINNER in profile.cpu.names and not profile.quality["partial"]
    target.assert_as_it_was()


def test_a_user_who_may_not_read_the_process_gets_none_of_its_samples(hotprobe, hotprobe_as, workload):
    target = workload("spin")
    first = Capture(hotprobe, target.pid)
    shared = {"HOTPROBE_STATE_DIR": str(hotprobe.state)}
    result = hotprobe_as(65534)("record", target.pid, "-d", "1s", env=shared, status=1)
    assert SPINNER not in result.text and session_of(hotprobe) is None
    assert not first.stop().quality["partial"]
