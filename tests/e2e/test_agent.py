"""The agent finds, names and chooses its targets, and gets their profiles to the server."""

import os
import signal

import pytest
from rig import php, procfs, tools
from rig.agent import QUICK, Machine, inner_pid, stopped
from rig.child import wait_until
from rig.profile import SPINNER
from rig.server import Server
from rig.stand_ins import ApiServer, Receiver, deployment_pod

TOKEN = {"HOTPROBE_TOKEN": "the-token-of-the-tests"}
FEWEST_RIGHTS = ["setpriv", "--bounding-set=-all,+sys_ptrace,+dac_override"]
PACED = php.SCRIPTS / "paced.php"


@pytest.fixture
def machine(cleanup):
    return cleanup.enter_context(Machine())


@pytest.fixture
def api(machine, cleanup):
    return cleanup.enter_context(ApiServer(machine.hotprobe.folder / "account"))


@pytest.fixture
def receiver(cleanup):
    return cleanup.enter_context(Receiver())


def destination(status):
    return status["destinations"][0]


def share(folded, name):
    return sum(weight for stack, weight in folded.items() if name in stack.split(";")) / sum(folded.values())


def test_pods_of_both_runtimes_reach_the_server_and_are_left_as_they_were(machine, api, cleanup, tmp_path):
    certificate, key = api.certificate
    tls = ["--tls-cert", certificate, "--tls-key", key]
    server = cleanup.enter_context(Server(tmp_path / "data", *tls, env=TOKEN, ca_file=certificate))
    (tmp_path / "agent.conf").write_text(f"server = {server.url}\nca-file = {certificate}\nlabels = team=a\n")
    flags = ["--config", tmp_path / "agent.conf", "--listen", "127.0.0.1:0", *QUICK]

    places = {"checkout": machine.pod_place(), "blog": machine.pod_place(systemd=True)}
    for name, place in places.items():
        api.put(deployment_pod(place.uid, place.container_id, name))
    dotnet = machine.dotnet(place=places["checkout"], uid=1654)
    script = machine.php(php.SCRIPTS / "split.php", place=places["blog"])
    agent = machine.agent(*flags, env={**api.environment, **TOKEN}, through=FEWEST_RIGHTS)
    agent.wait_for_state(dotnet.pid, "profiling")
    row = agent.wait_for_state(script.pid, "profiling")
    dotnet.ask("spin")
    dotnet.wait_for_cpu(1)
    script.wait_for_cpu(0.5)
    assert (row["runtime"], row["service"], row["container"]) == (
        "php",
        "shop/blog",
        places["blog"].container_id,
    )
    assert agent.get("/healthz") == "ok\n"
    metrics = agent.metrics()
    assert metrics['targets{state="profiling"}'] == 2 and metrics["kubernetes_up"] == 1
    assert "checkout" not in agent.get("/metrics")
    assert "shop/checkout" in machine.run("agent", "status").stdout
    for worker in agent.children():
        assert "TOKEN" not in procfs.read(worker, "environ")

    assert TOKEN["HOTPROBE_TOKEN"] not in agent.stop().text
    dotnet.assert_as_it_was()
    assert not os.listdir(machine.hotprobe.state)
    labels = {"namespace": "shop", "pod": "checkout-5d9c7b6f8-x2x4z", "container": "app", "version": "1.4.2"}
    labels |= {"node": "node-1", "workload": "checkout", "label.app": "checkout", "team": "a"}
    filters = [f"{name}={value}" for name, value in labels.items()]
    assert share(server.folded("shop/checkout", label=filters), SPINNER) > 0.5
    assert not server.folded("shop/checkout", label="version=other")
    assert share(server.folded("shop/blog"), "work") > 0.5


@pytest.mark.full
def test_it_follows_an_exec_a_restart_and_a_reused_pid(machine, receiver):
    agent = machine.agent("--server", receiver.url, *QUICK)
    command = php.command(PACED, 0.2)
    shell = machine.start("sh", "-c", 'echo waiting; read -r _; exec "$@"', "sh", *command)
    assert shell.stdout.next() == "waiting\n"
    first = procfs.behind_wrappers(shell.process.pid)
    scans = agent.status()["scan"]["count"]
    agent.wait_for(
        lambda s: s["scan"]["count"] > scans + 1 and s["scan"]["unexamined"] == 0, "it to know the shell"
    )
    shell.send("")
    pid = agent.wait_for_samples(first)["pid"]

    # Held, so that no scan sees the pid unused and no child of the agent takes it.
    with stopped(agent.pid):
        os.kill(first, signal.SIGKILL)
        shell.process.wait()
        reuse = 'echo $(($0 - 1)) >/proc/sys/kernel/ns_last_pid; "$@" & wait'
        again = machine.start("sh", "-c", reuse, str(pid), *command, "again")
        assert again.stdout.next() == "ready\n"
        second = procfs.behind_wrappers(again.process.pid)
        assert inner_pid(second) == pid
    agent.wait_for_process(
        second, lambda row: row["command"].endswith("again") and row["samples"], "the new one"
    )


