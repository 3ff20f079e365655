"""The files of other tools, through every command that takes a file."""

import gzip
import shutil

import pytest
from rig import tools
from rig.dotnet_trace import collecting
from rig.profile import SPINNER, capture

FIXTURES = tools.ROOT / "tests/fixtures"
DOZE = "Workloads.Sleepers.Doze"


def rows_of(hotprobe, *arguments):
    return {row["name"]: row for row in hotprobe("report", *arguments, "--json").json["rows"]}


@pytest.mark.full
def test_dotnet_traces_speedscope_file_agrees_with_its_trace(hotprobe, workload, tmp_path):
    target = workload("spin", "sleepers 2")
    with collecting(target, tmp_path / "a.nettrace", "--format", "speedscope"):
        target.wait_for_cpu(1)
    ours, theirs = rows_of(hotprobe, "a.nettrace"), rows_of(hotprobe, "a.speedscope.json")
    for name in (SPINNER, DOZE):
        assert theirs[name]["total"] == pytest.approx(ours[name]["total"], rel=0.1)
        assert theirs[name]["assembly"] == "Workloads"
    assert not {"CPU_TIME", "UNMANAGED_CODE_TIME", "Threads"} & theirs.keys()
    stays = hotprobe("report", "a.speedscope.json", "--view", "stacks", "--json").json["rows"]
    assert any(DOZE in row["frames"] and row["threads"] == 2 for row in stays)


def test_our_own_exports_come_back_with_their_weights(hotprobe, workload):
    profile = capture(hotprobe, workload("split leaves", "sleepers 2"), "--max-overhead", 100)
    hotprobe("convert", profile.path, "a.speedscope.json")
    for event in ("cpu", "wall"):
        back = rows_of(hotprobe, "a.speedscope.json", "-e", event)
        assert {name: row["total"] for name, row in back.items()} == {
            name: row["total"] for name, row in profile.rows("methods", "-e", event).items()
        }
    hotprobe("convert", profile.path, "a.folded")
    periods = profile.report()["total"] * 99 / 1e9
    assert 1 <= hotprobe("report", "a.folded", "--json").json["quality"]["samples"] <= 1.1 * periods


def test_a_few_samples_more_in_a_folded_export_are_noise(hotprobe, tmp_path):
    (tmp_path / "before").write_text("main;a 20202\nmain;b 40404\nmain;c 3030303\n")
    (tmp_path / "after").write_text("main;a 40404\nmain;b 10101\nmain;c 3040404\n")
    assert all(row["noise"] for row in hotprobe("diff", "before", "after", "--json").json["rows"])


@pytest.mark.parametrize(
    ("fixture", "event", "method"),
    [
        ("perf/two-events.txt", "cpu", "hot"),
        ("perf/dotnet.txt", "cpu", SPINNER),
        ("speedscope/dotnet-trace.json", "wall", SPINNER),
    ],
)
def test_every_command_knows_the_file_by_its_content(hotprobe, serve, tmp_path, fixture, event, method):
    shutil.copy(FIXTURES / fixture, tmp_path / "file")
    total_ns = rows_of(hotprobe, "file")[method]["total"]
    for view in ("threads", "lifecycle", "stacks", "events"):
        hotprobe("report", "file", "--view", view)
    for output in ("a.hotprobe", "a.pprof", "a.speedscope.json"):
        hotprobe("convert", "file", output)
        assert rows_of(hotprobe, output)[method]["total"] == total_ns
    for output in ("a.html", "a.trace.json"):
        hotprobe("convert", "file", output)
    assert all(row["noise"] for row in hotprobe("diff", "file", "a.hotprobe", "--json").json["rows"])

    server = serve()
    hotprobe("upload", "file", "--server", server.url, "--service", "by-command")
    server.upload(gzip.compress((tmp_path / "file").read_bytes()), service="by-post")
    for service in ("by-command", "by-post"):
        stacks = server.folded(service, event=event)
        stored_us = sum(weight for stack, weight in stacks.items() if method in stack.split(";"))
        assert stored_us == pytest.approx(total_ns / 1000, abs=len(stacks))


def test_what_is_left_out_is_named_by_every_command(hotprobe):
    assert "page-faults" in hotprobe("convert", FIXTURES / "perf/two-events.txt", "a.folded").stderr


def test_running_out_of_memory_is_said_in_words(hotprobe, tmp_path):
    with open(tmp_path / "large.folded", "wb") as file:
        file.truncate(400 << 20)
    result = hotprobe("report", "large.folded", status=1, through=["prlimit", f"--as={200 << 20}"])
    assert "out of memory" in result.stderr


@pytest.mark.full
def test_a_long_method_name_is_cut(hotprobe, workload, runtime, engine):
    """The perf engine gets its names in events, which hold up to 64 KiB."""
    letters = 100_000 if "probe" in engine else 30_000
    profile = capture(hotprobe, workload(f"long-name {letters}", runtime=runtime), *engine)
    assert any(name.startswith("[dynamic] Longxxxx") for name in profile.cpu.names)
