"""collect on real runtimes, with TraceEvent and dotnet-trace as judges of its files."""

import json
import os
import signal
import subprocess

import pytest
from rig import procfs, tools
from rig.child import wait_until
from rig.container import Shape
from rig.eventpipe import app_with_port, await_line, microsoft, start_collecting, wait_until_sessions_end
from rig.judge import judge
from rig.workload import launch_command

TILL = "Workloads-Till"
SOLD = f"{TILL}:1:4"
CLR = "Microsoft-Windows-DotNETRuntime"
RUNDOWN_COMPLETE = "Microsoft-Windows-DotNETRuntimeRundown/146"


def till_events(verdict):
    return {key: count for key, count in verdict["ids"].items() if key in (f"{TILL}/1", f"{TILL}/2")}


def test_a_signal_drains_every_event_and_the_rundown(hotprobe, container, runtime):
    target = container("till", runtime=runtime)
    run = start_collecting(
        hotprobe, f"container/{target.id[:12]}", "--providers", SOLD, "-o", "a.nettrace", "--json"
    )
    target.ask("sell 1234")
    outcome = run.interrupt().json
    verdict = judge(hotprobe.folder / "a.nettrace")
    assert till_events(verdict) == {f"{TILL}/1": 1234}
    assert verdict["ids"][RUNDOWN_COMPLETE] == 1 and verdict["lost"] == outcome["lost"] == 0
    assert outcome["rundown"] and not outcome["partial"] and outcome["buffer_mb"] == 256
    assert outcome["events"] == sum(verdict["ids"].values())
    wait_until_sessions_end(target)
    target.assert_as_it_was()


@pytest.mark.parametrize("number", [signal.SIGTERM, pytest.param(signal.SIGHUP, marks=pytest.mark.full)])
def test_the_default_profile_and_a_second_format(hotprobe, workload, number):
    target = workload("sleepers 2")
    run = start_collecting(hotprobe, "-p", target.pid, "--format", "Speedscope", "-o", "a.nettrace")
    path = hotprobe.folder / "a.nettrace"
    wait_until(lambda: path.exists() and "SampleProfiler".encode("utf-16le") in path.read_bytes(), "samples")
    run.interrupt(number)
    frames = json.loads((hotprobe.folder / "a.speedscope.json").read_text())["shared"]["frames"]
    assert "Workloads.Sleepers.Doze" in {frame["name"] for frame in frames}
    top = subprocess.check_output(
        [tools.program("dotnet-trace"), "report", path, "topN", "--inclusive", "-n", "30"]
    )
    assert b"Sleepers.Doze" in top


@pytest.mark.full
def test_dotnet_trace_gets_the_same_events_from_the_same_flags(hotprobe, workload, every_runtime):
    target = workload("till", runtime=every_runtime)
    flags = [
        "--providers",
        f"{TILL}:0x3:Verbose",
        "--clrevents",
        "exception+gc",
        "--clreventlevel",
        "Warning",
    ]
    with microsoft(
        "dotnet-trace", "collect", target, *flags, "-o", "peer.nettrace", folder=hotprobe.folder
    ) as peer:
        await_line(peer.stdout, "Output File")
        run = start_collecting(hotprobe, "-p", target.pid, *flags, "-o", "ours.nettrace")
        target.ask("sell 500")
        target.ask("litter 0 70")
        run.interrupt()
        peer.process.send_signal(signal.SIGINT)
        assert peer.process.wait(60) == 0
    ours, theirs = (judge(hotprobe.folder / name) for name in ("ours.nettrace", "peer.nettrace"))
    assert till_events(ours) == till_events(theirs) == {f"{TILL}/1": 500, f"{TILL}/2": 500}
    assert ours["ids"][f"{CLR}/80"] == theirs["ids"][f"{CLR}/80"] == 70


