"""Finding processes: `ps`, and each way to name a target."""

import os
import secrets
import subprocess
import time

import pytest
from rig import procfs, tools
from rig.child import Child
from rig.container import APP_UID, Shape
from rig.profile import SPINNER, Capture, Stacks
from rig.workload import launch_command


def listed(hotprobe, pid):
    return next((row for row in hotprobe("ps", "--json").json if row["pid"] == pid), None)


def test_ps_describes_a_process_on_the_host(hotprobe, workload, every_runtime):
    started = time.time()
    target = workload("sleepers 1", runtime=every_runtime)
    row = listed(hotprobe, target.pid)
    assert (row["runtime"], row["version"]) == ("dotnet", target.version)
    assert (row["ns_pid"], row["uid"], row["gid"]) == (target.pid, os.getuid(), os.getgid())
    assert "Workloads.dll" in row["command"]
    assert abs(row["start_time"] - started) < 30
    assert {"libcoreclr.so", "Workloads.dll"} <= {os.path.basename(module) for module in row["modules"]}


def test_ps_describes_a_process_in_a_container(hotprobe, container):
    target = container()
    row = listed(hotprobe, target.pid)
    assert (row["ns_pid"], row["uid"], row["gid"]) == (1, APP_UID, APP_UID)
    assert row["container"] == target.id
    (line,) = [line for line in hotprobe("ps").stdout.splitlines() if line.split()[0] == str(target.pid)]
    for expected in (target.id[:12], target.version, str(APP_UID), "Workloads.dll"):
        assert expected in line


@pytest.mark.parametrize("app", ["self-contained", "single-file", "musl"])
def test_ps_finds_an_app_that_brings_its_runtime(hotprobe, container, app):
    target = container(app=app)
    has_library = any(path.endswith("libcoreclr.so") for path in procfs.mapped_files(target.pid))
    assert has_library == (app != "single-file")
    row = listed(hotprobe, target.pid)
    assert (row["runtime"], row["version"]) == ("dotnet", target.version)


def test_ps_leaves_out_other_programs(hotprobe):
    with Child(["cat"]) as other:
        assert listed(hotprobe, other.process.pid) is None


def test_a_process_under_an_emulator_is_refused_by_name(hotprobe, tmp_path):
    cpu = "aarch64" if tools.CPU == "x86_64" else "x86_64"
    source = b'#include <unistd.h>\nint main() { write(1, "ready\\n", 6); pause(); }'
    compiler = tools.program(f"{cpu}-linux-gnu-gcc")
    subprocess.run([compiler, "-xc", "-", "-o", tmp_path / "app"], input=source, check=True)
    with Child([tools.program(f"qemu-{cpu}"), "-L", f"/usr/{cpu}-linux-gnu", tmp_path / "app"]) as other:
        assert other.stdout.next() == "ready\n"
        said = hotprobe("why", other.process.pid, status=1).stderr
    assert "is built for another CPU: it has loaded ld-linux-" in said and "Fix:" in said


def test_ps_shows_a_user_their_own_processes(hotprobe_as, workload):
    target = workload(uid=1000)
    assert listed(hotprobe_as(1000), target.pid)["uid"] == 1000


def test_a_container_is_named_by_the_start_of_its_id(hotprobe, container):
    target, _ = container("spin"), container()
    running = Capture(hotprobe, f"container/{target.id[:12]}")
    target.wait_for_cpu(0.3)
    assert SPINNER in running.stop().cpu.names
    target.assert_as_it_was()


@pytest.fixture
def uniquely_named(container):
    """A name that no other process on this machine has, and a way to start workloads under it."""
    name = f"Shop{secrets.token_hex(4)}"

    def prepare_root(root):
        tools.link_or_copy(launch_command(app="single-file")[0], root / name)

    def edit_config(config):
        config["process"]["args"][0] = f"/{name}"

    shape = Shape(prepare_root=prepare_root, edit_config=edit_config)
    return name, lambda *commands: container(*commands, app="single-file", shape=shape)


def test_a_process_is_named_by_its_program(hotprobe, uniquely_named):
    name, start = uniquely_named
    target = start("spin")
    running = Capture(hotprobe, f"name/{name}")
    target.wait_for_cpu(0.3)
    assert SPINNER in running.stop().cpu.names


def test_an_ambiguous_name_lists_the_candidates(hotprobe, uniquely_named):
    name, start = uniquely_named
    targets = [start(), start()]
    error = hotprobe("record", f"name/{name}", "-d", "1s", status=1).stderr
    assert all(f"{target.pid} ({name})" in error for target in targets)


def test_a_part_of_a_name_is_offered_and_not_attached_to(hotprobe, uniquely_named):
    name, start = uniquely_named
    target = start()
    error = hotprobe("record", f"name/{name[1:].upper()}", "-d", "1s", status=1).stderr
    assert f"did you mean {target.pid} ({name})?" in error


def test_a_command_is_started_and_profiled_to_its_end(hotprobe, runtime, tmp_path):
    command = [*launch_command(runtime), "spin"]
    env = {"TMPDIR": str(tools.scratch())}
    run = hotprobe.start("record", "-o", "out.folded", "-o", "out.hotprobe", "--", *command, env=env)
    run.wait_for_sampling()
    run.send("thread worker 300")
    run.send("exit-after 0")
    run.finish()
    assert {SPINNER, "Workloads.ThreadChurn.Work"} <= Stacks.from_folded(tmp_path / "out.folded").names
    assert hotprobe("report", "out.hotprobe", "--json").json["quality"]["partial"] is False
