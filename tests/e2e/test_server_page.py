"""The server's page in real Chromium. The scenarios are in web/tests/server-scenarios.ts."""

import json
import subprocess

import pytest
from rig import tools, viewer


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


def test_names_and_labels_stay_text(serve, recordings):
    markup = "</script><img src=x onerror=alert(1)>&x=#\"'"
    server = serve()
    for version in "12":
        labels = [f"version={markup}{version}", f"pod={markup}", "constructor=1", "__proto__=2"]
        server.upload((recordings / "hostile.hotprobe").read_bytes(), markup, label=labels)
    play("hostile", server, markup)