def test_a_pool_is_one_target(machine, receiver, cleanup):
    fpm = cleanup.enter_context(php.Fpm(through=machine.enter))
    agent = machine.agent("--server", receiver.url, "--events", "cpu", *QUICK)
    agent.wait_for_state(fpm.pid, "profiling")
    assert f"pid {inner_pid(fpm.pid)}" in agent.wait_for_state(fpm.workers()[0], "in-pool")["reason"]
    wait_until(
        lambda: fpm.get("/alpha") and agent.status()["processes"][0]["samples"] > 2, "samples of workers"
    )
    assert len(agent.children()) == 1


@pytest.mark.full
def test_annotations_opt_in_and_out_and_set_events_while_it_runs(machine, api, receiver):
    place = machine.pod_place()

    def annotate(**annotations):
        named = {f"hotprobe/{key}": value for key, value in annotations.items()}
        api.put(deployment_pod(place.uid, place.container_id, "checkout", annotations=named))

    def last_events():
        wait_until(lambda: receiver.accepted, "an upload")
        (machine.hotprobe.folder / "last.hotprobe").write_bytes(receiver.accepted[-1].body)
        convert = ["convert", "last.hotprobe", "last.folded", "-e"]
        found = {event: machine.run(*convert, event, status=None).status == 0 for event in ("cpu", "wall")}
        return [event for event, present in found.items() if present]

    annotate()
    target = machine.dotnet("paced 0.2", place=place)
    agent = machine.agent("--server", receiver.url, "--profile", "annotated", *QUICK, env=api.environment)
    assert "hotprobe/profile" in agent.wait_for_state(target.pid, "excluded")["reason"]
    assert not receiver.requests

    annotate(profile="true", service="till", events="wall")
    agent.wait_for_samples(target.pid)
    wait_until(lambda: last_events() == ["wall"], "a chunk of wall time", step=0.1)
    assert receiver.accepted[-1].query["service"] == "till"
    annotate(profile="true", service="till 2", events="cpu,gc")
    wait_until(lambda: last_events() == ["cpu"], "a chunk with the new events", step=0.1)
    assert receiver.accepted[-1].query["service"] == "till 2"

    annotate(profile="true", on="cpu>lots")
    assert (
        "hotprobe/on: the rule 'cpu>lots' does not parse"
        in agent.wait_for_state(target.pid, "excluded")["reason"]
    )
    annotate(profile="true", on="memory>1MB")
    agent.wait_for_process(
        target.pid, lambda row: "memory>1MB fired" in (row["note"] or ""), "the rule to fire"
    )

    annotate(profile="false")
    agent.wait_for_state(target.pid, "excluded")
    wait_until(lambda: not agent.children(), "the worker to end")
    target.assert_as_it_was()


@pytest.mark.full
def test_the_watch_survives_its_end_a_cut_a_new_token_and_410(machine, api, receiver):
    place = machine.pod_place()
    target = machine.php(PACED, 0.01, place=place)

    def rename(service, **options):
        annotations = {"hotprobe/service": service}
        api.put(deployment_pod(place.uid, place.container_id, "blog", annotations=annotations), **options)

    def await_name(service):
        agent.wait_for_process(target.pid, lambda row: row["service"] == service, f"the name {service}")
        wait_until(api.is_watched, "a watch")
        return agent.status()["kubernetes"]["lists"]

    rename("listed")
    agent = machine.agent("--server", receiver.url, *QUICK, env=api.environment)
    assert await_name("listed") == 1
    rename("watched")
    assert await_name("watched") == 1

    api.rotate_token("second-token")
    api.end_watches()
    rename("resumed")
    assert await_name("resumed") == 1
    assert api.requests[-1].query["resourceVersion"] == "102"

    rename("compacted", tell=False)
    api.end_watches()
    assert await_name("compacted") == 2

    api.end_watches(abruptly=True)
    rename("cut")
    await_name("cut")
    assert {request.query["fieldSelector"] for request in api.requests} == {"spec.nodeName=node-1"}
    assert agent.wait_for_state(target.pid, "profiling") and agent.log.count(": profiling") == 1


def await_exclusion(agent, target, cause):
    agent.wait_for_process(
        target.pid, lambda row: row["state"] == "excluded" and cause in row["reason"], cause
    )
    wait_until(lambda: not agent.children(), "no worker")


