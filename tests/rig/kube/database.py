"""A ClickHouse beside the node, which pods reach through a service."""

import contextlib
import urllib.parse

from rig.clickhouse import PASSWORD, USER, Node
from rig.kube.cluster import Cluster
from rig.kube.walls import NODE_ADDRESS


class Database:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster = cluster
        password = urllib.parse.quote(PASSWORD, safe="")
        self.url = f"clickhouse://{USER}:{password}@clickhouse.{namespace}.svc:8123/profiles"
        with contextlib.ExitStack() as stack:
            self._node = cluster.inside_network(lambda: Node(stack))
            self.start()
            self._add_service(namespace)
            self._stack = stack.pop_all()

    def _add_service(self, namespace: str) -> None:
        metadata = {"name": "clickhouse", "namespace": namespace}
        self._cluster.apply(
            {
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": metadata,
                "spec": {"ports": [{"port": 8123}]},
            },
            {
                "apiVersion": "discovery.k8s.io/v1",
                "kind": "EndpointSlice",
                "metadata": {**metadata, "labels": {"kubernetes.io/service-name": "clickhouse"}},
                "addressType": "IPv4",
                "endpoints": [{"addresses": [NODE_ADDRESS]}],
                "ports": [{"port": self._node.port}],
            },
        )

    def start(self) -> None:
        self._cluster.inside_network(lambda: self._node.start(NODE_ADDRESS))
        self._cluster.inside_network(self._node.wait)

    def kill(self) -> None:
        self._node.kill()

    def sql(self, query: str) -> str:
        return self._cluster.inside_network(lambda: self._node.sql(query))

    def close(self) -> None:
        self._stack.close()
