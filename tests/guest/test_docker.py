"""Docker, cgroup v2, AppArmor and Yama, on Debian's own kernel."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from rig import php, procfs, tools
from rig.child import Child, wait_until
from rig.docker import HOTPROBE, REACH, Container, DockerWorkload, Engine, cgroup_of, run_words
from rig.profile import SPINNER, capture
from rig.stand_ins import Receiver

MIB = 1 << 20
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


@pytest.fixture(scope="module", autouse=True)
def engine_runs():
    with Engine():
        yield


@pytest.fixture(scope="module")
def shop(engine_runs):
    with DockerWorkload("spin", "hoard 1000") as target:
        assert procfs.read(target.pid, "attr/current") == "docker-default (enforce)\n"
        assert procfs.fields(target.pid)["Seccomp"] == "2"
        yield target


@pytest.fixture
def docker_workload(cleanup):
    return lambda *commands, **options: cleanup.enter_context(DockerWorkload(*commands, **options))


def recorded(hotprobe, target, *options, through):
    words = ["record", target, "-d", "2s", "-o", "/tmp/a.hotprobe", "--json", *options]
    result = hotprobe(*words, through=through).json
    return {row["name"] for row in result["rows"]}, result["quality"]


def assert_spinner_is_whole(profile):
    """Its share of all says nothing here, where the JIT's threads can take as long as it does."""
    burning = profile.cpu.through("Workloads.Cpu.Burn")
    assert burning.total > 500_000 and burning.share(SPINNER) > 0.99


def in_container(*options):
    return run_words(*REACH, "--tmpfs=/tmp", *options)


def test_from_the_host(hotprobe, shop, engine):
    (row,) = (row for row in hotprobe("ps", "--json").json if row["pid"] == shop.pid)
    assert (
        hotprobe("doctor", f"container/{shop.name}", "--json").json["engine"] == "probe" and row["container"]
    )
    assert_spinner_is_whole(capture(hotprobe, shop, *engine, cpu_seconds=3))


def test_from_a_container_with_the_default_profiles(hotprobe, shop, cleanup):
    names, quality = recorded(hotprobe, shop.pid, "--engine=probe", through=in_container())
    assert SPINNER in names and quality["cleanup"] == "verified"
    types = hotprobe("heap", shop.pid, "--json", through=in_container()).json["types"]
    assert any(row["name"].endswith("Basket") and row["count"] == 1000 for row in types)
    shop.assert_as_it_was()

    script = tools.public(php.SCRIPTS) / "split.php"
    shared = ["--user=33", "--volume=/usr:/usr:ro", "--env=LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu"]
    running = Container("app", [*shared, f"--volume={script}:{script}:ro"], php.command(script))
    assert (
        "heavy" in recorded(hotprobe, cleanup.enter_context(running).await_line(), through=in_container())[0]
    )


def test_a_musl_image(hotprobe, docker_workload):
    target = docker_workload("spin", app="musl")
    assert not any("libc.so.6" in path for path in procfs.mapped_files(target.pid))
    assert SPINNER in recorded(hotprobe, target.pid, "--engine=probe", through=in_container())[0]
    target.assert_serving()


def test_a_privileged_target_names_apparmor_and_its_fix_works(hotprobe, docker_workload):
    target = docker_workload(
        "spin", options=["--privileged", "--cgroupns=host", "--memory=200m", "--cpus=0.9"]
    )
    error = hotprobe("record", target.pid, through=in_container(), status=1).stderr
    assert "AppArmor" in error and "docker-default" in error and "--security-opt apparmor=unconfined" in error
    unconfined = in_container("--security-opt=apparmor=unconfined")
    assert SPINNER in recorded(hotprobe, target.pid, through=unconfined)[0]
    # Its own view of the groups is the machine's, and ours shows only our own.
    refusal = hotprobe(
        "collect", target.pid, "--buffersize=256", "-o/tmp/a", through=unconfined, status=1
    ).stderr
    assert "memory limit of 200" in refusal
    assert "0.9 CPUs" in hotprobe("doctor", target.pid, through=unconfined).stdout
    target.assert_as_it_was()


@pytest.mark.parametrize("control", ["memory.max", "memory.high"])
def test_a_limit_on_a_parent_group_counts(hotprobe, docker_workload, control):
    target = docker_workload(options=[f"--cgroup-parent=/pods/with-{control}"])
    (cgroup_of(target.pid).parent / control).write_text(str(150 * MIB))
    words = ["collect", target.pid, "--buffersize=256", "-o/tmp/a"]
    for through in ([], in_container("--volume=/sys/fs/cgroup:/host/cgroup:ro")):
        assert "memory limit of 150" in hotprobe(*words, through=through, status=1).stderr


