"""Targets that are awkward for the probe itself."""

import pytest
from rig.profile import Capture, capture


@pytest.mark.parametrize("version", ["8", "10"])
def test_frameless_and_replaced_methods_keep_their_callers(hotprobe, workload, version):
    stacks = capture(hotprobe, workload("odd-frames", runtime=version), cpu_seconds=1).cpu
    chain = tuple(f"Workloads.Frames.{name}" for name in ("Outer", "Loop", "Middle", "Leaf"))
    in_leaf = stacks.through(chain[-1])
    assert in_leaf.total > 0
    assert {stack[-4:] for stack in in_leaf.weights} == {chain}


@pytest.mark.parametrize("events", ["cpu,wall", "wall"])
def test_a_spin_wait_does_not_freeze_the_process(hotprobe, workload, every_runtime, events):
    # Tiered compilation and the harness's own ping suspend the runtime too, and would freeze it without us.
    steady = {"COMPlus_TieredCompilation": "0"}
    target = workload("sleepers 1", runtime=every_runtime, env=steady)
    target.ask("busy-wait spinwait")
    running = Capture(hotprobe, target.pid, "-e", events)
    for _ in range(5):
        target.wait_for_cpu(0.1)
        assert target.ask("work")["now_ns"] > 0
    profile = running.stop()
    target.ask("release")
    target.assert_as_it_was()
    if every_runtime == "10":
        assert "Workloads.Sleepers.Doze" in profile.stacks("wall").names
    else:
        assert "[not walked]" in profile.stacks("wall").names
        assert "spin-wait" in profile.result.stderr


def test_a_handler_installed_over_ours_is_left_in_place(hotprobe, workload):
    target = workload("spin")
    running = Capture(hotprobe, target.pid)
    target.ask("take-sigprof")
    profile = running.finish()
    assert profile.quality["partial"]
    assert "took over SIGPROF" in profile.result.stderr and "stays loaded" in profile.result.stdout
    target.assert_serving()
    assert "perf engine" in hotprobe("record", target.pid, "-d", "300ms").stderr


def test_a_dynamic_method_is_named_although_it_is_freed_at_once(hotprobe, workload, runtime):
    stacks = capture(hotprobe, workload("dynamic-churn", runtime=runtime), "--rate", 250, cpu_seconds=1).cpu
    assert any(name.startswith("[dynamic]") for name in stacks.names)
    assert "[unloaded code]" not in stacks.names
