"""Whose code a method is, and the views that go by it or take a part of a file."""

import pytest
from rig import procfs, tools
from rig.child import Child, wait_until
from rig.recording import PERIOD, Chunk, Run, encode

COUNT_LINES = "Packaged.Orders.CountLines"
START = 1_700_000_000


def your_code(summary):
    rows = summary.partition("Your code")[2].partition("\n\n")[0].splitlines()[2:]
    return [row.split()[3] for row in rows]


@pytest.fixture
def record_packaged(hotprobe, cleanup):
    def record(*options, app="packaged"):
        folder = tools.built(app)
        command = [tools.dotnet_root(tools.LATEST) / "dotnet", "Packaged.dll"]
        environment = {"TMPDIR": str(tools.scratch()), "DOTNET_ROLL_FORWARD": "Major"}
        target = Child(command if app == "packaged" else [folder / "Packaged"], environment, folder)
        cleanup.enter_context(target)
        assert target.stdout.next() == "ready\n"
        run = hotprobe.start_recording(target.process.pid, "-o", "app.hotprobe", *options)
        goal = procfs.cpu_seconds(target.process.pid) + 1
        wait_until(lambda: procfs.cpu_seconds(target.process.pid) > goal, "the target to work")
        return run.interrupt().stdout

    return record


@pytest.mark.parametrize("app", ["packaged", "packaged-single-file"])
def test_a_nuget_package_is_not_your_code(hotprobe, record_packaged, app):
    assert your_code(record_packaged(app=app))[0] == COUNT_LINES
    rows = hotprobe("report", "app.hotprobe", "--json").json["rows"]
    assert any(row["assembly"] == "Newtonsoft.Json" for row in rows)
    assert {row["assembly"] for row in rows if row["own"]} == {"Packaged"}


def test_own_replaces_the_rule_and_a_file_keeps_the_choice(hotprobe, record_packaged):
    def owned(*options):
        rows = hotprobe("report", "app.hotprobe", "--json", *options).json["rows"]
        return {row["assembly"] for row in rows if row["own"]}

    record_packaged("--own", "newtonsoft")
    assert owned() == {"Newtonsoft.Json"}
    assert owned("--own", "*.Orders.*") == {"Packaged"}
    assert "matches --own Shop" in hotprobe("report", "app.hotprobe", "--own", "Shop").stderr


def test_a_stretch_of_a_file_has_its_own_samples(hotprobe, tmp_path):
    chunks = [
        Chunk(START, [Run("A.Early", 800), Run("A.Spike", 200)]),
        Chunk(START + 10, [Run("A.Spike", 300), Run("A.Late", 700)]),
    ]
    (tmp_path / "a.hotprobe").write_bytes(encode(*chunks))
    for stretch in (("8s", "13s"), (START + 8, "2023-11-14T22:13:33Z")):
        report = hotprobe("report", "a.hotprobe", "--from", stretch[0], "--to", stretch[1], "--json").json
        assert {row["name"]: row["self"] for row in report["rows"]} == {"A.Spike": 500 * PERIOD}
        assert report["duration_ns"] == 500 * PERIOD
    hotprobe("convert", "a.hotprobe", "--from", "13s", "-o", "late.folded")
    assert (tmp_path / "late.folded").read_text() == "A.Late 7000000\n"
    assert "it lasts 20" in hotprobe("report", "a.hotprobe", "--from", "1m", status=1).stderr


def test_a_stay_does_not_span_the_requests_of_other_endpoints(hotprobe, tmp_path):
    def request(path, stack, count):
        return Run(stack, count, "wall", labels={"method": "GET", "path": path})

    runs = [request("/checkout", "A.Main;A.Pay", 2), request("/", "A.Main;A.Browse", 5)] * 20
    (tmp_path / "a.hotprobe").write_bytes(encode(Chunk(START, runs)))
    (row,) = hotprobe("report", "a.hotprobe", "--view", "stacks", "--endpoint", "/checkout", "--json").json[
        "rows"
    ]
    assert (row["name"], row["stays"], row["longest_ns"]) == ("A.Pay", 20, 2 * PERIOD)


def test_the_callers_of_a_method(hotprobe, tmp_path):
    (tmp_path / "a.folded").write_text("main;load;parse 30\nmain;save;check;parse;scan 10\nmain;idle 60\n")
    table = hotprobe("report", "a.folded", "--callers", "PARSE").stdout.partition("METHOD\n")[2]
    assert [line.split() for line in table.partition("\n\n")[0].splitlines()] == [
        ["40.0%", "40", "parse"],
        ["30.0%", "30", "←", "load"],
        ["←", "main"],
        ["10.0%", "10", "←", "check"],
        ["←", "save"],
        ["←", "main"],
    ]
    rows = hotprobe("report", "a.folded", "--callers", "scan", "--json").json["rows"]
    assert [(row["depth"], row["name"]) for row in rows] == list(
        enumerate("scan parse check save main".split())
    )
    assert "'sort'" in hotprobe("report", "a.folded", "--callers", "sort", status=1).stderr
