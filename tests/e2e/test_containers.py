"""The probe works in the containers that people really run; where it cannot, hotprobe says why."""

import ctypes
import os
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from rig import procfs, tools
from rig.child import Child
from rig.container import APP_UID, Shape, bind, tmpfs
from rig.profile import SPINNER, Capture, assert_probe_sees_spinner, capture
from rig.shares import AGENT_RIGHTS

NOEXEC_TMP = tmpfs("/tmp", "noexec")
NOWHERE_TO_EXECUTE = Shape(mounts=[NOEXEC_TMP], dev_options=["noexec"])

SHAPES = {
    "root user, writable root": Shape(
        uid=0, read_only=False, mounts=[], prepare_root=lambda root: (root / "tmp").mkdir()
    ),
    "root user without capabilities": Shape(uid=0),
    "arbitrary uid": Shape(uid=1_000_660_000),
    "noexec tmp": Shape(mounts=[NOEXEC_TMP]),
    "noexec tmp and a volume": Shape(mounts=[NOEXEC_TMP, tmpfs("/data")], dev_options=["noexec"]),
    "nowhere to execute": NOWHERE_TO_EXECUTE,
    "user namespace": Shape(user_namespace_base=100_000),
    "user namespace, nowhere to execute": Shape(
        user_namespace_base=100_000, mounts=[NOEXEC_TMP], dev_options=["noexec"]
    ),
    "memory limit": Shape(memory_limit=128 << 20),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_hardened_container(hotprobe, container, runtime, shape):
    target = container("spin", runtime=runtime, shape=SHAPES[shape])
    files, processes = set(target.files()), set(os.listdir(target.root / "proc"))
    assert_probe_sees_spinner(hotprobe, target)
    assert set(target.files()) == files
    assert set(os.listdir(target.root / "proc")) == processes


@pytest.fixture
def idmapped_volume(cleanup):
    """A folder as a pod with `hostUsers: false` gets it: its owners are shifted to its user namespace."""
    tools.need_root()
    source, point = tools.scratch(0o1777), tools.scratch()
    holder = cleanup.enter_context(Child(["unshare", "--user", "sh", "-c", "echo ready; read -r _"]))
    assert holder.stdout.next()
    for kind in ("uid", "gid"):
        Path(f"/proc/{holder.process.pid}/{kind}_map").write_text("0 100000 65536")
    call = ctypes.CDLL(None, use_errno=True).syscall
    open_tree, move_mount, mount_setattr, clone, empty_path, idmap = 428, 429, 442, 1, 0x1000, 0x100000
    tree = call(open_tree, -1, bytes(source), clone)
    cleanup.callback(os.close, tree)
    with open(f"/proc/{holder.process.pid}/ns/user") as namespace:
        attributes = struct.pack("4Q", idmap, 0, 0, namespace.fileno())
        assert (
            call(mount_setattr, tree, b"", empty_path, attributes, len(attributes)) == 0
        ), ctypes.get_errno()
    assert call(move_mount, tree, b"", -1, bytes(point), 4) == 0, ctypes.get_errno()
    cleanup.callback(subprocess.run, ["umount", "--lazy", point], check=True)
    return point


def test_an_idmapped_volume_takes_the_rights_that_the_chart_gives(hotprobe, idmapped_volume, container):
    shape = Shape(user_namespace_base=100_000, mounts=[bind(idmapped_volume, "/tmp")])
    target = container("spin", shape=shape)
    assert_probe_sees_spinner(hotprobe, target, through=AGENT_RIGHTS)
    fewer = ["setpriv", "--bounding-set=-all,+sys_ptrace,+dac_override"]
    error = hotprobe("record", target.pid, "--engine=probe", through=fewer, status=1).stderr
    assert "user namespace" in error and "SETUID and SETGID" in error and "emptyDir" not in error


def test_a_full_tmp(hotprobe, container):
    target = container("spin", shape=Shape(mounts=[tmpfs("/tmp", "size=4k")]))
    (target.tmp / "filler").write_bytes(bytes(4096))
    assert_probe_sees_spinner(hotprobe, target)


@pytest.mark.parametrize("app", ["self-contained", "single-file"])
def test_an_app_that_brings_its_runtime(hotprobe, container, app):
    assert_probe_sees_spinner(hotprobe, container("spin", app=app))


@pytest.mark.parametrize("cycles", [4, pytest.param(100, marks=pytest.mark.full)])
@pytest.mark.parametrize("shape", [Shape(), NOWHERE_TO_EXECUTE], ids=["file", "memfd"])
def test_musl_keeps_one_inert_copy_and_says_so(hotprobe, container, shape, cycles):
    target = container("spin", "exceptions 5", app="musl", shape=shape)
    assert any("ld-musl" in path for path in procfs.mapped_files(target.pid))
    left = []
    for _ in range(cycles):
        running = Capture(hotprobe, target.pid, "--engine", "probe")
        target.wait_for_cpu(0.3)
        profile = running.stop()
        assert SPINNER in profile.cpu.names and "musl" in profile.result.text
        left.append((sorted(target.traces()), procfs.read(target.pid, "maps").count("hotprobe")))
    assert [trace.split()[0] for trace in left[0][0]] == ["descriptor", "mapping"]
    assert left == [left[0]] * cycles
    target.assert_serving()


def with_tmpdir(container, length, runtime=tools.LATEST):
    folder = "/scratch".ljust(length, "x")
    return container("spin", runtime=runtime, env={"TMPDIR": folder}, shape=Shape(mounts=[tmpfs(folder)]))


@pytest.mark.full
@pytest.mark.parametrize("length", [8, 60, 80])
def test_its_own_tmpdir(hotprobe, container, runtime, length):
    assert_probe_sees_spinner(hotprobe, with_tmpdir(container, length, runtime))


@pytest.mark.parametrize("length", [100, 120])
def test_an_overlong_tmpdir_works_or_is_explained(hotprobe, container, length):
    target = with_tmpdir(container, length)
    has_socket = any(path.is_socket() and not path.name.startswith("clr") for path in target.tmp.iterdir())
    if has_socket:
        assert_probe_sees_spinner(hotprobe, target)
    else:
        error = hotprobe("record", target.pid, "--engine", "probe", "-d", "1s", status=1).stderr
        assert "TMPDIR" in error and "108" in error
        target.assert_as_it_was()


def test_a_shared_pid_namespace_with_separate_tmp(hotprobe, container):
    first = container()
    second = container("spin", shape=Shape(pid_namespace_of=first.pid))
    assert_probe_sees_spinner(hotprobe, second)
    first.assert_as_it_was()


def test_from_a_sidecar_with_the_same_uid(hotprobe_as, container):
    target = container("spin")
    sidecar = ["nsenter", f"--target={target.pid}", "--pid", "unshare", "--mount", "--mount-proc"]
    hotprobe = hotprobe_as(APP_UID)
    assert [row["pid"] for row in hotprobe("ps", "--json", through=sidecar).json] == [1]
    running = Capture(hotprobe, 1, "--engine", "probe", through=sidecar)
    target.wait_for_cpu(0.4)
    assert running.stop().cpu.share(SPINNER) > 0.5
    target.assert_as_it_was()


def test_two_pid_ones_share_a_tmp_with_stale_sockets(hotprobe, container):
    shared = tools.scratch(0o1777)
    shape = Shape(mounts=[bind(shared, "/tmp")])
    crashed = container(shape=shape)
    os.kill(crashed.pid, signal.SIGKILL)
    older, middle, newer = container(shape=shape), container("spin", shape=shape), container(shape=shape)
    assert len(list(shared.glob("dotnet-diagnostic-1-*"))) == 4
    running = Capture(hotprobe, middle.pid, "--engine", "probe")
    assert middle.traces_in_process() and not older.traces_in_process() and not newer.traces_in_process()
    middle.wait_for_cpu(0.3)
    assert SPINNER in running.stop().cpu.names
    middle.assert_as_it_was()


def test_a_user_profiles_their_own_process(hotprobe_as, workload, runtime):
    assert_probe_sees_spinner(hotprobe_as(1000), workload("spin", runtime=runtime, uid=1000))


def test_root_profiles_the_process_of_a_user(hotprobe, workload):
    assert_probe_sees_spinner(hotprobe, workload("spin", uid=1000))


def test_a_user_profiles_their_own_container_without_entering_it(hotprobe_as, container):
    assert_probe_sees_spinner(hotprobe_as(APP_UID), container("spin"))


def test_root_that_may_not_enter_namespaces(hotprobe, container):
    assert_probe_sees_spinner(hotprobe, container("spin"), through=["setpriv", "--bounding-set=-sys_admin"])


@pytest.mark.parametrize(
    "shape, host_uid",
    [(Shape(), APP_UID), (Shape(uid=0), 0), (Shape(user_namespace_base=100_000), 100_000 + APP_UID)],
)
def test_another_user_is_told_both_uids_and_what_is_missing(hotprobe_as, container, shape, host_uid):
    target = container(shape=shape)
    error = hotprobe_as(1000)("record", target.pid, "-d", "1s", status=1).stderr
    for expected in (f"uid {host_uid}", "uid 1000", "SYS_PTRACE"):
        assert expected in error
    target.assert_as_it_was()


@pytest.mark.full
@pytest.mark.parametrize("runtime", ["6", "8", "10"])
def test_beside_another_profiler(hotprobe, workload, runtime):
    library = tools.built("native") / "libother_profiler.so"
    env = {
        "CORECLR_ENABLE_PROFILING": "1",
        "CORECLR_PROFILER": "{11111111-2222-3333-4444-555555555555}",
        "CORECLR_PROFILER_PATH": str(library),
    }
    target = workload("spin", runtime=runtime, env=env)
    assert str(library) in procfs.mapped_files(target.pid)
    assert_probe_sees_spinner(hotprobe, target)
    assert str(library) in procfs.mapped_files(target.pid)


def test_server_gc_in_a_container(hotprobe, container, runtime):
    target = container("spin", "garbage 8 1", runtime=runtime, env={"COMPlus_gcServer": "1"})
    assert target.ask("gc")["server"]
    assert SPINNER in capture(hotprobe, target, "--engine", "probe", cpu_seconds=1).cpu.names
