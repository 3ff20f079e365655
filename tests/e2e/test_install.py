"""The tarball, the .deb and `make install`, each used away from the checkout."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from rig import hotprobe as runner
from rig import php, tools

VERSION = (tools.ROOT / "probes/VERSION").read_text().strip()


def run(*words, **options):
    return subprocess.run([*map(str, words)], check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def test_the_binary_needs_no_loader_and_has_no_fixed_address():
    headers = run("readelf", "--program-headers", runner.BINARY, env={**os.environ, "LC_ALL": "C"})
    assert "file type is DYN" in headers and "INTERP" not in headers


@pytest.fixture(scope="module")
def dist():
    folder = tools.scratch()
    run(tools.ROOT / "scripts/package.sh", folder)
    return folder


@pytest.mark.full
def test_the_packages_for_arm64_hold_its_program():
    tools.installed(tools.BUILD / "arm64/hotprobe")
    folder = tools.scratch()
    run(tools.ROOT / "scripts/package.sh", folder, env={**os.environ, "ARCH": "arm64", "OUT": "build/arm64"})
    package = folder / f"hotprobe_{VERSION}_arm64.deb"
    assert run("dpkg-deb", "--field", package, "Architecture") == "arm64\n"
    run("dpkg-deb", "--extract", package, folder)
    run("tar", "-C", folder, "--strip-components=1", "-xf", folder / f"hotprobe-{VERSION}-linux-arm64.tar.gz")
    for program in ("usr/bin/hotprobe", "bin/hotprobe"):
        assert "AArch64" in run("readelf", "--file-header", folder / program)


@pytest.fixture(scope="module")
def tarball(dist):
    folder = tools.scratch()
    run("tar", "-C", folder, "--strip-components=1", "-xf", dist / f"hotprobe-{VERSION}-linux-x64.tar.gz")
    return folder


def dpkg(root, *words):
    """On an empty system of its own."""
    tools.need_root()
    (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    return run(tools.program("dpkg"), f"--root={root}", "--log=/dev/null", *words)


@pytest.fixture(scope="module")
def deb(dist):
    root = tools.scratch()
    dpkg(root, "--install", dist / f"hotprobe_{VERSION}_amd64.deb")
    return root / "usr"


@pytest.fixture(scope="module")
def installed():
    prefix = tools.scratch() / "a prefix"
    for _upgrade in range(2):
        run(tools.ROOT / "scripts/install.sh", prefix)
    return prefix


@pytest.fixture(scope="module")
def cloned():
    """`make install` in a fresh clone, which is gone by the time that the result is used."""
    clone, prefix = tools.scratch() / "hotprobe", tools.scratch()
    run("git", "clone", "--quiet", f"file://{tools.ROOT}", clone)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    run("make", "install", f"PREFIX={prefix}", cwd=clone, env=environment)
    run("rm", "-rf", clone)
    return prefix


@pytest.fixture(params=["tarball", "deb", "installed", pytest.param("cloned", marks=pytest.mark.full)])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.mark.full
def test_it_profiles_a_container_and_writes_a_report(prefix, hotprobe, container, monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "BINARY", prefix / "bin/hotprobe")
    target = container("spin")
    recording = hotprobe.start_recording(target.pid, "-o", "spin.html")
    target.wait_for_cpu(0.3)
    assert "Workloads.Spin.Forever" in recording.interrupt().stdout
    assert (tmp_path / "spin.html").read_text().lower().startswith("<!doctype html>")
    target.assert_as_it_was()


def test_all_parts_are_there_for_every_user(prefix):
    assert run(prefix / "bin/kubectl-hotprobe", "--version") == f"hotprobe {VERSION}\n"
    for pattern in (
        "share/man/man1/hotprobe.1*",
        "share/bash-completion/completions/hotprobe",
        "share/zsh/*/_hotprobe",
        "share/fish/vendor_completions.d/hotprobe.fish",
        "share/hotprobe/agent.conf",
        "share/hotprobe/helm/*/Chart.yaml",
        "share/doc/hotprobe/docs/recipes.md",
    ):
        assert list(prefix.glob(pattern)), pattern
    assert not [path for path in prefix.rglob("*") if path.stat().st_mode & 0o006 != 0o004]


@pytest.mark.parametrize("unit", ["agent", "server"])
def test_a_unit_names_the_binary_where_it_is_installed(unit, tarball, deb, installed):
    programs = {
        tarball: "/usr/local/bin/hotprobe",
        deb: "/usr/bin/hotprobe",
        installed: f'"{installed}/bin/hotprobe"',
    }
    for prefix, program in programs.items():
        text = (prefix / f"lib/systemd/system/hotprobe-{unit}.service").read_text()
        assert f"\nExecStart={program} {unit} " in text


def test_an_upgrade_keeps_the_data_of_a_server_and_drops_old_parts(tmp_path):
    data, old = tmp_path / "share/hotprobe/server.db", tmp_path / "share/hotprobe/helm/old.yaml"
    old.parent.mkdir(parents=True)
    for path in (data, old):
        path.touch()
    run(tools.ROOT / "scripts/install.sh", tmp_path)
    assert (data.exists(), old.exists()) == (True, False)


def test_the_notices_name_each_library_and_hold_its_licence(tarball):
    notices = (tarball / "share/doc/hotprobe/NOTICES").read_text()
    names = set(re.findall(r"^=+\n(\S+).*\n=+$", notices, re.MULTILINE))
    linked = "libc6 libstdc++-12 libssl libsqlite3 libzstd zlib1g libpugixml libboost-url1.81"
    linked += " libarchive libbz2 liblzma nettle"
    headers = "libboost1.81 libcli11 libfmt libprotozero libutfcpp nlohmann-json3"
    assert {f"{name}-dev" for name in f"{linked} {headers}".split()} | {"preact"} <= names
    assert "libgtest-dev" not in names
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices and "Apache License" in notices


def test_the_php_extension_builds_from_the_installed_source(tarball, tmp_path):
    run(tarball / "share/hotprobe/php-extension/php/build.sh", php.php_config(), cwd=tmp_path)
    loaded = run(
        php.binary(), "-n", f"-dextension={tmp_path}/hotprobe.so", "-r", "echo phpversion('hotprobe');"
    )
    assert loaded == VERSION


def test_the_deb_keeps_edited_settings_and_purges_without_a_trace(dist):
    root, package = tools.scratch(), dist / f"hotprobe_{VERSION}_amd64.deb"
    dpkg(root, "--install", package)
    settings = root / "etc/hotprobe/agent.conf"
    settings.write_text("server = https://profiles.example.com\n")
    dpkg(root, "--install", package)
    assert "profiles.example.com" in settings.read_text()
    dpkg(root, "--purge", "hotprobe")
    assert [path.relative_to(root) for path in root.iterdir()] == [Path("var")]