class Agent(Container):
    def __init__(self, url, *options):
        places = ["--tmpfs=/run", "--tmpfs=/var/lib/hotprobe", "--network=host"]
        words = ["hotprobe", "agent", "--otlp", url, "--interval=1s"]
        super().__init__(HOTPROBE, [*REACH, *places, *options], words)
        assert self.stderr.next(), "the agent said nothing"
        self.pid = self._find_pid()
        self.inside = ["docker", "exec", self.name]

    def status(self):
        asked = subprocess.run([*self.inside, "hotprobe", "agent", "status", "--json"], capture_output=True)
        return json.loads(asked.stdout or '{"processes": []}')

    def samples_of(self, pid):
        return sum(row["samples"] for row in self.status()["processes"] if row["pid"] == pid)


@pytest.fixture
def receiver(cleanup):
    return cleanup.enter_context(Receiver(b""))


@pytest.fixture
def agent(receiver, cleanup):
    return lambda *options: cleanup.enter_context(Agent(receiver.url, *options))


def test_the_agent_does_not_keep_knocking(agent, receiver, shop, cleanup):
    # Not through dmesg, since a program that is new to the agent gets one look.
    log = cleanup.enter_context(open("/dev/kmsg", "rb", buffering=0))
    os.set_blocking(log.fileno(), False)

    def new_denials():
        return sum(b'apparmor="DENIED"' in line for line in iter(lambda: log.read(8192), None))

    def pass_seconds(count):
        uploads = len(receiver.accepted) + count
        wait_until(lambda: len(receiver.accepted) >= uploads, "more uploads", step=1)

    Path("/proc/sys/kernel/printk_ratelimit").write_text("0")
    new_denials()
    cleanup.enter_context(Child(["sleep", "inf"]))
    running = agent()
    pass_seconds(10)
    assert new_denials() > 0
    newcomers = [cleanup.enter_context(Child(["sleep", "inf"])) for _ in range(3)]
    pass_seconds(70)
    assert new_denials() == 0
    status = running.status()
    assert status["scan"]["unreadable"] > len(newcomers) and "AppArmor" in status["unreadable"][0]["reason"]
    assert running.stderr.text().count("AppArmor keeps") == 1


def kills_in(group):
    return int(dict(map(str.split, (group / "memory.events").read_text().splitlines()))["oom_kill"])


def test_a_command_at_the_limit_spares_the_agent(hotprobe, agent, docker_workload):
    target = docker_workload("hoard-graph 2000000", "spin")
    running = agent("--memory=100m")
    group = cgroup_of(running.pid)
    (group / "memory.oom.group").write_text("1")
    wait_until(lambda: running.samples_of(target.pid), "samples")
    commands = [hotprobe.start("heap", target.pid, "--force", through=running.inside) for _ in range(2)]
    for command in commands:
        error = command.finish(status=1).stderr
        assert "memory" in error and "agent.resources" in error
    samples = running.samples_of(target.pid)
    wait_until(lambda: running.samples_of(target.pid) > samples, "more samples")
    assert kills_in(group) == 0
    target.assert_serving()


def test_a_command_at_the_limit_spares_a_target_in_its_container(hotprobe, docker_workload, tmp_path):
    folded = tools.scratch() / "large.folded"
    folded.write_text("".join(f"main;{'f' * 100}{number} 1\n" for number in range(400_000)))
    shared = [f"--volume={path}:{path}:ro" for path in ("/usr/bin/hotprobe", folded)]
    target = docker_workload(options=["--memory=100m", *shared])
    group = cgroup_of(target.pid)
    (group / "memory.oom.group").write_text("1")
    inside = ["docker", "exec", target.name]
    assert "near its limit of 100" in hotprobe("report", folded, through=inside, status=1).stderr
    assert hotprobe("dump", 1, "--json", through=inside).json["groups"] and kills_in(group) == 0
    target.assert_as_it_was()


def test_yama_is_named(hotprobe, hotprobe_as, workload, cleanup):
    script = cleanup.enter_context(php.Script("split.php", uid=1000))
    YAMA.write_text("1")
    error = hotprobe_as(1000)("dump", script.pid, status=1).stderr
    assert "Yama" in error and "ptrace_scope is 1" in error and "as root" in error
    assert hotprobe("dump", script.pid, "--json").json["groups"]
    assert_spinner_is_whole(capture(hotprobe_as(1000), workload("spin", uid=1000), cpu_seconds=3))
    YAMA.write_text("3")
    assert "only a reboot" in hotprobe("dump", script.pid, status=1).stderr
