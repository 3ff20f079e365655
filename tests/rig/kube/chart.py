"""The chart, installed in the cluster, and its server's API."""

import base64
import json
import secrets
import ssl
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Sequence
from typing import Any

from rig import tools
from rig.kube.cluster import PATIENCE_S, Cluster, eventually
from rig.kube.walls import NODE

CHART = tools.ROOT / "deploy/helm/hotprobe"
NAMESPACE = "hotprobe"
INTERVAL_S = 2
RATE_HZ = 99

# Short waits, and enough samples in them.
VALUES = [f"agent.config.interval={INTERVAL_S}s", f"agent.config.rate={RATE_HZ}"]


def _values(settings: Sequence[str]) -> list[str]:
    return [f"--set={setting}" for setting in (*VALUES, *settings)]


def _add_volume(cluster: Cluster) -> None:
    """The cluster has no provisioner."""
    name = f"volume-{secrets.token_hex(4)}"
    (cluster.root / "var/lib" / name).mkdir()
    on_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}]}
    spec = {
        "capacity": {"storage": "20Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": f"/var/lib/{name}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [on_node]}},
    }
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})


class Release:
    def __init__(self, cluster: Cluster, *settings: str, script: str = "") -> None:
        """`script` installs it in place of Helm."""
        self._cluster = cluster
        _add_volume(cluster)
        if script:
            cluster.run("sh", "-ec", script)
            self.scale_server(1)
        else:
            self._helm("install", "hotprobe", CHART, "--create-namespace", *_values(settings))
        self._secret = self.secret()
        self.server_index = 0  # which of the replicas is asked

    def _helm(self, *words: object) -> None:
        self._cluster.run("helm", *words, "--namespace", NAMESPACE, "--wait", f"--timeout={PATIENCE_S:g}s")

    def upgrade(self, *settings: str) -> None:
        self._helm("upgrade", "hotprobe", CHART, *_values(settings))

    def uninstall(self) -> None:
        self._helm("uninstall", "hotprobe", "--ignore-not-found")
        eventually(lambda: not self.pods("agent") and not self.pods("server"), "the chart's pods to go")

    def delete_data(self) -> None:
        self._cluster.kubectl("delete", "pvc", "hotprobe-server", "-n", NAMESPACE, "--ignore-not-found")

    def secret(self) -> dict[str, str]:
        data = self._cluster.get("secret", "hotprobe", "-n", NAMESPACE)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def pods(self, component: str) -> list[Any]:
        selector = f"--selector=app.kubernetes.io/component={component}"
        return list(self._cluster.get("pods", "-n", NAMESPACE, selector)["items"])

    def scale_server(self, replicas: int) -> None:
        self._cluster.kubectl("scale", "-n", NAMESPACE, "deploy/hotprobe-server", f"--replicas={replicas}")

        def ready() -> list[bool]:
            statuses = (pod["status"].get("containerStatuses", []) for pod in self.pods("server"))
            return [bool(status) and status[0]["ready"] for status in statuses]

        eventually(lambda: ready() == [True] * replicas, f"{replicas} servers")

    def status(self) -> Any:
        """The agent's; None while none runs."""
        words = (
            f"kubectl exec -n {NAMESPACE} daemonset/hotprobe-agent -- hotprobe agent status --json".split()
        )
        done = subprocess.run([*self._cluster.through, *words], capture_output=True, timeout=PATIENCE_S)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def await_profiling(self, pods: list[str]) -> None:
        def profiled() -> list[str]:
            processes = (self.status() or {}).get("processes", [])
            return sorted(p["labels"].get("pod", "") for p in processes if p["state"] == "profiling")

        eventually(lambda: profiled() == pods, f"the agent to profile {pods}")

    def download(self, route: str, token: str = "read-token", **parameters: object) -> bytes:
        """Over TLS, checked against the chart's own authority, if it has one."""
        server = self.pods("server")[self.server_index]
        trust = ssl.create_default_context(cadata=self._secret.get("ca.crt"))
        scheme = "https" if "ca.crt" in self._secret else "http"
        trust.check_hostname = False  # the agent checks the name; we know the pod only by its address
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        )
        query = urllib.parse.urlencode(parameters, doseq=True)
        request = urllib.request.Request(
            f"{scheme}://{server['status']['podIP']}:7070/api/v1/{route}?{query}",
            headers={"Authorization": f"Bearer {self._secret[token]}"},
        )
        return self._cluster.inside_network(lambda: bytes(opener.open(request, timeout=PATIENCE_S).read()))

    def ask(self, route: str, **parameters: object) -> Any:
        return json.loads(self.download(route, "read-token", **parameters))

    def await_cpu(self, seconds: float, **selector: object) -> Any:
        def enough() -> Any:
            profile = self.ask("profile", event="cpu", **selector)
            return profile if profile["total"] >= seconds * 1e9 else None

        return eventually(enough, f"{seconds} s of CPU time for {selector}")
