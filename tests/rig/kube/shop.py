"""What gets profiled in the cluster: a .NET and a PHP deployment, under the restricted policy."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig import procfs
from rig.kube import images
from rig.kube.cluster import Cluster, eventually

NAMESPACE = "shop"
REPLICAS = {"checkout": 2, "blog": 1}


def namespace(name: str, level: str) -> dict[str, Any]:
    labels = {"pod-security.kubernetes.io/enforce": level}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def _container(name: str, image: str, arguments: list[str], cores: str) -> dict[str, Any]:
    return {
        "name": name,
        "image": image,
        "args": arguments,
        "stdin": True,  # the .NET workload ends with its input
        "env": [{"name": "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "value": "1"}],
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        "resources": {"requests": {"cpu": "20m"}, "limits": {"cpu": cores, "memory": "512Mi"}},
        "securityContext": {
            "runAsUser": 1654,
            "runAsNonRoot": True,
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _deployment(name: str, *containers: dict[str, Any]) -> dict[str, Any]:
    pod = {
        "containers": containers,
        "volumes": [{"name": "tmp", "emptyDir": {}}],
        "terminationGracePeriodSeconds": 1,
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {
            "replicas": REPLICAS[name],
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name, "team": "web"}}, "spec": pod},
        },
    }


def _checkout(version: int) -> dict[str, Any]:
    """Version 2 spends more time in Orders.Audit."""
    commands = [f"orders {1 if version == 1 else 24}", "thread-churn 2 300", "use-pool"]
    return _deployment("checkout", _container("app", f"{images.DOTNET}:{version}", commands, "1"))


def _blog() -> dict[str, Any]:
    sidecar = _container("proxy", images.PAUSE, [], "100m")
    return _deployment("blog", sidecar, _container("app", images.PHP, ["/app/split.php"], "100m"))


def _traces_in(pid: int) -> list[str]:
    found = [*procfs.mapped_files(pid), *procfs.descriptors(pid), *procfs.thread_names(pid)]
    for place in ("tmp", "dev"):
        for _, folders, files in os.walk(f"/proc/{pid}/root/{place}"):
            found += folders + files
    return [name for name in found if "hotprobe" in Path(name).name]


class LonePod:
    """The .NET workload in a pod of its own, which is also the name of its service."""

    def __init__(self, cluster: Cluster, name: str, *commands: str) -> None:
        self._root = cluster.root
        self._logs = f"var/log/pods/{NAMESPACE}_{name}_*/app/*.log"
        app = _container("app", f"{images.DOTNET}:1", list(commands), "1")
        spec = _deployment("checkout", app)["spec"]["template"]["spec"]
        metadata = {"name": name, "namespace": NAMESPACE}
        cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        eventually(self._answers, f"pod {name} to run")

        def container_id() -> str:
            statuses = cluster.get("pod", name, "-n", NAMESPACE)["status"].get("containerStatuses", [{}])
            return str(statuses[0].get("containerID", ""))

        [self.pid] = cluster.pids_of(eventually(container_id, "the container's id"))

    def _answers(self) -> list[Any]:
        lines = [line for log in self._root.glob(self._logs) for line in log.read_text().splitlines()]
        return [json.loads(line.partition(" stdout F ")[2]) for line in lines if " stdout F " in line]

    def ask(self, command: str) -> Any:
        answered = len(self._answers())
        Path(f"/proc/{self.pid}/fd/0").write_text(command + "\n")
        return eventually(lambda: self._answers()[answered:], f"the answer to {command}")[0]


@contextlib.contextmanager
def lone_pod(cluster: Cluster, name: str, *commands: str) -> Iterator[LonePod]:
    try:
        yield LonePod(cluster, name, *commands)
    finally:
        cluster.kubectl("delete", "pod", name, "-n", NAMESPACE, "--ignore-not-found")


class Shop:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        cluster.apply(namespace(NAMESPACE, "restricted"), _blog())
        self.roll_checkout(1)

    def roll_checkout(self, version: int) -> None:
        self._cluster.apply(_checkout(version))
        eventually(lambda: self._is_up(version), f"version {version} of the shop to run")
        self._started = self._containers()

    def _is_up(self, version: int) -> bool:
        apps = self._containers()
        names = sorted(status["image"] for status in apps.values() if "running" in status["state"])
        wanted = [f"{images.DOTNET}:{version}"] * REPLICAS["checkout"] + [images.PHP]
        return len(apps) == len(wanted) and names == wanted and all("ready" in self._log(pod) for pod in apps)

    def _log(self, pod: str) -> str:
        logs = self._cluster.root.glob(f"var/log/pods/{NAMESPACE}_{pod}_*/app/*.log")
        return "".join(log.read_text() for log in logs)

    def _containers(self) -> dict[str, Any]:
        """The status of each pod's container "app", with the image that was asked for."""
        containers = {}
        for pod in self._cluster.get("pods", "-n", NAMESPACE)["items"]:
            statuses = [s for s in pod["status"].get("containerStatuses", []) if s["name"] == "app"]
            image = pod["spec"]["containers"][-1]["image"]
            containers[pod["metadata"]["name"]] = {"state": {}, **(statuses or [{}])[0], "image": image}
        return containers

    def pods(self, app: str = "") -> list[str]:
        return sorted(name for name in self._started if name.startswith(app))

    def _pids(self) -> list[int]:
        ids = [status["containerID"] for status in self._started.values()]
        pids = [pid for container in ids for pid in self._cluster.pids_of(container)]
        assert len(pids) == len(ids), "each target is one process"
        return pids

    def wait_for_cpu(self, seconds: float) -> None:
        goals = {pid: procfs.cpu_seconds(pid) + seconds for pid in self._pids()}
        eventually(
            lambda: all(procfs.cpu_seconds(pid) >= goal for pid, goal in goals.items()), "the shop's work"
        )

    def traces(self) -> list[str]:
        """Whatever of hotprobe is in a target or among its files."""
        return [trace for pid in self._pids() for trace in _traces_in(pid)]

    def assert_never_restarted(self) -> None:
        now = {
            pod: (status["containerID"], status["restartCount"]) for pod, status in self._containers().items()
        }
        assert now == {pod: (status["containerID"], 0) for pod, status in self._started.items()}

    def assert_as_it_was(self) -> None:
        self.assert_never_restarted()
        assert self.traces() == []
