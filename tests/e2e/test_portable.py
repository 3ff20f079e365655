"""The build with only the commands that need nothing of Linux, which `make portable` makes with clang."""

import re

import pytest
from rig import hotprobe as runner
from rig import tools
from rig.bridge import bridge
from rig.phone_app import PhoneApp
from rig.route import Route

pytestmark = pytest.mark.full


@pytest.fixture(autouse=True)
def portable(monkeypatch):
    binary = tools.BUILD / "portable/hotprobe"
    if not binary.exists():
        raise tools.Missing(f"{binary} is missing: run make portable")
    monkeypatch.setattr(runner, "BINARY", binary)


def test_it_has_the_six_commands(hotprobe):
    listed = hotprobe("--help").stdout.partition("Subcommands:")[2].partition("\n\n")[0]
    names = set(re.findall(r"^  (\w+)", listed, re.MULTILINE))
    assert names == {"route", "collect", "counters", "heap", "report", "convert"}


def test_they_work_through_its_router(hotprobe, cleanup, tmp_path):
    app = cleanup.enter_context(PhoneApp()).await_start()
    route = Route(hotprobe, "ios-sim", "-tcpc", cleanup.enter_context(bridge(app.dial)).address)
    env = {"TMPDIR": str(route.tmp)}
    hotprobe("collect", route.pid, "-d", "1s", "-o", "a.nettrace", env=env)
    assert hotprobe("report", "a.nettrace", "--view", "events", "--json").json["rows"]
    hotprobe("convert", "a.nettrace", "a.folded")
    assert "Workloads.Program" in (tmp_path / "a.folded").read_text()
    assert hotprobe("heap", route.pid, "--json", env=env).json["objects"] > 100
    with hotprobe.start("counters", route.pid, "--json", env=env) as counters:
        while "System.Runtime" not in counters.stdout.next():
            pass
    assert "only by its pid" in hotprobe("heap", "name/Workloads", status=2).stderr