def test_a_duration_no_rundown_and_a_provider_that_does_not_exist(hotprobe, workload):
    target = workload()
    flags = ["--providers", "Workloads-Tlil", "--duration", "00:00:00:01", "--rundown", "false", "--json"]
    result = hotprobe("collect", target.pid, *flags)
    assert "Workloads-Tlil:0x0:4 gave no event" in result.stderr
    assert not result.json["rundown"] and not result.json["partial"]
    assert (hotprobe.folder / result.json["file"]).stat().st_size == result.json["bytes"]


def test_a_command_is_traced_from_its_start_to_its_exit(hotprobe, runtime):
    if runtime == "3.1":
        result = hotprobe("collect", "--", *launch_command(runtime), "exit-after 0 3", status=1)
        assert "exited with status 3 before" in result.stderr and ".NET 5" in result.stderr
        return
    command = [*launch_command(runtime), "till", "sell 77", "exit-after 0 3"]
    result = hotprobe("collect", "--providers", SOLD, "-o", "a.nettrace", "--json", "--", *command)
    assert "exited with status 3" in result.stderr and not result.json["partial"]
    assert till_events(judge(hotprobe.folder / "a.nettrace")) == {f"{TILL}/1": 77}


def test_ctrl_c_on_the_terminal_reaches_a_command_only_after_its_rundown(hotprobe):
    run = hotprobe.start(
        "collect", "--clrevents", "gc", "--json", "--", *launch_command(), through=["setsid"]
    )
    await_line(run.stderr, '"ready"')
    children = procfs.children(run.process.pid)
    os.killpg(run.process.pid, signal.SIGINT)
    outcome = run.finish().json
    assert outcome["rundown"] and not outcome["partial"]
    assert not any(os.path.exists(f"/proc/{pid}") for pid in children)


def test_a_listening_port_resumes_its_runtime_and_any_other(hotprobe):
    port = tools.scratch() / "port"
    run = hotprobe.start("collect", "--diagnostic-port", port, "--providers", SOLD, "-o", "a.nettrace")
    await_line(run.stderr, f"DOTNET_DiagnosticPorts={port}")
    with app_with_port(port, "till", "sell 5") as first:
        await_line(first.stdout, "ready")
        with app_with_port(port, "till", "sell 9") as second:
            await_line(second.stdout, "ready")
            run.interrupt()
    assert till_events(judge(hotprobe.folder / "a.nettrace")) == {f"{TILL}/1": 5}
    assert not port.exists()


@pytest.mark.full
def test_a_runtime_can_be_left_suspended(hotprobe, cleanup):
    port = tools.scratch() / "port"
    app = cleanup.enter_context(app_with_port(port, "till", "sell 5"))
    run = start_collecting(hotprobe, "--dport", port, "--providers", SOLD, "--resume-runtime:false", "--json")
    await_line(app.stdout, "pause during startup")
    assert "ready" not in app.stdout.text()
    run.close()
    start_collecting(hotprobe, "--dport", port, "--providers", SOLD)
    await_line(app.stdout, "ready")


def test_a_port_to_connect_to(hotprobe, workload):
    target = workload("till")
    port = f"{target.diagnostics_socket()},connect"
    run = start_collecting(hotprobe, "--diagnostic-port", port, "--providers", SOLD, "--json")
    target.ask("sell 3")
    outcome = run.interrupt().json
    assert outcome["providers"][0]["events"] >= 3 and outcome["rundown"]
    refused = hotprobe("collect", "--diagnostic-port", target.diagnostics_socket(), status=1)
    assert ",connect" in refused.stderr
    target.assert_as_it_was()


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_session_ends_without_hotprobe(hotprobe, workload, runtime, number):
    target = workload("till", runtime=runtime)
    run = start_collecting(hotprobe, target.pid, "--providers", f"{TILL}:3:5", "-o", "a.nettrace")
    run.kill(number)
    target.ask("scan 2000")
    target.assert_serving()
    wait_until_sessions_end(target)
    target.assert_as_it_was()
    if number == signal.SIGSTOP:
        run.kill(signal.SIGCONT)
        assert "partial: hotprobe stalled" in run.finish().stderr
        assert judge(hotprobe.folder / "a.nettrace")["ids"][RUNDOWN_COMPLETE] == 1


