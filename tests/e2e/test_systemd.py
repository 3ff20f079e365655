"""The .deb and its units, on a Debian 12 that has booted systemd."""

import json
import subprocess

import pytest
from rig import procfs, tools
from rig.child import wait_until
from rig.profile import SPINNER
from rig.systemd import Machine, Service

pytestmark = pytest.mark.full

AGENT, SERVER = "hotprobe-agent", "hotprobe-server"
SETTINGS = "/etc/hotprobe/agent.conf"


@pytest.fixture(scope="module")
def dist():
    folder = tools.scratch()
    subprocess.run([tools.ROOT / "scripts/package.sh", folder], check=True)
    return folder


@pytest.fixture
def machine(dist, cleanup, request):
    booted = cleanup.enter_context(Machine(dist))
    booted.run("sh", "-c", "apt install ./hotprobe_*_amd64.deb")
    failures = request.session.testsfailed
    yield booted
    if request.session.testsfailed > failures:
        print(booted.output("journalctl", "--lines=100"))


def append(machine, path, line):
    machine.run("sh", "-c", 'echo "$1" >>"$0"', path, line)


def await_profiling(machine):
    def states():
        status = json.loads(machine.output("hotprobe", "agent", "status", "--json") or "{}")
        return [process["state"] for process in status.get("processes", [])]

    wait_until(lambda: states() == ["profiling"], "the agent to profile the service", step=0.2)


def await_hot_method(machine, *flags, server="http://127.0.0.1:7070"):
    query = ["--server", server, "--service", "Workloads", "--label", "unit=shop", *flags]
    wait_until(lambda: SPINNER in machine.output("hotprobe", "report", *query), "a profile", step=0.5)


def test_the_units_profile_a_service_and_leave_it_as_it_was(machine, cleanup):
    shop = cleanup.enter_context(Service(machine, "shop", "spin"))
    assert [machine.show(unit, "ActiveState") for unit in (AGENT, SERVER)] == ["inactive"] * 2
    machine.run("systemctl", "enable", "--now", SERVER, AGENT)
    await_hot_method(machine)
    server, agent = (procfs.fields(machine.main_pid(unit)) for unit in (SERVER, AGENT))
    assert server["Uid"].split()[0] != "0" and int(server["CapEff"], 16) == 0
    assert int(agent["CapEff"], 16).bit_count() == 4

    assert "Workloads.Spin.Forever" in machine.run("hotprobe", "dump", "name/Workloads")
    wait_until(shop.traces, "the agent to come back after the command")
    machine.run("systemctl", "stop", AGENT, SERVER)
    assert [machine.show(unit, "Result") for unit in (AGENT, SERVER)] == ["success"] * 2
    shop.assert_as_it_was()

    machine.run("systemctl", "start", SERVER)
    await_hot_method(machine)


def test_a_killed_agent_is_started_again(machine, cleanup):
    shop = cleanup.enter_context(Service(machine, "shop", "spin"))
    machine.run("systemctl", "start", AGENT)
    await_profiling(machine)
    machine.run("systemctl", "kill", "--signal=KILL", AGENT)
    shop.wait_until_clean()
    wait_until(lambda: machine.show(AGENT, "NRestarts") == "1" and shop.traces(), "the next agent", step=0.2)
    await_profiling(machine)
    machine.run("systemctl", "stop", AGENT)
    shop.assert_as_it_was()

    # No server has run so far, so the profiles can come only from the spool.
    shop.close()
    machine.output("systemctl", "stop", "shop")
    machine.run("systemctl", "start", SERVER, AGENT)
    await_hot_method(machine)


def test_the_settings_files_reach_both_units(machine, cleanup):
    token = "a-token-that-is-long-enough"
    cleanup.enter_context(Service(machine, "shop", "spin"))
    append(machine, "/etc/hotprobe/server.env", f"HOTPROBE_TOKEN={token}")
    append(machine, "/etc/hotprobe/server.env", "OPTIONS=--listen 127.0.0.1:7171 --retention 14d")
    append(machine, "/etc/hotprobe/token", token)
    machine.run("sed", "-i", "s/:7070/:7171/; s/^# token-file/token-file/", SETTINGS)
    machine.run("systemctl", "start", SERVER, AGENT)
    await_hot_method(machine, "--token-file", "/etc/hotprobe/token", server="http://127.0.0.1:7171")


def test_a_mistake_in_the_settings_is_named_and_not_tried_again(machine):
    append(machine, SETTINGS, "rate = fast")
    append(machine, "/etc/hotprobe/server.env", "OPTIONS=--retention soon")
    machine.output("systemctl", "start", SERVER, AGENT)  # it fails if they end fast enough
    for unit, mistake in ((AGENT, "fast"), (SERVER, "soon")):
        wait_until(lambda: machine.show(unit, "SubState") == "failed", f"{unit} to fail", step=0.2)
        assert machine.show(unit, "NRestarts") == "0"
        wait_until(lambda: mistake in machine.output("journalctl", "--unit", unit), "its message", step=0.2)
