"""The target survives whatever happens to hotprobe, and hotprobe whatever the target does."""

import collections
import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from rig import procfs, tools
from rig.child import Child, wait_until
from rig.container import Shape, tmpfs
from rig.profile import SPINNER, Capture, assert_probe_sees_spinner, capture

LEASE_S = 5
ROUTES = {"file": Shape(), "memfd": Shape(mounts=[tmpfs("/tmp", "noexec")], dev_options=["noexec"])}


def test_after_sigkill_the_probe_leaves_without_waiting_for_its_lease(hotprobe, container, every_runtime):
    target = container("spin", runtime=every_runtime)
    run = hotprobe.start_recording(target.pid)
    kinds = {trace.split()[0] for trace in target.traces()}
    assert kinds >= {"mapping", "descriptor", "thread", "timer", "signals"}
    run.kill(signal.SIGKILL)
    target.wait_until_clean(timeout=LEASE_S - 1)
    target.assert_as_it_was()
    assert_probe_sees_spinner(hotprobe, target)


def test_sampling_is_announced_only_once_the_timers_run(hotprobe, container, cleanup):
    target = container("sleepers 1 20")
    delay = ["-e", "trace=timer_create", "-e", "inject=timer_create:delay_enter=500000:when=1"]
    tracer = cleanup.enter_context(Child([tools.program("strace"), "-f", *delay, "-p", str(target.pid)]))
    wait_until(lambda: "attached" in tracer.stderr.text(), "strace to attach")
    run = hotprobe.start_recording(target.pid, "--engine", "probe")
    assert any(trace.startswith("timer") for trace in target.traces())
    run.interrupt()
    assert "(DELAYED)" in tracer.stderr.text()


@pytest.mark.full
def test_after_sigstop_the_probe_leaves_at_the_end_of_its_lease(hotprobe, container, runtime):
    target = container("spin", "thread-churn", "dynamic-churn", runtime=runtime)
    running = Capture(hotprobe, target.pid, "--rate", 250)
    target.wait_for_cpu(0.5)
    running.run.kill(signal.SIGSTOP)
    target.assert_serving()
    target.wait_until_clean(timeout=3 * LEASE_S)
    target.assert_as_it_was()
    running.run.kill(signal.SIGCONT)
    profile = running.finish()
    assert profile.quality["partial"] and SPINNER in profile.cpu.names
    assert SPINNER in capture(hotprobe, target, "--engine", "probe").cpu.names


# Between two of these calls, nothing that outlives hotprobe changes.
STEPS = "openat2,write,unlinkat,clone,clone3,connect,accept4,sendmsg,sendto,recvmsg,shutdown,wait4,waitid"


def steps_of_a_capture(hotprobe, target):
    """Each step as (system call, how many of its kind so far)."""
    log = hotprobe.folder / "steps"
    strace = [tools.program("strace"), "-o", log, "-e", f"trace={STEPS}"]
    hotprobe("record", target.pid, "-d", "50ms", "-o", "out.hotprobe", through=strace)
    counts = collections.Counter()
    steps = []
    for line in log.read_text().splitlines():
        if call := re.match(r"\w+(?=\()", line):
            counts[call[0]] += 1
            reads_only = call[0] == "openat2" and "O_CREAT" not in line
            if not reads_only and not re.match(r"write\([12],", line):
                steps.append((call[0], counts[call[0]]))
    return steps


def signal_at(call, number, name):
    """The call fails instead of happening, and the signal arrives in its place."""
    inject = f"inject={call}:error=EINTR:signal={name}:when={number}"
    return [tools.program("strace"), "-o", "/dev/null", "-e", f"trace={call}", "-e", inject]


