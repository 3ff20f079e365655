"""The image, the chart and the command line for pods, as far as they need no cluster."""

import hashlib
import io
import json
import subprocess
import tarfile

import pytest
import yaml
from rig import tools
from rig.hotprobe import BINARY
from rig.kube import settings
from rig.kube.chart import CHART


def helm(*words):
    return subprocess.run(
        [tools.installed(settings.KUBERNETES) / "helm", *words], capture_output=True, text=True
    )


def render(*values):
    done = helm("template", "hotprobe", CHART, *(f"--set={value}" for value in values))
    assert done.returncode == 0, done.stderr
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(done.stdout) if o}


def pod_of(objects, kind, name):
    return objects[kind, name]["spec"]["template"]["spec"]


def test_the_image_is_just_the_binary_and_reproducible(tmp_path):
    for name in ("a.tar", "b.tar"):
        subprocess.run(
            [tools.ROOT / "scripts/image.sh", BINARY, tmp_path / name, "example.test/hp:7"], check=True
        )
    assert (tmp_path / "a.tar").read_bytes() == (tmp_path / "b.tar").read_bytes()

    with tarfile.open(tmp_path / "a.tar") as archive:

        def blob(descriptor):
            content = archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
            assert descriptor["digest"] == "sha256:" + hashlib.sha256(content).hexdigest()
            assert descriptor["size"] == len(content)
            return content

        (entry,) = json.load(archive.extractfile("index.json"))["manifests"]
        assert entry["annotations"]["io.containerd.image.name"] == "example.test/hp:7"
        manifest = json.loads(blob(entry))
        assert json.loads(blob(manifest["config"]))["config"]["Entrypoint"] == ["/usr/bin/hotprobe"]
        (layer,) = manifest["layers"]
        with tarfile.open(fileobj=io.BytesIO(blob(layer))) as files:
            assert [(f.name, f.mode & 0o555) for f in files if not f.isdir()] == [
                ("./usr/bin/hotprobe", 0o555)
            ]


def test_the_plain_manifest_is_what_the_chart_gives():
    path = f"{tools.installed(settings.KUBERNETES)}:/usr/bin:/bin"
    made = subprocess.check_output([tools.ROOT / "scripts/manifest.sh"], env={"PATH": path}, text=True)
    assert (tools.ROOT / "deploy/hotprobe.yaml").read_text() == made, "run scripts/manifest.sh"
    assert "Secret" not in {o["kind"] for o in yaml.safe_load_all(made)}


def test_the_default_values_ask_for_few_rights(hotprobe):
    assert helm("lint", "--strict", CHART).returncode == 0
    objects = render()
    (rule,) = objects["ClusterRole", "hotprobe-agent.default"]["rules"]
    assert rule == {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}
    pod = pod_of(objects, "DaemonSet", "hotprobe-agent")
    (agent,) = pod["containers"]
    rights = agent["securityContext"]
    assert rights["capabilities"] == {"drop": ["ALL"], "add": ["SYS_PTRACE", "DAC_OVERRIDE"]}
    assert rights["readOnlyRootFilesystem"] and not rights["privileged"] and not pod.get("hostNetwork")
    assert set(agent["resources"]["limits"]) == {"cpu", "memory"}
    assert agent["image"] == "localhost/hotprobe:" + hotprobe("--version").stdout.split()[1]
    (secrets,) = (volume["secret"] for volume in pod["volumes"] if "secret" in volume)
    assert not {"read-token", "tls.key"} & {item["key"] for item in secrets["items"]}


def test_the_claim_outlives_the_release_and_the_agent_listens_on_both_families():
    objects = render()
    annotations = objects["PersistentVolumeClaim", "hotprobe-server"]["metadata"]["annotations"]
    assert annotations == {"helm.sh/resource-policy": "keep"}
    assert "listen = :9466\n" in objects["ConfigMap", "hotprobe-agent"]["data"]["agent.conf"]


def test_each_installation_gets_tokens_of_its_own():
    first, second = (render()["Secret", "hotprobe"]["data"] for _ in range(2))
    assert len({*first.values(), *second.values()}) == 10


def test_clickhouse_replaces_the_volume_and_its_password_is_in_a_secret():
    objects = render("server.clickhouse.url=clickhouse://u:hunter2@db/profiles", "server.replicas=3")
    assert "PersistentVolumeClaim" not in {kind for kind, _ in objects}
    assert "hunter2" not in json.dumps(list(objects.values()))
    (store,) = pod_of(objects, "Deployment", "hotprobe-server")["containers"][0]["env"]
    reference = store["valueFrom"]["secretKeyRef"]
    assert (
        store["name"] == "HOTPROBE_STORE" and reference["key"] in objects["Secret", reference["name"]]["data"]
    )


def test_the_agent_accepts_its_rendered_config_without_the_server(hotprobe):
    values = [
        "agent.config.pyroscope=http://127.0.0.1:1",
        "agent.config.namespaces={a,b}",
        "agent.config.rate=7",
    ]
    objects = render("server.enabled=false", *values)
    assert not {"Deployment", "Secret", "Service"} & {kind for kind, _ in objects}
    config = objects["ConfigMap", "hotprobe-agent"]["data"]["agent.conf"]
    assert "namespaces = a,b\n" in config and "rate = 7\n" in config
    (hotprobe.folder / "agent.conf").write_text(config)
    in_a_pod = ["--api-server", "http://127.0.0.1:1", "--node", "a"]
    hotprobe("agent", "check", "--config", "agent.conf", *in_a_pod)


@pytest.mark.parametrize(
    "value, words",
    [
        ("agent.spool=1", "spool"),
        ("server.tls=maybe", "/server/tls"),
        ("agent.config.rate=1\nserver = x", "/agent/config/rate"),
        ("server.replicas=2", "needs server.clickhouse"),
        ("server.enabled=false", "nowhere to send"),
    ],
)
def test_wrong_values_are_refused(value, words):
    done = helm("template", CHART, f"--set={value}")
    assert done.returncode != 0 and words in done.stderr


@pytest.mark.parametrize(
    "words, message",
    [
        ("record pod/--all", "cannot be the name of a pod"),
        ("dump deploy/", "cannot be the name of a deployment"),
        ("record pod/a -n A_B", "cannot be a namespace"),
        ("record pod/a --rate 0", "--rate: '0' is not a number from 1"),
        ("record pod/a -o a.txt", "cannot tell the format"),
        ('record pod/a --image a"b', "cannot be the name of an image"),
        ("record pod/a -l app=a", "not both"),
        ("record pod/a -- true", "not both"),
        ("dump 999999999 -l app=a", "not both"),
        ("top 999999999 -n shop", "--namespace goes with pod/NAME"),
        ("trace pod/a -c app", "-c"),
        ("heap deploy/a --base a.gcdump", "name a pod/NAME"),
    ],
)
def test_mistakes_are_found_before_kubectl_runs(hotprobe, words, message):
    assert message in hotprobe(*words.split(), env={"PATH": "/nonexistent"}, status=2).stderr


def test_without_kubectl_it_says_so_and_leaves_no_file(hotprobe):
    error = hotprobe("record", "pod/a", "-o", "a.hotprobe", env={"PATH": "/nonexistent"}, status=1).stderr
    assert "kubectl, which is not on PATH" in error
    assert not list(hotprobe.folder.iterdir())
