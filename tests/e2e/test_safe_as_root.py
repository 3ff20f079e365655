"""A hostile container cannot make hotprobe write outside it, hang or crash."""

import contextlib
import os
import random
import re
import signal
import socket
import struct
import tempfile
from pathlib import Path

import pytest
from rig import procfs, tools
from rig.child import PATIENCE_S, Child
from rig.container import APP_UID, Shape, bind, tmpfs
from rig.profile import SPINNER, Capture, assert_probe_sees_spinner, capture


@pytest.fixture
def outside():
    """A folder of the host in which nothing may be created, even for a moment."""
    with tempfile.TemporaryDirectory(prefix="rig-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o1777)
        os.utime(folder, ns=(0, 0))
        yield folder
        assert os.stat(folder).st_mtime_ns == 0


@pytest.mark.parametrize("climb", ["", "../" * 12], ids=["absolute", "relative"])
@pytest.mark.parametrize("link", ["/tmp", "/scratch"])
def test_a_symlinked_tmp_is_followed_inside_the_container(hotprobe, container, outside, link, climb):
    shape = Shape(
        mounts=[tmpfs(outside)], prepare_root=lambda root: (root / link[1:]).symlink_to(climb + outside)
    )
    assert_probe_sees_spinner(hotprobe, container("spin", env={"TMPDIR": link}, shape=shape))


@pytest.mark.parametrize("prefix", ["", "/../../../..", "/proc/self/root"])
def test_a_tmp_swapped_for_a_way_out(hotprobe, container, outside, prefix):
    volume = tools.scratch(0o1777)
    (volume / "tmp").mkdir()
    (volume / "tmp").chmod(0o1777)
    target = container("spin", env={"TMPDIR": "/data/tmp"}, shape=Shape(mounts=[bind(volume, "/data")]))
    (volume / "tmp").rename(volume / "moved")
    (volume / "tmp").symlink_to(prefix + outside)
    assert hotprobe("record", target.pid, "-d", "200ms", status=None).status in (0, 1)
    target.assert_as_it_was()


def test_a_fifo_in_place_of_the_socket(hotprobe, container):
    target = container("spin")
    path = target.diagnostics_socket()
    path.unlink()
    os.mkfifo(path, 0o666)
    assert "socket" in hotprobe("record", target.pid, "--engine", "probe", "-d", "1s", status=1).stderr
    assert hotprobe("record", target.pid, "-d", "200ms", status=None).status in (0, 1)
    assert "socket" in hotprobe("doctor", target.pid, status=None).stdout
    target.assert_as_it_was()


def received_by(listener):
    listener.setblocking(False)
    received = b""
    with contextlib.suppress(BlockingIOError):
        while True:
            with listener.accept()[0] as connection:
                received += connection.recv(4096)
    return received


def test_a_socket_served_by_another_process_is_sent_nothing(hotprobe, container):
    target = container("spin")
    path = target.diagnostics_socket()
    path.unlink()
    with socket.socket(socket.AF_UNIX) as impostor:
        impostor.bind(str(path))
        impostor.listen(64)
        os.chown(path, APP_UID, APP_UID)
        error = hotprobe("record", target.pid, "--engine", "probe", "-d", "1s", status=1).stderr
        assert "another process" in error
        assert hotprobe("record", target.pid, "-d", "200ms", status=None).status in (0, 1)
        assert received_by(impostor) == b""
    target.assert_as_it_was()


def test_a_link_to_a_socket_of_the_host_is_not_followed(hotprobe, container):
    target = container("spin")
    path, host_path = target.diagnostics_socket(), tools.scratch() / "socket"
    path.unlink()
    path.symlink_to(host_path)
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(host_path))
        service.listen(64)
        host_path.chmod(0o777)
        assert hotprobe("record", target.pid, "-d", "200ms", status=None).status in (0, 1)
        service.setblocking(False)
        with pytest.raises(BlockingIOError):
            service.accept()


@pytest.mark.parametrize("offset", [0, 4096], ids=["all", "records"])
def test_garbage_in_the_ring(hotprobe, container, offset):
    target = container("spin")
    run = hotprobe.start("record", target.pid, "-d", "2s", "--rate", 250, "-o", "out.hotprobe")
    run.wait_for_sampling()
    target.wait_for_cpu(0.2)
    assert target.ask(f"scribble 1 {offset}") > offset
    run.finish()
    quality = hotprobe("report", "out.hotprobe", "--json").json["quality"]
    assert quality["samples"] > 0 and (quality["lost"] > 0 or quality["partial"])
    target.wait_until_clean()
    assert_probe_sees_spinner(hotprobe, target)


