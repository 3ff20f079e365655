"""hotprobe on the user's machine, with the namespace of the shop."""

import signal

from rig.hotprobe import Hotprobe, Result, Run
from rig.kube.cluster import PATIENCE_S, Cluster, eventually
from rig.kube.shop import Shop

IN_TOOLS = ("--agent-namespace", "tools")


class Client:
    def __init__(self, hotprobe: Hotprobe, cluster: Cluster) -> None:
        self.local = hotprobe
        self.folder = hotprobe.folder
        self._through = [
            *cluster.through,
            f"KUBECONFIG={cluster.state}/admin.conf:{cluster.state}/guest.conf",
        ]

    def start(self, *words: object) -> Run:
        return self.local.start(*words, "--namespace", "shop", through=self._through)

    def __call__(self, *words: object, status: int = 0) -> Result:
        return self.start(*words).finish(status, PATIENCE_S)

    def start_sampling(self, *words: object) -> Run:
        run = self.start(*words)
        eventually(lambda: "Sampling" in run.stderr.text() or run.process.poll() is not None, "sampling")
        assert run.process.poll() is None, run.stderr.text(wait_for_end=5)
        return run

    def record(self, shop: Shop, *words: object) -> Result:
        """Until every pod of the shop has done some work, however long that takes."""
        run = self.start_sampling("record", "-d", "30m", *words)
        shop.wait_for_cpu(0.3)
        run.kill(signal.SIGINT)
        return run.finish(0, PATIENCE_S)
