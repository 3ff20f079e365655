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
from rig.service import TRAFFIC, TRUE_ENDPOINTS, Attribution, leaf_shares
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
    measured = profile.cpu.where(lambda stack: set(stack) & set(truth))
    errors = {name: measured.share(name) - spent / sum(truth.values()) for name, spent in truth.items()}
    cut = [stacks.share("[truncated]") for stacks in (profile.cpu, profile.stacks("wall"))]
    print(errors, cut, measured.total / profile.cpu.through("Workloads.Split.Drive").total)
    assert max(map(abs, errors.values())) < 0.03 and max(cut) < 0.01
    assert measured.share("Workloads.Split.Drive") == 1 and measured.total > 0.8 * sum(truth.values()) / 1000


@both_runtimes
def test_each_way_to_block_has_its_whole_stack(hotprobe, workload, version, engine):
    target = workload(runtime=version)
    ways = target.ask("block -1")
    wait_until(lambda: is_at_rest(target), "the threads to block")
    running = Capture(hotprobe, target.pid, *engine, "--max-overhead", 100)
    time.sleep(2)
    wall = running.stop().stacks("wall")
    blocked = wall.through("Workloads.Blocked.Descend")
    assert {stack.count("Workloads.Blocked.Descend") for stack in blocked.weights} == {20}
    assert len(blocked.weights) == len(ways) and not {"[truncated]", "Workloads.Blocked.Litter"} & wall.names
    assert blocked.share("Workloads.Threads.Start.lambda#1") == 1


def is_at_rest(target):
    before = procfs.cpu_seconds(target.pid)
    time.sleep(0.3)
    return procfs.cpu_seconds(target.pid) - before < 0.01


def test_no_blocking_call_fails(hotprobe, workload):
    """Where the C library leaves nothing to restart a call with, one fails for a thread, and that is said."""
    target = workload("unretried-calls", env={"DOTNET_TieredCompilation": "0"})
    target.wait_for_cpu(1)
    before = target.ask("interrupted")
    running = Capture(hotprobe, target.pid, "--engine=probe", "--rate=1000", "--max-overhead=100")
    enough = target.ask("interrupted")["calls"] + 30_000
    wait_until(lambda: target.ask("interrupted")["calls"] > enough, "calls", step=1)
    profile = running.stop()
    failed = target.ask("interrupted")["interrupted"] - before["interrupted"]
    print(failed)
    assert "Workloads.Cpu.Burn" in profile.cpu.names
    assert failed <= IS_SIGNED and ("EINTR" in profile.result.text) == (failed > 0)


@pytest.mark.parametrize("version, flag", [("10", "probe"), ("8", "perf")])
def test_samples_have_their_route_and_async_callers(hotprobe, workload, load, version, flag):
    service = workload(
        app="service", runtime=version, env={"DOTNET_EnableDiagnostics": str(int(flag == "probe"))}
    )
    load(service, 10, *TRAFFIC)
    service.wait_for_cpu(5)
    # An emulator spends little of its time in the methods that count: at 99 Hz they get about 130 samples.
    # The first ones of each chain of awaits only teach hotprobe its types, so it needs many more.
    running = Capture(
        hotprobe, service.pid, "--engine", flag, "--rate=300", "--wall-rate=1", "--max-overhead=100"
    )
    service.wait_for_cpu(50)
    profile = running.stop()
    assert set(TRUE_ENDPOINTS) <= profile.cpu.names and leaf_shares(profile).managed > 0.99
    print(leaf_shares(profile), profile.cpu.share("[truncated]"))
    assert profile.cpu.share("[truncated]") < 0.01
    if flag == "probe":
        found = Attribution.of(profile)
        print(found)
        assert found.right > 0.96 * found.total and found.with_callers > 0.9 * found.in_continuations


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
