"""The perf engine: what it measures, when it is chosen, and that it cannot hold up its target."""

import os
import re
import signal
from collections import Counter

import pytest
from rig import procfs, tools
from rig.child import wait_until
from rig.container import APP_UID, Shape
from rig.profile import SPINNER, Capture, Profile, capture, sampling_margin

PERF = ("--engine", "perf")
FAST = ("--rate", 499)
NO_PERFMON = ["setpriv", "--bounding-set=-perfmon,-sys_admin"]


def sockets(target):
    return sum(link.startswith("socket:") for link in procfs.descriptors(target.pid))


@pytest.fixture(autouse=True)
def root():
    tools.need_root()


def check_split(hotprobe, target):
    running = Capture(hotprobe, target.pid, *PERF, *FAST)
    before = Counter(target.ask("truth"))
    target.wait_for_cpu(2)
    truth = Counter(target.ask("truth")) - before
    profile = running.stop()

    driven = profile.cpu.through("Workloads.Split.Drive")
    for name, cpu_ns in truth.items():
        share = cpu_ns / truth.total()
        assert driven.share(name) == pytest.approx(share, abs=sampling_margin(share, 900)), name
    assert len(truth) == 3
    assert driven.total == pytest.approx(truth.total() / 1e3, rel=0.15)
    assert profile.quality["truncated"] + profile.quality["unnamed"] <= 0.02 * profile.quality["samples"]
    target.assert_as_it_was()


def test_known_split_with_allocation_and_native_code(hotprobe, workload, runtime):
    check_split(hotprobe, workload("split mixed", runtime=runtime))


@pytest.mark.full
def test_known_split_of_leaves_in_a_container(hotprobe, container, runtime):
    check_split(hotprobe, container("split leaves", runtime=runtime))


def test_names_old_and_new_code(hotprobe, workload, runtime):
    # Without tiers, precompiled code stays in use.
    target = workload("names", runtime=runtime, env={"COMPlus_TieredCompilation": "0"})
    running = Capture(hotprobe, target.pid, *PERF, *FAST)
    target.ask("big-numbers")
    target.wait_for_cpu(1)
    profile = running.stop()

    assert profile.cpu.names >= {
        "Workloads.Names.GetAsync",
        "Workloads.Names.WithLambda.lambda#1",
        "Workloads.Names.WithLocalFunction.Helper",
        "Workloads.Outer.Inner.Compute",
        "Workloads.Cache<T>.Find",
        "[dynamic] GeneratedAtRunTime",
    }
    assert profile.cpu.share("Workloads.Beyond.StartBigNumbers.lambda#1") > 0.15
    formatting = [row for row in profile.report()["rows"] if row["function"] == "FormatBigInteger"]
    assert {row["assembly"] for row in formatting} == {"System.Runtime.Numerics"}


@pytest.mark.full
def test_code_that_is_freed_keeps_its_name(hotprobe, workload, runtime):
    target = workload("dynamic-churn", runtime=runtime)
    socket_count = sockets(target)
    running = Capture(hotprobe, target.pid, *PERF, *FAST)
    wait_until(lambda: sockets(target) == socket_count + 1, "the rundown to end")
    target.ask("unload")
    target.wait_for_cpu(1.5)
    profile = running.stop()
    target.assert_as_it_was()

    assert profile.cpu.share("Workloads.Unload.PlugIn") > 0.03
    transient = profile.cpu.where(lambda stack: any(name.startswith("[dynamic] Transient") for name in stack))
    assert len({name for name in transient.names if "Transient" in name}) > 20
    assert not transient.where(lambda stack: "Workloads.Unload.RunInOwnContext" in stack).weights
    assert profile.quality["unnamed"] <= 0.02 * profile.quality["samples"]


def test_source_lines(hotprobe, workload, runtime):
    profile = capture(hotprobe, workload("spin", runtime=runtime), *PERF)
    assert re.search(r"Spin\.cs:\d+", hotprobe("report", profile.path, "--lines").stdout)


def test_nothing_is_mapped_written_or_left_in_the_target(hotprobe, container, runtime):
    target = container("spin", runtime=runtime)
    files, mapped, socket_count = target.files(), procfs.mapped_files(target.pid), sockets(target)
    running = Capture(hotprobe, target.pid, *PERF)
    target.wait_for_cpu(0.5)

    assert target.files() == files
    assert not target.traces()
    assert all(path.startswith("/dotnet/") for path in procfs.mapped_files(target.pid) - mapped)
    assert running.stop().cpu.share(SPINNER) > 0.5
    wait_until(lambda: sockets(target) == socket_count, "the sessions to end")
    target.assert_as_it_was()


