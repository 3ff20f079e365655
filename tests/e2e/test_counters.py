"""counters on real runtimes, beside dotnet-counters."""

import csv
import io
import json
import os
import signal

import pytest
from rig.child import wait_until
from rig.eventpipe import await_line, microsoft, wait_until_sessions_end
from rig.workload import launch_command

BOTH = "Workloads-Till,Workloads.Shop"


def read_until(run, names, times=2):
    """The latest line of each counter, once all of them have come that often."""
    lines = []
    while any(sum(line["name"] == name for line in lines) < times for name in names):
        text = run.stdout.next()
        assert text is not None and len(lines) < 5000, run.stderr.text(1)
        lines.append(json.loads(text))
    return {line["name"]: line for line in lines}


def test_event_counters_and_meters_as_json_lines(hotprobe, container, runtime):
    has_meters = runtime != "3.1"
    target = container("till", *["meter"] * has_meters, runtime=runtime)
    run = hotprobe.start(
        "counters", target.pid, "--counters", f"{BOTH},System.Runtime[working-set]", "--json"
    )
    names = {"price", "sales", "working-set", *["stock", "orders", "latency"] * has_meters}
    lines = read_until(run, names)
    run.interrupt()
    assert set(lines) == names
    price = lines["price"]
    assert (price["source"], price["value"], price["unit"], price["type"]) == (
        "Workloads-Till",
        42.5,
        "EUR",
        "metric",
    )
    assert (lines["sales"]["value"], lines["sales"]["type"], lines["sales"]["interval"]) == (3, "rate", 1)
    if has_meters:
        assert (lines["stock"]["value"], lines["orders"]["value"], lines["latency"]["value"]) == (17, 5, 8)
        assert lines["latency"]["tags"]["route"] == "/cart" and "Percentile" in lines["latency"]["tags"]
    wait_until_sessions_end(target)
    target.assert_as_it_was()


@pytest.mark.full
def test_the_table_prefers_the_meter_and_keeps_foreign_text_harmless(hotprobe, workload):
    target = workload("till")
    run = hotprobe.start(
        "counters", "monitor", "-p", target.pid, "--counters", "system.runtime,Workloads-Till"
    )
    await_line(run.stdout, "dotnet.process.memory.working_set")
    assert "42.5" in await_line(run.stdout, "Price")
    text = run.interrupt().stdout
    assert "Working Set" not in text and "\x1b" not in text


def rows_of(path):
    return list(csv.reader(io.StringIO(path.read_text()))) if path.exists() else []


@pytest.mark.full
@pytest.mark.parametrize("runtime", ["10", pytest.param("8", marks=pytest.mark.full)])
def test_the_csv_is_that_of_dotnet_counters(hotprobe, workload, runtime):
    target = workload("till", "meter", runtime=runtime)
    flags = ["--counters", "System.Runtime,Workloads-Till[sales],Workloads.Shop", "--refresh-interval", "1"]

    def has_values(name):
        return sum(row[2:3] == ["stock ({item})"] for row in rows_of(hotprobe.folder / name)) >= 3

    run = hotprobe.start("counters", target.pid, *flags, "-o", "ours.csv")
    wait_until(lambda: has_values("ours.csv"), "our values", step=0.1)
    run.interrupt()
    with microsoft(
        "dotnet-counters", "collect", target, *flags, "-o", "peer.csv", folder=hotprobe.folder
    ) as peer:
        wait_until(lambda: has_values("peer.csv"), "its values", step=0.1)
        peer.process.send_signal(signal.SIGINT)
        peer.process.wait(60)
    ours, theirs = rows_of(hotprobe.folder / "ours.csv"), rows_of(hotprobe.folder / "peer.csv")
    assert ours[0] == theirs[0]

    def known(rows):
        return {
            (*row[1:4], float(row[4]))
            for row in rows[1:]
            if row[1] != "System.Runtime" and float(row[4]) in (3, 5, 8, 17)
        }

    def about_gc(rows):
        return {tuple(row[1:4]) for row in rows if "gc" in row[2].lower()}

    assert len(known(ours)) == 6 and known(ours) <= known(theirs)
    assert about_gc(ours) and about_gc(ours) == about_gc(theirs)


