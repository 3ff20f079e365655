"""The agent leaves its targets alone when it should, and none of them can hold it up."""

import contextlib
import os
import re
import signal

import pytest
from rig import php, procfs, tools
from rig.agent import QUICK, Machine, inner_pid, stopped
from rig.child import Child, wait_until
from rig.profile import SPINNER
from rig.stand_ins import Receiver

PACED = php.SCRIPTS / "paced.php"
DEFAULT_GRACE_S = 20
WRITE = 1  # its number on x86-64


@pytest.fixture
def machine(cleanup):
    return cleanup.enter_context(Machine())


@pytest.fixture
def receiver(cleanup):
    return cleanup.enter_context(Receiver())


@pytest.fixture
def start_agent(machine, receiver):
    return lambda *flags, **options: machine.agent("--server", receiver.url, *QUICK, *flags, **options)


def test_commands_share_the_probe_with_the_agent_also_if_one_of_them_is_killed(machine, start_agent):
    target = machine.dotnet("spin")
    pid = inner_pid(target.pid)
    agent = start_agent()
    agent.wait_for_state(target.pid, "profiling")
    workers = agent.children()
    assert SPINNER in machine.run("dump", pid).stdout

    doomed = machine.hotprobe.start_recording(pid, through=machine.enter)
    agent.wait_for_samples(target.pid, 10)
    doomed.interrupt(signal.SIGKILL, status=None)
    agent.wait_for_samples(target.pid, 10)
    assert agent.children() == workers and "missing" not in agent.log

    survivor = machine.hotprobe.start_recording(pid, through=machine.enter)
    agent.kill()
    start_agent().wait_for_samples(target.pid)
    summary = survivor.interrupt().stdout
    assert "Workloads.Cpu" in summary and "partial" not in summary and "missing" not in summary


@pytest.mark.parametrize(
    "command, expected",
    [
        (["doctor"], "with the probe"),
        pytest.param(["trace", "-d", "2s"], "Workloads", marks=pytest.mark.full),
        pytest.param(["top", "-d", "2s"], "Workloads", marks=pytest.mark.full),
        pytest.param(["counters", "-d", "3s"], "cpu", marks=pytest.mark.full),
        pytest.param(["heap"], "System.String", marks=pytest.mark.full),
    ],
)
def test_other_commands_work_on_a_process_that_the_agent_has(machine, start_agent, command, expected):
    target = machine.dotnet("paced 0.3")
    agent = start_agent()
    agent.wait_for_state(target.pid, "profiling")
    assert expected in machine.run(command[0], inner_pid(target.pid), *command[1:]).stdout
    agent.stop()
    target.assert_as_it_was()


@pytest.mark.full
def test_a_hung_a_hostile_and_a_crashing_one_hold_up_no_other(machine, start_agent, cleanup):
    hung, hostile, healthy = machine.dotnet(), machine.dotnet("paced 0.1"), machine.php(PACED, 0.1)
    hanging = cleanup.enter_context(contextlib.ExitStack())
    hanging.enter_context(stopped(hung.pid))
    agent = start_agent("--listen", "127.0.0.1:0")
    agent.wait_for_samples(hostile.pid)
    hostile.ask("scribble 1")
    assert "garbage" in agent.wait_for_state(hostile.pid, "failed")["reason"]
    agent.wait_for_samples(healthy.pid)

    # These stand for a read that never returns, and for a file that crashes its reader.
    examiners = set(agent.children("hotprobe-scan"))
    assert examiners
    for examiner in examiners:
        with contextlib.suppress(ProcessLookupError):  # a slow one that has been replaced
            os.kill(examiner, signal.SIGSTOP)
    machine.start("sleep", "600")
    wait_until(lambda: set(agent.children("hotprobe-scan")) - examiners, "another to take over")
    others = set(agent.children())
    late = machine.php(PACED, 0.1)
    agent.wait_for_state(late.pid, "profiling")
    (worker,) = (
        pid
        for pid in set(agent.children()) - others
        if f"/proc/{inner_pid(late.pid)}" in procfs.descriptors(pid)
    )
    os.kill(worker, signal.SIGSEGV)
    assert "its worker" in agent.wait_for_state(late.pid, "failed")["reason"]

    assert "answer" in agent.wait_for_state(hung.pid, "failed")["reason"]
    agent.wait_for_samples(healthy.pid)
    assert agent.log.count(f"pid {inner_pid(healthy.pid)} ") == 1 and agent.get("/healthz") == "ok\n"
    hanging.close()
    agent.stop()
    hung.assert_as_it_was()
    hostile.wait_until_clean()


