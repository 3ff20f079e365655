"""The node's keys and configuration files, written into the current folder."""

import json
import resource
import subprocess
from pathlib import Path

from rig import tools
from rig.kube.walls import API_SERVICE_ADDRESS, NODE, NODE_ADDRESS, POD_RANGE, SERVICE_RANGE

KUBERNETES = tools.CACHE / "kubernetes-1.34.3/bin"
RUNTIME = tools.CACHE / "container-runtime/usr"
SEARCH_PATH = f"{KUBERNETES}:{RUNTIME}/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def _openssl(*words: str) -> None:
    subprocess.run(["openssl", *words], check=True, capture_output=True)


def _make_key(name: str) -> None:
    _openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", f"{name}.key")


def _make_identity(name: str, subject: str) -> None:
    """NAME.key, NAME.crt and the kubeconfig NAME.conf."""
    _make_key(name)
    _openssl(
        *f"req -x509 -new -key {name}.key -out {name}.crt -subj {subject} -CA ca.crt -CAkey ca.key".split(),
        *("-addext", "basicConstraints=CA:FALSE"),
        *("-addext", f"subjectAltName=IP:{NODE_ADDRESS},IP:{API_SERVICE_ADDRESS}"),
    )
    here = Path.cwd()
    cluster = {"server": f"https://{NODE_ADDRESS}:6443", "certificate-authority": f"{here}/ca.crt"}
    user = {"client-certificate": f"{here}/{name}.crt", "client-key": f"{here}/{name}.key"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": "rig", "user": name}}],
        "clusters": [{"name": "rig", "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    }
    Path(f"{name}.conf").write_text(json.dumps(config))


def _write_keys() -> None:
    _make_key("ca")
    _openssl("req", "-x509", "-new", "-key", "ca.key", "-subj", "/CN=rig", "-out", "ca.crt")
    _make_key("accounts")
    _make_identity("api", "/CN=apiserver")
    _make_identity("admin", "/O=system:masters/CN=admin")
    _make_identity("node", f"/O=system:nodes/CN=system:node:{NODE}")
    _make_identity("guest", "/CN=guest")  # has no rights until a test grants some


def _write_containerd() -> None:
    addresses = {
        "type": "host-local",
        "ranges": [[{"subnet": POD_RANGE, "gateway": NODE_ADDRESS}]],
        "routes": [{"dst": SERVICE_RANGE}],
    }
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipMasq": False, "ipam": addresses}
    Path("cni").mkdir()
    Path("cni/rig.conflist").write_text(
        json.dumps({"cniVersion": "0.4.0", "name": "rig", "plugins": [bridge]})
    )
    unused = [f"io.containerd.snapshotter.v1.{name}" for name in ("aufs", "btrfs", "zfs", "devmapper")]
    Path("containerd.toml").write_text(
        f"""version = 2
disabled_plugins = {json.dumps(["io.containerd.internal.v1.opt", *unused])}
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "{RUNTIME}/lib/cni", conf_dir = "{Path.cwd()}/cni" }}
"""
    )


def _write_kubelet() -> None:
    here = Path.cwd()
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "address": NODE_ADDRESS,
        "tlsCertFile": f"{here}/node.crt",
        "tlsPrivateKeyFile": f"{here}/node.key",
        "authentication": {"x509": {"clientCAFile": f"{here}/ca.crt"}},
        "clusterDNS": [NODE_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "cgroupDriver": "cgroupfs",
        "failCgroupV1": False,
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "protectKernelDefaults": True,
        "makeIPTablesUtilChains": False,
        "volumePluginDir": "/var/lib/volume-plugins",
        # An image that is collected cannot be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi", "nodefs.available": "1Mi", "imagefs.available": "1Mi"},
        "nodeStatusUpdateFrequency": "2s",
    }
    Path("kubelet.json").write_text(json.dumps(config))


def write() -> None:
    _write_keys()
    _write_containerd()
    _write_kubelet()
