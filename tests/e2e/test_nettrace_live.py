"""Traces that the real dotnet-trace makes on each runtime, with TraceEvent as the judge of what they hold."""

import collections
import functools
import json
import re

import pytest
from rig import speedscope, tools, viewer
from rig.child import wait_until
from rig.dotnet_trace import collecting
from rig.judge import judge
from rig.workload import HostWorkload

# GC, loader, JIT, contention, exceptions and type loads.
RUNTIME = "Microsoft-Windows-DotNETRuntime:0x800000C019:5"
PROVIDERS = f"{RUNTIME},Microsoft-DotNETCore-SampleProfiler,Workloads-Till:0xFFFFFFFFFFFFFFFF:5"


@functools.cache
def happenings(runtime):
    """The trace, what the workload says that it did, and what TraceEvent finds."""
    trace = tools.scratch() / "happenings.nettrace"
    with HostWorkload(runtime=runtime) as target, collecting(target, trace, "--providers", PROVIDERS):
        truth = target.ask("happen")
    return trace, truth, judge(trace)


def rows_of(hotprobe, *arguments):
    return {row["name"]: row for row in hotprobe("report", *arguments, "--json").json["rows"]}


def folded(hotprobe, trace, event):
    hotprobe("convert", trace, "out.folded", "-e", event)
    lines = (line.rsplit(" ", 1) for line in (hotprobe.folder / "out.folded").read_text().splitlines())
    return {stack: int(weight) for stack, weight in lines}


def test_every_event_is_counted_as_traceevent_counts_it(hotprobe, runtime):
    trace, _, verdict = happenings(runtime)
    report = hotprobe("report", trace, "--view", "events", "--json").json
    counts = collections.Counter()
    for row in report["rows"]:
        counts[f"{row['provider']}/{row['id']}"] += row["count"]
    expected = collections.Counter()
    for key, count in verdict["ids"].items():
        expected[
            re.sub(r"Runtime/655\d\d$", "Runtime/39", key)
        ] += count  # it renumbers the GC's dynamic events
    assert counts == expected
    assert report["quality"]["lost"] == verdict["lost"]
    assert not report["quality"]["partial"]
    assert report["process"]["pid"] == verdict["pid"]
    assert "Workloads.dll" in report["process"]["command"]
    assert report["process"]["version"] == tools.RUNTIMES[runtime]


def test_samples_are_wall_time_with_traceevents_stacks(hotprobe, every_runtime):
    trace, _, verdict = happenings(every_runtime)
    report = hotprobe("report", trace, "--json").json
    assert report["event"] == "wall"
    assert any("wall time" in note for note in report["notes"])
    rows = {row["name"]: row for row in report["rows"]}
    for method in ("Program.Main", "Happenings.Contend", "Happenings.WaitAtGate"):
        expected = sum(
            n for stack, n in verdict["stacks"].items() if f"Workloads.{method}" in stack.split(";")
        )
        assert rows[f"Workloads.{method}"]["total_samples"] == expected > 0
        assert rows[f"Workloads.{method}"]["assembly"] == "Workloads"


def test_allocations_locks_and_exceptions(hotprobe, every_runtime):
    trace, truth, verdict = happenings(every_runtime)
    types = {
        name: row["self"] for name, row in rows_of(hotprobe, trace, "-e", "alloc").items() if row["self"]
    }
    assert types == verdict["allocated"]
    stacks = folded(hotprobe, trace, "alloc").items()
    parcels = sum(size for stack, size in stacks if stack.endswith("MakeParcels;Parcel"))
    assert parcels == pytest.approx(truth["parcel_bytes"], rel=0.05)

    thrown = "RefusedException"
    stacks = folded(hotprobe, trace, "exception").items()
    assert sum(n for stack, n in stacks if stack.endswith(f"Happenings.Refuse;{thrown}")) == truth["throws"]
    assert verdict["exceptions"][thrown] == truth["throws"]

    waited = rows_of(hotprobe, trace, "-e", "lock")["Workloads.Happenings.WaitAtGate"]["total"]
    assert 0 < waited <= min(truth["waited_ns"], verdict["lock_ns"] + 1000)


