"""On a real API server, kubelet and containerd. All tests share one cluster and one shop."""

import contextlib
import csv
import json
import os
import shlex
import signal
import time
import urllib.error

import pytest
from rig import tools
from rig.child import Child
from rig.hotprobe import BINARY
from rig.kube.chart import INTERVAL_S, RATE_HZ, Release
from rig.kube.client import IN_TOOLS, Client
from rig.kube.cluster import PATIENCE_S, Cluster, eventually
from rig.kube.database import Database
from rig.kube.shop import Shop, lone_pod, namespace
from rig.profile import Stacks, sampling_margin
from rig.route import await_line
from rig.shares import JOB

PRICE, AUDIT = "Workloads.Orders.Price", "Workloads.Orders.Audit"


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as running:
        running.apply(namespace("tools", "privileged"))
        yield running


@pytest.fixture(scope="module")
def shop(cluster):
    with cluster.described_on_failure():
        return Shop(cluster)


@pytest.fixture(autouse=True)
def describe_cluster_on_failure(request, cluster):
    failures = request.session.testsfailed
    yield
    if request.session.testsfailed > failures:
        print(cluster.describe())


@pytest.fixture
def client(hotprobe, cluster):
    return Client(hotprobe, cluster)


def short_lived(cluster):
    return cluster.get("jobs,pods", "-A", "-l", "app.kubernetes.io/component=on-demand")["items"]


def await_no_short_lived(cluster):
    eventually(lambda: not short_lived(cluster), "the short-lived pod and its job to go")


class TestWithNothingInstalled:
    def test_a_deployment_is_recorded_through_a_pod_that_goes_away(self, cluster, shop, client):
        result = client.record(shop, "deploy/checkout", *IN_TOOLS, "-o", "all.hotprobe", "-o", "all.folded")
        assert "has no agent" in result.stderr and "(2 pods)" in result.stderr
        assert "verified clean" in result.stdout
        assert PRICE in Stacks.from_folded(client.folder / "all.folded").names
        threads = client.local("report", "all.hotprobe", "--view", "threads", "--json").json["rows"]
        assert [row["name"] for row in threads].count("orders") == 2
        shop.assert_as_it_was()
        await_no_short_lived(cluster)

    @pytest.mark.full
    def test_the_pod_goes_away_when_the_client_is_killed(self, cluster, shop, client):
        run = client.start_sampling("record", f"pod/{shop.pods('checkout')[0]}", "-d", "30m", *IN_TOOLS)
        assert shop.traces()
        job, pod = short_lived(cluster)
        assert "activeDeadlineSeconds" not in job["spec"]
        rights = pod["spec"]["containers"][0]["securityContext"]
        assert rights["capabilities"] == {
            "drop": ["ALL"],
            "add": ["SYS_PTRACE", "DAC_OVERRIDE", "SETUID", "SETGID"],
        }
        run.kill(signal.SIGKILL)
        await_no_short_lived(cluster)
        shop.assert_as_it_was()

    @pytest.mark.full
    def test_the_pod_goes_away_when_the_client_falls_silent(self, cluster, shop, client):
        run = client.start_sampling("record", f"pod/{shop.pods('checkout')[0]}", "-d", "30m", *IN_TOOLS)
        assert shop.traces()
        run.kill(signal.SIGSTOP)
        await_no_short_lived(cluster)
        shop.assert_as_it_was()

    @pytest.mark.full
    def test_the_job_ends_when_the_client_dies_before_the_command_begins(self, cluster, shop, client):
        run = client.start("record", f"pod/{shop.pods('checkout')[0]}", "-d", "30m", *IN_TOOLS)
        await_line(run, "starting the job")
        run.kill(signal.SIGKILL)
        assert short_lived(cluster)[0]["spec"]["activeDeadlineSeconds"] <= 240
        await_no_short_lived(cluster)

    def test_pod_security_is_explained(self, cluster, shop, client):
        error = client("dump", "deploy/blog", status=1).stderr
        assert "Pod Security enforces the level restricted" in error and "--agent-namespace" in error
        assert not short_lived(cluster)

    @pytest.mark.full
    def test_an_image_that_the_node_lacks_is_explained(self, cluster, shop, client):
        error = client("dump", "deploy/blog", *IN_TOOLS, "--image", "localhost/absent:1", status=1).stderr
        assert "cannot get the image localhost/absent:1" in error and "make image" in error
        await_no_short_lived(cluster)

    def test_wrong_names_are_explained(self, shop, client):
        (blog,) = shop.pods("blog")
        assert '"absent" not found' in client("dump", "pod/absent", status=1).stderr
        assert "no running pod was found" in client("dump", "-l", "app=absent", status=1).stderr
        assert "it has app, proxy" in client("dump", f"pod/{blog}", "-c", "web", status=1).stderr