@pytest.mark.full
@pytest.mark.parametrize("route", ROUTES)
def test_sigkill_at_every_step(hotprobe, container, runtime, route):
    target = container("exceptions 20", runtime=runtime, shape=ROUTES[route])
    files_left = 0
    for step in steps_of_a_capture(hotprobe, target):
        arguments = ("record", target.pid, "-d", "50ms", "-o", "out.hotprobe")
        hotprobe(*arguments, through=signal_at(*step, "KILL"), status=None)
        target.assert_serving()
        target.wait_until_clean()
        if target.traces():
            files_left += 1
            hotprobe(*arguments)
        assert not target.traces(), step
    assert files_left > 0 or route == "memfd"
    hotprobe("record", target.pid, "-d", "50ms", "--engine", "probe")
    target.assert_as_it_was()
    assert [name for name in os.listdir(target.root / "proc") if name.isdigit()] == ["1"]


def has_ended_after_sigcont(run):
    """One signal may not do: on a busy machine it can come before the step at which hotprobe stops."""
    with contextlib.suppress(OSError):
        run.kill(signal.SIGCONT)
    return run.process.poll() is not None


@pytest.mark.full
@pytest.mark.parametrize("route", ROUTES)
def test_sigstop_at_every_step(hotprobe, container, route):
    target = container("exceptions 20", shape=ROUTES[route])
    for step in steps_of_a_capture(hotprobe, target):
        arguments = ("record", target.pid, "-d", "50ms", "-o", "out.hotprobe")
        with hotprobe.start(*arguments, through=signal_at(*step, "STOP")) as run:
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.process.wait(1)
            target.assert_serving()
            target.wait_until_clean(timeout=3 * LEASE_S)
            wait_until(lambda: has_ended_after_sigcont(run), "it to end", step=0.05)
            assert run.finish(status=None).status in (0, 1), step
        target.wait_until_clean()
    hotprobe("record", target.pid, "-d", "50ms", "--engine", "probe")
    target.assert_as_it_was()