@pytest.mark.full
def test_a_pod_is_profiled_only_while_an_opt_out_would_be_seen(machine, api, receiver):
    place = machine.pod_place()
    api.refusal = 403
    target = machine.php(PACED, 0.1, place=place)
    agent = machine.agent("--server", receiver.url, *QUICK, env=api.environment)
    await_exclusion(agent, target, "list and watch pods")
    assert "may have opted out" in machine.run("agent", "status").stdout
    api.refusal = None
    await_exclusion(agent, target, "has not listed it")
    assert not receiver.requests and ": profiling" not in agent.log

    api.put(deployment_pod(place.uid, place.container_id, "blog"))
    assert agent.wait_for_samples(target.pid)["labels"]["version"] == "1.4.2"
    api.refusal = 403
    api.end_watches()
    await_exclusion(agent, target, "list and watch pods")


@pytest.mark.full
def test_known_pods_are_left_once_the_api_server_has_been_away_for_a_minute(machine, api, receiver):
    place = machine.pod_place()
    api.put(deployment_pod(place.uid, place.container_id, "blog"))
    target = machine.php(PACED, 0.1, place=place)
    agent = machine.agent("--server", receiver.url, *QUICK, env=api.environment)
    agent.wait_for_samples(target.pid)
    api.refusal = 503
    api.end_watches()
    agent.wait_for(lambda status: status["kubernetes"]["state"] == "failed", "it to notice")
    agent.wait_for_samples(target.pid)
    wait_until(lambda: not agent.children(), "its worker to end", 180, 0.5)
    await_exclusion(agent, target, "503")


def test_without_an_api_server_pods_are_left_alone_unless_kubernetes_is_off(machine, receiver):
    place = machine.pod_place()
    (machine.hotprobe.folder / f"pod-logs/shop_blog-5d9c7b6f8-x2x4z_{place.uid}").mkdir(parents=True)
    target = machine.php(PACED, 0.1, place=place)
    agent = machine.agent("--server", receiver.url, *QUICK)
    await_exclusion(agent, target, "no API server")
    agent.stop()
    assert not receiver.requests
    agent = machine.agent("--server", receiver.url, "--kubernetes", "off", *QUICK)
    assert agent.wait_for_state(target.pid, "profiling")["service"] == "shop/blog"


def test_uploads_wait_while_an_otlp_receiver_refuses_the_token(machine, receiver):
    receiver.answer = (401, b"")
    machine.php(PACED, 0.1)
    agent = machine.agent("--otlp", receiver.url, "--otlp-tenant", "team-a", *QUICK)
    agent.wait_for(lambda status: destination(status)["spooled"] > 1, "a backlog")
    receiver.answer = (200, b"")
    status = agent.wait_for(lambda status: destination(status)["spooled"] == 0 and status, "it to be sent")
    assert destination(status)["dropped"] == 0
    assert receiver.requests[0].body in [request.body for request in receiver.accepted]
    assert receiver.accepted[0].headers["x-scope-orgid"] == "team-a"


@pytest.mark.full
def test_the_samples_of_a_crashed_worker_count_as_lost(machine, cleanup, tmp_path):
    server = cleanup.enter_context(Server(tmp_path / "data"))
    target = machine.php(PACED, 0.5)
    flags = ["--interval", "60s", "--events", "cpu", "--rate", "25", "--listen", "127.0.0.1:0"]
    agent = machine.agent("--server", server.url, *flags)
    agent.wait_for_state(target.pid, "profiling")
    target.wait_for_cpu(1)
    (worker,) = agent.children()
    os.kill(worker, signal.SIGKILL)
    row = agent.wait_for_state(target.pid, "failed")
    assert 5 <= row["lost"] <= 25 * procfs.cpu_seconds(target.pid) * 2
    assert f"{row['lost']} samples are lost" in row["reason"]
    assert agent.metrics()["lost_samples_total"] == row["lost"]

    agent.wait_for_state(target.pid, "profiling")
    agent.stop()
    assert server.get("profile", service="paced").json["quality"]["lost"] >= row["lost"]


@pytest.mark.full
def test_the_perf_engine_takes_wall_time_alone_and_php_is_not_profiled_for_nothing(machine, receiver):
    target = machine.dotnet("paced 0.1")
    agent = machine.agent("--server", receiver.url, "--engine", "perf", "--events", "wall", *QUICK)
    assert agent.wait_for_samples(target.pid)["engine"] == "perf"
    agent.stop()
    os.kill(target.pid, signal.SIGKILL)
    script = machine.php(PACED, 0.1)
    await_exclusion(
        machine.agent("--server", receiver.url, "--events", "alloc", *QUICK), script, "only the events"
    )