def grant(cluster, space, verb, resource):
    name = f"{verb}-{resource.replace('/', '-')}"
    cluster.kubectl("create", "role", name, "-n", space, f"--verb={verb}", f"--resource={resource}")
    cluster.kubectl("create", "rolebinding", name, "-n", space, f"--role={name}", "--user=guest")
    kind, _, part = resource.partition("/")
    question = ["auth", "can-i", verb, kind, f"--subresource={part}", "-n", space, "--as=guest"]
    eventually(lambda: cluster.succeeds("kubectl", *question), "the right to take effect")


def await_next_profile(release):
    """Returns a time before it."""
    start = int(time.time()) + 1
    eventually(lambda: release.ask("chart", service="shop/blog", **{"from": start})["points"], "a profile")
    return start


def await_unbroken(release, start):
    end = int(time.time())

    def covered():
        """Each profile must begin, to the second, where the one before it ends."""
        points = release.ask("chart", service="shop/blog", step=1, **{"from": start})["points"]
        gaps = [b["time"] - a["time"] - a["duration"] / 1e9 for a, b in zip(points, points[1:])]
        return points[-1]["time"] >= end and all(abs(gap) < INTERVAL_S / 2 + 0.01 for gap in gaps)

    eventually(covered, "profiles for the whole time")


