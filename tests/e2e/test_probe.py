"""Targets that are awkward for the probe itself."""

import os
import signal
import subprocess

import pytest
from rig.container import Shape
from rig.profile import SPINNER, Capture, capture


HIDDEN = "[hidden callers]"


def check_stacks_to_leaf(stacks, type_name):
    """There is one path to the leaf. A sample has all of it, or marks a gap. Gives the paths with a gap."""
    chain = tuple(f"Workloads.{type_name}.{name}" for name in ("Outer", "Loop", "Middle", "Leaf"))
    paths = {stack[: stack.index(chain[-1]) + 1] for stack in stacks.through(chain[-1]).weights}
    with_gap = {path for path in paths if HIDDEN in path}
    (whole,) = paths - with_gap
    assert whole[-4:] == chain
    # A hidden method without a frame of its own takes its caller with it.
    allowed = {
        (*whole[:start], HIDDEN, *whole[start + length :]) for start in range(len(whole)) for length in (1, 2)
    }
    assert with_gap <= allowed
    return with_gap


@pytest.mark.parametrize("version", ["8", "10"])
def test_frameless_and_replaced_methods_keep_their_callers(hotprobe, workload, version):
    stacks = capture(hotprobe, workload("odd-frames", runtime=version), cpu_seconds=1).cpu
    check_stacks_to_leaf(stacks, "Frames")
    assert stacks.share(HIDDEN) < 0.1


def stacks_beside_collections(hotprobe, workload, mode, version):
    collect_every_megabyte = {"COMPlus_GCgen0size": "100000"}
    target = workload(mode, "garbage 1", runtime=version, env=collect_every_megabyte)
    return capture(hotprobe, target, "-e", "cpu", "--rate", 999, "--max-overhead", 100, cpu_seconds=2).cpu


@pytest.mark.full
@pytest.mark.parametrize("version", ["8", "10"])
def test_callers_that_a_suspension_hides_are_marked(hotprobe, workload, version):
    stacks = stacks_beside_collections(hotprobe, workload, "slow-return", version)
    assert check_stacks_to_leaf(stacks, "SlowReturn")


@pytest.mark.full
@pytest.mark.parametrize("version", ["8", "10"])
def test_suspensions_put_no_false_caller_under_a_replaced_method(hotprobe, workload, version):
    check_stacks_to_leaf(stacks_beside_collections(hotprobe, workload, "odd-frames", version), "Frames")


@pytest.mark.full
@pytest.mark.parametrize("version", ["8", "10"])
def test_frameless_methods_of_a_deep_stack_keep_their_callers_or_mark_the_gap(hotprobe, workload, version):
    stacks = capture(hotprobe, workload("far-frames", runtime=version), "-e", "cpu", cpu_seconds=1).cpu
    outer, loop, narrow, wide, leaf = (
        f"Workloads.FarFrames.{name}" for name in ("Outer", "Loop", "Narrow", "Wide", "Leaf")
    )
    paths = {stack[: stack.index(leaf)] for stack in stacks.through("Workloads.Cpu.Burn").weights}
    assert {path[-4:] for path in paths} == {
        ("Workloads.Threads.Start.lambda#1", outer, loop, narrow),
        ("Workloads.Threads.Start.lambda#1", outer, HIDDEN, wide),
    }


@pytest.mark.full
def test_a_handler_installed_over_ours_is_left_in_place(hotprobe, workload):
    target = workload("spin")
    running = Capture(hotprobe, target.pid)
    target.ask("take-sigprof")
    profile = running.finish()
    assert profile.quality["partial"]
    assert "took over SIGPROF" in profile.result.stderr and "stays loaded" in profile.result.stdout
    target.assert_serving()
    assert "perf engine" in hotprobe("record", target.pid, "-d", "300ms").stderr


@pytest.mark.full
def test_a_dynamic_method_is_named_although_it_is_freed_at_once(hotprobe, workload, runtime):
    stacks = capture(hotprobe, workload("dynamic-churn", runtime=runtime), "--rate", 250, cpu_seconds=1).cpu
    assert any(name.startswith("[dynamic]") for name in stacks.names)
    assert "[unloaded code]" not in stacks.names


@pytest.mark.full
def test_goroutines_with_their_small_stacks_survive(hotprobe, workload, tmp_path):
    recurse = "func deep(n int) int { if n == 0 { return 0 }; return deep(n-1) + 1 }"
    start = "func init() { go func() { for n := 0; ; n++ { done := make(chan int)\n"
    start += "go func() { for i := 0; i < 1000; i++ { deep(n % 50) }; done <- 0 }(); <-done } }() }"
    (tmp_path / "library.go").write_text(f'package main\nimport "C"\nfunc main() {{}}\n{recurse}\n{start}\n')
    build = ["go", "build", "-buildmode=c-shared", "-o", "libgo.so", "library.go"]
    subprocess.run(build, cwd=tmp_path, check=True)
    target = workload("spin", env={"LD_PRELOAD": str(tmp_path / "libgo.so")})
    profile = capture(hotprobe, target, "--engine", "probe", "--rate", 250, cpu_seconds=2)
    assert profile.cpu.share(SPINNER) > 0.15
    assert profile.cpu.where(lambda stack: stack[-1].startswith("main.")).total > 0.15 * profile.cpu.total


def test_a_killed_recording_leaves_no_temporary_output(hotprobe, workload):
    run = hotprobe.start_recording(workload("spin").pid, "-o", "a.hotprobe", "-o", "a.html")
    run.kill(signal.SIGKILL)
    run.finish(status=None)
    assert not list(hotprobe.folder.glob(".hotprobe-*"))


def test_the_probe_does_not_take_the_last_threads_of_a_pids_limit(hotprobe, container):
    def limit(config):
        config["linux"].setdefault("resources", {})["pids"] = {"limit": 40}

    target = container("spin", shape=Shape(edit_config=limit))
    target.ask(f"sleepers {36 - len(os.listdir(f'/proc/{target.pid}/task'))}")
    result = hotprobe("record", target.pid, "--engine", "probe", status=1)
    assert "pids limit" in result.stderr
