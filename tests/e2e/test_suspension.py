"""No command leaves a runtime suspended, deadlocks it, or gives a wrong reason for one that waits."""

import json
import random
import signal
import time

import pytest
from rig import procfs, tools
from rig.child import Child, wait_until
from rig.eventpipe import app_with_port, await_line, start_collecting, wait_until_sessions_end
from rig.workload import launch_command

METERS = "System.Diagnostics.Metrics:6:4:SessionId=a;Metrics=System.Runtime;RefreshInterval=1"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"
SUSPENDABLE = ["10", *(pytest.param(old, marks=pytest.mark.full) for old in ("6", "8"))]
LAUNCHERS = [["record", "--startup"], ["collect", "-o", "a.nettrace"], ["counters"]]

# Enabling meters


def newborn(cleanup, command, runtime=tools.LATEST):
    app = cleanup.enter_context(Child([*launch_command(runtime), command], {"TMPDIR": str(tools.scratch())}))
    await_line(app.stdout, "watching")
    return app


def enable_meters(hotprobe, pid, command):
    flags = {"counters": ["--counters", "Shop"], "collect": ["--providers", METERS]}
    run = hotprobe.start(command, pid, *flags[command], "-d", "30m")
    await_line(run.stderr, "Ctrl-C")
    return run


@pytest.mark.full
@pytest.mark.parametrize("command", ["counters", "collect"])
def test_enabling_meters_makes_no_source_under_the_lock(hotprobe, cleanup, command):
    app = newborn(cleanup, "watch-sources")
    enable_meters(hotprobe, app.process.pid, command)
    app.send("")
    made_under_lock = json.loads(app.stdout.next())
    assert "System.Buffers.ArrayPoolEventSource" in made_under_lock
    assert not any(made_under_lock.values())


def test_a_first_use_of_the_array_pool_while_counters_start_is_no_deadlock(hotprobe, cleanup):
    app = newborn(cleanup, "race-sources")
    enable_meters(hotprobe, app.process.pid, "counters")
    app.send("")
    await_line(app.stdout, "ready")


@pytest.mark.full
@pytest.mark.parametrize("old", ["6", "8"])
def test_counters_wait_for_the_first_use_of_the_pool(hotprobe, cleanup, old):
    app, forced = (newborn(cleanup, "use-pool-later", old) for _ in range(2))
    refusal = hotprobe("counters", app.process.pid, "-d", "2s", status=1).stderr
    assert "has not used the pool yet" in refusal and "--force" in refusal
    app.send("")
    await_line(app.stdout, "ready")
    for flags in ([app.process.pid], [forced.process.pid, "--force"]):
        assert "cpu-usage" in hotprobe("counters", *flags, "-d", "3s", "--json").stdout


# Commands that start suspended


def has_ended(pid):
    try:
        return procfs.fields(pid)["State"].startswith("Z")
    except OSError:
        return True


def launch(hotprobe, cleanup, words, script, runtime=tools.LATEST):
    """Runs a script in which "$@" is the workload. It shares hotprobe's input, and so ends with the test."""
    folder = tools.scratch(0o1777)
    command = ["sh", "-c", script, "sh", *launch_command(runtime)]
    run = cleanup.enter_context(hotprobe.start(*words, "--", *command, env={"TMPDIR": str(folder)}))
    return run, folder


def assert_keeper_leaves(run, folder):
    run.stdin.close()
    wait_until(lambda: not list(folder.glob("hotprobe-*")), "the port to be removed")


@pytest.mark.parametrize("runtime", SUSPENDABLE)
@pytest.mark.parametrize("words", LAUNCHERS, ids=lambda words: words[0])
def test_a_kill_before_the_resume_leaves_the_command_and_its_children_running(
    hotprobe, cleanup, words, runtime
):
    run, folder = launch(
        hotprobe, cleanup, [*words, "--resume-runtime:false"], 'echo up; read go; exec "$@"', runtime
    )
    await_line(run.stdout, "up")
    run.kill(signal.SIGKILL)
    run.send("go")
    await_line(run.stdout, "ready")
    run.send("spawn-self 7")
    assert run.stdout.next() == "7\n"
    assert_keeper_leaves(run, folder)


def test_a_kill_while_the_runtime_is_held_resumes_it(hotprobe, cleanup):
    run, folder = launch(hotprobe, cleanup, ["collect", "--resume-runtime:false"], 'exec "$@"')
    await_line(run.stderr, "Collecting")
    assert "ready" not in run.stdout.text()
    run.kill(signal.SIGKILL)
    await_line(run.stdout, "ready")
    assert_keeper_leaves(run, folder)


@pytest.mark.parametrize("cycles", [4, pytest.param(60, marks=pytest.mark.full)])
def test_a_kill_at_any_moment(hotprobe, cleanup, cycles):
    moments = random.Random(1)
    for _ in range(cycles):
        run, folder = launch(hotprobe, cleanup, LAUNCHERS[0], 'echo up; exec "$@"')
        await_line(run.stdout, "up")
        time.sleep(moments.random() ** 2 * 0.4)
        run.kill(signal.SIGKILL)
        await_line(run.stdout, "ready")
        run.send("ping")
        await_line(run.stdout, "pong")
        assert_keeper_leaves(run, folder)


def test_a_child_starts_while_hotprobe_is_stopped(hotprobe, cleanup):
    run, _ = launch(hotprobe, cleanup, LAUNCHERS[0], 'exec "$@"')
    await_line(run.stdout, "ready")
    run.kill(signal.SIGSTOP)
    run.send("spawn-self 7")
    assert run.stdout.next() == "7\n"