def test_gc_and_startup_views_from_a_trace_and_from_its_recording(hotprobe, every_runtime):
    trace, _, verdict = happenings(every_runtime)
    hotprobe("convert", trace, "copy.hotprobe")
    gc, startup = (hotprobe("report", trace, "--view", view, "--json").json for view in ("gc", "startup"))
    assert hotprobe("report", "copy.hotprobe", "--view", "gc", "--json").json == gc
    assert hotprobe("report", "copy.hotprobe", "--view", "startup", "--json").json == startup

    assert [each["generation"] for each in gc["collections"]] == verdict["generations"]
    assert [each["reason"] for each in gc["collections"]].count("induced") == 2
    assert all(each["pause_ns"] > 0 and each["heap_bytes"] > 0 for each in gc["collections"])
    assert sum(row["pause_ns"] for row in gc["rows"]) == gc["gc"]["pause_ns"]

    assert startup["totals"]["jit"]["count"] == len(verdict["jitted"])
    assert startup["totals"]["jit"]["code_bytes"] == verdict["code_bytes"]
    assert [row["name"] for row in startup["rows"] if row["kind"] == "assembly"] == verdict["assemblies"]
    names = [row["name"] for row in startup["rows"] if row["kind"] == "jit" and row["time_ns"] > 0]
    steps = [names.index(f"Workloads.Happenings.{method}") for method in ("MakeParcels", "Refuse", "Contend")]
    assert steps == sorted(steps)
    if every_runtime != "3.1":  # which has no events for them
        assert any(row["kind"] == "type" and "Diagnostics.Tracing" in row["name"] for row in startup["rows"])


def test_custom_events_are_listed_with_their_fields(hotprobe, every_runtime):
    trace, _, verdict = happenings(every_runtime)
    listed = hotprobe("report", trace, "--view", "events", "--list", "--json").json["events"]
    assert len(listed) == sum(verdict["ids"].values())
    assert [event["time_ns"] for event in listed] == sorted(event["time_ns"] for event in listed)
    fields = {event["name"]: event["fields"] for event in listed}
    assert fields["Workloads-Till/Sold"] == {"item": "tea é\x1b[2J", "count": 3, "price": 4.5}
    assert fields["Workloads-Till/Basket"] == {"Owner": "ann", "Total": {"Cents": 1250}}
    assert fields["Microsoft-Windows-DotNETRuntime/GC/Start"]["Depth"] == verdict["generations"][-1]
    text = hotprobe("report", trace, "--list", "-e", "till/sold").stdout
    assert text.splitlines()[1].endswith('Workloads-Till/Sold  item="tea é\\x1b[2J" count=3 price=4.5')


@pytest.mark.full
def test_text_views_and_exports(hotprobe):
    trace, _, _ = happenings(tools.LATEST)
    summary = hotprobe("report", trace).stdout
    for part in ("Allocated types", "Parcel", "Lock waits", "WaitAtGate", "RefusedException", "gen 2"):
        assert part in summary
    assert "induced" in hotprobe("report", trace, "--view", "gc").stdout
    assert "Happenings.MakeParcels" in hotprobe("report", trace, "--view", "startup", "-n", 5000).stdout
    assert "Every change is within sampling noise" in hotprobe("diff", trace, trace, "-e", "alloc").stdout

    hotprobe("convert", trace, "out.trace.json")
    events = json.loads((hotprobe.folder / "out.trace.json").read_text())["traceEvents"]
    assert any(event["name"] == "GC pause" and event["args"]["reason"] == "induced" for event in events)
    hotprobe("convert", trace, "out.speedscope.json")
    assert "Workloads.Happenings.WaitAtGate" in speedscope.frames(hotprobe.folder / "out.speedscope.json")
    hotprobe("convert", trace, "out.html")
    viewer.run("run", "happenings", (hotprobe.folder / "out.html").as_uri())


@pytest.mark.full
def test_cut_stacks_are_rejoined_unless_they_recur(hotprobe, workload, runtime):
    target = workload("ladder", "deep 150", runtime=runtime)
    trace = hotprobe.folder / "deep.nettrace"
    with collecting(target, trace, "--profile", "dotnet-sampled-thread-time"):
        goal = target.ask("climbs") + 15
        wait_until(lambda: target.ask("climbs") >= goal, "the ladder to be climbed")
    stacks = folded(hotprobe, trace, "wall")
    rungs = ";".join(f"[dynamic] Rung{i}" for i in range(1, 131))
    deepest = [stack for stack in stacks if "Rung130" in stack]
    assert deepest and all(rungs in stack and "[truncated]" not in stack for stack in deepest)
    recursive = [stack for stack in stacks if "Deep.Descend" in stack]
    assert recursive and all(
        stack.startswith("[truncated];") and stack.count(";") == 100 for stack in recursive
    )
    if runtime != "3.1":  # which does not say that it runs on Linux
        stays = hotprobe("report", trace, "--view", "stacks", "--json").json["rows"]
        spinning = [row for row in stays if "Workloads.Deep.Bottom" in row["frames"]]
        sleeping = [row for row in stays if any("Threading.Thread.Sleep" in name for name in row["frames"])]
        assert spinning and all(row["running_ns"] > row["total_ns"] / 2 for row in spinning)
        assert sleeping and all(row["running_ns"] == 0 for row in sleeping)
    expected = sum(n for stack, n in judge(trace)["stacks"].items() if "Deep.Descend" in stack)
    assert hotprobe("report", trace, "--json").json["quality"]["truncated"] == expected