class TestWithTheChart:
    @pytest.fixture(scope="class")
    def release(self, cluster, shop):
        with cluster.described_on_failure():
            installed = Release(cluster)
            installed.await_profiling(shop.pods())
        yield installed
        installed.uninstall()
        installed.delete_data()

    def test_the_server_has_hot_methods_and_pod_labels(self, release, shop):
        assert release.await_cpu(1, service="shop/checkout")["rows"][0]["name"] == PRICE
        assert release.await_cpu(1, service="shop/blog")["rows"][0]["name"] == "step"
        for app, runtime in (("checkout", "dotnet"), ("blog", "php")):
            for pod in shop.pods(app):
                release.await_cpu(0.01, service=f"shop/{app}", label=f"pod={pod}")
            labels = release.ask("processes", service=f"shop/{app}")["labels"]
            assert sorted(labels["pod"]) == shop.pods(app)
            expected = {"namespace": "shop", "workload": app, "container": "app", "node": "node1"}
            expected |= {"version": "1", "label.team": "web", "runtime": runtime}
            assert {key: labels[key] for key in expected} == {key: [value] for key, value in expected.items()}

    def test_the_server_has_thread_lifecycles(self, release, shop, hotprobe):
        selector = {"service": "shop/checkout", "label": f"pod={shop.pods('checkout')[0]}"}
        release.await_cpu(0.5, **selector)
        recording = release.download("profile", format="hotprobe", detail="timeline", **selector)
        (hotprobe.folder / "range.hotprobe").write_bytes(recording)
        rows = hotprobe("report", "range.hotprobe", "--view", "lifecycle", "--json").json["rows"]
        assert [row["destroyed_ns"] for row in rows if row["name"] == "orders"] == [None]
        workers = [
            row
            for row in rows
            if row["name"].startswith("short-lived-worker-number-") and row["destroyed_exact"]
        ]
        assert len(workers) >= 2

    @pytest.mark.full
    def test_shares_are_true_for_work_that_starts_at_a_fixed_rate(self, cluster, release, shop):
        with lone_pod(cluster, "paced", "arrivals fixed 8000 5000") as pod:
            release.await_profiling([*shop.pods(), "paced"])
            before = pod.ask("arrivals-truth")
            for seconds in range(10, 60, 10):
                rows = {row["name"]: row for row in release.await_cpu(seconds, service="shop/paced")["rows"]}
            used = {name: spent - before[name] for name, spent in pod.ask("arrivals-truth").items()}
        samples = round(rows[JOB]["total"] * RATE_HZ / 1e9)
        for name, spent in used.items():
            true, sampled = spent / sum(used.values()), rows[name]["total"] / rows[JOB]["total"]
            print(f"{name}: {sampled:.1%} of {samples} samples, and truly {true:.1%}")
            assert abs(sampled - true) < 0.02 + sampling_margin(true, samples)

    def test_the_agents_token_cannot_read(self, release):
        with pytest.raises(urllib.error.HTTPError) as refusal:
            release.download("services", token="write-token")
        assert refusal.value.code in (401, 403)

    def test_a_pod_is_recorded_through_the_agent_that_is_profiling_it(self, cluster, release, shop, client):
        release.await_profiling(shop.pods())
        result = client.record(shop, f"pod/{shop.pods('checkout')[0]}", "-o", "one.folded")
        assert "has no agent" not in result.stderr and not short_lived(cluster)
        assert PRICE in Stacks.from_folded(client.folder / "one.folded").names
        release.await_profiling(shop.pods())

    @pytest.mark.full
    def test_a_recording_of_a_pod_goes_to_the_server_through_a_forward(
        self, cluster, release, shop, client, cleanup
    ):
        forward = "kubectl -n hotprobe port-forward service/hotprobe-server 7070".split()
        assert "Forwarding" in cleanup.enter_context(Child([*cluster.through, *forward])).stdout.next()
        for name in ("write-token", "ca.crt"):
            (client.folder / name).write_text(release.secret()[name])
        server = ["--server", "https://localhost:7070", "--token-file", "write-token", "--ca-file", "ca.crt"]
        pod = shop.pods("checkout")[0]
        client.record(shop, f"pod/{pod}", *server, "--service", "incident")
        assert PRICE in [row["name"] for row in release.ask("profile", service="incident")["rows"]]
        assert release.ask("processes", service="incident")["labels"]["pod"] == [pod]

    def test_dump_and_doctor(self, release, shop, client):
        assert "descend" in client("dump", f"pod/{shop.pods('blog')[0]}", "--process", "split.php").stdout
        dumps = client("dump", "deploy/checkout", "--json").json
        assert [dump["pod"] for dump in dumps] == shop.pods("checkout")
        assert all("orders" in json.dumps(dump) for dump in dumps)
        checkups = client("doctor", "-l", "team=web", "--json").json
        assert {c["pod"]: c["cpu_quota"]["cores"] for c in checkups if c["ok"]} == {
            pod: 0.1 if pod.startswith("blog") else 1 for pod in shop.pods()
        }
        error = client("dump", f"pod/{shop.pods('blog')[0]}", "-c", "proxy", status=1).stderr
        assert "no .NET or PHP process runs in container proxy" in error

    def test_why_examines_each_replica(self, release, shop, client):
        report = client("why", "-l", "team=web", "-d", "3s", "-o", "seen.hotprobe", "--json").json
        assert sorted(report["replicas"]) == shop.pods()
        (throttled,) = (
            each
            for each in report["findings"]
            if each["kind"] == "cpu_throttling" and "0.1 cores" in each["title"]
        )
        (blog,) = shop.pods("blog")
        assert blog in throttled["replicas"] and f"seen.{blog}.hotprobe" in throttled["next"]
        assert len(list(client.folder.glob("seen.*.hotprobe"))) == 3

    def test_top_merges_the_replicas(self, release, shop, client):
        run = client.start_sampling("top", "deploy/checkout", "--json")

        def shows_both():
            line = run.stdout.next(PATIENCE_S)
            assert line, run.stderr.text(wait_for_end=5)
            return PRICE in line and [row["name"] for row in json.loads(line)["threads"]].count("orders") == 2

        eventually(shows_both, "a hot method and both pods' threads")
        run.kill(signal.SIGINT)
        run.finish(0, PATIENCE_S)

    def test_trace(self, release, shop, client):
        calls = client(
            "trace", "deploy/blog", "descend", "heavy", "--slower-than", "1ms", "-n", "2", "--json"
        ).stdout
        assert {json.loads(line)["pod"] for line in calls.splitlines()} == set(shop.pods("blog"))
        words = [
            "--selector",
            "team=web",
            "--slower-than",
            "1ms",
            "-n",
            "5",
            "-o",
            "calls.hotprobe",
            "--json",
        ]
        summary = client("trace", *words).json
        assert summary["stays"] == 5 * len(shop.pods())
        report = client.local("report", "calls.hotprobe").stdout
        assert all(f"pod {pod}" in report for pod in shop.pods())

    def test_counters_of_all_replicas_make_one_file(self, release, shop, client):
        def pods_in_file():
            path = client.folder / "all.csv"
            rows = csv.DictReader(path.read_text().splitlines()) if path.exists() else []
            return sorted({row["Pod"] for row in rows})

        run = client.start("counters", "deploy/checkout", "-d", "30m", "-o", "all.csv")
        eventually(lambda: len(pods_in_file()) >= 2 or run.process.poll() is not None, "both pods' counters")
        assert run.process.poll() is None, run.stderr.text(wait_for_end=5)
        run.kill(signal.SIGINT)
        run.finish(0, PATIENCE_S)
        assert pods_in_file() == shop.pods("checkout")

    @pytest.mark.full
    def test_a_terminal_gets_the_screen_and_its_keys_reach_the_node(self, cluster, release, shop):
        words = ["TERM=xterm", BINARY, "counters", f"pod/{shop.pods('checkout')[0]}", "-n", "shop"]
        command = shlex.join(map(str, [*cluster.through, *words]))
        with Child(
            ["script", "--quiet", "--flush", "--return", "--command", command, "/dev/null"]
        ) as terminal:
            eventually(lambda: "Reading the counters" in terminal.stdout.text(), "the command to start")
            terminal.send("q")
            assert terminal.process.wait(PATIENCE_S) in (0, 1)  # 1 if no counter had a value yet
            shown = terminal.stdout.text(wait_for_end=5)
        assert 0 <= shown.index("\x1b[?1049h") < shown.index("\x1b[?1049l")

    def test_heaps_are_summed_saved_and_compared_here(self, release, shop, client):
        pods = shop.pods("checkout")
        total = client("heap", "deploy/checkout", "-o", "before.gcdump", "--json").json
        heaps = [client.local("heap", f"before.{pod}.gcdump", "--json").json for pod in pods]
        assert total["objects"] == sum(heap["objects"] for heap in heaps) > 0
        grown = client("heap", f"pod/{pods[0]}", "--base", f"before.{pods[0]}.gcdump", "--json").json
        assert grown["base"]["objects"] == heaps[0]["objects"]

    @pytest.mark.full
    def test_rbac_is_explained(self, cluster, release, shop, client):
        def as_guest(status):
            return client("dump", f"pod/{shop.pods('blog')[0]}", "--context", "guest", status=status)

        assert "RBAC does not let guest get pods in the namespace shop" in as_guest(1).stderr
        grant(cluster, "shop", "get", "pods")
        assert "RBAC does not let guest create pods in the namespace shop" in as_guest(1).stderr
        grant(cluster, "hotprobe", "list", "pods")
        grant(cluster, "hotprobe", "get", "pods")
        error = as_guest(1).stderr
        assert "create pods/exec in the namespace hotprobe" in error and "root on their nodes" in error
        grant(cluster, "hotprobe", "create", "pods/exec")
        assert "descend" in as_guest(0).stdout

    def test_it_is_a_kubectl_plugin(self, cluster, release, shop):
        folder = tools.scratch()
        (folder / "kubectl-hotprobe").symlink_to(BINARY)
        path = f"PATH={folder}:{cluster.env['PATH']}"
        assert "descend" in cluster.run(path, "kubectl", "hotprobe", "dump", "deploy/blog", "-n", "shop")

    @pytest.mark.full
    def test_a_slower_version_shows_in_the_diff(self, release, shop):
        release.await_cpu(1, service="shop/checkout", label="version=1")
        shop.assert_never_restarted()
        shop.roll_checkout(2)
        release.await_cpu(2, service="shop/checkout", label="version=2")
        grown = release.ask("diff", service="shop/checkout", label="version=2", base_label="version=1")[
            "rows"
        ][0]
        assert grown["name"] == AUDIT and not grown["self"]["noise"]

    @pytest.mark.full
    def test_nothing_is_lost_while_the_server_is_away(self, release, shop):
        release.await_profiling(shop.pods())
        start = await_next_profile(release)
        release.scale_server(0)
        eventually(
            lambda: release.status()["destinations"][0]["spooled"] >= 3 * len(shop.pods()), "a backlog"
        )
        release.scale_server(1)
        await_unbroken(release, start)
        assert release.status()["destinations"][0]["dropped"] == 0

    @pytest.mark.full
    def test_profiling_goes_on_after_the_agent_is_killed(self, cluster, release, shop):
        def agent():
            return release.pods("agent")[0]["status"]["containerStatuses"][0]

        release.await_profiling(shop.pods())
        before = agent()
        assert before["restartCount"] == 0
        cluster.kill_container(before["containerID"])
        eventually(lambda: agent()["restartCount"] == 1 and agent()["ready"], "the next agent")
        since = {"from": int(time.time()) + 1}
        for service in ("shop/checkout", "shop/blog"):
            release.await_cpu(0.1, service=service, **since)
        shop.assert_never_restarted()

    @pytest.mark.full
    def test_an_upgrade_keeps_tokens_and_profiles(self, release, shop):
        secret = release.secret()
        assert len({secret["read-token"], secret["write-token"]}) == 2
        until = {"to": int(time.time())}
        release.upgrade("agent.config.labels=cluster=rig", "server.retention=7d")
        assert release.secret() == secret
        release.await_cpu(0.01, service="shop/blog", label="cluster=rig")
        assert release.ask("profile", service="shop/blog", **until)["total"] > 0

    @pytest.mark.full
    def test_a_token_is_replaced_as_the_manual_says(self, cluster, release, shop):
        old = release.secret()
        removal = '--patch=[{"op": "remove", "path": "/data/write-token"}]'
        cluster.kubectl("patch", "secret", "hotprobe", "-n", "hotprobe", "--type=json", removal)
        release.upgrade()
        release.scale_server(0)
        release.scale_server(1)
        assert [key for key, value in release.secret().items() if value != old[key]] == ["write-token"]
        release.await_cpu(0.1, service="shop/checkout", **{"from": int(time.time()) + 1})

    def test_uninstalling_leaves_only_the_data_which_the_next_release_finds(self, cluster, release, shop):
        release.await_profiling(shop.pods())
        assert shop.traces()
        past = {"service": "shop/checkout", "to": int(time.time())}
        total = release.await_cpu(0.1, **past)["total"]
        release.uninstall()
        shop.assert_as_it_was()
        kinds = "all,configmaps,secrets,serviceaccounts,pvc,clusterroles,clusterrolebindings"
        selector = "--selector=app.kubernetes.io/name=hotprobe"
        eventually(
            lambda: [item["kind"] for item in cluster.get(kinds, "-A", selector)["items"]]
            == ["PersistentVolumeClaim"],
            "all but the claim to go",
        )
        assert os.listdir(cluster.root / "run/hotprobe") == []
        assert Release(cluster).ask("profile", **past)["total"] >= total