@pytest.mark.parametrize("uid", [None, 1654], ids=["same user", "other user"])
def test_a_daemon_starts_dotnet_after_hotprobe_has_ended(hotprobe, cleanup, uid):
    if uid is not None:
        tools.need_root()
    as_user = " ".join(map(str, tools.as_user(uid)))
    daemon = f"""setsid sh -c 'read go; exec {as_user} "$@"' sh "$@" <&3 &"""
    run, folder = launch(
        hotprobe, cleanup, LAUNCHERS[1], f'exec 3<&0; {daemon} "$@" "exit-after 0" </dev/null >/dev/null'
    )
    assert run.process.wait(60) == 0
    run.send("go")
    await_line(run.stdout, "ready")
    assert_keeper_leaves(run, folder)


def test_a_normal_end_leaves_no_process_and_no_file(hotprobe, cleanup):
    run, folder = launch(hotprobe, cleanup, LAUNCHERS[1], 'echo $$ $PPID; exec "$@"')
    command, keeper = map(int, run.stdout.next().split())
    await_line(run.stdout, "ready")
    run.interrupt()
    wait_until(lambda: has_ended(command) and has_ended(keeper), "the command and the keeper to end")
    assert not list(folder.glob("hotprobe-*"))


def test_a_killed_router_ends_the_command_that_waits_for_it(hotprobe, cleanup):
    run, _ = launch(hotprobe, cleanup, ["route", "server-server"], 'exec "$@"')
    command = int(await_line(run.stderr, "Started the command").split()[-1])
    assert not has_ended(command)
    run.kill(signal.SIGKILL)
    wait_until(lambda: has_ended(command), "the command to end", timeout=30)


# A runtime that waits for another tool


def await_runtime(app):
    wait_until(lambda: "libcoreclr" in procfs.read(app.process.pid, "maps"), "the runtime to load")
    return app.process.pid


@pytest.mark.full
@pytest.mark.parametrize("runtime", SUSPENDABLE)
def test_every_command_names_the_port_that_a_runtime_waits_for(hotprobe, cleanup, runtime):
    port = tools.scratch() / "sidecar"
    app = cleanup.enter_context(app_with_port(port, runtime=runtime))
    pid = await_runtime(app)
    commands = [
        "doctor",
        "record",
        "record --engine perf",
        "record -e alloc",
        "dump",
        "trace",
        "counters",
        "heap",
        "collect",
    ]
    for run in [hotprobe.start(*command.split(), pid) for command in commands]:
        said = " ".join(run.finish(1).text.split())
        assert f"process {pid} is suspended" in said and f"--diagnostic-port {port}" in said, said
    assert ".hotprobe-" not in procfs.read(pid, "maps") and "ready" not in app.stdout.text()
    start_collecting(hotprobe, "--diagnostic-port", port).interrupt()
    await_line(app.stdout, "ready")
    hotprobe("doctor", pid)


def test_a_runtime_that_waits_at_its_own_socket_is_resumed_by_collect(hotprobe, cleanup):
    env = {"DOTNET_DefaultDiagnosticPortSuspend": "1", "TMPDIR": str(tools.scratch())}
    app = cleanup.enter_context(Child(launch_command(), env))
    pid = await_runtime(app)
    assert f"hotprobe collect {pid}" in hotprobe("record", pid, status=1).stderr
    start_collecting(hotprobe, pid)
    await_line(app.stdout, "ready")


# The runtime's own sampler


@pytest.mark.full
def test_collect_leaves_the_sampler_out_where_it_could_stall_the_target(hotprobe, workload):
    for fragile in (workload("sleepers 100"), workload(runtime="8")):
        usual = hotprobe("collect", fragile.pid, "-d", "300ms", "--json")
        assert SAMPLER not in usual.stdout and usual.json["pauses"] == 0 and "left out" in usual.stderr


@pytest.mark.full
def test_the_default_profile_has_the_sampler_and_reports_its_pauses(hotprobe, workload):
    target = workload("sleepers 2")
    run = start_collecting(hotprobe, target.pid, "-o", "a.nettrace", "--json")
    wait_until(lambda: (hotprobe.folder / "a.nettrace").exists(), "the trace to begin")
    target.wait_for_cpu(0.05)
    asked = run.interrupt()
    assert "sampler paused the process" in asked.stderr
    assert 0 < asked.json["longest_pause_ns"] <= asked.json["paused_ns"]
    assert 0 < asked.json["pauses"]
    wait_until_sessions_end(target)


@pytest.mark.full
def test_the_sampler_is_refused_where_it_could_freeze_the_target(hotprobe, workload):
    sample = ["--profile", "dotnet-sampled-thread-time", "-d", "100ms"]
    old = workload(runtime="8", env={"DOTNET_TieredCompilation": "0"})
    implied = ["--format", "speedscope", "-d", "100ms"]
    refused = hotprobe("collect", old.pid, *implied, status=1).stderr
    assert "Thread.SpinWait, which Workloads.dll calls" in refused and "--force" in refused
    assert "paused the process" in hotprobe("collect", old.pid, *implied, "--force").stderr
    assert "paused the process" in hotprobe("collect", old.pid, *sample).stderr
    old.ask("busy-wait spinwait")
    assert "PollWithSpinWait loops around" in hotprobe("collect", old.pid, *sample, status=1).stderr
    crowded = workload("sleepers 300")
    assert "threads, and all of them" in hotprobe("collect", crowded.pid, *sample, status=1).stderr