@pytest.mark.full
def test_an_output_that_takes_nothing_holds_up_neither_the_target_nor_the_rundown(
    hotprobe, workload, runtime
):
    target = workload("till", runtime=runtime)
    os.mkfifo(pipe := hotprobe.folder / "slow")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as slow:
        run = start_collecting(hotprobe, target.pid, "--providers", f"{TILL}:3:5", "-o", pipe)
        target.ask("scan 4000")
        run.kill(signal.SIGINT)
        wait_until_sessions_end(target)
        target.assert_serving()
        os.set_blocking(slow.fileno(), True)
        (hotprobe.folder / "a.nettrace").write_bytes(slow.read())
    assert "partial" not in run.finish().stderr
    verdict = judge(hotprobe.folder / "a.nettrace")
    assert till_events(verdict) == {f"{TILL}/2": 4000} and verdict["ids"][RUNDOWN_COMPLETE] == 1


def test_a_full_disk_is_an_error_and_ends_the_session(hotprobe, workload):
    target = workload()
    assert "No space left" in hotprobe("collect", target.pid, "-o", "/dev/full", status=1).stderr
    wait_until_sessions_end(target)
    target.assert_as_it_was()


@pytest.mark.full
def test_a_stop_ends_a_busy_session_whose_socket_was_deleted(hotprobe, workload):
    target = workload("spin")
    run = start_collecting(hotprobe, target.pid, "-o", "a.nettrace")
    wait_until((hotprobe.folder / "a.nettrace").exists, "the trace to begin")
    target.diagnostics_socket().unlink()
    assert "its socket is gone" in run.interrupt(status=1).stderr
    wait_until_sessions_end(target)
    target.assert_serving()


def test_a_target_that_is_killed_leaves_a_partial_trace(hotprobe, workload):
    target = workload("till")
    run = start_collecting(hotprobe, target.pid, "--providers", f"{TILL}:3:5", "-o", "a.nettrace", "--json")
    target.ask("scan 1000")
    path = hotprobe.folder / "a.nettrace"
    wait_until(lambda: path.exists() and path.stat().st_size > 500_000, "events")
    target.close()
    result = run.finish()
    assert result.json["partial"] and "the process exited" in result.stderr and "no rundown" in result.stderr
    assert hotprobe("report", path, "--json").json["quality"]["partial"]


def test_the_buffer_fits_the_memory_limit(hotprobe, container):
    target = container("till", shape=Shape(memory_limit=128 << 20))
    quick = [target.pid, "--providers", SOLD, "-d", "100ms", "--rundown:false", "--json"]
    assert 4 <= hotprobe("collect", *quick).json["buffer_mb"] < 60
    refused = hotprobe("collect", *quick, "--buffersize", "256", status=1).stderr
    assert "of its memory limit of 128" in refused and "256 MiB" in refused and "--force" in refused
    assert hotprobe("collect", *quick, "--buffersize", "256", "--force").json["buffer_mb"] == 256
    target.assert_as_it_was()


@pytest.mark.full
def test_a_flood_of_events_does_not_get_a_container_killed(hotprobe, container):
    target = container("till", shape=Shape(memory_limit=96 << 20))
    run = start_collecting(hotprobe, target.pid, "--providers", f"{TILL}:2:5", "-o", "/dev/null", "--json")
    target.ask("scan 400000")
    outcome = run.interrupt().json
    assert outcome["partial"] or outcome["providers"][0]["events"] + outcome["lost"] >= 400_000
    target.assert_as_it_was()


