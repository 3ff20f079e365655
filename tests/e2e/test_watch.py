"""`watch`, and the same rules in the agent."""

import json
import os
import re
import signal
import time

import pytest
from rig import incidents, php
from rig.agent import QUICK, Machine
from rig.child import wait_until
from rig.container import Shape

FULL = pytest.mark.full
FILES = {"recording.hotprobe", "report.html", "dump.txt", "findings.txt", "findings.json"}
MB = 1 << 20
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


class Watch:
    def __init__(self, hotprobe, target, *flags):
        self.folder = hotprobe.folder / "events"
        self.run = hotprobe.start("watch", target, "-o", self.folder, "--json", *flags)
        self.await_attach()

    def await_attach(self):
        while not (line := self.run.stderr.next() or "").startswith("Watching"):
            assert line, self.run.stderr.text()
        return line

    def next_event(self):
        line = self.run.stdout.next()
        assert line, self.run.stderr.text(1)
        return json.loads(line)

    def signal(self):
        self.run.kill(signal.SIGUSR1)
        return self.next_event()

    def events(self):
        return sorted(path.name for path in self.folder.iterdir())


@pytest.fixture
def watch(hotprobe):
    return lambda *arguments: Watch(hotprobe, *arguments)


def rules_of(event):
    return [trigger["rule"] for trigger in event["triggers"]]


def test_an_event_has_the_time_before_and_after_with_a_dump_and_findings(hotprobe, workload, watch):
    target = workload("sleepers 2")
    watching = watch(target.pid, "--on", "method=Faults.UpdateStock", "--before", "2s", "--after", "2s")
    time.sleep(3.5)
    target.ask("contend 8 50")
    event = watching.next_event()
    folder = watching.folder / watching.events()[0]
    assert event["folder"] == str(folder) and {path.name for path in folder.iterdir()} == FILES
    (trigger,) = event["triggers"]
    report = hotprobe("report", folder / "recording.hotprobe", "--json").json
    assert 2e9 <= trigger["time_ns"] - report["start_ns"] < 3.3e9 and not report["quality"]["partial"]
    assert report["start_ns"] + report["duration_ns"] - trigger["time_ns"] >= 2e9
    assert event["findings"][0]["kind"] == "lock_contention"
    assert all(
        "UpdateStock" in (folder / name).read_text() for name in ("dump.txt", "findings.txt", "findings.json")
    )
    watching.run.interrupt()
    assert len(watching.events()) == 1


@pytest.mark.parametrize(
    "rule, command, cause",
    [
        pytest.param("CPU > 0.3", "spin", "cores", marks=FULL),
        pytest.param("memory>150MB", "leak-native 150", "the process used", marks=FULL),
        pytest.param("gc>1ms", "collect-often", "a collection paused", marks=FULL),
        pytest.param("finding=deadlock", "deadlock Monitor", "Deadlock", marks=FULL),
    ],
)
def test_a_rule_fires_only_once_its_condition_holds(workload, watch, rule, command, cause):
    target = workload()
    watching = watch(target.pid, "--on", rule, "--after", "0s")
    time.sleep(3.5)
    assert watching.events() == []
    target.ask(command)
    (trigger,) = watching.next_event()["triggers"]
    assert trigger["rule"] == rule and cause in trigger["cause"]


@pytest.mark.parametrize("runtime", ["php", pytest.param("dotnet", marks=FULL)])
def test_a_slow_request_fires(watch, runtime):
    with incidents.dependencies() as env, incidents.start_shop(runtime, ["rare-slow"], env) as shop:
        watching = watch(shop.pid, "--on", "request>700ms", "--after", "0s")
        for path in ("/products/1", "/products/200"):
            incidents.get(shop.url + path)
        (trigger,) = watching.next_event()["triggers"]
    assert trigger["cause"].startswith("GET /products/{id")


@FULL
@pytest.mark.parametrize("incident", ["growing-heap", "native-leak", "large-objects"])
def test_the_default_rules_find_trouble_with_memory(watch, incident):
    with incidents.dependencies() as env, incidents.running("dotnet", [incident], env) as pid:
        (trigger,) = (event := watch(pid, "--after", "0s").next_event())["triggers"]
    assert (
        trigger["rule"] == "finding"
        and event["findings"][0]["kind"] == incidents.CAUSES["dotnet"][incident].kind
    )


@pytest.mark.skipif(KERNEL < (6, 15), reason="only its parent learns a process's status before Linux 6.15")
def test_a_worker_that_crashes_fires_and_one_that_is_retired_does_not(cleanup, watch):
    fpm = cleanup.enter_context(php.Fpm("desk"))
    watching = watch(fpm.pid, "--on", "crash", "--on", "exit", "--after", "0s")
    retired, crashed = fpm.workers()
    time.sleep(1.1)
    os.kill(retired, signal.SIGTERM)
    wait_until(lambda: retired not in fpm.workers(), "it to end")
    os.kill(crashed, signal.SIGSEGV)
    event = watching.next_event()
    assert rules_of(event) == ["crash"] and event["findings"][0]["title"] == "Crash: a worker has ended"
    assert event["triggers"][0]["cause"].startswith(f"worker {crashed} ") and "signal 11" in str(event)
    assert rules_of(watching.signal())[-1] == "signal", "the watch goes on"


