"""Sampling stops no thread, fails no call, and needs no room on a stack."""

import pytest
from rig.container import APP_UID
from rig.profile import Capture

# Tiered compilation suspends the runtime too.
STEADY = {"COMPlus_TieredCompilation": "0"}
OFTEN = ("--rate", 2000, "--wall-rate", 200, "--max-overhead", 100)


def test_the_runtime_is_not_suspended(hotprobe, workload, runtime, engine):
    target = workload("spin", "sleepers 50 10", runtime=runtime, env=STEADY)
    running = Capture(hotprobe, target.pid, *engine)
    before = target.ask("suspensions")
    target.wait_for_cpu(1)
    assert target.ask("suspensions") == before
    assert "Workloads.Sleepers.Doze" in running.stop().stacks("wall").names

    # The count can rise: the runtime's own sampler suspends it.
    hotprobe(
        "collect", target.pid, "--providers", "Microsoft-DotNETCore-SampleProfiler", "-d", "200ms", "--force"
    )
    assert target.ask("suspensions") > before


@pytest.mark.full
def test_a_spin_wait_does_not_freeze_the_process(hotprobe, workload, every_runtime):
    # The harness's own ping collects, which would freeze it without us.
    target = workload("sleepers 1", runtime=every_runtime, env=STEADY)
    running = Capture(hotprobe, target.pid)
    target.ask("busy-wait spinwait")
    for _ in range(5):
        target.wait_for_cpu(0.1)
        assert target.ask("work")["now_ns"] > 0
    names = running.stop().stacks("wall").names
    target.ask("release")
    target.assert_as_it_was()
    assert {"Workloads.Sleepers.Doze", "Workloads.Faults.PollWithSpinWait"} <= names


def assert_no_call_fails(hotprobe, target):
    target.wait_for_cpu(0.3)
    before = target.ask("interrupted")
    running = Capture(hotprobe, target.pid, *OFTEN)
    target.wait_for_cpu(1.5)
    profile = running.stop()
    after = target.ask("interrupted")
    assert after["calls"] > before["calls"] + 5000 and profile.cpu.share("Workloads.Cpu.Burn") > 0.3
    assert after["interrupted"] == before["interrupted"]


def test_no_blocking_call_is_interrupted(hotprobe_as, workload, runtime):
    target = workload("unretried-calls", runtime=runtime, env=STEADY, uid=APP_UID)
    assert_no_call_fails(hotprobe_as(APP_UID), target)


@pytest.mark.full
def test_no_blocking_call_is_interrupted_under_musl(hotprobe, container):
    assert_no_call_fails(hotprobe, container("unretried-calls", app="musl", env=STEADY))


def test_a_thread_near_the_end_of_its_stack_survives(hotprobe, workload, runtime):
    # A collection's signal would kill it, so the harness's ping must not be used.
    target = workload(runtime=runtime, env=STEADY)
    target.ask("stack-edge 5000")
    running = Capture(hotprobe, target.pid)
    target.wait_for_cpu(0.5)
    assert "Workloads.Fragile.Descend" in running.stop().cpu.names
    assert target.ask("work")["now_ns"] > 0
