"""What heap dumps and sessions cost their target: its memory, its pause and its locks."""

import contextlib
import re
import secrets
import signal
from pathlib import Path

import pytest
from rig import procfs, tools
from rig.child import wait_until
from rig.container import APP_UID, Shape
from rig.eventpipe import await_line, start_collecting, wait_until_sessions_end

MIB = 1 << 20
SMALL_GENERATION = {"DOTNET_GCgen0size": "400000"}
QUIET = ("--providers", "Workloads-Till:1:4", "--rundown:false", "-o", "/dev/null", "--json")
# The heartbeat's own period, and its wait for a core afterwards, are no part of the pause.
LEAST_SHARE_OF_THE_GAP = 0.5


def memory_group(target):
    lines = [line.split(":", 2) for line in procfs.read(target.pid, "cgroup").splitlines()]
    paths = {controllers: path for _, controllers, path in lines}
    return Path("/sys/fs/cgroup" + ("/memory" + paths["memory"] if "memory" in paths else paths[""]))


def inside(group):
    return ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"]


def links(result):
    return next(row["count"] for row in result.json["types"] if row["name"] == "Link")


@pytest.mark.full
def test_dumps_at_once_take_turns(hotprobe, hotprobe_as, container):
    """Each dump fills most of what one may take, and three would not fit."""
    shape = Shape(memory_limit=256 * MIB)
    target = container("hoard-chain 1500000", shape=shape, env=SMALL_GENERATION)
    collections = target.ask("collections")
    runs = [user.start("heap", target.pid, "--json") for user in (hotprobe, hotprobe_as(APP_UID), hotprobe)]
    results = [run.finish() for run in runs]
    assert [links(result) for result in results] == [1_500_000] * 3
    assert any("Waiting for another heap dump" in result.stderr for result in results)
    assert target.ask("collections") == collections + 3
    target.assert_as_it_was()


def test_the_buffers_of_all_users_and_containers_share_one_budget(hotprobe, hotprobe_as, container):
    target = container("till", shape=Shape(memory_limit=256 * MIB))
    alone = hotprobe("collect", target.pid, *QUIET, "-d", "100ms").json["buffer_mb"]
    assert 80 < alone < 128
    elsewhere = ["unshare", "--mount", "--net"]
    first = hotprobe.start("collect", target.pid, *QUIET, "--buffersize", 60, through=elsewhere)
    await_line(first.stderr, "Collecting")
    second = start_collecting(hotprobe_as(APP_UID), target.pid, *QUIET)

    refused = hotprobe("collect", target.pid, *QUIET, "--buffersize", 40, status=1).stderr
    claimed = int(re.search(r"other hotprobe sessions may fill (\d+) MiB", refused)[1])
    assert claimed == pytest.approx(alone, abs=8) and "--force" in refused
    quick = ("collect", target.pid, *QUIET, "-d", "100ms")
    assert hotprobe(*quick).json["buffer_mb"] == 4
    assert hotprobe(*quick, "--buffersize", 40, "--force").json["buffer_mb"] == 40
    assert second.interrupt().json["buffer_mb"] == claimed - 60

    first.interrupt(signal.SIGKILL, status=None)
    wait_until_sessions_end(target)
    assert hotprobe(*quick).json["buffer_mb"] == pytest.approx(alone, abs=8)


@pytest.mark.full
@pytest.mark.parametrize(("objects", "fits"), [(300_000, True), (1_500_000, False)])
def test_hotprobe_in_the_targets_container_leaves_it_room(hotprobe, container, objects, fits):
    """From outside, both dumps fit."""
    target = container(f"hoard-chain {objects}", shape=Shape(memory_limit=256 * MIB), env=SMALL_GENERATION)
    result = hotprobe(
        "heap", target.pid, "--json", through=inside(memory_group(target)), status=int(not fits)
    )
    if fits:
        assert links(result) == objects
    else:
        assert "from which hotprobe takes too" in result.stderr and "outside its container" in result.stderr
    target.assert_as_it_was()


@pytest.mark.full
def test_a_base_that_is_too_large_for_the_container_is_an_error(hotprobe, workload, container):
    hotprobe("heap", workload("hoard-chain 4000000").pid, "-o", "large.gcdump")
    target = container(shape=Shape(memory_limit=128 * MIB), env=SMALL_GENERATION)
    through = inside(memory_group(target))
    result = hotprobe("heap", target.pid, "--base", "large.gcdump", through=through, status=1)
    assert "needs more memory than hotprobe may take" in result.stderr
    target.assert_as_it_was()


@pytest.fixture
def paused_for_long(workload):
    target = workload("hoard-graph 3000000", "gc", "heartbeat")
    target.ask("heartbeat-gap")
    return target


def assert_pause_is_whole(result, target):
    report = result.json
    assert report["pause_ns"] > LEAST_SHARE_OF_THE_GAP * target.ask("heartbeat-gap")
    assert report["pause_goes_on"] is False


