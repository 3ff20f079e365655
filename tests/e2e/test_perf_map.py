"""A runtime that can be neither asked nor read has its names in a perf map, or none."""

from rig.profile import SPINNER, Capture, capture

NO_SOCKET = {"COMPlus_EnableDiagnostics": "0"}
WITH_MAP = {**NO_SOCKET, "COMPlus_PerfMapEnabled": "3"}


def checks_of(hotprobe, target):
    return {
        check["name"]: check for check in hotprobe("doctor", target.pid, "--json", status=1).json["checks"]
    }


def test_old_and_new_code_is_named(hotprobe, container):
    target = container("spin", runtime="3.1", env=WITH_MAP)
    running = Capture(hotprobe, target.pid)
    target.ask("sleepers 1")
    target.ask("busy-wait flag")
    target.wait_for_cpu(1.5)
    profile = running.stop()
    assert {SPINNER, "Workloads.Faults.PollFlag"} <= profile.cpu.names
    assert "Workloads.Sleepers.Doze" in profile.stacks("wall").names
    assert "have no names" not in profile.result.text
    names = checks_of(hotprobe, target)["method names"]
    assert names["status"] == "ok" and "/tmp/perf-1.map" in names["detail"]


def test_the_map_of_an_earlier_process_is_not_used(hotprobe, container):
    target = container("spin", runtime="3.1", env=NO_SOCKET)
    everywhere = (
        f"{page << 31:x} 80000000 void [Old] Old.Code::Run()[QuickJitted]\n" for page in range(60_000, 65_536)
    )
    (target.tmp / "perf-1.map").write_text("".join(everywhere))
    profile = capture(hotprobe, target)
    assert "[JIT code]" in profile.cpu.names and "Old.Code.Run" not in profile.cpu.names
    checks = checks_of(hotprobe, target)
    assert (
        "no names" in checks["method names"]["detail"] and "PerfMapEnabled" in checks["method names"]["fix"]
    )
    assert "profiling allowed" not in checks
