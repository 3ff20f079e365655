"""`hotprobe heap` on CoreCLR and on a real MonoVM, with dotnet-gcdump as the judge of the files."""

import gzip
import re
import subprocess

import pytest
from rig import monovm, procfs, tools
from rig.container import Shape
from rig.eventpipe import start_collecting
from rig.monovm import MonoVm

BASKET = "Basket"  # CoreCLR names a nested type without its outer one
PAGE = "Phone.Memory.LeakyPage"
MONO_TRACES = tools.ROOT / "tests/fixtures/mono"
MIB = 1 << 20


def by_name(rows):
    return {row["name"]: row for row in rows}


def steps(report):
    return [step["name"] for step in report["why"]["paths"][0]["steps"]]


def gcdump(*arguments, env=None):
    command = [tools.program("dotnet-gcdump"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120, env=env).stdout


def test_dump_after_dump_shows_what_grew_and_why(hotprobe, container, runtime):
    target = container("hoard 1000", runtime=runtime)
    first = hotprobe("heap", target.pid, "-o", "first.gcdump", "--json").json
    basket = by_name(first["types"])[BASKET]
    assert (basket["count"], basket["bytes"]) == (1000, 24_000)
    assert basket["retained"] == 1000 * (24 + 1024 + 24)  # with its receipt and its tag
    assert first["objects"] == sum(row["count"] for row in first["types"])
    assert hotprobe("heap", "first.gcdump", "--json").json["types"] == first["types"]

    target.ask("hoard 500")
    second = hotprobe("heap", target.pid, "--base", "first.gcdump", "--why", "basket", "--json").json
    assert not second["notes"] and not first["notes"]
    assert second["growth"][0]["name"] == "System.Byte[]"
    assert by_name(second["growth"])[BASKET]["count_change"] == 500
    assert second["why"]["paths"][0]["count"] == 1500
    assert steps(second)[-3:] == [
        f"System.Collections.Generic.List<Workloads.Hoard+{BASKET}>",
        f"{BASKET}[]",
        BASKET,
    ]
    target.assert_as_it_was()


def test_the_tables(hotprobe, workload):
    target = workload("hoard 1000", "hoard-chain 100000")
    text = hotprobe("heap", target.pid, "-o", "heap.gcdump").stdout
    assert re.search(r"100,000 +3.1 MiB .* 3.1 MiB +Link +Workloads.dll", text)
    assert re.search(r"3.1 MiB +\[static var chain: Link\]", text)
    assert re.search(
        r"100,000 objects.*\n.*chain: Link\]\n.*Link +\(repeats\)",
        hotprobe("heap", "heap.gcdump", "--why", "Link").stdout,
    )


def test_a_singleton_that_holds_most_of_the_heap_comes_first(hotprobe, workload, runtime):
    target = workload("singleton 10000", runtime=runtime)
    lines = hotprobe("heap", target.pid, "-o", "heap.gcdump").stdout.splitlines()
    assert re.search(r"MiB +9\d.\d% +Workloads.Catalog +System.*Dictionary", "\n".join(lines[:6]))
    path = hotprobe("heap", "heap.gcdump", "--why", "Workloads.Catalog").stdout
    assert "steps inside" in path and path.count("→") <= 5


def test_files_pass_both_ways_with_dotnet_gcdump(hotprobe, workload, runtime, tmp_path):
    odd_names = {"Odd.Größe", "Odd.注文", "Odd.Smile😀"}
    target = workload("hoard 1000", "odd-types", runtime=runtime)
    taken = hotprobe("heap", target.pid, "-o", "ours.gcdump", "--json")
    ours = taken.json
    assert "Odd.Steers\x1b\x7f\x9b\u202e" in by_name(ours["types"])
    assert "Odd.Größe" in taken.stdout and not set("\x1b\x7f\x9b\u202e") & set(taken.stdout)
    assert (tmp_path / "ours.gcdump").stat().st_mode & 0o777 == 0o600
    judged = gcdump("report", tmp_path / "ours.gcdump")
    assert odd_names <= set(judged.split())
    assert re.search(rf"{ours['bytes']:,} +GC Heap bytes\s+{ours['objects']:,} +GC Heap objects", judged)
    assert re.search(rf"24 +1,000 +{re.escape(BASKET)}", judged)

    gcdump(
        "collect",
        "--diagnostic-port",
        f"{target.diagnostics_socket()},connect",
        "-o",
        tmp_path / "theirs.gcdump",
    )
    theirs = hotprobe("heap", "theirs.gcdump", "--base", "ours.gcdump", "--json").json
    assert by_name(theirs["types"])[BASKET]["count"] == 1000
    same = {*odd_names, BASKET, "Tag", f"System.Collections.Generic.List<Workloads.Hoard+{BASKET}>"}
    assert same <= by_name(theirs["types"]).keys() and not same & by_name(theirs["growth"]).keys()
    assert theirs["bytes"] == pytest.approx(ours["bytes"], rel=0.05)


@pytest.mark.full
def test_server_gc(hotprobe, workload, runtime):
    target = workload(
        "hoard 1000", "garbage 4 1", runtime=runtime, env={"DOTNET_gcServer": "1", "COMPlus_gcServer": "1"}
    )
    for _ in range(3):
        assert by_name(hotprobe("heap", target.pid, "--json").json["types"])[BASKET]["count"] == 1000


@pytest.mark.full
def test_a_trace_that_holds_a_dump(hotprobe, workload):
    target = workload("hoard 10")
    hotprobe(
        "collect",
        target.pid,
        "--duration",
        "1s",
        "--providers",
        "Microsoft-DotNETCore-SampleProfiler",
        "-o",
        "no.nettrace",
    )
    fix = hotprobe("heap", "no.nettrace", status=1).stderr
    assert "holds no heap dump" in fix
    hotprobe(
        "collect",
        target.pid,
        "--duration",
        "1s",
        *fix[fix.index("--clrevents") :].split(),
        "-o",
        "yes.nettrace",
    )
    assert by_name(hotprobe("heap", "yes.nettrace", "--json").json["types"])[BASKET]["count"] == 10


@pytest.mark.full
def test_dumps_during_a_collect_show_where_the_growth_was_allocated(hotprobe, workload):
    target = workload("hoard 10")
    providers = "Microsoft-Windows-DotNETRuntime:0x1180001:5"  # all of a dump but its trigger
    run = start_collecting(hotprobe, target.pid, "--providers", providers, "-o", "long.nettrace")
    hotprobe("heap", target.pid)
    target.ask("hoard 5000")
    assert "while any session asks for types" in hotprobe("heap", target.pid).stdout
    run.interrupt()
    grown = hotprobe("heap", "long.nettrace", "--base-dump", 1, "--json").json["growth"][0]
    assert grown["name"] == "System.Byte[]"
    assert "Workloads.Hoard.AddBaskets" in grown["allocated_at"][0]["frames"]


@pytest.mark.full
def test_lost_events_are_an_error_and_no_file_is_written(hotprobe, workload, tmp_path):
    target = workload("hoard-chain 1000000")
    result = hotprobe("heap", target.pid, "--buffersize", 1, "-o", "cut.gcdump", status=1)
    assert re.search(r"incomplete .* dropped [\d,]+ events; the buffer was 1 MiB", result.stderr)
    assert not result.stdout and not (tmp_path / "cut.gcdump").exists()
    assert by_name(hotprobe("heap", target.pid, "--json").json["types"])["Link"]["count"] == 1_000_000


def test_a_dump_that_does_not_fit_the_memory_limit_never_kills_the_target(hotprobe, container):
    """The heap fills most of 256 MiB, and its dump would need as much again."""
    target = container("hoard-chain 5000000", shape=Shape(memory_limit=256 * MIB))
    result = hotprobe("heap", target.pid, status=1)
    assert "left of its memory limit of 256" in result.stderr and "--force" in result.stderr
    target.assert_as_it_was()


def test_if_memory_runs_out_the_kernel_is_to_end_hotprobe_first(hotprobe, workload):
    with hotprobe.start("heap", workload("hoard-chain 1000").pid) as run:
        assert run.stderr.next().startswith("Taking the heap")
        assert int(procfs.read(run.process.pid, "oom_score_adj")) == 1000
        run.finish()


@pytest.mark.full
def test_more_than_ten_million_objects(hotprobe, workload):
    types = hotprobe("heap", workload("hoard-graph 11000000").pid, "--json").json["types"]
    assert by_name(types)["Link"]["count"] == 11_000_000


@pytest.mark.parametrize("provider", ["runtime", "mono"])
def test_monovm_dump_after_dump(hotprobe, provider):
    port = tools.scratch() / "port"
    with MonoVm(f"{port},listen", "leak 10", env=monovm.diagnostics()) as vm:
        target = ["--diagnostic-port", f"{port},connect", "--provider", provider]
        hotprobe("heap", *target, "-o", "first.gcdump")
        vm.run("leak 50")
        report = hotprobe("heap", *target, "--base", "first.gcdump", "--why", "LeakyPage", "--json").json
    assert by_name(report["growth"])[PAGE]["count_change"] == 50
    assert report["why"]["paths"][0]["count"] == 60
    assert f"System.Collections.Generic.List<{PAGE}>" in steps(report)


@pytest.mark.full
def test_monovm_says_how_to_turn_its_provider_on(hotprobe):
    port = tools.scratch() / "port"
    with MonoVm(f"{port},listen"):
        result = hotprobe(
            "heap", "--diagnostic-port", f"{port},connect", "--provider", "mono", "-t", "3s", status=1
        )
    assert "MONO_DIAGNOSTICS=--diagnostic-mono-profiler=enable" in result.stderr


def test_the_dumps_of_one_trace_are_listed_chosen_and_compared(hotprobe):
    trace = MONO_TRACES / "heap-twice.nettrace.gz"
    first = hotprobe("heap", trace, "--dump", 1, "--json").json
    assert [dump["whole"] for dump in first["dumps"]] == [True, True]
    assert by_name(first["types"])[PAGE]["count"] == 20
    grown = by_name(hotprobe("heap", trace, "--base-dump", 1, "--json").json["growth"])[PAGE]
    assert grown["count_change"] == 50
    assert sum(site["bytes"] for site in grown["allocated_at"]) == grown["bytes_change"]
    assert grown["allocated_at"][0]["frames"] == [
        "[no managed frames]"
    ]  # the interpreter gives no stack for `new`
    assert f"Where {PAGE} was allocated" in hotprobe("heap", trace, "--base-dump", 1).stdout
    assert "no heap dump 3: the trace has 2" in hotprobe("heap", trace, "--dump", 3, status=1).stderr


def test_bad_input(hotprobe, tmp_path):
    trace = gzip.decompress((MONO_TRACES / "heap-runtime.nettrace.gz").read_bytes())
    (tmp_path / "whole.nettrace").write_bytes(trace)
    hotprobe("heap", "whole.nettrace", "-o", "whole.gcdump")
    whole = (tmp_path / "whole.gcdump").read_bytes()
    for content, message in [
        (whole[: len(whole) // 2], "at offset"),
        (b"", "it is empty"),
        (b"text", "neither"),
    ]:
        (tmp_path / "bad").write_bytes(content)
        assert message in hotprobe("heap", "bad", status=1).stderr
    assert "cannot open absent.gcdump" in hotprobe("heap", "absent.gcdump", status=1).stderr
    assert "no object whose type" in hotprobe("heap", "whole.gcdump", "--why", "Absent", status=1).stderr
    assert "only .gcdump" in hotprobe("heap", "whole.gcdump", "-o", "heap.pprof", status=2).stderr
    assert "name a .gcdump" in hotprobe("heap", status=2).stderr
