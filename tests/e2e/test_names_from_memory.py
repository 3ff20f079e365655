"""Methods have names with no socket, and the runtime's own time has names with no symbols."""

import pytest
from rig import tools
from rig.profile import Capture
from rig.service import TRAFFIC, TRUE_ENDPOINTS, leaf_shares

NO_SOCKET = {"DOTNET_EnableDiagnostics": "0"}


def assert_named(hotprobe, service, load):
    load(service, 500, *TRAFFIC)
    running = Capture(hotprobe, service.pid, "--rate", "499", "--max-overhead", "50")
    service.wait_for_cpu(4)
    profile = running.stop()
    assert set(TRUE_ENDPOINTS) <= profile.cpu.names
    assert "System.Console.ReadLine" in profile.stacks("wall").names
    assert leaf_shares(profile).managed > 0.99


def test_every_method_is_named_with_diagnostics_off(hotprobe, workload, load, readable_runtime):
    tools.need_root()
    assert_named(hotprobe, workload(app="service", runtime=readable_runtime, env=NO_SOCKET), load)


@pytest.mark.full
@pytest.mark.parametrize("app", ["service-single-file", "service-musl"])
def test_in_a_bundle_and_on_musl(hotprobe, container, load, app):
    assert_named(hotprobe, container(app=app, env=NO_SOCKET), load)


def test_the_runtime_s_time_has_categories(hotprobe, workload, load, readable_runtime):
    # The helpers that count calls for the JIT while a process warms up are in no table that can be found.
    env = {"DOTNET_GCgen0size": "100000", "DOTNET_gcServer": "0", "DOTNET_TieredPGO": "0"}
    service = workload(app="service", runtime=readable_runtime, env=env)
    running = Capture(hotprobe, service.pid, "--rate", "499", "--max-overhead", "50")
    load(service, 500, *TRAFFIC)
    service.wait_for_cpu(4)
    profile = running.stop()
    assert {"[JIT]", "[allocation]", "[collection]"} <= profile.cpu.names
    # Before .NET 8, native helpers that fit no category do more of the work.
    assert leaf_shares(profile).runtime > (0.9 if int(readable_runtime) >= 8 else 0.75)