def test_kernel_frames_sit_on_their_managed_caller(hotprobe, workload):
    profile = capture(hotprobe, workload("read-zeros"), *PERF, cpu_seconds=0.6)
    reading = profile.cpu.through("Workloads.Beyond.ReadZeros")
    assert reading.share("vfs_read") > 0.8
    assert profile.rows("methods")["vfs_read"]["kind"] == "kernel"


@pytest.mark.parametrize(
    "app, depth",
    [
        ("musl", 3),
        pytest.param("musl", 5000, marks=pytest.mark.full),
        pytest.param("app", 3, marks=pytest.mark.full),
    ],
)
def test_time_in_malloc_has_its_managed_caller(hotprobe, container, app, depth):
    """musl has no rules for unwinding, and keeps other things in the frame pointer's register."""
    profile = capture(hotprobe, container(f"churn-native {depth}", app=app), *PERF, *FAST, cpu_seconds=1)
    churning = profile.cpu.through("Workloads.NativeMemory.Churn")
    assert churning.share("[truncated]") == pytest.approx(0 if depth == 3 else 1, abs=0.02)
    assert churning.total > 0.9 * profile.rows("threads")["churner"]["cpu_ns"] / 1000


@pytest.mark.full
@pytest.mark.parametrize("place", ["workload", "container"])
def test_threads_born_later(hotprobe, request, place):
    target = request.getfixturevalue(place)("sleepers 100")
    running = Capture(hotprobe, target.pid, *PERF)
    target.ask("thread latecomer 500")
    wait_until(lambda: "latecomer" not in procfs.thread_names(target.pid), "the thread to end")
    profile = running.stop()

    assert profile.cpu.through("Workloads.ThreadChurn.Work").total == pytest.approx(500e3, rel=0.2)
    life = profile.rows("lifecycle")["latecomer"]
    assert life["created_exact"] and life["destroyed_exact"]
    assert life["destroyed_ns"] - life["created_ns"] >= 500e6


@pytest.mark.full
def test_short_threads_of_a_container_count_in_full(hotprobe, container):
    target = container("thread-churn 2 1")
    profile = capture(hotprobe, target, *PERF, cpu_seconds=1.5)
    assert profile.cpu.through("Workloads.ThreadChurn.Work").total > 0.6e6


def test_a_target_that_dies_is_named(hotprobe, workload, runtime):
    target = workload("spin", runtime=runtime)
    running = Capture(hotprobe, target.pid, *PERF)
    # A session's rundown is read by a child of its own.
    wait_until(lambda: len(procfs.children(running.run.process.pid)) == 1, "the rundown to end")
    target.wait_for_cpu(0.5)
    target.process.kill()
    profile = running.finish()

    assert profile.quality["partial"]
    assert profile.cpu.share(SPINNER) > 0.5


def test_a_user_samples_their_own_process_without_the_kernel(hotprobe_as, workload):
    tools.need_unprivileged_perf()
    target = workload("spin", uid=APP_UID)
    small_limit = ["prlimit", "--memlock=0"]
    profile = capture(hotprobe_as(APP_UID), target, *PERF, through=small_limit)
    assert profile.cpu.share(SPINNER) > 0.5
    assert "time in the kernel is left out" in profile.result.text


def test_too_few_descriptors_are_named_with_the_fix(hotprobe, workload):
    tools.need_unprivileged_perf()
    target = workload("sleepers 200")
    socket_count = sockets(target)
    result = hotprobe("record", target.pid, *PERF, status=1, through=[*NO_PERFMON, "prlimit", "--nofile=150"])
    assert re.search(r"need \d+ descriptors for \d+ threads", result.stderr)
    assert "ulimit -n" in result.stderr
    wait_until(lambda: sockets(target) == socket_count, "the sessions to end")


def test_doctor_says_what_perf_events_may_see(hotprobe, workload):
    tools.need_unprivileged_perf()
    target = workload("spin", uid=APP_UID)
    assert "user and kernel code" in hotprobe("doctor", target.pid).stdout
    assert "kernel code needs CAP_PERFMON" in hotprobe("doctor", target.pid, through=NO_PERFMON).stdout


@pytest.mark.full
def test_over_budget_it_samples_less_and_the_weights_stay_right(hotprobe, workload):
    target = workload("spin")
    running = Capture(hotprobe, target.pid, *PERF, "-e", "cpu", "--rate", 2000, "--max-overhead", 0.05)
    before = procfs.cpu_seconds(target.pid)
    target.wait_for_cpu(5)
    used = procfs.cpu_seconds(target.pid) - before
    profile = running.stop()
    assert "lowered" in profile.result.text and profile.quality["samples"] < 0.5 * 2000 * used
    assert profile.cpu.total / 1e6 == pytest.approx(used, rel=0.15)