@pytest.mark.full
def test_one_that_fails_is_tried_again_ever_more_rarely(machine, start_agent):
    target = machine.dotnet(env={"DOTNET_EnableDiagnostics": "0"})
    agent = start_agent("--engine", "probe", "--listen", "127.0.0.1:0")
    assert "DOTNET_EnableDiagnostics" in agent.wait_for_state(target.pid, "failed")["reason"]
    wait_until(lambda: agent.metrics()["capture_failures_total"] >= 3, "two more attempts", step=0.5)
    assert agent.status()["scan"]["count"] > 20 and agent.metrics()["capture_failures_total"] == 3


@pytest.mark.full
def test_a_container_that_keeps_dying_is_left_alone(machine, start_agent):
    agent = start_agent("--kubernetes", "off")
    uid = machine.pod_place().uid
    for _ in range(3):
        target = machine.dotnet(place=machine.pod_place(uid))
        agent.wait_for_state(target.pid, "profiling")
        os.kill(target.pid, signal.SIGKILL)
        wait_until(lambda: not agent.children(), "its worker to end")
    target = machine.dotnet(place=machine.pod_place(uid))
    assert "ended 3 times" in agent.wait_for_state(target.pid, "paused")["reason"]
    target.assert_as_it_was()


@pytest.mark.full
def test_between_windows_nothing_is_loaded(machine, start_agent, receiver):
    target = machine.dotnet("paced 0.1")
    agent = start_agent("--window", "1s", "--period", "1h")
    agent.wait_for_process(target.pid, lambda row: "next window" in row["reason"], "the window to end")
    assert receiver.accepted
    wait_until(lambda: not agent.children(), "its worker to end")
    target.assert_as_it_was()
    agent.stop()

    agent = start_agent("--window", "1s", "--period", "2s", "--listen", "127.0.0.1:0")
    wait_until(lambda: agent.metrics()["attaches_total"] > 1, "a second window", step=0.1)


def test_it_keeps_to_the_budget(machine, start_agent):
    target = machine.dotnet("spin")
    agent = start_agent("--max-overhead", "0.001", "--rate", "200")
    agent.wait_for_process(target.pid, lambda row: "was lowered" in row["note"], "a lower rate")


def test_above_max_targets_a_process_waits_for_room(machine, start_agent):
    first, second = machine.php(PACED, 0.01), machine.php(PACED, 0.01)
    agent = start_agent("--max-targets", "1")
    agent.wait_for_process(second.pid, lambda row: "max-targets" in row["reason"], "it to wait for room")
    os.kill(first.pid, signal.SIGKILL)
    agent.wait_for_state(second.pid, "profiling")


def test_after_sigkill_targets_recover_and_the_next_agent_cleans_up(machine, start_agent):
    target = machine.dotnet("paced 0.1")
    agent = start_agent()
    agent.wait_for_state(target.pid, "profiling")
    children = procfs.children(agent.pid)
    agent.kill()
    wait_until(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in children), "its children to end")
    target.assert_as_it_was()

    # Now the worker too, in the moment that files are staged. Its first socket is that for other hotprobes.
    kill_at_listen = ["strace", "-f", "-qq", "-o", "/dev/null", "-e", "inject=listen:signal=KILL:when=2"]
    agent = start_agent(through=kill_at_listen)
    agent.wait_for_state(target.pid, "failed")
    agent.kill()
    assert any(".hotprobe-" in path for path in target.files())
    start_agent("--exclude-names", "*")
    wait_until(lambda: not target.traces(), "the files to be removed")
    target.assert_as_it_was()


