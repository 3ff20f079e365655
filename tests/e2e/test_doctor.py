"""`doctor` names the cause and the fix, changes nothing, and `record` fails with the same words."""

import pytest
from rig import procfs
from rig.child import Child
from rig.container import APP_UID, Shape, tmpfs


def checks(report, *statuses):
    return [check for check in report["checks"] if check["status"] in statuses]


def test_a_healthy_target_passes_and_is_not_touched(hotprobe, container, runtime):
    target = container(runtime=runtime)
    folders = [target.tmp, target.root / "dev", target.root / "dev/shm"]
    before = [folder.stat().st_mtime_ns for folder in folders], procfs.mapped_files(target.pid)
    report = hotprobe("doctor", target.pid, "--json").json
    assert report["ok"] and checks(report, "ok") == report["checks"] != []
    text = hotprobe("doctor", target.pid).stdout
    assert all(check["name"] in text for check in report["checks"])
    assert ([folder.stat().st_mtime_ns for folder in folders], procfs.mapped_files(target.pid)) == before
    target.assert_as_it_was()


def test_quota_throttling_and_memory_headroom_are_shown(hotprobe, container):
    target = container("spin", shape=Shape(cpu_quota=0.5, memory_limit=256 << 20))
    target.wait_for_cpu(0.3)
    text = hotprobe("doctor", target.pid).stdout
    for expected in ("0.5", "throttled", "256"):
        assert expected in text


LONG_FOLDER = "/" + "x" * 119

FAULTS = {
    "no writable tmp": ({"shape": Shape(mounts=[])}, ["emptyDir", "/tmp"]),
    "diagnostics off": ({"env": {"DOTNET_EnableDiagnostics": "0"}}, ["DOTNET_EnableDiagnostics"]),
    "old spelling": (
        {"env": {"COMPlus_EnableDiagnostics": "0"}, "runtime": "3.1"},
        ["COMPlus_EnableDiagnostics"],
    ),
    "socket off": ({"env": {"DOTNET_EnableDiagnostics_IPC": "0"}}, ["DOTNET_EnableDiagnostics_IPC"]),
    "profilers off": (
        {"env": {"DOTNET_EnableDiagnostics_Profiler": "0"}},
        ["DOTNET_EnableDiagnostics_Profiler"],
    ),
    "overlong tmpdir": (
        {"env": {"TMPDIR": LONG_FOLDER}, "shape": Shape(mounts=[tmpfs(LONG_FOLDER)])},
        ["TMPDIR", "108"],
    ),
}


def assert_explained(hotprobe, pid, words):
    report = hotprobe("doctor", pid, "--json", status=None).json
    problems = checks(report, "failed", "warning")
    (problem, *_) = [
        check for check in problems if all(word in check["detail"] + check["fix"] for word in words)
    ]
    assert problem["detail"] and problem["fix"]
    shown = hotprobe("doctor", pid, status=0 if report["ok"] else 1).stdout
    refused = hotprobe("record", pid, "--engine", "probe", "-d", "1s", status=1).stderr
    for text in (shown, refused):
        assert problem["detail"] in text and problem["fix"] in text


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_explained(hotprobe, container, fault):
    options, words = FAULTS[fault]
    target = container(**options)
    assert_explained(hotprobe, target.pid, words)
    target.assert_as_it_was()


def test_a_deleted_socket_is_explained(hotprobe, container):
    target = container()
    target.diagnostics_socket().unlink()
    assert_explained(hotprobe, target.pid, ["socket", "/tmp"])


def test_a_missing_capability_is_explained(hotprobe_as, container):
    assert_explained(hotprobe_as(1000), container().pid, ["SYS_PTRACE", str(APP_UID)])


def test_nowhere_to_put_the_probe_is_explained(hotprobe_as, container):
    target = container(shape=Shape(mounts=[tmpfs("/tmp", "noexec")], dev_options=["noexec"]))
    assert_explained(hotprobe_as(APP_UID), target.pid, ["noexec", "emptyDir"])
    target.assert_as_it_was()


def test_another_program_fails(hotprobe):
    with Child(["cat"]) as other:
        report = hotprobe("doctor", other.process.pid, "--json", status=1).json
    assert not report["ok"] and ".NET" in checks(report, "failed")[0]["detail"]
