"""The other tests trust the workloads and the harness, so those are checked first."""

import pytest
from rig import procfs, tools
from rig.child import wait_until
from rig.container import APP_UID


def test_a_workload_runs_on_the_runtime_that_was_asked_for(workload, every_runtime):
    target = workload("names", "unload", "exceptions 1", runtime=every_runtime)
    assert target.version == tools.RUNTIMES[every_runtime]
    wait_until(lambda: target.ask("unloaded") > 0, "an assembly to be unloaded")
    wait_until(lambda: target.ask("caught") >= 3, "each kind of exception")
    target.assert_as_it_was()


def test_the_default_container_is_hardened(container):
    target = container()
    status = procfs.fields(target.pid)
    assert status["NSpid"].split()[-1] == "1"
    assert status["Uid"].split() == [str(APP_UID)] * 4
    assert int(status["CapBnd"], 16) == 0
    assert not (target.root / "bin").exists()
    with pytest.raises(OSError, match="Read-only"):
        (target.root / "file").touch()


def test_a_file_left_anywhere_in_a_container_is_noticed(container):
    target = container()
    target.assert_as_it_was()
    (target.root / "dev/hotprobe-1.so").touch()
    assert target.traces() == ["file /dev/hotprobe-1.so"]
