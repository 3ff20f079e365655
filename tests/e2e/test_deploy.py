"""The image, the chart and the command line for pods, as far as they need no cluster."""

import hashlib
import io
import json
import ssl
import subprocess
import tarfile

import pytest
import yaml
from rig import tools
from rig.hotprobe import BINARY
from rig.kube import settings
from rig.kube.chart import CHART
from rig.server import certificate

BUNDLE = "etc/ssl/certs/ca-certificates.crt"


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


def make_image(path):
    builds = [f"amd64={BINARY}", f"arm64={tools.installed(tools.BUILD / 'arm64/hotprobe')}"]
    subprocess.run([tools.ROOT / "scripts/image.sh", path, "example.test/hp:7", *builds], check=True)
    return path


@pytest.fixture(scope="module")
def image():
    return make_image(tools.scratch() / "a.tar")


def unpack_image(path):
    """The root of each CPU."""
    with tarfile.open(path) as archive:

        def blob(descriptor):
            content = archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
            assert descriptor["digest"] == "sha256:" + hashlib.sha256(content).hexdigest()
            assert descriptor["size"] == len(content)
            return content

        (entry,) = json.load(archive.extractfile("index.json"))["manifests"]
        assert entry["annotations"]["io.containerd.image.name"] == "example.test/hp:7"
        roots = {}
        for each in json.loads(blob(entry))["manifests"]:
            manifest = json.loads(blob(each))
            config = json.loads(blob(manifest["config"]))
            assert config["config"]["Entrypoint"] == ["/usr/bin/hotprobe"]
            assert each["platform"] == {"architecture": config["architecture"], "os": "linux"}
            (layer,) = manifest["layers"]
            with tarfile.open(fileobj=io.BytesIO(blob(layer))) as files:
                files.extractall(roots.setdefault(config["architecture"], tools.scratch()))
    return roots


def test_the_image_has_both_cpus_and_is_reproducible(image, tmp_path):
    assert make_image(tmp_path / "b.tar").read_bytes() == image.read_bytes()
    machines = {}
    for arch, root in unpack_image(image).items():
        files = {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
        assert (
            files == {"usr/bin/hotprobe", BUNDLE}
            and (root / "usr/bin/hotprobe").stat().st_mode & 0o555 == 0o555
        )
        machines[arch] = (root / "usr/bin/hotprobe").read_bytes()[18]
    assert machines == {"amd64": 62, "arm64": 183}


def test_the_image_trusts_public_authorities_as_it_is(hotprobe, image, serve, tmp_path):
    """No public server can be reached from here, so ours joins the image's list."""
    tools.need_root()
    root = unpack_image(image)["amd64"]
    listed = ssl.create_default_context(cafile=root / BUNDLE).get_ca_certs()
    assert {"ISRG Root X1", "Amazon Root CA 1"} <= {each["subject"][-1][0][1] for each in listed}
    pem, key = certificate(tmp_path)
    server = serve("--tls-cert", pem, "--tls-key", key, ca_file=pem)
    (root / "a.folded").write_text("main 1\n")
    upload = [
        "chroot",
        root,
        "/usr/bin/hotprobe",
        "upload",
        "a.folded",
        "--service=a",
        "--server",
        server.url,
    ]
    env = {"PATH": "/usr/sbin:/usr/bin"}
    assert "certificate" in subprocess.run(upload, env=env, capture_output=True, text=True).stderr
    with (root / BUNDLE).open("a") as bundle:
        bundle.write(pem.read_text())
    subprocess.run(upload, env=env, check=True)


def test_the_charts_own_authority_is_for_its_server_alone():
    config = render("agent.config.pyroscope=https://p.example")["ConfigMap", "hotprobe-agent"]["data"][
        "agent.conf"
    ]
    assert "server-ca-file = " in config and "\nca-file" not in "\n" + config


def test_values_for_security_modules_and_openshift():
    def rights(objects):
        agent = pod_of(objects, "DaemonSet", "hotprobe-agent")["containers"][0]["securityContext"]
        return agent, pod_of(objects, "Deployment", "hotprobe-server")["securityContext"]

    agent, server = rights(
        render("agent.appArmorProfile.type=Unconfined", "agent.seLinuxOptions.type=super_t")
    )
    assert (agent["appArmorProfile"], agent["seLinuxOptions"]) == (
        {"type": "Unconfined"},
        {"type": "super_t"},
    )
    assert server["runAsUser"] == server["fsGroup"] == 65532
    assert not {"runAsUser", "fsGroup"} & set(rights(render("server.uid=0"))[1])

    objects = render("openshift=true")
    agent, server = rights(objects)
    assert agent["seLinuxOptions"] == {"type": "spc_t"} and not {"runAsUser", "runAsGroup", "fsGroup"} & set(
        server
    )
    assert objects["ClusterRole", "hotprobe-agent.default"]["rules"][1]["resourceNames"] == ["privileged"]
    assert "kubernetes.io/arch" not in pod_of(objects, "DaemonSet", "hotprobe-agent")["nodeSelector"]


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
    assert rights["capabilities"] == {
        "drop": ["ALL"],
        "add": ["SYS_PTRACE", "DAC_OVERRIDE", "SETUID", "SETGID"],
    }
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