def malformed_libraries():
    sound = Path("/lib/x86_64-linux-gnu/libz.so.1").read_bytes()
    yield sound[:64]
    yield b"\x7fELF" + b"\xff" * 4092
    # Where the program and section headers are, their sizes, and how many there are.
    for offset, layout in (
        (32, "<Q"),
        (40, "<Q"),
        (54, "<H"),
        (56, "<H"),
        (58, "<H"),
        (60, "<H"),
        (62, "<H"),
    ):
        image = bytearray(sound)
        struct.pack_into(layout, image, offset, 256 ** struct.calcsize(layout) - 2)
        yield image
    for seed in range(6):
        generator, image = random.Random(seed), bytearray(sound)
        for _ in range(len(image) // 20):
            image[generator.randrange(64, len(image))] = generator.randrange(256)
        yield image


def test_malformed_elf_files(hotprobe, container):
    countdown = bytes.fromhex("b9 00 00 10 00  ff c9  75 fc  c3")  # mov ecx, 1M; dec ecx; jnz; ret
    volume = tools.scratch()
    commands = []
    for number, image in enumerate(malformed_libraries()):
        (volume / f"bad{number}.so").write_bytes(image + countdown)
        commands.append(f"run-file /data/bad{number}.so {len(image)}")
    target = container(*commands, shape=Shape(mounts=[tmpfs("/tmp"), bind(volume, "/data")]))
    # A file that was mapped may be anything by the time that it is opened.
    (volume / "bad0.so").unlink()
    for name in ("bad0.so", "bad0.so (deleted)"):
        os.mkfifo(volume / name)
    profile = capture(hotprobe, target, "--rate", 250, cpu_seconds=2)
    assert profile.quality["samples"] > 100 and any("bad" in name for name in profile.cpu.names)


def test_escape_sequences_never_reach_the_terminal(hotprobe, container):
    control = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
    target = container("hostile-names", "thread \x1b[2J\x07argument 0")
    profile = capture(hotprobe, target, "--rate", 250, cpu_seconds=1)
    assert "Escape" in profile.result.stdout and "evil" in profile.result.stdout
    results = [profile.result, hotprobe("ps"), hotprobe("doctor", target.pid)]
    results += [
        hotprobe("report", profile.path, "--view", view) for view in ("threads", "lifecycle", "stacks")
    ]
    for result in results:
        assert not control.search(result.text)
    assert any("Escape\x1b" in name for name in profile.rows("methods"))
    (name,) = [name for name in profile.cpu.names if "break" in name]
    assert "Line" in name and "semicolon" in name


@pytest.fixture
def own_pids(cleanup):
    """The words that run a command in a PID namespace of this test's, where it can choose the next PID."""
    tools.need_root()
    holder = cleanup.enter_context(Child(["unshare", "--pid", "--kill-child", "--mount-proc", "cat"]))
    holder.send("ready")
    holder.stdout.next()
    return ["nsenter", f"--target={procfs.behind_wrappers(holder.process.pid)}", "--pid", "--mount", "--wd=."]


def test_a_reused_pid_is_another_process(hotprobe, workload, own_pids):
    pid = 5000
    as_pid = [*own_pids, "sh", "-c", f'echo {pid - 1} >/proc/sys/kernel/ns_last_pid; "$@"; exit', "sh"]
    first = workload("spin", through=as_pid)
    running = Capture(hotprobe, pid, through=own_pids)
    first.wait_for_cpu(0.5)
    running.run.kill(signal.SIGSTOP)
    os.kill(first.pid, signal.SIGKILL)
    first.process.wait(PATIENCE_S)  # the number is free only once its parent has finished reaping it

    second = workload("split leaves", through=as_pid)
    assert procfs.fields(second.pid)["NSpid"].split()[-1] == str(pid)
    running.run.kill(signal.SIGCONT)
    running.run.process.send_signal(signal.SIGCONT)  # nsenter stops along with its child
    profile = running.finish()
    assert profile.quality["partial"] and SPINNER in profile.cpu.names
    assert not [name for name in profile.cpu.names if "Split" in name]
    second.assert_as_it_was()