@contextlib.contextmanager
def held(target, how):
    target.runc("pause") if how == "paused" else os.kill(target.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        target.runc("resume") if how == "paused" else os.kill(target.pid, signal.SIGCONT)


@pytest.mark.full
@pytest.mark.parametrize("how", ["paused", "stopped"])
def test_a_target_that_does_not_answer_times_out_with_its_threads_states(hotprobe, container, how):
    target = container("spin", "sleepers 1")
    with held(target, how):
        error = hotprobe("record", target.pid, "-d", "1s", status=1).stderr
    for expected in ("spinner-0", "sleeper-0", how, "in state"):
        assert expected in error
    target.assert_serving()
    target.wait_until_clean()
    assert_probe_sees_spinner(hotprobe, target)


def test_a_target_paused_during_a_capture_does_not_hold_hotprobe(hotprobe, container):
    target = container("spin")
    running = Capture(hotprobe, target.pid)
    target.wait_for_cpu(0.5)
    with held(target, "paused"):
        profile = running.stop(status=1)
    assert SPINNER in profile.cpu.names
    assert "could not confirm" in profile.result.stderr and "verified clean" not in profile.result.text
    target.wait_until_clean()
    target.assert_as_it_was()


def test_code_is_unloaded_and_exceptions_fly_while_sampling(hotprobe, container, runtime):
    target = container("unload 1", "dynamic-churn", "exceptions 1", "thread-churn", runtime=runtime)
    before = target.ask("unloaded"), target.ask("caught")
    options = ("--rate", 250, "--wall-rate", 50, "--max-overhead", 100)
    names = capture(hotprobe, target, *options, cpu_seconds=3).cpu.names
    assert target.ask("unloaded") > before[0] and target.ask("caught") > before[1]
    assert "Workloads.Unload.PlugIn" in names and any("Transient" in name for name in names)


@pytest.mark.full
def test_no_sample_lands_on_the_alternate_stack_of_a_null_reference(hotprobe, workload, every_runtime):
    """With a large signal frame, as on CPUs with AVX-512 or protection keys, one that does is fatal."""
    target = workload("null-references", runtime=every_runtime)
    before = target.ask("caught")
    profile = capture(hotprobe, target, "-e", "cpu", "--rate", 1000, "--max-overhead", 100, cpu_seconds=2)
    assert target.ask("caught") > before + 1000
    assert profile.cpu.total > 1e6 and "[hardware exception]" in profile.cpu.names

    def blocks_sigprof(thread):
        return int(procfs.fields(thread.name)["SigBlk"], 16) >> (signal.SIGPROF - 1) & 1

    assert not any(map(blocks_sigprof, Path(f"/proc/{target.pid}/task").iterdir()))


@pytest.mark.full
def test_a_thread_that_sleeps_after_a_null_reference_is_left_as_it_was(hotprobe, workload, every_runtime):
    target = workload("exceptions 200", runtime=every_runtime)
    running = Capture(hotprobe, target.pid)
    before = target.ask("caught")
    wait_until(lambda: target.ask("caught") > before + 6, "some exceptions")
    running.stop()
    target.assert_as_it_was()
    masks = [procfs.fields(thread.name)["SigBlk"] for thread in Path(f"/proc/{target.pid}/task").iterdir()]
    assert not any(int(mask, 16) >> (signal.SIGPROF - 1) & 1 for mask in masks)


@pytest.mark.full
@pytest.mark.parametrize("events", ["cpu,wall", "exception"])
def test_no_filter_misses_its_exception_beside_collections(hotprobe, workload, every_runtime, events):
    """From .NET 9 that happens while a profiler monitors exceptions."""
    target = workload(*["exceptions 0"] * 12, runtime=every_runtime, env={"COMPlus_GCgen0size": "40000"})
    running = Capture(hotprobe, target.pid, "-e", events)
    goal = procfs.cpu_seconds(target.pid) + 20
    wait_until(lambda: target.ask("ping") and procfs.cpu_seconds(target.pid) > goal, "its work", step=0.5)
    running.stop()
    target.assert_as_it_was()


def test_a_spawned_child_inherits_nothing(hotprobe, workload):
    target = workload("spin", "spawn /bin/true")

    def inherited():
        status = target.ask("spawn /bin/cat /proc/self/status")["output"]
        return re.findall(r"Sig(?:Blk|Ign).*", status), target.ask("spawn /bin/ls /proc/self/fd")

    before = inherited()
    running = Capture(hotprobe, target.pid, "--rate", 250)
    assert all(inherited() == before for _ in range(10))
    running.stop()
    target.assert_as_it_was()


def test_a_forked_child_does_not_delay_the_end(hotprobe, container, runtime):
    target = container("spin", runtime=runtime)
    running = Capture(hotprobe, target.pid)
    assert target.ask("fork 600") > 0
    target.wait_for_cpu(0.3)
    assert "verified clean" in running.stop().result.stdout
    target.assert_as_it_was()


def test_the_target_may_become_another_program(hotprobe, workload, runtime):
    target = workload("spin", runtime=runtime)
    running = Capture(hotprobe, target.pid, "--rate", 250)
    target.wait_for_cpu(0.5)
    target.send("exec /bin/cat")
    profile = running.finish()
    assert profile.quality["partial"] and SPINNER in profile.cpu.names
    assert procfs.read(target.pid, "comm") == "cat\n"
    assert target.ask('"an echo"') == "an echo"


@pytest.mark.parametrize("delay_ms", [0, 5, 10, 20, 40, 80])
def test_the_target_may_exit_while_hotprobe_attaches(hotprobe, workload, runtime, delay_ms):
    target = workload("spin", runtime=runtime)
    run = hotprobe.start("record", target.pid, "-d", "10m")
    target.send(f"exit-after {delay_ms} 7")
    assert target.process.wait(60) == 7
    assert run.finish(status=None).status in (0, 1)
    assert not [path for path in target.files() if "hotprobe" in os.path.basename(path)]
