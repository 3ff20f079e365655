"""`watch` on the pods of a real cluster."""

import json
import signal
from pathlib import Path

import pytest
from rig.kube.client import IN_TOOLS, Client
from rig.kube.cluster import PATIENCE_S, Cluster, eventually
from rig.kube.shop import Shop, lone_pod, namespace

pytestmark = pytest.mark.full
PRICE = "Workloads.Orders.Price"


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as running:
        running.apply(namespace("tools", "privileged"))
        yield running


@pytest.fixture(scope="module")
def shop(cluster):
    return Shop(cluster)


def await_watching(run, *pods):
    eventually(lambda: all(f"Watching {pod}" in run.stderr.text() for pod in pods), "the watch")


def next_event(run):
    line = run.stdout.next(PATIENCE_S)
    assert line, run.stderr.text(1)
    return json.loads(line)


def test_each_replica_has_its_own_event_and_a_rollout_is_followed(hotprobe, cluster, shop):
    run = Client(hotprobe, cluster).start(
        "watch", "deploy/checkout", *IN_TOOLS, "--on", "signal", "--before", "1s", "--after", "3s", "--json"
    )
    await_watching(run, *shop.pods("checkout"))
    run.kill(signal.SIGUSR1)
    events = [next_event(run), next_event(run)]
    assert sorted(event["pod"] for event in events) == shop.pods("checkout")
    for event in events:
        recording = f"{event['folder']}/recording.hotprobe"
        threads = hotprobe("report", recording, "--view", "threads", "--json").json["rows"]
        assert [row["name"] for row in threads].count("orders") == 1
        report = hotprobe("report", recording, "--from", "2s", "--json").json
        assert PRICE in str(report["rows"])
        assert report["total"] / sum(row["self_samples"] for row in report["rows"]) < 30e6

    shop.roll_checkout(2)
    await_watching(run, *shop.pods("checkout"))
    run.kill(signal.SIGINT)
    run.finish(0, PATIENCE_S)
    shop.assert_as_it_was()


def test_a_deadlock_in_a_pod_fires(hotprobe, cluster, shop):
    with lone_pod(cluster, "stuck", "pending-awaits 30") as pod:
        words = ("watch", "pod/stuck", *IN_TOOLS, "--on", "finding=deadlock", "--after", "0s", "--json")
        run = Client(hotprobe, cluster).start(*words)
        await_watching(run, "")
        pod.ask("deadlock Monitor")
        event = next_event(run)
        run.kill(signal.SIGINT)
        run.finish(0, PATIENCE_S)
    assert event["findings"][0]["kind"] == "deadlock"
    assert "PickAsync" in (hotprobe.folder / Path(event["folder"]) / "dump.txt").read_text()