def test_an_oom_kill_leaves_the_last_second(hotprobe, container, watch):
    target = container("spin", shape=Shape(memory_limit=200 * MB))
    watching = watch(target.pid, "--on", "oom")
    target.wait_for_cpu(1.5)
    target.send("leak-native 400")
    target.process.wait()
    died_ns = time.time_ns()
    event = watching.next_event()
    assert rules_of(event) == ["oom"] and event["findings"][0]["kind"] == "oom_kill"
    threads = hotprobe("report", f"{event['folder']}/recording.hotprobe", "--view", "threads", "--json").json[
        "rows"
    ]
    assert died_ns - max(interval["end_ns"] for row in threads for interval in row["intervals"]) < 1e9
    assert "Workloads." in (watching.folder / watching.events()[0] / "dump.txt").read_text()


def test_it_follows_a_restart_and_tells_a_crash_from_an_exit(cleanup, watch):
    def start():
        return cleanup.enter_context(php.Script("split.php"))

    sibling, first = start(), start()
    time.sleep(2.5)
    watching = watch(first.pid, "--on", "crash", "--on", "exit", "--cooldown", "0s")
    first.process.send_signal(signal.SIGABRT)
    event = watching.next_event()
    assert rules_of(event) == ["crash"] and "signal 6" in event["triggers"][0]["cause"]
    second = start()
    assert f"pid {second.pid} " in watching.await_attach() and sibling.process.poll() is None
    second.process.terminate()
    assert rules_of(watching.next_event()) == ["exit"]


def test_its_limits_outlive_it(hotprobe, cleanup, watch):
    script = cleanup.enter_context(php.Script("split.php"))
    flags = ("--on", "memory>1MB", "--after", "0s", "--max-events", "2")
    watching = watch(script.pid, *flags)
    assert rules_of(watching.next_event()) == ["memory>1MB"]
    assert "another watch saves to" in hotprobe("watch", script.pid, "-o", watching.folder, status=1).stderr
    watching.run.interrupt(signal.SIGKILL, status=None)

    watching = watch(script.pid, *flags)
    (watching.folder / "notes.txt").write_text("mine")
    for _ in range(2):
        watching.signal()
    watching.run.interrupt()
    assert [name.partition("Z-")[2] for name in watching.events()] == ["signal", "signal", ""]

    watching = watch(script.pid, "--on", "signal", "--after", "0s", "--max-size", "1KB")
    newest = watching.signal()["folder"]
    watching.run.interrupt()
    assert watching.events() == [newest.rpartition("/")[2], "notes.txt"]


@pytest.mark.parametrize(
    "rule", ["cpu", "cpu>lots", "memory>500", "request<2s", "finding=bad_luck", "exit>1", "moon"]
)
def test_a_rule_that_does_not_parse_is_refused_with_an_example(hotprobe, rule, tmp_path):
    for words in (("watch", 1), ("agent", "check", "--server", "http://127.0.0.1:1")):
        message = hotprobe(*words, "--on", rule, status=2).stderr
        assert "; write " in message or "; write, for example" in message
    assert not (tmp_path / "hotprobe-watch").exists()


def test_the_agent_raises_its_rate_and_marks_the_server(cleanup, serve, hotprobe):
    server = serve()
    machine = cleanup.enter_context(Machine())
    target = machine.dotnet("spin")
    agent = machine.agent(
        "--server", server.url, *QUICK, "--rate", 5, "--on", "method=Faults.UpdateStock", "--after", "1m"
    )
    agent.wait_for_samples(target.pid, 5)
    service = agent.wait_for_state(target.pid, "profiling")["service"]

    def marks():
        return server.ask("GET", "marks", service=service).json["marks"]

    assert marks() == []
    target.ask("contend 2 50")
    (mark,) = wait_until(marks, "the mark", step=0.1)
    assert (
        mark["rule"] == "method=Faults.UpdateStock"
        and "was on a stack" in mark["cause"]
        and "fired" in agent.log
    )
    target.wait_for_cpu(2.5)
    link = ("--server", server.url, "--service", service)
    raised = hotprobe("report", *link, "--from", mark["time"] + 1, "--json").json
    assert raised["total"] / sum(row["self_samples"] for row in raised["rows"]) < 30e6
    assert hotprobe("why", *link, "--json").json["triggers"][0]["rule"] == mark["rule"]

    agent.run.kill(signal.SIGUSR1)
    wait_until(
        lambda: [each["rule"] for each in marks()] == [mark["rule"], "signal"], "the second mark", step=0.1
    )


@FULL
def test_the_agent_finds_a_deadlock(cleanup, serve, hotprobe):
    server = serve()
    machine = cleanup.enter_context(Machine())
    target = machine.dotnet("deadlock Monitor")
    agent = machine.agent("--server", server.url, *QUICK, "--on", "finding")
    service = agent.wait_for_state(target.pid, "profiling")["service"]
    (mark,) = wait_until(
        lambda: server.ask("GET", "marks", service=service).json["marks"], "the mark", step=0.2
    )
    assert mark["cause"].startswith("Deadlock")
    assert (
        hotprobe("why", "--server", server.url, "--service", service, "--json").json["findings"][0]["kind"]
        == "deadlock"
    )


@FULL
def test_the_agents_cool_down_outlives_a_window(cleanup, serve):
    server = serve()
    machine = cleanup.enter_context(Machine())
    target = machine.dotnet("contend 2 50")
    windows = ("--window", "1s", "--period", "2s")
    agent = machine.agent("--server", server.url, *QUICK, *windows, "--on", "method=Faults.UpdateStock")
    for state in ("profiling", "waiting") * 3:
        agent.wait_for_state(target.pid, state)
    assert agent.log.count("fired") == 1