@pytest.mark.full
def test_each_silent_source_gets_its_reason(hotprobe, workload):
    target = workload("till", "meter")
    wanted = "Workloads.Shoe,Workloads.Shop[refunds,stok],Workloads-Till[price]"
    run = hotprobe.start("counters", target.pid, "--counters", wanted, "--json")
    assert "Workloads.Shop" in await_line(run.stderr, "Workloads.Shoe is silent")
    assert "nothing has been recorded" in await_line(run.stderr, "Workloads.Shop[refunds] is silent")
    assert "stock" in await_line(run.stderr, "Workloads.Shop has no counter stok")
    read_until(run, ["price"], times=1)
    run.interrupt()


@pytest.mark.full
def test_a_source_that_never_starts_times_out_with_the_reason(hotprobe, workload):
    target = workload()
    stderr = hotprobe("counters", target.pid, "--counters", "Workloads-Till", status=1).stderr
    assert "no counter gave a value" in stderr and "Workloads-Till is silent" in stderr


@pytest.mark.full
def test_meters_are_shared_only_with_the_same_settings(hotprobe, workload):
    target = workload("meter")
    first = hotprobe.start("counters", target.pid, "--counters", "Workloads.Shop", "--json")
    read_until(first, ["stock"], times=1)
    alike = hotprobe.start("counters", target.pid, "--counters", "Workloads.Shop", "--json")
    read_until(alike, ["stock"], times=1)
    second = hotprobe.start("counters", target.pid, "--counters", "Workloads.Shop", "--refresh-interval", "2")
    assert "--refresh-interval 1 " in await_line(second.stderr, "another tool")
    second.interrupt(status=1)
    read_until(first, ["stock"], times=4)


def test_a_command(hotprobe):
    run = hotprobe.start(
        "counters", "--counters", "Workloads-Till", "--json", "--", *launch_command(), "till"
    )
    read_until(run, ["price"], times=1)
    run.send("exit-after 0 4")
    assert "exited with status 4" in run.finish().stderr


@pytest.mark.full
def test_the_pools_queue_and_threads_are_levels(hotprobe, workload):
    target = workload()
    target.ask("starve 64")
    queue, threads = names = ["dotnet.thread_pool.queue.length", "dotnet.thread_pool.thread.count"]
    run = hotprobe.start("counters", target.pid, "--counters", f"System.Runtime[{queue},{threads}]", "--json")
    lines = read_until(run, names)
    run.interrupt()
    assert 900 <= lines[queue]["value"] <= 1000 and lines[threads]["value"] >= 64
    assert lines[queue]["type"] == lines[threads]["type"] == "metric"


@pytest.mark.full
def test_dump_gives_the_queue_length_of_a_starved_pool(hotprobe, workload, runtime):
    target = workload(runtime=runtime)
    target.ask("starve 64")
    findings = hotprobe("dump", target.pid, "--json").json["findings"]
    (finding,) = (each for each in findings if each["kind"] != "cpu_shortage")
    (line,) = (line for line in finding["evidence"] if "queue length" in line)
    assert 900 <= int(line.split()[-1]) <= 1000  # of 1,000 items, 64 have a thread
    wait_until_sessions_end(target)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--counters", "System.Runtime[cpu-usage"], "SOURCE[COUNTER,...]"),
        (["--counters", "a;SessionId=x"], "is not a source"),
        (["--refresh-interval", "0.5"], "whole seconds"),
        (["--format", "xml"], "csv or json"),
    ],
)
def test_a_wrong_flag_is_named(hotprobe, flags, named):
    assert named in hotprobe("counters", os.getpid(), *flags, status=2).stderr
