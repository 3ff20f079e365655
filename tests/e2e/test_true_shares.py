"""CPU shares are true however the work arrives, whatever else runs, and with any rights."""

import contextlib

import pytest
from rig import procfs, shares, tools
from rig.container import APP_UID, Shape
from rig.paced_load import PacedLoad
from rig.profile import SPINNER, Capture, capture, sampling_margin

FAST = ("--rate", 500, "--max-overhead", 100)
GOAL = 0.02
FULL = pytest.mark.full
# The kernel's tick is 4 ms, or 1 or 10.
ARRIVALS = ["fixed 4000 1500", "fixed 8000 3000", "fixed 10000 3000", "random 8000 3000", "saturated"]


def assert_true(measured):
    for name, share in measured.true.items():
        assert abs(measured.error(name)) < GOAL + sampling_margin(share, measured.samples), (name, measured)
    assert measured.samples > 300
    assert measured.sampled_seconds == pytest.approx(measured.true_seconds, rel=0.15)


def test_work_that_starts_at_a_fixed_rate(hotprobe, workload, runtime, engine):
    target = workload("arrivals fixed 8000 3000", runtime=runtime)
    assert_true(shares.measure(hotprobe, target, 2, *engine, *FAST))


@FULL
@pytest.mark.parametrize("version", ["8", "10"])
@pytest.mark.parametrize("machine", [contextlib.nullcontext, shares.full_machine], ids=["quiet", "full"])
@pytest.mark.parametrize("arrivals", ARRIVALS)
def test_every_kind_of_arrival(hotprobe, workload, version, machine, arrivals):
    target = workload(f"arrivals {arrivals}", runtime=version)
    with machine():
        assert_true(shares.measure(hotprobe, target, 2, *FAST))


@pytest.mark.full
def test_on_a_full_machine(hotprobe, workload):
    target = workload("arrivals random 8000 3000")
    with shares.full_machine():
        assert_true(shares.measure(hotprobe, target, 2, *FAST))


@pytest.mark.full
def test_on_a_single_core(hotprobe, workload):
    target = workload("arrivals fixed 4000 1500", through=shares.one_core())
    assert_true(shares.measure(hotprobe, target, 2, *FAST))


@pytest.mark.full
def test_under_a_quota(hotprobe, container):
    target = container("arrivals fixed 4000 3000", shape=Shape(cpu_quota=0.4))
    assert_true(shares.measure(hotprobe, target, 2, *FAST))


@pytest.mark.full
def test_with_the_rights_of_the_agent(hotprobe, container):
    target = container("arrivals fixed 8000 3000")
    assert_true(shares.measure(hotprobe, target, 2, *FAST, through=shares.AGENT_RIGHTS))


@pytest.mark.full
def test_as_the_targets_user_with_no_perf_events(hotprobe_as, workload):
    target = workload("arrivals fixed 8000 3000", uid=APP_UID)
    refuse = ["-e", "trace=perf_event_open", "-e", "inject=perf_event_open:error=EACCES"]
    without_perf = [tools.program("strace"), "-o", "/dev/null", *refuse]
    assert_true(shares.measure(hotprobe_as(APP_UID), target, 2, *FAST, through=without_perf))


@pytest.mark.full
def test_kestrel_under_a_fixed_rate(hotprobe, workload, runtime):
    target = workload("arrivals-calibrate 2000", runtime=runtime)
    with PacedLoad(target.ask("web").replace("/orders/42", "/job"), 125):
        target.wait_for_cpu(1)
        assert_true(shares.measure(hotprobe, target, 3, *FAST))


@pytest.mark.full
def test_a_native_call_shows_what_it_does(hotprobe, workload, runtime):
    cpu = capture(hotprobe, workload("arrivals random", runtime=runtime), *FAST, cpu_seconds=1.5).cpu
    native = cpu.through("Workloads.Arrivals.Second")
    assert native.where(lambda stack: "memset" in stack[-1]).total > 0.75 * native.total


@pytest.mark.full
def test_short_threads_and_their_parent_get_equal_shares(hotprobe, workload, engine):
    cpu = capture(hotprobe, workload("thread-parent"), *engine, "--rate", 250, cpu_seconds=3).cpu
    child, parent = (cpu.through(f"Workloads.ThreadChurn.{name}").total for name in ("InChild", "InParent"))
    assert child / (child + parent) == pytest.approx(0.5, abs=GOAL + sampling_margin(0.5, 500))


@pytest.mark.full
def test_events_on_threads_give_short_threads_and_their_parent_their_shares(hotprobe_as, workload):
    tools.need_unprivileged_perf()
    target = workload("thread-parent", uid=APP_UID)
    running = Capture(hotprobe_as(APP_UID), target.pid, "--engine", "perf", "--max-overhead", 100)
    before = procfs.cpu_seconds(target.pid)
    target.wait_for_cpu(10)
    used = procfs.cpu_seconds(target.pid) - before
    cpu = running.stop().cpu
    child, parent = (cpu.through(f"Workloads.ThreadChurn.{name}").total for name in ("InChild", "InParent"))
    # Each has half of the work, and starting the threads takes a part of the whole.
    assert parent / 1e6 > 0.25 * used
    assert child / (child + parent) == pytest.approx(0.5, abs=GOAL + sampling_margin(0.5, 500))


@pytest.mark.full
def test_freed_code_keeps_its_caller(hotprobe, workload, runtime, engine):
    target = workload("frameless-churn", runtime=runtime)
    cpu = capture(hotprobe, target, *engine, *FAST, cpu_seconds=2).cpu
    assert cpu.through("Workloads.Unload.PlugIn").share("Workloads.Unload.RunGeneratedCaller") > 0.98


@pytest.mark.full
def test_the_cpu_of_a_thread_that_cannot_be_signalled_is_still_counted(hotprobe, workload):
    target = workload(f"small-native-thread {tools.built('native') / 'libsmall_thread.so'}", "spin")
    cpu = capture(hotprobe, target, cpu_seconds=4).cpu
    assert cpu.share("[not sampled]") > 0.15 and cpu.share(SPINNER) > 0.15