@pytest.mark.full
def test_the_pause_is_reported(hotprobe, paused_for_long):
    result = hotprobe("heap", paused_for_long.pid, "--json", "-o", "a.gcdump")
    assert_pause_is_whole(result, paused_for_long)
    assert "pause_ns" not in hotprobe("heap", "a.gcdump", "--json").json


@pytest.mark.full
def test_the_second_collection_of_an_older_runtime_is_part_of_the_pause(hotprobe, workload):
    """.NET Core 3.1 walks twice too, so the first pause alone is little more than half."""
    target = workload("hoard-chain 4000000", "gc", "heartbeat", runtime="3.1")
    collections = target.ask("collections")
    target.ask("heartbeat-lost")
    pause_ns = hotprobe("heap", target.pid, "--json").json["pause_ns"]
    assert target.ask("collections") == collections + 2
    assert pause_ns > 0.7 * target.ask("heartbeat-lost")


@pytest.mark.full
def test_the_pause_is_in_the_text_of_heap_and_collect(hotprobe, workload):
    target = workload()
    assert re.search(r"Quality: .*; paused for up to \d", hotprobe("heap", target.pid).stdout)
    assert "was paused for up to" in hotprobe("heap", target.pid, "--why", "Absent", status=1).stderr
    dump = ("--providers", "Microsoft-Windows-DotNETRuntime:0x1980001:5", "-d", "100ms")
    assert "paused the process for up to" in hotprobe("collect", target.pid, *dump).stderr


@pytest.mark.full
@pytest.mark.parametrize(
    ("flags", "error"), [(("--timeout", "20ms"), "timed out"), (("--buffersize", 1), "dropped")]
)
def test_the_pause_of_a_failed_dump_is_reported(hotprobe, paused_for_long, flags, error):
    result = hotprobe("heap", paused_for_long.pid, "--json", *flags, status=1)
    assert error in result.json["error"] and "was paused for up to" in result.stderr
    assert_pause_is_whole(result, paused_for_long)


@pytest.mark.full
def test_ctrl_c_during_the_pause_waits_to_report_it(hotprobe, paused_for_long):
    """The target is held in the middle of its walk, so that the signal cannot come too late."""
    target = paused_for_long
    before_mb = procfs.megabytes(target.pid)
    run = hotprobe.start("heap", target.pid, "--json")
    wait_until(lambda: procfs.megabytes(target.pid) > before_mb + 30, "the walk", step=0.001)
    target.process.send_signal(signal.SIGSTOP)
    run.kill(signal.SIGINT)
    await_line(run.stderr, "cannot be called off")
    target.process.send_signal(signal.SIGCONT)
    assert_pause_is_whole(run.finish(status=None), target)


@pytest.fixture
def freezer():
    tools.need_root()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"]
    if not roots:
        raise tools.Missing("cgroup v2 is not mounted")
    group = roots[0] / f"hotprobe-test-{secrets.token_hex(8)}"
    group.mkdir()
    yield group
    (group / "cgroup.freeze").write_text("0")
    with contextlib.suppress(FileNotFoundError):
        (group / "cgroup.kill").write_text("1")
    wait_until(lambda: not (group / "cgroup.procs").read_text(), "the group to empty")
    group.rmdir()


@pytest.mark.full
def test_a_hotprobe_whose_container_is_paused_lets_go_of_the_target(hotprobe, workload, freezer):
    target = workload("till")
    flags = ("--providers", "Workloads-Till:3:5", "--force", "-o", "a.nettrace")
    run = hotprobe.start("collect", target.pid, *flags, through=inside(freezer))
    await_line(run.stderr, "Collecting")
    (freezer / "cgroup.freeze").write_text("1")
    wait_until(lambda: "frozen 1" in (freezer / "cgroup.events").read_text(), "hotprobe to freeze")
    target.ask("scan 4000")  # more than the socket holds, so the runtime waits for its reader
    wait_until_sessions_end(target)
    target.assert_as_it_was()
    (freezer / "cgroup.freeze").write_text("0")
    assert "hotprobe stalled" in run.finish().stderr


@pytest.mark.full
@pytest.mark.parametrize(
    "version", ["8", *(pytest.param(old, marks=pytest.mark.full) for old in ("3.1", "6"))]
)
def test_a_collection_is_refused_while_a_spin_wait_could_freeze_it(hotprobe, workload, version):
    target = workload("spin", "garbage 1 10", runtime=version, env={"COMPlus_TieredCompilation": "0"})
    assert hotprobe("heap", target.pid, "--json").json["objects"] > 0

    target = workload(runtime=version, env={"COMPlus_TieredCompilation": "0"})
    target.ask("busy-wait spinwait")
    refused = hotprobe("heap", target.pid, status=1).stderr
    assert (
        "Workloads.Faults.PollWithSpinWait loops around Thread.SpinWait" in refused and "--force" in refused
    )
    assert target.ask("work")["now_ns"] > 0