def test_sigterm_ends_it_within_the_grace_period_whatever_hangs(machine, start_agent):
    target = machine.dotnet("paced 0.1")
    agent = start_agent("--grace", "1s")
    agent.wait_for_state(target.pid, "profiling")
    (worker,) = agent.children()
    os.kill(worker, signal.SIGSTOP)
    agent.run.kill(signal.SIGTERM)
    assert "did not end in time" in agent.run.finish(timeout=DEFAULT_GRACE_S / 2).stderr
    target.wait_until_clean()
    target.assert_as_it_was()


@pytest.mark.full
def test_a_silent_worker_is_replaced(machine, start_agent):
    target = machine.dotnet("paced 0.1")
    agent = start_agent()
    agent.wait_for_samples(target.pid)
    (worker,) = agent.children()
    os.kill(worker, signal.SIGSTOP)
    assert "its worker" in agent.wait_for_state(target.pid, "failed")["reason"]
    agent.wait_for_samples(target.pid)
    assert worker not in agent.children()


@pytest.mark.full
def test_a_process_that_execs_while_it_is_examined_is_examined_again(machine, start_agent, cleanup):
    agent = start_agent()
    scans = agent.status()["scan"]["count"]
    agent.wait_for(lambda s: s["scan"]["count"] > scans + 1 and s["scan"]["unexamined"] == 0, "quiet")
    examiner = agent.children("hotprobe-scan")[-1]
    delay = ["-e", "trace=write", "-e", "inject=write:delay_enter=3000000"]
    tracer = cleanup.enter_context(Child([tools.program("strace"), *delay, "-p", str(examiner)]))
    wait_until(lambda: "attached" in tracer.stderr.text(), "strace to attach")

    shell = machine.start("sh", "-c", 'read -r _; exec "$@"', "sh", *php.command(PACED, 0.2))
    wait_until(lambda: procfs.read(examiner, "syscall").startswith(f"{WRITE} "), "an answer to be held")
    shell.send("")
    assert shell.stdout.next() == "ready\n"
    agent.wait_for_samples(procfs.behind_wrappers(shell.process.pid))


def test_it_works_with_the_rights_of_its_systemd_unit(machine, start_agent):
    unit = (tools.ROOT / "deploy/systemd/hotprobe-agent.service").read_text()
    rights = (
        re.search("^CapabilityBoundingSet=(.*)", unit, re.MULTILINE)[1].lower().replace("cap_", "+").split()
    )
    target = machine.dotnet("paced 0.1", uid=1654)
    agent = start_agent(through=["setpriv", "--no-new-privs", f"--bounding-set=-all,{','.join(rights)}"])
    assert agent.wait_for_samples(target.pid)["engine"] == "probe"
    agent.stop()
    target.assert_as_it_was()


def test_php_cpu_time_adds_up_at_the_agents_rate(hotprobe, cleanup):
    target = cleanup.enter_context(php.Script("split.php"))
    earliest = procfs.cpu_seconds(target.pid)
    run = hotprobe.start_recording(target.pid, "-e", "cpu", "--rate", "19", "-o", "low.folded")
    target.wait_for_cpu(1.5)
    run.interrupt()
    most = procfs.cpu_seconds(target.pid) - earliest
    lines = (hotprobe.folder / "low.folded").read_text().splitlines()
    # What was used just before the end may still be waiting for a sample.
    assert 0.75 < sum(int(line.rpartition(" ")[2]) for line in lines if "work" in line) / 1e6 < most + 0.1