@pytest.mark.full
def test_events_on_threads_rest_when_context_switches_cost_too_much(hotprobe_as, workload):
    tools.need_unprivileged_perf()
    target = workload("spin", "sleepers 20 1", uid=APP_UID)
    profile = capture(hotprobe_as(APP_UID), target, *PERF, "-e", "cpu", "--max-overhead", 0.5, cpu_seconds=6)
    assert "lowered" in profile.result.text and SPINNER in profile.cpu.names
    assert profile.quality["samples"] < 0.7 * 99 * profile.cpu.total / 1e6


def test_exec_ends_the_capture(hotprobe, workload):
    target = workload("spin")
    running = Capture(hotprobe, target.pid, *PERF)
    wait_until(lambda: len(procfs.children(running.run.process.pid)) == 1, "the rundown to end")
    target.wait_for_cpu(0.4)
    target.send("exec /bin/cat")
    profile = running.finish()
    assert profile.quality["partial"]
    assert profile.cpu.share(SPINNER) > 0.5


def test_a_paused_target_is_named_as_such(hotprobe, container):
    target = container("spin")
    target.runc("pause")
    assert "paused" in hotprobe("record", target.pid, *PERF, status=1).stderr


@pytest.mark.full
@pytest.mark.parametrize("app", ["self-contained", "single-file"])
def test_apps_with_their_own_runtime(hotprobe, container, app):
    profile = capture(hotprobe, container("spin", app=app), *PERF, cpu_seconds=0.6)
    assert profile.cpu.share(SPINNER) > 0.5
    assert profile.quality["unnamed"] == 0


def chosen_by_itself(hotprobe, target, *reasons, cpu_seconds=0.6) -> Profile:
    profile = capture(hotprobe, target, cpu_seconds=cpu_seconds)
    line = next(line for line in profile.result.stderr.splitlines() if "using the perf engine" in line)
    for reason in reasons:
        assert reason in line
    return profile


def test_chosen_beside_another_profiler_on_3_1(hotprobe, workload):
    env = {
        "CORECLR_ENABLE_PROFILING": "1",
        "CORECLR_PROFILER": "{11111111-2222-3333-4444-555555555555}",
        "CORECLR_PROFILER_PATH": str(tools.built("native") / "libother_profiler.so"),
    }
    target = workload("spin", runtime="3.1", env=env)
    assert chosen_by_itself(hotprobe, target, "another profiler").cpu.share(SPINNER) > 0.5


def test_chosen_when_sigprof_is_taken(hotprobe, workload):
    target = workload("take-sigprof", "spin")
    assert chosen_by_itself(hotprobe, target, "SIGPROF").cpu.share(SPINNER) > 0.5


def test_chosen_when_profiling_is_off(hotprobe, workload):
    target = workload("spin", env={"DOTNET_EnableDiagnostics_Profiler": "0"})
    assert chosen_by_itself(hotprobe, target, "DOTNET_EnableDiagnostics_Profiler=0").cpu.share(SPINNER) > 0.5


def check_results_by_module(profile):
    assert "managed methods have no names" in profile.result.text
    assert profile.cpu.share("[System.Runtime.Numerics.dll]") > 0.15
    # The workload's own code calls only System.Runtime.Numerics, which calls frameless methods of CoreLib.
    skipped = ("[JIT code]", "[System.Private.CoreLib.dll]")
    assert profile.cpu.where(lambda stack: stack[-2:] == skipped).total < 0.05 * profile.cpu.total
    assert profile.cpu.where(lambda stack: stack[-1] == "[JIT code]").total > 0.15 * profile.cpu.total
    assert any(row["assembly"] == "libcoreclr.so" for row in profile.report()["rows"])
    assert profile.quality["unnamed"] > 0
    assert profile.quality["truncated"] <= 0.1 * profile.quality["samples"]


@pytest.mark.full
@pytest.mark.parametrize("variable", ["COMPlus_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC"])
def test_chosen_without_diagnostics(hotprobe, workload, variable):
    target = workload("spin", env={variable: "0"})
    assert chosen_by_itself(hotprobe, target, f"{variable}=0").cpu.share(SPINNER) > 0.5


def test_without_a_writable_tmp_precompiled_methods_have_names_too(hotprobe, container):
    target = container("spin", "big-numbers", env={"DOTNET_TieredCompilation": "0"}, shape=Shape(mounts=[]))
    profile = chosen_by_itself(hotprobe, target, "no diagnostics socket", "emptyDir", cpu_seconds=1.5)
    assert (
        profile.cpu.where(lambda stack: any("BigInteger" in name for name in stack)).total
        > 0.15 * profile.cpu.total
    )
    assert profile.cpu.share(SPINNER) > 0.15 and profile.quality["unnamed"] == 0