def test_nothing_is_lost_while_the_server_is_away_and_the_agent_restarts(machine, cleanup, tmp_path):
    server = cleanup.enter_context(Server(tmp_path / "data"))
    target = machine.php(PACED, 0.9)
    flags = ["--server", server.url, *QUICK]
    agent = machine.agent(*flags)
    agent.wait_for(lambda status: destination(status)["sent"] > 0, "an upload")
    server.stop()
    target.wait_for_cpu(0.4)
    agent.wait_for(lambda status: destination(status)["spooled"] > 2, "the spool to fill")
    os.kill(target.pid, signal.SIGKILL)
    wait_until(lambda: not agent.children(), "the last chunk")
    scans = agent.status()["scan"]["count"]
    before = destination(
        agent.wait_for(lambda status: status["scan"]["count"] > scans + 1 and status, "a status")
    )
    assert before["dropped"] == 0 and before["error"]
    agent.stop()
    spooled = len(os.listdir(machine.hotprobe.folder / "spool/server"))
    assert spooled >= before["spooled"]

    agent = machine.agent(*flags)
    agent.wait_for(lambda status: destination(status)["failures"] > 0, "an attempt")
    server = cleanup.enter_context(Server(tmp_path / "data", "--listen", f"127.0.0.1:{server.port}"))
    after = destination(
        agent.wait_for(lambda status: destination(status)["spooled"] == 0 and status, "the backlog")
    )
    assert (after["sent"], after["dropped"], after["error"]) == (spooled, 0, "")
    assert share(server.folded("paced"), "{main}") == 1


@pytest.mark.full
def test_a_full_spool_and_a_refusal_are_counted_and_a_new_token_is_read(machine, receiver, tmp_path):
    (tmp_path / "token").write_text("old-token-0123456789\r\n")
    receiver.answer = (401, b'{"error": "wrong token"}')
    machine.php(PACED, 0.1)
    flags = ["--token-file", tmp_path / "token", "--spool-size", "16KiB", "--listen", "127.0.0.1:0"]
    agent = machine.agent("--server", receiver.url, *flags, *QUICK)
    status = agent.wait_for(lambda s: destination(s)["dropped_by_reason"]["spool_full"] and s, "a drop")
    assert "wrong token" in destination(status)["error"] and destination(status)["spooled_bytes"] <= 16384
    assert destination(status)["failures"] < destination(status)["spooled"] + destination(status)["dropped"]

    (tmp_path / "token").write_text("new-token-0123456789")
    receiver.answer = (400, b'{"error": "corrupt"}')
    agent.wait_for(lambda s: destination(s)["spooled"] == 0, "the spool to be given up")
    assert agent.metrics()['dropped_uploads_total{destination="server",reason="refused"}'] >= 4
    wait_until(lambda: receiver.requests[-1].headers["authorization"] == "Bearer new-token-0123456789", "it")
    assert receiver.requests[0].headers["authorization"] == "Bearer old-token-0123456789"


def test_mistakes_in_the_settings_are_named(machine, receiver, tmp_path):
    config = tmp_path / "agent.conf"
    config.write_bytes(b"\xef\xbb\xbf# ours\r\nServer = http://127.0.0.1:1\r\n\r\nintervall = 5s\r\n")
    assert "agent.conf, line 4" in machine.run("agent", "--config", config, status=2).stderr
    example = ["agent", "check", "--config", tools.ROOT / "deploy/systemd/agent.conf"]
    assert "--rate: 'fast'" in machine.run(*example, "--rate", "fast", status=2).stderr
    assert "no-such-file" in machine.run(*example, "--token-file", "no-such-file", status=1).stderr
    settings = machine.run(*example, "--rate", "7", "--pyroscope", "https://me:s3cret@127.0.0.1:1", "--json")
    assert (settings.json["rate"], settings.json["interval"]) == (
        "7",
        "10s",
    ) and "s3cret" not in settings.text

    assert "no agent runs" in machine.run("agent", "status", status=1).stderr
    machine.agent("--server", receiver.url)
    assert (
        "another agent runs"
        in machine.run("agent", "--server", receiver.url, "--spool", tmp_path, status=1).stderr
    )


def test_an_agent_without_rights_says_so(machine, receiver):
    machine.dotnet(uid=1654)
    agent = machine.agent("--server", receiver.url, *QUICK, through=["setpriv", "--bounding-set=-all"])
    agent.wait_for(lambda status: status["unreadable"], "it to notice")
    assert "SYS_PTRACE" in machine.run("agent", "status").stdout