@pytest.mark.full
class TestWithClickHouse:
    @pytest.fixture(scope="class")
    def database(self, cluster):
        with contextlib.closing(Database(cluster, "tools")) as running:
            yield running

    @pytest.fixture(scope="class")
    def release(self, cluster, shop, database):
        with cluster.described_on_failure():
            shop.roll_checkout(1)  # an earlier test leaves version 2
            installed = Release(cluster, f"server.clickhouse.url={database.url}", "server.replicas=2")
        yield installed
        installed.uninstall()

    def test_both_servers_answer_from_the_database(self, cluster, release, database):
        assert not cluster.get("pvc", "-n", "hotprobe")["items"]
        assert "p%40ss" not in cluster.kubectl("get", "pods,deployments", "-n", "hotprobe", "--output=json")
        for release.server_index in (1, 0):
            assert release.await_cpu(1, service="shop/checkout")["rows"][0]["name"] == PRICE
            assert release.await_cpu(0.3, service="shop/blog")["rows"][0]["name"] == "step"
        assert int(database.sql("SELECT sum(rows) FROM system.parts WHERE database = 'profiles'")) > 0

    def test_uploads_wait_while_the_database_is_away(self, release, database, shop):
        release.await_profiling(shop.pods())
        start = await_next_profile(release)
        database.kill()
        eventually(
            lambda: release.status()["destinations"][0]["spooled"] >= 4 * len(shop.pods()), "a backlog"
        )
        database.start()
        release.scale_server(2)
        await_unbroken(release, start)
        assert release.status()["destinations"][0]["dropped"] == 0
        assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in release.pods("server")] == [
            0,
            0,
        ]

    def test_a_secret_of_the_user_replaces_the_url(self, cluster, release, database):
        until = {"to": int(time.time())}
        cluster.kubectl(
            "create", "secret", "generic", "own", "-n", "hotprobe", f"--from-literal=url={database.url}"
        )
        release.upgrade("server.clickhouse.existingSecret=own", "server.replicas=2")
        release.scale_server(2)
        assert not cluster.succeeds("kubectl", "get", "secret", "hotprobe-clickhouse", "-n", "hotprobe")
        assert release.ask("profile", service="shop/checkout", **until)["total"] >= 1e9
        release.await_cpu(0.1, service="shop/checkout", **{"from": int(time.time()) + 1})


@pytest.mark.full
def test_without_tls_and_on_a_claim_that_outlives_the_release(cluster, shop):
    cluster.apply(namespace("hotprobe", "privileged"))
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "12Gi"}}}
    metadata = {"name": "own", "namespace": "hotprobe"}
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec})
    release = Release(cluster, "server.tls=false", "server.volume.existingClaim=own")
    assert "ca.crt" not in release.secret()
    assert release.await_cpu(0.1, service="shop/checkout")["rows"]
    release.uninstall()
    assert cluster.get("pvc", "own", "-n", "hotprobe")["status"]["phase"] == "Bound"


@pytest.mark.full
def test_the_plain_manifest_installs_as_the_manual_says(cluster, shop, tmp_path):
    manual = (tools.ROOT / "docs/kubernetes.md").read_text()
    script = manual.split("### Without Helm")[1].split("```")[1].removeprefix("sh")
    (tmp_path / "deploy").symlink_to(tools.ROOT / "deploy")
    release = Release(
        cluster, script=f"cd {tmp_path}\n" + script.replace("registry.example.com", "localhost")
    )
    assert release.await_cpu(0.1, service="shop/checkout")["rows"]
