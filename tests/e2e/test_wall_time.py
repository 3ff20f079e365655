"""Wall samples: whole stacks, names and states, from threads that nothing stops."""

import pytest
from rig import shares
from rig.container import APP_UID, Shape
from rig.profile import SPINNER, Capture, capture

DESCEND = "Workloads.Blocked.Descend"
LITTER = "Workloads.Blocked.Litter"


def record_blocked(hotprobe, target, period_ms, *options):
    names = target.ask(f"block {period_ms}")
    target.ask("spin")
    target.wait_for_cpu(0.5)  # until then the threads are on their way down
    running = Capture(hotprobe, target.pid, "--wall-rate", 50, "--max-overhead", 100, *options)
    target.wait_for_cpu(1)
    return names, running.stop()


def assert_whole(profile, ways_to_block):
    wall = profile.stacks("wall")
    whole = wall.where(
        lambda stack: stack.count(DESCEND) == 20 and "Workloads.Threads.Start.lambda#1" in stack
    )
    one_thread = wall.through("Workloads.Program.Main").total
    # On a busy machine, the perf engine can meet a thread only while it waits for a core.
    unmet = wall.through("[unknown]").total if profile.report()["engine"] == "perf" else 0
    assert whole.total <= (ways_to_block + 0.5) * one_thread <= whole.total + unmet + one_thread
    assert wall.share("[truncated]") < 0.001
    # Frame records that earlier calls have left are no part of a stack.
    for stack in wall.through(LITTER).weights:
        assert set(stack[stack.index(DESCEND) :]) <= {DESCEND, LITTER}, stack


@pytest.mark.parametrize("period_ms", [-1, 30], ids=["still", "waking"])
def test_every_way_to_block(hotprobe, workload, runtime, engine, period_ms):
    names, profile = record_blocked(hotprobe, workload(runtime=runtime), period_ms, *engine)
    assert_whole(profile, len(names))
    if "probe" in engine:
        assert set(names) <= profile.rows("threads").keys()


@pytest.mark.full
def test_every_way_to_block_under_musl(hotprobe, container, engine):
    names, profile = record_blocked(hotprobe, container(app="musl"), 30, *engine)
    assert_whole(profile, len(names))


def test_a_process_that_may_not_read_its_own_proc_files(hotprobe, workload, runtime):
    target = workload("not-dumpable", uid=APP_UID, runtime=runtime)
    names, profile = record_blocked(hotprobe, target, -1, "--engine", "probe")
    assert_whole(profile, len(names))
    assert set(names) <= profile.rows("threads").keys()


@pytest.mark.full
def test_a_thousand_waking_threads_are_all_seen(hotprobe, workload, engine):
    target = workload("sleepers 1000 100", "spin")
    profile = capture(hotprobe, target, *engine, "--max-overhead", 100, cpu_seconds=3)
    rows = profile.report("threads")["rows"]
    assert sum(row["name"].startswith("sleeper-") and row["waiting_ns"] > 0 for row in rows) == 1000
    assert profile.stacks("wall").share("Workloads.Sleepers.Doze") > 0.97
    assert profile.quality["truncated"] <= 0.001 * profile.quality["samples"]


@pytest.mark.full
def test_waiting_for_a_core_is_neither_running_nor_asleep(hotprobe, workload, engine):
    target = workload("spin", "sleepers 1", through=shares.one_core())
    with shares.busy_processes(3, shares.one_core()):
        profile = capture(hotprobe, target, *engine, "--wall-rate", 100, "--max-overhead", 100, cpu_seconds=1)
    spinner, sleeper = (profile.rows("threads")[name] for name in ("spinner-0", "sleeper-0"))
    assert spinner["waiting_ns"] < 0.1 * spinner["runnable_ns"]
    assert spinner["running_ns"] == pytest.approx(spinner["cpu_ns"], rel=0.5)
    assert sleeper["running_ns"] + sleeper["runnable_ns"] == 0


@pytest.mark.full
def test_time_that_a_quota_takes_is_not_running(hotprobe, container, engine):
    target = container("spin", shape=Shape(cpu_quota=0.2))
    spinner = capture(
        hotprobe, target, *engine, "--wall-rate", 50, "--max-overhead", 100, cpu_seconds=1
    ).rows("threads")["spinner-0"]
    assert spinner["runnable_ns"] > 1.5 * spinner["running_ns"]


@pytest.mark.full
def test_a_running_thread_has_a_wall_stack_without_cpu_samples(hotprobe, workload, engine):
    profile = capture(hotprobe, workload("spin"), *engine, "-e", "wall", cpu_seconds=1)
    assert SPINNER in profile.stacks("wall").names


def test_wall_time_works_while_the_process_has_sigprof(hotprobe, workload):
    target = workload("take-sigprof", "sleepers 1", "spin", runtime="8")
    names = capture(hotprobe, target, "-e", "wall", "--engine", "probe").stacks("wall").names
    assert {"Workloads.Sleepers.Doze", "[managed code]"} <= names