def test_no_list_of_methods_while_assemblies_unload(hotprobe, workload):
    target = workload("unload")
    result = hotprobe("collect", target.pid, "--clrevents", "gc", "-d", "100ms")
    assert "collectible assembly" in result.stderr
    target.assert_serving()


@pytest.mark.parametrize(
    ("flags", "named", "form"),
    [
        (["--providers", "Shop:0xZZ"], "0xZZ", "NAME[:KEYWORDS[:LEVEL"),
        (["--providers", f"{CLR}:gc+jit"], "gc+jit", "--clrevents"),
        (["--providers", "Shop:1:loud"], "loud", "verbose"),
        (["--clrevents", "gc+jti"], "jti", "jit"),
        (["--profile", "cpu"], "'cpu'", "gc-verbose"),
        (["--format", "pdf"], "pdf", "speedscope"),
        (["--diagnostic-port", "/tmp/x"], "--diagnostic-port", "not both"),
    ],
)
def test_a_wrong_flag_is_named_with_the_right_form(hotprobe, flags, named, form):
    stderr = hotprobe("collect", os.getpid(), *flags, status=2).stderr
    assert named in stderr and form in stderr
    assert not os.listdir(hotprobe.folder)


def test_a_stopping_event_ends_the_trace(hotprobe, workload):
    target = workload("till")
    stop = ["--stopping-event-provider-name", TILL, "--stopping-event-event-name", "Sold"]
    run = start_collecting(
        hotprobe, target.pid, "--providers", SOLD, *stop, "--stopping-event-payload-filter", "number:7"
    )
    wrong = start_collecting(
        hotprobe,
        target.pid,
        "--providers",
        SOLD,
        *stop,
        "--stopping-event-payload-filter",
        "price:7",
        "-o",
        "b.nettrace",
    )
    target.ask("sell 5")
    assert "it has number" in await_line(wrong.stderr, "has no field price")
    assert run.process.poll() is None
    target.ask("sell 10")
    assert "The stopping event has come" in run.finish().stderr and wrong.process.poll() is None


@pytest.mark.full
def test_a_stopping_event_of_the_runtime_as_in_microsofts_example(hotprobe):
    stop = ["--stopping-event-provider-name", CLR, "--stopping-event-event-name", "Method/JittingStarted"]
    stop += ["--stopping-event-payload-filter", "MethodNamespace:Workloads.Spin,MethodName:Forever"]
    result = hotprobe("collect", "--providers", f"{CLR}:0x10:5", *stop, "--", *launch_command(), "spin")
    assert "The stopping event has come" in result.stderr


@pytest.mark.full
@pytest.mark.parametrize("mode", ["Drop", "Block"])
def test_a_buffer_that_blocks_loses_nothing(hotprobe, workload, mode):
    target = workload("till", runtime="11")
    flags = ["--providers", f"{TILL}:2:5", "--buffersize", 1, "--buffering-mode", mode, "--json"]
    run = start_collecting(hotprobe, target.pid, *flags)
    target.ask("scan 50000")
    outcome = run.interrupt().json
    assert (outcome["lost"] == 0 and outcome["providers"][0]["events"] >= 50_000) == (mode == "Block")
    wait_until_sessions_end(target)


def test_a_buffer_that_blocks_takes_dotnet_11(hotprobe, workload):
    assert "takes .NET 11" in hotprobe("collect", workload().pid, "--buffering-mode=block", status=1).stderr


@pytest.mark.parametrize(
    "words, message",
    [
        ("--buffering-mode=wait", "takes Drop or Block"),
        ("--stopping-event-event-name=Sold", "needs --stopping-event-provider-name"),
        ("--stopping-event-provider-name=Shop", "add it to --providers"),
        ("--dsrouter=android", "not both"),
    ],
)
def test_a_flag_that_cannot_work_is_refused(hotprobe, words, message):
    assert message in hotprobe("collect", 999999999, words, status=2).stderr
