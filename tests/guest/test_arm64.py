"""What arm64 must show on each emulated machine. The lists beside this file add tests of tests/e2e."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from rig import php, php_shares, procfs, tools
from rig.child import wait_until
from rig.profile import Capture
from rig.soak import CHURN, OPTIONS, killed_cycle, whole_cycle

ATTACHES, KILLS = 200, 40
IS_SIGNED = tools.GUEST == "arm64-signed"
both_runtimes = pytest.mark.parametrize("version", ["8", "10"])
# Debian 13's own PHP signs its return addresses.
each_php = pytest.mark.parametrize("version", [php.DEBIAN, "8.4"] if IS_SIGNED else [php.DEBIAN])


def test_the_machine_is_what_its_name_says():
    assert ("paca" in Path("/proc/cpuinfo").read_text().split()) == IS_SIGNED
    assert os.sysconf("SC_PAGESIZE") == (16384 if IS_SIGNED else 4096)
    paciasp = bytes.fromhex("3f2303d5")
    assert (Path("/lib/aarch64-linux-gnu/libc.so.6").read_bytes().count(paciasp) > 1000) == IS_SIGNED


@both_runtimes
def test_a_known_split_is_within_3_points_and_stacks_reach_their_root(hotprobe, workload, version, engine):
    target = workload("split mixed", runtime=version)
    target.wait_for_cpu(2)
    running = Capture(hotprobe, target.pid, *engine, "--rate", 250, "--max-overhead", 100)
    before = target.ask("truth")
    target.wait_for_cpu(16)
    truth = {name: spent - before[name] for name, spent in target.ask("truth").items()}
    profile = running.stop()
    target.assert_as_it_was()
    measured = profile.cpu.through("Workloads.Split.Drive")
    errors = {name: measured.share(name) - spent / sum(truth.values()) for name, spent in truth.items()}
    cut = [stacks.share("[truncated]") for stacks in (profile.cpu, profile.stacks("wall"))]
    print(errors, cut)
    assert max(map(abs, errors.values())) < 0.03 and max(cut) < 0.01
    assert measured.total > 0.9 * profile.cpu.total


def test_a_known_split_of_php_is_within_3_points(hotprobe, cleanup):
    script = cleanup.enter_context(php_shares.Script())
    running = Capture(hotprobe, script.pid, "--rate", 250, "--max-overhead", 100)
    used = php_shares.work(script, php_shares.Jobs("saturated", 0, 20), 16)
    profile = running.stop()
    shares = php_shares.compare(used, profile)
    errors = {name: shares.error(name) for name in php_shares.PHASES}
    rooted = profile.cpu.where(lambda stack: stack[0] == "{main}").total / profile.cpu.total
    print(errors, rooted)
    assert max(map(abs, errors.values())) < 0.03 and rooted > 0.99


@each_php
def test_native_stacks_of_php_reach_their_root(hotprobe, cleanup, version):
    script = cleanup.enter_context(php.Script("split.php", version=version))
    for _ in range(10):
        (group,) = hotprobe("dump", script.pid, "--native", "--json").json["groups"]
        names = [frame["name"] for frame in group["frames"]]
        assert "[truncated]" not in names and names.index("__libc_start_main") < names.index("descend")


@both_runtimes
def test_attaches_with_kills_leave_dotnet_clean(hotprobe, workload, version):
    target = workload(*CHURN, runtime=version)
    started = time.monotonic()
    whole_cycle(hotprobe, target)
    cycle_s = time.monotonic() - started
    chance = random.Random(1)
    doomed = chance.sample(range(ATTACHES), KILLS)
    for cycle in range(ATTACHES):
        if cycle not in doomed:
            whole_cycle(hotprobe, target)
        while cycle in doomed and killed_cycle(hotprobe, target, chance.random() ** 2 * cycle_s) is None:
            pass
    hotprobe("record", target.pid, "-d", "150ms", *OPTIONS)
    target.assert_as_it_was()
    assert not list(hotprobe.state.iterdir())


def test_attaches_with_kills_leave_php_running(hotprobe, cleanup):
    script = cleanup.enter_context(php.Script("split.php"))
    before = procfs.descriptors(script.pid), procfs.mapped_files(script.pid)
    chance = random.Random(1)
    for cycle in range(ATTACHES):
        words = ("dump", "--native") if cycle % 2 else ("record", "-d", "50ms", "-o", "a.hotprobe")
        with hotprobe.start(words[0], script.pid, *words[1:]) as run:
            is_killed = chance.random() < KILLS / ATTACHES
            if is_killed:
                time.sleep(chance.random() * 0.3)
                run.process.send_signal(signal.SIGKILL)
            run.finish(None if is_killed else 0)
    wait_until(lambda: procfs.fields(script.pid)["TracerPid"] == "0", "the tracer to leave")
    script.wait_for_cpu(0.2)
    assert (procfs.descriptors(script.pid), procfs.mapped_files(script.pid)) == before