@pytest.mark.full
def test_a_runtime_that_can_be_neither_asked_nor_read_gives_modules(hotprobe, workload):
    env = {"COMPlus_EnableDiagnostics": "0", "COMPlus_TieredCompilation": "0"}
    target = workload("spin", "big-numbers", runtime="3.1", env=env)
    check_results_by_module(chosen_by_itself(hotprobe, target, "EnableDiagnostics=0", cpu_seconds=3))


def check_aot_names(profile):
    served = profile.cpu.through("Shop.Orders.Serve")
    assert served.total > 0.8 * profile.cpu.total
    margin = sampling_margin(0.25, profile.quality["samples"])
    assert served.share("Shop.Orders.Price") == pytest.approx(0.75, abs=margin)
    assert served.share("Shop.Cart<T>.Sum") == pytest.approx(0.25, abs=margin)
    assert profile.quality["truncated"] == 0


@pytest.mark.full
def test_native_aot(hotprobe, workload):
    check_aot_names(chosen_by_itself(hotprobe, workload(app="aot"), "NativeAOT"))


@pytest.mark.full
def test_stripped_native_aot_with_and_without_its_debug_file(hotprobe, container):
    check_aot_names(chosen_by_itself(hotprobe, container(app="aot-stripped"), "NativeAOT"))

    def hide_debug_file(config):
        config["linux"]["maskedPaths"] = ["/app/Workloads.dbg"]

    target = container(app="aot-stripped", shape=Shape(edit_config=hide_debug_file))
    profile = chosen_by_itself(hotprobe, target, "NativeAOT")
    assert "Workloads is stripped" in profile.result.text
    assert (
        profile.cpu.where(lambda stack: stack[-1].startswith("Workloads+0x")).total > 0.8 * profile.cpu.total
    )
    assert profile.quality["truncated"] == 0


def serve_until_sessions_end(target, socket_count):
    """A rundown that nobody reads holds a lock for good, and these commands need the locks that it takes."""

    def ended():
        target.assert_serving()
        target.ask("event-source")
        return sockets(target) == socket_count

    wait_until(ended, "the sessions to end")


@pytest.mark.full
@pytest.mark.parametrize("moment", ["rundown", pytest.param("session", marks=pytest.mark.full)])
def test_a_stopped_hotprobe_does_not_hold_up_the_target(hotprobe, workload, runtime, moment):
    target = workload("spin", runtime=runtime)
    socket_count = sockets(target)
    running = Capture(hotprobe, target.pid, *PERF, *FAST)
    if moment == "session":
        target.wait_for_cpu(1)
    for pid in [running.run.process.pid, *procfs.children(running.run.process.pid)]:
        os.kill(pid, signal.SIGSTOP)
    rings_full_at = procfs.cpu_seconds(target.pid) + 1.5
    serve_until_sessions_end(target, socket_count)
    target.wait_for_cpu(rings_full_at - procfs.cpu_seconds(target.pid))

    running.run.kill(signal.SIGCONT)
    wait_until(lambda: sockets(target) > socket_count, "a new session")
    target.ask("thread after-the-stop 300")
    profile = running.stop()
    assert profile.quality["lost"] > 0
    assert {SPINNER, "Workloads.ThreadChurn.Work"} <= profile.cpu.names
    assert "hotprobe stalled" in profile.result.text


@pytest.mark.full
@pytest.mark.parametrize("cpu_seconds", [0, 0.6], ids=["rundown", "session"])
def test_a_killed_hotprobe_leaves_no_session(hotprobe, workload, runtime, cpu_seconds):
    target = workload("spin", runtime=runtime)
    socket_count = sockets(target)
    run = hotprobe.start_recording(target.pid, *PERF)
    target.wait_for_cpu(cpu_seconds)
    run.kill(signal.SIGKILL)

    # With no help from new events, whose failed write would end a session too.
    wait_until(lambda: sockets(target) == socket_count, "the sessions to end")
    assert capture(hotprobe, target, *PERF).cpu.share(SPINNER) > 0.5


@pytest.mark.full
def test_no_methods_are_listed_while_an_assembly_may_unload(hotprobe, workload, runtime):
    """On .NET 10 about one such rundown in 15 ends this workload."""
    target = workload("unload", runtime=runtime)
    profile = capture(hotprobe, target, *PERF)
    assert "has a collectible assembly (Workloads)" in profile.result.stderr
    assert "Workloads.Unload.PlugIn" in profile.cpu.names
    assert "collectible" not in capture(hotprobe, workload("spin", runtime=runtime), *PERF).result.stderr
