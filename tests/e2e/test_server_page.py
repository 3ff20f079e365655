"""The server's page in real Chromium. The scenarios are in web/tests."""

import base64
import gzip
import json
import re
import socket
import subprocess

import pytest
from rig import php, tools, viewer
from rig.agent import Machine
from rig.child import Child, wait_until
from rig.firefox import Firefox
from rig.server import certificate


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    subprocess.run([viewer.program("scripted_recordings")], cwd=folder, check=True)
    return folder


@pytest.fixture
def shop(serve, recordings):
    server = serve()
    for pod in ("shop-a", "shop-b"):
        # As text, these versions sort the wrong way.
        for release, version in ((1, "1.9"), (2, "1.10")):
            server.upload((recordings / f"release-{release}.hotprobe").read_bytes(), pod=pod, version=version)
    return server


def play(scenario, server, *given):
    viewer.run("run-server", scenario, f"{server.url}/", *given)


def test_ranges_filters_and_downloads(shop, tmp_path):
    play("explore", shop, tmp_path)
    top = subprocess.run(
        [tools.program("pprof"), "-top", tmp_path / "shop.pprof"], capture_output=True, text=True, check=True
    )
    assert "of 80s total" in top.stdout and "Shop.Rank" in top.stdout
    frames = json.loads((tmp_path / "shop.speedscope.json").read_text())["shared"]["frames"]
    assert "Shop.Rank" in [frame["name"] for frame in frames]


def test_comparisons_and_links(shop):
    play("compare", shop)


def test_from_the_sign_in_to_the_first_upload(serve, recordings, tmp_path):
    tokens = {"HOTPROBE_TOKEN": "both-0123456789abcdef", "HOTPROBE_WRITE_TOKEN": "write-0123456789abcdef"}
    (tmp_path / "letter.txt").write_text("Dear server,\nthis is no profile.\n")
    play("first", serve(env=tokens), *tokens.values(), recordings / "shop.hotprobe", tmp_path / "letter.txt")


@pytest.mark.full
def test_the_agent_command_of_an_empty_server_fills_it(serve, cleanup):
    server, machine = serve(), cleanup.enter_context(Machine())
    program, command, *flags = viewer.run("run-server", "agentCommand", f"{server.url}/").split()
    assert (program, command) == ("hotprobe", "agent")
    script = machine.php(php.SCRIPTS / "split.php")
    agent = machine.agent(*flags)
    service = agent.wait_for_samples(script.pid)["service"]
    agent.stop()
    assert [each["name"] for each in server.get("services").json["services"]] == [service]


def test_from_the_fleet_to_a_trace(shop, recordings, tmp_path):
    shop.upload((recordings / "served.hotprobe").read_bytes(), "orders")
    play("fleet", shop, tmp_path)
    payload = re.search(r'octet-stream">([^<]*)', (tmp_path / "shop.html").read_text())[1]
    assert b'"label":"shop"' in gzip.decompress(base64.b64decode(payload))


def test_each_replica_is_judged_by_itself(serve, recordings):
    server = serve()
    for pod in "abcd":
        server.upload((recordings / "paused-6.hotprobe").read_bytes(), pod=pod)
    play("replicas", server, recordings / "paused-20.hotprobe")


@pytest.mark.full
def test_it_follows_live_data_and_shows_an_upload(serve, recordings, tmp_path):
    server = serve()
    server.upload((recordings / "release-1.hotprobe").read_bytes(), pod="a")
    (tmp_path / "counts.folded").write_text("main;work 12\n")
    play("live", server, recordings / "release-2.hotprobe", tmp_path / "counts.folded")


@pytest.mark.full
def test_it_tells_of_an_outage_and_signs_out_in_one(serve, recordings):
    server = serve(env={"HOTPROBE_TOKEN": "both"})
    server.upload((recordings / "release-1.hotprobe").read_bytes())
    play("outage", server, "both", server.process.pid, recordings / "shop.hotprobe")
    assert [each["name"] for each in server.get("services").json["services"]] == ["shop"]


@pytest.mark.full
def test_on_clickhouse_behind_tls_and_a_prefix(serve, clickhouse, recordings, cleanup, tmp_path):
    tokens = {"HOTPROBE_TOKEN": "both-0123456789abcdef", "HOTPROBE_WRITE_TOKEN": "write-0123456789abcdef"}
    server = serve("--store", clickhouse.url(), env=tokens)
    pem, key = certificate(tmp_path / "tls")
    port = php.free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid {tmp_path}/pid; events {{}}
        http {{
          access_log off; {" ".join(f"{kind}_temp_path {tmp_path}/{kind};" for kind in kinds)}
          server {{
            listen 127.0.0.1:{port} ssl; ssl_certificate {pem}; ssl_certificate_key {key};
            location /tools/hotprobe/ {{ proxy_pass {server.url}/; proxy_set_header Host $http_host; }}
          }}
        }}"""
    )
    cleanup.enter_context(Child([php.nginx(), "-e", "stderr", "-p", tmp_path, "-c", tmp_path / "nginx.conf"]))
    wait_until(lambda: cleanup.enter_context(socket.socket()).connect_ex(("127.0.0.1", port)) == 0, "nginx")
    (tmp_path / "letter.txt").write_text("Dear server,\nthis is no profile.\n")
    files = (recordings / "shop.hotprobe", tmp_path / "letter.txt")
    viewer.run("run-server", "first", f"https://127.0.0.1:{port}/tools/hotprobe/", *tokens.values(), *files)


@pytest.mark.full
def test_both_pages_in_firefox(shop, hotprobe, recordings):
    shop.upload((recordings / "served.hotprobe").read_bytes(), "orders")
    hotprobe("convert", recordings / "served.hotprobe", "served.html")
    views = {
        "Flame graph": "all 100.0%",
        "Requests": "GET /orders",
        "Queries": "select * from",
        "Awaits": "Reserve",
    }
    with Firefox() as firefox:
        for address in ((hotprobe.folder / "served.html").as_uri(), f"{shop.url}/?service=orders"):
            firefox.open(address)
            for view, text in views.items():
                firefox.press(view)
                firefox.await_text(text)
        firefox.open(f"{shop.url}/?service=shop")
        firefox.press("Compare versions")
        firefox.await_text("Shop.Rank")
        assert firefox.errors == []


def test_names_and_labels_stay_text(serve, recordings):
    markup = "</script><img src=x onerror=alert(1)>&x=#\"'"
    server = serve()
    for version in "12":
        labels = [f"version={markup}{version}", f"pod={markup}", "constructor=1", "__proto__=2"]
        server.upload((recordings / "hostile.hotprobe").read_bytes(), markup, label=labels)
    play("hostile", server, markup)
