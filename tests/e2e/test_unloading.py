"""Heap walks and rundowns of processes with collectible assemblies, either of which can crash the runtime."""

import json
import subprocess

import pytest
from rig import tools
from rig.eventpipe import start_collecting, wait_until_sessions_end
from rig.judge import judge
from rig.workload import launch_command

REASON = "the runtime can crash if it walks the heap while one is being unloaded"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"
RUNDOWN_COMPLETE = "Microsoft-Windows-DotNETRuntimeRundown/146"
DUMP = "Microsoft-Windows-DotNETRuntime:0x1980001:5"


def baskets(result):
    return next(row["count"] for row in result.json["types"] if row["name"] == "Basket")


def named_by_dotnet_trace(path):
    subprocess.check_output([tools.program("dotnet-trace"), "convert", path, "--format", "speedscope"])
    frames = json.loads(path.with_suffix(".speedscope.json").read_text())["shared"]["frames"]
    return {frame["name"].partition("(")[0] for frame in frames}


def await_samples(hotprobe, target):
    target.wait_for_cpu(0.3)
    assert (hotprobe.folder / "a.nettrace").exists()


def test_heap_is_refused_while_a_dead_assembly_awaits_collection(hotprobe, workload, runtime):
    """The loader is silent, and the walk's own collection would find the assembly dead."""
    target = workload("hoard 10", "plug-in", runtime=runtime)
    target.ask("plug-out")
    collections = target.ask("collections")
    for command in (["heap"], ["heap", "--json"], ["collect", "--providers", DUMP, "-d", "1s"]):
        result = hotprobe(*command, target.pid, status=1)
        assert REASON in result.stderr and "--force" in result.stderr
        assert not result.stdout and "paused for" not in result.stderr
    assert target.ask("collections") == collections
    assert baskets(hotprobe("heap", target.pid, "--force", "--json")) == 10
    target.assert_as_it_was()


@pytest.mark.full
def test_a_load_context_that_was_only_dropped(hotprobe, workload, every_runtime):
    """The dump's collection begins its unload, and .NET Core 3.1 would then walk the heap once more."""
    target = workload("plug-in", runtime=every_runtime)
    target.ask("plug-in-forget")
    hotprobe("heap", target.pid, status=int(every_runtime == "3.1"))
    assert REASON in hotprobe("heap", target.pid, status=1).stderr
    target.assert_as_it_was()


@pytest.mark.full
@pytest.mark.parametrize("version", ["6", "8", "10"])
def test_heap_works_with_a_plug_in_until_one_has_been_unloaded(hotprobe, workload, version):
    target = workload("hoard 10", "plug-in", runtime=version)
    assert baskets(hotprobe("heap", target.pid, "--json")) == 10
    for command in ("plug-out", "gc", "gc"):
        target.ask(command)
    refused = hotprobe("heap", target.pid, status=1).stderr
    assert "has unloaded a collectible assembly before" in refused and REASON in refused
    target.assert_as_it_was()


@pytest.mark.full
def test_heap_is_refused_for_an_assembly_that_can_die_unannounced(hotprobe, workload, every_runtime):
    target = workload("plug-in-emitted", runtime=every_runtime)
    assert "a collectible assembly (Emitted)" in hotprobe("heap", target.pid, status=1).stderr
    target.assert_as_it_was()


def test_heap_is_refused_where_the_past_cannot_be_seen(hotprobe, workload):
    """Without precompiled code, only the list that is not safe would show an unload."""
    target = workload("plug-in", env={"DOTNET_ReadyToRun": "0"})
    assert REASON in hotprobe("heap", target.pid, status=1).stderr


@pytest.mark.full
def test_no_list_of_methods_long_after_an_unload(hotprobe, workload):
    target = workload("spin", "plug-in", "plug-out", "gc", "gc")
    for command in (["record", "-e", "alloc"], ["record", "--engine", "perf"], ["collect"]):
        result = hotprobe(*command, target.pid, "-d", "200ms")
        assert "has unloaded a collectible assembly before" in result.text


def test_a_trace_keeps_its_names_when_unloading_begins_during_it(hotprobe, workload, runtime):
    target = workload("sleepers 1", runtime=runtime)
    run = start_collecting(hotprobe, target.pid, "--providers", SAMPLER, "-o", "a.nettrace", "--json")
    target.ask("plug-in-churn 0")
    target.ask("spin")
    await_samples(hotprobe, target)
    outcome = run.interrupt().json
    verdict = judge(hotprobe.folder / "a.nettrace")
    assert verdict["ids"][RUNDOWN_COMPLETE] == 1 and verdict["lost"] == 0 and not outcome["partial"]
    assert outcome["events"] == sum(verdict["ids"].values())
    theirs = named_by_dotnet_trace(hotprobe.folder / "a.nettrace")
    ours = {row["name"] for row in hotprobe("report", "a.nettrace", "--json").json["rows"]}
    for method in ("Workloads.Sleepers.Doze", "Workloads.Spin.Forever"):  # compiled before, and during
        assert method in ours and f"Workloads!{method}" in theirs
    wait_until_sessions_end(target)
    target.assert_as_it_was()


@pytest.mark.full
def test_a_trace_keeps_its_names_when_the_process_exits(hotprobe, workload, every_runtime):
    target = workload("sleepers 1", runtime=every_runtime)
    run = start_collecting(hotprobe, target.pid, "--providers", SAMPLER, "-o", "a.nettrace", "--json")
    target.ask("spin")
    await_samples(hotprobe, target)
    target.send("exit-after 0")
    assert run.finish().json["rundown"]
    theirs = named_by_dotnet_trace(hotprobe.folder / "a.nettrace")
    assert "Workloads!Workloads.Sleepers.Doze" in theirs and "Workloads!Workloads.Spin.Forever" in theirs


def test_a_command_that_unloads_is_named_from_its_start_to_its_exit(hotprobe):
    command = [*launch_command(), "plug-in-churn 0", "spin", "exit-after 500 3"]
    result = hotprobe("collect", "--providers", SAMPLER, "-o", "a.nettrace", "--", *command)
    assert "exited with status 3" in result.stderr and "no names" not in result.stderr
    assert "Workloads!Workloads.Spin.Forever" in named_by_dotnet_trace(hotprobe.folder / "a.nettrace")


@pytest.mark.full
def test_a_process_outlives_many_commands_while_it_unloads(hotprobe, workload, every_runtime):
    target = workload("plug-in-churn 0", runtime=every_runtime)
    for _ in range(25):
        assert REASON in hotprobe("heap", target.pid, status=1).stderr
        hotprobe("collect", target.pid, "--clrevents", "gc", "-d", "50ms", "-o", "a.nettrace")
        hotprobe("record", target.pid, "-e", "alloc", "-d", "50ms", "-o", "a.hotprobe")
        target.assert_serving()
