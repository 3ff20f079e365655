"""dump, and each diagnosis on a process that has the fault and on one that does not."""

import os

import pytest
from rig.container import Shape
from rig.load import Load
from rig.profile import SPINNER, capture


def faults(report):
    """Whether the host is short of CPU depends on what else it runs."""
    return {(each["kind"], each["method"]) for each in report["findings"] if each["kind"] != "cpu_shortage"}


def findings(hotprobe, target, *options):
    return faults(hotprobe("dump", target.pid, "--json", *options).json)


def test_equal_stacks_are_grouped_and_the_busiest_come_first(hotprobe, workload):
    target = workload("spin", "sleepers 91")
    groups = hotprobe("dump", target.pid, "--json").json["groups"]
    assert SPINNER in [frame["name"] for frame in groups[0]["frames"]]
    assert groups[0]["threads"][0]["state"] in ("running", "runnable")  # the machine may be busy
    assert groups[1]["count"] == 91 and {thread["state"] for thread in groups[1]["threads"]} == {"waiting"}
    text = hotprobe("dump", target.pid).stdout
    assert text.index(SPINNER) < text.index("91 threads") < text.index("Workloads.Sleepers.Doze")
    assert "verified clean" in text.splitlines()[-1]
    target.assert_as_it_was()


def test_starvation_names_the_method_that_blocks(hotprobe, workload, runtime):
    target = workload(runtime=runtime)
    target.ask("starve 64")
    assert findings(hotprobe, target) == {("thread_pool_starvation", "Workloads.Faults.LoadCustomer")}


def test_record_prints_the_same_diagnosis_above_its_tables(hotprobe, workload):
    target = workload()
    target.ask("starve 64")
    text = hotprobe("record", target.pid, "-d", "500ms").stdout
    assert (
        text.index("starvation: Workloads.Faults.LoadCustomer")
        < text.index("64 of")
        < text.index("Hot methods")
    )


def test_many_threads_on_one_lock(hotprobe, workload, runtime):
    target = workload("contend 12 50", runtime=runtime)
    assert findings(hotprobe, target) == {("lock_contention", "Workloads.Faults.UpdateStock")}


@pytest.mark.full
@pytest.mark.parametrize(("how", "method"), [("flag", "PollFlag"), ("yield", "PollWithYields")])
def test_a_spinning_thread(hotprobe, workload, runtime, how, method):
    target = workload(f"busy-wait {how}", runtime=runtime)
    assert findings(hotprobe, target, "-d", "1s") == {("spinning_thread", f"Workloads.Faults.{method}")}


def test_a_spinning_thread_whose_spin_wait_is_inlined(hotprobe, workload, runtime):
    # Before .NET 10, the harness's first collection or tiered compilation would hang on this thread.
    target = workload(runtime=runtime, env={"COMPlus_TieredCompilation": "0"})
    target.ask("busy-wait spinwait")
    found = findings(hotprobe, target, "-d", "1s")
    assert found == {("spinning_thread", "Workloads.Faults.PollWithSpinWait")}


@pytest.mark.full
def test_time_in_gc(hotprobe, workload, runtime):
    assert findings(hotprobe, workload("collect-often", runtime=runtime), "-d", "1s") == {("gc_time", None)}


@pytest.mark.full
@pytest.mark.parametrize(("quota", "throttled"), [(0.1, True), (1.9, False)])
def test_cpu_throttling(hotprobe, container, quota, throttled):
    # On a slow machine the background JIT would fill a second core, and really be throttled.
    target = container("spin", shape=Shape(cpu_quota=quota), env={"DOTNET_TieredCompilation": "0"})
    assert (("cpu_throttling", None) in findings(hotprobe, target, "-d", "1s")) == throttled


@pytest.mark.full
def test_a_host_that_is_short_of_cpu(hotprobe, workload):
    on_one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    target = workload("spin", through=on_one_core)
    workload("spin 3", through=on_one_core)
    report = capture(hotprobe, target, cpu_seconds=0.6).report()
    assert "cpu_shortage" in {each["kind"] for each in report["findings"]}


def test_code_that_only_looks_like_the_faults_gets_no_diagnosis(hotprobe, workload, runtime):
    commands = [
        "await-tasks",
        "own-locks 12 50",
        "consumers 8",
        "sleepers 20",
        "garbage 1 100",
        "split leaves",
    ]
    assert findings(hotprobe, workload(*commands, runtime=runtime), "-d", "1s") == set()


@pytest.mark.full
def test_a_busy_server_gets_no_diagnosis_and_its_idle_threads_stay_aside(hotprobe, workload, runtime):
    target = workload(runtime=runtime)
    with Load(target.ask("web"), connections=16):
        target.wait_for_cpu(1.5)
        profile = capture(hotprobe, target, cpu_seconds=1.5)
    assert faults(profile.report()) == set()
    waiting = [
        group for group in hotprobe("dump", target.pid, "--json").json["groups"] if group["cpu_ns"] == 0
    ]
    assert sum(group["count"] for group in waiting if group["idle"]) >= 4
