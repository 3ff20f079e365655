"""The first process of the cluster's namespaces: it starts the control plane and the kubelet."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from rig.child import wait_until
from rig.kube import settings, walls
from rig.kube.walls import NODE, NODE_ADDRESS, POD_RANGE, SERVICE_RANGE

START_S = 600

ETCD = """etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380"""
API_SERVER = f"""kube-apiserver --etcd-servers http://127.0.0.1:2379 --authorization-mode Node,RBAC
    --advertise-address {NODE_ADDRESS} --bind-address {NODE_ADDRESS}
    --service-cluster-ip-range {SERVICE_RANGE}
    --tls-cert-file api.crt --tls-private-key-file api.key --client-ca-file ca.crt
    --kubelet-client-certificate admin.crt --kubelet-client-key admin.key
    --kubelet-preferred-address-types InternalIP --service-account-issuer https://kubernetes.default.svc
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key"""
# A node that is slow for a while, on a loaded machine, must not lose its pods.
CONTROLLERS = """kube-controller-manager --kubeconfig admin.conf --leader-elect=false --secure-port 0
    --service-account-private-key-file accounts.key --root-ca-file ca.crt --node-monitor-grace-period 1h
    --flex-volume-plugin-dir /var/lib/volume-plugins"""
SCHEDULER = "kube-scheduler --kubeconfig admin.conf --leader-elect=false --secure-port 0"
KUBELET = f"kubelet --config kubelet.json --kubeconfig node.conf --node-ip {NODE_ADDRESS}"
# With zeros it leaves the machine's connection tracking as it is.
PROXY = f"""kube-proxy --kubeconfig admin.conf --proxy-mode iptables --cluster-cidr {POD_RANGE}
    --oom-score-adj 0 --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0
    --conntrack-tcp-timeout-close-wait 0"""


class Services:
    def __init__(self) -> None:
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, command: str) -> None:
        words = command.split()
        log = f"{os.path.basename(words[0])}.log"
        with open(log, "wb") as output:
            self._running[log] = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def await_success(self, command: str) -> None:
        def succeeds() -> bool:
            for log, process in self._running.items():
                if process.poll() is not None:
                    raise SystemExit(f"{log} ends with:\n{Path(log).read_text()[-3000:]}")
            return subprocess.run(command.split(), capture_output=True).returncode == 0

        wait_until(succeeds, command, START_S, step=0.5)


def start() -> None:
    services = Services()
    services.start(ETCD)
    services.start("containerd --config containerd.toml")
    services.start(f"{sys.executable} -m rig.kube.names")
    services.await_success("ctr version")
    for image in Path("images").iterdir():
        subprocess.run(["ctr", "-n", "k8s.io", "images", "import", image], check=True, stdout=sys.stderr)
    services.await_success("etcdctl endpoint health")
    services.start(API_SERVER)
    services.await_success("kubectl get --raw /readyz")
    for command in (KUBELET, CONTROLLERS, SCHEDULER, PROXY):
        services.start(command)
    services.await_success("kubectl get serviceaccount default")
    services.await_success(f"kubectl wait --for=condition=Ready node/{NODE}")


def end_with_input() -> None:
    sys.stdin.read()
    os._exit(0)


def main(state: str) -> None:
    if not sys.stdin.readline():
        return
    threading.Thread(target=end_with_input, daemon=True).start()
    os.chdir(state)
    walls.build()
    settings.write()
    start()
    print("ready", flush=True)
    while True:
        try:
            os.wait()  # orphans become ours, as containerd's shims do
        except ChildProcessError:
            signal.pause()


if __name__ == "__main__":
    main(sys.argv[1])
